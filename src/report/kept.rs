//! This module says which generated credentials are kept and which are replaced, and why. It names fields, and never
//! shows their values.
//!
//! A *fate* is what becomes of the credential in one field: it is kept, it is replaced, or it stops the upgrade. A
//! *chain* is a certificate together with its key and its authority.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Report;
use super::display::some_of;
use super::summary::Section;
use crate::manifest::{Id, Path};
use crate::plan::Plan;
use crate::random_values::pem::Flaw;
use crate::random_values::{Fate, FateReason, Outcome};

/// A field of an object, as an entry of a list in the JSON such as `kept`, `replaced` or `stops`.
#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize, PartialEq)]
pub struct FieldEntry {
    pub object: String,
    #[serde(default)]
    namespace: String,
    pub path: String,
    pub reason: Option<String>,
    /// True if the user asked for the replacement, with `--renew`, a `renew:` rule or `--allow`. It is `None` unless
    /// the entry is for a generated credential that is not kept.
    asked: Option<bool>,
    /// The kind of stop, in the lists `stops` and `allowed`.
    cause: Option<String>,
}

impl FieldEntry {
    /// Returns the entry for a field, with no reason.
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

    /// Returns the entry for a generated credential, with the reason if it is not kept.
    pub fn of(fate: &Fate) -> Self {
        Self {
            reason: fate.reason().map(FateReason::to_string),
            asked: fate
                .reason()
                .map(|reason| matches!(reason, FateReason::Flag | FateReason::Rule | FateReason::Allowed(_))),
            ..Self::at(&fate.id, &fate.path)
        }
    }

    /// Returns the entry with this kind of stop added.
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
            Self::FollowsLostValue => "it is computed from a random value that cannot be read back from the release",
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
    /// Returns why the credential is replaced or stops the upgrade. Returns `None` if it is kept.
    pub(super) fn reason(&self) -> Option<&FateReason> {
        if let Outcome::Replaced(reason) | Outcome::Stops(reason) = &self.outcome { Some(reason) } else { None }
    }
}

impl Report<'_> {
    /// Adds what the upgrade keeps, replaces and records, and which workloads keep their pod template. This replaces an
    /// earlier plan, but not the notes that came with it.
    pub fn add_plan(&mut self, plan: &Plan) {
        self.held = plan.holds.holds.iter().map(|hold| hold.id.clone()).collect();
        self.notes.extend(plan.holds.not_held.iter().map(|(id, reason)| format!("{id} is not held: {reason}")));
        self.fates.clone_from(&plan.fates);
        self.carried.clone_from(&plan.carried);
        self.records = plan.records;
        if plan.records {
            self.notes.retain(|note| note != super::STALE_NOTE);
        }
    }

    /// Notes that plain Helm will run the upgrade, so that the warnings point to the wrapper as the way to keep values
    /// and pods.
    pub fn warn_of_plain_upgrade(&mut self) {
        self.is_unedited = true;
    }

    /// Returns the entries of the generated credentials whose outcome is wanted.
    pub(super) fn fate_entries(&self, is_wanted: fn(&Outcome) -> bool) -> Vec<FieldEntry> {
        self.fates.iter().filter(|fate| is_wanted(&fate.outcome)).map(FieldEntry::of).collect()
    }

    /// Returns two sections: one with a row for each object that has kept values, and one with a row for each field
    /// that is renewed.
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
