//! Whether the templates behind an object may be other than the deployed ones. No record holds a subchart's.

use std::collections::HashSet;

use super::facts::Facts;
use crate::manifest::release::{Chart, Dependency};
use crate::manifest::{Manifest, Object, walk};

const CHART_LABELS: [&str; 2] = ["helm.sh/chart", "chart"];

/// The folder of the chart that a template file belongs to, such as `app/charts/db`.
pub fn folder_of(source: &str) -> &str {
    source.rsplit_once("/templates/").map_or(source, |(folder, _)| folder)
}

pub fn is_in_subchart(source: &str) -> bool {
    folder_of(source).contains("/charts/")
}

/// Whether the template file `source` is in a subchart whose version moved, or can call a library chart whose did.
pub fn may_have_moved(facts: &Facts, source: &str) -> bool {
    let charts = [&facts.deployed, &facts.rendered].map(|release| release.as_ref()?.chart.as_ref());
    let [Some(old), Some(new)] = charts else { return is_in_subchart(source) };
    let has_objects = |name: &str| facts.new.objects.iter().any(|object| object.source.split('/').nth(2) == Some(name));
    let mut libraries = new.metadata.dependencies.iter().map(Dependency::folder).filter(|name| !has_objects(name));
    if libraries.any(|name| declared(old, name) != declared(new, name)) {
        return true;
    }
    let folder = folder_of(source);
    let Some(outermost) = folder.split("/charts/").nth(1) else { return false };
    // A subchart's templates can also call those of each subchart around it.
    let ends = folder.match_indices("/charts/").skip(1).map(|(at, _)| at).chain([folder.len()]);
    let labelled: Vec<_> =
        ends.map(|end| [&facts.old, &facts.new].map(|side| labels(side, &facts.new, &folder[..end]))).collect();
    let is_exact = |version: &String| {
        version.trim_start_matches('v').split(['.', '-', '+']).take(3).all(|part| part.parse::<u64>().is_ok())
    };
    let is_known = labelled.iter().any(|[old, _]| !old.is_empty())
        || declared(new, outermost).iter().any(|version| is_exact(version));
    labelled.iter().any(|[old, new]| old != new)
        || declared(old, outermost) != declared(new, outermost)
        // Where nothing tells the subchart's version, it may have moved with the chart's.
        || (!is_known && old.metadata.version != new.metadata.version)
}

/// The versions that the list of dependencies and the lock file give for a subchart.
fn declared<'a>(chart: &'a Chart, folder: &str) -> Vec<&'a String> {
    let listed = chart.metadata.dependencies.iter().filter(|dependency| dependency.folder() == folder);
    // Helm puts the alias in place of the name in the list, but not in the lock file.
    let is_aliased = listed.clone().any(|dependency| !dependency.alias.is_empty());
    let locked =
        chart.lock.iter().flat_map(|lock| &lock.dependencies).filter(|locked| is_aliased || locked.name == folder);
    listed.chain(locked).map(|dependency| &dependency.version).collect()
}

/// The chart labels on the objects of the chart in `folder`, pod templates aside, which may be held.
fn labels(manifest: &Manifest, rendered: &Manifest, folder: &str) -> HashSet<String> {
    // A post-renderer may have dropped the comments that name the template files.
    let is_of_chart = |object: &Object| match &*object.source {
        "" => rendered.objects.iter().any(|other| other.id == object.id && folder_of(&other.source) == folder),
        source => folder_of(source) == folder,
    };
    let mut found = HashSet::new();
    for object in manifest.objects.iter().filter(|object| is_of_chart(object)) {
        walk("", &object.tree()["metadata"], &mut |key, value| {
            found.extend(value.as_str().filter(|_| CHART_LABELS.contains(&key)).map(str::to_owned));
        });
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::verdict::tests::facts::upgrade;
    use crate::verdict::tests::{CONFIG, bumped, edited};

    #[test]
    fn labels_the_list_and_the_lock_file_each_tell_that_a_version_moved() {
        let chart = |own: &str, name: &str, listed: &str, locked: &str| {
            let lock = json!({"dependencies": [{"name": name, "version": locked}]});
            json!({"metadata": {"name": "web", "version": own, "dependencies": [{"name": name, "version": listed}]}, "lock": lock})
        };
        let bare = |own: &str| json!({"metadata": {"name": "web", "version": own}});
        let (top, inner) = ("web/templates/a.yaml", "web/charts/db/templates/a.yaml");
        let (next, unlabelled) = (bumped(CONFIG), edited(CONFIG, "helm.sh/chart", "other"));
        let cases: [(&str, [&str; 2], [Value; 2], bool); 10] = [
            (inner, [CONFIG, CONFIG], [bare("1"), bare("2")], false),
            (inner, [CONFIG, &next], [bare("1"), bare("1")], true),
            (top, [CONFIG, &next], [bare("1"), bare("2")], false),
            (inner, [&unlabelled, &unlabelled], [bare("1"), bare("1")], false),
            (inner, [&unlabelled, &unlabelled], [bare("1"), bare("2")], true),
            (
                inner,
                [&unlabelled, &unlabelled],
                [chart("1", "db", "1.x", "1.2.0"), chart("2", "db", "1.x", "1.2.0")],
                false,
            ),
            (inner, [CONFIG, CONFIG], [chart("1", "db", "1.x", "1.2.0"), chart("1", "db", "1.x", "1.3.0")], true),
            (inner, [CONFIG, CONFIG], [chart("1", "db", "1.x", "1.2.0"), chart("1", "db", "~1.2", "1.2.0")], true),
            (top, [CONFIG, CONFIG], [chart("1", "lib", "1.x", "1.2.0"), chart("1", "lib", "1.x", "1.3.0")], true),
            (top, [CONFIG, CONFIG], [chart("1", "lib", "1.x", "1.2.0"), chart("2", "lib", "1.x", "1.2.0")], false),
        ];
        for (at, (source, objects, charts, has_moved)) in cases.into_iter().enumerate() {
            let [old, new] = objects.map(|object| format!("# Source: {source}\n{object}"));
            let mut facts = upgrade(&old, &new);
            for (release, chart) in [&mut facts.deployed, &mut facts.rendered].into_iter().zip(charts) {
                release.as_mut().unwrap().chart = serde_json::from_value(chart).unwrap();
            }
            assert_eq!(super::may_have_moved(&facts, source), has_moved, "case {at}");
        }
    }
}
