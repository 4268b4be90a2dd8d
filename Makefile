PYTHON ?= python3
VENV ?= .venv
# Passed on, as in `make test ARGS="-k undo"` or `make demo ARGS=--tour`.
ARGS ?=
CONDA ?= $(firstword $(foreach each,micromamba mamba conda,$(shell command -v $(each))))

BIN := $(VENV)/bin
RUNTIME := $(VENV)/.runtime-installed
DEV := $(VENV)/.dev-installed
MYSQLD := .tools/mysql/bin/mysqld
REDIS := .tools/redis/bin/redis-server
MONGOD := .tools/mongodb/bin/mongod
OTHER_SERVERS := $(addprefix .tools/,postgresql-13/bin/initdb postgresql-18/bin/initdb mysql-8.0/bin/mysqld mysql-9/bin/mysqld)
SQL_TESTS = $(BIN)/pytest --numprocesses logical --dist worksteal tests/tools/sql -k 'not sqlite and not mariadb' $(ARGS)
QUICK_TESTS := tests/bot tests/graphs tests/tools tests/scenarios/test_approval.py tests/test_docs.py \
	$(addprefix --ignore tests/,bot/playground bot/setup tools/outside tools/sql/hosts tools/sql/changes/test_datasets.py)

.PHONY: help demo test quick lint setup mysql redis mongodb versions trials benchmark evaluate screenshot lock

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-11s %s\n", $$1, $$2 }' Makefile

demo: $(RUNTIME) ## Open the playground: no account, key or server needed
	@$(BIN)/foureyes demo $(ARGS)

# One worker more than there are cores, since many tests wait for a server or a timer.
test: $(DEV) ## Run every test
	$(BIN)/pytest --numprocesses $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --dist worksteal $(ARGS)

quick: $(DEV) ## Run a minute of tests: the logic, SQL on SQLite, and approvals through Bolt
	$(BIN)/pytest --numprocesses logical --dist worksteal -r fE --no-servers $(QUICK_TESTS) $(ARGS)

lint: $(DEV) ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(DEV) ## Only install what the tests need

mysql: $(MYSQLD) ## Install MySQL 8.4 from conda-forge into .tools/mysql, for the tests

redis: $(REDIS) ## Install Redis from conda-forge into .tools/redis, for the tests

mongodb: $(MONGOD) ## Install MongoDB from conda-forge into .tools/mongodb, for the tests

versions: $(DEV) $(OTHER_SERVERS) ## Run the SQL tests on PostgreSQL 13 and 18 and MySQL 8.0 and 9, from conda-forge
	TEST_POSTGRES=13 TEST_MYSQL=8.0 $(SQL_TESTS)
	TEST_POSTGRES=18 TEST_MYSQL=9 $(SQL_TESTS)

trials: $(DEV) ## Run the crash and fault trials
	$(BIN)/python -m tests.trials $(ARGS)

benchmark: $(DEV) ## Measure speed
	$(BIN)/python -m tests.benchmarks.bots $(ARGS)

evaluate: $(DEV) ## Score a model on the evaluation set
	$(BIN)/python -m tests.evaluation $(ARGS)

screenshot: $(DEV) ## Redraw docs/images/card.png
	$(BIN)/python -m tests.bot.playground.screenshot

lock: ## Bring requirements.lock in line with pyproject.toml (needs uv)
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--output-file requirements.lock $(ARGS) pyproject.toml

# pip compiles bytecode on one core, and without any, each start takes many seconds.
define install
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --constraint requirements.lock --editable '$(1)'
	@$(BIN)/python -m compileall -qq -j 0 $(VENV)/lib bot graphs tools || true
endef

$(RUNTIME): pyproject.toml requirements.lock | $(BIN)/pip
	$(call install,.)
	@touch $@

$(DEV): pyproject.toml requirements.lock | $(BIN)/pip
	$(call install,.[dev])
	@touch $@ $(RUNTIME)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("foureyes needs Python 3.11 or newer. Name one: make PYTHON=python3.11 $(MAKECMDGOALS)")'
	$(PYTHON) -m venv $(VENV)

define from_conda_forge
	$(if $(CONDA),,$(error $(1) comes from conda-forge. Install micromamba, mamba or conda first))
	$(CONDA) create --yes --quiet --prefix "$(abspath $(@D)/..)" --override-channels --channel conda-forge $(1)
endef

$(MYSQLD):
	$(call from_conda_forge,mysql-server=8.4)

$(REDIS):
	$(call from_conda_forge,redis-server=8)

$(MONGOD):
	$(call from_conda_forge,mongodb=8)

.tools/mysql-%/bin/mysqld:
	$(call from_conda_forge,mysql-server=$*)

.tools/postgresql-%/bin/initdb:
	$(call from_conda_forge,postgresql=$*)
