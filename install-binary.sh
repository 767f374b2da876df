#!/bin/sh
# Helm's install and update hook: uses the bundled binary, or else builds one with cargo.
set -eu
cd "$(dirname "$0")"

binary=bin/helm-nochange
# Marks a binary that this script built, which an update has to build again.
built=bin/.built

fail() {
  echo "helm nochange: $1" >&2
  echo "helm nochange: the plugin does not work as it is; remove it with: helm plugin uninstall nochange" >&2
  exit 1
}

if [ ! -f "$binary" ] || [ -f "$built" ]; then
  [ -f Cargo.toml ] || fail "this copy holds neither a binary nor the source"
  command -v cargo >/dev/null || fail "no binary is bundled, and cargo is not on PATH: install Rust 1.95 or later, or use a plugin archive"
  echo "helm nochange: building with cargo, which takes a few minutes" >&2
  target=${CARGO_TARGET_DIR:-target}
  cargo build --release --locked --quiet --target-dir "$target" || fail "cargo could not build it"
  mkdir -p bin
  : >"$built"
  # A rename, because the old binary may be running.
  cp "$target/release/helm-nochange" "$binary.new"
  mv -f "$binary.new" "$binary"
fi

[ -x "$binary" ] || chmod +x "$binary"
"$binary" --version >/dev/null || fail "$binary does not run on this machine"
[ -L "$binary-wrapper" ] || ln -sf helm-nochange "$binary-wrapper"
