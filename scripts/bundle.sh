#!/usr/bin/env bash
# `make bundle`: copies the packages' libraries and headers into bundle/. With that folder in the
# checkout, building needs only a compiler, and a C library no older than this machine's.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh test
rm -rf bundle bundle.new
mkdir -p bundle.new/lib bundle.new/include
trap 'rm -rf bundle.new' EXIT

read -ra flags < <(pkg-config --cflags --libs "$@")
headers=(cblas.h cyaml/cyaml.h yaml.h cjson/cJSON.h zlib.h sha2.h stb/stb_image.h stb/stb_image_write.h stb/stb_easy_font.h cmocka.h)
for header in "${headers[@]}" zconf.h openblas_config.h; do
    path=$(echo "#include <$header>" | ${CC:-cc} -E "${flags[@]}" - 2>/dev/null | grep -o "\"/[^\"]*/${header##*/}\"" | sed -n '1s/"//gp')
    install -D -m 644 "$path" "bundle.new/include/$header"
done

# Linking a program against them all tells which files they are, and what they need in turn.
echo 'int main(void) { return 0; }' | ${CC:-cc} -x c - -o bundle.new/probe -Wl,--no-as-needed "${flags[@]}"
ldd bundle.new/probe | while read -r name _ path _; do
    [[ $path == /* && $name != @(libc|libm|libdl|libpthread|libgcc_s).so* ]] || continue
    cp -L "$path" "bundle.new/lib/$name"
    link=${name%%.so*}
    ln -s "$name" "bundle.new/lib/${link%-[0-9]*}.so"
done
rm bundle.new/probe
mv bundle.new bundle
echo "Made bundle/ ($(du -sh bundle | cut -f1)); copy it along with the checkout"
