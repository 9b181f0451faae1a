name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.command }}
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/run lint
          - .ci/run quick
          # The wide matrices run every night, on request, and before a release.
          - ${{ (github.event_name == 'pull_request' || github.event_name == 'push' && github.ref_type == 'branch') && '.ci/run slow' || 'scripts/test-all --nightly' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    # The tests use Debian's packages, and make namespaces and mounts.
    container:
      image: rust:1.95-bookworm
      options: --privileged --volume /mnt:/scratch
    env:
      XDG_CACHE_HOME: /scratch/cache
    steps:
      - run: apt-get -qq update && apt-get -qq install --no-install-recommends npm zstd
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: |
            /usr/local/cargo/registry/cache
            /scratch/cache/sysroot-forge-tests/cache/v1/archives
            /scratch/cache/pip
          key: ${{ matrix.command }}-${{ hashFiles('Cargo.lock', 'sysroots/pins.toml', 'scripts/install-test-tools') }}
          restore-keys: ${{ matrix.command }}-
      - run: ${{ matrix.command }}

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: check
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95.0
      - run: scripts/release dist "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - run: tar -C dist --remove-files -czf dist/registry.tar.gz registry
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
