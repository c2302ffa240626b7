PYTHON ?= python3
PIP = .venv/bin/python -m pip
MARKERS = not system
# DVC's stages run whichever `python` is first on the PATH.
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: install deps repro test test-system lint bench

install: .venv/installed

repro: install
	.venv/bin/hinting run
	@sed -n '/^## Headline/,/^## /p' metrics/report.md | sed '$$d'
	@echo "The full report is in $(CURDIR)/metrics/report.md"

test-system: MARKERS = system
test test-system: install
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses 2 --dist loadscope --no-loadscope-reorder -m "$(MARKERS)"

deps: install
	.venv/bin/dvc repro check

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: install
	$(PIP) install --quiet --constraint constraints.txt --editable '.[bench]'
	.venv/bin/python -m benchmarks $(PARTS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
