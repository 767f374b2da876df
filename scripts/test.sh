#!/usr/bin/env bash
# Runs all tests: those that need Rust alone, then the end-to-end ones on each Helm against a real API server.
#
#   scripts/test.sh [FILTER...]     only the tests whose names hold a FILTER, and only the tools that those need
#   HELMS="3.14 4" scripts/test.sh  the Helms to use; "3 4" by default
set -euo pipefail
# shellcheck source=scripts/sandbox.sh
source "$(dirname "$0")/sandbox.sh"
cd "$root"

cargo test --locked -- "$@"

# The files that hold the chosen end-to-end tests. With none, nothing has to be fetched or started.
listed=$(cargo test --quiet --locked --test e2e -- --list "$@")
files=$(sed -n 's|^\([a-z_0-9]*\)::.*: test$|tests/e2e/\1.rs|p' <<<"$listed" | sort -u)
[[ -n $files ]] || exit 0

# named PATTERN: succeeds if one of those files names a tool in this way. A test whose tool is missing fails.
named() { [[ -n $(xargs grep -lsE "$1" <<<"$files") ]]; }

if named 'helmfile|jq '; then use_helmfile; fi
if named 'kustomize|LABELLER|jsonPatches'; then use_kustomize; fi
if named 'flux (install|debug)'; then use_flux; fi
if named 'tofu|ansible'; then use_embedders; fi
if named 'Registry::start'; then use_registry; fi
if named 'NOCHANGE_HELM_4_1_1'; then use_faulty_helm; fi
if named 'gpg'; then use_tools signing gnupg; fi
enter_sandbox
start_cluster
if named 'with.controllers'; then start_cluster_with_controllers; fi

# Most of the time goes to starts of Helm, which collect garbage less often so. Tests also wait, so more run than there are cores.
export GOGC=400 RUST_TEST_THREADS=${RUST_TEST_THREADS:-$(($(getconf _NPROCESSORS_ONLN) + 1))}
for version in ${HELMS:-3 4}; do
  use_helm "$version"
  echo "End to end, with Helm $(helm version --short)"
  NOCHANGE_SANDBOX=$sandbox cargo test --locked --test e2e -- "$@"
done
