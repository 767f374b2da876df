//! The user's values, and the further ones that only the twin takes.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::chart::Chart;
use super::mail::MailValues;
use super::one_in;
use super::storage::StorageValues;

#[derive(Clone)]
pub struct Values {
    pub level: &'static str,
    /// It stands beside draws, in URLs and JSON.
    pub host: &'static str,
    /// It goes into digests and certificates.
    pub input: &'static str,
    pub users: Vec<&'static str>,
    pub rotate: bool,
    pub has_optional_part: bool,
    /// Passwords, by the name of the draw whose place they take.
    pub given: BTreeMap<&'static str, String>,
    pub mail: MailValues,
    pub storage: StorageValues,
}

impl Values {
    pub fn random(random: &mut Rng, chart: &Chart) -> Self {
        let mut given = BTreeMap::new();
        for draw in chart.draws() {
            if draw.fallback.is_some() && one_in(random, 4) {
                given.extend(draw.source.sample(draw.length, random).map(|password| (draw.name, password)));
            }
        }
        let users = ["billing", "reports", "search"][..random.usize(2..=3)].to_vec();
        Self {
            level: "info",
            host: "db.test",
            input: "first.test",
            users,
            rotate: false,
            has_optional_part: true,
            given,
            mail: MailValues::random(random),
            storage: StorageValues::INSTALLED,
        }
    }

    /// The chart and each alias get the same.
    pub fn to_json(&self, chart: &Chart) -> Value {
        let Self { level, host, input, users, rotate, has_optional_part, given, mail, storage } = self;
        let accounts: Vec<Value> = users.iter().map(|name| json!({"name": name, "level": level})).collect();
        let roles: Map<_, _> = users.iter().map(|name| (name.to_string(), json!(level))).collect();
        let mut own = json!({
            "level": level, "host": host, "input": input, "optional": has_optional_part,
            "users": users, "accounts": accounts, "roles": roles,
        });
        // A switch that is off is left out, so that the chart's own values decide.
        if *rotate {
            own["rotate"] = json!(true);
        }
        given.iter().for_each(|(name, password)| own[format!("{name}Password")] = json!(password));
        let mut all = own.clone();
        if chart.has_subchart() {
            chart.aliases.iter().for_each(|alias| all[alias] = own.clone());
        }
        if chart.mail.is_some() {
            mail.add_to(&mut all);
        }
        if chart.storage.is_some() {
            storage.add_to(&mut all);
        }
        all
    }
}

/// The twin's `.Values.global`.
#[derive(Default, Serialize)]
pub struct TwinValues {
    pub draws: BTreeMap<String, String>,
    /// The whole text of fields that no draw determines: PEM, salted hashes, and digests of unknown draws.
    pub texts: BTreeMap<String, String>,
    /// What the chart finds with `lookup`.
    pub outside: &'static str,
    /// Whether Helm has to draw keys and certificates.
    pub installing: bool,
}
