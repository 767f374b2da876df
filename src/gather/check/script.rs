//! This module has a Helm and a cluster that follow a script, for the tests of the check.
//!
//! A chart is a function here. It logs its random calls as the plugin's rewritten copy of a real chart would.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::chart::{Call, CallKind, CallSite, CopyInput, Log, Templates};
use crate::gather::helm_and_cluster::{ClusterReader, HelmAndCluster, RenderVariant};
use crate::manifest::patch::{DryRunAnswer, Write};
use crate::manifest::release::{ListedRevision, Release};
use crate::manifest::{Id, LiveObject, Manifest, Object};
use crate::plan::CrdComparison;
use crate::random_values::CopyRender;
use crate::verdict::facts::{Facts, Policy};
use crate::verdict::rules_file::Rules;
use crate::verdict::tests::facts::{release, upgrade};

/// A chart, as a function that returns its manifest.
pub type Chart = fn(&mut ChartRun) -> String;

/// One render of a chart: what the chart can read, and the calls that it has made so far.
pub struct ChartRun<'a> {
    pub values: &'a Value,
    pub live: &'a HashMap<Id, LiveObject>,
    given: &'a CopyInput,
    random: fastrand::Rng,
    calls: Vec<Call>,
}

impl ChartRun<'_> {
    /// Logs a call and returns its result, which is the given one if there is one, and otherwise made by `fresh`.
    /// `name` is used as the call's identity.
    pub fn call(
        &mut self,
        name: &str,
        kind: CallKind,
        args: Value,
        mut fresh: impl FnMut(&mut fastrand::Rng) -> Value,
    ) -> Value {
        let (id, args, number) = (format!("\x1f@\x1f{name}\x1f#1"), args.to_string(), self.calls.len());
        let given = self.given.results.get(&id).filter(|given| given.args.as_ref().is_none_or(|own| *own == args));
        let result = given.map_or_else(|| fresh(&mut self.random), |given| given.value.clone());
        let sample_count = if kind == CallKind::Text { 64 } else { 0 };
        let samples = (0..sample_count).filter_map(|_| Some(fresh(&mut self.random).as_str()?.to_owned()));
        let site = CallSite { kind: Some(kind), function: name.into(), place: String::new(), first_inner: number };
        self.calls.push(Call {
            id,
            kind,
            site,
            number,
            args,
            result: result.clone(),
            samples: Arc::new(samples.collect()),
        });
        result
    }

    /// Returns a random text, as `randAlphaNum` does.
    pub fn generate(&mut self, name: &str, length: usize) -> String {
        let fresh = |random: &mut fastrand::Rng| String::from_iter((0..length).map(|_| random.alphanumeric())).into();
        self.call(name, CallKind::Text, json!([length]), fresh).as_str().unwrap().to_owned()
    }

    /// Returns a random number from 1 to 12 as text. A number that is given back comes as text, so its quotes are
    /// removed.
    pub fn month(&mut self, name: &str) -> String {
        self.call(name, CallKind::Number, json!([1, 13]), |random| random.u8(1..13).into()).to_string().replace('"', "")
    }

    /// Returns a bcrypt hash of the password with a random salt.
    pub fn bcrypt(&mut self, password: &str) -> String {
        let fresh = |random: &mut fastrand::Rng| {
            bcrypt::hash_with_salt(password, 4, random.u128(..).to_le_bytes())
                .unwrap()
                .format_for_version(bcrypt::Version::TwoA)
                .into()
        };
        self.call("bcrypt", CallKind::Salted, json!([password]), fresh).as_str().unwrap().to_owned()
    }

    /// Returns the user's value for this key, if it is a string.
    pub fn value(&self, key: &str) -> Option<String> {
        self.values[key].as_str().map(str::to_owned)
    }
}

/// A Helm and a cluster with one release, whose state a test sets.
pub struct Scripted {
    pub chart: Chart,
    /// The values of the upgrade.
    pub values: Value,
    pub deployed: Release,
    pub live: HashMap<Id, LiveObject>,
    /// The text of the rules file.
    pub rules: &'static str,
    pub edits_hooks: bool,
    /// Whether the copy of the chart renders, or fails.
    pub copy_renders: bool,
    /// The newest revision in the list at the end of the check. With 0, the listing fails.
    pub newest: u32,
    /// The renders that were asked of Helm, in their order. `old-values` is a render of the copy with the old values.
    pub renders: RefCell<Vec<&'static str>>,
    /// The seed for the random values of the next render.
    pub seed: Cell<u64>,
}

impl Scripted {
    /// Returns a cluster in which the chart has just been installed with these values.
    pub fn installed(chart: Chart, values: Value) -> Self {
        let mut world = Self {
            chart,
            values,
            deployed: Release::default(),
            live: HashMap::new(),
            rules: "",
            edits_hooks: true,
            copy_renders: true,
            newest: 1,
            renders: RefCell::default(),
            seed: Cell::new(0),
        };
        world.deployed = release(1, &world.run(&CopyInput::default(), &world.values).0, &world.values);
        let objects = world.deployed.objects(None).objects;
        world.live =
            objects.iter().map(|object| (object.id.clone(), LiveObject::Found(object.stored_tree().into()))).collect();
        world
    }

    /// Sets the values of the upgrade.
    pub fn with(self, values: Value) -> Self {
        Self { values, ..self }
    }

    fn values_of(&self, variant: RenderVariant) -> Value {
        if let RenderVariant::Values(values) = variant { values.clone().into() } else { self.values.clone() }
    }

    fn run(&self, given: &CopyInput, values: &Value) -> (String, Vec<Call>) {
        let random = fastrand::Rng::with_seed(self.seed.replace(self.seed.get() + 1));
        let mut run = ChartRun { values, live: &self.live, given, random, calls: Vec::new() };
        ((self.chart)(&mut run), run.calls)
    }
}

impl ClusterReader for Scripted {
    fn read(&self, objects: &[&Object]) -> Vec<(Id, LiveObject)> {
        objects
            .iter()
            .map(|it| (it.id.clone(), self.live.get(&it.id).cloned().unwrap_or(LiveObject::Missing)))
            .collect()
    }

    fn revision(&self, _: &Release, _: u32) -> Option<Release> {
        None
    }
}

impl HelmAndCluster for Scripted {
    fn facts(&self) -> Result<Facts> {
        self.renders.borrow_mut().push("chart");
        let facts = upgrade(&self.deployed.manifest, &self.run(&CopyInput::default(), &self.values).0);
        let policy = Policy { rules: Rules::parse("", self.rules)?.into(), ..facts.policy.clone() };
        Ok(Facts {
            policy,
            live: HashMap::new(),
            ..facts.with_values(self.deployed.values.clone().into(), self.values.clone())
        })
    }

    fn render_chart(&self, _: &Facts, variant: RenderVariant) -> Result<Manifest> {
        self.renders.borrow_mut().push("chart");
        let values = self.values_of(variant);
        Ok(release(2, &self.run(&CopyInput::default(), &values).0, &values).objects(None))
    }

    fn has_post_renderer(&self) -> bool {
        false
    }

    fn objects_of(&self, _: &Value) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }

    fn render_copy(&self, _: &Facts, given: &CopyInput, variant: RenderVariant) -> Result<Option<CopyRender>> {
        let purpose = if given.results.is_empty() { "copy" } else { "replay" };
        self.renders.borrow_mut().push(if matches!(variant, RenderVariant::Values(_)) {
            "old-values"
        } else {
            purpose
        });
        ensure!(self.copy_renders, "the copy did not render");
        let values = self.values_of(variant);
        let (manifest, calls) = self.run(given, &values);
        let release = release(2, &manifest, &values);
        Ok(Some(CopyRender { objects: release.objects(None), release, log: Log { calls, ..Log::default() } }))
    }

    fn templates(&self) -> Arc<Templates> {
        Arc::default()
    }

    fn may_generate(&self, _: &Facts) -> bool {
        true
    }

    fn edits_hooks(&self) -> bool {
        self.edits_hooks
    }

    fn autoscalers(&self, _: &Facts) -> Vec<Value> {
        Vec::new()
    }

    fn try_writes(&self, _: &[Write]) -> Vec<DryRunAnswer> {
        Vec::new()
    }

    fn definitions(&self, _: &Facts) -> CrdComparison {
        CrdComparison::default()
    }

    fn newest(&self) -> Result<Option<ListedRevision>> {
        ensure!(self.newest > 0, "the server answered 500");
        Ok(Some(ListedRevision { revision: self.newest, stored_as: None }))
    }
}
