#!/usr/bin/env bash
# init_from and trellis import.
source tests/support/e2e.sh

quick=(--threads 1 --export_onnx false --tensorboard false)
train() { trellis train "${quick[@]}" "$@"; }
tuning=(--dataset text.txt --max_steps 6 --warmup_steps 0)
commit=0123456789abcdef0123456789abcdef01234567

# gpt2 FOLDER: a tiny GPT-2 in bfloat16, and a text for it.
gpt2() {
    [[ $(trellis --version) == *"BPE: yes"* ]] || skip "this build has no PCRE2"
    mkdir -p "$1"
    cp "$PROJECT/tests/fixtures/tokenizers/bpe.json" "$1/tokenizer.json"
    echo '{"model_type": "gpt2", "n_layer": 1, "n_embd": 8, "n_head": 2, "n_positions": 16,
           "vocab_size": 400, "eos_token_id": 7}' >"$1/config.json"
    local header
    header=$(jq -cn '{"wte.weight": [400, 8], "wpe.weight": [16, 8]} + ({"ln_f": [8], "h.0.ln_1": [8], "h.0.ln_2": [8],
        "h.0.attn.c_attn": [8, 24], "h.0.attn.c_proj": [8, 8], "h.0.mlp.c_fc": [8, 32], "h.0.mlp.c_proj": [32, 8]} |
        with_entries((.key += ".weight"), {key: (.key + ".bias"), value: .value[-1:]})) |
        reduce to_entries[] as $t ({}; ([.[].data_offsets[1]] | max // 0) as $at |
            .[$t.key] = {dtype: "BF16", shape: $t.value, data_offsets: [$at, $at + 2 * $t.value[0] * ($t.value[1] // 1)]})')
    {
        printf '\0\020\0\0\0\0\0\0%-4096s' "$header"
        seq 9999 | tr '0-9\n' '\074\276\075\275\076\274\076\276\075\274\076' | head -c "$(jq '[.[].data_offsets[1]] | max' <<<"$header")"
    } >"$1/model.safetensors"
    head -c 3000 data/tiny/train.txt >text.txt
}

# The same as the Hub's me/tiny, in the cache.
cached_gpt2() {
    export HF_HUB_CACHE=$PWD/hub HF_HUB_OFFLINE=1
    gpt2 "hub/models--me--tiny/snapshots/$commit"
    mkdir hub/models--me--tiny/refs
    printf %s "$commit" >hub/models--me--tiny/refs/main
}

# table FILE SHIFT LABEL CLASS...
table() {
    awk -v shift="$2" -v label="$3" -v list="${*:4}" 'BEGIN { n = split(list, class); print "x,colour," label
        for (i = 0; i < 90; i++) print i % n + i / 100 + shift "," (i % 4 ? "red" : shift ? "red" : "blue") "," class[i % n + 1] }' >"$1"
}

test_a_hub_name_is_enough_and_is_recorded_and_then_never_needed() {
    cached_gpt2
    ok ./train_local_cpu.sh --no-edit --wait "${quick[@]}" "${tuning[@]}" --init_from me/tiny --job-dir whole
    has training_log.md "Started from: me/tiny@$commit"
    local origin=".given | .source == \"me/tiny\" and .revision == \"$commit\""
    holds whole/summary.json "$origin"
    holds whole/export/1/manifest.json "($origin) and .end_tokens == [7] and .classes == 400"

    ok train "${tuning[@]}" --init_from me/tiny --job-dir parts --max_time 1e-6
    says "Loaded 16 of 16 weights"
    holds parts/summary.json '.step < 6'
    rm -r hub
    exits 2 train --init_from me/other --job-dir parts
    says "began from me/tiny@$commit"
    ok train "${tuning[@]}" --init_from me/tiny --job-dir parts --max_time 0
    same_weights whole/export/1 "$(jq -r '"parts/" + .export' parts/summary.json)"
    holds parts/summary.json "$origin"
    ok trellis eval whole --threads 1
    ok trellis predict whole --text "w1 w2" --threads 1
}

test_options_that_contradict_the_source_are_errors() {
    gpt2 m
    exits 2 train "${tuning[@]}" --init_from m --layers 3
    says "layers is set to 3, but the weights of m need 1"
    exits 2 train "${tuning[@]}" --init_from m --model lstm_lm
    says "m is a GPT-2, which the model transformer takes"
    exits 2 train "${tuning[@]}" --init_from m --tokenizer "$PROJECT/tests/fixtures/tokenizers/wordpiece.json"
    says "tokenizer"
    exits 2 train --reinit head
    says "init_from, which is not set"
    exits 2 train --init_from nowhere
    says "nowhere: no such file or folder"
    echo 'init_from: m' >>config.yaml
    exits 2 train
    says "and not enas"
    check test ! -e outputs
}

test_an_import_is_whole_and_destroys_nothing() {
    cached_gpt2
    exits 2 trellis predict me/tiny --text w1
    says "trellis import me/tiny DIR"
    ok trellis import me/tiny new/out --threads 1
    ok trellis import me/tiny new/out/ --threads 1
    equal "$(ls -A new)" out
    ok trellis predict new/out --text "w1 w2" --threads 1
    says continuation
    exits 2 trellis import me/tiny data
    says "data holds something else"
    exits 2 trellis import me/tiny new/out --threads 1 --context_length 8
    says "holds something else"
    exits 2 trellis import me/tiny new/other --lora_rank 2
    says "an import takes"
    equal "$(ls -A new)" out

    ok train "${tuning[@]}" --init_from me/tiny --job-dir direct
    ok train "${tuning[@]}" --init_from new/out --job-dir imported
    same_weights direct/export/1 imported/export/1

    mount_bucket
    ok trellis import me/tiny gs://b/out --threads 1
    same_weights new/out gcs/b/out
    ok train "${tuning[@]}" --init_from gs://b/out --job-dir remote
    holds remote/summary.json '.given.source == "gs://b/out"'
}

test_a_table_keeps_its_columns_and_may_get_new_labels() {
    table old.csv 0 label a b
    ok train --model mlp --dataset old.csv --hidden_size 8 --max_steps 3 --job-dir old
    table same.csv 5 label a b
    table other.csv 5 label yes no
    table more.csv 5 kind p q r
    ok train --init_from old --dataset same.csv --max_steps 2 --job-dir same
    says "The head is among them"
    ok train --init_from old/export --dataset other.csv --max_steps 2 --job-dir other
    says "other targets: head.weight, head.bias"
    ok train --init_from old/export/1/model.safetensors --dataset more.csv --label_key kind --max_steps 2 --job-dir more
    for job in same other more; do
        equal "$(jq .preprocessing.columns $job/export/1/manifest.json)" "$(jq .preprocessing.columns old/export/1/manifest.json)"
    done
    equal "$(jq -c . more/export/1/classes.json)" '["p","q","r"]'
    ok trellis eval more --threads 1
    exits 2 train --init_from old --dataset same.csv --hidden_size 16
    says "but the model's"
    exits 2 train --init_from old --dataset demo
    says 'read the column "colour"'
    exits 2 train --init_from old --dataset old.csv --split_seed 5
    says "trained on examples that this would hold out"

    cp old/export/1/model.safetensors bare.safetensors
    ok train --init_from bare.safetensors --model mlp --hidden_size 8 --dataset old.csv --max_steps 1
    says "does not say what it predicts"
}

test_a_vocabulary_stays_through_new_text_and_a_resume() {
    ok train --model lstm_lm --hidden_size 8 --dataset tiny --max_steps 2 --job-dir old
    rm -r old/export
    tr 1 9 <data/tiny/train.txt >new.txt
    ok train --init_from old --dataset new.txt --max_steps 2 --job-dir new
    says "Left over: none"
    mv old/checkpoints/classes.json . && rm -r old
    ok train --job-dir new --max_steps 3
    check cmp classes.json new/export/2/classes.json
}

test_the_rate_of_adapters_is_not_passed_on_in_silence() {
    gpt2 m
    ok train "${tuning[@]}" --init_from m --lora_rank 2 --learning_rate 0.003 --job-dir lora
    ok train "${tuning[@]}" --init_from lora
    says "learning_rate: 0.003 is what the adapters of lora had"
}

test_the_other_commands_start_from_the_source() {
    gpt2 m
    ok trellis data text.txt --init_from m
    says "text with 400 different tokens"
    ok trellis check --threads 1 "${tuning[@]}" --init_from m --lora_rank 2
    ok trellis repeat --seeds 2 "${quick[@]}" "${tuning[@]}" --init_from m --job-dir seeds
    echo 'trainingInput: {hyperparameters: {goal: MINIMIZE, hyperparameterMetricTag: valid_loss, maxTrials: 2, params: [
        {parameterName: learning_rate, type: DOUBLE, minValue: 1e-4, maxValue: 0.1}]}}' >t.yaml
    ok trellis tune --hptuning t.yaml "${quick[@]}" "${tuning[@]}" --init_from m --job-dir study
    for summary in {seeds,study}/*/summary.json; do holds "$summary" '.given.family == "GPT-2"'; done
}

test_ranks_start_as_one_process_does() {
    needs_mpi
    cached_gpt2
    ok train "${tuning[@]}" --init_from me/tiny --dropout 0 --job-dir one
    ok ./train_local_dist.sh --no-edit --wait --gpus none --workers 1 "${quick[@]}" "${tuning[@]}" --init_from me/tiny --dropout 0 --job-dir two
    close_weights one/export/1 two/export/1 1e-3
}

run_tests
