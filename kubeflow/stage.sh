#!/usr/bin/env bash
# A step of the Kubeflow pipeline: kubeflow/stage.sh VOLUME JSON_LIST_OF_OPTIONS [OPTION...]
# The volume is the working folder, so that data/, outputs/ and training_log.md outlive the pod.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
volume=$1 list=$2
shift 2

refuse() {
    echo "error: $1" >&2
    exit 2
}

jq -e 'type == "array" and all(type | IN("string", "number", "boolean"))' <<<"$list" >/dev/null 2>&1 ||
    refuse "options: expected a list such as [\"--num_epochs\", \"3\"], got $list"
mapfile -d '' options < <(jq -j '.[] | tostring + "\u0000"' <<<"$list")
for option in "${options[@]}"; do
    [[ ${option,,} != --@(job[-_]dir|export[-_]path|until|serve)?(=*) ]] || refuse "${option%%=*}: the pipeline sets this"
done

[[ -d $volume && -w $volume ]] || refuse "user $EUID cannot write in the volume at $volume"
cd "$volume"
for name in config.yaml models dataloaders; do
    [[ -e $name ]] || ln -sfn "$root/$name" "$name"
done
exec "${TRELLIS:-trellis}" pipeline "${options[@]}" "$@"
