//! This module accounts for a deployed digest that cannot be reproduced. Knowing what the new digest covers is not
//! enough, because the deployed one may have covered an outside object that is gone, or older data that the pods still
//! run on.
//!
//! There are two harmless explanations. A *hold*, which keeps a workload's deployed pod template through an upgrade,
//! may have kept the digest while the covered objects did not change. Or the chart hashed a random value that it
//! generated only for the checksum and never stored.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::put_back::with_labels_of;
use super::search;
use crate::chart::functions::sha256;
use crate::manifest::release::Release;
use crate::manifest::{Manifest, Object, Recorded, Role, is_in_subchart, walk};
use crate::mask::Spelling;
use crate::random_values::words;
use crate::verdict::case::{Case, ChangedField};
use crate::verdict::ruling::Proof;

/// A value counts as generated if its words that are nowhere in the chart or the values have this many characters.
const UNEXPLAINED_CHARACTERS: usize = 8;

/// The answer that the release's history gives about a deployed digest.
pub enum HistoryAnswer {
    /// The digest has a harmless explanation.
    Proved(Proof),
    /// The answer depends on an earlier revision that has not been read yet.
    NeedsEarlier,
    /// Nothing accounts for the digest, so its change is real.
    Lacking,
}

/// Returns the comment that a hold leaves in the manifest, to say that it kept `digest` while these objects did not
/// change.
pub fn hold_record(digest: &str, covered: &[&Object]) -> String {
    let names: BTreeSet<String> =
        covered.iter().map(|object| format!("{} {}", object.id.namespace, object.id)).collect();
    let objects = sha256(&Vec::from_iter(names).join("\n"));
    format!("# helm nochange held the digest {digest} of the objects {}", &objects[..16])
}

/// A deployed digest that has to be accounted for, with what is known about the new digest in its place.
pub struct DigestChange<'a> {
    pub field: &'a ChangedField<'a>,
    /// The deployed digest.
    pub digest: &'a str,
    /// The text behind the new digest.
    pub text: &'a str,
    /// The rendered objects that `text` is made of.
    pub covered: &'a [&'a Object],
}

/// The release's revisions and inputs, as a source of explanations for deployed digests.
pub struct DigestHistory<'a> {
    case: &'a Case<'a>,
    /// The words that the charts, the values and the objects' names contain. They are collected on first use.
    known_words: OnceCell<HashSet<String>>,
}

impl<'a> DigestHistory<'a> {
    /// Returns the history that the facts of `case` hold.
    pub fn new(case: &'a Case<'a>) -> Self {
        Self { case, known_words: OnceCell::new() }
    }

    /// Returns the history's answer on whether a hold or a lost random value explains the deployed digest.
    /// `has_random_value` tells whether the covered text contains a generated value, and is called only if that decides
    /// the answer.
    pub fn account_for(&self, change: &DigestChange, has_random_value: impl Fn() -> bool) -> HistoryAnswer {
        if change.field.old.document.contains(&hold_record(change.digest, change.covered)) {
            return HistoryAnswer::Proved(Proof::Held);
        }
        let facts = self.case.facts;
        let Some(inputs) = self.case.inputs else { return HistoryAnswer::Lacking };
        // Go back to the revision that first stored the digest, as long as the covered objects were as they are now.
        let (mut release, mut manifest, mut earlier) = (inputs.old, &facts.old, facts.earlier.iter());
        let mut could_have_generated = true;
        while release.revision > 1 {
            let (before, objects) = match earlier.next() {
                Some(Some(before)) => before,
                Some(None) => return HistoryAnswer::Lacking,
                None => return HistoryAnswer::NeedsEarlier,
            };
            let is_unchanged = change.text_as_in(objects, manifest).is_some();
            if !change.is_stored_in(objects) {
                // If the data was there before this digest, the chart read it back and did not generate it. The digest
                // could then be reproduced, unless a rollback restored it.
                could_have_generated = !is_unchanged || release.rolled_back_to().is_some();
                break;
            }
            if !is_unchanged {
                return HistoryAnswer::Lacking;
            }
            (release, manifest) = (before, objects);
        }
        if release.revision < inputs.old.revision && change.is_reproduced_in(manifest, &facts.new) {
            HistoryAnswer::Proved(Proof::Held)
        } else if could_have_generated && has_random_value() {
            HistoryAnswer::Proved(Proof::ValueNeverStored)
        } else {
            HistoryAnswer::Lacking
        }
    }

    /// Tells whether an object's data has a value that is neither in the user's values nor in the chart, and so must
    /// have been generated. Only the values for which `is_hashed` is true count.
    pub fn has_generated_value(&self, object: &Object, is_hashed: impl Fn(&str) -> bool) -> bool {
        // The release record lacks the files of subcharts. Only the rewritten copy of the chart, which a replay
        // renders, shows which values are written in those.
        if !object.id.has_data() || (is_in_subchart(&object.source) && self.case.facts.replay.is_none()) {
            return false;
        }
        let known = self.known_words.get_or_init(|| self.words_of_inputs());
        object.data().into_iter().any(|(_, value)| {
            let Ok(value) = String::from_utf8(value) else { return object.id.is_secret() && is_hashed("") };
            let text = encoded_text(&value).unwrap_or_else(|| value.clone());
            let unknown = words(&text).filter(|word| !known.contains(*word) && !known.contains(&value)).map(str::len);
            let unexplained = match (text.trim().contains('\n'), object.id.is_secret()) {
                (false, _) => unknown.sum(),
                // A file has many words of its own, so there only a long one in a Secret counts.
                (true, true) => unknown.max().unwrap_or(0) / 2,
                (true, false) => 0,
            };
            unexplained >= UNEXPLAINED_CHARACTERS && is_hashed(&value)
        })
    }

    /// Returns every word that the chart could have printed without generating it.
    fn words_of_inputs(&self) -> HashSet<String> {
        let (facts, mut known) = (self.case.facts, HashSet::new());
        let mut add = |text: &str| known.extend(words(text).chain([text]).map(str::to_owned));
        let releases: Vec<&Release> = facts.newest.iter().chain(&facts.rendered).collect();
        let charts = releases.iter().filter_map(|release| release.chart.as_ref());
        for (key, value) in
            releases.iter().map(|release| &release.values).chain(charts.clone().map(|chart| &chart.values)).flatten()
        {
            walk(key, value, &mut |key, value| match value {
                Value::String(text) => {
                    [key, text, &encoded_text(text).unwrap_or_default()].into_iter().for_each(&mut add)
                }
                Value::Number(number) => [key, &number.to_string()].into_iter().for_each(&mut add),
                _ => add(key),
            });
        }
        let files = charts
            .flat_map(|chart| chart.templates.iter().chain(&chart.files))
            .filter(|file| !file.name.starts_with("crds/"));
        files.for_each(|file| add(&file.text()));
        facts.replay.iter().flat_map(|replay| &*replay.templates).for_each(|(_, text)| add(text));
        // Names and labels hold the release's name and the charts' names and versions.
        for object in &facts.new.objects {
            add(&format!("{} {}", object.id.namespace, object.id.name));
        }
        releases
            .iter()
            .for_each(|release| add(&format!("{} {}", release.name, release.chart_label().unwrap_or_default())));
        known
    }
}

/// Returns the text that `value` encodes in base64, if it is printable and at least ten characters long. Random letters
/// of that length practically never decode to text.
fn encoded_text(value: &str) -> Option<String> {
    Spelling::Base64
        .read(value)
        .filter(|text| text.len() >= 10 && text.bytes().all(|it| it.is_ascii_graphic() || it.is_ascii_whitespace()))
}

/// Returns the same object in another manifest. A hook is never the counterpart of a regular object.
fn counterpart<'m>(manifest: &'m Manifest, object: &Object) -> Option<&'m Object> {
    let is_same_object = |other: &&Object| {
        other.id == object.id && (other.role() == Role::Resource) == (object.role() == Role::Resource)
    };
    manifest.objects.iter().map(AsRef::as_ref).rfind(is_same_object)
}

impl DigestChange<'_> {
    /// Tells whether `manifest` has the deployed value in the digest's field.
    fn is_stored_in(&self, manifest: &Manifest) -> bool {
        let tree = counterpart(manifest, self.field.old).map(Object::stored_tree).unwrap_or_default();
        self.field.path().get(&tree) == self.field.difference.old.as_ref()
    }

    /// Returns the hashed text with the version labels of `earlier`. Returns `None` if the covered objects differ in
    /// anything else between `earlier` and `later`, or are missing from either.
    fn text_as_in(&self, earlier: &Manifest, later: &Manifest) -> Option<String> {
        self.covered.iter().try_fold(self.text.to_owned(), |text, object| {
            with_labels_of(counterpart(earlier, object)?, counterpart(later, object)?, text)
        })
    }

    /// Tells whether the deployed digest is a hash of the covered objects as they were in `earlier`.
    fn is_reproduced_in(&self, earlier: &Manifest, rendered: &Manifest) -> bool {
        let covers_the_same = |found: &search::FoundText<Recorded>| {
            let ids: HashSet<_> = found.cover.objects.iter().map(|at| &earlier.objects[at.index()].id).collect();
            ids == self.covered.iter().map(|object| &object.id).collect()
        };
        self.text_as_in(earlier, rendered).is_some_and(|text| search::hashes_to(&text, self.digest))
            || search::find(earlier, [self.digest].into_iter()).get(self.digest).is_some_and(covers_the_same)
    }
}
