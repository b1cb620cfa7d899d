# The checks of `make lint`, from the project's own environment. Turn them on with `.venv/bin/pre-commit install`.
repos:
  - repo: local
    hooks:
      - {id: ruff-check, name: ruff check, entry: .venv/bin/ruff check --fix, language: system, types_or: [python, jupyter]}
      - {id: ruff-format, name: ruff format, entry: .venv/bin/ruff format, language: system, types_or: [python, jupyter]}
      - {id: mypy, name: mypy, entry: .venv/bin/mypy, language: system, files: ^src/, pass_filenames: false}
      - {id: imports, name: imports point one way, entry: .venv/bin/lint-imports, language: system, files: ^src/, pass_filenames: false}
