//! The facts about a render that another tool hands to the plugin as its post-renderer.

use anyhow::{Result, anyhow, bail};

use super::Sources;
use super::upgrade::Gathered;
use crate::manifest::release::Release;
use crate::manifest::{Role, merged};
use crate::plan::hold::{self, Holds};
use crate::plan::keep::{Hooks, presumed};
use crate::plan::{Intent, Plan, edit, named};
use crate::verdict::facts::{Facts, Policy, Question, RenderedBy, Seen, Upgrade};
use crate::verdict::judge;

/// How long before now the tool may have begun to render.
const RENDER_TIME: jiff::SignedDuration = jiff::SignedDuration::from_mins(10);

impl Sources {
    /// The stream to apply, and what was done to it.
    pub fn post_render(&self, name: &str, stream: &str, policy: Policy) -> Result<(String, Gathered)> {
        let deployed = self.latest(&self.namespace, name)?;
        let question = Question::Upgrade(Upgrade { rendered_by: RenderedBy::Caller, ..Upgrade::default() });
        let mut facts = Facts { question, policy, deployed, ..Facts::default() };
        let (namespace, revision, values) = match facts.installed() {
            Some(old) => (old.namespace.clone(), old.revision + 1, old.values.clone()),
            None => (self.namespace.clone(), 1, Default::default()),
        };
        let parse = |stream: &str| merged::parse(stream, &namespace);
        facts.old = facts.installed().map_or_else(|| parse(""), |deployed| deployed.objects(None));
        facts.new = parse(stream);
        facts.rendered =
            Some(Release { name: name.into(), namespace: namespace.clone(), revision, values, ..Release::default() });
        if facts.installed().is_none() {
            return Ok((stream.to_owned(), judge(facts)?.into()));
        }

        let now = jiff::Zoned::now();
        facts.trace = Some(presumed::trace(&facts, (now.saturating_sub(RENDER_TIME), now)));
        let (_, mut keeping) = self.keeping(&mut facts, &Intent::default(), Some(Hooks::ReachPostRenderers));
        for (id, seen) in &facts.live {
            if let Seen::Unreadable(why) = seen {
                bail!("cannot read {id}, so its values could not be kept: {why}");
            }
        }
        let keeps =
            keeping.rewrite.edits(&facts.new).map_err(|problem| anyhow!("cannot keep the values: {problem}"))?;
        let (stream, _) = edit::apply(stream, &namespace, &keeps);
        let facts = Facts { trace: None, ..keeping.applied_to(&facts) };
        let (checksums, fates) = named::settle(&facts);
        let is_told = |id, path| keeping.fates.iter().any(|fate| fate.id == id && fate.path == path);
        let untold: Vec<_> = fates.into_iter().filter(|fate| !is_told(fate.id.clone(), fate.path.clone())).collect();
        keeping.fates.extend(untold);
        let (stream, _) = edit::apply(&stream, &namespace, &checksums);

        let mut assessment = self.with_earlier_revisions(judge(Facts { new: parse(&stream), ..facts })?)?;
        let holds = Holds::of(&assessment);
        let (stream, _) = edit::apply(&stream, &namespace, &hold::edits(&holds.holds, &assessment.facts.new));
        // For a hold, a hook that the tool did not show may have changed. For the report, it has not gone.
        assessment.changes.retain(|change| change.pair.new.is_some() || change.pair.object().role() == Role::Resource);
        Ok((stream, Gathered { plan: Plan { keeping: Some(keeping), holds, records: false }, ..assessment.into() }))
    }
}
