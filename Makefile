VERSION = 0.4.0
PREFIX ?= /usr/local
# Not every shell expands the ~ in PREFIX=~/.local.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))
BUILD ?= build
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3 -B

LINKED = libseccomp inih jansson liblz4 libzstd
# The first four are loaded on first use. Of libcrypto only the hashes are used, and where it has an
# archive, taking them from there saves a fifth of a box's start.
LIBRARIES = libcurl libarchive liblzma libelf libcrypto $(LINKED)
CRYPTO = $(firstword $(wildcard $(shell $(CC) -print-file-name=libcrypto.a)) -lcrypto)
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wvla
FLAGS = -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -Irunner $(WARNINGS) \
	$(shell pkg-config --cflags $(LIBRARIES))
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(shell pkg-config --libs $(LINKED)) $(CRYPTO) -ldl
SANITIZERS = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
JOBS = -j$(shell nproc) --no-print-directory

SOURCES = $(wildcard runner/*/*.c)
# These are compiled in the box, by the recipe's compiler. Here they are data, and are linted.
INSIDE = $(wildcard runner/box/inside/*.c)
EMBEDDED = $(sort $(wildcard profiles/*.ini profiles/*/*.ini runner/box/inside/* runner/record/*.css \
	runner/python/*.py runner/*/python/*.py runner/step/*.sh runner/cell/*.sh runner/cell/*.gdb \
	runner/cell/*.py packaging/apparmor))
UNIT = $(wildcard tests/unit/*.c)
TOOLS = $(wildcard tests/tools/*.c)
BUILT_TOOLS = $(BUILD)/tests/tools/without $(BUILD)/tests/tools/kill_at.so
OBJECTS = $(filter-out %/main.o,$(SOURCES:%.c=$(BUILD)/%.o)) $(BUILD)/embedded_files.o
SCRIPTS = .ci/run .ci/setup $(wildcard runner/*/*.sh runner/box/inside/*.sh tests/*.sh \
	packaging/*.sh packaging/*.bash)

.PHONY: all demo test-programs test test-slow test-matrix test-dist test-large test-sanitized bench \
	dist lint objects format install uninstall clean
.DELETE_ON_ERROR:

all: $(BUILD)/cudabox

$(BUILD)/cudabox: $(BUILD)/runner/cli/main.o $(OBJECTS)
	$(LINK)

$(BUILD)/unit-tests: $(UNIT:%.c=$(BUILD)/%.o) $(OBJECTS)
	$(LINK) $(shell pkg-config --libs cunit)

$(BUILD)/tests/tools/without: %: %.o
	$(LINK)

$(BUILD)/tests/tools/kill_at.so: tests/tools/kill_at.c Makefile
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -shared -fPIC -o $@ $< -ldl

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(CC) $(FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/embedded_files.o: runner/util/embed.sh $(EMBEDDED) $(sort $(dir $(EMBEDDED)))
	@mkdir -p $(@D)
	@sh runner/util/embed.sh $(EMBEDDED) >$(@:.o=.c)
	@$(CC) $(FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $(@:.o=.c)

demo:
	@sh .ci/setup build
	@$(MAKE) $(JOBS) -s all
	$(BUILD)/cudabox run recipes/saxpy.ini
	recipes/cudabox-out/cuda12.6-gcc13-glibc2.28/out/saxpy

PYTEST = CUDABOX_TEST_BUILD=$(BUILD) $(PYTHON) -m pytest -n $$(($$(nproc) < 8 ? $$(nproc) + 1 : 8))

test-programs: all $(BUILD)/unit-tests $(BUILT_TOOLS)

# Left out of `make test`, to keep that short.
SLOW = tests/faults $(patsubst %,tests/cli/test_%.py,bundling cache cache_cells download limits pairs pip \
	pip_building pip_install pip_lists pip_store shared_cache walk wheel wheel_keys)

test:
	@sh .ci/setup build test
	@$(MAKE) $(JOBS) -s test-programs
	$(PYTEST) tests/unit $(filter-out $(SLOW),$(sort $(wildcard tests/cli/test_*.py)))

test-slow:
	@sh .ci/setup build test
	@$(MAKE) $(JOBS) -s test-programs
	$(PYTEST) $(SLOW)

test-matrix:
	@sh .ci/setup build test
	@$(MAKE) $(JOBS) -s test-programs
	$(PYTEST) tests/matrix

test-dist:
	@sh .ci/setup build test
	@$(MAKE) $(JOBS) -s test-programs
	$(PYTEST) --dist loadfile tests/dist

test-large:
	@sh .ci/setup build test
	@$(MAKE) $(JOBS) -s all
	$(PYTEST) -n0 tests/large

test-sanitized:
	@sh .ci/setup build test
	@$(MAKE) $(JOBS) -s BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZERS)' all $(BUILD)/sanitized/unit-tests
	CUDABOX_TEST_BUILD=$(BUILD)/sanitized $(PYTHON) -m pytest -n $$(nproc) tests/unit

bench:
	@sh .ci/setup build test bench
	@$(MAKE) $(JOBS) -s all
	CUDABOX_TEST_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m bench $(ONLY)

objects: $(patsubst %.c,$(BUILD)/%.o,$(SOURCES) $(INSIDE))

FORMATTED = $(wildcard runner/*/*.[ch] runner/box/inside/*.[ch] tests/*/*.[ch] recipes/*/*.cu)

# For each function. The default, 225000, takes several minutes more.
ANALYZER_STEPS = 30000

lint:
	@sh .ci/setup build test lint
	@clang-format --dry-run --Werror $(FORMATTED)
	shellcheck $(SCRIPTS)
	$(PYTHON) -m flake8 --config tests/setup.cfg tests runner recipes
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy runner/python runner/*/python runner/box/inside/*.py \
		runner/cell/*.py
	mandoc -Tlint -Wwarning docs/cudabox.1
	sh tests/layering.sh
	@$(MAKE) $(JOBS) -s BUILD=$(BUILD)/gcc CC=gcc CFLAGS='-O2 -Werror' objects >/dev/null
	@$(MAKE) $(JOBS) -s BUILD=$(BUILD)/clang CC=clang CFLAGS='-Werror' objects >/dev/null
	@printf '%s\n' $(SOURCES) $(INSIDE) $(UNIT) $(TOOLS) | \
		xargs -P$$(nproc) -I{} clang-tidy --quiet {} -- $(FLAGS) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_STEPS)

format:
	clang-format -i $(FORMATTED)

install: all
	install -D -m 755 $(BUILD)/cudabox '$(DESTDIR)$(PREFIX)/bin/cudabox'
	install -D -m 644 docs/cudabox.1 '$(DESTDIR)$(PREFIX)/share/man/man1/cudabox.1'
	install -D -m 644 packaging/cudabox.bash '$(DESTDIR)$(PREFIX)/share/bash-completion/completions/cudabox'
	install -D -m 644 packaging/cudabox.zsh '$(DESTDIR)$(PREFIX)/share/zsh/site-functions/_cudabox'

uninstall:
	cd '$(DESTDIR)$(PREFIX)' && rm -f bin/cudabox share/man/man1/cudabox.1 \
		share/bash-completion/completions/cudabox share/zsh/site-functions/_cudabox

dist: all
	sh packaging/dist.sh $(BUILD)/cudabox $(VERSION)

clean:
	rm -rf $(BUILD) recipes/cudabox-out

-include $(wildcard $(BUILD)/*/*/*.d $(BUILD)/runner/box/inside/*.d)
