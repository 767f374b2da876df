//! The samples in the README and the manual are what the plugin prints.
//!
//! Each page's `console` blocks run in order, in a folder that holds the examples. A line `...` stands
//! for any lines, and a comment `<!-- run: COMMAND -->` is a step that the reader need not see.

use std::fs;

use regex::Regex;

use crate::site::{CHECKOUT, Site};

fn pattern_of(sample: &str) -> Regex {
    let time = Regex::new(r"[0-9\\-]{12}T[0-9:]{8}Z").unwrap();
    let line = |line: &str| match line {
        "..." => "(?:.*\n)*".to_owned(),
        _ => time.replace(&regex::escape(line), r"\S+").replace("NAMESPACE", r"\S+") + "\n",
    };
    Regex::new(&format!("^{}$", sample.lines().map(line).collect::<String>())).unwrap()
}

fn check_page(page: &str) -> usize {
    let steps = Regex::new(r"(?s)<!-- run: (.*?) -->|```console\n(.*?)```").unwrap();
    let prompt = Regex::new(r"(?m)^\$ ").unwrap();
    if !steps.is_match(page) {
        return 0;
    }
    let (site, mut checked) = (Site::new(), 0);
    site.ok("cp -R \"$CHECKOUT/examples\" .; cp -R examples/web .");
    for step in steps.captures_iter(page) {
        step.get(1).map(|hidden| site.ok(hidden.as_str()));
        for sample in prompt.split(step.get(2).map_or("", |block| block.as_str())).skip(1) {
            let (command, expected) = sample.split_once('\n').unwrap();
            let printed = site.run(&format!("{command} 2>&1")).stdout;
            assert!(pattern_of(expected).is_match(&printed), "`{command}` printed:\n{printed}");
            checked += 1;
        }
    }
    checked
}

#[test]
fn samples_of_output_are_real() {
    let manual = fs::read_dir(format!("{CHECKOUT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = manual.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    assert!(check_page(&fs::read_to_string(format!("{CHECKOUT}/README.md")).unwrap()) > 0);
    assert!(pages.map(|path| check_page(&fs::read_to_string(path).unwrap())).sum::<usize>() > 0);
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
