#include "util/embedded.h"

#include "util/error.h"
#include "util/text.h"

const char *embedded_text(const char *path)
{
	for (const struct embedded *file = embedded_files; file->path; file++)
		if (same(file->path, path))
			return file->text;
	bug("%s was not compiled in", path);
}
