//! This module reads the text files that the user names.

use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

/// The size limit for a manifest or a report file that the user names.
pub const MAX_INPUT_BYTES: u64 = 256 << 20;

/// Returns the text of a file that the user names, or of standard input for `-`.
pub fn read_input(path: &Path) -> Result<String> {
    if path == Path::new("-") {
        read_text(std::io::stdin(), MAX_INPUT_BYTES)
    } else {
        read_text(fs::File::open(path)?, MAX_INPUT_BYTES)
    }
}

/// Reads a file that a person saved, in UTF-8 or with the byte order mark of UTF-16, and turns every line ending into
/// `\n`. Fails if it has more than `limit` bytes.
pub fn read_text(file: impl Read, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "it is larger than the limit of {} MiB", limit >> 20);
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "it is not UTF-8 or UTF-16 text");
    Ok(lazy_regex::regex!("\r\n?").replace_all(&text, "\n").into_owned())
}
