# Every pull request has to pass what a change needs to land.
name: ci

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - name: Install Rust
        run: rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt && rustup default 1.95.0
      # Some tests mount the files of a pod in a user namespace.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # The scripts fetch their tools with the conda that the runner's image has.
      - run: .ci/run
