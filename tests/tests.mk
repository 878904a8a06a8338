# Tests, lint and benchmarks; the Makefile includes this.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
TEST_TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/tests/%,$(wildcard tests/tools/*.c))
TEST_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/support/*.c))
OP_CASES := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/ops/*.c models/*/tests/op_cases.c))
TEST_LIBS := -lcmocka
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

include tests/emulation/emulation.mk

.PHONY: test test-programs test-sanitize test-portable test-interop test-data lint format bench gpu-check

test: ## install what is missing, build, and run the tests (ONLY=TEXT picks files by name)
	@scripts/setup.sh test
	@$(MAKE) test-programs
	@tests/run.sh $(BUILD) $(ONLY)

test-sanitize: ## the same under AddressSanitizer and UBSan
	@$(MAKE) test BUILD=$(BUILD)/sanitize CFLAGS='$(SANITIZE)' NVCC= EMULATION=

test-portable: ## the unit tests with no CUDA toolkit, for any processor and, if this one has it, AVX2
	@$(MAKE) test ONLY=unit BUILD=$(BUILD)/portable ARCH= NVCC= EMULATION=
	@! grep -qsw avx2 /proc/cpuinfo || $(MAKE) test ONLY=unit BUILD=$(BUILD)/avx2 ARCH=x86-64-v3 NVCC= EMULATION=

test-interop: setup ## have the real TensorBoard and safetensors read a run's files (needs Python)
	@$(MAKE) test-programs
	@BUILD=$(abspath $(BUILD)) "$$(scripts/python_env.sh interop)" -B -m pytest -q -p no:cacheprovider tests/interop

test-data: all ## learn Penn Treebank, if DATA/ptb is there (DATA=data)
	@DATA=$(abspath $(or $(DATA),data)) tests/run.sh $(BUILD) tests/data

lint: ## clang-format, clang-tidy, shellcheck, ruff, mypy, and a build with -Werror
	@scripts/lint.sh all $(LANGUAGE) -Wall -Wextra
	@$(MAKE) $(BUILD)/strict/trellis $(if $(NVCC),cuda) BUILD=$(BUILD)/strict CFLAGS='-O2 -Werror' STRICT=1

format: ## put C and Python files into the project's layout
	@scripts/lint.sh format

bench: all ## time each workload here and in PyTorch, and print the ratios (PYTHON= if you have torch)
	@"$$(scripts/python_env.sh bench)" -B tests/bench/compare.py $(BUILD)/trellis $(BENCH)

gpu-check: ## on a machine with a GPU: op cases, golden files, short runs and the benchmark
	@$(MAKE) $(BUILD)/trellis cuda $(UNIT_TESTS)
	@tests/gpu/check.sh $(BUILD)

test-programs: all $(UNIT_TESTS) $(TEST_TOOLS) $(EMULATION) $(BUILD)/tests/count_work

$(BUILD)/tests/count_work: $(BUILD)/obj/tests/emulation/count_work.o
$(BUILD)/tests/test_ops: $(OP_CASES)
$(UNIT_TESTS): $(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o
$(UNIT_TESTS) $(BUILD)/tests/count_work: $(TEST_SUPPORT) $(OBJECTS)
	@mkdir -p $(@D)
	$(Q)$(COMPILE) -o $@ $^ $(LIBS) $(TEST_LIBS)

$(TEST_TOOLS): $(BUILD)/tests/%: $(BUILD)/obj/tests/tools/%.o $(BUILD)/obj/tests/support/toy.o $(OBJECTS)
	@mkdir -p $(@D)
	$(Q)$(COMPILE) -o $@ $^ $(LIBS)

-include $(wildcard $(BUILD)/obj/tests/*/*.d $(BUILD)/obj/models/*/tests/*.d)
