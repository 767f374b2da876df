#!/bin/sh
exec helm-nochange post-render --release web --namespace "$NOCHANGE_NAMESPACE" --rules "$(dirname "$0")/../terraform/nochange.yaml"
