//! `shim`: the plugin named `diff`. Two plugins of that name break all of Helm's plugins, so every
//! step here is a rename that leaves at most one.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, process};

use anyhow::{Context, Result, bail, ensure};

use super::diff;
use super::exit::SUCCESS;
use super::output::Console;
use crate::helm::Helm;
use crate::helm::plugins::{self, Plugin};
use crate::report::{printable, shell_word};
use crate::settings::Settings;

/// The name of helm-diff's own folder, so that Helm refuses to install it beside the shim.
const SHIM: &str = "helm-diff";
/// Helm looks for plugins one level deep, so it loads nothing from in here.
const STORE: &str = ".nochange-shim";
const MARK: &str = "+nochange";
const NO_DIFF_PLUGIN: &str = "with the wrapper alone, helmfile refuses takeOwnership, suppressOutputLineRegex and \
    insecureSkipTLSVerify because no plugin is named diff; `helm nochange shim install` adds one";
const RESTORE: &str = include_str!("restore.sh");

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the line that makes helmfile run through the plugin, for `eval "$(helm nochange shim env)"`
    Env,
    /// Install the shim, so that `helm diff` runs `helm nochange diff`
    Install {
        /// Set an installed helm-diff aside; `uninstall` brings it back
        #[arg(long)]
        replace: bool,
    },
    /// Remove the shim, and bring back the helm-diff that it replaced
    Uninstall,
    /// Say what `helm diff` runs, and where the wrapper is
    Status,
}

struct Site {
    /// All of Helm's plugin folders.
    folders: Vec<PathBuf>,
    /// The one that holds this plugin, and so the shim.
    home: PathBuf,
    /// This program, as the shim's folder reaches it.
    program: PathBuf,
}

pub fn run(console: &Console, command: &Command, settings: Settings) -> Result<u8> {
    if matches!(command, Command::Env) {
        let lines = exports(console, settings);
        // `eval` of no text would succeed, and the job would go on unprotected.
        console.unmasked(lines.as_deref().unwrap_or("false\n").as_bytes())?;
        return lines.map(|_| SUCCESS);
    }
    let site = Site::find(settings)?;
    if !matches!(command, Command::Status) {
        let _lock = site.lock()?;
        match command {
            Command::Install { replace } => site.install(*replace),
            _ => site.uninstall(),
        }?;
    }
    let mut lines = site.status();
    if matches!(command, Command::Install { .. }) {
        lines.push("To have helmfile keep credentials too, set this wherever it runs:".into());
        lines.push(format!("export HELMFILE_HELM_BINARY={}", shell_word(&site.wrapper().to_string_lossy())));
    } else if matches!(command, Command::Status) && plugins::named(&site.folders, "diff").is_empty() {
        console.warn(NO_DIFF_PLUGIN);
    }
    console.plain(|out| lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line))))?;
    Ok(SUCCESS)
}

/// Returns the shell's lines that name the wrapper to helmfile. The wrapper takes `diff` itself, so an installed helm-diff
/// stays. If there is none, the shim is installed, since helmfile looks for a plugin of that name.
fn exports(console: &Console, settings: Settings) -> Result<String> {
    let site = Site::find(settings)?;
    let wrapper = std::path::absolute(site.wrapper())?;
    ensure!(wrapper.exists(), "the wrapper {} is missing; install the plugin again", wrapper.display());
    let lacks_plugin = || plugins::named(&site.folders, "diff").is_empty();
    let install = || site.lock().and_then(|_lock| if lacks_plugin() { site.install(false) } else { Ok(()) });
    if lacks_plugin()
        && let Err(error) = install()
    {
        console.warn(&format!("the shim could not be installed: {error:#}. So {NO_DIFF_PLUGIN}"));
    }

    let export = |name: &str, value: &str| format!("export {name}={}\n", shell_word(value));
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    // The wrapper has to run the Helm that helmfile was told of before.
    let own_helm = variable("HELMFILE_HELM_BINARY").filter(|helm| !helm.contains("helm-nochange"));
    let own_helm = own_helm.filter(|_| variable("HELM_NOCHANGE_HELM").is_none());
    let own_helm = own_helm.map(|helm| export("HELM_NOCHANGE_HELM", &helm)).unwrap_or_default();
    Ok(own_helm + &export("HELMFILE_HELM_BINARY", &wrapper.to_string_lossy()))
}

fn exists(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok()
}

impl Site {
    fn find(settings: Settings) -> Result<Self> {
        let folders = plugins::folders(&Helm::new(settings)?)?;
        let own = plugins::named(&folders, "nochange").into_iter().next();
        let own = own.context("the shim needs the plugin: install it with `helm plugin install` first")?.folder;
        let (home, name) = own.parent().zip(own.file_name()).context("the plugin's folder has no parent")?;
        // A relative link survives a move of the plugin folder, as between the stages of an image.
        Ok(Self { home: home.to_owned(), program: Path::new("..").join(name).join("bin/helm-nochange"), folders })
    }

    /// Keeps other runs from changing the plugin folder until the file is dropped.
    fn lock(&self) -> Result<fs::File> {
        fs::create_dir_all(&self.home)?;
        let folder = fs::File::open(&self.home)?;
        let _ = folder.lock();
        Ok(folder)
    }

    fn diff_plugins(&self) -> (Vec<Plugin>, Vec<Plugin>) {
        plugins::named(&self.folders, "diff").into_iter().partition(|plugin| plugin.version.contains(MARK))
    }

    fn install(&self, replace: bool) -> Result<()> {
        let (shim, store) = (self.home.join(SHIM), self.home.join(STORE));
        let (ours, others) = self.diff_plugins();
        let other = match others.as_slice() {
            [] => None,
            [other] if !replace => {
                bail!("helm-diff is installed in {}; give --replace to set it aside", other.folder.display())
            }
            [other] if !exists(&store.join("replaced")) => Some(&other.folder),
            [_] => {
                bail!("one helm-diff is installed and another is set aside in {}; remove one of them", store.display())
            }
            _ => bail!("several plugins are named diff; remove all but one"),
        };
        let is_ours = ours.iter().any(|plugin| plugin.folder == shim);
        ensure!(
            ours.len() == usize::from(is_ours),
            "a shim is installed in another plugin folder; uninstall that one first"
        );
        ensure!(
            is_ours || other == Some(&shim) || !exists(&shim),
            "{} is in the way, and is no plugin",
            shim.display()
        );

        let staged = store.join("staged");
        let _ = fs::remove_dir_all(&staged);
        fs::create_dir_all(&staged)?;
        fs::write(staged.join("restore.sh"), RESTORE)?;
        fs::rename(staged.join("restore.sh"), store.join("restore.sh"))?;
        std::os::unix::fs::symlink(&self.program, staged.join("helm-nochange"))?;
        fs::write(staged.join("plugin.yaml"), manifest())?;
        if let Some(other) = other {
            fs::write(store.join("origin"), other.strip_prefix(&self.home).unwrap_or(other).as_os_str().as_bytes())?;
            fs::rename(other, store.join("replaced"))
                .with_context(|| format!("cannot set {} aside", other.display()))?;
        }
        if is_ours {
            ["helm-nochange", "plugin.yaml"]
                .iter()
                .try_for_each(|file| fs::rename(staged.join(file), shim.join(file)))?;
            return Ok(fs::remove_dir(staged)?);
        }
        Ok(fs::rename(staged, shim)?)
    }

    fn uninstall(&self) -> Result<()> {
        let status =
            process::Command::new("sh").args(["-c", RESTORE, "restore"]).arg(self.home.join(STORE)).status()?;
        ensure!(status.success(), "cannot bring helm-diff back");
        Ok(())
    }

    fn wrapper(&self) -> PathBuf {
        self.home.join(self.program.strip_prefix("..").unwrap_or(&self.program)).with_file_name("helm-nochange-wrapper")
    }

    fn status(&self) -> Vec<String> {
        let (ours, others) = self.diff_plugins();
        let mut lines = vec![match (ours.first(), others.first()) {
            (Some(_), Some(other)) => {
                format!("shim: installed beside {}, which breaks Helm's plugins", other.folder.display())
            }
            (Some(shim), None) => {
                format!("shim: installed in {}, so `helm diff` runs helm nochange", shim.folder.display())
            }
            (None, Some(other)) => format!(
                "shim: not installed; `helm diff` runs helm-diff {} from {}",
                other.version,
                other.folder.display()
            ),
            (None, None) => "shim: not installed, and no plugin is named diff".into(),
        }];
        let replaced = self.home.join(STORE).join("replaced");
        lines.extend(exists(&replaced).then(|| format!("set aside: {}", replaced.display())));
        lines.push(format!("wrapper: {}", self.wrapper().display()));
        lines
    }
}

/// It runs the binary directly, since going through `helm nochange` would start Helm a second time.
fn manifest() -> String {
    format!(
        "name: diff\nversion: \"{}{MARK}.{}\"\nusage: helm-diff stand-in\ndescription: helm-diff's interface, provided by helm nochange\n\
         command: \"$HELM_PLUGIN_DIR/helm-nochange diff\"\n",
        diff::VERSION,
        env!("CARGO_PKG_VERSION")
    )
}
