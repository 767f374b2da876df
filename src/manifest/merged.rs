//! The stream that Helm 4 gives a post-renderer. An annotation names each document's template there, and Helm takes
//! it away again afterwards.

use lazy_regex::regex;

use super::{Document, DocumentText, Manifest, documents, emit, yaml};

/// The stream as Helm will store it. One from Helm 3 is read as it is.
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

/// A document as Helm takes it back. One that holds nothing is left out.
pub fn annotated(document: &Document) -> Option<String> {
    let Ok(mut tree) = yaml::parse(&document.text) else { return Some(document.text.to_string()) };
    let metadata = tree.as_object_mut()?.entry("metadata").or_insert(serde_json::Value::Null);
    metadata["annotations"]["postrenderer.helm.sh/postrender-filename"] = (*document.source).into();
    let comments: String = document.text.split_inclusive('\n').take_while(|line| line.starts_with('#')).collect();
    Some(comments + &emit::to_document(&tree))
}

/// The template's name, and the rest of the document. Helm quotes the name, and a document that was edited may not.
fn without_annotation(body: &str) -> Option<(String, String)> {
    let in_block =
        regex!(r#"(?m)^( +annotations:\n)?( +)postrenderer\.helm\.sh/postrender-filename: ["']?(.*?)["']?(?:\n|\z)"#);
    let Some(found) = in_block.captures(body) else {
        let found = regex!(r"postrenderer\.helm\.sh/postrender-filename: '([^']*)'").captures(body)?;
        return Some((found[1].into(), body.replacen(&found[0], "", 1)));
    };
    let (before, after) = (&body[..found.get_match().start()], &body[found.get_match().end()..]);
    let key = found.get(1).filter(|_| after.starts_with(&found[2])).map_or("", |key| key.as_str());
    Some((found[3].into(), [before, key, after].concat()))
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
