#!/usr/bin/env bash
# That the tests can fail: the helpers of tests/support/e2e.sh, the runner, and CI's data stage.
# shellcheck disable=SC2016
source tests/support/e2e.sh

# each_is OUTCOME: each line of the input is the body of a test. Judged without the helpers under test.
each_is() {
    local body count=0
    while IFS= read -r body; do
        printf 'source %q\nmake_project() { %s; }\ntest_it() {\n%s\ntrue\n}\nrun_tests\n' "$PROJECT/tests/support/e2e.sh" \
            "cp $(printf %q "$PWD")/given/* ." "$body" >inner.sh
        TEST='' bash inner.sh >inner.log 2>&1 </dev/null && status=OK || status=FAILED
        if [[ $status != "${1/SKIP/OK}" ]] || ! grep -q "^\[ $1 \] test_it" inner.log; then
            echo "expected $1 from: $body" && sed 's/^/> /' inner.log
            exit 1
        fi
        count=$((count + 1))
    done
    ((count > 0))
}

give_files() {
    mkdir given
    echo '{"loss": 0.5, "name": "a", "none": [], "list": [3, 1], "gone": null}' >given/a.json
    printf '{"loss": %s}\n' 9 1 >given/lines.json
    printf 'one\ntwo\n' >given/text
    : >given/blank
}

test_holds_is_true_only_of_what_is_there() {
    give_files
    each_is OK <<'END'
holds a.json '.loss < 1 and .loss <= 0.5 and .loss >= 0.5 and .loss > 0 and .loss + 1 == 1.5 and .name < "b" and .name != "b"'
holds a.json '.gone == null and .loss != null and (.none | length) == 0 and all(.list[]; . > 0) and (.list | all(. < 4))'
holds a.json .name; holds lines.json '.loss > 0'; holds a.json '.list[] > 0'
END
    each_is FAILED <<'END'
holds a.json '.loss < 0.5'
holds a.json '.loss > 0.5'
holds a.json '.loss <= 0.4'
holds a.json '.loss >= 0.6'
holds a.json '.ppl < 1'
holds a.json '.ppl <= 1'
holds a.json '.loss > .ppl'
holds a.json ".loss >= $(jq .ppl a.json)"
holds a.json '.name > 1'
holds a.json '.loss * nan < 1'
holds a.json '.ppl == .accuracy'
holds a.json '.ppl != 1'
holds a.json '.ppl + 1 > 0'
holds a.json '.ppl | length == 0'
holds a.json '.none | all(. > 0)'
holds a.json 'all(.none[]; . > 0)'
holds a.json '.none[] > 0'
holds a.json '.list[] < 2'
holds a.json .ppl
holds lines.json '.loss < 2'
holds blank true
holds missing true
holds text true
holds a.json true false
END
}

test_text_is_looked_for_in_files_that_exist() {
    give_files
    each_is OK <<'END'
has text two; has text $'one\ntwo\n'; lacks text three; lacks blank one; ok echo hello; says hell
END
    each_is FAILED <<'END'
has text three
has text $'two\nthree'
has text ""
has missing one
lacks text two
lacks missing one
lacks . one
lacks blank text one
ok echo hello; says bye
ok echo hello; says ""
END
}

test_two_failures_are_not_equal() {
    give_files
    each_is OK <<'END'
equal "$(head -n 1 text)" one; equal "$(grep -c three text)" 0; empty "$(grep three text)"; equal "$(yes | head -n 1)" y
count() { grep -c three text; }; equal "$(count)" 0
END
    each_is FAILED <<'END'
equal a b
equal "$(cat missing)" "$(cat missing)"
equal "$(echo error; false)" "$(echo error; false)"
equal "$(cat missing | wc -l)" 0
equal "$(sed -n 9p text)" "$(sed -n 8p text)"
equal "$(jq .ppl a.json)" "$(jq .accuracy a.json)"
empty a
empty "$(find missing)"
empty "$(grep one missing)"
empty "$(false | grep one)"
check cmp <(cat missing) <(cat missing)
END
}

test_no_failure_is_lost() {
    give_files
    each_is OK <<'END'
exits 3 bash -c 'exit 3'; check true; text=$(false) || true; slow() { false; }; slow & exits 1 wait $!
END
    each_is SKIP <<<'skip "for a reason"'
    each_is FAILED <<'END'
false
false | cat
ok false
ok
exits 2 true
check false
check
echo "$(fail inside)"
echo a | while read -r line; do equal "$line" b; done || true
local text=$(false)
bash -c 'exit 77'
echo "$(false)"; skip "too late"
END
    printf 'source tests/support/e2e.sh\ntest_it() { true; }\nrun_tests\n' >one.sh
    exits 1 env -C "$PROJECT" TEST=other bash "$PWD/one.sh"
}

test_weights_are_compared_only_if_there_are_some() {
    mkdir given
    printf '\0\0\0\0\0\0\0\0\0\0\x80\x3f' >given/one
    printf '\0\0\0\0\0\0\0\0\0\0\0\x40' >given/two
    printf '\0\0\0\0\0\0\0\0\0\0\x80\x7f' >given/inf
    printf '\0\0\0\0\0\0\0\0\0\0\xc0\x7f' >given/nan
    : >given/blank
    local arrange='for f in *; do mkdir "$f.d"; cp "$f" "$f.d/model.safetensors"; done;'
    each_is OK <<<"$arrange same_weights one.d one.d; close_weights one.d two.d 1"
    printf "$arrange %s\n" 'same_weights '{'one.d two.d','blank.d blank.d','none none'} \
        'close_weights '{'one.d two.d','inf.d inf.d','nan.d nan.d','none none'}' 0.5' | each_is FAILED
}

# set -e passes over `! command`, and a second function of one name replaces the first.
test_no_test_file_has_a_check_that_the_shell_ignores() {
    cd "$PROJECT" || return
    local file files=(tests/*/test_*.sh template/*/test.sh)
    empty "$(grep -nP '^\s*(! |\[\[ [^]]* \]\] && \[\[ [^]]* \]\]$)(?!.*(\|\||&&|\\$))' "${files[@]}")"
    for file in "${files[@]}"; do
        empty "$(grep -o '^test_[a-z0-9_]*()' "$file" | sort | uniq -d)"
    done
}

test_ci_fails_if_it_has_data_and_every_data_test_skips() {
    mkdir -p .ci tests/data bin
    cp "$PROJECT/.ci/run" .ci
    cp -r "$PROJECT"/tests/{run.sh,support} tests
    printf '#!/bin/sh\n' | tee scripts/setup.sh >bin/git
    # The project's own recipe for the data stage, and nothing for the others.
    { echo 'BUILD := .' && sed -n '/^test-data:/,/^$/p' "$PROJECT/tests/framework.mk" && printf '%%:\n\t@:\n'; } >Makefile
    printf '%s\n' 'source tests/support/e2e.sh' 'test_it() { [[ -d $DATA/ptb ]] || skip "no ptb"; }' run_tests >tests/data/test_it.sh
    chmod +x bin/git
    export PATH=$PWD/bin:$PATH TEST=''
    ok .ci/run all
    says "NOT RUN: the tests on real data"
    mkdir -p ../shared/data
    exits 2 .ci/run all
    says "every test was skipped"
    mkdir ../shared/data/ptb
    ok .ci/run all
    says "1 passed, 0 failed"
}

test_lint_in_the_background_fails_ci_and_does_not_outlive_it() {
    mkdir -p .ci bin
    cp "$PROJECT/.ci/run" .ci
    printf '#!/bin/sh\n' | tee scripts/setup.sh >bin/git
    chmod +x bin/git
    export PATH=$PWD/bin:$PATH
    printf 'lint:\n\t@echo untidy; false\ntest-docs:\n\t@:\n' >Makefile
    exits 2 .ci/run lint docs
    says untidy
    printf '%s\n\t%s\n' lint: '@flock held sh -c "touch began; sleep 60"' test-docs: '@until [ -e began ]; do sleep 0.05; done; false' >Makefile
    exits 2 .ci/run lint docs
    check flock -w 10 held true
}

run_tests
