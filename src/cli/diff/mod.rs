//! `diff`: helm-diff's subcommands, with our judge behind them.

mod flags;
mod go_regex;

use anyhow::{Context, Result, bail, ensure};
use clap::error::{ContextKind, ErrorKind};

use super::{CHANGES, Cli, SUCCESS, check, output};
use crate::gather::{self, Assessment, Purpose, Question, Sources, StoredValues};
use crate::helm::line::Flag;
use crate::helm::render::Renderer;
use crate::helm::settings::Settings;
use crate::report::{Report, Subject, helm_diff, text};
use crate::verdict::Verdict;
use crate::verdict::rules::Rules;
use flags::{Showing, Templating};

/// The release of helm-diff whose interface this is. helmfile gates features on the number.
pub const VERSION: &str = "3.15.11";

pub const HELP: &str = "\
Examples:
  helm nochange diff upgrade web ./chart -f prod.yaml --detailed-exitcode
  helm nochange diff revision web 3 4";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what an upgrade would really change
    Upgrade(Box<flags::Upgrade>),
    /// Compare two stored revisions, or one with the newest
    Revision {
        release: String,
        first: u32,
        second: Option<u32>,
        #[command(flatten)]
        showing: Showing,
    },
    /// Show what a rollback would really change
    Rollback {
        release: String,
        revision: u32,
        #[command(flatten)]
        showing: Showing,
    },
    /// Compare two releases of one chart, each as [NAMESPACE/]NAME
    Release {
        first: String,
        second: String,
        #[command(flatten)]
        showing: Showing,
    },
    /// Compare two charts, with no cluster
    Local(Box<Local>),
    /// Print the version of helm-diff that this stands in for
    Version,
}

#[derive(clap::Args)]
pub struct Local {
    first: String,
    second: String,
    /// The release name to render with
    #[arg(long, default_value = "release")]
    release: String,
    /// Compare the files under crds/ too
    #[arg(long)]
    include_crds: bool,
    #[command(flatten)]
    showing: Showing,
    #[command(flatten)]
    templating: Templating,
}

/// Parses `words`, which start with the program and `diff`, as leniently as helm-diff does.
pub(super) fn parse(definition: &clap::Command, words: &mut Vec<String>) -> Result<Cli, clap::Error> {
    let is_subcommand = |word: &String| {
        word == "help" || definition.find_subcommand("diff").is_some_and(|diff| diff.find_subcommand(word).is_some())
    };
    let is_name = |at: &usize| !words[*at].starts_with('-');
    let may_be_a_value = |at: usize| words[at - 1].starts_with('-') && !words[at - 1].contains('=');
    let first_name = (2..words.len()).filter(is_name).find(|at| is_subcommand(&words[*at]) || !may_be_a_value(*at));
    match first_name {
        Some(at) if is_subcommand(&words[at]) => words[2..=at].rotate_right(1),
        Some(_) => {
            output::warn("`helm diff` without a subcommand is deprecated; use `helm diff upgrade`");
            words.insert(2, "upgrade".into());
        }
        None if words[2..] == ["--version"] => words[2] = "version".into(),
        None => {}
    }
    loop {
        let parsed = super::parse_own(definition, words);
        let error = parsed.as_ref().err().filter(|error| {
            error.kind() == ErrorKind::UnknownArgument && flags::is_set("HELM_DIFF_IGNORE_UNKNOWN_FLAGS")
        });
        let unknown = error
            .and_then(|error| error.get(ContextKind::InvalidArg))
            .map(ToString::to_string)
            .filter(|flag| flag.starts_with('-'));
        let holds = |word: &str, flag: &str| {
            word.split('=').next() == Some(flag) || (flag.len() == 2 && word.starts_with(flag))
        };
        let Some((at, flag)) = unknown.and_then(|flag| Some((words.iter().position(|word| holds(word, &flag))?, flag)))
        else {
            return parsed;
        };
        output::warn(&format!("ignoring the unknown flag {flag}"));
        let takes_next = words.remove(at) == flag && words.get(at).is_some_and(|next| !next.starts_with('-'));
        if takes_next {
            words.remove(at);
        }
    }
}

pub fn run(command: Command, settings: Settings) -> Result<u8> {
    let showing = match &command {
        Command::Version => return output::verbatim(|out| writeln!(out, "{VERSION}")).map(|()| SUCCESS),
        Command::Upgrade(args) => &args.showing,
        Command::Local(args) => &args.showing,
        Command::Revision { showing, .. } | Command::Rollback { showing, .. } | Command::Release { showing, .. } => {
            showing
        }
    };
    let (rules, options) = (showing.judging.rules.load()?, showing.options()?);
    let stored = |release: &str, from: Option<u32>, to: Option<u32>| {
        let sources = Sources::new(settings.clone())?;
        let [from, to] = [from, to].map(|revision| match revision {
            Some(revision) => sources.revision(release, revision),
            None => sources
                .latest(release)?
                .with_context(|| format!("there is no release {release} in the namespace {}", sources.namespace)),
        });
        gather::between_revisions(from?, to?, &rules, showing.scope(false), false)
    };
    let assessment = match &command {
        Command::Upgrade(args) => upgrade(args, &rules, settings.clone())?,
        Command::Local(args) => local(args, &rules, settings.clone())?,
        Command::Revision { release, first, second: Some(second), .. } => {
            stored(release, Some(*first.min(second)), Some(*first.max(second)))?
        }
        Command::Revision { release, first, .. } => stored(release, Some(*first), None)?,
        Command::Rollback { release, revision, .. } => stored(release, None, Some(*revision))?,
        Command::Release { first, second, .. } => match two_releases([first, second], showing, &rules, &settings)? {
            Some(assessment) => assessment,
            None => return Ok(SUCCESS),
        },
        Command::Version => unreachable!("answered above"),
    };

    let subject = if let Command::Upgrade(args) = &command {
        Subject::Upgrade { runs_hooks: !args.no_hooks }
    } else {
        Subject::Manifests
    };
    let report = Report::new(&assessment, subject, showing.shows_secrets());
    output::append_report(showing.judging.report.as_deref(), &report);
    let text = helm_diff::render(&report, &options)?;
    output::coloured(showing.colour(), |out| out.write_all(&text))?;
    match report.verdict {
        Verdict::Spurious => output::to_stderr(|out| text::skipped(&report, out)),
        Verdict::Real if !options.takes_remarks() => output::to_stderr(|out| helm_diff::remarks(&report, out)),
        _ => {}
    }
    // helm-diff never signals changes between one revision and the newest.
    let signals = showing.detailed_exitcode && !matches!(command, Command::Revision { second: None, .. });
    if report.verdict != Verdict::Real || !signals {
        return Ok(SUCCESS);
    }
    output::say("Error", "identified at least one change, so the exit code is 2 (--detailed-exitcode)");
    Ok(CHANGES)
}

fn upgrade(args: &flags::Upgrade, rules: &Rules, settings: Settings) -> Result<Assessment> {
    ensure!(
        !args.include_crds,
        "--include-crds is not supported here: no upgrade applies the files under crds/. `diff local` compares them"
    );
    let mut offline = args.line();
    let sources = check::sources_for(&mut offline, settings)?;
    let line = offline.without(&flags::OFFLINE_ONLY);
    let counts_values = args.include_values || args.showing.judging.strict;
    let question = Question {
        line: &line,
        rules,
        scope: args.showing.scope(!args.no_hooks),
        drift: args.counts_drift(),
        values: if counts_values { StoredValues::Count } else { StoredValues::Ignore },
        render: args.rendering.render,
        purpose: Purpose::Verdict,
        offline: args.may_render_offline().then_some(&offline),
    };
    let assessment = check::assess(&sources, &question)?;
    if assessment.deployed.is_none() && !args.allows_unreleased() && !args.may_render_offline() {
        let stars = "*".repeat(20);
        output::to_stderr(|out| {
            writeln!(
                out,
                "{stars}\n\n\tRelease was not present in Helm. Give --allow-unreleased to see it as all added.\n\n{stars}"
            )
        });
        bail!("there is no release {} in the namespace {}", args.release, sources.namespace);
    }
    if offline.last("api-versions").is_some() && !args.may_render_offline() {
        output::warn("--api-versions has no effect: like the real upgrade, the render asks the cluster");
    }
    Ok(assessment)
}

fn local(args: &Local, rules: &Rules, settings: Settings) -> Result<Assessment> {
    let crds = Flag::with_value("include-crds", &args.include_crds.to_string()).words;
    let mut line = args.templating.line(crds, &args.release, &args.first);
    let sources = check::sources_for(&mut line, settings)?;
    let [old, new] = [&args.first, &args.second].map(|chart| {
        let release = Renderer::offline(&line.with_chart(chart)).run(&sources.helm, &sources.namespace);
        release.map(|release| release.objects(None)).map_err(|error| check::hide_arguments(&error, &line))
    });
    gather::judge_manifests(old?, new?, rules, args.showing.scope(true), false)
}

/// `None` for releases of different charts, which helm-diff does not compare and does not fail on.
fn two_releases(
    names: [&String; 2],
    showing: &Showing,
    rules: &Rules,
    settings: &Settings,
) -> Result<Option<Assessment>> {
    let [first, second] = names.map(|name| {
        let (namespace, name) =
            name.split_once('/').map_or((None, name.as_str()), |(namespace, name)| (Some(namespace), name));
        let sources = Sources::new(settings.in_namespace(namespace))?;
        sources
            .latest(name)?
            .with_context(|| format!("there is no release {name} in the namespace {}", sources.namespace))
    });
    let releases = [first?, second?];
    if let [Some(first), Some(second)] =
        releases.each_ref().map(|release| release.chart.as_ref().map(|chart| &chart.metadata.name))
        && first != second
    {
        output::say(
            "Error",
            &format!("the releases cannot be compared: one is of the chart {first}, the other of {second}"),
        );
        return Ok(None);
    }
    let [old, new] = releases.each_ref().map(|release| release.objects(None));
    let [deployed, rendered] = releases.map(Some);
    Ok(Some(Assessment { deployed, rendered, ..gather::judge_manifests(old, new, rules, showing.scope(false), true)? }))
}
