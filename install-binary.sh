#!/bin/sh
# Helm's install and update hook. It uses a bundled binary, or else downloads the release's, or else builds one.
set -eu
cd "$(dirname "$0")"

binary=bin/helm-nochange
# Marks a binary that this script put there, which an update has to replace.
ours=bin/.built
# Helm runs `git clean` before this hook on an update, so a copy of the binary waits where that does not reach.
spare=.git/helm-nochange
version=$(sed -n 's/^version: "\(.*\)".*/\1/p' plugin.yaml)

say() { echo "helm nochange: $1" >&2; }

fail() {
  say "$1"
  if [ -f "$binary" ] && [ -f "$ours" ]; then
    say "the binary that was installed before is unchanged"
  else
    say "the plugin does not work as it is; remove it with: helm plugin uninstall nochange"
  fi
  exit 1
}

has() { command -v "$1" >/dev/null; }

# The targets whose archives run here, the best first.
targets() {
  case $(uname -m) in
    x86_64 | amd64) processor=x86_64 ;;
    aarch64 | arm64) processor=aarch64 ;;
    *) return ;;
  esac
  case $(uname -s) in
    Linux) echo "$processor-unknown-linux-musl $processor-unknown-linux-gnu" ;;
    Darwin) echo "$processor-apple-darwin" ;;
  esac
}

# The folder of this version's files, where the forge of the git remote publishes them.
release_folder() {
  [ -e .git ] && git config --get remote.origin.url | sed -En '
    s#^ssh://([^@/]*@)?([^:/]+)(:[0-9]+)?/#https://\2/#
    s#^[^@/]+@([^:/]+):/?#https://\1/#
    s#^(https?://.*[^/])/*$#\1#
    s#\.git$##
    \#^https?://#s#$#/releases/download/v'"$version"'#p'
}

differs_from_release() {
  [ -e .git ] || return 1
  release=$(git rev-parse --quiet --verify "refs/tags/v$version" || echo HEAD)
  ! git diff --quiet "$release" -- src Cargo.toml Cargo.lock
}

fetch() {
  if has curl; then
    curl --fail --silent --location --connect-timeout 20 --speed-time 60 --speed-limit 1 --output "$2" "$1"
  else
    wget -q -T 60 -O "$2" "$1"
  fi
}

# Leaves the checked binary in $work, or the reason why there is no such download in $missing.
download() {
  folder=${HELM_NOCHANGE_DOWNLOAD_URL:-$(release_folder || true)}
  folder=${folder%/}
  shown=$(echo "$folder" | sed 's#//[^/]*@#//#')
  missing="no release is built for $(uname -s) on $(uname -m)"
  [ -n "$(targets)" ] || return 0
  missing="neither a git remote nor HELM_NOCHANGE_DOWNLOAD_URL says where the releases are"
  [ -n "$folder" ] || return 0
  missing="neither curl nor wget is on PATH"
  has curl || has wget || return 0
  missing="$shown/SHA256SUMS cannot be fetched"
  fetch "$folder/SHA256SUMS" "$work/sums" || return 0

  for target in $(targets); do
    archive=nochange-$version-$target.tgz
    expected=$(tr -d '\r' <"$work/sums" | sed -n "s/.*\([0-9a-f]\{64\}\) [ *]$archive\$/\1/p")
    [ -z "$expected" ] || break
  done
  missing="$shown/SHA256SUMS lists no archive of version $version for $(uname -s) on $(uname -m)"
  [ -n "$expected" ] || return 0
  say "downloading $shown/$archive"
  missing="$shown/$archive cannot be fetched"
  # Whatever has arrived is checked, so that a download which breaks off is an error.
  fetch "$folder/$archive" "$work/archive" || [ -s "$work/archive" ] || return 0

  found=$(if has sha256sum; then sha256sum; else shasum -a 256; fi <"$work/archive")
  [ "${found%% *}" = "$expected" ] || fail "$archive does not match its checksum in SHA256SUMS: it is cut or altered"
  tar -xzOf "$work/archive" "nochange/$binary" >"$work/binary" || fail "$archive holds no binary"
  missing=
}

build() {
  [ -f Cargo.toml ] || fail "$1, and this copy holds neither a binary nor the source"
  has cargo || fail "$1, and cargo is not on PATH to build the plugin: install Rust 1.95 or later, or use a plugin archive"
  say "$1; building with cargo, which takes a few minutes"
  built=${CARGO_TARGET_DIR:-target}
  cargo build --release --locked --quiet --target-dir "$built" || fail "cargo could not build it"
  cp "$built/release/helm-nochange" "$work/binary"
}

link_wrapper() { [ -L "$binary-wrapper" ] || ln -sf helm-nochange "$binary-wrapper"; }

if [ ! -f "$binary" ] && [ -f "$spare" ]; then
  mkdir -p bin
  : >"$ours"
  cp "$spare" "$binary"
  link_wrapper
fi

if [ ! -f "$binary" ] || [ -f "$ours" ]; then
  work=bin/.new.$$
  mkdir -p "$work"
  trap 'rm -rf "$work"' EXIT
  trap 'exit 130' INT TERM HUP
  if differs_from_release && has cargo; then
    build "this checkout differs from the release $version"
  else
    download
    if [ -n "$missing" ]; then
      build "$missing"
    elif differs_from_release; then
      say "this checkout differs from the release $version; with no cargo on PATH, it gets the release's binary"
    fi
  fi
  mv "$work/binary" "$work/helm-nochange"
  chmod +x "$work/helm-nochange"
  "$work/helm-nochange" --version >/dev/null || fail "the new binary does not run on this machine"
  : >"$ours"
  # A rename, because the old binary may be running.
  mv -f "$work/helm-nochange" "$binary"
  [ ! -d .git ] || cp "$binary" "$spare"
fi

[ -x "$binary" ] || chmod +x "$binary"
"$binary" --version >/dev/null || fail "$binary does not run on this machine"
link_wrapper
