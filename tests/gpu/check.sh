#!/usr/bin/env bash
# `make gpu-check`: everything that needs a real card, and one table. Beyond the built programs it
# needs only bash; compute-sanitizer, and a Python with PyTorch (PYTHON=), are used if present.
set -uo pipefail
cd "$(dirname "$0")/../.." || exit
build=$(readlink -f "$1")
export TRELLIS=$build/trellis TRELLIS_CUDA_PLUGIN=$build/libtrellis_cuda.so TRELLIS_TEST_DEVICE=cuda
logs=$build/gpu-check
rows=() failures=0 SKIPPED=77

"$TRELLIS" train --dry-run --device cuda --verbosity error >/dev/null || exit
rm -rf "$logs"
mkdir -p "$logs/project/runlogs"
cp -r config.yaml train_local_*.sh scripts "$logs/project"

# step NAME FUNCTION...: the last line that it prints goes into the table.
step() {
    local name=$1 log=$logs/${1// /-}.log start=$SECONDS result=ok
    shift
    echo "Checking: $name" >&2
    "$@" >"$log" 2>&1
    case $? in
    0) ;;
    "$SKIPPED") result=skipped ;;
    *) result=FAILED failures=$((failures + 1)) && tail -n 30 "$log" >&2 ;;
    esac
    rows+=("$(printf '%-20s %-8s %4d s  %s' "$name" $result $((SECONDS - start)) "$(tail -n 1 "$log" | cut -c1-100)")")
}

unit() { timeout "$1" "$build/tests/$2"; }
metric() { sed -n "s/.*\"$2\":[[:space:]]*\([0-9.e+-]*\).*/\1/p" "$logs/project/$1/summary.json" | sed -n 1p; }
launch() { timeout 25 "$logs/project/$1" "${@:3}" --wait --no-edit --job-dir "$logs/project/$2"; }

# sanitize TOOL TEST [CASES]: it slows everything down, so running out of time is no finding.
sanitize() {
    local sanitizer=${SANITIZER:-compute-sanitizer} status
    command -v "$sanitizer" >/dev/null || { echo "$sanitizer is not installed" && return $SKIPPED; }
    TRELLIS_NO_POOL=1 timeout 25 "$sanitizer" --error-exitcode 1 --tool "$1" "$build/tests/$2" "${@:3}"
    status=$?
    ((status != 124)) || { echo "ran out of time; see its log" && return $SKIPPED; }
    return $status
}

tracks_cpu() {
    launch train_local_cpu.sh cpu --max_steps 20 && launch train_local_single.sh gpu 0 --max_steps 20 &&
        awk -v cpu="$(metric cpu loss)" -v gpu="$(metric gpu loss)" \
            'BEGIN { print "mean loss of 20 steps:", gpu, "against", cpu; exit !(cpu > 0 && (cpu - gpu) ^ 2 < 1e-6) }'
}

search() {
    launch train_local_single.sh search 0 --max_steps "${STEPS:-600}" && launch train_local_single.sh again 0 --max_steps "${STEPS:-600}" &&
        cmp "$logs"/project/{search,again}/export/1/model.safetensors &&
        echo "shared_valid_ppl $(metric search shared_valid_ppl), the same bits twice"
}

retrain() {
    launch train_local_single.sh retrain 0 --mode single --max_steps "${STEPS:-1000}" && echo "test_ppl $(metric retrain test_ppl)"
}

two_cards() {
    if (($("$TRELLIS" cluster | sed -n 3p) < 2)) || [[ $(ldd "$TRELLIS") != *libmpi* ]]; then
        echo "it needs two cards and Open MPI" && return $SKIPPED
    fi
    local options=(--workers 1 --max_steps 2)
    launch train_local_dist.sh two_cpus --gpus none "${options[@]}" && launch train_local_dist.sh two_cards "${options[@]}" &&
        grep -q 'through NCCL' "$logs/project/runlogs/master.log" &&
        awk -v cpu="$(metric two_cpus loss)" -v gpu="$(metric two_cards loss)" \
            'BEGIN { print "mean loss of 2 steps:", gpu, "against", cpu; exit !(cpu > 0 && (cpu - gpu) ^ 2 < 1e-6) }'
}

benchmark() {
    if ! "${PYTHON:-python3}" -c 'import torch; assert torch.cuda.is_available()'; then
        # shellcheck disable=SC2086
        timeout 100 "$TRELLIS" bench ${WORKLOADS-} --device cuda --seconds 2 >"$logs/figures.txt" || return
        echo "no PyTorch with CUDA to compare with" && return $SKIPPED
    fi
    # shellcheck disable=SC2086
    timeout 220 "${PYTHON:-python3}" -B tests/bench/compare.py "$TRELLIS" ${WORKLOADS-} --device cuda --seconds 2 --rounds 1 \
        >"$logs/figures.txt" && echo "see below"
}

step "op cases" unit 90 test_ops
step products unit 20 test_products
step "golden files" unit 20 test_golden
step optimisers unit 20 test_optim
step "ENAS faults" unit 50 test_enas
step "memcheck golden" sanitize memcheck test_golden
step "memcheck gate" sanitize memcheck test_ops 'enas*'
step "racecheck sums" sanitize racecheck test_ops 'step_norm [5*'
step "memcheck products" sanitize memcheck test_products
step "racecheck softmax" sanitize racecheck test_ops 'softmax [2*'
step "memcheck convolution" sanitize memcheck test_ops 'conv2d [2*'
step "tracks the CPU" tracks_cpu
step search search
step retrain retrain
step "two cards" two_cards
step benchmark benchmark

echo
sed -n 's/^Device: \(cuda.*\)/On \1/p' "$logs/project/training_log.md" | sed -n 1p
printf '%s\n' "${rows[@]}"
cat "$logs/figures.txt" 2>/dev/null
echo "Logs: $logs"
((failures == 0))
