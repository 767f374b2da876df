#!/usr/bin/env bash
# The step of action.yml: installs the plugin from the action's own folder, and the shim if SHIM is true.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

fail() {
  echo "::error::$1"
  exit 1
}
command -v helm >/dev/null || fail "helm nochange needs Helm on PATH: install that in an earlier step"
[[ $SHIM == true || $SHIM == false ]] || fail "the input shim takes true or false"

# The action's folder is no git checkout, so it has no remote that says where its releases are.
if [[ -z $DOWNLOAD_URL && -n $ACTION_REPOSITORY ]]; then
  version=$(sed -n 's/^version: "\(.*\)"/\1/p' "$root/plugin.yaml")
  DOWNLOAD_URL=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/v$version
fi

# A runner that outlives its jobs may have the plugin from an earlier one.
helm plugin uninstall nochange >/dev/null 2>&1 || true
HELM_NOCHANGE_DOWNLOAD_URL=$DOWNLOAD_URL helm plugin install "$root"
if [[ $SHIM == true ]]; then
  helm nochange shim install --replace
fi
echo "$root/bin" >>"$GITHUB_PATH"
echo "wrapper=$root/bin/helm-nochange-wrapper" >>"$GITHUB_OUTPUT"
