//! The plugin's `diff` beside helm-diff, over the same changes. It fails for a difference that the manual does not list.

mod cases;

use std::path::Path;

use anyhow::{Result, ensure};
use lazy_regex::regex;
use serde_json::Value;

use crate::tools::{Helm, succeed, table};

const MANUAL: &str = include_str!("../../../docs/helmfile.md");
/// The words on standard error that scripts look for.
const SIGNALS: [&str; 3] = ["release: not found", "Release was not present in Helm.", "identified at least one change"];

/// What a script can see of a run.
#[derive(PartialEq)]
struct Observed {
    code: Option<i32>,
    signals: Vec<&'static str>,
    stdout: String,
}

pub fn measure(helm_diff: &Path) -> Result<()> {
    let (ours, theirs) = (Helm::with_plugins()?, Helm::with_helm_diff(helm_diff)?);
    succeed(&mut ours.command("helm nochange shim install"))?;
    succeed(ours.command("cp -R").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/contract")).arg("chart"))?;
    let namespace = format!("contract-{}", std::process::id());
    let shell = |helm: &Helm, script: &str| {
        let mut command = helm.command("bash -ec");
        command.arg(script).current_dir(ours.folder()).env("HELM_NAMESPACE", &namespace).env("DIFF", "helm diff");
        // With no order in its folder, this post-renderer changes nothing.
        command.env("POST_RENDERER", helm.post_renderer("plant")?.join(" "));
        anyhow::Ok(command)
    };
    let (mut same, mut listed, mut faults) = (0, 0, 0);
    for stage in cases::stages() {
        succeed(&mut shell(&theirs, stage.setup)?)?;
        for case in stage.cases {
            let observe = |helm| anyhow::Ok(Observed::of(&case.command, shell(helm, &case.command)?.output()?));
            let (our, their) = (observe(&ours)?, observe(&theirs)?);
            match case.differs_by {
                None if our == their => same += 1,
                Some(topic) if our != their && MANUAL.contains(&format!("| {topic} |")) => listed += 1,
                _ => {
                    faults += 1;
                    eprintln!("{}, which the manual lists under {:?}:", case.command, case.differs_by);
                    eprintln!("{}", similar::TextDiff::from_lines(their.text(), our.text()).unified_diff());
                }
            }
        }
    }
    let counts = [("the same", same), ("different, as the manual lists", listed), ("otherwise", faults)];
    table(&["Result", "Command lines"], counts.map(|(name, count)| vec![name.to_owned(), count.to_string()]));
    ensure!(faults == 0, "the programs differ otherwise than docs/helmfile.md says");
    Ok(())
}

impl Observed {
    /// Leaves out the differences that the manual lists for every run: the length of a secret, the plugin's own lines,
    /// the spelling of an object, and the view of the fields under `dyff`, of which only the presence is compared.
    fn of(command: &str, output: std::process::Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let stdout = regex!(r"'?([-+]{8}|REDACTED) # \([0-9]+ bytes\)'?").replace_all(&stdout, "$1");
        // Both programs name the same colours, with other escape sequences.
        let stdout = stdout.replace("\x1b[0;", "\x1b[").replace("\x1b[0m", "\x1b[39m");
        let own_lines = regex!(r"(?m)^(nochange|warning): .*\n(  (kubectl|helm) .*\n)*");
        let stdout = match serde_json::from_str::<Value>(&stdout) {
            Ok(json) if command.contains("structured") => format!("{json:#}\n"),
            _ if command.contains("dyff") => format!("has output: {}\n", !stdout.trim().is_empty()),
            _ => without_spelling(&own_lines.replace_all(&stdout, "")),
        };
        let signals = SIGNALS.into_iter().filter(|words| stderr.contains(words)).collect();
        Self { code: output.status.code(), signals, stdout }
    }

    fn text(&self) -> String {
        format!("exit code {:?}, with {:?}\n{}", self.code, self.signals, self.stdout)
    }
}

/// Returns the output with the lines of each object sorted, and without their quotes and the empty ones. Headers keep
/// their places, and the formats that show no object stay as they are.
fn without_spelling(output: &str) -> String {
    if !output.contains(" has ") {
        return output.to_owned();
    }
    let lines = output.lines().filter(|line| !matches!(line.trim_end(), "" | "+" | "-"));
    // The dash of a list's item is on the item's first key, and so it depends on the order of the keys.
    let without_dash = |line| regex!("^([ +-] +)- ").replace(line, "$1  ");
    let mut lines = Vec::from_iter(lines.map(|line| without_dash(line).replace('"', "") + "\n"));
    let is_of_an_object = |line: &String| line.starts_with([' ', '+', '-', '.']);
    for object in lines.chunk_by_mut(|one, other| is_of_an_object(one) && is_of_an_object(other)) {
        object.sort();
    }
    lines.concat()
}
