//! This module runs Helm as a child process, either with its output captured or on the user's terminal.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::interrupt::{self, OnSignal};

/// The ways in which a Helm call with captured output can fail. `verb` is Helm's subcommand.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{} failed:\n{}", describe_call(verb), stderr.replace("UPGRADE FAILED: ", ""))]
    Exited { verb: &'static str, stderr: String },
    #[error("{} was killed by signal {signal}", describe_call(verb))]
    Killed { verb: &'static str, signal: i32 },
    #[error("{} gave no answer in {} s (see HELM_NOCHANGE_REQUEST_TIMEOUT)", describe_call(verb), limit.as_secs())]
    TimedOut { verb: &'static str, limit: Duration },
    #[error("cannot read from Helm")]
    Io(#[from] std::io::Error),
}

impl Failure {
    /// Tells whether Helm was ended from outside, so that the error says nothing about the chart.
    pub fn is_broken_off(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(Self::Killed { .. } | Self::TimedOut { .. }))
    }
}

/// Returns the name of a call for an error message. The only upgrades whose output is captured are dry runs.
fn describe_call(verb: &str) -> String {
    if verb == "upgrade" { "Helm's dry run".into() } else { format!("`helm {verb}`") }
}

/// A Helm call that is running, with its output captured. Dropping it kills the process.
pub struct RunningHelm {
    child: Child,
    verb: &'static str,
    /// How long the call may take, counted from `started`.
    limit: Duration,
    started: Instant,
    stdout: mpsc::Receiver<std::io::Result<Vec<u8>>>,
    stderr: mpsc::Receiver<std::io::Result<Vec<u8>>>,
}

impl RunningHelm {
    /// Starts the command, and reads its output in the background. `verb` names the call in errors.
    pub(super) fn start(
        mut command: Command,
        verb: &'static str,
        stdin: Option<Arc<[u8]>>,
        limit: Duration,
    ) -> Result<Self> {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = spawn(command, stdin, OnSignal::Kill)?;
        let (stdout, stderr) = (drain(child.stdout.take()), drain(child.stderr.take()));
        Ok(Self { child, verb, limit, started: Instant::now(), stdout, stderr })
    }

    /// Waits for Helm until the time limit is reached, and returns its standard output.
    pub fn finish(mut self) -> Result<Vec<u8>, Failure> {
        let (verb, limit) = (self.verb, self.limit);
        let left = limit.saturating_sub(self.started.elapsed());
        let stdout = self.stdout.recv_timeout(left).map_err(|_| Failure::TimedOut { verb, limit })??;
        let status = self.child.wait()?;
        if let Some(signal) = status.signal() {
            return Err(Failure::Killed { verb, signal });
        }
        if !status.success() {
            // A credential helper that Helm left running may hold this pipe open.
            let stderr = self.stderr.recv_timeout(Duration::from_secs(2)).unwrap_or_else(|_| Ok(Vec::new()))?;
            return Err(Failure::Exited { verb, stderr: String::from_utf8_lossy(&stderr).trim().to_owned() });
        }
        Ok(stdout)
    }
}

impl Drop for RunningHelm {
    fn drop(&mut self) {
        interrupt::forget(&self.child);
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A function that gets Helm's standard error in place of the terminal, so that it can mask secrets.
pub type Relay<'a> = &'a dyn Fn(&str);

/// Runs the command on the user's terminal with no time limit, and forwards signals to it. Returns its exit code, or
/// 128 plus the number of the signal that killed it.
pub fn run_attached(mut command: Command, stdin: Option<Arc<[u8]>>, relay: Option<Relay>) -> Result<u8> {
    if relay.is_some() {
        command.stderr(Stdio::piped());
    }
    let mut child = spawn(command, stdin, OnSignal::Forward)?;
    if let Some((pipe, relay)) = child.stderr.take().zip(relay) {
        let messages = read_messages(pipe);
        loop {
            // A credential helper that Helm left running may hold the pipe open.
            let has_ended = !matches!(child.try_wait(), Ok(None));
            match messages.recv_timeout(Duration::from_secs(1)) {
                Ok(message) => relay(&String::from_utf8_lossy(&message)),
                Err(mpsc::RecvTimeoutError::Timeout) if !has_ended => {}
                Err(_) => break,
            }
        }
    }
    let status = child.wait();
    interrupt::forget(&child);
    let status = status?;
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

/// Starts the command, and writes `stdin` to it in the background. `policy` says what becomes of it on a signal.
fn spawn(mut command: Command, stdin: Option<Arc<[u8]>>, policy: OnSignal) -> Result<Child> {
    if stdin.is_some() {
        command.stdin(Stdio::piped());
    }
    let mut child = interrupt::spawn(&mut command, policy)
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    if let (Some(mut pipe), Some(bytes)) = (child.stdin.take(), stdin) {
        thread::spawn(move || pipe.write_all(&bytes));
    }
    Ok(child)
}

/// Returns a channel that gets each write to the pipe as it comes. It does not wait for whole lines, since a prompt has
/// no line end. A pipe may split a long write, which is joined again.
fn read_messages(mut pipe: impl Read + Send + 'static) -> mpsc::Receiver<Vec<u8>> {
    const NEVER_SPLIT: usize = 512;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let (mut buffer, mut message) = (vec![0; 1 << 16], Vec::new());
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            message.extend(&buffer[..length]);
            if message.len() < NEVER_SPLIT || message.ends_with(b"\n") {
                sender.send(std::mem::take(&mut message))?;
            }
        }
        sender.send(message)
    });
    receiver
}

/// Reads the pipe to its end in the background, and returns a channel that then gets all its bytes.
fn drain(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<std::io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = pipe.map_or(Ok(0), |mut pipe| pipe.read_to_end(&mut bytes));
        sender.send(read.map(|_| bytes))
    });
    receiver
}
