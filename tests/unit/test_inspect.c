#include "unit.h"

#include "inspect/compare.h"
#include "inspect/log.h"

TEST(the_first_real_error_is_found)
{
	static const char *const cases[][2] = {
		{"a.c:1:2: warning: error: no\ng++ -Werror x\n/build/src/a.cu(3): error: bad\n"
		 "make: *** [all] Error 2\n",
		 "a.cu(3): error: bad"},
		{"ld: a.o: in function `f':\na.c:(.text+0x5): undefined reference to `g'\n"
		 "collect2: error: ld returned 1 exit status\n",
		 "a.c:(.text+0x5): undefined reference to `g'"},
		{"CMake Error at CMakeLists.txt:3 (message):\n  no luck\n\n",
		 "CMake Error at CMakeLists.txt:3 (message): no luck"},
		{"one\nlast words\nmake: *** [all] Error 1\n", "last words"},
		{"", ""},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_clear(log_error) struct log_error first =
			log_first_error(cases[i][0], strlen(cases[i][0]));
		EXPECT_TEXT(first.line, cases[i][1]);
	}
}

TEST(plain_files_differ_from_a_byte)
{
	auto_free char *where = compare_bytes((struct bytes){"abcd", 4}, (struct bytes){"abXd", 4});
	EXPECT_TEXT(where, "from byte 2");
}
