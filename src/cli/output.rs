//! This module writes to standard output, standard error and report files. All text leaves through `Console::deliver`,
//! which masks it. Only data that a program needs with its secrets goes through `Console::unmasked`.
//!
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
/// GitHub's size limit for the summary of a step.
const MOST_JOB_SUMMARY_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "table")]
    Text,
    Json,
    Yaml,
    Markdown,
}

/// The flag `--output`, which chooses the format of what a command prints.
#[derive(clap::Args)]
pub struct OutputFlag {
    /// The form of the report
    #[arg(short, long, env = "HELM_NOCHANGE_OUTPUT", value_enum, default_value = "text", value_name = "FORMAT")]
    output: Format,
}

/// The flag `--report`, which names a file that the report is appended to.
#[derive(Clone, clap::Args)]
pub struct ReportFile {
    /// Append the report to FILE: Markdown if it ends in .md, else a line of JSON; `-` is standard output
    #[arg(long, env = "HELM_NOCHANGE_REPORT", value_name = "FILE", display_order = 2)]
    report: Option<PathBuf>,
}

impl ReportFile {
    /// Returns the value of `--report`, which may be `-`, or `None` if no report file is wanted.
    pub fn path(&self) -> Option<&Path> {
        self.report.as_deref()
    }

    /// Tells whether the report goes to standard output, as `--report -` asks.
    pub fn is_stdout(&self) -> bool {
        self.report.as_deref() == Some(Path::new("-"))
    }
}

/// A function that writes a report in one format.
type WriteFn<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

impl OutputFlag {
    /// Prints a report in the chosen format. JSON and YAML are made from `data`, and the two functions write the
    /// others.
    pub fn print(&self, console: &Console, data: &impl Serialize, text: WriteFn, markdown: WriteFn) -> Result<()> {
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

/// Applies the value of Helm 4's `--color` to all of the plugin's output.
pub fn follow_helms_colour(choice: Option<&str>) {
    match choice {
        Some("never") => ColorChoice::Never.write_global(),
        Some("always") => ColorChoice::Always.write_global(),
        _ => {}
    }
}

/// The way to standard output, standard error and report files. It knows the secrets that this run has come across, and
/// masks them.
#[derive(Default)]
pub struct Console {
    masker: RefCell<Masker>,
    /// The cluster that this run is about, which reports and the commands in advice name.
    pub target: RefCell<ClusterTarget>,
    /// True if `to_log` writes to standard output in place of standard error.
    pub logs_to_stdout: Cell<bool>,
    /// True once a report has been sent to the report file, so that a later error adds no second entry.
    has_reported: Cell<bool>,
    /// True once `--report -` has claimed standard output. Other text then goes to standard error, so that a pipe gets
    /// that line alone.
    is_stdout_taken: Cell<bool>,
}

/// A writer that masks text and passes it on in batches of whole lines, so that a long report needs little memory.
struct MaskingWriter<'a, W: Write> {
    masker: &'a Masker,
    pending: Vec<u8>,
    sink: W,
}

impl<W: Write> MaskingWriter<'_, W> {
    /// Masks the first `length` pending bytes, and moves them to the sink.
    fn pass_on(&mut self, length: usize) -> io::Result<()> {
        let masked = self.masker.output(&String::from_utf8_lossy(&self.pending[..length]));
        self.pending.drain(..length);
        self.sink.write_all(masked.as_bytes())
    }
}

impl<W: Write> Write for MaskingWriter<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        if let Some(newline) = memchr::memrchr(b'\n', bytes)
            && self.pending.len() >= BUFFER_BYTES
        {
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
    /// Lets `teach` add secrets to the masker, which hides them in all later output.
    pub fn learn(&self, teach: impl FnOnce(&mut Masker)) {
        teach(&mut self.masker.borrow_mut());
    }

    /// Starts the report of an assessment, after teaching the masker the secrets in it. `show_secrets` turns the masks
    /// off for the rest of the run, except those for errors.
    pub fn report<'a>(&self, assessment: &'a Assessment, show_secrets: bool) -> Report<'a> {
        if show_secrets {
            self.learn(Masker::reveal);
        }
        // A report with no finding shows no value, so the masker need not learn the secrets of the release.
        if assessment.findings().next().is_some() {
            self.learn(|masker| assessment.teach(masker));
        }
        let mut report = Report::new(assessment, self.masker.borrow().clone());
        report.target = self.target.borrow().clone();
        report
    }

    /// Returns an error's text with its secrets masked, fit to be shown or to be put into a report.
    pub fn masked(&self, message: &str) -> String {
        self.masker.borrow().message(message)
    }

    /// Runs `write`, and sends what it writes to `sink` with the secrets masked.
    fn deliver(&self, sink: impl Write, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut out = MaskingWriter { masker: &self.masker.borrow(), pending: Vec::new(), sink };
        unless_pipe_is_closed(write(&mut out).and_then(|()| out.flush()))
    }

    fn main_stream(&self) -> Box<dyn Write> {
        if self.is_stdout_taken.get() { Box::new(io::stderr().lock()) } else { Box::new(io::stdout().lock()) }
    }

    /// Prints masked text as it is written, with no handling of colour. It goes to standard output, unless `--report -`
    /// has claimed that.
    pub fn plain(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.deliver(self.main_stream(), write)
    }

    /// Prints masked text like `plain`, and strips its colour codes unless `choice` and the terminal call for colour.
    pub fn coloured(&self, choice: ColorChoice, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let choice = if choice == ColorChoice::Auto { AutoStream::choice(&io::stdout()) } else { choice };
        // Stripping the colour codes leaves many short pieces, which a buffer joins again.
        let buffered: Box<dyn Write> = Box::new(BufWriter::with_capacity(BUFFER_BYTES, self.main_stream()));
        self.deliver(AutoStream::new(buffered, choice), write)
    }

    /// Writes to standard output with no masks. This is for data that a program has asked for with its secrets in it,
    /// such as the manifest that Helm is to apply.
    pub fn unmasked(&self, data: &[u8]) -> Result<()> {
        unless_pipe_is_closed(io::stdout().write_all(data).and_then(|()| io::stdout().flush()))
    }

    /// Prints masked text to standard error, and ignores a failure to do so.
    pub fn to_stderr(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        let _ = self.deliver(anstream::stderr().lock(), write);
    }

    /// Prints the lines that say what an upgrade does. They go to standard error, or to standard output if
    /// `logs_to_stdout` is set, since helmfile shows only the standard output of an upgrade that succeeds.
    pub fn to_log(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        if self.logs_to_stdout.get() {
            let _ = self.deliver(anstream::stdout().lock(), write);
        } else {
            self.to_stderr(write);
        }
    }

    /// Prints `lead: message` to standard error, with the masks for errors, which hide more than those for reports.
    pub fn say(&self, lead: &str, message: &str) {
        self.say_as_it_is(lead, &self.masked(message));
    }

    /// Prints `lead: message` to standard error without the masks for errors, which would hide names in it. This is for
    /// a message that the plugin has composed from masked parts.
    pub fn say_as_it_is(&self, lead: &str, message: &str) {
        let lines: Vec<String> = message.lines().map(printable).collect();
        self.to_stderr(|out| writeln!(out, "{lead}: {}", lines.join("\n")));
    }

    /// Prints a masked warning to standard error.
    pub fn warn(&self, message: &str) {
        self.say("nochange: warning", message);
    }

    /// Appends the report of a check to the report file, if there is one.
    pub fn append_report(&self, file: &ReportFile, report: &Report) {
        self.append_within(file, report, &|room, out| comment::entry(report, false, room, out));
    }

    /// Appends an entry for a command that failed before it had a report. Its verdict is real, so that no reader takes
    /// it for a skip.
    pub fn append_error(&self, file: &ReportFile, release: &str, namespace: &str, error: &anyhow::Error) {
        if !self.has_reported.get() {
            let message = self.masked(&format!("{error:#}"));
            let assessment = Assessment::unverified(release, namespace, message.clone());
            let mut report = self.report(&assessment, false);
            report.error = Some(message);
            self.append_report(file, &report);
        }
    }

    /// Appends a report of `history` or `lint` to the report file, if there is one.
    pub fn append(&self, file: &ReportFile, report: &impl Serialize, markdown: WriteFn) {
        self.append_within(file, report, &|_, out| markdown(out));
    }

    /// Appends the report to a file that many runs may share. A failure must not cost the verdict, so it only warns.
    /// `markdown` is told how many bytes the file has left.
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
        let most_bytes = if is_job_summary { MOST_JOB_SUMMARY_BYTES } else { comment::MOST_BYTES };
        let entry = |used_bytes: u64| {
            let mut entry = Vec::new();
            self.deliver(&mut entry, |out| {
                if is_markdown {
                    markdown(most_bytes.saturating_sub(used_bytes as usize), out)
                } else {
                    serde_json::to_writer(&mut *out, report).map_err(io::Error::from).and_then(|()| writeln!(out))
                }
            })?;
            anyhow::Ok(entry)
        };
        let append = || {
            if file.is_stdout() {
                return self.unmasked(&entry(0)?);
            }
            let mut file = fs::File::options().create(true).append(true).open(path)?;
            // Where there are no locks, one write in append mode is the next best thing.
            let _ = file.lock();
            anyhow::Ok(file.write_all(&entry(file.metadata()?.len())?)?)
        };
        if let Err(error) = append() {
            self.warn(&format!("cannot write the report to {}: {error}", path.display()));
        }
    }
}

/// Returns the same items, and shows a progress bar while they are used if standard error is a terminal.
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
