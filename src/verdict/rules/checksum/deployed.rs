//! Accounting for a deployed digest that cannot be reproduced. It may have covered an outside object that is gone,
//! or older data that the pods still run on, so knowing what the new digest covers is not enough.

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

/// So many characters that stand nowhere in the chart or the values make a value a generated one.
const UNEXPLAINED_CHARACTERS: usize = 8;

pub enum Account {
    Proved(Proof),
    NeedsEarlier,
    Lacking,
}

/// The comment by which a hold says that it kept `digest` while these objects did not change.
pub fn hold_record(digest: &str, covered: &[&Object]) -> String {
    let names: BTreeSet<String> =
        covered.iter().map(|object| format!("{} {}", object.id.namespace, object.id)).collect();
    let objects = sha256(&Vec::from_iter(names).join("\n"));
    format!("# helm nochange held the digest {digest} of the objects {}", &objects[..16])
}

/// A deployed digest, and what is known of the new one in its place.
pub struct Claim<'a> {
    pub field: &'a ChangedField<'a>,
    pub digest: &'a str,
    /// The text behind the new digest, and the rendered objects that it is made of.
    pub text: &'a str,
    pub covered: &'a [&'a Object],
}

pub struct DigestHistory<'a> {
    case: &'a Case<'a>,
    known_words: OnceCell<HashSet<String>>,
}

impl<'a> DigestHistory<'a> {
    pub fn new(case: &'a Case<'a>) -> Self {
        Self { case, known_words: OnceCell::new() }
    }

    /// `has_draw` says whether the covered text holds a generated value.
    pub fn account(&self, claim: &Claim, has_draw: impl Fn() -> bool) -> Account {
        if claim.field.old.document.contains(&hold_record(claim.digest, claim.covered)) {
            return Account::Proved(Proof::Held);
        }
        let facts = self.case.facts;
        let Some(inputs) = self.case.inputs else { return Account::Lacking };
        // Goes back to the revision that stored the digest, as long as the covered objects were as they are now.
        let (mut release, mut manifest, mut earlier) = (inputs.old, &facts.old, facts.earlier.iter());
        let mut could_have_drawn = true;
        while release.revision > 1 {
            let (before, objects) = match earlier.next() {
                Some(Some(before)) => before,
                Some(None) => return Account::Lacking,
                None => return Account::NeedsEarlier,
            };
            let is_unchanged = claim.text_as_in(objects, manifest).is_some();
            if !claim.is_stored_in(objects) {
                // A value that was there before has been read back, and its digest could then be reproduced.
                could_have_drawn = !is_unchanged || release.rolled_back_to().is_some();
                break;
            }
            if !is_unchanged {
                return Account::Lacking;
            }
            (release, manifest) = (before, objects);
        }
        if release.revision < inputs.old.revision && claim.is_reproduced_in(manifest, &facts.new) {
            Account::Proved(Proof::Held)
        } else if could_have_drawn && has_draw() {
            Account::Proved(Proof::LostDraw)
        } else {
            Account::Lacking
        }
    }

    /// Whether an object's data holds a value that stands neither in the values nor in the chart.
    pub fn has_generated_value(&self, object: &Object, is_hashed: impl Fn(&str) -> bool) -> bool {
        // Only the copy of the chart shows what a subchart has written down.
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

    fn words_of_inputs(&self) -> HashSet<String> {
        let (facts, mut known) = (self.case.facts, HashSet::new());
        let mut add = |text: &str| known.extend(words(text).chain([text]).map(str::to_owned));
        let releases: Vec<&Release> = facts.deployed.iter().chain(&facts.rendered).collect();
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

/// Random letters of this length never decode to text.
fn encoded_text(value: &str) -> Option<String> {
    Spelling::Base64
        .read(value)
        .filter(|text| text.len() >= 10 && text.bytes().all(|it| it.is_ascii_graphic() || it.is_ascii_whitespace()))
}

fn counterpart<'m>(manifest: &'m Manifest, object: &Object) -> Option<&'m Object> {
    let is_it = |other: &&Object| {
        other.id == object.id && (other.role() == Role::Resource) == (object.role() == Role::Resource)
    };
    manifest.objects.iter().map(AsRef::as_ref).rfind(is_it)
}

impl Claim<'_> {
    fn is_stored_in(&self, manifest: &Manifest) -> bool {
        let tree = counterpart(manifest, self.field.old).map(Object::stored_tree).unwrap_or_default();
        self.field.path().get(&tree) == self.field.difference.old.as_ref()
    }

    /// The hashed text with the labels of `earlier`, if nothing else of the covered objects is otherwise in `later`.
    fn text_as_in(&self, earlier: &Manifest, later: &Manifest) -> Option<String> {
        self.covered.iter().try_fold(self.text.to_owned(), |text, object| {
            with_labels_of(counterpart(earlier, object)?, counterpart(later, object)?, text)
        })
    }

    fn is_reproduced_in(&self, earlier: &Manifest, rendered: &Manifest) -> bool {
        let covers_the_same = |found: &search::Found<Recorded>| {
            let ids: HashSet<_> = found.cover.objects.iter().map(|at| &earlier.objects[at.index()].id).collect();
            ids == self.covered.iter().map(|object| &object.id).collect()
        };
        self.text_as_in(earlier, rendered).is_some_and(|text| search::hashes_to(&text, self.digest))
            || search::find(earlier, [self.digest].into_iter()).get(self.digest).is_some_and(covers_the_same)
    }
}
