//! This module decides the *fate* of one credential: whether it is kept, is replaced, or stops the upgrade.
//!
//! It looks at nothing but a [`Credential`], which `credential` has filled in. The arms of one `match` are the rows of
//! the table "What becomes of a credential" in docs/keep.md, so change the two together.

use super::instructions::Keep;
use super::outcome::{FateReason, Outcome};
use super::pem::Flaw;
use crate::manifest::Id;

/// All that is known about one generated value, or about one certificate chain. The default is a generated password
/// that can be kept.
#[derive(Debug, Clone, Default)]
pub struct Credential {
    /// True if the credential has certificates, and so may be renewed without asking. A private key that stands alone
    /// is treated like a password.
    pub is_chain: bool,
    pub presence: Presence,
    pub author: Author,
    /// Why the chart's calls could not have generated the deployed value, or `None` if they could have. A `keep:` rule
    /// can overrule this.
    pub misfit: Option<FateReason>,
    /// True if the calls could have generated the deployed value under the user's old values.
    pub fits_old_values: bool,
    /// Why the deployed value cannot be put back even on request, or `None` if it can.
    pub obstacle: Option<FateReason>,
    /// A hook that holds the value, and that this Helm lets nobody edit.
    pub hook: Option<Id>,
    /// The flag or rule that asks for a new value.
    pub renewal: Option<FateReason>,
    /// True if a `keep:` rule names one of the credential's fields.
    pub has_keep_rule: bool,
    /// True if `--allow` or an `allow:` rule names one of its fields, which turns a stop into a replacement.
    pub is_allowed: bool,
}

/// What the places of a credential hold in the deployed release.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Presence {
    /// All places that have a value agree on it.
    #[default]
    OneValue,
    /// The places hold different values, although the chart puts the same one into all of them.
    SeveralValues,
    /// The value is in the record, and somebody has deleted it from the cluster.
    Deleted,
    /// A Secret that may hold a value is not in the record, and could not be read.
    Unreadable,
    /// No deployed value was found, so the credential is new.
    Nothing,
}

/// Where the deployed value came from.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Author {
    /// The chart generated the value, as far as anything shows.
    #[default]
    Generated,
    /// The old values or the text of the old chart set the value.
    Given,
    /// Somebody wrote the value into the live object.
    Person,
    /// The chart read the value back with `lookup` under the old values.
    Lookup,
}

impl Credential {
    /// Returns what becomes of the credential, or `None` if it is new and so has nothing to lose.
    ///
    /// The table decides first. A hook that cannot be edited, `--keep` and `--allow` then adjust its answer, in that
    /// order.
    pub fn fate(&self, keep: Keep) -> Option<Outcome> {
        use Outcome::{Kept, Replaced, Stops};
        let outcome = match self.by_table()? {
            // Helm 3 applies its own render of a hook, which has a newly generated value.
            Kept if let Some(hook) = &self.hook => self.renewed_if_chain(FateReason::Hook(hook.clone())),
            outcome => outcome,
        };
        let outcome = match (keep, outcome) {
            (Keep::Off, _) => Replaced(FateReason::NotKeeping),
            (Keep::Required, Replaced(reason @ (FateReason::Chain(_) | FateReason::Hook(_)))) => Stops(reason),
            (_, outcome) => outcome,
        };
        Some(match outcome {
            Stops(reason) if self.is_allowed => Replaced(FateReason::Allowed(reason.into())),
            outcome => outcome,
        })
    }

    /// Returns the outcome by the table in docs/keep.md, in which the first row that applies decides. Returns `None`
    /// for a new credential.
    fn by_table(&self) -> Option<Outcome> {
        use Outcome::{Kept, Replaced, Stops};
        let is_deleted = self.presence == Presence::Deleted;
        let is_generated_chain = self.is_chain && self.author == Author::Generated;
        let is_protected = self.has_keep_rule || self.author == Author::Person;
        let misfit = match self.presence {
            Presence::SeveralValues if self.is_chain => Some(FateReason::Chain(Flaw::Unrelated)),
            Presence::SeveralValues => Some(FateReason::PlacesDisagree),
            _ => self.obstacle.clone().or(self.misfit.clone()),
        };
        let can_be_put_back = self.obstacle.is_none() && self.presence != Presence::SeveralValues;
        Some(match misfit {
            _ if self.presence == Presence::Nothing => return None,
            _ if let Some(renewal) = &self.renewal => Replaced(renewal.clone()),
            _ if self.presence == Presence::Unreadable => Stops(FateReason::Unreadable),
            // A generated chain that the chart would not generate so now is renewed as a whole, even under a `keep:`
            // rule.
            Some(flaw) if is_generated_chain && !is_deleted => Replaced(flaw),
            // A value that a rule names or a person wrote is kept whatever its shape, as long as it can be put back.
            None if is_protected => Kept,
            Some(_) if is_protected && can_be_put_back && !is_generated_chain => Kept,
            // The value used to be set and is not set now, as when a pipeline forgets its secrets file.
            _ if self.author == Author::Given && !self.has_keep_rule => Stops(FateReason::Withdrawn),
            _ if is_deleted => Replaced(FateReason::Deleted),
            Some(FateReason::OtherInput) => Replaced(FateReason::OtherInput),
            _ if self.author == Author::Lookup && !self.has_keep_rule => Replaced(FateReason::Switched),
            // This is the usual case: there is one deployed value, and the call could have generated it.
            None => Kept,
            // The value fitted under the old values, so the user's new values ask for another kind.
            Some(_) if self.fits_old_values && !is_protected => Replaced(FateReason::OtherKindAsked),
            Some(reason) => Stops(reason),
        })
    }

    /// Returns the outcome for a credential that cannot be kept: a generated chain is renewed, and anything else stops
    /// the upgrade.
    fn renewed_if_chain(&self, reason: FateReason) -> Outcome {
        if self.is_chain && self.author == Author::Generated {
            Outcome::Replaced(reason)
        } else {
            Outcome::Stops(reason)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Outcome::{Kept, Replaced, Stops};
    use super::*;

    const EXPIRING: FateReason = FateReason::Chain(Flaw::Expiring);

    #[test]
    fn each_row_of_the_table_holds() {
        let password = Credential::default;
        let longer = || Credential { misfit: Some(FateReason::NotAdmitted), ..password() };
        let expiring = || Credential { is_chain: true, misfit: Some(EXPIRING), ..password() };
        let unclear = || Credential { obstacle: Some(FateReason::TextChanges), ..longer() };
        for (credential, expected) in [
            (password(), Kept),
            (
                Credential { renewal: Some(FateReason::Flag), has_keep_rule: true, ..password() },
                Replaced(FateReason::Flag),
            ),
            (Credential { presence: Presence::Unreadable, ..password() }, Stops(FateReason::Unreadable)),
            (expiring(), Replaced(EXPIRING)),
            (Credential { has_keep_rule: true, ..expiring() }, Replaced(EXPIRING)),
            (Credential { author: Author::Given, ..expiring() }, Stops(FateReason::Withdrawn)),
            (Credential { author: Author::Given, has_keep_rule: true, ..expiring() }, Kept),
            (Credential { author: Author::Person, ..expiring() }, Kept),
            (Credential { author: Author::Person, ..longer() }, Kept),
            (Credential { author: Author::Person, ..unclear() }, Stops(FateReason::TextChanges)),
            (Credential { has_keep_rule: true, ..longer() }, Kept),
            (Credential { has_keep_rule: true, ..unclear() }, Stops(FateReason::TextChanges)),
            (Credential { author: Author::Given, ..password() }, Stops(FateReason::Withdrawn)),
            (Credential { presence: Presence::Deleted, ..password() }, Replaced(FateReason::Deleted)),
            (Credential { obstacle: Some(FateReason::OtherInput), ..password() }, Replaced(FateReason::OtherInput)),
            (Credential { author: Author::Lookup, ..password() }, Replaced(FateReason::Switched)),
            (Credential { fits_old_values: true, ..longer() }, Replaced(FateReason::OtherKindAsked)),
            (Credential { presence: Presence::SeveralValues, ..password() }, Stops(FateReason::PlacesDisagree)),
            (longer(), Stops(FateReason::NotAdmitted)),
            (
                Credential { is_allowed: true, ..longer() },
                Replaced(FateReason::Allowed(FateReason::NotAdmitted.into())),
            ),
            (Credential { is_allowed: true, ..password() }, Kept),
        ] {
            assert_eq!(credential.fate(Keep::On), Some(expected), "{credential:?}");
        }
        assert_eq!(Credential { presence: Presence::Nothing, ..password() }.fate(Keep::On), None);
        assert_eq!(expiring().fate(Keep::Required), Some(Stops(EXPIRING)));
        assert_eq!(longer().fate(Keep::Off), Some(Replaced(FateReason::NotKeeping)));
    }

    #[test]
    fn a_hook_that_cannot_be_edited_costs_only_a_generated_chain() {
        let hook = Id { group: String::new(), kind: "Secret".into(), namespace: "prod".into(), name: "hook".into() };
        let (shared, reason) =
            (Credential { hook: Some(hook.clone()), ..Credential::default() }, FateReason::Hook(hook));
        assert_eq!(shared.fate(Keep::On), Some(Stops(reason.clone())));
        let chain = Credential { is_chain: true, ..shared };
        assert_eq!(chain.fate(Keep::On), Some(Replaced(reason.clone())));
        assert_eq!(Credential { author: Author::Person, ..chain }.fate(Keep::On), Some(Stops(reason)));
    }
}
