PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: .venv/demo
	$(BIN)/python examples/new_words.py

test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q

# The demo needs no compiler. The tests cover every extra, and kenlm compiles as it installs.
.venv/demo: EXTRAS = demo
.venv/test: EXTRAS = demo,dev,kenlm,plot,qiskit,speech
.venv/demo .venv/test: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@
