#!/usr/bin/env bash
# The layout of base/, as docs/architecture.md gives it.
source tests/support/e2e.sh

# Folders and public headers, lowest first.
layers() { sed -n '/^## Layout/,/^models\//s/^  \([a-z]\+\(\/\|\.h\)\( [a-z]\+\(\/\|\.h\)\)*\)  .*/\1/p' docs/architecture.md | tr ' ' '\n' | tr -d /; }
sources() { find base -type f \( -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' \); }
includes() { sources | xargs grep -oHP '^#\s*include "\K[^"]+' | tr : ' '; }

# upward: of the pairs of files on standard input, those whose second is of a later layer.
upward() {
    awk -v order="$(layers)" 'BEGIN { for (i = split(order, names, "\n"); i; i--) rank[names[i]] = i }
        { split($1, from, "/"); split($2, to, "/") } to[1] != "base" || rank[to[2]] > rank[from[2]]'
}

# For each call from one object to another: the two files, and the function.
calls() {
    find base -name '*.c' | sed "s|\\.c\$|.o|" | (cd "$BUILD/obj" && xargs nm -gA) |
        awk '{ sub(/:.*/, "", $1) } $(NF - 1) == "U" { used[$1 " " $NF]; next } { owner[$NF] = $1 }
            END { for (use in used) { split(use, part, " "); if (part[2] in owner) print part[1], owner[part[2]], part[2] } }'
}

test_every_folder_includes_and_calls_only_those_before_it() {
    cd "$PROJECT" || return
    equal "$(find base -mindepth 1 -maxdepth 1 -printf '%f\n' | sort)" "$(layers | sort)"
    equal "$(echo base/core/a.c base/cli/cli.h | upward)" "base/core/a.c base/cli/cli.h"
    empty "$(includes | upward)"
    empty "$(calls | upward)"
}

test_no_files_or_nested_folders_include_each_other() {
    cd "$PROJECT" || return
    includes >"$scratch/files"
    ok tsort "$scratch/files"
    # A public header is a layer of its own.
    sed -E 's#(base/[^ ]+)/[^/ ]+#\1#g' "$scratch/files" >"$scratch/folders"
    ok tsort "$scratch/folders"
}

test_no_folder_holds_over_15_per_cent_of_base() {
    cd "$PROJECT" || return
    empty "$(sources | xargs wc -l | awk '$2 ~ /^base/ { split($2, part, "/"); lines[part[2]] += $1; all += $1 }
        END { for (folder in lines) if (lines[folder] > 0.15 * all) print folder, lines[folder], all }')"
}

test_public_headers_show_nothing_of_the_frameworks_insides() {
    cd "$PROJECT" || return
    for header in model train dataloader op; do cc -I. -MM -MG "base/$header.h"; done | tr ' ' '\n' | grep '^base/' | sort -u >"$scratch/shown"
    has "$scratch/shown" base/layers/layers.h
    empty "$(grep -vx base/runtime/options.h "$scratch/shown" |
        grep -E '^base/(runtime|storage|dist|jobs|training|engine|onnx)/|/(graph|network|trace|memory_pool|config|logger|stream|optimizer)\.h')"
    exits 1 grep '#include "' base/trellis.h
}

test_only_storage_and_the_cloud_know_of_buckets() {
    cd "$PROJECT" || return
    exits 1 grep -rnE 'bucket_paths\.h|nn_bucket_key|gs://|NN_BUCKET' base --exclude-dir storage --exclude-dir cloud
}

test_base_names_no_model_or_loader_and_they_use_only_its_public_headers() {
    cd "$PROJECT" || return
    exits 1 grep -rnE '#include "(models|dataloaders|tests)/' base
    exits 1 grep -rniE 'enas|mnist_cnn|resnet|lstm_lm|corpus|random_tokens|[a-z]_dataloader\b *[;,)]' base --exclude enas.c # the strategy
    exits 1 grep -rnP '#include "base/(?!(model|train|dataloader|op|kernels/scalar)\.h)' --exclude-dir tests models dataloaders template
}

test_base_exports_only_nn_names_and_only_commands_exit() {
    empty "$(cd "$PROJECT" && find base -name '*.c' | sed "s|\\.c\$|.o|" | (cd "$BUILD/obj" && xargs nm -g --defined-only) |
        awk 'NF == 3 && $3 !~ /^(nn_|trellis_|__|main$)/ { print $3 }')"
    exits 1 grep -rnE '\b_?exit\(' "$PROJECT/base"
}

run_tests
