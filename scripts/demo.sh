#!/usr/bin/env bash
# Shows the main job on a throwaway API server: a version bump is skipped, and a real change is applied
# without a new password or a restart.
#
#   scripts/demo.sh [3|4]    the Helm to use; 4 by default
set -euo pipefail
# shellcheck source=scripts/sandbox.sh
source "$(dirname "$0")/sandbox.sh"

step() { printf '\n# %s\n' "$1"; }

show() {
  echo "\$ $*"
  "$@" 2>&1
}

expect_revisions() {
  (($(helm history web | wc -l) == $1 + 1)) || fail "expected $1 revisions"
}

# The password's digest, and the ReplicaSets. Each new one of those is a restart.
deployed_state() {
  until [[ $(kubectl get deployment web -o 'go-template={{eq .metadata.generation (or .status.observedGeneration 0)}}') == true ]]; do
    ((SECONDS < deadline)) || fail "the controller did not see the Deployment"
    sleep 0.2
  done
  kubectl get secret web -o 'jsonpath={.data.SESSION_KEY}' | openssl sha256
  kubectl get replicasets -o name
}

use_helm "${1:-4}"
enter_sandbox
start_cluster
start_controllers
cd "$sandbox"
cp -R "$root/examples/web" web

step "Install the plugin and an example chart"
show helm plugin install "$root"
show helm install web ./web
deadline=$((SECONDS + 300))
installed=$(deployed_state)

step "Raise the chart's version, and nothing else"
sed 's/^version: .*/version: 1.0.1/' "$root/examples/web/Chart.yaml" >web/Chart.yaml
show helm nochange check web ./web
show helm nochange upgrade web ./web
expect_revisions 1

step "Add a replica. A plain upgrade would replace the password, and restart the pods"
show helm nochange check web ./web --set replicas=3 || (($? == 2))
show helm nochange upgrade web ./web --set replicas=3
expect_revisions 2

step "The password and the ReplicaSet are those of the install"
printf 'Before:\n%s\nAfter:\n%s\n' "$installed" "$(deployed_state)"
[[ $(deployed_state) == "$installed" ]] || fail "the password or the pods did not survive"

step "Look back"
show helm nochange history web
