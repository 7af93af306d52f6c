# Linters and test peers are installed under .tools, on first use.
TOOLS := $(CURDIR)/.tools
GOLANGCI_LINT := $(TOOLS)/golangci-lint-2.12.2/bin/golangci-lint
PYTHON_TOOLS := $(TOOLS)/python-lint/bin
INTEROP := $(TOOLS)/interop
RECIPES := $(TOOLS)/recipes
DATATROVE := $(TOOLS)/datatrove
KUBERNETES := $(TOOLS)/kubernetes-1.34.3/bin
IMAGE_ROOT := $(TOOLS)/image-root

# Scripts without a suffix are found by their first line.
scripts = $(shell git ls-files -co --exclude-standard '*.$(1)'; git grep --untracked -lE '^.!.*($(2))$$' -- ':!*.*')
PYTHON_FILES = $(call scripts,py,python3)
SHELL_FILES = $(call scripts,sh,bash|/sh)

PREFIX ?= /usr/local
# Only bash expands the ~ in `make install PREFIX=~/.local`.
prefix = $(patsubst ~/%,$(HOME)/%,$(PREFIX))
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
# The latest tag, or else the commit's time and hash.
VERSION := $(shell { git describe --tags --match 'v[0-9]*' || \
	TZ=UTC git log -1 --format=v0.0.0-%cd-%h --date=format-local:%Y%m%d%H%M%S; } 2>/dev/null || echo v0.0.0)$(if $(shell git diff --name-only HEAD 2>/dev/null),-dirty)
GO_BUILD = go build -ldflags='-s -w -X main.releaseName=$(VERSION)'

export CGO_ENABLED := 0
# The runs that these targets make stay out of the user's own history.
export XDG_STATE_HOME := $(TOOLS)/state

.PHONY: build install uninstall dist install-test vulncheck api demo test test-short race race-build purego-test fuzz cross lint mrjob oracle bench bench-hadoop bench-shapes bench-scale bench-steps bench-incremental bench-watch bench-cluster bench-ssh chaos chaos-short bench-s3 bench-parquet bench-resources browser-test launch-test kubernetes-test kubelet-test storage-test interop-test recipes-test bench-recipes bench-corpus clean

build:
	$(GO_BUILD) -o bin/sluice ./cmd/sluice

# After `make`, `sudo make install` compiles nothing, so root needs no Go.
bin/sluice: $(wildcard $(shell git ls-files 2>/dev/null))
	$(MAKE) build

install: bin/sluice
	DESTDIR="$(DESTDIR)" packaging/install bin/sluice "$(prefix)"

uninstall:
	cd "$(DESTDIR)$(prefix)" && rm -rf bin/sluice share/doc/sluice share/man/man1/sluice.1.gz \
		share/bash-completion/completions/sluice share/zsh/site-functions/_sluice share/fish/vendor_completions.d/sluice.fish \
		lib/systemd/system/sluice-coordinator.service lib/systemd/system/sluice-executor.service

# Each platform compiles every dependency once more, which CI has no time for.
dist: build
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(GO_BUILD) -trimpath -o bin/$$platform/sluice ./cmd/sluice; \
		packaging/pack bin/$$platform/sluice $${platform%-*} $${platform#*-} $(VERSION) dist; \
	done
	cd dist && sha256sum sluice* >SHA256SUMS

install-test: build
	packaging/try

# It fetches Go's database of vulnerabilities, so it needs the internet.
vulncheck:
	go run golang.org/x/vuln/cmd/govulncheck@v1.11.0 ./cmd/sluice

api:
	go test ./api -run Listing -update

demo: build
	bin/sluice run examples/wordcount-shell/job.toml --output -

test:
	go test -timeout 20m ./...

# The quick tests of the main packages. Linking every package's tests would alone take half a minute.
test-short:
	go test -short -vet=off -p 4 ./pipes ./cmd/sluice ./conf/... ./coordinator ./coordinator/cron ./coordinator/scheduler ./executor ./executor/task \
		./fetch ./spill ./internal/protocol ./internal/frontend/jobfile ./internal/frontend/template ./internal/storage/local \
		$(addprefix ./internal/data/,aggregate codec format/... input output record/... table) ./test/imports ./test/stored

# The daemons' own tests under the race detector, and then real daemons built with it, which exit at their first race.
race: race-build
	CGO_ENABLED=1 go test -short -race ./coordinator ./executor ./executor/task ./cmd/sluice/local ./fetch/... ./pipes
	SLUICE_TEST_BINARY=$(CURDIR)/bin/sluice-race go test -count=1 ./test/steps ./test/incremental ./test/explain ./test/schedules ./test/web

race-build:
	CGO_ENABLED=1 go build -race -o bin/sluice-race ./cmd/sluice

# The purego tag swaps the mapped buffers and the assembly for plain Go.
purego-test:
	go test -tags purego ./spill/... ./internal/data/simd ./internal/data/record ./internal/data/format

# Fuzzes each target in turn, for FUZZTIME. An input that fails is saved in the package's testdata, where it becomes a test.
FUZZTIME = 3m
fuzz:
	git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=' :' read -r file _ target; do \
		go test "./$${file%/*}" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 5s || exit; \
	done

cross:
	GOOS=darwin go vet ./...

lint: $(GOLANGCI_LINT) $(PYTHON_TOOLS)/mypy
	$(GOLANGCI_LINT) run
	$(PYTHON_TOOLS)/ruff check $(PYTHON_FILES)
	$(PYTHON_TOOLS)/ruff format --check $(PYTHON_FILES)
	printf '%s\n' $(filter-out test/interop/% test/recipes/%,$(PYTHON_FILES)) | MYPYPATH=examples/lib:bench/recipes xargs -n 1 $(PYTHON_TOOLS)/mypy --strict --no-error-summary
	$(PYTHON_TOOLS)/mypy --strict --no-error-summary --ignore-missing-imports test/recipes
	shellcheck $(SHELL_FILES)

mrjob: build
	test/conformance/mrjob/run bin/sluice

oracle: build
	test/conformance/oracle/compare.py bin/sluice

# BENCH takes the flags and workload names of bench/run: make bench BENCH='--runs 5 sort'
bench: build $(INTEROP)/installed
	$(INTEROP)/bin/python bench/run --sluice bin/sluice $(BENCH)

bench-hadoop: build $(INTEROP)/installed
	$(INTEROP)/bin/python bench/run --sluice bin/sluice --streaming --hadoop $(CURDIR)/test/conformance/oracle/hadoop-streaming $(BENCH)

bench-shapes: build
	bench/run --sluice bin/sluice --workloads bench/shapes.toml $(BENCH)

bench-scale: build $(INTEROP)/installed
	$(INTEROP)/bin/python bench/scale --sluice bin/sluice $(BENCH)

bench-steps: build
	bench/steps --sluice bin/sluice $(BENCH)

bench-incremental: build
	bench/incremental --sluice bin/sluice $(BENCH)

bench-watch: build
	bench/watch --sluice bin/sluice $(BENCH)

bench-resources: build $(PYTHON_TOOLS)/mypy
	$(PYTHON_TOOLS)/python bench/resources --sluice bin/sluice $(BENCH)

bench-parquet: build $(INTEROP)/installed
	$(INTEROP)/bin/python bench/parquet --sluice bin/sluice $(BENCH)

# The web pages, in headless Chromium.
browser-test: build
	SLUICE_TEST_BINARY=$(CURDIR)/bin/sluice go test -count=1 -tags browser -run Pages ./test/web

# The tests of hosts in namespaces. They need root, and the servers that .ci/run installs.
launch-test: build
	SLUICE_TEST_BINARY=$(CURDIR)/bin/sluice go test -count=1 -tags launch -parallel 4 ./test/launch/...

# The container image and the manifests, against a real API server. Both targets need root and buildah.
kubernetes-test: build $(KUBERNETES)/kubectl $(IMAGE_ROOT)
	test/kubernetes/run $(KUBERNETES) $(IMAGE_ROOT)

# The same, and then the manifests under a kubelet. It also needs cgroup v1, containerd, the CNI plugins, iptables and dnsmasq.
kubelet-test: build $(KUBERNETES)/kubectl $(IMAGE_ROOT)
	test/kubernetes/run $(KUBERNETES) $(IMAGE_ROOT) --kubelet

# The tests that need a real S3 server and a real HDFS.
STORAGE_TEST = go test -count=1 -p=1 -tags storage
STORAGE_PACKAGES = ./internal/storage/... ./internal/data/input/listing ./internal/data/input/watch ./internal/data/output ./coordinator/retention \
	./cmd/sluice/fsshell ./cmd/sluice/streaming ./test/storage ./test/incremental ./test/steps
storage-test: build
	SLUICE_TEST_BINARY=$(CURDIR)/bin/sluice test/with-storage sh -ec '$(STORAGE_TEST) $(STORAGE_PACKAGES); $(STORAGE_TEST) -run EachStore ./internal/data/input'

# Exchanges files with pyarrow, DuckDB and warcio. TESTS takes unittest's flags: make interop-test TESTS='-k nested'
interop-test: build $(INTEROP)/installed
	SLUICE_TEST_BINARY=$(CURDIR)/bin/sluice $(INTEROP)/bin/python -m unittest discover -s test/interop $(TESTS)

# Runs every example, and compares the recipes with scikit-learn and others. TESTS takes pytest's flags: make recipes-test TESTS='-k kmeans'
recipes-test: build $(RECIPES)/installed
	SLUICE_TEST_BINARY=$(CURDIR)/bin/sluice $(RECIPES)/bin/python -B -m pytest -q -p no:cacheprovider -n 3 --dist worksteal test/recipes $(TESTS)

bench-recipes: build
	bench/recipes/run --sluice bin/sluice $(BENCH)

bench-corpus: build $(DATATROVE)/installed
	$(DATATROVE)/bin/python bench/corpus/run --sluice bin/sluice $(BENCH)

bench-s3: build
	test/with-storage --s3-only go run ./bench/s3read --sluice bin/sluice $(BENCH)

# CHAOS takes the fault suite's flags. Its trials mostly wait, so many run at once.
FAULT_SUITE = go test -C test/chaos -tags chaos -timeout 0 -parallel 16

chaos:
	$(FAULT_SUITE) -args -faults 200 $(CHAOS)

chaos-short:
	$(FAULT_SUITE) -args -seed 1 $(CHAOS)

# The benchmarks of real daemons. BENCH takes their sizes: make bench-cluster BENCH='-executors 64'
bench-cluster:
	go test -C bench/cluster -bench . -benchtime 1x -timeout 0 -args $(BENCH)

# The benchmarks of --ssh, which need root and sshd: make bench-ssh BENCH='-hosts 8'
bench-ssh: build
	SLUICE_TEST_BINARY=$(CURDIR)/bin/sluice go test -C bench/ssh -tags launch -bench . -benchtime 1x -timeout 0 -args $(BENCH)

clean:
	rm -rf bin dist .tools

$(GOLANGCI_LINT):
	micromamba create --quiet --yes --prefix $(dir $(@D)) --channel conda-forge golangci-lint=2.12.2

$(KUBERNETES)/kubectl:
	micromamba create --quiet --yes --prefix $(dir $(@D)) --channel conda-forge kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16

# Debian's files stand in for a base image, so that the tests need no registry.
$(IMAGE_ROOT):
	rm -rf --one-file-system $@.new
	mkdir -p $(TOOLS)
	mmdebstrap --quiet --variant=extract --include=base-files,bash,dash,coreutils,grep,sed,gawk,gzip,tar,libc-bin,python3 bookworm $@.new
	mv $@.new $@

# Checking the types of examples/score takes numpy.
$(PYTHON_TOOLS)/mypy:
	python3 -m venv $(TOOLS)/python-lint
	$(PYTHON_TOOLS)/pip install --quiet ruff==0.17.8 mypy==2.5.0 numpy==2.4.6

$(INTEROP)/installed: test/interop/requirements.txt
	python3 -m venv $(INTEROP)
	$(INTEROP)/bin/pip install --quiet --requirement $<
	touch $@

$(DATATROVE)/installed: bench/corpus/requirements.txt
	python3 -m venv $(DATATROVE)
	$(DATATROVE)/bin/pip install --quiet --requirement $<
	touch $@

$(RECIPES)/installed: test/recipes/requirements.txt
	python3 -m venv $(RECIPES)
	python3 -m venv --without-pip $(RECIPES)/plain
	$(RECIPES)/bin/pip install --quiet --requirement $<
	touch $@
