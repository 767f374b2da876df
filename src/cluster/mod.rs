//! The Kubernetes client: release records and live objects. It reads, and patches in dry runs only.

mod config;
mod connection;
pub mod live;
mod pace;
pub mod records;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use serde::de::DeserializeOwned;

use crate::settings::Settings;
pub use config::namespace;
use pace::Pace;

const MAX_ANSWER_BYTES: usize = 64 << 20;

/// Absence is never an error, and no error stands for absence.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The server's own words, which name the user and the missing right.
    #[error("{0}")]
    Forbidden(String),
    #[error("the API server does not accept the credentials")]
    Unauthorized,
    #[error("the API server gave no answer in {} s", .0.as_secs())]
    TimedOut(Duration),
    /// Without the server's message, which can quote the object.
    #[error("the API server answered {0}")]
    Refused(StatusCode),
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    #[error("the API server's answer cannot be read")]
    Malformed,
}

#[derive(serde::Deserialize)]
struct Resource {
    name: String,
    kind: String,
    namespaced: bool,
}

pub struct Cluster {
    client: kube::Client,
    runtime: tokio::runtime::Runtime,
    pace: Pace,
    timeout: Duration,
    /// After one timeout the other requests fail at once, or each would take its turn to wait.
    stalled: Cell<bool>,
    /// The resources of each API version that has been asked for.
    served: RefCell<HashMap<String, Result<Vec<Resource>, Error>>>,
}

impl Cluster {
    pub fn connect(settings: &Settings) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let client = runtime.block_on(async {
            let config = config::load(settings).await?;
            // A failed credential helper's output would be in the message.
            connection::client(config)
                .map_err(|_| anyhow::anyhow!("the kubeconfig's credentials cannot be used outside Helm"))
        })?;
        Ok(Self {
            client,
            runtime,
            pace: Pace::from_settings(settings),
            timeout: settings.request_timeout,
            stalled: Cell::new(false),
            served: RefCell::default(),
        })
    }

    /// Runs requests side by side, in bounded number, and returns their results in order.
    fn all<T>(&self, requests: impl Iterator<Item = impl Future<Output = T>>) -> Vec<T> {
        self.runtime.block_on(stream::iter(requests).buffered(self.pace.at_once).collect())
    }

    async fn send<T: DeserializeOwned>(
        &self,
        request: http::request::Builder,
        body: Vec<u8>,
    ) -> Result<Option<T>, Error> {
        if self.stalled.get() {
            return Err(Error::TimedOut(self.timeout));
        }
        self.pace.turn().await;
        let exchange = async {
            let response = self.client.send(request.body(body.into())?).await?;
            let status = response.status();
            let body = Limited::new(response.into_body(), MAX_ANSWER_BYTES)
                .collect()
                .await
                .map_err(anyhow::Error::from_boxed)?;
            anyhow::Ok((status, body.to_bytes()))
        };
        let answer = tokio::time::timeout(self.timeout, exchange).await.map_err(|_| {
            self.stalled.set(true);
            Error::TimedOut(self.timeout)
        })?;
        let (status, body) = answer.map_err(|error| Error::Unreachable(error.root_cause().to_string()))?;
        match status {
            _ if status.is_success() => serde_json::from_slice(&body).map(Some).map_err(|_| Error::Malformed),
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::UNAUTHORIZED => Err(Error::Unauthorized),
            StatusCode::FORBIDDEN => {
                let said = serde_json::from_slice::<serde_json::Value>(&body).unwrap_or_default();
                Err(Error::Forbidden(
                    said["message"].as_str().unwrap_or("the API server forbids the request").to_owned(),
                ))
            }
            _ => Err(Error::Refused(status)),
        }
    }

    async fn get<T: DeserializeOwned>(&self, path: String) -> Result<Option<T>, Error> {
        self.send(Request::get(path), Vec::new()).await
    }
}

/// A name as part of a URL.
fn escaped(name: &str) -> impl std::fmt::Display {
    const RESERVED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    percent_encoding::utf8_percent_encode(name, RESERVED)
}
