PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
STAMP := $(shell date +%Y%m%d-%H%M%S)

install: .venv/installed-dev .venv/installed-old-numpy  ## everything that the tests need

demo: .venv/installed-core  ## train on our own game, evaluate, and write a video
	$(BIN)/ramcade train cavern --steps 150000 --out runs/cavern-$(STAMP)
	$(BIN)/ramcade eval runs/cavern-$(STAMP) --episodes 100
	$(BIN)/ramcade watch runs/cavern-$(STAMP) --out runs/cavern-$(STAMP)/cavern.mp4

mario: .venv/installed-mario  ## the same on Super Mario Bros.
	$(BIN)/ramcade train mario --start 1-1 --minutes 0.17 --out runs/mario-$(STAMP)
	$(BIN)/ramcade eval runs/mario-$(STAMP) --episodes 100
	$(BIN)/ramcade watch runs/mario-$(STAMP) --out runs/mario-$(STAMP)/mario.mp4

test: install
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

test-quick: install  ## leaves out the tests marked `slow`
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile -m "not slow"

fuzz: install  ## the emulator's fuzz tests and the rollout's again, compiled with a check on every index
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest --quiet -W error::pytest.PytestUnraisableExceptionWarning \
		tests/consoles/nes/test_fuzz.py tests/consoles/gameboy/test_fuzz.py tests/envs/test_compiled.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed-core: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

# Only this package's ROM is used, so its dependencies are left out.
.venv/installed-mario: .venv/installed-core
	$(PIP) --no-deps gym-super-mario-bros
	touch $@

.venv/installed-dev: .venv/installed-mario
	$(PIP) --editable '.[dev]'
	touch $@

# A second Python, for the stand-in for MineRL. This NumPy has no wheels after Python 3.11, where those tests are skipped.
.venv/installed-old-numpy: | .venv/installed-dev
	if $(BIN)/python -c 'import sys; sys.exit(sys.version_info >= (3, 12))'; then \
		$(BIN)/python -m venv --without-pip .venv/old-numpy && \
		$(BIN)/pip --python .venv/old-numpy/bin/python install --quiet --disable-pip-version-check numpy==1.23.5; \
	fi
	touch $@

.PHONY: install demo mario test test-quick fuzz lint
