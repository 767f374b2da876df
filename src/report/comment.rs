//! This module writes Markdown for a pull request: one comment for many releases, or the entry of a single release. A
//! comment is cut to the size that GitHub accepts, and says what it has left out.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{Result, Write};

use lazy_regex::regex;

use super::Report;
use super::checked::{FailOn, ReleaseState, ReportLine};
use super::details::Details;
use super::display::{count, some_of};
use super::markdown::{code, in_html, plain};

/// The size limit of a comment. GitHub's limit is in characters, and a text never has more characters than bytes.
pub const MOST_BYTES: usize = 65_536;
/// The room that is kept free for the sentences that say what is left out.
const RESERVED_BYTES: usize = 2_048;
/// The smallest size to which a release's details are cut, since less would say too little.
const LEAST_DETAILS_BYTES: usize = 2_048;
const HEADER: &str = "| Release | Verdict | Chart | Objects | Restarts | Credentials that change |";
const SCOPE_NOTE: &str = "Only releases that reached the plugin are listed. One that is deleted, as by helmfile's \
                          `installed: false`, does not reach it.";

/// Writes the report on one release. `room` is the number of bytes that are left in the file; if that is too little,
/// the entry is only a heading and a line that says so. With `explains`, the differences that do not count are shown
/// too, and so are the causes and cures.
pub fn entry(report: &Report, explains: bool, room: usize, out: &mut dyn Write) -> Result<()> {
    let release = ReportLine::of(report)?;
    let about =
        [release.context.clone().or(release.cluster.clone()).map(|place| format!("on {place}")), Some(release.chart())];
    let about: Vec<String> = about.into_iter().flatten().filter(|part| !part.is_empty()).collect();
    let about = if about.is_empty() { String::new() } else { format!(" ({})", about.join(", ")) };
    writeln!(out, "### {}: {}\n", release.state(), plain(&(release.name() + &about)))?;
    if !explains && !Details::are_needed(&release) {
        return Ok(());
    }
    // The room that is left over is for the headings of later entries.
    let room = room.saturating_sub(4 * RESERVED_BYTES);
    let details = Details::of(&release, explains).within(room);
    out.write_all(if details.len() <= room { details.as_bytes() } else { b"No room for the details.\n\n" })
}

/// One comment for many releases: a table with a row for each, and their details folded below it.
pub struct Comment {
    releases: Vec<ReportLine>,
    /// The sentences from `--note`, which go above the table.
    notes: Vec<String>,
}

/// Keeps the last line about each release, such as that of its upgrade after that of its diff. But a skip never
/// replaces a line with a real upgrade or an install, since that would hide a change.
fn one_line_per_release(releases: Vec<ReportLine>) -> Vec<ReportLine> {
    let (mut kept, mut positions) = (Vec::<ReportLine>::new(), HashMap::new());
    for release in releases {
        let at = release.identity().map_or(kept.len(), |identity| *positions.entry(identity).or_insert(kept.len()));
        match kept.get_mut(at) {
            None => kept.push(release),
            Some(earlier)
                if release.is_real() || !matches!(earlier.state(), ReleaseState::Real | ReleaseState::Install) =>
            {
                *earlier = release
            }
            Some(_) => {}
        }
    }
    kept
}

/// Returns the name to show for each release's cluster. That is the name of its context, with the server's added if one
/// context name is used for several clusters.
fn cluster_names(releases: &[ReportLine]) -> Vec<String> {
    let mut clusters: HashMap<_, Vec<_>> = HashMap::new();
    for release in releases {
        clusters.entry(&release.context).or_default().push(&release.cluster);
    }
    clusters.values_mut().for_each(Vec::dedup);
    let place = |release: &ReportLine| match (&release.context, &release.cluster) {
        (Some(context), Some(cluster)) if clusters[&release.context].len() > 1 => format!("{context} ({cluster})"),
        (context, cluster) => context.clone().or(cluster.clone()).unwrap_or_default(),
    };
    releases.iter().map(place).collect()
}

/// Returns the release's row of the table. `place` names its cluster, and is given only if the comment is about
/// several.
fn row(release: &ReportLine, place: Option<&str>) -> String {
    let objects = release.objects().into_iter().filter(|(_, objects)| !objects.is_empty());
    let objects = objects.map(|(verb, objects)| format!("**{verb} {}:** {}", objects.len(), plain(&some_of(objects))));
    let credentials = release.credentials().iter().map(|field| {
        let key = regex!(r#"^data\.(.*)|^data\["(.*)"\]$|\[name=([^\]]*)\]\.value$"#).captures(&field.path);
        let key = key.and_then(|groups| groups.iter().skip(1).flatten().next());
        format!("{} {}", field.object, key.map_or(&*field.path, |key| key.as_str()))
    });
    let place = place.map(|place| format!("| {} ", plain(place))).unwrap_or_default();
    let [name, state, chart] =
        [&release.name(), &release.state().to_string(), &release.chart()].map(|cell| plain(cell));
    let [restarts, credentials] = [some_of(release.restarts()), some_of(credentials)].map(|cell| plain(&cell));
    let warned = match (release.refusals.is_empty(), release.warnings.is_empty()) {
        (false, _) => ", **refused by the server**",
        (_, false) if release.state() >= ReleaseState::Real => ", **with a warning**",
        _ if !release.is_real() && release.has_noted_drift() => ", **with drift**",
        _ => "",
    };
    let objects = objects.chain(release.excused()).collect::<Vec<_>>().join("<br>");
    format!("{place}| {name} | {state}{warned} | {chart} | {objects} | {restarts} | {credentials} |\n")
}

/// Returns the size to which the longest details have to be cut so that all fit into `room`, but at least
/// `LEAST_DETAILS_BYTES`. Returns `usize::MAX` if all fit uncut.
fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (at, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - at);
        if *size > share {
            return share.max(LEAST_DETAILS_BYTES);
        }
        room -= size;
    }
    usize::MAX
}

/// Returns how many releases are in each state, as in "1 stopped, 2 real".
fn tally(releases: &[ReportLine]) -> String {
    let counts = <ReleaseState as strum::VariantArray>::VARIANTS
        .iter()
        .map(|state| (releases.iter().filter(|release| release.state() == *state).count(), state));
    counts
        .filter(|(number, _)| *number > 0)
        .map(|(number, state)| format!("{number} {state}"))
        .collect::<Vec<_>>()
        .join(", ")
}

impl Comment {
    /// Returns the comment for these lines, which have to be in the order in which they were written.
    pub fn new(releases: Vec<ReportLine>, notes: Vec<String>) -> Self {
        Self { releases: one_line_per_release(releases), notes }
    }

    /// Returns the names of the releases that are in one of these states, or `None` if no release is.
    pub fn failing(&self, states: &[FailOn]) -> Option<String> {
        let failing = self.releases.iter().filter(|release| states.iter().any(|state| release.fails_on(*state)));
        Some(some_of(failing.map(ReportLine::name))).filter(|names| !names.is_empty())
    }

    /// Writes the comment, with the most pressing release first. The room goes first to the notes, then to the table's
    /// rows, and last to the details.
    pub fn write(mut self, out: &mut dyn Write) -> Result<()> {
        self.releases.sort_by_cached_key(|release| {
            let harms =
                [release.warnings.len(), release.credentials().len(), release.deleted.len(), release.restarts().len()];
            (release.state(), Reverse(harms.map(|number| number > 0)), release.name(), release.context.clone())
        });
        self.releases.dedup();
        let mut text = Vec::new();
        match self.releases.len() {
            0 => writeln!(text, "### helm nochange: no release was checked\n")?,
            all => writeln!(text, "### helm nochange on {}: {}\n", count(all, "release"), tally(&self.releases))?,
        }
        let notes_written = self
            .notes
            .iter()
            .take_while(|note| add_if_it_fits(&mut text, format!("**{}**\n\n", plain(note.trim())).as_bytes()))
            .count();

        let places = cluster_names(&self.releases);
        let names_places = places.windows(2).any(|pair| pair[0] != pair[1]);
        if !self.releases.is_empty() {
            let header = format!("{}{HEADER}", if names_places { "| Cluster " } else { "" });
            writeln!(text, "{header}\n{}|", "|---".repeat(header.matches('|').count() - 1))?;
        }
        let listed = self.releases.iter().zip(&places);
        let rows_written = listed
            .clone()
            .take_while(|(release, place)| {
                add_if_it_fits(&mut text, row(release, names_places.then_some(place)).as_bytes())
            })
            .count();
        writeln!(text, "\n{SCOPE_NOTE}")?;

        // The details of each release go into a `<details>` element, and share the room that the table has left.
        let folds =
            listed.take(rows_written).filter(|(release, _)| Details::are_needed(release)).map(|(release, place)| {
                let place = if names_places && !place.is_empty() { format!(" on {place}") } else { String::new() };
                let title = in_html(&format!("{}{place}: {}", release.name(), release.state()));
                (release, format!("\n<details><summary>{title}</summary>\n\n"), Details::of(release, false))
            });
        let (folds, end) = (Vec::from_iter(folds), "</details>\n");
        let tag_bytes: usize = folds.iter().map(|(_, start, _)| start.len() + end.len()).sum();
        let room = MOST_BYTES.saturating_sub(text.len() + tag_bytes + RESERVED_BYTES);
        let share = fair_share(folds.iter().map(|(.., details)| details.size()).collect(), room);
        let mut without_details = Vec::new();
        for (release, start, details) in folds {
            if !add_if_it_fits(&mut text, format!("{start}{}{end}", details.within(share)).as_bytes()) {
                without_details.push(code(&release.name().chars().take(120).collect::<String>()));
            }
        }

        let mut left_out = Vec::new();
        if notes_written < self.notes.len() {
            left_out.push(count(self.notes.len() - notes_written, "note"));
        }
        if rows_written < self.releases.len() {
            let unlisted = &self.releases[rows_written..];
            left_out.push(format!("the rows of {} ({})", count(unlisted.len(), "release"), tally(unlisted)));
        }
        if !without_details.is_empty() {
            left_out.push(format!("the details of {}", some_of(without_details)));
        }
        if !left_out.is_empty() {
            writeln!(text, "\n**Left out, to fit into one comment:** {}.", left_out.join("; "))?;
        }
        out.write_all(&text)
    }
}

/// Appends `part` if the comment has room for it, and tells whether it did.
fn add_if_it_fits(text: &mut Vec<u8>, part: &[u8]) -> bool {
    let fits = text.len() + part.len() + RESERVED_BYTES <= MOST_BYTES;
    if fits {
        text.extend(part);
    }
    fits
}
