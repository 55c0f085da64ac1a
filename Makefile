PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: book test lint clean

book: $(INSTALLED)
	$(BIN)/iclbook build

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check lib tests
	@# ruff does not lint the cells of a Markdown notebook, so hand it each as .ipynb.
	@set -e; for chapter in $$(grep -l '{code-cell}' chapters/*/*.md); do \
	  notebook=$$($(BIN)/jupytext --quiet --to ipynb --output - $$chapter); \
	  echo "ruff $$chapter"; \
	  for command in check 'format --diff'; do \
	    printf '%s' "$$notebook" | $(BIN)/ruff $$command --quiet --stdin-filename $$chapter.ipynb -; \
	  done; \
	done
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf _build

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
