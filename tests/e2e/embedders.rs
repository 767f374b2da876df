//! The real Terraform provider and the real Ansible module, with the configurations in `examples`.

use std::env;

use crate::keep::generating;
use crate::pin::generated;
use crate::run::Run;
use crate::site::{IS_HELM_4, Site};
use crate::templates::{CHAIN, CONFIG_CHECKSUM};

fn site() -> Site {
    let site = generating(Site::with_controllers());
    site.template("tls", CHAIN);
    site.write("app/values.yaml", "{tag: '2', level: info, tls: {certificate: '', key: '', authority: ''}}");
    site.ok("cp -R \"$CHECKOUT\"/examples/{terraform,ansible} .");
    let rules =
        "[{kind: Secret, path: data}, {kind: Deployment, path: spec.template.metadata.annotations.checksum/secret}]";
    site.write("terraform/nochange.yaml", &format!("keep: {rules}"));
    site
}

/// The provider has its own Helm inside, so the Helm on PATH makes no difference to these.
fn initialised(variables: &str) -> Site {
    let site = site();
    let tools = env::var("NOCHANGE_EMBEDDERS").unwrap();
    site.ok(&format!(
        r#"platform=$(tofu version -json | jq -r .platform)
        for found in 3.1.2:{tools} 2.17.0:{tools}/../provider-2; do
          folder=mirror/registry.opentofu.org/hashicorp/helm/${{found%%:*}}/$platform; mkdir -p $folder
          ln -s "$(find ${{found#*:}} -name 'terraform-provider-helm*' -type f -perm -100 | head -1)" $folder/terraform-provider-helm
        done
        cat >terraform/terraform.tfvars <<END
kubeconfig = "$KUBECONFIG"
kube_context = "admin"
namespace = "$HELM_NAMESPACE"
chart = "$PWD/app"
{variables}
END"#
    ));
    tofu(&site, "init -plugin-dir=../mirror").exits(0);
    site
}

fn tofu(site: &Site, words: &str) -> Run {
    site.run(&format!(
        "PATH=$PWD/nochange/bin:$PATH; cd terraform; env -u HELM_NAMESPACE -u KUBECONFIG tofu {words} -no-color"
    ))
}

fn state(site: &Site) -> ([String; 4], usize) {
    (generated(site), site.rollouts("deployment/app"))
}

#[test]
fn terraform_leaves_the_password_the_certificate_and_the_pods_alone() {
    let site = initialised("");
    tofu(&site, "apply -auto-approve").exits(0);
    let deployed = state(&site);
    tofu(&site, "apply -auto-approve -var replicas=3").exits(0);
    assert_eq!((site.revision(), state(&site)), (2, deployed.clone()));
    site.bump("app");
    tofu(&site, "apply -auto-approve -var replicas=3").exits(0);
    assert_eq!((site.revision(), state(&site)), (3, deployed.clone()));
    site.ok("tail -1 terraform/nochange.jsonl").says("\"held\":[\"Deployment/app\"]").hides(&deployed.0[0]);

    tofu(&site, "apply -auto-approve -var replicas=4 -var compare_manifests=true").exits(0);
    tofu(&site, "plan -detailed-exitcode -var replicas=4 -var compare_manifests=true").exits(0);
    assert_eq!((site.live("deployment/app", ".spec.replicas").as_str(), state(&site)), ("4", deployed));
}

#[test]
fn terraform_needs_no_post_renderer_with_the_values_from_pin() {
    let site = initialised("nochange = null");
    tofu(&site, "apply -auto-approve").exits(0);
    let first = generated(&site);
    site.ok("helm nochange pin web app --to terraform/pins.yaml");
    let pinned = "-var 'values_files=[\"pins.yaml\"]' -var compare_manifests=true";
    tofu(&site, &format!("apply -auto-approve {pinned}")).exits(0);
    let settled = state(&site);
    tofu(&site, &format!("apply -auto-approve {pinned} -var replicas=3")).exits(0);
    tofu(&site, &format!("plan -detailed-exitcode {pinned} -var replicas=3")).exits(0);
    assert_eq!(state(&site), (first, settled.1));
    tofu(&site, "apply -auto-approve -var compare_manifests=true").exits(1).says("inconsistent");
}

#[test]
fn terraform_fails_and_rotates_nothing_if_the_post_renderer_cannot_reach_the_cluster() {
    let site = initialised("");
    tofu(&site, "apply -auto-approve").exits(0);
    let deployed = state(&site);
    site.edit("terraform/main.tf", "\"--rules\",", "\"--kube-apiserver\", \"https://127.0.0.1:1\", \"--rules\",");
    tofu(&site, "apply -auto-approve -var replicas=3").exits(1).says("post");
    assert_eq!((site.revision(), state(&site)), (1, deployed));
}

/// The shell points at staging, which has a release of the same name. Production stores its records in ConfigMaps.
#[test]
fn the_printed_block_follows_the_provider_to_its_cluster_and_driver_in_both_versions() {
    for version in [3, 2] {
        let (site, assign) = (initialised(""), if version == 3 { "= " } else { "" });
        let staging = "KUBECONFIG=$NOCHANGE_SANDBOX/kubeconfig";
        let printed = site.ok(&format!("export {staging}; helm install web app --create-namespace >&2; helm nochange pin web app --for terraform -o json")).json();
        let parts: Vec<&str> = printed["snippets"][0]["text"].as_str().unwrap().split("\n\n").collect();
        let [provider, release] = [parts[1], parts[2]].map(|part| part.replacen("= {", &format!("{assign}{{"), 1));
        site.write("terraform/.nochange.yaml", parts[0]);
        site.write(
            "terraform/main.tf",
            &format!(
                r#"terraform {{
                 required_providers {{ helm = {{ source = "hashicorp/helm", version = "~> {version}.0" }} }}
               }}
               variable "kubeconfig" {{}}
               variable "kube_context" {{}}
               variable "namespace" {{}}
               variable "chart" {{}}
               variable "replicas" {{ default = 2 }}
               provider "helm" {{
                 helm_driver = "configmap"
                 {provider}
               }}
               resource "helm_release" "web" {{
                 name = "web"
                 namespace = var.namespace
                 chart = var.chart
                 values = [yamlencode({{ replicas = var.replicas }})]
                 wait = false
                 {release}
               }}"#
            ),
        );
        site.ok(&format!(
            "cp $KUBECONFIG production; export {staging} HOME=$PWD PATH=$PWD/nochange/bin:$PATH; cd terraform
             tofu init -upgrade -plugin-dir=../mirror; tofu apply -auto-approve -var 'kubeconfig=~/production'"
        ));
        let deployed = state(&site);
        site.ok(&format!("{staging} kubectl get secret app -o yaml")).hides(&site.live("secret/app", ".data.password"));
        site.ok(&format!(
            "export {staging} HOME=$PWD PATH=$PWD/nochange/bin:$PATH; cd terraform
             tofu apply -auto-approve -var 'kubeconfig=~/production' -var replicas=3"
        ));
        assert_eq!((site.live("deployment/app", ".spec.replicas").as_str(), state(&site)), ("3", deployed));
    }
}

#[test]
fn ansible_reports_only_real_changes_and_keeps_the_generated_values() {
    let site = site();
    site.annotate_pods(CONFIG_CHECKSUM);
    site.ok("helm nochange shim install");
    let renderer = if *IS_HELM_4 {
        site.ok("helm plugin install ./ansible");
        "renderer=web-post-renderer"
    } else {
        ""
    };
    let play = |variables: &str| {
        let variables = format!(
            "kubeconfig=$KUBECONFIG kube_context=admin release_namespace=$HELM_NAMESPACE chart=$PWD/app ansible_python_interpreter=$NOCHANGE_EMBEDDERS/bin/python {renderer} {variables}"
        );
        site.run(&format!("PATH=$PWD/nochange/bin:$PATH ANSIBLE_HOME=$PWD/home ANSIBLE_REMOTE_TMP=$PWD/home ansible-playbook ansible/playbook.yaml -e \"{variables}\" 2>&1 | cat"))
    };
    play("").exits(0).says("changed=1");
    let deployed = state(&site);
    play("").exits(0).says("changed=0");
    site.bump("app");
    play("").exits(0).says("changed=0");
    play("replicas=3").exits(0).says("changed=1");
    assert_eq!((site.revision(), state(&site)), (2, deployed));
}
