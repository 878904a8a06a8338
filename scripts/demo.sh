#!/usr/bin/env bash
# `make run`: search for a cell, retrain it and predict, on the built-in text.
set -euo pipefail
cd "$(dirname "$0")/.."
trellis=${TRELLIS:-build/trellis}
mkdir -p outputs
job=$(mktemp -d -u "outputs/demo-$(date +%Y%m%d_%H_%M_%S)-XXX")
if ! grep -qs '^model: *enas\b' config.yaml; then # a project with a model of its own
    "$trellis" train --dataset demo --job-dir "$job"
    echo "Next, your own data: docs/tutorial.md"
    exit
fi
options=(--model enas --dataset demo --log_step 1e9)

echo "== 1/3  Searching for a recurrent cell"
"$trellis" train "${options[@]}" --mode train --job-dir "$job-search"

echo $'\n== 2/3  Retraining that cell from scratch'
"$trellis" train "${options[@]}" --mode single --dag_path "$job-search/best_dag.json" \
    --num_epochs 10 --job-dir "$job-retrain"

echo $'\n== 3/3  Continuing a text'
"$trellis" predict "$job-retrain" --verbosity warn --plain --words 30 --temperature 0.5 \
    --text "the brave pilots"

number() { sed -n "s/.*\"$1\":[[:space:]]*\([0-9.e+]*\).*/\1/p" | sed -n 1p; }
LC_ALL=C printf '\nTest perplexity on the synthetic demo text: %.2f (a bigram model: %.2f)\n' \
    "$(number test_ppl <"$job-retrain/summary.json")" \
    "$("$trellis" baseline "${options[@]}" --verbosity warn | number bigram_test_ppl)"
echo "The cell: $job-search/best_dag.svg"
echo "Next, real text: scripts/get_data.sh ptb && ./train_local_cpu.sh --dataset ptb"
