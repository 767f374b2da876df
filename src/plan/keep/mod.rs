//! Which generated values may stay as deployed through a real upgrade.

mod hashes;
mod inputs;
mod objections;
pub mod presumed;
pub mod rewrite;
mod terms;
#[cfg(test)]
mod tests;

use crate::manifest::{Id, Path, Role};
use crate::verdict::draws::Draws;
use crate::verdict::facts::{Decided, Facts};
use objections::Examiner;
pub use objections::must_be_live;
use rewrite::{Rewrite, Source};
use terms::is_wanted;
pub use terms::{Fate, Hooks, Renew, Renewal, Wishes, is_meant_to_last};

#[derive(Default)]
pub struct Keeping {
    pub fates: Vec<Fate>,
    pub rewrite: Rewrite,
    /// What `--renew` names without there being a generated value.
    pub unmatched: Vec<Renew>,
}

impl Keeping {
    pub fn of(facts: &Facts, draws: &Draws, wishes: &Wishes) -> Self {
        let examiner = Examiner::new(facts, draws, wishes);
        let mut renewals: Vec<Option<Renewal>> = (0..draws.draws.len()).map(|draw| examiner.objection(draw)).collect();
        loop {
            examiner.spread(&mut renewals);
            let sources = renewals.iter().enumerate().map(|(draw, renewal)| examiner.source(draw, renewal.as_ref()));
            let rewrite = Rewrite::new(facts, draws, sources.collect(), wishes.hooks);
            // A fresh value that stands where no edit reaches would no longer agree with the kept one.
            let stranded = rewrite.stranded(facts, draws);
            let mut has_changed = false;
            for (draw, object) in stranded {
                let reason = Renewal::Forced(match (object.role(), wishes.hooks) {
                    (Role::Hook | Role::Test, Hooks::StayAsRendered) => {
                        format!("the hook {} holds it, and Helm 3 lets no post-renderer edit a hook", object.id)
                    }
                    _ => format!("a {} holds it in a place that cannot be edited", object.id.kind),
                });
                for draw in examiner.with_inputs(draw) {
                    has_changed |= renewals[draw].is_none();
                    renewals[draw].get_or_insert_with(|| reason.clone());
                }
            }
            if !has_changed {
                let is_unmatched = |renew: &&Renew| {
                    let mut lasting = draws.places.iter().filter(|place| is_wanted(facts, place, draws));
                    !lasting.any(|place| renew.names(&facts.new.objects[place.position].id, &place.path))
                };
                let unmatched = wishes.renew.iter().filter(is_unmatched).cloned().collect();
                return Self { fates: examiner.fates(&renewals, &rewrite), rewrite, unmatched };
            }
        }
    }

    pub fn keeps_any(&self) -> bool {
        self.rewrite.sources.iter().any(|source| !matches!(source, Source::Fresh))
    }

    /// `facts` with the render as it will be applied.
    pub fn applied_to(&self, facts: &Facts) -> Facts {
        let fields = |is_wanted: &dyn Fn(&Fate) -> bool| {
            self.fates.iter().filter(|fate| is_wanted(fate)).map(|fate| (fate.id.clone(), fate.path.clone())).collect()
        };
        let decided = Decided {
            kept: fields(&|fate| self.keeps_whole(&fate.id, &fate.path)),
            renewed: fields(&|fate| fate.renewal == Some(Renewal::Asked)),
        };
        Facts { new: self.rewrite.applied(&facts.new), decided, ..facts.clone() }
    }

    pub fn keeps_whole(&self, id: &Id, path: &Path) -> bool {
        let mut own = self.fates.iter().filter(|fate| fate.id == *id && fate.path == *path).peekable();
        own.peek().is_some() && own.all(|fate| fate.renewal.is_none())
    }

    /// The deployed values that are replaced although the user did not ask for it.
    pub fn forced(&self) -> impl Iterator<Item = &Fate> {
        self.fates.iter().filter(|fate| matches!(fate.renewal, Some(Renewal::Forced(_))))
    }
}
