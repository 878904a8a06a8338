#!/usr/bin/env bash
# ENAS on images. The project's config.yaml is the recurrent model's, and must stay out of the way.
source tests/support/e2e.sh

SMALL=(--num_layers 3 --width 4 --search_width 4 --batch_size 8 --num_epochs 2 --threads 1 --tensorboard false)
TINY=(--model enas --network_type cnn --dataloader random_images --image_side 8 --image_count 16 --image_classes 3 "${SMALL[@]}")
SEARCH=(--controller_max_step 2 --controller_samples 2 --search_candidates 3 --finalists 1)
CELLS="0 2 0 0 0 4 0 1 0 4 1 1 1 0 0 1 0 2 1 1  1 0 1 0 0 3 0 2 1 1 3 1 1 0 0 4 0 3 1 1"

test_each_preset_for_two_cores_goes_from_a_folder_to_a_served_network() {
    mkdir -p photos/{cat,dog}
    for seed in {1..10}; do
        "$BUILD/tests/draw_image" "1$seed" 12 3 "photos/cat/$seed.png"
        "$BUILD/tests/draw_image" "2$seed" 10 3 "photos/dog/$seed.png"
    done >/dev/null
    for space in macro micro; do
        ok trellis pipeline --config "$PROJECT/models/enas/${space}_two_cores.yaml" --dataset photos --job-dir $space \
            --image_shape 8 "${SMALL[@]}" "${SEARCH[@]}"
        equal "$(jq -c .choices $space/export/1/architecture.json)" "$(jq -c .choices $space/search-*/architecture.json)"
        check test -s $space/export/1/model.onnx
        ok trellis predict $space/export/1 photos/cat/1.png
        says probability_cat
    done
    # The controllers have hardly moved. The macro one's entropy is -p ln p of 3 ops and 3 bits. The micro one's is of
    # 20 even draws among 2 to 6 inputs, and of 10 ops in each cell, under the biases toward separable ones.
    holds macro/search-*/summary.json '.last_metrics.entropy - 1.936 | fabs < 0.03'
    holds micro/search-*/summary.json '.last_metrics.entropy - 57.19 | fabs < 0.1'
    has macro/export/1/network.svg stem
    has micro/export/1/network.svg "reduction cell"
    [[ $(trellis --version) == *[sS]erv* ]] || skip "this build has no server"
    start_server micro/export
    curl -sf --noproxy '*' "$address/predict" -H 'Content-Type: image/png' --data-binary @photos/dog/1.png >reply.json
    holds reply.json '.predictions[0].class | IN("cat", "dog")'
    kill "$server"
    wait "$server"
}

test_each_space_can_mix_its_candidates() {
    for flags in "--cnn_space macro" "--search_layers 1"; do
        # shellcheck disable=SC2086
        ok trellis train "${TINY[@]}" "${SEARCH[@]}" $flags --strategy darts --num_epochs 1 --job-dir "j$flags"
        holds "j$flags/architecture.json" '.choices | length >= 6'
    done
}

test_drop_path_resumes_to_the_same_bits() {
    local run=(train "${TINY[@]}" --fixed_arc "$CELLS" --export_weights last --export_onnx false --save_steps 1 --max_save_num 9)
    ok trellis "${run[@]}" --job-dir whole
    cp -r whole broken
    rm -r broken/export broken/summary.json broken/checkpoints/step-*[34].safetensors
    ok trellis train --job-dir broken
    says Resuming
    same_weights whole/export/1 broken/export/1
    ok trellis "${run[@]}" --drop_path 0 --job-dir plain
    exits 1 cmp -s {whole,plain}/export/1/model.safetensors
}

test_init_from_brings_the_space_and_the_architecture() {
    ok trellis train "${TINY[@]}" --cnn_space macro --fixed_arc "0 4 1 2 0 1" --job-dir first
    ok trellis train --init_from first --dataloader random_images --image_count 8 --num_epochs 1 --threads 1 --job-dir next
    check cmp {first,next}/export/1/architecture.json
}

test_a_config_that_names_no_model_is_kept() {
    echo "seed: 7" >config.yaml
    ok trellis train --dry-run --model enas --network_type cnn
    says "seed: 7"
}

test_each_preset_is_read() {
    for preset in "$PROJECT"/models/enas/m[ai]cro_*.yaml; do
        ok trellis train --dry-run --config "$preset"
        says "strategy: enas"
    done
}

run_tests
