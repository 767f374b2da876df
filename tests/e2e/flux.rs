//! Releases as Flux's helm-controller stores them, reproduced with Helm and kustomize, and the recipe for Flux.

use serde_json::json;

use crate::site::Site;
use crate::templates::{CONFIG_CHECKSUM, drawn_secret};

pub const LABELLER: &str = r#"cd "$(mktemp -d)"; cat >all.yaml
echo '{resources: [all.yaml], labels: [{pairs: {helm.toolkit.fluxcd.io/name: web, helm.toolkit.fluxcd.io/namespace: flux}}]}' >kustomization.yaml
kustomize build"#;

/// Moves the records to a namespace of their own, as `storageNamespace` does.
const STORE_ELSEWHERE: &str = r#"kubectl create namespace $HELM_NAMESPACE-store
kubectl get secrets -l owner=helm -o yaml | sed "s/^    namespace: .*/&-store/" | command kubectl create -f -
kubectl delete secrets -l owner=helm"#;

fn site() -> (Site, &'static str) {
    let site = Site::new();
    site.annotate_pods(CONFIG_CHECKSUM);
    let labeller = site.post_renderer(LABELLER);
    (site, labeller)
}

#[test]
fn the_labels_and_the_rewritten_text_need_no_rule() {
    let (site, labeller) = site();
    site.template("secret", &drawn_secret());
    site.copy_chart("app/charts/db");
    site.install(labeller);
    site.check("").exits(0).says("Flux's labels");
    site.bump("app");
    assert_eq!(site.check("-o json").exits(0).finding("checksum/config")["checksum"]["proof"], "both-sides");
    site.check("--set level=debug").exits(2).says("info -> debug");
}

#[test]
fn records_in_another_namespace_are_found_and_their_checksums_proved() {
    let (site, labeller) = site();
    site.install(labeller);
    site.bump("app");
    site.ok(&format!(
        "helm upgrade web app {labeller}; helm upgrade web app {labeller} --set level=debug; {STORE_ELSEWHERE}"
    ));
    for namespace in ["", "-n $HELM_NAMESPACE-store"] {
        let history = site.ok(&format!("helm nochange history web {namespace} -o json")).json();
        assert_eq!([1, 2].map(|at| history["revisions"][at]["verdict"].clone()), ["spurious", "real"]);
        site.ok(&format!("helm nochange explain web --revision 2 {namespace}")).says("reproduced both checksums");
        site.check(namespace).exits(0);
        site.check(&format!("{namespace} --set tag=3")).exits(2).says("app:3");
    }
    site.check("--install").does_not_say("Flux's labels");
}

/// `flux debug` merges the values as helm-controller does.
#[test]
fn the_pinned_secret_reaches_the_chart_once_the_named_key_is_out_of_the_inline_values() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.install("--set password=,tag=3");
    let password = site.secret("app", "password");
    let report = site.ok("helm nochange pin web app --for flux --to pins.yaml -o json").json();
    assert_eq!(report["overridden"], json!(["password"]));
    site.ok("helm nochange pin web app --for flux").says("take password out of the HelmRelease's spec.values");
    site.ok(
        r#"flux install --export --components helm-controller | sed -n '/^kind: CustomResourceDefinition/,/^---/p' |
                 sed '/^kind: Custom/i apiVersion: apiextensions.k8s.io/v1' | kubectl apply --server-side -f -"#,
    );
    site.await_group("helm.toolkit.fluxcd.io/v2");
    site.ok("kubectl apply -f pins.yaml");
    let upgrade_with = |inline: &str| {
        let spec = report["snippets"][0]["text"].as_str().unwrap();
        let rest = "  interval: 1h\n  chartRef: {kind: OCIRepository, name: app}";
        let head = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: web}";
        site.write("release.yaml", &format!("{head}\n{spec}{rest}\n  values: {inline}\n"));
        site.ok(
            "kubectl apply -f release.yaml; flux debug helmrelease web -n $HELM_NAMESPACE --show-values >merged.yaml",
        );
        site.ok("helm upgrade web app -f merged.yaml");
        site.secret("app", "password")
    };
    assert_eq!(upgrade_with("{tag: 4}"), password);
    assert_ne!(upgrade_with("{tag: 4, password: ''}"), password);
}
