//! `diff`: helm-diff's subcommands, with our judge behind them.

mod flags;
mod go_regex;

use anyhow::{Result, bail, ensure};
use clap::error::{ContextKind, ErrorKind};

use super::check;
use super::exit::{CHANGES, SUCCESS, Stop};
use super::output::Console;
use crate::draws::Keep;
use crate::gather::{Gathered, IfRefused, Request, Sources, judged};
use crate::helm::line::Flag;
use crate::helm::render::Renderer;
use crate::plan::Intent;
use crate::report::{Report, helm_diff, text};
use crate::settings::Settings;
use crate::verdict::facts::{Facts, Part, Policy, Question, StoredValues};
use crate::verdict::{Verdict, judge};
use flags::{Showing, Templating};

/// The release of helm-diff whose interface this is. helmfile gates features on the number.
pub const VERSION: &str = "3.15.11";

pub const HELP: &str = "\
Examples:
  helm nochange diff upgrade web ./chart -f prod.yaml --detailed-exitcode
  helm nochange diff revision web 3 4";

const NO_UNINSTALL: &str = "\
there is no `diff uninstall`, here or in helm-diff. `helm get manifest RELEASE` prints what an uninstall would delete.
For a release that is named uninstall, write `diff upgrade uninstall CHART`.
";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what an upgrade would really change
    Upgrade(Box<flags::UpgradeFlags>),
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
pub(super) fn parse<T>(
    console: &Console,
    definition: &clap::Command,
    words: &mut Vec<String>,
    parse_strictly: impl Fn(&[String]) -> Result<T, clap::Error>,
) -> Result<T, clap::Error> {
    let is_subcommand = |word: &String| {
        word == "help" || definition.find_subcommand("diff").is_some_and(|diff| diff.find_subcommand(word).is_some())
    };
    let is_name = |at: &usize| !words[*at].starts_with('-');
    let may_be_a_value = |at: usize| words[at - 1].starts_with('-') && !words[at - 1].contains('=');
    let first_name = (2..words.len()).filter(is_name).find(|at| is_subcommand(&words[*at]) || !may_be_a_value(*at));
    match first_name {
        Some(at) if is_subcommand(&words[at]) => words[2..=at].rotate_right(1),
        Some(at) if words[at] == "uninstall" => {
            return Err(clap::Error::raw(ErrorKind::InvalidSubcommand, NO_UNINSTALL));
        }
        Some(_) => {
            console.warn("`helm diff` without a subcommand is deprecated; use `helm diff upgrade`");
            words.insert(2, "upgrade".into());
        }
        None if words[2..] == ["--version"] => words[2] = "version".into(),
        None => {}
    }
    loop {
        let parsed = parse_strictly(words);
        let error = parsed.as_ref().err().filter(|error| {
            error.kind() == ErrorKind::UnknownArgument && flags::is_set("HELM_DIFF_IGNORE_UNKNOWN_FLAGS")
        });
        let unknown = error
            .and_then(|error| error.get(ContextKind::InvalidArg))
            .map(ToString::to_string)
            .filter(|flag| flag.starts_with('-'));
        let has_flag = |word: &str, flag: &str| {
            word.split('=').next() == Some(flag) || (flag.len() == 2 && word.starts_with(flag))
        };
        let Some((at, flag)) =
            unknown.and_then(|flag| Some((words.iter().position(|word| has_flag(word, &flag))?, flag)))
        else {
            return parsed;
        };
        console.warn(&format!("ignoring the unknown flag {flag}"));
        let takes_next = words.remove(at) == flag && words.get(at).is_some_and(|next| !next.starts_with('-'));
        if takes_next {
            words.remove(at);
        }
    }
}

pub fn run(console: &Console, command: Command, settings: Settings) -> Result<u8> {
    let showing = match &command {
        Command::Version => return console.plain(|out| writeln!(out, "{VERSION}")).map(|()| SUCCESS),
        Command::Upgrade(args) => &args.showing,
        Command::Local(args) => &args.showing,
        Command::Revision { showing, .. } | Command::Rollback { showing, .. } | Command::Release { showing, .. } => {
            showing
        }
    };
    let left_out = match &command {
        Command::Upgrade(args) => [args.no_hooks.then_some(Part::Hooks), (!args.counts_drift()).then_some(Part::Drift)],
        _ => [None, None],
    };
    let (policy, options) = (showing.policy(&left_out)?, showing.options()?);
    let alone = |facts| anyhow::Ok(Gathered::from(judge(facts)?));
    let stored = |release: &str, from: Option<u32>, to: Option<u32>| {
        let sources = Sources::new(settings.clone())?;
        let [from, to] = [from, to].map(|revision| match revision {
            Some(revision) => sources.revision(&sources.namespace, release, revision),
            None => sources.existing(&sources.namespace, release),
        });
        judged(&sources, Facts::of_releases(Question::Revisions, from?, to?, &policy)).map(Gathered::from)
    };
    let gathered = match &command {
        Command::Upgrade(args) => upgrade(console, args, policy.clone(), settings.clone())?,
        Command::Local(args) => alone(local(console, args, &policy, settings.clone())?)?,
        Command::Revision { release, first, second: Some(second), .. } => {
            stored(release, Some(*first.min(second)), Some(*first.max(second)))?
        }
        Command::Revision { release, first, .. } => stored(release, Some(*first), None)?,
        Command::Rollback { release, revision, .. } => stored(release, None, Some(*revision))?,
        Command::Release { first, second, .. } => {
            match two_releases(console, [first, second], &policy, settings.clone())? {
                Some(facts) => alone(facts)?,
                None => return Ok(SUCCESS),
            }
        }
        Command::Version => unreachable!("answered above"),
    };

    let mut report = check::report(console, &gathered, showing.shows_secrets());
    let accepted = match &command {
        Command::Upgrade(args) => accept(&mut report, args),
        _ => Ok(()),
    };
    report.error = accepted.as_ref().err().map(ToString::to_string);
    console.append_report(&showing.judging.report, &report);
    let text = helm_diff::render(&report, &options)?;
    console.coloured(showing.colour(), |out| out.write_all(&text))?;
    match report.verdict {
        _ if gathered.plan.records => console.to_stderr(|out| text::recording(&report, out)),
        Verdict::Spurious => console.to_stderr(|out| text::skipped(&report, out)),
        Verdict::Real if !options.takes_remarks() => console.to_stderr(|out| helm_diff::remarks(&report, out)),
        Verdict::Identical => console.to_stderr(|out| text::warnings(&report, out)),
        Verdict::Real => {}
    }
    accepted?;
    // helm-diff never signals changes between one revision and the newest.
    let signals = showing.detailed_exitcode && !matches!(command, Command::Revision { second: None, .. });
    // helmfile runs the upgrade only if it hears of a change.
    if (report.verdict != Verdict::Real && !gathered.plan.records) || !signals {
        return Ok(SUCCESS);
    }
    console.say("Error", "identified at least one change, so the exit code is 2 (--detailed-exitcode)");
    Ok(CHANGES)
}

/// Fails if the upgrade that follows must not run.
fn accept(report: &mut Report, args: &flags::UpgradeFlags) -> Result<()> {
    let (editing, intent) = (&args.editing, args.intent());
    editing.review.ensure_covers(report)?;
    if !is_run_by_shim() {
        return check::ensure_kept(report, &intent);
    }
    if intent.holds() {
        report.warn_of_plain_upgrade();
    }
    let lost = report.lost_unasked(&intent);
    let is_guarding = editing.names_keeping() || (args.showing.detailed_exitcode && !editing.declines_keeping());
    if is_guarding && !lost.is_empty() {
        bail!(Stop(format!(
            "the plain `helm upgrade` that follows this diff would lose something:\n  {}\n\
             To have helmfile upgrade through the plugin, run this line before it:\n  eval \"$(helm nochange shim env)\"\n\
             To accept the loss, set HELM_NOCHANGE_KEEP=false",
            lost.join("\n  ")
        )));
    }
    Ok(())
}

fn upgrade(console: &Console, args: &flags::UpgradeFlags, policy: Policy, settings: Settings) -> Result<Gathered> {
    ensure!(
        !args.include_crds,
        "--include-crds is not supported here: no upgrade applies the files under crds/. `diff local` compares them"
    );
    let mut offline = args.line();
    let sources = check::sources_for(console, &mut offline, settings)?;
    // Helm 3 has no such flags, and applies client-side whatever they say.
    if offline.only(&flags::OF_SERVER_SIDE_APPLY).flags().next().is_some() && !sources.helm.version()?.is_helm_4() {
        offline.take(&flags::OF_SERVER_SIDE_APPLY);
    }
    let line = offline.without(&flags::OFFLINE_ONLY);
    let counts_values = args.include_values || args.showing.judging.strict;
    let values = if counts_values { StoredValues::Count } else { StoredValues::Ignore };
    let mut intent = Intent { is_ahead_of_time: true, ..args.intent() };
    intent.shows_drift |= !args.no_drift;
    intent.notes_drift = intent.writes_report && !args.no_drift;
    if is_run_by_shim() {
        intent = Intent { keep: Keep::Off, hold: false, record: false, ..intent };
    }
    let request = Request {
        if_refused: IfRefused::RenderTemplate,
        offline: args.may_render_offline().then_some(&offline),
        may_lack_cluster: args.is_client_dry_run(),
        ..Request::new(&line, policy, values, args.rendering.render, intent)
    };
    let gathered = check::assess(console, &sources, &request)?;
    if gathered.assessment.facts.deployed.is_none() && !args.allows_unreleased() && !args.is_client_dry_run() {
        let stars = "*".repeat(20);
        console.to_stderr(|out| {
            writeln!(
                out,
                "{stars}\n\n\tRelease was not present in Helm. Give --allow-unreleased to see it as all added.\n\n{stars}"
            )
        });
        bail!("there is no release {} in the namespace {}", args.release, sources.namespace);
    }
    if offline.last("api-versions").is_some() && !args.may_render_offline() {
        console.warn("--api-versions has no effect: like the real upgrade, the render asks the cluster");
    }
    Ok(gathered)
}

/// The upgrade that follows is then Helm's own. The wrapper takes `diff` itself, and never reaches the shim.
pub fn is_run_by_shim() -> bool {
    std::env::var_os("HELM_PLUGIN_NAME").is_some_and(|name| name == "diff")
}

fn local(console: &Console, args: &Local, policy: &Policy, settings: Settings) -> Result<Facts> {
    let crds = Flag::with_value("include-crds", &args.include_crds.to_string()).words;
    let mut line = args.templating.line(crds, &args.release, &args.first);
    let sources = check::sources_for(console, &mut line, settings)?;
    let [old, new] = [&args.first, &args.second].map(|chart| {
        let line = line.with_chart(chart);
        let release = Renderer::offline(&line).run(&sources.helm, &sources.namespace);
        let release = release.map_err(|error| sources.masked(error, &line, &Facts::default()));
        release.map(|release| release.objects(None))
    });
    Ok(Facts::of_manifests(old?, new?, policy))
}

/// `None` for releases of different charts, which helm-diff does not compare and does not fail on.
fn two_releases(console: &Console, names: [&String; 2], policy: &Policy, settings: Settings) -> Result<Option<Facts>> {
    let sources = Sources::new(settings)?;
    let [first, second] = names.map(|name| {
        let (namespace, name) = name.split_once('/').unwrap_or((&sources.namespace, name));
        sources.existing(namespace, name)
    });
    let releases = [first?, second?];
    if let [Some(first), Some(second)] =
        releases.each_ref().map(|release| release.chart.as_ref().map(|chart| &chart.metadata.name))
        && first != second
    {
        console.say(
            "Error",
            &format!("the releases cannot be compared: one is of the chart {first}, the other of {second}"),
        );
        return Ok(None);
    }
    let [first, second] = releases;
    Ok(Some(Facts::of_releases(Question::Releases, first, second, policy)))
}
