#!/bin/sh
# Builds a plugin archive with the binary inside, which installs with no Rust. Prints its path.
#
#   scripts/package.sh [FOLDER]    where to put it; dist by default
#
# CARGO_BUILD_TARGET chooses another platform than this machine's. NOCHANGE_BINARY names a binary that is built already.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:-$root/dist}"
destination=$(cd "${1:-$root/dist}" && pwd)
cd "$root"

target=${CARGO_BUILD_TARGET:-$(rustc -vV | sed -n 's/^host: //p')}
version=$(sed -n 's/^version: "\(.*\)"/\1/p' plugin.yaml)
archive=$destination/nochange-$version-$target.tgz
[ -n "${NOCHANGE_BINARY:-}" ] || cargo build --release --locked --quiet
binary=${NOCHANGE_BINARY:-${CARGO_TARGET_DIR:-target}/${CARGO_BUILD_TARGET:-}/release/helm-nochange}

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$stage/nochange/bin"
cp plugin.yaml completion.yaml install-binary.sh LICENSE README.md CHANGELOG.md "$stage/nochange"
cp "$binary" "$stage/nochange/bin/helm-nochange"
COPYFILE_DISABLE=1 tar -czf "$archive" -C "$stage" nochange
echo "$archive"
