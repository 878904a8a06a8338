#!/usr/bin/env bash
# Prints the Python of an environment that has tests/requirements/NAME.txt, making it if need be.
# Only linting, interop tests and benchmarks use Python. Set PYTHON to use your own.
set -euo pipefail
cd "$(dirname "$0")/.."
if [[ -n ${PYTHON-} ]]; then
    echo "$PYTHON"
    exit
fi
requirements=tests/requirements/$1.txt
environment=${XDG_CACHE_HOME:-$HOME/.cache}/trellis/$1-$(cksum <"$requirements" | cut -d' ' -f1)
if [[ ! -e $environment/ready ]]; then
    scripts/setup.sh python
    echo "Installing $requirements into $environment" >&2
    python3 -m venv --clear "$environment"
    # Its tests start Python many times, and each would compile the SDK again.
    [[ $1 != kubeflow ]] || export UV_COMPILE_BYTECODE=1
    # uv unpacks PyTorch several times as fast as pip.
    "$environment/bin/pip" install --quiet --disable-pip-version-check uv >&2
    "$environment/bin/uv" pip install --quiet --no-cache --python "$environment/bin/python" --requirement "$requirements" >&2 ||
        "$environment/bin/pip" install --quiet --requirement "$requirements" >&2
    touch "$environment/ready"
fi
echo "$environment/bin/python"
