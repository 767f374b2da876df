use base64::prelude::*;

use super::{Function, Trace};
use crate::manifest::Path;
use crate::verdict::tests::facts::{bcrypt_of, marked, secret, sha256, traced_sha256, upgrade};
use crate::verdict::tests::{CONFIG, joined, widget};

fn trace_of(printed: &str) -> Trace {
    upgrade("", &widget("first")).traced(&widget(&format!("'{printed}'"))).trace.unwrap()
}

#[test]
fn marks_go_and_leave_what_the_chart_would_have_printed() {
    let encoded = |text: &str| BASE64_STANDARD.encode(text);
    let inner = traced_sha256("inner");
    for (printed, expected, inputs) in [
        ("plain".to_owned(), "plain".to_owned(), vec![]),
        (traced_sha256("a?/b"), sha256("a?/b"), vec!["a?/b".to_owned()]),
        (
            format!("{}-{}", traced_sha256("a"), traced_sha256("b")),
            format!("{}-{}", sha256("a"), sha256("b")),
            vec!["a".into(), "b".into()],
        ),
        (encoded(&encoded(&inner)), encoded(&encoded(&sha256("inner"))), vec!["inner".into()]),
        // The chart hashed a mark in base64, so the digest that it printed is not the true one.
        (traced_sha256(&encoded(&inner)), sha256(&encoded(&sha256("inner"))), vec![encoded(&sha256("inner"))]),
        (encoded("a long text with no mark in it"), encoded("a long text with no mark in it"), vec![]),
    ] {
        let trace = trace_of(&printed);
        assert_eq!(trace.second_tree(0).unwrap()["spec"], expected);
        let marks = trace.marks_at(0, &Path::of(&["spec"]));
        assert_eq!(Vec::from_iter(marks.into_iter().map(|mark| mark.input)), inputs);
    }
}

#[test]
fn passwords_are_the_inputs_of_salted_hashes_alone() {
    let hash = bcrypt_of("pale-ferret", 1);
    let trace = trace_of(&format!("{} {}", marked(Function::Htpasswd, "pale-ferret", &hash), traced_sha256("text")));
    assert_eq!(trace.password_of(&hash), Some("pale-ferret"));
    assert_eq!(trace.password_of("short"), None);
    assert_eq!(Vec::from_iter(trace.passwords()), ["pale-ferret"]);
}

#[test]
fn objects_are_found_by_their_position_in_the_true_render() {
    let [one, other, renamed] = ["one", "other", "renamed"].map(|name| secret(name, &[("a", name)]));
    let facts = upgrade("", &joined(&[&one, CONFIG, &other])).traced(&joined(&[&other, &renamed, &one]));
    let trace = facts.trace.unwrap();
    assert_eq!([0, 1, 2].map(|at| trace.second(at).map(|object| &*object.id.name)), [Some("one"), None, Some("other")]);
}
