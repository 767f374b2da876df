//! Keeping with no chart. A field under `keep:` is copied from the deployed release, and its fresh value is replaced by
//! the deployed one wherever else it stands. Only the user's rule says that a value is generated.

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

/// Each try of a password against a bcrypt hash takes a twentieth of a second.
const MOST_PASSWORDS: usize = 24;

#[derive(Debug, thiserror::Error)]
#[error(
    "a `keep:` rule names {1} of {0}, which holds settings beside the secret. They would be frozen with it. Pin the value in it with `helm nochange pin`"
)]
pub struct FreezesSettings(Id, Path);

/// A field that differs from the deployed one, with a Secret's base64 undone.
struct Moved<'a> {
    object: &'a Object,
    path: &'a Path,
    stored: &'a str,
    fresh: String,
    deployed: Option<String>,
    is_named: bool,
    /// Why the deployed value cannot stay.
    objection: Option<FateReason>,
}

/// The deployed value by the fresh one.
#[derive(Default)]
struct Swaps(BTreeMap<String, String>);

impl Swaps {
    fn made_in(&self, text: &str) -> String {
        let pairs = Vec::from_iter(&self.0);
        Finder::new(self.0.keys().map(String::as_str)).pattern(text).write(&|slot| {
            let (fresh, deployed) = pairs[slot.draw.0];
            match Spelling::all().find(|way| way.spell(fresh) == slot.spelled) {
                Some(way) => way.spell(deployed),
                None => pem::laid_out_like(deployed, &slot.spelled),
            }
        })
    }
}

fn blocks_in(text: &str) -> Vec<String> {
    layers(text)
        .iter()
        .flat_map(|layer| pem::blocks(layer))
        .filter_map(|block| pem::canonical(block.as_str()))
        .collect()
}

/// The rest of a URL or of another line whose form shows where the password is.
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

fn bcrypt_in(text: &str) -> Option<&str> {
    regex!(r"\$2[abxy]\$[0-9]{2}\$[./A-Za-z0-9]{53}").find(text).map(|hash| hash.as_str())
}

/// `recovered` has the fields in which the render differs from the record. `is_named` is told the fresh value too.
pub fn fields(
    recovered: &RecoveredValues,
    past: &DeployedState,
    is_named: &dyn Fn(&Id, &Path, &str) -> bool,
) -> Result<(Vec<Edit>, Vec<Fate>), FreezesSettings> {
    let (located, mut swaps) = (recovered.located, Swaps::default());
    let fields =
        located.fields.iter().zip(&recovered.deployed).filter(|(field, _)| !is_checksum(&field.path, &field.text));
    let mut moved: Vec<Moved> = fields
        .map(|(field, deployed)| {
            let (object, path) = (located.object(field), &field.path);
            let plain = |text: &String| object.id.text_at(path, &text.as_str().into());
            let (fresh, old) = (plain(&field.text), deployed.text.as_ref().map(plain));
            let is_named = is_named(&object.id, path, &fresh) && old.is_some();
            let objection = match old.as_ref().filter(|_| is_named) {
                _ if deployed.is_deleted => Some(FateReason::Deleted),
                Some(old) if past.in_values.contains(old) || past.in_chart.contains(old) => Some(FateReason::Withdrawn),
                old => old.and_then(|old| unseen_hook_with(past, recovered, old)).map(FateReason::Hook),
            };
            Moved { object, path, stored: &field.text, fresh, deployed: old, is_named, objection }
        })
        .collect();
    moved.sort_by_key(|field| field.fresh.len());

    swap_chains(&mut moved, past, &mut swaps);
    let mut copied = Vec::new();
    for field in moved.iter().filter(|field| field.is_named && field.objection.is_none()) {
        let (fresh, deployed) = (&field.fresh, field.deployed.as_deref().unwrap_or_default());
        let swapped = swaps.made_in(fresh);
        let rest = blocks_in(fresh).is_empty().then_some(fresh.trim());
        let is_file = rest.map_or_else(
            || pem::blocks(fresh).count() > 0 && !fresh.trim().starts_with("-----"),
            |it| it.contains('\n'),
        );
        let [settings, deployed_settings] = [fresh, deployed].map(around_secrets);
        let has_other_settings =
            rest.is_some() && swapped == *fresh && settings.len() > 1 && settings != deployed_settings;
        if (is_file && swapped != deployed) || has_other_settings || changed_settings(&swapped, deployed) > 1 {
            return Err(FreezesSettings(field.object.id.clone(), field.path.clone()));
        } else if rest.is_some() && swapped == *fresh && bcrypt_in(fresh).is_none() {
            copied.push((&field.object.id, field.path));
            let pairs = digests(fresh).into_iter().zip(digests(deployed)).chain([(fresh.clone(), deployed.to_owned())]);
            swaps.0.extend(pairs.filter(|_| fresh.len() >= DISTINCTIVE));
        }
    }
    swap_hashes(&moved, recovered, &mut swaps);

    let (mut edits, mut fates) = (Vec::new(), Vec::new());
    for field in &moved {
        let is_copied = copied.contains(&(&field.object.id, field.path));
        let text = field.deployed.clone().filter(|_| is_copied).unwrap_or_else(|| swaps.made_in(&field.fresh));
        let stored = if field.stored == field.fresh { text.clone() } else { Spelling::Base64.spell(&text) };
        let is_kept = text != field.fresh || field.deployed.as_ref() == Some(&text);
        edits.extend(is_kept.then(|| Edit::of_stored_text(field.object, field.path, field.stored, &stored)));
        let replaced = Outcome::Replaced(field.objection.clone().unwrap_or(FateReason::OtherInput));
        let is_told = field.deployed.is_some()
            && (text != field.fresh || field.is_named || matches!(field.objection, Some(FateReason::Chain(_))));
        fates.extend(
            is_told.then(|| Fate::new(&field.object.id, field.path, if is_kept { Outcome::Kept } else { replaced })),
        );
    }
    fates.sort_by_cached_key(|fate| (fate.id.to_string(), fate.path.to_string()));
    Ok((edits, fates))
}

/// A deployed hook that holds the value, and that the calling tool shows to no post-renderer.
fn unseen_hook_with(past: &DeployedState, recovered: &RecoveredValues, value: &str) -> Option<Id> {
    let (blocks, shown) = (blocks_in(value), &recovered.located.render.objects.objects);
    let finder = Finder::new(blocks.iter().map(String::as_str).chain([value]).filter(|it| it.len() >= DISTINCTIVE));
    let mut hooks =
        past.record.objects.iter().filter(|object| object.role() == Role::Hook && object.is_applied_by_upgrade());
    let is_unseen = |hook: &Object| !shown.iter().any(|object| object.id == hook.id && object.role() == hook.role());
    hooks.find(|hook| is_unseen(hook) && !finder.found_in(&hook.canonical).is_empty()).map(|hook| hook.id.clone())
}

/// A chain stays if a rule names any part of it, and all of it is admitted.
fn swap_chains(moved: &mut [Moved], past: &DeployedState, swaps: &mut Swaps) {
    let mut deployed: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for field in &*moved {
        let [fresh, old] = [&field.fresh, field.deployed.as_deref().unwrap_or_default()].map(blocks_in);
        let is_aligned = fresh.len() == old.len();
        for (at, block) in fresh.into_iter().enumerate().filter(|(_, block)| !old.contains(block)) {
            deployed.entry(block).or_default().extend(old.get(at).filter(|_| is_aligned).cloned());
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
        let has_it = |field: &&mut Moved| blocks_in(&field.fresh).iter().any(|block| chain.contains(&block));
        let fields: Vec<&mut Moved> = moved.iter_mut().filter(has_it).collect();
        let old = |block: &String| deployed[block].first().ok_or(Flaw::LostPart);
        let admit = |block: &&String| {
            require(deployed[*block].len() < 2, Flaw::Unrelated)?;
            pem::admit(old(block)?, block, past.now)?;
            let mut tied = chain.iter().filter(|other| is_tied(block, other));
            tied.try_for_each(|other| require(is_tied(old(block)?, old(other)?), Flaw::Unrelated))
        };
        let objection = fields.iter().find_map(|field| field.objection.clone());
        match objection.or_else(|| chain.iter().try_for_each(admit).err().map(FateReason::Chain)) {
            _ if !fields.iter().any(|field| field.is_named) => {}
            None => swaps.0.extend(chain.iter().filter_map(|block| Some(((*block).clone(), old(block).ok()?.clone())))),
            objection => fields.into_iter().for_each(|field| field.objection.clone_from(&objection)),
        }
    }
}

/// A bcrypt hash stays while it verifies against a value in the render. One of a kept password follows that.
fn swap_hashes(moved: &[Moved], recovered: &RecoveredValues, swaps: &mut Swaps) {
    let secrets = recovered.located.render.objects.objects.iter().filter(|object| object.id.is_secret());
    let values = secrets.flat_map(|secret| secret.data()).filter_map(|(_, value)| String::from_utf8(value).ok());
    let mut passwords: Vec<String> = values.filter(|value| value.len() <= 72 && bcrypt_in(value).is_none()).collect();
    passwords.sort_by_key(|value| !swaps.0.contains_key(value));
    for field in moved.iter().filter(|field| field.objection.is_none()) {
        let Some(fresh) = bcrypt_in(&field.fresh) else { continue };
        let candidates = passwords.iter().filter(|value| field.is_named || swaps.0.contains_key(*value));
        let Some(password) = candidates.take(MOST_PASSWORDS).find(|it| bcrypt::verify(it, fresh).unwrap_or(false))
        else {
            continue;
        };
        let kept = swaps.0.get(password);
        let deployed = field.deployed.as_deref().and_then(bcrypt_in);
        let deployed = deployed.filter(|hash| bcrypt::verify(kept.unwrap_or(password), hash).unwrap_or(false));
        // A plan and its apply have to agree, so the salt follows from the password.
        let computed = || {
            let salt = sha256(kept?).as_bytes()[..16].try_into().ok()?;
            Some(bcrypt::hash_with_salt(kept?, 10, salt).ok()?.format_for_version(bcrypt::Version::TwoA))
        };
        let hash = deployed.map(str::to_owned).or_else(computed);
        swaps.0.extend(hash.map(|hash| (fresh.to_owned(), hash)));
    }
}
