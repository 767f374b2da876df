//! The copy of a chart against Helm itself: it renders what the chart renders, and logs every draw under one identity.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use helm_nochange::for_benchmarks::{CommandLine, Manifest, Settings};
use helm_nochange::for_tests::{Call, ChartCopy, CopyInput, GivenResult, Helm, Log, Renderer, clean_up};

use crate::grammar::{CLOCK, LATIN_1, UUID, VALUES, Writer};
use crate::site::IS_OLDEST_HELM;

/// So many seeds share a chart, and with it the runs of Helm.
const SEEDS_PER_CHART: usize = 100;

/// `NOCHANGE_SEEDS` is one seed, or a range such as `100..300`.
fn seeds() -> Range<u64> {
    let Ok(chosen) = env::var("NOCHANGE_SEEDS") else { return 0..40 };
    let seed = |text: &str| text.parse::<u64>().expect("NOCHANGE_SEEDS is SEED or FIRST..END");
    chosen.split_once("..").map_or_else(|| seed(&chosen)..seed(&chosen) + 1, |(first, end)| seed(first)..seed(end))
}

/// A chart with a subchart `db`, which `helm template` renders with no cluster.
struct Chart {
    folder: tempfile::TempDir,
    helm: Helm,
}

impl Chart {
    fn new() -> Self {
        let helm = Helm::new(Settings::resolve(|_| Vec::new()).unwrap()).unwrap();
        let chart = Self { folder: tempfile::tempdir().unwrap(), helm };
        for (folder, name) in [("", "app"), ("charts/db/", "db")] {
            chart.write(&format!("{folder}Chart.yaml"), &format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
            chart.write(&format!("{folder}values.yaml"), VALUES);
            chart.write(&format!("{folder}files/word"), "pear");
        }
        chart
    }

    /// Returns a chart whose one template prints `body` in a comment.
    fn printing(body: &str) -> Self {
        let chart = Self::new();
        chart.write("templates/a.yaml", &format!("kind: Note\n# {body}"));
        chart
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    fn write(&self, name: &str, text: &str) {
        let parts: Vec<&[u8]> = text.split(LATIN_1).map(str::as_bytes).collect();
        fs::create_dir_all(self.path().join(name).parent().unwrap()).unwrap();
        fs::write(self.path().join(name), parts.join(&0xe9)).unwrap();
    }

    fn renderer(&self) -> Renderer {
        Renderer::offline(&CommandLine::parse(&["web".to_owned(), self.path().display().to_string()], &[]))
    }

    fn rendered_by_helm(&self) -> String {
        self.renderer().run(&self.helm, "default").unwrap().manifest
    }

    fn copy(&self) -> ChartCopy {
        ChartCopy::of(&self.helm, self.path()).unwrap()
    }

    /// Returns the manifest and the log of a copy of this chart.
    fn render(&self, copy: &mut ChartCopy, given: &CopyInput) -> anyhow::Result<(String, Log)> {
        // Cleaning up removes the scratch folders of every thread.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let render = copy.render((&self.helm, &self.renderer()), given, None, &Manifest::parse("", "default", None));
        clean_up();
        render.map(|render| (render.release.manifest, render.log))
    }
}

fn chart_of_seeds(seeds: &[u64], is_twin: bool) -> Chart {
    let chart = Chart::new();
    for seed in seeds {
        let folder = if seed % 4 == 0 { "charts/db/templates" } else { "templates" };
        let [file, partial] = Writer::new(*seed, is_twin, !*IS_OLDEST_HELM).files();
        chart.write(&format!("{folder}/seed-{seed}.yaml"), &file);
        chart.write(&format!("{folder}/_seed-{seed}.tpl"), &partial);
    }
    chart
}

/// Returns what the twin has in place of a call, if that is a random one.
fn result_in_twin(call: &Call) -> Option<String> {
    let numbers: Vec<i64> = call.arguments().iter().filter_map(|argument| argument.as_i64()).collect();
    match call.site.function.as_str() {
        "randAlpha" | "randAlphaNum" | "randNumeric" => {
            Some(Vec::from_iter((1..=numbers[0]).map(|number| number.to_string())).join(" "))
        }
        "randInt" => Some(numbers.iter().sum::<i64>().to_string()),
        "uuidv4" => Some(UUID.to_owned()),
        _ => None,
    }
}

/// Returns what gives each random call in the log the result that it has in the twin.
fn given_as_in_twin(log: &Log) -> CopyInput {
    let result = |call: &Call| Some((call.id.clone(), GivenResult { value: result_in_twin(call)?.into(), args: None }));
    CopyInput {
        results: log.calls.iter().filter_map(result).collect(),
        clock: Some(CLOCK.to_owned()),
        ..CopyInput::default()
    }
}

fn ids(log: &Log) -> BTreeSet<&str> {
    log.calls.iter().map(|call| call.id.as_str()).collect()
}

/// Returns the documents of a manifest, without the one that held the log.
fn documents(manifest: &str) -> Vec<&str> {
    manifest.split("---\n# Source: ").filter(|document| !document.starts_with("app/templates/!log")).collect()
}

#[test]
fn the_copy_of_seeded_templates_renders_as_their_twin_once_it_is_given_every_draw() {
    let mut draws = 0;
    for seeds in Vec::from_iter(seeds()).chunks(SEEDS_PER_CHART) {
        let expected = chart_of_seeds(seeds, true).rendered_by_helm();
        let chart = chart_of_seeds(seeds, false);
        let mut copy = chart.copy();
        let (_, log) = chart.render(&mut copy, &CopyInput::default()).unwrap();
        assert_eq!(log.texts, Vec::<String>::new(), "seeds {seeds:?}");

        let given = given_as_in_twin(&log);
        let (manifest, replayed) = chart.render(&mut copy, &given).unwrap();
        assert_eq!(ids(&log).symmetric_difference(&ids(&replayed)).next(), None);
        assert_eq!(documents(&manifest).len(), documents(&expected).len(), "seeds {seeds:?}");
        for (of_copy, of_twin) in documents(&manifest).into_iter().zip(documents(&expected)) {
            let seed = of_twin.split(['-', '.']).nth(1).and_then(|seed| seed.parse().ok()).unwrap_or(seeds[0]);
            let templates = || Writer::new(seed, false, !*IS_OLDEST_HELM).files().concat();
            assert_eq!(of_copy.trim_end(), of_twin.trim_end(), "seed {seed}:\n{}", templates());
        }
        draws += given.results.len();
    }
    println!("{} seeds, {draws} draws", seeds().count());
    assert!(draws > 0 || seeds().count() < 10);
}

#[test]
fn an_item_goes_by_its_name_unless_that_is_made_from_a_draw_or_the_time() {
    let chart = Chart::printing(
        r#"{{ $word := randAlpha 20 }}
        {{- range list (dict "name" "ann" "word" $word) }}{{ randAlpha 9 }}{{ end }}
        {{- range splitList "," "bob,cy" }}{{ randAlpha 9 }}{{ end }}
        {{- range list (dict "word" (lower $word)) }}{{ randAlpha 9 }}{{ end }}
        {{- range list (randInt 7 9) }}{{ randAlpha 9 }}{{ end }}
        {{- range list (now | date "2006") }}{{ randAlpha 9 }}{{ end }}"#,
    );
    let mut copy = chart.copy();
    let [first, second] = [(); 2].map(|()| chart.render(&mut copy, &CopyInput::default()).unwrap().1);
    assert_eq!(ids(&first), ids(&second));
    let items = Vec::from_iter(first.calls.iter().filter_map(|call| Some((call.item()?, call.is_by_position()))));
    assert_eq!(items, [("ann", false), ("bob", false), ("cy", false), ("0", true), ("0", true), ("0", true)]);
}

#[test]
fn text_for_tpl_is_logged_ten_levels_deep_and_reported_below_that() {
    for (levels, is_logged) in [(10, true), (11, false)] {
        let chart = Chart::printing(&format!(r#"{{{{ include "level" (list $ {levels}) }}}}"#));
        let level =
            r#"{{ define "level" }}{{ tpl (last . | printf "files/%d" | (first .).Files.Get) (first .) }}{{ end }}"#;
        chart.write("templates/_level.tpl", level);
        chart.write("files/1", "{{ randAlpha 9 }}");
        for level in 2..=levels {
            chart.write(&format!("files/{level}"), &format!(r#"{{{{ include "level" (list . {}) }}}}"#, level - 1));
        }
        let (_, log) = chart.render(&mut chart.copy(), &CopyInput::default()).unwrap();
        assert_eq!((log.calls.len(), log.texts.len()), if is_logged { (1, 0) } else { (0, 1) });
    }
}

#[test]
fn a_step_whose_result_is_not_utf_8_survives_being_given_its_logged_result() {
    let chart = Chart::printing(r#"{{ randAlpha 9 | printf "\xe9%s" | b64enc }} {"#);
    let mut copy = chart.copy();
    let (first, log) = chart.render(&mut copy, &CopyInput::default()).unwrap();
    let results = log.calls.iter().map(|call| (call.id.clone(), GivenResult { value: call.as_given(), args: None }));
    let (again, _) =
        chart.render(&mut copy, &CopyInput { results: results.collect(), ..CopyInput::default() }).unwrap();
    assert_eq!((log.calls.len(), again), (2, first));
}

#[test]
fn a_failed_copy_names_helms_cause_and_line_but_no_value_that_was_given_back() {
    let chart = Chart::printing(
        r#"{{ $word := randAlpha
            3 }}
        {{- if contains " " $word }}{{ cat "refused:" $word (b64enc $word) (upper $word) | fail }}{{ end }}"#,
    );
    let mut copy = chart.copy();
    let (_, log) = chart.render(&mut copy, &CopyInput::default()).unwrap();
    let results = [(log.calls[0].id.clone(), GivenResult { value: "pale Ferret 806".into(), args: None })].into();
    let error = chart.render(&mut copy, &CopyInput { results, ..CopyInput::default() }).unwrap_err().to_string();
    assert!(error.contains("app/templates/a.yaml:4:"), "{error}");
    assert!(error.ends_with("refused: (hidden) (hidden) (hidden)"), "{error}");
}
