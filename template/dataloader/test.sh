#!/usr/bin/env bash
# my_loader on its sample; `make test ONLY=my_loader` runs this. CHANGE: add your own tests.
source tests/support/e2e.sh

sample=$PROJECT/dataloaders/my_loader/sample.txt
options=(--config "$PROJECT/dataloaders/my_loader/config.yaml" --dataset "$sample")

test_a_model_learns_from_it_and_predicts() {
    ok trellis train "${options[@]}" --job-dir job --log_step 5
    jq -s 'map(.loss // empty)' job/metrics.jsonl >losses.json
    holds losses.json '.[-1] < 0.8 * .[0]'
    ok trellis predict job --text "$(head -n 1 "$sample" | cut -d' ' -f2-)"
    says probability
}

test_a_bad_line_is_named() {
    { cat "$sample" && printf 'bad \xff\n'; } >bad.txt
    exits 2 trellis train "${options[@]}" --dataset bad.txt
    says "bad.txt:$(wc -l <bad.txt)"
}

run_tests
