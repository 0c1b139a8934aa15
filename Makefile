VERSION ?= $(shell git describe --tags --match 'v*' --dirty 2>/dev/null || echo v0.0.0-dev)
IMAGE ?= localhost/rouse:$(VERSION)
ARCH ?= $(shell go env GOARCH)

# The race detector needs a C compiler; nothing else does.
export CGO_ENABLED := 0
GO_TEST = $(if $(shell command -v $$(go env CC)),CGO_ENABLED=1 go test -race,go test)

# Benchmarks get a fresh cluster, with the API rate limits that users have.
WITH_BENCH_CLUSTER = CLUSTER_DIR=$${TMPDIR:-/tmp}/rouse-bench-cluster CLUSTER_STOCK_LIMITS=1 e2e/cluster/with

.PHONY: help build run test e2e bench bench-cluster bench-size generate lint image dist

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "make %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/rouse
	go build -o bin/ ./cmd/rouse

run: build ## Run an example app that wakes on a request and sleeps when idle
	go build -o bin/ ./examples/hello
	@echo 'Open the address below in a browser to wake the app, then leave it alone to see it sleep.'
	bin/rouse run -f examples/hello/route.yaml --app hello=bin/hello $(ARGS)

test: ## Run every test that needs no cluster
	$(GO_TEST) ./...

e2e: ## Run the tests on a real Kubernetes with KEDA (see e2e/README.md)
	e2e/cluster/with go test -tags e2e -count 1 -timeout 25m -parallel 200 ./e2e/... $(ARGS)

bench: ## Compare CPU per request with nginx, HAProxy and httputil.ReverseProxy
	go run ./bench/proxies $(ARGS)

bench-cluster: ## Time wakes and bursts on a real Kubernetes with KEDA
	$(WITH_BENCH_CLUSTER) go run ./bench/cluster $(ARGS)

bench-size: ## Measure time and memory at the usual size and at ten times that
	$(WITH_BENCH_CLUSTER) go run ./bench/size $(ARGS)

generate: ## Regenerate CRDs, gRPC stubs and the reference docs
	go generate ./...

lint: ## Run golangci-lint, go vet and shellcheck
	golangci-lint run --allow-serial-runners ./...
	go vet -tags e2e ./...
	cd tools && golangci-lint run --allow-serial-runners ./...
	shellcheck --external-sources --source-path SCRIPTDIR --severity warning $$(git grep -lE '^#!.*\b(ba)?sh$$')

image: ## Build the container image into dist/ without Docker; IMAGE names it
	tools/dist image $(VERSION) $(IMAGE) $(ARCH)

dist: ## Build release archives, the chart, images and checksums into dist/
	tools/dist release $(VERSION) $(IMAGE)
