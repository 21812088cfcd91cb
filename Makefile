PYTHON ?= python3
BIN := .venv/bin
NATIVE := CMakeLists.txt $(wildcard cmake/*.* csrc/*.* csrc/kernels/*)

.PHONY: demo test lint

demo: .venv/package
	$(BIN)/local-inference demo

test: .venv/tools
	$(BIN)/python -m pytest

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade pip

.venv/package: pyproject.toml $(NATIVE) | $(BIN)/python
	@echo "Building. The first build on a machine compiles llama.cpp, which takes up to 10 minutes on 2 cores."
	$(BIN)/python -m pip install --quiet --editable ".[server,mcp,images,litert]"
	@touch $@

.venv/tools: .venv/package
	$(BIN)/python -m pip install --quiet --group test --group lint
	@touch $@
