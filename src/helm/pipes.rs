//! This module saves the inputs that can be read only once, such as `-f -` and `-f <(command)`.
//!
//! The plugin runs Helm several times. A second read would find such an input empty, and Helm would then reuse the
//! stored values.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, Result};

use super::line::{CommandLine, Flag};
use crate::interrupt;

/// The error for a temporary folder that could not be made. Nothing has been read at that point, so Helm could still
/// read the inputs itself.
#[derive(Debug, thiserror::Error)]
#[error("cannot make a temporary folder for a copy of the pipe: {0}")]
pub struct NoFolder(io::Error);

/// Copies each pipe that `line` names to a private file, and points the flag at that file. Returns standard input if
/// the line reads it.
pub fn buffer(line: &mut CommandLine) -> Result<Option<Arc<[u8]>>> {
    let mut reads_stdin = false;
    for flag in line.flags_mut() {
        let Some(value) = flag.value.clone() else { continue };
        let entries: Vec<&str> = match flag.name.as_str() {
            "values" | "set-file" => value.split(',').collect(),
            "ca-file" | "cert-file" | "key-file" | "keyring" => vec![&value],
            _ => continue,
        };
        let mut replaced = Vec::new();
        for entry in entries {
            let start = if flag.name == "set-file" { entry.find('=').map_or(0, |at| at + 1) } else { 0 };
            let path = entry[start..].trim_matches(['{', '}', '"']);
            reads_stdin |= path.trim() == "-";
            replaced.push(if is_read_once(path) {
                entry.replace(path, &copy_to_file(path)?)
            } else {
                entry.to_owned()
            });
        }
        if replaced.join(",") != value {
            *flag = Flag::with_value(&flag.name, &replaced.join(","));
        }
    }
    if !reads_stdin {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
    Ok(Some(bytes.into()))
}

/// Tells whether the path is a pipe, a device or an open file descriptor, which a second read may find empty.
fn is_read_once(path: &str) -> bool {
    let is_descriptor = ["/dev/fd/", "/dev/stdin", "/proc/self/fd/"].iter().any(|start| path.starts_with(start));
    Path::new(path).metadata().is_ok_and(|file| !file.is_dir() && (is_descriptor || !file.is_file()))
}

/// Reads the pipe into a private file, and returns that file's path.
fn copy_to_file(pipe: &str) -> Result<String> {
    let file = interrupt::scratch_folder().map_err(NoFolder)?.join("input");
    fs::write(&file, fs::read(pipe).with_context(|| format!("cannot read {pipe}"))?)?;
    Ok(file.to_string_lossy().into_owned())
}
