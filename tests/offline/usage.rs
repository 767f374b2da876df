//! Exit codes, help and variables.

use std::fs::File;

use crate::run::Run;
use crate::{Folder, NEW, OLD, compare};

#[test]
fn the_exit_code_is_the_verdict() {
    compare(OLD, OLD, "").exits(0).says("identical");
    compare(OLD, NEW, "").exits(0).says("spurious");
    compare(OLD, NEW, "--strict").exits(2).says("real");
    compare(OLD, &NEW.replace("2.4.0", "2.5.0"), "").exits(2);
}

#[test]
fn a_usage_error_is_1_since_2_means_upgrade() {
    let folder = Folder::of(OLD, NEW);
    for words in [
        "",
        "compare old",
        "compare old new --stricter",
        "compare old new -o xml",
        "compare - -",
        "chek",
        "diff upgrade web",
    ] {
        folder.run(words).exits(1).prints("");
    }
    folder.run("compare old absent").exits(1).says("cannot read absent");
}

#[test]
fn help_has_examples() {
    let folder = Folder::with(&[]);
    for command in ["", "upgrade", "check", "explain", "history", "compare", "lint", "diff"] {
        folder.run(&format!("{command} --help")).exits(0).says("Example");
    }
    folder.run("--version").exits(0).says(env!("CARGO_PKG_VERSION"));
}

#[test]
fn help_names_the_flags_that_settle_a_stop_first() {
    let help = Folder::with(&[]).run("upgrade --help").exits(0).stdout;
    let flags = help.lines().filter_map(|line| line.strip_prefix("      --")?.split([' ', '[']).next());
    assert_eq!(Vec::from_iter(flags.take(4)), ["allow", "keep", "renew", "rules"]);
}

#[test]
fn a_variable_stands_for_its_flag_and_the_flag_wins() {
    let folder = Folder::of(OLD, NEW);
    for (value, flags, code) in [
        ("true", "", 2),
        ("1", "", 2),
        ("false", "", 0),
        ("", "", 0),
        ("true", "--strict=false", 0),
        ("perhaps", "", 1),
    ] {
        Run::of(folder.command(&format!("compare old new {flags}")).env("HELM_NOCHANGE_STRICT", value)).exits(code);
    }
    assert_eq!(
        Run::of(folder.command("compare old new").env("HELM_NOCHANGE_OUTPUT", "json")).json()["verdict"],
        "spurious"
    );
}

#[test]
fn a_manifest_can_come_on_standard_input() {
    let folder = Folder::of(OLD, NEW);
    Run::of(folder.command("compare old -").stdin(File::open(folder.0.path().join("new")).unwrap()))
        .exits(0)
        .says("spurious");
}

#[test]
fn a_closed_pipe_leaves_the_exit_code() {
    let folder = Folder::of(OLD, NEW);
    for (flags, code) in
        [("", 0), ("--strict", 2), ("--strict -o json", 2), ("--strict -o markdown", 2), ("--rules absent", 1)]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Run::of(folder.command(&format!("compare old new {flags}")).stdout(writer.try_clone().unwrap()).stderr(writer))
            .exits(code);
    }
}

#[test]
fn a_report_that_cannot_be_written_does_not_cost_the_verdict() {
    compare(OLD, NEW, "--strict --report absent/report.md").exits(2).says("cannot write the report");
}
