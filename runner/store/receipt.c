#include "store/receipt.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "util/file.h"
#include "util/text.h"

#define RECEIPTS ".cudabox-receipts" /* It holds files named AREA-NAME. */

enum { DAY = 24 * 3600 };

static char *receipt_path(const struct settings *settings, const char *area, const char *name)
{
	return xasprintf("%s/" RECEIPTS "/%s-%s", settings->store, area, name);
}

int receipt_write(const struct settings *settings, const char *area, const char *name,
		  struct error *err)
{
	auto_free char *path = receipt_path(settings, area, name);
	auto_free char *dir = path_dir(path);
	if (path_make_dirs(dir, err) < 0)
		return -1;
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	return fd < 0 && errno != EEXIST ? fail_errno(err, "cannot write in %s", dir) : 0;
}

bool receipt_exists(const struct settings *settings, const char *area, const char *name)
{
	auto_free char *path = receipt_path(settings, area, name);
	return path_exists(path);
}

void receipt_drop(const struct settings *settings, const char *area, const char *name)
{
	struct error ignored = ERROR_INIT;
	auto_free char *path = receipt_path(settings, area, name);
	auto_free char *entry = xasprintf("%s/%s/%s", settings->store, area, name);
	/* Another run may have published the name again meanwhile. */
	if (unlink(path) == 0 && path_exists(entry))
		receipt_write(settings, area, name, &ignored);
}

void receipt_forget(const struct settings *settings)
{
	struct error ignored = ERROR_INIT;
	auto_free char *dir = path_join(settings->store, RECEIPTS);
	auto_clear(strvec) struct strvec receipts = STRVEC_INIT;
	path_list_at(AT_FDCWD, dir, &receipts, &ignored);
	strvec_each (receipt, &receipts) {
		const char *dash = strchr(receipt, '-');
		if (!dash)
			continue;
		auto_free char *area = xstrndup(receipt, dash - receipt);
		auto_free char *path = path_join(dir, receipt);
		auto_free char *entry = xasprintf("%s/%s/%s", settings->store, area, dash + 1);
		struct stat st;
		if (!path_exists(entry) && lstat(path, &st) == 0 && st.st_size == 0 &&
		    time(NULL) - st.st_mtime > DAY)
			receipt_drop(settings, area, dash + 1);
	}
}
