# The commands of README.md and CONTRIBUTING.md. CMake does the building.
export BUILD ?= build
export CMAKE_FLAGS ?=
export PATH := $(PATH):$(abspath $(BUILD))/tools/bin
DIR ?= docs
FOR ?= 5m
IMAGE ?= weir
DOCKER ?= docker
# The first spares each miss a run of the preprocessor. The second allows precompiled headers.
CCACHE = env;CCACHE_DEPEND=1;CCACHE_SLOPPINESS=pch_defines,time_macros;ccache

.PHONY: build sdks run test test-sdks test-cluster test-integrations test-search test-k8s test-packages sanitize fuzz \
  planted-bugs planted-bugs-quick test-threads soak lint lint-quick tidy format bench package release image test-debian-13 setup configure
.NOTPARALLEL:

build: configure
	@cmake --build $(BUILD) --target weir

sdks:
	@scripts/setup.sh sdks
	@scripts/sdks.sh $(BUILD)

run: build
	$(BUILD)/weir dev --data $(BUILD)/dev-data --watch "$(DIR)" -- examples/count-words.sh

test: configure
	@scripts/setup.sh tests
	@cmake --build $(BUILD)
	ctest --test-dir $(BUILD) --output-on-failure --parallel 2

test-sdks: build sdks
	@scripts/setup.sh sdk-tests
	@cmake --build $(BUILD) --target weir_slow_disk
	tests/sdk/run.sh $(BUILD)

# It makes network namespaces, so it needs root.
test-cluster: build sdks
	@scripts/setup.sh cluster-tests
	@cmake --build $(BUILD) --target weir_slow_disk
	tests/cluster/run.sh $(BUILD)

test-integrations: build
	@scripts/setup.sh integrations
	@cmake --build $(BUILD) --target weir_example_worker
	tests/browser/run.sh $(BUILD)/weir
	tests/monitoring/run.sh $(BUILD)/weir
	tests/examples/run.sh $(BUILD)/weir
	tests/k8s/check.sh $(BUILD)/weir

# Not in CI, as it installs half a gigabyte.
test-search: build
	@scripts/setup.sh search
	WEIR=$(abspath $(BUILD))/weir $(BUILD)/python-spacy/bin/python -B -m tests.examples.search_test

test-k8s: setup
	@scripts/setup.sh k8s
	tests/k8s/run.sh $(BUILD)

test-packages: package sdks
	@scripts/setup.sh k8s
	tests/packages/run.sh $(BUILD)

test-debian-13:
	@scripts/setup.sh k8s
	tests/packages/in-root.sh trixie $(BUILD) /tests/from-source.sh

sanitize:
	@scripts/setup.sh tests
	scripts/sanitize.sh $(BUILD)/sanitize

fuzz: configure
	@scripts/setup.sh fuzz
	scripts/fuzz.sh

planted-bugs: configure
	@cmake --build $(BUILD) --target planted_bugs

planted-bugs-quick: configure
	@cmake --build $(BUILD) --target planted_bugs_quick

test-threads: configure
	@scripts/setup.sh cluster-tests
	@cmake --build $(BUILD) --target weir_threads
	$(BUILD)/weir_threads

soak: configure
	@cmake --build $(BUILD) --target weir weir_sim weir_faults
	$(BUILD)/weir_sim --for $(FOR) --from "$$(date +%s)000"
	CHAOS_FOR=$(FOR) CHAOS_SEED=$$(date +%s) $(BUILD)/weir_faults --gtest_filter='Chaos.*:*Soak.*'
	@scripts/setup.sh cluster-tests
	CHAOS_FOR=$(FOR) CHAOS_SEED=$$(date +%s) tests/cluster/run.sh $(BUILD) chaos_test

lint: lint-quick tidy

lint-quick: setup
	@scripts/setup.sh lint
	@mkdir -p $(BUILD)/lint
	scripts/lint.sh $(BUILD)/lint

# In a folder of its own, where each file has its own command and must compile alone.
tidy: setup
	@scripts/setup.sh lint
	@cmake -S . -B $(BUILD)/lint -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=RelWithDebInfo \
	  $(CMAKE_FLAGS) -DWEIR_UNITY=OFF -DWEIR_WERROR=ON
	@cmake --build $(BUILD)/lint --target weir_generated
	scripts/tidy.sh $(BUILD)/lint

format:
	@scripts/setup.sh lint
	git ls-files -co --exclude-standard '*.cc' '*.h' | xargs clang-format-19 -i
	$(BUILD)/python-new/bin/ruff check --quiet --select I --fix && $(BUILD)/python-new/bin/ruff format --quiet
	npm ci --silent && npm run --silent format

bench: configure
	scripts/bench.sh $(BUILD) $(if $(RELEASE),--release $(RELEASE))

package: build
	@scripts/setup.sh package
	packaging/build.sh $(BUILD)

# Everything but the image, in BUILD/packages.
release: package sdks
	@scripts/setup.sh chart
	helm package k8s/weir --destination $(BUILD)/packages
	packaging/check-version.sh "$(TAG)" $(BUILD)/packages

image:
	$(DOCKER) build --file k8s/Dockerfile --tag $(IMAGE) $(IMAGE_FLAGS) .

setup:
	@scripts/setup.sh

configure: setup
	@test -f $(BUILD)/build.ninja -a -z "$$CMAKE_FLAGS" || \
	  cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING \
	    -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_CXX_FLAGS_RELWITHDEBINFO="-O2 -DNDEBUG" \
	    -DCMAKE_CXX_COMPILER_LAUNCHER="$(CCACHE)" -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=mold $(CMAKE_FLAGS)
