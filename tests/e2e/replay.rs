//! The copy of the chart: it renders what the chart renders, and takes back what was drawn however that is written.

use serde_json::json;

use crate::site::Site;
use crate::templates::{CHAIN, CHAIN_VERIFIES, drawn_secret, secret};

const HELPERS: &str = r#"
{{- define "digits" }}{{ range until . }}{{ randInt 0 16 | printf "%x" }}{{ end }}{{ end }}
{{- define "with.string" }}{{ . }}-{{ randAlpha 12 }}-{{ $ }}{{ end }}
{{- define "with.nothing" -}}
  {{ randAlpha 12 }}
{{- end }}
{{- define "computed.word" }}{{ .Values.level }}{{ randAlpha 12 }}{{ end }}
{{- define "text" }}{{ tpl .text .root }}{{ end }}
"#;

fn data(site: &Site, name: &str) -> String {
    site.live(&format!("secret/{name}"), ".data")
}

fn secret_of(name: &str, lines: &str) -> String {
    format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\nstringData:\n{lines}\n")
}

#[test]
fn a_draw_is_kept_however_the_template_is_written() {
    let site = Site::new();
    site.write("app/templates/_more.tpl", HELPERS);
    site.write("app/files/inner", "{{ randAlpha 12 }}");
    site.edit(
        "app/values.yaml",
        "level:",
        "outer: '{{ tpl (.Files.Get \"files/inner\") . }}'\nusers: {a: 1, b: 2}\nlevel:",
    );
    let lines = r#"  loop: {{ include "digits" 32 | quote }}
  string: {{ .Values.level | include "with.string" }}
  nothing: {{ template "with.nothing" }}
  computed: {{ include (print "computed" ".word") . }}
  nested: {{ include "text" (dict "text" .Values.outer "root" $) }}
  block: {{ block "own" . }}{{ randAlpha 12 }}{{ end }}
  lower: {{ randAlphaNum (add 20 (len .Values.level) | int) | lower | quote }}
  hex: {{ printf "%x" (randBytes 16 | b64dec) | quote }}
  number: {{ randInt 100000000 999999999 | quote }}
  uuid: {{ (uuidv4) }}
  query: db://app:{{ randAscii 24 | urlquery }}@db
  json: {{ dict "key" (randAscii 24) | toJson | quote }}
  {{- range $name, $_ := .Values.users }}{{ if eq $name "b" }}{{ break }}{{ end }}
  user-{{ $name }}: {{ randAlpha 12 }}
  {{- else }}
  nobody: here
  {{- end }}
  {{- if not .Values }}{{ else if randAlpha 1 }}
  branch: {{ with $word := randAlpha 12 }}{{ $word }}{{ end }}
  {{- end }}"#;
    let file =
        format!("\u{feff}{{{{- define \"own.file\" }}}}{{{{ now }}}}{{{{ end -}}}}\n{}", secret_of("all", lines));
    site.template("all", &file.replace('\n', "\r\n"));
    site.copy_chart("db");
    site.edit("db/templates/all.yaml", "name: all", "name: packed");
    site.ok("helm package db -d app/charts; helm package app; helm install web app-1.0.0.tgz");
    let deployed = [data(&site, "all"), data(&site, "packed")];
    for (chart, tag) in [("app", 3), ("app-1.0.0.tgz", 4)] {
        site.adds(0, &format!("helm nochange upgrade web {chart}"));
        site.adds(1, &format!("helm nochange upgrade web {chart} --set tag={tag}"));
        assert_eq!([data(&site, "all"), data(&site, "packed")], deployed);
    }
}

#[test]
fn the_order_of_a_map_is_settled_and_hides_no_change() {
    let site = Site::new();
    site.template(
        "users",
        &secret_of(
            "users",
            r#"  names: {{ keys .Values.users | join "," }}
  first: {{ values .Values.users | first }}"#,
        ),
    );
    let users = |last: &str| {
        let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", last];
        format!("--set {}", names.map(|name| format!("users.{name}=of-{name}")).join(","))
    };
    site.install(&users("l"));
    site.upgrades(&users("z"));
    assert_eq!([site.secret("users", "names"), site.secret("users", "first")], ["a,b,c,d,e,f,g,h,i,j,k,z", "of-a"]);
    site.skips(&users("z"));
    let lint = site.run(&format!("helm nochange lint app {} -o json", users("z"))).exits(2).says("sortAlpha");
    assert_eq!(lint.finding("data.names")["cause"], "map-order");
}

#[test]
fn each_item_of_a_list_keeps_its_own_password_and_hands_it_to_no_other() {
    let site = Site::new();
    site.template("users", &secret_of("users", "  all: {{ range .Values.users }}{{ randAlpha 12 }},{{ end }}"));
    site.install("--set 'users={a,b}'");
    let passwords = || site.secret("users", "all").split_terminator(',').map(str::to_owned).collect::<Vec<_>>();
    let first = passwords();
    site.upgrades("--set 'users={b,c,a}'");
    assert_eq!([&passwords()[2], &passwords()[0]], [&first[0], &first[1]]);
    site.upgrades("--set 'users={b,c,d}'").says("changes the credential Secret/users data.all");
    assert!(!first.contains(&passwords()[2]));
    site.upgrades("--set 'users={b,c}'");
    assert_eq!(passwords()[0], first[1]);
}

#[test]
fn a_chain_is_kept_only_while_the_chart_can_do_without_what_was_never_stored() {
    let more = r#"{{- if .Values.more }}
  more: {{ (genSignedCert "more" nil nil 365 $ca).Cert | b64enc }}
{{- end }}
{{- if .Values.key }}
  key: {{ $ca.Key | b64enc }}
{{- end }}"#;
    let site = Site::new();
    site.template("tls", &format!("{CHAIN}{more}"));
    site.install("");
    for (values, is_kept) in [("tag=3", true), ("more=true", false), ("key=true", false), ("key=true,more=true", true)]
    {
        let authority = site.secret("trust", "ca.crt");
        site.upgrades(&format!("--set {values}"));
        assert_eq!(site.secret("trust", "ca.crt") == authority, is_kept, "{values}");
        site.ok(CHAIN_VERIFIES);
    }
    site.ok(&format!(
        "{CHAIN_VERIFIES} openssl verify -CAfile <(part trust ca.crt) <(part trust more)
         [[ $(part trust ca.crt | openssl x509 -noout -pubkey) == \"$(part trust key | openssl pkey -pubout)\" ]]"
    ));
}

#[test]
fn the_notes_show_the_applied_password_once() {
    let site = Site::new();
    let once = r#"{{ define "word" }}{{ $_ := set .Values "word" (.Values.word | default (randAlpha 20)) }}{{ .Values.word }}{{ end }}"#;
    site.write("app/templates/_word.tpl", once);
    site.write("app/templates/NOTES.txt", "Log in with {{ include \"word\" . }}");
    site.template("secret", &secret("include \"word\" ."));
    site.install("");
    let printed = site.upgrades("--set tag=3").stdout;
    assert!(printed.trim_end().ends_with(&format!("Log in with {}", site.secret("app", "password"))), "{printed}");
    assert_eq!(printed.matches("Log in").count(), 1 + usize::from(*crate::site::IS_OLDEST_HELM));
}

#[test]
fn neither_the_log_nor_a_deployed_draw_leaves_the_command() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.template("about", &secret_of("about", "  keys: {{ toJson .Release | contains \"nochange\" | quote }}"));
    site.install("");
    let (password, about) = (site.secret("app", "password"), data(&site, "about"));
    let intercept = site.intercept_helm("{ echo \"$@\"; env; } >>seen");
    site.adds(
        1,
        &format!("{intercept} helm nochange upgrade web app --set tag=3 --debug --report report 2>log >/dev/null"),
    );
    site.ok("cat seen report; grep nochange: log").hides(&password);
    assert_eq!(data(&site, "about"), about);

    site.template(
        "picky",
        &format!(
            "{{{{ $word := randAlphaNum 24 }}}}{{{{ if .Values.picky }}}}{{{{ end }}}}\n{}",
            secret_of("picky", "  word: {{ $word }}")
        ),
    );
    site.upgrades("--set tag=3");
    let word = site.secret("picky", "word");
    site.edit(
        "app/templates/picky.yaml",
        "if .Values.picky }}",
        &format!(
            "if eq (sha1sum $word) \"{}\" }}}}{{{{ fail $word }}}}",
            site.ok(&format!("printf {word} | sha1sum | head -c 40")).stdout
        ),
    );
    let report = site.check("--set tag=3 -o json").exits(2).hides(&word).says("the copy did not render").json();
    assert_eq!((&report["kept"], report["stops"].as_array().unwrap().len()), (&json!([]), 2));
}

#[test]
fn a_password_stays_with_its_owner_however_the_list_is_walked() {
    let site = Site::new();
    let each = |range: &str, name: &str| {
        format!(
            "{{{{- range {range} }}}}\n---\n{}{{{{- end }}}}\n",
            secret_of(&format!("'{name}'"), "  password: {{ randAlphaNum 20 }}")
        )
    };
    let lists = [
        each(".Values.dbs", "shared-{{ .db }}"),
        each(".Values.logins", "unnamed-{{ .login }}"),
        each("$i := until (len .Values.users)", "counted-{{ index $.Values.users $i }}"),
        each("$i, $_ := .Values.defaults", "default-{{ $i }}"),
    ];
    site.template("lists", &lists.concat());
    let values = |[one, other]: [&str; 2], role: &str| {
        let dbs = [one, other].map(|db| json!({"user": "app", "db": db}));
        let values = json!({"dbs": dbs, "logins": [{"login": "ann", "role": role}], "users": [one, other]});
        site.write("values.json", &values.to_string());
    };
    site.edit("app/values.yaml", "level:", "defaults: [ann, bob]\nlevel:");
    values(["ann", "bob"], "reader");
    site.install("-f values.json");
    let passwords = |last: &str| {
        ["shared-ann", "shared-bob", "unnamed-ann", "counted-ann", "counted-bob", last]
            .map(|name| site.secret(name, "password"))
    };
    let deployed = passwords("default-1");
    values(["bob", "ann"], "writer");
    site.upgrades("-f values.json");
    site.edit("app/values.yaml", "[ann, bob]", "[bob]");
    site.upgrades("-f values.json");
    assert_eq!(passwords("default-0"), deployed);
}

#[test]
fn a_chart_that_mends_a_guessable_or_a_shared_password_is_not_skipped() {
    for (old, new, cause) in [
        (
            "  key: {{ sha256sum .Release.Name }}",
            "  key: {{ randAlphaNum 32 | sha256sum }}",
            "the values or the chart of the deployed revision",
        ),
        (
            "{{ $one := randAlphaNum 20 }}\n  admin: {{ $one }}\n  key: {{ $one }}",
            "  admin: {{ randAlphaNum 20 }}\n  key: {{ randAlphaNum 20 }}",
            "one for each",
        ),
    ] {
        let site = Site::new();
        site.template("secret", &secret_of("app", old));
        site.install("");
        site.template("secret", &secret_of("app", new));
        site.upgrade("").exits(1).says(cause);
        site.upgrades("--renew Secret/app:key");
        site.template("secret", &secret_of("app", &format!("{new} # a comment")));
        site.skips("");
    }
}

#[test]
fn a_credential_that_a_new_chart_moves_is_a_reason_to_stop() {
    let site = Site::new();
    let write = |suffix: &str| {
        let lines = "  url: db://app:{{ randAlphaNum 20 }}@db\n  signing: {{ genPrivateKey \"ecdsa\" | quote }}";
        let map = format!(
            "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: map}}, data: {{ pin{suffix}: {{{{ randAlpha 14 }}}} }} }}"
        );
        site.template("secret", &(secret_of(&format!("app{suffix}"), lines) + &map));
    };
    write("");
    site.install("");
    write("-moved");
    let report = site.check("-o json").exits(2).json();
    let stops = Vec::from_iter(report["stops"].as_array().unwrap().iter().map(|stop| &stop["path"]));
    assert_eq!(stops, ["data.signing", "data.url", "data.pin"]);
    site.upgrades("--renew Secret/app --renew ConfigMap/map:pin");
}

#[test]
fn an_authority_is_kept_while_the_hook_with_its_certificate_does_not_run() {
    let site = Site::new();
    site.template(
        "tls",
        &CHAIN.replace("{name: tls}", "{name: tls, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}"),
    );
    site.install("");
    site.skips("--no-hooks");
    site.upgrades("--no-hooks --set tag=3").says("keeps Secret/trust");
    site.ok(CHAIN_VERIFIES);
}

#[test]
fn a_template_in_the_default_values_costs_no_further_render_and_another_programs_does_no_harm() {
    let site = Site::new();
    let defaults = "digest: '{{ .Values.level | sha256sum }}'\nforeign: '{{ randAlpha 9 | humanize }}'\nlevel:";
    site.edit("app/values.yaml", "level:", defaults);
    site.template("secret", &secret_of("auth", "  a: {{ randAlpha 20 }}\n  b: {{ tpl .Values.digest . }}"));
    site.install("");
    site.ok(&format!("{} helm nochange check web app", site.intercept_helm("echo \"$1\" >>calls")));
    assert_eq!(site.read("calls").lines().filter(|verb| *verb == "upgrade").count(), 3);
}
