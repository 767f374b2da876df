//! The rules file, in the commands that need a cluster.

use crate::site::Site;
use crate::templates::RANDOM_RESTART;

#[test]
fn the_rule_that_explain_prints_can_be_pasted_and_serves_every_command() {
    let site = Site::new();
    site.annotate_pods(RANDOM_RESTART);
    site.ok("helm install web app; helm upgrade web app");
    site.explain("| sed -n '/^ *ignore:/,/path:/p' >rules; mv rules .nochange.yaml");

    site.skips("").says("fields that you ignore: .nochange.yaml:2");
    site.ok("helm nochange diff upgrade web app --detailed-exitcode").prints("");
    site.ok("helm nochange history web").says("1 of 1 upgrade was needless");
    site.run("helm nochange lint app").hides("rollme");
    site.check("--set tag=3").exits(2).hides("annotations.rollme:");
}

#[test]
fn explain_names_the_rules_that_matched_nothing() {
    let site = Site::installed();
    site.bump("app");
    site.write("mine.yaml", "ignore:\n  - path: metadata.labels\n  - path: spec.absent\n");
    let run = site.explain("--rules mine.yaml").says("mine.yaml:3 matched nothing");
    assert_eq!((run.stdout + &run.stderr).matches("matched nothing").count(), 1);
}

#[test]
fn a_release_named_under_always_is_never_skipped() {
    let site = Site::installed();
    site.write(".nochange.yaml", "always:\n  - release: backup-*\n");
    site.skips("");
    site.write(".nochange.yaml", "always:\n  - release: w*\n");
    site.upgrades("").says("never skipped, by .nochange.yaml:2");
    site.run("helm nochange diff upgrade web app --detailed-exitcode").exits(2);
}

#[test]
fn a_broken_rules_file_stops_the_upgrade() {
    let site = Site::installed();
    site.write(".nochange.yaml", "ignore:\n  - paht: spec\n");
    site.upgrade("--set tag=3").exits(1).says("unknown field `paht`").says("line 2");
    assert_eq!(site.revision(), 1);
}
