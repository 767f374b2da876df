//! A verdict for each stored revision. It keeps a line of each, never the revision itself.

use std::collections::BTreeSet;
use std::io::{Result, Write};

use owo_colors::OwoColorize;
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use super::display::{count, name_of, printable, some_of};
use super::managed::{self, Patient};
use super::markdown::{plain, table};
use super::snippets::Snippet;
use super::summary::{in_words, short_path};
use super::{ClusterTarget, text};
use crate::audit::history::{Harm, Moved, Tally, main_cause};
use crate::audit::managed::{Habits, Loop, Trigger, trigger};
use crate::manifest::manager::Manager;
use crate::manifest::release::{Release, Status};
use crate::mask::Masker;
use crate::verdict::Assessment;
use crate::verdict::ruling::WhyChanged;

#[derive(Default)]
pub struct History {
    pub(super) release: String,
    pub(super) namespace: String,
    revisions: Vec<Row>,
    pub(super) tally: Tally,
    /// Why the first revision that could not be read could not.
    pub(super) problem: Option<String>,
    /// The namespace of the records, which under Flux need not be the release's own.
    stored_in: String,
    /// The controller that wrote the newest revision. If somebody has upgraded since, it is the one that will be back.
    pub(super) manager: Option<Manager>,
    habits: Habits,
    /// Why Flux wrote each revision that could be judged.
    triggers: Vec<Option<Trigger>>,
    pub(super) looping: Option<Loop>,
    target: ClusterTarget,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    revision: u32,
    updated: String,
    status: String,
    chart: Option<String>,
    verdict: String,
    cause: String,
    /// The name of the cause for which Flux wrote the revision.
    trigger: Option<&'static str>,
    probably_needless: bool,
    #[serde(flatten)]
    harm: Harm,
}

impl Serialize for History {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        map.serialize_entry("schemaVersion", &super::SCHEMA_VERSION)?;
        map.serialize_entry("release", &self.release)?;
        map.serialize_entry("namespace", &self.namespace)?;
        map.serialize_entry("revisions", &self.revisions)?;
        map.serialize_entry("upgrades", &self.tally.upgrades)?;
        map.serialize_entry("unchanged", &self.tally.unchanged)?;
        map.serialize_entry("probablyNeedless", &self.tally.probably_needless)?;
        map.serialize_entry("needlessRestarts", &self.tally.restarts)?;
        map.serialize_entry("replacedCredentials", &self.tally.replaced)?;
        map.serialize_entry("recurring", &self.tally.recurring())?;
        map.serialize_entry("manager", &self.manager.as_ref().map(Manager::to_string))?;
        map.serialize_entry("loop", &self.looping.map(managed::loop_in_words))?;
        map.serialize_entry("cures", &self.cures())?;
        map.end()
    }
}

impl History {
    pub fn new(release: &str, namespace: &str, target: ClusterTarget) -> Self {
        let (release, namespace) = (release.to_owned(), namespace.to_owned());
        Self { release, stored_in: namespace.clone(), namespace, target, ..Self::default() }
    }

    fn push(&mut self, release: &Release, verdict: String, cause: String, harm: Harm) {
        let time = release.info.last_deployed.parse::<jiff::Timestamp>();
        let updated = time.map(|time| time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()).unwrap_or_default();
        let (status, chart) = (release.info.status.to_string(), release.chart_label());
        if !release.namespace.is_empty() {
            self.namespace.clone_from(&release.namespace);
        }
        let probably_needless = !harm.redrawn.is_empty();
        self.revisions.push(Row {
            revision: release.revision,
            updated,
            status,
            chart,
            verdict,
            cause,
            trigger: None,
            probably_needless,
            harm,
        });
        if release.info.status != Status::Unread {
            let was_under_flux = self.triggers.last() == Some(&Some(Trigger::Outside));
            self.manager =
                Manager::of(release, &release.objects(None)).or(self.manager.take().filter(|_| was_under_flux));
            self.habits = Habits::of(release);
            self.looping = Loop::of(release, self.revisions.len(), &self.triggers);
        }
    }

    /// A revision with none before it to compare with.
    pub fn add_unjudged(&mut self, release: &Release, why: String) {
        self.triggers.push(None);
        self.push(release, if release.revision == 1 { "install" } else { "unknown" }.into(), why, Harm::default());
    }

    pub fn add_unreadable(&mut self, release: &Release, why: String) {
        self.problem.get_or_insert_with(|| why.clone());
        self.add_unjudged(release, why);
    }

    pub fn add(&mut self, release: &Release, upgrade: &Assessment) {
        let harm = self.tally.add(upgrade);
        let rollback = release.rolled_back_to();
        let mut cause = rollback.map(|target| format!("rollback to {target}: ")).unwrap_or_default() + &cause(upgrade);
        let trigger = trigger(upgrade);
        if let Some(trigger) = &trigger {
            let mut masker = Masker::default();
            if matches!(trigger, Trigger::Failure(_)) {
                upgrade.teach(&mut masker);
            }
            let words = managed::in_words(trigger, &masker);
            // These two causes say already what differs.
            cause = if matches!(trigger, Trigger::Failure(_) | Trigger::UnusedValues(_)) {
                words
            } else {
                format!("{words}; {cause}")
            };
        }
        self.triggers.push(trigger.clone());
        self.push(release, name_of(upgrade.verdict()), cause, harm);
        self.revisions.last_mut().into_iter().for_each(|row| row.trigger = trigger.as_ref().map(Into::into));
    }

    /// Returns the newest row as a sentence, if it says more than the differences do.
    pub(super) fn newest_in_words(&self) -> Option<String> {
        let row = self.revisions.last().filter(|row| row.trigger.is_some() || row.probably_needless)?;
        let needless = if row.probably_needless { " was probably needless, and" } else { "" };
        Some(format!("revision {}{needless} has this cause: {}", row.revision, row.cause))
    }

    /// Returns who manages the release, and whether it is in a loop.
    pub fn management(&self) -> Vec<String> {
        let manager = self.manager.iter().map(|manager| format!("{} is managed by {manager}", self.release));
        let looping = self.looping.map(|it| format!("{} is in a loop: {}", self.release, managed::loop_in_words(it)));
        manager.chain(looping).collect()
    }

    /// Returns the steps that end the needless upgrades of a managed release, for the newest cause first.
    pub(super) fn cures(&self) -> Vec<Snippet> {
        let Some(manager) = &self.manager else { return Vec::new() };
        let (release, namespace, habits, target) = (&*self.release, &*self.stored_in, self.habits, &self.target);
        let is_deployed = self.revisions.last().is_some_and(|row| row.status == Status::Deployed.to_string());
        let triggers = Vec::from_iter(self.triggers.iter().rev().flatten());
        Patient { release, namespace, manager, habits, is_deployed, target }.cures(&triggers, self.looping)
    }

    fn table(&self) -> Vec<[String; 6]> {
        let rows = self.revisions.iter().cloned().map(
            |Row { revision, updated, status, chart, verdict, cause, probably_needless, .. }| {
                let verdict = if probably_needless { format!("{verdict} (probably needless)") } else { verdict };
                [revision.to_string(), updated, status, chart.unwrap_or_default(), verdict, cause]
            },
        );
        let header = ["REVISION", "UPDATED", "STATUS", "CHART", "VERDICT", "CAUSE"].map(str::to_owned);
        [header].into_iter().chain(rows).collect()
    }

    fn totals(&self) -> Vec<String> {
        let total = needless_in_words(self.tally.unchanged, self.tally.probably_needless, self.tally.upgrades);
        let recurring = some_of(self.tally.recurring().iter().map(|field| format!("{} {}", field.object, field.path)));
        let redrawn: BTreeSet<&Moved> = self.revisions.iter().flat_map(|row| &row.harm.redrawn).collect();
        let probable = (!redrawn.is_empty()).then(|| {
            let fields = some_of(redrawn.iter().map(|field| format!("{} {}", field.object, field.path)));
            format!("Those that were probably needless had the same chart and values, and only gave new values of the same shape to {fields}")
        });
        let replaced: BTreeSet<&Moved> = self.revisions.iter().flat_map(|row| &row.harm.replaced).collect();
        let replaced = (!replaced.is_empty()).then(|| {
            let fields = some_of(replaced.iter().map(|field| format!("{} {}", field.object, field.path)));
            format!("A generated credential was probably replaced {}: {fields}", count(self.tally.replaced, "time"))
        });
        let restarts = self.tally.restarts;
        [total]
            .into_iter()
            .chain(probable)
            .chain(replaced)
            .chain(
                (restarts > 0).then(|| format!("All upgrades together caused {}", count(restarts, "needless restart"))),
            )
            .chain((!recurring.is_empty()).then(|| format!("These change in every revision: {recurring}")))
            .chain(self.management())
            .collect()
    }

    pub fn write_text(&self, out: &mut dyn Write) -> Result<()> {
        text::table(&self.table(), out)?;
        writeln!(out)?;
        self.totals().iter().try_for_each(|line| writeln!(out, "{}", printable(line).bold()))?;
        self.cures().iter().try_for_each(|cure| cure.write(out))
    }

    pub fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        table(self.table(), out)?;
        self.totals().iter().try_for_each(|line| writeln!(out, "\n{}", plain(line)))?;
        self.cures().iter().try_for_each(|cure| cure.write_markdown(out))
    }
}

/// Returns the sentence that says how many of the upgrades were needless, for certain and probably.
pub(super) fn needless_in_words(needless: usize, probably_needless: usize, upgrades: usize) -> String {
    let verb = |number: usize| if number == 1 { "was" } else { "were" };
    let all = count(upgrades, "upgrade");
    match (needless, probably_needless) {
        (0, 0) => "No upgrade was needless".into(),
        (0, probably) => format!("{probably} of {all} {} probably needless", verb(probably)),
        (surely, 0) => format!("{surely} of {all} {} needless", verb(surely)),
        (surely, probably) => {
            format!("{surely} of {all} {} needless, and {probably} more probably {}", verb(surely), verb(probably))
        }
    }
}

fn cause(upgrade: &Assessment) -> String {
    let Some((change, first, others)) = main_cause(upgrade) else {
        let rules: BTreeSet<_> = upgrade.findings().filter_map(|(_, finding)| finding.ruling.rule()).collect();
        let names = some_of(rules.into_iter().map(|rule| in_words(rule).to_owned()));
        return if names.is_empty() { "nothing differs".into() } else { names };
    };
    let what = match change {
        None => first.ruling.to_string(),
        Some(change) if first.path().is_empty() => format!("{} {}", change.id(), first.ruling.name()),
        Some(change) if let Some(why @ WhyChanged::LastNewline) = first.ruling.why_changed() => {
            format!("{} {} {why}", change.id(), short_path(first))
        }
        Some(change) => format!("{} {}", change.id(), short_path(first)),
    };
    if others == 0 { what } else { format!("{what} and {others} more") }
}
