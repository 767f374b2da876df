//! Undoing what Helm 4 does to text on its way to a post-renderer: a block scalar that ends a file
//! loses its last line break, and a folded one gains some.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::Digest;

use crate::manifest::{Id, Manifest, Path, Step};

/// The lengths of each rendered text's lines, under a digest of its place and its other characters.
/// It goes to disk, so it holds none of the text.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LineBreaks(HashMap<String, Vec<usize>>);

impl LineBreaks {
    pub fn of(rendered: &Manifest) -> Self {
        let mut lengths = HashMap::new();
        for object in rendered.objects.iter().filter(|object| object.canonical.contains("\\n")) {
            each_text(&mut Path::default(), &mut object.tree(), &mut |path, text| {
                if text.contains('\n') {
                    lengths.insert(key(&object.id, path, text), text.split('\n').map(str::len).collect());
                }
            });
        }
        Self(lengths)
    }

    pub fn restore(&self, id: &Id, object: &mut Value) {
        each_text(&mut Path::default(), object, &mut |path, text| {
            if let Some(lengths) = self.0.get(&key(id, path, text)) {
                let mut rest = text.replace('\n', "");
                let mut lines: Vec<String> =
                    lengths.iter().rev().map(|length| rest.split_off(rest.len() - length)).collect();
                lines.reverse();
                *text = lines.join("\n");
            }
        });
    }
}

fn key(id: &Id, path: &Path, text: &str) -> String {
    hex::encode(sha2::Sha256::digest(format!("{id:?}\n{path}\n{}", text.replace('\n', ""))))
}

fn each_text(path: &mut Path, value: &mut Value, visit: &mut impl FnMut(&Path, &mut String)) {
    match value {
        Value::String(text) => visit(path, text),
        Value::Object(map) => {
            for (key, child) in map {
                path.within(Step::Key(key.as_str().into()), |path| each_text(path, child, visit));
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                path.within(Step::item(index, None), |path| each_text(path, item, visit));
            }
        }
        _ => {}
    }
}
