#!/usr/bin/env bash
# Starts a background run on the CPU: ./train_local_cpu.sh [ENV_NAME] [OPTION...]
exec "$(dirname "$(readlink -f "$0")")/scripts/launch.sh" cpu "$@"
