PREFIX ?= /usr/local
export PATH := $(PATH):$(HOME)/.cargo/bin

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
STAGE := $(TARGET)/stage
VENV := $(TARGET)/venv
PAGE := viewer/page
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
# Only `cargo install` needs the default feature, which builds the library a second time.
CARGO_FLAGS := --locked --no-default-features
STRICT := -O2 -g -Wall -Wextra -Werror
LINK_STAGE := -I"$(STAGE)/include" -L"$(STAGE)/lib" -Wl,-rpath,"$(STAGE)/lib" -lcaliper

.PHONY: build install stage demo test test-large test-cargo-install python-tools page-tools clippy lint bench clean

build:
	@scripts/prepare.sh build
	cargo build --release $(CARGO_FLAGS) --package calicore --package calicore-bindings
	@scripts/papi.sh build "$(TARGET)/release/libcalicore_papi.so"

install: build
	@scripts/install.sh "$(TARGET)/release" "$(DESTDIR)$(PREFIX)" $(VERSION)

stage: build
	@scripts/install.sh "$(TARGET)/release" "$(STAGE)" $(VERSION)

demo: stage
	$(CC) $(STRICT) -fopenmp examples/heat.c -o "$(STAGE)/heat" $(LINK_STAGE) -lm
	CALI_CONFIG=callpath-sample-report "$(STAGE)/heat"

test:
	@scripts/prepare.sh test
	@# Tests report a skip without the tools from PyPI and npm.
	@$(MAKE) --no-print-directory -k python-tools page-tools & $(MAKE) --no-print-directory build && wait
	@CALICORE_PYTHON="$(VENV)/bin/python" scripts/test.sh $(CARGO_FLAGS) --workspace $(TEST_FLAGS)

# The prefix is one that any user can read.
test-large: build
	@scripts/prepare.sh test
	@prefix=$$(mktemp -d) && trap 'rm -rf "$$prefix"' EXIT && chmod 755 "$$prefix" \
		&& scripts/install.sh "$(TARGET)/release" "$$prefix" $(VERSION) \
		&& for test in tests/large/*.sh; do "$$test" "$$prefix" || exit; done

test-cargo-install:
	cargo test --locked --package calicore-tests --test e2e -- --ignored cargo_install

python-tools:
	@cmp -s scripts/requirements.txt "$(VENV)/requirements.txt" || { python3 -m venv "$(VENV)" \
		&& "$(VENV)/bin/pip" install --quiet --disable-pip-version-check -r scripts/requirements.txt \
		&& cp scripts/requirements.txt "$(VENV)"; }

page-tools:
	@cmp -s $(PAGE)/package-lock.json $(PAGE)/node_modules/installed.json || { \
		npm ci --prefix $(PAGE) --silent --no-audit --no-fund --ignore-scripts \
		&& cp $(PAGE)/package-lock.json $(PAGE)/node_modules/installed.json; }

clippy:
	cargo clippy $(CARGO_FLAGS) --workspace --all-targets -- -D warnings

lint: clippy python-tools page-tools
	cargo fmt --all --check
	scripts/papi.sh lint
	shellcheck .ci/* $$(git ls-files '*.sh')
	"$(VENV)/bin/ruff" check
	"$(VENV)/bin/ruff" format --check
	"$(VENV)/bin/mypy" --strict --cache-dir "$(TARGET)/mypy" benches tests/large/cores/check.py
	"$(VENV)/bin/mypy" --strict --cache-dir "$(TARGET)/mypy" bindings/python tests/programs/annotated.py
	"$(VENV)/bin/mypy" --strict --cache-dir "$(TARGET)/mypy" --ignore-missing-imports tests/programs/readers.py
	npm run --prefix $(PAGE) --silent lint
	bindings/fortran/compile.sh "$(TARGET)/fortran-lint" -Wall -Wextra -Werror -pedantic

# PEER is an install of Caliper, LAMMPS a program in place of `lmp`, and ONLY a list of benchmarks.
bench: stage
	-@$(MAKE) --no-print-directory -k python-tools page-tools
	@benches/bench.py "$(STAGE)" $(ONLY) $(if $(PEER),--peer "$(PEER)") $(if $(LAMMPS),--lammps "$(LAMMPS)")

clean:
	cargo clean
