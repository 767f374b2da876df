//! Thousands of real changes, planted in each chart's render and judged in process.
//! The chart's version is raised first, so that the change has to be found among differences that are excused.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::plant::{EXCUSED, SCALAR, changed};
use crate::release::Release;
use crate::tools::{Helm, succeed, table};
use crate::trial::Trial;

const CHANGES: usize = 10_000;

type Change = fn(&str) -> String;
const KINDS: [(&str, Change); 3] = [
    ("a character changed", changed),
    ("a line removed", |_| String::new()),
    ("a value made longer", |line| {
        let at = SCALAR.find(line).map_or(0, |found| found.end());
        format!("{}7{}", &line[..at], &line[at..])
    }),
];

pub fn measure(folder: &Path) -> Result<()> {
    let helm = Helm::with_plugins()?;
    let releases = Release::each_in(&helm, folder)?;
    let (mut random, mut counts, mut bumped) = (fastrand::Rng::with_seed(1), [[0; 2]; KINDS.len()], 0);
    for release in &releases {
        release.install()?;
        let (trial, is_bumped) = skipped_trial(release)?;
        bumped += usize::from(is_bumped);
        let places = places(&trial);
        for _ in 0..CHANGES.div_ceil(releases.len()) {
            let ((line, occurrence), kind) = (&places[random.usize(..places.len())], random.usize(..KINDS.len()));
            // An object that names no namespace is in the release's, so removing that line would change nothing.
            let is_implied = line.trim_end().replace(['"', '\''], "") == format!("  namespace: {}", release.name);
            let kind = if is_implied && KINDS[kind].1(line).is_empty() { 0 } else { kind };
            let skips = trial.skips_after(|| {
                let mut seen = 0;
                move |other: &str| {
                    // The last line of a hook has no line break.
                    let is_it = other.trim_end_matches('\n') == line.trim_end_matches('\n');
                    seen += usize::from(is_it);
                    if is_it && seen == occurrence + 1 { KINDS[kind].1(other) } else { other.to_owned() }
                }
            });
            if skips {
                eprintln!("{}: skipped with {} in {line:?} ({occurrence})", release.name, KINDS[kind].0);
            }
            counts[kind] = [counts[kind][0] + 1, counts[kind][1] + usize::from(skips)];
        }
        release.uninstall()?;
    }
    let rows = KINDS
        .iter()
        .zip(counts)
        .map(|((name, _), [trials, skips])| vec![(*name).into(), trials.to_string(), skips.to_string()]);
    table(&["Planted", "Trials", "Wrong skips"], rows);
    println!("\nWith the version raised: {bumped} of {} charts", releases.len());
    Ok(())
}

/// A check that is a skip, so that a planted change has something to turn, and whether its version is raised.
fn skipped_trial(release: &Release) -> Result<(Trial, bool)> {
    let fetch = |release: &Release| {
        let command = release.with_chart("check");
        Trial::fetch(&Vec::from_iter(command.get_args().map(|word| word.to_string_lossy().into_owned())))
    };
    let is_skip = |trial: &Trial| trial.skips_after(|| str::to_owned);
    let trial = fetch(&release.bumped()?)?;
    if is_skip(&trial) {
        return Ok((trial, true));
    }
    succeed(&mut release.with_chart("helm upgrade"))?;
    let trial = fetch(release)?;
    ensure!(is_skip(&trial), "{}: real with nothing planted", release.name);
    Ok((trial, false))
}

/// Each line that gives a scalar and that both renders have equally often, with which of its occurrences it is.
fn places(trial: &Trial) -> Vec<(String, usize)> {
    let renders = trial.renders();
    let [first, second] = renders.each_ref().map(|text| {
        let mut counts = HashMap::<&str, usize>::new();
        text.split_inclusive('\n').for_each(|line| *counts.entry(line).or_default() += 1);
        counts
    });
    let lines = first
        .into_iter()
        .filter(|(line, count)| SCALAR.is_match(line) && !EXCUSED.is_match(line) && second.get(line) == Some(count));
    let mut places: Vec<_> =
        lines.flat_map(|(line, count)| (0..count).map(|occurrence| (line.to_owned(), occurrence))).collect();
    places.sort();
    places
}
