#!/usr/bin/env bash
# Starts a distributed run in the background:
#   ./train_local_dist.sh [ENV_NAME] [--workers N] [--ps N] [--gpus LIST] [--hostfile FILE] [OPTION...]
exec "$(dirname "$(readlink -f "$0")")/scripts/launch.sh" master "$@"
