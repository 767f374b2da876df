//! One trial from top to bottom: install, change, upgrade, and judge.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use serde_json::{Value, json};

use super::case::{ByHand, Case, State};
use super::cluster::{Cluster, Namespace};
use super::files::{self, Edition};
use super::helm::{Helm, succeed};
use super::judge_draws::{self, Seen};
use super::judge_stops::ExpectedStops;
use super::objects::{self, Field, Objects};
use super::outcome::{Failure, Outcome};
use super::record::Record;
use super::report::Report;
use super::truth::{self, Truth};
use super::values::TwinValues;
use super::{compare, due};

/// The schema takes Helm longer to load than the chart takes to install. The twin finds a field that does not belong.
const WITHOUT_SCHEMA: &str = "--disable-openapi-validation";
pub(super) const INSTALL: &[&str] = &["install", WITHOUT_SCHEMA];

pub struct Lab {
    helm: Helm,
    cluster: Cluster,
}

impl Lab {
    pub fn new() -> Result<Self> {
        // Without this, the trials would write to whichever cluster the user's kubeconfig names.
        let sandbox = PathBuf::from(env::var_os("NOCHANGE_SANDBOX").context("run this through a script in scripts/")?);
        let kubeconfig = sandbox.join("kubeconfig");
        Ok(Self { helm: Helm::new(&sandbox, &kubeconfig)?, cluster: Cluster::connect(&kubeconfig)? })
    }

    /// The reason of a failure holds all that is needed to study it.
    pub fn try_seed(&self, seed: u64, words: &[&str]) -> Outcome {
        let (case, mut said) = (Case::of(seed), String::new());
        match self
            .run(&case, words, &mut said)
            .unwrap_or_else(|error| Outcome::Failed(Failure::Error, format!("{error:#}")))
        {
            Outcome::Failed(failure, reason) => {
                Outcome::Failed(failure, format!("{reason}\nthe upgrade said:\n{said}\n{case}"))
            }
            outcome => outcome,
        }
    }

    fn run(&self, case: &Case, words: &[&str], said: &mut String) -> Result<Outcome> {
        let namespace = self.prepare(case)?;
        let installed = self.install(case, &namespace, &case.values_to_install_twin())?;
        change_cluster(case, &namespace)?;
        let before = objects::within(&namespace.live_objects()?, &installed);

        let (output, report) = self.upgrade(case, &namespace, words)?;
        *said = String::from_utf8_lossy(&output.stderr).into();
        let record = Record::newest(&namespace)?;
        let (stored, was_skipped) = (record.objects()?, record.release["version"] == 1);
        let after = objects::within(&namespace.live_objects()?, &stored);
        let seen = Seen { installed, before, after, was_skipped, report };

        let truths = truth::of(case, self.helm.is_4);
        let stops = ExpectedStops::new(due::stops(case, &truths, self.helm.is_4), &case.allowed);
        if !seen.report.stops.is_empty() {
            ensure!(output.status.code() == Some(1), "it reported a stop, and ended with {}", output.status);
            ensure!(was_skipped && seen.after == seen.before, "it reported a stop, and changed the release");
            let names_a_way_out = ["--renew", "--allow", "--keep=false"].iter().any(|flag| said.contains(flag));
            ensure!(names_a_way_out, "it stopped, and named no way to go on");
            return Ok(stops.outcome_of_stop(&seen.report));
        }
        if !output.status.success() {
            // Helm fails halfway if the plugin lets it send an object that the server refuses.
            ensure!(!was_skipped, "the upgrade ended with {}", output.status);
            return stops.fault(&seen.report).with_context(|| format!("Helm failed with {}", output.status));
        }
        // The worst failure comes first, so that a lesser one cannot hide it.
        match judge_draws::unannounced_loss(&truths, &seen).or_else(|| stops.fault(&seen.report)) {
            Some(Outcome::Failed(_, reason)) if was_skipped => return Ok(seen.wrong(reason)),
            Some(failure) => return Ok(failure),
            None => {}
        }
        let outcome = self.compare_with_twin(case, &namespace, &truths, &seen, &record)?;
        Ok(match (outcome, stops.lifted_cause()) {
            (Outcome::AppliedAsTwin, Some(cause)) => Outcome::Allowed(cause),
            (outcome, _) => outcome,
        })
    }

    /// Judges an upgrade that ran or was skipped, by what the cluster and the newest record hold.
    fn compare_with_twin(
        &self,
        case: &Case,
        namespace: &Namespace,
        truths: &[Truth],
        seen: &Seen,
        record: &Record,
    ) -> Result<Outcome> {
        let draws = match judge_draws::draws(case, truths, seen) {
            Ok(draws) => draws,
            Err(failure) => return Ok(failure),
        };
        let twin = objects::parse(&succeed(&mut self.with_twin(&["template"], namespace, &case.new, &draws.twin)?)?)?;
        let values = case.new.user_values();
        Ok(if let Some(difference) = compare::difference(&twin, seen, &draws) {
            seen.wrong(difference)
        } else if record.release["config"] != values {
            seen.wrong("the stored values are not the user's".into())
        } else if seen.was_skipped {
            Outcome::SkippedRightly
        } else if record.objects()? != seen.after {
            seen.wrong("the stored manifest is not what the cluster holds".into())
        } else if let Some(cause) = draws.given_up {
            Outcome::Announced(cause)
        } else if compare::changed_nothing(seen) && case.old.user_values() == values {
            Outcome::Needless
        } else {
            Outcome::AppliedAsTwin
        })
    }

    pub(super) fn prepare(&self, case: &Case) -> Result<Namespace<'_>> {
        let namespace = self.cluster.new_namespace()?;
        let outside = json!({"metadata": {"name": "outside"}, "data": {"word": case.old.outside}});
        namespace.send("POST", "configmaps", &outside)?;
        Ok(namespace)
    }

    pub(super) fn install(&self, case: &Case, namespace: &Namespace, twin: &TwinValues) -> Result<Objects> {
        succeed(&mut self.with_twin(INSTALL, namespace, &case.old, twin)?)?;
        let mut record = Record::newest(namespace)?;
        record.rewrite(namespace, &files::of(&case.old.chart, Edition::Real), case.old.user_values())?;
        record.objects()
    }

    fn upgrade(&self, case: &Case, namespace: &Namespace, words: &[&str]) -> Result<(Output, Report)> {
        let mut command = self.with_chart(words, namespace, &case.new)?;
        command.arg(WITHOUT_SCHEMA);
        if words.contains(&"nochange") {
            command.arg("--report=report.json");
            command.args(case.allowed.iter().map(|target| format!("--allow={target}")));
        }
        // Server-side apply refuses to write over an edit by hand, whatever the plugin decides.
        if self.helm.is_4 && matches!(case.by_hand, Some(ByHand::Rotated { .. })) {
            command.arg("--force-conflicts");
        }
        let output = command.output()?;
        let report = self.helm.read("report.json").map(|line| serde_json::from_str(&line)).transpose()?;
        Ok((output, report.unwrap_or_default()))
    }

    pub(super) fn with_chart(&self, words: &[&str], namespace: &Namespace, state: &State) -> Result<Command> {
        self.helm.command(words, &namespace.name, &files::of(&state.chart, Edition::Real), &state.user_values())
    }

    fn with_twin(&self, words: &[&str], namespace: &Namespace, state: &State, twin: &TwinValues) -> Result<Command> {
        let mut values = state.user_values();
        values["global"] = serde_json::to_value(twin)?;
        self.helm.command(words, &namespace.name, &files::of(&state.chart, Edition::Twin), &values)
    }
}

fn change_cluster(case: &Case, namespace: &Namespace) -> Result<()> {
    let secret = |object: &str| object.replace("Secret/", "secrets/");
    let set_key = |field: &Field, value: Value| {
        let patch = json!({"data": {field.path.trim_start_matches("data."): value}});
        namespace.send("PATCH", &format!("{}?fieldManager=kubectl-patch", secret(&field.object)), &patch).map(drop)
    };
    if case.new.outside != case.old.outside {
        namespace.send("PATCH", "configmaps/outside", &json!({"data": {"word": case.new.outside}}))?;
    }
    match &case.by_hand {
        Some(ByHand::Rotated { field, password }) => set_key(field, BASE64_STANDARD.encode(password).into()),
        Some(ByHand::Removed(field)) => set_key(field, Value::Null),
        Some(ByHand::Deleted(object)) => namespace.send("DELETE", &secret(object), &Value::Null).map(drop),
        None => Ok(()),
    }
}
