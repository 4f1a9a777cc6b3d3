# Short names for the usual commands. The build itself is CMake; see CMakePresets.json.
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: demo test rules build extras lint format bench

# Only the product: none of the tests, their tools or the benchmarks.
demo:
	@WITHOUT_TEST_TOOLS=1 scripts/setup
	@test -f build/dev/build.ninja || cmake --preset dev
	cmake --build --preset dev --target src/all fortran/all python/all
	@examples/unmarked/demo build/demo

test: build
	ctest --preset dev
	.venv/bin/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder
	test ! -x .extras/bin/python || .extras/bin/python -m pytest --confcutdir tests/frameworks tests/frameworks

rules:
	@test -f build/dev/build.ninja || $(MAKE) build
	cmake --build --preset dev --target unit_tests
	build/dev/tests/unit/unit_tests --gtest_brief=1

build:
	@scripts/setup
	@test -f build/dev/build.ninja || cmake --preset dev
	cmake --build --preset dev

extras:
	scripts/extras

lint: build
	scripts/lint

format:
	scripts/lint --fix

bench: build
	scripts/peers
	python3 -m venv build/installed
	build/installed/bin/pip install --quiet -r requirements-dev.txt .
	build/installed/bin/python benchmarks/speed.py
	! command -v chromium || build/installed/bin/python benchmarks/viewer.py
	test ! -d ../shared/data/ports || .venv/bin/python benchmarks/scoreboard.py
