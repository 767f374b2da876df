//! This module writes the result of `pin`: the values keys that pin a chart's generated fields, the fields that still
//! differ between renders, and the file with the values.

use std::collections::BTreeSet;
use std::io::{Result, Write};

use serde::Serialize;
use serde_json::{Value, json};

use super::display::{count, printable, shell_word, some_of};
use super::managed::patch_command;
use super::markdown::{plain, table};
use super::snippets::{self, Snippet};
use super::{ClusterTarget, text};
use crate::audit::pin::{Pin, Pinning, Unpinned};
use crate::manifest::manager::Manager;
use crate::manifest::release::Release;
use crate::manifest::{Id, Path, emit};
use crate::random_values::WhyVarying;

/// The tool that is to read the values and the exceptions.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Tool {
    Helm,
    Flux,
    Argocd,
    Terraform,
    Pulumi,
    Operator,
}

/// The report of `pin` on one release. It names keys and fields, and holds none of their values. Serializing it gives
/// the command's JSON.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PinReport {
    schema_version: u32,
    release: String,
    namespace: String,
    /// The file to which the values were written, if they were.
    file: Option<String>,
    pinned: Vec<PinRow>,
    unpinned: Vec<PinRow>,
    /// The workloads that restart once with the pinned values, because their deployed checksum cannot be reproduced.
    restarts: Vec<String>,
    /// The pinned keys that the user's own values set too.
    overridden: Vec<String>,
    snippets: Vec<Snippet>,
    /// The credentials that neither the values nor a snippet keep.
    replaced: Vec<String>,
    #[serde(skip)]
    tool: Tool,
    /// The generated fields that hold settings too, so that the `keep:` rules for Terraform or Pulumi leave them out.
    #[serde(skip)]
    without_rule: Vec<String>,
    /// What still differs in each render, and so keeps an operator upgrading. It is `None` unless an operator manages
    /// the release.
    #[serde(skip_serializing_if = "Option::is_none")]
    keeps_looping: Option<Vec<String>>,
}

/// A generated field, with either the key that pins it or the reason why none does.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct PinRow {
    object: String,
    path: String,
    key: Option<String>,
    /// The day on which the first certificate in the pinned value expires.
    expires: Option<String>,
    reason: Option<String>,
}

/// Returns the name of the Secret from which Flux is to read the pinned values.
fn secret_name(release: &Release) -> String {
    format!("{}-pinned-values", release.name)
}

/// Returns the text of the file with the pinned values: a patch for an operator's resource, a Secret for Flux, and else
/// a values file. It holds the deployed passwords unmasked.
pub fn file(pinning: &Pinning, release: &Release, tool: Tool) -> String {
    if tool == Tool::Operator {
        return emit::to_yaml(&json!({"spec": pinning.values()}));
    }
    let values = emit::to_yaml(&Value::from(pinning.values()));
    if tool != Tool::Flux {
        return values;
    }
    let metadata = json!({"name": secret_name(release)});
    emit::to_yaml(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"values.yaml": values}}),
    )
}

/// Returns the credentials that an upgrade by `tool` would still replace, even with the pinned values and the snippet.
fn still_replaced(pinning: &Pinning, tool: Tool) -> Vec<String> {
    let is_lost = |(id, path, why): &&(Id, Path, Unpinned)| {
        let is_kept_by_snippet = match tool {
            Tool::Argocd => true,
            Tool::Terraform | Tool::Pulumi => !pinning.files.contains(&(id.clone(), path.clone())),
            Tool::Helm | Tool::Flux | Tool::Operator => false,
        };
        matches!(why, Unpinned::NoKey | Unpinned::NotKept(_)) && !is_kept_by_snippet
    };
    let unpinned = pinning.unpinned.iter().filter(is_lost).map(|(id, path, _)| (id, path));
    // Pulumi is given no values, so a pin keeps nothing there.
    let in_files = pinning.files.iter().filter(|(id, path)| tool == Tool::Pulumi && pinning.pin_of(id, path).is_some());
    unpinned.chain(in_files.map(|(id, path)| (id, path))).map(|(id, path)| format!("{id} {path}")).collect()
}

/// Returns what still differs between renders with the pinned values, and so would keep an operator upgrading.
fn keeps_looping(pinning: &Pinning) -> Vec<String> {
    let mut causes = Vec::from_iter(pinning.unpinned.iter().map(|(id, path, _)| format!("{id} {path}")));
    // A template file is named only if no field explains the difference, as when only a comment changes.
    if pinning.unpinned.is_empty() {
        causes.extend(pinning.moving_files.iter().map(|file| format!("the text of {file}")));
    }
    if pinning.uses_revision {
        causes.push("what the chart makes of `.Release.Revision`".into());
    }
    causes
}

impl PinReport {
    /// Tells whether an upgrade without the plugin would still replace a credential, in which case `pin` exits 2.
    pub fn loses_a_credential(&self) -> bool {
        !self.replaced.is_empty()
    }

    /// Returns the report on a search for pins, with the snippet that `tool` needs. `file` is where the values were
    /// written, and `manager` is the controller that manages the release, with its cluster.
    pub fn new(
        pinning: &Pinning,
        release: &Release,
        tool: Tool,
        file: Option<String>,
        manager: Option<(&Manager, &ClusterTarget)>,
    ) -> Self {
        let pinned = pinning.generated.iter().filter_map(|(id, path)| {
            let pin = pinning.pin_of(id, path)?;
            Some(PinRow {
                object: id.to_string(),
                path: path.to_string(),
                key: Some(pin.name()),
                expires: pin.expiry().map(|time| time.strftime("%F").to_string()),
                reason: None,
            })
        });
        let unpinned = pinning.unpinned.iter().map(|(id, path, why)| PinRow {
            object: id.to_string(),
            path: path.to_string(),
            key: None,
            expires: None,
            reason: Some(match why {
                Unpinned::NoKey => "no key was found that gives the deployed value".into(),
                Unpinned::NotDeployed => "it is not deployed yet".into(),
                Unpinned::NotKept(reason) => reason.to_string(),
                Unpinned::HashOfGivenValue => {
                    "it is a hash of a value that you give, and would go stale when you change that value".into()
                }
                Unpinned::Moves(WhyVarying::MapOrder) => {
                    "it follows the order of `keys`; the chart needs `sortAlpha` there".into()
                }
                Unpinned::Moves(_) => "it is random, or is computed from a value that is still generated anew".into(),
            }),
        });
        let varying: Vec<_> = pinning.unpinned.iter().map(|(id, path, _)| (id.clone(), path.clone())).collect();
        let (name, namespace, has_pins) = (&release.name, &release.namespace, !pinning.pins.is_empty());
        let keepable = pinning.keepable(&pinning.generated);
        let snippet = match (tool, manager) {
            (Tool::Flux, _) => has_pins.then(|| snippets::values_from(&secret_name(release))),
            (Tool::Terraform, _) => (!keepable.is_empty()).then(|| snippets::post_renderer(name, namespace, &keepable)),
            (Tool::Pulumi, _) => (!keepable.is_empty()).then(|| snippets::for_pulumi(name, namespace, &keepable)),
            (Tool::Argocd, _) => (!varying.is_empty()).then(|| snippets::for_argo_cd(&varying)),
            (Tool::Operator, Some((manager, target))) if has_pins => file.as_ref().map(|file| {
                let command = format!("{} --patch-file {}", patch_command(manager.id(), target), shell_word(file));
                Snippet::new("Merge the values into the custom resource, which then holds them in the clear", command)
            }),
            // No controller reads the rules file, so only a release without a manager is offered rules.
            (Tool::Helm, None) => (!varying.is_empty()).then(|| snippets::ignore_rules(&varying)),
            (Tool::Helm | Tool::Operator, _) => None,
        };
        let snippets = Vec::from_iter(snippet);
        let without_rule = if matches!(tool, Tool::Terraform | Tool::Pulumi) {
            pinning.files.iter().map(|(id, path)| format!("{id} {path}")).collect()
        } else {
            Vec::new()
        };
        Self {
            schema_version: super::SCHEMA_VERSION,
            release: release.name.clone(),
            namespace: release.namespace.clone(),
            file,
            pinned: pinned.collect(),
            unpinned: unpinned.collect(),
            restarts: pinning.restart_once.iter().map(ToString::to_string).collect(),
            overridden: pinning.pins.iter().filter(|pin| pin.is_set_in(&release.values)).map(Pin::name).collect(),
            snippets,
            replaced: still_replaced(pinning, tool),
            tool,
            keeps_looping: matches!(manager, Some((Manager::Operator(_), _))).then(|| keeps_looping(pinning)),
            without_rule,
        }
    }

    fn headline(&self) -> String {
        let fields = count(self.pinned.len() + self.unpinned.len(), "generated field");
        if self.pinned.is_empty() {
            let why = if self.unpinned.is_empty() {
                "it has no generated field".into()
            } else {
                format!("no key pins its {fields}")
            };
            return format!("found nothing to pin in {}: {why}", self.release);
        }
        let subject = self.file.as_ref().map_or("values can pin".into(), |file| format!("{file} pins"));
        format!("{subject} {} of {fields} of {}", self.pinned.len(), self.release)
    }

    /// Returns the pinned fields and those that still differ, as two titled lists. An empty list is left out.
    fn tables(&self) -> impl Iterator<Item = (&'static str, Vec<(String, String)>)> {
        let rows = |rows: &[PinRow]| {
            let cells = |row: &PinRow| {
                (format!("{} {}", row.object, row.path), row.key.iter().chain(&row.reason).cloned().collect())
            };
            rows.iter().map(cells).collect::<Vec<_>>()
        };
        [("Pinned by", rows(&self.pinned)), ("Not pinned", rows(&self.unpinned))]
            .into_iter()
            .filter(|(_, rows)| !rows.is_empty())
    }

    /// Returns what the user still has to know or do, with the credentials that would be replaced first.
    fn notes(&self) -> Vec<String> {
        let place = match self.tool {
            Tool::Flux => "the HelmRelease's spec.values, which win over valuesFrom",
            Tool::Argocd => "the Application's values, valuesObject and parameters, which win over its valueFiles",
            Tool::Operator => "the operator's overrideValues, if they are there, since those win over the resource",
            Tool::Helm | Tool::Terraform | Tool::Pulumi => {
                "the values that you set, or that come after this file, which win over it"
            }
        };
        let mut notes = Vec::new();
        if self.loses_a_credential() {
            notes.push(format!("an upgrade without the plugin would still replace {}", some_of(self.replaced.clone())));
        }
        if let Some(varying) = &self.keeps_looping {
            if !varying.is_empty() {
                notes.push(format!(
                    "the operator will go on upgrading, because this still changes on every render: {}. Change the chart, or if it reads the value \
                     back with `lookup`, set `dryRunOption: server` in the operator's watches.yaml",
                    some_of(varying.clone())
                ));
            }
            notes.push("this presumes the operator's default dry run, in which `lookup` finds nothing".to_owned());
        }
        if !self.overridden.is_empty() {
            notes.push(format!("take {} out of {place}", self.overridden.join(", ")));
        }
        for field in &self.without_rule {
            notes.push(format!("{field} holds settings too, so no `keep:` rule names it: its generated value stays only if it is pinned, or stands in another field that is kept"));
        }
        if !self.restarts.is_empty() {
            notes.push(format!("the first upgrade with these values restarts {}, as the deployed checksum is of a value that was never stored", some_of(self.restarts.clone())));
        }
        let expiries =
            BTreeSet::from_iter(self.pinned.iter().filter_map(|row| row.expires.as_ref().zip(row.key.as_ref())));
        for (day, key) in expiries {
            notes.push(format!(
                "the certificate in {key} expires on {day}, and no upgrade renews it while it is pinned"
            ));
        }
        notes
    }

    /// Writes the fields, the snippets and the notes for a terminal.
    pub fn write_text(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "{}", printable(&self.headline()))?;
        self.tables().try_for_each(|section| text::section(&section, out))?;
        self.snippets.iter().try_for_each(|snippet| snippet.write(out))?;
        self.notes().iter().try_for_each(|note| writeln!(out, "\nnote: {}", printable(note)))
    }

    /// Writes the fields, the snippets and the notes as Markdown.
    pub fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "### {}", plain(&self.headline()))?;
        for (title, rows) in self.tables() {
            writeln!(out)?;
            table(
                [["Field", title]].into_iter().chain(rows.iter().map(|(field, remark)| [field.as_str(), remark])),
                out,
            )?;
        }
        self.snippets.iter().try_for_each(|snippet| snippet.write_markdown(out))?;
        self.notes().iter().try_for_each(|note| writeln!(out, "\nNote: {}", plain(note)))
    }
}
