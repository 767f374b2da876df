name: nochange
version: "0.3.0"
usage: skip the upgrades that would change nothing
description: Tells real Helm upgrades from spurious ones, skips the spurious, and explains the churn.
command: "$HELM_PLUGIN_DIR/bin/helm-nochange"
hooks:
  install: 'sh "$HELM_PLUGIN_DIR/install-binary.sh"'
  update: 'sh "$HELM_PLUGIN_DIR/install-binary.sh"'
  delete: 'store="${HELM_PLUGIN_DIR%/*}/.nochange-shim"; [ ! -f "$store/restore.sh" ] || sh "$store/restore.sh" "$store"'
