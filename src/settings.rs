//! This module holds Helm's global settings, such as the namespace and the kubeconfig. Helm hands them to a plugin as
//! environment variables. The wrapper, which runs in Helm's place, gets them as flags.

use std::collections::BTreeMap;
use std::env;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// Each of Helm's global flags, with the environment variable that sets the same thing.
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

/// Helm's global settings for this run, and those of the plugin's own that only a variable can set.
#[derive(Clone)]
pub struct Settings {
    /// The value of each global flag that is set, by the flag's name.
    values: BTreeMap<&'static str, String>,
    pub driver: Driver,
    /// How long one request to the API server may take, including its retries.
    pub request_timeout: Duration,
    /// False if `HELM_NOCHANGE_QUICK` turns off the quick render, which is a dry run on Helm's memory driver.
    pub allows_quick_render: bool,
}

/// The place where Helm stores release records, as `HELM_DRIVER` chooses it.
#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    /// The records are Kubernetes objects of this resource, which is `secrets` or `configmaps`.
    Objects(&'static str),
    /// The records are somewhere that only Helm can read, such as an SQL database.
    Other,
}

impl Settings {
    /// Returns the names of Helm's global flags, without their dashes.
    pub fn flag_names() -> [&'static str; 17] {
        VARIABLES.map(|(flag, _)| flag)
    }

    /// Reads the settings from the command line and the environment. A flag overrides its variable.
    ///
    /// `flag_values` returns each value that the command line has for a flag. The last one counts, except that all
    /// values of `--kube-as-group` do.
    pub fn resolve(flag_values: impl Fn(&str) -> Vec<String>) -> Result<Self> {
        let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let values = VARIABLES.into_iter().filter_map(|(flag, name)| {
            let mut given = flag_values(flag);
            let from_flag =
                if flag == "kube-as-group" && !given.is_empty() { Some(given.join(",")) } else { given.pop() };
            Some((flag, from_flag.or_else(|| variable(name))?))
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

    /// Returns these settings with the cluster that the command line names, whatever the environment and the home
    /// folder say. Fails if the command line names no cluster, or a kubeconfig that does not exist.
    pub fn with_cluster_from_flags(mut self, flag_values: impl Fn(&str) -> Vec<String>) -> Result<Self> {
        for flag in ["kubeconfig", "kube-context", "kube-apiserver"] {
            self.values.insert(flag, flag_values(flag).pop().unwrap_or_default());
        }
        let Some(list) = self.get("kubeconfig") else {
            ensure!(self.get("kube-apiserver").is_some(), "neither --kubeconfig nor --kube-apiserver is given");
            self.values.insert("kubeconfig", "/dev/null".into());
            return Ok(self);
        };
        // A leading `~` is expanded here, since Terraform starts its post-renderer with no shell that would do so.
        let expanded = env::split_paths(list).map(|path| match path.strip_prefix("~").ok().zip(env::home_dir()) {
            Some((inside, home)) => home.join(inside),
            None => path,
        });
        let files: Vec<_> = expanded.collect();
        for file in &files {
            file.metadata().with_context(|| file.display().to_string())?;
        }
        self.values.insert("kubeconfig", env::join_paths(files)?.to_string_lossy().into_owned());
        Ok(self)
    }

    /// Returns the value of a global flag, or `None` if it is unset or empty.
    pub fn get(&self, flag: &str) -> Option<&str> {
        self.values.get(flag).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Overrides the namespace, also for the Helm calls that are given these settings.
    pub fn set_namespace(&mut self, namespace: &str) {
        self.values.insert("namespace", namespace.to_owned());
    }

    /// Tells whether a global switch, such as `debug`, is set to true.
    pub fn is_on(&self, flag: &str) -> bool {
        self.get(flag).is_some_and(is_true)
    }

    /// Returns how long one of the plugin's own Helm calls, such as a render, may take.
    pub fn helm_timeout(&self) -> Duration {
        self.request_timeout.saturating_mul(15)
    }

    /// Returns the environment variables that hand these settings on to Helm, each with its value.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, &str)> {
        VARIABLES.into_iter().filter_map(|(flag, name)| Some((name, self.values.get(flag)?.as_str())))
    }
}

/// Parses a duration as Go writes it, such as `5m` or `1m30s`.
fn parse_duration(text: &str) -> Result<Duration> {
    let duration = if text == "0" { Some(jiff::SignedDuration::ZERO) } else { text.parse().ok() };
    duration
        .and_then(|duration| duration.try_into().ok())
        .with_context(|| format!("`{text}` is no duration such as 30s or 5m"))
}

/// Tells whether Go reads the value of a flag or variable as true.
pub fn is_true(text: &str) -> bool {
    matches!(text, "1" | "t" | "T" | "true" | "True" | "TRUE")
}

/// Tells whether Go reads the value of a flag or variable as false. Some texts are neither true nor false.
pub fn is_false(text: &str) -> bool {
    matches!(text, "0" | "f" | "F" | "false" | "False" | "FALSE")
}
