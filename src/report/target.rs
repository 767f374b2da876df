//! Where the release is, for the commands that a report prints.

/// Where the release is: the kubeconfig's context, and the host of the API server.
#[derive(Clone, Default)]
pub struct ClusterTarget {
    pub context: Option<String>,
    pub cluster: Option<String>,
    /// Whether helmfile runs the plugin. Advice then gives a variable in place of a flag, so that both steps get it.
    pub is_under_helmfile: bool,
}
