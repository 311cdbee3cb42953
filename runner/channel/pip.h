/*
 * pip, which resolves and downloads wheels under the user's own index settings. It runs on the
 * host, in the cell's pinned Python straight from the store's trees, so the host needs no Python
 * and requirements' markers mean what they will in the box. It unpacks no sdist, and can
 * import no package but pip itself. A project that `pip_index` has is chosen from there alone; a
 * pinned wheel comes from any index that has its bytes.
 *
 * The Python of a cross cell cannot run on the host. There pip runs in the builder's Python of that
 * version, and is told what the cell's would say. A build then gets the builder's wheels of the
 * programs that profiles/python.ini lists, such as cmake.
 */
#pragma once

#include "channel/conflict.h"
#include "channel/pinset.h"
#include "channel/pip_orders.h"
#include "recipe/cell.h"
#include "store/pin.h"
#include "store/store.h"
#include "util/process.h"

struct pip {
	const struct store *store;
	const struct cell *cell;
	const struct cell_pins *locked; /* It must have the sets with a Python. */
	struct pip_files *files;	/* May be NULL. */
	const char *constraint;		/* One more for every pip_resolve(), or NULL. */
	/* It then counts all of the view of recipe/python_view.h as installed. */
	bool is_for_tests;
};

/* Fills in the program and environment for that Python. The caller adds its arguments. */
int pip_prepare_python(struct process *process, const struct pip *pip, struct error *err);

/*
 * Returns the "install" list of pip's report. If no solution exists, it fails with ERROR_NOT_FOUND
 * and fills in the conflict.
 */
json_t *pip_resolve(const struct pip *pip, const struct strvec *requirements,
		    const struct strvec *constraints, struct conflict *conflict, struct error *err);
/*
 * Downloads wheels, given as "NAME==VERSION", perhaps with a --hash; returns their folder. If no
 * index has one of them, it fails with ERROR_NOT_FOUND.
 */
char *pip_download(const struct pip *pip, const struct strvec *requirements, struct error *err);
/* Gets these pinned wheels into STORE_ARCHIVES. */
int pip_restore(const struct pip *pip, const struct pins *wheels, struct error *err);
