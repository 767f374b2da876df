#!/usr/bin/env bash
# Shows the main job on a throwaway API server: a version bump is skipped, a real change is applied.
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

use_helm "${1:-4}"
enter_sandbox
start_cluster
cd "$sandbox"
cp -R "$root/examples/web" web

step "Install the plugin and an example chart"
show helm plugin install "$root"
show helm install web ./web

step "Raise the chart's version, and nothing else"
sed 's/^version: .*/version: 1.0.1/' "$root/examples/web/Chart.yaml" >web/Chart.yaml
show helm nochange check web ./web
show helm nochange upgrade web ./web
expect_revisions 1

step "Change the image"
show helm nochange check web ./web --set image.tag=2.5.0 || (($? == 2))
show helm nochange upgrade web ./web --set image.tag=2.5.0
expect_revisions 2

step "Look back"
show helm nochange history web
