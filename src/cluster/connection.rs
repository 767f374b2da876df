//! The HTTP client for a configuration.

use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use tower::{BoxError, ServiceBuilder};

/// As kube builds it, but with `TCP_NODELAY`: without, each connection's first request waits 40 ms.
pub fn client(mut config: kube::Config) -> Result<kube::Client, kube::Error> {
    // kube would ask a group that is down again and again, until the time is up.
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

/// Certificates that Helm's TLS library takes and ours does not. Ours names these errors only in their text.
pub fn tls_limit(error: &str) -> Option<&'static str> {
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
