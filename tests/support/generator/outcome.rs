//! How a trial can end.

use derive_more::Display;

#[derive(Debug)]
pub enum Outcome {
    SkippedRightly,
    AppliedAsTwin,
    Needless,
    Stopped(Cause),
    Announced(Cause),
    Failed(Failure, String),
}

/// Why a credential may be given up. The generator knows this from the case, and does not ask the plugin.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    #[display("the user withdrew the password")]
    Withdrawn,
    #[display("the user turned a rotation switch on")]
    RotationSwitch,
    #[display("the draw got longer")]
    Longer,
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
    #[display("one draw went while another came")]
    Exchanged,
    #[display("the chart changed the text around the draw")]
    TextAround,
    #[display("only an escaped copy of the draw is stored")]
    Escaped,
}

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
pub enum Failure {
    #[display("skipped wrongly")]
    SkippedWrongly,
    #[display("applied otherwise than its twin")]
    AppliedOtherwise,
    #[display("lost a credential unannounced")]
    LostUnannounced,
    #[display("stopped or replaced with no cause")]
    GaveUp,
    #[display("ended in an error")]
    Error,
}

impl Failure {
    pub const ALL: [Self; 5] =
        [Self::SkippedWrongly, Self::AppliedOtherwise, Self::LostUnannounced, Self::GaveUp, Self::Error];
}
