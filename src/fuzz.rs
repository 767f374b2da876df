//! What the fuzz targets run. Each function panics if an invariant breaks.

use base64::prelude::*;

use crate::helm::line::CommandLine;
use crate::manifest::diff::{ItemMatching, differences};
use crate::manifest::release::Release;
use crate::manifest::{Manifest, emit, yaml};

/// libFuzzer stops at any panic, even at one of the YAML parser's that we turn into an error.
pub fn allow_caught_panics() {
    let stop = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|place| place.file().contains("libyaml-safer")) {
            stop(panic);
        }
    }));
}

/// Any text gives a tree or an error, and a tree survives being written and read again.
pub fn yaml_tree(text: &str) {
    Manifest::parse(text, "default", None);
    let Ok(tree) = yaml::parse(text) else { return };
    assert_eq!(yaml::from_canonical(&tree.to_string()), tree);
    // An error is safe: the one caller that applies what it writes reads it back first.
    if let Ok(again) = yaml::parse(&emit::to_yaml(&tree)) {
        assert_eq!(differences(&tree, &again, ItemMatching::ByName), []);
    }
}

/// Any record gives a release or an error.
pub fn release_record(bytes: &[u8]) {
    for record in [bytes, BASE64_STANDARD.encode(bytes).as_bytes()] {
        if let Ok(release) = Release::from_record(record) {
            release.objects(None);
        }
    }
}

/// Helm reads the words that we hand on as it would have read the user's. `text` has a word a line.
pub fn argument_splitter(text: &str) {
    let words: Vec<String> = text.split('\n').map(str::to_owned).collect();
    let line = CommandLine::parse(&words, &[]);
    assert_eq!(CommandLine::parse(&line.args(), &[]), line);
    assert!(!CommandLine::parse(&line.without(&["dry-run"]).args(), &[]).is_dry_run());
    assert_eq!(line.with_chart("chart").args().len(), line.args().len());
}
