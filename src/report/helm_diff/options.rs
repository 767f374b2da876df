//! This module holds the options with which helm-diff's flags choose how the report looks.

use regex::Regex;

/// The format that `--output` asks for.
pub enum Layout {
    /// A diff of each object's lines. This is the default.
    Diff,
    /// One line for each object, and a total.
    Simple,
    /// A JSON list that says what happens to each object.
    Json,
    /// A JSON list that also has each object's changed fields.
    Structured,
    /// The output of the Go template with this text, which is read from the file that `HELM_DIFF_TPL` names.
    Template(String),
    /// The plugin's own view of the changed fields, which takes the place of `dyff`.
    Fields,
}

/// The flags of `diff` that decide how the changes are shown.
pub struct Options {
    pub format: Layout,
    /// The number of unchanged lines to show around each change. `None` shows whole objects.
    pub context: Option<usize>,
    /// The kinds whose objects are listed without their changes.
    pub suppressed_kinds: Vec<String>,
    /// The patterns of `--suppress-output-line-regex`. Lines that match one are left out.
    pub suppressed_lines: Vec<Regex>,
    /// True under `--show-secrets-decoded`.
    pub decodes_secrets: bool,
    /// True if objects are always shown in normalized form, and never as the chart wrote them.
    pub normalize: bool,
    /// True unless `--strip-trailing-cr` is given.
    pub keeps_cr: bool,
    /// True under `--strict`, where differences in formatting and file names are shown too.
    pub strict: bool,
    /// The share of changed lines below which a removal and an addition are one change.
    pub renames: f32,
}

impl Options {
    /// Tells whether the changes in objects of this kind are hidden.
    pub(super) fn suppresses(&self, kind: &String) -> bool {
        self.suppressed_kinds.contains(kind)
    }

    /// Tells whether the format is read by people, so that remarks can go with it on standard output.
    pub fn takes_remarks(&self) -> bool {
        matches!(self.format, Layout::Diff | Layout::Fields)
    }
}
