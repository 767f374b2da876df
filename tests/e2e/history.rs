//! `history`, from the stored records alone.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::site::Site;
use crate::templates::{CONFIG_CHECKSUM, RANDOM_RESTART};

fn verdicts(site: &Site) -> Vec<String> {
    let history = site.ok("helm nochange history web -o json").json();
    history["revisions"].as_array().unwrap().iter().map(|row| row["verdict"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn failed_rolled_back_and_pruned_revisions_each_get_a_verdict() {
    let site = Site::new();
    site.annotate_pods(CONFIG_CHECKSUM);
    site.install("");
    site.ok("helm upgrade web app");
    site.bump("app");
    site.run("helm upgrade web app; helm upgrade web app --set tag=3 --wait --timeout 1s").exits(1);
    site.ok("helm rollback web 3");
    assert_eq!(verdicts(&site), ["install", "identical", "spurious", "real", "real"]);
    site.ok("helm nochange history web").says("2 of 4 upgrades were needless").says("rollback to 3").says("failed");

    site.ok("kubectl delete secret sh.helm.release.v1.web.v{1,3}");
    assert_eq!(verdicts(&site), ["unknown", "unknown", "real"]);
    site.run("helm nochange history other").exits(1).says("there is no release other");
}

#[test]
fn a_field_that_moves_in_every_revision_is_named() {
    let site = Site::new();
    site.annotate_pods(RANDOM_RESTART);
    site.ok("for tag in 1 1 2; do helm upgrade --install web app --set tag=$tag; done");
    let history = site.ok("helm nochange history web -o json").json();
    assert_eq!(
        history["recurring"],
        json!([{"object": "Deployment/app", "path": "spec.template.metadata.annotations.rollme"}])
    );
}

#[test]
fn five_hundred_revisions_are_read_in_the_order_of_their_numbers() {
    let site = Site::new();
    let mut release = site.ok("helm install web app -o json").json();
    release["chart"]["templates"] = Value::Null;
    let records = (2..=500).map(|revision| {
        release["version"] = revision.into();
        let labels = json!({"owner": "helm", "name": "web", "version": revision.to_string()});
        json!({
            "apiVersion": "v1", "kind": "Secret", "stringData": {"release": BASE64_STANDARD.encode(release.to_string())},
            "metadata": {"name": format!("sh.helm.release.v1.web.v{revision}"), "labels": labels},
        })
    });
    site.write(
        "records.json",
        &json!({"apiVersion": "v1", "kind": "List", "items": records.collect::<Vec<_>>()}).to_string(),
    );
    site.ok("kubectl create --validate=false -f records.json");
    site.ok("helm nochange history web").says("499 of 499 upgrades were needless");
}
