//! Running the user's own Helm.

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

const OLDEST: Version = Version(3, 14, 0);

/// Helm's major, minor and patch version.
#[derive(Clone, Copy, PartialEq, PartialOrd, derive_more::Display)]
#[display("{_0}.{_1}.{_2}")]
pub struct Version(u32, u32, u32);

impl Version {
    pub fn is_helm_4(self) -> bool {
        self.0 >= 4
    }
}

pub struct Helm {
    program: PathBuf,
    pub settings: Settings,
    /// Standard input, read once so that every run of Helm gets it whole.
    stdin: Option<Arc<[u8]>>,
    version: OnceCell<Version>,
}

/// The real Helm, which is never this program under another name.
pub fn find_program() -> Result<PathBuf> {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let own = std::env::current_exe().ok().and_then(|path| identity(&path));
    let is_ours = |path: &PathBuf| {
        let target = path.canonicalize().unwrap_or_default();
        identity(path) == own
            || target.file_name().is_some_and(|name| name.to_string_lossy().starts_with("helm-nochange"))
    };
    let candidates = |name| which::which_all(name).into_iter().flatten();
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let named = variable("HELM_NOCHANGE_HELM").or_else(|| variable("HELM_BIN")).unwrap_or_else(|| "helm".into());
    let mut found: Vec<PathBuf> = candidates(named.clone()).collect();
    if !found.is_empty() && found.iter().all(is_ours) {
        found = candidates("helm".into()).collect();
    }
    let program = found.into_iter().find(|path| !is_ours(path));
    program.with_context(|| {
        format!("cannot find Helm as `{}`; put it on PATH, or set HELM_NOCHANGE_HELM", named.to_string_lossy())
    })
}

const NESTING: &str = "HELM_NOCHANGE_NESTING";

/// How many runs of this program lie above this one.
pub fn nesting() -> u32 {
    std::env::var(NESTING).ok().and_then(|depth| depth.parse().ok()).unwrap_or(0)
}

pub fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env(NESTING, nesting().saturating_add(1).to_string());
    command
}

impl Helm {
    pub fn new(settings: Settings) -> Result<Self> {
        Ok(Self { program: find_program()?, settings, stdin: None, version: OnceCell::new() })
    }

    /// For work that the Kubernetes client can do alone, on a machine that may have no Helm.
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

    pub fn stdin(&self) -> &[u8] {
        self.stdin.as_deref().unwrap_or_default()
    }

    /// Starts a call of our own, with its output captured.
    pub fn start(&self, verb: &'static str, args: impl IntoIterator<Item = String>) -> Result<RunningHelm> {
        RunningHelm::start(self.own_call(verb, args), verb, self.stdin.clone(), self.settings.helm_timeout())
    }

    /// The same on the memory driver. The record holds secrets, so a pipe carries it.
    fn start_seeded(&self, verb: &'static str, args: Vec<String>, seed: Arc<[u8]>) -> Result<RunningHelm> {
        let (reader, mut writer) = std::io::pipe()?;
        rustix::io::fcntl_setfd(&reader, rustix::io::FdFlags::empty())?;
        let mut command = self.own_call(verb, args);
        command.env("HELM_DRIVER", "memory").env("HELM_MEMORY_DRIVER_DATA", format!("/dev/fd/{}", reader.as_raw_fd()));
        let running = RunningHelm::start(command, verb, self.stdin.clone(), self.settings.helm_timeout())?;
        std::thread::spawn(move || writer.write_all(&seed));
        Ok(running)
    }

    fn own_call(&self, verb: &str, args: impl IntoIterator<Item = String>) -> Command {
        let mut command = command(&self.program);
        // Debug output holds whole manifests, with their Secrets.
        command.arg(verb).args(args).envs(self.settings.variables()).env("HELM_DEBUG", "false");
        // Fewer garbage collections make a render several percent faster, for half as much memory again.
        if std::env::var_os("GOGC").is_none() {
            command.env("GOGC", "400");
        }
        command
    }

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

    /// Puts the likelier cause in place of a failed call's own message, if Helm is too old.
    fn blame_version(&self, error: anyhow::Error) -> anyhow::Error {
        match self.version() {
            Ok(version @ Version(major, minor, _)) if version < OLDEST => {
                anyhow!("Helm {major}.{minor} is too old: helm nochange needs {}.{} or later", OLDEST.0, OLDEST.1)
            }
            _ => error,
        }
    }
}
