//! This module is the rule `flux-label`. Flux adds two labels to every object after the chart is rendered, and will add
//! them again, so their absence from a render is no change.

use serde_json::Value;

use crate::manifest::diff::Difference;
use crate::manifest::flux::LABELS;
use crate::verdict::case::{Case, ChangedField};
use crate::verdict::ruling::{Excuse, Ruling};

/// Excuses the absence of Flux's labels from the render, if Flux deployed the release and no selector names them.
pub fn rule(field: &ChangedField, case: &Case) -> Option<Ruling> {
    let is_added_by_flux = is_dropped_label(field.difference) && case.is_deployed_by_flux();
    (is_added_by_flux && !LABELS.iter().any(|key| case.selectors().name(key)))
        .then_some(Ruling::Excused(Excuse::FluxLabel))
}

/// Tells whether the difference is only that the deployed object has Flux's labels here and the render does not.
pub fn is_dropped_label(Difference { path, old, new }: &Difference) -> bool {
    let are_flux_labels = |labels: &Value| labels.as_object().is_some_and(|labels| labels.keys().eq(LABELS));
    match path.keys()[..] {
        ["metadata", "labels", key] => LABELS.contains(&key) && new.is_none(),
        ["metadata", "labels"] => old.as_ref().is_some_and(are_flux_labels) && *new == Some(Value::Null),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use crate::verdict::Verdict;
    use crate::verdict::tests::facts::upgrade;

    #[test]
    fn the_labels_are_excused_only_as_flux_adds_them() {
        let object = |name: &str, labels: &str| {
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, labels: {labels}}}}}\n---\n")
        };
        let of =
            |name: &str| format!("{{helm.toolkit.fluxcd.io/name: {name}, helm.toolkit.fluxcd.io/namespace: flux}}");
        let selecting = "{apiVersion: v1, kind: Service, metadata: {name: s, labels: LABELS}, spec: {selector: {helm.toolkit.fluxcd.io/name: web}}}";
        for (old, new, verdict) in [
            (
                object("a", &of("web")) + &object("b", &of("web")),
                object("a", "{}") + &object("b", "null"),
                Verdict::Spurious,
            ),
            (object("a", &of("web")) + &object("b", "{}"), object("a", "{}") + &object("b", "{}"), Verdict::Real),
            (
                object("a", &of("web")) + &object("b", &of("other")),
                object("a", "{}") + &object("b", "{}"),
                Verdict::Real,
            ),
            (object("a", &of("web")), object("a", &of("other")), Verdict::Real),
            (object("a", "{}"), object("a", &of("web")), Verdict::Real),
            (selecting.replace("LABELS", &of("web")), selecting.replace("LABELS", "{}"), Verdict::Real),
        ] {
            assert_eq!(upgrade(&old, &new).judged().verdict(), verdict, "{old}{new}");
        }
    }
}
