#!/usr/bin/env bash
# Search, retrain, test, export and optionally serve: scripts/pipeline.sh [--serve] [OPTION...]
# Run again, it skips what is done. Set TRELLIS to a program to use that one and skip the build.
set -euo pipefail
TRELLIS_CALLER=$(pwd -P)
export TRELLIS_CALLER
[[ -z ${TRELLIS-} ]] || TRELLIS=$(readlink -f "$TRELLIS")
cd "$(dirname "$(readlink -f "$0")")/.."
if [[ -z ${TRELLIS-} ]]; then
    goal=build/trellis
    ! grep -qsiE '\b(cuda|gpu|num_gpu)\b' - <(sed 's/#.*//' config.yaml) <<<"$*" || goal=all
    scripts/build.sh $goal
    TRELLIS=build/trellis
fi
exec "$TRELLIS" pipeline "$@"
