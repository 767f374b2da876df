//! All that is known about the copy of one chart. It grows as renders show texts for `tpl`, and labels that move.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use super::expression::Calls;
use super::functions::CallKind;
use super::labels::Labels;
use super::log::{CopyInput, Log};
use super::reach::{self, Reach, Reaches};
use super::rewrite::{self, Origin};
use super::runtime::{self, Outlet, Runtime};
use super::{Templates, bytes, lex, skeleton};

pub struct Rewriter {
    pub labels: Labels,
    pub(super) calls: Calls,
    /// The rewritten skeletons for `tpl`, by the digest of each as it was.
    texts: BTreeMap<String, String>,
    /// The added file that creates the state.
    first_file: String,
}

impl Rewriter {
    pub fn new(templates: &Templates) -> Self {
        Self {
            labels: Labels::default(),
            calls: Calls { reaches: Reaches::of(templates), ..Calls::default() },
            texts: BTreeMap::new(),
            first_file: runtime::first_file(templates),
        }
    }

    /// Rewrites a file under `templates`. Returns `None` if it can stay as it is.
    pub fn file(&mut self, path: &str, text: &str) -> Option<String> {
        rewrite::template(&mut self.calls, Origin::File(path), text)
    }

    /// Tells whether the files have any call whose log could bear on a verdict, or text for `tpl` that may have one.
    pub fn has_calls(&self) -> bool {
        self.calls.sites.iter().any(|site| site.kind.map_or(site.function == "tpl", |kind| kind != CallKind::Lookup))
    }

    /// Rewrites texts for when `tpl` evaluates them, and tells whether a render could now log more.
    pub fn adopt_texts(&mut self, texts: &[String]) -> bool {
        let mut skeletons: Vec<String> = texts.iter().map(|text| skeleton::of(text)).collect();
        skeletons.retain(|skeleton| self.reach_of(skeleton).needs_state);
        if !skeletons.iter().any(|skeleton| self.reach_of(skeleton).varies) {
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

    fn rewrite_skeleton(&mut self, skeleton: &str) -> Option<String> {
        let actions = lex::actions(skeleton)?;
        for helper in &reach::scopes("", &actions, &lex::ends(&actions)?)[1..] {
            self.calls.reaches.add_helper_of_text(&helper.name);
        }
        let rewritten = rewrite::template(&mut self.calls, Origin::Text, skeleton);
        // A text that only defines empty helpers needs no change, and is still known from now on.
        Some(rewritten.unwrap_or_else(|| skeleton.to_owned()))
    }

    fn reach_of(&self, text: &str) -> Reach {
        self.calls.reaches.of_actions(&lex::actions(text).unwrap_or_default())
    }

    /// Returns the paths of the files that [`Self::added_files`] gives.
    pub fn added_paths(&self) -> Vec<String> {
        runtime::paths(&self.first_file).into()
    }

    /// Returns the files that the copy has beside the chart's own, by their path in it.
    pub fn added_files(&self, given: &CopyInput, outlet: Outlet) -> Vec<(String, String)> {
        let runtime = Runtime {
            first_file: &self.first_file,
            helpers: &self.calls.helpers,
            sampled: &self.calls.sampled,
            moving: self.labels.moving(),
            with_state: self.calls.reaches.with_state().collect(),
            texts: &self.texts,
        };
        runtime.files(given, outlet)
    }

    /// Takes the log out of a render's notes or manifest.
    pub fn take_log(&self, text: &mut String) -> Option<Log> {
        let mut log = Log::take(text, &self.calls.sites)?;
        log.texts.retain(|text| self.reach_of(text).needs_state);
        Some(log)
    }
}
