//! What the logs tell the judge about a replay.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::admit::could_draw;
use super::decide::Decision;
use super::index::LoggedValueId;
use super::instructions::Instructions;
use super::locate::{CopyRender, LocatedValues, MovingField};
use super::pattern::Finder;
use super::recover::RecoveredValues;
use super::results::texts_of;
use crate::chart::{Call, CallKind, Templates, functions};
use crate::manifest::{Judged, Manifest, Partners, Path, Position};
use crate::mask::Age;

/// Why a value differs between renders.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WhyVarying {
    Chance,
    Clock,
    MapOrder,
}

/// A call of `sha256sum` or `sha1sum`.
#[derive(Debug, Clone, Default)]
pub struct HashCall {
    pub input: String,
    pub result: String,
    /// The file and line of the call, and the file whose render made it.
    pub place: String,
    pub file: String,
    pub varies_by: Option<WhyVarying>,
}

#[derive(Clone, Default)]
pub struct ReplayEvidence {
    /// The chart as Helm renders it, and the copy as it rendered with nothing given back.
    pub plain: Manifest,
    pub fresh: Manifest,
    pub hashes: Vec<HashCall>,
    pub origins: HashMap<Position<Judged>, Vec<(Path, WhyVarying)>>,
    /// The fields whose draws were all given back, so that what still differs in them is no draw.
    pub settled: HashSet<(Position<Judged>, Path)>,
    /// The fields of data in which nothing changes but a time that the verdict excuses.
    pub moved_by_time: HashSet<(Position<Judged>, Path)>,
    /// The fields that are as deployed but for values that their calls admit.
    pub redrawn: HashSet<(Position<Judged>, Path)>,
    /// The objects with another name in each render.
    pub renamed: HashSet<Position<Judged>>,
    /// Fields of hooks that this upgrade does not run, which are as deployed but for values that their calls admit.
    pub in_idle_hooks: HashSet<(Position<Judged>, Path)>,
    /// The files in which a map's keys were put in order.
    pub sorted_files: HashSet<String>,
    /// The files whose render can equal another one by chance, although it is not settled.
    pub unsteady_files: HashSet<String>,
    pub secrets: Vec<(String, Age)>,
    pub templates: Arc<Templates>,
    /// Whether the upgrade applies the replay, and not what Helm renders.
    pub is_applied: bool,
}

fn origin_of(kind: CallKind) -> Option<WhyVarying> {
    match kind {
        CallKind::MapOrder => Some(WhyVarying::MapOrder),
        _ if kind.is_time() => Some(WhyVarying::Clock),
        _ => (kind.is_drawn() || kind == CallKind::Cipher).then_some(WhyVarying::Chance),
    }
}

impl LocatedValues {
    /// The draw itself, or for a hash those in its input.
    fn behind(&self, draw: LoggedValueId) -> Vec<LoggedValueId> {
        if self.kind(draw) == CallKind::Hash { self[draw].inputs.clone() } else { vec![draw] }
    }

    /// By the results that stand in the field or in what it is a hash of, and else by the calls of its file.
    pub fn origin(&self, field: &MovingField) -> WhyVarying {
        let draws = field.pattern.slots().into_iter().flat_map(|slot| self.behind(slot.draw));
        let of_file = self.render.log.calls.iter().filter(|call| call.file() == &*self.object(field).source);
        let of_file =
            || of_file.filter_map(|call| origin_of(call.kind)).max_by_key(|it| (*it != WhyVarying::Clock, *it));
        draws.filter_map(|draw| origin_of(self.kind(draw))).min().or_else(of_file).unwrap_or(WhyVarying::Chance)
    }
}

impl ReplayEvidence {
    pub fn of(
        recovered: &RecoveredValues,
        replay: &CopyRender,
        instructions: &Instructions,
        Decision { kept, excused_times, .. }: &Decision,
    ) -> Self {
        let located = recovered.located;
        let in_replay = Partners::new(&located.render.objects, &replay.objects);
        let mut evidence =
            Self { fresh: located.render.objects.clone(), hashes: hashes(located, replay), ..Self::default() };
        for (field, deployed) in located.fields.iter().zip(&recovered.deployed) {
            let Some(position) = in_replay.position(field.position) else { continue };
            evidence.origins.entry(position).or_default().push((field.path.clone(), located.origin(field)));
            let slots = field.pattern.slots();
            let mut draws = slots.iter().flat_map(|slot| located.behind(slot.draw)).peekable();
            if draws.peek().is_some() && draws.all(|draw| kept.contains_key(&draw)) {
                evidence.settled.insert((position, field.path.clone()));
            }
            let is_time = |draw: &LoggedValueId| excused_times.contains(draw);
            let own = field.draws();
            if deployed.is_exact && own.iter().any(is_time) && own.iter().all(|it| is_time(it) || kept.contains_key(it))
            {
                evidence.moved_by_time.insert((position, field.path.clone()));
            }
            let is_admitted = |found: &super::recover::DeployedValue| match located.call(found.draw) {
                call if matches!(call.kind, CallKind::Key | CallKind::Certificate) => {
                    found.spelled.starts_with("-----BEGIN")
                }
                call => {
                    found.values.iter().any(|value| could_draw(call, value) && located.input_checks.fits(call, value))
                }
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
        let files = |is_it: &dyn Fn(&Call) -> bool| {
            calls().filter(|call| is_it(call)).map(|call| call.file().to_owned()).collect()
        };
        evidence.sorted_files = files(&|call| call.kind == CallKind::MapOrder);
        evidence.unsteady_files = files(&|call| matches!(call.kind, CallKind::MapOrder | CallKind::Clock));
        evidence.unsteady_files.extend(located.short_calls().map(|call| located[call].file().to_owned()));
        let credentials =
            located.draws.iter().filter(|draw| draw.fields.iter().any(|at| located[*at].is_for_credentials));
        let drawn: HashSet<&str> = credentials
            .map(|draw| &located[draw.call])
            .filter(|call| call.kind == CallKind::Text)
            .map(|call| &*call.id)
            .collect();
        let passwords = calls().filter(|call| call.kind == CallKind::Salted).map(Call::input);
        let fresh = calls().filter(|call| drawn.contains(&*call.id)).flat_map(texts_of).map(|text| (text, Age::New));
        let fields = located.fields.iter().zip(&recovered.deployed).filter(|(field, _)| field.is_for_credentials);
        let found = fields
            .flat_map(|(_, deployed)| &deployed.readings)
            .filter(|found| located.kind(found.draw) == CallKind::Text);
        let deployed = found.flat_map(|found| found.values.clone()).chain(passwords).map(|text| (text, Age::Old));
        evidence.secrets = fresh.chain(deployed).collect();
        evidence
    }

    /// That of the field, or of one under it.
    pub fn origin(&self, position: Position<Judged>, path: &Path) -> Option<WhyVarying> {
        let mut fields = self.origins.get(&position)?.iter();
        fields.find(|(moving, _)| moving.0.starts_with(&path.0)).map(|(_, origin)| *origin)
    }
}

fn hashes(located: &LocatedValues, replay: &CopyRender) -> Vec<HashCall> {
    let varying = replay.log.calls.iter().filter_map(|call| Some((call, origin_of(call.kind)?)));
    let texts: Vec<(String, WhyVarying)> =
        varying.flat_map(|(call, origin)| texts_of(call).into_iter().map(move |text| (text, origin))).collect();
    let finder = Finder::new(texts.iter().map(|(text, _)| text.as_str()));
    // A short draw is not found by its text, but the probes have shown which digests it goes into.
    let hashes = located.draw_ids().filter(|draw| located.kind(*draw) == CallKind::Hash);
    let by_probes: HashMap<&str, WhyVarying> = hashes
        .filter_map(|hash| {
            let origin = located[hash].inputs.iter().filter_map(|input| origin_of(located.kind(*input))).min()?;
            Some((&*located.call(hash).id, origin))
        })
        .collect();
    let hash = |call: &Call| {
        // Bytes that are no text do not survive the log.
        let (input, result) = (call.input(), call.result.as_str()?.to_owned());
        functions::digests(&input).contains(&result).then(|| HashCall {
            varies_by: match texts.is_empty() {
                true => None,
                false => finder
                    .found_in(&input)
                    .iter()
                    .map(|at| texts[at.0].1)
                    .chain(by_probes.get(&*call.id).copied())
                    .min(),
            },
            place: call.site.place.clone(),
            file: call.file().to_owned(),
            input,
            result,
        })
    };
    replay.log.of_kind(CallKind::Hash).filter_map(hash).collect()
}
