PYTHON ?= python3
BIN := .venv/bin
# As pip does, trust the certificates that the system trusts.
export UV_SYSTEM_CERTS ?= true

.PHONY: install demo test check pins

install: .venv/installed

demo: .venv/installed-light
	$(BIN)/harness run studies/quickstart.yaml

test: install
	$(BIN)/python -P -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(TESTS)

check: install
	ci/lint
	ci/types
	ci/stubs
	ci/wheel

# Rewrites the versions that `make` installs, from the ranges in pyproject.toml.
pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

# The tests start hundreds of processes. The demo does without bytecode for all that it never imports, 110 MB.
.venv/installed: PACKAGE := --compile-bytecode --editable '.[all,dev]'
.venv/installed-light: PACKAGE := --editable .
.venv/installed .venv/installed-light: pyproject.toml constraints.txt ci/link-sources | $(BIN)/uv
	$(BIN)/uv pip install --python $(BIN)/python --constraint constraints.txt $(PACKAGE)
	ci/libatomic $(BIN)/python
	ci/link-sources
	touch $@ .venv/installed-light

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("cuescope needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
