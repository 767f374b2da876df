//! This module defines what a rule can say about a difference: that it is excused, that it is real, or that it is only
//! worth a note. Each ruling holds its evidence, and its `Display` text is the reason that reports print.
//!
//! An *excuse* is the evidence that a difference is harmless. A *hold* is the edit by which a real upgrade leaves a
//! workload its deployed pod template, so that its pods do not restart.

use derive_more::Display;
use serde::Serialize;
use strum::{EnumDiscriminants, IntoStaticStr};

use crate::manifest::Id;
use crate::random_values::WhyVarying;

/// The reason that is given when the release's revisions changed while the check ran, which makes its result outdated.
pub const HISTORY_CHANGED: &str = "the release's history changed during the check";

/// The decision about one difference, with the reason for it.
#[derive(Debug, Clone, Display)]
pub enum Ruling {
    /// The difference is harmless, and needs no upgrade.
    Excused(Excuse),
    /// The difference counts, so the upgrade has to run.
    Real(WhyReal),
    /// The difference is drift that is reported but does not count. For example, no upgrade would repair it, so
    /// counting it would repeat the upgrade for ever.
    Note(String),
}

/// The evidence that a difference is harmless.
///
/// There is a variant for each rule, in the order in which reports list the rules. The enum `Rule` is derived from this
/// one, and has the same variants without their data.
#[derive(Debug, Clone, Display, EnumDiscriminants)]
#[strum_discriminants(
    name(Rule),
    derive(PartialOrd, Ord, IntoStaticStr, strum::EnumString),
    strum(serialize_all = "kebab-case")
)]
pub enum Excuse {
    /// The text differs, in the way that the string describes, but it parses to the same objects.
    Formatting(&'static str),
    /// The two values are spellings that the API server stores alike. The string says which kind.
    Equivalent(&'static str),
    /// The field is a label that only records the chart's or the application's version.
    #[display("a label that only records a version")]
    VersionLabel,
    /// The render lacks a label that Flux adds afterwards.
    #[display("Flux adds this label to every object of the release, after the chart is rendered")]
    FluxLabel,
    /// The difference in a hook changes nothing that an upgrade runs. The string says why.
    Hook(&'static str),
    /// The field is a checksum of text with no real change.
    #[display("{_0}")]
    Checksum(Proof, Box<HashedText>),
    /// The value differs between renders, and the chart reproduces the deployed field from its earlier values.
    #[display("{_0}, and with the values that it generated earlier the chart renders it as deployed")]
    Regenerated(Variation),
    /// One of the user's ignore rules names the field. The string has that rule's file, line and reason.
    Ignored(String),
    /// The user's values changed under `--reset-values`, but no object really did. The string lists the changed keys.
    #[display("values that make no real difference: {_0}")]
    UnusedValues(String),
}

/// The effect that it has when an object is no longer in the render.
#[derive(Debug, Clone, Copy, Display)]
pub enum Removal {
    /// Helm deletes the object from the cluster.
    #[display("would be deleted")]
    Deleted,
    /// The object stays in the cluster, because of `helm.sh/resource-policy: keep`.
    #[display("would leave the release, and stay in the cluster")]
    Left,
    /// The object is a hook, which Helm simply stops running.
    #[display("would no longer run")]
    Hook,
}

impl Variation {
    /// Returns the words to append to "would be created" if the object is new only because its name varies.
    fn name_suffix(variation: Option<&Self>) -> &'static str {
        match variation {
            Some(Self::Revision) => ", named after the revision",
            Some(_) => ", under another name on every render",
            None => "",
        }
    }
}

impl Ruling {
    /// Returns the reason in the past tense, for a report on an upgrade that has already run.
    pub fn in_the_past(&self) -> String {
        match self.why_real() {
            Some(WhyReal::Added(variation)) => format!("was created{}", Variation::name_suffix(variation.as_ref())),
            Some(WhyReal::Removed(Removal::Deleted)) => "was deleted".into(),
            Some(WhyReal::Removed(Removal::Left)) => "left the release, and stayed in the cluster".into(),
            Some(WhyReal::Removed(Removal::Hook)) => "no longer runs".into(),
            _ => self.to_string(),
        }
    }
}

/// The reason why a finding counts. The JSON report uses the names of the variants, in kebab case.
#[derive(Debug, Clone, Display, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum WhyReal {
    /// A field differs between the manifests, and no rule excuses it.
    Changed(WhyChanged),
    /// The object is new. The variation, if there is one, says why its name differs from one upgrade to the next.
    #[display("would be created{}", Variation::name_suffix(_0.as_ref()))]
    Added(Option<Variation>),
    /// The object is no longer in the render.
    Removed(Removal),
    /// The user's values differ from the stored ones. The string lists the changed keys.
    #[display("the stored values change: {_0}")]
    Values(String),
    /// The state of the release needs an upgrade, for example because its newest revision has failed.
    Release(String),
    /// A flag such as `--force` makes Helm do something even if no object changes.
    Flag(String),
    /// One of the user's `always` rules names the release. The string has that rule's file, line and reason.
    #[display("never skipped, by {_0}")]
    Always(String),
    /// The object was changed or deleted in the cluster, and the upgrade would undo that.
    Drift(String),
    /// An existing object would get Helm's ownership label and annotations, under `--take-ownership`.
    #[display("the release would take the object over")]
    Ownership,
    /// An object is not ready under `--wait`. Helm has to do the waiting, so that a failure leaves a revision to roll
    /// back.
    #[display("{_0} is not ready, and Helm is asked to wait: {_1}")]
    NotReady(Id, String),
    /// Something could not be checked, so a change cannot be ruled out.
    Unverified(String),
    /// The difference counts only because of `--strict`. The variant holds what would have excused it.
    Strict(Excuse),
}

/// The explanation, as far as there is one, of a changed field that no rule excuses.
#[derive(Debug, Clone, Display)]
pub enum WhyChanged {
    /// The field simply changed, and there is nothing more to say.
    #[display("")]
    Unexplained,
    /// The field is data of a Secret or ConfigMap, and its old or new value is in the user's values.
    #[display("")]
    TypedData,
    /// The field looks like a version label or a checksum, but its old or new value is in the user's values.
    #[display("this value is set in your values")]
    TypedMetadata,
    /// The value follows something other than the user's input, so the difference is likely to come back.
    Varies(Variation),
    /// The two values differ only in the newlines at their end.
    #[display("differs only by a newline at its end")]
    LastNewline,
    /// The value is generated, but changing it restarts pods that may then pull another build of their image.
    #[display("{_0}, and {}", Objection::FloatingImage)]
    FloatingImage(Variation),
    /// The field is a version label that would be excused, were it not for the objection.
    GuardedLabel(Objection),
    /// The field is a proved checksum that would be excused, were it not for the objection.
    #[display("{_0}")]
    GuardedChecksum(Objection, Proof, Box<HashedText>),
    /// The field looks like a checksum, but is not proved harmless. The variant holds the reason, and the hashed text
    /// if that was found.
    #[display("{_0}")]
    Checksum(&'static str, Option<Box<HashedText>>),
}

/// The reason why a label or an annotation matters although its rule would excuse it.
#[derive(Debug, Clone, Copy, Display)]
pub enum Objection {
    #[display("a selector of the release names this label")]
    Selected,
    #[display("an object of the release names this label, and so may read its value")]
    Named,
    #[display("the pod reads it through the downward API")]
    ReadByPod,
    #[display("new pods would pull their image anew, and its tag may point to another build by now")]
    FloatingImage,
    #[display("the values changed, and the deployed checksum may have covered them")]
    ValuesChanged,
}

/// The reason why a value differs between renders although nobody changed it.
#[derive(Debug, Clone, Display)]
pub enum Variation {
    /// The value comes from a random function.
    #[display("differs on every render")]
    Random,
    #[display("holds the time of the render")]
    Clock,
    #[display("follows the random order in which `keys` or `values` lists a map")]
    MapOrder,
    #[display("follows the release's revision")]
    Revision,
    #[display("holds the chart's version")]
    ChartVersion,
}

impl From<WhyVarying> for Variation {
    fn from(origin: WhyVarying) -> Self {
        match origin {
            WhyVarying::Chance => Self::Random,
            WhyVarying::Clock => Self::Clock,
            WhyVarying::MapOrder => Self::MapOrder,
        }
    }
}

/// The evidence that accounts for a deployed checksum, once the text behind the new checksum is known to have no real
/// change.
#[derive(Debug, Clone, Copy, PartialEq, Display, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    /// The text behind the deployed checksum was found too, and it differs only in what is excused.
    #[display("the plugin reproduced both checksums, from text with no real change")]
    BothSides,
    /// The chart generated a random value once for the object and once more for the checksum. The second value was
    /// never stored, so the deployed checksum cannot be reproduced.
    #[display(
        "the new checksum is of objects with no real change, and the deployed one is of a generated value that was never stored"
    )]
    #[serde(rename = "new-side")]
    ValueNeverStored,
    /// A hold kept the deployed checksum through earlier upgrades, while the objects that it covers did not change.
    #[display("the new checksum is of objects with no real change, and the deployed one was held for the same objects")]
    #[serde(rename = "new-side")]
    Held,
    /// The hashed text gets new random values on every render, and the objects that it covers have no real change.
    #[display("covers an object that differs only in generated values")]
    #[serde(rename = "drawn-anew")]
    GeneratedAnew,
}

/// The text that a checksum was computed from, and what else is known about that checksum.
#[derive(Debug, Clone, Default)]
pub struct HashedText {
    /// The text that hashes to the new checksum. It may contain secrets.
    pub text: String,
    /// The template file and line of the hash call, if the log of the chart's copy showed it.
    pub computed_at: Option<String>,
    /// The objects that the text consists of. It is empty if the text is anything more than objects or their data.
    pub covers: Vec<Id>,
    pub cause: ChurnCause,
    /// The comments that a hold leaves in the manifest, so that the next check can account for the deployed checksum.
    /// There are none if the text is more than whole objects, because that check could then not prove the new checksum.
    pub hold_records: Vec<String>,
    /// True if reading one more earlier revision could account for the deployed checksum.
    pub needs_earlier: bool,
    /// The keys of the hashed lines that differ from the deployed ones.
    pub moved: Vec<String>,
}

/// The underlying cause of a changed field, which reports use to explain why a release keeps upgrading.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChurnCause {
    /// The field is a version label, or a checksum of text in which one changed.
    VersionLabel,
    /// The field is a checksum of text that is only written differently.
    Formatting,
    /// The deployed checksum is of a random value that was generated a second time and never stored.
    #[serde(rename = "drawn-twice-at-install")]
    GeneratedTwiceAtInstall,
    /// The value depends on a random function.
    #[serde(rename = "drawn-every-render")]
    GeneratedEveryRender,
    /// The value depends on the time of the render.
    Clock,
    /// The value depends on the random order in which `keys` or `values` lists a map.
    MapOrder,
    /// The value depends on the release's revision number.
    Revision,
    /// The value contains the chart's version.
    ChartVersion,
    /// The field is a checksum of an object that really changes.
    CoveredObjectChanged,
    /// The field is a checksum of text that is not made of the release's objects.
    TextInNoObject,
    /// The old or the new value is in the user's values.
    TypedByUser,
    /// The field is a checksum, and nothing shows why it changed.
    #[default]
    Unknown,
}

impl Ruling {
    /// Returns the ruling that a field has really changed.
    pub fn changed(why: WhyChanged) -> Self {
        Self::Real(WhyReal::Changed(why))
    }

    /// Returns why the difference counts, or `None` if it is excused or only a note.
    pub fn why_real(&self) -> Option<&WhyReal> {
        if let Self::Real(why) = self { Some(why) } else { None }
    }

    /// Returns the explanation of a field that has really changed, or `None` for any other ruling.
    pub fn why_changed(&self) -> Option<&WhyChanged> {
        if let WhyReal::Changed(why) = self.why_real()? { Some(why) } else { None }
    }

    /// Returns what excuses the difference, or what would excuse it without `--strict`.
    fn excuse(&self) -> Option<&Excuse> {
        if let Self::Excused(excuse) | Self::Real(WhyReal::Strict(excuse)) = self { Some(excuse) } else { None }
    }

    /// Returns the rule that excuses the difference, or that would excuse it without `--strict`.
    pub fn rule(&self) -> Option<Rule> {
        self.excuse().map(Rule::from)
    }

    /// Returns the name by which reports know the ruling: that of the excusing rule, or else that of the reason why it
    /// is real. A note is named `drift`.
    pub fn name(&self) -> &'static str {
        self.rule().map(Into::into).or(self.why_real().map(Into::into)).unwrap_or("drift")
    }

    /// Returns the proof, if there is one, and the hashed text of a checksum. Returns `None` if the field is no
    /// checksum, or if its text was not found.
    pub fn checksum(&self) -> Option<(Option<Proof>, &HashedText)> {
        match (self.excuse(), self.why_changed()) {
            (Some(Excuse::Checksum(proof, hashed)), _) | (_, Some(WhyChanged::GuardedChecksum(_, proof, hashed))) => {
                Some((Some(*proof), hashed))
            }
            (_, Some(WhyChanged::Checksum(_, hashed))) => Some((None, hashed.as_deref()?)),
            _ => None,
        }
    }

    /// Returns why the value or the object's name differs between renders, whether or not that is excused.
    fn variation(&self) -> Option<&Variation> {
        match (self.excuse(), self.why_real()) {
            (Some(Excuse::Regenerated(variation)), _)
            | (_, Some(WhyReal::Changed(WhyChanged::Varies(variation) | WhyChanged::FloatingImage(variation))))
            | (_, Some(WhyReal::Added(Some(variation)))) => Some(variation),
            _ => None,
        }
    }

    /// Returns the underlying cause of the difference, or `None` if it is an ordinary change with no such cause.
    pub fn cause(&self) -> Option<ChurnCause> {
        Some(match (self.checksum(), self.variation(), self.why_changed()) {
            (Some((_, hashed)), ..) => hashed.cause,
            (_, Some(Variation::Random), _) => ChurnCause::GeneratedEveryRender,
            (_, Some(Variation::MapOrder), _) => ChurnCause::MapOrder,
            (_, Some(Variation::Clock), _) => ChurnCause::Clock,
            (_, Some(Variation::Revision), _) => ChurnCause::Revision,
            (_, Some(Variation::ChartVersion), _) => ChurnCause::ChartVersion,
            (.., Some(WhyChanged::TypedData | WhyChanged::TypedMetadata)) => ChurnCause::TypedByUser,
            (.., Some(WhyChanged::Checksum(..))) => ChurnCause::Unknown,
            (.., Some(WhyChanged::GuardedLabel(_))) => ChurnCause::VersionLabel,
            _ => return (self.rule() == Some(Rule::VersionLabel)).then_some(ChurnCause::VersionLabel),
        })
    }
}
