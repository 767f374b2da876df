//! What is kept, what is replaced, and what stops an upgrade. It names fields, and never their values.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Report;
use super::display::{shell_word, some_of};
use super::summary::Section;
use crate::draws::pem::Flaw;
use crate::draws::{Fate, Outcome, Reason, Renew};
use crate::manifest::{Id, Path};
use crate::plan::Plan;
use crate::verdict::rules_file::{self, Concern};

#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize, PartialEq)]
pub struct GeneratedField {
    pub object: String,
    #[serde(default)]
    namespace: String,
    pub path: String,
    pub reason: Option<String>,
    /// Whether `--renew` or a `renew:` rule is the reason.
    asked: Option<bool>,
}

impl GeneratedField {
    pub fn at(id: &Id, path: &Path) -> Self {
        Self {
            object: id.to_string(),
            namespace: id.namespace.clone(),
            path: path.to_string(),
            reason: None,
            asked: None,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Flag => "--renew names it, or a value that belongs with it",
            Self::Rule => "a `renew:` rule names it, or a value that belongs with it",
            Self::NotKeeping => "the chart generates it anew, and nothing is kept",
            Self::Chain(Flaw::OtherKind) => "a key or certificate of its chain is now of another type or size",
            Self::Chain(Flaw::OtherNames) => "a certificate of its chain now has other hosts, names or uses",
            Self::Chain(Flaw::OtherLifetime) => "a certificate of its chain now has another lifetime",
            Self::Chain(Flaw::Expiring) => {
                "a certificate of its chain has less than 30 days or a third of its life left"
            }
            Self::Chain(Flaw::Unrelated) => {
                "the deployed certificates, keys and authority of its chain do not fit together"
            }
            Self::Chain(Flaw::LostPart) => "the chart needs a key or certificate of its chain that was never stored",
            Self::Deleted => "it is missing from the cluster",
            Self::OtherInput => "it is a hash of a value that changes",
            Self::Covers(id) => return write!(out, "it may be a checksum of {id}, which changes"),
            Self::Switched => "the chart read it back with your old values, and generates it with the new ones",
            Self::OtherKindAsked => "your new values ask for another length or alphabet",
            Self::Withdrawn => "the old values or the old chart gave it, and now the chart would generate one",
            Self::NotAdmitted => "the chart now generates a value of another length or alphabet than the deployed one",
            Self::PlacesDisagree => "the chart puts one value into places that now hold different ones",
            Self::Split => "another field has the same value, and the chart now generates one for each",
            Self::Unreadable => "the Secret could not be read, and may be left from an earlier release",
            Self::FollowsLostDraw => "it is computed from a random value that cannot be read back from the release",
            Self::NotFound => "it gets a new random value, and loses text that may be the deployed one",
            Self::TextChanges => {
                "the text around it changes, so the plugin cannot tell where the deployed value stands"
            }
            Self::OtherValues => "your new values may go into it, and a keep rule would undo that change",
            Self::InFile => "a random value in it cannot be read back, and a keep rule copies no file whole",
            Self::KeyGone => "this key goes while another gets a new value like it, so it may have been renamed",
            Self::Hook(id) => {
                return write!(out, "the hook {id} holds it, and this Helm shows hooks to no post-renderer");
            }
            Self::NoChart => "the chart comes rendered, and the new value stands in none of your values",
            Self::NoLog => "it changes, and the copy of the chart that would show why did not render",
        })
    }
}

impl Fate {
    pub(super) fn reason(&self) -> Option<&Reason> {
        if let Outcome::Replaced(reason) | Outcome::Stops(reason) = &self.outcome { Some(reason) } else { None }
    }

    /// Whether a `keep:` rule would settle a stop.
    fn can_be_ruled(&self) -> bool {
        !matches!(
            self.reason(),
            Some(
                Reason::Hook(_)
                    | Reason::Chain(_)
                    | Reason::KeyGone
                    | Reason::NoLog
                    | Reason::Unreadable
                    | Reason::NotFound
                    | Reason::TextChanges
                    | Reason::OtherValues
                    | Reason::InFile
            )
        )
    }
}

impl Report<'_> {
    pub fn add_plan(&mut self, plan: &Plan) {
        self.held = plan.holds.holds.iter().map(|hold| hold.id.clone()).collect();
        self.notes.extend(plan.holds.refused.iter().map(|(id, reason)| format!("{id} is not held: {reason}")));
        self.fates.clone_from(&plan.fates);
        self.carried.clone_from(&plan.carried);
        self.records = plan.records;
        if plan.records {
            self.notes.retain(|note| note != super::STALE_NOTE);
        }
    }

    pub fn warn_of_plain_upgrade(&mut self) {
        self.is_unedited = true;
    }

    pub(super) fn fields(&self, is_wanted: fn(&Outcome) -> bool) -> Vec<GeneratedField> {
        let field = |fate: &Fate| GeneratedField {
            reason: fate.reason().map(Reason::to_string),
            asked: fate.reason().map(|reason| matches!(reason, Reason::Flag | Reason::Rule)),
            ..GeneratedField::at(&fate.id, &fate.path)
        };
        self.fates.iter().filter(|fate| is_wanted(&fate.outcome)).map(field).collect()
    }

    /// A row for each object that has kept values, and one for each field that is renewed.
    pub(super) fn keep_sections(&self) -> [Section; 2] {
        let kept: Vec<&Fate> = self.fates.iter().filter(|fate| fate.outcome == Outcome::Kept).collect();
        let of_object =
            |fates: &[&Fate]| (self.label(&fates[0].id), some_of(fates.iter().map(|fate| fate.path.to_string())));
        let renewed = self.fates.iter().filter(|fate| fate.outcome.is_renewed());
        let renewed =
            renewed.filter_map(|fate| Some((self.label(&fate.id), format!("{}: {}", fate.path, fate.reason()?))));
        [
            ("Kept as deployed", kept.chunk_by(|one, other| one.id == other.id).map(of_object).collect()),
            ("Renewed", renewed.collect()),
        ]
    }

    /// What stops the upgrade, with the ways on.
    pub fn stop(&self) -> Option<String> {
        let stops: Vec<&Fate> = self.fates.iter().filter(|fate| fate.stops()).collect();
        let mut lines = vec!["it would replace credentials that cannot be kept:".to_owned()];
        let causes =
            stops.iter().filter_map(|it| Some(format!("  {} {}: {}", self.label(&it.id), it.path, it.reason()?)));
        lines.extend(causes);
        if stops.iter().any(|fate| fate.lacks_log()) {
            lines.push("If the cluster was out of reach for a moment, run this again".into());
        }
        let mut flags: Vec<String> =
            stops.iter().map(|it| shell_word(&Renew::of(&it.id, &it.path).to_string())).collect();
        flags.dedup();
        lines.push(format!("To replace them, add --renew {}", flags.join(" --renew ")));
        let rules = stops.iter().filter(|fate| fate.can_be_ruled());
        let rules: Vec<String> =
            rules.map(|it| rules_file::suggestion("keep", (&it.id, &it.path, Concern::Manifests))).collect();
        if !rules.is_empty() {
            lines
                .push("To leave them as deployed, give them in your values, or add to .nochange.yaml:\n  keep:".into());
            lines.extend(rules.iter().flat_map(|rule| rule.lines().skip(1)).map(|line| format!("  {line}")));
        } else if stops.iter().any(|fate| matches!(fate.reason(), Some(Reason::NotFound | Reason::TextChanges))) {
            lines.push(
                "To leave them as deployed, give them in your values, or edit the live field to the chart's new text"
                    .into(),
            );
        }
        (!stops.is_empty()).then(|| lines.join("\n"))
    }
}
