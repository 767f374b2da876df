//! This module reads the lines of JSON that `--report` has collected.

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use crate::report::{ReportLine, SCHEMA_VERSION};

/// Returns the checks, and the numbers of the lines that are from `history` or `lint`.
pub fn parse(text: &str) -> Result<(Vec<ReportLine>, Vec<usize>)> {
    let (mut checks, mut other_lines) = (Vec::new(), Vec::new());
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        // The parser's own message is dropped, because it can quote the line.
        let malformed = |_| anyhow!("line {number} is not a line of JSON as --report writes it");
        let entry: Value = serde_json::from_str(line).map_err(malformed)?;
        ensure!(
            entry["schemaVersion"] == SCHEMA_VERSION,
            "line {number} does not have the schemaVersion {SCHEMA_VERSION}"
        );
        if entry.get("verdict").is_some() {
            checks.push(serde_json::from_value(entry).map_err(malformed)?);
        } else {
            other_lines.push(number);
        }
    }
    Ok((checks, other_lines))
}
