PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
DEMO := $(BIN)/ingest --catalog .demo/catalog.db
# One more than there are cores, as a test often waits for a server, a download or the disk.
WORKERS ?= $(shell expr $$(nproc) + 1)
QUICK := $(addprefix tests/,api lineage model promises rules testing transformers test_docs.py test_saved_files.py) \
  $(patsubst %,tests/catalog/test_%.py,editing finding format impact plan runs stale_removal) \
  $(patsubst %,tests/sources/test_%.py,sql_queries sqlite) tests/server/test_rest_api.py

.PHONY: compiled demo quick test test-packaging lint docs bench bench-audit bench-bridge bench-catalog bench-corpus bench-databases bench-executors bench-history bench-inheritance bench-lake bench-lookml bench-monitors bench-portal bench-questions bench-reports bench-server bench-trino

demo: .venv/base
	@$(BIN)/python recipes/shop/build.py .demo/shop.db
	@$(DEMO) run -c recipes/shop
	@printf '%s\n' '' 'The tag `contact` was put on one column, and has reached Looker:'
	@$(DEMO) columns --tag contact
	@printf '%s\n' '' 'Try next:' \
	  '  . .venv/bin/activate; export INGEST_CATALOG="$$PWD/.demo/catalog.db"' \
	  '  ingest status' \
	  '  ingest search customer' \
	  '  ingest lineage payments --column amount' \
	  '  ingest blame customers' \
	  '  ingest columns --term "Email Address"' \
	  '  ingest get customers --aspect globalTags' \
	  '  ingest plan -c recipes/shop' \
	  '  ingest list-runs' \
	  '  ingest rollback --run-id ID     # an id from list-runs' \
	  '  pip install -e ".[server]" && ingest serve    # the web portal' \
	  '  ingest init postgres            # a recipe for a database of your own'

test: .venv/dev compiled
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup $(ARGS)

quick: .venv/dev compiled
	TEST_QUICK=1 $(BIN)/pytest -n auto -r fE $(QUICK) $(ARGS)

# The tests start thousands of commands. Where Python is told to keep no bytecode, each would compile the source.
compiled: .venv/base
	@$(BIN)/python -m compileall -q src

test-packaging: .venv/dev
	TEST_PACKAGING=1 $(BIN)/pytest tests/test_packaging.py $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/python -m docs.generate

bench-audit: .venv/dev
	$(BIN)/python -m benchmarks.audit $(ARGS)

bench-bridge: .venv/dev
	$(BIN)/python -m benchmarks.bridge $(ARGS)

bench-catalog: .venv/dev
	$(BIN)/python -m benchmarks.catalog $(ARGS)

bench-corpus: .venv/dev
	$(BIN)/python -m benchmarks.corpus $(ARGS)

bench-trino: .venv/dev
	$(BIN)/python -m benchmarks.trino_tables $(ARGS)

bench-databases: .venv/dev
	$(BIN)/python -m benchmarks.databases $(ARGS)

bench-executors: .venv/dev
	$(BIN)/python -m benchmarks.executors $(ARGS)

bench-history: .venv/dev
	$(BIN)/python -m benchmarks.history $(ARGS)

bench-inheritance: .venv/dev
	$(BIN)/python -m benchmarks.inheritance $(ARGS)

bench-lake: .venv/dev
	$(BIN)/python -m benchmarks.lake $(ARGS)

bench-lookml: .venv/dev
	$(BIN)/python -m benchmarks.lookml $(ARGS)

bench-monitors: .venv/dev
	$(BIN)/python -m benchmarks.monitors $(ARGS)

bench-portal: .venv/dev
	$(BIN)/python -m benchmarks.portal $(ARGS)

bench-questions: .venv/dev
	$(BIN)/python -m benchmarks.questions $(ARGS)

bench-reports: .venv/dev
	$(BIN)/python -m benchmarks.reports $(ARGS)

bench-server: .venv/dev
	$(BIN)/python -m benchmarks.server $(ARGS)

bench: .venv/dev
	$(BIN)/python -m benchmarks.run $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e .
	@touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) uv
	$(BIN)/uv pip install --quiet --system-certs --python .venv --compile-bytecode -c constraints.txt -e '.[dev]'
	@touch $@ .venv/base
