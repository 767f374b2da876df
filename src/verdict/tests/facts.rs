//! Facts written down, for the tests of every rule.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::manifest::release::Release;
use crate::verdict::facts::{Facts, Part, Policy, Question, Seen, Upgrade};
use crate::verdict::trace::{Call, Function, Trace};
use crate::verdict::{Assessment, Finding, judge};

/// When the true render and the traced one ran.
pub const NOW: &str = "2030-06-15T12:00:00Z";
const FUNCTIONS: [Function; 4] = [Function::Sha256, Function::Sha1, Function::Bcrypt, Function::Htpasswd];

pub fn release(revision: u32, manifest: &str, values: &Value) -> Release {
    let release = json!({
        "name": "web", "namespace": "prod", "version": revision, "info": {"status": "deployed"},
        "manifest": manifest, "config": values, "chart": {"metadata": {"name": "web", "version": "1.0.0"}},
    });
    Release::from_json(release.to_string().into()).unwrap()
}

/// The first upgrade after an install, with no values, in a cluster that holds the deployed objects.
pub fn upgrade(old: &str, new: &str) -> Facts {
    let policy = Policy { left_out: vec![Part::Drift], ..Policy::default() };
    let [old, new] = [(1, old), (2, new)].map(|(revision, manifest)| release(revision, manifest, &json!({})));
    let facts = Facts::of_releases(Question::Upgrade(Upgrade::default()), old, new, &policy);
    let live = facts.old.objects.iter().map(|object| (object.id.clone(), Seen::Found(object.stored_tree())));
    Facts { live: live.collect(), ..facts }
}

impl Facts {
    /// With a traced render that printed `second`.
    pub fn traced(self, second: &str) -> Self {
        let calls = FUNCTIONS.map(|function| Call { function, cut: None, place: "web/templates/a.yaml:1".into() });
        let now = NOW.parse::<jiff::Timestamp>().unwrap().to_zoned(jiff::tz::TimeZone::UTC);
        let second = release(2, second, &json!({}));
        let trace = Trace::new(&self.new, &second, calls.into(), Vec::new(), (now.clone(), now));
        Self { trace: Some(trace.unwrap()), ..self }
    }

    pub fn with_values(mut self, old: Value, new: Value) -> Self {
        for (release, values) in [(&mut self.deployed, old), (&mut self.rendered, new)] {
            release.as_mut().unwrap().values = values.as_object().unwrap().clone();
        }
        self
    }

    /// As an upgrade from a later revision, with the manifests of those before it, the newest first.
    pub fn after(mut self, revision: u32, earlier: &[Option<&str>]) -> Self {
        (self.deployed.as_mut().unwrap().revision, self.rendered.as_mut().unwrap().revision) = (revision, revision + 1);
        let stored =
            (1..revision).rev().zip(earlier).map(|(number, manifest)| Some(release(number, (*manifest)?, &json!({}))));
        self.earlier = stored.map(|release| release.map(|release| (release.clone(), release.objects(None)))).collect();
        self
    }

    pub fn judged(self) -> Assessment {
        judge(self).unwrap()
    }
}

impl Assessment {
    /// The first finding whose path ends with `path`.
    #[track_caller]
    pub fn at(&self, path: &str) -> &Finding {
        let found = self.findings().find(|(_, finding)| finding.path().to_string().ends_with(path));
        found.unwrap_or_else(|| panic!("no finding at {path} in {:#?}", self.changes)).1
    }
}

/// What a traced call prints that gave `output` for `input`.
pub fn marked(function: Function, input: &str, output: &str) -> String {
    let call = FUNCTIONS.iter().position(|known| *known == function).unwrap();
    format!("{output}NOCHANGE.{call}.{}.END", BASE64_STANDARD.encode(input).replace('/', "_"))
}

pub fn sha256(text: &str) -> String {
    Function::Sha256.digest(text).unwrap()
}

pub fn traced_sha256(text: &str) -> String {
    marked(Function::Sha256, text, &sha256(text))
}

pub fn bcrypt_of(password: &str, salt: u8) -> String {
    bcrypt::hash_with_salt(password, 4, [salt; 16]).unwrap().format_for_version(bcrypt::Version::TwoA)
}

/// A Secret with these keys and values.
pub fn secret(name: &str, data: &[(&str, &str)]) -> String {
    let data: String =
        data.iter().map(|(key, value)| format!("  {key}: {}\n", BASE64_STANDARD.encode(value))).collect();
    format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\ndata:\n{data}")
}

/// A certificate and its key, in PEM.
pub struct Issued {
    pub certificate: String,
    pub key: String,
    issuer: rcgen::Issuer<'static, rcgen::KeyPair>,
}

/// A certificate with a new key, valid from the start of one year to that of another, self-signed or not.
pub fn issue(host: &str, [from, to]: [i32; 2], authority: Option<&Issued>) -> Issued {
    let key = rcgen::KeyPair::generate().unwrap();
    let mut wanted = rcgen::CertificateParams::new([host.to_owned()]).unwrap();
    (wanted.not_before, wanted.not_after) = (rcgen::date_time_ymd(from, 1, 1), rcgen::date_time_ymd(to, 1, 1));
    wanted.use_authority_key_identifier_extension = authority.is_some();
    if authority.is_none() {
        wanted.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    }
    let certificate = authority.map_or_else(|| wanted.self_signed(&key), |by| wanted.signed_by(&key, &by.issuer));
    Issued {
        certificate: certificate.unwrap().pem(),
        key: key.serialize_pem(),
        issuer: rcgen::Issuer::new(wanted, key),
    }
}
