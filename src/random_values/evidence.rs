//! This module sums up what the logs of the chart's copy tell the judge about a replay.
//!
//! A *replay* is a render of the copy in which the random calls were given their deployed values. The judge in
//! `verdict` compares it with the deployed release, but reads no log itself. It gets a [`ReplayEvidence`], which says
//! for example which fields vary between renders and which text went into each checksum.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::admit::could_generate;
use super::decide::Decision;
use super::index::LoggedValueId;
use super::instructions::Instructions;
use super::locate::{CopyRender, LocatedValues, VaryingField};
use super::pattern::Finder;
use super::recover::{DeployedValue, RecoveredValues};
use super::results::texts_of;
use crate::chart::{Call, CallKind, Templates, functions};
use crate::manifest::{Judged, Manifest, Partners, Path, Position};
use crate::mask::Age;

/// The reason why a value differs between renders. Where several logged values go into one, the first variant that
/// applies counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WhyVarying {
    /// A random function generates the value.
    Chance,
    /// The value is made from the time of the render.
    Clock,
    /// The value depends on the order in which `keys` or `values` lists a map, which Go makes random.
    MapOrder,
}

/// A logged call of `sha256sum` or `sha1sum`, from which the judge learns what a checksum covers.
#[derive(Debug, Clone, Default)]
pub struct HashCall {
    /// The text that was hashed.
    pub input: String,
    /// The digest, in hexadecimal.
    pub result: String,
    /// The file and the line of the call.
    pub place: String,
    /// The template file whose render made the call. It differs from the file in `place` if the call is in a helper.
    pub file: String,
    /// Why the input differs between renders, or `None` if no logged random value or time was found in it.
    pub varies_by: Option<WhyVarying>,
}

/// The facts about a replay that the judge needs. Objects are named by their position in the judged manifest, and
/// fields by that position and their path.
#[derive(Clone, Default)]
pub struct ReplayEvidence {
    /// The chart as Helm itself renders it.
    pub helm_render: Manifest,
    /// The first render of the copy, in which no call was given a result.
    pub first_copy_render: Manifest,
    /// The checksums that the replay computed.
    pub hashes: Vec<HashCall>,
    /// The fields of each object that differ between renders, each with the reason.
    pub origins: HashMap<Position<Judged>, Vec<(Path, WhyVarying)>>,
    /// The fields whose random values were all given their deployed values. What still differs in such a field is not
    /// caused by chance.
    pub with_deployed_values: HashSet<(Position<Judged>, Path)>,
    /// The fields of a Secret's or ConfigMap's data in which nothing changes but a time that the verdict excuses.
    pub moved_by_time: HashSet<(Position<Judged>, Path)>,
    /// The fields that differ from the deployed ones only in random values, where each deployed value is one that its
    /// call could have generated.
    pub redrawn: HashSet<(Position<Judged>, Path)>,
    /// The objects that have another name in each render.
    pub renamed: HashSet<Position<Judged>>,
    /// The fields of `redrawn` that are in hooks which this upgrade does not run.
    pub in_idle_hooks: HashSet<(Position<Judged>, Path)>,
    /// The template files in which the copy sorted the keys of a map.
    pub sorted_files: HashSet<String>,
    /// The template files of which two renders may agree by chance, although a third would differ. They use the order
    /// of a map, the clock or a short random value.
    pub unsteady_files: HashSet<String>,
    /// The generated and the deployed passwords that were found, and the inputs of bcrypt hashes. The masks hide them
    /// in all output.
    pub secrets: Vec<(String, Age)>,
    /// The templates and default values of the chart and its subcharts.
    pub templates: Arc<Templates>,
    /// True if the upgrade applies the replay, and false if it applies what Helm renders.
    pub is_applied: bool,
}

/// Returns why the results of this kind of call vary, or `None` for a hash or a `lookup`, which do not vary by
/// themselves.
fn origin_of(kind: CallKind) -> Option<WhyVarying> {
    match kind {
        CallKind::MapOrder => Some(WhyVarying::MapOrder),
        _ if kind.is_time() => Some(WhyVarying::Clock),
        _ => (kind.is_random() || kind == CallKind::Cipher).then_some(WhyVarying::Chance),
    }
}

impl LocatedValues {
    /// Returns the logged values that make this one vary: those in its input if it is a digest, and else the value
    /// itself.
    fn sources_of(&self, value_id: LoggedValueId) -> Vec<LoggedValueId> {
        if self.kind(value_id) == CallKind::Hash { self[value_id].inputs.clone() } else { vec![value_id] }
    }

    /// Returns why the field differs between renders.
    ///
    /// The logged values in the field decide, and for a digest those in its input. If there are none, the calls of the
    /// field's template file decide: the order of a map comes first then, and the clock last.
    pub fn origin(&self, field: &VaryingField) -> WhyVarying {
        let value_ids = field.pattern.slots().into_iter().flat_map(|slot| self.sources_of(slot.value_id));
        let of_file = self.render.log.calls.iter().filter(|call| call.file() == &*self.object(field).source);
        let of_file =
            || of_file.filter_map(|call| origin_of(call.kind)).max_by_key(|it| (*it != WhyVarying::Clock, *it));
        value_ids
            .filter_map(|value_id| origin_of(self.kind(value_id)))
            .min()
            .or_else(of_file)
            .unwrap_or(WhyVarying::Chance)
    }
}

impl ReplayEvidence {
    /// Collects the evidence from the first render of the copy, which `recovered` refers to, and from the replay. The
    /// caller fills in `plain`, `templates` and `is_applied`.
    pub fn of(
        recovered: &RecoveredValues,
        replay: &CopyRender,
        instructions: &Instructions,
        Decision { kept, excused_times, .. }: &Decision,
    ) -> Self {
        let located = recovered.located;
        let in_replay = Partners::new(&located.render.objects, &replay.objects);
        let mut evidence = Self {
            first_copy_render: located.render.objects.clone(),
            hashes: hashes(located, replay),
            ..Self::default()
        };
        for (field, deployed) in located.fields.iter().zip(&recovered.deployed) {
            let Some(position) = in_replay.position(field.position) else { continue };
            evidence.origins.entry(position).or_default().push((field.path.clone(), located.origin(field)));
            let slots = field.pattern.slots();
            let mut value_ids = slots.iter().flat_map(|slot| located.sources_of(slot.value_id)).peekable();
            if value_ids.peek().is_some() && value_ids.all(|value_id| kept.contains_key(&value_id)) {
                evidence.with_deployed_values.insert((position, field.path.clone()));
            }
            let is_time = |value_id: &LoggedValueId| excused_times.contains(value_id);
            let in_field = field.value_ids();
            if deployed.is_exact
                && in_field.iter().any(is_time)
                && in_field.iter().all(|it| is_time(it) || kept.contains_key(it))
            {
                evidence.moved_by_time.insert((position, field.path.clone()));
            }
            let is_admitted = |reading: &DeployedValue| match located.call(reading.value_id) {
                call if matches!(call.kind, CallKind::Key | CallKind::Certificate) => {
                    reading.spelled.starts_with("-----BEGIN")
                }
                call => reading
                    .values
                    .iter()
                    .any(|value| could_generate(call, value) && located.input_checks.fits(call, value)),
            };
            if deployed.is_exact && !deployed.readings.is_empty() && deployed.readings.iter().all(is_admitted) {
                evidence.redrawn.insert((position, field.path.clone()));
                if !instructions.applies(located.object(field)) {
                    evidence.in_idle_hooks.insert((position, field.path.clone()));
                }
            }
        }
        evidence.renamed = located.renamed.iter().filter_map(|logged| in_replay.position(*logged)).collect();
        let calls = || located.render.log.calls.iter().chain(&replay.log.calls);
        let files = |is_wanted: &dyn Fn(&Call) -> bool| {
            calls().filter(|call| is_wanted(call)).map(|call| call.file().to_owned()).collect()
        };
        evidence.sorted_files = files(&|call| call.kind == CallKind::MapOrder);
        evidence.unsteady_files = files(&|call| matches!(call.kind, CallKind::MapOrder | CallKind::Clock));
        evidence.unsteady_files.extend(located.short_calls().map(|call| located[call].file().to_owned()));
        // The rest collects the texts that the masks have to hide.
        let credential_values =
            located.values.iter().filter(|logged| logged.fields.iter().any(|at| located[*at].is_for_credentials));
        let credential_calls: HashSet<&str> = credential_values
            .map(|logged| &located[logged.call])
            .filter(|call| call.kind == CallKind::Text)
            .map(|call| &*call.id)
            .collect();
        let passwords = calls().filter(|call| call.kind == CallKind::Salted).map(Call::input);
        let fresh =
            calls().filter(|call| credential_calls.contains(&*call.id)).flat_map(texts_of).map(|text| (text, Age::New));
        let fields = located.fields.iter().zip(&recovered.deployed).filter(|(field, _)| field.is_for_credentials);
        let readings = fields
            .flat_map(|(_, deployed)| &deployed.readings)
            .filter(|reading| located.kind(reading.value_id) == CallKind::Text);
        let deployed =
            readings.flat_map(|reading| reading.values.clone()).chain(passwords).map(|text| (text, Age::Old));
        evidence.secrets = fresh.chain(deployed).collect();
        evidence
    }

    /// Returns why the field at `path`, or a field below it, differs between renders. Returns `None` if none does.
    pub fn origin(&self, position: Position<Judged>, path: &Path) -> Option<WhyVarying> {
        let mut fields = self.origins.get(&position)?.iter();
        fields.find(|(moving, _)| moving.0.starts_with(&path.0)).map(|(_, origin)| *origin)
    }
}

/// Returns the replay's calls of `sha256sum` and `sha1sum`, each with the reason why its input varies.
fn hashes(located: &LocatedValues, replay: &CopyRender) -> Vec<HashCall> {
    let varying = replay.log.calls.iter().filter_map(|call| Some((call, origin_of(call.kind)?)));
    let texts: Vec<(String, WhyVarying)> =
        varying.flat_map(|(call, origin)| texts_of(call).into_iter().map(move |text| (text, origin))).collect();
    let finder = Finder::new(texts.iter().map(|(text, _)| text.as_str()));
    // A short value cannot be found by its text, but the probes have shown which digests it goes into.
    let hashes = located.value_ids().filter(|value_id| located.kind(*value_id) == CallKind::Hash);
    let by_probes: HashMap<&str, WhyVarying> = hashes
        .filter_map(|hash| {
            let origin = located[hash].inputs.iter().filter_map(|input| origin_of(located.kind(*input))).min()?;
            Some((&*located.call(hash).id, origin))
        })
        .collect();
    let hash = |call: &Call| {
        // Bytes that are not UTF-8 do not survive the log, so a call counts only if its logged input still has its
        // digest.
        let (input, result) = (call.input(), call.result.as_str()?.to_owned());
        if !functions::digests(&input).contains(&result) {
            return None;
        }
        let varies_by = if texts.is_empty() {
            None
        } else {
            finder.found_in(&input).iter().map(|at| texts[at.0].1).chain(by_probes.get(&*call.id).copied()).min()
        };
        Some(HashCall { varies_by, place: call.site.place.clone(), file: call.file().to_owned(), input, result })
    };
    replay.log.of_kind(CallKind::Hash).filter_map(hash).collect()
}
