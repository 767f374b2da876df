//! This module reads and writes the stream that Helm 4 exchanges with a post-renderer. In that stream an annotation
//! names each document's template file, and Helm removes the annotation again afterwards.

use lazy_regex::regex;

use super::{Document, DocumentText, Manifest, documents, emit, yaml};

/// Returns the stream's manifest as Helm will store it, with each annotation turned into the document's source. A
/// stream from Helm 3 has no such annotations, and is read as it is.
pub fn parse(stream: &str, namespace: &str) -> Manifest {
    let unmarked = |text: DocumentText<'_>| {
        without_annotation(text.body).unwrap_or_else(|| (text.source.into(), text.body.into()))
    };
    let texts: Vec<(String, String)> = documents(stream).map(unmarked).collect();
    Manifest::from_documents(
        texts.iter().map(|(source, body)| DocumentText { source, body, ..DocumentText::default() }),
        namespace,
        None,
    )
}

/// Returns a document with the annotation that Helm 4 expects back from a post-renderer. Returns `None` if the document
/// holds no object, so that it is left out. A document that cannot be parsed is returned as it is.
pub fn annotated(document: &Document) -> Option<String> {
    let Ok(mut tree) = yaml::parse(&document.text) else { return Some(document.text.to_string()) };
    let metadata = tree.as_object_mut()?.entry("metadata").or_insert(serde_json::Value::Null);
    metadata["annotations"]["postrenderer.helm.sh/postrender-filename"] = (*document.source).into();
    let comments: String = document.text.split_inclusive('\n').take_while(|line| line.starts_with('#')).collect();
    Some(comments + &emit::to_document(&tree))
}

/// Returns the template file that the annotation names, and the document without the annotation. Returns `None` if it
/// has none. Helm puts the name in quotes, but a document that was edited may have it without them.
fn without_annotation(body: &str) -> Option<(String, String)> {
    let in_block =
        regex!(r#"(?m)^( +annotations:\n)?( +)postrenderer\.helm\.sh/postrender-filename: ["']?(.*?)["']?(?:\n|\z)"#);
    let Some(found) = in_block.captures(body) else {
        let found = regex!(r"postrenderer\.helm\.sh/postrender-filename: '([^']*)'").captures(body)?;
        return Some((found[1].into(), body.replacen(&found[0], "", 1)));
    };
    let (before, after) = (&body[..found.get_match().start()], &body[found.get_match().end()..]);
    // If the match includes the `annotations:` line, that line is put back only if another annotation follows.
    let has_more_annotations = after.starts_with(&found[2]);
    let header = if has_more_annotations { found.get(1).map_or("", |line| line.as_str()) } else { "" };
    Some((found[3].into(), [before, header, after].concat()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn the_annotation_becomes_the_source() {
        let mark = "postrenderer.helm.sh/postrender-filename: 'web/templates/a.yaml'";
        for (metadata, expected) in [
            (format!("\n  name: a\n  annotations:\n    {mark}\n"), json!(null)),
            (format!("\n  annotations:\n    b: c\n    {mark}\n  name: a\n"), json!({"b": "c"})),
            (format!("\n  annotations:\n    {}\n    z: c\n  name: a\n", mark.replace('\'', "")), json!({"z": "c"})),
            (format!(" {{name: a, annotations: {{b: c, {mark}}}}}\n"), json!({"b": "c"})),
        ] {
            let manifest = super::parse(&format!("apiVersion: v1\nkind: Secret\nmetadata:{metadata}"), "prod");
            let object = &manifest.objects[0];
            assert_eq!(
                (&*object.source, &object.tree()["metadata"]["annotations"]),
                ("web/templates/a.yaml", &expected)
            );
        }
    }
}
