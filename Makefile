# `make help` lists the targets; docs/development.md says more.

export PATH := $(CURDIR)/.cache/bin:$(PATH)
export TEST_CORPUS ?= $(abspath ../shared)
# Tests mostly wait. Each one in flight holds a control plane of about 400 MB.
export RUST_TEST_THREADS ?= 4

FETCH := scripts/fetch-tools
PREPARE := integration/service/prepare
SUITE := cargo test --locked --test integration -- --ignored

.PHONY: help build demo control-plane-tools tools test test-corpus test-model test-faults test-systemd test-packages \
	test-upgrade test-node lint deny packages bench fuzz

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' Makefile

build: ## Build target/debug/manifestd
	cargo build --locked

demo: build control-plane-tools ## Show manifestd on a throw-away cluster; KEEP=1 leaves it running
	@$(FETCH) helm
	@KEEP=$(KEEP) scripts/demo

control-plane-tools:
	@$(FETCH) etcd kube-apiserver kubectl

tools: control-plane-tools ## Fetch the programs that the tests run into .cache/bin
	@$(FETCH) kube-apiserver-1.29 kube-controller-manager kubeadm coredns traefik kustomize sops age age-keygen \
		helm helm-3 docker-registry minisign git openssl prlimit rsync script unshare vim

test: tools ## Run the unit and integration tests; ONLY=WORD picks some by name
	cargo test --locked --no-fail-fast -- $(ONLY)

test-corpus: tools ## Run the tests on the third-party files in TEST_CORPUS
	cargo test --locked --no-fail-fast -- --ignored corpus

test-model: tools ## Check a long random walk against a model of the two promises
	$(SUITE) long_walk

test-faults: tools ## Inject every fault: kills, power cuts, a damaged store, a bad network (as root)
	@$(FETCH) faketime mke2fs
	$(SUITE) all_faults

test-systemd: tools ## Run the package under a real systemd in a container (as root)
	$(PREPARE) systemd
	$(SUITE) service::nspawn service::linted

test-upgrade: tools ## Build version 0.1.0 from the history, upgrade from it and go back to it (as root)
	integration/upgrade/build-previous
	$(PREPARE) systemd
	$(SUITE) upgrade::

test-packages: tools ## Build and check the release packages (as root)
	$(PREPARE) packages
	packaging/build
	$(SUITE) packaged

test-node: tools ## Run the bundled CoreDNS on a real kubelet in a virtual machine (as root)
	@$(FETCH) kubelet kube-scheduler
	$(PREPARE) node
	$(SUITE) whole_node --nocapture

lint: ## Run rustfmt, clippy and shellcheck
	@$(FETCH) shellcheck
	cargo fmt --check
	cargo clippy --locked --all-targets -- --deny warnings
	scripts/lint-shell

deny: ## Check the dependencies' licences, bans and sources
	@$(FETCH) cargo-deny
	cargo deny --locked check bans licenses sources

packages: ## Build the deb, the rpm and the tarball into dist/
	packaging/build

bench: control-plane-tools ## Measure manifestd beside kubectl; ONLY='ROW...' picks rows, and MANIFESTD=FILE a binary
	@$(FETCH) helm jq openssl time
	bench/run $(ONLY)

fuzz: ## Run the fuzz targets
	fuzz/run
