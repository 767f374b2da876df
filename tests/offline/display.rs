//! Users' text stays text, secrets stay hidden, and large values stay short.

use base64::prelude::*;
use serde_json::json;

use crate::run::Run;
use crate::{Folder, NEW, OLD, compare, config_map};

#[test]
fn text_of_several_lines_is_shown_as_a_line_diff() {
    let [old, new] = ["four", "FOUR"].map(|word| config_map("a", json!({"file": format!("0\n1\n2\n3\n{word}\n5\n")})));
    compare(&old, &new, "").says("      ...\n      2\n      3\n    - four\n    + FOUR\n      5\n");
}

#[test]
fn huge_values_are_cut_to_the_part_that_differs() {
    let [old, new] = ["old", "new"].map(|word| {
        let lines: String = (0..50_000).map(|at| format!("{word} {at}\n")).collect();
        config_map("a", json!({"line": format!("{0}{word}{0}", "x".repeat(1 << 19)), "lines": lines}))
    });
    let run = compare(&old, &new, "").exits(2).says("xoldx").says("xnewx").says("more changed lines");
    assert!(run.stdout.len() < 4096);
}

#[test]
fn control_characters_and_markdown_do_nothing() {
    let hostile = "a\u{1b}[2J\u{9b}\u{202e}\r`x` <b>[l](u)\n```\n# h|";
    let [old, new] =
        ["", hostile].map(|value| config_map(hostile, json!({hostile: value.replace('\n', ""), "lines": value})));
    let folder = Folder::of(&old, &new);
    for format in ["text", "markdown"] {
        let run = Run::of(folder.command(&format!("compare old new -o {format}")).env("CLICOLOR_FORCE", "1"));
        run.exits(2).hides("\u{1b}[2J").hides("\u{9b}").hides("\u{202e}").hides("\r").hides("\n# h");
    }
    let markdown = folder.run("compare old new -o markdown").stdout;
    let tags =
        pulldown_cmark::Parser::new_ext(&markdown, pulldown_cmark::Options::all()).map(|event| format!("{event:?}"));
    assert_eq!(
        tags.filter(|tag| ["Start(Link", "Start(Heading", "Html", "InlineHtml"]
            .iter()
            .any(|kind| tag.starts_with(kind)))
            .count(),
        1
    );
    assert_eq!(folder.run("compare old new -o json").finding("lines")["new"], hostile);
}

#[test]
fn colour_is_for_terminals() {
    let folder = Folder::of(OLD, NEW);
    folder.run("compare old new").hides("\u{1b}");
    folder.run("--color always compare old new").says("\u{1b}[");
    Run::of(folder.command("compare old new").env("CLICOLOR_FORCE", "1")).says("\u{1b}[");
}

#[test]
fn secrets_are_hidden_wherever_they_recur() {
    let side = |password: &str, key: &str| {
        let applied = json!({"kubectl.kubernetes.io/last-applied-configuration": format!("{{\"other\": \"{key}\"}}")});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "annotations": applied}, "data": {"login": BASE64_STANDARD.encode(password)}});
        let pem = format!("-----BEGIN EC PRIVATE KEY-----\n{key}\n-----END EC PRIVATE KEY-----\n");
        format!(
            "{secret}\n{}",
            config_map(
                "a",
                json!({"url": format!("db://u:{password}@h"), "file": format!("a\nb = {password}\n"), "pem": pem})
            )
        )
    };
    let (old, new) = (side("warm-osprey-12", "OldKeyBody"), side("cold-marten-98", "NewKeyBody"));
    for (old, format) in [(&*old, "text"), (&old, "json"), (&old, "yaml"), (&old, "markdown"), (OLD, "json")] {
        let run = compare(old, &new, &format!("-o {format}")).exits(2);
        run.hides("warm-osprey-12").hides("cold-marten-98").hides("KeyBody");
    }
    compare(&old, &new, "").says("data.login: (hidden) -> (hidden, new)");
    compare(&old, &new, "--show-secrets").says("warm-osprey-12 -> cold-marten-98");
}

#[test]
fn a_secret_is_hidden_however_a_template_spells_it() {
    let data = json!({"a": "k3&y@ walrus-7", "b": "first line\n  walrus line", "c": "db://u:walrus-url@h", "d": "x=1\npass=walrus-file"});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": data});
    let basic = ["u", "us", "use"].map(|user| BASE64_STANDARD.encode(format!("{user}:k3&y@ walrus-7")));
    let spelled = json!({
        "url": "k3%26y%40+walrus-7", "json": "k3\\u0026y@ walrus-7", "indented": "key: |\n    first line\n      walrus line",
        "parts": "--one=walrus-url --two=walrus-file", "basic": basic,
    });
    let run = compare(OLD, &format!("{secret}\n{}", config_map("web", spelled)), "-o json")
        .exits(2)
        .says("--one=")
        .hides("walrus");
    basic.iter().fold(run, |run, encoded| run.hides(&encoded[8..20]));
}

#[test]
fn a_token_is_hidden_by_its_look_or_its_parents_name_and_a_setting_is_not() {
    let side = |at: u32| {
        let spec = json!({
            "header": format!("Zq{at}xVt0bNw5KdY3"), "key": format!("Zq{at}xVt0bNw5KdY4"), "passwords": {"ann": format!("walrus{at}")},
            "file": format!("url = https://chat.test/hook/Zq{at}xVt0bNw5KdY5\nlevel = {at}\n"),
            "clientId": format!("Pe{at}KdQx9mWa4Rt6"), "tokenLeeway": format!("{at}s"), "messageKey": "msg".repeat(at as usize),
            "secret": {"secretName": format!("tls-{at}"), "defaultMode": 400 + at},
        });
        json!({"apiVersion": "a.test/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": spec}).to_string()
    };
    let run = compare(&side(1), &side(2), "")
        .hides("xVt0bNw5")
        .hides("walrus")
        .says("+ url = https://chat.test/hook/(hidden, new)");
    ["Pe2KdQx9mWa4Rt6", "1s -> 2s", "msgmsg", "tls-2", "402"].into_iter().fold(run, Run::says);
}

#[test]
fn the_users_own_masks_hide_a_field_and_its_copies() {
    let [old, new] = [("1", "walrus"), ("2", "heron")].map(|(pin, word)| {
        config_map("a", json!({"pin": pin, "word": word, "motd": format!("say {word}"), "level": pin}))
    });
    let rules = b"mask: [{kind: ConfigMap, path: data.pin}, {release: web, path: '**.word'}]";
    let folder = Folder::with(&[("old", old.as_bytes()), ("new", new.as_bytes()), (".nochange.yaml", rules)]);
    let run = folder.run("compare old new").exits(2).hides("walrus").hides("heron");
    run.says("data.pin: (hidden) -> (hidden, new)").says("data.level: 1 -> 2");
    folder.run("compare old new --show-secrets").says("walrus -> heron");
}
