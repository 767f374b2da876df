#!/usr/bin/env bash
# The step of action.yml: installs a copy of the plugin, and the shim if SHIM is true.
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

HELM_NOCHANGE_DOWNLOAD_URL=$DOWNLOAD_URL sh "$root/install-binary.sh"

# A runner that outlives its jobs may have the plugin from an earlier one.
helm plugin uninstall nochange >/dev/null 2>&1 || true
# `helm plugin install` would link to the action's folder, which such a runner deletes between jobs.
plugins=$(helm env HELM_PLUGINS)
copy=${plugins%%:*}/nochange
rm -rf "$copy"
mkdir -p "$copy/bin"
cp "$root"/{plugin.yaml,completion.yaml,install-binary.sh} "$copy"
cp -P "$root"/bin/helm-nochange{,-wrapper} "$copy/bin"
if [[ $SHIM == true ]]; then
  helm nochange shim install --replace
fi
echo "$copy/bin" >>"$GITHUB_PATH"
echo "wrapper=$copy/bin/helm-nochange-wrapper" >>"$GITHUB_OUTPUT"
