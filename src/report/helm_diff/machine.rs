//! helm-diff's formats for programs: `json`, `structured` and `template`.

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

use super::items::{Item, Kind};
use super::options::Options;
use crate::manifest::Step;
use crate::report::Report;
use crate::verdict::Finding;

#[derive(Serialize)]
struct Row<'a> {
    api: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    change: Kind,
}

impl<'a> Row<'a> {
    fn of(item: &'a Item) -> Self {
        let id = &item.object.id;
        Self { api: item.group(), kind: &id.kind, namespace: &id.namespace, name: &item.name, change: item.kind }
    }
}

pub fn json(items: &[Item]) -> Result<String> {
    let rows = items.iter().map(|item| serde_json::to_string_pretty(&Row::of(item)));
    Ok(format!("[{}]\n", rows.collect::<Result<Vec<_>, _>>()?.join(",")))
}

pub fn template(source: &str, items: &[Item]) -> Result<String> {
    let rows = items.iter().map(Row::of).map(|row| {
        json!({"API": row.api, "Kind": row.kind, "Namespace": row.namespace, "Name": row.name, "Change": row.change})
    });
    let is_last = |args: &[gotmpl::Value]| {
        Ok(gotmpl::Value::Bool(
            matches!(args, [gotmpl::Value::Int(at), gotmpl::Value::List(list)] if at + 1 == list.len() as i64),
        ))
    };
    let template = gotmpl::Template::new("report")
        .func("last", is_last)
        .parse(source)
        .context("HELM_DIFF_TPL is no Go template")?;
    Ok(template.execute_to_string(&gotmpl::to_value(&Value::from_iter(rows))?).context("HELM_DIFF_TPL failed")? + "\n")
}

pub fn structured<'a>(report: &Report<'a>, items: &[Item<'a>], options: &Options) -> Result<String> {
    let entries = items.iter().map(|item| {
        let id = &item.object.id;
        let mut entry = json!({
            "apiVersion": item.object.api_version, "kind": id.kind, "namespace": id.namespace, "name": id.name, "changeType": item.kind,
            "resourceStatus": {"oldExists": item.kind != Kind::Add, "newExists": item.kind != Kind::Remove},
        });
        let fields = item.change.findings.iter().filter(|finding| item.kind == Kind::Modify && finding.is_real() && !finding.path().is_empty());
        let changes: Vec<Value> = fields.map(|finding| field_change(report, item, finding)).collect();
        if options.suppresses(&id.kind) {
            entry["changesSuppressed"] = true.into();
        } else if !changes.is_empty() {
            entry["changes"] = changes.into();
        }
        entry
    });
    Ok(serde_json::to_string_pretty(&Value::from_iter(entries))? + "\n")
}

fn field_change<'a>(report: &Report<'a>, item: &Item<'a>, finding: &Finding) -> Value {
    let mut steps: Vec<String> = finding
        .path()
        .0
        .iter()
        .map(|step| match step {
            Step::Key(key) => format!(".{key}"),
            Step::Item { index, .. } => format!("[{index}]"),
        })
        .collect();
    let last = steps.pop().unwrap_or_default();
    let field = last.strip_prefix('.').unwrap_or_else(|| last.trim_matches(['[', ']']));
    let change = match (&finding.difference.old, &finding.difference.new) {
        (None, _) => "add",
        (_, None) => "remove",
        _ => "replace",
    };
    let [old, new] = report.masked(item.change, finding);
    let mut members = json!({"path": steps.concat().strip_prefix('.'), "field": field, "change": change, "oldValue": old, "newValue": new});
    members.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
    members
}
