//! This module prepares the old and the new text of an object for the diff. Both are masked, and they differ only in
//! the real changes and in the other effects of the upgrade.
//!
//! A difference is *excused* if a rule has found it harmless. A workload is *held* if it keeps its deployed pod
//! template.

use serde_json::Value;

use super::options::Options;
use crate::manifest::{Object, Path, Role, decode_data, emit, yaml};
use crate::report::Report;
use crate::report::display::{DiffLine, line_diff};
use crate::verdict::{Change, ComparedWith, Finding, Restart};

/// The positions of the two sides in each pair.
const OLD: usize = 0;
const NEW: usize = 1;
/// helm-diff's stand-ins for the old and the new value of a Secret.
const CHANGED_SECRET: [&str; 2] = ["--------", "++++++++"];

/// Returns the tree as YAML, with the stand-in for a Secret's old value unquoted, as helm-diff writes it.
fn as_text(tree: &Value) -> String {
    let [old, _] = CHANGED_SECRET;
    emit::to_yaml(tree).replace(&format!(": \"{old}\"\n"), &format!(": {old}\n"))
}

/// What an upgrade does to one object beside its real changes.
pub struct Effects<'a> {
    /// The excused differences for which the object's pods restart. It is empty if a real one restarts them.
    restarts_for: Vec<&'a Finding>,
    /// True if the object keeps its deployed pod template.
    is_held: bool,
    /// The fields that a controller has set and that the upgrade sets back, each with its live value.
    set_back: Vec<(Path, Option<Value>)>,
}

impl<'a> Effects<'a> {
    /// Returns the effects on the object of `change`. `restarts` are those of the whole upgrade.
    pub fn on(change: &Change, restarts: &[Restart<'a>], report: &Report) -> Self {
        let id = change.id();
        let restart = restarts.iter().find(|restart| std::ptr::eq(restart.change, change) && restart.is_needless());
        let live = |path: &Path| path.get(report.assessment.facts.live_object(id)?).cloned();
        let is_resource = change.pair.object().role() == Role::Resource;
        let set_back = report.carried.overwritten.iter().filter(|(object, ..)| object == id && is_resource);
        Self {
            restarts_for: restart.map(|restart| restart.because.clone()).unwrap_or_default(),
            is_held: report.held.contains(id),
            set_back: set_back.map(|(_, path, _)| (path.clone(), live(path))).collect(),
        }
    }

    /// Tells whether the object has to be listed even if it has no real change.
    pub fn show_anything(&self) -> bool {
        !self.restarts_for.is_empty() || !self.set_back.is_empty()
    }
}

/// The old and the new form of an object. Each array has the old side first, and `None` for a side that lacks the
/// object.
pub struct Sides<'a> {
    objects: [Option<&'a Object>; 2],
    /// The object as the cluster has it, and as the upgrade leaves it.
    trees: [Option<Value>; 2],
    /// The excused differences that are not shown, each with the side that takes the other side's value.
    hidden_findings: Vec<(&'a Finding, usize)>,
}

impl<'a> Sides<'a> {
    /// Returns the sides of two objects as they are, with no difference taken out.
    pub fn of(old: Option<&'a Object>, new: Option<&'a Object>) -> Self {
        Self {
            objects: [old, new],
            trees: [old, new].map(|object| object.map(Object::stored_tree)),
            hidden_findings: Vec::new(),
        }
    }

    /// Returns the sides of a change, with the drift put in and the excused differences taken out. An excused field has
    /// the same value on both sides, which is the one that the cluster will have after the upgrade.
    pub fn of_change(change: &'a Change, effects: &Effects) -> Self {
        let new = change.pair.new.as_deref();
        let mut sides = Self::of(change.pair.old.as_deref().or(new), new);
        let [Some(old), Some(new)] = &mut sides.trees else { return sides };
        let is_shown = |path: &Path| {
            let real = change.findings.iter().filter(|finding| finding.is_real());
            real.chain(effects.restarts_for.iter().copied()).any(|finding| finding.path().0.starts_with(&path.0))
        };
        let excused = change.findings.iter().filter(|it| !it.is_real() && it.compared == ComparedWith::Manifests);
        for finding in excused.filter(|finding| !is_shown(finding.path())) {
            let path = finding.path();
            if effects.is_held && path.keys().contains(&"template") {
                path.set(new, path.get(old).cloned());
                sides.hidden_findings.push((finding, NEW));
            } else {
                path.set(old, path.get(new).cloned());
                sides.hidden_findings.push((finding, OLD));
            }
        }
        for finding in change.findings.iter().filter(|finding| finding.is_drift()) {
            // Helm's own labels and annotations are in neither manifest.
            if finding.path().get(old) == finding.path().get(new) {
                finding.path().set(new, finding.difference.new.clone());
            }
            finding.path().set(old, finding.difference.old.clone());
        }
        for (path, live) in &effects.set_back {
            path.set(old, live.clone());
        }
        sides
    }

    /// Returns the old object, or `None` if the item has no old side.
    pub fn old(&self) -> Option<&'a Object> {
        self.objects[OLD]
    }

    /// Returns the masked diff of the two sides. It is made from the chart's own text where that is safe and gives no
    /// longer a diff, and else from normalized YAML. Under `--strict` or `--suppress-output-line-regex` the length does
    /// not count.
    pub fn lines(&self, report: &Report, options: &Options) -> Vec<DiffLine> {
        let masker = &report.masker;
        let shown = [0, 1].map(|side| self.shown_tree(side, report, options));
        let diff = |texts: [Option<String>; 2]| {
            let [old, new] = [0, 1].map(|side| {
                let source_object = self.objects[if options.strict { side } else { 1 }].or(self.objects[side]);
                let source = source_object
                    .map(|object| &object.source)
                    .filter(|source| !source.is_empty() && !options.normalize);
                let header = source.map(|source| format!("# Source: {source}\n")).unwrap_or_default();
                let line_end = if options.keeps_cr { "\r\n" } else { "\n" };
                texts[side].as_ref().map(|text| format!("{header}{}\n", text.trim_end().replace("\r\n", line_end)))
            });
            line_diff(&old.unwrap_or_default(), &new.unwrap_or_default())
        };
        let normalized = diff(shown.each_ref().map(|tree| tree.as_ref().map(as_text)));

        // The chart's own text reads better, but can be used only if it means the same and has nothing to mask.
        let texts = [0, 1].map(|side| match self.objects[side] {
            Some(object) if shown[side].is_some() => Some(self.text(side, object)),
            _ => None,
        });
        let is_faithful = |side: usize| match (&texts[side], self.objects[side]) {
            (Some(text), Some(object)) => {
                let may_have_secrets = object.id.is_secret() && !masker.reveals();
                !may_have_secrets && masker.text(text) == *text && yaml::parse(text).ok() == shown[side]
            }
            _ => true,
        };
        if options.normalize || !is_faithful(0) || !is_faithful(1) {
            return normalized;
        }
        let as_written = diff(texts);
        let changed = |lines: &[DiffLine]| lines.iter().filter(|line| line.0 != ' ').count();
        let is_one_sided = shown.iter().any(Option::is_none);
        if options.strict
            || !options.suppressed_lines.is_empty()
            || is_one_sided
            || changed(&as_written) <= changed(&normalized)
        {
            as_written
        } else {
            normalized
        }
    }

    /// Returns a side as the chart wrote it, but with the other side's value for the excused fields that it takes over.
    fn text(&self, side: usize, object: &Object) -> String {
        let without_excused = |line: &str| {
            let mut line = line.to_owned();
            for (finding, _) in self.hidden_findings.iter().filter(|(_, edited)| *edited == side) {
                if let Some((old, new)) = finding.difference.strings()
                    && finding.path().last_key().is_some_and(|key| line.contains(key))
                {
                    line = if side == OLD { line.replacen(old, new, 1) } else { line.replacen(new, old, 1) };
                }
            }
            line
        };
        object.text().split_inclusive('\n').map(without_excused).collect()
    }

    /// Returns a side in the shape in which it is shown, with nothing masked. As in helm-diff, a Secret's decoded
    /// values are under `stringData`, and under `--show-secrets` each is where the chart wrote it.
    pub fn unmasked_tree(&self, side: usize, report: &Report, options: &Options) -> Option<Value> {
        let (object, mut tree) = (self.objects[side]?, self.trees[side].clone()?);
        if !object.id.is_secret() || !report.masker.reveals() {
            return Some(tree);
        }
        let written = object.tree();
        for (key, value) in tree["data"].as_object().cloned().unwrap_or_default() {
            if options.decodes_secrets || written["stringData"].get(&key).is_some() {
                let decoded = decode_data(&object.id, "data", value.as_str().unwrap_or_default());
                Path::of(&["data", &key]).set(&mut tree, None);
                Path::of(&["stringData", &key]).set(&mut tree, Some(String::from_utf8_lossy(&decoded).into()));
            }
        }
        if tree["data"].as_object().is_some_and(|data| data.is_empty()) && tree["stringData"].is_object() {
            Path::of(&["data"]).set(&mut tree, None);
        }
        Some(tree)
    }

    /// Returns a side as it is shown, which is masked unless the user has asked for the secrets.
    pub fn shown_tree(&self, side: usize, report: &Report, options: &Options) -> Option<Value> {
        let (object, tree) = (self.objects[side]?, self.unmasked_tree(side, report, options)?);
        let mut shown = report.mask_object(&object.id, &tree);
        if object.id.is_secret() && !report.masker.reveals() {
            for (key, value) in shown.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
                // A reviewer has to see that a value is empty.
                if tree["data"][key] == "" {
                    continue;
                }
                let other = self.trees[1 - side].as_ref();
                let is_same = other.is_some_and(|other| other["data"][key] == tree["data"][key]);
                *value = if is_same { "REDACTED" } else { CHANGED_SECRET[side] }.into();
            }
        }
        Some(shown)
    }
}
