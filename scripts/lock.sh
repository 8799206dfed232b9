#!/usr/bin/env bash
# Rewrites both lock files from pyproject.toml. It needs uv.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
options=(--quiet --universal --python-version 3.11 --no-annotate --custom-compile-command scripts/lock.sh)
uv pip compile "${options[@]}" pyproject.toml -o requirements.lock "$@"
uv pip compile "${options[@]}" pyproject.toml --extra dev -c requirements.lock -o requirements-dev.lock "$@"
