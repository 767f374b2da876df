//! What a rule can say of a difference. Each ruling holds its evidence, and prints as its reason.

use derive_more::Display;
use serde::Serialize;
use strum::{EnumDiscriminants, IntoStaticStr};

use crate::draws::Origin;
use crate::manifest::Id;

pub const HISTORY_CHANGED: &str = "the release's history changed during the check";

#[derive(Debug, Clone, Display)]
pub enum Ruling {
    Excused(Excuse),
    Real(Ground),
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
    Checksum(Proof, Box<Hashed>),
    #[display("{_0}, and the chart renders it as deployed once it is given its earlier results")]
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
        match self.ground() {
            Some(Ground::Added(variation)) => format!("was created{}", Variation::of_a_name(variation.as_ref())),
            Some(Ground::Removed(Removal::Deleted)) => "was deleted".into(),
            Some(Ground::Removed(Removal::Left)) => "left the release, and stayed in the cluster".into(),
            Some(Ground::Removed(Removal::Hook)) => "no longer runs".into(),
            _ => self.to_string(),
        }
    }
}

/// The variants are the grounds' names in the JSON.
#[derive(Debug, Clone, Display, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Ground {
    Changed(Changed),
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
pub enum Changed {
    #[display("")]
    Unexplained,
    #[display("")]
    TypedData,
    #[display("the value stands in your values")]
    TypedMetadata,
    Varies(Variation),
    #[display("differs only by a newline at its end")]
    LastNewline,
    #[display("{_0}, and {}", Objection::FloatingImage)]
    FloatingImage(Variation),
    GuardedLabel(Objection),
    #[display("{_0}")]
    GuardedChecksum(Objection, Proof, Box<Hashed>),
    #[display("{_0}")]
    Checksum(&'static str, Option<Box<Hashed>>),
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
    #[display("new pods would pull a floating image, which may have moved")]
    FloatingImage,
    #[display("the values changed, and the deployed digest may have covered them")]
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

impl From<Origin> for Variation {
    fn from(origin: Origin) -> Self {
        match origin {
            Origin::Chance => Self::Drawn,
            Origin::Clock => Self::Clock,
            Origin::MapOrder => Self::MapOrder,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Display, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    #[display("both digests reproduced, from text with no real change")]
    BothSides,
    #[display(
        "the new digest reproduced, from objects with no real change; the deployed one is of a value that was drawn and not stored"
    )]
    #[serde(rename = "new-side")]
    LostDraw,
    #[display(
        "the new digest reproduced, from objects with no real change; the deployed one was held for the same objects"
    )]
    #[serde(rename = "new-side")]
    Held,
    #[display("covers an object that differs only in regenerated values")]
    DrawnAnew,
}

/// What is known of the text behind a digest.
#[derive(Debug, Clone, Default)]
pub struct Hashed {
    pub text: String,
    /// The template file and line of the call, where a log showed it.
    pub computed_at: Option<String>,
    pub covers: Vec<Id>,
    pub cause: Cause,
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
pub enum Cause {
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
    pub fn changed(why: Changed) -> Self {
        Self::Real(Ground::Changed(why))
    }

    pub fn ground(&self) -> Option<&Ground> {
        if let Self::Real(ground) = self { Some(ground) } else { None }
    }

    pub fn why_changed(&self) -> Option<&Changed> {
        if let Ground::Changed(why) = self.ground()? { Some(why) } else { None }
    }

    /// What excuses it, or under `--strict` what would.
    fn excuse(&self) -> Option<&Excuse> {
        if let Self::Excused(excuse) | Self::Real(Ground::Strict(excuse)) = self { Some(excuse) } else { None }
    }

    pub fn rule(&self) -> Option<Rule> {
        self.excuse().map(Rule::from)
    }

    /// The name of its rule or ground.
    pub fn name(&self) -> &'static str {
        self.rule().map(Into::into).or(self.ground().map(Into::into)).unwrap_or("drift")
    }

    pub fn checksum(&self) -> Option<(Option<Proof>, &Hashed)> {
        match (self.excuse(), self.why_changed()) {
            (Some(Excuse::Checksum(proof, hashed)), _) | (_, Some(Changed::GuardedChecksum(_, proof, hashed))) => {
                Some((Some(*proof), hashed))
            }
            (_, Some(Changed::Checksum(_, hashed))) => Some((None, hashed.as_deref()?)),
            _ => None,
        }
    }

    fn variation(&self) -> Option<&Variation> {
        match (self.excuse(), self.ground()) {
            (Some(Excuse::Regenerated(variation)), _)
            | (_, Some(Ground::Changed(Changed::Varies(variation) | Changed::FloatingImage(variation))))
            | (_, Some(Ground::Added(Some(variation)))) => Some(variation),
            _ => None,
        }
    }

    pub fn cause(&self) -> Option<Cause> {
        Some(match (self.checksum(), self.variation(), self.why_changed()) {
            (Some((_, hashed)), ..) => hashed.cause,
            (_, Some(Variation::Drawn), _) => Cause::DrawnEveryRender,
            (_, Some(Variation::MapOrder), _) => Cause::MapOrder,
            (_, Some(Variation::Clock), _) => Cause::Clock,
            (_, Some(Variation::Revision), _) => Cause::Revision,
            (_, Some(Variation::ChartVersion), _) => Cause::ChartVersion,
            (.., Some(Changed::TypedData | Changed::TypedMetadata)) => Cause::TypedByUser,
            (.., Some(Changed::Checksum(..))) => Cause::Unknown,
            (.., Some(Changed::GuardedLabel(_))) => Cause::VersionLabel,
            _ => return (self.rule() == Some(Rule::VersionLabel)).then_some(Cause::VersionLabel),
        })
    }
}
