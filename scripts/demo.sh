#!/usr/bin/env bash
# `make run`: the pipeline on built-in data, and for text a sample of what it learnt.
set -euo pipefail
cd "$(dirname "$0")/.."
export TRELLIS=${TRELLIS:-build/trellis}
job=outputs/demo
options=(--dataset demo --log_step 1e9)
! grep -qs '^model: *enas\b' config.yaml || options+=(--retrain.num_epochs 10)
scripts/pipeline.sh "${options[@]}" --job-dir $job --hypothesis "A first run, on synthetic data"

number() { sed -n "s/.*\"$1\":[[:space:]]*\([0-9.e+]*\).*/\1/p" | sed -n 1p; }
perplexity=$(number test_ppl <$job/summary.json)
if [[ -n $perplexity ]]; then
    echo "== a sample"
    "$TRELLIS" predict $job --verbosity warn --plain --words 30 --temperature 0.5 --text "the brave pilots"
    LC_ALL=C printf '\nTest perplexity on the synthetic demo text: %.2f (a bigram model: %.2f)\n' "$perplexity" \
        "$("$TRELLIS" baseline --dataset demo --verbosity warn | number bigram_test_ppl)"
fi
[[ ! -e $job/search/best_dag.svg ]] || echo "The cell: $job/search/best_dag.svg"
echo "To try it in a browser: build/trellis serve $job"
echo "Next, real data: README.md and docs/tutorial.md"
