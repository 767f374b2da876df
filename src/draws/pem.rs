//! Keys and certificates: finding them in text, and whether one could have come from the call that made another.

use jiff::Timestamp;
use lazy_regex::regex;
use ring::signature::{self, KeyPair, UnparsedPublicKey, VerificationAlgorithm};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

const LEAST_SECONDS_LEFT: i64 = 30 * 86_400;
/// Extensions that are derived from the keys, and so differ with them.
const KEY_IDENTIFIERS: [&str; 2] = ["2.5.29.14", "2.5.29.35"];
/// The numbers in keys of one size differ by a few leading zeros; those of two sizes by far more.
const KEY_LENGTH_SPREAD: usize = 16;

/// Why a deployed key or certificate cannot stay.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flaw {
    OtherKind,
    OtherNames,
    OtherLifetime,
    Expiring,
    /// It does not fit its key, its authority, or its own copy in another place.
    Unrelated,
    /// The chart now needs a part of the chain that was never stored.
    LostPart,
}

pub fn require(condition: bool, otherwise: Flaw) -> Result<(), Flaw> {
    if condition { Ok(()) } else { Err(otherwise) }
}

pub fn blocks(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    regex!("-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----").find_iter(text)
}

/// A block as Go prints it, however its lines are indented, joined or escaped.
pub fn canonical(block: &str) -> Option<String> {
    let (_, tag, body) =
        lazy_regex::regex_captures!("^-----BEGIN ([A-Z ]+)-----([^-]+)-----END [A-Z ]+-----$", block.trim())?;
    let body = regex!(r"\\+[rn]|\s").replace_all(body, "");
    let parsed = ::pem::parse(format!("-----BEGIN {tag}-----\n{body}\n-----END {tag}-----")).ok()?;
    Some(::pem::encode_config(&parsed, ::pem::EncodeConfig::new().set_line_ending(::pem::LineEnding::LF)))
}

/// A canonical block with its lines joined as those of `model` are.
pub fn laid_out_like(block: &str, model: &str) -> String {
    let between = regex!(r"-----((?:\\+[rn]|\s)+)").captures(model);
    block.trim_end().replace('\n', between.as_ref().map_or("\n", |between| &between[1]))
}

fn certificate(block: &str) -> Option<Certificate> {
    Certificate::from_der(::pem::parse(block).ok()?.contents()).ok()
}

pub fn expiry(block: &str) -> Option<Timestamp> {
    let end = certificate(&canonical(block)?)?.tbs_certificate().validity().not_after;
    Timestamp::from_second(end.to_unix_duration().as_secs().try_into().ok()?).ok()
}

fn public_key(certificate: &Certificate) -> &[u8] {
    certificate.tbs_certificate().subject_public_key_info().subject_public_key.raw_bytes()
}

pub fn is_key_of(key: &str, block: &str) -> bool {
    let (Ok(key), Some(certificate)) = (::pem::parse(key), certificate(block)) else { return false };
    let public = public_key(&certificate);
    match signature::Ed25519KeyPair::from_pkcs8_maybe_unchecked(key.contents()) {
        Ok(pair) => pair.public_key().as_ref() == public,
        // Other private keys hold the numbers of the public one, in another wrapping.
        Err(_) => {
            key.tag().ends_with("KEY")
                && memchr::memmem::find(key.contents(), &public[public.len() / 4..public.len() * 3 / 4]).is_some()
        }
    }
}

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

/// Both are canonical.
pub fn admit(deployed: &str, fresh: &str, now: Timestamp) -> Result<(), Flaw> {
    let (Ok(old), Ok(new)) = (::pem::parse(deployed), ::pem::parse(fresh)) else { return Err(Flaw::OtherKind) };
    require(old.tag() == new.tag(), Flaw::OtherKind)?;
    if new.tag().ends_with("KEY") {
        return require(old.contents().len().abs_diff(new.contents().len()) <= KEY_LENGTH_SPREAD, Flaw::OtherKind);
    }
    let (old, new) = certificate(deployed).zip(certificate(fresh)).ok_or(Flaw::OtherKind)?;
    let sides = [old.tbs_certificate(), new.tbs_certificate()];
    let algorithms = sides.map(|side| &side.subject_public_key_info().algorithm);
    let spread = public_key(&old).len().abs_diff(public_key(&new).len());
    require(algorithms[0] == algorithms[1] && spread <= KEY_LENGTH_SPREAD, Flaw::OtherKind)?;

    let [old, new] = sides.map(|side| {
        let extensions = side.extensions().into_iter().flatten();
        let own = extensions.filter(|extension| !KEY_IDENTIFIERS.contains(&extension.extn_id.to_string().as_str()));
        (side.subject(), side.issuer(), own.collect::<Vec<_>>())
    });
    require(old == new, Flaw::OtherNames)?;

    let [(start, end), (new_start, new_end)] = sides.map(|side| {
        let seconds = |time: x509_cert::time::Time| time.to_unix_duration().as_secs() as i64;
        (seconds(side.validity().not_before), seconds(side.validity().not_after))
    });
    require((end - start).abs_diff(new_end - new_start) <= 60, Flaw::OtherLifetime)?;
    require(end - now.as_second() >= LEAST_SECONDS_LEFT.max((end - start) / 3), Flaw::Expiring)
}
