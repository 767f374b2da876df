//! This module teaches the masker the secrets among a command's inputs, since Helm's errors and a chart's own can quote
//! them.

use std::fs;

use lazy_regex::regex;
use serde_json::Value;

use crate::cluster;
use crate::helm::line::{CommandLine, SET_FLAGS};
use crate::helm::{Helm, values};
use crate::manifest::{documents, walk, yaml};
use crate::mask::{Age, Masker, names_a_secret};
use crate::settings::Settings;

/// Teaches the masker the secrets that give access to the cluster: the token, and those in the kubeconfig files.
pub fn teach_connection(masker: &mut Masker, settings: &Settings) {
    let token = cluster::token_file(settings).and_then(|file| fs::read_to_string(file).ok());
    for token in token.as_deref().into_iter().chain(settings.get("kube-token")) {
        masker.add(token.as_bytes(), Age::Old);
    }
    // Each kubeconfig is read as text and not as YAML, since Helm quotes a file that it cannot parse.
    for text in cluster::kubeconfig_files(settings).into_iter().filter_map(|file| fs::read_to_string(file).ok()) {
        masker.learn_text(&text, Age::Old);
    }
}

/// Teaches the masker the secrets on Helm's command line, and in the files of `--values` and `--set-file`.
///
/// This reads those files, so `line` must already name copies in place of its pipes. `stdin` is the content of the file
/// `-`.
pub fn teach_line(masker: &mut Masker, line: &CommandLine, stdin: &[u8]) {
    let read = |file: &str| if file.trim() == "-" { Some(stdin.to_vec()) } else { fs::read(file).ok() };
    let text_of = |file: &str| read(file).map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned());
    line.args().iter().for_each(|word| masker.learn_text(word, Age::New));
    line.values(&["password"]).for_each(|password| masker.add(password.as_bytes(), Age::New));
    for argument in line.values(&SET_FLAGS) {
        for part in argument.split(',').chain([argument]) {
            let value = part.split_once('=').map_or(part, |(_, value)| value);
            // A parser's message can leave out the punctuation that it stumbled over.
            masker.add_for_errors(value);
            masker.add_for_errors(value.trim_matches(|c: char| c.is_ascii_punctuation()));
        }
    }
    for (key, file) in
        line.values(&["set-file"]).flat_map(|files| files.split(',')).filter_map(|entry| entry.split_once('='))
    {
        let text = text_of(file).unwrap_or_default();
        text.lines().chain([text.as_str()]).for_each(|part| masker.add_for_errors(part.trim()));
        masker.learn_text(&text, Age::New);
        if names_a_secret(key) {
            masker.add(text.as_bytes(), Age::New);
        }
    }
    for text in line.values(&["values"]).flat_map(|files| files.split(',')).filter_map(text_of) {
        for document in documents(&text) {
            match yaml::parse(document.body) {
                Ok(values) => teach_values(masker, &values),
                Err(_) => masker.learn_text(document.body, Age::New),
            }
        }
    }
}

/// Teaches the masker the secrets among the default values of the chart that `line` names. A dry run shows those
/// values, so this is needed only after a render by `helm template`.
pub fn teach_defaults(masker: &mut Masker, helm: &Helm, line: &CommandLine, age: Age) {
    if let Ok(defaults) = values::defaults(helm, line) {
        masker.learn(&defaults.into(), age);
    }
}

/// Teaches the masker the secrets in one document of a values file.
fn teach_values(masker: &mut Masker, values: &Value) {
    masker.learn(values, Age::New);
    // Under any name, a long word with letters and digits may be a credential. Hosts and versions have dots.
    let may_be_credential = |text: &&str| {
        regex!(r"^[^\s./]{8,}$").is_match(text) && regex!("[0-9]").is_match(text) && regex!("[A-Za-z]").is_match(text)
    };
    walk("", values, &mut |_, value| {
        if let Some(text) = value.as_str().filter(may_be_credential) {
            masker.add_for_errors(text);
        }
    });
}
