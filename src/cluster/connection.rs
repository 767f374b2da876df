//! This module builds the HTTP client for a cluster's configuration, and explains the certificates that it cannot use.

use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use tower::{BoxError, ServiceBuilder};

/// Builds the client as kube does, but with `TCP_NODELAY`. Without that, the first request of each connection waits 40
/// ms. With a proxy, kube's own client is used.
pub fn client(mut config: kube::Config) -> Result<kube::Client, kube::Error> {
    // With its own retries, kube would ask an API group that is down again and again, until the time is up.
    config.default_retry = false;
    if config.proxy_url.is_some() {
        return config.try_into();
    }
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(Client::builder(TokioExecutor::new()).build(config.rustls_https_connector_with_connector(connector)?));
    Ok(kube::Client::new(service, config.default_namespace))
}

/// Returns advice for the user if the error is about a certificate that Helm's TLS library accepts and the plugin's
/// does not. The plugin's library names these errors only in their text.
pub fn unsupported_certificate(error: &str) -> Option<&'static str> {
    let limits = [
        (
            "UnsupportedCertVersion",
            "the plugin's TLS library cannot use an X.509 version 1 certificate; issue it again with any extension, \
             such as extendedKeyUsage, or use a token",
        ),
        (
            "CaUsedAsEndEntity",
            "the plugin's TLS library cannot accept a server certificate that is its own authority; give the server \
             one with CA:FALSE",
        ),
    ];
    limits.into_iter().find(|(name, _)| error.contains(name)).map(|(_, words)| words)
}
