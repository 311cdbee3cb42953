/* SHA-256, as lower-case hexadecimal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "util/strbuf.h"

#define HEX_DIGITS "0123456789abcdef"

struct sha256 {
	char hex[65];
};

/* A zeroed one is ready for use. */
struct digest {
	void *context;
};

#define DIGEST_INIT  \
	{            \
		NULL \
	}

void digest_add(struct digest *digest, const void *bytes, size_t length);
/* Adds the text and its NUL, so that neighbouring fields cannot run together. */
void digest_add_field(struct digest *digest, const char *text);
/* Gives the result and starts afresh. */
struct sha256 digest_finish(struct digest *digest);
void digest_clear(struct digest *digest);

struct sha256 digest_of(const void *bytes, size_t length);
/* Whether a file ends in the SHA-1 of all before it, as git's packs do. It is read in pieces. */
bool digest_ends_in_own_sha1(int fd);
bool digest_is_valid(const char *hex);

/* For bytes in JSON. Decoding appends, and returns false if the text is not base64. */
char *base64_encode(const void *bytes, size_t length);
bool base64_decode(const char *text, struct strbuf *bytes);
