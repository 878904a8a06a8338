# shellcheck shell=bash
# A mock of the Hugging Face Hub, on tests/tools/file_server.c. Source it after e2e.sh.

# start_hub: serves $hub as the Hub, with an empty cache, and $cdn as the host that it sends downloads of weights to.
start_hub() {
    grep -q NN_HAVE_CURL "$BUILD/flags" || skip "this build has no libcurl"
    unset "${!HF_@}" "${!HUGGING@}" TRANSFORMERS_OFFLINE
    # shellcheck disable=SC2154
    hub=$scratch/hub cdn=$scratch/cdn
    local site
    for site in "$hub" "$cdn"; do
        mkdir "$site"
        touch "$site/requests.log"
        (cd "$site" && exec "$BUILD/tests/file_server") >"$site/port" &
        eventually test -s "$site/port"
    done
    printf '404\nX-Error-Code: EntryNotFound\n' >"$hub/404.head"
    HF_ENDPOINT=http://127.0.0.1:$(<"$hub/port")
    export HF_ENDPOINT HF_HOME=$scratch/hf no_proxy=127.0.0.1
}

# publish FOLDER OWNER/NAME: as the newest commit of main, which it leaves in $commit.
publish() {
    local file files hash
    files=$(find -L "$1" -type f -printf '%P\n' | sort)
    commit=$(cd "$1" && xargs sha1sum <<<"$files" | sha1sum | cut -c1-40)
    for file in $files; do
        local at=$hub/$2/resolve/$commit/$file
        mkdir -p "${at%/*}"
        if [[ $file == *.@(safetensors|bin) ]]; then
            hash=$(sha256sum <"$1/$file" | cut -c1-64)
            cp "$1/$file" "$cdn/$hash"
            printf '%s\n' 302 "Location: http://127.0.0.1:$(<"$cdn/port")/$hash" "X-Linked-Etag: \"$hash\"" \
                "X-Linked-Size: $(wc -c <"$1/$file")" "X-Repo-Commit: $commit" >"$at.head"
        else
            cp "$1/$file" "$at"
            printf '%s\n' 200 "etag: W/\"$(git hash-object --stdin <"$1/$file")\"" "x-repo-commit: $commit" >"$at.head"
        fi
    done
    ln -sfn "$commit" "$hub/$2/resolve/main"
}
