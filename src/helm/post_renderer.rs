//! This module makes this program the post-renderer of the real upgrade, so that Helm applies the check's plan.
//!
//! It has both sides: [`EditedUpgrade`] prepares Helm's command line, and [`post_render`] runs in the process that Helm
//! then starts. The plan gets there through a folder that only the user can read. Helm 4 takes only a plugin as a
//! post-renderer, so one is written into that folder, beside links to the user's own plugins. Only this one Helm
//! process is told of the folder.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::line::{CommandLine, Flag};
use super::{Helm, Version, chart_files, plugins};
use crate::interrupt;
use crate::manifest::Id;
use crate::manifest::release::ListedRevision;
use crate::plan::Plan;
use crate::plan::orders::PostRenderOrders;
use crate::verdict::facts::Facts;

/// The name of the temporary plugin that is Helm 4's post-renderer.
const PLUGIN: &str = "nochange-hold";
/// The file that holds the [`Handover`].
const ORDERS: &str = "orders.json";
/// The file in which the post-renderer says how its run ended.
const ENDING: &str = "ending.json";
/// The first Helm with `--hide-notes`.
const HIDES_NOTES: Version = Version(3, 16, 0);
/// The Helms that misread or refuse, under any post-renderer, a `---` that a trim marker has joined to the next line.
pub const MISREADS_JOINED_SEPARATORS: Range<Version> = Version(4, 0, 0)..Version(4, 1, 2);

/// What `upgrade` leaves in the folder for its post-renderer.
#[derive(Serialize, Deserialize)]
pub struct Handover {
    pub release: String,
    /// The newest revision at the time of the check.
    pub judged_from: Option<ListedRevision>,
    /// Helm's global flags, which say where the release is.
    pub settings: BTreeMap<String, String>,
    /// What the post-renderer is to do to Helm's manifest.
    orders: PostRenderOrders,
    /// The user's own post-renderer. Helm takes only one, so ours runs the user's first.
    before: Option<PostRenderer>,
}

/// The user's own post-renderer: its program with the arguments, and its further environment variables.
#[derive(Serialize, Deserialize)]
struct PostRenderer {
    command: Vec<String>,
    variables: HashMap<String, String>,
}

/// How the post-renderer's run ended. Unless it went through, Helm has changed nothing.
#[derive(Serialize, Deserialize)]
pub enum PostRenderOutcome {
    /// Helm did not start the post-renderer.
    NeverRan,
    /// The post-renderer printed a manifest, or the user's own post-renderer failed.
    Ran,
    /// Helm did not render this object as it did for the check.
    OtherRender(Id),
    /// Helm took a `---` that is joined to the next line for the start of a key.
    JoinedSeparator,
    /// The judged revision is not known to be the newest any more, for this reason.
    OtherRevision(String),
}

/// An upgrade that is ready to run with its edits.
pub struct EditedUpgrade {
    /// The arguments for `helm upgrade`, which name this program as the post-renderer.
    pub line: CommandLine,
    /// The environment variables that this Helm process needs.
    pub variables: Vec<(&'static str, OsString)>,
    /// The private folder that is shared with the post-renderer.
    folder: PathBuf,
}

impl EditedUpgrade {
    /// Writes the plan into a private folder, and returns the upgrade that will apply it. A chart from a repository is
    /// fixed at the version that was checked.
    pub fn prepare(helm: &Helm, line: &CommandLine, facts: &Facts, plan: &Plan) -> Result<Self> {
        let version = helm.version()?;
        let takes_plugin = version.is_helm_4();
        let orders = PostRenderOrders::new(plan, facts, takes_plugin);
        let plugin_folders = if takes_plugin { plugins::folders(helm)? } else { Vec::new() };
        let before = users_post_renderer(line, takes_plugin.then_some(&plugin_folders))?;
        let folder = interrupt::scratch_folder()?;
        // The orders hold deployed passwords.
        let mut file = fs::File::options().write(true).create_new(true).mode(0o600).open(folder.join(ORDERS))?;
        let (release, settings) = (line.release_and_chart()?.0.to_owned(), helm.settings.typed());
        let handover = Handover { release, judged_from: facts.listed(), settings, orders, before };
        file.write_all(&serde_json::to_vec(&handover)?)?;

        let mut line = line.without(&["post-renderer", "post-renderer-args"]);
        if plan.notes.is_some() && version >= HIDES_NOTES {
            line.add_last(Flag::with_value("hide-notes", "true"));
        }
        let chart = facts.rendered.as_ref().and_then(|rendered| rendered.chart.as_ref());
        if let Some(chart) = chart
            && chart_files::resolves_a_version(helm, &line)
        {
            line.take(&["version"]);
            line.prepend(Flag::with_value("version", &chart.metadata.version));
        }
        line.prepend(Flag::with_value("post-renderer-args", &folder.to_string_lossy()));
        line.prepend(Flag::with_value("post-renderer-args", "post-render"));

        let (program, mut variables) = (env::current_exe()?, Vec::new());
        if takes_plugin {
            // Only this one Helm process is told of the folder, so nothing can load the plugin later.
            write_plugin(&folder.join("plugins").join(PLUGIN), &program)?;
            plugins::link_into(&folder.join("plugins"), &plugin_folders)?;
            variables.push(("HELM_PLUGINS", folder.join("plugins").into()));
        }
        let name = if takes_plugin { PLUGIN.into() } else { program.to_string_lossy() };
        line.prepend(Flag::with_value("post-renderer", &name));
        Ok(Self { line, variables, folder })
    }

    /// Returns how the post-renderer's run ended. Call it after Helm has exited.
    pub fn ending(&self) -> Result<PostRenderOutcome> {
        match fs::read(self.folder.join(ENDING)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(PostRenderOutcome::NeverRan),
            written => Ok(serde_json::from_slice(&written?)?),
        }
    }
}

/// Returns the post-renderer that `line` names, if any. `plugin_folders` is given for Helm 4, where the name is that of
/// a plugin and not of a program.
fn users_post_renderer(line: &CommandLine, plugin_folders: Option<&Vec<PathBuf>>) -> Result<Option<PostRenderer>> {
    let Some(name) = line.value("post-renderer").filter(|name| !name.is_empty()) else { return Ok(None) };
    let (mut command, variables) = match plugin_folders {
        None => (vec![name.to_owned()], HashMap::new()),
        Some(folders) => {
            let plugin = plugins::named(folders, name).into_iter().next();
            let plugin = plugin.with_context(|| format!("no plugin is named {name}"))?;
            let command =
                plugin.command().with_context(|| format!("the post-renderer {name} does not run as a process"))?;
            (command, plugin.variables())
        }
    };
    command.extend(line.values(&["post-renderer-args"]).map(str::to_owned));
    Ok(Some(PostRenderer { command, variables }))
}

/// Writes a Helm 4 plugin into `folder` that runs `program` as a post-renderer.
fn write_plugin(folder: &Path, program: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    std::os::unix::fs::symlink(program, folder.join("helm-nochange"))?;
    let manifest = serde_json::json!({
        "apiVersion": "v1", "type": "postrenderer/v1", "name": PLUGIN, "version": env!("CARGO_PKG_VERSION"), "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": "${HELM_PLUGIN_DIR}/helm-nochange"}]},
    });
    fs::write(folder.join("plugin.yaml"), manifest.to_string())
}

/// Runs as Helm's post-renderer: it reads the manifest from standard input, and returns it with the orders in `folder`
/// carried out.
///
/// Helm has read the release by now, and cannot store a revision whose number another upgrade takes later. So
/// `ensure_current` is the last look at the revisions that is needed.
pub fn post_render(folder: &Path, ensure_current: impl FnOnce(&Handover) -> Result<()>) -> Result<String> {
    let end_as = |ending: PostRenderOutcome| fs::write(folder.join(ENDING), serde_json::to_vec(&ending)?);
    end_as(PostRenderOutcome::Ran)?;
    let handover: Handover =
        serde_json::from_slice(&fs::read(folder.join(ORDERS)).context("the check's plan is gone")?)?;
    let manifest = match &handover.before {
        None => io::read_to_string(io::stdin())?,
        Some(PostRenderer { command, variables }) => {
            let mut process = Command::new(&command[0]);
            process.args(&command[1..]).envs(variables).stdin(Stdio::inherit()).stderr(Stdio::inherit());
            let output = process.output().with_context(|| format!("cannot run the post-renderer {}", command[0]))?;
            ensure!(output.status.success(), "the post-renderer {} failed ({})", command[0], output.status);
            String::from_utf8(output.stdout)?
        }
    };
    if let Err(error) = ensure_current(&handover) {
        end_as(PostRenderOutcome::OtherRevision(format!("{error:#}")))?;
        return Err(error);
    }
    if lazy_regex::regex!(r#"(?m)^['"]?---\w"#).is_match(&manifest) {
        end_as(PostRenderOutcome::JoinedSeparator)?;
        bail!("Helm has read a `---` as a part of the next line");
    }
    handover.orders.carry_out(&manifest).or_else(|id| {
        end_as(PostRenderOutcome::OtherRender(id.clone()))?;
        bail!("{id} is not rendered as it was for the check")
    })
}
