//! This module finds keys and certificates in text, and tells whether a deployed one could have come from the call that
//! generated a fresh one.
//!
//! A *block* is one key or certificate in PEM, from its `-----BEGIN` line to its `-----END` line.

use jiff::Timestamp;
use lazy_regex::regex;
use ring::signature::{self, KeyPair, UnparsedPublicKey, VerificationAlgorithm};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

/// The least time that a certificate must have left in order to be kept. One with less is renewed, since the next
/// upgrade may be weeks away.
const LEAST_SECONDS_LEFT: i64 = 30 * 86_400;
/// The seconds by which two lifetimes may differ and still count as equal. Sprig, Helm's library of template functions,
/// reads the clock once for a certificate's start and again for its end.
const LIFETIME_SPREAD: u64 = 60;
/// The object identifiers of the extensions for the subject's and the authority's key. They are derived from the keys,
/// so they differ between any two generated certificates and are not compared.
const KEY_IDENTIFIERS: [&str; 2] = ["2.5.29.14", "2.5.29.35"];
/// The bytes by which two keys may differ in length and still count as of one size. The numbers in keys of one size
/// differ by a few leading zeros, and those of two sizes by far more.
const KEY_LENGTH_SPREAD: usize = 16;

/// The reason why a deployed key or certificate is not one that the chart would generate. The gravest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    /// The deployed text is no key or certificate at all.
    Unparsed,
    /// The chart now needs a part of the chain that was never stored.
    LostPart,
    /// The block, or the key in it, is of another type or size.
    OtherKind,
    /// The certificate has another subject or issuer, or other hosts or uses.
    OtherNames,
    /// The certificate was issued for a longer or a shorter time.
    OtherLifetime,
    /// The certificate has less than 30 days left, or less than a third of its life.
    Expiring,
    /// The certificate does not fit its key or its authority, or two places of one block hold different ones.
    Unrelated,
}

/// Returns the flaw `otherwise` as an error unless the condition holds.
pub fn require(condition: bool, otherwise: Flaw) -> Result<(), Flaw> {
    if condition { Ok(()) } else { Err(otherwise) }
}

/// Returns everything in the text that looks like a PEM block. The contents are not checked.
pub fn blocks(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    regex!("-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----").find_iter(text)
}

/// Returns the block as Go prints it, however its lines are indented, joined or escaped, so that two blocks can be
/// compared as text. Returns `None` if the text is not exactly one valid block.
pub fn canonical(block: &str) -> Option<String> {
    let (_, tag, body) =
        lazy_regex::regex_captures!("^-----BEGIN ([A-Z ]+)-----([^-]+)-----END [A-Z ]+-----$", block.trim())?;
    let body = regex!(r"\\+[rn]|\s").replace_all(body, "");
    let parsed = ::pem::parse(format!("-----BEGIN {tag}-----\n{body}\n-----END {tag}-----")).ok()?;
    Some(::pem::encode_config(&parsed, ::pem::EncodeConfig::new().set_line_ending(::pem::LineEnding::LF)))
}

/// Returns a canonical block with its lines joined as those of `model` are, with the same indentation or escapes.
pub fn laid_out_like(block: &str, model: &str) -> String {
    let between = regex!(r"-----((?:\\+[rn]|\s)+)").captures(model);
    block.trim_end().replace('\n', between.as_ref().map_or("\n", |between| &between[1]))
}

fn certificate(block: &str) -> Option<Certificate> {
    Certificate::from_der(::pem::parse(block).ok()?.contents()).ok()
}

/// Returns when the certificate expires, or `None` if the block is no certificate.
pub fn expiry(block: &str) -> Option<Timestamp> {
    let end = certificate(&canonical(block)?)?.tbs_certificate().validity().not_after;
    Timestamp::from_second(end.to_unix_duration().as_secs().try_into().ok()?).ok()
}

fn public_key(certificate: &Certificate) -> &[u8] {
    certificate.tbs_certificate().subject_public_key_info().subject_public_key.raw_bytes()
}

/// Tells whether `key` is the private key of the certificate `block`.
pub fn is_key_of(key: &str, block: &str) -> bool {
    let (Ok(key), Some(certificate)) = (::pem::parse(key), certificate(block)) else { return false };
    let public = public_key(&certificate);
    match signature::Ed25519KeyPair::from_pkcs8_maybe_unchecked(key.contents()) {
        Ok(pair) => pair.public_key().as_ref() == public,
        // Other private keys contain the numbers of the public key in another wrapping, so the middle half of the
        // public key is sought in them.
        Err(_) => {
            key.tag().ends_with("KEY")
                && memchr::memmem::find(key.contents(), &public[public.len() / 4..public.len() * 3 / 4]).is_some()
        }
    }
}

/// Tells whether the certificate `block` was signed with the key of the certificate `authority`.
pub fn is_signed_by(block: &str, authority: &str) -> bool {
    let algorithms: [&dyn VerificationAlgorithm; 4] = [
        &signature::RSA_PKCS1_2048_8192_SHA256,
        &signature::ECDSA_P256_SHA256_ASN1,
        &signature::ECDSA_P384_SHA384_ASN1,
        &signature::ED25519,
    ];
    certificate(block).zip(certificate(authority)).is_some_and(|(signed, authority)| {
        let message = signed.tbs_certificate().to_der().unwrap_or_default();
        algorithms.into_iter().any(|algorithm| {
            let key = UnparsedPublicKey::new(algorithm, public_key(&authority));
            key.verify(&message, signed.signature().raw_bytes()).is_ok()
        })
    })
}

/// Checks that `deployed` could have come from the call that generated `fresh`, and returns the first flaw if not. Both
/// blocks have to be canonical.
///
/// A key needs the same type and size. A certificate also needs the same names, uses and lifetime, and enough time left
/// at `now`.
pub fn admit(deployed: &str, fresh: &str, now: Timestamp) -> Result<(), Flaw> {
    let (Ok(old), Ok(new)) = (::pem::parse(deployed), ::pem::parse(fresh)) else { return Err(Flaw::Unparsed) };
    require(old.tag() == new.tag(), Flaw::OtherKind)?;
    if new.tag().ends_with("KEY") {
        return require(old.contents().len().abs_diff(new.contents().len()) <= KEY_LENGTH_SPREAD, Flaw::OtherKind);
    }
    let (old, new) = certificate(deployed).zip(certificate(fresh)).ok_or(Flaw::Unparsed)?;
    let sides = [old.tbs_certificate(), new.tbs_certificate()];
    let algorithms = sides.map(|side| &side.subject_public_key_info().algorithm);
    let spread = public_key(&old).len().abs_diff(public_key(&new).len());
    require(algorithms[0] == algorithms[1] && spread <= KEY_LENGTH_SPREAD, Flaw::OtherKind)?;

    let [old, new] = sides.map(|side| {
        let extensions = side.extensions().into_iter().flatten();
        let compared =
            extensions.filter(|extension| !KEY_IDENTIFIERS.contains(&extension.extn_id.to_string().as_str()));
        (side.subject(), side.issuer(), compared.collect::<Vec<_>>())
    });
    require(old == new, Flaw::OtherNames)?;

    let [(start, end), (new_start, new_end)] = sides.map(|side| {
        let seconds = |time: x509_cert::time::Time| time.to_unix_duration().as_secs() as i64;
        (seconds(side.validity().not_before), seconds(side.validity().not_after))
    });
    require((end - start).abs_diff(new_end - new_start) <= LIFETIME_SPREAD, Flaw::OtherLifetime)?;
    require(end - now.as_second() >= LEAST_SECONDS_LEFT.max((end - start) / 3), Flaw::Expiring)
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, Issuer, KeyPair, date_time_ymd};

    use super::*;

    fn request(host: &str, first_year: i32, years: i32) -> CertificateParams {
        let mut request = CertificateParams::new([host.to_owned()]).unwrap();
        (request.not_before, request.not_after) =
            (date_time_ymd(first_year, 1, 1), date_time_ymd(first_year + years, 1, 1));
        request
    }

    fn self_signed(request: &CertificateParams) -> String {
        request.self_signed(&KeyPair::generate().unwrap()).unwrap().pem()
    }

    #[test]
    fn a_certificate_is_admitted_only_if_the_same_request_made_it_and_it_has_time_left() {
        let fresh = self_signed(&request("web.test", 2030, 4));
        let of_other_kind = KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
        for (deployed, expected) in [
            (self_signed(&request("web.test", 2029, 4)), Ok(())),
            (self_signed(&request("api.test", 2029, 4)), Err(Flaw::OtherNames)),
            (self_signed(&request("web.test", 2029, 8)), Err(Flaw::OtherLifetime)),
            (self_signed(&request("web.test", 2027, 4)), Err(Flaw::Expiring)),
            (request("web.test", 2029, 4).self_signed(&of_other_kind).unwrap().pem(), Err(Flaw::OtherKind)),
            (of_other_kind.serialize_pem(), Err(Flaw::OtherKind)),
            ("changeme".into(), Err(Flaw::Unparsed)),
        ] {
            assert_eq!(admit(&deployed, &fresh, "2030-01-01T00:00:00Z".parse().unwrap()), expected);
        }
    }

    #[test]
    fn a_certificate_has_one_key_and_one_authority() {
        let [own, signer, stranger] = [(); 3].map(|()| KeyPair::generate().unwrap());
        let authority = request("ca.test", 2030, 4);
        let issuer = Issuer::from_params(&authority, &signer);
        let signed = request("web.test", 2030, 1).signed_by(&own, &issuer).unwrap().pem();
        assert!(is_key_of(&own.serialize_pem(), &signed) && !is_key_of(&stranger.serialize_pem(), &signed));
        assert!(is_signed_by(&signed, &authority.self_signed(&signer).unwrap().pem()));
        assert!(!is_signed_by(&signed, &authority.self_signed(&stranger).unwrap().pem()));
        assert_eq!(expiry(&signed), "2031-01-01T00:00:00Z".parse().ok());
    }

    #[test]
    fn a_block_is_the_same_however_its_lines_are_joined() {
        let block = self_signed(&request("web.test", 2030, 1));
        for joint in ["\r\n", "\n    ", "\\n", " "] {
            let laid_out = block.trim_end().replace('\n', joint);
            assert_eq!(canonical(&laid_out).as_ref(), Some(&block));
            assert_eq!(laid_out_like(&block, &laid_out), laid_out);
        }
    }
}
