#!/usr/bin/env bash
# Starts a background run on one GPU: ./train_local_single.sh GPU_ID [ENV_NAME] [OPTION...]
case ${1-} in
-h | --help) set -- 0 "$@" ;;
'' | *[!0-9]*)
    echo "usage: $0 GPU_ID [ENV_NAME] [OPTION...], where GPU_ID is a number such as 0" >&2
    exit 2
    ;;
esac
exec "$(dirname "$(readlink -f "$0")")/scripts/launch.sh" "$((10#$1))" "${@:2}"
