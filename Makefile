PYTHON ?= python3
VENV ?= .venv
# DVC will not let git ignore dvc.lock, so the sample study has a folder of its own. A checkout that
# has been edited or run as a study is used as one.
OWN_STUDY := $(wildcard dvc.lock mlflow.db)$(shell git diff --name-only HEAD -- params.yaml prefect.yaml 2>/dev/null)
STUDY ?= $(if $(OWN_STUDY),.,studies/sample)
PORT ?= 5000
BENCH ?= peers suite zero_shot speed estimates decisions screening stopping screen_page

SAMPLE := $(filter studies/sample,$(STUDY))
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
TORCH := $(shell grep -o '^torch==[0-9.]*' requirements.lock | tail -n 1)
PIP := $(BIN)/python -m pip --disable-pip-version-check
# One thread in each worker: the tests' models are tiny, and idle threads spin.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: run paper ui serve test test-all lint bench install cpu-torch lock

run: $(INSTALLED) | $(SAMPLE)  ## The study: at first, of the sample corpus.
	@$(BIN)/marklearn study "$(STUDY)"

paper: $(INSTALLED) | studies/paper  ## ASRS, IMDb and AIvsCR under the paper's protocol.
	@$(BIN)/marklearn study studies/paper

studies/sample studies/paper: | $(INSTALLED)
	@$(BIN)/marklearn init $@ --preset $(@F) >/dev/null

ui: $(INSTALLED) | $(SAMPLE)  ## MLflow's pages. STUDY=studies/paper shows that study.
	@$(BIN)/marklearn ui "$(STUDY)" --port $(PORT)

serve: $(INSTALLED) | $(SAMPLE)  ## Prefect, a worker and MLflow, with the deployments of prefect.yaml.
	@$(BIN)/marklearn serve "$(STUDY)" $(FLAGS)

test: $(INSTALLED)
	$(PYTEST) -m "not slow"

test-all: $(INSTALLED)
	$(PYTEST)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Each one fails if it misses a target, and the others still run.
bench: $(VENV)/.peers $(VENV)/asreview/.installed $(VENV)/openvino/.installed  ## The figures of docs/results. PEERS=1 runs SetFit and BART again.
	@missed=; for name in $(BENCH); do \
		case $$name in \
			peers|zero_shot) flags="$(if $(PEERS),--recompute)";; \
			speed) flags="--openvino $(VENV)/openvino/bin/python";; \
			screening) flags="--asreview $(VENV)/asreview/bin/python --figure docs/images/screening.png";; \
			*) flags=;; \
		esac; \
		echo "== $$name"; $(BIN)/python benchmarks/$$name.py $$flags || missed="$$missed $$name"; \
	done; test -z "$$missed" || { echo "Missed a target, or failed:$$missed"; exit 1; }

# ASReview has an environment of its own, so that its dependencies leave ours alone.
$(VENV)/asreview/.installed: $(INSTALLED)
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/pip install --quiet asreview==3.0.8
	@touch $@

# So has OpenVINO, which needs an older transformers.
$(VENV)/openvino/.installed: $(INSTALLED)
	$(BIN)/python -m venv $(@D)
	@$(MAKE) --no-print-directory cpu-torch VENV=$(@D)
	$(@D)/bin/pip install --quiet --no-compile '$(TORCH)' datasets 'sentence-transformers[openvino]==6.3.0'
	@touch $@

$(VENV)/.peers: $(INSTALLED)
	$(PIP) install --quiet --constraint requirements.lock --editable '.[bench]'
	@touch $@

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "marklearn needs Python 3.11 to 3.14: set PYTHON.")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	@$(MAKE) --no-print-directory cpu-torch
	@echo "Installing marklearn and its dependencies. This takes a few minutes, once."
	$(PIP) install --quiet --constraint requirements.lock --editable '.[dev]'
	@touch $@

# On Linux, PyPI's torch brings gigabytes of CUDA. Without a GPU, take the CPU build: from pip's
# own sources if they have it, or else from PyTorch's index.
cpu-torch:
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		echo "Installing the CPU build of torch."; \
		$(PIP) install --quiet --no-deps '$(TORCH)+cpu' 2>/dev/null || \
		$(PIP) install --quiet --no-deps '$(TORCH)+cpu' --index-url https://download.pytorch.org/whl/cpu || \
		echo "No CPU build was reachable, so the default build follows."; \
	fi

lock: $(INSTALLED)  ## Pin what pyproject.toml now asks for, keeping the pins that still fit.
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --extra bench --no-annotate \
		--custom-compile-command 'make lock' pyproject.toml --output-file requirements.lock
