//! This module reads the log that a render of the copy prints, and has the input that a render can be given. The copy
//! is the rewritten chart that logs its calls.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::bytes;
use super::functions::CallKind;

/// The text before the log, which is JSON in base64. It starts with `#`, so that the log is a comment in a manifest.
pub(super) const LOG_START: &str = "# helm-nochange-log:";
/// The text after the log.
pub(super) const LOG_END: &str = ":end";
/// The private-use character that the copy prints before the top chart's notes, to tell them from those of subcharts.
pub(super) const NOTES_START: char = '\u{e000}';
/// The private-use character that the copy prints after the top chart's notes.
pub(super) const NOTES_END: char = '\u{e001}';
/// The character between the parts of an identity.
const JOINT: char = '\x1f';

/// A place in a template where something is called. Sites are numbered in the order in which they are rewritten.
#[derive(Debug, Clone)]
pub struct CallSite {
    /// The kind of the call's result. It is `None` for an include, a `tpl` and a `range`, which only add to the
    /// identity.
    pub kind: Option<CallKind>,
    pub function: String,
    /// The file and the line, as `path:line`.
    pub place: String,
    /// The number of the first site among the operands, if this site is a further step on a random value or a time. The
    /// sites from that number up to this site's own are those of its operands.
    pub first_inner: usize,
}

/// One logged call. A site makes several calls if it is in a `range`, or in a helper that is included more than once.
#[derive(Debug, Clone)]
pub struct Call {
    /// The identity of the call, which is the same in every render of one copy. Its parts are `@file`, then the sites
    /// of the includes around the call, `=item` for each `range` and `~digest` for each text of `tpl`, and last the
    /// call's own site and `#count`. An item or a digest that could be made from a random value has `?site` before it.
    pub id: String,
    pub kind: CallKind,
    pub site: CallSite,
    /// The number of the call's site.
    pub number: usize,
    /// The arguments of the call, as the text of a JSON list.
    pub args: String,
    pub result: Value,
    /// Other results that the same call gave, which show its length and alphabet. Only a random string has them, and
    /// only in a render that generates samples.
    pub samples: Arc<Vec<String>>,
}

/// Everything that one render of the copy logged.
#[derive(Debug, Clone, Default)]
pub struct Log {
    /// The calls in the order in which they returned, so that a step comes after its operands.
    pub calls: Vec<Call>,
    /// The skeleton of each text that `tpl` evaluated without rewriting, although the text could lead to a call that
    /// should be logged.
    pub texts: Vec<String>,
    /// The top chart's notes alone, and then the same together with the notes of its subcharts.
    pub notes: [String; 2],
}

/// The input for one render of the copy, beside the chart's values. With the default, every call runs as in the chart.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CopyInput {
    /// The results that calls return instead of running, by the identity of the call.
    pub results: BTreeMap<String, GivenResult>,
    /// This makes the calls generate samples although `results` is not empty. With no results they always do.
    pub with_samples: bool,
    /// The time that `now` returns, in RFC 3339. `None` leaves it to the real clock.
    pub clock: Option<String>,
    /// This reverses the sorted order in which the copy's `keys` and `values` list a map, which shows what depends on
    /// it.
    pub reverses_maps: bool,
    /// The number that `.Release.Revision` is set to, since `helm template` has no flag for it.
    pub revision: Option<u32>,
    /// The objects that `lookup` does not find even if they exist, each as `KIND/NAME`.
    pub unseen: BTreeSet<String>,
    /// The objects that `lookup` finds instead of asking a cluster, by `KIND/NAME`.
    pub cluster: Option<Map<String, Value>>,
}

/// A result that one call is to return instead of running.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct GivenResult {
    /// The result, in the form that [`Call::as_given`] returns.
    pub value: Value,
    /// The arguments for which the result holds, as in [`Call::args`]. A call with other arguments runs as usual. If
    /// this is `None`, the result holds for any arguments.
    pub args: Option<String>,
}

/// A part of an identity that tells the passes through one site apart. It is an item of a `range`, or the digest of a
/// text for `tpl`.
pub(super) struct Label<'a> {
    /// The number of the site of the `range` or the `tpl`.
    pub site: usize,
    /// The identity up to the site, which all items of one run of a `range` share.
    pub run: &'a str,
    /// The item or the digest itself.
    pub text: &'a str,
}

/// Returns a message without any log that it quotes, even in part. The log holds the generated secrets.
pub fn without_log(message: &str) -> String {
    let mut parts = message.split(LOG_START.trim_start_matches("# "));
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        kept += part.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "+/=".contains(c));
    }
    kept
}

impl Log {
    /// Removes the log from a render's notes or manifest, and returns it. `sites` are the sites of the copy, by number.
    /// Returns `None` if the text has no readable log.
    pub(super) fn take(text: &mut String, sites: &[CallSite]) -> Option<Self> {
        #[derive(Deserialize, Default)]
        #[serde(default)]
        struct PrintedLog {
            log: BTreeMap<usize, PrintedCall>,
            samples: HashMap<String, Arc<Vec<String>>>,
            seen: BTreeMap<String, String>,
        }
        #[derive(Deserialize)]
        struct PrintedCall {
            id: String,
            args: String,
            result: Value,
        }
        let start = text.rfind(LOG_START)?;
        let (encoded, _) = text[start + LOG_START.len()..].split_once(LOG_END)?;
        let PrintedLog { log, samples, seen } = serde_json::from_slice(&BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        text.replace_range(start..start + LOG_START.len() + encoded.len() + LOG_END.len(), "");

        let call = |PrintedCall { id, args, result }| {
            let number: usize = id.rsplit(JOINT).nth(1)?.parse().ok()?;
            let site = sites.get(number)?.clone();
            let samples = result.as_str().and_then(|text| samples.get(&format!("{number}/{}", text.len())));
            let samples = samples.cloned().unwrap_or_default();
            Some(Call { id, kind: site.kind?, site, number, args, result, samples })
        };
        let text_of = |encoded| Some(bytes::decode(&BASE64_STANDARD.decode(encoded).ok()?));
        let top_notes = text.split_once(NOTES_START).and_then(|(_, rest)| rest.split_once(NOTES_END));
        Some(Self {
            calls: log.into_values().map(call).collect::<Option<_>>()?,
            texts: seen.into_values().map(text_of).collect::<Option<_>>()?,
            notes: [top_notes.map_or("", |(notes, _)| notes).to_owned(), text.replace([NOTES_START, NOTES_END], "")],
        })
    }

    /// Returns the calls of this kind, in their order.
    pub fn of_kind(&self, kind: CallKind) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(move |call| call.kind == kind)
    }

    /// Returns the time of the render in RFC 3339, or `None` if the chart did not call `now`.
    pub fn clock(&self) -> Option<String> {
        self.of_kind(CallKind::Clock).next()?.result.as_str().map(str::to_owned)
    }

    /// Returns the index of the first of the calls that went into the call at index `at`. Those all come directly
    /// before it in the log. Returns `at` itself if there are none.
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
    /// Returns the arguments of the call, parsed from their JSON.
    pub fn arguments(&self) -> Vec<Value> {
        serde_json::from_str(&self.args).unwrap_or_default()
    }

    /// Returns the result in the form in which a later render can be given it. A number becomes text, and a line from
    /// `htpasswd` loses its user name.
    pub fn as_given(&self) -> Value {
        match (self.kind, &self.result) {
            (CallKind::Number, number) => number.to_string().into(),
            (CallKind::Salted, Value::String(line)) => line.rsplit(':').next().into(),
            (_, result) => result.clone(),
        }
    }

    /// Returns the text that a hash, a bcrypt hash or a shuffle was made from. For `htpasswd` that is the password.
    pub fn input(&self) -> String {
        let at = usize::from(self.site.function == "htpasswd");
        self.arguments().get(at).and_then(Value::as_str).unwrap_or_default().to_owned()
    }

    /// Returns the template file that Helm was rendering when the call was made.
    pub fn file(&self) -> &str {
        self.id.split(JOINT).nth(1).and_then(|file| file.strip_prefix('@')).unwrap_or_default()
    }

    /// Returns the identity that the call has when Helm renders its file directly, if the call was made while another
    /// template included that file, as for a checksum. Returns `None` for any other call.
    pub fn in_own_render(&self) -> Option<&str> {
        self.id.rfind("\x1f@").filter(|at| *at > 0).map(|at| &self.id[at..])
    }

    /// Tells whether a `range` around the call identifies its items by a number. The identity then names a position,
    /// and may belong to another item once the list changes.
    pub fn is_by_position(&self) -> bool {
        self.id.split(JOINT).filter_map(|part| part.strip_prefix('=')).any(|item| item.parse::<u32>().is_ok())
    }

    /// Returns the item of the innermost `range` around the call, or `None` if there is no `range`. That is the item's
    /// key, name or position, or its JSON if it is an entry without a name.
    pub fn item(&self) -> Option<&str> {
        self.id.rsplit(JOINT).find_map(|part| part.strip_prefix('='))
    }

    /// Returns the labels in the call's identity that could be made from a random value.
    pub(super) fn labels(&self) -> impl Iterator<Item = Label<'_>> {
        self.id.match_indices("\x1f?").filter_map(|(at, mark)| {
            let (site, rest) = self.id[at + mark.len()..].split_once(JOINT)?;
            let run = &self.id[..at + mark.len() + site.len()];
            Some(Label { site: site.parse().ok()?, run, text: rest.split(JOINT).next()?.get(1..)? })
        })
    }

    /// Returns the number of parts that the identities of the two calls share at their end.
    pub fn likeness(&self, other: &Self) -> usize {
        self.id.rsplit(JOINT).zip(other.id.rsplit(JOINT)).take_while(|(one, other)| one == other).count()
    }
}
