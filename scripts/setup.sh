#!/usr/bin/env bash
# Installs the system packages that are missing: scripts/setup.sh [OPTION] [GROUP...]
# On Debian and Ubuntu it uses apt, with sudo if needed. On Fedora and Arch, and in a conda environment that has
# its own pkg-config, it prints the command to run.
#   --check          install nothing, and only print the command
#   --list MANAGER   print the names of all the groups' packages for apt, dnf, pacman or conda
# The group `build` is always included, except with `runtime`, which is for a program built elsewhere.
# `parquet` and `workbooks` add the readers of those files.
set -euo pipefail

# Each line: the group, the Debian package, and a command that succeeds if it is not needed.
requirements="
build  gcc              has ${CC:-cc}
build  libc6-dev        compiles stdio.h
build  make             has make
build  pkg-config       has pkg-config
build  libopenblas-dev  has_openblas
build  libyaml-dev      pkg-config --exists yaml-0.1
build  libcjson-dev     pkg-config --exists libcjson
build  zlib1g-dev       pkg-config --exists zlib
build  libpng-dev       pkg-config --exists libpng
build  libjpeg-dev      pkg-config --exists libjpeg
build  libwebp-dev      pkg-config --exists libwebpdemux
build  libtiff-dev      pkg-config --exists libtiff-4
build  libgif-dev       compiles gif_lib.h
build  libsdl2-2.0-0    has_optional libSDL2-2.0.so.0
build  libexif-dev      pkg-config --exists libexif
build  libutf8proc-dev  pkg-config --exists libutf8proc
build  libpcre2-dev     pkg-config --exists libpcre2-8
build  libstb-dev       compiles stb/stb_easy_font.h
build  libmd-dev        pkg-config --exists libmd
build  libmicrohttpd-dev pkg-config --exists libmicrohttpd
build  libzip-dev       pkg-config --exists libzip
build  libcurl4-openssl-dev pkg-config --exists libcurl
runtime libopenblas0-pthread has_library libopenblas.so.0
runtime libyaml-0-2     has_library libyaml-0.so.2
runtime libcjson1       has_library libcjson.so.1
runtime zlib1g          has_library libz.so.1
runtime libpng16-16     has_library libpng16.so.16
runtime libjpeg62-turbo has_library libjpeg.so.62
runtime libwebpdemux2   has_library libwebpdemux.so.2
runtime libtiff6        has_library libtiff.so.6
runtime libgif7         has_library libgif.so.7
runtime libsdl2-2.0-0   has_library libSDL2-2.0.so.0
runtime libexif12       has_library libexif.so.12
runtime libutf8proc2    has_library libutf8proc.so.2
runtime libpcre2-8-0    has_library libpcre2-8.so.0
runtime libmd0          has_library libmd.so.0
runtime libmicrohttpd12 has_library libmicrohttpd.so.12
runtime libzip4         has_library libzip.so.4
runtime libcurl4        has_library libcurl.so.4
runtime ca-certificates test -s /etc/ssl/certs/ca-certificates.crt
runtime openmpi-bin     has mpirun
cuda   g++              has c++
mpi    libopenmpi-dev   pkg-config --exists ompi-c
mpi    openmpi-bin      has mpirun
ssh    openssh-client   has ssh
ssh    openssh-server   test -x /usr/sbin/sshd
buckets rclone          has rclone
buckets ca-certificates test -s /etc/ssl/certs/ca-certificates.crt
download curl           has curl
download ca-certificates test -s /etc/ssl/certs/ca-certificates.crt
download unzip          has unzip
workbooks gnumeric      has_optional libspreadsheet.so TRELLIS_GNUMERIC
tools  curl             has curl
tools  unzip            has unzip
tools  jq               has jq
cluster iproute2        has ip
cluster slurmctld       test -x /usr/sbin/slurmctld
cluster slurmd          test -x /usr/sbin/slurmd
cluster slurm-client    has sbatch
cluster munge           has munge
test   libcmocka-dev    pkg-config --exists cmocka
test   g++              has c++
test   jq               has jq
test   locales          test -e /usr/share/i18n/locales/de_DE
test   git              has git
test   curl             has curl
test   unzip            has unzip
test   zip              has zip
test   procps           has pgrep
release libcyaml-dev    pkg-config --exists libcyaml
image  buildah          has buildah
image  debootstrap      test -x /usr/sbin/debootstrap
image  iproute2         has ip
namespaces iproute2     has ip
tls    openssl          has openssl
lint   clang-tidy       has clang-tidy
lint   shellcheck       has shellcheck
fuzz   clang            has clang
fuzz   libclang-rt-dev  has_fuzzer
browser chromium        has chromium
load   wrk              has wrk
python python3-venv     python_has ensurepip
"

# Each line: the Debian package, and what takes its place on Fedora, Arch and conda-forge. A dash is for nothing,
# and a question mark for what is not packaged there.
equivalents="
gcc               gcc                 gcc             c-compiler
g++               gcc-c++             gcc             cxx-compiler
libc6-dev         glibc-devel         glibc           c-compiler
make              make                make            make
pkg-config        pkgconf-pkg-config  pkgconf         pkg-config
libopenblas-dev   openblas-devel      openblas        openblas
libyaml-dev       libyaml-devel       libyaml         yaml
libcjson-dev      cjson-devel         cjson           cmake
zlib1g-dev        zlib-devel          zlib            zlib
libpng-dev        libpng-devel        libpng          libpng
libjpeg-dev       libjpeg-turbo-devel libjpeg-turbo   libjpeg-turbo
libwebp-dev       libwebp-devel       libwebp         libwebp-base
libtiff-dev       libtiff-devel       libtiff         libtiff
libgif-dev        giflib-devel        giflib          giflib
libsdl2-2.0-0     SDL2                sdl2-compat     sdl2
libexif-dev       libexif-devel       libexif         libexif
libutf8proc-dev   utf8proc-devel      libutf8proc     libutf8proc
libpcre2-dev      pcre2-devel         pcre2           pcre2
libstb-dev        stb_easy_font-devel stb             -
libmd-dev         libmd-devel         libmd           libmd
libmicrohttpd-dev libmicrohttpd-devel libmicrohttpd   libmicrohttpd
libzip-dev        libzip-devel        libzip          libzip
libcurl4-openssl-dev libcurl-devel    curl            libcurl
libopenmpi-dev    openmpi-devel       openmpi         openmpi
openmpi-bin       openmpi             openmpi         openmpi
openssh-client    openssh-clients     openssh         openssh
rclone            rclone              rclone          rclone
gnumeric          gnumeric-devel      gnumeric        ?
curl              curl                curl            curl
unzip             unzip               unzip           unzip
zip               zip                 zip             zip
jq                jq                  jq              jq
locales           glibc-locale-source glibc           -
git               git                 git             git
procps            procps-ng           procps-ng       procps-ng
libcyaml-dev      -                   -               -
libcmocka-dev     libcmocka-devel     cmocka          cmocka
"

has() { command -v "$1"; }
has_library() { /sbin/ldconfig -p | grep -F "$1 "; }
# has_optional FILE [VARIABLE]: a library that the program loads on demand, where it looks for one.
has_optional() {
    local folder
    for folder in "${XDG_CACHE_HOME:-$HOME/.cache}"/trellis/*/lib ${CONDA_PREFIX:+"$CONDA_PREFIX/lib"} /usr/{local/,}lib{,64,/*-linux-gnu}; do
        [[ ! -e $folder/$1 ]] || return 0
    done
    [[ -n ${2-} && -e ${!2-} ]]
}
compiles() { echo "#include <$1>" | ${CC:-cc} -E -; }
has_openblas() { pkg-config --exists openblas || compiles openblas/cblas.h; }
has_fuzzer() { compgen -G "$(clang --print-resource-dir)/lib/*/libclang_rt.fuzzer*"; }
python_has() { python3 -c "import $1"; }

own_manager() {
    if [[ -n ${CONDA_PREFIX-} && $(has pkg-config) == "$CONDA_PREFIX"/* ]]; then echo conda
    elif has apt-get >/dev/null; then echo apt
    elif has dnf >/dev/null; then echo dnf
    elif has pacman >/dev/null; then echo pacman
    fi
}

# translate MANAGER: fills `names`, and `unknown` with the missing packages that the table lacks.
translate() {
    local package debian dnf pacman conda name
    names=() unknown=()
    for package in "${missing[@]}"; do
        name=
        # shellcheck disable=SC2034
        while read -r debian dnf pacman conda; do
            [[ $debian != "$package" || $1 != @(dnf|pacman|conda) ]] || name=${!1}
        done <<<"$equivalents"
        [[ $1 != apt ]] || name=$package
        [[ $name != "?" ]] || name=
        [[ -n $name ]] || unknown+=("$package")
        [[ ${name:--} == - || " ${names[*]} " == *" $name "* ]] || names+=("$name")
    done
}

advise() {
    local -A commands=([apt]="sudo apt-get install" [dnf]="sudo dnf install" [pacman]="sudo pacman -S --needed"
        [conda]="conda install -c conda-forge")
    ((${#names[@]} == 0)) || printf '%s\n' "Some packages are missing. Run this, then try again:" "  ${commands[$manager]} ${names[*]}"
    [[ $manager != dnf || ${names[*]} != *openmpi* ]] || echo "  module load mpi/openmpi-$(uname -m)    # in each new shell"
    # shellcheck disable=SC2016,SC1003
    [[ $manager != conda || ${missing[*]} != *libcjson* ]] || printf '  %s\n' '# conda-forge has no cJSON' \
        'git clone --depth 1 --branch v1.7.19 https://github.com/DaveGamble/cJSON "$CONDA_PREFIX/src/cJSON"' \
        '(cd "$CONDA_PREFIX/src/cJSON" && cmake -B build -DCMAKE_INSTALL_PREFIX="$CONDA_PREFIX" -DCMAKE_INSTALL_LIBDIR=lib \' \
        '    -DCMAKE_POLICY_VERSION_MINIMUM=3.5 -DENABLE_CJSON_TEST=Off && make -C build install)'
    ((${#unknown[@]} == 0)) || echo "Install your system's equivalents of these Debian packages, then try again: ${unknown[*]}"
}

action=install manager=$(own_manager)
case ${1-}:${2-} in
--check:*) action=check && shift ;;
--list:apt | --list:dnf | --list:pacman | --list:conda) action=list manager=$2 && shift 2 ;;
-*) echo "usage: $0 [--check | --list apt|dnf|pacman|conda] [GROUP...]" >&2 && exit 2 ;;
esac
groups=" $* "
[[ $groups == *" runtime "* ]] || groups+="build "
if [[ $groups == *" parquet "* && $action != list ]] && ! has_optional libduckdb.so TRELLIS_DUCKDB; then
    [[ $action == install ]] || { echo "DuckDB is missing. Run this, then try again: $0 parquet" >&2 && exit 1; }
    "$(dirname "$0")/get_duckdb.sh"
fi
missing=()
while read -r group package check; do
    [[ -n $group && $groups == *" $group "* ]] || continue
    [[ $action != list ]] && $check >/dev/null 2>&1 </dev/null || missing+=("$package")
done <<<"$requirements"
translate "$manager"
[[ $action != list ]] || { echo "${names[*]}" && exit; }
((${#names[@]} + ${#unknown[@]})) || exit 0
[[ $action == install && $manager == apt ]] || { advise >&2 && exit 1; }

as_root=()
if ((EUID != 0)); then
    has sudo >/dev/null || {
        echo "Ask an administrator to run: apt-get install ${missing[*]}" >&2
        echo "Or use a conda environment: conda install -c conda-forge pkg-config, then run this again." >&2
        exit 1
    }
    as_root=(sudo)
fi
echo "Installing ${missing[*]}" >&2
apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
"${apt[@]}" update || echo "warning: some package lists could not be updated" >&2
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
