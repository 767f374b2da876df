//! Real changes, planted in the rendered text by a post-renderer that knows nothing of the plugin's parser.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;
use std::{fs, io};

use anyhow::Result;
use regex::Regex;

use crate::release::Release;
use crate::tools::succeed;

const SEEN: &str = "plant-seen";
/// The text of the line to change and which of its occurrences, as JSON. Without it nothing is changed.
const ORDER: &str = "plant-order";

type Place = (String, usize);

/// A line that gives a scalar, up to that scalar's first letter or digit.
pub static SCALAR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^ *(- )?([\w./"-]+: +|- +)["'/-]*[A-Za-z0-9]"#).unwrap());

/// Version labels, and Helm's own bookkeeping.
pub static EXCUSED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(helm.sh/chart|\bchart|app.kubernetes.io/version)"?:|postrenderer.helm.sh"#).unwrap()
});

pub fn changed(line: &str) -> String {
    let at = SCALAR.find(line).map_or(0, |found| found.end() - 1);
    let other = match line.as_bytes()[at] {
        b'7' => '8',
        b'0'..=b'9' => '7',
        b'e' => 'f',
        _ => 'e',
    };
    format!("{}{other}{}", &line[..at], &line[at + 1..])
}

pub fn post_render(folder: &Path) -> Result<()> {
    let text = io::read_to_string(io::stdin())?;
    fs::write(folder.join(SEEN), &text)?;
    let order: Option<Place> =
        fs::read(folder.join(ORDER)).ok().map(|order| serde_json::from_slice(&order)).transpose()?;
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    if let Some(line) =
        order.and_then(|(text, occurrence)| lines.iter_mut().filter(|line| **line == text).nth(occurrence))
    {
        *line = changed(line);
    }
    println!("{}", lines.join("\n"));
    Ok(())
}

pub fn order(release: &Release, place: Option<&Place>) -> Result<()> {
    let file = release.helm.folder().join(ORDER);
    match place {
        Some(place) => fs::write(file, serde_json::to_vec(place)?)?,
        None if file.exists() => fs::remove_file(file)?,
        None => {}
    }
    Ok(())
}

/// The lines that are as in `stored`, but for version labels and Helm's own bookkeeping.
/// Any other line is drawn anew on each render, where one more change would be no real one.
pub fn places(release: &Release) -> Result<Vec<Place>> {
    let read = || anyhow::Ok(fs::read_to_string(release.helm.folder().join(SEEN))?);
    let stored = read()?;
    succeed(&mut release.with_chart("helm upgrade --dry-run=server --disable-openapi-validation"))?;
    let (rendered, stored) = (read()?, stored.lines().collect::<HashSet<_>>());
    let mut earlier = std::collections::HashMap::<&str, usize>::new();
    let lines =
        rendered.lines().filter(|line| SCALAR.is_match(line) && stored.contains(line) && !EXCUSED.is_match(line));
    Ok(lines.map(|line| (line.to_owned(), *earlier.entry(line).and_modify(|count| *count += 1).or_default())).collect())
}
