//! One check whose evidence is fetched once and then judged many times.

use anyhow::Result;
use helm_nochange::for_benchmarks::*;

pub struct Trial(Facts);

impl Trial {
    /// `args` are those of `check`.
    pub fn fetch(args: &[String]) -> Result<Self> {
        let line = CommandLine::parse(args, &[]);
        let sources = Sources::new(Settings::resolve(|name| line.typed(name))?)?;
        let (policy, values) = (Policy::default(), StoredValues::CountUnlessReset);
        let request = Request::new(&line, policy, values, RenderMode::Upgrade, Intent::default());
        Ok(Self(sources.assess(&request)?.assessment.facts))
    }

    /// The manifest with its hooks, as it is judged and as Helm itself rendered it.
    pub fn renders(&self) -> [String; 2] {
        let manifests = [&self.0.new, self.0.replay.as_ref().map_or(&self.0.new, |replay| &replay.helm_render)];
        manifests.map(|manifest| manifest.documents.iter().map(|document| format!("{}\n", document.text)).collect())
    }

    /// Whether the upgrade is skipped once `edit` has seen each line of each render, in order.
    pub fn skips_after<E: FnMut(&str) -> String>(&self, edit: impl Fn() -> E) -> bool {
        let mut facts = self.0.clone();
        let others =
            facts.replay.iter_mut().flat_map(|replay| [&mut replay.helm_render, &mut replay.first_copy_render]);
        for manifest in others.chain([&mut facts.new]) {
            let mut edit = edit();
            let texts: Vec<String> =
                manifest.documents.iter().map(|it| it.text.split_inclusive('\n').map(&mut edit).collect()).collect();
            let documents = manifest.documents.iter().zip(&texts).map(|(it, body)| DocumentText {
                source: &it.source,
                body,
                ..DocumentText::default()
            });
            *manifest = Manifest::from_documents(documents, &manifest.namespace, Some(manifest));
        }
        judge(facts).is_ok_and(|assessment| assessment.verdict() != Verdict::Real)
    }
}
