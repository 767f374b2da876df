//! This module writes configuration for the user to paste, both for this plugin and for the tools that embed Helm.

use std::io::{Result, Write};

use owo_colors::OwoColorize;
use serde::Serialize;
use serde_json::{Value, json};

use super::display::{printable, shell_word};
use super::markdown::plain;
use crate::manifest::{Id, Path, Step, emit};

/// A step for the user to take: a sentence, and the configuration or the commands that go with it.
#[derive(Clone, Serialize)]
pub struct Snippet {
    /// The sentence that says what to do, with no closing punctuation.
    pub(super) purpose: String,
    /// The text to paste. It is empty if the sentence says it all.
    text: String,
}

impl Snippet {
    /// Returns a step with this sentence and this text to paste, which may be empty.
    pub fn new(purpose: impl Into<String>, text: impl Into<String>) -> Self {
        Self { purpose: purpose.into(), text: text.into() }
    }

    /// Writes the step for a terminal, with the text indented below the sentence.
    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "\n{}", printable(&self.purpose).bold())?;
        self.text.lines().try_for_each(|line| writeln!(out, "{}", format!("  {}", printable(line)).trim_end()))
    }

    /// Writes the step as Markdown, with the text as an indented code block.
    pub fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "\n{}{}\n", plain(&self.purpose), if self.text.is_empty() { "." } else { ":" })?;
        self.text.lines().try_for_each(|line| writeln!(out, "    {}", printable(line)))
    }
}

/// Returns the YAML of a rules file that has a rule for each field under the key `list`, such as `keep`.
fn rules(list: &str, fields: &[(Id, Path)]) -> String {
    let rules = fields.iter().map(|(id, path)| json!({"kind": id.kind, "name": id.name, "path": path.to_string()}));
    emit::to_yaml(&json!({list: Value::from_iter(rules)}))
}

/// Returns the `ignore:` rules for these fields, to add to `.nochange.yaml`.
pub fn ignore_rules(fields: &[(Id, Path)]) -> Snippet {
    Snippet {
        purpose: "To have the plugin ignore these fields, add to .nochange.yaml".into(),
        text: rules("ignore", fields),
    }
}

/// Returns the configuration that keeps these fields under Terraform, by running the plugin as a post-renderer. The
/// provider and the post-renderer read the same variables, so that they cannot turn to different clusters.
pub fn post_renderer(release: &str, namespace: &str, fields: &[(Id, Path)]) -> Snippet {
    let ([release, namespace], rules) = ([release, namespace].map(emit::quoted), rules("keep", fields));
    let text = format!(
        r#"# .nochange.yaml
{rules}
# in the provider "helm", with your own variables in both places
kubernetes = {{
  config_path    = var.kubeconfig
  config_context = var.kube_context
}}

# in the helm_release; version 2 of the provider takes both blocks without the =
postrender = {{
  binary_path = "helm-nochange"
  args = [
    "post-render", "--release", {release}, "--namespace", {namespace},
    "--kubeconfig", var.kubeconfig, "--kube-context", var.kube_context,
  ]
}}
"#
    );
    Snippet { purpose: "To keep the generated values under Terraform, run the plugin as a post-renderer".into(), text }
}

/// Returns the configuration that keeps these fields under Pulumi. Pulumi takes only a path as its post-renderer, so a
/// script gives the arguments.
pub fn for_pulumi(release: &str, namespace: &str, fields: &[(Id, Path)]) -> Snippet {
    let ([release, namespace], rules) = ([release, namespace].map(shell_word), rules("keep", fields));
    let text = format!(
        r#"# nochange.yaml
{rules}
# post-render.sh, which has to be executable. Set both variables to what the provider uses.
#!/bin/sh
exec helm-nochange post-render --release {release} --namespace {namespace} \
  --kubeconfig "$NOCHANGE_KUBECONFIG" --kube-context "$NOCHANGE_CONTEXT" --rules "$(dirname "$0")/nochange.yaml"

# in the Release
postrender: ./post-render.sh
"#
    );
    Snippet::new("To keep the generated values under Pulumi, run the plugin as a post-renderer", text)
}

/// Returns the part of an Application that makes Argo CD ignore these fields. Adjacent fields of one object share an
/// entry.
pub fn for_argo_cd(fields: &[(Id, Path)]) -> Snippet {
    let rules = fields.chunk_by(|one, other| one.0 == other.0).map(|fields| {
        let (id, pointers) = (&fields[0].0, Vec::from_iter(fields.iter().flat_map(pointers)));
        json!({"group": id.group, "kind": id.kind, "name": id.name, "jsonPointers": pointers})
    });
    let spec = json!({"ignoreDifferences": Value::from_iter(rules), "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]}});
    Snippet {
        purpose: "To have Argo CD ignore these fields, add to the Application".into(),
        text: emit::to_yaml(&json!({"spec": spec})),
    }
}

/// Returns the part of a HelmRelease that makes Flux read values from this Secret.
pub fn values_from(secret: &str) -> Snippet {
    let text = emit::to_yaml(&json!({"spec": {"valuesFrom": [{"kind": "Secret", "name": secret}]}}));
    Snippet {
        purpose: "Create the Secret in the namespace of the HelmRelease, and add this to the HelmRelease".into(),
        text,
    }
}

/// Returns the JSON pointers for a field. A Secret's key gets two, since the chart may write it under `stringData`
/// while the cluster stores it under `data`.
fn pointers((id, path): &(Id, Path)) -> Vec<String> {
    let steps = path.0.iter().map(|step| match step {
        Step::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
        Step::Item { index, .. } => format!("/{index}"),
    });
    let pointer: String = steps.collect();
    match pointer.strip_prefix("/data/") {
        Some(key) if id.is_secret() => {
            let as_string_data = format!("/stringData/{key}");
            vec![pointer, as_string_data]
        }
        _ => vec![pointer],
    }
}
