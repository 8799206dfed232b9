#!/usr/bin/env bash
# Usage: cache_key.sh FOLDER. Prints a key for what is finished in the lab's cache.
# Each entry is named by a digest of its inputs, so the key changes only when something was built.
set -euo pipefail
shopt -s nullglob
digest=$(for mark in "$1"/*/.finished; do basename "$(dirname "$mark")"; done | LC_ALL=C sort | sha256sum)
echo "mlconform-lab-$RUNNER_OS-$RUNNER_ARCH-${digest:0:16}"
