//! This module writes the history of one release, with a verdict for each stored revision. Only a row is kept of each
//! revision, so that a long history takes little memory.

use std::collections::BTreeSet;
use std::io::{Result, Write};

use owo_colors::OwoColorize;
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use super::display::{count, name_of, printable, some_of};
use super::managed::{self, ManagedRelease};
use super::markdown::{plain, table};
use super::snippets::Snippet;
use super::summary::{in_words, short_path};
use super::{ClusterTarget, text};
use crate::audit::history::{Harm, RecurringField, Tally, main_cause};
use crate::audit::managed::{ChartTraits, Loop, Trigger, trigger};
use crate::manifest::manager::Manager;
use crate::manifest::release::{Release, Status};
use crate::mask::Masker;
use crate::verdict::Assessment;
use crate::verdict::ruling::WhyChanged;

/// The verdicts on a release's stored revisions, with their totals. Revisions have to be added from the oldest to the
/// newest.
#[derive(Default)]
pub struct History {
    pub(super) release: String,
    pub(super) namespace: String,
    revisions: Vec<RevisionRow>,
    pub(super) tally: Tally,
    /// The error of the first revision that could not be read, if there is one.
    pub(super) problem: Option<String>,
    /// The namespace of the records, which under Flux need not be the release's own.
    stored_in: String,
    /// The controller that wrote the newest revision. If somebody has since upgraded outside Flux, it is still Flux,
    /// which will take the release back.
    pub(super) manager: Option<Manager>,
    /// What the newest stored chart shows of itself: whether it may generate values, and whether it calls `lookup`.
    habits: ChartTraits,
    /// The reason why Flux wrote each revision, oldest first. It is `None` if the revision could not be judged, if Flux
    /// had no part in it, or if it was an ordinary upgrade.
    triggers: Vec<Option<Trigger>>,
    /// The loop of upgrades that the release is in, if it is in one.
    pub(super) looping: Option<Loop>,
    target: ClusterTarget,
}

/// One revision, as a row of the table and an entry of `revisions` in the JSON.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct RevisionRow {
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
    /// Returns a history with no revisions yet. `namespace` is the one in which the records are stored.
    pub fn new(release: &str, namespace: &str, target: ClusterTarget) -> Self {
        let (release, namespace) = (release.to_owned(), namespace.to_owned());
        Self { release, stored_in: namespace.clone(), namespace, target, ..Self::default() }
    }

    /// Adds a revision's row. If its record could be read, also updates what is known of the release as a whole.
    fn push(&mut self, release: &Release, verdict: String, cause: String, harm: Harm) {
        let time = release.info.last_deployed.parse::<jiff::Timestamp>();
        let updated = time.map(|time| time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()).unwrap_or_default();
        let (status, chart) = (release.info.status.to_string(), release.chart_label());
        if !release.namespace.is_empty() {
            self.namespace.clone_from(&release.namespace);
        }
        let probably_needless = !harm.redrawn.is_empty();
        self.revisions.push(RevisionRow {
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
            // After an upgrade outside Flux the earlier manager is kept, since Flux will take the release back.
            let was_under_flux = self.triggers.last() == Some(&Some(Trigger::Outside));
            let earlier_manager = if was_under_flux { self.manager.take() } else { None };
            self.manager = Manager::of(release, &release.objects(None)).or(earlier_manager);
            self.habits = ChartTraits::of(release);
            self.looping = Loop::of(release, self.revisions.len(), &self.triggers);
        }
    }

    /// Adds a revision that has no revision before it to compare with. `why` is shown as its cause.
    pub fn add_unjudged(&mut self, release: &Release, why: String) {
        self.triggers.push(None);
        self.push(release, if release.revision == 1 { "install" } else { "unknown" }.into(), why, Harm::default());
    }

    /// Adds a revision that could not be read or judged, with the error as its cause.
    pub fn add_unreadable(&mut self, release: &Release, why: String) {
        self.problem.get_or_insert_with(|| why.clone());
        self.add_unjudged(release, why);
    }

    /// Adds a revision, with the assessment of the upgrade that led to it.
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
            // The words for these two triggers already say what differs, so they replace the cause.
            cause = if matches!(trigger, Trigger::Failure(_) | Trigger::UnusedValues(_)) {
                words
            } else {
                format!("{words}; {cause}")
            };
        }
        self.triggers.push(trigger.clone());
        self.push(release, name_of(upgrade.verdict()), cause, harm);
        if let Some(row) = self.revisions.last_mut() {
            row.trigger = trigger.as_ref().map(Into::into);
        }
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
        ManagedRelease { release, namespace, manager, habits, is_deployed, target }.cures(&triggers, self.looping)
    }

    /// Returns the cells of the table, with the header as its first row.
    fn table(&self) -> Vec<[String; 6]> {
        let rows = self.revisions.iter().cloned().map(
            |RevisionRow { revision, updated, status, chart, verdict, cause, probably_needless, .. }| {
                let verdict = if probably_needless { format!("{verdict} (probably needless)") } else { verdict };
                [revision.to_string(), updated, status, chart.unwrap_or_default(), verdict, cause]
            },
        );
        let header = ["REVISION", "UPDATED", "STATUS", "CHART", "VERDICT", "CAUSE"].map(str::to_owned);
        [header].into_iter().chain(rows).collect()
    }

    /// Returns the sentences below the table: how many upgrades were needless, what harm they did, and who manages the
    /// release.
    fn totals(&self) -> Vec<String> {
        let describe = |field: &RecurringField| format!("{} {}", field.object, field.path);
        let mut lines =
            vec![needless_in_words(self.tally.unchanged, self.tally.probably_needless, self.tally.upgrades)];
        let regenerated: BTreeSet<&RecurringField> = self.revisions.iter().flat_map(|row| &row.harm.redrawn).collect();
        if !regenerated.is_empty() {
            let fields = some_of(regenerated.into_iter().map(describe));
            lines.push(format!("Those that were probably needless had the same chart and values, and only gave new values of the same shape to {fields}"));
        }
        let replaced: BTreeSet<&RecurringField> = self.revisions.iter().flat_map(|row| &row.harm.replaced).collect();
        if !replaced.is_empty() {
            let fields = some_of(replaced.into_iter().map(describe));
            lines.push(format!(
                "The upgrades probably replaced {}: {fields}",
                count(self.tally.replaced, "generated credential")
            ));
        }
        if self.tally.restarts > 0 {
            lines.push(format!("All upgrades together caused {}", count(self.tally.restarts, "needless restart")));
        }
        let recurring = some_of(self.tally.recurring().into_iter().map(describe));
        if !recurring.is_empty() {
            lines.push(format!("These change in every revision: {recurring}"));
        }
        lines.extend(self.management());
        lines
    }

    /// Writes the table, the totals and the cures for a terminal.
    pub fn write_text(&self, out: &mut dyn Write) -> Result<()> {
        text::table(&self.table(), out)?;
        writeln!(out)?;
        self.totals().iter().try_for_each(|line| writeln!(out, "{}", printable(line).bold()))?;
        self.cures().iter().try_for_each(|cure| cure.write(out))
    }

    /// Writes the table, the totals and the cures as Markdown.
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

/// Returns what an upgrade changed in a few words: its main real change, or else the kinds of harmless difference.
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
