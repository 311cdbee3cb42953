#include "channel/layout.h"

#include "util/file.h"

char *layout_moved(const char *path, const char *from, const char *to)
{
	const char *rest = path_below(path, from);
	if (!rest)
		return NULL;
	return *rest ? path_join(to, rest) : xstrdup(to);
}

char *layout_moved_to_target(const char *path, const char *from, const char *to,
			     const struct cell *cell)
{
	if (!path_below(path, from))
		return NULL;
	auto_free char *folder = path_join(cell->platform->cuda_target, to);
	return layout_moved(path, from, folder);
}

char *layout_licence(const char *path, const struct pin *pin)
{
	return xasprintf("share/licenses/%s/%s", pin->name, path_name(path));
}

char *layout_in_toolkit(const char *path, const struct pin *pin, const struct cell *cell)
{
	static const struct {
		const char *from, *to;
	} moves[] = {
		{"include", "include"},
		{"lib", "lib"},
		{"lib64", "lib"},
		{"pkg-config", LAYOUT_PKGCONFIG},
		{"pkgconfig", LAYOUT_PKGCONFIG},
	};
	/* Every archive has its licence at the same path, so each would replace the last. */
	if (same(path, "LICENSE") || same(path, "LICENSE.txt") || same(path, "EULA.txt"))
		return layout_licence(path, pin);
	const char *in_target = path_below(path, cell->platform->cuda_target);
	if (in_target && (path_below(in_target, "bin") || path_below(in_target, "nvvm")))
		return NULL;
	if (same(path, ".") ||
	    (cell_is_cross(cell) && path_below(path, cell->builder->cuda_target)))
		return NULL;
	for (size_t i = 0; i < COUNT(moves); i++) {
		char *placed = layout_moved_to_target(path, moves[i].from, moves[i].to, cell);
		if (placed)
			return placed;
	}
	return xstrdup(path);
}
