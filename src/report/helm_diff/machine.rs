//! This module writes helm-diff's formats `json` and `template`, which have one row for each object.

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

use super::items::{ChangeKind, DiffItem, group};

/// An object and what happens to it, under helm-diff's keys.
#[derive(Serialize)]
struct ObjectRow<'a> {
    api: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    change: ChangeKind,
}

impl<'a> ObjectRow<'a> {
    fn of(item: &'a DiffItem) -> Self {
        let id = &item.object.id;
        Self { api: group(item.object), kind: &id.kind, namespace: &id.namespace, name: &item.name, change: item.kind }
    }
}

/// Returns the whole output of the format `json`.
pub fn json(items: &[DiffItem]) -> Result<String> {
    let rows = items.iter().map(|item| serde_json::to_string_pretty(&ObjectRow::of(item)));
    Ok(format!("[{}]\n", rows.collect::<Result<Vec<_>, _>>()?.join(",")))
}

/// Returns the output of the Go template `source` for the list of rows. As in helm-diff, the template can call `last`
/// to tell whether an index is the list's last.
pub fn template(source: &str, items: &[DiffItem]) -> Result<String> {
    let rows = items.iter().map(ObjectRow::of).map(|row| {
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
