#include "inspect/span.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TEXT_STEP = 256, TEXT_MAX = 1 << 20, FIRST_SEARCH = 4096 };

struct span span_of(struct bytes bytes)
{
	return (struct span){
		.memory = bytes.data ? bytes.data : "", .fd = -1, .length = bytes.length};
}

int span_open_at(struct span *span, int dir_fd, const char *path, struct error *err)
{
	struct stat st;
	auto_close int fd = file_open_regular_at(dir_fd, path, &st, err);
	if (fd < 0)
		return -1;
	*span = (struct span){.fd = fd, .length = st.st_size};
	return take_fd(&fd);
}

static bool is_inside(struct span span, uint64_t offset, uint64_t length)
{
	return offset <= span.length && length <= span.length - offset;
}

bool span_part(struct span span, uint64_t offset, uint64_t length, struct span *part)
{
	if (!is_inside(span, offset, length))
		return false;
	*part = span_from(span, offset);
	part->length = length;
	return true;
}

struct span span_from(struct span span, uint64_t offset)
{
	offset = MIN(offset, span.length);
	span.start += offset;
	span.length -= offset;
	return span;
}

bool span_read(struct span span, uint64_t offset, void *buffer, size_t length)
{
	if (!is_inside(span, offset, length))
		return false;
	if (!length)
		return true;
	if (!span.memory)
		return pread(span.fd, buffer, length, (off_t)(span.start + offset)) ==
		       (ssize_t)length;
	memcpy(buffer, span.memory + span.start + offset, length);
	return true;
}

bool span_has_at(struct span span, uint64_t offset, const char *text)
{
	struct span wanted = span_of((struct bytes){text, strlen(text)});
	return span_common_length(span_from(span, offset), wanted) == wanted.length;
}

char *span_text(struct span span, uint64_t offset)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	span = span_from(span, offset);
	while (text.len < span.length && text.len < TEXT_MAX) {
		char piece[TEXT_STEP];
		size_t length = MIN(sizeof(piece), span.length - text.len);
		if (!span_read(span, text.len, piece, length))
			return NULL;
		size_t used = strnlen(piece, length);
		strbuf_add(&text, piece, used);
		if (used < length)
			return strbuf_take(&text);
	}
	return NULL;
}

uint64_t span_find(struct span span, uint64_t from, struct bytes needle)
{
	char chunk[SPAN_CHUNK];
	if (!needle.length || needle.length > FIRST_SEARCH)
		bug("a search for %zu bytes", needle.length);
	/* Many searches end soon, so the first read is short. */
	size_t step = FIRST_SEARCH;
	while (is_inside(span, from, needle.length)) {
		size_t length = MIN(step, span.length - from);
		if (!span_read(span, from, chunk, length))
			break;
		const char *found = memmem(chunk, length, needle.data, needle.length);
		if (found)
			return from + (found - chunk);
		/* The chunks overlap, since a match may lie across their border. */
		from += length - needle.length + 1;
		step = sizeof(chunk);
	}
	return span.length;
}

uint64_t span_find_text(struct span span, uint64_t from, const char *text)
{
	return span_find(span, from, (struct bytes){text, strlen(text)});
}

uint64_t span_common_length(struct span a, struct span b)
{
	char ours[SPAN_CHUNK], theirs[SPAN_CHUNK];
	uint64_t shorter = MIN(a.length, b.length), common = 0;
	while (common < shorter) {
		size_t length = MIN(sizeof(ours), shorter - common);
		if (!span_read(a, common, ours, length) || !span_read(b, common, theirs, length))
			break;
		if (memcmp(ours, theirs, length) != 0) {
			for (size_t i = 0; i < length && ours[i] == theirs[i]; i++)
				common++;
			break;
		}
		common += length;
	}
	return common;
}

const unsigned char *window_at(struct window *window, uint64_t offset, size_t length)
{
	if (!is_inside(window->span, offset, length) || length > sizeof(window->buffer))
		return NULL;
	if (offset < window->offset || offset + length > window->offset + window->length) {
		size_t wanted = MIN(sizeof(window->buffer), window->span.length - offset);
		window->length = 0;
		if (!span_read(window->span, offset, window->buffer, wanted))
			return NULL;
		window->offset = offset;
		window->length = wanted;
	}
	return window->buffer + (offset - window->offset);
}

bool window_read(struct window *window, uint64_t offset, void *buffer, size_t length)
{
	const unsigned char *bytes = window_at(window, offset, length);
	if (bytes)
		memcpy(buffer, bytes, length);
	return bytes != NULL;
}
