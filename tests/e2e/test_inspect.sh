#!/usr/bin/env bash
# `trellis data`, and what a run records and warns of about its data. config.yaml names a text model.
source tests/support/e2e.sh

# inspect ARGUMENT...: leaves the text in $said, and the JSON in data.json.
inspect() {
    trellis data "$@" --json >data.json
    ok trellis data "$@"
}

train() { trellis train --model mlp --max_steps 1 --threads 1 --export_onnx false "$@"; }

# table HEADER EXPRESSIONS [ROWS]: a row has its number i, a class y, an amount z and noise r.
table() {
    awk -v OFS=, "BEGIN { srand(${SEED:-1}); print \"$1\"
        for (i = 1; i <= ${3:-300}; i++) { y = rand() < 0.3; z = rand() * 9; r = rand(); print $2 } }"
}

giveaways() { jq -r '[.giveaways[] | .column + ":" + .by] | join(" ")' data.json; }

test_a_table_is_shown_whatever_model_the_config_names() {
    table id,age,town,label 'i, i % 4 ? 20 + i % 50 : "", i % 3 ? "Oslo" : "Rome", i % 10 ? "no" : "yes"' 200 >t.csv
    inspect --dataset t.csv
    says "Models for such data: mlp"
    check grep -qE '^  age +input +number +25.0% +50 .* 20 to 69: 21, 22, 23$' <<<"$said"
    holds data.json '.loader == "csv", .examples.train + .examples.valid == 200, .files.train == ["t.csv"],
        [.columns[] | .role + " " + .type] == ["left out number", "input number", "input category", "label class"],
        [.labels[0].classes[] | [.name, .train + .valid]] == [["no", 180], ["yes", 20]], .giveaways == []'
    check test ! -e outputs
    ok train --dataset t.csv --job-dir j
    equal "$(jq -c .examples j/summary.json)" "$(jq -c .examples data.json)"
}

test_a_flag_that_is_shown_names_any_column_and_lasts() {
    local flag
    table "\\\"Sold, net\\\",it's sold,[sold],r,label" 'y, y, y, r, y' 100 >t.csv
    inspect t.csv --ignore_columns "it's sold,\[sold]"
    check test "$(giveaways)" = "Sold, net:copy"
    eval "flag=($(jq -r '.giveaways[0].flag' data.json))"
    ok train --dataset t.csv --job-dir j "${flag[@]}"
    inspect --config j/config.yaml
    holds data.json '[.columns[] | select(.role == "input") | .name] == ["r"]'
}

test_without_a_label_the_columns_are_shown_and_then_the_error() {
    table height,weight 'z, r' >t.csv
    exits 2 trellis data t.csv
    says "weight  input"
    says "label_key"
    exits 2 trellis data t.csv --label_key wieght
    says 'no column "wieght"'
    inspect t.csv --label_key weight
    holds data.json '.labels[0].train | .min >= 0, .max <= 1, .mean > 0.4, .mean < 0.6'
    # A broken table does not pass for running text.
    echo 1,2,3 >>t.csv
    exits 2 trellis data t.csv --label_key weight
    says t.csv:302
}

test_columns_that_give_a_class_away() {
    table copy,score,code,gap,nearly,noise,unique,hint,label 'y ? "paid" : "open", y + r / 2, 2 * int(rand() * 9) + y,
        y ? r : "", i % 150 ? y : 1 - y, r, "u" i, y + 3 * r, y' >t.csv
    inspect t.csv
    equal "$(giveaways)" "copy:copy score:value code:value gap:missing nearly:copy"
    holds data.json '(.columns[] | select(.name == "hint").alone.score | . > 0.55 and . < 0.8), .sorted_by_label == false'
    says "[--ignore_columns copy]"
    ok train --dataset t.csv
    says "warning: copy is a copy of the label"
    inspect t.csv --ignore_columns copy score code gap
    says "[--ignore_columns copy score code gap nearly]"
    ok train --dataset t.csv --ignore_columns copy score code gap nearly --job-dir j
    lacks j/summary.json "alone it gets"
    table refund,rarely,label 'i % 3 ? "" : z, r < 0.1 ? z : "", i % 3 ? y ? "sent" : "open" : "returned"' >three.csv
    inspect three.csv
    equal "$(giveaways)" refund:missing
    says "refund gives away the class returned"
}

test_columns_that_give_an_amount_away() {
    table copy,falling,near,noise,target 'z, exp(-z), z + 4 * r, r, z' >t.csv
    inspect t.csv
    equal "$(giveaways)" "copy:copy falling:value"
    table serial,noise,label '5000 + 3 * i, r, (i > 100)' >sorted.csv
    inspect sorted.csv
    equal "$(giveaways)" serial:value
    says "in the order of the label"
}

test_an_amount_has_no_classes_for_missing_values_to_give_away() {
    table gap,noise,target '(y ? "" : r), rand(), int(z * 40) + 0.5' 2000 >t.csv
    inspect t.csv
    empty "$(giveaways)"
}

test_nothing_is_given_away_by_copied_rows_groups_rare_classes_or_luck() {
    table a,b,label 'r, z, y' 100 | awk '{ print } NR > 1 { print; print }' >copies.csv
    table patient,height,x,label '"p" int(i / 5), int(i / 5) * 37 % 101, r, int(i / 5) % 3 == 0' >visits.csv
    table a,constant,label 'r, 1, i % 60 == 0' >rare.csv
    awk 'BEGIN { srand(2); for (i = 0; i <= 24; i++) { for (c = 0; c < 800; c++) printf "%s,", i ? rand() : "c" c
        print i ? i % 8 == 0 : "label" } }' >wide.csv
    for options in copies.csv "visits.csv --group_key patient" rare.csv wide.csv; do
        # shellcheck disable=SC2086
        inspect $options
        holds data.json '.giveaways == [], .sorted_by_label == false'
    done
    check test "$(wc -l <<<"$said")" -lt 70
    holds data.json '.columns | length == 801'
    inspect visits.csv
    says "patient gives away"
}

test_examples_and_groups_that_splits_share() {
    mkdir set
    table site,a,b,label 'i % 50, r, z, y' >set/train.csv
    { SEED=2 table site,a,b,label '45 + i, r, z, y' 40 && sed -n 11,20p set/train.csv; } >set/test.csv
    inspect set
    says "10 of 50 test examples"
    holds data.json '[.shared[] | select(.split == "test") | .shared] | add == 10'
    ok train --dataset set --validation_split 0
    says "warning: 10 of the 50 test examples are training examples too, so their scores are too good; set/test.csv:42 is set/train.csv:11"
    inspect set --group_key site --validation_split 0
    holds data.json '[.shared[] | [.by, .shared]] == [["inputs", 10], ["group", 14]]'
}

test_users_text_cannot_command_the_terminal_and_wide_letters_line_up() {
    table '名前,a\033[2J,label' 'i % 2 ? "東京" : "x\033]0;\302\233\342\200\256", r, y' 30 >t.csv
    inspect t.csv
    exits 1 env LC_ALL=C grep -P '\x1b|\xc2\x9b|\xe2\x80\xae' <<<"$said"
    ok trellis data t.csv
    says $'\n  名前   input'
    says $'\n  label  label'
    holds data.json '.columns[1].name == "a\u001b[2J"'
}

test_images_get_a_contact_sheet_that_shows_augmentation() {
    mkdir -p set/{train,test}/{cat,пёс}
    for seed in {1..6}; do
        "$BUILD/tests/draw_image" 1"$seed" 12 3 set/train/cat/"$seed".png >/dev/null
        "$BUILD/tests/draw_image" 2"$seed" 12 3 set/train/пёс/"$seed".png >/dev/null
    done
    cp set/train/cat/3.png set/test/пёс/twin.png
    cp set/train/cat/4.png set/test/cat/twin.png
    inspect set --validation_split 0
    says "Contact sheet: outputs/contact_sheet.png"
    says "#1 is пёс"
    holds data.json '.contact_sheet.examples == 12, .fields[0].type == "image", (.shared[0] | .shared == 2, .same_label == 1)'
    equal "$(ls -A outputs)" contact_sheet.png
    ok trellis data set --validation_split 0 --contact_sheet same.png
    check cmp same.png outputs/contact_sheet.png
    ok trellis data set --validation_split 0 --random_crop 2 --contact_sheet moved.png
    exits 1 cmp -s same.png moved.png
    exits 2 trellis data set --contact_sheet config.yaml
}

test_text_masks_series_and_named_fields() {
    inspect
    holds data.json '.unit == "tokens", .fields[0].vocabulary == 25, .fields[0].unknown.train == 0, .shared[0].shared == .shared[0].checked'
    inspect --model unet --contact_sheet none
    holds data.json '.labels[0] | .unit == "pixels", ([.classes[].train] | add) == .total.train'
    inspect --model forecast
    holds data.json '.labels[0].name == "sales", .labels[0].test.mean > .labels[0].train.mean, .columns[1].name == "temperature"'
    table review,label '(y ? "good" : "bad") " parcel number " i " came on the day that was promised", y' >t.csv
    inspect t.csv
    says "Models for such data: bert, text_classifier"
    holds data.json '.fields[0] | .name == "review", .mean_length == 11, .unknown.valid > 0.09'
    check test ! -e outputs
}

run_tests
