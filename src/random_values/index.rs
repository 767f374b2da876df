//! Positions in the three lists of a located render. Each has its own type, so that none can be used for another.

macro_rules! position {
    ($(#[$comment:meta])* $name:ident) => {
        $(#[$comment])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub usize);
    };
}

position! {
    /// A call, by its position in the log.
    CallId
}
position! {
    /// A draw, which is one text that a call returned.
    LoggedValueId
}
position! {
    /// A field whose text differs from one render to the next.
    FieldId
}
