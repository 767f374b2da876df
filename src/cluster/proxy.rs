//! This module finds the proxy that Go's HTTP client, and so Helm, would use.

use std::net::IpAddr;

use anyhow::{Context, Result};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

/// Returns the proxy through which to reach `server`, or `None` to reach it directly.
///
/// `configured` is the kubeconfig's `proxy-url`, which overrides the environment. `variable` reads an environment
/// variable, so that tests can give their own.
pub fn url_for(
    server: &Uri,
    configured: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>> {
    let setting = |name: &str| {
        [name.to_owned(), name.to_lowercase()].iter().find_map(|name| variable(name).filter(|value| !value.is_empty()))
    };
    let is_secure = server.scheme_str() == Some("https");
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());

    // In NO_PROXY, Go also accepts a port after a host or an address. The matcher does not, so the server's is cut off.
    let port = format!(":{}", server.port_u16().unwrap_or(if is_secure { 443 } else { 80 }));
    let exceptions = setting("NO_PROXY").unwrap_or_default();
    let exceptions = exceptions
        .split(',')
        .map(str::trim)
        .map(|entry| entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']));
    let exceptions: Vec<&str> =
        exceptions.map(|entry| entry.strip_prefix("*.").unwrap_or(entry)).filter(|entry| !entry.is_empty()).collect();
    let is_excepted = exceptions.contains(&"*")
        || Matcher::builder().all("http://proxy").no(exceptions.join(",")).build().intercept(server).is_none();

    let proxy = match configured {
        Some(url) => Some(url.to_owned()),
        None if is_local || is_excepted => None,
        None => setting(if is_secure { "HTTPS_PROXY" } else { "HTTP_PROXY" }),
    };
    let with_scheme = proxy.map(|url| if url.contains("://") { url } else { format!("http://{url}") });
    with_scheme.map(|url| url.parse().ok().context("the proxy's address is no URL")).transpose()
}

#[cfg(test)]
mod tests {
    #[test]
    fn loopback_and_the_hosts_of_no_proxy_are_reached_directly() {
        for (server, no_proxy, is_proxied) in [
            ("https://127.0.0.1:6443", "", false),
            ("https://localhost", "", false),
            ("https://[::1]:6443", "", false),
            ("https://api.test", "", true),
            ("http://api.test", "", false),
            ("https://api.test", "other.test,", true),
            ("https://api.test", "other.test, api.test,", false),
            ("https://a.api.test", "*.api.test", false),
            ("https://192.0.2.7:6443", "192.0.2.7:6443", false),
            ("https://192.0.2.7:6443", "192.0.2.7:443", true),
            ("https://192.0.2.7:6443", "192.0.2.0/24", false),
            ("https://192.0.2.7", "*", false),
        ] {
            let variable = |name: &str| match name {
                "https_proxy" => Some("proxy.test:3128".to_owned()),
                "NO_PROXY" => Some(no_proxy.to_owned()),
                _ => None,
            };
            let url = |configured| {
                super::url_for(&server.parse().unwrap(), configured, variable).unwrap().map(|url| url.to_string())
            };
            assert_eq!(url(None).as_deref(), is_proxied.then_some("http://proxy.test:3128/"), "{server} {no_proxy}");
            assert_eq!(url(Some("http://own.test")).unwrap(), "http://own.test/");
        }
    }
}
