#!/usr/bin/env bash
# scripts/files.sh framework | examples | code | all: lists this project's files of that kind, one a line.
# scripts/files.sh manifest [SOURCE]: prints the record of the framework's files that update.sh reads.
# scripts/files.sh delivered [SOURCE]: the same, of the framework as this project got it.
# scripts/files.sh outdated: lists the tests that a clone has of a framework that update.sh has since replaced.
# Files that are neither in git nor source are left out, and added to the file $LEFT_OUT if that is set.
set -euo pipefail
cd "$(dirname "$0")/.."
shopt -s nullglob extglob

# What a new project gets, and update.sh keeps up to date.
framework=(
    Makefile .gitignore .clang-format .clang-tidy pyproject.toml train_*.sh
    Dockerfile .dockerignore kubeflow
    base docs scripts template runlogs/.gitkeep
    dataloaders/{cifar10.c,csv,demo,demo_images.c,demo_masks.c,demo_reviews.c,demo_series.c,demo_table.c}
    dataloaders/{idx.c,image_folder,image_masks,numpy,random_images.c,random_tokens.c,series,text,tfrecord}
    tests/{run.sh,tests.mk,ops,support,unit/test_ops.c,requirements/lint.txt}
)
examples=(models/{bert,enas,forecast,lstm_lm,macro_net,mlp,mnist_cnn,resnet,text_classifier,transformer,unet,vae})

# What nobody has committed leaves the project only if it is known to be source, and not a key or data.
is_source() {
    local name=${1##*/}
    case /$1 in
    /.@(clang-format|clang-tidy|gitignore|dockerignore|pre-commit-config.yaml|trellis|ci/run|github/workflows/ci.yml) | /runlogs/.gitkeep) return 0 ;;
    */.*) return 1 ;;
    *.c | /tests/fixtures/*) return 0 ;;
    esac
    [[ ${name,,} != *@(secret|credential|password)* ]] || return 1
    [[ ${name,,} != @(?(*.)env|?(*[._-])@(key|keys|token)).@(sh|py|yaml) ]] || return 1
    case $1 in
    @(base|models|dataloaders|scripts|tests|kubeflow|template|docs)/*.@(h|cu|cuh|cpp|inc|def|mk|sh|sbatch|py|jq|awk|html|md|yaml)) ;;
    docs/*.svg | @(template|dataloaders)/*/sample.txt | scripts/@(datasets|moved_files).txt | tests/requirements/*.txt) ;;
    Makefile | Dockerfile | LICENSE | pyproject.toml | @(README|CHANGELOG|CONTRIBUTING|training_log).md) ;;
    train_+([a-z_]).sh | @(config|cloud|hptuning_config).yaml) ;;
    *) return 1 ;;
    esac
}

# Without what git ignores, whether or not this is a repository.
list() {
    local path scratch
    local -A tracked=()
    [[ ! -e .git ]] || while IFS= read -r -d '' path; do tracked[$path]=1; done < <(git ls-files -z)
    scratch=$(mktemp -d)
    git init --quiet --bare "$scratch"
    git -c core.quotePath=false --git-dir "$scratch" --work-tree . ls-files --others --exclude-standard -- "$@" |
        while IFS= read -r path; do
            if [[ $path == *.new || $path == *~ ]]; then
                continue
            elif [[ -n ${tracked[$path]-} ]] || is_source "$path"; then
                echo "$path"
            elif [[ -n ${LEFT_OUT-} ]]; then
                echo "$path" >>"$LEFT_OUT"
            fi
        done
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
outdated)
    [[ -f .trellis && -e .git && -f tests/framework.mk ]] || exit 0
    cloned=$(git merge-base HEAD upstream/HEAD 2>/dev/null || git merge-base HEAD origin/HEAD 2>/dev/null) || cloned=
    # With no remote to ask, it is the last commit before the first update. A source archive has none.
    if [[ -z $cloned ]] || git cat-file -e "$cloned:.trellis" 2>/dev/null; then
        first_update=$(git log --diff-filter=A --format=%H -- .trellis 2>/dev/null | tail -n 1) || true
        cloned=$(git rev-parse --quiet --verify "${first_update:-HEAD}${first_update:+^}") || exit 0
    fi
    [[ $(git ls-tree -r "$cloned" base | awk '{ print $3, $4 }' | sort) != "$(tr -d '\r' <.trellis | grep -E '^\w{40} base/' | sort)" ]] || exit 0
    git ls-tree -r --name-only "$cloned" tests | grep -vxFf <(tr -d '\r' <.trellis | cut -d' ' -f2-) | while IFS= read -r path; do
        [[ ! -e $path ]] || echo "$path"
    done
    ;;
*)
    echo "usage: $0 framework | examples | code | all | outdated | manifest [SOURCE] | delivered [SOURCE]" >&2
    exit 2
    ;;
esac
