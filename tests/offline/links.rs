//! Each link in the manual leads to a file of the project, and to a heading that this file has.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag};

/// Returns the anchors that GitHub gives to the headings of a page.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let is_kept = |c: &char| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_');
    headings
        .map(|heading| String::from_iter(heading.chars().filter(is_kept)).to_lowercase().replace(' ', "-"))
        .collect()
}

fn pages() -> Vec<PathBuf> {
    let folders = ["", "docs", "docs/how-to"].map(|folder| Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    let files = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|ending| ending == "md")).collect()
}

#[test]
fn no_link_is_broken() {
    let (mut checked, mut broken) = (0, Vec::new());
    for page in pages() {
        for event in Parser::new_ext(&fs::read_to_string(&page).unwrap(), Options::ENABLE_TABLES) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event else { continue };
            let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || anchors(&fs::read_to_string(&target).unwrap()).iter().any(|it| it == anchor);
            let leads_somewhere = file.contains("://") || (target.exists() && (anchor.is_empty() || has_anchor()));
            if !leads_somewhere {
                broken.push(format!("{}: {dest_url}", page.display()));
            }
            checked += 1;
        }
    }
    assert!(checked > 0 && broken.is_empty(), "{broken:#?}");
}
