//! This module turns a plan into orders for the post-renderer, and carries them out there.
//!
//! Helm renders the chart once more for the real upgrade, with new random values. The post-renderer checks that this
//! render differs from the *judged manifest*, on which the verdict was given, only where that is expected. It then puts
//! out the judged manifest with the plan's edits in place of Helm's render.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Plan;
use super::edit::{self, Edit};
use crate::manifest::diff::{Difference, ItemMatching, differences};
use crate::manifest::{self, DocumentText, Id, Judged, Manifest, Object, Partners, Path, Position, Role, merged};
use crate::random_values::{WhyVarying, text_in};
use crate::verdict::facts::Facts;

/// All that the post-renderer needs to carry out a plan. It is serialized, because Helm starts the post-renderer as a
/// process of its own.
#[derive(Serialize, Deserialize)]
pub struct PostRenderOrders {
    namespace: String,
    /// The documents of the judged manifest, each as its template file and its text.
    documents: Vec<(String, String)>,
    /// For each judged object in order, the fields in which Helm's render may differ from it. `None` means that any
    /// field may differ, and that the object may be absent.
    may_differ: Vec<Option<HashSet<String>>>,
    /// The template files from which Helm may render objects that the judged manifest lacks.
    unsettled_files: HashSet<String>,
    /// The fields that take their value from Helm's render, and not from the judged manifest.
    left_to_helm: Vec<(Position<Judged>, Path)>,
    edits: Vec<Edit>,
    /// This is set for Helm 4, which gives hooks to a post-renderer and names each document's template in an
    /// annotation.
    is_for_helm_4: bool,
    /// This is set if the plan edits nothing, so that Helm's own render is put out.
    follows_helm: bool,
    /// This is set if Helm's render has to match the judged manifest, because the plan edits something or the upgrade
    /// has to match a review.
    compares: bool,
}

/// Returns each scalar of the object by its path. Line breaks and empty values are left out, because Helm 4 changes
/// those on the way to a post-renderer.
fn scalars(object: &Object) -> BTreeMap<String, String> {
    fn add(place: String, value: &Value, all: &mut BTreeMap<String, String>) {
        match value {
            Value::Object(map) => {
                for (key, child) in map {
                    add(format!("{place}.{key}"), child, all);
                }
            }
            Value::Array(items) => {
                for (at, item) in items.iter().enumerate() {
                    add(format!("{place}[{at}]"), item, all);
                }
            }
            Value::Null => {}
            Value::String(text) if text.is_empty() => {}
            Value::String(text) => drop(all.insert(place, text.replace('\n', ""))),
            other => drop(all.insert(place, other.to_string())),
        }
    }
    let mut all = BTreeMap::new();
    add(String::new(), &object.tree(), &mut all);
    all
}

/// Returns the paths of the scalars that differ between the two objects, or that only one of them has.
fn differing_places(one: &Object, other: &Object) -> HashSet<String> {
    if one.canonical == other.canonical {
        return HashSet::new();
    }
    let [one, other] = [one, other].map(scalars);
    one.keys().chain(other.keys()).filter(|place| one.get(*place) != other.get(*place)).cloned().collect()
}

/// Returns the edits that put back the line breaks and empty values which Helm 4 has changed in `arrived`.
fn spacing_undone((judged, arrived): (&Object, &Object)) -> Vec<Edit> {
    if judged.canonical == arrived.canonical {
        return Vec::new();
    }
    let unspaced = |value: &Value| match value {
        Value::Null => Some(String::new()),
        _ => value.as_str().map(|text| text.replace('\n', "")),
    };
    let undo = |difference: Difference| {
        let (judged, respaced) = difference.old.zip(difference.new)?;
        (unspaced(&judged)? == unspaced(&respaced)?).then(|| Edit::new(arrived, difference.path, respaced, judged))
    };
    differences(&judged.tree(), &arrived.tree(), ItemMatching::ByPosition).into_iter().filter_map(undo).collect()
}

impl PostRenderOrders {
    /// Returns the orders for a plan. `facts.new` must be the judged manifest. The other renders that the check has
    /// made show which of its fields differ from one render to the next.
    pub fn new(plan: &Plan, facts: &Facts, is_for_helm_4: bool) -> Self {
        let (judged, mut evidence) = (&facts.new, facts.replay.clone().unwrap_or_default());
        evidence.unsteady_files.extend(plan.reviewed.iter().flat_map(|others| others.unsteady_files.clone()));
        let renders = facts.replay.iter().flat_map(|replay| [&replay.helm_render, &replay.first_copy_render]);
        let renders = renders.chain(plan.reviewed.iter().flat_map(|others| &others.manifests));
        let renders: Vec<_> = renders.map(|render| Partners::new(judged, render)).collect();
        let may_differ = |(at, object): (Position<Judged>, &Object)| {
            let mut origins = evidence.origins.get(&at).into_iter().flatten();
            if evidence.unsteady_files.contains(&*object.source) || origins.any(|(_, why)| *why != WhyVarying::Chance) {
                return None;
            }
            let others = renders.iter().map(|partners| Some(differing_places(object, partners.object(at)?)));
            Some(others.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
        };
        Self {
            namespace: judged.namespace.clone(),
            documents: judged.documents.iter().map(|it| (it.source.to_string(), it.text.to_string())).collect(),
            may_differ: judged.with_positions().map(may_differ).collect(),
            unsettled_files: evidence.unsteady_files.clone(),
            left_to_helm: plan.left_to_helm.clone(),
            edits: plan.edits(),
            is_for_helm_4,
            follows_helm: !plan.edits_anything(),
            compares: plan.edits_anything() || plan.reviewed.is_some(),
        }
    }

    /// Tells whether Helm gives this object to a post-renderer. Helm 3 leaves out the hooks.
    fn is_shown(&self, object: &Object) -> bool {
        self.is_for_helm_4 || object.role() == Role::Resource
    }

    /// Checks Helm's render, which `partners` pairs with the judged manifest. Fails with an object that differs in a
    /// way that no random value, time or order of a map explains.
    fn compare(&self, judged: &Manifest, partners: &Partners<Judged>) -> Result<(), Id> {
        for ((at, object), may_differ) in judged.with_positions().zip(&self.may_differ) {
            let Some(may_differ) = may_differ else { continue };
            if !self.is_shown(object) {
                continue;
            }
            if !partners.object(at).is_some_and(|helms| differing_places(object, helms).is_subset(may_differ)) {
                return Err(object.id.clone());
            }
        }
        // Helm drops a hook for an event that it does not know, but only after the post-renderer.
        let mut unseen = partners.left_over().filter(|object| object.is_applied_by_upgrade());
        if let Some(object) = unseen.find(|object| !self.unsettled_files.contains(&*object.source)) {
            return Err(object.id.clone());
        }
        Ok(())
    }

    /// Returns the stream of YAML that Helm is to apply in place of `stream`, its own render. Fails with an object that
    /// Helm did not render as it was judged.
    pub fn carry_out(&self, stream: &str) -> Result<String, Id> {
        let texts =
            self.documents.iter().map(|(source, body)| DocumentText { source, body, ..DocumentText::default() });
        let judged = Manifest::from_documents(texts, &self.namespace, None);
        let arrived = merged::parse(stream, &self.namespace);
        let partners = Partners::<Judged>::new(&judged, &arrived);
        if self.compares {
            self.compare(&judged, &partners)?;
        }
        if self.follows_helm {
            let pairs = judged.with_positions().filter_map(|(at, object)| Some((object, partners.object(at)?)));
            return Ok(edit::apply(stream, &self.namespace, &Vec::from_iter(pairs.flat_map(spacing_undone))));
        }

        let from_helm = self.left_to_helm.iter().filter_map(|(at, path)| {
            let (object, helms) = (&*judged.objects[at.index()], partners.object(*at)?);
            let [judged, helms] = [object, helms].map(|object| text_in(&object.stored_tree(), path));
            Some(Edit::of_stored_text(object, path, &judged?, &helms?))
        });
        let applied = edit::applied(&judged, &Vec::from_iter(from_helm.chain(self.edits.iter().cloned())));
        // On Helm 4, an object that needs no change goes back in the very text in which Helm sent it.
        let as_sent: HashMap<&str, &str> = manifest::documents(stream)
            .filter(|text| !text.body.trim().is_empty())
            .zip(&arrived.documents)
            .filter(|(_, document)| document.objects.len() == 1)
            .map(|(text, document)| (&*arrived.objects[document.objects.start].canonical, text.body))
            .collect();
        let documents = applied.documents.iter().filter_map(|document| {
            let objects = &applied.objects[document.objects.clone()];
            if !objects.iter().all(|object| self.is_shown(object)) {
                return None;
            }
            let text = if self.is_for_helm_4 {
                match objects {
                    [object] if as_sent.contains_key(&*object.canonical) => as_sent[&*object.canonical].to_owned(),
                    _ => merged::annotated(document)?,
                }
            } else if document.source.is_empty() {
                document.text.to_string()
            } else {
                format!("# Source: {}\n{}", document.source, document.text)
            };
            Some(format!("---\n{text}{}", if text.ends_with('\n') { "" } else { "\n" }))
        });
        Ok(documents.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random_values::ReplayEvidence;
    use crate::verdict::tests::facts::{secret, upgrade};

    const HOOK: &str =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: step, annotations: {helm.sh/hook: pre-upgrade}}}";

    fn keeping() -> Plan {
        Plan { replaces_render: true, ..Plan::default() }
    }

    fn auth(password: &str, user: &str) -> String {
        secret("auth", &[("password", password), ("user", user)])
    }

    /// Returns the orders to keep the password `kept`, in a release that also has a hook.
    fn orders(plan: &Plan, is_for_helm_4: bool) -> PostRenderOrders {
        let [kept, plain, fresh] = ["kept", "plain", "fresh"].map(|word| format!("{}---\n{HOOK}", auth(word, "app")));
        let [plain, fresh] = [plain, fresh].map(|text| Manifest::parse(&text, "prod", None));
        let facts = Facts {
            replay: Some(ReplayEvidence { helm_render: plain, first_copy_render: fresh, ..ReplayEvidence::default() }),
            ..upgrade(&kept, &kept)
        };
        PostRenderOrders::new(plan, &facts, is_for_helm_4)
    }

    fn passwords(stream: &str) -> Vec<String> {
        let objects = merged::parse(stream, "prod").objects;
        let password = |object: &Object| object.data().first().map(|(_, it)| String::from_utf8_lossy(it).into_owned());
        objects.iter().map(|object| password(object).unwrap_or_else(|| object.id.to_string())).collect()
    }

    #[test]
    fn the_judged_manifest_goes_out_and_its_hooks_only_where_helm_takes_them_back() {
        let stream = auth("generated", "app");
        assert_eq!(passwords(&orders(&keeping(), false).carry_out(&stream).unwrap()), ["kept"]);
        let with_hook = format!("{stream}---\n{HOOK}");
        assert_eq!(passwords(&orders(&keeping(), true).carry_out(&with_hook).unwrap()), ["kept", "ConfigMap/step"]);
    }

    #[test]
    fn a_render_that_differs_where_no_random_value_reaches_is_refused() {
        let added = format!("{}---\n{}", auth("generated", "app"), secret("more", &[("a", "b")]));
        for (stream, expected) in
            [(auth("generated", "root"), "Secret/auth"), (String::new(), "Secret/auth"), (added, "Secret/more")]
        {
            assert_eq!(orders(&keeping(), false).carry_out(&stream).unwrap_err().to_string(), expected);
        }
    }

    #[test]
    fn a_plan_without_edits_lets_helms_render_through_as_it_would_be_without_a_post_renderer() {
        let config = |text: &str, word: &str| {
            format!(
                "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{text: {text:?}, word: {word}}}}}"
            )
        };
        let judged = config("a\n  b\n", "first");
        let orders = PostRenderOrders::new(&Plan::default(), &upgrade(&judged, &judged), true);
        let applied = orders.carry_out(&config("a\n\n  b", "second")).unwrap();
        assert_eq!(manifest::yaml::parse(&applied), manifest::yaml::parse(&config("a\n  b\n", "second")));
    }

    #[test]
    fn a_field_that_is_left_to_helm_gets_helms_own_random_value() {
        let plan = Plan { left_to_helm: vec![(Position::new(0), Path::of(&["data", "password"]))], ..keeping() };
        assert_eq!(passwords(&orders(&plan, false).carry_out(&auth("generated", "app")).unwrap()), ["generated"]);
    }
}
