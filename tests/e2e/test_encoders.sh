#!/usr/bin/env bash
# BERT and timm's ResNets. tests/tools/encoder_fixtures.py wrote the tiny pretrained ones.
source tests/support/e2e.sh

TINY=(--config /dev/null --threads 1 --model bert --hidden_size 8 --heads 2 --layers 1)
FIXTURES=$PROJECT/tests/fixtures/encoders

# agrees NAME: answers.json has the outputs that the fixture's own library gave.
agrees() {
    jq -s --slurpfile expected "$FIXTURES/$1/expected.json" \
        '[map(.probabilities // .prediction), $expected[0].outputs] | map(flatten) | transpose | map(.[0] - .[1] | fabs)' answers.json >errors.json
    holds errors.json 'max < 1e-5'
}

# tensor EXPORT NAME: its bytes.
tensor() {
    local file=$1/model.safetensors size first end
    size=$(od -An -N8 -tu8 "$file")
    read -r first end < <(head -c $((8 + size)) "$file" | tail -c +9 | jq -r --arg name "$2" '.[$name].data_offsets | @tsv')
    od -An -tx4 -j $((8 + size + first)) -N $((end - first)) "$file"
}

# refuses NAME FILE EDIT MESSAGE
refuses() {
    rm -rf edited
    cp -r "$FIXTURES/$1" edited
    jq "$3" "$FIXTURES/$1/$2" >"edited/$2"
    exits 2 trellis import edited refused
    says "$4"
    check test ! -e refused
}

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
    exits 2 trellis train --init_from "$FIXTURES/embedder" --dataset pairs.csv --label_key none --ignore_columns second,label --text_columns first
    says "label_key: bert needs labels to be trained or scored; for embeddings"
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

test_an_imported_bert_gives_embeddings_whatever_the_padding() {
    ok trellis import "$FIXTURES/embedder" e
    jq -c '.inputs[]' "$FIXTURES/embedder/expected.json" >in.jsonl
    trellis predict e in.jsonl --json >answers.json
    agrees embedder
    jq -r .text in.jsonl | while read -r text; do trellis predict e --text "$text"; done >answers.json
    agrees embedder
    jq -r .text in.jsonl | sed '1i text' >in.csv
    trellis predict e in.csv --json >answers.json
    agrees embedder
}

test_a_text_such_as_null_is_not_missing_to_a_tokenizer() {
    ok trellis import "$FIXTURES/embedder" e
    printf '%s\n' text zz null '?' >in.csv
    echo '{"text": "NA"}' >in.jsonl
    { trellis predict e in.csv in.jsonl --json && trellis predict e --text null; } | jq -s 'map(.prediction)' >answers.json
    holds answers.json 'length == 5 and (transpose | map(max - min) | max < 1e-5)'
}

test_an_imported_classifier_keeps_its_head_and_cuts_a_pair_as_transformers_does() {
    ok trellis import "$FIXTURES/classifier" e
    jq -c '.inputs[]' "$FIXTURES/classifier/expected.json" >in.jsonl
    trellis predict e in.jsonl --json >answers.json
    agrees classifier
    holds answers.json '.class == "yes"'
    echo '{"text": "a a a a a a", "text_pair": "a a a a a a"}' >long.jsonl
    ok trellis predict e long.jsonl
    says "a text or pair is longer than the 12 tokens"
    head -n 1 in.jsonl >short.jsonl
    trellis predict e short.jsonl >said 2>&1
    lacks said longer
}

test_an_imported_resnet_prepares_images_as_timm_does() {
    ok trellis import "$FIXTURES/resnet" e
    trellis predict e "$FIXTURES"/resnet/{wide,grey}.png --json >answers.json
    agrees resnet
}

test_pretrained_encoders_are_fine_tuned_on_data_as_they_expect_it() {
    local run=(train --config /dev/null --threads 1 --max_steps 2 --batch_size 4 --export_onnx false)
    pairs >pairs.csv
    ok trellis "${run[@]}" --init_from "$FIXTURES/embedder" --dataset pairs.csv --text_columns first,second --job-dir text
    holds text/export/1/manifest.json '.fields.first | .kind == "subwords" and .shape == [12]'
    ok trellis "${run[@]}" --init_from "$FIXTURES/classifier" --dataset demo --job-dir table
    ok trellis "${run[@]}" --init_from "$FIXTURES/resnet" --dataset demo --job-dir grey
    holds grey/export/1/manifest.json '.input.shape == [40, 40, 3], .reading.crop_share == 0.9'
    has grey/export/1/config.yaml "optimizer: adamw"
    ok trellis import "$FIXTURES/resnet" start
    ok trellis "${run[@]}" --init_from start --dataset demo --job-dir imported
    same_weights grey/export/1 imported/export/1
    equal "$(tensor grey/export/1 stem.norm.mean)" "$(tensor start stem.norm.mean)"
    check test "$(tensor grey/export/1 stem.norm.scale)" != "$(tensor start stem.norm.scale)"
    head -c $((6 * 3073)) /dev/zero >data_batch_1.bin
    for i in 1 3 5; do printf '\1' | dd of=data_batch_1.bin bs=3073 seek=$i conv=notrunc status=none; done
    ok trellis "${run[@]}" --init_from "$FIXTURES/resnet" --dataset data_batch_1.bin --image_shape 36 --job-dir small
    holds small/export/1/manifest.json '.input.shape == [36, 36, 3], .reading.resize_filter == "bicubic"'
}

test_a_pretrained_bert_takes_a_column_of_many_categories_and_several_heads() {
    pairs | awk -F, '{ print $1 "," $3 "," (NR == 1 ? "city,price" : "c" NR % 70 "," NR) }' >cities.csv
    local run=(train --config /dev/null --threads 1 --max_steps 1 --export_onnx false --init_from "$FIXTURES/embedder"
        --dataset cities.csv --text_columns first --categorical_columns city --label_key "label,price" --verbosity debug)
    ok trellis "${run[@]}" --freeze '!head' --job-dir heads
    says "head2.weight trains at 10 times the rate"
    says "new and frozen, so they stay untrained: table.embeddings"
}

test_encoders_that_are_not_computed_are_refused_by_name() {
    refuses embedder config.json '.hidden_act = "relu"' hidden_act
    refuses embedder config.json '.position_embedding_type = "relative_key"' relative_key
    refuses embedder config.json '.architectures = ["BertForTokenClassification"]' BertForTokenClassification
    refuses embedder modules.json '.[2].type = "sentence_transformers.models.Dense"' Dense
    refuses embedder 1_Pooling/config.json '.pooling_mode_max_tokens = true' pooling_mode_max_tokens
    refuses embedder 1_Pooling/config.json '{pooling_mode: "lasttoken"}' lasttoken
    refuses classifier config.json '.problem_type = "multi_label_classification"' multi_label_classification
    refuses resnet config.json '.architecture = "resnet50d"' resnet50d
    refuses resnet config.json '.pretrained_cfg.crop_mode = "squash"' squash
    refuses resnet config.json '.model_args = {output_stride: 8}' model_args
}

run_tests
