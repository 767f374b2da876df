//! The files of a chart or of its twin. The two differ only in templates.

use std::collections::BTreeMap;

use serde_json::json;

use super::chart::{Chart, Part, Route};
use super::place::Site;
use super::source::{DIGITS_HELPER, Source};
use super::templates::Writer;

pub type Files = BTreeMap<String, String>;

#[derive(Clone, Copy, PartialEq)]
pub enum Edition {
    Real,
    Twin,
}

impl Edition {
    /// The word in the ConfigMap outside the release.
    pub fn outside(self) -> &'static str {
        match self {
            Self::Real => r#"(lookup "v1" "ConfigMap" $.Release.Namespace "outside").data.word"#,
            Self::Twin => "$.Values.global.outside",
        }
    }
}

pub const CHART_LABEL: &str = "helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}";

/// Returns the lines of an object's metadata that keep Helm from deleting it, or none.
pub fn keep_policy(is_kept: bool) -> &'static str {
    if is_kept { "  annotations:\n    helm.sh/resource-policy: keep\n" } else { "" }
}

pub fn of(chart: &Chart, edition: Edition) -> Files {
    let version = if chart.is_bumped { "1.0.1" } else { "1.0.0" };
    let mut files = Files::new();
    let mut metadata = json!({"apiVersion": "v2", "name": "app", "version": version});
    if chart.has_subchart() {
        let dependency = |alias: &&str| match *alias {
            "db" => json!({"name": "db", "version": version}),
            alias => json!({"name": "db", "version": version, "alias": alias}),
        };
        metadata["dependencies"] = chart.aliases.iter().map(dependency).collect();
        files.insert("charts/db/Chart.yaml".into(), format!("{{apiVersion: v2, name: db, version: {version}}}\n"));
    }
    files.insert("Chart.yaml".into(), format!("{metadata}\n"));
    files.insert("values.yaml".into(), defaults(chart));
    if let Some(mail) = &chart.mail {
        files.insert("templates/mail.yaml".into(), mail.template());
    }
    if let Some(storage) = &chart.storage {
        files.insert("templates/files.yaml".into(), storage.template());
    }
    for part in &chart.parts {
        let writers = part.draws.iter().map(|draw| Writer { edition, chart, part, draw }).collect();
        for (name, text) in (PartWriter { edition, chart, part, writers }).files() {
            let folder = if part.is_in_subchart { "charts/db/" } else { "" };
            files.entry(format!("{folder}{name}")).or_default().push_str(&text);
        }
    }
    files
}

/// Returns the beginning of the chart's values.yaml. It sets the rotation switch for the subchart too.
fn defaults(chart: &Chart) -> String {
    let switch = format!("rotate: {}", chart.rotates_by_default);
    let mut text = format!("{switch}\n");
    if chart.has_subchart() {
        text.extend(chart.aliases.iter().map(|alias| format!("{alias}: {{{switch}}}\n")));
    }
    if let Some(mail) = &chart.mail {
        text += &mail.defaults();
    }
    text
}

struct PartWriter<'a> {
    edition: Edition,
    chart: &'a Chart,
    part: &'a Part,
    writers: Vec<Writer<'a>>,
}

impl PartWriter<'_> {
    /// Texts under one name belong in one file.
    fn files(&self) -> Vec<(String, String)> {
        let template =
            |suffix: &str, text: String| (format!("templates/{}{suffix}.yaml", self.part.name), self.switched(text));
        let mut files = vec![template("", self.main_file()), template("-server", self.server())];
        files.extend(self.client().map(|text| template("-client", text)));
        files.extend(self.idle_hook().map(|text| template("-hook", text)));
        if self.part.draws.iter().any(|draw| draw.source == Source::Digits) {
            files.push((format!("templates/_{}.tpl", self.part.name), format!("{DIGITS_HELPER}\n")));
        }
        for writer in &self.writers {
            let name = writer.draw.name;
            files.extend(writer.helper().map(|helper| ("templates/_helpers.tpl".into(), helper)));
            match writer.draw.route {
                Route::TplOfValue => files.push(("values.yaml".into(), format!("{name}Text: '{}'\n", writer.action()))),
                Route::TplOfFile => files.push((format!("files/{name}.txt"), writer.action())),
                _ => {}
            }
        }
        files
    }

    /// Puts a file of an optional part behind its switch. The actions print nothing, not even a line break.
    fn switched(&self, text: String) -> String {
        if self.part.is_optional { format!("{{{{- if .Values.optional -}}}}\n{text}{{{{ end -}}}}\n") } else { text }
    }

    fn main_file(&self) -> String {
        let preamble = self.in_order(self.writers.iter().map(Writer::preamble).collect());
        let comment = if self.chart.has_new_comment { "{{- /* One more line. */ -}}\n" } else { "" };
        let objects: Vec<String> = [self.secret(), self.config_map()].into_iter().chain(self.worker()).collect();
        format!("{comment}{preamble}{}", objects.join("---\n"))
    }

    fn secret(&self) -> String {
        let hook = if self.part.is_hook { "    helm.sh/hook: pre-install,pre-upgrade\n" } else { "" };
        let strings = self.lines(Site::StringData, 2) + &self.config_file(Site::SecretLine);
        let head = self.head("v1", "Secret", "", hook);
        // Helm trims a hook, which would cost a file at its end the last line break.
        let end = if self.part.is_hook { "type: Opaque\n" } else { "" };
        format!("{head}data:\n  user: YXBw\n{}{}{end}", self.lines(Site::Data, 2), section("stringData:", &strings))
    }

    fn config_map(&self) -> String {
        let head = self.head("v1", "ConfigMap", "", &self.lines(Site::Annotation, 4));
        let setting = if self.chart.has_new_setting { "  timeout: 30s\n" } else { "" };
        let drawn = self.lines(Site::ConfigMap, 2) + &self.config_file(Site::ConfigMapLine);
        format!("{head}data:\n  level: {{{{ .Values.level }}}}\n{setting}{drawn}")
    }

    fn config_file(&self, site: Site) -> String {
        section("  app.conf: |\n    level = {{ .Values.level }};", &self.lines(site, 4))
    }

    fn worker(&self) -> Option<String> {
        let (annotations, variables) = (self.lines(Site::PodAnnotation, 8), self.lines(Site::Variable, 12));
        (!annotations.is_empty() || !variables.is_empty())
            .then(|| self.deployment("-worker", &annotations, &section("          env:", &variables)))
    }

    fn server(&self) -> String {
        let name = self.part.name;
        let mut annotations = String::new();
        if self.part.has_checksum {
            let mut checksum = format!(r#"include (print $.Template.BasePath "/{name}.yaml") . | sha256sum"#);
            if self.edition == Edition::Twin {
                checksum = format!(r#"or (get $.Values.global.texts (print $.Chart.Name "/{name}")) ({checksum})"#);
            }
            annotations += &format!("        checksum/file: {{{{ {checksum} | quote }}}}\n");
        }
        if self.part.has_lookup_checksum {
            annotations += &format!("        checksum/outside: {{{{ {} | sha256sum }}}}\n", self.edition.outside());
        }
        let secret = format!(
            "          envFrom:\n            - secretRef:\n                name: {{{{ .Chart.Name }}}}-{name}\n"
        );
        self.deployment("-server", &annotations, &secret)
    }

    fn client(&self) -> Option<String> {
        let lines = self.lines(Site::Client, 2);
        (!lines.is_empty()).then(|| self.head("v1", "Secret", "-client", "") + &section("stringData:", &lines))
    }

    fn idle_hook(&self) -> Option<String> {
        let head = self.head("v1", "Secret", "-hook", &format!("    helm.sh/hook: {}\n", self.part.idle_hook?));
        Some(head + "stringData:\n  token: {{ randAlphaNum 20 | quote }}\n")
    }

    fn deployment(&self, suffix: &str, annotations: &str, container: &str) -> String {
        let app = format!("app: {{{{ .Chart.Name }}}}-{}{suffix}", self.part.name);
        let (head, annotations) =
            (self.head("apps/v1", "Deployment", suffix, ""), section("      annotations:", annotations));
        format!(
            "{head}spec:
  selector:
    matchLabels:
      {app}
  template:
    metadata:
      labels:
        {app}
        {CHART_LABEL}
{annotations}    spec:
      containers:
        - name: main
          image: example.test/app:1
{container}"
        )
    }

    fn head(&self, version: &str, kind: &str, suffix: &str, annotations: &str) -> String {
        let (name, annotations) = (self.part.name, section("  annotations:", annotations));
        format!(
            "apiVersion: {version}
kind: {kind}
metadata:
  name: {{{{ .Chart.Name }}}}-{name}{suffix}
  labels:
    {CHART_LABEL}
{annotations}"
        )
    }

    fn lines(&self, site: Site, indent: usize) -> String {
        self.in_order(self.writers.iter().flat_map(|writer| writer.lines(site, indent)).collect())
    }

    fn in_order(&self, mut texts: Vec<String>) -> String {
        if self.chart.is_reversed {
            texts.reverse();
        }
        texts.concat()
    }
}

fn section(heading: &str, lines: &str) -> String {
    if lines.is_empty() { String::new() } else { format!("{heading}\n{lines}") }
}
