//! This module builds facts by hand, with no Helm and no cluster, for the tests of every rule.

use base64::prelude::*;
use serde_json::{Value, json};

pub use crate::chart::functions::sha256;
use crate::manifest::release::Release;
use crate::random_values::{HashCall, ReplayEvidence, WhyVarying};
use crate::verdict::facts::{Facts, LiveObject, OptionalPart, Policy, Question, UpgradeOptions};
use crate::verdict::{Assessment, Finding, judge};

/// Returns a deployed revision of the release `web` in the namespace `prod`.
pub fn release(revision: u32, manifest: &str, values: &Value) -> Release {
    let release = json!({
        "name": "web", "namespace": "prod", "version": revision, "info": {"status": "deployed"},
        "manifest": manifest, "config": values, "chart": {"metadata": {"name": "web", "version": "1.0.0"}},
    });
    Release::from_json(release.to_string().into()).unwrap()
}

/// Returns the facts of the first upgrade after an install. It has no values and leaves drift out, and the cluster
/// holds the deployed objects.
pub fn upgrade(old: &str, new: &str) -> Facts {
    let policy = Policy { left_out: vec![OptionalPart::Drift], ..Policy::default() };
    let [old, new] = [(1, old), (2, new)].map(|(revision, manifest)| release(revision, manifest, &json!({})));
    let facts = Facts::of_releases(Question::Upgrade(UpgradeOptions::default()), old, new, &policy);
    let live =
        facts.old.objects.iter().map(|object| (object.id.clone(), LiveObject::Found(object.stored_tree().into())));
    Facts { live: live.collect(), ..facts }
}

impl Facts {
    /// Adds a log in which the chart hashed `text`. `varies_by` says why that text differs between renders, if it does.
    pub fn logged(self, text: &str, varies_by: Option<WhyVarying>) -> Self {
        let hashes = vec![HashCall { input: text.into(), result: sha256(text), varies_by, ..HashCall::default() }];
        Self { replay: Some(ReplayEvidence { hashes, ..ReplayEvidence::default() }), ..self }
    }

    /// Sets the user's values of the deployed and of the rendered release.
    pub fn with_values(mut self, old: Value, new: Value) -> Self {
        for (release, values) in [(&mut self.newest, old), (&mut self.rendered, new)] {
            release.as_mut().unwrap().values = values.as_object().unwrap().clone();
        }
        self
    }

    /// Makes this an upgrade from `revision`. `earlier` has the manifests of the revisions before it, the newest first,
    /// with `None` for one that is pruned.
    pub fn after(mut self, revision: u32, earlier: &[Option<&str>]) -> Self {
        (self.newest.as_mut().unwrap().revision, self.rendered.as_mut().unwrap().revision) = (revision, revision + 1);
        let stored =
            (1..revision).rev().zip(earlier).map(|(number, manifest)| Some(release(number, (*manifest)?, &json!({}))));
        self.earlier = stored.map(|release| release.map(|release| (release.clone(), release.objects(None)))).collect();
        self
    }

    /// Returns the judge's assessment, and panics if a manifest cannot be read.
    pub fn judged(self) -> Assessment {
        judge(self).unwrap()
    }
}

impl Assessment {
    /// Returns the first finding whose path ends with `path`, and panics if there is none.
    #[track_caller]
    pub fn at(&self, path: &str) -> &Finding {
        let found = self.findings().find(|(_, finding)| finding.path().to_string().ends_with(path));
        found.unwrap_or_else(|| panic!("no finding at {path} in {:#?}", self.changes)).1
    }
}

/// Returns the YAML of a Secret with these keys and values.
pub fn secret(name: &str, data: &[(&str, &str)]) -> String {
    let data: String =
        data.iter().map(|(key, value)| format!("  {key}: {}\n", BASE64_STANDARD.encode(value))).collect();
    format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\ndata:\n{data}")
}
