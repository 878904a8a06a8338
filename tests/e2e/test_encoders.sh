#!/usr/bin/env bash
# BERT and timm's ResNets. tests/tools/encoder_fixtures.py wrote the tiny pretrained ones.
source tests/support/e2e.sh

TINY=(--config /dev/null --threads 1 --model bert --hidden_size 8 --heads 2 --layers 1)

# Only the order of the two texts tells the label.
pairs() {
    awk 'BEGIN { print "first,second,label"
        for (i = 1; i <= 200; i++) {
            plays = ""
            for (j = 0; j < i % 7; j++) plays = plays " play"
            printf "a %s%s,%s a%s,%s\n", i % 2 ? "good" : "bad", plays, i % 2 ? "bad" : "good", i % 5 ? "" : " cafe", i % 2 ? "up" : "down" } }'
}

test_bert_learns_from_scratch_and_resumes_to_the_same_bits() {
    local run=(train "${TINY[@]}" --dataset demo --lr_schedule constant --learning_rate 0.02 --export_weights last)
    ok trellis check "${TINY[@]}" --dataset demo
    ok trellis "${run[@]}" --max_steps 200 --job-dir whole
    holds whole/summary.json '.metrics.test_accuracy > 0.93'
    check test -s whole/export/1/model.onnx
    ok trellis "${run[@]}" --max_steps 30 --job-dir broken --threads 2
    ok trellis "${run[@]}" --max_steps 200 --job-dir broken
    same_weights whole/export/1 broken/export/2
    ok trellis predict whole --text "the lamp was broken,2,20"
    says '"class":"returned"'
}

test_bert_tells_the_texts_of_a_pair_apart() {
    pairs >pairs.csv
    local run=(train "${TINY[@]}" --dataset pairs.csv --text_columns "first,second" --learning_rate 0.02 --warmup_steps 0 --num_epochs 20)
    ok trellis "${run[@]}" --job-dir words
    ok trellis "${run[@]}" --job-dir subwords --tokenizer "$PROJECT/tests/fixtures/tokenizers/wordpiece.json"
    for job in words subwords; do holds $job/summary.json '.metrics.valid_accuracy == 1'; done
    exits 2 trellis "${run[@]}" --job-dir a --token_types 1
    says "token_types: a pair of texts needs 2"
    exits 2 trellis "${run[@]}" --job-dir b --max_length 4
    says "max_length: expected at least 5"
    exits 2 trellis "${run[@]}" --job-dir c --label_key none --ignore_columns label
    says "needs labels"
    exits 2 trellis "${run[@]}" --job-dir d --label_key none --text_columns first,second,label
    says "bert reads one text or a pair"
}

test_a_resnet_may_have_bottlenecks_and_stages_of_their_own_depth() {
    local run=(train --config /dev/null --model resnet --dataloader random_images --image_side 8 --image_count 4 --width 1 --max_steps 1 --threads 1)
    ok trellis "${run[@]}" --stage_blocks 1,2,1 --bottleneck --pixel_mean 0.5,0.5,0.5 --pixel_deviation 1,2,3 --job-dir j
    has j/export/1/model.safetensors block3.third.conv.weight
    lacks j/export/1/model.safetensors block2.shortcut
    exits 2 trellis "${run[@]}" --stage_blocks 1,2
    says "for each of the 3 stages"
    exits 2 trellis "${run[@]}" --pixel_mean 0.5
    says "for each of the 3 channels"
}

run_tests
