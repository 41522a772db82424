name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    # Debian, as root, so that .ci/run can install its Chromium.
    container: python:${{ matrix.python }}-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run
