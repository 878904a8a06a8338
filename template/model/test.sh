#!/usr/bin/env bash
# my_model on built-in data; `make test ONLY=my_model` runs this. CHANGE: add your own tests.
source tests/support/e2e.sh

options=(--config "$PROJECT/models/my_model/config.yaml" --dataset demo)

test_its_shapes_and_gradients_are_right() {
    ok trellis check "${options[@]}"
}

test_it_learns_evaluates_and_predicts() {
    ok trellis train "${options[@]}" --job-dir job --max_steps 100 --log_step 10
    jq -s 'map(.loss // empty)' job/metrics.jsonl >losses.json
    holds losses.json '.[-1] < 0.8 * .[0]'
    ok trellis eval job
    says valid_loss
    predicts job "${options[@]}"
}

run_tests
