//! This module has the [`Rewriter`], which makes the copy of one chart. The copy is the chart rewritten so that it logs
//! its calls.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use super::effects::{self, ChartEffects, TemplateEffects};
use super::expression::RewrittenCalls;
use super::functions::CallKind;
use super::labels::Labels;
use super::log::{CopyInput, Log};
use super::rewrite::{self, TemplateOrigin};
use super::runtime::{self, Outlet, Runtime};
use super::{Templates, bytes, lex, skeleton};

/// Everything that is known about the copy of one chart. It rewrites the chart's files, writes the added ones, and
/// reads the log of each render. It learns more as renders show new texts for `tpl`, and labels that differ between
/// renders.
pub struct Rewriter {
    /// What is known about which items of a `range`, and which texts for `tpl`, differ between renders.
    pub labels: Labels,
    pub(super) calls: RewrittenCalls,
    /// The rewritten skeletons of the texts for `tpl`, by the digest of the original skeleton.
    texts: BTreeMap<String, String>,
    /// The path of the added file that creates the state.
    first_file: String,
}

impl Rewriter {
    /// Returns a rewriter that knows what each of these templates can do. It has not rewritten any of them yet.
    pub fn new(templates: &Templates) -> Self {
        Self {
            labels: Labels::default(),
            calls: RewrittenCalls { effects: ChartEffects::of(templates), ..RewrittenCalls::default() },
            texts: BTreeMap::new(),
            first_file: runtime::first_file(templates),
        }
    }

    /// Rewrites a file under `templates`. Returns `None` if it can stay as it is.
    pub fn file(&mut self, path: &str, text: &str) -> Option<String> {
        rewrite::template(&mut self.calls, TemplateOrigin::File(path), text)
    }

    /// Tells whether the files that were rewritten so far have a call whose log could affect a verdict, or a call of
    /// `tpl`, whose text may have one. A `lookup` alone does not count.
    pub fn has_calls(&self) -> bool {
        self.calls.sites.iter().any(|site| site.kind.map_or(site.function == "tpl", |kind| kind != CallKind::Lookup))
    }

    /// Rewrites these texts, so that their calls are logged when `tpl` evaluates them in later renders. Tells whether a
    /// render could now log more than before.
    pub fn adopt_texts(&mut self, texts: &[String]) -> bool {
        let mut skeletons: Vec<String> = texts.iter().map(|text| skeleton::of(text)).collect();
        skeletons.retain(|skeleton| self.effects_of(skeleton).needs_state);
        if !skeletons.iter().any(|skeleton| self.effects_of(skeleton).varies) {
            return false;
        }
        let known = self.texts.len();
        for skeleton in skeletons {
            let digest = hex::encode(Sha256::digest(bytes::encode(&skeleton)));
            if !self.texts.contains_key(&digest)
                && let Some(rewritten) = self.rewrite_skeleton(&skeleton)
            {
                self.texts.insert(digest, rewritten);
            }
        }
        self.texts.len() > known
    }

    /// Returns the rewritten skeleton of a text for `tpl`, and notes the helpers that it defines. Returns `None` if
    /// Helm could not parse it.
    fn rewrite_skeleton(&mut self, skeleton: &str) -> Option<String> {
        let actions = lex::actions(skeleton)?;
        for helper in &effects::bodies("", &actions, &lex::ends(&actions)?)[1..] {
            self.calls.effects.add_helper_of_text(&helper.name);
        }
        let rewritten = rewrite::template(&mut self.calls, TemplateOrigin::Text, skeleton);
        // A text that only defines empty helpers needs no change. It is returned all the same, so that it is known.
        Some(rewritten.unwrap_or_else(|| skeleton.to_owned()))
    }

    /// Returns what a text can do when it runs as a template. A text that cannot be lexed can do nothing.
    fn effects_of(&self, text: &str) -> TemplateEffects {
        self.calls.effects.of_actions(&lex::actions(text).unwrap_or_default())
    }

    /// Returns the paths of the files that [`Self::added_files`] gives.
    pub fn added_paths(&self) -> Vec<String> {
        runtime::paths(&self.first_file).into()
    }

    /// Returns the files that the copy has beside the chart's own, each as its path in the chart and its text. They
    /// hold `given`, so each render needs them anew.
    pub fn added_files(&self, given: &CopyInput, outlet: Outlet) -> Vec<(String, String)> {
        let runtime = Runtime {
            first_file: &self.first_file,
            helpers: &self.calls.helpers,
            sampled: &self.calls.sampled,
            moving: self.labels.moving(),
            with_state: self.calls.effects.with_state().collect(),
            texts: &self.texts,
        };
        runtime.files(given, outlet)
    }

    /// Removes the log from a render's notes or manifest, and returns it. Returns `None` if the text has no readable
    /// log.
    pub fn take_log(&self, text: &mut String) -> Option<Log> {
        let mut log = Log::take(text, &self.calls.sites)?;
        log.texts.retain(|text| self.effects_of(text).needs_state);
        Some(log)
    }
}
