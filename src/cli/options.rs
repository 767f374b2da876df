//! This module defines the plugin's own flags that several commands share. Each has a variable too, for callers that
//! can add no flag.
//!
//! The flags yield a `Policy`, which says what counts as a real change, and an `Intent`, which says what an upgrade
//! keeps. To "hold" a workload is to keep its deployed pod template, so that its pods do not restart needlessly.

use std::any::TypeId;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args};

use super::addresses::{self, TargetRelease};
use super::files::read_text;
use super::output::ReportFile;
use super::reviewed::Review;
use crate::gather::{RenderMode, Request};
use crate::helm::line::CommandLine;
use crate::manifest::Address;
use crate::plan::Intent;
use crate::random_values::Keep;
use crate::report::{ALLOW_VARIABLE, RENEW_VARIABLE};
use crate::verdict::facts::{OptionalPart, Policy, StoredValues, Strictness};
use crate::verdict::rules_file::Rules;

const DEFAULT_RULES: &str = ".nochange.yaml";
/// The heading in `--help` for the flags that few people need.
const RARE: &str = "Further options";
const MAX_RULES_BYTES: u64 = 1 << 20;

/// The flag `--rules`, which names the user's rules file.
#[derive(Args)]
pub struct RulesFile {
    /// The rules file [default: .nochange.yaml, if there is one]
    #[arg(long, env = "HELM_NOCHANGE_RULES", value_name = "FILE", display_order = 1)]
    rules: Option<PathBuf>,
}

/// The flags that say how differences are judged and reported.
#[derive(Args)]
pub struct JudgingFlags {
    /// Count every difference as real
    #[arg(long, env = "HELM_NOCHANGE_STRICT", help_heading = RARE)]
    pub strict: bool,
    #[command(flatten)]
    pub rules: RulesFile,
    #[command(flatten)]
    pub report: ReportFile,
    /// Show the data of Secrets, and the text behind checksums
    #[arg(long, env = "HELM_NOCHANGE_SHOW_SECRETS", help_heading = RARE)]
    pub show_secrets: bool,
}

/// The flag `--render`, which chooses the Helm command that renders the chart.
#[derive(Args)]
pub struct RenderingFlags {
    /// Render with a server-side dry run of the upgrade, or with `helm template`
    #[arg(long, env = "HELM_NOCHANGE_RENDER", value_enum, default_value = "upgrade", help_heading = RARE)]
    pub render: RenderMode,
}

/// The plugin's own flags for `upgrade`, which `check` and `explain` take too.
#[derive(Args)]
pub struct UpgradingFlags {
    #[command(flatten)]
    pub judging: JudgingFlags,
    /// Do not compare the live objects with the deployed manifest
    #[arg(long, env = "HELM_NOCHANGE_NO_DRIFT", help_heading = RARE)]
    no_drift: bool,
    #[command(flatten)]
    pub editing: EditingFlags,
    #[command(flatten)]
    rendering: RenderingFlags,
}

/// The flags that say what an upgrade keeps, what it may lose, and which review it has to match.
#[derive(Args)]
pub struct EditingFlags {
    /// Keep generated credentials, avoid needless restarts, and stop before a loss [default: true]; `false` is a plain upgrade, and `required` renews no certificate unasked
    #[arg(long, env = "HELM_NOCHANGE_KEEP", value_name = "MODE", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = keep_mode, display_order = 0)]
    keep: Option<Keep>,
    /// Replace these generated credentials, and keep the others [env: HELM_NOCHANGE_RENEW, as RELEASE=KIND/NAME[:KEY]]
    #[arg(long, value_name = "KIND/NAME[:KEY]", display_order = 0)]
    renew: Vec<Address>,
    /// Go on although the upgrade loses this object or key, or the API server would refuse it [env: HELM_NOCHANGE_ALLOW, likewise]
    #[arg(long, value_name = "KIND/NAME[:KEY]", display_order = 0)]
    allow: Vec<Address>,
    /// With --keep=false, still keep the pod templates that differ only by version labels and checksums
    #[arg(long, env = "HELM_NOCHANGE_HOLD", help_heading = RARE)]
    hold: bool,
    /// Run a spurious upgrade if its chart or values are not those on record, with no restart and no hook
    #[arg(long, env = "HELM_NOCHANGE_RECORD", help_heading = RARE)]
    record: bool,
    #[command(flatten)]
    pub review: Review,
}

/// Parses the value of `--keep`.
fn keep_mode(text: &str) -> Result<Keep, &'static str> {
    Ok(match text.to_lowercase().as_str() {
        "required" => Keep::Required,
        "true" | "t" | "1" | "yes" | "y" | "on" => Keep::On,
        "false" | "f" | "0" | "no" | "n" | "off" => Keep::Off,
        _ => return Err("it takes true, false or required"),
    })
}

impl EditingFlags {
    /// Adds the entries of the variables for `--renew` and `--allow`, and reads the file of `--reviewed`. Call it once,
    /// before the flags are used.
    pub fn complete(&mut self, subject: &TargetRelease) -> Result<()> {
        addresses::add_from(RENEW_VARIABLE, "--renew", subject, &mut self.renew)?;
        addresses::add_from(ALLOW_VARIABLE, "--allow", subject, &mut self.allow)?;
        self.review.load()
    }

    /// Returns what the user wants of the upgrade. Keeping is on unless `--keep=false` turns it off.
    pub fn intent(&self, report: &ReportFile) -> Intent {
        let is_reviewed = self.review.is_given();
        // `--renew` keeps every credential that it does not name, so it overrides `--keep=false`.
        let keep = self.keep.filter(|keep| *keep != Keep::Off || self.renew.is_empty()).unwrap_or(Keep::On);
        let (renew, allow) = (self.renew.clone(), self.allow.clone());
        Intent {
            hold: self.hold,
            keep,
            renew,
            allow,
            record: self.record,
            is_reviewed,
            shows_drift: is_reviewed || report.path().is_some(),
            writes_report: report.path().is_some(),
            ..Intent::default()
        }
    }

    /// Tells whether the user has turned keeping on with `--keep` or its variable, and has not merely left the default.
    pub fn asks_for_keeping(&self) -> bool {
        self.keep.is_some_and(|keep| keep != Keep::Off)
    }

    /// Tells whether the user has accepted what a plain upgrade loses.
    pub fn declines_keeping(&self) -> bool {
        self.keep == Some(Keep::Off)
    }
}

impl UpgradingFlags {
    /// Returns the policy to judge by, which leaves drift out under `--no-drift`.
    pub fn policy(&self) -> Result<Policy> {
        Ok(Policy { left_out: Vec::from_iter(self.no_drift.then_some(OptionalPart::Drift)), ..self.judging.policy()? })
    }

    /// Returns the request to check the upgrade on `line` with these flags.
    pub fn request<'a>(&self, line: &'a CommandLine, policy: Policy) -> Request<'a> {
        Request::new(line, policy, StoredValues::CountUnlessReset, self.rendering.render, self.intent())
    }

    /// Returns what the user wants of the upgrade, as the flags for editing and `--report` say.
    pub fn intent(&self) -> Intent {
        self.editing.intent(&self.judging.report)
    }
}

impl JudgingFlags {
    /// Returns the policy that `--strict` and the rules file give. Fails if that file cannot be used.
    pub fn policy(&self) -> Result<Policy> {
        self.rules.policy(if self.strict { Strictness::Strict } else { Strictness::Excusing })
    }
}

impl RulesFile {
    /// Reads the rules file, and returns a policy with its rules that leaves no part of the release out.
    pub fn policy(&self, strictness: Strictness) -> Result<Policy> {
        Ok(Policy { rules: self.load()?.into(), strictness, left_out: Vec::new() })
    }

    /// Reads the file that `--rules` names, or else `.nochange.yaml`. With neither, there are no rules.
    fn load(&self) -> Result<Rules> {
        let path = match &self.rules {
            Some(path) => path,
            None if fs::symlink_metadata(DEFAULT_RULES).is_ok() => Path::new(DEFAULT_RULES),
            None => return Ok(Rules::default()),
        };
        let read = || Ok(Rules::parse(&path.to_string_lossy(), &read_text(fs::File::open(path)?, MAX_RULES_BYTES)?)?);
        read().map_err(|error: anyhow::Error| error.context(format!("cannot use the rules file {}", path.display())))
    }
}

/// Makes the flags of a command and its subcommands behave as Helm's do: a switch takes `=true` or `=false`, the last
/// use of a flag wins, and an empty variable counts as unset.
pub fn in_helms_style(command: clap::Command) -> clap::Command {
    let restyle = |mut arg: clap::Arg| {
        if arg.get_env().is_some_and(|name| env::var_os(name).is_some_and(|value| value.is_empty())) {
            arg = arg.env(None);
        }
        if matches!(arg.get_action(), ArgAction::SetTrue) {
            arg = arg.action(ArgAction::Set).required(false).default_value("false").hide_default_value(true);
            arg = arg.value_parser(clap::value_parser!(bool));
        }
        if arg.get_value_parser().type_id() == TypeId::of::<bool>() {
            arg = arg.num_args(0..=1).require_equals(true).default_missing_value("true").value_name("BOOL");
            arg = arg.value_parser(BoolishValueParser::new()).hide_possible_values(true);
        }
        arg.hide_env_values(true)
    };
    command.args_override_self(true).mut_args(restyle).mut_subcommands(in_helms_style)
}
