//! This module describes the cluster that a report is about, so that the commands which the report prints act on that
//! cluster.

/// The cluster that the release is in, and how the plugin was started.
#[derive(Clone, Default)]
pub struct ClusterTarget {
    /// The name of the kubeconfig's context.
    pub context: Option<String>,
    /// The host of the API server.
    pub cluster: Option<String>,
    /// True if helmfile runs the plugin. Advice then gives a variable in place of a flag, so that both helmfile's diff
    /// and its upgrade get it.
    pub is_under_helmfile: bool,
}
