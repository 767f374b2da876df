//! The rules file.

use crate::files::as_saved;
use crate::run::Run;
use crate::{Folder, OLD};

pub const RULES: &str = "\
version: 1
ignore:
  - kind: Deployment
    path: spec.replicas
    reason: scaled by hand
always:
  - release: backup-*
keep:
  - {kind: Secret, path: data}
";

pub fn compare_with(rules: &[u8], flags: &str) -> Run {
    let scaled = OLD.replace("replicas: 2", "replicas: 3");
    let folder =
        Folder::with(&[("old", OLD.as_bytes()), ("new", scaled.as_bytes()), (".nochange.yaml", rules), ("empty", b"")]);
    folder.run(&format!("compare old new {flags}"))
}

#[test]
fn the_file_in_the_working_folder_is_used_unless_another_is_named() {
    compare_with(RULES.as_bytes(), "").exits(0).says(".nochange.yaml:3: scaled by hand");
    compare_with(RULES.as_bytes(), "--rules empty").exits(2);
    compare_with(RULES.as_bytes(), "--rules absent").exits(1).says("absent");
}

#[test]
fn a_saved_file_reads_as_a_clean_one() {
    let json = br#"{"ignore": [{"path": "spec.replicas", "reason": "scaled by hand"}]}"#;
    for rules in as_saved(RULES).into_iter().chain([json.to_vec()]) {
        compare_with(&rules, "").exits(0).says("scaled by hand");
    }
}

#[test]
fn a_mistake_is_an_error_with_its_line() {
    for (old, new, words, line) in [
        ("kind:", "knid:", "unknown field `knid`", 3),
        ("always", "allways", "unknown field `allways`", 6),
        ("spec.replicas", "spec..replicas", "malformed path", 4),
        ("spec.replicas", "spec.ports[x", "malformed path", 4),
        ("spec.replicas", "$.spec.replicas", "malformed path", 4),
        ("spec.replicas", "''", "malformed path", 4),
        ("    path: spec.replicas\n", "", "missing field `path`", 3),
        ("release: backup-*", "reason: none", "needs `release` or `namespace`", 7),
        ("    reason", "\treason", "cannot use the rules file", 5),
    ] {
        compare_with(RULES.replace(old, new).as_bytes(), "").exits(1).says(words).says(&format!("line {line}"));
    }
    compare_with(b"version: 2", "").exits(1).says("it has version 2");
    compare_with(&vec![b'#'; 2 << 20], "").exits(1).says("limit of 1 MiB");
}
