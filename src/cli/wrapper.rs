//! This module lets the program run in Helm's place, as "the wrapper" that helmfile calls. The wrapper runs `diff`,
//! `upgrade` and `post-render` itself, and hands every other command to the real Helm.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::helm;
use crate::helm::line::CommandLine;

/// How deeply runs of this program may be nested. A script named `helm` that calls the wrapper cannot be told from
/// Helm, so such a loop is cut by its depth.
const MAX_DEPTH: u32 = 4;

/// Tells whether the program was started as the wrapper, going by the name that it was called with. The wrapper is a
/// link to this program, and may itself be linked to under any name.
pub fn is_called_as_helm(program: &OsStr) -> bool {
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with("helm-nochange") || name.ends_with("-wrapper")
}

/// Replaces this process with the real Helm, unless the command is the plugin's to run. So it returns `Ok` only for the
/// plugin's commands.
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
