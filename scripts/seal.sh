#!/usr/bin/env bash
# Writes SHA256SUMS for the plugin archives in FOLDER. With an OpenPGP private key in NOCHANGE_SIGNING_KEY, and its
# passphrase in NOCHANGE_SIGNING_PASSPHRASE, it also writes the provenance files that Helm 4 verifies, and the public key.
#
#   scripts/seal.sh FOLDER
set -euo pipefail
cd "${1:?the folder of archives is missing}"
sha256sum -- *.tgz >SHA256SUMS
if [[ -z ${NOCHANGE_SIGNING_KEY:-} ]]; then
  echo "No signing key is configured, so the archives are not signed" >&2
  exit
fi

GNUPGHOME=$(mktemp -d)
export GNUPGHOME
trap 'gpgconf --kill all; rm -rf "$GNUPGHOME"' EXIT
gpg --batch --quiet --import <<<"$NOCHANGE_SIGNING_KEY"
gpg --export >signing-key.gpg
# `helm plugin package` gives every platform's archive the same name, and a signature holds the name.
while read -r digest archive; do
  {
    tar -xzOf "$archive" nochange/plugin.yaml
    printf '\n...\nfiles:\n  %s: sha256:%s\n' "$archive" "$digest"
  } | gpg --batch --quiet --pinentry-mode loopback --passphrase-fd 3 --digest-algo SHA512 --clearsign \
    >"$archive.prov" 3<<<"${NOCHANGE_SIGNING_PASSPHRASE:-}"
done <SHA256SUMS
