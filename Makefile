# Both targets need only Python 3.11 or later. ARGS goes to pytest or to `quorum demo`.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
# The two processes fill the cores, so more threads in each would only spin.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal
# The tests start Quorum hundreds of times, and each start would compile it anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test lint label-studio test-label-studio soak demo chromium servers

# Two rounds, because two calls of apt cannot run at once.
test:
	$(MAKE) --jobs .venv/dev-installed servers
	$(MAKE) --jobs label-studio lint chromium
	$(PYTEST) $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

label-studio: .venv/dev-installed
	$(BIN)/python -c 'from label_studio_quorum.demo.studio import install; install()'

# Outside the default run: the end-to-end tests on older Label Studios, one after the other.
VERSION = 1.13.1 1.20.0
test-label-studio: .venv/dev-installed chromium
	@failed=; for version in $(VERSION); do \
		export QUORUM_LABEL_STUDIO_VERSION=$$version; echo "Label Studio $$version"; \
		$(MAKE) label-studio && $(PYTEST) tests/e2e tests/examples tests/jobs/test_large_projects.py $(ARGS) || failed="$$failed $$version"; \
	done; [ -z "$$failed" ] || { echo "Failed on Label Studio$$failed" >&2; exit 1; }

# Outside the default run: the long form of the soak test. ARGS may hold --seed N, --kills N and --embedded.
soak: .venv/dev-installed servers
	$(BIN)/python -m tests.soak $(ARGS)

demo: .venv/installed
	$(BIN)/quorum demo $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Quorum needs Python 3.11 or later; name one, as in: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	@touch $@ .venv/installed

# Ubuntu's package is only a pointer to a snap, so apt is used on Debian alone.
chromium: .venv/dev-installed
	@if command -v chromium || command -v chromium-browser; then :; \
	elif [ "$$(id -u)" = 0 ] && grep -qsx ID=debian /etc/os-release && apt-get update -qq; then \
		DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null; \
	else $(BIN)/playwright install --only-shell chromium; fi

# The tests start their own Redis and PostgreSQL, so they need only the programs.
servers:
	@if command -v redis-server >/dev/null && { command -v initdb || ls /usr/lib/postgresql/*/bin/initdb; } >/dev/null 2>&1; then :; \
	elif command -v apt-get >/dev/null; then \
		[ "$$(id -u)" = 0 ] || sudo=sudo; $$sudo apt-get update -qq && \
		$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends postgresql redis-server >/dev/null; \
	else echo "The tests need redis-server and PostgreSQL's initdb on the path; install them" >&2; exit 1; fi
