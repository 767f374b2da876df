//! The judge: a difference counts unless a rule excuses it with evidence. No I/O.

mod checksum;
pub mod drift;
mod equivalent;
mod finding;
mod guards;
pub mod hold;
mod judgement;
pub mod lint;
pub mod readiness;
mod regenerated;
pub mod release;
pub mod rules;
#[cfg(test)]
mod tests;
pub mod trace;
mod variation;
mod version_label;

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use crate::manifest::diff::{Items, differences};
use crate::manifest::{self, Id, Manifest, Pair, Role, yaml};
pub use finding::{Cause, Change, Evidence, Finding, Hashed, Proof, Rule, Verdict};
use guards::Guards;
pub use judgement::{Judgement, Restart};
use rules::Rules;
use trace::Trace;

/// What the two sides were rendered from.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub old_values: &'a Map<String, Value>,
    pub new_values: &'a Map<String, Value>,
    /// Whether the root chart's templates and default values are as deployed, where both are known.
    pub same_chart: Option<bool>,
    /// The root chart's version and its application's, each as deployed and as rendered.
    pub versions: Option<[(&'a str, &'a str); 2]>,
    pub old_revision: u32,
    pub new_revision: u32,
}

impl Inputs<'_> {
    fn same_values(&self) -> bool {
        self.old_values == self.new_values
    }
}

/// Which differences are looked at, and whether any is excused.
#[derive(Debug, Clone, Copy)]
pub struct Scope {
    pub hooks: bool,
    pub tests: bool,
    /// Objects that leave the chart but stay in the cluster, by `helm.sh/resource-policy: keep`.
    pub kept_objects: bool,
    pub strict: bool,
}

impl Scope {
    pub fn everything(strict: bool) -> Self {
        Self { hooks: true, tests: true, kept_objects: true, strict }
    }

    fn includes(&self, pair: &Pair) -> bool {
        match pair.object().role() {
            Role::Hook => self.hooks,
            Role::Test => self.tests,
            Role::Resource => self.kept_objects || pair.new.is_some() || !pair.object().is_kept(),
        }
    }
}

/// All the evidence that the judge has.
pub struct Case<'a> {
    pub old: &'a Manifest,
    pub new: &'a Manifest,
    pub release: Option<&'a str>,
    pub inputs: Option<Inputs<'a>>,
    pub rules: &'a Rules,
    pub scope: Scope,
    /// Findings about the release as a whole.
    pub about_release: Vec<Finding>,
    /// Findings about live objects.
    pub about_cluster: Vec<(Id, Finding)>,
    pub trace: Option<&'a Trace>,
    /// The objects that were seen in the cluster.
    pub existing: HashSet<Id>,
    pub by_template: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read the {side} manifest{}: {error}", if template.is_empty() { String::new() } else { format!(" of {template}") })]
pub struct Unreadable {
    side: &'static str,
    template: String,
    error: yaml::Error,
}

impl<'a> Case<'a> {
    /// Two manifests and nothing more.
    pub fn new(old: &'a Manifest, new: &'a Manifest, rules: &'a Rules, scope: Scope) -> Self {
        Self {
            old,
            new,
            rules,
            scope,
            release: None,
            inputs: None,
            about_release: Vec::new(),
            about_cluster: Vec::new(),
            trace: None,
            existing: HashSet::new(),
            by_template: false,
        }
    }

    pub fn judge(&self) -> Result<Judgement, Unreadable> {
        self.check_readable()?;
        let pairs = if self.by_template { manifest::pair_by_template } else { manifest::pair }(self.old, self.new);
        let guards = Guards::new(self);
        let mut changes: Vec<Change> = pairs.into_iter().map(|pair| self.compare(pair, &guards)).collect();
        checksum::judge(self, &guards, &mut changes);
        self.add_cluster_findings(&mut changes);
        for change in
            changes.iter_mut().filter(|change| !change.findings.is_empty() && !self.scope.includes(&change.pair))
        {
            change.findings.clear();
        }

        let mut judgement = Judgement { changes, about_release: self.about_release.clone() };
        checksum::doubt_if_values_changed(self, &mut judgement);
        if judgement.changes.iter().any(|change| change.findings.iter().any(Finding::is_open)) {
            // The values may be what changed the objects, so nothing shows that they are unused.
            judgement.about_release.retain(|finding| finding.rule != Rule::UnusedValues);
        }
        if judgement.verdict() == Verdict::Identical && self.order_differs() {
            judgement.about_release.push(Finding::excused(Rule::Formatting, "the documents are in another order"));
        }
        if self.scope.strict {
            judgement.count_everything();
        }
        Ok(judgement)
    }

    /// A document that cannot be read is harmless only if the other side has the very same.
    fn check_readable(&self) -> Result<(), Unreadable> {
        for (side, this, other) in [("rendered", self.new, self.old), ("deployed", self.old, self.new)] {
            let mut twins = other.unreadable();
            for (document, error) in this.unreadable() {
                if twins.next().is_none_or(|(twin, _)| twin.text != document.text) {
                    return Err(Unreadable { side, template: document.source.to_string(), error: error.clone() });
                }
            }
        }
        Ok(())
    }

    fn order_differs(&self) -> bool {
        let [old, new] = [self.old, self.new].map(Manifest::resources);
        old.len() == new.len() && old.iter().zip(new).any(|(old, new)| old.id != new.id)
    }

    fn compare(&self, pair: Pair, guards: &Guards) -> Change {
        let mut findings = match (&pair.old, &pair.new) {
            (Some(old), Some(new)) if old.canonical == new.canonical => {
                let restyled = !(old.in_list && new.in_list) && old.document.trim() != new.document.trim();
                let reason = match (restyled, old.source != new.source) {
                    (true, _) => Some("other text, the same object"),
                    (false, true) => Some("moved to another template file"),
                    (false, false) => None,
                };
                reason.map(|reason| Finding::excused(Rule::Formatting, reason)).into_iter().collect()
            }
            (Some(old), Some(new)) => self.compare_fields(old, new, guards),
            (None, _) => vec![Finding::real(Rule::Added, "would be created")],
            (Some(old), None) if old.role() != Role::Resource => {
                vec![Finding::real(Rule::Removed, "would no longer run")]
            }
            (Some(old), None) if old.is_kept() => {
                vec![Finding::real(Rule::Removed, "would leave the release, and stay in the cluster")]
            }
            (Some(_), None) => vec![Finding::real(Rule::Removed, "would be deleted")],
        };
        if pair.both().is_none() {
            self.apply_user_rules(&pair.object().id, &mut findings);
            variation::of_object(self, &pair, &mut findings[0]);
        }
        findings.shrink_to_fit();
        Change { pair, findings }
    }

    fn compare_fields(&self, old: &manifest::Object, new: &manifest::Object, guards: &Guards) -> Vec<Finding> {
        let tree = new.stored_tree();
        let items = if new.role() == Role::Test { Items::ByPosition } else { Items::ByName };
        let changed = differences(&old.stored_tree(), &tree, items).into_iter();
        let mut findings: Vec<_> = changed.map(|difference| Finding::real(Rule::Changed, "").at(difference)).collect();
        self.apply_user_rules(&new.id, &mut findings);

        let subject = guards::Subject::new(new, &tree);
        let second = self.trace.and_then(|trace| trace.second_tree(new));
        for finding in findings.iter_mut().filter(|finding| finding.is_open()) {
            if equivalent::judge(self, old, new, finding) || version_label::judge(&subject, guards, finding) {
                continue;
            }
            variation::of_field(self, new, second.as_ref(), finding);
            regenerated::judge(self, &subject, guards, second.as_ref(), finding);
        }
        findings.extend(equivalent::secret_encoding(old, new));
        findings
    }

    fn apply_user_rules(&self, id: &Id, findings: &mut [Finding]) {
        for finding in findings {
            if let Some(reason) = self.rules.excuse(self.release, id, &finding.path) {
                finding.excuse(Rule::Ignored, reason);
            }
        }
    }

    fn add_cluster_findings(&self, changes: &mut [Change]) {
        let mut by_object: HashMap<&Id, Vec<Finding>> = HashMap::new();
        for (id, finding) in &self.about_cluster {
            by_object.entry(id).or_default().push(finding.clone());
        }
        for change in changes.iter_mut().rev().filter(|change| change.pair.object().role() == Role::Resource) {
            if let Some(mut findings) = by_object.remove(change.id()) {
                self.apply_user_rules(change.id(), &mut findings);
                change.findings.extend(findings);
            }
        }
    }
}
