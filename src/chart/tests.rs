//! These tests check which calls are logged, and what the rewriter writes. They do not run Helm. The end-to-end tests
//! show with Helm that the rewritten chart renders what the original renders.

use super::{Rewriter, bytes, lex, may_generate, skeleton, without_log};

const HELPERS: &str = r#"{{ define "hex" }}{{ range until . }}{{ randInt 0 16 | printf "%x" }}{{ end }}{{ end }}
{{ define "word" }}{{ randAlpha 9 }}{{ end }}{{ define "outside" }}{{ lookup "v1" "Secret" "a" "b" }}{{ randAlpha 9 }}{{ end }}"#;

/// Returns the calls and steps that the template logs, in their order, each as `function:kind`.
fn logged(template: &str) -> String {
    let files = [("web/templates/_a.tpl", HELPERS), ("web/templates/a.yaml", template)];
    let mut rewriter = Rewriter::new(&files.map(|(path, text)| (path.to_owned(), text.to_owned())));
    rewriter.file("web/templates/a.yaml", template);
    let sites = rewriter.calls.sites.iter().filter_map(|site| Some(format!("{}:{:?}", site.function, site.kind?)));
    sites.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_random_value_widens_through_steps_whose_other_operands_are_literals() {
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
        assert_eq!((logged(template), may_generate(template)), (String::new(), false), "{template}");
    }
    assert!(may_generate(r#"word: "{{ default \"\" (randAlpha 5) }}""#));
}

/// Returns the rewritten form of a partial, with the actions that begin a template shortened to `BEGIN`.
fn rewritten(template: &str) -> String {
    rewritten_at("web/templates/_b.tpl", template).unwrap_or_else(|| template.to_owned())
}

fn rewritten_at(path: &str, template: &str) -> Option<String> {
    let files = [("web/templates/_a.tpl", HELPERS), (path, template)];
    let mut rewriter = Rewriter::new(&files.map(|(path, text)| (path.to_owned(), text.to_owned())));
    let begin = lazy_regex::regex!(r"\$ncFrame := .*?\$ = \$ncDot");
    Some(begin.replace_all(&rewriter.file(path, template)?, "BEGIN").into_owned())
}

#[test]
fn a_call_goes_through_its_helper_and_keeps_its_trim_markers() {
    assert_eq!(
        rewritten("a {{- 1 | randInt 0 -}} b"),
        r#"{{ BEGIN }}a {{- 1 | list $ncState $ncId "0" 0 | include "nochange.randInt.2" | get $ncState -}} b"#
    );
}

#[test]
fn only_a_file_that_helm_renders_is_wrapped_although_it_has_no_call() {
    let template = "a: {{ toYaml . }}";
    let wrapped = r#"{{ BEGIN }}a: {{ toYaml . }}{{ include "nochange.end" $ncFrame }}"#;
    assert_eq!(rewritten_at("web/templates/b.yaml", template).as_deref(), Some(wrapped));
    assert_eq!(rewritten_at("web/templates/_b.tpl", template), None);
    assert_eq!(rewritten_at("web/templates/b.yaml", "a: 1 {{/* no action */}}"), None);
    assert_eq!(rewritten_at("web/templates/b.yaml", "{{ if now }}"), None);
}

#[test]
fn the_real_argument_stands_for_dot_until_a_branch_sets_dot() {
    for (template, expected) in [
        ("{{ .a.b . $.c .5 (.d).e }}", "{{ $ncDot.a.b $ncDot $.c .5 ( $ncDot.d ).e }}"),
        ("{{if.a}}{{.b}}{{end}}", "{{ if $ncDot.a }}{{ $ncDot.b }}{{end}}"),
        ("{{range.a}}{{.b}}{{else}}{{.c}}{{end}}", "{{ range $ncDot.a }}{{.b}}{{else}}{{ $ncDot.c }}{{end}}"),
        ("{{with 1}}{{else with.a}}{{.b}}{{end}}", "{{with 1}}{{ else with $ncDot.a }}{{.b}}{{end}}"),
        ("{{with 1}}{{if 0}}{{else}}{{.b}}{{end}}{{end}}", "{{with 1}}{{if 0}}{{else}}{{.b}}{{end}}{{end}}"),
    ] {
        let whole = rewritten(&format!("{{{{ $time := now }}}}|{template}"));
        assert_eq!(whole.rsplit('|').next(), Some(expected));
    }
}

#[test]
fn a_helper_is_wrapped_where_it_stands_and_only_if_it_needs_the_state() {
    assert_eq!(
        rewritten(r#"{{- define "a" -}} {{ .x }}{{ end }} {{- define "b" -}} {{ template "outside" }} {{- end -}}"#),
        concat!(
            r#"{{- define "a" -}} {{ .x }}{{ end }} {{- define "b" }}{{ BEGIN -}} "#,
            r#"{{ list $ncState $ncId "0" "outside" nil | include "nochange.include" }} {{- end -}}"#
        )
    );
}

#[test]
fn a_range_keeps_its_variables_and_its_collection() {
    let whole = rewritten("{{ range $key, $value = -3 }}{{ $time := now }}{{ end }}");
    assert!(whole.contains(r#"{{ range $key , $value = -3 | list $ncState $ncRange "0" | include"#), "{whole}");
}

#[test]
fn every_line_keeps_its_number() {
    let template =
        "{{ define `a`\n}}\n{{ range\n. }}{{ block `b`\n. }}{{ randAlpha\n5\n}}{{ end }}{{ end }}{{ end }}\nlast";
    assert_eq!(rewritten(template).lines().position(|line| line == "last"), Some(7));
}

#[test]
fn a_name_is_read_in_each_spelling_of_a_string() {
    for token in [r#""a.é\n""#, r#""\141\x2e\u00e9\n""#, r#""a.\xc3\xa9\U0000000a""#, "`a.é\r\n`"] {
        assert_eq!(lex::string(token).as_deref(), Some("a.é\n"), "{token}");
    }
    assert_eq!([".a", r#""\q""#, r#""\x4""#].map(lex::string), [None, None, None]);
}

#[test]
fn a_skeleton_has_the_actions_of_a_text_and_nothing_else() {
    let actions = [r#"{{- /* " }} */ -}}"#, r#"{{ print "\"}}" '"' `}}` }}"#];
    let skeleton = skeleton::of(&format!("word: 'a\n{}}}}} {} end", actions[0], actions[1]));
    assert_eq!(Vec::from_iter(skeleton.split(skeleton::GAP)), ["", actions[0], actions[1], ""]);
}

#[test]
fn a_text_is_adopted_once_for_all_plain_text_around_its_actions() {
    let mut rewriter = Rewriter::new(&[]);
    let mut adopts = |text: &str| rewriter.adopt_texts(&[text.to_owned()]);
    assert!(adopts("a {{ uuidv4 }}"));
    assert!(!adopts("b {{ uuidv4 }} c"));
    assert!(!adopts("{{ .Values.level }}"));
}

#[test]
fn any_bytes_come_back_from_their_text() {
    for content in [&b"plain"[..], b"caf\xe9 \xff\xf4", "é \u{10ffe9} \u{10ff41}".as_bytes()] {
        assert_eq!(bytes::encode(&bytes::decode(content)), content);
    }
    assert_eq!(bytes::decode("é".as_bytes()), "é");
}

#[test]
fn a_message_loses_the_log_that_it_quotes() {
    assert_eq!(without_log("near `# helm-nochange-log:eyJsb2c+/=` there"), "near `# ` there");
}
