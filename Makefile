# `make demo` and `make test` first install what they need; scripts/setup.sh says what that is.

export PATH := $(or $(CARGO_HOME),$(HOME)/.cargo)/bin:$(PATH)
RELEASE := $(or $(CARGO_TARGET_DIR),target)/release

.PHONY: build demo test lint install bench bench-run bench-launches deb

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
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings

install:
	scripts/setup.sh
	cargo install --locked --path crates/kernelproof

# make bench CORPUS=folder [LABELS=table.tsv] [ARGS='--jobs 2 -- --check race']
bench: build
	cargo build --locked --release --package kp-bench
	$(RELEASE)/kp-bench $(or $(CORPUS),$(error give CORPUS=folder)) $(LABELS) $(ARGS)

# Times `run` beside Oclgrind, which takes about five minutes.
bench-run: build
	cargo build --locked --release --package kp-bench
	$(RELEASE)/kp-bench-run bench/run $(ARGS)

# Times `verify` on launch files of growing size, with and without its cache.
bench-launches: build
	cargo build --locked --release --package kp-bench
	$(RELEASE)/kp-bench-launches

deb: build
	scripts/package.sh $(RELEASE)
