//! This program in Helm's place: it takes `diff` and `upgrade`, and hands all else to the real Helm.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::helm;
use crate::helm::line::CommandLine;

/// A script named `helm` that calls the wrapper cannot be told from Helm, so loops are cut by depth.
const MAX_DEPTH: u32 = 4;

/// The wrapper is a link to this program, and may itself be linked to under any name.
pub fn is_called_as_helm(program: &OsStr) -> bool {
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with("helm-nochange") || name.ends_with("-wrapper")
}

/// Returns only if the command is ours to run.
pub fn pass_on_unless_ours(args: &[OsString]) -> Result<()> {
    ensure!(
        helm::nesting() < MAX_DEPTH,
        "the `helm` on PATH leads back to the wrapper; set HELM_NOCHANGE_HELM to the real Helm"
    );
    let words: Vec<String> = args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
    let mut line = CommandLine::parse(&words, &[]);
    let asks_for_help = line.is_on("help");
    match line.take_first_name().as_deref() {
        Some("diff" | "post-render") => Ok(()),
        Some("upgrade") if !asks_for_help => Ok(()),
        _ => {
            let program = helm::find_program()?;
            Err(helm::command(&program).args(args).exec()).with_context(|| format!("cannot run {}", program.display()))
        }
    }
}
