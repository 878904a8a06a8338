#!/usr/bin/env bash
# Downloads a public data set into data/NAME, atomically and with checksums. A cut-off download resumes.
#   TRELLIS_DATA_DIR      another place than the project's data/
#   TRELLIS_DATA_MIRROR   fetch MIRROR/NAME/FILE instead of the usual addresses
#   TRELLIS_DATA_SETS     another list than scripts/datasets.txt
set -euo pipefail
scripts=$(dirname "$(readlink -f "$0")")
sets=${TRELLIS_DATA_SETS:-$scripts/datasets.txt}
data_dir=${TRELLIS_DATA_DIR:-$(dirname "$scripts")/data}

fail() {
    echo "error: $2" >&2
    exit "$1"
}

has() { command -v "$1" >/dev/null; }

# Goes on from the end of the file. A terminal gets a bar.
download() {
    local curl=(--silent --show-error) wget=(--quiet) status=0
    [[ ! -t 2 ]] || curl=(--progress-bar) wget+=(--show-progress)
    has curl || { wget "${wget[@]}" --continue --timeout 20 --tries 3 -O "$2" "$1"; return; }
    curl+=(--fail --location --connect-timeout 20 --speed-limit 1 --speed-time 30 --retry 2 -o "$2" "$1")
    curl "${curl[@]}" --continue-at - || status=$?
    ((status == 33)) || return $status
    curl "${curl[@]}" # the server cannot resume
}

# checksum FILE EXPECTED: of the same kind as that.
checksum() { if ((${#2} == 32)); then md5sum; else sha256sum; fi <"$1" | cut -d' ' -f1; }

fetch() {
    local expected=$1 file=$2 address actual start
    shift 2
    [[ ! -e $file || $(checksum "$file" "$expected") != "$expected" ]] || return 0
    for address; do
        while :; do
            start=0
            [[ ! -e $file ]] || start=$(wc -c <"$file")
            if ((start)); then echo "Resuming $address after $start bytes"; else echo "Fetching $address"; fi >&2
            download "$address" "$file" || break
            actual=$(checksum "$file" "$expected")
            [[ $actual != "$expected" ]] || return 0
            echo "$address: the checksum is $actual, not $expected" >&2
            rm "$file"
            ((start)) || break # or else the fault may be in what an earlier run left
        done
    done
    [[ -s $file ]] || rm -f "$file"
    fail 1 "could not get $(basename "$file"); $target is unchanged$([[ ! -e $file ]] || echo ", and the next run will resume")"
}

# An archive's own top folder is dropped.
unpack() {
    case $1 in
    *.tar.gz | *.tgz) tar -xzf "$1" -C "$2" --strip-components 1 --no-same-owner ;;
    *.zip) unzip -q -j "$1" -d "$2" ;;
    *) ln "$1" "$2" 2>/dev/null || cp "$1" "$2" ;;
    esac
}

names=$(awk '!/^#/ && NF && !seen[$1]++ { printf "%s%s", count++ ? ", " : "", $1 }' "$sets")
if [[ $# != 1 || $1 == -* ]]; then
    echo "Usage: scripts/get_data.sh NAME, where NAME is one of: $names" >&2
    [[ ${1-} == -h || ${1-} == --help ]] && exit 0
    exit 2
fi
name=${1,,}
[[ ", $names," == *", $name,"* ]] || fail 2 "unknown data set \"$1\"; expected one of: $names"
target=$data_dir/$name
leave_if_there() {
    [[ -d $target && -n $(ls -A "$target") ]] || return 0
    echo "$target is already there; remove it to download it again" >&2
    exit 0
}
leave_if_there

has curl || has wget || fail 1 "this needs curl or wget; run: scripts/setup.sh download"
has unzip || ! grep -q "^$name .*\.zip\b" "$sets" || fail 1 "this needs unzip; run: scripts/setup.sh download"
mkdir -p "$data_dir"
# Runs take turns, since they share what has arrived so far. Not every file system has locks.
exec {lock}<"$data_dir"
if ! flock --nonblock $lock 2>/dev/null; then
    echo "Waiting for any other download into $data_dir" >&2
    flock $lock 2>/dev/null || true
fi
leave_if_there
work=$data_dir/.$name.incomplete
trap 'rm -rf "$work/ready"; rmdir "$work" 2>/dev/null || true' EXIT
rm -rf "$work/ready"
mkdir -p "$work/ready"
while read -ra fields; do
    [[ ${fields[0]-} == "$name" ]] || continue
    file=${fields[2]##*/}
    addresses=("${fields[@]:2}")
    [[ -z ${TRELLIS_DATA_MIRROR-} ]] || addresses=("${TRELLIS_DATA_MIRROR%/}/$name/$file")
    fetch "${fields[1]}" "$work/$file" "${addresses[@]}" </dev/null
    unpack "$work/$file" "$work/ready" </dev/null
done <"$sets"
mv -T "$work/ready" "$target"
rm -r "$work"
echo "$target is ready: use --dataset $name" >&2
