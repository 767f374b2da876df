#!/bin/sh
exec helm-nochange post-render --release web --namespace "$NOCHANGE_NAMESPACE" \
  --kubeconfig "$NOCHANGE_KUBECONFIG" --kube-context "$NOCHANGE_CONTEXT" --rules "$(dirname "$0")/nochange.yaml"
