# A tag vX.Y.Z becomes a release with a plugin archive for each platform.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  archive:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      CARGO_BUILD_TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the plugin's version
        run: |
          grep -qxF "version: \"${GITHUB_REF_NAME#v}\"" plugin.yaml
      - name: Install the C compiler for musl
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools
      - name: Install Rust
        run: rustup toolchain install 1.95.0 --profile minimal --target "$CARGO_BUILD_TARGET" && rustup default 1.95.0
      - name: Build the archive, and try it
        run: |
          tar -xzf "$(scripts/package.sh)" -C "$RUNNER_TEMP"
          sh "$RUNNER_TEMP/nochange/install-binary.sh"
          "$RUNNER_TEMP/nochange/bin/helm-nochange" compare examples/old.yaml examples/new.yaml
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*.tgz

  publish:
    needs: archive
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
          path: dist
      - name: Write the checksums, and sign if a key is configured
        env:
          NOCHANGE_SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
          NOCHANGE_SIGNING_PASSPHRASE: ${{ secrets.SIGNING_PASSPHRASE }}
        run: scripts/seal.sh dist
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes dist/*
