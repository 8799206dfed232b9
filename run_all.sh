#!/usr/bin/env bash
# Prepares .venv on first use, then runs cases: ./run_all.sh C12
set -euo pipefail
root=$(dirname "${BASH_SOURCE[0]}")
"$root/scripts/venv.sh" requirements.lock
exec "$root/.venv/bin/mlconform" run "$@"
