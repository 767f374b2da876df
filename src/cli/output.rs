//! Where output goes. A closed pipe is no error: the exit code is the verdict, and has to survive it.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};
use serde::Serialize;

use crate::manifest::emit;
use crate::report::{Report, markdown, printable};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "table")]
    Text,
    Json,
    Yaml,
    Markdown,
}

#[derive(clap::Args)]
pub struct Output {
    /// The form of the report
    #[arg(short, long, env = "HELM_NOCHANGE_OUTPUT", value_enum, default_value = "text", value_name = "FORMAT")]
    output: Format,
}

type Writing<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

impl Output {
    pub fn print(&self, data: &impl Serialize, text: Writing, markdown: Writing) -> Result<()> {
        match self.output {
            Format::Text => coloured(ColorChoice::Auto, text),
            Format::Markdown => verbatim(markdown),
            Format::Json => verbatim(|out| {
                serde_json::to_writer_pretty(&mut *out, data).map_err(io::Error::from).and_then(|()| writeln!(out))
            }),
            Format::Yaml => verbatim(|out| out.write_all(emit::to_yaml(&serde_json::to_value(data)?).as_bytes())),
        }
    }
}

pub fn follow_helms_colour(choice: Option<&str>) {
    match choice {
        Some("never") => ColorChoice::Never.write_global(),
        Some("always") => ColorChoice::Always.write_global(),
        _ => {}
    }
}

fn deliver(sink: impl Write, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, sink);
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}

pub fn verbatim(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    deliver(io::stdout().lock(), write)
}

pub fn coloured(choice: ColorChoice, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let choice = if choice == ColorChoice::Auto { AutoStream::choice(&io::stdout()) } else { choice };
    // Stripping leaves many short pieces, which a second buffer joins again.
    let buffered: Box<dyn Write> = Box::new(BufWriter::with_capacity(1 << 16, io::stdout().lock()));
    deliver(AutoStream::new(buffered, choice), write)
}

pub fn to_stderr(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
    let _ = deliver(anstream::stderr().lock(), write);
}

pub fn say(lead: &str, message: &str) {
    let lines: Vec<String> = message.lines().map(printable).collect();
    to_stderr(|out| writeln!(out, "{lead}: {}", lines.join("\n")));
}

pub fn warn(message: &str) {
    say("nochange: warning", message);
}

/// Adds the report to a file that many runs may share. A failure must not cost the verdict, so it only warns.
pub fn append_report(path: Option<&Path>, report: &Report) {
    let Some(path) = path else { return };
    let append = || {
        let is_job_summary = env::var_os("GITHUB_STEP_SUMMARY").is_some_and(|summary| path == summary);
        let mut entry = Vec::new();
        if is_job_summary || path.extension().is_some_and(|ending| ending == "md" || ending == "markdown") {
            markdown::write(report, false, &mut entry)?;
        } else {
            serde_json::to_writer(&mut entry, report)?;
            entry.push(b'\n');
        }
        let mut file = fs::File::options().create(true).append(true).open(path)?;
        // Where there are no locks, one write in append mode is the next best.
        let _ = file.lock();
        file.write_all(&entry)
    };
    if let Err(error) = append() {
        warn(&format!("cannot write the report to {}: {error}", path.display()));
    }
}

/// Runs `work`, with a spinner on a terminal if it takes long.
pub fn with_spinner<T>(message: &'static str, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let (working, done) = mpsc::channel::<()>();
    let spinner = thread::spawn(move || {
        let still_working = |milliseconds| {
            done.recv_timeout(Duration::from_millis(milliseconds)) == Err(mpsc::RecvTimeoutError::Timeout)
        };
        if still_working(500) {
            let bar = indicatif::ProgressBar::new_spinner().with_message(message);
            bar.tick();
            while still_working(80) {
                bar.tick();
            }
            bar.finish_and_clear();
        }
    });
    let result = work();
    drop(working);
    let _ = spinner.join();
    result
}
