#!/usr/bin/env bash
# Usage: venv.sh LOCK_FILE. Finds a Python that is new enough, and has it prepare .venv.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
candidates=("$here/../.venv/bin/python" "${PYTHON:-python3}" python3.14 python3.13 python3.12 python3.11)
for python in "${candidates[@]}"; do
  if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    exec "$python" "$here/prepare_venv.py" "$1"
  fi
done
echo "mlconform needs Python 3.11 or later. Install it, or name it in PYTHON." >&2
exit 2
