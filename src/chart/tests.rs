//! What is logged. That the copy renders what the chart renders is shown with Helm, in the end-to-end tests.

use super::{Rewriter, may_draw};

const HELPERS: &str = r#"{{ define "hex" }}{{ range until . }}{{ randInt 0 16 | printf "%x" }}{{ end }}{{ end }}
{{ define "word" }}{{ randAlpha 9 }}{{ end }}{{ define "outside" }}{{ lookup "v1" "Secret" "a" "b" }}{{ randAlpha 9 }}{{ end }}"#;

/// The calls and steps that the template logs, in their order.
fn logged(template: &str) -> String {
    let files = [("web/templates/_a.tpl", HELPERS), ("web/templates/a.yaml", template)];
    let mut rewriter = Rewriter::new(&files.map(|(path, text)| (path.to_owned(), text.to_owned())));
    rewriter.file("web/templates/a.yaml", template);
    let sites = rewriter.calls.sites.iter().filter_map(|site| Some(format!("{}:{:?}", site.function, site.kind?)));
    sites.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_draw_widens_through_steps_whose_other_operands_are_literals() {
    for (template, expected) in [
        ("{{ randAlpha 9 | b64enc | quote }}", "randAlpha:Text"),
        ("{{ randAlpha .Values.length | lower | trunc 5 }}", "randAlpha:Text lower:Text trunc:Text"),
        (r#"{{ printf "%x" (randBytes 9 | b64dec) }}"#, "randBytes:Text printf:Text"),
        ("{{ randAlpha 9 | sha512sum }}", "randAlpha:Text sha512sum:Hash sha512sum:Text"),
        ("{{ print .Values.word (randAlpha 9) | sha512sum }}", "randAlpha:Text sha512sum:Hash"),
        ("{{ randAlpha 9 | trunc .Values.length }}", "randAlpha:Text"),
        ("{{ randAlpha 9 | shuffle }} {{ shuffle .Values.word }}", "randAlpha:Text shuffle:Text shuffle:Shuffle"),
        (r#"{{ include "hex" 32 }} {{ template "word" . }}"#, "include:Text include:Text"),
        (r#"{{ include "hex" .Values.length }} {{ include "outside" 1 }}"#, ""),
    ] {
        assert_eq!(logged(template), expected, "{template}");
    }
}

#[test]
fn only_a_formatted_time_that_was_not_moved_is_the_time_of_the_render() {
    for (template, expected) in [
        (r#"{{ now | date "2006" | quote }}"#, "now:Clock date:Time"),
        (r#"{{ dateInZone "2006" (now) "UTC" }}"#, "now:Clock dateInZone:Time"),
        ("{{ now }} {{ now | quote }}", "now:Clock toString:Time now:Clock toString:Time"),
        (r#"{{ now | dateModify "1h" | unixEpoch }}"#, "now:Clock unixEpoch:ShiftedTime"),
        ("{{ $time := now }}{{ now.Unix }}{{ now | date .Values.layout }}", "now:Clock now:Clock now:Clock"),
    ] {
        assert_eq!(logged(template), expected, "{template}");
    }
}

#[test]
fn look_alikes_are_no_calls() {
    for template in [
        "run: sha256sum now",
        "{{- /* {{ now }} randAlpha */ -}}",
        "{{ .Values.now }} {{ $uuidv4 }} {{ (dict).bcrypt }}",
        "{{ \"}} \\\" now\" }} {{ `{{ randAlpha 5 }}` }}",
        "{{ keys .Values.users | sortAlpha }}",
    ] {
        assert_eq!((logged(template), may_draw(template)), (String::new(), false), "{template}");
    }
    assert!(may_draw(r#"word: "{{ default \"\" (randAlpha 5) }}""#));
}
