#!/usr/bin/env bash
# Stopping, killing, damage and resuming.
source tests/support/e2e.sh

newest_export() { echo "$1/$(jq -r .export "$1/summary.json")"; }
has_logged() { grep -q "\"$2\"" "$1/metrics.jsonl"; }

same_run() {
    same_weights "$1/export/1" "$2/export/1"
    check cmp "$1/best_dag.json" "$2/best_dag.json"
    check cmp "$1/metrics.jsonl" "$2/metrics.jsonl"
}

# stop_when JOB METRIC SIGNAL STATUS OPTION...: signals a run once it has logged the metric.
stop_when() {
    local job=$1 metric=$2 signal=$3 status=$4
    shift 4
    "$TRELLIS" train --job-dir "$job" "$@" 2>stop.log &
    eventually has_logged "$job" "$metric"
    kill "-$signal" $!
    exits "$status" wait $!
    holds "$job/summary.json" '.status == "stopped" and .step == .checkpoint_step'
}

# The phase that is to be interrupted never ends, so the signal cannot miss it. The runs are then
# compared a few steps later.
check_resume() {
    local metric=$1 signal=$2 status=$3 steps
    shift 3
    stop_when broken "$metric" "$signal" "$status" --log_step 3 "$@"
    check test -s broken/best_dag.json
    steps=$(($(jq .step broken/summary.json) + 40))
    ok trellis train --job-dir broken --max_steps $steps
    says Resuming
    ok trellis train --job-dir whole --log_step 3 "$@" --max_steps $steps
    same_run whole broken
}

test_a_search_resumes_exactly_in_the_weight_phase() { check_resume loss TERM 143 --shared_max_step 1e8; }
test_a_search_resumes_exactly_in_the_controller_phase() { check_resume reward INT 130 --controller_max_step 1e8; }
test_a_retrain_resumes_exactly() {
    check_resume valid_ppl TERM 143 --mode single --dag_path cell.json --num_epochs 1e7 --optimizer sgd --momentum 0.9
}

# Every step is saved, so many of the kills land in a save.
check_kills() {
    local kills=0 in_save=0 steps
    RANDOM=1
    while ((kills < 50)); do
        newest=$({ has_checkpoint broken || true; } | sort | tail -n 1)
        "$TRELLIS" train --job-dir broken --num_epochs 1e6 --save_steps 1 --log_step 4 "$@" 2>>kills.log &
        # Some die while starting, and the rest once they are under way.
        ((kills % 5 == 0)) || eventually saved_after "$newest"
        sleep "0.0$((RANDOM % 3))$((RANDOM % 10))"
        kill -KILL $!
        exits 137 wait $!
        kills=$((kills + 1))
        ! compgen -G 'broken/checkpoints/*.partial' >/dev/null || in_save=$((in_save + 1))
    done
    lacks kills.log warning
    steps=$(($(jq -s 'map(.step) | max' broken/metrics.jsonl) + 30))
    ok trellis train --job-dir broken --max_steps $steps
    ok trellis train --job-dir whole --num_epochs 1e6 --log_step 4 --max_steps $steps "$@"
    same_run whole broken
    check test $in_save -gt 0
    check test -z "$(find broken -name '*.partial')"
    note "$kills kills, $in_save of them during a save, over $steps steps"
}

saved_after() { [[ $(find broken/checkpoints -name 'step-*.safetensors' | sort | tail -n 1) > $1 ]]; }

test_a_search_survives_fifty_kills() { check_kills; }
test_an_averaged_retrain_survives_fifty_kills() { check_kills --mode single --dag_path cell.json --average_decay 0.9 --average_after 1; }

check_damage() {
    ok trellis train --job-dir whole --num_epochs 4 --export_weights last
    ok ./train_local_cpu.sh --wait --job-dir broken --num_epochs 3 --save_epoch 1 --export_weights last
    "$@" broken/checkpoints/step-0000000030.safetensors
    ok ./train_local_cpu.sh --wait --job-dir broken --num_epochs 4
    says "Resuming from broken/checkpoints/step-0000000020"
    same_weights whole/export/1 "$(newest_export broken)"
    check grep -q 'Warning: .*step-0000000030.*trying the checkpoint before' training_log.md
}

flip_bit() {
    local byte
    byte=$(od -An -tu1 -j 20000 -N1 "$1")
    # shellcheck disable=SC2059
    printf "\\$(printf %o $((byte ^ 4)))" | dd of="$1" bs=1 seek=20000 conv=notrunc status=none
}

test_a_truncated_checkpoint_is_passed_over() { check_damage truncate -s -100; }
test_a_flipped_bit_is_noticed() { check_damage flip_bit; }

test_with_no_whole_checkpoint_nothing_is_overwritten() {
    ok trellis train --job-dir j
    truncate -s 50 j/checkpoints/step-*
    before=$(find j -type f -exec cksum {} + | sort)
    exits 2 trellis train --job-dir j
    says "every checkpoint is damaged"
    equal "$(find j -type f -exec cksum {} + | sort)" "$before"
}

test_another_network_or_other_data_is_refused_by_name() {
    ok trellis train --job-dir j --mode single --dag_path cell.json
    cp j/config.yaml before.yaml
    exits 2 trellis train --job-dir j --shared_hid 9 --shared_embed 9
    says "shared_hid 8 -> 9"
    exits 2 trellis train --job-dir j --batch_size 5
    says "train_batch_size 4 -> 5"
    exits 2 trellis train --job-dir j --dataset demo
    says "have both changed"
    cp -r data/tiny data/wider
    echo "novel novel" >>data/wider/train.txt
    exits 2 trellis train --job-dir j --dataset wider
    says "another vocabulary"
    sed s/ReLU/tanh/ cell.json >other.json
    exits 2 trellis train --job-dir j --dag_path other.json
    says 'cell "tanh ReLU(0) sigmoid(0)" -> "tanh tanh(0) sigmoid(0)"'
    check cmp before.yaml j/config.yaml
    rm cell.json
    ok trellis train --job-dir j --num_epochs 3
}

test_a_run_outlives_its_load_path_its_summary_and_a_move_of_the_project() {
    ok trellis train --job-dir search
    ok trellis train --job-dir j --mode single --load_path search
    rm -r search logs
    : >j/summary.json
    mv "$PWD" ../moved
    cd ../moved || return
    ok trellis train --job-dir j --num_epochs 3
    says "Resuming from j/checkpoints/step-0000000012"
    rm j/summary.json
    ok trellis train --job-dir j --num_epochs 1
    says "No training is left"
    holds j/summary.json '.step == 18 and .total_steps == 18'
}

test_a_typo_in_the_jobs_own_config_is_reported() {
    ok trellis train --job-dir j
    sed -i 's/^learning_rate/lerning_rate/' j/config.yaml
    exits 2 trellis train --job-dir j
    says "did you mean learning_rate?"
}

test_a_best_on_other_validation_data_does_not_count() {
    ok trellis train --job-dir j --mode single --dag_path cell.json
    echo "w0 w0 w0 new w0 w0 w0 w0" >hard.txt
    ok trellis train --job-dir j --num_epochs 3 --eval_files hard.txt
    says "validation data has changed"
    holds j/summary.json ".metrics.valid_loss == $(trellis eval j 2>/dev/null | jq -e .valid_loss)"
}

test_an_unreadable_checkpoint_is_not_called_damaged() {
    ok trellis train --job-dir j
    ln -sf /nowhere j/checkpoints/step-0000000020.safetensors
    exits 1 trellis train --job-dir j
    says "cannot read"
    check test -L j/checkpoints/step-0000000020.safetensors
}

test_an_unscored_cell_does_not_displace_a_found_one() {
    ok trellis train --job-dir found
    stop_when mistake loss TERM 143 --shared_max_step 1e8 --num_blocks 5
    check cmp found/best_dag.json logs/best_dag.json
    ok trellis train --architecture mistake/architecture.json --max_steps 1 --job-dir retrain
    check cmp mistake/best_dag.json retrain/best_dag.json
}

# Stored by the first release. Never regenerate it: a new format gets a new folder.
test_what_format_1_stored_still_opens() {
    cp -r "$PROJECT"/tests/fixtures/format1/. .
    for job in search retrain averaged; do
        trellis eval jobs/$job >scores.json 2>/dev/null
        loss='(.valid_loss // .shared_valid_loss)'
        holds scores.json "$loss - $(jq ".metrics | $loss" jobs/$job/summary.json) | fabs < 1e-4"
        ok trellis train --job-dir jobs/$job --num_epochs 2
        says Resuming
        holds jobs/$job/summary.json ".metrics | $loss - $(jq .$job resumed_losses.json) | fabs < 1e-3"
    done
    ok trellis predict jobs/retrain/export/1 --text w1
    trellis predict jobs/pipeline --text 2,Bree --plain >price.json
    holds price.json '. - 23.6762 | fabs < 1e-3'
    ok trellis runs show jobs/pipeline
    says "Stage export"
    ok trellis train --config jobs/search/config.yaml --mode single --dag_path jobs/search/best_dag.json
    equal "$(grep -c '^## ' training_log.md) $(grep -c '^- Status: finished' training_log.md)" "2 4"
    exits 1 diff "$PROJECT/tests/fixtures/format1/training_log.md" training_log.md
    empty "$(grep '^<' <<<"$said")"
}

test_a_second_process_on_a_job_is_refused() {
    "$TRELLIS" train --job-dir j --num_epochs 1e6 2>/dev/null &
    eventually has_logged j shared_valid_ppl
    exits 2 trellis train --job-dir j
    says "process $!"
    exits 2 ./train_local_cpu.sh --job-dir j
    kill $!
    exits 143 wait $!
    ok trellis eval j
}

test_max_time_still_exports_and_writes_the_cell() {
    ok trellis train --job-dir j --shared_max_step 1e8 --max_time 0.2
    holds j/summary.json '.status == "finished" and .reason == "reached max_time" and .metrics.shared_valid_ppl > 1'
    check test -s j/export/1/model.safetensors -a -s j/best_dag.json
}

test_a_nan_loss_fails_the_run_and_the_notebook_says_so() {
    ok ./train_local_cpu.sh --wait --job-dir j --mode single --dag_path cell.json --optimizer sgd
    exits 1 ./train_local_cpu.sh --wait --job-dir j --num_epochs 50 --learning_rate 1e38 --grad_clip 0
    check grep -q 'Status: failed: .*NaN or infinite' training_log.md
    has training_log.md "last checkpoint at step 12"
    ok trellis train --job-dir j --num_epochs 3 --learning_rate 0.01
}

test_a_write_that_fails_damages_nothing() {
    ok trellis train --job-dir whole --shared_hid 64 --shared_embed 64 --num_epochs 4
    ok ./train_local_cpu.sh --wait --job-dir j --shared_hid 64 --shared_embed 64
    exits 1 bash -c 'ulimit -f 200; ./train_local_cpu.sh --wait --job-dir j --num_epochs 4'
    check grep -q 'Status: failed: cannot write j/checkpoints/step-.*File too large' training_log.md
    check test -z "$(find j -name '*.partial')"
    ok trellis train --job-dir j
    same_weights whole/export/1 "$(newest_export j)"
}

# In a mount namespace of its own, with the job on a small tmpfs that fills up.
test_a_full_disk_is_a_clear_failure() {
    mkdir disk
    unshare -rm mount -t tmpfs none disk 2>/dev/null || skip "this user cannot mount a tmpfs"
    ok unshare -rm bash -c 'mount -t tmpfs -o size=1m none disk
        ./train_local_cpu.sh --wait --job-dir disk/j --num_epochs 999 --save_epoch 1 --max_save_num 999
        echo "exit status $?"; cp -r disk/j saved'
    says "exit status 1"
    holds saved/summary.json '.status == "failed" and .checkpoint_step > 0'
    check grep -q 'Status: failed: .*No space left on device' training_log.md
    ok trellis train --job-dir saved --max_steps "$(($(jq .step saved/summary.json) + 5))"
    [[ $said != *warning* ]] || fail "a checkpoint was damaged: $said"
}

run_tests
