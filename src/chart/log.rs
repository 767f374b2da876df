//! What a copy's render logged, and what the next one is given.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::bytes;
use super::functions::CallKind;

pub(super) const LOG_START: &str = "# helm-nochange-log:";
pub(super) const LOG_END: &str = ":end";
pub(super) const NOTES_START: char = '\u{e000}';
pub(super) const NOTES_END: char = '\u{e001}';
/// Between the parts of an identity.
const JOINT: char = '\x1f';

/// A place in a template where something is called.
#[derive(Debug, Clone)]
pub struct CallSite {
    /// An include, a `tpl` and a `range` have none.
    pub kind: Option<CallKind>,
    pub function: String,
    /// The file and the line.
    pub place: String,
    /// For a step after a draw: the sites from this number up to its own are those of its operands.
    pub first_inner: usize,
}

/// One run of a site.
#[derive(Debug, Clone)]
pub struct Call {
    /// This is the same in every render of one copy. Its parts are `@file`, then the sites of the includes around the
    /// call, `=item` for each `range` and `~digest` for each text of `tpl`, and last its own site and `#count`. Before
    /// an item or a digest that could be made from a draw stands `?site`.
    pub id: String,
    pub kind: CallKind,
    pub site: CallSite,
    pub number: usize,
    /// As JSON text.
    pub args: String,
    pub result: Value,
    /// Other results of the same call, for a random string in a render that draws samples.
    pub samples: Arc<Vec<String>>,
}

#[derive(Debug, Clone, Default)]
pub struct Log {
    /// In the order in which they returned, so a step follows its operands.
    pub calls: Vec<Call>,
    /// The actions of each text that `tpl` evaluated as it was, although it could reach a call.
    pub texts: Vec<String>,
    /// The top chart's notes, and those together with its subcharts'.
    pub notes: [String; 2],
}

/// What a render is told.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CopyInput {
    /// By the identity of a call.
    pub results: BTreeMap<String, GivenResult>,
    /// Whether the calls draw samples although `results` is not empty. With no results they always do.
    pub with_samples: bool,
    /// What `now` gives, in RFC 3339.
    pub clock: Option<String>,
    pub reverses_maps: bool,
    /// What `.Release.Revision` gives, since `helm template` has no flag for it.
    pub revision: Option<u32>,
    /// The objects that `lookup` does not find, by `KIND/NAME`.
    pub unseen: BTreeSet<String>,
    /// What `lookup` finds, by `KIND/NAME`, in place of a cluster.
    pub cluster: Option<Map<String, Value>>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct GivenResult {
    pub value: Value,
    /// With other arguments than these the call runs.
    pub args: Option<String>,
}

/// A part of an identity that tells the runs of one site apart. It is an item of a `range`, or the digest of a text.
pub(super) struct Label<'a> {
    pub site: usize,
    /// The identity up to the site, which all items of one run of a `range` share.
    pub run: &'a str,
    pub text: &'a str,
}

/// Returns a message without any log that it quotes, even in part.
pub fn without_log(message: &str) -> String {
    let mut parts = message.split(LOG_START.trim_start_matches("# "));
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        kept += part.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "+/=".contains(c));
    }
    kept
}

impl Log {
    pub(super) fn take(text: &mut String, sites: &[CallSite]) -> Option<Self> {
        #[derive(Deserialize, Default)]
        #[serde(default)]
        struct Printed {
            log: BTreeMap<usize, Entry>,
            samples: HashMap<String, Arc<Vec<String>>>,
            seen: BTreeMap<String, String>,
        }
        #[derive(Deserialize)]
        struct Entry {
            id: String,
            args: String,
            result: Value,
        }
        let start = text.rfind(LOG_START)?;
        let (encoded, _) = text[start + LOG_START.len()..].split_once(LOG_END)?;
        let Printed { log, samples, seen } = serde_json::from_slice(&BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        text.replace_range(start..start + LOG_START.len() + encoded.len() + LOG_END.len(), "");

        let call = |Entry { id, args, result }| {
            let number: usize = id.rsplit(JOINT).nth(1)?.parse().ok()?;
            let site = sites.get(number)?.clone();
            let samples = result.as_str().and_then(|text| samples.get(&format!("{number}/{}", text.len())));
            let samples = samples.cloned().unwrap_or_default();
            Some(Call { id, kind: site.kind?, site, number, args, result, samples })
        };
        let text_of = |encoded| Some(bytes::decode(&BASE64_STANDARD.decode(encoded).ok()?));
        let own = text.split_once(NOTES_START).and_then(|(_, rest)| rest.split_once(NOTES_END));
        Some(Self {
            calls: log.into_values().map(call).collect::<Option<_>>()?,
            texts: seen.into_values().map(text_of).collect::<Option<_>>()?,
            notes: [own.map_or("", |(own, _)| own).to_owned(), text.replace([NOTES_START, NOTES_END], "")],
        })
    }

    pub fn of_kind(&self, kind: CallKind) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(move |call| call.kind == kind)
    }

    /// The time of the render, if the chart asked for it.
    pub fn clock(&self) -> Option<String> {
        self.of_kind(CallKind::Clock).next()?.result.as_str().map(str::to_owned)
    }

    /// The position of the first of the calls that went into this one, which all stand just before it.
    pub fn first_operand(&self, at: usize) -> usize {
        let step = &self.calls[at];
        let chain = step.id.rsplitn(3, JOINT).nth(2).unwrap_or_default();
        let is_operand = |call: &&Call| {
            let below = call.id.strip_prefix(chain).and_then(|rest| rest.split(JOINT).nth(1)?.parse().ok());
            below.is_some_and(|site| (step.site.first_inner..step.number).contains(&site))
        };
        at - self.calls[..at].iter().rev().take_while(is_operand).count()
    }
}

impl Call {
    pub fn arguments(&self) -> Vec<Value> {
        serde_json::from_str(&self.args).unwrap_or_default()
    }

    /// Its result, in the form in which it is given back.
    pub fn as_given(&self) -> Value {
        match (self.kind, &self.result) {
            (CallKind::Number, number) => number.to_string().into(),
            (CallKind::Salted, Value::String(line)) => line.rsplit(':').next().into(),
            (_, result) => result.clone(),
        }
    }

    /// The text that a hash, a bcrypt hash or a shuffle was made from.
    pub fn input(&self) -> String {
        let at = usize::from(self.site.function == "htpasswd");
        self.arguments().get(at).and_then(Value::as_str).unwrap_or_default().to_owned()
    }

    /// The template file whose render made the call.
    pub fn file(&self) -> &str {
        self.id.split(JOINT).nth(1).and_then(|file| file.strip_prefix('@')).unwrap_or_default()
    }

    /// For a call in a file that was included again: its identity in that file's own render.
    pub fn in_own_render(&self) -> Option<&str> {
        self.id.rfind("\x1f@").filter(|at| *at > 0).map(|at| &self.id[at..])
    }

    /// Whether a `range` around it counts, so that its identity is a position and may pass to another owner.
    pub fn is_by_position(&self) -> bool {
        self.id.split(JOINT).filter_map(|part| part.strip_prefix('=')).any(|item| item.parse::<u32>().is_ok())
    }

    /// Its item in the innermost `range` around it: a name, or an entry with none as JSON.
    pub fn item(&self) -> Option<&str> {
        self.id.rsplit(JOINT).find_map(|part| part.strip_prefix('='))
    }

    /// Returns the labels in its identity that could be made from a draw.
    pub(super) fn labels(&self) -> impl Iterator<Item = Label<'_>> {
        self.id.match_indices("\x1f?").filter_map(|(at, mark)| {
            let (site, rest) = self.id[at + mark.len()..].split_once(JOINT)?;
            let run = &self.id[..at + mark.len() + site.len()];
            Some(Label { site: site.parse().ok()?, run, text: rest.split(JOINT).next()?.get(1..)? })
        })
    }

    /// How many parts the two identities share at their end.
    pub fn likeness(&self, other: &Self) -> usize {
        self.id.rsplit(JOINT).zip(other.id.rsplit(JOINT)).take_while(|(one, other)| one == other).count()
    }
}
