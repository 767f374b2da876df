//! `report`, on lines that the plugin itself wrote.

use std::fs;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use crate::files::as_saved_text;
use crate::{Folder, NEW, OLD, config_map};

fn line(flags: &str, new: &str) -> Value {
    Folder::with(&[("old", OLD.as_bytes()), ("new", new.as_bytes())])
        .run(&format!("compare old new --report - {flags}"))
        .json()
}

fn real(release: &str) -> Value {
    let mut line = line("", &OLD.replace("2.4.0", "2.5.0"));
    (line["release"], line["namespace"], line["deployedRevision"]) = (release.into(), "prod".into(), 1.into());
    line
}

fn comment(lines: &[u8]) -> crate::run::Run {
    Folder::with(&[("lines", lines)]).run("report lines")
}

#[test]
fn a_saved_file_gives_the_same_comment_and_a_broken_one_is_refused() {
    let lines = format!("{}\n\n{}\n", real("web"), line("", OLD));
    let clean = comment(lines.as_bytes())
        .exits(0)
        .says("1 real, 1 identical (skipped)")
        .says("| prod/web | real |")
        .says("installed: false");
    as_saved_text(&lines).iter().for_each(|saved| drop(comment(saved).prints(&clean.stdout)));
    comment(&lines.as_bytes()[..lines.len() - 9]).exits(1).says("line 3");
    comment(lines.replace("\"schemaVersion\":1", "\"schemaVersion\":2").as_bytes()).exits(1).says("schemaVersion");
    comment(b"").exits(0).says("no release was checked");
}

#[test]
fn a_long_comment_fits_with_the_most_pressing_first_and_says_what_it_left_out() {
    let plain = real("");
    for (releases, left_out) in [(300, "the details of"), (3000, "the rows of")] {
        let mut lines = vec![plain.clone(); releases];
        lines.iter_mut().enumerate().for_each(|(at, line)| line["release"] = format!("wéb-{at}").into());
        lines[releases - 1]["changedCredentials"] = json!([{"object": "Secret/db", "path": "data.password"}]);
        let run = comment(lines.iter().map(|line| format!("{line}\n")).collect::<String>().as_bytes())
            .exits(0)
            .says(left_out);
        assert!((60_000..=65_536).contains(&run.stdout.len()), "{}", run.stdout.len());
        assert!(run.stdout.lines().nth(4).unwrap().contains("Secret/db"));
        assert_eq!(run.stdout.matches("<details>").count(), run.stdout.matches("</details>").count());
    }
}

#[test]
fn a_users_text_stays_text_and_shown_secrets_stay_out() {
    let mut odd = real("</summary><b>|@all");
    odd["error"] = "one\n\n# two </details> @all".into();
    odd["warnings"] = json!(["<b> @all\n```\n<b> @all"]);
    let (run, mut in_code, mut html) =
        (comment(odd.to_string().as_bytes()).exits(0).hides("\\n"), false, String::new());
    for (event, place) in Parser::new_ext(&run.stdout, Options::all()).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => in_code = !in_code,
            Event::Html(tag) | Event::InlineHtml(tag) => html += &tag,
            Event::Text(_) => assert!(in_code || !run.stdout[place].contains('@')),
            _ => {}
        }
    }
    assert_eq!((html.matches('<').count(), html.contains('@')), (4, false), "{html}");

    let shown = line("--show-secrets", &OLD.replace("2.4.0", "amber-otter-51")).to_string();
    comment(shown.as_bytes()).exits(0).says("image").hides("amber-otter-51");
    Folder::with(&[("lines", shown.as_bytes())]).run("report lines --show-secrets").says("amber-otter-51");
}

#[test]
fn a_release_stands_once_for_each_cluster_and_a_skip_hides_no_change() {
    let on = |cluster: &str, mut line: Value| {
        (line["release"], line["namespace"], line["deployedRevision"]) = ("web".into(), "prod".into(), 1.into());
        (line["context"], line["cluster"]) = ("default".into(), cluster.into());
        line
    };
    let mut failed = on("a", real(""));
    failed["error"] = "the upgrade failed".into();
    let lines = [on("a", real("")), on("b", real("")), failed, on("b", line("", NEW)), on("c", line("", NEW))];
    let run = comment(lines.map(|line| format!("{line}\n")).concat().as_bytes());
    run.says("3 releases: 1 error, 1 real, 1 spurious (skipped)")
        .says("| default (b) | prod/web | real |")
        .hides("helm.sh/chart");
}

#[test]
fn a_line_of_the_first_release_is_still_read() {
    comment(include_bytes!("snapshots/0.1.0.jsonl")).exits(0).says("1 real").says("+   example.test/web:2.5.0");
}

#[test]
fn a_markdown_report_file_fits_into_a_comment_however_many_runs_add_to_it() {
    let [old, new] =
        ["old", "new"].map(|word| config_map("a", (0..900).map(|at| (format!("key-{at}"), word.repeat(9))).collect()));
    let folder = Folder::of(&old, &new);
    (0..3).for_each(|_| drop(folder.run("compare old new --report all.md").exits(2)));
    let text = fs::read_to_string(folder.0.path().join("all.md")).unwrap();
    assert!((50_000..=65_536).contains(&text.len()) && text.contains("Left out, to fit"), "{}", text.len());
    assert_eq!((text.matches("### real").count(), text.matches("```").count() % 2), (3, 0));
}
