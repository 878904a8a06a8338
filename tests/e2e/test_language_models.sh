#!/usr/bin/env bash
# GPT-2 and Llama from tiny random files. transformers wrote them, and the answers in expected.json.
source tests/support/e2e.sh

TEXT="the cat's hat, 11 cats that chase the ashes"

# published FAMILY [EDIT]: makes the folder "source", with that edit of its config by jq.
published() {
    local fixtures=$PROJECT/tests/fixtures
    [[ $(trellis --version) == *"byte-level BPE: yes"* ]] || skip "this build has no PCRE2"
    rm -rf source export
    cp -r "$fixtures/language_models/$1" source
    cp "$fixtures/tokenizers/bpe.json" source/tokenizer.json
    jq "${2:-.}" "$fixtures/language_models/$1/config.json" >source/config.json
}

greedy() { trellis predict "$1" --text "$TEXT" --words 12 --temperature 0 --threads 1 "${@:2}"; }

answers_as_expected() {
    greedy "$1" | jq --slurpfile expected source/expected.json '{got: ., expected: $expected[0]}' >both.json
    holds both.json '.got.continuation == .expected.continuation'
    holds both.json '.got.perplexity / .expected.perplexity - 1 | fabs < 1e-5'
    holds both.json '.got.next_words[0].probability - .expected.probability | fabs < 1e-5'
}

test_each_family_answers_as_in_transformers() {
    for family in gpt2 llama; do
        published $family
        ok trellis import source export
        answers_as_expected export
    done
}

test_an_older_config_has_theta_outside_and_no_head_dim() {
    published llama 'del(.rope_parameters, .head_dim) | .rope_theta = 50 | .rope_scaling = null'
    ok trellis import source export
    answers_as_expected export
}

test_a_head_in_the_files_is_used_though_the_config_ties_it() {
    published llama '.tie_word_embeddings = true'
    ok trellis import source export
    answers_as_expected export
}

test_the_configs_eos_token_ends_the_text() {
    published llama '.eos_token_id = 9'
    ok trellis import source export
    greedy export >answer.json
    holds answer.json ".continuation == \"he'sat\" and .finish_reason == \"stop\""
}

test_an_empty_prompt_starts_from_the_end_of_a_text() {
    published gpt2
    ok trellis import source export
    : >empty.txt
    trellis predict export empty.txt --words 4 | jq .continuation >expected.json
    trellis predict export --text "" --words 4 >answer.json
    holds answer.json ".continuation == $(<expected.json)"
}

test_an_import_does_not_pass_over_another_tokenizer() {
    published gpt2
    exits 2 trellis import source export --tokenizer "$PROJECT/tests/fixtures/tokenizers/wordpiece.json"
    says tokenizer
}

test_a_number_in_quotes_is_named() {
    published gpt2 '.n_positions |= tostring'
    exits 2 trellis import source export
    says "n_positions is 48; expected a whole number from 1 up, without quotes"
}

test_what_is_not_computed_is_refused_by_name() {
    while read -r family key value; do
        published "$family" ".$key = $value"
        exits 2 trellis import source export
        says "config.json: $key"
        check test ! -e export
    done <<'END'
gpt2 activation_function "relu"
gpt2 scale_attn_weights false
gpt2 scale_attn_by_inverse_layer_idx true
gpt2 add_cross_attention true
gpt2 architectures ["GPT2ForSequenceClassification"]
llama hidden_act "gelu"
llama attention_bias true
llama mlp_bias true
llama head_dim 8
llama is_causal false
llama rope_scaling {"type":"linear","factor":2}
llama rope_parameters.rope_type "llama3"
llama rope_parameters.partial_rotary_factor 0.5
END
}

test_fine_tuning_on_short_windows_keeps_the_whole_context() {
    for _ in {1..20}; do echo "$TEXT"; done >cats.txt
    local run=(--dataset cats.txt --config /dev/null --sequence_length 4 --max_steps 1 --learning_rate 1e-12 --threads 1)
    for family in gpt2 llama; do
        published $family
        ok trellis train --init_from source "${run[@]}" --job-dir $family
        answers_as_expected $family
        ok trellis train --init_from $family "${run[@]}" --job-dir ${family}_again
        answers_as_expected ${family}_again
    done
}

test_a_prompt_past_the_context_is_told_of() {
    published gpt2
    ok trellis import source export
    ok trellis predict export --text "$TEXT$TEXT" --plain
    says "longer than the model's context"
    says "without its first 4 tokens"
    exits 2 trellis predict export --text "$TEXT" --context_length 49
    says "context_length: 49 is more than max_positions, 48"
}

run_tests
