#!/usr/bin/env bash
# ./train_local_cpu.sh, the notebook, and `trellis runs`.
source tests/support/e2e.sh

FOREVER=(--num_epochs 1e6)
job_named() { basename "$(echo runlogs/"$1"-enas_*)"; }
entry_of() { awk -v name="## $1" '/^## /{ inside = $0 == name } inside' training_log.md; }
no_pid_files() { [[ -z $(find runlogs -name '*.pid') ]]; }

test_a_launch_runs_detached_and_stops_as_it_says() {
    ok ./train_local_cpu.sh myenv "${FOREVER[@]}" --hypothesis "wider is better"
    job=$(job_named myenv) pid=$(<runlogs/cpu.pid)
    says "Launched $job"
    says "tail -f runlogs/$job/cpu.log"
    equal "$(<"runlogs/$job/cpu.pid")" "$pid"
    check test "$(ps -o sid= -p "$pid")" != "$(ps -o sid= -p $$)"
    eventually grep -q shared_valid_ppl runlogs/cpu.log
    equal "$(sed -n 2,7p training_log.md)" "
---
## $job
Learning Rate: 0.01
Epochs: 1000000
Batch Size (train/eval): 4/ 64"
    equal "$(tail -n 3 training_log.md)" $'### Hypothesis\nwider is better\n### Results'
    eval "$(sed -n 's/^ *stop: *//p' <<<"$said")"
    eventually is_gone "$pid"
    has training_log.md "- Status: stopped: by signal 15"
    eventually no_pid_files
}

test_mistakes_are_found_before_anything_is_recorded() {
    before=$(find . -type f -exec cksum {} + | sort)
    exits 2 ./train_local_cpu.sh --dataset ptb
    says "scripts/get_data.sh ptb"
    exits 2 ./train_local_cpu.sh --shared_hdi 3
    exits 2 ./train_local_cpu.sh --batch_size 4000
    exits 2 ./train_local_cpu.sh --mode single --dag_path config.yaml
    exits 2 ./train_local_cpu.sh --device cuda
    says train_local_single.sh
    exits 2 ./train_local_cpu.sh one two
    ok ./train_local_cpu.sh --help
    says --hypothesis
    ok ./train_local_cpu.sh --dry-run
    equal "$(find . -type f -exec cksum {} + | sort)" "$before"
}

with_terminal() { script -qec "$1" /dev/null; }

test_a_run_that_does_not_start_is_not_called_launched() {
    VISUAL='rm -r data; :' exits 2 with_terminal ./train_local_cpu.sh
    says "did not start"
    [[ ${said,,} != *launched* ]] || fail "it said: $said"
    has training_log.md "Status: failed to start"
}

test_the_editor_opens_only_on_a_terminal() {
    export EDITOR="sed -i '/^### Hypothesis/a typed'"
    ok ./train_local_cpu.sh --wait
    ok with_terminal './train_local_cpu.sh --wait --no-edit'
    lacks training_log.md typed
    ok with_terminal './train_local_cpu.sh --wait'
    has training_log.md typed
}

test_paths_mean_what_they_did_where_they_were_typed() {
    mkdir -p "../else where/env/bin"
    echo 'echo activated >&2' >"../else where/env/bin/activate"
    cp cell.json "../else where/my cell.json"
    cd "../else where" || return
    ok "../my project/train_local_cpu.sh" env/ --wait --mode single --dag_path "my cell.json" \
        --job-dir "my job" --export_path exported
    says activated
    check test -s "my job/summary.json" -a -s exported/1/model.safetensors
    cd "../my project" || return
    ok trellis runs list
    says "$(job_named env)  finished"
}

test_it_builds_when_needed_and_stops_if_that_fails() {
    printf 'build/trellis:\n\tcp "%s" build/trellis\n' "$TRELLIS" >Makefile
    TRELLIS='' ok ./train_local_cpu.sh --wait
    printf '.PHONY: build/trellis\nbuild/trellis:\n\tfalse\n' >Makefile
    TRELLIS='' exits 1 ./train_local_cpu.sh
    says "the build failed"
    equal "$(grep -c '^## ' training_log.md)" 1
}

test_wait_returns_the_status_and_passes_signals_on() {
    ./train_local_cpu.sh --wait "${FOREVER[@]}" >wait.log 2>&1 &
    eventually grep -q shared_valid_ppl wait.log
    kill -INT $!
    exits 130 wait $!
    has wait.log "Stopped by signal 2"
    check no_pid_files
}

test_ten_launches_at_once_leave_ten_whole_entries() {
    for seed in {0..9}; do
        ./train_local_cpu.sh --wait --seed "$seed" --hypothesis "idea $seed" >"out$seed" 2>&1 &
    done
    wait
    equal "$(grep -c '^## ' training_log.md) $(grep -c '^- Status: finished' training_log.md)" "10 10"
    for job in outputs/*; do
        entry_of "${job#outputs/}" >entry.md
        seed=$(sed -n 's/^seed: //p' "$job/config.yaml")
        has entry.md "Seed: $seed"
        has entry.md "idea $seed"
        has entry.md "- Best: shared_valid_ppl $(LC_ALL=C printf %.6g "$(jq .best.value "$job/summary.json")")"
        has entry.md "($job)"
    done
}

test_an_entry_records_the_code_and_what_changed() {
    git init -q . && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm first
    ok ./train_local_cpu.sh a --wait
    has training_log.md "Commit: $(git rev-parse HEAD) (clean)"
    echo '# edited' >>config.yaml
    echo 'int new_model;' >untracked.c
    ok ./train_local_cpu.sh b --wait --shared_lr 0.02 --seed 3
    has training_log.md "(dirty: [code.diff](outputs/$(job_named b)/code.diff))"
    has "outputs/$(job_named b)/code.diff" '+# edited'
    has "outputs/$(job_named b)/code.diff" '+int new_model;'
    has training_log.md "Changed from the previous entry: learning_rate 0.01 -> 0.02, seed 0 -> 3"
    ok ./train_local_cpu.sh --wait --job-dir "outputs/$(job_named a)" --num_epochs 3
    entry_of "$(job_named a)" >entry.md
    has entry.md "Changed on resuming: num_epochs 2 -> 3"
    equal "$(grep -c '^## ' training_log.md) $(grep -c '^- Status' entry.md)" "2 2"
}

test_notes_come_through_as_text() {
    # shellcheck disable=SC2016
    text='$(touch x) `touch y` 한국어 메모'
    ok ./train_local_cpu.sh a --wait --hypothesis "$text"$'\n---\n## x\n### Results'
    ok ./train_local_cpu.sh b --wait --hypothesis '--- first'
    ok trellis runs note a-enas "$text"
    ok trellis runs note a-enas $'## x\n---'
    entry_of "$(job_named a)" >entry.md
    equal "$(grep -cF "$text" entry.md) $(grep -cxF '\## x' entry.md) $(grep -cxF '\---' entry.md)" "2 2 2"
    equal "$(grep -c '^## ' training_log.md) $(grep -c '^### Results' training_log.md)" "2 2"
    has training_log.md '--- first'
    check test ! -e x -a ! -e y
    ok trellis train --job-dir direct
    ok trellis runs note direct "no launcher"
    check grep -q '^## direct-enas_' training_log.md
    equal "$(grep -c '^- Status: finished' training_log.md)" 3
}

test_what_an_editor_overwrote_comes_back_and_its_words_stay() {
    ok ./train_local_cpu.sh a "${FOREVER[@]}"
    sed '$a my early thoughts' training_log.md >buffer.md
    ok ./train_local_cpu.sh b --wait
    ok trellis runs stop a-enas
    cp buffer.md training_log.md
    ok trellis runs list
    equal "$(head -c "$(wc -c <buffer.md)" training_log.md)" "$(<buffer.md)"
    equal "$(grep -c '^- Status: stopped' training_log.md) $(grep -c '^- Status: finished' training_log.md)" "1 1"
    sed -i 's/^- Status: stopped.*/I stopped it/' training_log.md
    cp training_log.md reworded.md
    ok trellis runs list
    check cmp reworded.md training_log.md
}

test_a_killed_run_is_lost_and_stop_never_trusts_a_pid_file() {
    ok ./train_local_cpu.sh "${FOREVER[@]}"
    job=$(job_named default)
    trellis runs list --json >list.json
    holds list.json '.[0].status == "running"'
    kill -KILL "$(<runlogs/cpu.pid)"
    eventually grep -qF -- "- Status: lost" training_log.md
    check no_pid_files
    sleep 60 &
    echo $! >"runlogs/$job/cpu.pid"
    ok trellis runs stop "$job"
    says "not running (lost)"
    check kill $!
    check no_pid_files
    trellis runs --json list >list.json
    holds list.json '.[0].status == "lost"'
}

test_a_copied_job_gets_its_own_entry_and_a_removed_one_a_true_result() {
    ok ./train_local_cpu.sh a --wait --job-dir outputs/mine
    cp -r outputs/mine outputs/fork
    ok ./train_local_cpu.sh b --job-dir outputs/fork "${FOREVER[@]}"
    ok trellis runs list
    check grep -q "^$(job_named b) .* outputs/fork$" <<<"$said"
    mv outputs/fork ../elsewhere
    eventually grep -qF "Status: failed" training_log.md
    check no_pid_files
    entry_of "$(job_named b)" >entry.md
    has entry.md "Status: failed"
}

test_show_and_compare() {
    ok ./train_local_cpu.sh a --wait
    ok ./train_local_cpu.sh 'b <&>' --wait --learning_rate 0.02
    ok trellis runs show last
    says "## b____-enas"
    ok trellis runs compare a-enas last
    check grep -q 'option learning_rate  *0.01  *0.02' <<<"$said"
    says "metric shared_valid_ppl"
    has outputs/compare.svg "$(job_named a)"
    lacks outputs/compare.svg ">-0<"
    trellis runs compare a-enas last --json --output curves.svg >compare.json
    holds compare.json '.differing_options == ["learning_rate"] and .curves == "curves.svg" and .jobs[1].options.learning_rate == "0.02"'
    exits 2 trellis runs show enas
    says "several jobs"
    exits 2 trellis runs show nothing
}

run_tests
