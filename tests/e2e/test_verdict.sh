#!/usr/bin/env bash
# trellis verdict
source tests/support/e2e.sh

job=outputs/verdict-enas-tiny
quick=(--num_epochs 1 --batch_size 16 --export_onnx false)
ran() { grep -c '^== [a-z0-9-]*$' <<<"$said"; }

test_rivals_get_the_same_budget_and_size() {
    ok trellis verdict "${quick[@]}" --seeds 4 --seed 7 --activation_regularization --hypothesis "it helps"
    says "The found cell against the random cell: "
    equal "$(ran)" 20
    holds $job/verdict.json '.groups | map(.name) == ["found cell", "random cell", "best random cell of 2", "LSTM"]
        and map(.runs | length) == [4, 8, 4, 4] and ([.[].runs[].steps] | unique | length) == 1
        and (.[0].runs | map(.seed)) == [7, 8, 9, 10] and (.[1].runs | map(.design) | unique | length) > 4
        and .[1].runs[0].parameters == .[0].runs[0].parameters
        and (.[3].runs[0].parameters / .[0].runs[0].parameters - 1 | fabs) < 0.1
        and .[2].runs[1].valid_ppl == (.[1].runs[2:4] | map(.valid_ppl) | min)
        and all(.[1:][]; .low <= .difference and .difference <= .high)'
    holds $job/seed8-found/summary.json ".given.cell == \"$(sha256sum <$job/seed8-search/best_dag.json | cut -d' ' -f1)\"
        and .metrics.test_ppl == $(jq '.groups[0].runs[1].test_ppl' $job/verdict.json)"
    for line in 'learning_rate: 0.01' 'input_dropout: 0.65' 'activation_penalty: 2' 'grad_clip: 0.25' 'seed: 9'; do
        has $job/seed9-lstm/config.yaml "$line"
    done
    fields='[paths | map(strings) | join(".")] | unique'
    holds $job/verdict.json "$(jq -c "$fields" "$PROJECT/tests/fixtures/format1/verdict.json") - ($fields) == []"
    has $job/verdict.md '| LSTM | 4 |'
    has $job/verdict.svg 'best random cell of 2'
    equal "$(grep -c '^## ' training_log.md) $(grep -c '^- Verdict: ' training_log.md)" "1 3"
    has training_log.md "it helps"
    ok trellis runs list
    says finished
}

test_a_clear_difference_is_called_and_few_seeds_are_not() {
    options=("${quick[@]}" --cell tanh --draws 1 --random.learning_rate 0 --lstm.num_epochs 6)
    ok trellis verdict "${options[@]}" --seeds 3
    holds $job/verdict.json '[.groups[1:][].verdict] | unique == ["too few runs to tell"]'
    says "budgets are not equal"
    ok trellis verdict "${options[@]}" --seeds 4
    equal "$(ran)" 3
    says "There was no search"
    holds $job/verdict.json '[.groups[1:][].verdict] == ["better", "worse"]'
}

test_a_killed_verdict_ends_like_a_whole_one() {
    options=("${quick[@]}" --seeds 2 --draws 1 --retrain.num_epochs 30)
    for signal in TERM:seed0-random1 KILL:seed1-found; do
        "$TRELLIS" verdict "${options[@]}" 2>log &
        eventually grep -q valid_ppl "$job/${signal#*:}/metrics.jsonl"
        kill "-${signal%:*}" $!
        exits $((128 + $(kill -l "${signal%:*}"))) wait $!
    done
    ok trellis verdict "${options[@]}"
    says "seed0-lstm: already done"
    ok trellis verdict "${options[@]}" --job-dir whole
    timeless='del(.. | .seconds?, .search_seconds?)'
    equal "$(jq -c "$timeless" $job/verdict.json)" "$(jq -c "$timeless" whole/verdict.json)"
}

test_a_rival_that_diverges_is_a_result() {
    options=("${quick[@]}" --seeds 1 --draws 1 --random.optimizer sgd --random.learning_rate 1e30 --random.grad_clip 0)
    ok trellis verdict "${options[@]}"
    holds $job/verdict.json '[.groups[].runs[].diverged] == [false, true, false]'
    has $job/verdict.svg "1 diverged"
    ok trellis verdict "${options[@]}"
    equal "$(ran)" 0
}

test_mistakes_are_found_before_the_search() {
    for mistake in '--lstm.layer 2' '--random.shared_hid x' '--retrain.num_epoch 1' '--gru.layers 1' '--seeds 0' '--mode single' '--model mlp --dataset demo'; do
        # shellcheck disable=SC2086
        exits 2 trellis verdict $mistake
    done
    says "no search to judge"
    rm data/tiny/test.txt
    exits 2 trellis verdict
    says "needs test data"
    check test ! -e outputs
}

run_tests
