//! What a rule can say of a difference. Each ruling holds its evidence, and prints as its reason.

use derive_more::Display;
use serde::Serialize;
use strum::{EnumDiscriminants, IntoStaticStr};

use crate::manifest::Id;
use crate::random_values::WhyVarying;

pub const HISTORY_CHANGED: &str = "the release's history changed during the check";

#[derive(Debug, Clone, Display)]
pub enum Ruling {
    Excused(Excuse),
    Real(WhyReal),
    /// Drift that does not count, as when no upgrade would repair it, so that the upgrade would repeat for ever.
    Note(String),
}

/// The variants are the rules' names, in the order in which reports list them.
#[derive(Debug, Clone, Display, EnumDiscriminants)]
#[strum_discriminants(
    name(Rule),
    derive(PartialOrd, Ord, IntoStaticStr, strum::EnumString),
    strum(serialize_all = "kebab-case")
)]
pub enum Excuse {
    Formatting(&'static str),
    Equivalent(&'static str),
    #[display("a label that only records a version")]
    VersionLabel,
    #[display("Flux adds this label to every object of the release, after the chart is rendered")]
    FluxLabel,
    Hook(&'static str),
    #[display("{_0}")]
    Checksum(Proof, Box<HashedText>),
    #[display("{_0}, and with the values that it generated earlier the chart renders it as deployed")]
    Regenerated(Variation),
    /// The place and the reason of the user's rule.
    Ignored(String),
    #[display("values that make no real difference: {_0}")]
    UnusedValues(String),
}

#[derive(Debug, Clone, Copy, Display)]
pub enum Removal {
    #[display("would be deleted")]
    Deleted,
    #[display("would leave the release, and stay in the cluster")]
    Left,
    #[display("would no longer run")]
    Hook,
}

impl Variation {
    fn of_a_name(variation: Option<&Self>) -> &'static str {
        match variation {
            Some(Self::Revision) => ", named after the revision",
            Some(_) => ", under another name on every render",
            None => "",
        }
    }
}

impl Ruling {
    /// The reason, for an upgrade that has run.
    pub fn in_the_past(&self) -> String {
        match self.why_real() {
            Some(WhyReal::Added(variation)) => format!("was created{}", Variation::of_a_name(variation.as_ref())),
            Some(WhyReal::Removed(Removal::Deleted)) => "was deleted".into(),
            Some(WhyReal::Removed(Removal::Left)) => "left the release, and stayed in the cluster".into(),
            Some(WhyReal::Removed(Removal::Hook)) => "no longer runs".into(),
            _ => self.to_string(),
        }
    }
}

/// The variants are the grounds' names in the JSON.
#[derive(Debug, Clone, Display, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum WhyReal {
    Changed(WhyChanged),
    #[display("would be created{}", Variation::of_a_name(_0.as_ref()))]
    Added(Option<Variation>),
    Removed(Removal),
    #[display("the stored values change: {_0}")]
    Values(String),
    Release(String),
    Flag(String),
    #[display("never skipped, by {_0}")]
    Always(String),
    Drift(String),
    #[display("the release would take the object over")]
    Ownership,
    /// Helm has to do the waiting, so that a failure leaves a revision to roll back.
    #[display("{_0} is not ready, and Helm is asked to wait: {_1}")]
    NotReady(Id, String),
    Unverified(String),
    /// Under `--strict`: what would have excused it.
    Strict(Excuse),
}

/// Why no rule excuses a field.
#[derive(Debug, Clone, Display)]
pub enum WhyChanged {
    #[display("")]
    Unexplained,
    #[display("")]
    TypedData,
    #[display("this value is set in your values")]
    TypedMetadata,
    Varies(Variation),
    #[display("differs only by a newline at its end")]
    LastNewline,
    #[display("{_0}, and {}", Objection::FloatingImage)]
    FloatingImage(Variation),
    GuardedLabel(Objection),
    #[display("{_0}")]
    GuardedChecksum(Objection, Proof, Box<HashedText>),
    #[display("{_0}")]
    Checksum(&'static str, Option<Box<HashedText>>),
}

/// Why a label or an annotation matters although its rule would excuse it.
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

/// Why a value moves although nobody changed it.
#[derive(Debug, Clone, Display)]
pub enum Variation {
    #[display("differs on every render")]
    Drawn,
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
            WhyVarying::Chance => Self::Drawn,
            WhyVarying::Clock => Self::Clock,
            WhyVarying::MapOrder => Self::MapOrder,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Display, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    #[display("the plugin reproduced both checksums, from text with no real change")]
    BothSides,
    #[display(
        "the new checksum is of objects with no real change, and the deployed one is of a generated value that was never stored"
    )]
    #[serde(rename = "new-side")]
    LostDraw,
    #[display("the new checksum is of objects with no real change, and the deployed one was held for the same objects")]
    #[serde(rename = "new-side")]
    Held,
    #[display("covers an object that differs only in generated values")]
    DrawnAnew,
}

/// What is known of the text behind a digest.
#[derive(Debug, Clone, Default)]
pub struct HashedText {
    pub text: String,
    /// The template file and line of the call, where a log showed it.
    pub computed_at: Option<String>,
    pub covers: Vec<Id>,
    pub cause: ChurnCause,
    /// The comments that a hold leaves in the manifest, so that the next check can account for the deployed digest.
    /// There are none if the text is more than whole objects: that check could then not prove the new digest.
    pub hold_records: Vec<String>,
    /// Whether one more earlier revision could account for the deployed digest.
    pub needs_earlier: bool,
    /// The keys of the hashed lines that differ from the deployed ones.
    pub moved: Vec<String>,
}

/// Why a field moved.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChurnCause {
    VersionLabel,
    Formatting,
    DrawnTwiceAtInstall,
    DrawnEveryRender,
    Clock,
    MapOrder,
    Revision,
    ChartVersion,
    CoveredObjectChanged,
    TextInNoObject,
    TypedByUser,
    #[default]
    Unknown,
}

impl Ruling {
    pub fn changed(why: WhyChanged) -> Self {
        Self::Real(WhyReal::Changed(why))
    }

    pub fn why_real(&self) -> Option<&WhyReal> {
        if let Self::Real(ground) = self { Some(ground) } else { None }
    }

    pub fn why_changed(&self) -> Option<&WhyChanged> {
        if let WhyReal::Changed(why) = self.why_real()? { Some(why) } else { None }
    }

    /// What excuses it, or under `--strict` what would.
    fn excuse(&self) -> Option<&Excuse> {
        if let Self::Excused(excuse) | Self::Real(WhyReal::Strict(excuse)) = self { Some(excuse) } else { None }
    }

    pub fn rule(&self) -> Option<Rule> {
        self.excuse().map(Rule::from)
    }

    /// The name of its rule or ground.
    pub fn name(&self) -> &'static str {
        self.rule().map(Into::into).or(self.why_real().map(Into::into)).unwrap_or("drift")
    }

    pub fn checksum(&self) -> Option<(Option<Proof>, &HashedText)> {
        match (self.excuse(), self.why_changed()) {
            (Some(Excuse::Checksum(proof, hashed)), _) | (_, Some(WhyChanged::GuardedChecksum(_, proof, hashed))) => {
                Some((Some(*proof), hashed))
            }
            (_, Some(WhyChanged::Checksum(_, hashed))) => Some((None, hashed.as_deref()?)),
            _ => None,
        }
    }

    fn variation(&self) -> Option<&Variation> {
        match (self.excuse(), self.why_real()) {
            (Some(Excuse::Regenerated(variation)), _)
            | (_, Some(WhyReal::Changed(WhyChanged::Varies(variation) | WhyChanged::FloatingImage(variation))))
            | (_, Some(WhyReal::Added(Some(variation)))) => Some(variation),
            _ => None,
        }
    }

    pub fn cause(&self) -> Option<ChurnCause> {
        Some(match (self.checksum(), self.variation(), self.why_changed()) {
            (Some((_, hashed)), ..) => hashed.cause,
            (_, Some(Variation::Drawn), _) => ChurnCause::DrawnEveryRender,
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
