//! The installed plugin, with the Helm on PATH and a real API server. `scripts/test.sh` sets both up.

mod argo_cd;
mod audit;
mod chart_sources;
mod connections;
mod copy_fidelity;
mod crds;
mod cross_check;
mod deployed;
mod diff;
mod diff_scripts;
mod docs;
mod drift;
mod effects;
mod embedders;
mod explain;
mod faults;
mod flux;
mod gate;
mod generated;
#[path = "../support/generator/mod.rs"]
mod generator;
#[path = "../support/grammar.rs"]
mod grammar;
mod hashes;
mod helmfile;
mod history;
mod hold;
mod keep;
mod lint;
mod managed;
mod needless;
mod packaging;
mod pin;
mod post_render;
mod proofs;
mod quick;
mod quirks;
mod records;
mod replay;
mod review;
mod rewriter;
mod rights;
mod rollback;
mod rules;
#[path = "../support/run.rs"]
mod run;
mod scalars;
#[path = "../support/schema.rs"]
mod schema;
mod secrets;
mod servers;
mod shim;
mod site;
mod situations;
mod stops;
mod templates;
mod upgrade;
mod wait;
mod wording;
