# `pre-commit install` turns this on. The slow checks are left to `make lint`.
repos:
  - repo: local
    hooks:
      - id: style
        name: clang-format, shellcheck and ruff (`make format` mends the layout)
        entry: scripts/lint.sh style
        language: system
        pass_filenames: false
