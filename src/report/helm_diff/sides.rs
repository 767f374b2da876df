//! The two texts to show for an object: masked, and differing in the real changes alone.

use serde_json::Value;

use super::options::Options;
use crate::manifest::{Object, Path, decode_data, emit, yaml};
use crate::report::Report;
use crate::report::display::{DiffLine, line_diff};
use crate::verdict::{Change, Compared, Finding};

/// helm-diff's stand-ins for the old and the new value of a Secret.
const CHANGED_SECRET: [&str; 2] = ["--------", "++++++++"];

fn as_text(tree: &Value) -> String {
    let [old, _] = CHANGED_SECRET;
    emit::to_yaml(tree).replace(&format!(": \"{old}\"\n"), &format!(": {old}\n"))
}

pub struct Sides<'a> {
    objects: [Option<&'a Object>; 2],
    /// What the cluster has, and what the upgrade makes of it.
    trees: [Option<Value>; 2],
    noise: Vec<&'a Finding>,
}

impl<'a> Sides<'a> {
    pub fn of(old: Option<&'a Object>, new: Option<&'a Object>) -> Self {
        Self { objects: [old, new], trees: [old, new].map(|object| object.map(Object::stored_tree)), noise: Vec::new() }
    }

    /// The sides of a change, with some findings about the live object put in and the noise taken out.
    pub fn of_change(change: &'a Change, is_shown: fn(&Finding) -> bool) -> Self {
        let new = change.pair.new.as_deref();
        let mut sides = Self::of(change.pair.old.as_deref().or(new), new);
        let [Some(old), Some(new)] = &mut sides.trees else { return sides };
        let contains_real = |path: &Path| {
            change.findings.iter().any(|finding| finding.is_real() && finding.path().0.starts_with(&path.0))
        };
        let excused = change.findings.iter().filter(|finding| !finding.is_real() && !contains_real(finding.path()));
        sides.noise = excused.filter(|finding| finding.compared == Compared::Manifests).collect();
        for finding in &sides.noise {
            finding.path().set(new, finding.path().get(old).cloned());
        }
        for finding in change.findings.iter().filter(|finding| is_shown(finding)) {
            // Helm's own labels and annotations are in neither manifest.
            if finding.path().get(old) == finding.path().get(new) {
                finding.path().set(new, finding.difference.new.clone());
            }
            finding.path().set(old, finding.difference.old.clone());
        }
        sides
    }

    pub fn lines(&self, report: &Report, options: &Options) -> Vec<DiffLine> {
        let masker = &report.masker;
        let shown = [0, 1].map(|side| self.shown_tree(side, report, options));
        let diff = |texts: [Option<String>; 2]| {
            let [old, new] = [0, 1].map(|side| {
                let named = self.objects[if options.strict { side } else { 1 }].or(self.objects[side]);
                let source = named.map(|object| &object.source).filter(|source| !source.is_empty());
                let header = source.map(|source| format!("# Source: {source}\n")).unwrap_or_default();
                let line_end = if options.keeps_cr { "\r\n" } else { "\n" };
                texts[side].as_ref().map(|text| format!("{header}{}\n", text.trim_end().replace("\r\n", line_end)))
            });
            line_diff(&old.unwrap_or_default(), &new.unwrap_or_default())
        };
        let normalized = diff(shown.each_ref().map(|tree| tree.as_ref().map(as_text)));

        // The chart's own text reads better, where it says just the same and hides nothing.
        let texts = [0, 1]
            .map(|side| self.objects[side].filter(|_| shown[side].is_some()).map(|object| self.text(side, object)));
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

    fn text(&self, side: usize, object: &Object) -> String {
        let put_back = |line: &str| {
            let noise =
                self.noise.iter().filter(|finding| finding.path().last_key().is_some_and(|key| line.contains(key)));
            let values = noise.filter(|_| side == 1).filter_map(|finding| finding.difference.strings());
            values.fold(line.to_owned(), |line, (old, new)| line.replacen(new, old, 1))
        };
        object.text().split_inclusive('\n').map(put_back).collect()
    }

    fn shown_tree(&self, side: usize, report: &Report, options: &Options) -> Option<Value> {
        let (object, tree) = (self.objects[side]?, self.trees[side].as_ref()?);
        let mut shown = report.mask_object(&object.id, tree);
        let data = shown.get_mut("data").and_then(Value::as_object_mut).filter(|_| object.id.is_secret());
        for (key, value) in data.into_iter().flatten() {
            let is_same = self.trees[1 - side].as_ref().is_some_and(|other| other["data"][key] == tree["data"][key]);
            if !report.masker.reveals() {
                *value = if is_same { "REDACTED" } else { CHANGED_SECRET[side] }.into();
            } else if options.decodes_secrets {
                *value = String::from_utf8_lossy(&decode_data(&object.id, "data", value.as_str().unwrap_or_default()))
                    .into();
            }
        }
        Some(shown)
    }
}
