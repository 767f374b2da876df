//! This module reads the kubeconfig and Helm's settings, to find the cluster, identity and namespace that Helm would
//! use.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use jiff::Timestamp;
use kube::Config;
use kube::config::{AuthInfo, Cluster, Context as KubeContext, Kubeconfig};
use serde_json::{Value, json};

use super::{credentials, proxy};
use crate::manifest::{documents, yaml};
use crate::settings::Settings;

/// Returns the kubeconfig files that exist. Helm passes over those that are missing.
pub fn files(settings: &Settings) -> Vec<PathBuf> {
    let paths: Vec<PathBuf> = match settings.get("kubeconfig") {
        Some(list) => env::split_paths(list).collect(),
        None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    paths.into_iter().filter(|path| path.is_file()).collect()
}

/// The kubeconfig's context in use, with the cluster and the user that it names. A part that is missing is left empty.
#[derive(Default)]
struct ChosenContext {
    name: Option<String>,
    context: KubeContext,
    cluster: Cluster,
    user: AuthInfo,
}

/// Reads one kubeconfig file as Helm does. Returns `None` if it cannot be read or parsed.
///
/// kube's own reader is not used, because it takes an empty string for a value that is set, and refuses a context that
/// names no cluster, as in a pod.
fn read_kubeconfig(path: &Path) -> Option<Kubeconfig> {
    let bytes = fs::read(path).ok()?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    // Helm reads only the first document.
    let mut trees = documents(&text).map(|document| yaml::parse(document.body));
    let mut tree = trees.find(|tree| *tree != Ok(Value::Null)).unwrap_or(Ok(json!({}))).ok()?;
    normalize(&mut tree, std::path::absolute(path).ok()?.parent()?);
    let contexts = tree.get_mut("contexts").and_then(Value::as_array_mut).into_iter().flatten();
    for context in contexts.filter_map(|entry| entry.get_mut("context")?.as_object_mut()) {
        context.entry("cluster").or_insert("".into());
    }
    serde_json::from_value(tree).ok()
}

/// Drops the settings that are empty, and makes the paths absolute.
fn normalize(value: &mut Value, folder: &Path) {
    const PATHS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| normalize(item, folder)),
        Value::Object(map) => {
            map.retain(|key, value| !value.is_null() && (*value != "" || key == "name" || key == "value"));
            for (key, value) in map.iter_mut().filter(|(key, _)| *key != "extensions") {
                match value {
                    Value::String(path)
                        if PATHS.contains(&key.as_str()) || (key == "command" && path.contains('/')) =>
                    {
                        *path = folder.join(&*path).to_string_lossy().into_owned()
                    }
                    value => normalize(value, folder),
                }
            }
        }
        _ => {}
    }
}

/// Merges all kubeconfig files into one, in which the earlier file wins.
fn merged_kubeconfig(settings: &Settings) -> Result<Kubeconfig> {
    files(settings).iter().try_fold(Kubeconfig::default(), |merged, path| {
        // The parser's own message is dropped, because it can quote the file with its tokens.
        let merged = read_kubeconfig(path).and_then(|next| merged.merge(next).ok());
        merged.with_context(|| format!("cannot read {} as a kubeconfig", path.display()))
    })
}

/// Returns the context that `--kube-context` names, or else the current one. With neither, all its parts are empty.
fn chosen_context(settings: &Settings) -> Result<ChosenContext> {
    let file = merged_kubeconfig(settings)?;
    let Some(name) = settings.get("kube-context").or(file.current_context.as_deref()) else {
        return Ok(ChosenContext::default());
    };
    let entry = file.contexts.iter().find(|context| context.name == name);
    let context =
        entry.with_context(|| format!("the kubeconfig has no context {name}"))?.context.clone().unwrap_or_default();
    let cluster =
        file.clusters.into_iter().find(|cluster| cluster.name == context.cluster).and_then(|entry| entry.cluster);
    let user = file
        .auth_infos
        .into_iter()
        .find(|user| user.name == context.user.as_deref().unwrap_or_default())
        .and_then(|entry| entry.auth_info);
    Ok(ChosenContext {
        name: Some(name.to_owned()),
        context,
        cluster: cluster.unwrap_or_default(),
        user: user.unwrap_or_default(),
    })
}

/// Returns the namespace that Helm would use. That is the first one set of: the flag or its variable, the context's,
/// that of the pod in which the plugin runs, and `default`.
pub fn namespace(settings: &Settings) -> String {
    let is_set = |namespace: &String| !namespace.is_empty();
    let of_context = || chosen_context(settings).ok()?.context.namespace;
    let of_pod = || {
        let own = Config::incluster().ok()?.default_namespace.trim().to_owned();
        env::var("POD_NAMESPACE").ok().filter(is_set).or(Some(own).filter(is_set))
    };
    settings.get("namespace").map(str::to_owned).or_else(of_context).or_else(of_pod).unwrap_or_else(|| "default".into())
}

/// Tells whether Helm is sure to read the kubeconfig as the plugin does. That is so if it is one file with one
/// document, no two contexts or clusters share a name, and the context in use names a server.
pub fn helm_reads_kubeconfig_alike(settings: &Settings) -> bool {
    let has_server = |chosen: ChosenContext| chosen.cluster.server.is_some();
    let is_unambiguous = |file: &PathBuf| {
        let Some(config) = read_kubeconfig(file) else { return false };
        let contexts: HashSet<&String> = config.contexts.iter().map(|context| &context.name).collect();
        let clusters: HashSet<&String> = config.clusters.iter().map(|cluster| &cluster.name).collect();
        (contexts.len(), clusters.len()) == (config.contexts.len(), config.clusters.len())
            && fs::read_to_string(file).is_ok_and(|text| !text.contains("\n---"))
    };
    matches!(&files(settings)[..], [file] if is_unambiguous(file)) && chosen_context(settings).is_ok_and(has_server)
}

/// Returns the name of the context in use, and the server's address without its scheme, user and query. There is no
/// name if `--kube-apiserver` overrides the context's server.
pub fn context_and_host(settings: &Settings) -> (Option<String>, Option<String>) {
    let ChosenContext { name, cluster, .. } = chosen_context(settings).unwrap_or_default();
    let server_flag = settings.get("kube-apiserver");
    let context = if server_flag.is_none() { name } else { None };
    let host =
        |server| lazy_regex::regex_captures!("^(?:.*://)?(?:.*@)?([^?]*)", server).map(|(_, host)| host.to_owned());
    (context, server_flag.or(cluster.server.as_deref()).and_then(host))
}

/// Fails if `kubectl config use-context`, or the pod that the plugin runs in, could decide which cluster is read.
pub fn ensure_named(settings: &Settings) -> Result<()> {
    if settings.get("kube-apiserver").is_none() {
        let contexts = merged_kubeconfig(settings)?.contexts.len();
        let is_named = contexts < 2 || settings.get("kube-context").is_some();
        ensure!(is_named, "the kubeconfig has {contexts} contexts, and --kube-context is not given");
        ensure!(chosen_context(settings)?.cluster.server.is_some(), "the kubeconfig names no cluster to use");
    }
    Ok(())
}

/// Returns the path of the file from which the kubeconfig's user gets its token, if it names one.
pub fn token_file(settings: &Settings) -> Option<PathBuf> {
    chosen_context(settings).ok()?.user.token_file.map(PathBuf::from)
}

/// Returns the client's configuration, and the time at which its credentials expire if that is known. If no server is
/// named, it uses the service account of the pod in which the plugin runs.
pub fn load(settings: &Settings) -> Result<(Config, Option<Timestamp>)> {
    let ChosenContext { mut cluster, mut user, .. } = chosen_context(settings)?;
    override_cluster(settings, &mut cluster);
    let mut config = match cluster.server.as_deref() {
        None => {
            let config = Config::incluster().ok().context("no cluster is configured")?;
            user = config.auth_info.clone();
            config
        }
        Some(server) => {
            ensure!(
                server.starts_with("https://") || server.starts_with("http://"),
                "the cluster's address has no scheme"
            );
            let mut config = Config::new(server.parse().ok().context("the cluster's address is no URL")?);
            config.root_cert =
                certificate_authorities(&cluster).context("cannot read the cluster's certificate authority")?;
            config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
            config.tls_server_name = cluster.tls_server_name.clone();
            config
        }
    };
    config.proxy_url = proxy::url_for(&config.cluster_url, cluster.proxy_url.as_deref(), |name| env::var(name).ok())?;
    let mut expiry = None;
    if config.cluster_url.scheme_str() == Some("http") {
        // Helm sends no credentials in the clear.
        user = AuthInfo::default();
    } else {
        expiry = credentials::resolve(&mut user, &cluster, settings)?;
    }
    user.impersonate = settings.get("kube-as-user").map(str::to_owned).or(user.impersonate);
    let groups = settings.get("kube-as-group").map(|groups| groups.split(',').map(str::to_owned).collect());
    user.impersonate_groups = groups.or(user.impersonate_groups);
    config.auth_info = user;
    Ok((config, expiry))
}

/// Returns the certificates, in DER, of the authorities that the kubeconfig trusts for this cluster. Returns `None` if
/// it names none.
fn certificate_authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>> {
    let bundle = match [&cluster.certificate_authority_data, &cluster.certificate_authority] {
        // The data may be wrapped over lines.
        [Some(data), _] => BASE64_STANDARD.decode(data.split_whitespace().collect::<String>())?,
        [None, Some(file)] => fs::read(file)?,
        [None, None] => return Ok(None),
    };
    let blocks = pem::parse_many(bundle)?.into_iter().filter(|block| block.tag() == "CERTIFICATE");
    Ok(Some(blocks.map(pem::Pem::into_contents).collect()))
}

/// Applies Helm's flags for the server's address and for TLS to the kubeconfig's cluster.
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
