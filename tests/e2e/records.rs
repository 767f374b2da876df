//! Reaching the very release that Helm would, and records that are not what they should be.

use std::io::Write;

use base64::prelude::*;
use serde_json::json;

use crate::site::Site;

#[test]
fn the_configmap_driver_is_read() {
    let site = Site::new();
    site.ok("export HELM_DRIVER=configmap; helm install web app; helm nochange check web app").says("identical");
    site.run("HELM_DRIVER=configmap helm nochange check web app --set tag=3").exits(2);
    site.check("--install").exits(2).says("not installed");
}

#[test]
fn every_way_to_name_the_cluster_is_followed() {
    let site = Site::installed();
    let setting = |path: &str| site.ok(&format!("kubectl config view --raw -o 'jsonpath={{{path}}}'")).stdout;
    let [server, authority, token] = ["..server", "..certificate-authority", ".users[0].user.token"].map(setting);
    let authority = site.path("..").join(authority);
    let authority = authority.display();
    site.write("no-cluster", "{apiVersion: v1, kind: Config}");
    site.write(
        "two-contexts",
        &json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "wrong",
            "clusters": [{"name": "c", "cluster": {"server": server, "certificate-authority": authority.to_string()}}],
            "users": [{"name": "right", "user": {"token": token}}, {"name": "wrong", "user": {"token": "stale"}}],
            "contexts": [
                {"name": "wrong", "context": {"cluster": "c", "user": "wrong", "namespace": site.namespace}},
                {"name": "right", "context": {"cluster": "c", "user": "right", "namespace": site.namespace}},
            ],
        })
        .to_string(),
    );
    let direct =
        format!("--kubeconfig no-cluster -n {} --kube-apiserver {server} --kube-token {token}", site.namespace);

    // The log shows that the plugin's own client got there, and not Helm on its behalf.
    let intercept = site.intercept_helm("echo \"$1\" >>calls");
    for flags in [
        "--kubeconfig two-contexts --kube-context right".to_owned(),
        format!("--kubeconfig two-contexts --kube-token {token}"),
        format!("{direct} --kube-ca-file {authority}"),
        format!("{direct} --kube-ca-file {authority} --kube-tls-server-name kubernetes"),
        format!("{direct} --kube-insecure-skip-tls-verify=true"),
        format!("-n{} --kube-as-user someone --kube-as-group system:masters", site.namespace),
    ] {
        let check = format!("unset HELM_NAMESPACE; {intercept} helm nochange check web app {flags}");
        site.ok(&format!("export HELM_NOCHANGE_QUICK=false; {check}")).says("identical");
        site.ok(&format!("unset HELM_NAMESPACE; helm nochange check web app {flags}")).says("identical");
    }
    assert_eq!(site.read("calls"), "upgrade\n".repeat(6));
    site.check("--kubeconfig two-contexts").exits(1).says("does not accept the credentials").hides("stale");
    site.check("-n default").exits(1);
}

/// The client knows no such driver. Helm is made to use its default, as no SQL server is at hand.
#[test]
fn helm_reads_the_records_where_the_client_cannot() {
    let site = Site::new();
    let intercept = site.intercept_helm("echo \"$1\" >>calls; unset HELM_DRIVER");
    let through_helm = format!("HELM_DRIVER=sql {intercept} nochange/bin/helm-nochange");
    site.run(&format!("{through_helm} check web app --install")).exits(2).says("not installed");

    site.install("");
    site.bump("app");
    site.adds(0, &format!("{through_helm} upgrade web app"));
    site.adds(1, &format!("{through_helm} upgrade web app --set tag=3"));
    site.ok(&format!("{through_helm} history web")).says("No upgrade was needless");
    assert!(site.read("calls").contains("status"));
}

fn overwrite_record(site: &Site, packed: &[u8]) {
    site.write("patch.json", &json!({"stringData": {"release": BASE64_STANDARD.encode(packed)}}).to_string());
    site.ok("kubectl patch secret sh.helm.release.v1.web.v1 --patch-file patch.json");
}

#[test]
fn a_cut_corrupt_or_inflating_record_is_an_error() {
    let site = Site::installed();
    let whole = site.live("secret/sh.helm.release.v1.web.v1", ".data.release");
    let whole = BASE64_STANDARD.decode(BASE64_STANDARD.decode(whole).unwrap()).unwrap();
    let mut bomb = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    bomb.write_all(&vec![b' '; 129 << 20]).unwrap();

    for (packed, problem) in [
        (&whole[..whole.len() / 2], "does not unpack"),
        (br#"{"name": ["tiny-otter-33"]}"#, "not a release in JSON"),
        (&bomb.finish().unwrap(), "past the limit of 128 MiB"),
    ] {
        overwrite_record(&site, packed);
        site.check("--install").exits(1).says("sh.helm.release.v1.web.v1").says(problem).hides("tiny-otter-33");
    }
}
