# Every target sets up what it needs. uv is used if it is installed, and else fetched with pip.
UV := $(or $(shell command -v uv),build/uv/bin/uv)
BIN := .venv/bin
PYTEST := $(BIN)/pytest -m "not slow"

.PHONY: demo test test-unit test-host test-e2e test-online test-nodes test-stacks test-kubelet test-slow chaos \
	chaos-mutants test-console bench bench-backups bench-boots bench-console bench-failover bench-first-deploy lint generate check-generated

demo: .venv/ready
	@$(BIN)/python -m koptan.sandbox.demo examples/guestbook

test: test-e2e test-host

test-unit: .venv/ready
	$(PYTEST) tests/unit

test-host: .venv/ready
	$(PYTEST) -n 2 --dist loadfile --no-loadscope-reorder tests/chaos tests/cluster tests/host tests/unit

test-e2e: .venv/ready
	$(PYTEST) tests/e2e

test-online: .venv/ready
	$(BIN)/pytest tests/e2e/test_sandbox_online.py

test-nodes: .venv/ready
	$(BIN)/pytest tests/nodes

test-console: .venv/ready
	$(BIN)/pytest tests/e2e/test_console.py

test-stacks: .venv/ready
	$(BIN)/pytest tests/host/test_stacks*.py

test-kubelet: .venv/ready
	$(BIN)/pytest -m slow --ignore tests/e2e/test_sandbox_online.py tests/e2e

test-slow: .venv/ready
	PATH="$$PATH:$(abspath $(dir $(UV)))" $(BIN)/pytest -m slow tests/unit tests/cluster \
		tests/host/agent tests/host/building tests/host/test_database_*.py tests/host/test_backup_*.py

chaos: .venv/ready
	CHAOS_SEED=$(SEED) CHAOS_FAULTS=$(FAULTS) $(BIN)/pytest -s -m slow tests/chaos/test_faults.py

chaos-mutants: .venv/ready
	$(BIN)/pytest -s tests/chaos/test_mutants.py

bench-first-deploy: .venv/ready
	$(BIN)/python -m benchmarks.first_deploy $(APPS)

bench-boots: .venv/ready
	$(BIN)/python -m benchmarks.boots

bench-backups: .venv/ready
	$(BIN)/python -m benchmarks.backups $(or $(ON),host) $(SIZE)

bench-failover: .venv/ready
	$(BIN)/python -m benchmarks.failover

bench-console: .venv/ready
	$(BIN)/python -m benchmarks.console $(AGAINST)

bench: .venv/ready
	$(BIN)/python -m benchmarks $(PARTS)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: .venv/ready
	$(BIN)/python -m koptan.install.generate

check-generated: .venv/ready
	$(BIN)/python -m koptan.install.generate --check

.venv/ready: pyproject.toml uv.lock | $(UV)
	$(UV) sync --locked
	@touch $@

build/uv/bin/uv:
	python3 -m venv build/uv
	build/uv/bin/pip install --quiet uv
