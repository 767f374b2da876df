//! This module finds each object's counterpart in another manifest, so that the two can be compared.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::Arc;

use super::{Manifest, Object, Position};

/// The old and the new version of one object. An added object has no `old`, and a removed one has no `new`.
#[derive(Debug, Clone)]
pub struct Pair {
    pub old: Option<Arc<Object>>,
    pub new: Option<Arc<Object>>,
}

impl Pair {
    /// Returns the new version of the object, or the old one if the object is removed.
    pub fn object(&self) -> &Arc<Object> {
        self.new.as_ref().or(self.old.as_ref()).expect("a pair has a side")
    }

    /// Returns the old and the new version, or `None` if the object is added or removed.
    pub fn both(&self) -> Option<(&Object, &Object)> {
        Some((self.old.as_deref()?, self.new.as_deref()?))
    }
}

/// Pairs the objects of two manifests. Pair `n` holds object `n` of `new`, and the removed objects follow at the end.
///
/// Objects are paired by their role and identity. Several with the same identity are paired in order, since their order
/// decides what ends up in the cluster. Hooks that no upgrade runs often have random names, so those that are left over
/// are paired by template file, kind and order.
pub fn pair(old: &Manifest, new: &Manifest) -> Vec<Pair> {
    pairs(old, new, &partners(old, new))
}

/// Returns, for each object of `new`, the index of its counterpart in `old`, by the rules that [`pair`] describes.
fn partners(old: &Manifest, new: &Manifest) -> Vec<Option<usize>> {
    let mut partners = vec![None; new.objects.len()];
    match_by(old, new, &mut partners, |object| Some((object.role(), &object.id)));
    match_by(old, new, &mut partners, |object| {
        (!object.is_applied_by_upgrade()).then_some((object.role(), &object.source, &object.id.kind))
    });
    partners
}

/// The counterpart that each object of the manifest `M` has in another render of the same chart. Unlike [`pair`], it
/// allows for a random name in any object.
pub struct Partners<'a, M> {
    other: &'a Manifest,
    /// The index in `other` of each object's counterpart, in the order of the manifest `M`.
    indices: Vec<Option<usize>>,
    own: PhantomData<M>,
}

impl<'a, M> Partners<'a, M> {
    /// Pairs the objects of `own`, which is the manifest `M`, with those of `other`. Objects that [`pair`] would leave
    /// over are paired by template file, kind and order.
    pub fn new(own: &Manifest, other: &'a Manifest) -> Self {
        let mut indices = partners(other, own);
        match_by(other, own, &mut indices, |object| Some((object.role(), &object.source, &object.id.kind)));
        Self { other, indices, own: PhantomData }
    }

    /// Returns the counterpart of the object at this position, or `None` if the other render has none.
    pub fn object(&self, own: Position<M>) -> Option<&'a Object> {
        Some(&self.other.objects[self.indices[own.index()]?])
    }

    /// Returns the position of an object's counterpart. The caller says with `N` which manifest the other one is.
    pub fn position<N>(&self, own: Position<M>) -> Option<Position<N>> {
        self.indices[own.index()].map(Position::new)
    }

    /// Returns the objects of the other manifest that are no object's counterpart.
    pub fn left_over(&self) -> impl Iterator<Item = &'a Object> {
        unpaired(self.other, &self.indices).into_iter().map(|(_, object)| &**object)
    }
}

/// Pairs objects by template file, kind and order alone. It is for two releases of one chart, whose objects have
/// different names.
pub fn pair_by_template(old: &Manifest, new: &Manifest) -> Vec<Pair> {
    let mut partners = vec![None; new.objects.len()];
    match_by(old, new, &mut partners, |object| Some((object.role(), &object.source, &object.id.kind)));
    pairs(old, new, &partners)
}

/// Returns the objects of `old` that `partners` does not point at, each with its index.
fn unpaired<'a>(old: &'a Manifest, partners: &[Option<usize>]) -> Vec<(usize, &'a Arc<Object>)> {
    let taken: HashSet<usize> = partners.iter().flatten().copied().collect();
    old.objects.iter().enumerate().filter(|(at, _)| !taken.contains(at)).collect()
}

/// Gives each object of `new` that has no partner yet the first unpaired object of `old` with the same key. An object
/// whose key is `None` is left alone.
fn match_by<'a, K: Hash + Eq>(
    old: &'a Manifest,
    new: &'a Manifest,
    partners: &mut [Option<usize>],
    key: impl Fn(&'a Object) -> Option<K>,
) {
    let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
    for (at, key) in unpaired(old, partners).into_iter().filter_map(|(at, object)| Some((at, key(object)?))) {
        waiting.entry(key).or_default().push_back(at);
    }
    for (object, partner) in new.objects.iter().zip(partners).filter(|(_, partner)| partner.is_none()) {
        *partner = key(object).and_then(|key| waiting.get_mut(&key)?.pop_front());
    }
}

/// Returns a pair for each object of `new`, and then one for each object of `old` that has no partner.
fn pairs(old: &Manifest, new: &Manifest, partners: &[Option<usize>]) -> Vec<Pair> {
    let kept = new.objects.iter().zip(partners);
    let kept = kept.map(|(new, at)| Pair { old: at.map(|at| old.objects[at].clone()), new: Some(new.clone()) });
    let removed = unpaired(old, partners).into_iter().map(|(_, old)| Pair { old: Some(old.clone()), new: None });
    kept.chain(removed).collect()
}
