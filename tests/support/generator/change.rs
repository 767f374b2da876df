//! What can happen to the chart, the values and the cluster between the install and the upgrade.

use fastrand::Rng;

use super::case::{ByHand, Case, Instance, State};
use super::chart::Draw;
use super::place::{Form, Place, Site};
use super::source::Source;
use super::storage::{ExtraLabel, Volume};
use super::{mail, pick};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Chart(ChartChange),
    Values(ValuesChange),
    Cluster(ClusterChange),
    Mail(MailChange),
    Storage(StorageChange),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChartChange {
    VersionBump,
    NewSetting,
    NewComment,
    TextAroundDraws,
    AddedDraw,
    AddedAlias,
    MovedLines,
    LongerDraw,
    OtherKeyType,
    KeyRenamed,
    KeyMovedOutOfFile,
    RotationByDefault,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValuesChange {
    UnrelatedValue,
    HostBesideDraws,
    DigestInput,
    ListReordered,
    ListExtended,
    ListShortened,
    PasswordGiven,
    PasswordWithdrawn,
    RotationSwitch,
    PartSwitchedOff,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClusterChange {
    RotatedByHand,
    RotatedToOtherShape,
    KeyRemoved,
    SecretDeleted,
    LookedUpObject,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MailChange {
    PasswordForgotten,
    PasswordChanged,
    ChartReadsAnotherValue,
    SettingForgotten,
    MovedToOutsideSecret,
    OwnSecretNamedAsExisting,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StorageChange {
    ClaimRenamed,
    WorkloadRenamed,
    PersistenceOff,
    OwnClaimNamedAsExisting,
    WorkloadSwitchedOff,
    NewSelector,
    NewPodLabel,
}

/// Every change. The two most usual ones stand more than once.
pub const CHANGES: &[Change] = &[
    Change::Chart(ChartChange::VersionBump),
    Change::Values(ValuesChange::UnrelatedValue),
    Change::Chart(ChartChange::NewSetting),
    Change::Chart(ChartChange::NewComment),
    Change::Chart(ChartChange::TextAroundDraws),
    Change::Chart(ChartChange::AddedDraw),
    Change::Chart(ChartChange::AddedAlias),
    Change::Chart(ChartChange::MovedLines),
    Change::Chart(ChartChange::LongerDraw),
    Change::Chart(ChartChange::OtherKeyType),
    Change::Chart(ChartChange::KeyRenamed),
    Change::Chart(ChartChange::KeyMovedOutOfFile),
    Change::Chart(ChartChange::RotationByDefault),
    Change::Chart(ChartChange::VersionBump),
    Change::Values(ValuesChange::HostBesideDraws),
    Change::Values(ValuesChange::DigestInput),
    Change::Values(ValuesChange::ListReordered),
    Change::Values(ValuesChange::ListExtended),
    Change::Values(ValuesChange::ListShortened),
    Change::Values(ValuesChange::PasswordGiven),
    Change::Values(ValuesChange::PasswordWithdrawn),
    Change::Values(ValuesChange::RotationSwitch),
    Change::Values(ValuesChange::PartSwitchedOff),
    Change::Values(ValuesChange::UnrelatedValue),
    Change::Cluster(ClusterChange::RotatedByHand),
    Change::Cluster(ClusterChange::RotatedToOtherShape),
    Change::Cluster(ClusterChange::KeyRemoved),
    Change::Cluster(ClusterChange::SecretDeleted),
    Change::Cluster(ClusterChange::LookedUpObject),
    Change::Chart(ChartChange::VersionBump),
    Change::Mail(MailChange::PasswordForgotten),
    Change::Mail(MailChange::PasswordChanged),
    Change::Mail(MailChange::ChartReadsAnotherValue),
    Change::Mail(MailChange::SettingForgotten),
    Change::Mail(MailChange::MovedToOutsideSecret),
    Change::Mail(MailChange::OwnSecretNamedAsExisting),
    Change::Storage(StorageChange::ClaimRenamed),
    Change::Storage(StorageChange::WorkloadRenamed),
    Change::Storage(StorageChange::PersistenceOff),
    Change::Storage(StorageChange::OwnClaimNamedAsExisting),
    Change::Storage(StorageChange::WorkloadSwitchedOff),
    Change::Storage(StorageChange::NewSelector),
    Change::Storage(StorageChange::NewPodLabel),
];

impl Change {
    /// Returns `None`, with nothing changed, if the case has nothing for this change to act on.
    pub fn apply(self, case: &mut Case, random: &mut Rng) -> Option<()> {
        match self {
            Self::Chart(change) => change.apply(case, random),
            Self::Values(change) => change.apply(case, random),
            Self::Cluster(change) => change.apply(case, random),
            Self::Mail(change) => change.apply(case, random),
            Self::Storage(change) => change.apply(&mut case.new),
        }?;
        case.changes.push(self);
        Some(())
    }
}

impl ChartChange {
    fn apply(self, case: &mut Case, random: &mut Rng) -> Option<()> {
        let (old, new) = (&case.old.chart, &mut case.new.chart);
        let part = random.usize(..old.parts.len());
        match self {
            Self::VersionBump => new.is_bumped = true,
            Self::NewSetting => new.has_new_setting = true,
            Self::NewComment => new.has_new_comment = true,
            Self::TextAroundDraws if old.has_form(Form::has_fixed_text) => new.is_reworded = true,
            Self::AddedDraw => new.parts[part].draws.insert(0, Draw::random(random, "zulu")),
            Self::AddedAlias if old.has_subchart() && old.aliases == ["one"] => new.aliases.insert(0, "two"),
            Self::MovedLines => new.is_reversed = true,
            Self::LongerDraw => new.parts[part].draws.last_mut().filter(|draw| draw.source.has_length())?.length += 8,
            Self::OtherKeyType => {
                let draw = new.parts[part].draws.last_mut()?;
                draw.source = match draw.source {
                    Source::Key("ecdsa") => Source::Key("ed25519"),
                    Source::Key(_) => Source::Key("ecdsa"),
                    _ => return None,
                };
            }
            Self::KeyRenamed => place_to_move(case, part, Place::is_whole_key)?.key_suffix = "_secret",
            Self::KeyMovedOutOfFile => {
                place_to_move(case, part, |place| place.site == Site::SecretLine)?.site = Site::StringData
            }
            Self::RotationByDefault if old.reads_back() => new.rotates_by_default = true,
            _ => return None,
        }
        Some(())
    }
}

/// Returns the first place of the part's last draw in the new chart, if the design says what moving it has to do.
fn place_to_move(case: &mut Case, part: usize, is_wanted: fn(Place) -> bool) -> Option<&mut Place> {
    if case.by_hand.is_some() || case.has_moved_key() {
        return None;
    }
    let part = &mut case.new.chart.parts[part];
    let draw = part.draws.last_mut()?;
    let place = draw.places[0];
    let is_generated = !case.old.values.given.contains_key(draw.name) && !draw.source.is_pem();
    // The plugin has no log of the old chart, so it can tell a secret only by its name or by its look.
    let has_secret_name = place.is_whole_key() && place.key_suffix == "_password";
    let is_plainly_secret = has_secret_name || draw.source.always_looks_random();
    let can_move = is_wanted(place) && place.form == Form::Plain && !part.is_hook && draw.each.is_none();
    if can_move && is_generated && is_plainly_secret && is_alone_or_spelled_elsewhere(draw) {
        Some(&mut draw.places[0])
    } else {
        None
    }
}

/// Tells whether it is clear what losing the first place means. The design leaves it open if only a digest remains.
fn is_alone_or_spelled_elsewhere(draw: &Draw) -> bool {
    let others = &draw.places[1..];
    others.is_empty() || others.iter().any(|place| place.spells_credential())
}

impl ValuesChange {
    fn apply(self, case: &mut Case, random: &mut Rng) -> Option<()> {
        let (chart, values) = (&case.old.chart, &mut case.new.values);
        let has_loop = chart.draws().any(|draw| draw.each.is_some());
        match self {
            Self::UnrelatedValue => values.level = "debug",
            Self::HostBesideDraws if chart.has_form(Form::escapes) => values.host = "replica.example.test",
            Self::DigestInput if chart.has_form(|form| matches!(form, Form::DigestWithValue | Form::Member(_))) => {
                values.input = "other.test"
            }
            Self::ListReordered if has_loop => values.users.reverse(),
            Self::ListExtended if has_loop => values.users.insert(random.usize(..=values.users.len()), "audit"),
            Self::ListShortened if has_loop => drop(values.users.remove(0)),
            Self::PasswordGiven => {
                let draw = chart.draws().find(|draw| draw.fallback.is_some())?;
                values.given.insert(draw.name, draw.source.sample(draw.length, random)?);
            }
            Self::PasswordWithdrawn => drop(values.given.remove(case.old.values.given.keys().next()?)),
            Self::RotationSwitch if chart.reads_back() => values.rotate = true,
            Self::PartSwitchedOff if chart.parts.iter().any(|part| part.is_optional) => {
                values.has_optional_part = false
            }
            _ => return None,
        }
        Some(())
    }
}

impl ClusterChange {
    fn apply(self, case: &mut Case, random: &mut Rng) -> Option<()> {
        let old = &case.old;
        let by_hand = match self {
            Self::LookedUpObject if old.looks_outside() => {
                case.new.outside = "coral-finch";
                return Some(());
            }
            Self::LookedUpObject => return None,
            _ if case.by_hand.is_some() || case.has_moved_key() => return None,
            Self::RotatedByHand => {
                let Instance { draw, slots, .. } = password_to_edit(old)?;
                ByHand::Rotated { field: slots[0].field.clone(), password: draw.source.sample(draw.length, random)? }
            }
            Self::RotatedToOtherShape => {
                // No call of a generated chart draws 36 hexadecimal digits, or words with spaces of this length.
                let hexadecimal = Source::Digits.sample(36, random)?;
                let password = pick(random, &[hexadecimal, "Tall horse, 7 lamps & more!".into()]);
                ByHand::Rotated { field: password_to_edit(old)?.slots[0].field.clone(), password }
            }
            Self::KeyRemoved => {
                let instance = password_to_edit(old).filter(|instance| is_alone_or_spelled_elsewhere(instance.draw))?;
                ByHand::Removed(instance.slots[0].field.clone())
            }
            Self::SecretDeleted => {
                let part = random.choice(&old.chart.parts).filter(|part| !part.is_hook)?;
                ByHand::Deleted(format!("Secret/{}-{}", old.chart.scopes(part)[0], part.name))
            }
        };
        case.by_hand = Some(by_hand);
        Some(())
    }
}

/// Returns the first generated password that fills a key of a Secret, where somebody can edit it with kubectl.
fn password_to_edit(state: &State) -> Option<Instance<'_>> {
    state.instances().into_iter().find(|instance| {
        let (draw, place) = (instance.draw, instance.draw.places[0]);
        let is_password = !draw.source.is_pem() && !draw.source.is_short();
        let is_generated = !state.values.given.contains_key(draw.name);
        place.is_whole_key() && place.form == Form::Plain && is_password && is_generated && !instance.part.is_hook
    })
}

impl MailChange {
    fn apply(self, case: &mut Case, random: &mut Rng) -> Option<()> {
        let (mail, values) = (case.new.chart.mail.as_mut()?, &mut case.new.values.mail);
        // The design does not say what is due if the chart and the values both drop the password.
        let has_same_password = values.password == case.old.values.mail.password && !mail.reads_another_value;
        match self {
            Self::PasswordForgotten if has_same_password => values.password = None,
            Self::PasswordChanged if has_same_password => values.password = Some(mail::password(random)),
            Self::ChartReadsAnotherValue if has_same_password => mail.reads_another_value = true,
            Self::SettingForgotten => values.format = None,
            Self::MovedToOutsideSecret => {
                values.password = None;
                values.existing_secret = Some("from-vault");
            }
            Self::OwnSecretNamedAsExisting => values.existing_secret = Some(mail::NAME),
            _ => return None,
        }
        Some(())
    }
}

impl StorageChange {
    fn apply(self, new: &mut State) -> Option<()> {
        let (storage, values) = (new.chart.storage.as_mut()?, &mut new.values.storage);
        let has_claim = storage.volume != Volume::ClaimTemplate;
        match self {
            Self::ClaimRenamed if has_claim => storage.claim_name = "app-data",
            Self::WorkloadRenamed => storage.workload_name = "app-archive",
            Self::PersistenceOff if has_claim => values.is_persistent = false,
            Self::OwnClaimNamedAsExisting if has_claim => values.names_own_claim = true,
            Self::WorkloadSwitchedOff => values.is_enabled = false,
            Self::NewSelector => storage.extra_label = ExtraLabel::OnPodsAndInSelector,
            Self::NewPodLabel => storage.extra_label = ExtraLabel::OnPods,
            _ => return None,
        }
        Some(())
    }
}
