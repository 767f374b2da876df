//! Manifests as people save them, and files that are past reading.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Folder, NEW, OLD, compare, config_map};

/// The text with each line ending and byte order mark.
pub fn as_saved_text(text: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [text.replace('\n', "\r\n"), text.replace('\n', "\r"), format!("\u{feff}{text}"), text.trim_end().to_owned()]
        .into_iter()
        .map(String::into_bytes)
        .chain([windows.encode_utf16().flat_map(u16::to_le_bytes).collect()])
        .collect()
}

/// The same for YAML, and among empty documents too.
pub fn as_saved(yaml: &str) -> Vec<Vec<u8>> {
    let among_documents = [format!("---\n# nothing\n---\n{yaml}---\n\n---\n"), format!("{yaml}...\n")];
    as_saved_text(yaml).into_iter().chain(among_documents.map(String::into_bytes)).collect()
}

#[test]
fn a_saved_file_gives_the_report_of_a_clean_one() {
    let clean = compare(OLD, NEW, "-o json").exits(0).stdout;
    for (old, new) in as_saved(OLD).iter().zip(as_saved(NEW).iter().rev()) {
        Folder::with(&[("old", old), ("new", new)]).run("compare old new -o json").prints(&clean);
    }
}

#[test]
fn json_and_kubectls_lists_hold_the_same_objects() {
    let objects: Vec<Value> =
        yaml_serde::Deserializer::from_str(OLD).map(|document| Value::deserialize(document).unwrap()).collect();
    let mut live = objects.clone();
    for object in &mut live {
        object["status"] = json!({"replicas": 1});
        (object["metadata"]["uid"], object["metadata"]["resourceVersion"]) = ("0f".into(), "81".into());
    }
    let list = json!({"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": live});
    let lines: String = objects.iter().map(|object| format!("{object}\n")).collect();
    for text in [
        format!("{list:#}").replace("  ", "\t"),
        yaml_serde::to_string(&list).unwrap(),
        json!(objects).to_string(),
        lines,
    ] {
        compare(OLD, &text, "").exits(0);
        compare(OLD, &text.replace("info", "debug"), "").exits(2).says("info -> debug");
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_its_line_and_not_quoted() {
    let broken = format!("{OLD}---\nkind: Secret\nstringData: {{a: 'slim-badger-70}}\n");
    compare(&broken, &broken, "").exits(1).says("cannot read old: line ").hides("slim-badger-70");
    compare(OLD, "just: values\n", "").exits(1).says("line 1: not a Kubernetes object");
    compare("", "# nothing\n", "").exits(1).says("neither manifest holds an object");
    compare(OLD, "", "").exits(2).says("would be deleted");
    Folder::with(&[("old", b"a: \xff\xfe")]).run("compare old old").exits(1).says("not UTF-8");
}

#[test]
fn limits_refuse_bombs_and_admit_real_use() {
    let object = |spec: String| format!("apiVersion: x.test/v1\nkind: Widget\nmetadata: {{name: w}}\nspec:\n{spec}");
    let nested = |depth: usize, leaf: &str| object(format!("  {}{leaf}{}", "{a: ".repeat(depth), "}".repeat(depth)));
    compare(&nested(250, "1"), &nested(250, "2"), "-o json").exits(2);
    compare(OLD, &nested(100_000, "1"), "").exits(1).says("limit of 256 levels");

    let aliases = |levels: usize| {
        object((1..=levels).fold("  a0: &a0 [x]\n".into(), |text, at| {
            format!("{text}  a{at}: &a{at} [{}]\n", format!("*a{},", at - 1).repeat(10))
        }))
    };
    compare(&aliases(4), &aliases(3), "").exits(2);
    compare(OLD, &aliases(30), "").exits(1).says("aliases expand past the limit");

    let folder = Folder::of(OLD, &config_map("a", json!({})));
    std::fs::File::options().write(true).open(folder.0.path().join("new")).unwrap().set_len(257 << 20).unwrap();
    folder.run("compare old new").exits(1).says("limit of 256 MiB");
}

#[test]
fn what_the_reader_would_drop_is_compared_or_refused() {
    let config = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {k: VALUE}\n";
    let item = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
    let custom = |rest: &str| format!("{{apiVersion: x.test/v1, kind: AllowList, {rest}}}");
    for (text, code, words) in [
        (format!("{config}{}", config.replace("VALUE", "x")), 1, "line 6: a second object begins"),
        ("apiVersion: v1\nkind: List\nitems: {a: VALUE}\n".into(), 1, "have to be a list"),
        (custom("metadata: {generateName: a-}, spec: VALUE"), 2, "one -> two"),
        (custom("metadata: {name: a}, items: [], spec: VALUE"), 2, "one -> two"),
        (custom("metadata: {name: a, labels: {a: VALUE}}, items: []"), 2, "one -> two"),
        (custom("metadata: {name: a}, items: [VALUE]"), 2, "one -> two"),
        (custom(&format!("metadata: {{name: a}}, items: [{item}], spec: VALUE")), 2, "list.spec: one -> two"),
        (custom("spec: VALUE"), 1, "not a Kubernetes object"),
        (
            format!(
                "{{apiVersion: v1, kind: List, metadata: {{annotations: {{helm.sh/hook: VALUE}}}}, items: [{item}]}}"
            ),
            2,
            "one -> two",
        ),
        (
            format!("{{apiVersion: v1, kind: List, metadata: {{resourceVersion: VALUE}}, items: [{item}]}}"),
            0,
            "identical",
        ),
    ] {
        let [old, new] = ["one", "two"].map(|value| format!("{}\n---\n{OLD}", text.replace("VALUE", value)));
        compare(&old, &new, "").exits(code).says(words);
        if !text.starts_with(config) {
            let tree: Value = yaml_serde::from_str(&text).unwrap();
            let [old, new] = ["one", "two"].map(|value| tree.to_string().replace("VALUE", value));
            compare(&old, &new, "").exits(code);
        }
    }
}

#[test]
fn a_deployed_digest_that_nothing_explains_is_a_difference() {
    let digest = OLD.lines().find_map(|line| line.trim().strip_prefix("checksum/config: ")).unwrap();
    compare(&OLD.replace(digest, &"ab".repeat(32)), OLD, "").exits(2).says("nothing shows what the deployed one is of");
}
