//! Configuration to paste, for this plugin and for the tools that embed Helm.

use std::io::{Result, Write};

use owo_colors::OwoColorize;
use serde::Serialize;
use serde_json::{Value, json};

use super::display::printable;
use crate::manifest::{Id, Path, Step, emit};

#[derive(Serialize)]
pub struct Snippet {
    purpose: &'static str,
    text: String,
}

impl Snippet {
    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "\n{}", self.purpose.bold())?;
        self.text.lines().try_for_each(|line| writeln!(out, "{}", format!("  {}", printable(line)).trim_end()))
    }

    pub fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "\n{}:\n", self.purpose)?;
        self.text.lines().try_for_each(|line| writeln!(out, "    {}", printable(line)))
    }
}

fn rules(list: &str, fields: &[(Id, Path)]) -> String {
    let rules = fields.iter().map(|(id, path)| json!({"kind": id.kind, "name": id.name, "path": path.to_string()}));
    emit::to_yaml(&json!({list: Value::from_iter(rules)}))
}

pub fn ignore_rules(fields: &[(Id, Path)]) -> Snippet {
    Snippet { purpose: "To have the plugin ignore these fields, add to .nochange.yaml", text: rules("ignore", fields) }
}

pub fn post_renderer(release: &str, namespace: &str, fields: &[(Id, Path)]) -> Snippet {
    let [release, namespace] = [release, namespace].map(emit::quoted);
    let text = format!(
        "# .nochange.yaml\n{}\n# in the helm_release\npostrender = {{\n  binary_path = \"helm-nochange\"\n  \
         args        = [\"post-render\", \"--release\", {release}, \"--namespace\", {namespace}]\n}}\n",
        rules("keep", fields)
    );
    Snippet { purpose: "To keep the generated values under Terraform, run the plugin as a post-renderer", text }
}

pub fn for_argo_cd(fields: &[(Id, Path)]) -> Snippet {
    let rules = by_object(fields)
        .map(|(id, paths)| json!({"group": id.group, "kind": id.kind, "name": id.name, "jsonPointers": paths}));
    let spec = json!({"ignoreDifferences": Value::from_iter(rules), "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]}});
    Snippet {
        purpose: "To have Argo CD ignore these fields, add to the Application",
        text: emit::to_yaml(&json!({"spec": spec})),
    }
}

pub fn for_flux(fields: &[(Id, Path)]) -> Snippet {
    let rules =
        by_object(fields).map(|(id, paths)| json!({"target": {"kind": id.kind, "name": id.name}, "paths": paths}));
    let text = emit::to_yaml(&json!({"spec": {"driftDetection": {"ignore": Value::from_iter(rules)}}}));
    Snippet { purpose: "To have Flux's drift detection ignore these fields, add to the HelmRelease", text }
}

pub fn values_from(secret: &str) -> Snippet {
    let text = emit::to_yaml(&json!({"spec": {"valuesFrom": [{"kind": "Secret", "name": secret}]}}));
    Snippet { purpose: "Create the Secret in the namespace of the HelmRelease, and add to that", text }
}

fn by_object(fields: &[(Id, Path)]) -> impl Iterator<Item = (&Id, Vec<String>)> {
    let pointer = |(_, path): &(Id, Path)| {
        let steps = path.0.iter().map(|step| match step {
            Step::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            Step::Item { index, .. } => format!("/{index}"),
        });
        steps.collect::<String>()
    };
    fields
        .chunk_by(|one, other| one.0 == other.0)
        .map(move |fields| (&fields[0].0, fields.iter().map(pointer).collect()))
}
