//! Helm's global settings. Helm hands them to a plugin as variables; the wrapper gets them as flags.

use std::collections::BTreeMap;
use std::env;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

const VARIABLES: [(&str, &str); 17] = [
    ("namespace", "HELM_NAMESPACE"),
    ("kube-context", "HELM_KUBECONTEXT"),
    ("kubeconfig", "KUBECONFIG"),
    ("kube-apiserver", "HELM_KUBEAPISERVER"),
    ("kube-token", "HELM_KUBETOKEN"),
    ("kube-as-user", "HELM_KUBEASUSER"),
    ("kube-as-group", "HELM_KUBEASGROUPS"),
    ("kube-ca-file", "HELM_KUBECAFILE"),
    ("kube-tls-server-name", "HELM_KUBETLS_SERVER_NAME"),
    ("kube-insecure-skip-tls-verify", "HELM_KUBEINSECURE_SKIP_TLS_VERIFY"),
    ("registry-config", "HELM_REGISTRY_CONFIG"),
    ("repository-cache", "HELM_REPOSITORY_CACHE"),
    ("repository-config", "HELM_REPOSITORY_CONFIG"),
    ("content-cache", "HELM_CONTENT_CACHE"),
    ("burst-limit", "HELM_BURST_LIMIT"),
    ("qps", "HELM_QPS"),
    ("debug", "HELM_DEBUG"),
];
const DEFAULT_REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Settings {
    /// By flag name.
    values: BTreeMap<&'static str, String>,
    pub driver: Driver,
    pub request_timeout: Duration,
    pub allows_quick_render: bool,
}

/// Where Helm stores release records.
#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    /// In Kubernetes objects of this resource.
    Objects(&'static str),
    Other,
}

impl Settings {
    pub fn flag_names() -> [&'static str; 17] {
        VARIABLES.map(|(flag, _)| flag)
    }

    /// `typed` gives each value that the command line has for a flag.
    pub fn resolve(typed: impl Fn(&str) -> Vec<String>) -> Result<Self> {
        let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let values = VARIABLES.into_iter().filter_map(|(flag, name)| {
            let mut typed = typed(flag);
            let typed = if flag == "kube-as-group" && !typed.is_empty() { Some(typed.join(",")) } else { typed.pop() };
            Some((flag, typed.or_else(|| variable(name))?))
        });
        let timeout = variable("HELM_NOCHANGE_REQUEST_TIMEOUT")
            .map(|text| parse_duration(&text).context("HELM_NOCHANGE_REQUEST_TIMEOUT"));
        Ok(Self {
            values: values.collect(),
            driver: match variable("HELM_DRIVER").as_deref() {
                None | Some("secret" | "secrets") => Driver::Objects("secrets"),
                Some("configmap" | "configmaps") => Driver::Objects("configmaps"),
                Some(_) => Driver::Other,
            },
            allows_quick_render: variable("HELM_NOCHANGE_QUICK").is_none_or(|value| is_true(&value)),
            request_timeout: timeout.transpose()?.unwrap_or(DEFAULT_REQUEST_TIMEOUT),
        })
    }

    /// Returns each flag with its value, as `resolve` takes them.
    pub fn typed(&self) -> BTreeMap<String, String> {
        self.values.iter().map(|(flag, value)| ((*flag).to_owned(), value.clone())).collect()
    }

    /// With the cluster that the command line names, whatever the environment and the home folder say.
    pub fn of_typed_cluster(mut self, typed: impl Fn(&str) -> Vec<String>) -> Result<Self> {
        for flag in ["kubeconfig", "kube-context", "kube-apiserver"] {
            self.values.insert(flag, typed(flag).pop().unwrap_or_default());
        }
        let Some(list) = self.get("kubeconfig") else {
            ensure!(self.get("kube-apiserver").is_some(), "neither --kubeconfig nor --kube-apiserver is given");
            self.values.insert("kubeconfig", "/dev/null".into());
            return Ok(self);
        };
        // No shell stands between Terraform and its post-renderer.
        let expanded = env::split_paths(list).map(|path| match path.strip_prefix("~").ok().zip(env::home_dir()) {
            Some((inside, home)) => home.join(inside),
            None => path,
        });
        let files: Vec<_> = expanded.collect();
        files.iter().try_for_each(|file| file.metadata().map(drop).with_context(|| file.display().to_string()))?;
        self.values.insert("kubeconfig", env::join_paths(files)?.to_string_lossy().into_owned());
        Ok(self)
    }

    pub fn get(&self, flag: &str) -> Option<&str> {
        self.values.get(flag).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn set_namespace(&mut self, namespace: &str) {
        self.values.insert("namespace", namespace.to_owned());
    }

    pub fn is_on(&self, flag: &str) -> bool {
        self.get(flag).is_some_and(is_true)
    }

    /// How long one of our own Helm calls may take.
    pub fn helm_timeout(&self) -> Duration {
        self.request_timeout.saturating_mul(15)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&'static str, &str)> {
        VARIABLES.into_iter().filter_map(|(flag, name)| Some((name, self.values.get(flag)?.as_str())))
    }
}

/// A duration as Go writes it, such as `5m` or `1m30s`.
fn parse_duration(text: &str) -> Result<Duration> {
    let duration = if text == "0" { Some(jiff::SignedDuration::ZERO) } else { text.parse().ok() };
    duration
        .and_then(|duration| duration.try_into().ok())
        .with_context(|| format!("`{text}` is no duration such as 30s or 5m"))
}

/// Go's idea of a true flag or variable.
pub fn is_true(text: &str) -> bool {
    matches!(text, "1" | "t" | "T" | "true" | "True" | "TRUE")
}

pub fn is_false(text: &str) -> bool {
    matches!(text, "0" | "f" | "F" | "false" | "False" | "FALSE")
}
