//! This module defines helm-diff's flags and variables, and turns them into the plugin's options and Helm's command
//! line.

use std::path::PathBuf;
use std::{env, fs};

use anstream::ColorChoice;
use anyhow::{Context, Result};
use clap::Args;
use regex::Regex;

use crate::cli::files::read_text;
use crate::cli::options::{EditingFlags, JudgingFlags, RenderingFlags};
use crate::helm::line::{CommandLine, Flag};
use crate::plan::Intent;
use crate::report::helm_diff::{Layout, Options};
use crate::settings::is_true;
use crate::verdict::facts::{OptionalPart, Policy};

/// Tells whether one of helm-diff's switches in the environment is on. That is so only if it is exactly `true`.
pub fn is_set(variable: &str) -> bool {
    env::var(variable).is_ok_and(|value| value == "true")
}

/// The flags that every comparison takes, which say what counts and how it is shown.
#[derive(Args)]
pub struct ShowingFlags {
    /// Exit 2 if there is a real change
    #[arg(long)]
    pub detailed_exitcode: bool,
    /// Compare test hooks too
    #[arg(long)]
    include_tests: bool,
    /// Show objects with sorted keys and plain quoting [env: HELM_DIFF_NORMALIZE_MANIFESTS]
    #[arg(long)]
    normalize_manifests: Option<bool>,
    /// Colour the output [env: HELM_DIFF_COLOR]
    #[arg(long)]
    color: Option<bool>,
    /// Do not colour the output
    #[arg(long)]
    no_color: bool,
    /// Lines to show around each change; -1 shows whole objects
    #[arg(short = 'C', long, env = "HELM_DIFF_OUTPUT_CONTEXT", default_value_t = -1, allow_negative_numbers = true, value_name = "N")]
    context: i64,
    /// diff, simple, json, structured, template (with HELM_DIFF_TPL) or dyff
    #[arg(long, env = "HELM_DIFF_OUTPUT", default_value = "diff", value_name = "FORMAT")]
    output: String,
    /// Show that a Secret changes, but not how
    #[arg(short = 'q', long)]
    suppress_secrets: bool,
    /// Show that objects of this kind change, but not how
    #[arg(long, value_name = "KIND")]
    suppress: Vec<String>,
    /// Show the data of Secrets, decoded
    #[arg(long)]
    show_secrets_decoded: bool,
    /// Leave carriage returns out of the lines that are shown
    #[arg(long)]
    strip_trailing_cr: bool,
    /// Show a removal and an addition as one change if less than this share of lines differs
    #[arg(short = 'D', long, default_value_t = 0.0, value_name = "RATIO")]
    find_renames: f32,
    /// Leave out lines that match
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, value_parser = super::go_regex::parse)]
    suppress_output_line_regex: Vec<Regex>,
    #[command(flatten)]
    pub judging: JudgingFlags,
}

impl ShowingFlags {
    /// Returns the policy to judge by. Like helm-diff, it leaves out test hooks and objects that stay in the cluster,
    /// unless `--include-tests` or `--strict` asks for them. It leaves out the parts in `also_left_out` too.
    pub fn policy(&self, also_left_out: &[Option<OptionalPart>]) -> Result<Policy> {
        let own = [
            (!self.include_tests).then_some(OptionalPart::Tests),
            (!self.judging.strict).then_some(OptionalPart::KeptObjects),
        ];
        Ok(Policy { left_out: own.iter().chain(also_left_out).flatten().copied().collect(), ..self.judging.policy()? })
    }

    /// Tells whether the user has asked to see secrets, as they are stored or decoded.
    pub fn shows_secrets(&self) -> bool {
        self.judging.show_secrets || self.show_secrets_decoded
    }

    /// Returns whether to colour the output. `--color` overrides `--no-color`, and both override `HELM_DIFF_COLOR`.
    pub fn colour(&self) -> ColorChoice {
        let from_variable =
            env::var("HELM_DIFF_COLOR").ok().filter(|value| !value.is_empty()).map(|value| is_true(&value));
        match self.color.or(self.no_color.then_some(false)).or(from_variable) {
            Some(true) => ColorChoice::Always,
            Some(false) => ColorChoice::Never,
            None => ColorChoice::Auto,
        }
    }

    /// Returns the options for writing the diff. An unknown `--output` gives the ordinary diff. Fails if the template
    /// that `HELM_DIFF_TPL` names is needed and cannot be read.
    pub fn options(&self) -> Result<Options> {
        let template = env::var_os("HELM_DIFF_TPL").filter(|path| !path.is_empty()).map(PathBuf::from);
        let format = match (self.output.as_str(), template) {
            ("simple", _) => Layout::Simple,
            ("structured", _) => Layout::Structured,
            ("dyff", _) => Layout::Fields,
            ("json", _) | ("template", None) => Layout::Json,
            ("template", Some(path)) => {
                let source = fs::File::open(&path).map_err(Into::into).and_then(|file| read_text(file, 1 << 20));
                Layout::Template(source.with_context(|| format!("cannot read HELM_DIFF_TPL, {}", path.display()))?)
            }
            _ => Layout::Diff,
        };
        let mut suppressed_kinds = self.suppress.clone();
        if self.suppress_secrets {
            suppressed_kinds.push("Secret".into());
        }
        Ok(Options {
            format,
            context: self.context.try_into().ok(),
            suppressed_kinds,
            suppressed_lines: self.suppress_output_line_regex.clone(),
            decodes_secrets: self.show_secrets_decoded,
            normalize: self.normalize_manifests.unwrap_or_else(|| is_set("HELM_DIFF_NORMALIZE_MANIFESTS")),
            keeps_cr: !self.strip_trailing_cr,
            strict: self.judging.strict,
            renames: self.find_renames,
        })
    }
}

/// The flags that `diff upgrade` and `diff local` hand to Helm.
#[derive(Args)]
#[command(next_help_heading = "Passed to Helm")]
pub struct TemplatingFlags {
    #[arg(short = 'f', long, value_name = "FILE", allow_hyphen_values = true)]
    values: Vec<String>,
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[arg(long, value_name = "KEY=VALUE")]
    set_string: Vec<String>,
    #[arg(long, value_name = "KEY=FILE")]
    set_file: Vec<String>,
    #[arg(long, value_name = "KEY=JSON")]
    set_json: Vec<String>,
    #[arg(long, value_name = "KEY=VALUE")]
    set_literal: Vec<String>,
    #[arg(long)]
    post_renderer: Option<String>,
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    post_renderer_args: Vec<String>,
    #[arg(long)]
    enable_dns: bool,
    /// Used only where the render asks no cluster, as with --dry-run=client
    #[arg(long)]
    kube_version: Option<String>,
    /// Used only where the render asks no cluster, as with --dry-run=client
    #[arg(short, long)]
    api_versions: Vec<String>,
}

/// The flags about server-side apply, which only Helm 4 has.
pub const SERVER_SIDE_APPLY_FLAGS: [&str; 2] = ["server-side", "force-conflicts"];
/// The flags that describe a cluster to a render that asks none. `helm upgrade` does not take them.
pub const OFFLINE_ONLY_FLAGS: [&str; 2] = ["kube-version", "api-versions"];

/// Returns `--name=value` for each of the values.
fn words<'a>(name: &'a str, values: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = String> {
    values.into_iter().flat_map(move |value| Flag::with_value(name, value).words)
}

/// Returns `--name` for each switch that is on.
fn switches(all: &[(&str, bool)]) -> impl Iterator<Item = String> {
    all.iter().filter(|(_, on)| *on).map(|(name, _)| format!("--{name}"))
}

impl TemplatingFlags {
    /// Returns Helm's command line with these flags, the words in `more`, the release and the chart.
    ///
    /// Helm merges values by the kind of flag first, so only the order within each kind has to be kept.
    pub fn line(&self, more: Vec<String>, release: &str, chart: &str) -> CommandLine {
        let repeated = [
            ("values", &self.values),
            ("set", &self.set),
            ("set-string", &self.set_string),
            ("set-file", &self.set_file),
            ("set-json", &self.set_json),
            ("set-literal", &self.set_literal),
            ("post-renderer-args", &self.post_renderer_args),
            ("api-versions", &self.api_versions),
        ];
        let mut args: Vec<String> = repeated.into_iter().flat_map(|(name, values)| words(name, values)).collect();
        args.extend(words("post-renderer", &self.post_renderer).chain(words("kube-version", &self.kube_version)));
        args.extend(
            switches(&[("enable-dns", self.enable_dns)]).chain(more).chain(["--", release, chart].map(str::to_owned)),
        );
        CommandLine::parse(&args, &[])
    }
}

/// The two charts and the flags of `diff local`.
#[derive(Args)]
pub struct DiffLocalFlags {
    pub first: String,
    pub second: String,
    /// The release name to render with
    #[arg(long, default_value = "release")]
    pub release: String,
    /// Compare the files under crds/ too
    #[arg(long)]
    pub include_crds: bool,
    #[command(flatten)]
    pub showing: ShowingFlags,
    #[command(flatten)]
    pub templating: TemplatingFlags,
}

/// The release, the chart and the flags of `diff upgrade`.
#[derive(Args)]
pub struct DiffUpgradeFlags {
    pub release: String,
    pub chart: String,
    /// Show a release that is not installed as all added
    #[arg(long)]
    allow_unreleased: bool,
    /// The same as --allow-unreleased
    #[arg(long)]
    install: bool,
    /// Compare no hooks
    #[arg(long)]
    pub no_hooks: bool,
    /// Count drift alone as a change [env: HELM_DIFF_THREE_WAY_MERGE]
    #[arg(long)]
    three_way_merge: Option<bool>,
    /// Do not show the drift that a real upgrade undoes
    #[arg(long, env = "HELM_NOCHANGE_NO_DRIFT")]
    pub no_drift: bool,
    /// Show objects that the release would take over; implies --three-way-merge
    #[arg(long)]
    take_ownership: bool,
    /// Count a change of the stored values, even one that changes no object
    #[arg(long, env = "HELM_NOCHANGE_INCLUDE_VALUES")]
    pub include_values: bool,
    /// Fall back to `helm template` if the cluster lacks a CRD that the chart needs
    #[arg(long)]
    pub disable_validation: bool,
    /// `client` and `true` read nothing from the cluster, and show every object as added
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "client", value_parser = ["client", "server", "true", "false", "none"])]
    dry_run: Option<String>,
    #[arg(long, hide = true)]
    pub include_crds: bool,
    #[command(flatten)]
    pub rendering: RenderingFlags,
    #[command(flatten)]
    pub editing: EditingFlags,
    #[command(flatten)]
    pub showing: ShowingFlags,
    #[command(flatten)]
    templating: TemplatingFlags,
    #[arg(long)]
    version: Option<String>,
    #[arg(long)]
    repo: Option<String>,
    #[arg(long, value_parser = ["true", "false", "auto"])]
    server_side: Option<String>,
    #[arg(long)]
    devel: bool,
    #[arg(long)]
    reset_values: bool,
    #[arg(long)]
    reuse_values: bool,
    #[arg(long)]
    reset_then_reuse_values: bool,
    #[arg(long)]
    insecure_skip_tls_verify: bool,
    #[arg(long)]
    plain_http: bool,
    #[arg(long)]
    skip_schema_validation: bool,
    #[arg(long)]
    disable_openapi_validation: bool,
    #[command(flatten)]
    applying: ApplyingFlags,
}

/// The flags of `helm upgrade` that helm-diff lacks. With them, the preview is of the very upgrade that follows.
#[derive(Args)]
#[command(next_help_heading = "As for `helm upgrade`")]
struct ApplyingFlags {
    #[arg(long)]
    force_conflicts: Option<bool>,
    #[arg(long)]
    force: bool,
    #[arg(long)]
    force_replace: bool,
    #[arg(long)]
    recreate_pods: bool,
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "STRATEGY")]
    wait: Option<String>,
    #[arg(long)]
    wait_for_jobs: bool,
    #[arg(long)]
    atomic: bool,
    #[arg(long)]
    rollback_on_failure: bool,
    #[arg(long)]
    cleanup_on_fail: bool,
    #[arg(long)]
    skip_crds: bool,
    #[arg(long)]
    create_namespace: bool,
    #[arg(long)]
    dependency_update: bool,
    #[arg(short, long, value_name = "KEY=VALUE")]
    labels: Vec<String>,
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
    #[arg(long, value_name = "N")]
    history_max: Option<String>,
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
}

impl ApplyingFlags {
    /// Returns these flags as words for Helm's command line.
    fn words(&self) -> Vec<String> {
        let on = [
            ("force", self.force),
            ("force-replace", self.force_replace),
            ("recreate-pods", self.recreate_pods),
            ("wait", self.wait.as_deref() == Some("true")),
            ("wait-for-jobs", self.wait_for_jobs),
            ("atomic", self.atomic),
            ("rollback-on-failure", self.rollback_on_failure),
            ("cleanup-on-fail", self.cleanup_on_fail),
            ("skip-crds", self.skip_crds),
            ("create-namespace", self.create_namespace),
            ("dependency-update", self.dependency_update),
        ];
        let valued = [
            ("force-conflicts", self.force_conflicts.map(|is_on| is_on.to_string())),
            ("wait", self.wait.clone().filter(|strategy| strategy != "true")),
            ("timeout", self.timeout.clone()),
            ("history-max", self.history_max.clone()),
            ("description", self.description.clone()),
        ];
        let valued = valued.iter().flat_map(|(name, value)| words(name, value));
        switches(&on).chain(valued).chain(words("labels", &self.labels)).collect()
    }
}

impl DiffUpgradeFlags {
    /// Returns what the user wants of the upgrade that follows this diff.
    pub fn intent(&self) -> Intent {
        self.editing.intent(&self.showing.judging.report)
    }

    /// Tells whether `--dry-run` asks for a diff that reads neither the release nor any object.
    pub fn is_client_dry_run(&self) -> bool {
        matches!(self.dry_run.as_deref(), Some("client" | "true"))
    }

    /// Tells whether a release that is not installed is shown as all added. Otherwise it is an error.
    pub fn allows_unreleased(&self) -> bool {
        self.allow_unreleased || self.install
    }

    /// Tells whether drift alone counts as a change. As in helm-diff, it does only if the user asks for that.
    pub fn counts_drift(&self) -> bool {
        self.take_ownership || self.three_way_merge.unwrap_or_else(|| is_set("HELM_DIFF_THREE_WAY_MERGE"))
    }

    /// Returns the command line of the `helm upgrade` that these flags describe. It always has `--install`, so that a
    /// missing release is seen from the records, and need not be guessed from an error's text.
    pub fn line(&self) -> CommandLine {
        let own = [
            ("install", true),
            ("devel", self.devel),
            ("reset-values", self.reset_values),
            ("reuse-values", self.reuse_values),
            ("reset-then-reuse-values", self.reset_then_reuse_values),
            ("insecure-skip-tls-verify", self.insecure_skip_tls_verify),
            ("plain-http", self.plain_http),
            ("skip-schema-validation", self.skip_schema_validation),
            ("disable-openapi-validation", self.disable_openapi_validation),
            ("take-ownership", self.take_ownership),
        ];
        // `auto` is Helm 4's default, and Helm 3 has no such flag.
        let server_side = words("server-side", self.server_side.as_ref().filter(|method| *method != "auto"));
        let more =
            switches(&own).chain(words("version", &self.version)).chain(words("repo", &self.repo)).chain(server_side);
        self.templating.line(more.chain(self.applying.words()).collect(), &self.release, &self.chart)
    }
}
