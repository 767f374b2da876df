//! This module finds the objects of an upgrade that the API server would refuse. It chooses the writes that get a dry
//! run, and interprets the server's answers.

use std::collections::HashSet;

use lazy_regex::regex;
use serde_json::Value;

use super::Plan;
use crate::manifest::patch::{DryRunAnswer, Write, WriteVerb};
use crate::manifest::release::ApplyMethod;
use crate::manifest::workload::mentions;
use crate::manifest::{Id, LiveObject, Manifest, Object, Role, definition};
use crate::verdict::facts::{Facts, RenderedBy};
use crate::verdict::{Assessment, Change};

/// What the dry runs of an upgrade's writes have shown.
#[derive(Clone, Default)]
pub struct Refusals {
    /// The objects that the API server would refuse.
    pub refused: Vec<(Id, Refusal)>,
    /// The objects for which no dry run gave a usable answer.
    pub unasked: Vec<(Id, WhyNotAsked)>,
    /// The conflicts of an upgrade that may yet be given `--force-conflicts`.
    pub unless_forced: Vec<(Id, Refusal)>,
}

/// The reason why the API server would refuse an object.
///
/// The texts are the server's, without the values that it quotes in its usual forms. They still need masking.
#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Refusal {
    /// Other managers own fields that server-side apply would change. Each entry is a field and its manager.
    Conflict(Vec<(String, String)>),
    /// The write changes a field that cannot be changed.
    Immutable(String),
    /// The object fails validation.
    Invalid(String),
    /// An admission webhook or policy denies the write, or the server forbids it.
    Admission(String),
}

/// The reason why it is not known whether the API server would accept an object.
#[derive(Debug, Clone, PartialEq)]
pub enum WhyNotAsked {
    /// The object depends on this other one, such as its CRD, which the upgrade itself creates or changes first.
    Needs(Id),
    /// The object's namespace does not exist yet.
    NoNamespace,
    /// The cluster does not serve the object's kind yet.
    Unserved,
    /// The render did not come from Helm's own dry run, so the write that Helm would send is not known.
    NoDryRun,
    /// The live object could not be read, or the dry run failed, for this reason.
    Failed(String),
}

impl Refusals {
    /// Moves the conflicts from `refused` to `unless_forced`. A preview under helmfile needs this, because helmfile
    /// gives `--force-conflicts` only to the upgrade itself.
    pub fn set_conflicts_aside(&mut self) {
        let is_conflict = |(_, refusal): &(Id, Refusal)| matches!(refusal, Refusal::Conflict(_));
        (self.unless_forced, self.refused) = std::mem::take(&mut self.refused).into_iter().partition(is_conflict);
    }

    /// Finds the refusals among the objects that the upgrade creates or changes, leaving out hooks. `ask` makes the dry
    /// runs, and returns an answer for each write in the same order.
    pub fn of(assessment: &Assessment, plan: &Plan, ask: impl FnOnce(&[Write]) -> Vec<DryRunAnswer>) -> Self {
        let (facts, mut found) = (&assessment.facts, Self::default());
        let applied: Manifest = super::edit::applied(&facts.new, &plan.edits());
        let is_written = |change: &&Change| {
            change.pair.new.as_ref().is_some_and(|new| new.role() == Role::Resource)
                && (change.findings.iter().any(|finding| finding.alters_object() && !finding.is_doubt())
                    || plan.carried.overwritten.iter().any(|(id, ..)| id == change.id()))
        };
        let changed: HashSet<&Id> = assessment.changes.iter().filter(is_written).map(Change::id).collect();
        let objects = Vec::from_iter(applied.resources().into_iter().filter(|it| changed.contains(&it.id)));
        let definitions = objects.iter().filter_map(|it| Some((definition::defined_by(it)?, &it.id)));
        let definitions = Vec::from_iter(definitions);

        let mut writes = Vec::new();
        for object in &objects {
            let write = match definitions.iter().find(|((group, kind), _)| object.id.is(group, kind)) {
                Some((_, definition)) => Err(WhyNotAsked::Needs((*definition).clone())),
                None => write_for(object, facts),
            };
            match write {
                Ok(write) => writes.push(write),
                Err(why) => found.unasked.push((object.id.clone(), why)),
            }
        }
        for (write, answer) in writes.iter().zip(ask(&writes)) {
            let id = write.object.id.clone();
            match meaning(answer, &id, facts) {
                Ok(Some(refusal)) => found.refused.push((id, refusal)),
                Ok(None) => {}
                Err(why) => found.unasked.push((id, why)),
            }
        }
        found
    }
}

/// Returns the request that Helm would send for the object: a server-side apply, a create, a replace or a patch.
fn write_for<'a>(object: &'a Object, facts: &Facts) -> Result<Write<'a>, WhyNotAsked> {
    if facts.is_rendered_by(RenderedBy::Fallback) {
        return Err(WhyNotAsked::NoDryRun);
    }
    let (flags, release) = facts.upgrade().zip(facts.rendered.as_ref()).ok_or(WhyNotAsked::NoDryRun)?;
    let write_whole = |verb| Write::whole(verb, object, release);
    if flags.apply_method.unwrap_or(release.method()) == ApplyMethod::ServerSide {
        return Ok(write_whole(WriteVerb::Apply { force: flags.has("force-conflicts") }));
    }
    Ok(match facts.live.get(&object.id) {
        None | Some(LiveObject::Missing) => write_whole(WriteVerb::Create),
        Some(LiveObject::Unreadable(why)) => return Err(WhyNotAsked::Failed(why.clone())),
        Some(LiveObject::Found(live)) if flags.has("force") || flags.has("force-replace") => {
            let mut write = write_whole(WriteVerb::Replace);
            write.body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            write
        }
        Some(LiveObject::Found(_)) => {
            let old = facts.old.objects.iter().rfind(|old| old.id == object.id && old.role() == Role::Resource);
            Write::patch(old.map_or(object, AsRef::as_ref), object, release)
        }
    })
}

/// Interprets the answer to a dry run. Returns `Ok(None)` if the real write would be accepted, and an error if the
/// answer does not tell.
fn meaning(answer: DryRunAnswer, id: &Id, facts: &Facts) -> Result<Option<Refusal>, WhyNotAsked> {
    let (status, response) = match answer {
        DryRunAnswer::Stored(_) => return Ok(None),
        DryRunAnswer::Unserved => return Err(WhyNotAsked::Unserved),
        DryRunAnswer::Unknown(why) => return Err(WhyNotAsked::Failed(why)),
        DryRunAnswer::Refused(status, response) => (status, response),
    };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (message, causes) =
        (text(&response["message"]), response["details"]["causes"].as_array().into_iter().flatten());
    // The server may only miss an object that this same upgrade creates: a Pod needs its ServiceAccount, and a binding
    // its Role. The real write would find that object.
    if matches!(status, 403 | 404) && regex!(r"(not|was) found").is_match(&message) {
        let is_needed = |new: &&Object| {
            new.id != *id
                && mentions(&response["message"], &new.id.name)
                && message.to_lowercase().contains(&new.id.kind.to_lowercase())
        };
        if let Some(needed) = facts.new.resources_beyond(&facts.old).into_iter().find(is_needed) {
            return Err(WhyNotAsked::Needs(needed.id.clone()));
        }
    }
    let owners = causes.clone().filter(|cause| cause["reason"] == "FieldManagerConflict").map(|cause| {
        let manager = text(&cause["message"]).split('"').nth(1).unwrap_or("another manager").to_owned();
        (text(&cause["field"]).trim_start_matches('.').to_owned(), manager)
    });
    let mut owners = Vec::from_iter(owners);
    Ok(Some(match status {
        409 if !owners.is_empty() => {
            // When a release switches from client-side to server-side apply, Helm first takes over its own fields, so a
            // conflict with the manager `helm` will not happen.
            let takes_over = facts.installed().is_some_and(|it| it.method() == ApplyMethod::ClientSide);
            owners.retain(|(_, manager)| !takes_over || manager != "helm");
            return Ok((!owners.is_empty()).then_some(Refusal::Conflict(owners)));
        }
        404 if response["details"]["kind"] == "namespaces" => return Err(WhyNotAsked::NoNamespace),
        400..500 if message.contains("denied the request") || message.contains("denied request") || status == 403 => {
            Refusal::Admission(message)
        }
        422 => {
            let first_line =
                |cause: &Value| without_values(&text(&cause["message"])).lines().next().unwrap_or_default().to_owned();
            // The word "in" comes first, because the masks would take `spec.password: too short` for a setting and hide
            // the explanation.
            let causes = Vec::from_iter(causes.map(|it| format!("in {}: {}", text(&it["field"]), first_line(it))));
            let words = if causes.is_empty() { without_values(&message) } else { causes.join("; ") };
            if regex!("immutable|may not change|updates to statefulset spec").is_match(&words) {
                Refusal::Immutable(words)
            } else {
                Refusal::Invalid(words)
            }
        }
        400 | 413 if !message.contains("does not support dry run") => Refusal::Invalid(without_values(&message)),
        // Server-side apply reports an object that does not fit the schema as an internal error of the server.
        500 if let Some(found) =
            regex!(r"(?s)^failed to create typed patch object \(.*?\): (.*)").captures(&message) =>
        {
            Refusal::Invalid(format!("in {}", without_values(&found[1]).trim_start_matches('.')))
        }
        _ => return Err(WhyNotAsked::Failed(format!("the API server answered {status}"))),
    }))
}

/// Returns a message of the API server without the values that it quotes. A refused value may be a whole pod template
/// or a whole patch.
pub fn without_values(message: &str) -> String {
    let message = regex!(r"(?m), got .*$").replace_all(message, "");
    let (mut kept, mut rest) = (String::new(), &*message);
    while let Some(found) = regex!("(Invalid|Unsupported) value: ").find(rest) {
        kept += &rest[..found.end() - 2];
        rest = &rest[found.end()..];
        let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
        let is_past_value = |(at, c): &(usize, char)| {
            match c {
                _ if std::mem::take(&mut is_escaped) => {}
                '\\' => is_escaped = true,
                '"' => is_quoted = !is_quoted,
                '{' | '[' | '(' if !is_quoted => depth += 1,
                '}' | ']' | ')' if !is_quoted => depth -= 1,
                _ => {}
            }
            depth == 0 && !is_quoted && rest[*at..].starts_with(": ")
        };
        rest = rest.char_indices().find(is_past_value).map_or("", |(at, _)| &rest[at..]);
    }
    kept + rest
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::verdict::tests::facts::upgrade;

    #[test]
    fn the_values_that_the_server_quotes_are_left_out() {
        for (said, expected) in [
            (r#"Invalid value: {"a":"x\": }y"}: field is immutable"#, "Invalid value: field is immutable"),
            (r#"Invalid value: core.Pod{A:[]string{"x: y"}}: no"#, "Invalid value: no"),
            (r#"a: Invalid value: "x": no, b: Invalid value: "cut"#, "a: Invalid value: no, b: Invalid value"),
            (".data.pin: expected string, got &value{Value:1234}", ".data.pin: expected string"),
        ] {
            assert_eq!(without_values(said), expected);
        }
    }

    #[test]
    fn an_answer_is_a_refusal_only_if_the_real_write_would_get_it_too() {
        let facts = upgrade("", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}");
        let pod = Id { kind: "Pod".into(), ..facts.new.objects[0].id.clone() };
        for (status, message, is_refusal) in [
            (403, r#"serviceaccount "runner" not found"#, false),
            (403, r#"serviceaccount "other" not found"#, true),
            (400, r#"admission webhook "a" denied the request: no"#, true),
            (400, r#"admission webhook "a" does not support dry run"#, false),
            (500, r#"failed calling webhook "a""#, false),
            (429, "slow down", false),
        ] {
            let answer = DryRunAnswer::Refused(status, json!({"message": message}));
            assert_eq!(meaning(answer, &pod, &facts).is_ok(), is_refusal, "{message}");
        }
    }
}
