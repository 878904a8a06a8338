#!/usr/bin/env bash
# Downloads from a mock of the Hugging Face Hub.
source tests/support/e2e.sh
source tests/support/hub.sh

fetch() { "$BUILD/tests/fetch_model" "$@"; }
# shellcheck disable=SC2317
with_little_room() (trap '' XFSZ && ulimit -f 20 && fetch "$@")
forget_requests() { : | tee "$hub/requests.log" >"$cdn/requests.log"; }
requests() { cat "$hub/requests.log" "$cdn/requests.log" | wc -l; }
is_whole() { check diff -r model "$cached/snapshots/$commit"; }
flip_a_byte() { printf x | dd of="$1" bs=1 seek=5 conv=notrunc status=none; }

# answer PATH STATUS HEADER...
answer() {
    mkdir -p "$(dirname "$hub/$1")"
    printf '%s\n' "${@:2}" >"$hub/$1.head"
}

# Publishes the folder `model` as acme/tiny, with weights of that many bytes, which the Hub keeps in $weights.
start_with_model() {
    start_hub
    mkdir -p model/1_Pooling
    echo '{"model_type": "tiny"}' >model/config.json
    echo '{"a tokenizer": 1}' >model/tokenizer.json
    echo '{"pooling": 1}' >model/1_Pooling/config.json
    seq 999999 | head -c "${1:-100000}" >model/model.safetensors || true
    publish model acme/tiny
    hash=$(sha256sum <model/model.safetensors | cut -c1-64)
    weights=$cdn/$hash cached=$HF_HOME/hub/models--acme--tiny
}

nothing_is_trusted() {
    check test ! -e "$cached/blobs/$hash" -a ! -e "$cached/refs/main" -a ! -L "$cached/snapshots/$commit/model.safetensors"
    HF_HUB_OFFLINE=1 exits 1 fetch "acme/tiny@$commit"
    says "not in the cache"
}

test_a_model_arrives_in_the_standard_layout_and_then_costs_one_request_or_none() {
    start_with_model
    ok trellis --version
    says "Hub downloads: yes"
    ok fetch acme/tiny config.json
    equal "$(ls "$said")" config.json
    ok fetch acme/tiny
    equal "$said" "$cached/snapshots/$commit"
    is_whole
    check cmp "$cached/refs/main" <(printf %s "$commit")
    equal "$(readlink "$said/model.safetensors")" "../../blobs/$hash"
    check test -e "$cached/.no_exist/$commit/modules.json"
    forget_requests
    ok fetch acme/tiny
    ok fetch "acme/tiny@$commit"
    HF_HUB_OFFLINE=True ok fetch acme/tiny
    equal "$said" "$cached/snapshots/$commit"
    equal "$(requests)" 1
}

test_a_new_commit_replaces_the_old_only_once_it_is_whole() {
    start_with_model
    ok fetch acme/tiny
    old=$commit
    echo '{"a tokenizer": 2}' >model/tokenizer.json
    publish model acme/tiny
    answer acme/tiny/resolve/main/modules.json 503
    exits 1 fetch acme/tiny
    says "status 503"
    equal "$(<"$cached/refs/main")" "$old"
    rm "$hub/acme/tiny/resolve/main/modules.json.head"
    ok fetch acme/tiny
    is_whole
    equal "$(<"$cached/refs/main")" "$commit"
    equal "$(wc -l <"$cdn/requests.log")" 1
    ln -s "$old" "$hub/acme/tiny/resolve/refs%2Fpr%2F1"
    ok fetch acme/tiny@refs/pr/1
    equal "$(<"$cached/refs/refs/pr/1")" "$old"
}

test_shards_are_fetched_but_never_pickles_or_paths_outside() {
    start_with_model
    mv model/{model.safetensors,pytorch_model.bin}
    publish model acme/tiny
    exits 2 fetch acme/tiny
    says "pickled (pytorch_model.bin)"
    for shard in pytorch_model.bin ../../a.safetensors; do
        echo "{\"weight_map\": {\"a\": \"$shard\"}}" >model/model.safetensors.index.json
        publish model acme/tiny
        exits 2 fetch acme/tiny
        says "\"$shard\" is not a safetensors file"
    done
    check test ! -s "$cdn/requests.log"
    mv model/{pytorch_model.bin,1.safetensors}
    echo second >model/2.safetensors
    echo '{"weight_map": {"a": "1.safetensors", "b": "2.safetensors", "c": "1.safetensors"}}' >model/model.safetensors.index.json
    publish model acme/tiny
    ok fetch acme/tiny
    is_whole
    rm "$cached/snapshots/$commit/2.safetensors"
    HF_HUB_OFFLINE=1 exits 1 fetch acme/tiny
    says "2.safetensors is not in the cache"
}

test_a_cut_off_download_is_not_trusted_and_resumes() {
    start_with_model
    echo 30000 >"$weights.cut"
    exits 1 fetch acme/tiny
    says "model.safetensors: cut off after 30000 bytes"
    nothing_is_trusted
    rm "$weights.cut"
    forget_requests
    ok fetch acme/tiny
    is_whole
    equal "$(<"$cdn/requests.log")" "GET /$hash from 30000 token -"
}

test_a_download_starts_over_if_its_start_is_wrong_or_ranges_are_ignored() {
    start_with_model
    mkdir -p "$cached/blobs"
    echo "not the start" >"$cached/blobs/$hash.incomplete"
    ok fetch acme/tiny
    is_whole
    rm "$cached/blobs/$hash"
    head -c 500 "$weights" >"$cached/blobs/$hash.incomplete"
    touch "$weights.whole"
    forget_requests
    ok fetch acme/tiny
    is_whole
    equal "$(<"$cdn/requests.log")" "GET /$hash from 500 token -"
}

test_a_file_damaged_in_transit_is_discarded() {
    start_with_model
    for file in "$hub/acme/tiny/resolve/main/tokenizer.json" "$weights"; do
        cp "$file" sound
        flip_a_byte "$file"
        exits 1 fetch acme/tiny
        says "arrived damaged"
        nothing_is_trusted
        empty "$(find "$cached" -name '*.incomplete')"
        cp sound "$file"
    done
    ok fetch acme/tiny
    is_whole
}

test_a_file_damaged_in_the_cache_is_fetched_again_or_refused() {
    start_with_model 4300000 # so large that it is hashed only when it has changed
    ok fetch acme/tiny
    for file in model.safetensors tokenizer.json config.json; do
        blob=$(readlink -f "$cached/snapshots/$commit/$file")
        touch -r "$blob" before
        flip_a_byte "$blob"
        touch -r before "$blob"
        HF_HUB_OFFLINE=1 exits 1 fetch acme/tiny
        says "$file is damaged in the cache"
        ok fetch acme/tiny
        says "downloaded again"
        is_whole
    done
}

test_a_full_disk_is_named_and_leaves_nothing_trusted() {
    start_with_model
    exits 1 with_little_room acme/tiny
    says "cannot write $cached/blobs/$hash.incomplete: File too large"
    nothing_is_trusted
    sed -i 's/^X-Linked-Size: .*/&000000000000/' "$hub/acme/tiny/resolve/main/model.safetensors.head"
    exits 1 fetch acme/tiny
    says "MB free"
    nothing_is_trusted
}

test_what_the_hub_refuses_is_explained() {
    start_with_model
    for case in 'acme/typo|main|401|RepoNotFound|no such file or folder here, and no such model' \
        'acme/tiny|v9|404|RevisionNotFound|no branch, tag or commit "v9"' \
        'acme/gated|main|401|GatedRepo|accept its terms' 'acme/empty|main|404|EntryNotFound|has no config.json'; do
        IFS='|' read -r name revision status code message <<<"$case"
        answer "$name/resolve/$revision/config.json" "$status" "X-Error-Code: $code"
        exits 2 fetch "$name@$revision"
        says "$message"
    done
    answer acme/odd/resolve/main/config.json 200 'ETag: "../../escape"' "X-Repo-Commit: $commit"
    exits 1 fetch acme/odd
    says "does not answer as the Hub does"
    answer acme/loop/resolve/main/config.json 307 'Location: config.json'
    exits 1 fetch acme/loop
    says "redirects without end"
    check test ! -e "$HF_HOME"
}

test_a_mistyped_path_makes_no_request() {
    start_with_model
    for path in data/tinyy ./acme/tiny acme/tiny/ outputs/job/export weights/model.safetensors gpt2; do
        exits 2 fetch $path
        says "$path: no such file or folder"
    done
    mkdir acme
    exits 2 fetch acme/tiny
    says "write acme/tiny@main"
    equal "$(requests)" 0
    ok fetch acme/tiny@main
}

test_without_a_network_only_a_cached_model_is_had() {
    start_with_model
    ok fetch acme/tiny
    for pid in $(own_processes); do
        kill "$pid"
        eventually is_gone "$pid"
    done
    ok fetch acme/tiny
    says "using commit ${commit:0:7} from the cache"
    exits 1 fetch acme/other
    says "cannot reach 127.0.0.1"
    check test ! -e "$HF_HOME/hub/models--acme--other"
    # As another client may leave it.
    rm "$cached/snapshots/$commit/1_Pooling/config.json"
    ok fetch "acme/tiny@$commit" 1_Pooling/config.json
    says "does not say whether acme/tiny has 1_Pooling/config.json;"
}

test_a_mirrors_bare_404_is_remembered_but_not_told_to_other_clients() {
    start_with_model
    rm "$hub/404.head"
    mv "$hub/acme/tiny/resolve/main/model.safetensors.head" later
    exits 2 fetch acme/tiny
    says "has neither model.safetensors nor"
    mv later "$hub/acme/tiny/resolve/main/model.safetensors.head"
    ok fetch acme/tiny
    check test ! -e "$cached/.no_exist"
    forget_requests
    ok fetch acme/tiny
    equal "$(requests)" 1
    touch -d '2 days ago' "$TRELLIS_CACHE"/hub/*
    ok fetch acme/tiny
    has "$hub/requests.log" modules.json
}

test_the_token_goes_to_the_hub_alone() {
    start_with_model
    answer acme/renamed/resolve/main/config.json 307 'Location: /acme/tiny/resolve/main/config.json'
    ln -s "../../tiny/resolve/$commit" "$hub/acme/renamed/resolve"
    mkdir "$HF_HOME"
    echo hf_secret >"$HF_HOME/token"
    ok fetch acme/renamed
    exits 1 grep -v 'token hf_secret$' "$hub/requests.log"
    equal "$(<"$cdn/requests.log")" "GET /$hash from 0 token -"
    exits 1 grep -r secret "$HF_HOME/hub"
    answer acme/private/resolve/main/config.json 401 'X-Error-Message: hf_secret2 is wrong'
    for token in hf_secret2 $'hf_secret3\r\nA: header'; do
        HF_TOKEN=$token exits 2 fetch acme/private
        says "token"
        [[ $said != *secret* ]] || fail "the token is shown: $said"
    done
    has "$hub/requests.log" "token hf_secret2"
}

test_a_launched_run_records_the_commit_but_not_the_token() {
    start_hub
    publish "$PROJECT/tests/fixtures/encoders/resnet" acme/net
    HF_TOKEN=hf_secret ok ./train_local_cpu.sh --init_from acme/net --dataset demo --max_steps 1 --batch_size 4 --threads 1 \
        --export_onnx false --hypothesis none
    eventually grep -q "^- Status:" training_log.md
    has training_log.md "acme/net@$commit"
    check compgen -G 'outputs/*/export/1/model.safetensors'
    has "$hub/requests.log" "token hf_secret"
    equal "$(wc -l <"$cdn/requests.log")" 1
    exits 1 grep -r hf_secret . <(echo "$said")
}

test_a_family_gets_any_file_that_it_reads() {
    start_hub
    cp -r "$PROJECT/tests/fixtures/encoders/embedder" model
    echo '{"default_prompt_name": "query"}' >model/config_sentence_transformers.json
    publish model acme/prompted
    exits 2 trellis import acme/prompted refused
    says "default_prompt_name is query"
}

test_a_tokenizer_is_refused_before_the_weights_are_fetched() {
    start_hub
    for family in encoders/embedder language_models/llama language_models/gpt2; do
        cp -r "$PROJECT/tests/fixtures/$family" "${family#*/}"
        jq '.model.type = "Unigram"' "$PROJECT/tests/fixtures/tokenizers/wordpiece.json" >"${family#*/}/tokenizer.json"
        publish "${family#*/}" "$family"
        exits 2 trellis import "$family" refused
        says Unigram
    done
    check test ! -s "$cdn/requests.log"
}

test_repeated_runs_start_from_one_commit() {
    start_hub
    publish "$PROJECT/tests/fixtures/encoders/embedder" acme/net
    printf 'text,label\n%s\n' "$(printf '%s\n' {good,bad}\ play\ {1..10} | sed 's/\(\w*\).*/&,\1/')" >plays.csv
    ok trellis repeat --seeds 2 --init_from acme/net --dataset plays.csv --text_columns text --max_steps 1 --threads 1 --export_onnx false
    # Both before the first run.
    equal "$(grep -c resolve/main "$hub/requests.log")" 2
}

test_the_cache_and_proxy_variables_are_heeded() {
    start_with_model
    unset HF_HOME XDG_CACHE_HOME
    for case in HOME:.cache/huggingface/hub XDG_CACHE_HOME:huggingface/hub HF_HOME:hub HUGGINGFACE_HUB_CACHE: HF_HUB_CACHE:; do
        export "${case%:*}=$PWD/${case%:*}"
        ok fetch acme/tiny config.json
        check test -e "${case/://}/models--acme--tiny/snapshots/$commit/config.json"
    done
    http_proxy=http://127.0.0.1:$(<"$cdn/port") no_proxy='' NO_PROXY='' exits 2 fetch acme/tiny
    has "$cdn/requests.log" "HEAD $HF_ENDPOINT/acme/tiny/"
}

test_processes_share_one_download_and_outlive_the_one_that_began_it() {
    start_with_model
    touch "$weights.hold"
    "$BUILD/tests/fetch_model" acme/tiny 2>first.log &
    first=$!
    eventually cmp -n 50000 "$weights" "$cached/blobs/$hash.incomplete"
    fetch acme/tiny 2>second.log &
    second=$!
    fetch acme/tiny &
    eventually grep -q "Waiting for another process" second.log
    kill $first
    exits 1 wait $first
    has first.log "stopped by a signal"
    rm "$weights.hold"
    ok wait $second
    ok wait $!
    is_whole
    equal "$(cut -d' ' -f4 "$cdn/requests.log" | xargs)" "0 50000"
}

test_a_terminal_gets_a_bar() {
    type script >/dev/null || skip "there is no script(1) to make a terminal"
    start_with_model
    touch "$weights.hold"
    # shellcheck disable=SC2016
    TERM=xterm BUILD=$BUILD script -qec '"$BUILD/tests/fetch_model" acme/tiny' /dev/null >screen &
    eventually test -s "$cached/blobs/$hash.incomplete"
    sleep 0.2
    rm "$weights.hold"
    ok wait $!
    check grep -qE '\[#+-*\] [0-9]+% model.safetensors: .* MB/s' screen
}

run_tests
