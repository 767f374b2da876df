//! The cluster, identity and namespace that Helm would use.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use kube::Config;
use kube::config::{
    AuthInfo, Cluster, Context as KubeContext, KubeConfigOptions, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext,
};

use crate::settings::Settings;

/// Merges the files as Helm does, which passes over those that are missing.
fn kubeconfig(settings: &Settings) -> Result<Kubeconfig> {
    let paths: Vec<PathBuf> = match settings.get("kubeconfig") {
        Some(list) => env::split_paths(list).collect(),
        None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    paths.iter().filter(|path| path.is_file()).try_fold(Kubeconfig::default(), |merged, path| {
        // The parser's own message can quote the file, with its tokens.
        let read = Kubeconfig::read_from(path).and_then(|next| merged.merge(next)).ok();
        read.with_context(|| format!("cannot read {} as a kubeconfig", path.display()))
    })
}

fn context(settings: &Settings, file: &Kubeconfig) -> Result<Option<KubeContext>> {
    let Some(name) = settings.get("kube-context").or(file.current_context.as_deref()).filter(|name| !name.is_empty())
    else {
        return Ok(None);
    };
    let named = file
        .contexts
        .iter()
        .find(|context| context.name == name)
        .with_context(|| format!("the kubeconfig has no context {name}"))?;
    Ok(named.context.clone())
}

pub fn namespace(settings: &Settings) -> String {
    let of_context = || context(settings, &kubeconfig(settings).ok()?).ok()?.map(|context| context.namespace);
    let of_pod = || Config::incluster().ok().map(|config| config.default_namespace);
    let found = settings.get("namespace").map(str::to_owned).or_else(|| of_context().unwrap_or_else(of_pod));
    found.filter(|namespace| !namespace.is_empty()).unwrap_or_else(|| "default".into())
}

pub async fn load(settings: &Settings) -> Result<Config> {
    let file = kubeconfig(settings)?;
    let Some(context) =
        context(settings, &file)?.or_else(|| settings.get("kube-apiserver").map(|_| KubeContext::default()))
    else {
        let mut config = Config::incluster().ok().context("no cluster is configured")?;
        override_user(settings, &mut config.auth_info);
        return Ok(config);
    };
    let cluster =
        file.clusters.iter().find(|cluster| cluster.name == context.cluster).and_then(|named| named.cluster.clone());
    let user = file
        .auth_infos
        .iter()
        .find(|user| Some(&user.name) == context.user.as_ref())
        .and_then(|named| named.auth_info.clone());
    let (mut cluster, mut user) = (cluster.unwrap_or_default(), user.unwrap_or_default());
    override_cluster(settings, &mut cluster);

    let server = cluster.server.clone().unwrap_or_default();
    ensure!(server.starts_with("https://") || server.starts_with("http://"), "the cluster's address has no scheme");
    if server.starts_with("https://") {
        override_user(settings, &mut user);
    } else {
        // Helm sends no credentials in the clear.
        user = AuthInfo::default();
        impersonate(settings, &mut user);
    }

    let name = || "helm".to_owned();
    let context = KubeContext { cluster: name(), user: Some(name()), ..KubeContext::default() };
    let merged = Kubeconfig {
        clusters: vec![NamedCluster { name: name(), cluster: Some(cluster), ..Default::default() }],
        auth_infos: vec![NamedAuthInfo { name: name(), auth_info: Some(user), ..Default::default() }],
        contexts: vec![NamedContext { name: name(), context: Some(context), ..Default::default() }],
        current_context: Some(name()),
        ..Kubeconfig::default()
    };
    Ok(Config::from_custom_kubeconfig(merged, &KubeConfigOptions::default()).await?)
}

fn override_cluster(settings: &Settings, cluster: &mut Cluster) {
    let setting = |flag| settings.get(flag).map(str::to_owned);
    if settings.is_on("kube-insecure-skip-tls-verify") || setting("kube-ca-file").is_some() {
        cluster.insecure_skip_tls_verify = Some(settings.is_on("kube-insecure-skip-tls-verify"));
        cluster.certificate_authority = setting("kube-ca-file");
        cluster.certificate_authority_data = None;
    }
    if setting("kube-tls-server-name").is_some() || setting("kube-apiserver").is_some() {
        cluster.tls_server_name = setting("kube-tls-server-name");
    }
    cluster.server = setting("kube-apiserver").or(cluster.server.take());
}

fn override_user(settings: &Settings, user: &mut AuthInfo) {
    if let Some(token) = settings.get("kube-token") {
        // Each of these would outrank the token in this client, and not in Helm's.
        (user.auth_provider, user.exec, user.username, user.password, user.token_file) = (None, None, None, None, None);
        user.token = Some(token.into());
    }
    impersonate(settings, user);
}

fn impersonate(settings: &Settings, user: &mut AuthInfo) {
    user.impersonate = settings.get("kube-as-user").map(str::to_owned).or(user.impersonate.take());
    let groups = settings.get("kube-as-group").map(|groups| groups.split(',').map(str::to_owned).collect());
    user.impersonate_groups = groups.or(user.impersonate_groups.take());
}
