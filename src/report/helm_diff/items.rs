//! The real changes as helm-diff lists them: one item for each object, in its order.

use serde::Serialize;

use super::options::Options;
use super::sides::Sides;
use crate::manifest::{Object, yaml};
use crate::report::Report;
use crate::report::display::DiffLine;
use crate::verdict::ruling::Ground;
use crate::verdict::{Change, Finding};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Kind {
    Ownership,
    Modify,
    ModifySuppressed,
    Remove,
    Add,
}

pub struct Item<'a> {
    pub kind: Kind,
    pub change: &'a Change,
    pub object: &'a Object,
    pub name: String,
    pub lines: Vec<DiffLine>,
    /// Whether the lines go on to another object, of which `change` knows nothing.
    pub is_renamed: bool,
}

impl Item<'_> {
    pub fn group(&self) -> &str {
        if self.object.id.group.is_empty() { "v1" } else { &self.object.id.group }
    }

    pub fn key(&self) -> String {
        format!("{}, {}, {} ({})", self.object.id.namespace, self.name, self.object.id.kind, self.group())
    }
}

pub fn of<'a>(report: &Report<'a>, options: &Options) -> Vec<Item<'a>> {
    let takes_over = |finding: &Finding| matches!(finding.ruling.ground(), Some(Ground::Ownership));
    let mut items = Vec::new();
    for change in report.changes() {
        let is =
            |test: &dyn Fn(&Finding) -> bool| change.findings.iter().any(|finding| finding.is_real() && test(finding));
        let mut add = |kind, sides: Sides| {
            let object = change.pair.object();
            let base_name = object.tree()["metadata"]["annotations"]["helm-diff/base-name"].as_str().map(str::to_owned);
            let name = base_name.unwrap_or_else(|| object.id.name.clone());
            items.push(Item { kind, change, object, name, lines: sides.lines(report, options), is_renamed: false });
        };
        let (old, new) = (change.pair.old.as_deref(), change.pair.new.as_deref());
        let is_missing = is(&|finding| finding.is_drift() && finding.path().is_empty());
        if is(&takes_over) {
            add(Kind::Ownership, Sides::of_change(change, takes_over));
            if is(&Finding::is_drift) {
                add(Kind::Modify, Sides::of_change(change, Finding::is_drift));
            }
        } else if is(&|finding| !finding.is_doubt()) {
            match (old.filter(|_| !is_missing), new) {
                (_, None) => add(Kind::Remove, Sides::of(old, None)),
                (None, _) => add(Kind::Add, Sides::of(None, new)),
                _ => add(Kind::Modify, Sides::of_change(change, Finding::is_drift)),
            }
        }
    }
    join_renames(&mut items, report, options);
    items.sort_by_cached_key(|item| (item.kind as u8, item.key()));
    items.iter_mut().for_each(|item| suppress_lines(item, options));
    items
}

/// Shows a removed object and an added one as one change, if they share a base name or most lines.
fn join_renames(items: &mut Vec<Item>, report: &Report, options: &Options) {
    let of_kind = |items: &[Item], kind| (0..items.len()).filter(|at| items[*at].kind == kind).collect::<Vec<_>>();
    let (mut added, mut joined) = (of_kind(items, Kind::Add), Vec::new());
    for removed in of_kind(items, Kind::Remove) {
        let old = &items[removed];
        // An object that becomes a hook is deleted.
        let is_alike = |new: &Object| new.id.kind == old.object.id.kind && new.role() == old.object.role();
        let candidates = added.iter().filter(|at| is_alike(items[**at].object)).filter_map(|at| {
            let same_key = items[*at].name == old.name && items[*at].key() == old.key();
            let lines = (same_key || options.renames > 0.0)
                .then(|| Sides::of(Some(old.object), Some(items[*at].object)).lines(report, options))?;
            let ratio = lines.iter().filter(|line| line.0 != ' ').count() as f32 / lines.len().max(1) as f32;
            (same_key || ratio < options.renames).then_some((ratio, *at, lines))
        });
        if let Some((_, at, lines)) = candidates.min_by(|left, right| left.0.total_cmp(&right.0)) {
            (items[removed].kind, items[removed].lines, items[removed].is_renamed) = (Kind::Modify, lines, true);
            added.retain(|other| *other != at);
            joined.push(at);
        }
    }
    joined.sort_unstable();
    for at in joined.into_iter().rev() {
        items.remove(at);
    }
}

fn suppress_lines(item: &mut Item, options: &Options) {
    let before = item.lines.len();
    let matches = |text: &str| options.suppressed_lines.iter().any(|pattern| pattern.is_match(text));
    // A line may be shown with other quotes or another indentation than the chart's, for which the pattern was written.
    let sides = [&item.change.pair.old, &item.change.pair.new]
        .into_iter()
        .flatten()
        .filter(|_| !options.suppressed_lines.is_empty());
    let written = sides.flat_map(|object| object.document.lines()).filter(|line| matches(line));
    let content =
        |line: &str| yaml::parse(line.trim_start().trim_start_matches("- ")).ok().filter(|content| !content.is_null());
    let suppressed: Vec<_> = written.filter_map(content).collect();
    let was_matched =
        |text: &str| !suppressed.is_empty() && content(text).is_some_and(|content| suppressed.contains(&content));
    item.lines.retain(|(_, text)| !matches(text) && !was_matched(text));
    if item.kind == Kind::Modify && item.lines.len() < before && item.lines.iter().all(|line| line.0 == ' ') {
        (item.kind, item.lines) = (Kind::ModifySuppressed, Vec::new());
    }
}
