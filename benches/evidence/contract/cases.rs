//! The command lines that both programs are given, each in the state of the cluster that it needs.

/// A state of the cluster, and the command lines to compare in it. Each stage starts from the one before.
pub struct Stage {
    pub setup: &'static str,
    pub cases: Vec<Case>,
}

/// A shell command in which `$DIFF` stands for the program.
pub struct Case {
    pub command: String,
    /// The topic under which docs/helmfile.md lists that the two programs differ here.
    pub differs_by: Option<&'static str>,
}

const FORMATS: [&str; 6] = ["diff", "simple", "json", "template", "structured", "dyff"];

const NORMALIZE: &str = "--normalize-manifests";

/// The flags of every subcommand.
const SHOWING: [&str; 14] = [
    "--detailed-exitcode",
    "--include-tests",
    NORMALIZE,
    "--no-color",
    "--context 1",
    "-C 0",
    "-q",
    "--suppress Deployment",
    "--show-secrets",
    "--show-secrets-decoded",
    "--strip-trailing-cr",
    "--find-renames 0.5",
    "--suppress-output-line-regex level:",
    "--output unknown",
];

/// The flags of `upgrade` alone, and the variables.
const UPGRADING: [&str; 31] = [
    "$DIFF upgrade web chart -f next.yaml",
    "$DIFF upgrade web chart -f - <next.yaml",
    "$DIFF upgrade web chart --set-string tag=2",
    "$DIFF upgrade web chart --set-json next=true",
    "$DIFF upgrade web chart --set-literal tag=2",
    "$DIFF upgrade web chart --set-file tag=tag.txt",
    "$DIFF upgrade web chart --set tag=2 --reuse-values",
    "$DIFF upgrade web chart --set tag=2 --reset-then-reuse-values",
    "$DIFF upgrade web chart --reset-values --detailed-exitcode",
    "$DIFF upgrade web chart --set hook=two",
    "$DIFF upgrade web chart --set test=two --detailed-exitcode",
    "$DIFF upgrade web chart --set test=two --include-tests",
    "$DIFF upgrade web chart --set hook=two --no-hooks --detailed-exitcode",
    "$DIFF upgrade web chart --set tag=2 --version 1.0.0 --devel --insecure-skip-tls-verify --enable-dns",
    "$DIFF upgrade web chart --set tag=2 --skip-schema-validation --disable-openapi-validation --server-side auto",
    "$DIFF upgrade web chart --set tag=2 --disable-validation",
    "$DIFF upgrade web chart --set tag=2 --dry-run=server",
    "$DIFF upgrade web chart --set tag=2 $POST_RENDERER",
    "$DIFF upgrade web chart --kube-version 1.29.0 --api-versions other.example/v1 --detailed-exitcode",
    "$DIFF upgrade web chart --dry-run=client --kube-version 1.29.0 -a absent.example/v1 --detailed-exitcode",
    "$DIFF upgrade web chart --dry-run --output json",
    "$DIFF upgrade absent chart --allow-unreleased --detailed-exitcode",
    "$DIFF upgrade absent chart --install --output structured",
    "$DIFF web chart --set tag=2",
    "HELM_DIFF_OUTPUT=simple HELM_DIFF_COLOR=true $DIFF upgrade web chart --set next=true",
    "HELM_DIFF_OUTPUT_CONTEXT=1 $DIFF upgrade web chart --set tag=2",
    "HELM_DIFF_TPL=list.tpl $DIFF upgrade web chart --set next=true --output template",
    "HELM_DIFF_IGNORE_UNKNOWN_FLAGS=true $DIFF upgrade web chart --set tag=2 --other=1",
    "HELM_DIFF_USE_UPGRADE_DRY_RUN=true $DIFF upgrade web chart --set tag=2",
    "HELM_DIFF_NORMALIZE_MANIFESTS=true $DIFF upgrade web chart --set tag=2",
    "$DIFF version",
];

const FAILING: [&str; 9] = [
    "$DIFF upgrade absent chart",
    "$DIFF upgrade absent chart --disable-validation",
    "$DIFF upgrade web chart --disable-validation --kube-context mistyped",
    "$DIFF upgrade web absent",
    "$DIFF upgrade web chart --mistyped",
    "$DIFF revision absent 1",
    "$DIFF revision web 9",
    "$DIFF rollback absent 1",
    "$DIFF release web absent",
];

fn same(commands: impl IntoIterator<Item = impl Into<String>>) -> Vec<Case> {
    commands.into_iter().map(|command| Case { command: command.into(), differs_by: None }).collect()
}

fn differing(topic: &'static str, command: &str) -> Vec<Case> {
    vec![Case { command: command.into(), differs_by: Some(topic) }]
}

fn in_each_format(command: &str) -> Vec<Case> {
    same(FORMATS.map(|format| format!("{command} --detailed-exitcode --output {format}")))
}

fn with_each_flag(command: &str) -> Vec<Case> {
    same(SHOWING.map(|flag| format!("{command} {flag}")))
}

fn stage<const N: usize>(setup: &'static str, cases: [Vec<Case>; N]) -> Stage {
    Stage { setup, cases: cases.into_iter().flatten().collect() }
}

pub fn stages() -> Vec<Stage> {
    let changing = "$DIFF upgrade web chart --set next=true,renames=true";
    let releases = "$DIFF release web other-$HELM_NAMESPACE/web";
    vec![
        stage(
            "helm install web chart --create-namespace
             echo 'next: true' >next.yaml; printf 2 >tag.txt
             echo '{{ range $at, $row := . }}{{ $row.Change }} {{ $row.Name }}{{ if not (last $at $) }},{{ end }}{{ end }}' >list.tpl
             cp -R chart next; sed -i 's/^next: .*/next: true/' next/values.yaml
             cp -R chart bumped; sed -i 's/^version: .*/version: 1.0.1/' bumped/Chart.yaml",
            [
                in_each_format("$DIFF upgrade web chart"),
                in_each_format(changing),
                with_each_flag(changing),
                with_each_flag(&format!("{changing} --output structured")),
                same(UPGRADING),
                same(FAILING),
                in_each_format("$DIFF local chart next"),
                with_each_flag("$DIFF local chart next --release web --include-crds --set tag=2"),
                same(["HELM_NOCHANGE_KEEP=false $DIFF upgrade web bumped --set hook=two"]),
                differing("What counts", "$DIFF upgrade web bumped --detailed-exitcode"),
                differing("`--include-crds` in `upgrade`", "$DIFF upgrade web chart --include-crds"),
                differing(
                    "`--kube-version` and `--api-versions`",
                    "$DIFF upgrade web chart --disable-validation --kube-version 1.29.0 -a absent.example/v1",
                ),
            ],
        ),
        stage(
            "helm upgrade web chart --set next=true; helm upgrade web chart --set next=true,hook=two
             helm install twin chart; helm install web chart -n other-$HELM_NAMESPACE --create-namespace",
            [
                in_each_format("$DIFF revision web 2 1"),
                with_each_flag("$DIFF revision web 1 2"),
                same(["$DIFF revision web 0", "$DIFF revision web 3 0", "$DIFF rollback web 0"]),
                differing("Hooks in `revision`, `rollback` and `release`", "$DIFF revision web 2"),
            ],
        ),
        stage(
            "helm upgrade web chart --set next=true; helm uninstall twin",
            [
                same(["$DIFF revision web 1 --detailed-exitcode", "$DIFF revision web 0 1"]),
                in_each_format("$DIFF rollback web 1"),
                with_each_flag("$DIFF rollback web 1"),
            ],
        ),
        stage(
            "helm upgrade web chart --set tag=2",
            [
                same(["diff", "simple", "dyff"].map(|format| {
                    format!("{releases} --detailed-exitcode --output {format}")
                })),
                same(SHOWING.iter().filter(|flag| **flag != NORMALIZE).map(|flag| format!("{releases} {flag}"))),
                differing("`release`", &format!("{releases} {NORMALIZE}")),
                differing("`release`", &format!("{releases} --output structured")),
                differing("`release`", &format!("{releases} --output json")),
            ],
        ),
        stage(
            "kubectl create configmap found -n $HELM_NAMESPACE --from-literal owner=chart
             kubectl annotate configmap found -n $HELM_NAMESPACE meta.helm.sh/release-{name=other,namespace=default}
             kubectl create role secrets -n $HELM_NAMESPACE --verb get,list --resource secrets
             kubectl create rolebinding secrets -n $HELM_NAMESPACE --role secrets --user reader",
            [
                in_each_format("$DIFF upgrade web chart --set tag=2,adopts=true --take-ownership --no-hooks"),
                in_each_format("$DIFF upgrade web chart --set tag=2,renames=true --kube-as-user reader"),
            ],
        ),
        stage(
            r#"kubectl patch deployment web -n $HELM_NAMESPACE --subresource scale --type merge \
                 --field-manager kube-controller-manager -p '{"spec": {"replicas": 5}}'"#,
            [
                same(["$DIFF upgrade web chart --set tag=3 --three-way-merge --no-hooks --output structured"]),
                differing("`--three-way-merge`", "HELM_DIFF_THREE_WAY_MERGE=true $DIFF upgrade web chart"),
            ],
        ),
        stage(
            "kubectl scale deployment web -n $HELM_NAMESPACE --replicas 1
             helm upgrade web chart --set tag=broken --wait --timeout 1s || true",
            [
                in_each_format("$DIFF upgrade web chart --set tag=2"),
                differing("A failed or uninstalled release", "$DIFF upgrade web chart --set tag=broken --detailed-exitcode"),
            ],
        ),
    ]
}
