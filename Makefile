SWIFT_SOURCES := Package.swift Sources Tests $(wildcard */Package.swift */*/Package.swift) Benchmarks/Sources/*-bench \
	Benchmarks/Peers Fuzz/Sources IntegrationTests/Soak/Sources IntegrationTests/Autobahn Scripts/Sanitizers \
	docs/adapters docs/examples/Sources docs/examples/Tests
PYTHON_FOLDERS := Benchmarks Benchmarks/Peers Fuzz Scripts Scripts/Manual \
	$(addprefix IntegrationTests/,Autobahn Curl Platforms Soak)
PYTHON_SOURCES := $(PYTHON_FOLDERS:=/*.py) Scripts/example_checks
INSTALL := Scripts/Provisioning/install-packages.sh
# Those that Debian 12 has the libraries for.
TRAITS := Brotli,Zstd,ISAL,PublicSuffix,IDNA
# These start real servers, or fill a process's memory, descriptors or disk.
SLOW_SUITES := RealServerTests|GRPCTests|SickEdgeTests|PeakMemoryTests|DefaultLimitTests|ExhaustionTests|FullDiskTests
FULL := --enable-all-traits --scratch-path .build/full
# Without fixed hashing, SwiftPM orders the traits at random and compiles the library again.
export SWIFT_DETERMINISTIC_HASHING := 1
RELEASE_BUILD := swift build -c release
TEST := swift test --traits $(TRAITS)

ifeq ($(shell uname),Darwin)
HOMEBREW := $(shell brew --prefix)
export PATH := $(HOMEBREW)/bin:$(HOMEBREW)/sbin:$(PATH)
# libcsv has no pkg-config file.
HOMEBREW_FLAGS := -Xcc -I$(HOMEBREW)/include -Xlinker -L$(HOMEBREW)/lib
RELEASE_BUILD += $(HOMEBREW_FLAGS)
TEST += $(HOMEBREW_FLAGS)
else
RELEASE_BUILD += --static-swift-stdlib
# Loading the shared C++ runtime would be a twelfth of the command's start-up.
STATIC_RUNTIME := -Xlinker "-L$(CURDIR)/.build/static" -Xswiftc -Xclang-linker -Xswiftc -static-libgcc
# Some of the tests' programs exist only on Linux.
SERVERS_REQUIRED := REQUIRE_SERVERS=1
endif
BENCH_BUILD := $(RELEASE_BUILD) --package-path Benchmarks --disable-build-manifest-caching

.PHONY: build build-full check test test-full test-portable check-apple check-musl check-arm64 autobahn compare-curl spread-load demo install uninstall package package-full reference bench counts fuzz fuzz-coverage soak sanitize lint format

build:
	@$(INSTALL) build
	@mkdir -p .build/static && ln -sf "$$(clang -print-file-name=libstdc++.a)" .build/static/
	$(RELEASE_BUILD) --traits $(TRAITS) --disable-local-rpath $(STATIC_RUNTIME) --product dhttp

# The tests' peers from PyPI.
.build/peers/installed: Makefile
	@$(INSTALL) test
	python3 -m venv .build/peers && .build/peers/bin/pip install --quiet --only-binary :all: grpcio websockets hypercorn picows uvloop aioquic && touch $@

check:
	@$(INSTALL) build
	swift format lint --strict --recursive --parallel $(SWIFT_SOURCES)
	$(TEST) --skip '$(SLOW_SUITES)' $(SWIFT_FLAGS)

test: .build/peers/installed
	@$(INSTALL) build test
	$(SERVERS_REQUIRED) $(TEST) $(SWIFT_FLAGS)

build-full:
	@$(INSTALL) build
	libraries=$$(Scripts/full-libraries.sh) && $(RELEASE_BUILD) $(FULL) $$libraries --product dhttp

test-full: .build/peers/installed
	@$(INSTALL) build test
	@Scripts/Provisioning/full-peers.sh
	libraries=$$(Scripts/full-libraries.sh) && PATH=$$PATH:$$PWD/.build/full-peers REQUIRE_SERVERS=1 \
		swift test $(FULL) $$libraries $(SWIFT_FLAGS)

# The same build as test-full's. It takes Darwin's paths where it finds the model of kqueue.
test-portable: .build/kqueue.so
	KQUEUE_MODEL=$(CURDIR)/$< LD_PRELOAD=$(CURDIR)/$< $(MAKE) test-full

.build/kqueue.so: Tests/Portable/kqueue.c Sources/CDirectSystem/kqueue_model.h
	@mkdir -p .build
	cc -Wall -Werror -O -shared -fPIC -o $@ $<

check-apple:
	@$(INSTALL) build compile
	IntegrationTests/Platforms/check-compiles.py macos ios

check-musl:
	@$(INSTALL) build compile
	IntegrationTests/Platforms/check-compiles.py musl

check-arm64: .build/peers/installed
	@$(INSTALL) test demo emulate
	IntegrationTests/Platforms/check-arm64.sh $(TEST_FLAGS)

compare-curl:
	@$(INSTALL) build demo
	@Scripts/Provisioning/conda-prefix.sh curl 'curl>=8.23'
	swift build --traits $(TRAITS) --product dhttp $(SWIFT_FLAGS)
	IntegrationTests/Curl/compare-curl.py .build/debug/dhttp .build/conda/curl/bin/curl

spread-load:
	@$(INSTALL) build spread
	swift build --traits $(TRAITS) --product dhttp $(SWIFT_FLAGS)
	IntegrationTests/SpreadLoad/spread-load.sh .build/debug/dhttp

demo: build
	@$(INSTALL) demo
	@Scripts/demo.sh

# sudo often has no toolchain on its path, and then installs what has been built.
install: $(if $(shell command -v swift),build)
	@Scripts/Packaging/install.sh

uninstall:
	@Scripts/Packaging/install.sh --uninstall

package: build
	@$(INSTALL) package
	@Scripts/Packaging/package.sh

package-full: build-full
	@$(INSTALL) package
	@Scripts/Packaging/package.sh --full

reference:
	@$(INSTALL) build
	swift build --traits $(TRAITS)
	Scripts/Manual/build-reference.py

bench: build build-full .build/peers/installed
	@$(INSTALL) bench
	@Scripts/Provisioning/full-peers.sh
	$(BENCH_BUILD)
	python3 Benchmarks/run.py $(BENCH_FLAGS)

counts:
	@$(INSTALL) build bench
	$(BENCH_BUILD) $(SWIFT_FLAGS)
	python3 Benchmarks/run.py counts

autobahn: CONFIGURATION = release
autobahn:
	@$(INSTALL) build test
	@Scripts/Provisioning/conda-prefix.sh autobahn python=2.7 pip
	@test -x .build/conda/autobahn/bin/wstest || .build/conda/autobahn/bin/python -m pip install --quiet autobahntestsuite
	swift build -c $(CONFIGURATION) --traits $(TRAITS) --product autobahn-client $(SWIFT_FLAGS)
	set -f; python3 IntegrationTests/Autobahn/run.py .build/conda/autobahn/bin/wstest .build/$(CONFIGURATION)/autobahn-client $(CASES)

fuzz:
	@$(INSTALL) build
	Fuzz/run.py fuzz $(FUZZ_FLAGS)

fuzz-coverage:
	@$(INSTALL) build
	Fuzz/run.py coverage $(FUZZ_FLAGS)

soak: .build/peers/installed
	@$(INSTALL) build demo
	IntegrationTests/Soak/run.py $(SOAK_FLAGS)

sanitize:
	@$(INSTALL) build test
	Scripts/Sanitizers/sanitize.sh address
	Scripts/Sanitizers/sanitize.sh thread

lint: .build/peers/installed
	@$(INSTALL) lint
	swift format lint --strict --recursive --parallel $(SWIFT_SOURCES)
	shellcheck Scripts/*.sh Scripts/*/*.sh IntegrationTests/*/*.sh .ci/run
	@Scripts/Provisioning/conda-prefix.sh actionlint actionlint
	.build/conda/actionlint/bin/actionlint .github/workflows/*.yml
	@test -x .build/python/bin/mypy || { python3 -m venv .build/python && .build/python/bin/pip install --quiet ruff mypy; }
	.build/python/bin/ruff check --no-cache --line-length 120 $(PYTHON_SOURCES)
	.build/python/bin/ruff format --no-cache --line-length 120 --check $(PYTHON_SOURCES)
	for folder in $(PYTHON_FOLDERS); do .build/python/bin/mypy --strict --python-executable .build/peers/bin/python --cache-dir .build/mypy $$folder/*.py || exit; done

format:
	swift format --in-place --recursive --parallel $(SWIFT_SOURCES)
