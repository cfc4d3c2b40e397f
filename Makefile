# Each target first sets up what it needs in .venv. PYTHON must be 3.14 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test compile lint kafka bench install rules

demo: .venv/installed
	@$(BIN)/stream-nb demo

test: compile
	$(BIN)/pytest --numprocesses 3 --dist worksteal

compile: .venv/installed-dev
	@$(BIN)/python -m tests.support.compile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

kafka: .venv/installed
	@$(BIN)/python -m tests.support.broker

bench: .venv/installed
	$(BIN)/python -m benchmarks.service
	$(BIN)/python -m benchmarks.service.kafka_streams

install: .venv/installed

# Kustomize cannot wrap a file in a resource, so the alert rules have this generated copy.
rules:
	{ sed '/^spec:/q' deploy/kubernetes/rules.yaml; sed 's/^./  &/' deploy/prometheus/rules.yml; } > rules.tmp
	mv rules.tmp deploy/kubernetes/rules.yaml

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	@echo "Installing stream-nb into .venv"
	@$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	@echo "Installing stream-nb[$*] into .venv"
	@$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@ .venv/installed
