//! No output holds a password, wherever a chart or a user puts one, and nothing else is hidden.

use std::cell::RefCell;

use crate::site::{IS_HELM_4, Site};
use crate::templates::secret;

/// Every `PASSWORD` is one of its own. `.Values.shared` recurs in places that say nothing of what it is.
const PLACES: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: files}
data:
  database: postgres://app:PASSWORD@db:5432/app
  hook: https://chat.example.test/post?room=ops&token=PASSWORD
  db_pass: PASSWORD
  app.yaml: |
    level: {{ .Values.level }}
    password: PASSWORD
    smtp_password: 'PASSWORD'
  app.properties: |
    level={{ .Values.level }}
    jdbc.password=PASSWORD
  motd: the default is {{ .Values.defaultPassword }}, or '{{ .Values.shared }}'
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      containers:
        - name: main
          image: example.test/worker:{{ .Values.tag }}
          args: [--password=PASSWORD, --api-token, PASSWORD]
          env:
            - {name: SECRET_KEY_BASE, value: PASSWORD}
            - {name: ENCRYPTION_KEY, value: PASSWORD}
            - {name: CACHE_PASSWORD, value: "{{ .Values.shared }}"}
            - {name: CACHE, value: "cache.example.test/{{ .Values.shared }}/0"}
---
apiVersion: tests.example/v1
kind: Widget
metadata: {name: knob}
spec:
  adminPassword: {value: PASSWORD}
  password: NUMBER
  env: [{name: API_TOKEN, value: PASSWORD}, {name: API_TOKEN, value: PASSWORD}]
  objects: [{apiVersion: v1, kind: Secret, metadata: {name: inner}, stringData: {plain: PASSWORD}}]
"#;

struct Planter(RefCell<(fastrand::Rng, Vec<String>)>);

impl Planter {
    fn plant(&self, text: &str) -> String {
        let (random, planted) = &mut *self.0.borrow_mut();
        let mut text = text.to_owned();
        for mark in ["PASSWORD", "NUMBER"] {
            let pattern = regex::Regex::new(&format!(r"\b{mark}\b")).unwrap();
            let drawn = pattern.replace_all(&text, |_: &regex::Captures| {
                let letters: String = (0..random.usize(8..20)).map(|_| random.alphanumeric()).collect();
                let number = random.u32(100_000_000..999_999_999);
                planted.push(if mark == "NUMBER" { number.to_string() } else { format!("q{letters}") });
                planted[planted.len() - 1].clone()
            });
            text = drawn.into_owned();
        }
        text
    }

    fn finds_none_in(&self, site: &Site, script: &str) {
        let run = site.run(script).hides("unexpected argument");
        assert!(!run.stdout.is_empty() || !run.stderr.is_empty(), "{script} printed nothing");
        self.0.borrow().1.iter().fold(run, |run, password| run.hides(password));
    }
}

#[test]
fn planted_passwords_show_in_no_format_of_any_command() {
    let (site, planter) = (Site::new(), Planter(RefCell::new((fastrand::Rng::with_seed(13), Vec::new()))));
    let plant = |level: &str| {
        site.template("places", &planter.plant(PLACES));
        let values = format!("{{tag: '2', level: {level}, defaultPassword: PASSWORD, shared: PASSWORD}}");
        site.write("app/values.yaml", &planter.plant(&values));
        // Two manifests have no values to show that a word in a sentence is a password.
        site.ok(&format!("helm template web app | sed 's/the default is [^,]*/it/' >{level}.yaml"));
    };
    plant("info");
    site.install("");
    site.ok("cp -R app before");
    plant("debug");
    site.check("").exits(2).says("level: debug");
    let in_each_format = |command: &str| {
        for format in ["text", "json", "markdown"] {
            planter.finds_none_in(&site, &format!("helm nochange {command} -o {format}"));
        }
    };
    ["check web app --report report", "explain web app", "compare info.yaml debug.yaml"]
        .into_iter()
        .for_each(in_each_format);
    for flags in ["", "--output json", "--output dyff", "--output structured", "--dry-run=client", "--context 1"] {
        planter.finds_none_in(&site, &format!("helm nochange diff upgrade web app {flags}"));
    }
    planter.finds_none_in(&site, "helm nochange diff local before app; helm nochange check web app --render template");
    planter.finds_none_in(&site, "helm nochange upgrade web app --report report; cat report");
    ["explain web", "history web", "lint app"].into_iter().for_each(in_each_format);
    planter.finds_none_in(&site, "helm nochange diff revision web 1 2; helm nochange diff rollback web 1");
}

#[test]
fn an_error_quotes_no_value_however_it_came() {
    let site = Site::installed();
    site.template(
        "refusal",
        r#"{{ if .Values.password }}{{ fail (print "will not take " .Values.password) }}{{ end }}"#,
    );
    site.write("one", "amber-otter-51");
    // Helm 3 reads only the first document of a values file.
    let first = if *IS_HELM_4 { "level: info\n" } else { "" };
    site.write("two.yaml", &format!("{first}---\npassword: amber-otter-51\n"));
    for flags in ["--set-file password=one", "-f two.yaml", "-f - <<<'password: amber-otter-51'"] {
        site.check(flags).exits(1).says("will not take").hides("amber-otter-51").says("Helm's dry run failed");
    }
    site.run("helm nochange upgrade web app --report report -f two.yaml").says("cannot check this");
    site.ok("cat report").says("will not take").hides("amber-otter-51");
    site.run("helm nochange check web http://ci:amber-otter-51@127.0.0.1:1/app.tgz").exits(1).hides("amber-otter-51");
}

#[test]
fn a_secrets_user_name_and_port_are_masked_in_the_secret_alone() {
    let site = Site::new();
    let data = "stringData: {username: postgres, port: '{{ .Values.port }}', tls: 'true'}";
    site.template("secret", &format!("{}{data}\n", secret("\"amber-otter-51\"")));
    site.extend_container("ports: [{name: sql, containerPort: {{ .Values.port }} }]");
    site.install("--set port=5432,tag=postgresql-11");
    let run = site.check("--set port=5433,tag=postgresql-12").says("postgresql-12").says("5432").says("5433");
    assert!(run.stdout.lines().any(|line| line.contains("port") && line.contains("(hidden")), "{}", run.stdout);
}

#[test]
fn an_error_quotes_no_part_of_an_odd_password_and_no_default() {
    let site = Site::new();
    site.template(
        "secret",
        "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  password: {{ .Values.password }}",
    );
    site.write("alias.yaml", "password: '*Walrus4242'");
    site.check("--install -f alias.yaml").exits(1).says("anchor").hides("Walrus4242");

    site.template("secret", r#"{{ fail (print "will not take " (.Values.password | replace "'" "\\'")) }}"#);
    site.write("quote.yaml", "password: amber'otter");
    site.ok(
        "echo '\u{feff}password: amber-otter' | iconv -f UTF-8 -t UTF-16BE >wide.yaml; echo 'password: amber-heron' >>app/values.yaml",
    );
    for command in [
        "check web app --install -f quote.yaml",
        "check web app --install -f wide.yaml",
        "check web app --install",
        "upgrade web app --install",
        "upgrade web app --install -f quote.yaml",
        "lint app",
    ] {
        site.run(&format!("helm nochange {command}")).exits(1).says("will not take").hides("amber");
    }
}

#[test]
fn every_value_from_a_downloader_is_hidden_and_so_is_the_one_that_it_replaces() {
    let site = Site::new();
    site.write("vault/plugin.yaml", "{name: vault, version: 1.0.0, downloaders: [{command: get, protocols: [vault]}]}");
    site.write_script("vault/get", "echo \"level: ${4#vault://}\"");
    site.ok("helm plugin install ./vault");
    site.install("-f vault://walrus --set tag=open-1");
    let flags = "-f vault://heron --set tag=open-2";
    site.check(flags).exits(2).says("data.level").says("open-1").says("open-2").hides("walrus").hides("heron");
    site.template("refusal", r#"{{ fail (print "will not take " .Values.level) }}"#);
    site.check(flags).exits(1).says("will not take").hides("heron");
}
