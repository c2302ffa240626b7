PYTHON ?= python3
# DVC's stages run whichever `python` is first on the PATH.
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: install deps repro test test-system lint bench

install: .venv/installed

repro: install
	.venv/bin/hinting run
	@sed -n '/^## Headline/,/^## /p' metrics/report.md | sed '$$d'
	@echo "The full report is in $(CURDIR)/metrics/report.md"

test: install
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses 2 --dist loadscope -m "not system"

test-system: install
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses 2 --dist loadscope -m system

deps: install
	.venv/bin/dvc repro check

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: install
	.venv/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[bench]'
	.venv/bin/python -m benchmarks $(PARTS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
