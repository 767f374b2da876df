//! This module is the command line. It parses the arguments, runs one command, and returns the exit code.
//!
//! Each command has a file or folder of its name: `upgrade`, `check`, `explain`, `pin`, `history`, `compare`, `lint`,
//! `report`, `diff`, `shim` and `post_render`. `wrapper` lets the program run in Helm's place. The commands share
//! these:
//!
//! - `options`, `addresses` and `reviewed` define the plugin's own flags and variables.
//! - `files` and `lines` read the files that the user names.
//! - `output` prints all text with its secrets masked, and `inputs` finds the secrets in a command's inputs.
//! - `exit` and `panics` decide how a run ends.

mod addresses;
mod check;
mod compare;
mod diff;
mod exit;
mod explain;
mod files;
mod history;
mod inputs;
mod lines;
mod lint;
mod options;
mod output;
mod panics;
mod pin;
mod post_render;
mod report;
mod reviewed;
mod shim;
mod upgrade;
mod wrapper;

use std::ffi::OsString;

use anstream::ColorChoice;
use anyhow::{Result, anyhow};
use clap::{CommandFactory, Parser, Subcommand};

use crate::helm::line::CommandLine;
use crate::interrupt;
use crate::settings::Settings;
use addresses::TargetRelease;
use exit::{ERROR, SUCCESS};
use output::{Console, ReportFile};

/// Tell real Helm upgrades from spurious ones, and skip the spurious
#[derive(Parser)]
#[command(name = "helm nochange", bin_name = "helm nochange", version, arg_required_else_help = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  helm nochange upgrade --install web ./chart -f prod.yaml   upgrade only if it matters, and keep passwords
  helm nochange check web ./chart -f prod.yaml               exit 0 to skip, 2 to upgrade
  helm nochange explain web ./chart -f prod.yaml             why does this keep upgrading?
  helm nochange history web                                  which past upgrades changed nothing?
  eval \"$(helm nochange shim env)\"                           run helmfile through the plugin";

#[derive(Subcommand)]
enum Command {
    /// Run `helm upgrade`, unless it would change nothing that matters
    #[command(override_usage = "helm nochange upgrade RELEASE CHART [helm upgrade flags] [OPTIONS]", after_help = upgrade::HELP)]
    Upgrade(options::UpgradingFlags),
    /// Give the verdict on an upgrade, and write nothing
    #[command(override_usage = "helm nochange check RELEASE CHART [helm upgrade flags] [OPTIONS]", after_help = check::HELP)]
    Check(check::Args),
    /// Say why each field differs, and how to stop that
    #[command(
        override_usage = "helm nochange explain RELEASE CHART [helm upgrade flags] [OPTIONS]\n       helm nochange explain RELEASE [--revision N] [OPTIONS]",
        after_help = explain::HELP
    )]
    Explain(explain::Args),
    /// Write the values under which the chart renders its generated passwords and certificates as deployed
    #[command(override_usage = "helm nochange pin RELEASE CHART --to FILE [helm upgrade flags] [OPTIONS]", after_help = pin::HELP)]
    Pin(pin::Args),
    /// Give a verdict on each stored revision of a release, or a row for each release
    #[command(after_help = history::HELP)]
    History(history::Args),
    /// Compare two manifest files, with no Helm and no cluster
    #[command(after_help = compare::HELP)]
    Compare(compare::Args),
    /// Find what makes a chart change needlessly, with no cluster
    #[command(override_usage = "helm nochange lint CHART [helm template flags] [OPTIONS]", after_help = lint::HELP)]
    Lint(lint::Args),
    /// Turn the lines that --report collected into one Markdown comment for a pull request
    #[command(after_help = report::HELP)]
    Report(report::Args),
    /// helm-diff's interface, with this plugin's verdict
    #[command(subcommand, after_help = diff::HELP)]
    Diff(diff::DiffCommand),
    /// Set helmfile up to run through the plugin, and manage the plugin named `diff`
    #[command(subcommand)]
    Shim(shim::ShimCommand),
    /// Keep generated values and avoid needless restarts, as the post-renderer of Terraform, Pulumi or Ansible
    #[command(override_usage = "helm-nochange post-render --release NAME --namespace NAMESPACE --kubeconfig FILE [OPTIONS]", after_help = post_render::HELP)]
    PostRender(post_render::Args),
}

/// Runs the program, and returns its exit code.
pub fn run(args: Vec<OsString>) -> u8 {
    let console = &Console::default();
    let result = panics::as_errors(|| dispatch(console, &args));
    interrupt::clean_up();
    result.unwrap_or_else(|error| match error.downcast_ref::<clap::Error>() {
        Some(usage) if usage.use_stderr() => {
            console.to_stderr(|out| out.write_all(console.masked(&usage.to_string()).as_bytes()));
            ERROR
        }
        Some(help) => console
            .coloured(ColorChoice::Auto, |out| write!(out, "{}", help.render().ansi()))
            .map_or(ERROR, |()| SUCCESS),
        None if error.is::<exit::Stop>() => {
            console.say_as_it_is("Error", &error.to_string());
            ERROR
        }
        None => {
            console.say("Error", &format!("{error:#}"));
            ERROR
        }
    })
}

/// Parses the arguments, sets up the settings, the masks and the signal handlers, and runs the command.
fn dispatch(console: &Console, args: &[OsString]) -> Result<u8> {
    let Some((program, args)) = args.split_first() else { return Ok(ERROR) };
    let is_wrapped = wrapper::is_called_as_helm(program);
    if is_wrapped {
        wrapper::pass_on_unless_ours(args)?;
    }
    let words = args.iter().map(|arg| arg.clone().into_string()).collect::<Result<Vec<_>, _>>();
    let (mut cli, line) = parse(console, &words.map_err(|_| anyhow!("an argument is not UTF-8"))?)?;
    let mut settings = Settings::resolve(|name| line.typed(name))?;
    if matches!(&cli.command, Command::PostRender(args) if args.release.is_some()) {
        settings = post_render::require_named_cluster(settings, &line)?;
    }
    console.learn(|masker| inputs::teach_connection(masker, &settings));
    let (context, cluster) = crate::cluster::context_and_host(&settings);
    let is_under_helmfile = is_wrapped || diff::is_run_by_shim();
    console.target.replace(crate::report::ClusterTarget { context, cluster, is_under_helmfile });
    interrupt::watch()?;
    // The post-renderer removes no abandoned folder: it still needs its plan if the run that wrote it has been killed.
    if !matches!(&cli.command, Command::PostRender(_)) {
        interrupt::remove_abandoned();
    }
    let report_and_release = cli.command.report_and_release(&line);
    // An error from here on is also written to the report file, so it is not returned at once.
    let mut completed = Ok(());
    if let Some((editing, (file, release))) = cli.command.editing().zip(report_and_release.as_ref()) {
        editing.review.ensure_apart_from(file)?;
        completed =
            editing.complete(&TargetRelease { release, namespace: &crate::cluster::namespace(&settings), is_wrapped });
    }
    let result =
        completed.and_then(|()| panics::as_errors(|| run_command(console, cli.command, line, settings.clone())));
    if let (Err(error), Some((file, release))) = (&result, report_and_release) {
        console.append_error(&file, &release, &crate::cluster::namespace(&settings), error);
    }
    result
}

impl Command {
    /// Returns the flags that say how an upgrade is edited, if the command has them.
    fn editing(&mut self) -> Option<&mut options::EditingFlags> {
        match self {
            Self::Upgrade(options) => Some(&mut options.editing),
            Self::Check(args) | Self::Explain(explain::Args { check: args, .. }) => Some(&mut args.upgrading.editing),
            Self::Diff(diff::DiffCommand::Upgrade(args)) => Some(&mut args.editing),
            _ => None,
        }
    }

    /// Returns where the command's report goes, and the release's name. Returns `None` unless the command judges an
    /// upgrade. An error is reported there too.
    fn report_and_release(&self, line: &CommandLine) -> Option<(ReportFile, String)> {
        let release_name = || line.names(2).first().copied().unwrap_or_default().to_owned();
        match self {
            Self::Upgrade(options) => Some((options.judging.report.clone(), release_name())),
            Self::Check(args) | Self::Explain(explain::Args { check: args, .. }) => {
                Some((args.upgrading.judging.report.clone(), release_name()))
            }
            Self::Diff(diff::DiffCommand::Upgrade(args)) => {
                Some((args.showing.judging.report.clone(), args.release.clone()))
            }
            Self::PostRender(args) if !args.report.is_stdout() => Some((args.report.clone(), args.release.clone()?)),
            _ => None,
        }
    }
}

fn run_command(console: &Console, command: Command, line: CommandLine, settings: Settings) -> Result<u8> {
    match command {
        Command::Upgrade(options) => upgrade::run(console, &options, line, settings),
        Command::Check(args) => check::run(console, &args, line, settings),
        Command::Explain(args) => explain::run(console, &args, line, settings),
        Command::Pin(args) => pin::run(console, &args, line, settings),
        Command::History(args) => history::run(console, &args, settings),
        Command::Compare(args) => compare::run(console, &args, &settings),
        Command::Lint(args) => lint::run(console, &args, line, settings),
        Command::Report(args) => report::run(console, &args),
        Command::Diff(command) => diff::run(console, command, settings),
        Command::Shim(command) => shim::run(console, &command, settings),
        Command::PostRender(args) => post_render::run(console, &args, settings),
    }
}

/// Returns clap's definition of all commands, with flags that behave as Helm's do.
fn definition() -> clap::Command {
    options::in_helms_style(Cli::command())
}

/// The plugin's own flags that take a value. The splitter has to know them, because such a value may look like a flag
/// of Helm's, as a pattern that starts with `-n` does.
const OWN_FLAGS_WITH_VALUE: [&str; 12] = [
    "note",
    "renew",
    "allow",
    "to",
    "for",
    "rules",
    "render",
    "report",
    "reviewed",
    "revision",
    "suppress",
    "suppress-output-line-regex",
];

/// Splits the plugin's own flags from Helm's, and returns the parsed command with the words that are left for Helm.
///
/// For a command that renders a chart with Helm's flags, every unknown word is Helm's. For the other commands, only
/// Helm's global flags are.
fn parse(console: &Console, words: &[String]) -> Result<(Cli, CommandLine)> {
    let definition = definition();
    let mut line = CommandLine::parse(words, &OWN_FLAGS_WITH_VALUE);
    let name = line.take_first_name();
    if !line.is_on("help") {
        line.take(&["help"]);
    }
    output::follow_helms_colour(line.clone().take_colour().as_deref());
    let chart_command = match name.as_deref() {
        Some(name @ ("upgrade" | "check" | "explain" | "pin" | "lint")) => definition.find_subcommand(name),
        _ => None,
    };
    let own = match chart_command {
        Some(command) => {
            line.take(&command.get_arguments().filter_map(|arg| arg.get_long()).chain(["help"]).collect::<Vec<_>>())
        }
        None => {
            line.take_colour();
            let global = line.take(&Settings::flag_names());
            std::mem::replace(&mut line, global)
        }
    };
    let mut own: Vec<String> = ["helm nochange".to_owned()].into_iter().chain(name.clone()).chain(own.args()).collect();
    let cli = match name.as_deref() {
        Some("diff") => diff::parse(console, &definition, &mut own, |words| parse_own(&definition, words)),
        _ => parse_own(&definition, &own),
    };
    Ok((cli?, line))
}

fn parse_own(definition: &clap::Command, words: &[String]) -> Result<Cli, clap::Error> {
    clap::FromArgMatches::from_arg_matches(&definition.clone().try_get_matches_from(words)?)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn completion(command: &clap::Command, name: &str) -> Value {
        let flags = command.get_arguments().filter(|arg| !arg.is_hide_set()).filter_map(|arg| arg.get_long());
        let commands = command.get_subcommands().filter(|command| !command.is_hide_set());
        let mut entry = json!({"name": name});
        let lists = [
            ("flags", Vec::from_iter(flags.map(Value::from))),
            ("commands", commands.map(|command| completion(command, command.get_name())).collect()),
        ];
        for (key, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            entry[key] = list.into();
        }
        entry
    }

    #[test]
    fn completion_names_every_command_and_flag() {
        let expected = completion(&super::definition(), "nochange");
        let shipped = crate::manifest::yaml::parse(include_str!("../../completion.yaml")).unwrap();
        assert!(shipped == expected, "completion.yaml should be:\n{}", crate::manifest::emit::to_yaml(&expected));
    }

    #[test]
    fn the_definition_is_sound() {
        super::definition().debug_assert();
    }

    #[test]
    fn the_plugin_has_the_crates_version() {
        let plugin = crate::manifest::yaml::parse(include_str!("../../plugin.yaml")).unwrap();
        assert_eq!(plugin["version"], env!("CARGO_PKG_VERSION"));
    }
}
