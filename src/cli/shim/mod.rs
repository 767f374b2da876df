//! This module is the command `shim`, which sets helmfile up to run through the plugin.
//!
//! The shim is a small plugin named `diff`, through which `helm diff` runs `helm nochange diff`. Two plugins of that
//! name break all of Helm's plugins, so every step here is a rename that leaves at most one. `restore.sh` removes the
//! shim again. The wrapper is a link to this program that helmfile runs in Helm's place.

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

/// The name of the shim's folder. It is that of helm-diff's own, so that Helm refuses to install helm-diff beside the
/// shim.
const SHIM_FOLDER: &str = "helm-diff";
/// The folder for a helm-diff that is set aside, and for a shim that is being built. Helm looks for plugins one level
/// deep, so it loads nothing from in here.
const STORE_FOLDER: &str = ".nochange-shim";
/// The part of a plugin's version that tells the shim from the real helm-diff.
const VERSION_MARK: &str = "+nochange";
const NO_DIFF_PLUGIN: &str = "with the wrapper alone, helmfile refuses takeOwnership, suppressOutputLineRegex and \
    insecureSkipTLSVerify because no plugin is named diff; `helm nochange shim install` adds one";
const RESTORE: &str = include_str!("restore.sh");

/// The subcommands of `shim`.
#[derive(clap::Subcommand)]
pub enum ShimCommand {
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

/// The paths that say where the shim is, or would be, installed.
struct ShimLocation {
    /// All of Helm's plugin folders.
    folders: Vec<PathBuf>,
    /// The plugin folder that holds this plugin, and so the shim.
    home: PathBuf,
    /// The path of this program, relative to the shim's folder.
    program: PathBuf,
}

/// Runs a subcommand of `shim`. All but `env` end by printing the status.
pub fn run(console: &Console, command: &ShimCommand, settings: Settings) -> Result<u8> {
    if matches!(command, ShimCommand::Env) {
        let lines = exports(console, settings);
        // On an error, print `false`. `eval` of no text would succeed, and the job would go on unprotected.
        console.unmasked(lines.as_deref().unwrap_or("false\n").as_bytes())?;
        return lines.map(|_| SUCCESS);
    }
    let location = ShimLocation::find(settings)?;
    if !matches!(command, ShimCommand::Status) {
        let _lock = location.lock()?;
        match command {
            ShimCommand::Install { replace } => location.install(*replace),
            _ => location.uninstall(),
        }?;
    }
    let mut lines = location.status();
    if matches!(command, ShimCommand::Install { .. }) {
        lines.push("To have helmfile keep credentials too, set this wherever it runs:".into());
        lines.push(format!("export HELMFILE_HELM_BINARY={}", shell_word(&location.wrapper().to_string_lossy())));
    } else if matches!(command, ShimCommand::Status) && plugins::named(&location.folders, "diff").is_empty() {
        console.warn(NO_DIFF_PLUGIN);
    }
    console.plain(|out| lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line))))?;
    Ok(SUCCESS)
}

/// Returns the shell's lines that name the wrapper to helmfile. The wrapper takes `diff` itself, so an installed
/// helm-diff stays. If there is none, the shim is installed, since helmfile looks for a plugin of that name.
fn exports(console: &Console, settings: Settings) -> Result<String> {
    let location = ShimLocation::find(settings)?;
    let wrapper = std::path::absolute(location.wrapper())?;
    ensure!(wrapper.exists(), "the wrapper {} is missing; install the plugin again", wrapper.display());
    let lacks_plugin = || plugins::named(&location.folders, "diff").is_empty();
    let install = || location.lock().and_then(|_lock| if lacks_plugin() { location.install(false) } else { Ok(()) });
    if lacks_plugin()
        && let Err(error) = install()
    {
        console.warn(&format!("the shim could not be installed: {error:#}. So {NO_DIFF_PLUGIN}"));
    }

    let export = |name: &str, value: &str| format!("export {name}={}\n", shell_word(value));
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let mut lines = String::new();
    // The wrapper has to run the Helm that helmfile was told of before.
    if let Some(helm) = variable("HELMFILE_HELM_BINARY")
        && !helm.contains("helm-nochange")
        && variable("HELM_NOCHANGE_HELM").is_none()
    {
        lines.push_str(&export("HELM_NOCHANGE_HELM", &helm));
    }
    Ok(lines + &export("HELMFILE_HELM_BINARY", &wrapper.to_string_lossy()))
}

/// Tells whether anything is at this path, even a link that leads nowhere.
fn exists(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok()
}

impl ShimLocation {
    /// Asks Helm for its plugin folders, and finds this plugin in them. Fails if the plugin is not installed.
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

    /// Returns the plugins named `diff`: first the shims, and then all others.
    fn diff_plugins(&self) -> (Vec<Plugin>, Vec<Plugin>) {
        plugins::named(&self.folders, "diff").into_iter().partition(|plugin| plugin.version.contains(VERSION_MARK))
    }

    /// Installs or updates the shim. An installed helm-diff is set aside if `replace` is true, and is an error
    /// otherwise.
    fn install(&self, replace: bool) -> Result<()> {
        let (shim, store) = (self.home.join(SHIM_FOLDER), self.home.join(STORE_FOLDER));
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
        fs::write(staged.join("plugin.yaml"), plugin_yaml())?;
        if let Some(other) = other {
            fs::write(store.join("origin"), other.strip_prefix(&self.home).unwrap_or(other).as_os_str().as_bytes())?;
            fs::rename(other, store.join("replaced"))
                .with_context(|| format!("cannot set {} aside", other.display()))?;
        }
        if is_ours {
            // The installed shim is updated in place, one file at a time.
            for file in ["helm-nochange", "plugin.yaml"] {
                fs::rename(staged.join(file), shim.join(file))?;
            }
            return Ok(fs::remove_dir(staged)?);
        }
        Ok(fs::rename(staged, shim)?)
    }

    /// Runs `restore.sh`, which removes the shim and brings back the helm-diff that was set aside.
    fn uninstall(&self) -> Result<()> {
        let status =
            process::Command::new("sh").args(["-c", RESTORE, "restore"]).arg(self.home.join(STORE_FOLDER)).status()?;
        ensure!(status.success(), "cannot bring helm-diff back");
        Ok(())
    }

    /// Returns the path of the wrapper, which is beside this program.
    fn wrapper(&self) -> PathBuf {
        self.home.join(self.program.strip_prefix("..").unwrap_or(&self.program)).with_file_name("helm-nochange-wrapper")
    }

    /// Returns the lines that say what `helm diff` runs, and where the wrapper is.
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
        let replaced = self.home.join(STORE_FOLDER).join("replaced");
        if exists(&replaced) {
            lines.push(format!("set aside: {}", replaced.display()));
        }
        lines.push(format!("wrapper: {}", self.wrapper().display()));
        lines
    }
}

/// Returns the shim's `plugin.yaml`. Its command runs the binary directly, since going through `helm nochange` would
/// start Helm a second time.
fn plugin_yaml() -> String {
    format!(
        "name: diff\nversion: \"{}{VERSION_MARK}.{}\"\nusage: helm-diff stand-in\ndescription: helm-diff's interface, provided by helm nochange\n\
         command: \"$HELM_PLUGIN_DIR/helm-nochange diff\"\n",
        diff::VERSION,
        env!("CARGO_PKG_VERSION")
    )
}
