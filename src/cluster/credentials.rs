//! The credentials that Helm's client would send, fetched once. This client's own order of choice is another.

use std::io::{IsTerminal, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, io, thread};

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};

use crate::interrupt::{self, OnSignal};
use crate::settings::Settings;

#[derive(Debug, thiserror::Error)]
#[error("the kubeconfig's credential helper gave no answer in {} s (see HELM_NOCHANGE_REQUEST_TIMEOUT)", .0.as_secs())]
pub struct HelperTimedOut(Duration);

pub fn resolve(user: &mut AuthInfo, cluster: &Cluster, settings: &Settings) -> Result<()> {
    let from_file = user.token_file.take().and_then(|file| fs::read_to_string(file).ok());
    let from_file = from_file.as_deref().map(str::trim).filter(|token| !token.is_empty());
    if let Some(token) = settings.get("kube-token").or(from_file) {
        (user.token, user.auth_provider, user.username, user.password) = (Some(token.into()), None, None, None);
    }
    let has_own = user.token.is_some() || user.client_certificate.is_some() || user.client_certificate_data.is_some();
    if let Some(helper) = user.exec.take().filter(|_| !has_own) {
        let status = &run_helper(&helper, cluster, settings.request_timeout)?["status"];
        let encoded = |key: &str| status[key].as_str().map(|pem| BASE64_STANDARD.encode(pem));
        user.token = status["token"].as_str().map(Into::into);
        (user.client_certificate_data, user.client_key_data) =
            (encoded("clientCertificateData"), encoded("clientKeyData").map(Into::into));
    }
    // The data may be wrapped over lines.
    let unwrapped = |data: &str| data.split_whitespace().collect::<String>();
    user.client_certificate_data = user.client_certificate_data.as_deref().map(unwrapped);
    user.client_key_data =
        user.client_key_data.take().map(|key| unwrapped(secrecy::ExposeSecret::expose_secret(&key)).into());
    Ok(())
}

/// Errors never quote the helper's output, which may hold a token.
fn run_helper(helper: &ExecConfig, cluster: &Cluster, limit: Duration) -> Result<Value> {
    let is_interactive = helper.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let cluster = helper.provide_cluster_info.then(|| ExecAuthCluster::try_from(cluster).ok()).flatten();
    let info = json!({"apiVersion": helper.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive, "cluster": cluster}});
    let variables = helper.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value")));
    let for_user = || if is_interactive { Stdio::inherit() } else { Stdio::null() };

    let mut command =
        Command::new(helper.command.as_ref().context("the kubeconfig's credential helper has no command")?);
    command.args(helper.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", info.to_string());
    command.stdin(for_user()).stderr(for_user()).stdout(Stdio::piped());
    let mut child =
        interrupt::spawn(&mut command, OnSignal::Kill).context("cannot run the kubeconfig's credential helper")?;
    let (mut stdout, (sender, receiver)) = (child.stdout.take().context("the helper has no output")?, mpsc::channel());
    thread::spawn(move || {
        let mut answer = Vec::new();
        sender.send(stdout.read_to_end(&mut answer).map(|_| answer))
    });
    let answer = receiver.recv_timeout(limit).map_err(|_| HelperTimedOut(limit));
    if answer.is_err() {
        child.kill()?;
    }
    let status = child.wait();
    interrupt::forget(&child);
    let answer = answer??;
    ensure!(status?.success(), "the kubeconfig's credential helper failed");
    yaml_serde::from_slice(&answer).ok().context("the kubeconfig's credential helper printed no credential")
}
