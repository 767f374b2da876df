//! Finding each object's counterpart in another manifest.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::Arc;

use super::{Manifest, Object, Position};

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
/// Hooks that no upgrade runs often have random names, so those left over pair by template file and position.
/// Pair `n` holds object `n` of `new`; removed objects follow.
pub fn pair(old: &Manifest, new: &Manifest) -> Vec<Pair> {
    pairs(old, new, &partners(old, new))
}

/// For each object of `new`, the position in `old` of the one that it pairs with.
fn partners(old: &Manifest, new: &Manifest) -> Vec<Option<usize>> {
    let mut partners = vec![None; new.objects.len()];
    match_by(old, new, &mut partners, |object| Some((object.role(), &object.id)));
    match_by(old, new, &mut partners, |object| {
        (!object.is_applied_by_upgrade()).then_some((object.role(), &object.source, &object.id.kind))
    });
    partners
}

/// For each object of the manifest `M`, its counterpart in another render of one chart, where any name may be random.
pub struct Partners<'a, M> {
    other: &'a Manifest,
    indices: Vec<Option<usize>>,
    own: PhantomData<M>,
}

impl<'a, M> Partners<'a, M> {
    pub fn new(own: &Manifest, other: &'a Manifest) -> Self {
        let mut indices = partners(other, own);
        match_by(other, own, &mut indices, |object| Some((object.role(), &object.source, &object.id.kind)));
        Self { other, indices, own: PhantomData }
    }

    pub fn object(&self, own: Position<M>) -> Option<&'a Object> {
        Some(&self.other.objects[self.indices[own.index()]?])
    }

    /// `N` is the other manifest.
    pub fn position<N>(&self, own: Position<M>) -> Option<Position<N>> {
        self.indices[own.index()].map(Position::new)
    }

    /// The objects of the other manifest that are the counterpart of none.
    pub fn left_over(&self) -> impl Iterator<Item = &'a Object> {
        unpaired(self.other, &self.indices).into_iter().map(|(_, object)| &**object)
    }
}

/// Pairs the objects of two releases of one chart, whose names differ.
pub fn pair_by_template(old: &Manifest, new: &Manifest) -> Vec<Pair> {
    let mut partners = vec![None; new.objects.len()];
    match_by(old, new, &mut partners, |object| Some((object.role(), &object.source, &object.id.kind)));
    pairs(old, new, &partners)
}

fn unpaired<'a>(old: &'a Manifest, partners: &[Option<usize>]) -> Vec<(usize, &'a Arc<Object>)> {
    let taken: HashSet<usize> = partners.iter().flatten().copied().collect();
    old.objects.iter().enumerate().filter(|(at, _)| !taken.contains(at)).collect()
}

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

fn pairs(old: &Manifest, new: &Manifest, partners: &[Option<usize>]) -> Vec<Pair> {
    let kept = new.objects.iter().zip(partners);
    let kept = kept.map(|(new, at)| Pair { old: at.map(|at| old.objects[at].clone()), new: Some(new.clone()) });
    let removed = unpaired(old, partners).into_iter().map(|(_, old)| Pair { old: Some(old.clone()), new: None });
    kept.chain(removed).collect()
}
