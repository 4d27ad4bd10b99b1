# `make demo` and `make test` first install what they need; scripts/setup.sh says what that is.

export PATH := $(or $(CARGO_HOME),$(HOME)/.cargo)/bin:$(PATH)
RELEASE := $(or $(CARGO_TARGET_DIR),target)/release

.PHONY: build demo test lint install bench deb

build:
	scripts/setup.sh
	cargo build --locked --release --package kernelproof

demo: build
	@echo '== A kernel with a missing barrier'
	$(RELEASE)/kernelproof verify examples/scan_racy.cu --local-size 256 --num-groups 64; test $$? = 1
	@echo '== The same kernel, fixed'
	$(RELEASE)/kernelproof verify examples/scan.cu --local-size 256 --num-groups 64

test:
	scripts/setup.sh --tests
	cargo test --locked --workspace

lint:
	scripts/setup.sh --tests
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings

install:
	scripts/setup.sh
	cargo install --locked --path crates/kernelproof

# Times every command. ARGS='--workloads bench/run' times `run` beside Oclgrind at length, and
# CORPUS=folder [LABELS=table.tsv] [ARGS='--jobs 2 -- --check race'] scores `verify`.
bench:
	scripts/setup.sh --tests
	cargo build --locked --release --package kernelproof --package kp-bench
	$(RELEASE)/kp-bench $(CORPUS) $(LABELS) $(ARGS)

deb: build
	scripts/package.sh $(RELEASE)
