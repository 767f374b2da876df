//! This module defines the indexes into the three lists of a `LocatedValues`: its calls, its logged values and its
//! fields. Each index has its own type, so that none can be used for the wrong list.

/// Defines a type that wraps an index into one list.
macro_rules! position {
    ($(#[$comment:meta])* $name:ident) => {
        $(#[$comment])*
        ///
        /// An index is valid only for the render that it came from.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub usize);
    };
}

position! {
    /// The index of a call in the log of a render.
    CallId
}
position! {
    /// The index of a logged value, which is one text that a call returned.
    LoggedValueId
}
position! {
    /// The index of a field whose text differs from one render to the next.
    FieldId
}
