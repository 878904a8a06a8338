#!/usr/bin/env bash
# tests/run.sh BUILD [TEXT]: runs the test files whose paths contain TEXT, and sums them up.
# Those under tests/data need real data, and those under tests/cluster root, so they must be asked for.
set -uo pipefail
shopt -s nullglob
cd "$(dirname "$0")/.." || exit
BUILD=$(readlink -f "$1")
export BUILD
passed=0 failed=0 skipped=0
log=$(mktemp)
trap 'rm -f "$log"' EXIT

count() { grep -c "^\[ *$1 *\] " "$log"; }

for file in tests/unit/test_*.c tests/*/test_*.sh {models,dataloaders}/*/tests/test*.sh; do
    [[ $file == *"${2-}"* && ($file != tests/@(data|cluster)/* || ${2-} == tests/@(data|cluster)*) ]] || continue
    start=$SECONDS
    if [[ $file == *.c ]]; then "$BUILD/tests/$(basename "$file" .c)"; else bash "$file"; fi >"$log" 2>&1 </dev/null
    status=$?
    # cmocka lists failed and skipped tests a second time, so those are counted by what is left.
    ran=$(count RUN) ok=$(count OK) left_out=$(count SKIP)
    bad=$((ran - ok - left_out))
    ((bad > 0 || (status == 0 && ran > 0))) || bad=1
    passed=$((passed + ok)) failed=$((failed + bad)) skipped=$((skipped + left_out))
    printf '%-34s %3d ok%s  (%d s)\n' "$file" "$ok" "$( ((bad == 0)) || echo ", $bad FAILED")" $((SECONDS - start))
    if ((bad)); then grep -v '^\[ *\(OK\|RUN\) *\]' "$log"; else grep '^\[ *\(SKIP\|NOTE\) *\]' "$log"; fi
done
echo "$passed passed, $failed failed, $skipped skipped"
((failed == 0 && passed + skipped > 0))
