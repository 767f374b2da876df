//! A finished command, and what a test demands of it.

use std::io::{self, Write};
use std::process::{self, Command};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use base64::prelude::*;
use serde_json::Value;

pub struct Run {
    command: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Unless the result is dropped in time. A command that hangs would otherwise hold the run up for ever, and unnamed.
fn end_tests_if_stuck(command: String) -> Sender<()> {
    let (watch, ended) = mpsc::channel();
    thread::spawn(move || {
        if ended.recv_timeout(Duration::from_secs(600)) == Err(RecvTimeoutError::Timeout) {
            // The harness would capture `eprintln!`, and never show it.
            let _ = writeln!(io::stderr(), "{command} has not ended after ten minutes");
            process::exit(1);
        }
    });
    watch
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let words = format!("{:?}", command.get_args().collect::<Vec<_>>());
        let _watch = end_tests_if_stuck(words.clone());
        let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { command: words, code: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    fn demand(self, holds: bool, what: &str) -> Self {
        let Self { command, code, stdout, stderr } = &self;
        assert!(holds, "expected {what}\n{command} ended with {code:?}\n--- stdout\n{stdout}\n--- stderr\n{stderr}");
        self
    }

    fn holds(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let holds = self.code == Some(code);
        self.demand(holds, &format!("exit code {code}"))
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let holds = self.holds(text);
        self.demand(holds, &format!("the words {text:?}"))
    }

    /// Neither as it is nor in base64.
    #[track_caller]
    pub fn hides(self, text: &str) -> Self {
        let holds = !self.holds(text) && !self.holds(&BASE64_STANDARD.encode(text));
        self.demand(holds, &format!("no sign of {text:?}"))
    }

    /// For the plugin's own words. They must still stand in its source, or this could never fail.
    #[track_caller]
    #[allow(dead_code, reason = "only the end-to-end tests use it")]
    pub fn does_not_say(self, words: &str) -> Self {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
        let is_known = Command::new("grep").args(["-rqF", "--", words, source]).status().unwrap().success();
        assert!(is_known, "the plugin never says {words:?}");
        self.hides(words)
    }

    #[track_caller]
    pub fn prints(self, stdout: &str) -> Self {
        let holds = self.stdout == stdout;
        self.demand(holds, &format!("the output {stdout:?}"))
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON in\n{}\n{}", self.stdout, self.stderr))
    }

    /// The first finding of a JSON report whose path ends with `path`.
    #[track_caller]
    pub fn finding(&self, path: &str) -> Value {
        let findings = self.json()["findings"].as_array().unwrap().clone();
        let found = findings.into_iter().find(|finding| finding["path"].as_str().unwrap().ends_with(path));
        found.unwrap_or_else(|| panic!("no finding at {path} in {}", self.stdout))
    }
}
