//! Undoing what Helm 4 does to text on its way to a post-renderer: a block scalar that ends a file
//! loses its last line break, and a folded one gains some.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sha2::Digest;

use super::edit::Edit;
use crate::manifest::{Id, Manifest, Path, each_string};

/// The lengths of each rendered text's lines, under a digest of its place and its other characters.
/// It goes to disk, so it holds none of the text.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LineBreaks(HashMap<String, Vec<usize>>);

impl LineBreaks {
    pub fn of(rendered: &Manifest) -> Self {
        let mut lengths = HashMap::new();
        for object in rendered.objects.iter().filter(|object| object.canonical.contains("\\n")) {
            each_string(&mut Path::default(), &object.tree(), &mut |path, text| {
                if text.contains('\n') {
                    lengths.insert(key(&object.id, path, text), text.split('\n').map(str::len).collect());
                }
            });
        }
        Self(lengths)
    }

    /// The edits that give each text of `arrived` the line breaks that it was rendered with.
    pub fn edits(&self, arrived: &Manifest) -> Vec<Edit> {
        let mut edits = Vec::new();
        for object in &arrived.objects {
            each_string(&mut Path::default(), &object.tree(), &mut |path, text| {
                let Some(lengths) = self.0.get(&key(&object.id, path, text)) else { return };
                let mut rest = text.replace('\n', "");
                let lines = lengths.iter().map(|length| rest.drain(..length).collect::<String>());
                let rendered = lines.collect::<Vec<_>>().join("\n");
                edits.extend((rendered != text).then(|| Edit::new(object, path.clone(), text.into(), rendered.into())));
            });
        }
        edits
    }
}

fn key(id: &Id, path: &Path, text: &str) -> String {
    hex::encode(sha2::Sha256::digest(format!("{id:?}\n{path}\n{}", text.replace('\n', ""))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verdict::tests::widget;

    #[test]
    fn only_line_breaks_are_put_back() {
        let manifest = |text: &str| Manifest::parse(&widget(&format!("{{a: [\"{text}\"]}}")), "prod", None);
        let rendered = LineBreaks::of(&manifest(r"é\nb\n"));
        for (arrived, restored) in [(r"é\nb", true), (r"é\n\nb\n", true), (r"é\nb\n", false), (r"é\nc", false)] {
            let edits = rendered.edits(&manifest(arrived));
            assert_eq!(
                Vec::from_iter(edits.iter().map(|edit| &edit.replacement)),
                Vec::from_iter(restored.then_some("é\nb\n"))
            );
        }
    }
}
