//! Whether two certificates, or two keys, came from the same call in a template.

use jiff::Timestamp;
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::doubt::{OTHER_SHAPE, Passed, require};

const LEAST_SECONDS_LEFT: i64 = 30 * 86_400;
const SUBJECT_KEY: &str = "2.5.29.14";
const AUTHORITY_KEY: &str = "2.5.29.35";
/// Extensions that are derived from the keys, and so differ with them.
const KEY_IDENTIFIERS: [&str; 2] = [SUBJECT_KEY, AUTHORITY_KEY];
/// The numbers in keys of one size differ by a few leading zeros; those of two sizes by far more.
const KEY_LENGTH_SPREAD: usize = 16;

pub fn compare(deployed: &str, fresh: &str, second: &str, now: Timestamp) -> Passed {
    let ((old_label, old), (label, new)) = decode(deployed).zip(decode(fresh)).ok_or(OTHER_SHAPE)?;
    require(old_label == label, "the deployed key or certificate is of another type")?;
    if label.ends_with("KEY") {
        return require(old.len().abs_diff(new.len()) <= KEY_LENGTH_SPREAD, "the deployed key has another size");
    }
    let second = decode(second).map(|(_, der)| der).unwrap_or_default();
    let [Ok(old), Ok(new), Ok(second)] = [old, new, second].map(|der| Certificate::from_der(&der)) else {
        return Err("it is no certificate that can be read");
    };
    compare_certificates(&old, &new, now)?;
    // A key that two renders share is not generated: it is given, as that of an outside authority is.
    let [old, new, second] = [&old, &new, &second].map(keys);
    require(
        (0..2).all(|at| new[at] != second[at] || old[at] == new[at]),
        "the deployed certificate has another key or authority",
    )
}

/// What ties one key or certificate to another.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tie {
    /// The first is a certificate of the key that the second is, or is also a certificate of.
    SameKey,
    SignedBy,
    SameAuthority,
    /// An Ed25519 key does not hold its public half, so it may be that of any such certificate.
    PerhapsSameKey,
}

pub fn ties(one: &str, other: &str) -> Vec<Tie> {
    const ED25519_KEY_BYTES: usize = 32;
    const IDENTIFIER_BYTES: usize = 20;
    let Some(((_, one), (_, other))) = decode(one).zip(decode(other)) else { return Vec::new() };
    let Ok(one) = Certificate::from_der(&one) else { return Vec::new() };
    let [key, signer] = keys(&one).map(Option::unwrap_or_default);
    // A private key holds the numbers of the public one, in another wrapping.
    let core = key.get(key.len() / 4..key.len() * 3 / 4).unwrap_or_default();
    let certificate = Certificate::from_der(&other).ok();
    let names_signer = |identifier: &str| {
        let named = certificate.as_ref().and_then(|certificate| extension(certificate, identifier));
        let digits = signer.len().checked_sub(IDENTIFIER_BYTES).map(|start| &signer[start..]);
        named.zip(digits).is_some_and(|(named, digits)| named.ends_with(digits))
    };
    let holds = [
        (Tie::SameKey, memchr::memmem::find(&other, core).is_some()),
        (Tie::SignedBy, names_signer(SUBJECT_KEY)),
        (Tie::SameAuthority, names_signer(AUTHORITY_KEY)),
        (Tie::PerhapsSameKey, key.len() == ED25519_KEY_BYTES && other.len() < 2 * ED25519_KEY_BYTES),
    ];
    holds.into_iter().filter_map(|(tie, holds)| holds.then_some(tie)).collect()
}

fn extension<'a>(certificate: &'a Certificate, identifier: &str) -> Option<&'a [u8]> {
    let mut all = certificate.tbs_certificate().extensions().into_iter().flatten();
    Some(all.find(|extension| extension.extn_id.to_string() == identifier)?.extn_value.as_bytes())
}

/// The certificate's own key, and the identifier of the key that signed it.
fn keys(certificate: &Certificate) -> [Option<&[u8]>; 2] {
    let own = certificate.tbs_certificate().subject_public_key_info().subject_public_key.raw_bytes();
    [Some(own), extension(certificate, AUTHORITY_KEY)]
}

fn decode(block: &str) -> Option<(String, Vec<u8>)> {
    // The block may stand in a JSON string.
    let block = ::pem::parse(block.replace("\\n", "\n")).ok()?;
    Some((block.tag().to_owned(), block.into_contents()))
}

fn compare_certificates(old: &Certificate, new: &Certificate, now: Timestamp) -> Passed {
    let sides = [old.tbs_certificate(), new.tbs_certificate()];
    let [old, new] = sides;
    require(
        old.subject() == new.subject() && old.issuer() == new.issuer(),
        "the deployed certificate has another subject or issuer",
    )?;

    let [old, new] = sides.map(|side| {
        let extensions = side.extensions().into_iter().flatten();
        extensions
            .filter(|extension| !KEY_IDENTIFIERS.contains(&extension.extn_id.to_string().as_str()))
            .collect::<Vec<_>>()
    });
    require(old == new, "the deployed certificate has other hosts or uses")?;

    let [old, new] = sides.map(|side| side.subject_public_key_info());
    let spread = old.subject_public_key.raw_bytes().len().abs_diff(new.subject_public_key.raw_bytes().len());
    require(
        old.algorithm == new.algorithm && spread <= KEY_LENGTH_SPREAD,
        "the deployed certificate has another key type",
    )?;

    let [(old_start, old_end), (new_start, new_end)] = sides.map(|side| {
        let seconds = |time: x509_cert::time::Time| time.to_unix_duration().as_secs() as i64;
        (seconds(side.validity().not_before), seconds(side.validity().not_after))
    });
    require(
        (old_end - old_start).abs_diff(new_end - new_start) <= 60,
        "the deployed certificate has another lifetime",
    )?;
    require(old_end - now.as_second() >= LEAST_SECONDS_LEFT, "the deployed certificate has less than 30 days left")
}
