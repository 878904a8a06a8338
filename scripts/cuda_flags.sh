#!/usr/bin/env bash
# Prints nvcc's flags for make: `compile NVCC ARCHITECTURES [strict]` or `link NVCC`.
set -euo pipefail
nvcc=$2

if [[ $1 == link ]]; then
    # So that cuBLAS is found at run time without LD_LIBRARY_PATH.
    toolkit=$(dirname "$(dirname "$(readlink -f "$(command -v "$nvcc")")")")
    for folder in "$toolkit/lib64" "$toolkit/lib"; do
        [[ ! -d $folder ]] || echo "-L$folder -Xlinker -rpath=$folder"
    done
    exit
fi

mapfile -t known < <("$nvcc" --list-gpu-arch | sed -n 's/^compute_\([0-9]*\)$/\1/p' | sort -n)
wanted=${3:-$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | grep -x '[0-9]*\.[0-9]' | tr -d . || true)}
# Code for a level runs on later ones of its generation, and the last PTX on all that follow.
wanted=${wanted:-75 80 90 100 120}

chosen=()
for level in $wanted; do
    nearest=${known[0]}
    for candidate in "${known[@]}"; do
        ((candidate > level)) || nearest=$candidate
    done
    chosen+=("$nearest")
done
for level in $(printf '%s\n' "${chosen[@]}" | sort -nu); do
    echo "-gencode arch=compute_$level,code=sm_$level"
done
echo "-gencode arch=compute_$level,code=compute_$level"
echo "-std=c++17 -O2 -I. -Wno-deprecated-gpu-targets -Xcompiler -fPIC,-fvisibility=hidden,-Wall,-Wextra"
# A kernel that spills registers is a slow one.
[[ -z ${4-} ]] || echo "-Werror all-warnings -Xcompiler -Werror -Xptxas --warn-on-spills,--warning-as-error"
