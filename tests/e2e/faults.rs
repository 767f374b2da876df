//! When something breaks, the end is the right verdict or a clear error, and never a skip.

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::servers::{Fault, Relay};
use crate::site::{Site, eventually};
use crate::templates::{WIDGET, drawn_secret};

fn check_through(site: &Site, relay: &Relay, flags: &str) -> crate::run::Run {
    site.run(&format!(
        "HELM_NOCHANGE_REQUEST_TIMEOUT=10s helm nochange check web app --kube-apiserver {} {flags}",
        relay.url
    ))
}

#[test]
fn a_live_object_that_cannot_be_read_is_doubt() {
    let (site, relay) = (Site::installed(), Relay::start());
    check_through(&site, &relay, "").exits(0);
    for (fault, words) in [
        (Fault::Stall, "no answer in 10 s"),
        (Fault::Cut, "cannot reach"),
        (Fault::Status(500), "answered 500"),
        (Fault::Status(200), "cannot be read"),
    ] {
        relay.spoil("/configmaps/app", fault);
        check_through(&site, &relay, "").exits(2).says("drift cannot be ruled out").says(words);
    }
}

#[test]
fn an_api_group_that_is_down_fails_no_other_read() {
    let (site, relay) = (Site::new(), Relay::start());
    site.template("widget", WIDGET);
    site.template("secret", &drawn_secret());
    site.install("");
    let password = site.secret("app", "password");
    for (fault, words) in [(Fault::Status(503), "answered 503"), (Fault::Stall, "no answer in 10 s")] {
        relay.spoil("/apis/tests.example/v1 ", fault);
        let report = check_through(&site, &relay, "-o json").exits(2).says(words).json();
        let doubts = report["findings"].as_array().unwrap().iter().filter(|finding| finding["rule"] == "unverified");
        assert_eq!(doubts.count(), 1, "{report}");
    }
    relay.spoil("/apis/tests.example/v1 ", Fault::Status(503));
    site.upgrade(&format!("--kube-apiserver {}", relay.url)).exits(1).says("Widget/knob could not be read");
    assert_eq!((site.secret("app", "password"), site.revision()), (password, 1));
}

#[test]
fn a_release_that_cannot_be_read_is_an_error() {
    let (site, relay) = (Site::installed(), Relay::start());
    for fault in [Fault::Stall, Fault::Cut, Fault::Status(401), Fault::Status(404), Fault::Status(500)] {
        relay.spoil("/secrets", fault);
        let run = check_through(&site, &relay, "--install").exits(1);
        run.says("cannot read the release web");
    }
}

#[test]
fn a_server_that_drops_every_connection_is_an_error() {
    let site = Site::installed();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = format!("--kube-apiserver https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    site.check(&flags).exits(1).says("cannot reach the API server");
    site.upgrade(&flags).exits(1).says("cannot check this");
}

#[test]
fn a_token_that_the_server_rejects_is_named_and_not_printed() {
    let site = Site::installed();
    site.check("--kube-token expired-token-5521")
        .exits(1)
        .says("does not accept the credentials")
        .hides("expired-token-5521");
}

#[test]
fn a_helm_that_is_missing_too_old_or_killed_is_named() {
    let site = Site::installed();
    site.run("HELM_NOCHANGE_HELM=absent-helm helm nochange upgrade web app").exits(1).says("cannot find Helm");
    for (behaviour, words) in [
        ("[[ $1 == version ]] && echo v3.12.3+g3a31588 && exit; exit 1", "Helm 3.12 is too old"),
        ("kill -KILL $$", "killed by signal 9"),
        ("helm \"$@\" | head -c 200; exit", "cannot read what Helm printed"),
        ("exec sleep 600", "gave no answer"),
    ] {
        let patience = if behaviour.contains("sleep") { "HELM_NOCHANGE_REQUEST_TIMEOUT=0.3s" } else { "" };
        let run =
            site.run(&format!("{patience} {} helm nochange check web app --no-drift", site.intercept_helm(behaviour)));
        run.exits(1).says(words);
    }
}

#[test]
fn a_check_that_fails_leads_to_the_upgrade() {
    let site = Site::installed();
    let intercept = site.intercept_helm("[[ $* == *--dry-run* ]] && kill -KILL $$");
    site.ok(&format!("{intercept} helm nochange upgrade web app")).says("cannot check this");
    assert_eq!(site.revision(), 2);
}

#[test]
fn lines_before_helms_json_are_passed_over() {
    let site = Site::installed();
    let intercept = site.intercept_helm("echo 'Pulled: app:1.0.0'; echo '{\"level\": \"info\"}'");
    site.ok(&format!("{intercept} helm nochange check web app")).says("identical");
}

#[test]
fn a_revision_that_appears_during_the_check_is_no_skip() {
    let site = Site::installed();
    // Helm renders against the first revision, and the plugin reads the second, or the other way round.
    let intercept = site.intercept_helm("helm \"$@\" | sed 's/\"version\":2,/\"version\":3,/'; exit");
    site.run(&format!("{intercept} helm nochange check web app")).exits(2).says("history changed");
}

/// Starts `script` as a terminal would, in a process group of its own.
fn start(site: &Site, script: &str) -> Child {
    site.command(script).process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn status(site: &Site) -> String {
    site.ok("helm history web --max 1 -o json").json()[0]["status"].as_str().unwrap().to_owned()
}

#[test]
fn a_second_upgrade_at_once_fails_as_in_helm_and_a_signal_reaches_the_first() {
    let site = Site::installed();
    let mut first = start(&site, "exec helm nochange upgrade web app --set tag=3 --wait");
    eventually("the upgrade is under way", || status(&site) == "pending-upgrade");
    site.check("--set tag=3").exits(1).says("in progress");
    site.upgrade("--set tag=3").exits(1).says("in progress").does_not_say("skipped");

    // To the outer Helm alone, as a CI runner sends it.
    kill_process(Pid::from_child(&first), Signal::TERM).unwrap();
    first.wait().unwrap();
    eventually("Helm has recorded the end", || status(&site) == "failed");
}

#[test]
fn ctrl_c_during_the_trace_upgrades_nothing_and_leaves_no_file() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.install("");
    let intercept = site.intercept_helm("[[ $* == *helm-nochange-*/chart* ]] && touch tracing && exec sleep 600");
    let mut upgrade =
        start(&site, &format!("{intercept} exec nochange/bin/helm-nochange upgrade web app -f <(echo {{}})"));
    eventually("the trace runs", || site.path("tracing").exists());
    assert!(!site.scratch_files().is_empty());

    kill_process_group(Pid::from_child(&upgrade), Signal::INT).unwrap();
    assert!(!upgrade.wait().unwrap().success());
    assert_eq!((site.scratch_files(), site.revision()), (vec![], 1));
}

#[test]
fn as_process_1_the_binary_ends_an_upgrade_cleanly() {
    let site = Site::installed();
    let in_container = "exec unshare --map-root-user --pid --fork nochange/bin/helm-nochange";
    let mut container = start(&site, &format!("{in_container} upgrade web app --set tag=3 --wait"));
    eventually("the upgrade is under way", || status(&site) == "pending-upgrade");
    site.ok(&format!("kill -TERM $(cat /proc/{0}/task/{0}/children)", container.id()));
    assert!(!container.wait().unwrap().success());
    assert_eq!(status(&site), "failed");
}

#[test]
fn after_a_killed_job_the_next_run_removes_its_files_and_says_how_to_free_the_release() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.install("");
    let password = site.secret("app", "password");
    let mut job = start(&site, "exec helm nochange upgrade web app --set tag=3 --wait");
    eventually("the upgrade is under way", || status(&site) == "pending-upgrade");
    let in_use = site.scratch_files();
    site.check("").exits(1);
    assert!(!in_use.is_empty() && site.scratch_files() == in_use);

    kill_process_group(Pid::from_child(&job), Signal::KILL).unwrap();
    job.wait().unwrap();
    let refusal = site.upgrade("--set tag=3").exits(1).says("revision 2 is pending-upgrade");
    assert_eq!(site.scratch_files(), [""; 0]);
    site.ok(refusal.stderr.split('`').find(|part| part.starts_with("helm rollback")).unwrap());
    site.upgrades("--set tag=3");
    assert_eq!(site.secret("app", "password"), password);
}
