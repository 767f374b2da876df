//! This module has the functions that the fuzz targets run. Each of them panics if an invariant breaks.

use base64::prelude::*;

use crate::helm::line::CommandLine;
use crate::manifest::diff::{ItemMatching, differences};
use crate::manifest::release::Release;
use crate::manifest::{Manifest, emit, yaml};

/// Keeps libFuzzer from stopping at a panic of the YAML parser, which the plugin catches and turns into an error. By
/// default libFuzzer stops at any panic.
pub fn allow_caught_panics() {
    let fuzzer_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|place| place.file().contains("libyaml-safer")) {
            fuzzer_hook(panic);
        }
    }));
}

/// Checks that any text gives a tree or an error, and that a tree survives being written and read again.
pub fn yaml_tree(text: &str) {
    Manifest::parse(text, "default", None);
    let Ok(tree) = yaml::parse(text) else { return };
    assert_eq!(yaml::from_canonical(&tree.to_string()), tree);
    // A failure to parse the written YAML is safe, since the one caller that applies such YAML reads it back first.
    if let Ok(again) = yaml::parse(&emit::to_yaml(&tree)) {
        assert_eq!(differences(&tree, &again, ItemMatching::ByName), []);
    }
}

/// Checks that any bytes, read as a release record, give a release or an error.
pub fn release_record(bytes: &[u8]) {
    for record in [bytes, BASE64_STANDARD.encode(bytes).as_bytes()] {
        if let Ok(release) = Release::from_record(record) {
            release.objects(None);
        }
    }
}

/// Checks that Helm reads the words that the plugin hands on as it would have read the user's. `text` has one word on
/// each line.
pub fn argument_splitter(text: &str) {
    let words: Vec<String> = text.split('\n').map(str::to_owned).collect();
    let line = CommandLine::parse(&words, &[]);
    assert_eq!(CommandLine::parse(&line.args(), &[]), line);
    assert!(!CommandLine::parse(&line.without(&["dry-run"]).args(), &[]).is_dry_run());
    assert_eq!(line.with_chart("chart").args().len(), line.args().len());
}
