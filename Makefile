# `make help` lists the targets.

VERSION := 0.1.0
BUILD ?= build
# conda's compilers export the machine's name as BUILD, and flags for the oldest processors.
ifeq ($(BUILD),$(CONDA_TOOLCHAIN_BUILD))
BUILD := build
endif
ifdef CONDA_TOOLCHAIN_BUILD
CFLAGS := $(filter-out -march=% -mtune=% -O2 -O3 -g,$(CFLAGS)) -O3 -g
endif
include scripts/settings.mk
PREFIX ?= /usr/local
# The processor to build for. Empty gives a portable program, which on x86-64 picks its vectors as it runs.
ARCH ?= native
CFLAGS ?= -O3 -g
PACKAGES := openblas yaml-0.1 libcjson zlib libmd libpng libjpeg libexif libutf8proc
# Fedora has no openblas.pc. Its library with the p is the one that threads may share.
BLAS_HEADER := $(shell pkg-config --exists openblas 2>/dev/null || \
                 $(CC) -M -include openblas/cblas.h -x c /dev/null 2>/dev/null | grep -o '[^ ]*openblas/cblas.h')
NEEDED := $(filter-out $(if $(BLAS_HEADER),openblas),$(PACKAGES))

# Never -ffast-math: it makes isfinite(NaN) true. These flags only let loops become vectors.
MATH_FLAGS := -fno-math-errno -fno-trapping-math -ffp-contract=fast
ifneq ($(findstring x86_64,$(shell $(CC) -dumpmachine 2>/dev/null)),)
ARCH_FLAGS := $(if $(ARCH),-march=$(ARCH),-DNN_PICKS_VECTORS) -mprefer-vector-width=512
else
ARCH_FLAGS := $(if $(ARCH),$(if $(filter armv%,$(ARCH)),-march,-mcpu)=$(ARCH))
endif
# Where packages are missing, the folder that `make bundle` made stands in for them.
BUNDLE := $(shell pkg-config --exists $(NEEDED) cmocka 2>/dev/null || ls -d bundle/lib 2>/dev/null)
ifeq ($(BUNDLE),)
# Optional: without the first, only `trellis serve` is missing; without the second, distributed training.
SERVER ?= $(shell pkg-config --exists libmicrohttpd 2>/dev/null && echo libmicrohttpd)
MPI ?= $(shell pkg-config --exists ompi-c 2>/dev/null && echo ompi-c)
# Likewise: without it, only .npz files cannot be read.
ZIP ?= $(shell pkg-config --exists libzip 2>/dev/null && echo libzip)
# And without this, only byte-level BPE tokenizers.
PCRE2 ?= $(shell pkg-config --exists libpcre2-8 2>/dev/null && echo libpcre2-8)
# Each of these reads one format of images. libtiff is loaded on demand, and giflib may have no .pc file.
WEBP ?= $(shell pkg-config --exists libwebpdemux 2>/dev/null && echo libwebpdemux libwebp)
TIFF ?= $(shell pkg-config --exists libtiff-4 2>/dev/null && echo libtiff-4)
# Without this, only downloads from the Hub. It is loaded on demand too.
LIBCURL ?= $(shell pkg-config --exists libcurl 2>/dev/null && echo libcurl)
FOUND := $(NEEDED) $(SERVER) $(MPI) $(ZIP) $(PCRE2) $(WEBP) $(TIFF) $(LIBCURL)
INCLUDES := -I. $(if $(SERVER),-DNN_HAVE_MICROHTTPD) $(if $(MPI),-DNN_HAVE_MPI) $(if $(ZIP),-DNN_HAVE_ZIP) \
            $(patsubst -I%,-isystem %,$(addprefix -I,$(dir $(BLAS_HEADER))) $(shell pkg-config --cflags $(FOUND) 2>/dev/null))
ifeq ($(origin GIF),undefined)
GIF := $(shell $(CC) $(INCLUDES) -E -include gif_lib.h -x c /dev/null >/dev/null 2>&1 && echo -lgif)
endif
# GNU's iconv.h, which conda has, hides the C library's.
ICONV := $(shell $(CC) $(INCLUDES) -dM -E -include iconv.h -x c /dev/null 2>/dev/null | grep -qw _LIBICONV_VERSION && echo -liconv)
# The loader does not look outside the system's own folders, as in a conda environment.
with_run_path = $(1) $(patsubst -L%,-Xlinker -rpath=%,$(sort $(filter-out -L/usr/lib% -L/lib%,$(filter -L%,$(1)))))
RUNTIME_LIBS := $(call with_run_path,$(if $(BLAS_HEADER),-lopenblasp) $(shell pkg-config --libs $(NEEDED) $(ZIP) $(PCRE2) $(WEBP) 2>/dev/null) $(GIF) $(ICONV))
LIBS := $(call with_run_path,$(shell pkg-config --libs $(SERVER) $(MPI) 2>/dev/null))
else
WEBP := bundled
TIFF := bundled
GIF := bundled
PCRE2 := bundled
INCLUDES := -I. -isystem bundle/include
LIBS :=
RUNTIME_LIBS := -L"$(CURDIR)/bundle/lib" -Wl,--disable-new-dtags,-rpath,"$(CURDIR)/bundle/lib" -lopenblas -lyaml -lcjson -lz -lmd \
        -lpng16 -ljpeg -lexif -lutf8proc -lpcre2 -lwebpdemux -lwebp -lgif
endif
INCLUDES += $(if $(WEBP),-DNN_HAVE_WEBP) $(if $(TIFF),-DNN_HAVE_TIFF) $(if $(GIF),-DNN_HAVE_GIF) $(if $(PCRE2),-DNN_HAVE_PCRE2) \
            $(if $(LIBCURL),-DNN_HAVE_CURL)
LANGUAGE := -std=c11 -D_GNU_SOURCE $(INCLUDES)
# Position-independent, so that the program and libtrellis share their objects.
COMPILE := $(CC) $(LANGUAGE) -Wall -Wextra $(MATH_FLAGS) $(ARCH_FLAGS) -fPIC -fno-semantic-interposition -pthread $(CFLAGS)
RUNTIME_LIBS += -lm -ldl $(LDFLAGS)
LIBS += $(RUNTIME_LIBS)

MODELS := $(sort $(notdir $(patsubst %/,%,$(dir $(wildcard models/*/*.c)))))
LOADERS := $(sort $(basename $(notdir $(wildcard dataloaders/*.c))) \
                  $(notdir $(patsubst %/,%,$(dir $(wildcard dataloaders/*/*.c)))))
SOURCES := $(sort $(wildcard base/*/*.c base/*/*/*.c models/*/*.c dataloaders/*.c dataloaders/*/*.c))
# An update keeps a framework file that you edited, even where the framework has moved it.
LEFT_BEHIND := $(if $(wildcard .trellis),$(wildcard $(shell sed -n 's/^[0-9a-f]* \([^ ]*\) .*/\1/p' scripts/moved_files.txt)))
ifneq ($(LEFT_BEHIND),)
$(error The framework has moved files that you edited: $(LEFT_BEHIND). Run scripts/move_edits.sh to merge your edits)
endif
MAIN := $(BUILD)/obj/base/cli/main.o
include base/device/cpu/wide.mk
OBJECTS := $(filter-out $(MAIN),$(SOURCES:%.c=$(BUILD)/obj/%.o)) $(WIDE_OBJECTS) $(BUILD)/registry.o $(BUILD)/formulas.o $(BUILD)/strategies.o

# A shell leaves the ~ of PREFIX=~/x alone.
EXPANDED_PREFIX = $(if $(filter ~/%,$(PREFIX)),$(HOME)$(patsubst ~%,%,$(PREFIX)),$(PREFIX))
INSTALLED = $(DESTDIR)$(EXPANDED_PREFIX)
COMPLETION = $(INSTALLED)/share/bash-completion/completions/trellis

ifeq ($(filter -j%,$(MAKEFLAGS))$(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc 2>/dev/null || echo 2)
endif
MAKEFLAGS += --no-print-directory
comma := ,
# `make V=1` shows the commands.
Q := $(if $(V),,@)

.DEFAULT_GOAL := all
.PHONY: all run setup install uninstall dist bundle clean help libraries install-completion FORCE
.DELETE_ON_ERROR:

all: $(BUILD)/trellis optional-cuda ## build build/trellis, and the CUDA plugin if there is nvcc

run: setup ## install what is missing, build, then train and predict on built-in data
	@$(MAKE) $(BUILD)/trellis
	@TRELLIS=$(BUILD)/trellis scripts/demo.sh

setup: ## install the system packages that are missing
	@[ -n '$(BUNDLE)' ] || scripts/setup.sh

install: all install-library install-completion ## install the program, libtrellis, any GPU plugins and bash completion under PREFIX
	@install -D -m 755 $(BUILD)/trellis "$(INSTALLED)/bin/trellis"
	@rm -f "$(INSTALLED)"/lib/trellis/libtrellis_*.so
	@for plugin in $(CUDA_PLUGIN) $(NCCL_PLUGIN); do \
		[ ! -e $$plugin ] || install -D -m 755 -t "$(INSTALLED)/lib/trellis" $$plugin || exit; done
	@echo "Installed $(INSTALLED)/bin/trellis"

# A program built for a newer processor does not run here, and cannot list its options.
install-completion: $(BUILD)/trellis
	@if $< --version >/dev/null; then scripts/completion.sh $< >$(BUILD)/trellis.bash && \
		install -D -m 644 $(BUILD)/trellis.bash "$(COMPLETION)"; \
		else echo 'Bash completion: left out, since $< does not run on this machine'; fi

uninstall: uninstall-library ## remove those
	@rm -f "$(COMPLETION)" "$(INSTALLED)/bin/trellis" "$(INSTALLED)"/lib/trellis/libtrellis_*.so

dist: ## make a source archive under build/
	@scripts/dist.sh $(BUILD)/trellis-$(VERSION).tar.gz

bundle: ## copy the libraries into bundle/, to build on a machine that cannot install packages
	@scripts/bundle.sh $(PACKAGES) libpcre2-8 libwebpdemux libwebp libtiff-4 cmocka

compile_commands.json: FORCE ## write the compilation database, for clangd and other tools
	@scripts/compile_commands.sh $(call quoted,$(COMPILE)) $(SOURCES) $(wildcard tests/*/*.c models/*/tests/*.c) >$@.$$$$ && $(update)

clean: ## remove what was built; runs and data stay
	rm -rf $(BUILD)

help: ## list these targets
	@sed -n 's/^\([a-z_.-]*\):.*## /\1|/p' $(filter-out %.d,$(MAKEFILE_LIST)) | \
		awk -F'|' '{ printf "  make %-21s %s\n", $$1, $$2 }'
	@echo 'Variables: ARCH= for a portable build, CUDA_ARCH, NVCC, CUDNN, PREFIX, DESTDIR, CC, CFLAGS, BUILD, V=1'
	@echo 'The targets that test, lint, fuzz or time install what they need, as do run and setup.'

libraries:
	@[ -n '$(BUNDLE)' ] || pkg-config --exists $(NEEDED) 2>/dev/null || \
		{ echo 'Some libraries are missing: `make setup` installs or lists them.' >&2; exit 1; }

# Linked aside and moved, so that a run that is starting never sees half a program.
$(BUILD)/trellis: $(MAIN) $(OBJECTS)
	$(Q)$(COMPILE) -o $@.new $^ $(LIBS) && mv $@.new $@
	@echo "Built $@ for $(or $(ARCH),any processor of this family), with models: $(MODELS)"
	@$(COMPILE) -E -include stb/stb_easy_font.h - </dev/null >/dev/null 2>&1 || \
		echo 'Text in TensorBoard drawings: left out, since stb/stb_easy_font.h was not found'
	@[ -n '$(ZIP)' ] || echo 'Reading .npz files: left out, since libzip was not found'
	@[ -n '$(PCRE2)' ] || echo 'Byte-level BPE tokenizers: left out, since PCRE2 was not found'
	@[ -n '$(WEBP)' ] || echo 'WebP images: left out, since libwebp was not found'
	@[ -n '$(GIF)' ] || echo 'GIF images: left out, since giflib was not found'
	@[ -n '$(TIFF)' ] || echo 'TIFF images: left out, since libtiff was not found'
	@[ -n '$(LIBCURL)' ] || echo 'Downloads from the Hub: left out, since libcurl was not found'
	@[ -n '$(SERVER)' ] || echo 'Serving: left out, since libmicrohttpd was not found'
	@echo 'Distributed training: $(if $(MPI),with Open MPI,left out$(comma) since Open MPI was not found (scripts/setup.sh mpi))'

$(BUILD)/obj/base/serve/routes.o: base/serve/page.html

$(BUILD)/obj/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	$(Q)$(COMPILE) -MMD -MP -c $< -o $@

$(BUILD)/registry.o: $(BUILD)/registry.c $(BUILD)/flags
	$(Q)$(COMPILE) -MMD -MP -c $< -o $@

# These two are rewritten only when they change, so that nothing is rebuilt for nothing.
update = { cmp -s $@.$$$$ $@ && rm $@.$$$$ || mv $@.$$$$ $@; }

$(BUILD)/registry.c: FORCE
	@mkdir -p $(@D)
	@scripts/registry.sh "$(MODELS)" "$(LOADERS)" "$(SOURCES)" $(VERSION) >$@.$$$$ && $(update)

# With what `native` means here, since a checkout may be shared between machines.
$(BUILD)/flags: FORCE | libraries
	@mkdir -p $(@D)
	@{ echo '$(COMPILE) $(LIBS)'; $(CC) $(ARCH_FLAGS) -dM -E - </dev/null | sort | cksum; } >$@.$$$$ && $(update)

-include $(OBJECTS:.o=.d) $(MAIN:.o=.d)
include base/device/cuda/cuda.mk
include base/runtime/library.mk
include base/metrics/metrics.mk base/search/search.mk
-include tests/tests.mk
