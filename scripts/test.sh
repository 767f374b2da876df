#!/usr/bin/env bash
# Runs all tests: those that need Rust alone, then the end-to-end ones on each Helm against a real API server.
#
#   scripts/test.sh [FILTER...]     only the tests whose names hold a FILTER
#   HELMS="3.14 4" scripts/test.sh  the Helms to use; "3 4" by default
set -euo pipefail
# shellcheck source=scripts/sandbox.sh
source "$(dirname "$0")/sandbox.sh"
cd "$root"

cargo test --locked -- "$@"

use_helmfile
use_embedders
use_faulty_helm
use_tools signing gnupg
enter_sandbox
# Most of the time goes to starts of Helm, which collect garbage less often so. Tests also wait, so more run than there are cores.
export GOGC=400 RUST_TEST_THREADS=${RUST_TEST_THREADS:-$(($(getconf _NPROCESSORS_ONLN) + 1))}
start_test_clusters
for version in ${HELMS:-3 4}; do
  use_helm "$version"
  echo "End to end, with Helm $(helm version --short)"
  NOCHANGE_SANDBOX=$sandbox cargo test --locked --test e2e -- "$@"
done
