#!/usr/bin/env bash
# Writes comment.md for a pull request, with a row for each release of the helmfile. It needs jq.
# It leaves the review in nochange.jsonl, for a deploy with HELM_NOCHANGE_REVIEWED.
# Its arguments go to helmfile. It fails if `helmfile diff` did, or if the upgrade of a release would stop.
set -euo pipefail
eval "$(helm nochange shim env)"
export HELM_NOCHANGE_REPORT=$PWD/nochange.jsonl
: >"$HELM_NOCHANGE_REPORT"

status=0
helmfile "$@" diff || status=$?

# Neither a release that helmfile deletes, nor one that it fails on by itself, ever reaches the plugin.
deleted=$(helmfile "$@" list --skip-charts --output json | jq -r '[.[] | select(.enabled and (.installed | not)) | .name] | join(", ")') ||
  deleted="unknown, since helmfile cannot list its releases"
notes=()
[[ -z $deleted ]] || notes+=(--note "Deleted if they are installed: $deleted")
((status == 0)) || notes+=(--note "helmfile diff failed, so releases may be missing from this comment")

helm nochange report "$HELM_NOCHANGE_REPORT" "${notes[@]}" --fail-on stop,error >comment.md
exit "$status"
