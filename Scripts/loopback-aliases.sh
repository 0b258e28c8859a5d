#!/usr/bin/env bash
# macOS answers only at 127.0.0.1. This adds the addresses that the tests and the demo use, until the next restart.
set -euo pipefail
for last in $(seq 2 254); do sudo ifconfig lo0 alias "127.0.0.$last" netmask 255.255.255.255; done
