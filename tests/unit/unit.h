/* CUnit tests that register themselves. `unit-tests` lists them; `unit-tests NAME` runs one. */
#pragma once

#include <CUnit/CUnit.h>
#include <string.h>

#include "util/error.h"
#include "util/memory.h"
#include "util/text.h"

void unit_register(const char *name, void (*run)(void));

#define TEST(name)                                                     \
	static void name(void);                                        \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		unit_register(#name, name);                            \
	}                                                              \
	static void name(void)

/* On a mismatch these show both texts. */
void unit_expect(const char *got, const char *wanted, bool whole, const char *file, int line);
#define EXPECT_TEXT(got, wanted) unit_expect(got, wanted, true, __FILE__, __LINE__)
#define EXPECT_PART(got, wanted) unit_expect(got, wanted, false, __FILE__, __LINE__)

/* Each test runs in an empty folder of its own, where this makes files. */
void unit_write(const char *path, const char *text);

/* On an Arm host the names of cells end in "-aarch64". This gives the text as an x86 host has it.
 */
char *unit_without_host_platform(const char *text);
