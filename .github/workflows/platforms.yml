# The systems that .ci/run can only compile for or emulate.
name: Platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  macos:
    runs-on: macos-26
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Select the newest Xcode, since the tests need Swift 6.3
        run: sudo xcode-select --switch "$(printf '%s\n' /Applications/Xcode_26*.app | sort -V | tail -n 1)"
      - run: Scripts/loopback-aliases.sh
      - run: make demo
      - run: make test

  linux-arm64:
    runs-on: ubuntu-24.04-arm
    container: swift:6.3-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes make
      - run: make demo
      - run: make test
