//! This module reads `HELM_NOCHANGE_RENEW` and `HELM_NOCHANGE_ALLOW`, the variables that do the work of `--renew` and
//! `--allow`.
//!
//! helmfile runs many releases, and each in two steps: a diff and an upgrade. A variable reaches both steps, and each
//! of its entries names the release that it is for, as in `web=Secret/web:KEY`. The part after `=` is an address.

use anyhow::{Context, Result, anyhow, ensure};

use crate::manifest::Address;
use crate::report::variable_for;

/// The release that a command is about.
pub struct TargetRelease<'a> {
    pub release: &'a str,
    pub namespace: &'a str,
    /// True if the program runs as the wrapper, in Helm's place.
    pub is_wrapped: bool,
}

/// Adds the variable's entries for this release to the addresses that the flag has given. Fails if the flag was given
/// to the wrapper, where it would reach only one of helmfile's steps.
pub fn add_from(variable: &str, flag: &str, subject: &TargetRelease, addresses: &mut Vec<Address>) -> Result<()> {
    ensure!(
        !subject.is_wrapped || addresses.is_empty(),
        "{flag} would reach only one of helmfile's two steps. In its place, run helmfile with {}",
        variable_for(variable, subject.release, addresses)
    );
    let entries = std::env::var(variable).unwrap_or_default();
    addresses.extend(addresses_for_release(&entries, subject).with_context(|| format!("cannot use {variable}"))?);
    Ok(())
}

/// Returns the addresses of the entries that name this release. A malformed entry is an error, whichever release it is
/// for.
fn addresses_for_release(entries: &str, subject: &TargetRelease) -> Result<Vec<Address>> {
    let mut addresses = Vec::new();
    for entry in entries.split(|c: char| c == ',' || c.is_whitespace()).filter(|entry| !entry.is_empty()) {
        let malformed =
            || anyhow!("write each entry as RELEASE=KIND/NAME or RELEASE=KIND/NAME:KEY, and not as `{entry}`");
        let (_, namespace, release, address) =
            lazy_regex::regex_captures!(r"^(?:([a-z0-9-]+)/)?([a-z0-9.-]+)=(.*)$", entry).ok_or_else(malformed)?;
        let address: Address = address.parse().map_err(|_| malformed())?;
        if release == subject.release && (namespace.is_empty() || namespace == subject.namespace) {
            addresses.push(address);
        }
    }
    Ok(addresses)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_for_its_release_alone_and_a_malformed_one_is_an_error_for_all() {
        let subject = TargetRelease { release: "web", namespace: "prod", is_wrapped: true };
        let entries =
            "web=Secret/a:key, api=Secret/b\r\nprod/web=Secret/c,test/web=Secret/d,web=Pod/e:spec.env[name=A]";
        let found = Vec::from_iter(addresses_for_release(entries, &subject).unwrap().iter().map(Address::to_string));
        assert_eq!(found, ["Secret/a:key", "Secret/c", "Pod/e:spec.env[name=A]"]);
        for malformed in ["Secret/a", "api=a", "=Secret/a", "Pod/e:spec.env[name=A]"] {
            assert!(addresses_for_release(malformed, &subject).is_err(), "{malformed}");
        }
    }
}
