name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: golang:1.26-bookworm
      # The lab boots hosts in namespaces of its own.
      options: --privileged
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The upgrade test builds the last release from its commit.
          fetch-depth: 0
      - name: Let git and Go use the checkout, which another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/fleetmon-ci
            ~/.cache/go-build
            /go/pkg/mod
          key: ci-${{ hashFiles('**/go.sum', '.ci/install.sh') }}
          restore-keys: ci-
      - run: .ci/run
