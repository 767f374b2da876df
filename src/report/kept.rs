//! What is kept and what is replaced, and why. It names fields, and never their values.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Report;
use super::display::some_of;
use super::summary::Section;
use crate::manifest::{Id, Path};
use crate::plan::Plan;
use crate::random_values::pem::Flaw;
use crate::random_values::{Fate, FateReason, Outcome};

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
    /// The kind of stop.
    cause: Option<String>,
}

impl GeneratedField {
    pub fn at(id: &Id, path: &Path) -> Self {
        Self {
            object: id.to_string(),
            namespace: id.namespace.clone(),
            path: path.to_string(),
            reason: None,
            asked: None,
            cause: None,
        }
    }

    pub fn of(fate: &Fate) -> Self {
        Self {
            reason: fate.reason().map(FateReason::to_string),
            asked: fate
                .reason()
                .map(|reason| matches!(reason, FateReason::Flag | FateReason::Rule | FateReason::Allowed(_))),
            ..Self::at(&fate.id, &fate.path)
        }
    }

    pub fn caused_by(self, cause: &str) -> Self {
        Self { cause: Some(cause.to_owned()), ..self }
    }
}

impl fmt::Display for FateReason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Flag => "--renew names it, or a value that belongs with it",
            Self::Rule => "a `renew:` rule names it, or a value that belongs with it",
            Self::Allowed(reason) => return write!(out, "{reason}; you have allowed that"),
            Self::Chain(Flaw::Unparsed) => "a field of its certificate chain holds no key or certificate",
            Self::NotKeeping => "the chart generates it anew, and nothing is kept",
            Self::Chain(Flaw::OtherKind) => "a key or certificate in its certificate chain is now of another type or size",
            Self::Chain(Flaw::OtherNames) => "a certificate in its chain now has other hosts, names or uses",
            Self::Chain(Flaw::OtherLifetime) => "a certificate in its chain now has another lifetime",
            Self::Chain(Flaw::Expiring) => {
                "a certificate in its chain has less than 30 days or a third of its life left"
            }
            Self::Chain(Flaw::Unrelated) => {
                "the deployed certificates, their keys and their authority do not fit together"
            }
            Self::Chain(Flaw::LostPart) => "the chart needs a key or a certificate of the authority, which was never stored",
            Self::Deleted => "it is missing from the cluster",
            Self::OtherInput => "it is a hash of a value that changes",
            Self::Covers(id) => return write!(out, "it may be a checksum of {id}, which changes"),
            Self::Switched => "with your old values the chart read it back with `lookup`, and with the new ones it generates it anew",
            Self::OtherKindAsked => "your new values ask for another length or alphabet",
            Self::Withdrawn => "this value was set in the values or the chart of the deployed revision. It is not set now, so the chart would generate a new one",
            Self::NotAdmitted => {
                "the chart now generates a value of another length, alphabet or type than the deployed one"
            }
            Self::PlacesDisagree => "the chart puts one value into places that now hold different ones",
            Self::Split => "another field has the same value, and the chart now generates one for each",
            Self::Unreadable => "the Secret could not be read, and may be left from an earlier release",
            Self::FollowsLostDraw => "it is computed from a random value that cannot be read back from the release",
            Self::NotFound => "it would get a new random value, and the text that goes may be the deployed one",
            Self::TextChanges => {
                "the text around it changes, so the plugin cannot tell which part is the deployed value"
            }
            Self::OtherValues => "your new values may go into it, and a `keep:` rule would undo that change",
            Self::InFile => "a random value in this file cannot be read back, and a `keep:` rule does not copy a whole file",
            Self::Hook(id) => {
                return write!(out, "the hook {id} holds it, and Helm 3 does not let a post-renderer edit hooks");
            }
            Self::NoChart => "helmfile has rendered the chart to patch it, and the new value is in none of your values, so it may be generated",
            Self::Unlogged => "the chart generates it anew in a way that the plugin cannot follow",
            Self::NoLog => "the chart generates it anew, and the plugin could not put the deployed value back",
        })
    }
}

impl Fate {
    pub(super) fn reason(&self) -> Option<&FateReason> {
        if let Outcome::Replaced(reason) | Outcome::Stops(reason) = &self.outcome { Some(reason) } else { None }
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
        self.fates.iter().filter(|fate| is_wanted(&fate.outcome)).map(GeneratedField::of).collect()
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
}
