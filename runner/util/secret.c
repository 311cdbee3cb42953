#include "util/secret.h"

#include <unistd.h>

#include "util/text.h"

enum { UNLIKELY_LENGTH = 12, UNLIKELY_IF_MIXED = 7, CHUNK = 1 << 20 };

/* Longest first, so that no secret is left half hidden by one that is a part of it. */
static struct strvec secrets;

void secret_add(const char *secret)
{
	if (!*secret || strvec_has(&secrets, secret))
		return;
	strvec_push(&secrets, secret);
	for (size_t i = secrets.count - 1; i && strlen(secrets.items[i - 1]) < strlen(secret);
	     i--) {
		char *shorter = secrets.items[i - 1];
		secrets.items[i - 1] = secrets.items[i];
		secrets.items[i] = shorter;
	}
}

void secret_hide(struct strbuf *text)
{
	strvec_each (secret, &secrets)
		if (memmem(text->data, text->len, secret, strlen(secret)))
			strbuf_replace(text, secret,
				       text_ends_with(secret, "@") ? SECRET_MASK "@" : SECRET_MASK);
}

bool secret_any_known(void)
{
	return secrets.count > 0;
}

static bool is_unlikely(const char *secret)
{
	bool is_mixed = strpbrk(secret, LETTERS) && !text_is_made_of(secret, LETTERS);
	return strlen(secret) >= (is_mixed ? UNLIKELY_IF_MIXED : UNLIKELY_LENGTH) ||
	       text_ends_with(secret, "@");
}

bool secret_is_in(const char *bytes, size_t length)
{
	strvec_each (secret, &secrets)
		if (is_unlikely(secret) && memmem(bytes, length, secret, strlen(secret)))
			return true;
	return false;
}

bool secret_is_in_file(int fd)
{
	if (!secrets.count)
		return false;
	/* The reads overlap, since a secret may lie across two chunks. */
	size_t size = CHUNK + strlen(secrets.items[0]);
	auto_free char *bytes = xmalloc(size);
	ssize_t got;
	for (off_t at = 0; (got = pread(fd, bytes, size, at)) > 0; at += CHUNK)
		if (secret_is_in(bytes, got))
			return true;
	return false;
}
