#!/usr/bin/env bash
# Submits the run, or with --hptuning FILE a tuning job, to Vertex AI:
#   ./train_cloud.sh [ENV_NAME] [--dry-run] [OPTION...]
exec "$(dirname "$(readlink -f "$0")")/scripts/launch.sh" cloud "$@"
