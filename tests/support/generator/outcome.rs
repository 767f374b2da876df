//! How a trial can end.

use derive_more::Display;

#[derive(Debug, PartialEq)]
pub enum Outcome {
    SkippedRightly,
    AppliedAsTwin,
    Needless,
    /// It stopped, as it had to.
    Stopped(Cause),
    /// It stopped where the design also allows it to go on.
    StoppedInDoubt(Cause),
    /// It replaced a credential, and said so.
    Announced(Cause),
    /// It went on because `--allow` lifted a stop, and said so.
    Allowed(Cause),
    Failed(Failure, String),
}

/// Why an upgrade cannot keep all that is deployed. The generator knows it from the case, not from the plugin.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    #[display("the user withdrew the password")]
    Withdrawn,
    #[display("a rotation switch was turned on")]
    RotationSwitch,
    #[display("the draw got longer")]
    Longer,
    #[display("the private key is of another type")]
    OtherKeyType,
    #[display("its only key was renamed or moved out of a file")]
    Moved,
    #[display("the certificate is for another host")]
    NewHost,
    #[display("its Secret was deleted")]
    Deleted,
    #[display("it was rotated by hand in only one of its places")]
    PlacesDisagree,
    #[display("only a digest, a cut or another case of the draw is stored")]
    Unreadable,
    #[display("a hook holds a draw, on Helm 3")]
    Hook,
    #[display("one line of a file went while another came")]
    Exchanged,
    #[display("the chart changed the text before the draw")]
    TextAround,
    #[display("a given password falls back to the chart's default")]
    Forgotten,
    #[display("a Secret is deleted while pods name it")]
    SecretInUse,
    #[display("a claim is deleted while pods name it")]
    ClaimInUse,
    #[display("a claim or a StatefulSet is renamed")]
    StorageRenamed,
    #[display("persistence is switched off")]
    PersistenceOff,
    #[display("a workload gets another selector")]
    NewSelector,
}

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
pub enum Failure {
    #[display("skipped wrongly")]
    SkippedWrongly,
    #[display("applied otherwise than its twin")]
    AppliedOtherwise,
    #[display("lost something unannounced")]
    LostUnannounced,
    #[display("replaced a credential with no cause")]
    ReplacedNeedlessly,
    #[display("made a stop that was not due")]
    UndueStop,
    #[display("missed a stop that was due")]
    MissingStop,
    #[display("ended in an error")]
    Error,
}

impl Failure {
    pub const ALL: [Self; 7] = [
        Self::SkippedWrongly,
        Self::AppliedOtherwise,
        Self::LostUnannounced,
        Self::ReplacedNeedlessly,
        Self::UndueStop,
        Self::MissingStop,
        Self::Error,
    ];
}
