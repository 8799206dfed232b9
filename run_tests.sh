#!/usr/bin/env bash
# Prepares .venv with the development tools, then runs the harness's own tests. Arguments go to pytest.
# Each of the WORKERS has a lab of its own.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
scripts/venv.sh requirements-dev.lock
exec .venv/bin/pytest -n "${WORKERS:-3}" --dist loadgroup --no-loadscope-reorder "$@"
