# Builds once, then tests the same files on each kind of hardware. See docs/testing.md.
name: lanes

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  build:
    # A fork's code must not run on our own machines. The other jobs need this one.
    if: ${{ !github.event.pull_request.head.repo.fork }}
    runs-on: [self-hosted, cpu]
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: make artefacts
      - uses: actions/upload-artifact@v4
        with:
          name: candidate
          path: dist/
          retention-days: 3
          if-no-files-found: error

  checks:
    needs: build
    runs-on: [self-hosted, cpu]
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: make lint test-examples test-source-installs test-aarch64

  lane:
    needs: build
    name: ${{ matrix.lane }} on ${{ matrix.runner }}
    runs-on: [self-hosted, "${{ matrix.runner }}"]
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { lane: cpu, runner: cpu }
          - { lane: wheel, runner: cpu }
          - { lane: gpu, runner: gpu-pre-ampere }
          - { lane: gpu, runner: gpu-ampere-or-later }
          - { lane: sanitize, runner: gpu-ampere-or-later }
          - { lane: mgpu, runner: multi-gpu }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: candidate
          path: dist/
      - run: ci/lane ${{ matrix.lane }} --jobs 4
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: reports-${{ matrix.lane }}-${{ matrix.runner }}
          path: build/reports/

  keep:
    needs: [checks, lane]
    runs-on: [self-hosted, cpu]
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: candidate
          path: ${{ runner.temp }}/tested/
      - uses: actions/upload-artifact@v4
        with:
          name: tested-wheel
          path: ${{ runner.temp }}/tested/*.whl
          if-no-files-found: error
