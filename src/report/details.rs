//! All that a reviewer has to know of one release, in Markdown of a given size.

use std::collections::HashMap;

use lazy_regex::regex_captures;

use super::checked::{Found, ReportLine, State};
use super::display::{self, HIDDEN_CHANGE, Shown, clip, count};
use super::kept::GeneratedField;
use super::markdown::{block, code, plain};
use crate::manifest::emit;

const MOST_NAMES: usize = 20;
const MOST_MESSAGE_LINES: usize = 30;
const MOST_LINES_OF_NEW_OBJECT: usize = 100;
/// Room for the fences of a diff, and for the line that says what it lacks.
const FRAME: usize = 200;

pub(super) struct Details {
    /// What is never cut.
    head: String,
    diff: Vec<String>,
}

impl Details {
    /// With `explains`, the differences that do not count are shown too, and each has its cure.
    pub fn of(release: &ReportLine, explains: bool) -> Self {
        let error = release.error.as_ref();
        let mut parts = Vec::from_iter(error.map(|error| message("Error", error)));
        // An upgrade that has stopped gives the same causes as its error.
        let is_new = |text: &&String| {
            let causes = text.split_once('\n').map_or(text.as_str(), |(_, causes)| causes);
            error.is_none_or(|error| !error.contains(causes))
        };
        parts.extend(release.warnings.iter().filter(is_new).map(|warning| message("Warning", warning)));

        let shown = release.findings.iter().filter(|found| {
            explains || found.is_noted_drift() || (found.real && !release.follows_a_shown_object(found))
        });
        let (own, of_objects): (Vec<_>, Vec<_>) = shown.partition(|found| release.is_about_release(found));
        let reasons = own.into_iter().map(|found| &found.reason).chain(&release.notes).filter(is_new);
        let reasons = reasons.map(|reason| plain(&reason.split_whitespace().collect::<Vec<_>>().join(" ")));
        let effects = effects(release).into_iter().filter(|(_, names)| !names.is_empty() && release.is_real());
        let effects = effects.map(|(title, names)| {
            let more = names.len().checked_sub(MOST_NAMES).filter(|more| *more > 0);
            let more = more.map(|more| format!(" and {more} more")).unwrap_or_default();
            format!("**{title}:** {}{more}", names[..names.len().min(MOST_NAMES)].join(", "))
        });
        parts.push(effects.chain(reasons).map(|line| format!("- {line}\n")).collect());
        parts.retain(|part| !part.is_empty());
        Self { head: parts.iter().map(|part| format!("{part}\n")).collect(), diff: diff(release, of_objects, explains) }
    }

    /// A skip needs none, unless it comes with a warning or with drift.
    pub fn are_needed(release: &ReportLine) -> bool {
        release.state() < State::Recorded || !release.warnings.is_empty() || release.has_noted_drift()
    }

    pub fn size(&self) -> usize {
        self.head.len() + FRAME + self.diff.iter().map(|line| line.len() + 1).sum::<usize>()
    }

    /// Only the diff is cut, so the text can be longer than `room`.
    pub fn within(&self, room: usize) -> String {
        let mut size = self.head.len() + FRAME;
        let fits = |line: &&String| {
            size += line.len() + 1;
            size <= room
        };
        let mut lines: Vec<String> = self.diff.iter().take_while(fits).cloned().collect();
        let left_out = self.diff.len() - lines.len();
        lines.extend((left_out > 0).then(|| format!("! Left out, to fit: {}", count(left_out, "more line"))));
        if lines.is_empty() {
            self.head.clone()
        } else {
            format!("{}{}\n", self.head, block("diff", &lines.join("\n")))
        }
    }
}

fn message(title: &str, text: &str) -> String {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let first = format!("**{title}:** {}\n", plain(lines.next().unwrap_or_default()));
    let mut rest: Vec<String> = lines.by_ref().take(MOST_MESSAGE_LINES).map(str::to_owned).collect();
    rest.extend(lines.next().map(|_| "...".into()));
    if rest.is_empty() { first } else { format!("{first}\n{}", block("text", &rest.join("\n"))) }
}

fn effects(release: &ReportLine) -> [(&'static str, Vec<String>); 6] {
    let names = |names: &[String]| names.iter().map(|name| code(name)).collect();
    let field = |field: &GeneratedField| {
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

/// Images first, then the other changes, and last the contents of new objects, which are the first to be cut.
fn diff(release: &ReportLine, findings: Vec<&Found>, explains: bool) -> Vec<String> {
    let image = |found: &Found| {
        let is_image = found.path.ends_with(".image") && found.reason.is_empty();
        let [old, new] = [&found.old, &found.new].map(|value| value.as_ref()?.as_str().map(str::to_owned));
        old.zip(new).filter(|(old, new)| is_image && old != new)
    };
    let mut places: HashMap<_, Vec<&Found>> = HashMap::new();
    findings.iter().for_each(|found| image(found).into_iter().for_each(|it| places.entry(it).or_default().push(found)));
    let (mut images, mut changed, mut added, mut last) = (Vec::new(), Vec::new(), Vec::new(), None);
    for found in findings {
        let label = release.label(found);
        if let Some(places) = image(found).map(|image| &places[&image]).filter(|places| places.len() > 1) {
            if std::ptr::eq(places[0], found) {
                let mut objects: Vec<String> = places.iter().map(|place| release.label(place)).collect();
                objects.dedup();
                images.push(format!("@@ the image of {} @@", count(places.len(), "container")));
                images.extend(objects.chunks(3).map(|some| format!("  in {}", some.join(", "))));
                images.extend(values(found));
            }
        } else if let Some(contents) = &found.contents {
            let text = emit::to_yaml(contents);
            let mut lines = text.lines();
            added.push(format!("@@ {label} {} @@", found.reason));
            added.extend(lines.by_ref().take(MOST_LINES_OF_NEW_OBJECT).map(|line| format!("+ {}", clip(line, 0))));
            added.extend(
                Some(lines.count()).filter(|more| *more > 0).map(|more| format!("! and {}", count(more, "more line"))),
            );
        } else {
            if last.replace(label.clone()).as_ref() != Some(&label) {
                changed.push(format!("@@ {label} @@"));
            }
            changed.extend(field(found, explains));
        }
    }
    [images, changed, added].concat().iter().map(|line| display::printable(line)).collect()
}

fn field(found: &Found, explains: bool) -> Vec<String> {
    let mut lines = match (found.path.as_str(), found.reason.as_str()) {
        ("", reason) => vec![format!("{} {reason}", if found.rule == "removed" { '-' } else { '!' })],
        (path, "") => vec![format!("  {path}")],
        (path, reason) => vec![format!("  {path}"), format!("#   {reason}")],
    };
    lines.extend(values(found));
    if explains {
        lines.extend((!found.real).then(|| "#   this does not count".into()));
        lines.extend(found.cause.iter().map(|cause| format!("#   cause: {}", cause.replace('-', " "))));
        lines.extend(found.cure.iter().map(|cure| format!("#   cure: {cure}")));
    }
    lines
}

fn values(found: &Found) -> Vec<String> {
    let lines = match display::change(found.old.as_ref(), found.new.as_ref(), display::Extent::Excerpt) {
        _ if found.old.is_none() && found.new.is_none() => Vec::new(),
        Shown::Hidden => vec![('!', HIDDEN_CHANGE.to_owned())],
        Shown::Inline(sides) => {
            let [old, new] = shortened(sides);
            found.old.as_ref().map(|_| ('-', old)).into_iter().chain(found.new.as_ref().map(|_| ('+', new))).collect()
        }
        Shown::Lines(lines) => lines,
    };
    lines.into_iter().map(|(sign, text)| format!("{sign}   {text}")).collect()
}

/// The start of two digests tells them apart.
fn shortened(sides: [String; 2]) -> [String; 2] {
    let starts =
        sides.each_ref().map(|side| regex_captures!("^([0-9a-f]{12})[0-9a-f]{52}$", side).map(|(_, start)| start));
    match starts {
        [Some(old), Some(new)] if old != new => [old, new].map(|start| format!("{start}...")),
        _ => sides,
    }
}
