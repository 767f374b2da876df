//! The source keeps the structure that docs/architecture.md describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};

type Name = Vec<String>;

/// What one file names outside its tests.
#[derive(Default)]
struct Module {
    paths: Vec<Name>,
    exported: Vec<Name>,
}

fn flatten(mut prefix: Name, tree: &syn::UseTree, found: &mut Vec<Name>) {
    match tree {
        syn::UseTree::Path(path) => flatten([prefix, vec![path.ident.to_string()]].concat(), &path.tree, found),
        syn::UseTree::Group(group) => group.items.iter().for_each(|item| flatten(prefix.clone(), item, found)),
        syn::UseTree::Name(syn::UseName { ident }) | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
            prefix.extend((ident != "self").then(|| ident.to_string()));
            found.push(prefix);
        }
        syn::UseTree::Glob(_) => found.push(prefix),
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &syn::Item) {
        match item {
            syn::Item::Mod(_) => return,
            syn::Item::Use(syn::ItemUse { vis: syn::Visibility::Inherited, tree, .. }) => {
                flatten(Vec::new(), tree, &mut self.paths)
            }
            syn::Item::Use(item) => flatten(Vec::new(), &item.tree, &mut self.exported),
            _ => {}
        }
        visit::visit_item(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}

fn modules() -> BTreeMap<Name, Module> {
    fn read(path: &Path, name: Name, found: &mut BTreeMap<Name, Module>) {
        if path.is_dir() {
            for entry in fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()) {
                match entry.file_stem().unwrap().to_str().unwrap() {
                    "tests" | "script" | "main" | "lib" => {}
                    "mod" => read(&entry, name.clone(), found),
                    stem => read(&entry, [name.clone(), vec![stem.to_owned()]].concat(), found),
                }
            }
        } else if path.extension().is_some_and(|ending| ending == "rs") {
            found.entry(name).or_default().visit_file(&syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap());
        }
    }
    let mut found = BTreeMap::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::new(), &mut found);
    found
}

/// The module that defines what `path` names in `from`, if that is one of ours.
fn resolve(modules: &BTreeMap<Name, Module>, from: &Name, path: &[String]) -> Option<Name> {
    let Some((first, rest)) = path.split_first() else { return Some(from.clone()) };
    let child = [from.clone(), vec![first.clone()]].concat();
    let exported = modules.get(from).and_then(|module| module.exported.iter().find(|path| path.last() == Some(first)));
    match first.as_str() {
        "crate" => resolve(modules, &Vec::new(), rest),
        "super" => resolve(modules, &from[..from.len() - 1].to_vec(), rest),
        _ if modules.contains_key(&child) => resolve(modules, &child, rest),
        _ => exported.map_or_else(|| Some(from.clone()), |path| resolve(modules, from, path)),
    }
}

/// Which module imports which, with names cut to `depth` parts.
fn imports(depth: usize) -> BTreeSet<(String, String)> {
    let (modules, mut found) = (modules(), BTreeSet::new());
    let cut = |name: &Name| name[..depth.min(name.len())].join("::");
    for (name, module) in &modules {
        let imported = module.paths.iter().filter_map(|path| resolve(&modules, name, path));
        found.extend(imported.map(|other| (cut(name), cut(&other))).filter(|(from, to)| from != to));
    }
    found
}

#[test]
fn no_module_imports_one_that_imports_it() {
    for depth in [1, 2, usize::MAX] {
        let mut left = imports(depth);
        assert!(left.len() > 10);
        // What remains once no import leads to or from a dead end is the cycles.
        for _ in 0..left.len() {
            let (from, to): (BTreeSet<_>, BTreeSet<_>) = left.iter().cloned().unzip();
            left.retain(|(importer, imported)| from.contains(imported) && to.contains(importer));
        }
        assert_eq!(left, BTreeSet::new());
    }
}

#[test]
fn data_flows_one_way() {
    for (from, to) in imports(1) {
        let allowed: &[&str] = match from.as_str() {
            "mask" | "settings" | "interrupt" | "manifest" | "chart" => &[],
            "random_values" => &["manifest", "mask", "chart"],
            "verdict" => &["manifest", "mask", "chart", "random_values"],
            "plan" | "audit" => &["manifest", "mask", "chart", "random_values", "verdict"],
            "cross_check" | "losses" | "review" => &["manifest", "mask", "chart", "random_values", "verdict", "plan"],
            "report" => &["manifest", "mask", "random_values", "verdict", "plan", "losses", "review", "audit"],
            "cluster" => &["manifest", "settings", "interrupt"],
            _ => continue,
        };
        assert!(allowed.contains(&to.as_str()), "{from} imports {to}");
    }
}

#[test]
fn the_core_does_no_io() {
    let outside = ["fs", "env", "net", "process", "thread", "stdin", "stdout", "stderr", "now", "tokio", "kube"];
    for (name, module) in modules().iter().filter(|(name, _)| {
        [
            "manifest",
            "chart",
            "random_values",
            "verdict",
            "plan",
            "cross_check",
            "losses",
            "review",
            "audit",
            "mask",
            "report",
        ]
        .contains(&&*name[0])
    }) {
        let reaching = module.paths.iter().find(|path| path.iter().any(|part| outside.contains(&part.as_str())));
        assert_eq!(reaching, None, "{name:?}");
    }
}

#[test]
fn only_the_console_can_print() {
    for (name, module) in modules().into_iter().filter(|(name, _)| *name != ["cli", "output"]) {
        let prints =
            |path: &&Name| matches!(path.last().map(String::as_str), Some("stdout" | "stderr")) && path[0] != "Stdio";
        assert_eq!(module.paths.iter().find(prints), None, "{name:?}");
    }
}
