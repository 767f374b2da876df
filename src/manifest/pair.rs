//! Finding each object's counterpart in another manifest.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;

use super::{Manifest, Object, Role};

/// An object on one side or both.
#[derive(Debug, Clone)]
pub struct Pair {
    pub old: Option<Arc<Object>>,
    pub new: Option<Arc<Object>>,
}

impl Pair {
    /// The object as it will be, or as it last was.
    pub fn object(&self) -> &Arc<Object> {
        self.new.as_ref().or(self.old.as_ref()).expect("a pair has a side")
    }

    pub fn both(&self) -> Option<(&Object, &Object)> {
        Some((self.old.as_deref()?, self.new.as_deref()?))
    }
}

/// Pairs by identity, and objects of one identity in order, since their order decides the result.
/// Test hooks often have random names, so those left over pair by template file and position.
/// Pair `n` holds object `n` of `new`; removed objects follow.
pub fn pair(old: &Manifest, new: &Manifest) -> Vec<Pair> {
    let mut matching = Matching::new(old, new);
    matching.by(|object| Some((object.role(), &object.id)));
    matching.by(|object| (object.role() == Role::Test).then_some((&object.source, &object.id.kind)));
    matching.finish()
}

/// Pairs the objects of two releases of one chart, whose names differ.
pub fn pair_by_template(old: &Manifest, new: &Manifest) -> Vec<Pair> {
    let mut matching = Matching::new(old, new);
    matching.by(|object| Some((object.role(), &object.source, &object.id.kind)));
    matching.finish()
}

struct Matching<'a> {
    unpaired: Vec<Option<&'a Arc<Object>>>,
    new: &'a [Arc<Object>],
    partners: Vec<Option<&'a Arc<Object>>>,
}

impl<'a> Matching<'a> {
    fn new(old: &'a Manifest, new: &'a Manifest) -> Self {
        Self {
            unpaired: old.objects.iter().map(Some).collect(),
            new: &new.objects,
            partners: vec![None; new.objects.len()],
        }
    }

    fn by<K: Hash + Eq>(&mut self, key: impl Fn(&'a Object) -> Option<K>) {
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        for (at, object) in self.unpaired.iter().enumerate() {
            if let Some(key) = object.and_then(|object| key(object)) {
                waiting.entry(key).or_default().push_back(at);
            }
        }
        for (object, partner) in self.new.iter().zip(&mut self.partners).filter(|(_, partner)| partner.is_none()) {
            *partner = key(object).and_then(|key| self.unpaired[waiting.get_mut(&key)?.pop_front()?].take());
        }
    }

    fn finish(self) -> Vec<Pair> {
        let kept =
            self.new.iter().zip(self.partners).map(|(new, old)| Pair { old: old.cloned(), new: Some(new.clone()) });
        let removed = self.unpaired.into_iter().flatten().map(|old| Pair { old: Some(old.clone()), new: None });
        kept.chain(removed).collect()
    }
}
