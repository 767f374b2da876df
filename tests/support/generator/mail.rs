//! An optional piece of a chart that generates nothing: a Secret with a password that the user gives, and its reader.

use fastrand::Rng;
use serde_json::{Value, json};

use super::files::{CHART_LABEL, keep_policy};
use super::outcome::Cause;
use super::source::Source;
use super::stop::{Stop, Target};
use super::{one_in, pick};

/// The name of the Secret, and of the Deployment that reads it.
pub const NAME: &str = "app-mail";

#[derive(Clone)]
pub struct Mail {
    /// The password in the chart's own values, which is empty or known to everybody.
    pub default_password: &'static str,
    /// Whether the Secret has the annotation that keeps Helm from deleting it.
    pub has_keep_policy: bool,
    /// Whether the template takes the password from another value than the one that the user sets.
    pub reads_another_value: bool,
}

#[derive(Clone)]
pub struct MailValues {
    pub password: Option<String>,
    /// A plain setting, which the chart stores in the Secret beside the password.
    pub format: Option<&'static str>,
    /// If this is set, the chart renders no Secret, and its pods read the one of this name.
    pub existing_secret: Option<&'static str>,
}

impl Mail {
    pub fn random(random: &mut Rng) -> Self {
        let default_password = pick(random, &["", "changeme", "Postbox12345"]);
        Self { default_password, has_keep_policy: one_in(random, 3), reads_another_value: false }
    }

    fn password_value(&self) -> &'static str {
        if self.reads_another_value { "smtpPassword" } else { "mailPassword" }
    }

    /// Returns its lines of the chart's values.yaml.
    pub fn defaults(&self) -> String {
        format!("{}: {:?}\nmailFormat: text\n", self.password_value(), self.default_password)
    }

    pub fn template(&self) -> String {
        let (password, policy) = (self.password_value(), keep_policy(self.has_keep_policy));
        format!(
            r#"{{{{- if not .Values.existingSecret }}}}
apiVersion: v1
kind: Secret
metadata:
  name: {NAME}
  labels:
    {CHART_LABEL}
{policy}data:
  format: {{{{ .Values.mailFormat | b64enc | quote }}}}
  password: {{{{ .Values.{password} | b64enc | quote }}}}
{{{{- end }}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {NAME}
  labels:
    {CHART_LABEL}
spec:
  selector:
    matchLabels:
      app: mail
  template:
    metadata:
      labels:
        app: mail
    spec:
      containers:
        - name: main
          image: example.test/mail:1
          env:
            - name: MAIL_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: {{{{ .Values.existingSecret | default "{NAME}" }}}}
                  key: password
"#
        )
    }

    /// Returns the stop that is due for an upgrade to this chart with these values. The install gave a password.
    pub fn due_stop(&self, values: &MailValues) -> Option<Stop> {
        let secret = format!("Secret/{NAME}");
        match values.existing_secret {
            Some(NAME) if !self.has_keep_policy => Some(Stop::due(Cause::SecretInUse, vec![Target::object(secret)])),
            Some(_) => None,
            None if values.password.is_none() || self.reads_another_value => {
                Some(Stop::due(Cause::Forgotten, vec![Target::key(secret, "password")]))
            }
            None => None,
        }
    }
}

impl MailValues {
    pub fn random(random: &mut Rng) -> Self {
        Self { password: Some(password(random)), format: Some("html"), existing_secret: None }
    }

    /// Adds the values that are set to the user's values.
    pub fn add_to(&self, values: &mut Value) {
        let entries = [
            ("mailPassword", self.password.as_deref()),
            ("mailFormat", self.format),
            ("existingSecret", self.existing_secret),
        ];
        for (name, value) in entries {
            if let Some(value) = value {
                values[name] = json!(value);
            }
        }
    }
}

/// Returns a password as a user may choose it. Some do not look random, so only their name shows that they are secret.
pub fn password(random: &mut Rng) -> String {
    if random.bool() {
        return format!("winter-garden-{}", random.u32(1000..10_000));
    }
    Source::AlphaNum.sample(20, random).unwrap_or_default()
}
