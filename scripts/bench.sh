#!/usr/bin/env bash
# Prints the tables of docs/benchmarks.md. Keep the machine otherwise idle.
#
#   scripts/bench.sh charts FOLDER   verdicts; FOLDER holds charts NAME/, each with an optional NAME.values.yaml
#   scripts/bench.sh planted FOLDER  10,000 changes planted in the renders of those charts
#   scripts/bench.sh keep FOLDER     what `upgrade` and `pin` leave alone in those charts
#   scripts/bench.sh argocd FOLDER   what `pin --for argocd` makes stable in those charts
#   scripts/bench.sh series FOLDER   charts stepped through their versions; FOLDER holds NAME/01, NAME/02 and so on
#   scripts/bench.sh time FOLDER HELM_DIFF
#                                    the time of three jobs on those charts, beside the helm-diff binary HELM_DIFF
#   scripts/bench.sh helmfile HELM_DIFF
#                                    the same jobs under helmfile, over 20 releases
#   scripts/bench.sh contract HELM_DIFF
#                                    the output of every subcommand, format and flag, beside helm-diff's
#   scripts/bench.sh audit           time and memory of `history -A` over 10 and 100 releases
#   scripts/bench.sh growth          time and memory of `compare` and `check` as their input grows
#   scripts/bench.sh generated [COUNT] [FIRST_SEED]
#                                    outcomes for charts with a known truth; 2,000 from seed 0 by default
#
# HELMS="4" chooses the Helms; "3 4" by default.
set -euo pipefail
# shellcheck source=scripts/sandbox.sh
source "$(dirname "$0")/sandbox.sh"

bench() { cargo bench --quiet --locked --manifest-path "$root/Cargo.toml" --bench evidence -- "$@"; }

case ${1:-} in
  charts | planted | keep | argocd | series) set -- "$1" "$(cd "${2:?the folder of charts is missing}" && pwd)" ;;
  generated) set -- "$1" "${2:-2000}" "${3:-0}" ;;
  time) set -- "$1" "$(cd "${2:?the folder of charts is missing}" && pwd)" "$(realpath "${3:?the helm-diff binary is missing}")" ;;
  helmfile | contract) set -- "$1" "$(realpath "${2:?the helm-diff binary is missing}")" ;;
  audit | growth) ;;
  *) fail "there is no such benchmark; the first lines of scripts/bench.sh list them" ;;
esac

use_helmfile
enter_sandbox
for version in ${HELMS:-3 4}; do
  use_helm "$version"
  stop_cluster 0
  start_cluster
  printf '\n## Helm %s\n' "$(helm version --short)"
  NOCHANGE_SANDBOX=$sandbox bench "$@"
done
