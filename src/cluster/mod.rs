//! This module is the Kubernetes client, which reads release records and live objects. Its writes are dry runs, except
//! for the patch that restores a kept value after an automatic rollback.
//!
//! This file sends requests, with retries and a time limit. The other files are:
//!
//! - `records`, `live` and `capabilities`, which ask for release records, live objects and the served APIs.
//! - `config`, `credentials` and `proxy`, which find the cluster and log in as Helm would.
//! - `connection`, which builds the HTTP client, and `pace`, which limits the rate of requests.

mod capabilities;
mod config;
mod connection;
mod credentials;
pub mod live;
mod pace;
mod proxy;
pub mod records;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use serde::de::DeserializeOwned;

use crate::settings::Settings;
pub use config::{
    context_and_host, ensure_named, files as kubeconfig_files, helm_reads_kubeconfig_alike, namespace, token_file,
};
use pace::Pace;

const MAX_ANSWER_BYTES: usize = 64 << 20;
/// The `Accept` header that asks for a list with only the metadata of each object.
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
/// How often a request is repeated because the server has asked for that.
const MOST_RETRIES: usize = 10;
/// The pauses before a read that has failed is tried again.
const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(300), Duration::from_millis(900)];

/// The reason why a request failed. An object that does not exist is never an error, and no error may be taken to mean
/// that an object does not exist.
#[derive(Debug, Clone, thiserror::Error)]
pub enum ClusterError {
    /// The request is forbidden. Of the server's message, the text has only the part that names the user and the
    /// missing right.
    #[error("{0}")]
    Forbidden(String),
    #[error("the API server does not accept the credentials")]
    Unauthorized,
    #[error("the API server gave no answer in {} s", .0.as_secs())]
    TimedOut(Duration),
    /// The server answered with another error status. Its message is left out, because it can quote the object.
    #[error("the API server answered {0}")]
    Refused(StatusCode),
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    /// The kubeconfig asks for something that Helm can do and this client cannot.
    #[error("cannot reach the API server: {0}")]
    Unsupported(&'static str),
    #[error("the API server's answer cannot be read")]
    Malformed,
}

impl ClusterError {
    /// Tells whether every later run would get the same error, so that stopping for it would stop all upgrades.
    pub fn is_permanent(&self) -> bool {
        matches!(self, Self::Forbidden(_) | Self::Unsupported(_))
    }
}

/// One resource in the API server's discovery list.
#[derive(serde::Deserialize)]
struct ApiResource {
    /// The resource's name in a URL, such as `deployments`. A subresource has a slash, as in `deployments/scale`.
    name: String,
    kind: String,
    namespaced: bool,
}

/// A client for one API server. Its public methods block until they have their answer.
pub struct Cluster {
    client: kube::Client,
    /// The time at which the credentials expire, if that is known.
    expiry: Option<jiff::Timestamp>,
    runtime: tokio::runtime::Runtime,
    pace: Pace,
    timeout: Duration,
    /// The API groups in which a request has timed out. Further requests to them fail at once, or each would wait for
    /// the whole time limit in turn.
    stalled_groups: RefCell<HashSet<String>>,
    /// The resources of each API version that has been asked for.
    served: RefCell<HashMap<String, Result<Vec<ApiResource>, ClusterError>>>,
}

impl Cluster {
    /// Builds a client for the cluster that Helm would use, and runs the kubeconfig's credential helper if one is
    /// needed. If the kubeconfig's OIDC token has expired, it calls `renew_token`, which has Helm renew the token.
    pub fn connect(settings: &Settings, renew_token: impl FnOnce()) -> Result<Self, ClusterError> {
        let mut loaded = config::load(settings);
        if loaded.as_ref().is_err_and(|error| error.is::<credentials::OidcTokenExpired>()) {
            renew_token();
            loaded = config::load(settings);
        }
        let (config, expiry) = loaded.map_err(|error| ClusterError::Unreachable(format!("{error:#}")))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| ClusterError::Unreachable(error.to_string()))?;
        // The client's own message is dropped, because it could quote the credentials.
        let client = runtime.block_on(async { connection::client(config) }).map_err(|error| {
            let problem = connection::unsupported_certificate(&format!("{error:?}"));
            ClusterError::Unsupported(problem.unwrap_or("the kubeconfig's credentials cannot be used outside Helm"))
        })?;
        Ok(Self {
            client,
            expiry,
            runtime,
            pace: Pace::from_settings(settings),
            timeout: settings.request_timeout,
            stalled_groups: RefCell::default(),
            served: RefCell::default(),
        })
    }

    /// Tells whether the client's credentials have expired, or are about to.
    pub fn has_lapsed(&self) -> bool {
        self.expiry.is_some_and(credentials::has_lapsed)
    }

    /// Runs requests side by side, in bounded number, and returns their results in order.
    fn run_all<T>(&self, requests: impl Iterator<Item = impl Future<Output = T>>) -> Vec<T> {
        self.runtime.block_on(stream::iter(requests).buffered(self.pace.at_once).collect())
    }

    /// Sends a request once, and returns the head and the body of the answer.
    async fn ask_once(
        &self,
        request: &http::request::Parts,
        body: &[u8],
    ) -> anyhow::Result<(http::response::Parts, Vec<u8>)> {
        let response = self.client.send(Request::from_parts(request.clone(), body.to_vec().into())).await?;
        let (head, answer) = response.into_parts();
        let answer = Limited::new(answer, MAX_ANSWER_BYTES).collect().await.map_err(anyhow::Error::from_boxed)?;
        Ok((head, answer.to_bytes().into()))
    }

    /// Sends a request, with retries and within the time limit, and returns the status and the body of the answer. An
    /// answer that rejects the credentials or names a missing right becomes an error.
    async fn exchange(
        &self,
        request: http::request::Builder,
        body: Vec<u8>,
    ) -> Result<(StatusCode, Vec<u8>), ClusterError> {
        let (request, ()) = request.body(()).map_err(|_| ClusterError::Malformed)?.into_parts();
        let group: String = request.uri.path().split_inclusive('/').take(3).collect();
        if self.stalled_groups.borrow().contains(&group) {
            return Err(ClusterError::TimedOut(self.timeout));
        }
        self.pace.wait_for_turn().await;
        let exchange = async {
            let mut retries = 0..MOST_RETRIES;
            // A write is repeated only if the server asks for that.
            let pauses: &[Duration] = if request.method == http::Method::GET { &RETRY_PAUSES } else { &[] };
            let mut pauses = pauses.iter().copied();
            loop {
                let answer = self.ask_once(&request, &body).await;
                let pause = match &answer {
                    Ok((head, _)) if !is_retryable(head.status) => None,
                    Ok((head, body)) if let Some(pause) = pause_asked_for(head, body) => retries.next().map(|_| pause),
                    _ => pauses.next(),
                };
                match pause {
                    Some(pause) => tokio::time::sleep(pause).await,
                    None => return answer.map(|(head, body)| (head.status, body)),
                }
            }
        };
        let answer = tokio::time::timeout(self.timeout, exchange).await.map_err(|_| {
            self.stalled_groups.borrow_mut().insert(group);
            ClusterError::TimedOut(self.timeout)
        })?;
        let (status, body) = answer.map_err(|error: anyhow::Error| {
            let cause = error.root_cause().to_string();
            connection::unsupported_certificate(&cause)
                .map_or(ClusterError::Unreachable(cause), ClusterError::Unsupported)
        })?;
        let missing_right = lazy_regex::regex!(
            r#"User "[^"]*" cannot \w+ resource "[^"]*" in API group "[^"]*"( in the namespace "[^"]*"| at the cluster scope)?"#
        );
        match status {
            StatusCode::UNAUTHORIZED => Err(ClusterError::Unauthorized),
            StatusCode::FORBIDDEN if let Some(right) = missing_right.find(&message_in(&body)) => {
                Err(ClusterError::Forbidden(right.as_str().to_owned()))
            }
            _ => Ok((status, body)),
        }
    }

    /// Sends a request and parses the JSON of its answer. Returns `None` if the server answers 404.
    async fn send<T: DeserializeOwned>(
        &self,
        request: http::request::Builder,
        body: Vec<u8>,
    ) -> Result<Option<T>, ClusterError> {
        match self.exchange(request, body).await? {
            (status, body) if status.is_success() => {
                serde_json::from_slice(&body).map(Some).map_err(|_| ClusterError::Malformed)
            }
            (StatusCode::NOT_FOUND, _) => Ok(None),
            // The server's message is dropped: an admission webhook's refusal is also a 403, and may quote the object.
            (StatusCode::FORBIDDEN, _) => Err(ClusterError::Forbidden("the API server forbids the request".into())),
            (status, _) => Err(ClusterError::Refused(status)),
        }
    }

    async fn get<T: DeserializeOwned>(&self, path: String) -> Result<Option<T>, ClusterError> {
        self.send(Request::get(path), Vec::new()).await
    }
}

fn is_retryable(status: StatusCode) -> bool {
    status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS
}

/// Returns the pause after which the server wants to be asked again, or `None` if it does not ask for a retry. If
/// etcd's leader has changed, the pause is zero, as it is for Helm.
fn pause_asked_for(head: &http::response::Parts, body: &[u8]) -> Option<Duration> {
    let seconds = head.headers.get(http::header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    seconds.or(message_in(body).ends_with("etcdserver: leader changed").then_some(0)).map(Duration::from_secs)
}

/// Returns the message of the `Status` object in an answer's body, or an empty string if there is none.
fn message_in(status: &[u8]) -> String {
    serde_json::from_slice::<serde_json::Value>(status).unwrap_or_default()["message"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

/// Percent-encodes a name, so that it can be part of a URL.
fn escaped(name: &str) -> impl std::fmt::Display {
    const RESERVED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    percent_encoding::utf8_percent_encode(name, RESERVED)
}
