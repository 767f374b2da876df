//! The template text of one draw, as the chart writes it and as its twin does.

use super::chart::{Binding, Chart, Draw, Loop, Part, Route};
use super::files::Edition;
use super::place::{Form, Place, Site};
use super::source::Source;

pub struct Writer<'a> {
    pub edition: Edition,
    pub chart: &'a Chart,
    pub part: &'a Part,
    pub draw: &'a Draw,
}

impl Writer<'_> {
    /// The actions at the top of the file. They print nothing, so that a checksum of the file is the twin's too.
    pub fn preamble(&self) -> String {
        let (name, source) = (self.draw.name, self.draw.source);
        let mut actions = Vec::new();
        let guard = if self.edition == Edition::Twin { "and $.Values.global.installing " } else { "" };
        if source == Source::Chain {
            actions.push(format!(r#"${name}Authority := {guard}(genCA "{name}" 365)"#));
        }
        match (self.edition, self.draw.binding) {
            (Edition::Twin, _) if source.is_pem() => actions.push(format!("${name} := {guard}({})", self.drawn())),
            (Edition::Real, Binding::Variable) => actions.push(format!("${name} := {}", self.drawn())),
            (Edition::Real, Binding::Set) => {
                let set = format!("$_ := set ${name} {} {}", self.item().unwrap_or("\"only\""), operand(&self.drawn()));
                actions.push(format!("${name} := dict"));
                actions.extend(match self.range() {
                    Some(range) => vec![range.into(), set, "end".into()],
                    None => vec![set],
                });
            }
            _ => {}
        }
        actions.iter().map(|action| format!("{{{{- {action} -}}}}\n")).collect()
    }

    /// The lines for each of the draw's places at this site.
    pub fn lines(&self, site: Site, indent: usize) -> Vec<String> {
        let places = self.draw.places.iter().enumerate().filter(|(_, place)| place.site == site);
        let with = (self.edition == Edition::Real && self.draw.binding == Binding::With)
            .then(|| format!("with {}", self.drawn()));
        let blocks: Vec<String> = self.range().map(String::from).into_iter().chain(with).collect();
        let entry = |(at, place): (usize, &Place)| {
            let stem = self.draw.key(at);
            let mut text = self.formed(place.form, &self.bound());
            if self.edition == Edition::Twin {
                text = format!("or (get $.Values.global.texts {}) ({text})", self.id(&stem));
            }
            let key = self.item().map_or(stem.clone(), |item| format!("{stem}_{{{{ {item} }}}}"));
            let line = match site {
                Site::Data => format!("{key}: {{{{ {text} | b64enc | quote }}}}"),
                Site::SecretLine | Site::ConfigMapLine => format!("{key} = {{{{ {text} }}}};"),
                Site::Variable => format!("- {{name: {key}_PASSWORD, value: {{{{ {text} | quote }}}} }}"),
                _ => format!("{key}: {{{{ {text} | quote }}}}"),
            };
            let opened = blocks.iter().map(|block| format!("{{{{- {block} }}}}"));
            let lines = opened.chain([line]).chain(blocks.iter().map(|_| "{{- end }}".into()));
            lines.map(|line| format!("{:indent$}{line}\n", "")).collect()
        };
        places.map(entry).collect()
    }

    pub fn helper(&self) -> Option<String> {
        let name = self.draw.name;
        let body = match self.draw.route {
            Route::HelperWithRoot => self.action(),
            Route::HelperWithDict => format!("{{{{ {} }}}}", self.draw.source.call(self.draw.length, ".length")),
            Route::HelperWithString => format!("{{{{ {} }}}}", self.draw.source.call(self.draw.length, "(atoi .)")),
            Route::Remembered => format!(
                r#"{{{{ if not .Values.{name}Drawn }}}}{{{{ $_ := set .Values "{name}Drawn" ({}) }}}}{{{{ end }}}}{{{{ .Values.{name}Drawn }}}}"#,
                self.call()
            ),
            _ => return None,
        };
        Some(format!("{{{{- define \"{name}\" }}}}{body}{{{{ end }}}}\n"))
    }

    /// The call alone, as a value or a file holds it for `tpl`.
    pub fn action(&self) -> String {
        format!("{{{{ {} }}}}", self.call())
    }

    fn call(&self) -> String {
        let Draw { name, source, length, .. } = *self.draw;
        source.call(length, &length.to_string()).replace("$authority", &format!("${name}Authority"))
    }

    /// The pipeline that gives the password, drawn or not.
    fn drawn(&self) -> String {
        let Draw { name, length, .. } = *self.draw;
        let drawn = match self.draw.route {
            Route::Direct => self.call(),
            Route::HelperWithRoot | Route::Remembered => format!(r#"include "{name}" $"#),
            Route::HelperWithDict => format!(r#"include "{name}" (dict "length" {length} "context" $)"#),
            Route::HelperWithString => format!(r#"include "{name}" "{length}""#),
            Route::TplOfValue => format!("tpl $.Values.{name}Text $"),
            Route::TplOfFile => format!(r#"tpl ($.Files.Get "files/{name}.txt") $"#),
            Route::ReadBack => {
                let live =
                    format!(r#"lookup "v1" "Secret" $.Release.Namespace (print $.Chart.Name "-{}")"#, self.part.name);
                format!(
                    r#"or (and (not $.Values.rotate) ({live} | dig "data" "{}" "" | b64dec)) ({})"#,
                    self.draw.key(0),
                    self.call()
                )
            }
        };
        match self.draw.fallback {
            Some("default") => format!("$.Values.{name}Password | default {}", operand(&drawn)),
            Some(function) => format!("{function} $.Values.{name}Password {}", operand(&drawn)),
            None => drawn,
        }
    }

    /// The password, as a place gets at it.
    fn bound(&self) -> String {
        let name = self.draw.name;
        match (self.edition, self.draw.binding) {
            (Edition::Twin, _) if !self.draw.source.is_pem() => format!("get $.Values.global.draws {}", self.id(name)),
            (_, Binding::Inline) => self.drawn(),
            (_, Binding::With) => ".".into(),
            (_, Binding::Variable) => format!("${name}"),
            (_, Binding::Set) => self.item().map_or(format!("${name}.only"), |item| format!("get ${name} {item}")),
        }
    }

    fn formed(&self, form: Form, pipeline: &str) -> String {
        let value = operand(pipeline);
        let [user, prefix] = if self.chart.is_reworded { ["service", "live_"] } else { ["app", "test_"] };
        match form {
            Form::Plain => pipeline.into(),
            Form::Base64 => format!("{pipeline} | b64enc"),
            Form::Url => {
                let escaped = if self.draw.source.needs_escapes() { format!("(urlquery {value})") } else { value };
                format!(r#"printf "postgres://{user}:%s@%s/main" {escaped} $.Values.host"#)
            }
            Form::Json => format!(r#"dict "host" $.Values.host "password" {value} "user" "{user}" | toJson"#),
            Form::Prefixed => format!(r#"print "{prefix}" {value}"#),
            Form::Upper => format!("{pipeline} | upper"),
            Form::Cut => format!("{pipeline} | trunc -8"),
            Form::Digest(function) => format!("{pipeline} | {function}"),
            Form::DigestWithValue => format!("print $.Values.input {value} | sha256sum"),
            Form::DigestWithLookup => format!("print {value} {} | sha512sum", self.edition.outside()),
            Form::Bcrypt => format!("bcrypt {value}"),
            Form::Htpasswd => format!(r#"htpasswd "app" {value}"#),
            Form::Member(member) => format!("{value}.{member}"),
            Form::Authority => format!("{value}Authority.Cert"),
        }
    }

    /// The key of a draw or a slot in the twin's values.
    fn id(&self, stem: &str) -> String {
        match self.item() {
            Some(item) => format!(r#"(print $.Chart.Name "/{stem}_" {item})"#),
            None => format!(r#"(print $.Chart.Name "/{stem}")"#),
        }
    }

    fn range(&self) -> Option<&'static str> {
        self.draw.each.map(|each| match each {
            Loop::Names => "range $user := $.Values.users",
            Loop::Entries => "range $account := $.Values.accounts",
            Loop::Map => "range $user, $role := $.Values.roles",
        })
    }

    fn item(&self) -> Option<&'static str> {
        self.draw.each.map(|each| if each == Loop::Entries { "$account.name" } else { "$user" })
    }
}

fn operand(pipeline: &str) -> String {
    if pipeline.contains(' ') { format!("({pipeline})") } else { pipeline.into() }
}
