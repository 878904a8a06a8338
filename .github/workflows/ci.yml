name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.part }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        # Those of `.ci/run --list`, but for `data`, which needs data sets.
        part: [test, lint, docs, sanitize, interop, portable, sanitize-jobs, integration]
    container:
      image: debian:12
      # The tests make network namespaces and need an init to reap detached runs, and MPI shares memory.
      options: --privileged --init --shm-size 1g
    steps:
      - name: Install git and make
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the upgrade test starts from the released commit
          persist-credentials: false
      - name: Run
        run: |
          git config --system --add safe.directory '*'
          .ci/run ${{ matrix.part }}
