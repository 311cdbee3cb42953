#include "dev/launchers.h"

#include "util/file.h"
#include "util/replace.h"
#include "util/text.h"

enum { SCRIPT_LIMIT = 1 << 16 };

/* An editor often lacks the PATH and the variables of the shell that has built. */
static char *script_for(const char *debugger, const struct settings *settings)
{
	auto_free char *self = path_absolute("/proc/self/exe");
	auto_free char *program = text_quoted(self);
	auto_free char *store = text_quoted(settings->store);
	return xasprintf("#!/bin/sh\n"
			 "# Written by 'cudabox build'.\n"
			 "export CUDABOX_STORE=%s\n"
			 "self=$(readlink -f -- \"$0\")\n"
			 "exec %s exec --dev \"${self%%/*}\" -- %s \"$@\"\n",
			 store, program, debugger);
}

static int write_launcher(const struct dev *dev, const char *debugger, struct error *err)
{
	auto_free char *path = path_join(dev->folder.path, debugger);
	auto_free char *script = script_for(debugger, dev->box->settings);
	struct error absent = ERROR_INIT;
	auto_clear(strbuf) struct strbuf old = STRBUF_INIT;
	if (file_read(path, SCRIPT_LIMIT, &old, &absent) == 0 && same(old.data, script))
		return 0;
	auto_clear(replacement) struct replacement new = REPLACEMENT_INIT;
	if (replacement_open(&new, path, err) < 0 ||
	    file_write_fd(new.fd, script, strlen(script), err) < 0)
		return -1;
	/* Whoever may read it may start it. */
	const mode_t mode = file_own_mode();
	return replacement_commit(&new, path, mode | (mode & 0444) >> 2, err);
}

int launchers_write(const struct dev *dev, struct error *err)
{
	if (write_launcher(dev, "gdb", err) < 0)
		return -1;
	if (!strvec_has(&dev->box->cell->libraries, "cuda-gdb"))
		return 0;
	return write_launcher(dev, "cuda-gdb", err);
}
