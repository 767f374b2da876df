//! Wherever Helm reaches the cluster, the plugin's own client does too. Only that client can rule out drift.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use base64::prelude::*;
use serde_json::{Value, json};

use crate::servers::{Fault, Relay, serve};
use crate::site::{Site, eventually};

struct Access {
    server: String,
    authority: String,
    token: String,
}

impl Access {
    fn of(site: &Site) -> Self {
        let setting = |path: &str| site.ok(&format!("kubectl config view --raw -o 'jsonpath={{{path}}}'")).stdout;
        let [server, authority, token] = ["..server", "..certificate-authority", ".users[0].user.token"].map(setting);
        Self { server, authority: site.path("..").join(authority).display().to_string(), token }
    }

    fn cluster(&self) -> Value {
        json!({"server": self.server, "certificate-authority": self.authority})
    }
}

fn kubeconfig(cluster: Value, user: Value) -> String {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "c", "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "c", "user": user}], "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
    });
    config.to_string()
}

/// A user whose credential is `status`, from a helper that runs `before` first.
fn helped_user(site: &Site, before: &str, status: Value) -> Value {
    let version = "client.authentication.k8s.io/v1beta1";
    let answer = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
    site.write_script("helper", &format!("{before}\necho '{answer}'"));
    json!({"exec": {"apiVersion": version, "command": "./helper"}})
}

/// Runs `script` where the files and variables of a pod's service account are those of the folder `pod`.
fn in_pod(site: &Site, server: &str, script: &str) -> crate::run::Run {
    let (account, port) = ("/var/run/secrets/kubernetes.io/serviceaccount", server.rsplit(':').next().unwrap());
    site.write_script(
        "in-pod",
        &format!("set -e; mount -t tmpfs none /var/run; mkdir -p {account}; cp pod/* {account}; {script}"),
    );
    site.run(&format!("KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT={port} unshare -rm ./in-pod"))
}

fn make_pod_folder(site: &Site, access: &Access, token: &str) {
    site.write("pod/token", token);
    site.write("pod/namespace", &site.namespace);
    site.ok(&format!("cp {} pod/ca.crt", access.authority));
}

#[test]
fn tokens_in_files_and_wrapped_data_are_read_as_helm_reads_them() {
    let site = Site::installed();
    let access = Access::of(&site);
    site.write("token", &format!("{}\n", access.token));
    let data = BASE64_STANDARD.encode(std::fs::read(&access.authority).unwrap());
    let wrapped: Vec<_> = data.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
    for (cluster, user) in [
        (access.cluster(), json!({"tokenFile": "token"})),
        (access.cluster(), json!({"tokenFile": "token", "token": "stale"})),
        (
            json!({"server": access.server, "certificate-authority-data": wrapped.join("\n")}),
            json!({"token": access.token}),
        ),
    ] {
        site.write("config", &kubeconfig(cluster, user));
        site.check("--kubeconfig config").exits(0);
    }
}

#[test]
fn an_empty_string_in_a_kubeconfig_is_no_setting() {
    let site = Site::installed();
    let access = Access::of(&site);
    let mut helped = helped_user(&site, "[[ -v EMPTY ]] || exit 1", json!({"token": access.token}));
    helped["exec"]["env"] = json!([{"name": "EMPTY", "value": ""}]);
    helped["exec"]["interactiveMode"] = "".into();
    for mut user in [helped, json!({"token": access.token})] {
        let keys = "token tokenFile username password as client-certificate client-certificate-data client-key client-key-data";
        for key in keys.split(' ') {
            user.as_object_mut().unwrap().entry(key).or_insert("".into());
        }
        let cluster = json!({
            "server": access.server, "certificate-authority": access.authority, "certificate-authority-data": "",
            "proxy-url": "", "tls-server-name": "",
        });
        site.write("config", &kubeconfig(cluster, user));
        site.ok("export KUBECONFIG=$PWD/config; helm status web; helm nochange check web app");
    }
}

#[test]
fn a_proxy_is_passed_over_where_helm_passes_it_over() {
    let site = Site::installed();
    let unused = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for no_proxy in ["", "a.test,", "127.0.0.1:1,b.test"] {
        site.ok(&format!(
            "HTTPS_PROXY=http://{} NO_PROXY={no_proxy} helm nochange check web app",
            unused.local_addr().unwrap()
        ));
    }
}

#[test]
fn an_empty_current_context_leaves_the_choice_to_the_next_file_and_not_to_the_pod() {
    let site = Site::installed();
    let access = Access::of(&site);
    make_pod_folder(&site, &access, "the-pods-own-token");
    site.write("first", "{apiVersion: v1, kind: Config, current-context: ''}");
    let check = || in_pod(&site, &access.server, "KUBECONFIG=$PWD/first:$KUBECONFIG helm nochange check web app");
    check().exits(0);
    site.ok("kubectl delete configmap app");
    check().exits(2).says("missing from the cluster");
}

#[test]
fn inside_a_pod_a_context_may_lack_its_namespace_or_have_nothing_else() {
    let site = Site::installed();
    let access = Access::of(&site);
    make_pod_folder(&site, &access, &access.token);
    let context = json!({"name": "c", "context": {"namespace": site.namespace}});
    site.write(
        "bare",
        &json!({"apiVersion": "v1", "kind": "Config", "current-context": "c", "contexts": [context]}).to_string(),
    );
    site.write("whole", &kubeconfig(access.cluster(), json!({"token": access.token})));
    for (config, own) in [("whole", &*site.namespace), ("bare", &site.namespace), ("bare", "default")] {
        site.write("pod/namespace", own);
        let script = "unset HELM_NAMESPACE; helm status web; helm nochange check web app; nochange/bin/helm-nochange check web app";
        in_pod(&site, &access.server, &format!("export KUBECONFIG={config}; {script}")).exits(0);
    }
}

#[test]
fn a_credential_helper_runs_before_helm_shows_its_prompt_and_has_no_time_limit() {
    let site = Site::installed();
    let access = Access::of(&site);
    let login =
        "cat /proc/$PPID/comm >>callers; [[ -e seen ]] || { echo Open your browser >&2; sleep 11; touch seen; }";
    site.write("config", &kubeconfig(access.cluster(), helped_user(&site, login, json!({"token": access.token}))));
    let check = "HELM_NOCHANGE_QUICK=false helm nochange check web app --kubeconfig $PWD/config";
    site.ok(&format!("HELM_NOCHANGE_REQUEST_TIMEOUT=10s {check}")).says("Open your browser").hides(&access.token);
    let callers = site.read("callers");
    assert!(callers.starts_with("helm-nochange") && callers.matches("helm-nochange").count() == 1, "{callers}");

    // The first credential has expired by the time that it is needed.
    let stale = json!({"token": "stale", "expirationTimestamp": "2020-01-01T00:00:00Z"});
    helped_user(&site, "", json!({"token": access.token}));
    site.ok("mv helper next");
    helped_user(&site, "mv next helper", stale);
    site.ok(check);
}

/// An OIDC provider that takes each refresh token once. They are numbered from 0.
fn serve_oidc(id_token: String) -> String {
    let reply = |code: u16, answer: Value| {
        let head = http::Response::builder().status(code).header("Content-Type", "application/json");
        head.body(answer.to_string().into_bytes()).unwrap()
    };
    let valid = AtomicU32::new(0);
    let tokens = serve(move |_, form| {
        if !String::from_utf8_lossy(form).contains(&format!("refresh_token=refresh-{}", valid.load(Relaxed))) {
            return reply(400, json!({"error": "invalid_grant"}));
        }
        let next = format!("refresh-{}", valid.fetch_add(1, Relaxed) + 1);
        reply(200, json!({"access_token": "unused", "id_token": id_token, "refresh_token": next}))
    });
    format!("http://{}", serve(move |_, _| reply(200, json!({"token_endpoint": format!("http://{tokens}/token")}))))
}

#[test]
fn an_expired_oidc_token_is_renewed_once_and_kubectl_stays_logged_in() {
    let site = Site::installed();
    let access = Access::of(&site);
    // A service account's token is a JWT that the API server takes.
    site.ok("kubectl create serviceaccount user; kubectl create role all --verb='*' --resource='*.*'");
    site.ok("kubectl create rolebinding all --role=all --serviceaccount=$HELM_NAMESPACE:user");
    let may_read = "kubectl auth can-i list secrets --as system:serviceaccount:$HELM_NAMESPACE:user";
    crate::site::eventually("the role holds", || site.run(may_read).code == Some(0));
    let id_token = site.ok("kubectl create token user").stdout.trim().to_owned();
    let expired = format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1}"#));
    let config = json!({
        "idp-issuer-url": serve_oidc(id_token.clone()), "client-id": "tests", "client-secret": "tests",
        "id-token": expired, "refresh-token": "refresh-0",
    });
    let config = kubeconfig(access.cluster(), json!({"auth-provider": {"name": "oidc", "config": config}}));
    site.write("config", &config);
    for quick in [false, true] {
        site.ok(&format!("HELM_NOCHANGE_QUICK={quick} helm nochange check web app --kubeconfig config"));
        assert!(site.read("config").contains("refresh-1"));
    }
    site.ok("kubectl --kubeconfig config get configmap app");

    site.write("config", &config);
    site.check("--kubeconfig config").exits(1).says("log in again").hides("refresh-0").hides(&expired);
}

#[test]
fn certificates_that_the_tls_library_refuses_are_named_with_their_cure() {
    let site = Site::installed();
    let access = Access::of(&site);
    site.ok("openssl req -x509 -x509v1 -config /dev/null -newkey rsa:2048 -noenc -subj /CN=old -out old.crt -keyout old.key");
    let user = json!({"token": access.token, "client-certificate": "old.crt", "client-key": "old.key"});
    site.write("config", &kubeconfig(access.cluster(), user));
    site.check("--kubeconfig config").exits(2).says("cannot use an X.509 version 1 certificate; issue it again");

    site.ok("openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=own -addext subjectAltName=IP:127.0.0.1 -out own.crt -keyout own.key");
    site.write("log", "");
    let mut server = site
        .command("exec openssl s_server -accept 127.0.0.1:0 -www -cert own.crt -key own.key >log 2>&1")
        .spawn()
        .unwrap();
    eventually("the server listens", || site.read("log").contains("ACCEPT "));
    let address = site.read("log").split("ACCEPT ").nth(1).unwrap().trim().to_owned();
    let cluster = json!({"server": format!("https://{address}"), "certificate-authority": "own.crt"});
    site.write("config", &kubeconfig(cluster, json!({"token": "any"})));
    let run = site.check("--kubeconfig config");
    server.kill().unwrap();
    server.wait().unwrap();
    run.exits(1).says("a server certificate that is its own authority; give the server");
}

#[test]
fn a_busy_server_and_a_change_of_etcds_leader_are_retried_and_a_refusal_is_not_quoted() {
    let (site, relay) = (Site::installed(), Relay::start());
    let flags = format!("--kube-apiserver {}", relay.url);
    relay.spoil("/configmaps/app", Fault::Message(429, "too many requests", 3));
    site.check(&flags).exits(0);
    relay.spoil("/configmaps/app", Fault::Message(500, "rpc error: etcdserver: leader changed", 1));
    site.check(&flags).exits(0);
    relay.spoil("/configmaps/app", Fault::Message(403, "the webhook denies shy-vole-7731", usize::MAX));
    site.check(&format!("{flags} -o json")).exits(2).says("forbids the request").hides("shy-vole-7731");
}
