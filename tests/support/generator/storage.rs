//! An optional piece of a chart that generates nothing: a workload with a volume.

use fastrand::Rng;
use serde_json::{Value, json};

use super::files::{CHART_LABEL, keep_policy};
use super::one_in;
use super::outcome::Cause;
use super::stop::{Stop, Target};

/// The name with which the workload and its claim are installed.
pub const NAME: &str = "app-files";

const CLAIM_SPEC: &str = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";

#[derive(Clone)]
pub struct Storage {
    pub volume: Volume,
    pub workload_name: &'static str,
    pub claim_name: &'static str,
    pub extra_label: ExtraLabel,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Volume {
    /// A Deployment mounts a claim of the chart. With the policy, Helm never deletes that claim.
    Claim { has_keep_policy: bool },
    /// A StatefulSet has a claim template.
    ClaimTemplate,
}

/// Where the workload has a second label.
#[derive(Clone, Copy, PartialEq)]
pub enum ExtraLabel {
    Nowhere,
    OnPods,
    OnPodsAndInSelector,
}

#[derive(Clone)]
pub struct StorageValues {
    /// Whether the chart renders the workload and its claim at all.
    pub is_enabled: bool,
    /// Without persistence, the Deployment mounts an empty directory.
    pub is_persistent: bool,
    /// Whether `existingClaim` names the claim that was installed, so that the chart mounts it and renders none.
    pub names_own_claim: bool,
}

impl Storage {
    pub fn random(random: &mut Rng) -> Self {
        let volume = if one_in(random, 3) {
            Volume::ClaimTemplate
        } else {
            Volume::Claim { has_keep_policy: one_in(random, 3) }
        };
        Self { volume, workload_name: NAME, claim_name: NAME, extra_label: ExtraLabel::Nowhere }
    }

    pub fn template(&self) -> String {
        let objects = match self.volume {
            Volume::Claim { has_keep_policy } => self.claim(has_keep_policy) + &self.workload() + &self.volumes(),
            Volume::ClaimTemplate => {
                let claims =
                    format!("  volumeClaimTemplates:\n    - {{metadata: {{name: data}}, spec: {CLAIM_SPEC}}}\n");
                self.workload() + "  serviceName: files\n" + &claims
            }
        };
        format!("{{{{- if .Values.files }}}}\n{objects}{{{{- end }}}}\n")
    }

    fn claim(&self, has_keep_policy: bool) -> String {
        let (name, policy) = (self.claim_name, keep_policy(has_keep_policy));
        format!(
            "{{{{- if and .Values.persistence (not .Values.existingClaim) }}}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {name}
  labels:
    {CHART_LABEL}
{policy}spec: {CLAIM_SPEC}
{{{{- end }}}}
---
"
        )
    }

    fn workload_kind(&self) -> &'static str {
        if self.volume == Volume::ClaimTemplate { "StatefulSet" } else { "Deployment" }
    }

    fn workload(&self) -> String {
        let (kind, name) = (self.workload_kind(), self.workload_name);
        let (one_label, two_labels) = ("{app: files}", "{app: files, tier: back}");
        let (selector, labels) = match self.extra_label {
            ExtraLabel::Nowhere => (one_label, one_label),
            ExtraLabel::OnPods => (one_label, two_labels),
            ExtraLabel::OnPodsAndInSelector => (two_labels, two_labels),
        };
        format!(
            "apiVersion: apps/v1
kind: {kind}
metadata:
  name: {name}
  labels:
    {CHART_LABEL}
spec:
  selector:
    matchLabels: {selector}
  template:
    metadata:
      labels: {labels}
    spec:
      containers:
        - name: main
          image: example.test/files:1
          volumeMounts:
            - {{name: data, mountPath: /data}}
"
        )
    }

    fn volumes(&self) -> String {
        let claim = self.claim_name;
        format!(
            r#"      volumes:
        - name: data
          {{{{- if .Values.persistence }}}}
          persistentVolumeClaim:
            claimName: {{{{ .Values.existingClaim | default "{claim}" }}}}
          {{{{- else }}}}
          emptyDir: {{}}
          {{{{- end }}}}
"#
        )
    }

    /// Returns the stops that are due for an upgrade to this chart with these values.
    pub fn due_stops(&self, values: &StorageValues) -> Vec<Stop> {
        // A volume may go together with its workload, since the user then wants neither.
        if !values.is_enabled {
            return Vec::new();
        }
        let stop = |cause, kind: &str| Stop::due(cause, vec![Target::object(format!("{kind}/{NAME}"))]);
        let workload_stays = self.workload_name == NAME;
        let mut stops = Vec::new();
        match self.volume {
            Volume::Claim { has_keep_policy } => {
                if let Some(cause) = self.loss_of_claim(values, has_keep_policy) {
                    stops.push(stop(cause, "PersistentVolumeClaim"));
                }
            }
            Volume::ClaimTemplate if !workload_stays => stops.push(stop(Cause::StorageRenamed, "StatefulSet")),
            Volume::ClaimTemplate => {}
        }
        if workload_stays && self.extra_label == ExtraLabel::OnPodsAndInSelector {
            stops.push(stop(Cause::NewSelector, self.workload_kind()));
        }
        stops
    }

    fn loss_of_claim(&self, values: &StorageValues, has_keep_policy: bool) -> Option<Cause> {
        let renders_a_claim = values.is_persistent && !values.names_own_claim;
        if renders_a_claim {
            // The policy does not help here: the old claim survives, but the pods start with an empty one.
            (self.claim_name != NAME).then_some(Cause::StorageRenamed)
        } else if has_keep_policy {
            None
        } else if values.is_persistent {
            Some(Cause::ClaimInUse)
        } else {
            (self.workload_name == NAME).then_some(Cause::PersistenceOff)
        }
    }
}

impl StorageValues {
    pub const INSTALLED: Self = Self { is_enabled: true, is_persistent: true, names_own_claim: false };

    /// Adds them to the user's values. Persistence is off by default, so leaving it out switches it off.
    pub fn add_to(&self, values: &mut Value) {
        values["files"] = json!(self.is_enabled);
        if self.is_persistent {
            values["persistence"] = json!(true);
        }
        if self.names_own_claim {
            values["existingClaim"] = json!(NAME);
        }
    }
}
