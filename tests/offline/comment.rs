//! `report`, on lines that the plugin itself wrote.

use serde_json::Value;

use crate::files::as_saved_text;
use crate::{Folder, OLD};

fn line(flags: &str, new: &str) -> Value {
    Folder::with(&[("old", OLD.as_bytes()), ("new", new.as_bytes())])
        .run(&format!("compare old new --report - {flags}"))
        .json()
}

fn real(release: &str) -> Value {
    let mut line = line("", &OLD.replace("2.4.0", "2.5.0"));
    (line["release"], line["namespace"], line["deployedRevision"]) = (release.into(), "prod".into(), 1.into());
    line
}

fn comment(lines: &[u8]) -> crate::run::Run {
    Folder::with(&[("lines", lines)]).run("report lines")
}

#[test]
fn a_saved_file_gives_the_same_comment_and_a_broken_one_is_refused() {
    let lines = format!("{}\n\n{}\n", real("web"), line("", OLD));
    let clean = comment(lines.as_bytes())
        .exits(0)
        .says("1 real, 1 unchanged")
        .says("| prod/web | real | Deployment/web |")
        .says("installed: false");
    as_saved_text(&lines).iter().for_each(|saved| drop(comment(saved).prints(&clean.stdout)));
    comment(&lines.as_bytes()[..lines.len() - 9]).exits(1).says("line 3");
    comment(lines.replace("\"schemaVersion\":1", "\"schemaVersion\":2").as_bytes()).exits(1).says("schemaVersion");
    comment(b"").exits(0).says("no release was checked");
}

#[test]
fn a_long_comment_fits_with_the_most_pressing_first_and_says_what_it_left_out() {
    let plain = real("");
    for (releases, left_out) in [(300, "the details of"), (3000, "the rows of")] {
        let mut lines = vec![plain.clone(); releases];
        lines.iter_mut().enumerate().for_each(|(at, line)| line["release"] = format!("wéb-{at}").into());
        lines[releases - 1]["replaced"] = serde_json::json!([{"object": "Secret/db", "path": "data.password"}]);
        let run = comment(lines.iter().map(|line| format!("{line}\n")).collect::<String>().as_bytes())
            .exits(0)
            .says(left_out);
        assert!((60_000..=65_536).contains(&run.stdout.len()), "{}", run.stdout.len());
        assert!(run.stdout.lines().nth(4).unwrap().contains("Secret/db"));
        assert_eq!(run.stdout.matches("<details>").count(), run.stdout.matches("</details>").count());
    }
}

#[test]
fn a_users_text_stays_text_and_shown_secrets_stay_out() {
    let mut odd = real("</summary><b>|@all");
    odd["error"] = "one\n\n# two </details> @all".into();
    let run = comment(odd.to_string().as_bytes()).exits(0).hides("<b>").hides("@all").hides("\n# two");
    assert_eq!(run.stdout.matches("</details>").count(), 1);

    let shown = line("--show-secrets", &OLD.replace("2.4.0", "amber-otter-51")).to_string();
    comment(shown.as_bytes()).exits(0).says("image").hides("amber-otter-51");
    Folder::with(&[("lines", shown.as_bytes())]).run("report lines --show-secrets").says("amber-otter-51");
}
