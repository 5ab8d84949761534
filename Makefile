ENV := $(CURDIR)/.env
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
READY := .env/.ready

export PATH := $(ENV)/bin:$(PATH)
export RETICULATE_PYTHON := $(ENV)/bin/python
PYTHON := "$(ENV)/bin/python"
RSCRIPT := "$(ENV)/bin/Rscript"

# The fits are small. One thread is as quick, and does not stall on a busy machine.
export OMP_NUM_THREADS ?= 1
# R CMD check needs a UTF-8 locale.
export LANG ?= C.UTF-8

.PHONY: env refund peer demo test test-python test-versions test-oldest test-newest test-r check-r vignette-r lint docs vignettes

env: $(READY)

$(READY): environment.yml
	@test -n "$(CONDA)" || { echo "Set-up needs micromamba, mamba or conda on PATH." \
	  "Get one from https://mamba.readthedocs.io and run make again."; exit 1; }
	rm -rf "$(ENV)"
	"$(CONDA)" env create --yes --quiet --prefix "$(ENV)" --file environment.yml
	$(PYTHON) -m pip install --quiet --no-deps --no-build-isolation --root-user-action ignore -e .
	touch $@

# conda-forge builds refund for an older R than ours, so it gets an environment of its own.
refund: .peers/refund/bin/Rscript

.peers/refund/bin/Rscript:
	"$(CONDA)" create --yes --quiet --prefix "$(CURDIR)/.peers/refund" \
	  --override-channels --channel conda-forge r-refund

demo: $(READY)
	$(PYTHON) vignettes/demo.py results/demo

test: test-python test-r

test-python: $(READY) refund
	$(PYTHON) -m pytest -q -n 2

# The tests that need neither torch nor R, on pip's wheels at both ends of the declared versions.
test-versions: test-oldest test-newest

PYTHON_oldest := python=3.11
PYTHON_newest := python

test-oldest test-newest: test-%: $(READY)
	rm -rf build/$* && mkdir -p build
	"$(CONDA)" create --yes --quiet --prefix "$(CURDIR)/build/$*" -c conda-forge $(PYTHON_$*) pip
	$(PYTHON) tests/requirements.py $* > build/$*.txt
	build/$*/bin/python -m pip install --quiet --root-user-action ignore -r build/$*.txt
	PYTHONPATH="$(CURDIR)" build/$*/bin/python -m pytest -q -n 2 --core tests \
	  --ignore tests/parity --ignore tests/r_bridge

test-r: $(READY)
	$(RSCRIPT) -e 'testthat::test_local("r_bridge/fnpca", reporter = "summary")'

# The build runs the vignettes. The check fails only on errors, so its log is searched for warnings.
check-r: $(READY)
	rm -rf build/check-r && mkdir -p build/check-r
	cd build/check-r && "$(ENV)/bin/R" CMD build ../../r_bridge/fnpca \
	  && "$(ENV)/bin/R" CMD check --no-manual --no-vignettes fnpca_*.tar.gz \
	  && ! grep '^Status:.*WARNING' fnpca.Rcheck/00check.log

VIGNETTES := canadian_weather weather_by_region nonlinear_cases brownian_bridge sparse_growth dti_study

vignettes: $(VIGNETTES:%=vignette-%) vignette-r

$(VIGNETTES:%=vignette-%): vignette-%: $(READY)
	mkdir -p build/vignettes
	$(PYTHON) -m jupytext --quiet --to ipynb --output build/vignettes/$*.ipynb vignettes/$*.py
	cd build/vignettes && TQDM_DISABLE=1 $(PYTHON) -m nbconvert --log-level ERROR --execute \
	  --to html --KernelManager.transport=ipc --output-dir ../../results/vignettes $*.ipynb

vignette-dti_study: refund

docs: $(READY)
	$(PYTHON) -m mkdocs build --strict

vignette-r: $(READY)
	mkdir -p build/r-library
	"$(ENV)/bin/R" CMD INSTALL --library=build/r-library r_bridge/fnpca
	for name in canadian-weather growth; do \
	  R_LIBS="$(CURDIR)/build/r-library" $(RSCRIPT) -e "source <- 'r_bridge/fnpca/vignettes/$$name.Rmd'" \
	    -e "rmarkdown::render(source, output_file = '$$name-r.html', output_dir = 'results/vignettes', quiet = TRUE)" \
	    || exit 1; \
	done

lint: $(READY)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	LINTR_ERROR_ON_LINT=true $(RSCRIPT) -e 'pkgload::load_all("r_bridge/fnpca", quiet = TRUE)' \
	  -e 'lintr::lint_dir("r_bridge")'

# The authors' package needs an old multimethod, so it gets an environment of its own.
peer: $(READY)
	$(PYTHON) -m venv --clear --system-site-packages .peers/nfunnn
	.peers/nfunnn/bin/python -m pip install --quiet nfunnn==0.0.1 multimethod==1.10
