#!/usr/bin/env bash
# NAS-Bench-Macro's table: `make test-data DATA=folder`.
source tests/support/e2e.sh

test_macro_net_has_the_weights_and_flops_of_every_row() {
    local table=${DATA-data}/nas/nas_bench_macro.csv
    [[ -e $table ]] || skip "there is no $table"
    cd "$PROJECT"
    NAS_TABLE=$table ok "$BUILD/tests/test_image_spaces"
}

run_tests
