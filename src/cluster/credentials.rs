//! This module chooses the credentials that Helm's client would send. The choice cannot be left to kube, which tries
//! the kinds of credentials in another order.

use std::io::{IsTerminal, Read};
use std::process::{Command, Stdio};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use jiff::Timestamp;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};

use crate::interrupt::{self, OnSignal};
use crate::settings::Settings;

/// The error for an OIDC token that is missing, unreadable or expired. `Cluster::connect` then has Helm renew it.
#[derive(Debug, thiserror::Error)]
#[error("the kubeconfig's OIDC token has expired, and Helm could not renew it; log in again")]
pub struct OidcTokenExpired;

/// Tells whether credentials with this expiry have less than ten seconds left. The margin is Helm's, which renews an
/// OIDC token no sooner.
pub fn has_lapsed(expiry: Timestamp) -> bool {
    expiry.as_second() - Timestamp::now().as_second() < 10
}

/// Replaces the token file, the OIDC provider and the credential helper in `user` with the fixed token or certificate
/// that Helm would get from them. Returns the time at which that expires, if it is known.
pub fn resolve(user: &mut AuthInfo, cluster: &Cluster, settings: &Settings) -> Result<Option<Timestamp>> {
    let from_file = user.token_file.take().and_then(|file| fs::read_to_string(file).ok());
    let from_file = from_file.as_deref().map(str::trim).filter(|token| !token.is_empty());
    if let Some(token) = settings.get("kube-token").or(from_file) {
        (user.token, user.auth_provider, user.username, user.password) = (Some(token.into()), None, None, None);
    }
    let mut expiry = None;
    // Renewing an OIDC token is left to Helm. A refresh token may work only once, and Helm saves the next one.
    if let Some(oidc) = user.auth_provider.take_if(|provider| provider.name == "oidc")
        && user.token.is_none()
    {
        let token = oidc.config.get("id-token").ok_or(OidcTokenExpired)?;
        expiry = Some(expiry_of(token).filter(|expiry| !has_lapsed(*expiry)).ok_or(OidcTokenExpired)?);
        user.token = Some(token.as_str().into());
    }
    let has_token_or_certificate =
        user.token.is_some() || user.client_certificate.is_some() || user.client_certificate_data.is_some();
    if let Some(helper) = user.exec.take()
        && !has_token_or_certificate
    {
        let status = &run_helper(&helper, cluster)?["status"];
        let text = |key: &str| status[key].as_str().filter(|text| !text.is_empty());
        let encoded = |key| text(key).map(|pem| BASE64_STANDARD.encode(pem));
        user.token = text("token").map(Into::into);
        (user.client_certificate_data, user.client_key_data) =
            (encoded("clientCertificateData"), encoded("clientKeyData").map(Into::into));
        expiry = text("expirationTimestamp").and_then(|time| time.parse().ok());
    }
    // The base64 data may be wrapped over several lines.
    let unwrapped = |data: &str| data.split_whitespace().collect::<String>();
    user.client_certificate_data = user.client_certificate_data.as_deref().map(unwrapped);
    user.client_key_data =
        user.client_key_data.take().map(|key| unwrapped(secrecy::ExposeSecret::expose_secret(&key)).into());
    Ok(expiry)
}

/// Returns the time in the `exp` claim of a JSON web token.
fn expiry_of(id_token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(id_token.split('.').nth(1)?).ok()?;
    Timestamp::from_second(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()? as i64).ok()
}

/// Runs the kubeconfig's credential helper, and returns the `ExecCredential` that it prints.
///
/// As in Helm, the helper may prompt, and take as long as the user does. Errors never quote its output, which may hold
/// a token.
fn run_helper(helper: &ExecConfig, cluster: &Cluster) -> Result<Value> {
    let is_interactive = helper.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let cluster = if helper.provide_cluster_info { ExecAuthCluster::try_from(cluster).ok() } else { None };
    let info = json!({"apiVersion": helper.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive, "cluster": cluster}});
    let variables = helper.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value")));

    let mut command =
        Command::new(helper.command.as_ref().context("the kubeconfig's credential helper has no command")?);
    command.args(helper.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", info.to_string());
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() }).stdout(Stdio::piped());
    let mut child =
        interrupt::spawn(&mut command, OnSignal::Kill).context("cannot run the kubeconfig's credential helper")?;
    let mut answer = Vec::new();
    let read = child.stdout.take().map(|mut stdout| stdout.read_to_end(&mut answer));
    let status = child.wait();
    interrupt::forget(&child);
    read.transpose()?;
    ensure!(status?.success(), "the kubeconfig's credential helper failed");
    yaml_serde::from_slice(&answer).ok().context("the kubeconfig's credential helper printed no credential")
}
