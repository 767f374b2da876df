//! Unquoted scalars mean to the plugin what they mean to real Helm and the API server.

use crate::site::Site;

const WORDS: &str = "y Y yes Yes YES yEs n N no NO on On oN off OFF true True tRue FALSE ~ null Null nULL 0644 0o644 089 1:30 \
    2001-01-01 2001-01-01T10:00:00Z = 9223372036854775807 -9223372036854775808 9223372036854775808 1e999 1e21 0b-1 .e1";

#[test]
fn scalars_resolve_as_helm_resolves_them() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut scalars: Vec<String> = WORDS.split_whitespace().map(str::to_owned).collect();
    let drawn = (0..3000).map(|_| {
        (0..random.usize(1..7))
            .map(|_| char::from(random.choice(*b"00011789._+-eExXoObBf").unwrap()))
            .collect::<String>()
    });
    scalars.extend(drawn.filter(|text| text != "-"));

    let site = Site::new();
    let fields: String = scalars.iter().enumerate().map(|(at, text)| format!("  s{at}:\n  - {text}\n")).collect();
    site.template(
        "widget",
        &format!("apiVersion: tests.example/v1\nkind: Widget\nmetadata: {{name: knob}}\nspec:\n{fields}"),
    );
    site.install("");

    let mut stored = site.ok("kubectl get widgets.tests.example knob -o json").json();
    stored["metadata"] = serde_json::json!({"name": "knob"});
    site.write("stored.json", &stored.to_string());
    site.ok("helm nochange compare app/templates/widget.yaml stored.json");
}
