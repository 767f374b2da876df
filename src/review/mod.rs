//! This module computes the *fingerprint* of an upgrade, which is a hash of its real changes. A review records the
//! fingerprint, and a deploy proves that it does what the review showed by arriving at the same one. The module does no
//! I/O: `gather::fingerprint` runs the renders.
//!
//! Say a review shows a new image, and a Secret that is added with a generated password.
//!
//! 1. [`changes`] lists the real changes between the two manifests, whatever flags the command was given.
//! 2. The password differs in each render, and must not change the fingerprint. So [`stand_ins`] supplies a fixed value
//!    for it to *the copy*, which is a rewritten chart whose random calls can be given their results.
//! 3. [`fingerprint`] hashes each change with its value in that render of the copy. So it also covers the secrets that
//!    the user gave, which the review shows only masked.

pub mod changes;
pub mod stand_ins;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::manifest::definition::is_in_crds;
use crate::manifest::release::Release;
use crate::random_values::{Fate, Outcome};
use crate::verdict::facts::Facts;

/// The cost of the bcrypt hash, at which it takes about 60 ms. The fingerprint covers secrets, so guessing them from it
/// has to be slow.
const COST: u32 = 10;

/// Returns the revision that the changes start from. A release that has never been deployed counts as absent, so that
/// the review of an install also covers the next try after a failed one.
fn starting_point(facts: &Facts) -> Option<&Release> {
    facts.installed().filter(|release| release.is_deployed())
}

/// Returns descriptions of what an install does beside creating its objects, for the fingerprint. It creates the top
/// chart's `crds/`, and it may replace credentials that an earlier try has left. For an upgrade the list is empty.
pub fn beside_the_objects(facts: &Facts, fates: &[Fate]) -> Vec<Value> {
    let files = facts.rendered.iter().flat_map(|release| &release.chart).flat_map(|chart| &chart.files);
    let definitions = files.filter(|file| is_in_crds(&file.name)).map(|file| json!([file.name, file.text()]));
    let replaced =
        fates.iter().filter(|fate| fate.outcome != Outcome::Kept).map(|it| json!([it.id, it.path.to_string()]));
    if starting_point(facts).is_none() { definitions.chain(replaced).collect() } else { Vec::new() }
}

/// Returns the fingerprint of these descriptions of changes, in hexadecimal. Their order does not matter.
///
/// The salt is not random, so that two runs agree. It is made from the release's name, its namespace and the time of
/// its first deployment.
pub fn fingerprint(facts: &Facts, changes: &[Value]) -> String {
    let since = starting_point(facts).and_then(Release::first_deployed).map(|time| time.to_string());
    let identity = json!([facts.release_name(), facts.new.namespace, since]).to_string();
    let mut lines = Vec::from_iter(changes.iter().map(Value::to_string));
    lines.sort_unstable();
    let salt = Sha256::digest(&identity);
    let digest = Sha256::digest(format!("{identity}\n{}", lines.join("\n")));
    hex::encode(bcrypt::bcrypt(COST, std::array::from_fn(|at| salt[at]), &digest))
}

#[cfg(test)]
mod tests;
