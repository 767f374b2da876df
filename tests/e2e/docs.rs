//! The samples in the README and the manual are what the plugin prints.
//!
//! Each page's `console` blocks run in order, in a folder that holds the examples. They use Helm, helmfile and jq.
//!
//! - In a sample, `...` stands for any lines, or inside a line for any text.
//! - A command that starts with `eval` or `export` holds for the rest of its page.
//! - The comment `<!-- run: COMMAND -->` is a step that the reader need not see.
//! - The comment `<!-- file: NAME -->` writes the block below it into that file.

use std::fs;

use regex::Regex;

use crate::site::{CHECKOUT, Site};

fn pattern_of(sample: &str) -> Regex {
    let time = Regex::new(r"[0-9\\-]{12}T[0-9:]{8}Z").unwrap();
    let line = |line: &str| match line {
        "..." => "(?:.*\n)*".to_owned(),
        _ => time.replace(&regex::escape(line), r"\S+").replace("NAMESPACE", r"\S+").replace(r"\.\.\.", ".*") + "\n",
    };
    Regex::new(&format!("^{}$", sample.lines().map(line).collect::<String>())).unwrap()
}

/// Runs the samples of a page, and returns how many there were. It fails with all that are wrong.
fn check_page(path: &str) -> usize {
    let page = fs::read_to_string(format!("{CHECKOUT}/{path}")).unwrap();
    let steps = r"(?s)<!-- run: (.*?) -->|<!-- file: (.*?) -->\n```\w*\n(.*?)```|```console\n(.*?)```";
    let (steps, prompt) = (Regex::new(steps).unwrap(), Regex::new(r"(?m)^\$ ").unwrap());
    if !steps.is_match(&page) {
        return 0;
    }
    let (site, mut environment, mut checked, mut wrong) = (Site::new(), String::new(), 0, String::new());
    site.ok("cp -R \"$CHECKOUT/examples\" .; cp -R examples/web .");
    for step in steps.captures_iter(&page) {
        if let Some(hidden) = step.get(1) {
            site.ok(hidden.as_str());
        }
        if let Some(name) = step.get(2) {
            site.write(name.as_str(), &step[3]);
        }
        for sample in prompt.split(step.get(4).map_or("", |block| block.as_str())).skip(1) {
            let (command, expected) = sample.split_once('\n').unwrap();
            let run = site.run(&format!("{environment}exec 2>&1; {command}"));
            // Exit code 2 is a verdict.
            let may_end_so = matches!(run.code, Some(0 | 2)) || expected.contains("Error: ");
            if !pattern_of(expected).is_match(&run.stdout) || !may_end_so {
                wrong += &format!("In {path}, `{command}` ended with {:?} and printed:\n{}\n", run.code, run.stdout);
            }
            if command.starts_with("eval ") || command.starts_with("export ") {
                environment += &format!("{command}\n");
            }
            checked += 1;
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    checked
}

/// Checks each page of a folder, and returns how many samples each had.
fn check_folder(folder: &str) -> Vec<usize> {
    let names = fs::read_dir(format!("{CHECKOUT}/{folder}")).unwrap().map(|entry| entry.unwrap().file_name());
    let pages = names.map(|name| format!("{folder}/{}", name.display())).filter(|path| path.ends_with(".md"));
    // Each page has a thread, so that one that fails keeps no other from being checked.
    let threads = Vec::from_iter(pages.map(|path| std::thread::spawn(move || check_page(&path))));
    let results = Vec::from_iter(threads.into_iter().map(|thread| thread.join()));
    results.into_iter().map(|result| result.expect("a page is wrong")).collect()
}

#[test]
fn the_samples_in_the_readme_and_the_reference_are_real() {
    assert!(check_page("README.md") > 0);
    assert!(check_folder("docs").iter().sum::<usize>() > 0);
}

#[test]
fn each_how_to_works_as_it_is_written() {
    assert!(check_folder("docs/how-to").into_iter().min() > Some(0));
}

/// `scripts/picture.sh` runs this test so that it writes the picture.
#[test]
fn the_picture_in_the_readme_is_of_real_output() {
    let site = Site::new();
    site.ok("cp -R \"$CHECKOUT/examples/web\" .; helm install web ./web");
    site.bump("web");
    let command = "helm nochange check web ./web --set replicas=3";
    let printed = site.run(&format!("env -u NO_COLOR CLICOLOR_FORCE=1 {command}")).exits(2).stdout;
    let picture = anstyle_svg::Term::new().render_svg(&format!("\x1b[2m$\x1b[0m {command}\n{printed}"));
    let file = format!("{CHECKOUT}/docs/report.svg");
    if std::env::var_os("NOCHANGE_REDRAW").is_some() {
        fs::write(&file, &picture).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == picture,
        "run scripts/picture.sh, since the plugin prints:\n{printed}"
    );
}

/// With `NOCHANGE_REDRAW` set, this writes the comment into the page.
#[test]
fn the_comment_in_the_manual_is_real() {
    let site = Site::new();
    site.ok("cp -R \"$CHECKOUT/examples/web\" .; for name in api blog shop; do helm install $name ./web; done");
    site.bump("web");
    site.ok(r#"export HELM_NOCHANGE_REPORT=lines
        helm nochange check blog ./web
        helm nochange check api ./web --set logLevel=debug,sessionKey=Walrus4242 || (($? == 2))
        echo '{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {ports: [{port: 80}]}}' >web/templates/service.yaml
        helm nochange check shop ./web --set replicas=3 || (($? == 2))"#);
    let comment = site.ok("helm nochange report lines").stdout.replace(&site.namespace, "prod");
    let file = format!("{CHECKOUT}/docs/ci.md");
    let (page, place) = (fs::read_to_string(&file).unwrap(), Regex::new("(?s)<!-- comment -->.*<!-- end -->").unwrap());
    let redrawn = place.replace(&page, regex::NoExpand(&format!("<!-- comment -->\n\n{comment}\n<!-- end -->")));
    if std::env::var_os("NOCHANGE_REDRAW").is_some() {
        fs::write(&file, &*redrawn).unwrap();
    }
    assert!(fs::read_to_string(file).unwrap().contains(&comment), "the plugin prints:\n{comment}");
}
