//! Pieces of charts that several tests use.

pub const CONFIG_CHECKSUM: &str =
    r#"checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum }}"#;
pub const SECRET_CHECKSUM: &str =
    r#"checksum/secret: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum }}"#;
pub const RANDOM_RESTART: &str = "rollme: {{ randAlphaNum 12 | quote }}";

/// A Secret whose one value is what `expression` prints.
pub fn secret(expression: &str) -> String {
    let head = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Chart.Name }}\ndata:\n";
    format!("{head}  password: {{{{ {expression} | b64enc | quote }}}}\n")
}

pub fn drawn_secret() -> String {
    secret(".Values.password | default (randAlphaNum 24)")
}

/// At the install each `include` draws a password of its own; later ones all find the deployed one.
pub fn kept_secret() -> String {
    secret(
        r#"lookup "v1" "Secret" .Release.Namespace .Chart.Name | dig "data" "password" "" | b64dec | default (randAlphaNum 24)"#,
    )
}

/// The password is quoted when it comes from the values, and bare when it comes from the cluster.
pub const SECRET_QUOTED_AT_INSTALL: &str = r#"apiVersion: v1
kind: Secret
metadata:
  name: {{ .Chart.Name }}
data:
  {{- with lookup "v1" "Secret" .Release.Namespace .Chart.Name }}
  password: {{ .data.password }}
  {{- else }}
  password: "{{ b64enc "pale-ferret-806" }}"
  {{- end }}
"#;

pub const UPGRADE_HOOK: &str = "\
apiVersion: v1
kind: ConfigMap
metadata:
  name: migration
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
data:
  step: one
";

pub const AUTOSCALER: &str = "\
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: app}
spec: {maxReplicas: 30, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: app}}
";

/// A script that scales the Deployment as the autoscaler's controller does.
pub const SCALE_TO_20: &str = r#"kubectl patch deployment app --subresource scale --type merge \
    --field-manager kube-controller-manager -p '{"spec": {"replicas": 20}}'"#;

/// A script that rotates the password of `drawn_secret` by hand, to `ROTATED`.
pub const ROTATE: &str = r#"kubectl patch secret app -p '{"stringData": {"password": "RotatedByHand4711abcdefg"}}'"#;
pub const ROTATED: &str = "RotatedByHand4711abcdefg";

pub const WIDGET: &str = "{apiVersion: tests.example/v1, kind: Widget, metadata: {name: knob}, spec: {size: 1}}\n";

pub const WIDGET_DEFINITION: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.tests.example
spec:
  scope: Namespaced
  group: tests.example
  names: {plural: widgets, kind: Widget}
  versions:
    - {name: v1, storage: true, served: true, schema: {openAPIV3Schema: {x-kubernetes-preserve-unknown-fields: true, type: object}}}
";

/// A certificate with its key, and in another object the authority that signed it.
pub const CHAIN: &str = r#"
{{- $tls := .Values.tls | default dict }}
{{- $ca := genCA "authority" 365 }}
{{- $own := genSignedCert "app" nil (list (.Values.host | default "app.test")) 365 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data:
  tls.crt: {{ $tls.certificate | default $own.Cert | b64enc }}
  tls.key: {{ $tls.key | default $own.Key | b64enc }}
---
apiVersion: v1
kind: Secret
metadata: {name: trust}
data:
  ca.crt: {{ $tls.authority | default (b64enc $ca.Cert) }}
"#;

/// A script that succeeds if the live certificate of `CHAIN` fits its key and its authority.
pub const CHAIN_VERIFIES: &str = r#"
part() { kubectl get secret "$1" -o "go-template={{index .data \"$2\" | base64decode}}"; }
openssl verify -CAfile <(part trust ca.crt) <(part tls tls.crt)
[[ $(part tls tls.crt | openssl x509 -noout -pubkey) == "$(part tls tls.key | openssl pkey -pubout)" ]]
"#;
