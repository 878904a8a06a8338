#!/usr/bin/env bash
# freeze, learning_rate_scale and lora_rank.
source tests/support/e2e.sh

TRELLIS=${GAUGE:-$BUILD/tests/gauge_trellis}
common=(--config /dev/null --threads 1 --export_onnx false --tensorboard false --export_weights last)
ramp=("${common[@]}" --model gauge --dataloader ramp --batch_size 8 --num_epochs 2 --learning_rate 0.05)
train() { trellis train "${ramp[@]}" "$@"; }
dist() { timeout 120 ./train_local_dist.sh --no-edit --wait --gpus none "$@"; }

header() { head -c $((8 + $(od -An -N8 -tu8 "$1"))) "$1" | tail -c +9; }

# part EXPORT PREFIX: the values of those weights, one a line.
part() {
    local file=$1/model.safetensors first end
    header "$file" | jq -r --arg prefix "$2" 'to_entries[] | select(.key | startswith($prefix)).value.data_offsets | join(" ")' |
        while read -r first end; do
            od -An -v -f -w4 -j $((8 + $(od -An -N8 -tu8 "$file") + first)) -N $((end - first)) "$file"
        done
}

# moved JOB OTHER PREFIX FACTOR: from where `first` left it, the part went that many times as far in JOB.
# shellcheck disable=SC2016
moved() {
    paste <(part first/export/1 "$3") <(part "$1/export/1" "$3") <(part "$2/export/1" "$3") |
        check awk -v f="$4" '{ e += ($2 - $1 - f * ($3 - $1)) ^ 2; s += (f * ($3 - $1)) ^ 2 } END { exit !(s > 0 && e < 1e-6 * s) }'
}

# same_loss JOB MODEL: as saved, it scores what the job's last weights did in training.
same_loss() {
    ok trellis eval "$2"
    tail -n 1 <<<"$said" >scores.json
    holds scores.json ".valid_loss - $(jq .metrics.valid_loss "$1/summary.json") | fabs < 1e-5"
}

test_a_frozen_part_stays_and_has_no_state() {
    ok train --job-dir first
    ok train --load_path first --freeze body --optimizer adamw --weight_decay 0.5 --average_decay 0.9 --job-dir j
    says "Training 74 of them (71.2%)"
    equal "$(part j/export/1 body)" "$(part first/export/1 body)"
    check test "$(part j/export/1 top.norm.mean)" != "$(part first/export/1 top.norm.mean)"
    header j/checkpoints/step-*12.safetensors >header.json
    holds header.json '[keys[] | select(test("^(optimizer|average)/.*/top.neck"))] | length == 5'
    holds header.json '[keys[] | select(test("^(optimizer|average)/.*/body.(linear|norm.s)"))] == []'

    # As if the trainer had given it no optimiser, with or without a scale and a shift in its norm.
    for affine in true false; do
        ok train --load_path first --affine $affine --frozen optimizer --job-dir by_trainer$affine
        ok train --load_path first --affine $affine --freeze '!top' --job-dir by_option$affine
        same_weights by_trainer$affine/export/1 by_option$affine/export/1
    done

    ok train --job-dir j --freeze '!head,!body' --num_epochs 3
    says "but for num_epochs 2 -> 3, freeze body -> "
    check test "$(part j/export/2 body.linear)" != "$(part j/export/1 body.linear)"
    equal "$(part j/export/2 top.neck)" "$(part j/export/1 top.neck)"
}

test_mistakes_are_named() {
    exits 2 train --freeze top.nek
    says 'freeze: "top.nek" matches no weight; the nearest are top.neck.weight'
    exits 2 train --freeze body,top
    says "leaves no weight to train"
    exits 2 train --learning_rate_scale body=0
    says "expected PATTERN=FACTOR with a factor above 0"
    exits 2 train --lora_rank 2 --lora_targets norm
    says 'lora_targets: "norm" matches no linear layer'
    ok trellis check "${ramp[@]}" --freeze body
    check grep -qE '^body.linear .* 18  frozen$' <<<"$said"
}

test_a_trainers_optimiser_may_lose_all_its_weights() {
    TRELLIS=$BUILD/trellis
    ok trellis train --num_epochs 1 --freeze controller --job-dir one
    ok trellis train --num_epochs 2 --freeze controller --job-dir two
    equal "$(part one/export/1 controller)" "$(part two/export/1 controller)"
    check test "$(weights_of one/export/1)" != "$(weights_of two/export/1)"
}

test_parts_have_their_own_rate() {
    ok train --job-dir first
    once=(--load_path first --max_steps 1 --weight_decay 0.1)
    for optimizer in sgd adam muon adamw; do
        ok train "${once[@]}" --optimizer $optimizer --job-dir $optimizer
        ok train "${once[@]}" --optimizer $optimizer --learning_rate_scale 'weight=3,body=0.25' --job-dir scaled_$optimizer
        moved scaled_$optimizer $optimizer body.linear 0.25
        moved scaled_$optimizer $optimizer top.neck 3
        moved scaled_$optimizer $optimizer top.head.bias 1
    done
}

test_adapters_resume_exactly_and_are_merged() {
    ok train --job-dir first
    lora=(--load_path first --lora_rank 2 --lora_alpha 3 --average_decay 0.5)
    ok train "${lora[@]}" --job-dir whole
    says "Training 56 of them (38.4%), with adapters of rank 2 on 2 layers"
    equal "$(header whole/export/1/model.safetensors | jq -c keys)" "$(header first/export/1/model.safetensors | jq -c keys)"
    equal "$(part whole/export/1 top.norm)" "$(part first/export/1 top.norm)"
    check test "$(part whole/export/1 top.neck)" != "$(part first/export/1 top.neck)"
    same_loss whole whole/export/1
    same_loss whole whole/checkpoints

    ok train "${lora[@]}" --max_steps 5 --job-dir parts
    for change in lora_rank=0 lora_alpha=4 lora_targets=neck freeze=head; do
        exits 2 train --job-dir parts "--$change"
        says "with ${change%=*} "
    done
    ok train --job-dir parts --max_steps 0
    same_weights whole/export/1 parts/export/2
    ok trellis check "${ramp[@]}" "${lora[@]}"
}

mixed=("${ramp[@]}" --optimizer sgd --lora_rank 2 --freeze '!top.norm' --learning_rate_scale 'lora_b=4,head=0.5' --max_steps 4)

test_ranks_and_parameter_servers_match_one_process() {
    needs_mpi
    ok trellis train "${mixed[@]}" --job-dir one
    ok dist --workers 1 "${mixed[@]}" --job-dir ranks
    close_weights one/export/1 ranks/export/1 1e-5
    ok dist --workers 0 --ps 1 "${mixed[@]}" --job-dir served
    close_weights one/export/1 served/export/1 1e-5
}

test_an_emulated_gpu_matches_the_cpu() {
    [[ -e $BUILD/tests/emulated_cuda.so ]] || skip "this build has no emulation"
    ok trellis train "${mixed[@]}" --job-dir cpu
    TRELLIS_CUDA_PLUGIN=$BUILD/tests/emulated_cuda.so ok trellis train "${mixed[@]}" --device cuda --job-dir gpu
    close_weights cpu/export/1 gpu/export/1 1e-5
}

run_tests
