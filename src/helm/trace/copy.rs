//! A private copy of a chart, with its templates rewritten. The chart itself is only read.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::rewrite::{Edits, Rewriter};
use crate::interrupt;
use crate::manifest::{emit, yaml};
use crate::verdict::trace::Call;

const HELPERS: &str = "templates/_nochange.tpl";
/// A loop of links would otherwise never end.
const MAX_DEPTH: usize = 64;
/// How far the chart's other files are searched for templates.
const MAX_FILE_DEPTH: usize = 4;
const MAX_TEMPLATE_BYTES: u64 = 256 << 10;

#[derive(Clone)]
pub struct ChartCopy {
    pub path: PathBuf,
    pub calls: Vec<Call>,
    /// The templates and default values as they were, by the path that Helm names them with.
    pub templates: Vec<(String, String)>,
}

impl ChartCopy {
    pub fn new(chart: &Path, edits: Edits) -> Result<Self> {
        let mut copier = Copier { rewriter: Rewriter { edits, calls: Vec::new() }, templates: Vec::new() };
        let mut path = interrupt::scratch_folder()?.join("chart");
        if chart.is_dir() {
            let metadata = yaml::parse(&fs::read_to_string(chart.join("Chart.yaml"))?).context("Chart.yaml")?;
            copier.folder(chart, &path, metadata["name"].as_str().unwrap_or("chart"))?;
            fs::create_dir_all(path.join("templates"))?;
            fs::File::create_new(path.join(HELPERS))
                .and_then(|mut file| io::Write::write_all(&mut file, copier.rewriter.helpers().as_bytes()))?;
        } else {
            path.set_extension("tgz");
            fs::write(&path, copier.archive(&fs::read(chart)?, "")?)?;
        }
        Ok(Self { path, calls: copier.rewriter.calls, templates: copier.templates })
    }
}

struct Copier<'a> {
    rewriter: Rewriter<'a>,
    templates: Vec<(String, String)>,
}

/// The path inside the innermost chart: `app/charts/db/values.yaml` gives `["values.yaml"]`.
fn within_chart(name: &str) -> Vec<&str> {
    let parts: Vec<&str> = name.split('/').skip(1).collect();
    let mut rest = parts.as_slice();
    while let ["charts", _, inner @ ..] = rest
        && !inner.is_empty()
    {
        rest = inner;
    }
    rest.to_vec()
}

/// Any file of a chart can be a template, by `tpl (.Files.Get …)`. Others hold actions of their own, such as
/// Prometheus's, which must stay as they are. So only those that hash a password are taken for templates.
fn calls_a_password_hash(text: &str) -> bool {
    lazy_regex::regex!(r"\{\{[^}]*\b(htpasswd|bcrypt)\b").is_match(text)
}

fn hashes_passwords(path: &Path, depth: usize) -> bool {
    let is_passed_over =
        path.file_name().is_some_and(|name| name == "crds" || name.as_encoded_bytes().starts_with(b"."));
    match fs::read_dir(path) {
        _ if is_passed_over || depth > MAX_FILE_DEPTH => false,
        Ok(entries) => entries.flatten().any(|entry| hashes_passwords(&entry.path(), depth + 1)),
        Err(_) => {
            let is_small = path.metadata().is_ok_and(|file| file.is_file() && file.len() < MAX_TEMPLATE_BYTES);
            is_small
                && path.extension().is_none_or(|ending| ending != "md")
                && fs::read_to_string(path).is_ok_and(|text| calls_a_password_hash(&text))
        }
    }
}

impl Copier<'_> {
    /// What holds no template is linked, so that a large `.git` or `files` folder costs nothing.
    fn folder(&mut self, from: &Path, to: &Path, name: &str) -> Result<()> {
        ensure!(name.matches('/').count() < MAX_DEPTH, "the chart's folders nest deeper than {MAX_DEPTH} levels");
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            let (from, to) = (entry.path(), to.join(entry.file_name()));
            let name = format!("{name}/{}", entry.file_name().to_string_lossy());
            match within_chart(&name).as_slice() {
                ["templates" | "charts", ..] if from.is_dir() => self.folder(&from, &to, &name)?,
                ["templates" | "charts" | "values.yaml" | "Chart.yaml", ..] if from.is_file() => {
                    fs::write(to, self.file(&name, fs::read(from)?)?)?
                }
                _ if hashes_passwords(&from, 0) && from.is_dir() => self.folder(&from, &to, &name)?,
                _ if hashes_passwords(&from, 0) => fs::write(to, self.file(&name, fs::read(from)?)?)?,
                _ => std::os::unix::fs::symlink(from, to)?,
            }
        }
        Ok(())
    }

    /// Archives stay archives, since a parent's `.helmignore` would apply to their files once unpacked.
    fn archive(&mut self, packed: &[u8], parent: &str) -> Result<Vec<u8>> {
        let mut output = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
        let mut append = |path: &str, content: &[u8]| {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o600);
            output.append_data(&mut header, path, content)
        };
        let mut top = String::new();
        for entry in tar::Archive::new(GzDecoder::new(packed)).entries()? {
            let mut entry = entry?;
            if entry.header().entry_type().is_file() {
                let (path, mut content) = (entry.path()?.to_string_lossy().into_owned(), Vec::new());
                entry.read_to_end(&mut content)?;
                append(&path, &self.file(&format!("{parent}{path}"), content)?)?;
                top = path.split('/').next().unwrap_or_default().to_owned();
            }
        }
        if parent.is_empty() {
            append(&format!("{top}/{HELPERS}"), self.rewriter.helpers().as_bytes())?;
        }
        Ok(output.into_inner()?.finish()?)
    }

    fn file(&mut self, name: &str, content: Vec<u8>) -> Result<Vec<u8>> {
        Ok(match (within_chart(name).as_slice(), std::str::from_utf8(&content)) {
            (["charts", archive], _) if archive.ends_with(".tgz") => {
                self.archive(&content, &name[..name.len() - archive.len()])?
            }
            (["templates", ..] | ["values.yaml"], text) => {
                self.templates.push((name.to_owned(), String::from_utf8_lossy(&content).replace('\u{feff}', "")));
                text.map(|text| self.rewriter.rewrite(name, text).into_bytes()).unwrap_or(content)
            }
            (["Chart.yaml"], Ok(text)) if self.rewriter.edits.bumped_version && !name.contains("/charts/") => {
                bumped(text)?.into_bytes()
            }
            (_, Ok(text)) if calls_a_password_hash(text) => self.rewriter.rewrite(name, text).into_bytes(),
            _ => content,
        })
    }
}

/// Only the line with the version is replaced, so that every other field stays as it was written.
fn bumped(metadata: &str) -> Result<String> {
    let mut tree = yaml::parse(metadata).context("Chart.yaml")?;
    let version = tree["version"].as_str().map_or_else(|| tree["version"].to_string(), str::to_owned);
    let mut numbers =
        version.trim_start_matches('v').split(['.', '-', '+']).map(|number| number.parse::<u64>().unwrap_or(0));
    let [major, minor, patch] = [(); 3].map(|()| numbers.next().unwrap_or(0));
    let next = format!("{major}.{minor}.{}", patch.saturating_add(1));
    if metadata.lines().any(|line| line.starts_with("version:")) {
        let lines = metadata
            .lines()
            .map(|line| if line.starts_with("version:") { format!("version: {next}\n") } else { format!("{line}\n") });
        return Ok(lines.collect());
    }
    tree["version"] = next.into();
    Ok(emit::to_yaml(&tree))
}
