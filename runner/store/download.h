/*
 * Downloads with libcurl: several files at once, with retries, resume, redirects, proxies and stall
 * time-outs. libcurl may start threads, so download_all() must run in a worker.
 *
 * A failure is ERROR_NOT_FOUND if the server has no such file, ERROR_UNREACHABLE if it gave no
 * usable answer after all retries, and ERROR_WRONG_CONTENTS if it sent other bytes than it should.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "store/progress.h"
#include "util/digest.h"
#include "util/error.h"

struct download {
	char *url;
	char *path;    /* What it holds already is taken for the start of the file. */
	uint64_t size; /* With a sha256, the exact size; without one, the most that is accepted. */
	const char *sha256;
	const void *tag; /* For the caller, to tell what a download is for. */
};

struct downloads {
	struct download *items;
	size_t count;
};

struct download_options {
	int timeout;
	struct progress *progress; /* May be NULL. */
	/* Asked just before a file's first try. If false, that file is left out. May be NULL. */
	bool (*may_begin)(const struct download *download, void *context);
	/* Called when a file is whole and checked, which it then is to sync. If NULL, we sync it.
	 */
	void (*finished)(const struct download *download, void *context);
	void *context;
};

/*
 * Stops at the first file that cannot be downloaded, and points *failed at it; after any other
 * failure *failed is NULL. A file with wrong contents is removed.
 */
int download_all(const struct downloads *downloads, const struct download_options *options,
		 const struct download **failed, struct error *err);
void downloads_clear(struct downloads *downloads);

/* Fetches one file that has no pin yet, in a worker of its own. */
int download_one(const char *url, const char *path, uint64_t limit, int timeout, struct error *err);

/*
 * SSL_CERT_FILE, or the host's bundle of CA certificates, wherever its distribution keeps it; or
 * NULL.
 */
const char *download_certificates(void);
