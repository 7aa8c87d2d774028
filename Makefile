PYTHON ?= python3
BIN := .venv/bin
# Two processes, each of which starts with its own half of the tests, so that they mostly compile different kernels.
PYTEST := pytest -q -rfEs --numprocesses 2 --dist worksteal
TEST_EXTRAS := demo,dev,plot,qiskit,speech,torch,xlsx

.PHONY: demo test test-oldest

demo: .venv/demo
	$(BIN)/python examples/new_words.py

# Kernels are built with bounds checks here, so that a wrong index fails a test instead of reading stray memory.
test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	NUMBA_BOUNDSCHECK=1 $(BIN)/$(PYTEST) $(TESTS)

# The demo needs neither torch nor a compiler. The tests cover every extra that installs on this Python.
.venv/demo: EXTRAS = demo
.venv/test: EXTRAS = $(TEST_EXTRAS)
.venv/demo .venv/test: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@

# The tests with each library at its lower bound in pyproject.toml. PYTHON must be 3.11, which those releases support.
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	grep -o '"[a-z-]*>=[0-9.]*' pyproject.toml | sed 's/"//; s/>=/==/' | grep '^[a-z]' > .venv-oldest/bounds.txt
	.venv-oldest/bin/pip install --quiet --constraint .venv-oldest/bounds.txt --editable ".[$(TEST_EXTRAS)]"
	.venv-oldest/bin/$(PYTEST) $(TESTS)
