# What tests the framework itself. A scaffolded project goes without it.

TEST_TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/tests/%,$(wildcard tests/tools/*.c))
GPU_TESTS := $(patsubst tests/emulation/%.c,$(BUILD)/tests/%,$(wildcard tests/emulation/*.c))
FUZZ_SECONDS ?= 600
TEST_GROUPS := mpi release
PYTEST := -B -m pytest -q -p no:cacheprovider

include tests/emulation/emulation.mk
include tests/gpu/gpu.mk

.PHONY: docs test-docs bench-scale bench-generate test-cloud test-kubeflow test-image bench-tables bench-tune bench-search test-cluster bench-dist test-threads bench-serve test-portable test-interop test-data fuzz bench

docs: $(BUILD)/trellis $(BUILD)/tests/toy_trellis $(BUILD)/tests/searchable_trellis ## write docs/reference.md from the headers, and docs/options.md from the option tables
	@tests/tools/reference_page.sh >$(BUILD)/reference.md && mv $(BUILD)/reference.md docs/reference.md
	@tests/tools/options_page.sh $(BUILD) >$(BUILD)/options.md && mv $(BUILD)/options.md docs/options.md

test-docs: $(BUILD)/trellis $(BUILD)/tests/toy_trellis $(BUILD)/tests/searchable_trellis ## check the generated pages, the manual's links and names, and the CI workflow
	@tests/run.sh $(BUILD) tests/docs

test-portable: ## the unit tests on a portable build with no CUDA toolkit, at each narrower width of vector
	@TRELLIS_VECTOR_BITS=128 $(MAKE) test-unit $(STRICT_BUILD)
	@! grep -qsw avx512f /proc/cpuinfo || TRELLIS_VECTOR_BITS=256 tests/run.sh $(BUILD)/strict tests/unit
	@tests/run.sh $(BUILD)/strict tests/unit/test_convolution

.PHONY: test-unit
test-unit: $(UNIT_TESTS)
	@tests/run.sh $(BUILD) tests/unit

test-threads: ## the server, the library, the streams and uploads under ThreadSanitizer
	@$(MAKE) $(addprefix $(BUILD)/threads/,trellis tests/test_streams tests/toy_trellis tests/embedder) BUILD=$(BUILD)/threads CFLAGS='-O1 -g -fsanitize=thread'
	@setarch -R tests/run.sh $(BUILD)/threads test_streams
	@setarch -R tests/run.sh $(BUILD)/threads test_serve
	@setarch -R tests/run.sh $(BUILD)/threads test_embedding
	@setarch -R tests/run.sh $(BUILD)/threads test_buckets

test-interop: setup ## check ops and files against PyTorch, TensorFlow and other readers (needs Python)
	@scripts/setup.sh browser parquet workbooks
	@$(MAKE) test-programs
	@BUILD=$(abspath $(BUILD)) DATA="$(abspath $(or $(DATA),data))" "$$(scripts/python_env.sh interop)" $(PYTEST) tests/interop --ignore tests/interop/test_kubeflow.py

test-cloud: ## the real rclone and gcloud against mocks (needs Python)
	@scripts/setup.sh test mpi ssh buckets namespaces
	@$(MAKE) $(BUILD)/trellis $(EMULATION)
	@tests/cloud/run.sh $(BUILD)

test-kubeflow: ## compile the Kubeflow pipeline, run its steps here, and check the manifests (needs Python)
	@scripts/setup.sh tools tls
	@$(MAKE) $(BUILD)/trellis
	@BUILD=$(abspath $(BUILD)) "$$(scripts/python_env.sh kubeflow)" $(PYTEST) tests/interop/test_kubeflow.py

# In namespaces of its own, which take every mount and process with them.
test-image: ## run the Dockerfile's steps in clean Debian roots, then the image (needs root; ONLY=TEXT picks tests)
	@[ "$$(id -u)" = 0 ] || { echo 'error: this needs root' >&2; exit 2; }
	@scripts/setup.sh test ssh image
	@unshare --mount-proc --pid --fork --kill-child "$$(scripts/python_env.sh kubeflow)" $(PYTEST) -rfEs \
		-o pythonpath=tests/interop -k '$(ONLY)' tests/image

test-data: all $(BUILD)/tests/test_image_spaces ## learn from the real data sets that are under DATA (DATA=data)
	@MUST_PASS=1 DATA="$(abspath $(or $(DATA),data))" tests/run.sh $(BUILD) tests/data

test-cluster: ## distributed jobs across network namespaces and under Slurm (needs root), and a build on conda-forge
	@scripts/setup.sh test mpi ssh cluster
	@$(MAKE) $(BUILD)/trellis $(BUILD)/tests/toy_trellis
	@tests/run.sh $(BUILD) tests/cluster

fuzz: ## run libFuzzer on each parser for FUZZ_SECONDS (needs clang; ONLY=NAME picks one)
	@scripts/setup.sh test fuzz
	@$(MAKE) $(BUILD)/fuzz/fuzzer BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link'
	@tests/fuzz/run.sh $(BUILD)/fuzz $(FUZZ_SECONDS) '$(ONLY)'

bench: all ## time each workload here and in PyTorch, and print the ratios (PYTHON= if you have torch)
	@"$$(scripts/python_env.sh bench)" -B tests/bench/compare.py $(BUILD)/trellis $(BENCH)

bench-scale: all ## show how time and memory grow with ten times the text, vocabulary, images and rows
	@scripts/setup.sh parquet
	@"$$(scripts/python_env.sh interop)" -B tests/bench/scaling.py $(BUILD)/trellis

bench-serve: all ## load the server and PyTorch behind FastAPI in turn, and print the ratio
	@scripts/setup.sh load
	@"$$(scripts/python_env.sh bench)" -B tests/bench/serving.py $(BUILD)/trellis $(BENCH)

bench-generate: all ## time GPT-2's first token, memory and tokens a second beside transformers and llama.cpp
	@"$$(scripts/python_env.sh bench)" -B tests/bench/generation.py $(BUILD)/trellis $(BENCH)

bench-dist: ## time two processes against one, and against PyTorch's DistributedDataParallel
	@scripts/setup.sh mpi
	@$(MAKE) $(BUILD)/trellis
	@"$$(scripts/python_env.sh bench)" -B tests/bench/distributed.py $(BUILD)/trellis $(BENCH)

bench-tables: all ## compare mlp with gradient boosting on eight public tables (DATA=data has tables/)
	@"$$(scripts/python_env.sh tables)" -B tests/bench/tables.py $(BUILD)/trellis "$(or $(DATA),data)/tables" $(BENCH)

bench-search: all ## judge each search strategy by NAS-Bench-Macro's true accuracies (DATA=data has cifar10/ and nas/)
	@"$$(scripts/python_env.sh tables)" -B tests/bench/ground_truth.py $(BUILD)/trellis "$(or $(DATA),data)" $(BENCH)

bench-tune: $(BUILD)/tests/suggest ## compare the tuner's search with random search and Optuna's TPE
	@"$$(scripts/python_env.sh tuning)" -B tests/bench/tuning.py $< $(BENCH)

test-programs: $(if $(findstring sanitize,$(CFLAGS)),,library) $(TEST_TOOLS) $(EMULATION) $(GPU_TESTS)

$(GPU_TESTS): $(BUILD)/tests/%: $(BUILD)/obj/tests/emulation/%.o $(TEST_SUPPORT) $(OBJECTS)
	@mkdir -p $(@D)
	$(Q)$(COMPILE) -o $@ $^ $(LIBS) $(TEST_LIBS)

$(TEST_TOOLS): $(BUILD)/tests/%: $(BUILD)/obj/tests/tools/%.o $(BUILD)/obj/tests/support/toy.o $(OBJECTS)
	@mkdir -p $(@D)
	$(Q)$(COMPILE) -o $@ $^ $(LIBS)

$(BUILD)/fuzzer: $(BUILD)/obj/tests/fuzz/fuzzer.o $(TEST_SUPPORT) $(OBJECTS)
	$(Q)$(COMPILE) -fsanitize=fuzzer -o $@ $^ $(LIBS) $(TEST_LIBS)

$(BUILD)/fuzzer $(BUILD)/tests/test_parsers: $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %/fuzzer.c,$(wildcard tests/fuzz/*.c)))
$(addprefix $(BUILD)/tests/test_,csv images image_folders holdout labels pictures library): $(BUILD)/obj/tests/fuzz/samples.o
$(addprefix $(BUILD)/tests/test_,columns csv downloads images image_folders holdout labels json_lines pictures library): $(BUILD)/obj/tests/unit/loading.o
$(BUILD)/tests/test_bf16: $(BUILD)/obj/tests/unit/bf16_model.o
# Its vectors are wider than the processor's, and never leave the file.
$(BUILD)/obj/tests/unit/bf16_model.o: private COMPILE += -Wno-psabi
