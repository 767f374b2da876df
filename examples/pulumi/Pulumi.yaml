# Set NOCHANGE_NAMESPACE, NOCHANGE_KUBECONFIG and NOCHANGE_CONTEXT to what the provider uses, and then run:
#   pulumi up --config chart="$(./copy-chart.sh ../web)" --config namespace="$NOCHANGE_NAMESPACE"
name: web
runtime: yaml
config:
  chart:
    type: string
  namespace:
    type: string
resources:
  web:
    type: kubernetes:helm.sh/v3:Release
    properties:
      name: web
      namespace: ${namespace}
      chart: ${chart}
      # A script that moves is an upgrade too, so this path is a relative one.
      postrender: ./post-render.sh
