#!/usr/bin/env bash
# Architecture search, on the models of tests/tools/searchable_trellis.c.
source tests/support/e2e.sh

export TRELLIS=$BUILD/tests/searchable_trellis
strategies=(darts enas evolution random)

use_stack() {
    printf '%s\n' 'model: stack' 'threads: 1' 'data_threads: 0' 'tensorboard: false' 'num_epochs: 3' 'search_candidates: 20' \
        'population: 8' 'controller_max_step: 4' 'controller_samples: 4' 'score_batches: 1' 'norm_batches: 2' >config.yaml
}

same_search() {
    check cmp "$1/architecture.json" "$2/architecture.json"
    check cmp "$1/candidates.csv" "$2/candidates.csv"
    same_weights "$1/export/1" "$2/export/1"
}

# column FILE NUMBER
column() { tail -n +2 "$1" | cut -d, -f"$2"; }

test_a_given_architecture_is_all_that_is_built_and_it_exports_and_resumes() {
    use_stack
    cp "$PROJECT/tests/fixtures/architecture/format1.json" a.json
    ok trellis train --architecture a.json --job-dir job
    holds job/summary.json '.parameters == 606 and .metrics.test_accuracy > 0.85'
    equal "$(jq -c .choices job/export/1/architecture.json)" "$(jq -c .choices a.json)"
    check test -s job/export/1/architecture.svg -a -s job/export/1/model.onnx
    rm a.json
    ok trellis predict job --text ++--
    says '"class":"same"'
    ok trellis train --job-dir job --num_epochs 4
    exits 2 trellis train --job-dir job --choices "$(sed -n 's/^choices: "\(.*\),2"/\1/p' job/config.yaml)"
    says 'these options shape the network'
    exits 2 trellis train --config job/config.yaml --max_flops 495
    says 'max_flops: with these options, the given architecture has 496 multiply-adds, over the limit of 495'
    exits 2 trellis train --model own --numbers '0 2 1'
    says 'numbers: with these options it takes 9 numbers, got 3'
    exits 1 trellis train --model unmarked --config /dev/null
    says 'needs .search = &nn_plain_search'
}

test_every_strategy_finds_a_hidden_layer_and_says_how_to_train_it() {
    use_stack
    for strategy in "${strategies[@]}"; do
        ok trellis train --strategy "$strategy" --job-dir "$strategy job" --num_epochs 8 --darts_lr 0.02
        holds "$strategy job/summary.json" '.metrics | keys | all(startswith("test_") | not)'
        ok eval "${said##*To train the network that was found: } --job-dir $strategy"
        holds "$strategy/summary.json" ".metrics.test_accuracy > 0.85 and .parameters == $(jq .parameters "$strategy job/architecture.json")"
    done
    for command in 'predict --text ++--' eval; do
        read -ra words <<<"$command"
        exits 2 trellis "${words[0]}" 'random job' "${words[@]:1}"
        says "a search's shared weights"
        says '--architecture JOB/architecture.json'
    done
    exits 2 trellis eval 'random job' --architecture 'random job/architecture.json'
    says 'running statistics are of no one network'
    exits 2 trellis train --strategy darts --asks
    says 'the model asks nn_chosen for one of layer0.input'
    ok trellis check --asks
}

test_a_search_says_when_it_cannot_tell_candidates_apart() {
    use_stack
    exits 2 trellis train --mistake unweighed --strategy darts
    says 'darts learns nothing of the choice skips'
    ok trellis train --mistake unasked
    says 'never asked what was chosen for skips,'
    ok trellis train --mistake unweighed --num_epochs 1
    [[ $said != *'never asked'* && $said != *'the cheapest'* ]] || fail "$said"
    ok trellis train --margin 0.7 --monitor f1 --score_batches 0
    says 'all 20 networks have the same valid_f1, so the cheapest'
    ok trellis train --strategy enas --max_steps 16
    says 'the controller was never trained'
    exits 1 trellis train --mistake misshapen
    says 'with layer0.input=0 layer0.kind='
}

test_a_rare_class_is_among_the_examples_that_score_a_network() {
    use_stack
    ok trellis train --job-dir job --margin 0.6 --monitor auc --eval_batch_size 4 --num_epochs 1 --search_candidates 4
    equal "$(column job/candidates.csv 1 | grep -c '^[01]')" 4
    says 'score_batches: raised to'
}

test_the_front_has_each_candidate_that_no_cheaper_one_beats() {
    use_stack
    ok trellis train --job-dir job
    equal "$(column job/candidates.csv 6- | sort -u | wc -l)" 20
    equal "$(tail -n +2 job/front.csv | cut -d, -f1,4)" \
        "$(column job/candidates.csv 1,4 | sort -t, -k2,2n -k1,1g | awk -F, 'NR == 1 || $1 < least { least = $1; print }')"
    has job/front.svg multiply-adds
    has job/report.html 'scores are with shared weights'
    has job/report.html "$(<job/front.svg)"
}

test_test_data_plays_no_part() {
    use_stack
    for strategy in darts enas; do
        ok trellis train --strategy $strategy --job-dir one-$strategy
        ok trellis train --strategy $strategy --job-dir other-$strategy --test_seed 1
        same_search one-$strategy other-$strategy
    done
}

test_budgets_are_met_however_tight_or_else_refused_before_training() {
    use_stack
    for strategy in "${strategies[@]}"; do
        ok trellis train --strategy "$strategy" --job-dir "$strategy" --max_parameters 300 --max_flops 120
        holds "$strategy/architecture.json" '.parameters <= 300 and .flops <= 120'
        check test "$(column "$strategy/candidates.csv" 4 | sort -n | tail -n 1)" -le 120
    done
    ok trellis train --job-dir random --max_parameters 58 # only networks that skip every layer
    says 'No training is left'
    holds random/architecture.json '.parameters == 58'
    exits 2 trellis train --max_parameters 57 --job-dir none
    says 'max_parameters: no network is within the budget; the cheapest has 58 parameters, over the limit of 57'
    check test ! -e none
    exits 2 trellis train --max_latency 1e-6
    says 'ms of latency, over the limit'
    ok trellis train --max_latency 1000 --job-dir timed --search_candidates 3
    holds timed/architecture.json '.latency > 0 and .latency <= 1000'
    has timed/front.svg 'latency in ms'
}

test_a_budget_alone_does_not_narrow_the_controller() {
    use_stack
    # The weights stay as they start, so the rewards say little.
    ok trellis train --strategy enas --job-dir job --max_flops 130 --num_epochs 1 --monitor accuracy --learning_rate 1e-9 \
        --train_batch_size 512 --controller_max_step 40 --controller_samples 20 --controller_lr 0.01 --log_step 10
    jq -s 'map(.entropy // empty)' job/metrics.jsonl >entropy.json
    holds entropy.json 'last > 0.7 * first'
}

test_costs_are_right_for_a_model_that_reads_its_tensors() {
    use_stack
    for reads in true false; do ok trellis train --job-dir $reads --reads $reads --max_steps 1 --search_candidates 4; done
    check cmp true/candidates.csv false/candidates.csv
}

test_a_tight_budget_is_met_in_a_space_too_large_to_go_through() {
    ok trellis train --model gated --threads 1 --max_parameters 10 --max_steps 1 --search_candidates 1 --job-dir job
    holds job/architecture.json '.parameters == 10'
    exits 2 trellis train --model gated --threads 1 --max_parameters 9
    says 'not all networks were tried, but none that was is within the budget; the cheapest has 10 parameters'
}

test_the_reward_is_the_monitored_metric_or_the_models_function() {
    use_stack
    for metric in auc accuracy size; do
        ok trellis train --job-dir $metric --monitor $metric --monitor_mode max --strategy enas --score_batches 0
        has $metric/candidates.csv "valid_$metric,reward"
        equal "$(column $metric/candidates.csv 1)" "$(column $metric/candidates.csv 2 | sort -gr)"
        holds $metric/summary.json ".metrics.valid_$metric - $(column $metric/candidates.csv 1 | head -n 1) | fabs < 1e-5"
    done
    # Its controller's penalty asks for every skip, and its costs have the layer that only a fixed network has.
    ok trellis train --model own --config /dev/null --threads 1 --job-dir own --controller_lr 0.1 --search_candidates 4
    holds own/architecture.json '.parameters == 58 + 72 and .choices.skips == [0, 1, 2]'
    holds own/summary.json '.metrics.reward > -1.5'
    ok trellis train --model own --config /dev/null --threads 1 --job-dir darts --strategy darts --darts_lr 0.02 --search_candidates 8
    equal "$(jq .parameters darts/architecture.json)" "$(column darts/candidates.csv 3 | sort -n | head -n 1)"
}

test_the_controller_and_the_logits_learn() {
    use_stack
    ok trellis train --strategy enas --job-dir enas --controller_max_step 60 --controller_lr 0.02 --controller_samples 10 \
        --shared_initial_step 200 --num_epochs 1 --log_step 16
    jq -s 'map(select(.reward))' enas/metrics.jsonl >updates.json
    holds updates.json 'last.reward > first.reward + 0.05 and last.entropy < first.entropy / 2'
    ok trellis train --strategy darts --job-dir darts --darts_lr 0.02 --num_epochs 8
    printf '%s\n' 000000000 "$(sed -n 's/^Found.*networks: //p' <<<"$said")" >list
    trellis score darts list 2>/dev/null | jq -s . >scores.json
    holds scores.json '.[1].log_probability > .[0].log_probability + 1'
}

test_a_list_gets_the_scores_that_the_search_gave() {
    use_stack
    ok trellis train --job-dir job --monitor auc
    column job/candidates.csv 6- | tr -d '"' | tac >list
    trellis score job list 2>/dev/null | jq -s . >scores.json
    holds scores.json "[map(.reward), [$(column job/candidates.csv 1 | tac | paste -sd,)]] | transpose | length == 20 and all(.[0] - .[1] | fabs < 1e-6)"
    printf '# numbers\n021021101\n\n0 2 1 0 2 1 1 0 1\n' >list
    trellis score job list --score_batches 0 2>/dev/null | jq -s . >scores.json
    holds scores.json 'length == 2 and .[0] == .[1] and .[0].parameters == 606 and .[0].flops == 496'
    echo 031021101 >>list
    exits 2 trellis score job list
    says 'list:5: number 2, for layer0.kind: expected 0 to 2, got "3"'
}

test_a_search_killed_at_random_or_while_selecting_ends_the_same() {
    use_stack
    RANDOM=1
    for strategy in "${strategies[@]}"; do
        options=(--strategy "$strategy" --num_epochs 1e6 --save_steps 3 --optimizer sgd --momentum 0.9)
        for _ in 1 2 3 4; do
            newest=$({ has_checkpoint "$strategy" || true; } | sort | tail -n 1)
            "$TRELLIS" train --job-dir "$strategy" "${options[@]}" 2>>kills.log &
            eventually saved_after "$strategy" "$newest"
            sleep "0.00$((RANDOM % 10))"
            kill -KILL $!
            exits 137 wait $!
        done
        steps=$((10#$(has_checkpoint "$strategy" | sort | tail -n 1 | tr -cd 0-9) + 25))
        SIGNAL_AT_BUILD='9 8' exits 137 trellis train --job-dir "$strategy" --max_steps $steps
        SIGNAL_AT_BUILD='15 14' exits 143 trellis train --job-dir "$strategy"
        says 'To resume, run again'
        check test ! -e "$strategy/architecture.json"
        ok trellis train --job-dir "$strategy"
        [[ $strategy != evolution ]] || says 'Going on from what scores.json has of 8 networks'
        ok trellis train --job-dir "whole-$strategy" "${options[@]}" --save_steps 0 --max_steps $steps
        same_search "$strategy" "whole-$strategy"
    done
    # Scores of other weights are not used.
    ok trellis train --job-dir random --max_steps $((steps + 1))
    [[ $said != *'Going on'* ]] || fail "$said"
}

saved_after() { [[ $(has_checkpoint "$1" | sort | tail -n 1) > $2 ]]; }

test_a_language_model_with_a_state_is_searched_too() {
    use_stack
    for strategy in darts enas random; do
        ok trellis train --model words --config config.yaml --dataset tiny --sequence_length 5 --batch_size 4 --eval_batch_size 4 \
            --max_steps 160 --learning_rate 0.03 --darts_lr 0.03 --strategy $strategy --job-dir $strategy
        holds $strategy/architecture.json '.choices.memory == "gru"'
        equal "$(column $strategy/candidates.csv 4 | sort -n | xargs | awk '{ print $2 - $1 }')" $((5 * 2 * 3 * 8 * 8))
    done
}

test_a_search_that_runs_out_of_time_still_selects() {
    use_stack
    ok trellis train --job-dir job --num_epochs 1e6 --max_time 0.01
    check cmp job/architecture.json job/export/1/architecture.json
}

test_the_pipeline_searches_retrains_and_exports() {
    use_stack
    ok scripts/pipeline.sh --job-dir job --max_flops 200
    equal "$(jq -c .choices job/export/1/architecture.json)" "$(jq -c .choices job/search/architecture.json)"
    ok trellis predict job --text +-++
    ok scripts/pipeline.sh --job-dir job --max_flops 200 --finalists 6
    says 'retrain: already done'
    ok scripts/pipeline.sh --job-dir given --model own --config /dev/null --threads 1 --numbers '0 2 1 0 2 1 1 0 1'
    check test ! -e given/search -a -s given/export/1/model.onnx
}

test_a_budget_is_for_the_network_as_it_will_be_retrained() {
    use_stack
    ok scripts/pipeline.sh --job-dir job --max_parameters 600 --retrain.widen 3 --num_epochs 2
    holds job/retrain/summary.json ".parameters > 58 and .parameters == $(jq .parameters job/search/architecture.json)"
    ok trellis train --job-dir alone --max_parameters 600 --final_options='--widen 3' --num_epochs 2
    check cmp alone/architecture.json job/search/architecture.json
    ok trellis train --config alone/config.yaml --architecture alone/architecture.json --dry-run
    says 'widen: 3'
    ok trellis train --config alone/config.yaml --architecture alone/architecture.json --dry-run --widen 2
    says 'widen: 2'
    ok scripts/pipeline.sh --job-dir final --max_parameters 600 --search.final_options='--widen 3' --num_epochs 2
    same_weights job/export/1 final/export/1
    has final/retrain/config.yaml 'max_parameters: 600'
    exits 2 scripts/pipeline.sh --job-dir both --final_options='--widen 3' --retrain.widen 4
    says '--retrain.widen: final_options'
    exits 2 trellis train --final_options='--num_epochs 3'
    says "final_options: --num_epochs is not among the model's own options"
}

test_the_printed_command_trains_what_the_pipeline_would() {
    options=(--model own --threads 1 --search_candidates 1 --controller_max_step 1 --controller_samples 1 --max_steps 20 --seed 1)
    ok scripts/pipeline.sh --job-dir job "${options[@]}"
    ok trellis train --job-dir search "${options[@]}"
    ok trellis train --job-dir search
    ok eval "${said##*To train the network that was found: } --job-dir alone"
    has alone/config.yaml 'num_epochs: 10'
    same_weights alone/export/1 job/export/1
    holds search/architecture.json ".parameters > 130 and .parameters == $(jq .parameters alone/summary.json)"
    check cmp search/architecture.json job/search/architecture.json
    # What the user has set stays, be it as the search's default or afterwards.
    ok trellis train --job-dir typed "${options[@]}" --widen 2
    sed -i 's/^num_epochs: 3/num_epochs: 7/' typed/config.yaml
    ok trellis train --config typed/config.yaml --architecture typed/architecture.json --dry-run
    says 'num_epochs: 7'
    says 'widen: 2'
}

test_the_verdict_is_against_random_networks_within_the_budget() {
    use_stack
    ok trellis verdict --job-dir job --seeds 2 --search.max_parameters 200 --monitor accuracy --export_onnx false
    says 'The found network against the random network'
    holds job/verdict.json '.metric == "test_accuracy" and .maximize and ([.groups[].runs[].parameters] | length == 8 and max <= 200)'
    holds job/verdict.json '.groups[2].runs[0].valid_accuracy == ([.groups[1].runs[0, 1].valid_accuracy] | max)'
}

test_the_verdicts_rivals_meet_a_latency_and_have_no_head_start() {
    use_stack
    options=(--job-dir job --seeds 1 --draws 6 --is_slow --search.max_latency 4 --max_steps 1 --search_candidates 1 --export_onnx false)
    ok trellis verdict "${options[@]}"
    holds job/verdict.json '[.groups[].runs[].design] | length == 8 and all(contains("layer0.kind=large") | not)'
    ok trellis verdict "${options[@]}"
    equal "$(grep -c 'already done' <<<"$said")" 8
    for source in seed0-search seed0-found; do
        exits 2 trellis verdict --init_from job/$source
        says 'init_from: its weights suit some networks better than others'
    done
}

test_the_tuner_evolves_the_same_choices() {
    use_stack
    ok trellis tune --algorithm evolution --max-trial-count 6 --job-dir job --max_flops 200 --num_epochs 1
    ok trellis tune --job-dir job --max-trial-count 7
    jq -s . job/[1-7]/export/1/architecture.json >all.json
    holds all.json 'unique | length == 7 and all(.choices | map(select(. == "large")) == [])'
    has job/trials.csv choice.layer2.kind,choice.skips.0
    ok trellis predict job --text +-++
    exits 2 trellis tune --algorithm evolution --architecture job/export/1/architecture.json
    says 'nothing to tune'
    # The budget is for the network with the trial's own options.
    echo 'trainingInput: {hyperparameters: {params: [{parameterName: widen, type: INTEGER, minValue: 3, maxValue: 4}]}}' >tuning.yaml
    ok trellis tune --algorithm evolution --hptuning tuning.yaml --max-trial-count 4 --job-dir wide --max_flops 300 --max_steps 1
    jq -s . wide/[1-4]/summary.json >all.json
    holds all.json 'length == 4 and all(.status == "finished")'
}

test_several_ranks_search_together() {
    needs_mpi
    use_stack
    for strategy in darts enas evolution; do
        options=(--strategy "$strategy" --optimizer sgd --num_epochs 2 --monitor auc --max_flops 600)
        ok ./train_local_dist.sh --gpus none --no-edit --workers 1 --wait --job-dir "$strategy" "${options[@]}"
        holds "$strategy/architecture.json" '.flops <= 600'
        [[ $strategy != enas ]] || continue # each rank draws networks of its own
        ok trellis train --job-dir "one-$strategy" "${options[@]}"
        check cmp "$strategy/architecture.json" "one-$strategy/architecture.json"
    done
}

run_tests
