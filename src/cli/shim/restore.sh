#!/bin/sh
# Removes the `diff` shim of helm nochange, and brings back the plugin that it replaced.
# It is a script because Helm deletes the plugin's binary before it runs the uninstall hook.
# Each step is one rename, so it is safe to interrupt and to repeat.
set -eu
store=$1
plugins=${store%/*}

if grep -qs '+nochange' "$plugins/helm-diff/plugin.yaml"; then
  mkdir -p "$store"
  rm -rf "$store/discarded"
  mv "$plugins/helm-diff" "$store/discarded"
fi

if [ -e "$store/replaced" ] || [ -L "$store/replaced" ]; then
  origin=$(cat "$store/origin")
  case $origin in /*) ;; *) origin=$plugins/$origin ;; esac
  if [ -e "$origin" ] || [ -L "$origin" ] || grep -qsE "^name: *[\"']?diff[\"']?[[:space:]]*\$" "$plugins"/*/plugin.yaml; then
    echo "Another plugin named diff has been installed, so the one that was set aside stays in $store/replaced" >&2
    exit 1
  fi
  mv "$store/replaced" "$origin"
fi
rm -rf "$store"
