//! Each kind of stop changes nothing, and each piece of its advice works when it is pasted.

use crate::run::Run;
use crate::site::{IS_HELM_4, Site};
use crate::templates::{CHAIN, WIDGET, WIDGET_DEFINITION, drawn_secret, kept_secret, secret};

const WORD: &str = "Vq7nLx2RtB9wKd4HsZ6m";
const CLAIM: &str = "{{- if not .Values.existingClaim }}
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: {{ .Values.claim | default \"store\" }} },
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
{{- end }}";

/// The message of an upgrade that has stopped.
struct Stop(Run);

impl Stop {
    #[track_caller]
    fn of(site: &Site, flags: &str, cause: &str) -> Self {
        let revision = site.revision();
        let run = site.upgrade(&format!("{flags} --report stop.jsonl")).exits(1).says("stops with nothing changed");
        let report = site.ok("tail -n 1 stop.jsonl").json();
        crate::schema::validate("report", &report).unwrap();
        assert_eq!((site.revision(), &report["stops"][0]["cause"]), (revision, &cause.into()), "{}", run.stderr);
        Self(run.hides(WORD))
    }

    #[track_caller]
    fn command(&self, word: &str) -> &str {
        let mut commands =
            self.0.stderr.lines().filter(|line| line.starts_with("  kubectl") || line.starts_with("  helm"));
        commands.find(|line| line.contains(word)).unwrap_or_else(|| panic!("no {word} in {}", self.0.stderr))
    }

    #[track_caller]
    fn flags(&self, flag: &str) -> &str {
        let start =
            self.0.stderr.find(&format!("add {flag}")).unwrap_or_else(|| panic!("no {flag} in {}", self.0.stderr));
        self.0.stderr[start + "add ".len()..].lines().next().unwrap()
    }

    #[track_caller]
    fn rules(&self, list: &str) -> String {
        let start =
            self.0.stderr.find(&format!("  {list}:\n")).unwrap_or_else(|| panic!("no {list} in {}", self.0.stderr));
        self.0.stderr[start..]
            .lines()
            .take_while(|line| line.starts_with("  "))
            .map(|line| format!("{line}\n"))
            .collect()
    }
}

fn with_claim() -> Site {
    let site = Site::new();
    site.template("claim", CLAIM);
    let volume =
        "volumes: [{name: data, persistentVolumeClaim: {claimName: {{ .Values.claim | default \"store\" }} }}]";
    site.edit("app/templates/workload.yaml", "      containers:", &format!("      {volume}\n      containers:"));
    site.install("");
    site
}

#[test]
fn a_credential_is_kept_by_its_value_or_its_rule_and_replaced_by_its_flag() {
    let site = Site::new();
    site.template("secret", &drawn_secret().replace("{{ .Chart.Name }}", "{{ .Values.fullnameOverride }}-auth"));
    let name = "--set fullnameOverride=player";
    site.install(&format!("{name} --set password={WORD}"));
    let stop = Stop::of(&site, name, "credential");
    let text = &stop.0.stderr;
    assert!(text.find("To keep them").unwrap() < text.find("--renew").unwrap(), "{text}");
    site.ok(stop.command("get secret")).prints(WORD);

    site.write(".nochange.yaml", &stop.rules("keep").replace("release: web", "release: other"));
    Stop::of(&site, name, "credential");
    site.write(".nochange.yaml", &stop.rules("keep"));
    site.upgrades(name);
    assert_eq!(site.secret("player-auth", "password"), WORD);
    site.upgrades(&format!("{name} {}", stop.flags("--renew")));
    assert_ne!(site.secret("player-auth", "password"), WORD);
}

#[test]
fn a_certificate_that_the_user_gave_stays_by_the_printed_rule_in_every_later_upgrade() {
    let site = Site::new();
    site.template("tls", CHAIN.split("---").next().unwrap());
    site.ok("for name in own middle; do
               openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name -keyout $name.key -out $name.crt
             done; cat own.crt middle.crt >bundle");
    site.install("--set-file tls.certificate=bundle,tls.key=own.key");
    site.write(".nochange.yaml", &Stop::of(&site, "--set tag=3", "credential").rules("keep"));
    for tag in 3..5 {
        site.upgrades(&format!("--set tag={tag}"));
        assert_eq!(
            [site.secret("tls", "tls.crt"), site.secret("tls", "tls.key")],
            [site.read("bundle"), site.read("own.key")]
        );
    }
}

#[test]
fn a_forgotten_secret_is_shown_as_empty_and_comes_back_from_the_printed_command() {
    let site = Site::new();
    site.template("secret", &secret(".Values.apiKey | default \"\""));
    site.install(&format!("--set apiKey={WORD}"));
    site.check("--set tag=3").exits(2).says(r#"data.password: (hidden) -> """#).says("would stop");
    let stop = Stop::of(&site, "--set tag=3", "forgotten-secret");
    site.ok(&format!("{} -o yaml >deployed.yaml", stop.command("get values")));
    site.upgrades("-f deployed.yaml --set tag=3");
    assert_eq!(site.secret("app", "password"), WORD);

    site.check("--set tag=3 --keep=false").exits(2).says("warning: Secret/app data.password: it becomes empty");
    let allowed = site.upgrades(&format!("--set tag=3 {}", stop.flags("--allow")));
    allowed.says("it becomes empty").says("changes the credential Secret/app data.password");
    site.skips(&format!("--set tag=3 {}", stop.flags("--allow"))).says("matches nothing");
    site.upgrade("--allow password").exits(1).says("KIND/NAME");
}

#[test]
fn a_secret_that_only_an_install_renders_stays_once_it_is_annotated() {
    let site = Site::new();
    site.template("secret", &format!("{{{{ if .Release.IsInstall }}}}\n{}{{{{ end }}}}", drawn_secret()));
    site.install("");
    let password = site.secret("app", "password");
    site.ok(Stop::of(&site, "", "generated-secret").command("annotate"));
    site.upgrades("");
    assert_eq!(site.secret("app", "password"), password);
}

#[test]
fn a_claim_that_pods_mount_stays_once_it_is_annotated() {
    let site = with_claim();
    site.ok(Stop::of(&site, "--set existingClaim=store", "in-use").command("annotate"));
    site.upgrades("--set existingClaim=store").does_not_say("nochange: deletes");
    assert_eq!(site.live("pvc/store", ".metadata.deletionTimestamp"), "");
}

#[test]
fn the_printed_allow_rule_lets_a_claim_go_in_one_upgrade_alone() {
    let site = with_claim();
    site.write(
        ".nochange.yaml",
        &Stop::of(&site, "--set claim=data", "storage").rules("allow").replace("store", "'*'"),
    );
    site.upgrades("--set claim=data")
        .says("nochange: deletes PersistentVolumeClaim/store")
        .says("you have allowed that");
    Stop::of(&site, "--set claim=third", "storage");
}

#[test]
fn a_crd_goes_only_once_its_objects_have() {
    let site = Site::new();
    let group = format!("{}.example", site.namespace);
    site.template("definition", &WIDGET_DEFINITION.replace("tests.example", &group));
    site.install("");
    site.await_group(&format!("{group}/v1"));
    site.write("widget.yaml", &WIDGET.replace("tests.example", &group));
    site.ok("kubectl create -f widget.yaml; rm app/templates/definition.yaml");
    Stop::of(&site, "", "in-use").0.says("with it 1 object of that kind");
    site.ok("kubectl delete -f widget.yaml");
    site.upgrades("");
}

#[test]
fn a_foreseen_refusal_applies_nothing_until_the_printed_delete_or_flag_clears_it() {
    let site = Site::installed();
    site.edit(
        "app/templates/workload.yaml",
        "matchLabels:",
        "matchExpressions: [{key: app, operator: Exists}]\n    matchLabels:",
    );
    site.ok("helm nochange diff upgrade web app").says("would refuse").does_not_say("the upgrade would stop");
    let stop = Stop::of(&site, "--set level=debug", "refused");
    assert!(!site.live("configmap/app", ".data").contains("debug"));
    site.ok(stop.command("delete"));
    site.upgrades("--set level=debug");
    if *IS_HELM_4 {
        site.ok("kubectl set image deployment/app main=hotfix");
        site.upgrades(Stop::of(&site, "", "refused").flags("--force-conflicts"));
    }
}

#[test]
fn renewing_a_password_that_the_chart_reads_back_says_how_to_rotate_it() {
    let site = Site::new();
    site.template("secret", &kept_secret());
    site.install("");
    let first = site.secret("app", "password");
    site.upgrade("--renew Secret/app:pasword").exits(1).says("one of its keys: password").does_not_say("patch");
    site.upgrade("--renew Secret/app:password").exits(1).says(r#"{"stringData":{"password":"#);
    let error = Stop(site.upgrade("--renew Secret/app").exits(1));
    site.ok(error.command("patch"));
    let rotated = site.secret("app", "password");
    site.upgrades("");
    assert!(rotated != first && rotated.len() == 32 && site.secret("app", "password") == rotated);
}

#[test]
fn helms_own_error_keeps_its_commands_and_gets_no_advice_to_keep_nothing() {
    let site = Site::new();
    site.template("secret", &drawn_secret().replace("{{ .Chart.Name }}", "{{ .Values.fullnameOverride }}-auth"));
    site.install("--set fullnameOverride=player");
    let advice = r#"export DB_PASSWORD=$(kubectl get secret --namespace "prod" player-auth -o jsonpath="{.data.password}" | base64 -d)"#;
    site.template("fail", &format!("{{{{ fail `give the password:\n    {advice}` }}}}"));
    site.upgrade("--set fullnameOverride=player").exits(1).says(advice).does_not_say("--keep=false");
}

#[test]
fn a_secret_that_becomes_a_hook_is_not_saved_by_an_annotation_in_the_cluster() {
    let (site, plain) = (Site::new(), crate::templates::secret("`amber-otter-51`"));
    site.template("secret", &plain);
    site.extend_container("envFrom: [{secretRef: {name: app}}]");
    site.install("");
    let hook = |more: &str| {
        plain.replace("metadata:", &format!("metadata:\n  annotations: {{helm.sh/hook: pre-upgrade{more}}}"))
    };
    site.template("secret", &hook(""));
    site.upgrade("").exits(1).says("in the chart").hides("annotate");
    site.ok("kubectl annotate secret app helm.sh/resource-policy=keep");
    site.upgrade("").exits(1);
    site.template("secret", &hook(", helm.sh/resource-policy: keep"));
    site.upgrades("");
    assert_eq!(site.secret("app", "password"), "amber-otter-51");
}

#[test]
fn no_delete_is_advised_that_would_take_claims_along() {
    let site = Site::new();
    let spec = "selector: {matchLabels: {a: '{{ .Values.level }}'}}, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},
        template: {metadata: {labels: {a: '{{ .Values.level }}'}}, spec: {containers: [{name: a, image: 'a:1'}]}}";
    site.template(
        "db",
        &format!("{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: db}}, spec: {{{spec} }} }}"),
    );
    site.install("");
    site.upgrade("--set level=debug").exits(1).says("could lose its data").hides("delete statefulset");
}

#[test]
fn a_larger_claim_template_is_said_to_leave_the_claims_as_they_are() {
    let site = Site::new();
    let spec = "selector: {matchLabels: {a: b}}, serviceName: '{{ .Values.level }}',
        template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: 'a:1'}]}},
        volumeClaimTemplates: [{metadata: {name: data},
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ .Values.size }} }} }}]";
    site.template(
        "db",
        &format!("{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: db}}, spec: {{{spec} }} }}"),
    );
    site.install("--set size=1Gi");
    site.upgrade("--set size=5Gi").exits(1).says("--cascade=orphan").says("keep their size");
    site.upgrade("--set size=1Gi,level=debug").exits(1).says("--cascade=orphan").does_not_say("keep their size");
}
