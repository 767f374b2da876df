//! This module finds a chart, reads its files, and writes a private copy with some of them replaced.
//!
//! The user's chart itself is only read.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::Value;
use wildmatch::WildMatch;

use super::Helm;
use super::line::CommandLine;
use crate::chart::bytes;
use crate::interrupt;
use crate::manifest::definition::is_in_crds;
use crate::manifest::release::{Release, prints_a_rendered_file};
use crate::manifest::{documents, yaml};
use crate::random_values::as_text;

/// The flags that locate or verify a chart. They go to `helm pull`, and not to a render of the copy.
pub const LOCATING: [&str; 13] = [
    "version",
    "repo",
    "devel",
    "username",
    "password",
    "ca-file",
    "cert-file",
    "key-file",
    "keyring",
    "verify",
    "insecure-skip-tls-verify",
    "pass-credentials",
    "plain-http",
];
/// How deeply a chart's folders and archives may nest. A loop of links would otherwise never end.
const MAX_DEPTH: usize = 64;
/// The largest subchart archive that still has room to grow in the copy. Helm refuses a file of more than 5 MiB in a
/// chart, and that includes a subchart's archive.
const ROOMY_ARCHIVE_BYTES: usize = 4 << 20;

/// Returns the chart's path if Helm takes it from this machine. Helm 3 does so even if `--repo` is given.
pub fn local_chart<'a>(helm: &Helm, line: &'a CommandLine) -> Option<&'a Path> {
    let path = Path::new(line.release_and_chart().ok()?.1);
    let names_a_repository = line.value("repo").is_some_and(|url| !url.is_empty());
    let is_local = path.exists() && (!names_a_repository || helm.version().is_ok_and(|version| !version.is_helm_4()));
    is_local.then_some(path)
}

/// Tells whether Helm picks the chart's version from a repository, so that it could pick another next time.
pub fn resolves_a_version(helm: &Helm, line: &CommandLine) -> bool {
    let names_a_tag = |chart: &str| {
        chart.starts_with("oci://") && chart.rsplit('/').next().is_some_and(|name| name.contains([':', '@']))
    };
    local_chart(helm, line).is_none() && line.release_and_chart().is_ok_and(|(_, chart)| !names_a_tag(chart))
}

/// Returns the chart that `line` names, as a folder or archive on this machine. A remote chart is pulled into a private
/// folder, in `version` if that is given and the chart's address names none.
pub fn locate(helm: &Helm, line: &CommandLine, version: Option<&str>) -> Result<PathBuf> {
    if let Some(path) = local_chart(helm, line) {
        return Ok(path.canonicalize()?);
    }
    let folder = interrupt::scratch_folder()?;
    let mut args = line.only(&LOCATING).args();
    if resolves_a_version(helm, line)
        && let Some(version) = version
    {
        args.push(format!("--version={version}"));
    }
    args.extend([format!("--destination={}", folder.display()), "--".into(), line.release_and_chart()?.1.to_owned()]);
    helm.start("pull", args)?.finish()?;
    let mut files = fs::read_dir(&folder)?.flatten().map(|entry| entry.path());
    files
        .find(|path| path.extension().is_none_or(|extension| extension != "prov"))
        .context("`helm pull` fetched nothing")
}

/// Returns the name and version of the chart that `line` names, as in `web-1.0.0`. `helm template` prints neither.
pub fn label(helm: &Helm, line: &CommandLine) -> Result<String> {
    let files = ChartFiles::read(&locate(helm, line, None)?)?;
    Ok(format!("{}-{}", files.name, as_text(&files.metadata("")["version"])))
}

/// Has Helm pack a chart's folder. The archive has the files that Helm loads, with every subchart unpacked.
pub fn package(helm: &Helm, chart: &Path) -> Result<PathBuf> {
    let folder = interrupt::scratch_folder()?;
    helm.output("package", &["--destination", &folder.to_string_lossy(), "--", &chart.to_string_lossy()])?;
    Ok(fs::read_dir(&folder)?.next().context("`helm package` wrote nothing")??.path())
}

/// Tells whether a line of `.helmignore` could hide the file at `path`. It may say so wrongly, but never misses one.
fn may_hide(rule: &str, path: &str) -> bool {
    let rule = rule.trim().trim_matches('/');
    if rule.starts_with('#') {
        return false;
    }
    // Helm hides all that a negated rule does not match. Classes and escapes are left to Helm as well.
    if rule.starts_with('!') || rule.contains(['[', '\\']) {
        return true;
    }
    let pattern = WildMatch::new(rule);
    let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
    folders.chain([path]).chain(path.split('/')).any(|part| pattern.matches(part))
}

/// The files of a chart and its subcharts, read from a folder or an archive.
#[derive(Default)]
pub struct ChartFiles {
    /// The chart's name in Chart.yaml.
    name: String,
    /// The contents of the files, by their path in the chart. An archive's files are under its name, as those of a
    /// folder would be.
    files: BTreeMap<String, Vec<u8>>,
    /// The files and folders that hold no template, by their path in the chart and their path on disk. The copy links
    /// to them, so that a large `.git` or `files` folder costs nothing.
    links: Vec<(String, PathBuf)>,
    /// The path prefixes of the archives, where an empty one is the chart itself. They are archives in the copy too,
    /// since a parent's `.helmignore` would apply to their files once they were unpacked.
    archives: Vec<String>,
    /// The size in bytes of the largest subchart archive in the chart's folder.
    largest_archive: usize,
}

/// One file under the `crds/` folder of a chart or a subchart.
#[derive(PartialEq)]
pub struct CrdFile {
    pub text: String,
    /// Whether an install would apply it. It is false if the values turn its subchart off, or if Helm ignores the file.
    pub is_enabled: bool,
}

/// Returns the path inside the innermost chart: `charts/db/values.yaml` gives `values.yaml`.
fn within_chart(path: &str) -> &str {
    path.strip_prefix("charts/").and_then(|rest| rest.split_once('/')).map_or(path, |(_, inner)| within_chart(inner))
}

fn is_subchart_archive(path: &str) -> bool {
    within_chart(path).starts_with("charts/") && path.ends_with(".tgz")
}

impl ChartFiles {
    /// Reads the chart in this folder or archive. It fails if there is no Chart.yaml with a name.
    pub fn read(chart: &Path) -> Result<Self> {
        let mut read = Self::default();
        if chart.is_dir() {
            read.add_folder(chart, "")?;
        } else {
            read.archives.push(String::new());
            read.add_archive(&fs::read(chart)?, "")?;
        }
        read.name = match &read.metadata("")["name"] {
            Value::String(name) => name.clone(),
            Value::Number(name) => name.to_string(),
            _ => anyhow::bail!("the chart has no Chart.yaml with a name"),
        };
        Ok(read)
    }

    /// Returns the Chart.yaml in `folder`, which is empty or ends in a slash. Helm reads its first document alone.
    pub fn metadata(&self, folder: &str) -> Value {
        let text = self.text(&format!("{folder}Chart.yaml"));
        let mut trees = documents(&text).filter_map(|document| yaml::parse(document.body).ok());
        trees.find(Value::is_object).unwrap_or_default()
    }

    /// Tells whether Helm is sure to load a copy that has files at the paths in `added`. A copy of a folder keeps the
    /// chart's `.helmignore`, so that Helm decides which files count, and that must not hide ours.
    pub fn has_room_for(&self, added: &[String]) -> bool {
        let linked = self.links.iter().find(|(path, _)| path == ".helmignore");
        let rules = linked.and_then(|(_, from)| fs::read(from).ok()).unwrap_or_default();
        let rules = String::from_utf8_lossy(&rules);
        let hides_one = |rule: &str| added.iter().any(|path| may_hide(rule, path));
        self.largest_archive <= ROOMY_ARCHIVE_BYTES && !rules.trim_start_matches('\u{feff}').lines().any(hides_one)
    }

    /// Adds the files of a folder. `inside` is the folder's path in the chart, which is empty or ends in a slash.
    fn add_folder(&mut self, folder: &Path, inside: &str) -> Result<()> {
        ensure!(inside.matches('/').count() < MAX_DEPTH, "the chart's folders nest deeper than {MAX_DEPTH} levels");
        for entry in fs::read_dir(folder)? {
            let (from, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
            let path = format!("{inside}{}", name.to_string_lossy());
            let was_read = match within_chart(&path).split('/').next().unwrap_or_default() {
                "templates" | "charts" if from.is_dir() => {
                    self.add_folder(&from, &format!("{path}/"))?;
                    true
                }
                "charts" if from.is_file() && is_subchart_archive(&path) => self.add_subchart(&from, &path).is_ok(),
                "templates" | "values.yaml" | "Chart.yaml" if from.is_file() => {
                    fs::read(&from).map(|content| self.files.insert(path.clone(), content)).is_ok()
                }
                _ => false,
            };
            // A file that we cannot read is linked too. Helm either ignores it, or fails on it as in the chart.
            if !was_read {
                self.links.push((path, from));
            }
        }
        Ok(())
    }

    /// Adds the files of a subchart's archive, or none if it is broken.
    fn add_subchart(&mut self, archive: &Path, path: &str) -> Result<()> {
        let (packed, mut subchart) = (fs::read(archive)?, Self::default());
        subchart.add_archive(&packed, &format!("{path}/"))?;
        self.files.extend(subchart.files);
        self.archives.push(format!("{path}/"));
        self.largest_archive = self.largest_archive.max(packed.len());
        Ok(())
    }

    /// Adds the files of an archive under the prefix `inside`, and unpacks the subchart archives in it.
    fn add_archive(&mut self, packed: &[u8], inside: &str) -> Result<()> {
        ensure!(inside.matches('/').count() < MAX_DEPTH, "the chart's archives nest deeper than {MAX_DEPTH} levels");
        for entry in tar::Archive::new(GzDecoder::new(packed)).entries()? {
            let (mut entry, mut content) = (entry?, Vec::new());
            let name = entry.path()?.to_string_lossy().into_owned();
            let Some((_, name)) = name.split_once('/') else { continue };
            if !entry.header().entry_type().is_file() {
                continue;
            }
            entry.read_to_end(&mut content)?;
            match format!("{inside}{name}") {
                path if is_subchart_archive(&path) => {
                    self.add_archive(&content, &format!("{}/", path.trim_end_matches(".tgz")))?
                }
                path => drop(self.files.insert(path, content)),
            }
        }
        Ok(())
    }

    /// Returns a file as Helm reads it, without a byte order mark. Its bytes are kept even if they are not UTF-8.
    pub fn text(&self, path: &str) -> String {
        bytes::decode(self.content(path))
    }

    /// Returns a file's bytes without a byte order mark. A file that is missing gives no bytes.
    fn content(&self, path: &str) -> &[u8] {
        let content = self.files.get(path).map(Vec::as_slice).unwrap_or_default();
        content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content)
    }

    /// Returns the texts of the templates and default values, each with a path that starts with the chart's name.
    pub fn templates(&self) -> Vec<(String, String)> {
        let is_wanted =
            |path: &&String| within_chart(path).starts_with("templates/") || within_chart(path) == "values.yaml";
        self.files.keys().filter(is_wanted).map(|path| (format!("{}/{path}", self.name), self.text(path))).collect()
    }

    /// Tells whether the top chart has just the templates that the release was rendered from.
    pub fn has_templates_of(&self, release: &Release) -> bool {
        let count = self.files.keys().filter(|path| path.starts_with("templates/")).count();
        self.includes_templates_of(release) && release.chart.as_ref().is_none_or(|it| it.templates.len() == count)
    }

    /// Tells whether the chart has each template of the release's top chart. It may have more, which `.helmignore`
    /// hides.
    pub fn includes_templates_of(&self, release: &Release) -> bool {
        let mut templates = release.chart.iter().flat_map(|chart| &chart.templates);
        templates.all(|template| self.content(&template.name) == template.bytes())
    }

    /// Returns the files under `crds/`, including those of the subcharts. `rendered` shows which of them are enabled.
    pub fn crds(&self, rendered: &Release) -> Vec<CrdFile> {
        fn add(path: String, from: &Path, all: &mut Vec<(String, String)>) {
            match fs::read_dir(from) {
                Ok(entries) if path.matches('/').count() < MAX_DEPTH => {
                    for entry in entries.flatten() {
                        add(format!("{path}/{}", entry.file_name().to_string_lossy()), &entry.path(), all);
                    }
                }
                _ if is_in_crds(within_chart(&path)) => all.extend(fs::read_to_string(from).map(|text| (path, text))),
                _ => {}
            }
        }
        let packed = self.files.keys().filter(|path| is_in_crds(within_chart(path)));
        let mut all = Vec::from_iter(packed.map(|path| (path.clone(), self.text(path))));
        let folders = self.links.iter().filter(|(path, _)| within_chart(path) == "crds");
        for (path, from) in folders {
            add(path.clone(), from, &mut all);
        }

        let is_enabled = |path: &str| {
            let Some(chart) = &rendered.chart else { return true };
            // Helm's render lists the top chart's own files, except for those that Helm ignores.
            let Some((folder, _)) = path.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) else {
                return chart.files.iter().any(|file| file.name == path);
            };
            let (name, top) = (&self.metadata(&format!("charts/{folder}/"))["name"], self.metadata(""));
            let mut uses =
                top["dependencies"].as_array().into_iter().flatten().filter(|it| it["name"] == *name).peekable();
            let is_on = |dependency: &Value| {
                let mut enabled = chart.metadata.dependencies.iter();
                enabled.any(|on| on["name"] == *dependency.get("alias").unwrap_or(&dependency["name"]))
            };
            uses.peek().is_none() || uses.any(is_on)
        };
        all.into_iter().map(|(path, text)| CrdFile { text, is_enabled: is_enabled(&path) }).collect()
    }

    /// Tells whether a template only prints a file that is rendered already, as in the charts that helmfile makes.
    pub fn is_prerendered(&self) -> bool {
        self.templates().iter().any(|(_, text)| prints_a_rendered_file(text))
    }

    /// Tells whether the text of any file passes the test. That includes files which only `tpl` could run.
    pub fn any(&self, test: impl Fn(&str) -> bool) -> bool {
        fn any_under(path: &Path, depth: usize, test: &impl Fn(&str) -> bool) -> bool {
            match fs::read_dir(path) {
                _ if path.file_name().is_some_and(|name| name == ".git" || name == "crds") => false,
                Ok(entries) => depth > MAX_DEPTH || entries.flatten().any(|it| any_under(&it.path(), depth + 1, test)),
                Err(_) => path.is_file() && fs::read(path).is_ok_and(|content| test(&bytes::decode(&content))),
            }
        }
        self.files.keys().any(|path| test(&self.text(path))) || self.links.iter().any(|(_, it)| any_under(it, 0, &test))
    }

    /// Writes a copy of the chart into a private folder, and returns the path of its folder or archive. `replaced` has
    /// the texts of the files to replace or add, by their path in the chart.
    pub fn write_copy(&self, replaced: &BTreeMap<&str, &str>) -> Result<PathBuf> {
        let root = interrupt::scratch_folder()?.join("chart");
        let target = |path: &str| {
            let target =
                if path.is_empty() { root.with_extension("tgz") } else { root.join(path.trim_end_matches('/')) };
            fs::create_dir_all(target.parent().unwrap_or(&root)).map(|()| target)
        };
        let mut files: BTreeMap<&str, &[u8]> = self.files.iter().map(|(path, content)| (&**path, &**content)).collect();
        let replaced: Vec<(&str, Vec<u8>)> = replaced.iter().map(|(path, text)| (*path, bytes::encode(text))).collect();
        files.extend(replaced.iter().map(|(path, content)| (*path, &**content)));
        for archive in &self.archives {
            let inside = files.extract_if(.., |path, _| path.starts_with(archive));
            let mut tar = tar::Builder::new(Vec::new());
            for (path, content) in inside {
                let mut header = tar::Header::new_gnu();
                header.set_size(content.len() as u64);
                tar.append_data(&mut header, format!("chart/{}", &path[archive.len()..]), content)?;
            }
            let tar = tar.into_inner()?;
            // Compressing takes time, and only a subchart's archive has a limit.
            let must_shrink = !archive.is_empty() && tar.len() > ROOMY_ARCHIVE_BYTES;
            let level = if must_shrink { Compression::default() } else { Compression::none() };
            let mut packed = GzEncoder::new(fs::File::create(target(archive)?)?, level);
            packed.write_all(&tar)?;
            packed.finish()?;
        }
        files.into_iter().try_for_each(|(path, content)| fs::write(target(path)?, content))?;
        self.links.iter().try_for_each(|(path, from)| std::os::unix::fs::symlink(from, target(path)?))?;
        Ok(if root.exists() { root } else { root.with_extension("tgz") })
    }
}
