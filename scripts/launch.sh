#!/usr/bin/env bash
# What every launcher does: scripts/launch.sh PROCESS [ENV_NAME] [OPTION...]
# Activates the environment, builds, and hands over to `trellis launch`, which checks, records and
# starts the run. Set TRELLIS to a program to use that one and skip the build.
set -eo pipefail

export TRELLIS_PROCESS=$1
TRELLIS_CALLER=$(pwd -P)
export TRELLIS_CALLER
shift
trellis_root=$(dirname "$(dirname "$(readlink -f "$0")")")
trellis_arguments=("$@")

if [[ -n ${1-} && $1 != -* ]]; then
    for trellis_environment in "$1" "$trellis_root/$1"; do
        [[ -f $trellis_environment/bin/activate ]] || continue
        # shellcheck source=/dev/null
        source "$trellis_environment/bin/activate" || {
            echo "error: $trellis_environment/bin/activate failed" >&2
            exit 2
        }
        break
    done
fi

[[ -z ${TRELLIS-} ]] || TRELLIS=$(readlink -f "$TRELLIS")
cd "$trellis_root"
if [[ -z ${TRELLIS-} ]]; then
    mkdir -p build
    [[ -x build/trellis ]] || echo "Building..." >&2
    # Launches may come several at a time, and only one should build.
    flock --close build make >&2 || {
        echo "error: the build failed, so nothing was started" >&2
        exit 1
    }
    TRELLIS=build/trellis
fi
exec "$TRELLIS" launch "${trellis_arguments[@]}"
