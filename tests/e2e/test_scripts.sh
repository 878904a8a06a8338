#!/usr/bin/env bash
# The download and set-up scripts, and the layout of the source.
source tests/support/e2e.sh

serve() {
    rm -f port
    (cd "$1" && exec "$BUILD/tests/file_server") >port &
    eventually test -s port
    address=http://127.0.0.1:$(<port)
    export no_proxy=127.0.0.1 TRELLIS_DATA_SETS=$PWD/sets.txt
}

sum_of() { "$1" <"$2" | cut -d' ' -f1; }

test_get_data_fetches_checks_and_unpacks() {
    mkdir site
    cp data/tiny/train.txt site
    tar -czf site/t.tar.gz -C data tiny
    (cd data && zip -qr ../site/z.zip tiny)
    serve site
    {
        echo "plain $(sum_of md5sum site/train.txt) $address/gone/train.txt $address/train.txt"
        echo "tarred $(sum_of sha256sum site/t.tar.gz) $address/t.tar.gz"
        echo "zipped $(sum_of sha256sum site/z.zip) $address/z.zip"
    } >sets.txt
    for name in plain tarred zipped; do
        ok scripts/get_data.sh $name
        check cmp data/tiny/train.txt data/$name/train.txt
        ok trellis train --dataset $name --dry-run
    done
    ok scripts/get_data.sh plain
    says "already there"
}

test_get_data_leaves_nothing_after_a_wrong_checksum() {
    mkdir -p site/ptb
    echo "not the treebank" >site/ptb/ptb.train.txt
    serve site
    unset TRELLIS_DATA_SETS
    TRELLIS_DATA_MIRROR=$address exits 1 scripts/get_data.sh ptb
    says "checksum"
    equal "$(ls -A data)" tiny
    exits 2 scripts/get_data.sh imagenet
    says "ptb, wikitext2, mnist, fashion-mnist, cifar10"
}

# A machine without those programs, whose package manager only takes notes.
do_without() {
    mkdir -p bin
    cp -sn /usr/bin/* bin 2>/dev/null || true
    (cd bin && rm -f apt-get sudo "$@")
    printf '#!/bin/sh\necho "$*" >>"%s/apt.log"\n' "$PWD" | tee bin/sudo >bin/apt-get
    chmod +x bin/apt-get bin/sudo
}

test_get_data_resumes_or_else_starts_over() {
    mkdir site
    cp data/tiny/train.txt site
    serve site
    echo "plain $(sum_of md5sum site/train.txt) $address/train.txt" >sets.txt
    for trouble in true "touch site/train.txt.whole" "sed -i 1s/w/x/ data/.plain.incomplete/train.txt"; do
        rm -rf data/plain site/train.txt.whole
        echo 4000 >site/train.txt.cut
        exits 1 scripts/get_data.sh plain
        says "the next run will resume"
        check test ! -e data/plain
        rm site/train.txt.cut site/requests.log
        $trouble
        ok scripts/get_data.sh plain
        check cmp site/train.txt data/plain/train.txt
        equal "$(ls -A data)" $'plain\ntiny'
        equal "$(cut -d' ' -f4 site/requests.log | xargs)" "4000$([[ $trouble == true ]] || echo ' 0')"
    done
    rm -r data/plain
    ok script -qec 'scripts/get_data.sh plain' /dev/null
    says "# 100"
}

test_get_data_names_a_missing_tool_and_installs_nothing() {
    echo "zipped 0 http://127.0.0.1:1/z.zip" >sets.txt
    for missing in "curl wget" unzip; do
        # shellcheck disable=SC2086
        do_without $missing
        TRELLIS_DATA_SETS=sets.txt PATH=$PWD/bin exits 1 scripts/get_data.sh zipped
        says "needs ${missing/ / or }; run: scripts/setup.sh download"
        check test ! -e apt.log
    done
}

test_launchers_install_nothing() {
    do_without mpirun pkg-config make
    cp "$PROJECT/train_cloud.sh" .
    for launcher in train_local_cpu.sh "train_local_single.sh 0" train_local_dist.sh train_cloud.sh scripts/{cluster_task,pipeline}.sh; do
        # shellcheck disable=SC2086
        TRELLIS='' PATH=$PWD/bin exits 1 ./$launcher
        says "the build failed"
        check test ! -e apt.log
    done
}

test_setup_installs_only_what_is_missing() {
    mkdir bin
    printf '#!/bin/sh\necho "$*" >>apt.log\n' >bin/apt-get
    printf '#!/bin/sh\nexec "$@"\n' >bin/sudo
    # shellcheck disable=SC2016
    printf '#!/bin/sh\n[ "$2" != libmd ]\n' >bin/pkg-config
    chmod +x bin/*
    PATH=$PWD/bin:$PATH ok scripts/setup.sh
    check grep -q 'install -y --no-install-recommends libmd-dev$' apt.log
    rm bin/apt-get
    PATH=$PWD/bin exits 1 "$BASH" scripts/setup.sh
    says "equivalents"
    says "libmd-dev"
}

test_setup_names_each_systems_own_packages() {
    do_without dnf pacman pkg-config
    PATH=$PWD/bin exits 1 scripts/setup.sh --check
    says "apt-get install pkg-config"
    PATH=$PWD/bin exits 1 scripts/bundle.sh
    rm bin/apt-get
    for case in 'pacman|pacman -S --needed pkgconf' 'dnf|utf8proc-devel' 'dnf|module load mpi/openmpi'; do
        ln -sf "$(type -P false)" "bin/${case%|*}"
        PATH=$PWD/bin exits 1 scripts/setup.sh mpi test
        says "${case#*|}"
        [[ $said != *equivalents* ]] || fail "a package has no name there: $said"
    done
    ln -s "$(type -P false)" bin/pkg-config
    CONDA_PREFIX=$PWD PATH=$PWD/bin exits 1 scripts/setup.sh mpi test
    says "conda install -c conda-forge"
    says "github.com/DaveGamble/cJSON"
    check test ! -e apt.log
    for manager in dnf pacman conda; do
        ok scripts/setup.sh --list $manager
        [[ $said == *openblas* && $said != *-dev\ * ]] || fail "$manager gets: $said"
    done
}

test_a_bundle_links_and_runs_without_the_packages() {
    copy_source
    ok make bundle
    check test "$(du -sm bundle | cut -f1)" -le 56 # with the source, within 64 MiB
    ok make build/flags BUILD=build
    lacks build/flags bundle/ # the packages come first, since they can also serve
    PKG_CONFIG_LIBDIR=/nowhere ok make -j2 build/trellis BUILD=build CFLAGS=-O0
    ok ldd build/trellis
    for library in openblas yaml-0 cjson z png16 jpeg exif webp gif utf8proc pcre2-8 gfortran; do
        says "$PWD/bundle/lib/lib$library.so"
    done
    LD_DEBUG=files ok build/trellis --version
    says "$PWD/bundle/lib/libtiff.so"
    ok build/trellis train
}

run_tests
