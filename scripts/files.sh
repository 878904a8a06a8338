#!/usr/bin/env bash
# scripts/files.sh framework | examples | code | all: lists this project's files of that kind, one a line.
# scripts/files.sh manifest [SOURCE]: prints the record of the framework's files that update.sh reads.
# scripts/files.sh delivered [SOURCE]: the same, of the framework as this project got it.
set -euo pipefail
cd "$(dirname "$0")/.."
shopt -s nullglob

# What a new project gets, and update.sh keeps up to date.
framework=(
    Makefile .gitignore .clang-format .clang-tidy pyproject.toml train_*.sh
    Dockerfile .dockerignore kubeflow
    base docs scripts template runlogs/.gitkeep
    dataloaders/{cifar10.c,csv,demo,demo_images.c,demo_table.c,idx.c,image_folder.c,random_tokens.c,text,tfrecord}
    tests/{run.sh,tests.mk,ops,support,unit/test_ops.c,requirements/lint.txt}
)
examples=(models/{enas,lstm_lm,mlp,mnist_cnn,resnet})

# Without what git ignores, whether or not this is a repository.
list() {
    local path scratch
    scratch=$(mktemp -d)
    git init --quiet --bare "$scratch"
    git -c core.quotePath=false --git-dir "$scratch" --work-tree . ls-files --others --exclude-standard -- "$@" |
        while IFS= read -r path; do [[ $path == *.new || $path == *~ ]] || echo "$path"; done
    rm -rf "$scratch"
}

case ${1-} in
framework) list "${framework[@]}" ;;
examples) list "${examples[@]}" ;;
code) list "${framework[@]}" models dataloaders ;;
all) if [[ -e .git ]]; then git -c core.quotePath=false ls-files; else list .; fi ;;
manifest)
    echo "# The framework's files as they were delivered, for scripts/update.sh."
    echo "format 1"
    echo "source ${2-}"
    files=$(list "${framework[@]}")
    paste -d' ' <(xargs -d'\n' git hash-object --no-filters -- <<<"$files") <(echo "$files")
    ;;
delivered)
    # Not the working tree, which may hold the user's own files and edits.
    if [[ -f .trellis ]]; then
        cat .trellis
    elif [[ -e .git ]] && common=$(git merge-base HEAD origin/HEAD 2>/dev/null); then
        scratch=$(mktemp -d)
        git archive "$common" | tar -x -C "$scratch"
        "$scratch/scripts/files.sh" manifest "${2-}"
        rm -rf "$scratch"
    else
        scripts/files.sh manifest "${2-}"
    fi
    ;;
*)
    echo "usage: $0 framework | examples | code | all | manifest [SOURCE] | delivered [SOURCE]" >&2
    exit 2
    ;;
esac
