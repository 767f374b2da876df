//! What the user should know before the upgrade runs.

use super::Report;
use super::advice::Advice;
use super::display::{count, some_of};
use crate::manifest::Id;
use crate::manifest::release::Release;
use crate::plan::keep::{Fate, Renewal};
use crate::verdict::{Finding, Verdict};

const CONFLICT: &str =
    "another manager owns a drifted field: under server-side apply the upgrade will conflict without --force-conflicts";
const PENDING: &str = "another operation on the release is in progress, or was cut off; Helm refuses to upgrade until it ends or is rolled back";

impl Report<'_> {
    pub fn warnings(&self) -> Vec<String> {
        let assessment = self.assessment;
        let mut warnings: Vec<String> = match &self.fates {
            None => assessment.replaced_credentials().iter().map(|fields| self.replaced(fields)).collect(),
            Some(fates) => self.unkept(fates).into_iter().collect(),
        };
        warnings.extend(self.unedited());
        warnings.extend(assessment.will_conflict().then(|| CONFLICT.into()));
        let is_pending =
            assessment.facts.upgrade().and(assessment.facts.deployed.as_ref()).is_some_and(Release::is_pending);
        warnings.extend(is_pending.then(|| PENDING.into()));
        warnings.extend(assessment.in_the_way().into_iter().map(|(id, owner)| match owner {
            Some(owner) => format!(
                "{} belongs to the release {owner}; Helm refuses to upgrade until that one gives it up",
                self.label(id)
            ),
            None => format!(
                "{} exists and belongs to no release; Helm refuses to upgrade without --take-ownership",
                self.label(id)
            ),
        }));
        warnings
    }

    fn replaced(&self, fields: &[(&Id, &Finding)]) -> String {
        let (id, first) = fields.iter().find(|(id, _)| id.is_secret()).unwrap_or(&fields[0]);
        let mut objects: Vec<String> = fields.iter().map(|(id, _)| self.label(id)).collect();
        objects.dedup();
        let others = match fields.len() - 1 {
            0 => String::new(),
            others => format!(" and {} ({})", count(others, "related field"), some_of(objects)),
        };
        let pin = match self.advice(id, first) {
            Advice::Proved(key) => format!(", and setting {key} pins it"),
            Advice::Untried(key) => format!(", and setting {key} should pin it"),
            Advice::NoKey => String::new(),
        };
        format!(
            "the upgrade also replaces the generated {} of {}{others}; --keep can leave it as deployed{pin}",
            first.path(),
            self.label(id)
        )
    }

    fn unkept(&self, fates: &[Fate]) -> Option<String> {
        let forced = fates.iter().filter(|fate| matches!(fate.renewal, Some(Renewal::Forced(_))));
        let mut objects: Vec<String> = forced.map(|fate| self.label(&fate.id)).collect();
        objects.dedup();
        (!objects.is_empty())
            .then(|| format!("the upgrade replaces generated values that cannot be kept, in {}", some_of(objects)))
    }

    fn unedited(&self) -> Option<String> {
        let restarts: Vec<String> = self.restarts().iter().map(|restart| self.label(restart.change.id())).collect();
        let restarts = if restarts.is_empty() { "nothing".into() } else { restarts.join(", ") };
        (self.is_unedited && self.verdict == Verdict::Real).then(|| {
            format!("only the wrapper can hold or keep (see `helm nochange shim status`); Helm's own upgrade will restart {restarts}")
        })
    }
}
