//! After Helm's automatic rollback the old image runs, and what the upgrade kept or carried is as it was.

use crate::site::{IS_HELM_4, Site};
use crate::templates::{AUTOSCALER, ROTATE, ROTATED, SCALE_TO_20, drawn_secret};

/// No pod ever becomes ready here, so the wait fails.
fn failing_upgrade(site: &Site) -> crate::run::Run {
    let flag = if *IS_HELM_4 { "--rollback-on-failure" } else { "--atomic" };
    site.upgrade(&format!("--set tag=bad {flag} --timeout 2s")).exits(1)
}

fn installed() -> Site {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.template("autoscaler", AUTOSCALER);
    site.install("");
    site
}

#[test]
fn a_rotated_password_and_an_autoscalers_replicas_outlast_the_rollback() {
    let site = installed();
    site.ok(&format!("{ROTATE}; {SCALE_TO_20}"));
    let run = failing_upgrade(&site).says("patched Secret/app data.password back").hides(ROTATED);
    assert_eq!(
        run.says("patched Deployment/app spec.replicas back").stderr.contains("finished the rollback"),
        *IS_HELM_4
    );
    let deployment = || site.live("deployment/app", ".spec.replicas} {.spec.template.spec.containers[0].image");
    assert_eq!(
        (deployment().as_str(), site.secret("app", "password").as_str()),
        ("20 example.test/app:2.0.0", ROTATED)
    );

    site.upgrades("--set tag=3");
    assert_eq!((deployment().as_str(), site.secret("app", "password").as_str()), ("20 example.test/app:3", ROTATED));
}

#[test]
fn a_rollback_that_loses_nothing_is_left_alone() {
    let site = installed();
    let password = site.secret("app", "password");
    failing_upgrade(&site).does_not_say("patched").does_not_say("finished the rollback");
    assert_eq!((site.secret("app", "password"), site.revision()), (password, 3));
}
