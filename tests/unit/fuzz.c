#include "fuzz.h"

#include <stdint.h>
#include <stdlib.h>

#include "unit.h"

static size_t setting(const char *name, size_t otherwise)
{
	const char *value = getenv(name);
	return value ? strtoul(value, NULL, 10) : otherwise;
}

size_t fuzz_rounds(void)
{
	return setting("CUDABOX_FUZZ_ROUNDS", 3000);
}

size_t fuzz_below(size_t limit)
{
	static unsigned short state[3];
	if (!state[0] && !state[1] && !state[2])
		state[2] = 1, state[1] = (unsigned short)setting("CUDABOX_FUZZ_SEED", 1);
	return (size_t)(erand48(state) * (double)limit);
}

const char *fuzz_pick(const char *const *words)
{
	size_t count = 0;
	while (words[count])
		count++;
	return words[fuzz_below(count)];
}

static void splice(struct strbuf *text, size_t at, size_t removed, const char *bytes, size_t length)
{
	auto_clear(strbuf) struct strbuf old = *text;
	*text = (struct strbuf)STRBUF_INIT;
	strbuf_add(text, old.data, at);
	strbuf_add(text, bytes, length);
	strbuf_add(text, old.data + at + removed, old.len - at - removed);
}

static void mutate(struct strbuf *text, const char *const *words)
{
	static const uint64_t edges[] = {0,	     1,		 64,	     0x7fffffff, 0x80000000,
					 0xffffffff, 1ULL << 32, 1ULL << 63, -8ULL,	 -1ULL};
	size_t at = fuzz_below(text->len + 1), left = text->len - at;
	size_t span = fuzz_below((left < 40 ? left : 40) + 1), width = 1U << fuzz_below(4);
	const char *word = words ? fuzz_pick(words) : "";
	char byte = (char)fuzz_below(256);
	/* Without words the format is binary, where few changes of length leave anything to read.
	 */
	switch (fuzz_below(words ? 9 : 40)) {
	case 0:
		return splice(text, at, left, "", 0);
	case 1:
		return splice(text, at, span, "", 0);
	case 2:
		return splice(text, fuzz_below(text->len + 1), 0, text->data + at, span);
	case 3:
		return splice(text, at, left > 0, &byte, 1);
	default:
		if (words)
			return splice(text, at, span % 4, word, strlen(word));
		if (width <= left)
			splice(text, at - at % width, width,
			       byte & 1 ? (const char *)&edges[fuzz_below(COUNT(edges))]
					: (const char *)&(uint64_t){fuzz_below(2 * text->len)},
			       width);
	}
}

void fuzz(fuzz_target *target, const char *sample, size_t length, const char *const *words)
{
	CU_ASSERT_FATAL(target(sample, length));
	size_t taken = 0, rounds = fuzz_rounds();
	for (size_t round = 0; round < rounds; round++) {
		auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
		strbuf_add(&text, sample, length);
		for (size_t changes = 1 + fuzz_below(words ? 4 : 12); changes; changes--)
			mutate(&text, words);
		/* A block of the exact size, so that ASan sees a read past its end. */
		auto_free char *exact = memcpy(xmalloc(text.len + 1), text.data, text.len + 1);
		taken += target(exact, text.len);
	}
	CU_ASSERT(taken > 0 && taken < rounds);
}
