//! The command line: parse, run one command, and name the exit code.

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
use addresses::Subject;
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
    Upgrade(options::Upgrading),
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
    Diff(diff::Command),
    /// Set helmfile up to run through the plugin, and manage the plugin named `diff`
    #[command(subcommand)]
    Shim(shim::Command),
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
        settings = post_render::named_cluster(settings, &line)?;
    }
    console.learn(|masker| inputs::teach_connection(masker, &settings));
    let (context, cluster) = crate::cluster::context_and_host(&settings);
    let is_under_helmfile = is_wrapped || diff::is_run_by_shim();
    console.target.replace(crate::report::ClusterTarget { context, cluster, is_under_helmfile });
    interrupt::watch()?;
    // The post-renderer still needs its plan if the run that wrote it has been killed.
    if !matches!(&cli.command, Command::PostRender(_)) {
        interrupt::remove_abandoned();
    }
    let subject = cli.command.subject(&line);
    let mut completed = Ok(());
    if let Some((editing, (file, release))) = cli.command.editing().zip(subject.as_ref()) {
        editing.review.ensure_apart_from(file)?;
        completed =
            editing.complete(&Subject { release, namespace: &crate::cluster::namespace(&settings), is_wrapped });
    }
    let result =
        completed.and_then(|()| panics::as_errors(|| run_command(console, cli.command, line, settings.clone())));
    if let (Err(error), Some((file, release))) = (&result, subject) {
        console.append_error(&file, &release, &crate::cluster::namespace(&settings), error);
    }
    result
}

impl Command {
    fn editing(&mut self) -> Option<&mut options::Editing> {
        match self {
            Self::Upgrade(options) => Some(&mut options.editing),
            Self::Check(args) | Self::Explain(explain::Args { check: args, .. }) => Some(&mut args.upgrading.editing),
            Self::Diff(diff::Command::Upgrade(args)) => Some(&mut args.editing),
            _ => None,
        }
    }

    /// For a command that judges an upgrade: where its report goes, and the release's name.
    fn subject(&self, line: &CommandLine) -> Option<(ReportFile, String)> {
        let named = || line.names(2).first().copied().unwrap_or_default().to_owned();
        match self {
            Self::Upgrade(options) => Some((options.judging.report.clone(), named())),
            Self::Check(args) | Self::Explain(explain::Args { check: args, .. }) => {
                Some((args.upgrading.judging.report.clone(), named()))
            }
            Self::Diff(diff::Command::Upgrade(args)) => {
                Some((args.showing.judging.report.clone(), args.release.clone()))
            }
            Self::PostRender(args) => {
                Some((args.report.clone(), args.release.clone()?)).filter(|(file, _)| !file.is_stdout())
            }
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

fn definition() -> clap::Command {
    options::in_helms_style(Cli::command())
}

/// The value of one of these may look like a flag of Helm's, as a pattern that starts with `-n` does.
const OWN_WITH_VALUE: [&str; 12] = [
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

/// Splits our own flags from Helm's. For a command that runs a chart, every unknown word is Helm's.
fn parse(console: &Console, words: &[String]) -> Result<(Cli, CommandLine)> {
    let definition = definition();
    let mut line = CommandLine::parse(words, &OWN_WITH_VALUE);
    let name = line.take_first_name();
    if !line.is_on("help") {
        line.take(&["help"]);
    }
    output::follow_helms_colour(line.clone().take_colour().as_deref());
    let runs_a_chart =
        name.as_deref().is_some_and(|name| matches!(name, "upgrade" | "check" | "explain" | "pin" | "lint"));
    let own = match name.as_ref().and_then(|name| definition.find_subcommand(name)).filter(|_| runs_a_chart) {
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
