#!/usr/bin/env bash
# tests/tools/options_page.sh BUILD: prints docs/options.md, from the option tables as --help shows them.
set -euo pipefail
build=$(readlink -f "$1")
cd "$(dirname "$0")/../.."
models=(bert enas 'enas --network_type cnn --cnn_space '{macro,micro} lstm_lm macro_net mlp mnist_cnn resnet transformer unet vae)
loaders=(text csv series numpy tfrecord image_folder image_masks idx cifar10 random_tokens random_images)

# Turns help into lines of SECTION, NAME, VALUE and MEANING, with tabs between. A meaning starts
# in column 35, on the next line if the value is long.
rows() {
    awk -v OFS='\t' '
        function flush() {
            if (line == "") return
            name = value = meaning == "" ? substr(line, 5, 30) : substr(line, 5)
            sub(/ .*/, "", name)
            sub(/^[^ ]* */, "", value)
            sub(/ *$/, "", value)
            print section, name, value, meaning == "" ? substr(line, 35) : meaning
            line = meaning = ""
        }
        /^   / { meaning = substr($0, 35); next }
        { flush() }
        /^  --/ { line = $0 }
        /^[A-Z]/ { section = $0 }
        END { flush() }'
}

# table PATTERN: the rows of the sections that match, in Markdown.
table() {
    printf '\n| Option | Default | Meaning |\n|---|---|---|\n'
    awk -F'\t' -v pattern="$1" '$1 ~ pattern {
        gsub(/[|<*]/, "\\\\&", $4)
        gsub(/--[a-z_-]+/, "`&`", $4)
        printf "| `%s` | %s | %s |\n", $2, $3 == "" ? "" : "`" $3 "`", $4
    }'
}

run_rows() { "$1" train --help --config /dev/null "${@:2}" | rows; }
summary() { awk -F'\t' -v pattern="$1" '$1 ~ pattern { sub(/^[^:]*: /, "", $1); print toupper(substr($1, 1, 1)) substr($1, 2) "."; exit }'; }

# The toy model leaves the common defaults as they are, but for the loader.
common=$(run_rows "$build/tests/toy_trellis" --model toy --dataloader auto | sed 's/\tmodel\t[^\t]*/\tmodel\t/')
search=$(run_rows "$build/tests/searchable_trellis" --model stack | grep -E '^(Architecture|Search|Strategy)')

cat <<'END'
# Options

<!-- `make docs` writes this page from the option tables. -->

`trellis COMMAND --help` shows the same, with your own models and with the values that a run would get
now. [Running](running.md#options) says how options are written and which source wins.

## Every run
END
table '^Common' <<<"$common"

printf '\n## Models\n'
for model in "${models[@]}"; do
    read -ra words <<<"$model"
    own=$(run_rows "$build/trellis" --model "${words[@]}")
    printf '\n### %s\n\n%s' "$model" "$(summary '^Model' <<<"$own")"
    awk -F'\t' 'NR == FNR { usual[$2] = $3; next }
        $1 ~ /^(Common|Search|Strategy)/ && $2 != "model" {
            if ($3 != usual[$2]) changed = changed (changed ? ", " : "") "`" $2 ": " $3 "`"
            if (match($4, /--(shared|derive)_[a-z0-9_]+/)) aliases = aliases (aliases ? ", " : "") "`" substr($4, RSTART + 2, RLENGTH - 2) "` for `" $2 "`"
        }
        END { print (changed ? " Its own defaults are " changed "." : "") (aliases ? " It also takes " aliases "." : "") }
    ' <(echo "$common" && echo "$search") - <<<"$own"
    table '^(Model|Trainer)' <<<"$own"
done

printf '\n## Architecture search\n\nOf every [searchable model](search.md).\n'
table . <<<"$search"

printf '\n## Loaders\n\nLoaders that have an option of the same name share its row.\n'
for loader in "${loaders[@]}"; do
    run_rows "$build/trellis" --dataloader "$loader" | awk -F'\t' -v OFS='\t' -v loader="$loader" '$1 ~ /^Loader/ { $1 = loader; print }'
done | awk -F'\t' -v OFS='\t' '
    !($2 in users) { order[++count] = $2; row[$2] = $2 OFS $3 OFS $4; users[$2] = $1; next }
    { users[$2] = users[$2] ", " $1 }
    END { for (i = 1; i <= count; i++) print "Loader", row[order[i]] " (" users[order[i]] ")" }' | table .

printf '\n## Commands\n'
for command in train check predict serve pipeline verdict tune convert runs bench; do
    printf '\n### trellis %s\n' "$command"
    "$build/trellis" "$command" --help | rows | table '^Options of'
done
for launcher in train_local_dist.sh train_cloud.sh; do
    printf '\n### %s\n' "$launcher"
    TRELLIS=$build/trellis "./$launcher" --help | rows | table '^(Options of|Processes)'
done
