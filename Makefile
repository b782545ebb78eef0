PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= dev
BIN := $(VENV)/bin
PREFIX ?= ~/.local
ROOT := $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))

.PHONY: setup install uninstall man peers demo study test lint validate bench testdata

setup: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[$(EXTRAS)]'
	touch $@

# The command gets an environment of its own. Its launcher finds that by a relative path, so DESTDIR works.
# Without the extra compdef, click's script for zsh ignores a shell's second Tab.
install:
	$(PYTHON) -m venv --clear "$(ROOT)/lib/genoscan"
	"$(ROOT)/lib/genoscan/bin/python" -m pip install --quiet '.$(if $(WITH),[$(WITH)])'
	cd "$(ROOT)" && mkdir -p bin share/man/man1 share/bash-completion/completions share/zsh/site-functions share/fish/vendor_completions.d
	rm -f "$(ROOT)/bin/genoscan"
	printf '%s\n' '#!/bin/sh' 'exec "$$(dirname "$$(readlink -f "$$0")")/../lib/genoscan/bin/python" -P -m genoscan "$$@"' >"$(ROOT)/bin/genoscan"
	chmod 755 "$(ROOT)/bin/genoscan"
	install -m 644 man/*.1 "$(ROOT)/share/man/man1"
	_GENOSCAN_COMPLETE=bash_source "$(ROOT)/bin/genoscan" >"$(ROOT)/share/bash-completion/completions/genoscan"
	_GENOSCAN_COMPLETE=zsh_source "$(ROOT)/bin/genoscan" >"$(ROOT)/share/zsh/site-functions/_genoscan"
	echo 'compdef _genoscan_completion genoscan' >>"$(ROOT)/share/zsh/site-functions/_genoscan"
	_GENOSCAN_COMPLETE=fish_source "$(ROOT)/bin/genoscan" >"$(ROOT)/share/fish/vendor_completions.d/genoscan.fish"

uninstall:
	cd "$(ROOT)" && rm -rf lib/genoscan bin/genoscan share/man/man1/genoscan.1 share/man/man1/genoscan-*.1 \
		share/bash-completion/completions/genoscan share/zsh/site-functions/_genoscan share/fish/vendor_completions.d/genoscan.fish

man: setup
	$(BIN)/python -m man.generate

# Debian has no build of R's SKAT, which the tests and benchmarks compare with.
peers: build/skat/bin/Rscript

build/skat/bin/Rscript:
	micromamba create --yes --quiet --prefix $(CURDIR)/build/skat --channel conda-forge r-skat

demo: setup
	$(BIN)/genoscan epistasis scan --bfile testdata/cohort --epi1 1e-6 --out build/demo
	@printf '\nThe planted pair:\n'
	@awk 'NR == 1 || $$2 != "NA"' testdata/cohort.truth.tsv
	@printf '\nThe strongest pair found:\n'
	@(head -n 1 build/demo.PHENO1.epi.tsv; tail -n +2 build/demo.PHENO1.epi.tsv | LC_ALL=C sort -k10,10nr | head -n 1) | cut -f 3,6,8,10,11

# Runs the commands of docs/tutorial.md, and fails unless they find every planted signal.
study: setup
	rm -rf build/study
	$(BIN)/python -m tests.study build/study

test: setup
	$(BIN)/python -m pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

validate: setup peers
	$(BIN)/python -m pytest -s tests/validation/test_*.py

# ONLY="linear scan_usual" runs the benchmarks with those words in their names.
bench: setup peers
	$(BIN)/python -m compileall -q genoscan
	$(BIN)/python -m tests.bench $(ONLY)

testdata: setup
	$(BIN)/genoscan simulate --samples 1000 --variants 3000 --x-variants 100 --out testdata/cohort
	$(BIN)/genoscan simulate exome --samples 1500 --variants 1800 --genes 36 --chromosomes 3 --effect 2 --out testdata/exome
	$(BIN)/genoscan simulate comorbid --samples 2000 --variants 150 --out testdata/comorbid
	$(BIN)/genoscan simulate expression --genes 200 --out testdata/chips
	$(BIN)/genoscan deg --cel testdata/chips.cel --probe-seqs testdata/chips.probe_tab --summarise rma \
		--samples testdata/chips.samples.tsv --contrast group B A --out testdata/chips
	rm testdata/chips.deg.tsv
	$(BIN)/genoscan simulate arrays --samples 40 --variants 500 --x-variants 80 --chromosomes 2 --out testdata/arrays
	$(BIN)/genoscan simulate cnv --samples 60 --markers 900 --chromosomes 2 --variants 1 --effect 2.5 --out testdata/cnv
	$(BIN)/genoscan simulate mlpa --out testdata/mlpa
	rm testdata/*.log
