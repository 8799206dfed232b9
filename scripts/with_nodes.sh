#!/usr/bin/env bash
# Usage: with_nodes.sh TARGETS OUT COMMAND... Runs one of the Action's commands, as root if a target is the lab.
set -euo pipefail
targets=$1 out=$2
shift 2
grep -qx lab <<< "$targets" || exec "$@"
# Without root the harness then refuses to start a cluster, on which every case with a pod would skip.
export MLCONFORM_REQUIRE_NODES=true
if [ "$EUID" = 0 ] || ! sudo -n -E true 2> /dev/null; then exec "$@"; fi

cache=${MLCONFORM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/mlconform}
state=${MLCONFORM_STATE:-${XDG_STATE_HOME:-$HOME/.local/state}/mlconform}
folders=()
for folder in "$cache" "$state" "$out"; do
  # The harness reports a folder that it cannot make. mkdir's words would repeat the user's text unescaped.
  if mkdir -p -- "$folder" 2> /dev/null && [ -O "$folder" ]; then folders+=("$(realpath -- "$folder")"); fi
done
scratch=$(mktemp -d)
pid=$scratch/pid began=$scratch/began
touch "$began"

sudo -n -E env "PATH=$PATH" "HOME=$HOME" PYTHONDONTWRITEBYTECODE=1 sh -c 'echo $$ > "$0"; exec "$@"' "$pid" "$@" &
job=$!
# A cancelled job signals this process alone, and only root may signal the harness.
trap 'sudo -n sh -c "kill $(cat "$pid")" 2> /dev/null || true' INT TERM
while [ -e "/proc/$job" ]; do wait "$job" || true; done
code=0
wait "$job" || code=$?

# Later steps, the upload and the cache run as the job's user, who gets what this command wrote.
for folder in "${folders[@]}"; do
  sudo -n find "$folder" -xdev -user 0 -cnewer "$began" -exec chown -h "$(id -u):$(id -g)" {} + 2> /dev/null || true
done
rm -rf "$scratch"
exit "$code"
