//! The stream that Helm 4 gives a post-renderer. An annotation names each document's template there, and Helm takes
//! it away again afterwards.

use lazy_regex::regex;

use super::{Manifest, Text, documents};

/// The stream as Helm will store it. One from Helm 3 is read as it is.
pub fn parse(stream: &str, namespace: &str) -> Manifest {
    let in_block = regex!(r"(?m)^(?: +annotations:\n)? +postrenderer\.helm\.sh/postrender-filename: '(.*)'(?:\n|\z)");
    let in_flow = regex!(r"postrenderer\.helm\.sh/postrender-filename: '([^']*)'");
    let unmarked = |text: Text<'_>| {
        let found = in_block.captures(text.body).or_else(|| in_flow.captures(text.body));
        match found {
            Some(found) => (found[1].to_owned(), text.body.replacen(&found[0], "", 1)),
            None => (text.source.to_owned(), text.body.to_owned()),
        }
    };
    let texts: Vec<(String, String)> = documents(stream).map(unmarked).collect();
    Manifest::from_documents(
        texts.iter().map(|(source, body)| Text { source, body, ..Text::default() }),
        namespace,
        None,
    )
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
