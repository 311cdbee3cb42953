/* A text file among the outputs that names a path of the box, and the kinds that can be rewritten.
 */
#pragma once

#include "box/places.h"

struct text_file {
	const struct places *places;
	const char *path; /* From /out. */
	const char *text;
	bool is_executable;
	/* It is an unchanged copy of a source file, so a /usr/local/cuda in it is the user's own.
	 */
	bool is_copied;
};

/* A path in the text. */
struct found_path {
	struct place place;
	size_t length;
};

/* The path of the box that starts at text[at]. Its kind is PLACE_NONE if there is none. */
struct found_path text_file_path_at(const struct text_file *file, const char *text, size_t at);
void found_path_clear(struct found_path *found);
/* The same for a whole string, such as the value of an option. */
struct place text_file_identify(const struct text_file *file, const char *path);

/* `folder`, which stands for the file's own, and then the way to a path below /out. */
char *text_file_way_to(const struct text_file *file, const char *folder, const char *rest);
/* The linker's option for a library's file: -lz for libz.so.1, -l:libz.a. NULL for any other. */
char *text_file_link_option(const char *path);
/* Whether compilers search the folder unasked: in a box always, and on a host that has the files.
 */
bool text_file_is_usual_folder(const struct place *place);

/* What to do with one kind of file. */
struct text_kind {
	bool (*is_one)(const struct text_file *file);
	/* Appends the new text. Paths that cannot be made right stay. */
	void (*rewrite)(const struct text_file *file, struct strbuf *text);
	/* For a new text that needs a file beside it: returns the name, and appends the contents.
	 */
	char *(*make_companion)(const struct text_file *file, const char *new_text,
				struct strbuf *contents);
};

extern const struct text_kind text_kind_cmake, text_kind_pkgconfig, text_kind_libtool,
	text_kind_script;
