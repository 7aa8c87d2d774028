PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test

demo: .venv/demo
	$(BIN)/python examples/new_words.py

test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -rfEs

.venv/demo: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) ".[demo]"
	touch $@

# These libraries do not install on every Python and machine. Where one does not, only its own tests are skipped.
.venv/test: .venv/demo
	$(INSTALL) ".[dev,plot,speech]"
	for extra in kenlm qiskit,dev-qiskit torch; do \
		$(INSTALL) ".[$$extra]" || echo "The $$extra extra did not install, so its tests will be skipped."; \
	done
	touch $@
