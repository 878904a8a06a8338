#!/usr/bin/env bash
# `make fuzz`: tests/fuzz/run.sh BUILD SECONDS [TARGET]. Corpora, logs and crashes stay in BUILD/work.
set -euo pipefail
build=$(readlink -f "$1") seconds=$2

fuzz() {
    mkdir -p "$build/work/$1/corpus"
    cd "$build/work/$1"
    if FUZZ_TARGET=$1 "$build/fuzzer" corpus -max_total_time="$seconds" -max_len=4096 -timeout=20 -rss_limit_mb=4096 >log 2>&1; then
        echo "$1: $(tail -n 1 log)"
    else
        echo "$1: FAILED; see $PWD/log"
        return 1
    fi
}

export build seconds
export -f fuzz
# shellcheck disable=SC2016
"$build/fuzzer" | grep -E "^(${3:-.*})\$" | xargs -P "$(nproc)" -I{} bash -c 'fuzz "$1"' - {}
