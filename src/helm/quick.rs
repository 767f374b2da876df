//! This module has the conditions and the input for the quick render.
//!
//! The quick render is the upgrade's dry run on Helm's memory driver. Helm is given the deployed record, which is
//! called the *seed*, and then builds no object against the API server. Helm does not document this, so the normal dry
//! run is used wherever a [`require`] fails.

use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use lazy_regex::regex;
use serde::Deserialize;
use serde_json::json;

use super::Helm;
use super::chart_files::local_chart;
use super::line::{CommandLine, VALUES_FLAGS};
use crate::manifest::release::{ApplyMethod, Release};
use crate::manifest::{Manifest, Object, emit, walk, yaml};
use crate::settings::Driver;

/// A result whose error says why the normal dry run has to be used. `--debug` prints that reason.
pub type OrWhyNot<T = ()> = Result<T, &'static str>;

/// Succeeds if a condition for the quick render holds, and fails with the reason `otherwise` if it does not.
pub fn require(condition: bool, otherwise: &'static str) -> OrWhyNot {
    if condition { Ok(()) } else { Err(otherwise) }
}

/// Succeeds if the settings and the command line allow the quick render.
///
/// Post-renderers and downloader plugins rule it out. Helm's children inherit the memory driver, and one that calls
/// Helm would see no releases.
pub fn suits(helm: &Helm, line: &CommandLine) -> OrWhyNot {
    require(helm.settings.allows_quick_render, "HELM_NOCHANGE_QUICK turns it off")?;
    require(helm.settings.driver != Driver::Other, "the release is not stored in Secrets or ConfigMaps")?;
    require(line.value("post-renderer").is_none_or(str::is_empty), "the command has a post-renderer")?;
    let chart = line.release_and_chart().map_or("", |(_, chart)| chart);
    let is_in_repository = local_chart(helm, line).is_none() && line.value("repo").is_none() && !chart.contains("://");
    let repository = is_in_repository.then(|| repository_url(helm, chart).unwrap_or("unknown://".into()));
    let sources = line.values(&["values", "set-file", "repo"]).chain([chart]).chain(repository.as_deref());
    let mut schemes = sources.flat_map(|source| regex!(r"[[:word:]+.-]+://").find_iter(source));
    let is_helms_own = schemes.all(|scheme| matches!(scheme.as_str(), "http://" | "https://" | "oci://"));
    require(is_helms_own && !line.is_on("dependency-update"), "the command may run a downloader plugin")
}

/// Returns the URL of the repository in a chart name such as `bitnami/redis`, from Helm's list of repositories.
fn repository_url(helm: &Helm, chart: &str) -> Option<String> {
    let list = yaml::parse(&fs::read_to_string(helm.settings.get("repository-config")?).ok()?).ok()?;
    let (name, _) = chart.split_once('/')?;
    Some(list["repositories"].as_array()?.iter().find(|entry| entry["name"] == name)?["url"].as_str()?.to_owned())
}

/// Tells whether the Helm program is a script, or cannot be read. A script in Helm's place could choose another cluster
/// than the kubeconfig does.
pub fn is_script(helm: &Helm) -> bool {
    let mut start = [0; 2];
    fs::File::open(&helm.program).and_then(|mut file| file.read_exact(&mut start)).is_err() || start == *b"#!"
}

/// Returns the parts of the record that an upgrade's render depends on, as the YAML that the memory driver reads.
pub fn seed(deployed: &Release, line: &CommandLine) -> OrWhyNot<Arc<[u8]>> {
    require(deployed.is_deployed(), "the newest revision is not deployed")?;
    require(deployed.stored_as.is_some(), "the plugin could not read the record itself")?;
    require(deployed.namespace == deployed.stored_in, "the record is not in the release's namespace")?;
    let chart = deployed.chart.as_ref().ok_or("the record holds no chart")?;
    let record = json!([{
        "name": deployed.name,
        "namespace": deployed.namespace,
        "version": deployed.revision,
        "info": {"status": "deployed", "first_deployed": deployed.info.first_deployed},
        "config": deployed.values,
        "chart": {
            "metadata": {"name": chart.metadata.name, "version": chart.metadata.version},
            "values": line.is_on("reuse-values").then_some(&chart.values),
        },
        "apply_method": deployed.apply_method.map(|method| if method == ApplyMethod::ServerSide { "ssa" } else { "csa" }),
    }]);
    let mut has_negative_zero = false;
    walk("", &record, &mut |_, value| {
        has_negative_zero |= value.as_f64().is_some_and(|number| number == 0.0 && number.is_sign_negative())
    });
    require(!has_negative_zero, "the stored values would not survive Helm's YAML reader")?;
    Ok(emit::to_yaml(&record).into_bytes().into())
}

/// Succeeds if the finished render shows that Helm used the seed, and if Helm could decode every object.
pub fn accept(deployed: &Release, old: &Manifest, rendered: &Release, new: &Manifest, line: &CommandLine) -> OrWhyNot {
    let reuses_all = line.values(&VALUES_FLAGS).next().is_none() && !line.is_on("reset-values");
    let is_echo = rendered.revision == deployed.revision + 1 && (!reuses_all || rendered.values == deployed.values);
    require(is_echo, "Helm did not echo the revision and the values of the record")?;
    require(old.unreadable().chain(new.unreadable()).next().is_none(), "a document cannot be read")?;
    let deployed_texts: HashSet<_> = old.resources().into_iter().map(|object| &object.canonical).collect();
    let mut changed = new.resources().into_iter().filter(|object| !deployed_texts.contains(&object.canonical));
    require(changed.all(has_valid_metadata), "Helm may refuse the metadata of an object")
}

/// Tells whether Helm can decode the object's metadata, and can use its name in a request. It cannot if a label is a
/// number, for example.
fn has_valid_metadata(object: &Object) -> bool {
    let Ok(metadata) = ObjectMeta::deserialize(&object.tree()["metadata"]) else { return false };
    metadata.name.is_none_or(|name| !name.contains(['/', '%']) && name != "." && name != "..")
}

/// Returns the objects that Helm would try to create. To Helm, an object with another `apiVersion` is a new one too.
pub fn to_be_created<'a>(old: &Manifest, new: &'a Manifest) -> Vec<&'a Object> {
    let known: HashSet<_> = old.resources().into_iter().map(|object| (&object.id, &object.api_version)).collect();
    new.resources().into_iter().filter(|object| !known.contains(&(&object.id, &object.api_version))).collect()
}
