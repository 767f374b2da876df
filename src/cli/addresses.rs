//! The variables that stand for `--renew` and `--allow`. helmfile runs many releases, and each in two steps. A variable
//! reaches both steps, and each of its entries names the release that it is for.

use anyhow::{Context, Result, anyhow, ensure};

use crate::manifest::Address;
use crate::report::variable_for;

/// The release that a command is about.
pub struct Subject<'a> {
    pub release: &'a str,
    pub namespace: &'a str,
    /// Whether the wrapper runs the command.
    pub is_wrapped: bool,
}

/// Adds what the variable says of this release to the addresses that the flag has given.
pub fn add_from(variable: &str, flag: &str, subject: &Subject, addresses: &mut Vec<Address>) -> Result<()> {
    ensure!(
        !subject.is_wrapped || addresses.is_empty(),
        "{flag} would reach only one of helmfile's two steps. In its place, run helmfile with {}",
        variable_for(variable, subject.release, addresses)
    );
    let entries = std::env::var(variable).unwrap_or_default();
    addresses.extend(of_release(&entries, subject).with_context(|| format!("cannot use {variable}"))?);
    Ok(())
}

fn of_release(entries: &str, subject: &Subject) -> Result<Vec<Address>> {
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
        let subject = Subject { release: "web", namespace: "prod", is_wrapped: true };
        let entries =
            "web=Secret/a:key, api=Secret/b\r\nprod/web=Secret/c,test/web=Secret/d,web=Pod/e:spec.env[name=A]";
        let found = Vec::from_iter(of_release(entries, &subject).unwrap().iter().map(Address::to_string));
        assert_eq!(found, ["Secret/a:key", "Secret/c", "Pod/e:spec.env[name=A]"]);
        for malformed in ["Secret/a", "api=a", "=Secret/a", "Pod/e:spec.env[name=A]"] {
            assert!(of_release(malformed, &subject).is_err(), "{malformed}");
        }
    }
}
