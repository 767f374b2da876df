//! The quick render serves where it may, gives way where it may not, and never changes a verdict.

use crate::keep::generating;
use crate::site::Site;
use crate::templates::*;

const SERVED: &str = "the quick render served";

/// Demands the same exit code and report with the quick render on and off, and this word on it.
#[track_caller]
fn agrees(site: &Site, variables: &str, flags: &str, debug: &str) {
    let check = |quick| {
        site.run(&format!(
            "{variables} HELM_NOCHANGE_QUICK={quick} HELM_DEBUG=true helm nochange check web app -o json {flags}"
        ))
    };
    let (on, off) = (check(true).says(debug), check(false).says("HELM_NOCHANGE_QUICK turns it off"));
    assert_eq!((on.code, on.stdout), (off.code, off.stdout));
}

#[test]
fn it_has_the_real_lookup_capabilities_revision_and_stored_values() {
    let site = Site::new();
    site.template("secret", &kept_secret());
    site.annotate_pods("seen: '{{ .Release.Revision }} {{ .Release.IsUpgrade }} {{ .Capabilities.KubeVersion }} {{ toJson .Values.odd | sha1sum }}'");
    site.write("odd.yaml", "odd: [\"a\\u0085b\\x01\\U0001F600\", 1e21, 0.1, 12345678901234567890, 'no', '0644', null, {'<<': 1, y: n}, \"a\\n\\n\"]");
    site.install("-f odd.yaml");
    site.edit("app/values.yaml", "info", "debug");
    for flags in ["", "--reuse-values --set tag=3", "--reset-then-reuse-values", "--reset-values", "-f - <odd.yaml"] {
        agrees(&site, "", flags, SERVED);
    }
}

#[test]
fn it_gives_way_to_a_record_that_is_not_deployed_or_would_not_survive() {
    let site = Site::new();
    agrees(&site, "", "--install", "the release is not installed");
    site.install("--set-json zero=-0.0");
    agrees(&site, "", "--reuse-values --set tag=3", "would not survive");
    site.run("helm upgrade web app --set tag=3 --wait --timeout 1s").exits(1);
    agrees(&site, "", "", "the newest revision is not deployed");
}

#[test]
fn it_gives_way_where_only_the_normal_dry_run_would_find_a_fault() {
    let site = Site::installed();
    site.ok("kubectl create configmap other");
    site.template("other", "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}");
    agrees(&site, "", "", "exists already");
    site.check("").exits(1);
    site.ok("kubectl delete configmap other");
    agrees(&site, "", "", SERVED);
    site.template("other", "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: other-}}");
    site.check("--debug").says("no name of its own");
    for (metadata, debug) in [
        ("name: other, generateName: other-", "no name of its own"),
        ("name: other, labels: {version: 1.2}", "may refuse the metadata"),
        ("name: other, annotations: {scrape: true}", "may refuse the metadata"),
        ("name: other, namespace: 123", "may refuse the metadata"),
        ("name: a/b", "may refuse the metadata"),
        ("name: other, labels: {version: '1.2'}, annotations: null", SERVED),
    ] {
        site.template("other", &format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{{metadata}}} }}"));
        agrees(&site, "", "", debug);
    }
    site.ok("rm app/templates/other.yaml");
    site.edit("app/templates/workload.yaml", "apps/v1", "apps/v9");
    agrees(&site, "", "", "may not serve a kind");
    site.template("workload", "{{ fail \"no\" }}");
    agrees(&site, "", "", "it failed");
}

#[test]
fn it_gives_way_if_a_kind_is_no_longer_served() {
    let site = Site::new();
    let own = |text: &str| text.replace("tests.example", &format!("{}.example", site.namespace));
    site.write("own.yaml", &own(WIDGET_DEFINITION));
    site.template("widget", &own(WIDGET));
    site.ok("kubectl apply -f own.yaml");
    site.await_group(&own("tests.example/v1"));
    site.ok("helm install web app; kubectl delete -f own.yaml");
    crate::site::eventually("the kind is gone", || {
        site.run(&own("kubectl get --raw /apis/tests.example/v1")).code != Some(0)
    });
    site.check("--no-drift --debug").exits(1).says("may not serve a kind");
}

#[test]
fn it_gives_way_to_helms_children() {
    let site = Site::installed();
    agrees(&site, "", site.post_renderer("cat"), "has a post-renderer");
    for flags in ["-f secrets://values.yaml", "--dependency-update"] {
        agrees(&site, "", flags, "downloader plugin");
    }
}

#[test]
fn a_helm_that_ignores_the_variables_or_reads_another_cluster_changes_no_verdict() {
    let site = Site::installed();
    agrees(&site, site.intercept_helm("unset HELM_DRIVER HELM_MEMORY_DRIVER_DATA"), "", SERVED);
    agrees(&site, site.intercept_helm("export HELM_MEMORY_DRIVER_DATA=/dev/null"), "--install", "did not echo");
    let elsewhere = "KUBECONFIG=$NOCHANGE_SANDBOX/with-controllers";
    site.ok(&format!("{elsewhere} helm install web app --create-namespace"));
    let intercept = site.intercept_helm(&format!("export {elsewhere}"));
    agrees(&site, intercept, "", "does not show the release that the plugin read");
    site.run(&format!("{intercept} helm nochange check web app")).exits(2).says("another cluster");
}

#[test]
fn the_record_travels_through_a_pipe() {
    let site = Site::new();
    site.install("--set password=amber-otter-51");
    let intercept = site.intercept_helm("[[ $1 == upgrade ]] && { echo \"$@\"; env; grep -rs amber tmp; [[ -p $HELM_MEMORY_DRIVER_DATA ]] && echo piped; } >seen");
    site.ok(&format!("{intercept} helm nochange check web app; cat seen")).says("piped").hides("amber-otter-51");
}

#[test]
fn the_copy_starts_beside_the_render_only_where_the_record_or_a_change_foretells_it() {
    let site = generating(Site::new());
    site.install("");
    site.check("--debug").exits(0).says("the copy of the chart rendered beside the first");
    site.ok("helm upgrade web app --set password=amber-otter-51");
    site.check("--debug").exits(0).says(SERVED).does_not_say("the copy");
    site.check("--debug --set password=amber-otter-51").exits(0).does_not_say("the copy");
    site.check("--debug --set password=amber-otter-51,tag=3")
        .exits(2)
        .says("the copy of the chart rendered beside the first");
    site.template("widget", WIDGET);
    site.check("--debug").exits(2).says("the copy of the chart rendered beside the first");
}

#[test]
fn a_plain_change_spares_the_replay_of_a_time_and_the_time_alone_is_still_excused() {
    const REPLAY: &str = "rendered with results given back";
    let site = Site::new();
    site.template(
        "stamp",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: stamp}, data: {at: '{{ now | unixEpoch }}'}}",
    );
    site.ok("helm install web app; sleep 1");
    site.check("--debug").exits(0).says(REPLAY);
    site.edit("app/values.yaml", "info", "debug");
    site.check("--debug").exits(2).does_not_say(REPLAY);
}
