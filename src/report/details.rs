//! This module writes all that a reviewer has to know about one release, as Markdown that can be cut to a given size.

use std::collections::HashMap;

use lazy_regex::regex_captures;

use super::checked::{ReleaseState, ReportLine, ReportedFinding};
use super::display::{self, HIDDEN_CHANGE, ShownChange, clip, count};
use super::kept::FieldEntry;
use super::markdown::{block, code, plain};
use crate::manifest::emit;

/// The most objects or fields that are listed for one effect, such as the restarts.
const MOST_NAMES: usize = 20;
const MOST_MESSAGE_LINES: usize = 30;
const MOST_LINES_OF_NEW_OBJECT: usize = 100;
/// The room that is needed for the code fences of a diff, and for the line that says how much is left out.
const DIFF_OVERHEAD_BYTES: usize = 200;

/// The part of a comment that describes one release: its errors, warnings and effects, and then a diff.
pub(super) struct Details {
    /// The Markdown that comes before the diff. It is never cut.
    head: String,
    /// The lines of the diff. They are cut from the end.
    diff: Vec<String>,
}

impl Details {
    /// Returns the details of a release. With `explains`, the differences that do not count are shown too, and each
    /// difference has its cause and its cure.
    pub fn of(release: &ReportLine, explains: bool) -> Self {
        let error = release.error.as_ref();
        let mut parts = Vec::from_iter(error.map(|error| message("Error", error)));
        // The error of a stopped upgrade lists the same causes as its warning does, so they are shown only once.
        let is_not_in_error = |text: &&String| {
            let causes = text.split_once('\n').map_or(text.as_str(), |(_, causes)| causes);
            error.is_none_or(|error| !error.contains(causes))
        };
        parts.extend(release.warnings.iter().filter(is_not_in_error).map(|warning| message("Warning", warning)));

        let shown = release.findings.iter().filter(|finding| {
            explains || finding.is_noted_drift() || (finding.real && !release.follows_a_shown_object(finding))
        });
        let (of_release, of_objects): (Vec<_>, Vec<_>) = shown.partition(|finding| release.is_about_release(finding));
        let reasons =
            of_release.into_iter().map(|finding| &finding.reason).chain(&release.notes).filter(is_not_in_error);
        let reasons = reasons.map(|reason| plain(&reason.split_whitespace().collect::<Vec<_>>().join(" ")));
        let effects = effects(release).into_iter().filter(|(_, names)| !names.is_empty() && release.is_real());
        let effects = effects.map(|(title, names)| {
            let more = match names.len().saturating_sub(MOST_NAMES) {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            format!("**{title}:** {}{more}", names[..names.len().min(MOST_NAMES)].join(", "))
        });
        parts.push(effects.chain(reasons).map(|line| format!("- {line}\n")).collect());
        parts.retain(|part| !part.is_empty());
        Self { head: parts.iter().map(|part| format!("{part}\n")).collect(), diff: diff(release, of_objects, explains) }
    }

    /// Tells whether the release needs details at all. A spurious or identical upgrade needs none, unless it comes with
    /// a warning or with drift.
    pub fn are_needed(release: &ReportLine) -> bool {
        release.state() < ReleaseState::Recorded || !release.warnings.is_empty() || release.has_noted_drift()
    }

    /// Returns the number of bytes that `within` needs in order to cut nothing.
    pub fn size(&self) -> usize {
        self.head.len() + DIFF_OVERHEAD_BYTES + self.diff.iter().map(|line| line.len() + 1).sum::<usize>()
    }

    /// Returns the Markdown, cut to `room` bytes. Only the diff is cut, so the text can still be longer than that.
    pub fn within(&self, room: usize) -> String {
        let mut size = self.head.len() + DIFF_OVERHEAD_BYTES;
        let fits = |line: &&String| {
            size += line.len() + 1;
            size <= room
        };
        let mut lines: Vec<String> = self.diff.iter().take_while(fits).cloned().collect();
        let left_out = self.diff.len() - lines.len();
        if left_out > 0 {
            lines.push(format!("! Left out, to fit: {}", count(left_out, "more line")));
        }
        if lines.is_empty() {
            self.head.clone()
        } else {
            format!("{}{}\n", self.head, block("diff", &lines.join("\n")))
        }
    }
}

/// Returns an error or a warning as Markdown: its first line as prose, and the other lines in a code block.
fn message(title: &str, text: &str) -> String {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let first = format!("**{title}:** {}\n", plain(lines.next().unwrap_or_default()));
    let mut rest: Vec<String> = lines.by_ref().take(MOST_MESSAGE_LINES).map(str::to_owned).collect();
    if lines.next().is_some() {
        rest.push("...".into());
    }
    if rest.is_empty() { first } else { format!("{first}\n{}", block("text", &rest.join("\n"))) }
}

/// Returns what the upgrade deletes, restarts, runs and keeps, as lists of Markdown with their titles.
fn effects(release: &ReportLine) -> [(&'static str, Vec<String>); 6] {
    let names = |names: &[String]| names.iter().map(|name| code(name)).collect();
    let field = |field: &FieldEntry| {
        let reason = field.reason.as_ref().map(|reason| format!(" ({})", plain(reason))).unwrap_or_default();
        code(&format!("{} {}", field.object, field.path)) + &reason
    };
    [
        ("Deleted", names(&release.deleted)),
        ("Credentials that change", release.credentials().iter().map(field).collect()),
        ("Restarts", names(&release.restarts())),
        ("Hooks that run", names(&release.hooks)),
        ("Kept as deployed", release.kept.iter().chain(&release.carried).map(field).collect()),
        ("Held, so as not to restart", names(&release.held)),
    ]
}

/// Returns the lines of the diff. Images that change in several containers come first, and then the other changes. The
/// contents of new objects are last, so that they are the first to be cut.
fn diff(release: &ReportLine, findings: Vec<&ReportedFinding>, explains: bool) -> Vec<String> {
    let image_change = |finding: &ReportedFinding| {
        let is_image = finding.path.ends_with(".image") && finding.reason.is_empty();
        let [old, new] = [&finding.old, &finding.new].map(|value| value.as_ref()?.as_str().map(str::to_owned));
        old.zip(new).filter(|(old, new)| is_image && old != new)
    };
    // Containers whose image changes in the same way share one entry.
    let mut by_image: HashMap<_, Vec<&ReportedFinding>> = HashMap::new();
    for finding in &findings {
        if let Some(images) = image_change(finding) {
            by_image.entry(images).or_default().push(finding);
        }
    }
    let (mut images, mut changed, mut added, mut last_label) = (Vec::new(), Vec::new(), Vec::new(), None);
    for finding in findings {
        let label = release.label(finding);
        if let Some(places) = image_change(finding).map(|images| &by_image[&images]).filter(|places| places.len() > 1) {
            if std::ptr::eq(places[0], finding) {
                let mut objects: Vec<String> = places.iter().map(|place| release.label(place)).collect();
                objects.dedup();
                images.push(format!("@@ the image of {} @@", count(places.len(), "container")));
                images.extend(objects.chunks(3).map(|some| format!("  in {}", some.join(", "))));
                images.extend(value_lines(finding));
            }
        } else if let Some(contents) = &finding.contents {
            let text = emit::to_yaml(contents);
            let mut lines = text.lines();
            added.push(format!("@@ {label} {} @@", finding.reason));
            added.extend(lines.by_ref().take(MOST_LINES_OF_NEW_OBJECT).map(|line| format!("+ {}", clip(line, 0))));
            let more = lines.count();
            if more > 0 {
                added.push(format!("! and {}", count(more, "more line")));
            }
        } else {
            if last_label.replace(label.clone()).as_ref() != Some(&label) {
                changed.push(format!("@@ {label} @@"));
            }
            changed.extend(field_lines(finding, explains));
        }
    }
    [images, changed, added].concat().iter().map(|line| display::printable(line)).collect()
}

/// Returns the lines of the diff for one finding: its path, its reason and its two values.
fn field_lines(finding: &ReportedFinding, explains: bool) -> Vec<String> {
    let mut lines = match (finding.path.as_str(), finding.reason.as_str()) {
        ("", reason) => vec![format!("{} {reason}", if finding.rule == "removed" { '-' } else { '!' })],
        (path, "") => vec![format!("  {path}")],
        (path, reason) => vec![format!("  {path}"), format!("#   {reason}")],
    };
    lines.extend(value_lines(finding));
    if explains {
        if !finding.real {
            lines.push("#   this does not count".into());
        }
        lines.extend(finding.cause.iter().map(|cause| format!("#   cause: {}", cause.replace('-', " "))));
        lines.extend(finding.cure.iter().map(|cure| format!("#   cure: {cure}")));
    }
    lines
}

/// Returns the lines of the diff that show a finding's old and new value.
fn value_lines(finding: &ReportedFinding) -> Vec<String> {
    let lines = match display::change(finding.old.as_ref(), finding.new.as_ref(), display::Extent::Excerpt) {
        _ if finding.old.is_none() && finding.new.is_none() => Vec::new(),
        ShownChange::Hidden => vec![('!', HIDDEN_CHANGE.to_owned())],
        ShownChange::Inline(sides) => {
            let [old, new] = shorten_digests(sides);
            let mut lines = Vec::new();
            if finding.old.is_some() {
                lines.push(('-', old));
            }
            if finding.new.is_some() {
                lines.push(('+', new));
            }
            lines
        }
        ShownChange::Lines(lines) => lines,
    };
    lines.into_iter().map(|(sign, text)| format!("{sign}   {text}")).collect()
}

/// Cuts two SHA-256 digests to their first 12 characters, if that is enough to tell them apart. Other values are
/// returned as they are.
fn shorten_digests(sides: [String; 2]) -> [String; 2] {
    let starts =
        sides.each_ref().map(|side| regex_captures!("^([0-9a-f]{12})[0-9a-f]{52}$", side).map(|(_, start)| start));
    match starts {
        [Some(old), Some(new)] if old != new => [old, new].map(|start| format!("{start}...")),
        _ => sides,
    }
}
