/* SHA-256, as FIPS 180-4 defines it. The box has no library that offers it. */
#include "shim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "spelling.h"

static const uint32_t constants[64] = {
	0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4,
	0xab1c5ed5, 0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe,
	0x9bdc06a7, 0xc19bf174, 0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f,
	0x4a7484aa, 0x5cb0a9dc, 0x76f988da, 0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7,
	0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967, 0x27b70a85, 0x2e1b2138, 0x4d2c6dfc,
	0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85, 0xa2bfe8a1, 0xa81a664b,
	0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070, 0x19a4c116,
	0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
	0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7,
	0xc67178f2,
};

static uint32_t rotate(uint32_t word, int bits)
{
	return word >> bits | word << (32 - bits);
}

static void compress(struct hash *hash)
{
	uint32_t w[64];
	for (size_t i = 0; i < 16; i++) {
		memcpy(&w[i], hash->block + 4 * i, 4);
		w[i] = __builtin_bswap32(w[i]);
	}
	for (int i = 16; i < 64; i++)
		w[i] = w[i - 16] + w[i - 7] +
		       (rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ w[i - 15] >> 3) +
		       (rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ w[i - 2] >> 10);

	uint32_t *s = hash->state;
	uint32_t a = s[0], b = s[1], c = s[2], d = s[3], e = s[4], f = s[5], g = s[6], h = s[7];
	for (int i = 0; i < 64; i++) {
		uint32_t first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) +
				 ((e & f) ^ (~e & g)) + constants[i] + w[i];
		uint32_t second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) +
				  ((a & b) ^ (a & c) ^ (b & c));
		h = g;
		g = f;
		f = e;
		e = d + first;
		d = c;
		c = b;
		b = a;
		a = first + second;
	}
	const uint32_t result[] = {a, b, c, d, e, f, g, h};
	for (size_t i = 0; i < 8; i++)
		s[i] += result[i];
}

static void absorb(struct hash *hash, const void *bytes, size_t length)
{
	for (size_t done = 0, part; done < length; done += part) {
		size_t used = hash->length % 64;
		part = length - done < 64 - used ? length - done : 64 - used;
		memcpy(hash->block + used, (const char *)bytes + done, part);
		hash->length += part;
		if (hash->length % 64 == 0)
			compress(hash);
	}
}

struct hash hash_start_anywhere(void)
{
	return (struct hash){.state = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f,
				       0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
}

struct hash hash_start(void)
{
	struct hash hash = hash_start_anywhere();
	char *folder = getcwd(NULL, 0);
	hash_text(&hash, folder ? spelling_neutral(folder) : "");
	free(folder);
	return hash;
}

void hash_add(struct hash *hash, const void *bytes, size_t length)
{
	absorb(hash, &length, sizeof(length));
	absorb(hash, bytes, length);
}

void hash_text(struct hash *hash, const char *text)
{
	hash_add(hash, text, strlen(text));
}

/* As hash_add() of the contents and a NUL, but piece by piece: embedded data can be huge. */
void hash_file(struct hash *hash, const char *path)
{
	/* A pipe must be left for the compiler to read. */
	struct stat st;
	FILE *file = stat(path, &st) == 0 && S_ISREG(st.st_mode) ? fopen(path, "rbe") : NULL;
	size_t length = file ? st.st_size + 1 : 0;
	absorb(hash, &length, sizeof(length));
	if (!file)
		return;
	char piece[1 << 16];
	for (size_t got = sizeof(piece); got == sizeof(piece);) {
		got = fread(piece, 1, sizeof(piece), file);
		absorb(hash, piece, got);
	}
	absorb(hash, "", 1);
	fclose(file);
}

char *hash_finish(struct hash *hash)
{
	uint64_t bits = __builtin_bswap64(hash->length * 8);
	absorb(hash, "\x80", 1);
	while (hash->length % 64 != 56)
		absorb(hash, "", 1);
	absorb(hash, &bits, sizeof(bits));
	const uint32_t *s = hash->state;
	return format("%08x%08x%08x%08x%08x%08x%08x%08x", s[0], s[1], s[2], s[3], s[4], s[5], s[6],
		      s[7]);
}
