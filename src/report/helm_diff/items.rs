//! This module lists the real changes as helm-diff does: an item for each object, in helm-diff's order.

use serde::Serialize;

use super::options::{Layout, Options};
use super::sides::{Effects, Sides};
use crate::manifest::{Manifest, Object, Role, yaml};
use crate::report::Report;
use crate::report::display::DiffLine;
use crate::verdict::facts::{Facts, Question};
use crate::verdict::ruling::WhyReal;
use crate::verdict::{Change, Finding, Verdict};

/// What happens to an object, under helm-diff's names. Items are listed in the order of these variants.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ChangeKind {
    /// The release takes over an object that exists already.
    Ownership,
    Modify,
    /// The object changes, but `--suppress-output-line-regex` hides every changed line.
    ModifySuppressed,
    Remove,
    Add,
}

/// One object in the diff, with the lines to show for it.
pub struct DiffItem<'a> {
    pub kind: ChangeKind,
    pub change: &'a Change,
    pub object: &'a Object,
    /// The object's name, or the value of its annotation `helm-diff/base-name` if it has one.
    pub name: String,
    /// The start of the item's first line, such as `prod, web, Deployment (apps)`.
    pub header: String,
    pub sides: Sides<'a>,
    pub lines: Vec<DiffLine>,
    /// True if the sides show more than the real findings of `change`: another object, a restart, or a field that is
    /// set back.
    pub goes_beyond_findings: bool,
    /// True if `--find-renames` has joined a removed object and an added one into this item.
    is_found_by_likeness: bool,
}

impl<'a> DiffItem<'a> {
    fn new(kind: ChangeKind, change: &'a Change, sides: Sides<'a>, report: &Report, options: &Options) -> Self {
        let object = change.pair.object();
        let base_name = object.tree()["metadata"]["annotations"]["helm-diff/base-name"].as_str().map(str::to_owned);
        let name = base_name.unwrap_or_else(|| object.id.name.clone());
        let facts = &report.assessment.facts;
        let header = match (&facts.question, &change.pair.old) {
            (Question::Releases, Some(old)) => template_header(old, &facts.old),
            (Question::Releases, None) => template_header(object, &facts.new),
            _ => object_header(object, &name),
        };
        let lines =
            if kind == ChangeKind::Ownership { owner_lines(object, facts) } else { sides.lines(report, options) };
        Self {
            kind,
            change,
            object,
            name,
            header,
            sides,
            lines,
            goes_beyond_findings: false,
            is_found_by_likeness: false,
        }
    }
}

/// Returns the object's API group as helm-diff writes it, which is `v1` for the core group.
pub fn group(object: &Object) -> &str {
    if object.id.group.is_empty() { "v1" } else { &object.id.group }
}

/// Returns the usual header of an object: its namespace, name, kind and API group.
fn object_header(object: &Object, name: &str) -> String {
    format!("{}, {name}, {} ({})", object.id.namespace, object.id.kind, group(object))
}

/// Returns the header of an object in a diff of two releases, whose objects have other names. That is its template
/// file, with a number from the second object of that file on.
fn template_header(object: &Object, manifest: &Manifest) -> String {
    let rank = |object: &Object| (object.role() != Role::Resource, object_header(object, &object.id.name));
    let earlier = manifest.objects.iter().filter(|other| other.source == object.source && rank(other) < rank(object));
    match earlier.count() {
        _ if object.source.is_empty() => object_header(object, &object.id.name),
        0 => object.source.to_string(),
        earlier => format!("{} {}", object.source, earlier + 1),
    }
}

/// Returns the lines for an object that is taken over: the release that owns it now, and the one that will.
fn owner_lines(object: &Object, facts: &Facts) -> Vec<DiffLine> {
    let annotation = |part: &str| {
        facts.live_object(&object.id)?["metadata"]["annotations"][format!("meta.helm.sh/release-{part}")].as_str()
    };
    let old = Vec::from_iter([annotation("namespace"), annotation("name")].into_iter().flatten()).join("/");
    vec![('-', old), ('+', format!("{}/{}", facts.new.namespace, facts.release_name().unwrap_or_default()))]
}

/// Returns the items of a report in helm-diff's order, with renamed objects joined and suppressed lines taken out.
pub fn of<'a>(report: &Report<'a>, options: &Options) -> Vec<DiffItem<'a>> {
    let restarts = if report.verdict == Verdict::Real { report.restarts() } else { Vec::new() };
    let mut items = Vec::new();
    for change in &report.assessment.changes {
        let has_real = |test: fn(&Finding) -> bool| change.findings.iter().any(|it| it.is_real() && test(it));
        let item = |kind, sides| DiffItem::new(kind, change, sides, report, options);
        let (old, new) = (change.pair.old.as_deref(), change.pair.new.as_deref());
        let effects = Effects::on(change, &restarts, report);
        if has_real(|finding| matches!(finding.ruling.why_real(), Some(WhyReal::Ownership))) {
            items.push(item(ChangeKind::Ownership, Sides::of(None, new)));
            if has_real(Finding::is_drift) {
                items.push(item(ChangeKind::Modify, Sides::of_change(change, &effects)));
            }
        } else if has_real(|finding| !finding.is_doubt()) || effects.show_anything() {
            let is_missing = has_real(|finding| finding.is_drift() && finding.path().is_empty());
            items.push(match new {
                None => item(ChangeKind::Remove, Sides::of(old, None)),
                Some(_) if old.is_none() || is_missing => item(ChangeKind::Add, Sides::of(None, new)),
                Some(_) => DiffItem {
                    goes_beyond_findings: effects.show_anything(),
                    ..item(ChangeKind::Modify, Sides::of_change(change, &effects))
                },
            });
        }
    }
    join_renames(&mut items, report, options);
    // A renamed object comes after the other changed ones.
    items.sort_by_cached_key(|item| (item.kind as u8, item.is_found_by_likeness, item.header.clone()));
    // The format `structured` has no lines that a pattern could match.
    if !matches!(options.format, Layout::Structured) {
        items.iter_mut().for_each(|item| suppress_lines(item, options));
    }
    items
}

/// Shows a removed object and an added one as one change, if they share a base name or most lines.
fn join_renames(items: &mut Vec<DiffItem>, report: &Report, options: &Options) {
    let of_kind = |items: &[DiffItem], kind| (0..items.len()).filter(|at| items[*at].kind == kind).collect::<Vec<_>>();
    let (mut added, mut joined) = (of_kind(items, ChangeKind::Add), Vec::new());
    for removed in of_kind(items, ChangeKind::Remove) {
        let old = &items[removed];
        // The roles have to agree, because an object that becomes a hook is deleted and not renamed.
        let is_alike = |new: &Object| new.id.kind == old.object.id.kind && new.role() == old.object.role();
        let candidates = added.iter().filter(|at| is_alike(items[**at].object)).filter_map(|at| {
            let has_same_header = items[*at].header == old.header;
            if !has_same_header && options.renames <= 0.0 {
                return None;
            }
            let sides = Sides::of(Some(old.object), Some(items[*at].object));
            let lines = sides.lines(report, options);
            let ratio = lines.iter().filter(|line| line.0 != ' ').count() as f32 / lines.len().max(1) as f32;
            (has_same_header || ratio < options.renames).then_some((ratio, *at, sides, lines))
        });
        if let Some((_, at, sides, lines)) = candidates.min_by(|left, right| left.0.total_cmp(&right.0)) {
            let is_found_by_likeness = items[at].header != items[removed].header;
            let item = &mut items[removed];
            item.is_found_by_likeness = is_found_by_likeness;
            (item.kind, item.sides, item.lines, item.goes_beyond_findings) = (ChangeKind::Modify, sides, lines, true);
            added.retain(|other| *other != at);
            joined.push(at);
        }
    }
    joined.sort_unstable();
    for at in joined.into_iter().rev() {
        items.remove(at);
    }
}

/// Takes out the lines that `--suppress-output-line-regex` matches. A modified object that is left with no changed line
/// becomes `ModifySuppressed`.
fn suppress_lines(item: &mut DiffItem, options: &Options) {
    let before = item.lines.len();
    let matches = |text: &str| options.suppressed_lines.iter().any(|pattern| pattern.is_match(text));
    // A pattern is written for the chart's text, but a line may be shown with other quotes or another indentation. So a
    // line is also dropped if it parses to the same YAML as a line of the chart that matches.
    let mut written = Vec::new();
    if !options.suppressed_lines.is_empty() {
        let sides = [&item.change.pair.old, &item.change.pair.new].into_iter().flatten();
        written.extend(sides.flat_map(|object| object.document.lines()).filter(|line| matches(line)));
    }
    let content =
        |line: &str| yaml::parse(line.trim_start().trim_start_matches("- ")).ok().filter(|content| !content.is_null());
    let suppressed: Vec<_> = written.into_iter().filter_map(content).collect();
    let was_matched =
        |text: &str| !suppressed.is_empty() && content(text).is_some_and(|content| suppressed.contains(&content));
    item.lines.retain(|(_, text)| !matches(text) && !was_matched(text));
    if item.kind == ChangeKind::Modify && item.lines.len() < before && item.lines.iter().all(|line| line.0 == ' ') {
        (item.kind, item.lines) = (ChangeKind::ModifySuppressed, Vec::new());
    }
}
