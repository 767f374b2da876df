//! This module is about releases that Flux or an operator manages. It says why the controller upgraded a release, which
//! is called the *trigger*, and gives the cure in that tool's own terms.

use std::collections::HashSet;

use serde_json::json;

use super::ClusterTarget;
use super::display::{kubectl, shell_word};
use super::snippets::Snippet;
use crate::audit::managed::{ChartTraits, Loop, Trigger};
use crate::manifest::manager::Manager;
use crate::manifest::{Id, emit};
use crate::mask::Masker;

/// The most characters that are shown of a failed revision's description, which may hold pages of a server's answer.
const LONGEST_ERROR: usize = 200;

/// Returns the trigger in a few words. `masker` has to know the secrets of both revisions.
pub fn in_words(trigger: &Trigger, masker: &Masker) -> String {
    match trigger {
        Trigger::Outside => "somebody upgraded outside Flux".into(),
        Trigger::TakenOver => "Flux took the release over from an upgrade outside it".into(),
        Trigger::SharedName(other) => {
            format!("the revision before was for {other} in {}, which has the same release name", other.namespace)
        }
        Trigger::Failure(description) => {
            let masked = masker.message(&crate::plan::refusal::without_values(description));
            let line = Vec::from_iter(masked.split_whitespace()).join(" ");
            let end = line.char_indices().nth(LONGEST_ERROR).map_or(line.len(), |(at, _)| at);
            format!("Flux retries after a failure: {}{}", &line[..end], if end < line.len() { "..." } else { "" })
        }
        Trigger::Digest { .. } => "the chart has a new digest or commit under the same version".into(),
        Trigger::UnusedValues(keys) => format!("values changed that affect no object: {keys}"),
        Trigger::Nothing => "Flux was forced to upgrade, or `postRenderers` or `commonMetadata` changed".into(),
    }
}

/// Returns a description of the loop, to follow words such as "web is in a loop:".
pub fn loop_in_words(looping: Loop) -> String {
    match looping {
        Loop::SharedName => "two HelmReleases upgrade it in turn".into(),
        Loop::Failure => "Flux keeps retrying an upgrade that fails".into(),
        Loop::Rate(rate) if rate >= 120.0 => format!("it has had {:.0} revisions a minute", rate / 60.0),
        Loop::Rate(rate) => format!("it has had {rate:.1} revisions an hour"),
    }
}

/// A release that a controller manages, with all that the commands in its cures have to name.
pub struct ManagedRelease<'a> {
    pub release: &'a str,
    /// The namespace in which the release's records are stored.
    pub namespace: &'a str,
    pub manager: &'a Manager,
    /// What the stored chart shows of itself: whether it may generate values, and whether it calls `lookup`.
    pub habits: ChartTraits,
    /// True if the newest revision is deployed, so that an earlier failure is over.
    pub is_deployed: bool,
    pub target: &'a ClusterTarget,
}

/// Returns the start of a command that patches this custom resource.
pub fn patch_command(id: &Id, target: &ClusterTarget) -> String {
    let kubectl = kubectl(target.context.as_deref(), &id.namespace);
    format!("{kubectl} patch {}.{} {} --type merge", id.kind.to_lowercase(), id.group, shell_word(&id.name))
}

impl ManagedRelease<'_> {
    /// Returns the steps that end the needless upgrades, in the order in which to take them. `triggers` has the newest
    /// first.
    pub fn cures(&self, triggers: &[&Trigger], looping: Option<Loop>) -> Vec<Snippet> {
        // Of each kind of trigger only the newest is used, since only that shows whether it has been cured since.
        let mut causes = HashSet::new();
        let newest = Vec::from_iter(triggers.iter().copied().filter(|it| causes.insert(std::mem::discriminant(*it))));
        let mut cures = match self.manager {
            Manager::Operator(_) if looping.is_some() => return self.for_operator(),
            Manager::Operator(_) => Vec::new(),
            Manager::Flux(id) => newest.iter().filter_map(|trigger| self.for_flux(id, trigger)).collect(),
        };
        if newest.iter().any(|trigger| matches!(trigger, Trigger::Digest { by_checksum: true, .. })) {
            let purpose = "A checksum covers the chart's version too, and restarts the pods at each digest. Have the chart hash \
                           the object's data, and not its whole file";
            cures.push(Snippet::new(purpose, ""));
        }
        let mut seen = HashSet::new();
        cures.retain(|cure: &Snippet| seen.insert(cure.purpose.clone()));
        if self.habits.may_generate && !cures.is_empty() {
            let purpose = "First pin the values that the chart generates, since each upgrade by Flux replaces them. Put your chart in place of CHART";
            cures.insert(0, Snippet::new(purpose, self.pin_command("flux", "pinned.yaml")));
        }
        cures
    }

    /// Returns the `pin` command that writes this release's values for `tool` into `file`.
    fn pin_command(&self, tool: &str, file: &str) -> String {
        let context = self.target.context.iter().map(|name| format!(" --kube-context {}", shell_word(name)));
        let [release, namespace] = [self.release, self.namespace].map(shell_word);
        format!(
            "helm nochange pin {release} CHART{} -n {namespace} --for {tool} --to {file}",
            String::from_iter(context)
        )
    }

    /// Returns the cure for one trigger of the HelmRelease `id`, or `None` if there is nothing to do about it.
    fn for_flux(&self, id: &Id, trigger: &Trigger) -> Option<Snippet> {
        Some(match trigger {
            Trigger::Outside | Trigger::TakenOver => {
                Snippet::new(format!("Make changes in {id}, and not with Helm. Flux undoes every other upgrade"), "")
            }
            Trigger::SharedName(other) if other == id => return None,
            Trigger::SharedName(other) => {
                let mut pair = [id, other];
                pair.sort_by_key(|id| (&id.namespace, &id.name));
                let purpose = "Suspend the one HelmRelease of the two that should not have this release, in Git too. Do not \
                               rename or delete one that is active, since that uninstalls the shared release";
                let suspending = pair
                    .iter()
                    .map(|id| format!(r#"{} -p '{{"spec":{{"suspend":true}}}}'"#, patch_command(id, self.target)));
                Snippet::new(purpose, Vec::from_iter(suspending).join("\n# or\n"))
            }
            Trigger::Failure(_) if self.is_deployed => return None,
            Trigger::Failure(_) => Snippet::new(format!("Mend the error in the chart or in the values of {id}"), ""),
            Trigger::Digest { by_label: false, .. } => return None,
            Trigger::Digest { .. } => {
                let purpose = format!(
                    "To keep the pods running at a new digest, add this to {id}. It restarts them once, and their templates \
                     lose the label helm.sh/chart. Flux still writes a revision for each digest"
                );
                Snippet::new(purpose, without_chart_label())
            }
            Trigger::UnusedValues(keys) => Snippet::new(
                format!("Take {keys} out of the values of {id}, or out of what its `valuesFrom` names"),
                "",
            ),
            Trigger::Nothing => return None,
        })
    }

    /// Returns the ways to end an operator's loop of upgrades.
    fn for_operator(&self) -> Vec<Snippet> {
        let id = self.manager.id();
        let purpose = format!(
            "Pin the values that the chart generates in {id}, which then holds them in the clear. Put the operator's chart in \
             place of CHART. `pin` says if something else keeps the loop alive"
        );
        let commands = format!(
            "{}\n{} --patch-file patch.yaml",
            self.pin_command("operator", "patch.yaml"),
            patch_command(id, self.target)
        );
        let mut cures = vec![Snippet::new(purpose, commands)];
        if self.habits.looks_up {
            let purpose = "Or, if the operator is yours, let the chart's `lookup` find its values. Add to its entry in watches.yaml";
            cures.push(Snippet::new(purpose, "dryRunOption: server"));
        }
        cures
    }
}

/// Returns a post-renderer for Flux that takes the chart's version out of the pod templates.
fn without_chart_label() -> String {
    let patch = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: any}, spec: {template: {metadata: {labels: {helm.sh/chart: null}}}}}";
    let patches = json!([{"target": {"group": "apps", "kind": "Deployment|StatefulSet|DaemonSet"}, "patch": patch}]);
    emit::to_yaml(&json!({"spec": {"postRenderers": [{"kustomize": {"patches": patches}}]}}))
}
