#!/usr/bin/env bash
# A distributed run under Slurm, with a process for each task. From the project's folder, after `make`:
#   sbatch --nodes 2 --ntasks-per-node 4 --gpus-per-node 4 scripts/slurm.sbatch [OPTION...]
# With --ps N, the last N tasks are parameter servers. A job that is requeued resumes.
#SBATCH --job-name=trellis
#SBATCH --output=runlogs/slurm-%j.log
#SBATCH --open-mode=append
#SBATCH --signal=B:TERM@120
set -euo pipefail
cd "$SLURM_SUBMIT_DIR"

servers=0 previous=
for argument; do
    [[ $previous != --ps ]] || servers=$argument
    [[ $argument != --ps=* ]] || servers=${argument#*=}
    previous=$argument
done
[[ $servers =~ ^[0-9]+$ ]] || servers=0 # the launcher will say what is wrong
workers=$((${SLURM_NTASKS:-$SLURM_JOB_NUM_NODES} - 1 - 10#$servers))

exec ./train_local_dist.sh --job-dir "outputs/slurm-$SLURM_JOB_ID" --workers $((workers < 0 ? 0 : workers)) \
    "$@" --wait --no-edit
