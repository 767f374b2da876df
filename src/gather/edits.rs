//! Fetching what holding, keeping and recording need to know, beyond what the verdict did.

use anyhow::{Result, bail};

use super::Sources;
use super::upgrade::Gathered;
use crate::manifest::Object;
use crate::plan::hold::Holds;
use crate::plan::keep::{Hooks, Keeping, Wishes, must_be_live};
use crate::plan::{Intent, Plan};
use crate::verdict::draws::Draws;
use crate::verdict::facts::Facts;
use crate::verdict::{Assessment, Purpose, Verdict, judge};

/// What the user asked of `--keep` cannot be done. A plain upgrade is then no way out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CannotKeep(pub String);

impl Sources {
    /// Adds the plan to a judgement. Under `--keep` the judgement becomes that of the render as it will be applied.
    pub(super) fn plan(&self, mut gathered: Gathered, intent: &Intent) -> Result<Gathered> {
        let runs = gathered.assessment.verdict() == Verdict::Real || !intent.renew.is_empty();
        if runs && intent.keep.is_some() && gathered.assessment.facts.installed().is_some() {
            self.keep(&mut gathered, intent)?;
        }
        let Gathered { assessment, notes, plan } = &mut gathered;
        if assessment.verdict() == Verdict::Real {
            plan.holds = if intent.holds() { Holds::of(assessment) } else { Holds::default() };
        } else if intent.record && assessment.has_stale_record() {
            let recording = match plan.keeping.take() {
                None if assessment.facts.trace.is_some() => {
                    let keeping = self.keeping(&mut assessment.facts, intent, None).1;
                    Plan::of_recording(&self.judge_applied(&assessment.facts, &keeping)?, Some(keeping))
                }
                keeping => Plan::of_recording(assessment, keeping),
            };
            *plan = recording.unwrap_or_else(|why| {
                notes.push(format!("--record leaves the record as it is, because {why}"));
                Plan::default()
            });
        } else {
            *plan = Plan::default();
        }
        Ok(gathered)
    }

    fn keep(&self, Gathered { assessment, notes, plan }: &mut Gathered, intent: &Intent) -> Result<()> {
        let is_shown = assessment.facts.trace.as_ref().map(|trace| trace.shows_regeneration);
        if !is_shown.unwrap_or(!assessment.wants_trace(Purpose::Keep)) {
            let why = "nothing can be kept without a second dry run, which shows what the chart generates";
            if intent.requires_keeping() || !intent.renew.is_empty() {
                bail!(CannotKeep([why.to_owned()].iter().chain(&*notes).cloned().collect::<Vec<_>>().join("; ")));
            }
            notes.push(why.to_owned());
            return Ok(());
        }
        let (_, keeping) = self.keeping(&mut assessment.facts, intent, None);
        if let Some(renew) = keeping.unmatched.first() {
            bail!(CannotKeep(format!("--renew names {renew}, where the chart generates no value on an upgrade")));
        }
        if assessment.facts.trace.is_some() {
            *assessment = self.judge_applied(&assessment.facts, &keeping)?.under_keep();
            plan.keeping = Some(keeping);
        }
        Ok(())
    }

    /// Reads the live objects that hold generated values, and decides which of those stay.
    pub(super) fn keeping(&self, facts: &mut Facts, intent: &Intent, hooks: Option<Hooks>) -> (Draws, Keeping) {
        let draws = Draws::of(facts);
        let holders = draws.places.iter().filter(|place| place.deployed.is_some());
        let mut unread: Vec<&Object> = holders.map(|place| &*facts.new.objects[place.position]).collect();
        unread.retain(|object| must_be_live(object) && !facts.live.contains_key(&object.id));
        unread.dedup_by_key(|object| &object.id);
        let live = self.read(&unread);
        facts.live.extend(live);
        let keeping =
            Keeping::of(facts, &draws, &Wishes { renew: &intent.renew, hooks: hooks.unwrap_or(Hooks::of(facts)) });
        (draws, keeping)
    }

    pub(super) fn judge_applied(&self, facts: &Facts, keeping: &Keeping) -> Result<Assessment> {
        self.with_earlier_revisions(judge(keeping.applied_to(facts))?)
    }
}
