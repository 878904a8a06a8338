#!/usr/bin/env bash
# scripts/build.sh GOAL, for the launchers. They may come several at a time, and only one should build.
cd "$(dirname "$0")/.." && mkdir -p build || exit
[[ -x build/trellis ]] || echo "Building..." >&2
flock --close build make --silent "$1" >&2 || {
    echo "error: the build failed, so nothing was started" >&2
    exit 1
}
