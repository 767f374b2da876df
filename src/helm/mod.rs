//! This module runs the user's own Helm, as a child process.
//!
//! This file finds the program and starts it. The other files do the following:
//!
//! - `line.rs` parses and edits Helm's command line, and `pipes.rs` saves the inputs that can be read only once.
//! - `process.rs` waits for a Helm process and collects its output.
//! - `render.rs` builds and runs renders, and `quick.rs` has the conditions for the fastest kind.
//! - `chart_files.rs` finds and reads a chart. `copy.rs` renders a rewritten copy of it that logs its random calls, and
//!   `stored_chart.rs` renders the chart in a release record.
//! - `values.rs` and `downloaded.rs` get values from Helm, and `records.rs` gets release records from it.
//! - `post_renderer.rs` sets up the real upgrade with this program as its post-renderer, for which `plugins.rs` reads
//!   Helm's plugin folders.

pub mod chart_files;
pub mod copy;
pub mod downloaded;
pub mod line;
mod pipes;
pub mod plugins;
pub mod post_renderer;
mod process;
pub mod quick;
pub mod records;
pub mod render;
pub mod stored_chart;
pub mod values;

use std::cell::OnceCell;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use crate::settings::Settings;
use line::CommandLine;
pub use pipes::NoFolder;
pub use process::{Failure, Relay, RunningHelm};

/// The oldest Helm that the plugin supports.
const OLDEST: Version = Version(3, 14, 0);

/// Helm's major, minor and patch version.
#[derive(Clone, Copy, PartialEq, PartialOrd, derive_more::Display)]
#[display("{_0}.{_1}.{_2}")]
pub struct Version(u32, u32, u32);

impl Version {
    /// Tells whether this is Helm 4 or later.
    pub fn is_helm_4(self) -> bool {
        self.0 >= 4
    }
}

/// The user's Helm program, with the settings that every call of it gets.
pub struct Helm {
    program: PathBuf,
    pub settings: Settings,
    /// Standard input, read once so that every run of Helm gets it whole.
    stdin: Option<Arc<[u8]>>,
    /// Helm's version, once it has been asked for.
    version: OnceCell<Version>,
}

/// Returns the path of the real Helm, as named by `HELM_NOCHANGE_HELM` or `HELM_BIN`, or else `helm` on the `PATH`.
/// This program can be installed under Helm's name, and is never returned.
pub fn find_program() -> Result<PathBuf> {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let own_identity = std::env::current_exe().ok().and_then(|path| identity(&path));
    let is_ours = |path: &PathBuf| {
        let target = path.canonicalize().unwrap_or_default();
        identity(path) == own_identity
            || target.file_name().is_some_and(|name| name.to_string_lossy().starts_with("helm-nochange"))
    };
    let candidates = |name| which::which_all(name).into_iter().flatten();
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let wanted_name = variable("HELM_NOCHANGE_HELM").or_else(|| variable("HELM_BIN")).unwrap_or_else(|| "helm".into());
    let mut found: Vec<PathBuf> = candidates(wanted_name.clone()).collect();
    if !found.is_empty() && found.iter().all(is_ours) {
        found = candidates("helm".into()).collect();
    }
    let program = found.into_iter().find(|path| !is_ours(path));
    program.with_context(|| {
        format!("cannot find Helm as `{}`; put it on PATH, or set HELM_NOCHANGE_HELM", wanted_name.to_string_lossy())
    })
}

/// The environment variable that counts how deeply runs of this program are nested.
const NESTING: &str = "HELM_NOCHANGE_NESTING";

/// Returns how many runs of this program are among the ancestors of this process. A high number shows that the plugin
/// and Helm are calling each other in a loop.
pub fn nesting() -> u32 {
    std::env::var(NESTING).ok().and_then(|depth| depth.parse().ok()).unwrap_or(0)
}

/// Returns a command for `program` whose environment counts one more level of [`nesting`].
pub fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env(NESTING, nesting().saturating_add(1).to_string());
    command
}

impl Helm {
    /// Returns the user's Helm, or an error if it cannot be found.
    pub fn new(settings: Settings) -> Result<Self> {
        Ok(Self { program: find_program()?, settings, stdin: None, version: OnceCell::new() })
    }

    /// Returns a Helm that fails only when it is run, if the program cannot be found. This is for work that the
    /// Kubernetes client can do alone, on a machine that may have no Helm.
    pub fn if_needed(settings: Settings) -> Self {
        Self {
            program: find_program().unwrap_or_else(|_| "helm".into()),
            settings,
            stdin: None,
            version: OnceCell::new(),
        }
    }

    /// Reads the pipes that `line` names, and points it at copies that can be read again.
    pub fn buffer_pipes(&mut self, line: &mut CommandLine) -> Result<()> {
        self.stdin = pipes::buffer(line)?;
        Ok(())
    }

    /// Returns what [`Self::buffer_pipes`] has read from standard input. It is empty if no flag names `-`.
    pub fn stdin(&self) -> &[u8] {
        self.stdin.as_deref().unwrap_or_default()
    }

    /// Starts `helm VERB ARGS` for the plugin's own use, with its output captured.
    pub fn start(&self, verb: &'static str, args: impl IntoIterator<Item = String>) -> Result<RunningHelm> {
        RunningHelm::start(self.internal_command(verb, args), verb, self.stdin.clone(), self.settings.helm_timeout())
    }

    /// Starts a call like [`Self::start`], but on Helm's memory driver, which is given the release record in `seed`.
    /// The record holds secrets, so it is passed through a pipe and not in a file.
    fn start_seeded(&self, verb: &'static str, args: Vec<String>, seed: Arc<[u8]>) -> Result<RunningHelm> {
        let (reader, mut writer) = std::io::pipe()?;
        rustix::io::fcntl_setfd(&reader, rustix::io::FdFlags::empty())?;
        let mut command = self.internal_command(verb, args);
        command.env("HELM_DRIVER", "memory").env("HELM_MEMORY_DRIVER_DATA", format!("/dev/fd/{}", reader.as_raw_fd()));
        let running = RunningHelm::start(command, verb, self.stdin.clone(), self.settings.helm_timeout())?;
        std::thread::spawn(move || writer.write_all(&seed));
        Ok(running)
    }

    /// Returns the command for a call whose output the plugin reads, with Helm's global flags in its environment.
    fn internal_command(&self, verb: &str, args: impl IntoIterator<Item = String>) -> Command {
        let mut command = command(&self.program);
        // Debug output holds whole manifests, with their Secrets.
        command.arg(verb).args(args).envs(self.settings.variables()).env("HELM_DEBUG", "false");
        // Fewer garbage collections make a render several percent faster, for half as much memory again.
        if std::env::var_os("GOGC").is_none() {
            command.env("GOGC", "400");
        }
        command
    }

    /// Runs `helm VERB ARGS` to its end, and returns its standard output.
    pub fn output(&self, verb: &'static str, args: &[&str]) -> Result<Vec<u8>> {
        Ok(self.start(verb, args.iter().map(|arg| (*arg).to_owned()))?.finish()?)
    }

    /// Runs the real upgrade on the user's terminal, and returns its exit code.
    pub fn upgrade(
        &self,
        line: &CommandLine,
        variables: &[(&str, std::ffi::OsString)],
        relay: Option<Relay>,
    ) -> Result<u8> {
        let mut command = command(&self.program);
        command.arg("upgrade").args(line.args()).envs(variables.iter().cloned());
        process::run_attached(command, self.stdin.clone(), relay)
    }

    /// Runs a real rollback on the user's terminal, and returns its exit code.
    pub fn rollback(&self, args: &[String]) -> Result<u8> {
        let mut command = command(&self.program);
        command.arg("rollback").args(args).envs(self.settings.variables());
        process::run_attached(command, None, None)
    }

    /// Asks Helm for its version. That costs a process, so the usual path does not ask.
    pub fn version(&self) -> Result<Version> {
        if let Some(known) = self.version.get() {
            return Ok(*known);
        }
        let text = String::from_utf8_lossy(&self.output("version", &["--short"])?).into_owned();
        let version = text.split_whitespace().find_map(|word| {
            let mut numbers = word.strip_prefix('v')?.split(|c: char| !c.is_ascii_digit()).map(str::parse);
            Some(Version(numbers.next()?.ok()?, numbers.next()?.ok()?, numbers.next()?.unwrap_or(0)))
        });
        version.map(|version| *self.version.get_or_init(|| version)).context("`helm version` printed no version")
    }

    /// Returns an error that says that Helm is too old if it is, since that is the likelier cause of a failed call.
    /// Otherwise it returns `error`.
    fn blame_version(&self, error: anyhow::Error) -> anyhow::Error {
        match self.version() {
            Ok(version @ Version(major, minor, _)) if version < OLDEST => {
                anyhow!("Helm {major}.{minor} is too old: helm nochange needs {}.{} or later", OLDEST.0, OLDEST.1)
            }
            _ => error,
        }
    }
}
