//! This module makes the renders from which `lint` learns what changes in a chart from one upgrade to the next.
//!
//! They need no cluster. Most are renders of the copy, a rewritten chart whose random calls, clock and `lookup` can be
//! given their results.

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};

use super::Sources;
use crate::audit::lint::{self, LintRenders, Problem};
use crate::chart::CopyInput;
use crate::helm::line::CommandLine;
use crate::helm::render::Renderer;
use crate::manifest::emit;
use crate::random_values::same_results;
use crate::verdict::facts::{Facts, Policy};

/// How much later the second clock is. It is far enough to change every part of a date.
const CLOCK_SHIFT: SignedDuration = SignedDuration::from_secs(400 * 86_400 + 3_661);

impl Sources {
    /// Returns the chart's causes of needless upgrades. It renders an install, and then upgrades of that install.
    pub fn lint(&self, line: &CommandLine, policy: &Policy) -> Result<Vec<Problem>> {
        let renderer = Renderer::offline(line);
        let install = renderer.run(&self.helm, &self.namespace);
        let install = install.map_err(|error| self.mask_render_error(error, line, &Facts::default()))?.objects(None);
        ensure!(!install.objects.is_empty(), "with these values the chart renders no object");

        let mut copy = self.copy_chart(&renderer, None)?;
        let as_upgrade = renderer.clone().with("is-upgrade", "true");
        let render = |copy: &mut crate::helm::copy::ChartCopy, given: &CopyInput| {
            // A chart may refuse an upgrade for want of objects that only a real cluster has.
            let upgrade = copy.render((&self.helm, &as_upgrade), given, None, &install);
            upgrade.or_else(|_| copy.render((&self.helm, &renderer), given, None, &install))
        };
        let installed = install.resources().into_iter().map(|object| (object.id.to_string(), object.stored_tree()));
        let now = Timestamp::now();
        let fresh =
            CopyInput { cluster: Some(installed.collect()), clock: Some(now.to_string()), ..CopyInput::default() };
        let upgrade = render(&mut copy, &fresh)?;

        // Each further render differs from that upgrade in one thing, and so shows which fields depend on that thing.
        let mut same = CopyInput { results: same_results(&upgrade.log).results, ..fresh.clone() };
        same.results.values_mut().for_each(|returned| returned.args = None);
        let redrawn = render(&mut copy, &fresh)?.objects;
        let later =
            render(&mut copy, &CopyInput { clock: Some((now + CLOCK_SHIFT).to_string()), ..same.clone() })?.objects;
        let reordered = render(&mut copy, &CopyInput { reverses_maps: true, ..same.clone() })?.objects;
        let next_revision = render(&mut copy, &CopyInput { revision: Some(2), ..same.clone() })?.objects;
        copy.replaced
            .insert("Chart.yaml".into(), with_next_version(&copy.files.text("Chart.yaml"), copy.files.metadata("")));
        let bumped = render(&mut copy, &same)?.objects;
        let (upgrade, templates) = (&upgrade.objects, &copy.templates);
        Ok(lint::problems(
            &LintRenders { install: &install, upgrade, redrawn, later, reordered, next_revision, bumped, templates },
            policy,
        )?)
    }
}

/// Returns the text of Chart.yaml with the next patch version. `metadata` is its text, and `tree` is the same parsed.
/// If a line starts with `version:`, only that is replaced, so that every other field stays as it was written.
fn with_next_version(metadata: &str, mut tree: serde_json::Value) -> String {
    let version = tree["version"].as_str().map_or_else(|| tree["version"].to_string(), str::to_owned);
    let mut numbers =
        version.trim_start_matches('v').split(['.', '-', '+']).map(|number| number.parse::<u64>().unwrap_or(0));
    let [major, minor, patch] = [(); 3].map(|()| numbers.next().unwrap_or(0));
    let next = format!("{major}.{minor}.{}", patch.saturating_add(1));
    if metadata.lines().any(|line| line.starts_with("version:")) {
        let lines = metadata
            .lines()
            .map(|line| if line.starts_with("version:") { format!("version: {next}\n") } else { format!("{line}\n") });
        return lines.collect();
    }
    tree["version"] = next.into();
    emit::to_yaml(&tree)
}
