#!/usr/bin/env bash
# tests/cloud/run.sh BUILD [PYTEST_ARGUMENT...]: the real rclone and gcloud against mocks.
# Both would look for a metadata server, so they run where there is no network but loopback.
set -euo pipefail
BUILD=$(readlink -f "$1")
export BUILD
cd "$(dirname "$0")/../.."
python=$(scripts/python_env.sh cloud)

tools=${XDG_CACHE_HOME:-$HOME/.cache}/trellis/gcloud
if ! command -v gcloud >/dev/null && [[ ! -x $tools/bin/gcloud ]] && command -v micromamba >/dev/null; then
    echo "Installing gcloud into $tools" >&2
    micromamba create --quiet --yes --prefix "$tools" --channel conda-forge google-cloud-sdk >&2
fi
export PATH=$PATH:$tools/bin

apart=(unshare --net)
((EUID == 0)) || apart+=(--map-root-user)
# shellcheck disable=SC2016
exec "${apart[@]}" bash -c 'ip link set lo up && exec "$@"' - "$python" -B -m pytest -q -rs -p no:cacheprovider tests/cloud "${@:2}"
