//! Charts that Helm accepts however odd they are. An upgrade keeps their password, and applies what Helm would.

use crate::site::Site;
use crate::templates::{drawn_secret, secret};

fn site_with_a_password() -> Site {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site
}

fn config_map(name: &str, data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n{data}\n")
}

/// Installs the chart, and demands that a real upgrade changes neither the password nor the data of `objects`.
#[track_caller]
fn upgrade_leaves_alone(site: &Site, objects: &[&str]) {
    site.install("");
    let data = || Vec::from_iter(["secret/app"].iter().chain(objects).map(|object| site.live(object, ".data")));
    let deployed = data();
    site.upgrades("--set tag=3");
    assert_eq!(data(), deployed);
}

#[test]
fn a_helmignore_hides_the_charts_files_and_none_of_ours() {
    let site = site_with_a_password();
    site.write("app/files/kept.md", "kept");
    site.write("app/files/hidden.txt", "hidden");
    site.write("app/templates/draft.txt", "{{ randAlpha 5 | noSuchFunction }}");
    site.write("app/charts/broken.tgz", "no archive");
    site.template("files", &config_map("files", "  all: {{ toJson .Files | quote }}"));
    // Only the first of these would hide a file that the copy adds.
    for (rules, is_packed) in [("*.txt\n*.tgz\n", true), ("draft.*\nhidden.*\n*.tgz\n.git/\n", false)] {
        site.write("app/.helmignore", rules);
        site.ok("helm uninstall web --ignore-not-found");
        upgrade_leaves_alone(&site, &["configmap/files"]);
        let intercept = site.intercept_helm("echo $1 >>verbs");
        site.ok(&format!("rm -f verbs; {intercept} helm nochange check web app --set tag=3"));
        assert_eq!(site.read("verbs").contains("package"), is_packed, "{rules}");
    }
}

#[test]
fn a_subcharts_archive_may_unpack_to_more_than_helm_allows_for_a_file() {
    let site = site_with_a_password();
    site.copy_chart("db");
    site.ok("for name in a b; do head -c 3000000 /dev/zero >db/$name; done; helm package db -d app/charts");
    upgrade_leaves_alone(&site, &["secret/db"]);
}

#[test]
fn a_chart_yaml_may_end_in_a_document_marker() {
    let site = site_with_a_password();
    site.ok("echo --- >>app/Chart.yaml");
    upgrade_leaves_alone(&site, &[]);
    site.run("helm nochange lint app").exits(2).says("data.password");
}

#[test]
fn a_helper_may_get_nil_and_a_keyword_may_touch_its_dot() {
    let site = Site::new();
    let helper = r#"{{ define "word" }}{{ if.given }}{{ .given }}{{ else }}{{ randAlphaNum 20 }}{{ end }}{{ end }}"#;
    site.write("app/templates/_word.tpl", helper);
    site.template("secret", &secret(r#"include "word" .Values.absent"#));
    site.template("names", &config_map("names", "  all: {{ .Values.absent | keys | toJson | quote }}"));
    upgrade_leaves_alone(&site, &["configmap/names"]);
}

#[test]
fn tpl_may_stand_behind_a_helper_behind_tpl() {
    let site = Site::new();
    let helpers = r#"{{ define "run" }}{{ tpl .text .root }}{{ end }}
        {{ define "inner" }}{{ include "run" (dict "text" (.Files.Get "files/inner") "root" .) }}{{ end }}"#;
    site.write("app/templates/_run.tpl", helpers);
    site.write("app/files/outer", r#"{{ include "inner" . }}"#);
    site.write("app/files/inner", "{{ randAlphaNum 20 }}");
    site.template("secret", &secret(r#"include "run" (dict "text" (.Files.Get "files/outer") "root" $)"#));
    upgrade_leaves_alone(&site, &[]);
}

#[test]
fn bytes_that_are_not_utf_8_are_applied_as_they_are() {
    let site = site_with_a_password();
    site.ok(
        r#"printf '{{ define "old" }}na\357ve{{ tpl "{{ sha1sum `\351` }}\350" . }}{{ end }}' >app/templates/_old.tpl"#,
    );
    site.template("old", &config_map("old", r#"  text: {{ include "old" . | b64enc }}"#));
    upgrade_leaves_alone(&site, &["configmap/old"]);
}

#[test]
fn a_chart_that_prints_or_replaces_its_context_never_meets_the_log() {
    let site = site_with_a_password();
    site.copy_chart("app/charts/db");
    site.template("z-edit", r#"{{ $_ := set $ "Release" (deepCopy .Release) }}{{ $ = dict }}"#);
    site.write("app/templates/NOTES.txt", "Keys: {{ keys . .Release .Subcharts.db | sortAlpha | toJson }}");
    let about = r#"  release: {{ pick . "Release" | toYaml | contains "nochange" | quote }}
  all: {{ deepCopy $ | toYaml | regexFind "nochange.*" | quote }}
  notes: {{ include (print .Template.BasePath "/NOTES.txt") . | b64enc }}"#;
    site.template("about", &config_map("about", about));
    upgrade_leaves_alone(&site, &["secret/db", "configmap/about"]);
    let notes = site.upgrades("--set tag=4").stdout;
    assert!(notes.lines().any(|line| line.starts_with("Keys:") && !line.contains("nochange")), "{notes}");
}
