//! Where output goes. All text leaves through `Console::deliver`, which masks it.
//! A closed pipe is no error: the exit code is the verdict, and has to survive it.

use std::cell::{Cell, RefCell};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};
use serde::Serialize;

use crate::manifest::emit;
use crate::mask::Masker;
use crate::report::{ClusterTarget, Report, comment, printable};
use crate::verdict::Assessment;

const BUFFER_BYTES: usize = 1 << 16;
const MOST_JOB_SUMMARY_BYTES: usize = 1 << 20;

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

#[derive(Clone, clap::Args)]
pub struct ReportFile {
    /// Append the report to FILE: Markdown if it ends in .md, else a line of JSON; `-` is standard output
    #[arg(long, env = "HELM_NOCHANGE_REPORT", value_name = "FILE", display_order = 2)]
    report: Option<PathBuf>,
}

impl ReportFile {
    pub fn path(&self) -> Option<&Path> {
        self.report.as_deref()
    }

    pub fn is_stdout(&self) -> bool {
        self.report.as_deref() == Some(Path::new("-"))
    }
}

type Writing<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

impl Output {
    pub fn print(&self, console: &Console, data: &impl Serialize, text: Writing, markdown: Writing) -> Result<()> {
        match self.output {
            Format::Text => console.coloured(ColorChoice::Auto, text),
            Format::Markdown => console.plain(markdown),
            Format::Json => console.plain(|out| {
                serde_json::to_writer_pretty(&mut *out, data).map_err(io::Error::from).and_then(|()| writeln!(out))
            }),
            Format::Yaml => console.plain(|out| out.write_all(emit::to_yaml(&serde_json::to_value(data)?).as_bytes())),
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

/// Standard output, standard error and report files, with the secrets that this run has come across.
#[derive(Default)]
pub struct Console {
    masker: RefCell<Masker>,
    pub target: RefCell<ClusterTarget>,
    pub logs_to_stdout: Cell<bool>,
    has_reported: Cell<bool>,
    /// Under `--report -`, so that a pipe gets that line alone.
    is_stdout_taken: Cell<bool>,
}

/// Passes whole lines on, masked, so that a long report needs little memory.
struct Masking<'a, W: Write> {
    masker: &'a Masker,
    pending: Vec<u8>,
    sink: W,
}

impl<W: Write> Masking<'_, W> {
    fn pass_on(&mut self, length: usize) -> io::Result<()> {
        let masked = self.masker.output(&String::from_utf8_lossy(&self.pending[..length]));
        self.pending.drain(..length);
        self.sink.write_all(masked.as_bytes())
    }
}

impl<W: Write> Write for Masking<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        if let Some(newline) = memchr::memrchr(b'\n', bytes).filter(|_| self.pending.len() >= BUFFER_BYTES) {
            self.pass_on(self.pending.len() - bytes.len() + newline + 1)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.pass_on(self.pending.len())?;
        self.sink.flush()
    }
}

fn unless_pipe_is_closed(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}

impl Console {
    pub fn learn(&self, teach: impl FnOnce(&mut Masker)) {
        teach(&mut self.masker.borrow_mut());
    }

    pub fn report<'a>(&self, assessment: &'a Assessment, show_secrets: bool) -> Report<'a> {
        if show_secrets {
            self.learn(Masker::reveal);
        }
        // With no finding, the report holds no value.
        if assessment.findings().next().is_some() {
            self.learn(|masker| assessment.teach(masker));
        }
        let mut report = Report::new(assessment, self.masker.borrow().clone());
        report.target = self.target.borrow().clone();
        report
    }

    /// An error's text, fit to be shown or to be put into a report.
    pub fn masked(&self, message: &str) -> String {
        self.masker.borrow().message(message)
    }

    fn deliver(&self, sink: impl Write, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut out = Masking { masker: &self.masker.borrow(), pending: Vec::new(), sink };
        unless_pipe_is_closed(write(&mut out).and_then(|()| out.flush()))
    }

    fn main_stream(&self) -> Box<dyn Write> {
        if self.is_stdout_taken.get() { Box::new(io::stderr().lock()) } else { Box::new(io::stdout().lock()) }
    }

    pub fn plain(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.deliver(self.main_stream(), write)
    }

    pub fn coloured(&self, choice: ColorChoice, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let choice = if choice == ColorChoice::Auto { AutoStream::choice(&io::stdout()) } else { choice };
        // Stripping leaves many short pieces, which a buffer joins again.
        let buffered: Box<dyn Write> = Box::new(BufWriter::with_capacity(BUFFER_BYTES, self.main_stream()));
        self.deliver(AutoStream::new(buffered, choice), write)
    }

    /// For data that a program has asked for with its secrets in it, such as the manifest that Helm is to apply.
    pub fn unmasked(&self, data: &[u8]) -> Result<()> {
        unless_pipe_is_closed(io::stdout().write_all(data).and_then(|()| io::stdout().flush()))
    }

    pub fn to_stderr(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        let _ = self.deliver(anstream::stderr().lock(), write);
    }

    /// Says what an upgrade does. helmfile shows only the standard output of an upgrade that succeeds.
    pub fn to_log(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        match self.logs_to_stdout.get() {
            true => drop(self.deliver(anstream::stdout().lock(), write)),
            false => self.to_stderr(write),
        }
    }

    pub fn say(&self, lead: &str, message: &str) {
        self.say_as_it_is(lead, &self.masked(message));
    }

    /// For a message that the plugin has composed from masked parts. The masks for errors would hide names in it.
    pub fn say_as_it_is(&self, lead: &str, message: &str) {
        let lines: Vec<String> = message.lines().map(printable).collect();
        self.to_stderr(|out| writeln!(out, "{lead}: {}", lines.join("\n")));
    }

    pub fn warn(&self, message: &str) {
        self.say("nochange: warning", message);
    }

    pub fn append_report(&self, file: &ReportFile, report: &Report) {
        self.append_within(file, report, &|room, out| comment::entry(report, false, room, out));
    }

    /// The entry for a command that failed before it had a report. Its verdict is real, so no reader takes it for a skip.
    pub fn append_error(&self, file: &ReportFile, release: &str, namespace: &str, error: &anyhow::Error) {
        if !self.has_reported.get() {
            let message = self.masked(&format!("{error:#}"));
            let assessment = Assessment::of_doubt(release, namespace, message.clone());
            let mut report = self.report(&assessment, false);
            report.error = Some(message);
            self.append_report(file, &report);
        }
    }

    pub fn append(&self, file: &ReportFile, report: &impl Serialize, markdown: Writing) {
        self.append_within(file, report, &|_, out| markdown(out));
    }

    /// Adds the report to a file that many runs may share. A failure must not cost the verdict, so it only warns.
    /// `markdown` is told how much room the file has left.
    fn append_within(
        &self,
        file: &ReportFile,
        report: &impl Serialize,
        markdown: &dyn Fn(usize, &mut dyn Write) -> io::Result<()>,
    ) {
        let Some(path) = file.report.as_deref() else { return };
        self.has_reported.set(true);
        self.is_stdout_taken.set(file.is_stdout());
        let is_job_summary = env::var_os("GITHUB_STEP_SUMMARY").is_some_and(|summary| path == summary);
        let is_markdown =
            is_job_summary || path.extension().is_some_and(|ending| ending == "md" || ending == "markdown");
        let most = if is_job_summary { MOST_JOB_SUMMARY_BYTES } else { comment::MOST_BYTES };
        let entry = |used: u64| {
            let mut entry = Vec::new();
            self.deliver(&mut entry, |out| match is_markdown {
                true => markdown(most.saturating_sub(used as usize), out),
                false => serde_json::to_writer(&mut *out, report).map_err(io::Error::from).and_then(|()| writeln!(out)),
            })?;
            anyhow::Ok(entry)
        };
        let append = || {
            if file.is_stdout() {
                return self.unmasked(&entry(0)?);
            }
            let mut file = fs::File::options().create(true).append(true).open(path)?;
            // Where there are no locks, one write in append mode is the next best.
            let _ = file.lock();
            anyhow::Ok(file.write_all(&entry(file.metadata()?.len())?)?)
        };
        if let Err(error) = append() {
            self.warn(&format!("cannot write the report to {}: {error}", path.display()));
        }
    }
}

/// With a progress bar, if standard error is a terminal.
pub fn with_progress<T>(items: impl ExactSizeIterator<Item = T>) -> impl Iterator<Item = T> {
    indicatif::ProgressIterator::progress(items).with_finish(indicatif::ProgressFinish::AndClear)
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
