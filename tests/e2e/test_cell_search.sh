#!/usr/bin/env bash
# The recurrent cell under the framework's search: its strategies, budgets and architectures.
source tests/support/e2e.sh

strategies=(enas evolution random)
cell_of() { jq -r '.cells[0].nodes' "$1/top_cells.json"; }

test_each_strategy_resumes_exactly_and_leaves_both_kinds_of_file() {
    for strategy in "${strategies[@]}"; do
        options=(--strategy "$strategy" --population 2 --derive_num_sample 5 --num_epochs 3 --shared_num_sample 2)
        ok trellis train "${options[@]}" --job-dir "$strategy"
        ok trellis train "${options[@]}" --job-dir "parts-$strategy" --max_steps 14
        ok trellis train --job-dir "parts-$strategy" --max_steps 0
        same_weights "$strategy/export/1" "parts-$strategy/export/2"
        for file in architecture.json candidates.csv front.csv best_dag.json best_dag.svg top_cells.json; do
            check cmp "$strategy/$file" "parts-$strategy/$file"
        done
        holds "$strategy/summary.json" '.metrics | .shared_valid_ppl > 1 and .diverged_cells == 0'
    done
    exits 2 trellis train --strategy darts --job-dir darts
    says 'the mean of its leaves'
    check test ! -e darts
}

test_every_way_to_give_the_cell_trains_the_same_network() {
    ok trellis train --job-dir search --num_blocks 5
    ok eval "${said##*To train the network that was found: } --job-dir first"
    has first/config.yaml 'mode: single'
    check cmp first/export/1/cell.json search/best_dag.json
    choices=$(sed -n '2s/.*,//p' search/candidates.csv)
    for way in "--dag_path=search/best_dag.json" "--cell=$(cell_of search)" "--choices=$choices" "--architecture=search/architecture.json"; do
        rm -rf job
        ok trellis train --mode single "$way" --job-dir job
        same_weights first/export/1 job/export/1
    done
    # A stored run's cell yields to any of them, also to one with an activation that a search may not choose.
    ok trellis train --config first/config.yaml --cell 'tanh ReLU(0)' --shared_rnn_activations tanh --max_flops 1e6 --dry-run
    says 'cell: "tanh ReLU(0)"'
    ok trellis train --config first/config.yaml --choices activation0=sigmoid --dry-run
    says 'cell: sigmoid'
    ok scripts/pipeline.sh --architecture search/architecture.json --job-dir given
    check test ! -e given/search
    same_weights first/export/1 given/export/1
}

test_score_gives_the_ranking_again_and_a_budget_holds() {
    ok trellis train --job-dir job --max_latency 1000 --shared_rnn_activations tanh tanh ReLU
    holds job/architecture.json '.latency > 0 and .latency <= 1000'
    tail -n +2 job/candidates.csv | cut -d, -f6 >list
    trellis score job list 2>/dev/null | jq -s . >scores.json
    holds scores.json "[map(.valid_ppl), $(jq -c '.cells | map(.shared_ppl)' job/top_cells.json)] | transpose | all(.[0] / .[1] - 1 | fabs < 1e-6)"
    exits 2 trellis train --job-dir job --max_flops $(($(jq .flops job/architecture.json) - 1))
    says 'max_flops: no network is within the budget'
}

test_any_model_may_select_in_every_epoch_and_set_its_length() {
    TRELLIS=$BUILD/tests/searchable_trellis
    options=(--config /dev/null --model stack --threads 1 --num_epochs 3 --shared_max_step 5 --shared_initial_step 2)
    ok trellis train "${options[@]}" --select_every_epoch --search_candidates 4 --score_batches 0 --job-dir job
    holds job/summary.json ".step == 17 and (.best.value - $(sed -n '2s/,.*//p' job/candidates.csv) | fabs) < 1e-5"
    ok trellis train --config job/config.yaml --architecture job/architecture.json --job-dir fixed
    holds fixed/summary.json '.step == 17'
    holds job/architecture.json '.parameters > 58'
    ok trellis train --job-dir job --max_parameters 58
    holds job/architecture.json '.parameters == 58'
    holds job/summary.json '.best.value == .metrics.valid_loss'
}

# Each epoch shows one network, which here is over the budget and better than the result.
test_the_best_value_of_a_search_is_its_winners() {
    TRELLIS=$BUILD/tests/searchable_trellis
    printf '%s\n' 'model: stack' 'threads: 1' 'num_epochs: 2' 'max_parameters: 58' 'search_candidates: 2' >config.yaml
    echo 'studySpec: {measurementSelectionType: BEST_MEASUREMENT, metrics: [{metricId: valid_loss, goal: MINIMIZE}],
        parameters: [{parameterId: learning_rate, discreteValueSpec: {values: [0.01]}}]}' >study.yaml
    ok trellis tune --hptuning study.yaml --job-dir job
    winner=$(jq .metrics.valid_loss job/1/summary.json)
    check jq -se "map(.valid_loss | numbers) | min < $winner" job/1/metrics.jsonl
    holds job/summary.json ".best.value == $winner"
    holds job/1/summary.json ".best.value == $winner and .best.step == .step"
}

test_a_saved_search_gives_no_number_under_another_name() {
    ok trellis train --job-dir job
    exits 2 trellis eval job --architecture job/architecture.json
    says "holds a search's shared weights"
    exits 2 trellis predict job --mode single --text w1
    ok trellis eval job --cell 'tanh tanh(0) tanh(1)'
    says 'cell: a search does not use it'
    exits 2 trellis train --job-dir job --controller_hid 16
    says 'controller_hid 8 -> 16: these options shape the network'
}

test_derive_says_how_to_retrain_from_scratch() {
    ok trellis train --job-dir job
    ok trellis train --mode derive --load_path job --job-dir derived
    ok eval "${said##*To train the network that was found: } --job-dir first"
    ok trellis train --mode single --dag_path derived/best_dag.json --job-dir second
    same_weights first/export/1 second/export/1
}

test_the_ranking_has_a_cell_once_and_ties_are_by_perplexity() {
    ok trellis train --job-dir job --num_blocks 1 --shared_rnn_activations tanh tanh ReLU --derive_num_sample 30 --reward_c 0
    check test "${said/have the same/}" = "$said"
    holds job/top_cells.json '.cells | map(.nodes) | sort == ["ReLU", "tanh"]'
}

test_a_signal_does_not_wait_for_all_candidates_to_be_drawn() {
    exits 143 timeout --preserve-status -k 30 1 "$TRELLIS" train --job-dir job --num_blocks 12 --derive_num_sample 100000
}

test_the_verdicts_random_cells_are_of_the_space_that_was_searched() {
    ok trellis verdict --seeds 1 --num_epochs 1 --batch_size 16 --export_onnx false --search.shared_rnn_activations sigmoid --job-dir job
    holds job/verdict.json '.groups[1].runs | length == 2 and all(.design | test("tanh|ReLU|identity") | not)'
}

test_the_tuner_evolves_cells() {
    ok trellis tune --algorithm evolution --max-trial-count 3 --job-dir job --num_epochs 1
    equal "$(cat job/[1-3]/config.yaml | grep '^cell: ' | sort -u | wc -l)" 3
    ok trellis predict job --text w1
}

test_ranks_find_the_cell_that_one_process_finds() {
    needs_mpi
    for strategy in evolution random; do # test_distributed.sh has the controller's
        options=(--strategy "$strategy" --population 2 --derive_num_sample 5 --optimizer sgd
            --shared_dropout 0 --shared_dropouti 0 --shared_dropoute 0 --shared_wdrop 0)
        ok ./train_local_dist.sh --gpus none --no-edit --workers 1 --wait --job-dir "$strategy" "${options[@]}"
        ok trellis train --job-dir "one-$strategy" "${options[@]}"
        check cmp "$strategy/architecture.json" "one-$strategy/architecture.json"
        close_weights "$strategy/export/1" "one-$strategy/export/1" 1e-4
    done
}

# The first release stopped this one with cells in its queue, after what stayed its best epoch.
test_a_search_of_format_1_goes_on_from_inside_an_epoch() {
    cp -r "$PROJECT"/tests/fixtures/format1/{data,paused/*} .
    ok trellis train --job-dir job --max_steps 0 --verbosity info
    says 'Going back to the best weights, of epoch 2'
    check cmp job/best_dag.json unpaused/best_dag.json
    for job in job unpaused; do
        jq -s 'map(select(.step > 22) | .loss, .reward, .entropy, .shared_valid_loss | numbers)' $job/metrics.jsonl
    done | jq -s transpose >pairs.json
    holds pairs.json 'length == 7 and all(.[0] - .[1] | fabs < 1e-3)'
    equal "$(jq -c '.cells | map(.nodes)' job/top_cells.json)" "$(jq -c '.cells | map(.nodes)' unpaused/top_cells.json)"
}

run_tests
