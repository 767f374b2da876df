//! `post-render` on its own, as a plain program that is given a render.

use crate::keep::generating;
use crate::pin::generated;
use crate::run::Run;
use crate::servers::{Fault, Relay};
use crate::site::Site;
use crate::templates::*;

const PROGRAM: &str =
    "env -i nochange/bin/helm-nochange post-render --release web -n $HELM_NAMESPACE --kubeconfig $KUBECONFIG";
const CHECKSUM_RULE: &str = "{path: '**.checksum/secret'}";

fn installed(templates: &[(&str, &str)], rules: &str) -> Site {
    let site = generating(Site::new());
    templates.iter().for_each(|(name, text)| site.template(name, text));
    site.write(".nochange.yaml", &format!("keep: [{rules}]"));
    site.install("");
    site
}

/// Renders, post-renders and applies, so that the cluster shows what came out.
fn apply(site: &Site, flags: &str) -> Run {
    site.ok(&format!(
        "helm template web app --no-hooks {flags} >render; {PROGRAM} --report report <render >out; {PROGRAM} <render 2>/dev/null | cmp - out
         kubectl apply --server-side --force-conflicts -f out >/dev/null"
    ))
}

fn checksum(site: &Site) -> String {
    site.live("deployment/app", "..annotations.checksum/secret")
}

#[test]
fn with_no_release_or_no_rule_the_stream_is_passed_on() {
    let site = generating(Site::new());
    let passes = format!("helm template web app >render; {PROGRAM} <render | cmp - render");
    site.ok(&passes);
    site.install("");
    site.ok(&passes);
}

#[test]
fn one_named_field_keeps_all_that_belongs_with_it_and_nothing_else() {
    let site = installed(&[("tls", CHAIN)], "{name: tls, path: 'data[\"tls.key\"]'}");
    let [password, chain @ ..] = generated(&site);
    apply(&site, "").says("keeps Secret/trust").hides(&password);
    let [other, same @ ..] = generated(&site);
    assert_eq!((password == other, same), (false, chain.clone()));
    crate::schema::validate("report", &site.ok("cat report").json()).unwrap();

    apply(&site, "--set host=other.test").says("other hosts");
    site.ok(CHAIN_VERIFIES);
    assert_ne!(site.secret("trust", "ca.crt"), chain[2]);
}

#[test]
fn a_kept_password_reaches_urls_hashes_and_new_objects() {
    let shared = r#"{{- $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata: {name: shared}
stringData:
  password: {{ $password }}
  url: db://app:{{ $password }}@{{ .Values.level }}/app
  own: db://app:{{ randAlphaNum 16 }}@{{ .Values.host | default "db" }}/app
  digest: {{ sha256sum $password | quote }}
  hash: {{ bcrypt $password | quote }}
{{- if .Values.backup }}
---
{apiVersion: v1, kind: Secret, metadata: {name: backup}, data: {password: {{ b64enc $password }} }}
{{- end }}
"#;
    let site = installed(&[("shared", shared)], "{name: shared, path: data.password}, {name: shared, path: data.own}");
    let values = || ["password", "url", "own", "digest", "hash"].map(|key| site.secret("shared", key));
    let deployed = values();
    apply(&site, "--set level=db-primary,backup=true");
    assert_eq!(values(), deployed.clone().map(|value| value.replace("@info", "@db-primary")));
    assert_eq!(site.secret("backup", "password"), deployed[0]);
    // With no chart, nothing tells a new host from one more drawn value.
    site.run(&format!("helm template web app --set host=other | {PROGRAM}")).exits(1).says("data.own").prints("");
}

#[test]
fn a_named_checksum_follows_the_data_and_is_the_same_for_each_render() {
    let site = installed(&[], &format!("{{kind: Secret, path: data}}, {CHECKSUM_RULE}"));
    let deployed = checksum(&site);
    apply(&site, "--set replicas=3");
    assert_eq!(checksum(&site), deployed);
    let moved =
        [(); 2].map(|()| (apply(&site, "--set level=debug").says("checksum of ConfigMap/app"), checksum(&site)).1);
    assert!(moved[0] != deployed && moved[0] == moved[1]);
}

#[test]
fn a_value_is_copied_as_the_cluster_has_it_unless_it_was_given_or_a_hook_shares_it() {
    let site = installed(&[], "{kind: Secret, path: data}");
    site.ok("helm upgrade web app --set password=Vq7nLx2RtB9wKd4HsZ6mVq7n");
    apply(&site, "").says("renews Secret/app");
    site.ok("helm uninstall web; helm install web app");
    site.ok(r#"kubectl patch secret app -p '{"stringData": {"password": "Vq7nLx2RtB9wKd4HsZ6mVq7n"}}'"#);
    apply(&site, "");
    assert_eq!(site.secret("app", "password"), "Vq7nLx2RtB9wKd4HsZ6mVq7n");

    let hook = "{{ $p := randAlphaNum 20 }}{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {p: {{ $p }} }}\n---\n\
                {apiVersion: v1, kind: Secret, metadata: {name: b, annotations: {helm.sh/hook: pre-upgrade}}, stringData: {p: {{ $p }} }}";
    apply(&installed(&[("hook", hook)], "{name: a, path: data}"), "").says("the hook Secret/b holds it");
}

#[test]
fn it_fails_if_it_cannot_read_the_release_or_a_live_value() {
    let (site, relay) = (installed(&[], "{kind: Secret, path: data}"), Relay::start());
    for requests in ["labelSelector", "/secrets/app"] {
        relay.spoil(requests, Fault::Status(403));
        site.run(&format!("helm template web app | {PROGRAM} --kube-apiserver {}", relay.url))
            .exits(1)
            .says("cannot read")
            .prints("");
    }
    site.run(&format!("{PROGRAM} --report -")).exits(1).says("needs a file");
}

#[test]
fn a_rule_that_names_a_file_is_refused() {
    let file = "{apiVersion: v1, kind: Secret, metadata: {name: file}, stringData: {conf: \"tls={{ .Values.level }}\\nkey={{ randAlpha 20 }}\"}}";
    let site = installed(&[("file", file)], "{name: file, path: data}");
    site.run(&format!("helm template web app --set level=required | {PROGRAM}"))
        .exits(1)
        .says("nochange pin")
        .prints("");
}

#[test]
fn it_takes_no_cluster_from_its_surroundings() {
    let site = installed(&[], "{kind: Secret, path: data}");
    site.ok("helm template web app >render; mkdir .kube; cp $KUBECONFIG .kube/config; cp $KUBECONFIG two; touch empty");
    site.ok("command kubectl --kubeconfig two config set-context other --cluster sandbox --user admin");
    let run = |flags: &str| {
        site.run(&format!(
            "HOME=$PWD HELM_KUBECONTEXT=admin nochange/bin/helm-nochange post-render --release web {flags} <render"
        ))
    };
    for (flags, cause) in [
        ("", "neither --kubeconfig nor --kube-apiserver"),
        ("--kubeconfig two", "2 contexts"),
        ("--kubeconfig two --kube-context ''", "2 contexts"),
        ("--kubeconfig absent", "absent"),
        ("--kubeconfig empty", "names no cluster"),
    ] {
        run(flags).exits(1).says(cause).prints("");
    }
    let relay = Relay::start();
    for flags in [
        "--kubeconfig '~/.kube/config'",
        "--kubeconfig two --kube-context other",
        &format!("--kube-apiserver {}", relay.url),
    ] {
        run(flags).exits(0).says(&site.live("secret/app", ".data.password"));
    }
}

#[test]
fn with_no_record_a_named_field_is_copied_from_the_live_object() {
    let site = installed(&[], "{kind: Secret, path: data}");
    let password = site.secret("app", "password");
    site.ok("kubectl delete secret -l owner=helm");
    apply(&site, "");
    assert_eq!(site.secret("app", "password"), password);
}

#[test]
fn a_rule_on_a_line_of_settings_undoes_none_of_them() {
    let line = secret(r#"printf "bytes=%v key=%s" (.Values.bytes | default 16) (randAlphaNum 20)"#);
    let site = Site::new();
    site.template("secret", &line);
    site.write(".nochange.yaml", "keep: [{kind: Secret, path: data.password}]");
    site.install("");
    let deployed = site.secret("app", "password");
    apply(&site, "--set tag=3");
    assert_eq!(site.secret("app", "password"), deployed);
    site.run(&format!("helm template web app --set bytes=32 | {PROGRAM}")).exits(1).says("holds settings");
}

#[test]
fn with_no_record_it_claims_to_keep_only_what_a_rule_names() {
    let site = Site::new();
    site.template("secret", &(drawn_secret() + "  user: YXBw\n"));
    site.write(".nochange.yaml", "keep: [{kind: Secret, path: data.password}]");
    site.ok("helm template web app | kubectl apply -f -");
    let said = site.ok(&format!("helm template web app | {PROGRAM} >out")).stderr;
    assert_eq!(said.trim(), "nochange: keeps Secret/app data.password");
}
