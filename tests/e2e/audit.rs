//! `history` on regenerated values, and over many releases.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::keep::generating;
use crate::site::Site;
use crate::templates::{CHAIN, drawn_secret};

#[test]
fn upgrades_that_only_drew_values_anew_are_counted_apart() {
    let site = generating(Site::new());
    site.template("tls", CHAIN);
    site.install("");
    site.ok("helm upgrade web app; helm upgrade web app; helm upgrade web app --set replicas=3; helm rollback web 3
             for password in Vq7nLx2RtB9wKd4HsZ6mVq7n Hb3sYe7KdW1nB9u5RcJ0fA6g; do helm upgrade web app --set password=$password; done");
    site.edit("app/templates/tls.yaml", "365", "366");
    site.ok("helm upgrade web app");
    let history = site.ok("helm nochange history web -o json").json();
    let probable: Vec<_> = history["revisions"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["probablyNeedless"] == true)
        .map(|row| row["revision"].clone())
        .collect();
    assert_eq!(probable, [2, 3]);
    assert_eq!([&history["unchanged"], &history["probablyNeedless"], &history["needlessRestarts"]], [0, 2, 2]);
    assert!(history["revisions"][3]["cause"].as_str().unwrap().starts_with("Deployment/app spec.replicas"));
    site.ok("helm nochange history web").says("real (probably needless)").says("Secret/app data.password");
}

#[test]
fn each_release_gets_a_row_with_the_worst_first() {
    let site = generating(Site::new());
    let mut release = site.ok("helm install web app -o json").json();
    site.ok("helm upgrade web app");
    release["chart"]["templates"] = Value::Null;
    // More records than fit on one page of the list.
    let records = (0..30).flat_map(|at| (1..=10).map(move |revision| (format!("quiet-{at}"), revision))).map(
        |(name, revision)| {
            (release["name"], release["version"]) = (name.clone().into(), revision.into());
            let stored = if name == "quiet-7" { "broken".into() } else { BASE64_STANDARD.encode(release.to_string()) };
            let labels = json!({"owner": "helm", "name": name, "version": revision.to_string()});
            let metadata = json!({"name": format!("sh.helm.release.v1.{name}.v{revision}"), "labels": labels});
            json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"release": stored}, "metadata": metadata})
        },
    );
    site.write(
        "records.json",
        &json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(records)}).to_string(),
    );
    site.ok("kubectl create --validate=false -f records.json");

    let rows = site.ok("helm nochange history -o json").json()["releases"].as_array().unwrap().clone();
    assert_eq!(
        (rows.len(), &rows[0]["release"], &rows[0]["field"]["path"]),
        (31, &json!("web"), &json!("data.password"))
    );
    assert_eq!(rows.iter().filter(|row| row["unchanged"] == 9).count(), 29);
    assert!(rows[30]["error"].as_str().unwrap().contains("cannot read the release record"));
    site.ok("helm nochange history -o markdown").says("| web |").says("upgrade with");
}

#[test]
fn all_namespaces_are_read_only_when_asked() {
    // This cluster holds fewer releases of other tests.
    let (one, other) = (Site::with_controllers(), Site::with_controllers());
    other.install("");
    one.ok("helm nochange history").says("in 0 releases");
    one.ok("helm nochange history -A --report report").says(&other.namespace);
    one.ok("cat report").says("\"releases\"");
}

#[test]
fn the_harm_inside_real_upgrades_is_counted() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.install("");
    for flags in ["level=debug", "level=warn", "password=Vq7nLx2RtB9wKd4HsZ6mVq7n,tag=3"] {
        site.bump("app");
        site.ok(&format!("helm upgrade web app --set {flags}"));
    }
    let row = site.ok("helm nochange history -o json").json()["releases"][0].clone();
    assert_eq!(["unchanged", "replacedCredentials", "needlessRestarts"].map(|key| &row[key]), [0, 2, 2]);
    assert_eq!(row["field"]["path"], "data.password");
    site.ok("helm nochange history web")
        .says("replaced 2 generated credentials: Secret/app data.password")
        .says("2 needless restarts");
}
