//! One trial from top to bottom: install, change, upgrade, and judge.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Output};

use anyhow::{Context, Result, bail};
use base64::prelude::*;
use serde_json::{Value, json};

use super::case::{ByHand, Case, State};
use super::cluster::{Cluster, Namespace};
use super::compare;
use super::files::{self, Edition};
use super::helm::{Helm, succeed};
use super::judge::{self, Seen};
use super::objects::{self, Objects};
use super::outcome::{Failure, Outcome};
use super::record::Record;
use super::values::TwinValues;

/// The schema takes Helm longer to load than the chart takes to install.
pub(super) const INSTALL: &[&str] = &["install", "--disable-openapi-validation"];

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
        if !output.status.success() {
            let names_a_way_out = said.contains("--renew") || said.contains("--keep=false");
            if output.status.code() == Some(1) && names_a_way_out && was_skipped && after == before {
                return Ok(judge::stop(case, self.helm.is_4, said));
            }
            bail!("the upgrade ended with {}", output.status);
        }

        let seen = Seen { installed, before, after, was_skipped, report };
        let draws = match judge::draws(case, self.helm.is_4, &seen) {
            Ok(draws) => draws,
            Err(failure) => return Ok(failure),
        };
        let twin =
            objects::parse(&succeed(&mut self.with_twin(&["template"], &namespace, &case.new, &draws.twin)?)?)?;
        let values = case.new.user_values();
        Ok(if let Some(difference) = compare::difference(&twin, &seen, &draws) {
            seen.wrong(difference)
        } else if record.release["config"] != values {
            seen.wrong("the stored values are not the user's".into())
        } else if was_skipped {
            Outcome::SkippedRightly
        } else if stored != seen.after {
            seen.wrong("the stored manifest is not what the cluster holds".into())
        } else if let Some(cause) = draws.given_up {
            Outcome::Announced(cause)
        } else if compare::changed_nothing(&seen) && case.old.user_values() == values {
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

    fn upgrade(&self, case: &Case, namespace: &Namespace, words: &[&str]) -> Result<(Output, Value)> {
        let mut command = self.with_chart(words, namespace, &case.new)?;
        if words.contains(&"nochange") {
            command.arg("--report=report.json");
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
    if case.new.outside != case.old.outside {
        namespace.send("PATCH", "configmaps/outside", &json!({"data": {"word": case.new.outside}}))?;
    }
    match &case.by_hand {
        Some(ByHand::Rotated { field, password }) => {
            let patch = json!({"data": {field.path.trim_start_matches("data."): BASE64_STANDARD.encode(password)}});
            namespace.send("PATCH", &format!("{}?fieldManager=kubectl-patch", secret(&field.object)), &patch).map(drop)
        }
        Some(ByHand::Deleted(object)) => namespace.send("DELETE", &secret(object), &Value::Null).map(drop),
        None => Ok(()),
    }
}
