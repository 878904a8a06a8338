#!/usr/bin/env bash
# Scaffolds a model, a loader or a whole project from template/. It overwrites nothing.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
usage="Usage: scripts/new.sh model NAME [--kind KIND] [--trainer]
       scripts/new.sh dataloader NAME [--kind KIND]
       scripts/new.sh project DIR [--no-examples] [--kind KIND] [--trainer]

  --kind KIND     image (the default), table or language; for a model also text_table,
                  segmentation, generation or series
  --trainer       give the model a trainer of its own
  --no-examples   leave the example models out; the project starts with one new model"

refuse() {
    echo "error: $1" >&2
    exit 2
}

kind=image trainer=false examples=true shapes_model=false words=()
while (($#)); do
    case $1 in
    --kind) kind=${2-} shapes_model=true && shift $(($# > 1)) ;;
    --kind=*) kind=${1#*=} shapes_model=true ;;
    --trainer) trainer=true shapes_model=true ;;
    --no-examples | --no_examples | --bare) examples=false ;;
    --examples) examples=true ;;
    -h | --help) echo "$usage" && exit ;;
    -*) refuse "unknown option $1"$'\n'"$usage" ;;
    *) words+=("$1") ;;
    esac
    shift
done
((${#words[@]} == 2)) || refuse "expected what to make, and its name"$'\n'"$usage"
case ${kind,,} in
image | images | classifier | image-classifier | image_classifier) kind=image ;;
table | tabular) kind=table ;;
language | lm | text | language-model | language_model) kind=language ;;
text_table | text-table | text_classifier | text-classifier) kind=text_table ;;
segmentation | masks | unet) kind=segmentation ;;
generation | generative | vae) kind=generation ;;
series | time_series | time-series | forecast) kind=series ;;
*) refuse "--kind: expected image, table, text_table, language, segmentation, generation or series, got \"$kind\"" ;;
esac

is_name() { [[ $1 =~ ^[abcdefghijklmnopqrstuvwxyz][abcdefghijklmnopqrstuvwxyz0-9_]{0,39}$ && $1 != @(nn|nn_*|auto) ]]; }

# check_name FOLDER NAME: options ignore letter case, so names must too.
check_name() {
    local taken
    is_name "$2" || refuse "\"$2\" cannot be a name: use up to 40 lower-case letters, digits and _, starting with a letter, and not auto, nn or nn_..."
    for taken in "$root/$1"/*; do
        taken=${taken##*/}
        [[ ${taken,,} != "$2" && ${taken,,} != "$2.c" ]] || refuse "$1/$taken already exists"
    done
}

# Builds in a temporary folder that is then renamed, so that a failure leaves nothing behind.
begin() {
    mkdir -p "$(dirname "$1")"
    draft=$(mktemp -d "$(dirname "$1")/.new.XXXXXX")
    trap 'rm -rf "$draft"' EXIT
    chmod "$(umask -S)" "$draft"
}

# fill FILE TO: model and loader are the names.
fill() { sed -e "s/my_model/\x01/g; s/my_loader/${loader-}/g; s/\x01/$model/g" "$root/template/$1" >"$2"; }

new_model() {
    model=$1
    check_name models "$model"
    begin "$root/models/$model"
    mkdir "$draft/tests"
    fill "model/$kind/model.c" "$draft/model.c"
    fill "model/$kind/config.yaml" "$draft/config.yaml"
    fill model/test.sh "$draft/tests/test.sh"
    if $trainer; then
        fill model/trainer.c "$draft/trainer.c"
        sed -i -e "s/^const BaseModel /extern const BaseTrain ${model}_trainer;\n\n&/" \
            -e "s/^    .forward = forward,/&\n    .trainer = \&${model}_trainer,/" "$draft/model.c"
    fi
    mv -T "$draft" "$root/models/$model"
}

# A model that takes this kind of data and can predict.
find_model() {
    local takes folder
    case $kind in
    image) takes='NN_(IMAGE|TABLE)_DATA' ;;
    table) takes=NN_TABLE_DATA ;;
    language) takes=NN_TEXT_DATA ;;
    esac
    for folder in "$root"/models/{mlp,lstm_lm,*}; do
        grep -qsE "\.takes = $takes" "$folder"/*.c || continue
        ! grep -qsE 'nn_refuse_predictions|\.search = ' "$folder"/*.c || continue
        echo "${folder##*/}"
        return
    done
}

new_loader() {
    loader=$1
    check_name dataloaders "$loader"
    [[ -d $root/template/dataloader/$kind ]] || refuse "--kind $kind is for a model: a built-in loader reads its data"
    model=$(find_model)
    if [[ -z $model ]]; then
        new_model "$loader"
        echo "Made models/$model/, since no model took this kind of data."
    fi
    begin "$root/dataloaders/$loader"
    mkdir "$draft/tests"
    fill "dataloader/$kind/loader.c" "$draft/loader.c"
    cp "$root/template/dataloader/$kind/sample.txt" "$draft"
    fill dataloader/config.yaml "$draft/config.yaml"
    fill dataloader/test.sh "$draft/tests/test.sh"
    mv -T "$draft" "$root/dataloaders/$loader"
}

# Where updates will come from: this project's own source, or its origin without any password.
upstream() {
    local source=
    [[ ! -f $root/.trellis ]] || source=$(sed -n 's/^source //p' "$root/.trellis")
    [[ -n $source || ! -e $root/.git ]] || source=$(git -C "$root" remote get-url origin 2>/dev/null | sed -E 's|^(https?://)[^/@]*@|\1|' || true)
    echo "${source:-$root}"
}

new_project() {
    local target title identity=() arguments=(--kind "$kind")
    target=$(realpath -m -- "$1") title=$(basename "$target")
    [[ ! -e $target || (-d $target && -z $(ls -A "$target")) ]] || refuse "$1 already exists, and is not an empty folder"
    [[ $target != "$root"/* ]] || refuse "$1 is inside this project; choose a place outside it"
    command -v git >/dev/null || refuse "a project needs git; install it first"
    begin "$target"
    { "$root/scripts/files.sh" framework && echo LICENSE && { ! $examples || "$root/scripts/files.sh" examples; }; } |
        (cd "$root" && xargs -d'\n' cp --parents --preserve=mode -t "$draft")
    "$root/scripts/files.sh" delivered "$(upstream)" >"$draft/.trellis"
    cp "$root"/template/project/{training_log.md,hptuning_config.yaml} "$draft"
    # shellcheck disable=SC2001
    { echo "# $(sed 's/[][\\`*<>&#!|~]/\\&/g' <<<"${title//$'\n'/ }")" && tail -n +2 "$root/template/project/README.md"; } >"$draft/README.md"
    if [[ -d $draft/models/enas ]] && ! $shapes_model; then
        cp "$root/config.yaml" "$draft"
        [[ ! -e $root/hptuning_config.yaml ]] || cp "$root/hptuning_config.yaml" "$draft"
    else
        model=$(LC_ALL=C tr -c 'a-z0-9\n' _ <<<"${title,,}")
        is_name "$model" && [[ ! -e $draft/models/$model ]] || model=first
        ! $trainer || arguments+=(--trainer)
        "$draft/scripts/new.sh" model "$model" "${arguments[@]}" >/dev/null
        fill project/config.yaml "$draft/config.yaml"
    fi
    git -C "$draft" -c init.defaultBranch=main init --quiet
    git -C "$draft" var GIT_AUTHOR_IDENT >/dev/null 2>&1 || identity=(-c user.name=Trellis -c user.email=trellis@localhost)
    git -C "$draft" add --all
    git -C "$draft" "${identity[@]}" -c commit.gpgSign=false commit --quiet --no-verify --message "Start from the Trellis template"
    # An empty folder may be the user's current directory, so it is filled rather than replaced.
    if [[ -d $target ]]; then find "$draft" -mindepth 1 -maxdepth 1 -exec mv -t "$target" {} +; else mv -T "$draft" "$target"; fi
}

name=${words[1]}
[[ ${words[0]} == project ]] || $examples || refuse "--no-examples is for a project"
case ${words[0]} in
model)
    new_model "$name"
    echo "Made models/$name/. CHANGE marks what to make your own. Next:
  make && build/trellis check --model $name
  ./train_local_cpu.sh --model $name --wait
  make test ONLY=models/$name"
    ;;
dataloader | loader)
    ! $trainer || refuse "--trainer is for a model"
    new_loader "$name"
    echo "Made dataloaders/$name/. CHANGE marks what to make your own. Next:
  ./train_local_cpu.sh --config dataloaders/$name/config.yaml --wait
  make test ONLY=dataloaders/$name"
    ;;
project)
    new_project "$name"
    printf 'Made %s. Next:\n  cd %q && make run\n' "$name" "$name"
    ;;
*) refuse "expected model, dataloader or project, got \"${words[0]}\"" ;;
esac
