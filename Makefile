SWIFT_SOURCES := Package.swift Sources Tests Benchmarks/Package.swift Benchmarks/Sources/*-bench Benchmarks/Peers

.PHONY: build test demo bench lint format

build:
	@Scripts/install-packages.sh build
	swift build -c release --enable-all-traits --static-swift-stdlib --product dhttp

test:
	@Scripts/install-packages.sh build test
	REQUIRE_SERVERS=1 swift test --enable-all-traits $(SWIFT_FLAGS)

demo: build
	@Scripts/install-packages.sh demo
	@Scripts/demo.sh

bench: build
	@Scripts/install-packages.sh bench
	swift build -c release --package-path Benchmarks --disable-build-manifest-caching --static-swift-stdlib
	python3 Benchmarks/run.py $(BENCH_FLAGS)

lint:
	@Scripts/install-packages.sh lint
	swift format lint --strict --recursive --parallel $(SWIFT_SOURCES)
	shellcheck Scripts/*.sh .ci/run
	@test -x .build/python/bin/mypy || { python3 -m venv .build/python && .build/python/bin/pip install --quiet ruff mypy; }
	.build/python/bin/ruff check --no-cache --line-length 120 Benchmarks/*.py
	.build/python/bin/ruff format --no-cache --line-length 120 --check Benchmarks/*.py
	.build/python/bin/mypy --strict --cache-dir .build/mypy Benchmarks/*.py

format:
	swift format --in-place --recursive --parallel $(SWIFT_SOURCES)
