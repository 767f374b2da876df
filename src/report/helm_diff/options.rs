//! How helm-diff's flags ask for the report to look.

use regex::Regex;

pub enum Layout {
    Diff,
    Simple,
    Json,
    Structured,
    Template(String),
    /// Our own view of the changed fields, for `dyff`.
    Fields,
}

pub struct Options {
    pub format: Layout,
    pub context: Option<usize>,
    pub suppressed_kinds: Vec<String>,
    pub suppressed_lines: Vec<Regex>,
    pub decodes_secrets: bool,
    pub normalize: bool,
    pub keeps_cr: bool,
    pub strict: bool,
    /// The share of changed lines below which a removal and an addition are one change.
    pub renames: f32,
}

impl Options {
    pub(super) fn suppresses(&self, kind: &String) -> bool {
        self.suppressed_kinds.contains(kind)
    }

    /// Whether the format is read by people, so that remarks can go with it.
    pub fn takes_remarks(&self) -> bool {
        matches!(self.format, Layout::Diff | Layout::Fields)
    }
}
