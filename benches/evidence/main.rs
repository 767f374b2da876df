//! The measurements behind `docs/benchmarks.md`. `scripts/bench.sh` runs this with a Helm and a cluster.

mod argo_cd;
mod audit;
mod charts;
mod contract;
mod generated;
#[path = "../../tests/support/generator/mod.rs"]
mod generator;
mod growth;
mod helmfile;
mod keep;
mod latency;
mod plant;
mod planted;
mod release;
mod series;
mod timing;
mod tools;
mod trial;
mod verdicts;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["charts", folder] => charts::measure(folder.as_ref()),
        ["planted", folder] => planted::measure(folder.as_ref()),
        ["keep", folder] => keep::measure(folder.as_ref()),
        ["series", folder] => series::measure(folder.as_ref()),
        ["argocd", folder] => argo_cd::measure(folder.as_ref()),
        ["time", folder, helm_diff] => timing::measure(folder.as_ref(), helm_diff.as_ref()),
        ["contract", helm_diff] => contract::measure(helm_diff.as_ref()),
        ["generated", count, first_seed] => generated::measure(count, first_seed),
        ["helmfile", helm_diff] => helmfile::measure(helm_diff.as_ref()),
        ["audit"] => audit::measure(),
        ["growth"] => growth::measure(),
        ["plant", folder] => plant::post_render(folder.as_ref()),
        _ => bail!("run this with scripts/bench.sh"),
    }
}
