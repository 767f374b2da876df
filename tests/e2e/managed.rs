//! Releases that Flux or an operator manages. The files in `records` hold what helm-controller 1.6.2 and the Helm operator of
//! operator-sdk 1.42.3 stored for `examples/web`.

use serde_json::{Value, json};

use crate::flux::LABELLER;
use crate::site::Site;
use crate::templates::{drawn_secret, kept_secret, secret};

const OWNER: &str = r#"kubectl patch secret sh.helm.release.v1.web.v1 -p '{"metadata": {"ownerReferences":
    [{"apiVersion": "tests.example/v1", "kind": "Widget", "name": "shop", "uid": "1", "controller": true}]}}'"#;

fn with_records(files: &[&str]) -> Site {
    let site = Site::new();
    files
        .iter()
        .for_each(|file| drop(site.ok(&format!("kubectl create -f \"$CHECKOUT/tests/e2e/records/{file}.json\""))));
    site
}

fn triggers(history: &Value) -> Vec<&str> {
    history["revisions"].as_array().unwrap().iter().map(|row| row["trigger"].as_str().unwrap_or("-")).collect()
}

#[test]
fn history_and_explain_name_the_same_cause_for_each_revision_that_flux_wrote() {
    let site = with_records(&["flux"]);
    let history = site.ok("helm nochange history web -o json").json();
    let expected = ["-", "outside", "taken-over", "digest", "unused-values", "nothing", "-", "failure", "failure"];
    assert_eq!((triggers(&history), &history["loop"]), (expected.to_vec(), &Value::Null));
    for row in history["revisions"].as_array().unwrap().iter().filter(|row| row["trigger"].is_string()) {
        let explained = site.ok(&format!("helm nochange explain web --revision {} -o json", row["revision"])).json();
        assert_eq!(explained["verdict"], row["verdict"]);
        assert!(
            explained["notes"]
                .as_array()
                .unwrap()
                .iter()
                .any(|note| note.as_str().unwrap().ends_with(row["cause"].as_str().unwrap()))
        );
    }
    assert!(history["cures"][0]["text"].as_str().unwrap().starts_with("helm nochange pin web CHART"));
    let text = site.ok("helm nochange history web; helm nochange history; helm nochange explain web --revision 3");
    text.says("managed by Flux for HelmRelease/web")
        .says("postRenderers")
        .says("Take stamp out")
        .hides("helm nochange upgrade");
}

#[test]
fn loops_come_first_among_all_releases_and_each_has_its_cure() {
    let site = with_records(&["flux", "flux-shared", "operator"]);
    let rows = site.ok("helm nochange history -o json").json()["releases"].clone();
    assert_eq!([0, 1, 2].map(|at| rows[at]["loop"].is_string()), [true, true, false], "{rows}");
    assert!(site.ok("helm nochange history").stdout.lines().all(|line| line.chars().count() <= 120));
    site.ok("helm nochange history shared").says("two HelmReleases upgrade it in turn").says("patch helmrelease");
    for command in ["history", "explain"] {
        site.ok(&format!("helm nochange {command} shop")).says("revisions a minute").says("--for operator");
    }
}

#[test]
fn an_upgrade_of_a_release_under_flux_stops_unless_it_is_skipped_or_allowed() {
    let site = Site::new();
    let labeller = site.post_renderer(LABELLER);
    site.install(labeller);
    site.bump("app");
    site.skips("");
    for flags in ["--set tag=3", &format!("--record {labeller}")] {
        site.upgrade(flags)
            .exits(1)
            .says("managed by Flux for HelmRelease/web in flux")
            .says("--allow HelmRelease/web");
    }
    let killed = site.intercept_helm("[[ $* == *--dry-run* ]] && kill -KILL $$");
    site.run(&format!("{killed} helm nochange upgrade web app --set tag=3")).exits(1);
    let shown = site.ok(
        "helm nochange diff upgrade web app --set tag=3 --report review; helm nochange report review --fail-on stop",
    );
    shown.says("warning: the release is managed by Flux");
    assert_eq!(site.revision(), 1);
    site.upgrades("--set tag=3 --allow HelmRelease/web");
    site.upgrades("--set tag=4");
}

#[test]
fn labels_on_live_objects_count_only_where_there_is_no_record() {
    let site = Site::new();
    let labels = "helm.toolkit.fluxcd.io/name: web, helm.toolkit.fluxcd.io/namespace: flux";
    site.template("service", &format!("{{apiVersion: v1, kind: Service, metadata: {{name: a}}, spec: {{clusterIP: None, selector: {{{labels}}} }} }}"));
    site.install("");
    site.ok("kubectl label configmap app helm.toolkit.fluxcd.io/name=web helm.toolkit.fluxcd.io/namespace=flux");
    site.upgrades("--set tag=3");
    site.ok("kubectl delete secrets -l owner=helm");
    site.upgrade("--install").exits(1).says("HelmRelease/web");
    site.ok("helm nochange upgrade --install web app --keep=false");
}

#[test]
fn an_operators_release_is_rendered_as_the_operator_renders_it_and_pinned_in_its_resource() {
    let site = Site::new();
    site.template("secret", &kept_secret().replace("default (rand", "default .Values.password | default (rand"));
    site.install("--set level=debug");
    site.explain("").says("identical");
    site.run("helm nochange pin web app --for operator").exits(1).says("no operator");
    site.ok(OWNER);
    site.upgrade("--set tag=3").exits(1).says("--allow Widget/shop");
    site.explain("").says("Secret/app").says("operator's default dry run").hides("data.level");

    site.ok("kubectl create -f - <<<'{\"apiVersion\": \"tests.example/v1\", \"kind\": \"Widget\", \"metadata\": {\"name\": \"shop\"}}'");
    let pinned = site.ok("helm nochange pin web app --for operator --to patch.yaml -o json").json();
    assert_eq!(pinned["keepsLooping"], json!([]));
    site.ok(pinned["snippets"][0]["text"].as_str().unwrap());
    assert_eq!(site.live("widgets.tests.example/shop", ".spec.password"), site.secret("app", "password"));

    site.edit("app/templates/config.yaml", "data:\n  level", "data:\n  # {{ randAlpha 12 }}\n  level");
    site.ok("helm nochange pin web app --for operator").says("will go on upgrading").says("templates/config.yaml");
}

#[test]
fn pin_gives_each_tool_only_what_it_reads() {
    let site = Site::new();
    site.template("secret", &secret("randAlphaNum 24"));
    site.install(site.post_renderer(LABELLER));
    site.run("helm nochange pin web app").exits(2).hides("ignore:");
    site.run("helm nochange pin web app --for flux --to pins.yaml").exits(2).hides("valuesFrom");
    site.run("helm nochange pin web app --for pulumi --to pins.yaml").exits(1).says("writes no values");
    assert!(!site.path("pins.yaml").exists());
    site.ok("helm nochange pin web app --for pulumi").says("path: data.password").says("post-render --release web");
}

#[test]
fn pulumis_copy_of_a_chart_is_named_for_its_contents_and_its_script_keeps_the_password() {
    let site = Site::new();
    site.ok("cp -R \"$CHECKOUT\"/examples/{web,pulumi} .; mkdir moved; cp -R web 'moved/a chart'");
    let copy = |chart: &str| site.ok(&format!("pulumi/copy-chart.sh '{chart}'")).stdout.trim().to_owned();
    let first = copy("web");
    assert_eq!(copy("moved/a chart"), first);
    site.ok(&format!("helm install web {first}"));
    site.edit("web/templates/config.yaml", "LOG_LEVEL", "LEVEL");
    let second = copy("web");
    assert_ne!(second, first);

    let settings = "PATH=$PWD/nochange/bin:$PATH NOCHANGE_NAMESPACE=$HELM_NAMESPACE NOCHANGE_KUBECONFIG=$KUBECONFIG NOCHANGE_CONTEXT=admin";
    let applied = site.ok(&format!("helm template web {second} | {settings} pulumi/post-render.sh"));
    applied.says(&site.live("secret/web", ".data.SESSION_KEY")).says("  LEVEL");
}

#[test]
fn lint_finds_the_revision_and_the_example_takes_a_version_with_a_digest() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.annotate_pods("revision: {{ .Release.Revision | quote }}");
    let lint = site.run("helm nochange lint app -o json").exits(2).says("finds nothing under Argo CD");
    assert_eq!(lint.finding("annotations.revision")["cause"], "revision");
    site.ok("helm package \"$CHECKOUT/examples/web\" --version 1.0.0+0a1b2c; helm install example web-*.tgz");
}

#[test]
fn a_difference_in_a_last_newline_says_so() {
    let site = Site::installed();
    site.edit("app/templates/config.yaml", ".Values.level | quote", r#"print .Values.level "\n" | quote"#);
    site.check("").exits(2).says("only by a newline at its end");
    site.ok("helm upgrade web app; helm nochange history web").says("only by a newline at its end");
}

#[test]
fn a_value_that_pins_a_password_is_not_called_unused() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    let labeller = site.post_renderer(LABELLER);
    site.install(labeller);
    site.ok(&format!("helm nochange pin web app --to pins.yaml; helm upgrade web app -f pins.yaml {labeller}"));
    let history = site.ok("helm nochange history web -o json").json();
    assert_eq!((triggers(&history), &history["cures"]), (vec!["-", "-"], &json!([])));
}
