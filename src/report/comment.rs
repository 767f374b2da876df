//! Markdown for a pull request: one comment for many releases, or the entry of one.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{Result, Write};

use lazy_regex::regex;

use super::Report;
use super::checked::{Failing, ReportLine, State};
use super::details::Details;
use super::display::{count, some_of};
use super::markdown::{code, in_html, plain};

/// GitHub counts characters, of which a text has no more than it has bytes.
pub const MOST_BYTES: usize = 65_536;
/// Room for the sentences that say what is left out.
const RESERVE: usize = 2_048;
/// Details that are cut to less than this say too little.
const LEAST_DETAILS: usize = 2_048;
const HEADER: &str = "| Release | Verdict | Chart | Objects | Restarts | Credentials that change |";
const SCOPE: &str = "Only releases that reached the plugin are listed. One that is deleted, as by helmfile's \
                     `installed: false`, does not reach it.";

/// The report on one release. In little `room` it is its heading alone.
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
    let room = room.saturating_sub(4 * RESERVE);
    let details = Details::of(&release, explains).within(room);
    out.write_all(if details.len() <= room { details.as_bytes() } else { b"No room for the details.\n\n" })
}

pub struct Comment {
    releases: Vec<ReportLine>,
    notes: Vec<String>,
}

/// The last word on each release, as that of its upgrade after its diff. A skip never hides a change.
fn once_each(releases: Vec<ReportLine>) -> Vec<ReportLine> {
    let (mut kept, mut positions) = (Vec::<ReportLine>::new(), HashMap::new());
    for release in releases {
        let at = release.identity().map_or(kept.len(), |identity| *positions.entry(identity).or_insert(kept.len()));
        match kept.get_mut(at) {
            None => kept.push(release),
            Some(earlier) if release.is_real() || !matches!(earlier.state(), State::Real | State::Install) => {
                *earlier = release
            }
            Some(_) => {}
        }
    }
    kept
}

/// The name of each release's context, with the cluster's where that name stands for several.
fn places(releases: &[ReportLine]) -> Vec<String> {
    let mut clusters: HashMap<_, Vec<_>> = HashMap::new();
    releases.iter().for_each(|release| clusters.entry(&release.context).or_default().push(&release.cluster));
    clusters.values_mut().for_each(Vec::dedup);
    let place = |release: &ReportLine| match (&release.context, &release.cluster) {
        (Some(context), Some(cluster)) if clusters[&release.context].len() > 1 => format!("{context} ({cluster})"),
        (context, cluster) => context.clone().or(cluster.clone()).unwrap_or_default(),
    };
    releases.iter().map(place).collect()
}

/// `place` is given if the comment is about several clusters.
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
        (_, false) if release.state() >= State::Real => ", **with a warning**",
        _ if !release.is_real() && release.has_noted_drift() => ", **with drift**",
        _ => "",
    };
    let objects = objects.chain(release.excused()).collect::<Vec<_>>().join("<br>");
    format!("{place}| {name} | {state}{warned} | {chart} | {objects} | {restarts} | {credentials} |\n")
}

/// The size to which the longest details have to be cut, for all to fit.
fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (at, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - at);
        if *size > share {
            return share.max(LEAST_DETAILS);
        }
        room -= size;
    }
    usize::MAX
}

fn tally(releases: &[ReportLine]) -> String {
    let counts = <State as strum::VariantArray>::VARIANTS
        .iter()
        .map(|state| (releases.iter().filter(|release| release.state() == *state).count(), state));
    counts
        .filter(|(number, _)| *number > 0)
        .map(|(number, state)| format!("{number} {state}"))
        .collect::<Vec<_>>()
        .join(", ")
}

impl Comment {
    pub fn new(releases: Vec<ReportLine>, notes: Vec<String>) -> Self {
        Self { releases: once_each(releases), notes }
    }

    /// Returns the names of the releases that are in one of these states.
    pub fn failing(&self, states: &[Failing]) -> Option<String> {
        let failing = self.releases.iter().filter(|release| states.iter().any(|state| release.fails_on(*state)));
        Some(some_of(failing.map(ReportLine::name))).filter(|names| !names.is_empty())
    }

    pub fn write(mut self, out: &mut dyn Write) -> Result<()> {
        self.releases.sort_by_cached_key(|it| {
            let harms = [it.warnings.len(), it.credentials().len(), it.deleted.len(), it.restarts().len()];
            (it.state(), Reverse(harms.map(|number| number > 0)), it.name(), it.context.clone())
        });
        self.releases.dedup();
        let mut text = Vec::new();
        match self.releases.len() {
            0 => writeln!(text, "### helm nochange: no release was checked\n")?,
            all => writeln!(text, "### helm nochange on {}: {}\n", count(all, "release"), tally(&self.releases))?,
        }
        let notes = self
            .notes
            .iter()
            .take_while(|note| add_if_it_fits(&mut text, format!("**{}**\n\n", plain(note.trim())).as_bytes()))
            .count();

        let places = places(&self.releases);
        let names_places = places.windows(2).any(|pair| pair[0] != pair[1]);
        if !self.releases.is_empty() {
            let header = format!("{}{HEADER}", if names_places { "| Cluster " } else { "" });
            writeln!(text, "{header}\n{}|", "|---".repeat(header.matches('|').count() - 1))?;
        }
        let listed = self.releases.iter().zip(&places);
        let rows = listed
            .clone()
            .take_while(|(it, place)| add_if_it_fits(&mut text, row(it, names_places.then_some(place)).as_bytes()))
            .count();
        writeln!(text, "\n{SCOPE}")?;

        let folds = listed.take(rows).filter(|(release, _)| Details::are_needed(release)).map(|(release, place)| {
            let place = if names_places && !place.is_empty() { format!(" on {place}") } else { String::new() };
            let title = in_html(&format!("{}{place}: {}", release.name(), release.state()));
            (release, format!("\n<details><summary>{title}</summary>\n\n"), Details::of(release, false))
        });
        let (folds, end) = (Vec::from_iter(folds), "</details>\n");
        let frames: usize = folds.iter().map(|(_, start, _)| start.len() + end.len()).sum();
        let room = MOST_BYTES.saturating_sub(text.len() + frames + RESERVE);
        let share = fair_share(folds.iter().map(|(.., details)| details.size()).collect(), room);
        let mut folded_away = Vec::new();
        for (release, start, details) in folds {
            if !add_if_it_fits(&mut text, format!("{start}{}{end}", details.within(share)).as_bytes()) {
                folded_away.push(code(&release.name().chars().take(120).collect::<String>()));
            }
        }
        let left_out = [
            (notes < self.notes.len()).then(|| count(self.notes.len() - notes, "note")),
            (rows < self.releases.len()).then(|| {
                format!(
                    "the rows of {} ({})",
                    count(self.releases.len() - rows, "release"),
                    tally(&self.releases[rows..])
                )
            }),
            (!folded_away.is_empty()).then(|| format!("the details of {}", some_of(folded_away))),
        ];
        if left_out.iter().any(Option::is_some) {
            writeln!(
                text,
                "\n**Left out, to fit into one comment:** {}.",
                left_out.into_iter().flatten().collect::<Vec<_>>().join("; ")
            )?;
        }
        out.write_all(&text)
    }
}

fn add_if_it_fits(text: &mut Vec<u8>, part: &[u8]) -> bool {
    let fits = text.len() + part.len() + RESERVE <= MOST_BYTES;
    text.extend(if fits { part } else { &[] });
    fits
}
