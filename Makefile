ENV := $(CURDIR)/.env
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
READY := .env/.ready

export PATH := $(ENV)/bin:$(PATH)
export RETICULATE_PYTHON := $(ENV)/bin/python
PYTHON := "$(ENV)/bin/python"

.PHONY: env demo test test-python test-r check-r lint docs vignettes

env: $(READY)

$(READY): environment.yml
	@test -n "$(CONDA)" || { echo "Set-up needs micromamba, mamba or conda on PATH." \
	  "Get one from https://mamba.readthedocs.io and run make again."; exit 1; }
	rm -rf "$(ENV)"
	"$(CONDA)" env create --yes --quiet --prefix "$(ENV)" --file environment.yml
	$(PYTHON) -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

demo: $(READY)
	$(PYTHON) vignettes/demo.py results/demo

test: test-python test-r

test-python: $(READY)
	OMP_NUM_THREADS=1 $(PYTHON) -m pytest -q -n 2

test-r: $(READY)
	"$(ENV)/bin/Rscript" -e 'testthat::test_local("r_bridge/fnpca")'

lint: $(READY)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
