//! This module lists the credentials that an upgrade changes, whether the chart generates them or somebody gave them.
//!
//! A generated credential has a *fate*, which says whether it is kept, is replaced or stops the upgrade. The other
//! credentials are found among the changed fields.

use std::collections::HashSet;

use super::Report;
use super::kept::FieldEntry;
use crate::losses::contains_value;
use crate::manifest::{Id, Path};
use crate::mask::{Masker, Secrecy, credentials_in};
use crate::random_values::Outcome;
use crate::verdict::ruling::ChurnCause;
use crate::verdict::{Change, Finding, Verdict};

impl<'a> Report<'a> {
    /// Returns the fields whose credential changes: first the generated ones that are replaced, each with its reason,
    /// and then those that lose a secret in another way, with no reason.
    pub(super) fn changed_credentials(&self) -> Vec<FieldEntry> {
        let mut fields = self.fate_entries(|outcome| matches!(outcome, Outcome::Replaced(_)));
        if self.verdict != Verdict::Real {
            return fields;
        }
        // A field whose generated value is replaced, or stops the upgrade, is reported through its fate.
        let not_kept = self.fates.iter().filter(|fate| fate.outcome != Outcome::Kept);
        let not_kept: HashSet<(&Id, &Path)> = not_kept.map(|fate| (&fate.id, &fate.path)).collect();
        for change in self.changes() {
            let others = change.findings.iter().filter(|finding| !not_kept.contains(&(change.id(), finding.path())));
            let changed = others.filter(|finding| self.loses_a_secret(change, finding));
            fields.extend(changed.map(|finding| FieldEntry::at(change.id(), finding.path())));
        }
        fields
    }

    /// Tells whether the finding takes a secret away. A Secret often holds plain settings too, so there the part that
    /// changes has to be generated, or be secret by its name or its look.
    fn loses_a_secret(&self, change: &'a Change, finding: &Finding) -> bool {
        let (id, path) = (change.id(), finding.path());
        let is_metadata = path.keys().iter().any(|key| matches!(*key, "annotations" | "labels"));
        match (&finding.difference.old, &finding.difference.new) {
            // A password that was rotated by hand differs from the record, and stays as it is.
            (_, Some(new)) if self.assessment.facts.live_object(id).is_some_and(|live| path.get(live) == Some(new)) => {
                false
            }
            // A time under a name such as `passwordMtime` is no secret.
            _ if finding.ruling.cause() == Some(ChurnCause::Clock) => false,
            _ if !finding.alters_object() || is_metadata || !change.pair.object().is_applied_by_upgrade() => false,
            (Some(old), new) if id.is_secret() && id.is_data(path) => {
                let [secrecy, _] = self.secrecies(change, finding);
                let new = new.as_ref().map(|new| id.text_at(path, new)).unwrap_or_default();
                let old = id.text_at(path, old);
                let is_generated = finding.ruling.cause() == Some(ChurnCause::GeneratedEveryRender);
                let is_lost = |secret: &str| {
                    contains_value(&old, secret) && (secret == old.trim() || !contains_value(&new, secret))
                };
                is_generated
                    || credentials_in(secrecy, &old).into_iter().any(is_lost)
                    || self.given_secrets().iter().any(|secret| is_lost(secret))
            }
            (Some(old), Some(new)) => {
                let [before, after] = self.secrecies(change, finding);
                let secrets = self.masker.secrets_of(before, old);
                !secrets.is_empty() && !secrets.is_subset(&self.masker.secrets_of(after, new))
            }
            _ => false,
        }
    }

    /// Returns the secrets in the values of the deployed revision. A chart may put one under a key that says nothing.
    fn given_secrets(&self) -> &HashSet<String> {
        self.given_secrets.get_or_init(|| {
            let values = self.assessment.facts.installed().map(|old| old.values.clone()).unwrap_or_default();
            Masker::default().secrets_of(Secrecy::default(), &values.into())
        })
    }
}
