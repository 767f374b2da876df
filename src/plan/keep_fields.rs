//! This module carries out `keep:` rules where there is no chart to render, as in the stand-alone post-renderer or for
//! a chart that helmfile has already rendered.
//!
//! A field that a rule names is copied from the deployed release. Its *fresh* value, which is the one in the new
//! render, is also replaced by the deployed one wherever else it appears. With no chart there is no log of random
//! calls, so only the user's rule says that a value is generated.
//!
//! A *fate* says what becomes of a field: it is kept or replaced. A *chain* is a certificate together with its key and
//! its authority.

use std::collections::{BTreeMap, BTreeSet};

use lazy_regex::regex;

use super::edit::Edit;
use super::named::is_checksum;
use crate::chart::functions::{digests, sha256};
use crate::manifest::{Id, Object, Path, Role};
use crate::mask::{Spelling, secrets_in};
use crate::random_values::pattern::{Finder, layers};
use crate::random_values::pem::{self, Flaw, require};
use crate::random_values::{DISTINCTIVE, DeployedState, Fate, FateReason, Outcome, RecoveredValues};

/// The most passwords that are tried against one bcrypt hash. Each try takes a twentieth of a second.
const MOST_PASSWORDS: usize = 24;

/// The error for a `keep:` rule that names a field with settings beside the secret, such as a whole file.
#[derive(Debug, thiserror::Error)]
#[error(
    "a `keep:` rule names {1} of {0}, which holds settings beside the secret. They would be frozen with it. Pin the value in it with `helm nochange pin`"
)]
pub struct FreezesSettings(Id, Path);

/// A field whose text in the new render differs from the one in the release's record.
struct FieldToKeep<'a> {
    object: &'a Object,
    path: &'a Path,
    /// The fresh text as the API server stores it, which is in base64 in a Secret.
    stored: &'a str,
    /// The text in the new render, with a Secret's base64 decoded.
    fresh: String,
    /// The deployed text, decoded in the same way. It is `None` if no value is deployed.
    deployed: Option<String>,
    /// This is set if a `keep:` rule names the field and there is a deployed value to keep.
    has_keep_rule: bool,
    /// The reason why the deployed value cannot stay, if there is one.
    objection: Option<FateReason>,
}

/// A map from each fresh value to the deployed value that takes its place.
#[derive(Default)]
struct Swaps(BTreeMap<String, String>);

impl Swaps {
    /// Returns the text with each fresh value replaced by its deployed one, in the same encoding or layout.
    fn applied_to(&self, text: &str) -> String {
        let pairs = Vec::from_iter(&self.0);
        Finder::new(self.0.keys().map(String::as_str)).pattern(text).write(&|slot| {
            let (fresh, deployed) = pairs[slot.value_id.0];
            match Spelling::all().find(|spelling| spelling.spell(fresh) == slot.spelled) {
                Some(spelling) => spelling.spell(deployed),
                None => pem::laid_out_like(deployed, &slot.spelled),
            }
        })
    }
}

/// Returns the PEM blocks of a text in their canonical form, including those inside base64.
fn blocks_in(text: &str) -> Vec<String> {
    layers(text)
        .iter()
        .flat_map(|layer| pem::blocks(layer))
        .filter_map(|block| pem::canonical(block.as_str()))
        .collect()
}

/// Returns the parts of a text that are not secret, such as what comes before and after the password of a URL. A text
/// whose form shows no secret comes back as a single part.
fn around_secrets(text: &str) -> Vec<&str> {
    let (mut spans, mut done, mut parts) = (secrets_in(text), 0, Vec::new());
    spans.sort_by_key(|(span, _)| span.start);
    for (span, _) in spans {
        parts.extend(text.get(done..span.start));
        done = done.max(span.end);
    }
    parts.push(&text[done..]);
    parts
}

/// Counts the values that differ between two lines of `NAME=VALUE` words with the same names. One may be the generated
/// value, so a second is a setting.
fn changed_settings(one: &str, other: &str) -> usize {
    let [one, other] = [one, other].map(|line| {
        let words = line.split(|c: char| c.is_whitespace() || ";,&".contains(c));
        Vec::from_iter(words.filter_map(|word| word.split_once('=')))
    });
    let has_same_names = one.iter().map(|(name, _)| name).eq(other.iter().map(|(name, _)| name));
    one.iter().zip(&other).filter(|(one, other)| has_same_names && one != other).count()
}

/// Returns the first bcrypt hash in the text.
fn bcrypt_in(text: &str) -> Option<&str> {
    regex!(r"\$2[abxy]\$[0-9]{2}\$[./A-Za-z0-9]{53}").find(text).map(|hash| hash.as_str())
}

/// Returns the edits that keep the fields under `keep:` as they are deployed, and the fates to report. Checksums are
/// left to [`super::named`].
///
/// `recovered` has the fields in which the render differs from the record. `has_keep_rule` tells whether a rule names a
/// field, and is also given the field's fresh value. The function fails if keeping a field would freeze settings with
/// it.
pub fn fields(
    recovered: &RecoveredValues,
    deployed_state: &DeployedState,
    has_keep_rule: &dyn Fn(&Id, &Path, &str) -> bool,
) -> Result<(Vec<Edit>, Vec<Fate>), FreezesSettings> {
    let (located, mut swaps) = (recovered.located, Swaps::default());
    let fields =
        located.fields.iter().zip(&recovered.deployed).filter(|(field, _)| !is_checksum(&field.path, &field.text));
    let mut changed: Vec<FieldToKeep> = fields
        .map(|(field, deployed)| {
            let (object, path) = (located.object(field), &field.path);
            let plain = |text: &String| object.id.text_at(path, &text.as_str().into());
            let (fresh, old) = (plain(&field.text), deployed.text.as_ref().map(plain));
            let has_keep_rule = has_keep_rule(&object.id, path, &fresh) && old.is_some();
            let objection = if deployed.is_deleted {
                Some(FateReason::Deleted)
            } else if has_keep_rule && let Some(old) = &old {
                if deployed_state.in_values.contains(old) || deployed_state.in_chart.contains(old) {
                    Some(FateReason::Withdrawn)
                } else {
                    unseen_hook_with(deployed_state, recovered, old).map(FateReason::Hook)
                }
            } else {
                None
            };
            FieldToKeep { object, path, stored: &field.text, fresh, deployed: old, has_keep_rule, objection }
        })
        .collect();
    // Short values come first, so that a password already has its swap when the URL that contains it is looked at.
    changed.sort_by_key(|field| field.fresh.len());

    swap_chains(&mut changed, deployed_state, &mut swaps);
    let mut copied = Vec::new();
    for field in changed.iter().filter(|field| field.has_keep_rule && field.objection.is_none()) {
        let (fresh, deployed) = (&field.fresh, field.deployed.as_deref().unwrap_or_default());
        let swapped = swaps.applied_to(fresh);
        let has_pem = !blocks_in(fresh).is_empty();
        let is_file = if has_pem {
            pem::blocks(fresh).count() > 0 && !fresh.trim().starts_with("-----")
        } else {
            fresh.trim().contains('\n')
        };
        // Only a text that no swap has reached so far needs to be copied whole.
        let needs_copy = !has_pem && swapped == *fresh;
        let [settings, deployed_settings] = [fresh, deployed].map(around_secrets);
        let has_other_settings = needs_copy && settings.len() > 1 && settings != deployed_settings;
        if (is_file && swapped != deployed) || has_other_settings || changed_settings(&swapped, deployed) > 1 {
            return Err(FreezesSettings(field.object.id.clone(), field.path.clone()));
        }
        if needs_copy && bcrypt_in(fresh).is_none() {
            copied.push((&field.object.id, field.path));
            // A short value could appear in other fields by chance, so it is not swapped there.
            if fresh.len() >= DISTINCTIVE {
                swaps.0.extend(digests(fresh).into_iter().zip(digests(deployed)));
                swaps.0.insert(fresh.clone(), deployed.to_owned());
            }
        }
    }
    swap_hashes(&changed, recovered, &mut swaps);

    let (mut edits, mut fates) = (Vec::new(), Vec::new());
    for field in &changed {
        let is_copied = copied.contains(&(&field.object.id, field.path));
        let text = match &field.deployed {
            Some(deployed) if is_copied => deployed.clone(),
            _ => swaps.applied_to(&field.fresh),
        };
        let stored = if field.stored == field.fresh { text.clone() } else { Spelling::Base64.spell(&text) };
        let is_kept = text != field.fresh || field.deployed.as_ref() == Some(&text);
        let outcome = if is_kept {
            edits.push(Edit::of_stored_text(field.object, field.path, field.stored, &stored));
            Outcome::Kept
        } else {
            Outcome::Replaced(field.objection.clone().unwrap_or(FateReason::OtherInput))
        };
        let is_reported = field.deployed.is_some()
            && (text != field.fresh || field.has_keep_rule || matches!(field.objection, Some(FateReason::Chain(_))));
        if is_reported {
            fates.push(Fate::new(&field.object.id, field.path, outcome));
        }
    }
    fates.sort_by_cached_key(|fate| (fate.id.to_string(), fate.path.to_string()));
    Ok((edits, fates))
}

/// Returns a deployed hook that contains the value, and that the calling tool does not show to its post-renderer. Such
/// a hook gets the fresh value in any case, so keeping the deployed one elsewhere would make the two disagree.
fn unseen_hook_with(deployed_state: &DeployedState, recovered: &RecoveredValues, value: &str) -> Option<Id> {
    let (blocks, shown) = (blocks_in(value), &recovered.located.render.objects.objects);
    let finder = Finder::new(blocks.iter().map(String::as_str).chain([value]).filter(|it| it.len() >= DISTINCTIVE));
    let mut hooks = deployed_state
        .record
        .objects
        .iter()
        .filter(|object| object.role() == Role::Hook && object.is_applied_by_upgrade());
    let is_unseen = |hook: &Object| !shown.iter().any(|object| object.id == hook.id && object.role() == hook.role());
    hooks.find(|hook| is_unseen(hook) && !finder.found_in(&hook.canonical).is_empty()).map(|hook| hook.id.clone())
}

/// Adds the swaps that keep certificate chains. A chain is kept if a rule names any part of it, and every deployed part
/// is still fit to replace its fresh one. If a named chain cannot be kept, all its fields get the objection.
fn swap_chains(changed: &mut [FieldToKeep], deployed_state: &DeployedState, swaps: &mut Swaps) {
    // This maps each fresh PEM block to the deployed blocks that are in its position in some field.
    let mut deployed: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for field in &*changed {
        let [fresh, old] = [&field.fresh, field.deployed.as_deref().unwrap_or_default()].map(blocks_in);
        let is_aligned = fresh.len() == old.len();
        for (at, block) in fresh.into_iter().enumerate().filter(|(_, block)| !old.contains(block)) {
            let counterparts = deployed.entry(block).or_default();
            if is_aligned {
                counterparts.extend(old.get(at).cloned());
            }
        }
    }
    let is_tied = |one: &str, other: &str| pem::is_key_of(one, other) || pem::is_signed_by(one, other);
    let mut chains: Vec<Vec<&String>> = Vec::new();
    for block in deployed.keys() {
        let joins = |chain: &mut Vec<&String>| chain.iter().any(|other| is_tied(block, other) || is_tied(other, block));
        let joined = chains.extract_if(.., joins).flatten().chain([block]).collect();
        chains.push(joined);
    }
    for chain in chains {
        let is_in_chain = |field: &&mut FieldToKeep| blocks_in(&field.fresh).iter().any(|block| chain.contains(&block));
        let fields: Vec<&mut FieldToKeep> = changed.iter_mut().filter(is_in_chain).collect();
        let old = |block: &String| deployed[block].first().ok_or(Flaw::LostPart);
        let admit = |block: &&String| {
            require(deployed[*block].len() < 2, Flaw::Unrelated)?;
            pem::admit(old(block)?, block, deployed_state.now)?;
            let mut tied = chain.iter().filter(|other| is_tied(block, other));
            tied.try_for_each(|other| require(is_tied(old(block)?, old(other)?), Flaw::Unrelated))
        };
        let objection = fields.iter().find_map(|field| field.objection.clone());
        let objection = objection.or_else(|| chain.iter().try_for_each(admit).err().map(FateReason::Chain));
        if !fields.iter().any(|field| field.has_keep_rule) {
            continue;
        }
        if objection.is_none() {
            swaps.0.extend(chain.iter().filter_map(|block| Some(((*block).clone(), old(block).ok()?.clone()))));
        } else {
            for field in fields {
                field.objection.clone_from(&objection);
            }
        }
    }
}

/// Adds the swaps for bcrypt hashes. A deployed hash is kept as long as it verifies against its password, which is
/// looked for among the render's Secrets. The hash of a kept password follows that password even if no rule names the
/// hash, and is computed anew if the deployed one does not fit.
fn swap_hashes(changed: &[FieldToKeep], recovered: &RecoveredValues, swaps: &mut Swaps) {
    let secrets = recovered.located.render.objects.objects.iter().filter(|object| object.id.is_secret());
    let values = secrets.flat_map(|secret| secret.data()).filter_map(|(_, value)| String::from_utf8(value).ok());
    let mut passwords: Vec<String> = values.filter(|value| value.len() <= 72 && bcrypt_in(value).is_none()).collect();
    passwords.sort_by_key(|value| !swaps.0.contains_key(value));
    for field in changed.iter().filter(|field| field.objection.is_none()) {
        let Some(fresh) = bcrypt_in(&field.fresh) else { continue };
        let candidates = passwords.iter().filter(|value| field.has_keep_rule || swaps.0.contains_key(*value));
        let Some(password) = candidates.take(MOST_PASSWORDS).find(|it| bcrypt::verify(it, fresh).unwrap_or(false))
        else {
            continue;
        };
        let kept = swaps.0.get(password);
        let deployed = field.deployed.as_deref().and_then(bcrypt_in);
        let deployed = deployed.filter(|hash| bcrypt::verify(kept.unwrap_or(password), hash).unwrap_or(false));
        // Terraform's plan and its apply have to render the same hash, so the salt is derived from the password.
        let computed = || {
            let salt = sha256(kept?).as_bytes()[..16].try_into().ok()?;
            Some(bcrypt::hash_with_salt(kept?, 10, salt).ok()?.format_for_version(bcrypt::Version::TwoA))
        };
        if let Some(hash) = deployed.map(str::to_owned).or_else(computed) {
            swaps.0.insert(fresh.to_owned(), hash);
        }
    }
}
