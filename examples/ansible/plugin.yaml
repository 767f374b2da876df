# Helm 4 runs only plugins as post-renderers. Install this folder with `helm plugin install`, and give its name.
apiVersion: v1
name: web-post-renderer
version: 1.0.0
type: postrenderer/v1
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: ${HELM_PLUGIN_DIR}/post-render.sh
