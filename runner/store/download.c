#include "store/download.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/settings.h"
#include "store/trust.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/libcurl.h"
#include "util/text.h"
#include "util/url.h"
#include "util/worker.h"

enum { AT_ONCE = 6, TRIES = 4, TRIES_WITH_PROGRESS = 50, REDIRECTS = 10, LONGEST_WAIT = 60 };
#define FIRST_WAIT 0.5

struct transfer {
	const struct download *download;
	CURL *handle; /* NULL between tries. */
	int fd;
	struct digest digest;
	uint64_t have;	     /* The bytes in the file now. */
	uint64_t resumed_at; /* The bytes that it had when this try began. */
	uint64_t most_had;
	int failures; /* The tries since one last got further than all before it. */
	int tries;
	double not_before;
	bool answered;	   /* This try has received bytes. */
	bool started_over; /* It has had its one more chance after wrong contents. */
	bool done, given_up;
	struct error refusal; /* Why cudabox, and not libcurl, ended the try. */
	char curl_message[CURL_ERROR_SIZE];
};

static int start_over(struct transfer *transfer, struct error *err)
{
	digest_clear(&transfer->digest);
	transfer->have = transfer->resumed_at = 0;
	if (ftruncate(transfer->fd, 0) < 0 || lseek(transfer->fd, 0, SEEK_SET) < 0)
		return fail_errno(err, "cannot write %s", transfer->download->path);
	return 0;
}

static long status_of(const struct transfer *transfer)
{
	long status = 0;
	curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

static int accept_bytes(struct transfer *transfer, const char *bytes, size_t length,
			struct error *err)
{
	const struct download *download = transfer->download;
	/* A server may ignore Range, and send the whole file. */
	if (!transfer->answered && transfer->have && status_of(transfer) == 200 &&
	    start_over(transfer, err) < 0)
		return -1;
	transfer->answered = true;
	if (transfer->have + length > download->size) {
		fail(err, "the server sends more than the %s %" PRIu64 " bytes",
		     download->sha256 ? "pinned" : "limit of", download->size);
		return fail_as(err, ERROR_WRONG_CONTENTS);
	}
	if (file_write_fd(transfer->fd, bytes, length, err) < 0)
		return -1;
	digest_add(&transfer->digest, bytes, length);
	transfer->have += length;
	return 0;
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *context)
{
	struct transfer *transfer = context;
	if (accept_bytes(transfer, bytes, size * count, &transfer->refusal) < 0)
		return 0;
	return size * count;
}

static int open_file(struct transfer *transfer, struct error *err)
{
	const struct download *download = transfer->download;
	transfer->fd = open(download->path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
	if (transfer->fd < 0)
		return fail_errno(err, "cannot write %s", download->path);
	if (file_pump(transfer->fd, -1, &transfer->digest, err) < 0)
		return -1;
	transfer->most_had = transfer->have = lseek(transfer->fd, 0, SEEK_CUR);
	return 0;
}

static void limit_redirects(CURL *handle, bool secure)
{
	curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, 1L);
	curl_easy_setopt(handle, CURLOPT_MAXREDIRS, (long)REDIRECTS);
#if LIBCURL_VERSION_NUM >= 0x075500
	curl_easy_setopt(handle, CURLOPT_REDIR_PROTOCOLS_STR, secure ? "https" : "http,https");
#else
	curl_easy_setopt(handle, CURLOPT_REDIR_PROTOCOLS,
			 (long)(CURLPROTO_HTTPS | (secure ? 0 : CURLPROTO_HTTP)));
#endif
}

const char *download_certificates(void)
{
	static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
					      "/etc/pki/tls/certs/ca-bundle.crt",
					      "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};
	const char *named = getenv("SSL_CERT_FILE");
	if (named && *named)
		return named;
	for (size_t i = 0; i < COUNT(bundles); i++)
		if (path_exists(bundles[i]))
			return bundles[i];
	return NULL;
}

static void trust_bundle(CURL *handle)
{
	const char *bundle = download_certificates();
	if (!bundle)
		return;
	curl_easy_setopt(handle, CURLOPT_CAINFO, bundle);
#if LIBCURL_VERSION_NUM >= 0x073400
	curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, bundle);
#endif
}

static int start(struct transfer *transfer, CURLM *multi, int timeout, struct error *err)
{
	const struct download *download = transfer->download;
	/* Without a hash, nothing would show that the two halves are of one file. */
	if ((!download->sha256 || transfer->have >= download->size) &&
	    start_over(transfer, err) < 0)
		return -1;
	transfer->resumed_at = transfer->have;
	transfer->answered = false;
	transfer->refusal = (struct error)ERROR_INIT;
	*transfer->curl_message = '\0';

	CURL *handle = transfer->handle = libcurl.curl_easy_init();
	if (!handle)
		return fail(err, "libcurl does not start");
	auto_free char *range = xasprintf("%" PRIu64 "-", transfer->have);
	curl_easy_setopt(handle, CURLOPT_URL, download->url);
	curl_easy_setopt(handle, CURLOPT_RANGE, transfer->have ? range : NULL);
	curl_easy_setopt(handle, CURLOPT_USERAGENT, "cudabox/" VERSION);
	curl_easy_setopt(handle, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
	curl_easy_setopt(handle, CURLOPT_FAILONERROR, 1L);
	curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)timeout);
	curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 100L);
	curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, (long)timeout);
	curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, 256 * 1024L);
	curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_bytes);
	curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
	curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->curl_message);
	trust_bundle(handle);
	limit_redirects(handle, text_after(download->url, "https:"));
	libcurl.curl_multi_add_handle(multi, handle);
	return 0;
}

static int check_contents(struct transfer *transfer, struct error *err)
{
	const struct download *download = transfer->download;
	struct sha256 got = digest_finish(&transfer->digest);
	if (!download->sha256)
		return 0;
	if (transfer->have != download->size)
		fail(err, "the server sent %" PRIu64 " bytes, not the pinned %" PRIu64,
		     transfer->have, download->size);
	else if (!same(got.hex, download->sha256))
		fail(err, "its sha256 is %s, not the pinned %s", got.hex, download->sha256);
	else
		return 0;
	return fail_as(err, ERROR_WRONG_CONTENTS);
}

/* What is to follow a try. */
enum verdict {
	WHOLE,	/* Nothing: the file is there. */
	AGAIN,	/* Another try, which keeps the bytes that have come. */
	AFRESH, /* Another try from the first byte. */
	HOPELESS,
};

static enum verdict judge_status(const char *who, long status, struct error *err)
{
	fail(err, "the %s answered %ld", who, status);
	err->kind = status == 404 || status == 410 ? ERROR_NOT_FOUND : ERROR_UNREACHABLE;
	return status >= 500 || status == 408 || status == 429 ? AGAIN : HOPELESS;
}

/* The cure is on the first line, since no other is shown when another channel is then tried. */
static enum verdict judge_certificate(const char *complaint, struct error *err)
{
	auto_free char *cure = trust_cure(NULL);
	if (download_certificates())
		fail(err, "%s. %s", complaint, cure);
	else
		fail(err, "this host has no usable CA certificates; install ca-certificates, or "
			  "name a bundle in SSL_CERT_FILE");
	err->kind = ERROR_UNREACHABLE;
	return HOPELESS;
}

static enum verdict judge(struct transfer *transfer, CURLcode code, struct error *err)
{
	long status = status_of(transfer);
	bool resumed = transfer->resumed_at > 0;
	if (transfer->refusal.status) {
		*err = transfer->refusal;
		return err->kind == ERROR_WRONG_CONTENTS ? AFRESH : HOPELESS;
	}
	if (resumed &&
	    (status == 416 || code == CURLE_RANGE_ERROR || code == CURLE_BAD_DOWNLOAD_RESUME)) {
		fail(err, "the server cannot resume it");
		err->kind = ERROR_WRONG_CONTENTS;
		return AFRESH;
	}
	if (code == CURLE_OK)
		return check_contents(transfer, err) == 0 ? WHOLE : AFRESH;
	long tunnel_status = 0;
	curl_easy_getinfo(transfer->handle, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
	if (!status && tunnel_status >= 400) {
		enum verdict verdict = judge_status("proxy", tunnel_status, err);
		/* A proxy's 404 does not tell whether the server has the file. */
		err->kind = ERROR_UNREACHABLE;
		return verdict;
	}
	if (code == CURLE_HTTP_RETURNED_ERROR)
		return judge_status(status == 407 ? "proxy" : "server", status, err);

	const char *complaint =
		*transfer->curl_message ? transfer->curl_message : libcurl.curl_easy_strerror(code);
	if (code == CURLE_SSL_CACERT_BADFILE || code == CURLE_PEER_FAILED_VERIFICATION)
		return judge_certificate(complaint, err);
	bool absent = code == CURLE_FILE_COULDNT_READ_FILE;
	fail(err, "%s", absent ? "no such file" : complaint);
	err->kind = absent ? ERROR_NOT_FOUND : ERROR_UNREACHABLE;
	bool is_bad_address = code == CURLE_UNSUPPORTED_PROTOCOL ||
			      code == CURLE_TOO_MANY_REDIRECTS || code == CURLE_URL_MALFORMAT;
	return absent || is_bad_address ? HOPELESS : AGAIN;
}

/* Sets the time of the next try, or returns false if there is to be none. */
static bool plan_retry(struct transfer *transfer)
{
	if (transfer->download->sha256 && transfer->have > transfer->most_had) {
		transfer->most_had = transfer->have;
		transfer->failures = 0;
	}
	double wait = FIRST_WAIT * (1 << transfer->failures);
#if LIBCURL_VERSION_NUM >= 0x074200
	curl_off_t asked = 0;
	curl_easy_getinfo(transfer->handle, CURLINFO_RETRY_AFTER, &asked);
	if ((double)asked > wait)
		wait = asked < LONGEST_WAIT ? (double)asked : LONGEST_WAIT;
#endif
	transfer->not_before = clock_now() + wait;
	transfer->failures++;
	transfer->tries++;
	return transfer->failures < TRIES && transfer->tries < TRIES_WITH_PROGRESS;
}

static int finish(struct transfer *transfer, const struct download_options *options,
		  struct error *err)
{
	transfer->done = true;
	/* The disk can start on it now, which shortens the sync that is to come. */
	sync_file_range(transfer->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
	if ((!options->finished && fsync(transfer->fd) < 0) || close(take_fd(&transfer->fd)) < 0)
		return fail_errno(err, "cannot write %s", transfer->download->path);
	if (options->finished)
		options->finished(transfer->download, options->context);
	return 0;
}

/* Before the first try. The transfer is done at once if it is left out, or its file is whole. */
static int begin(struct transfer *transfer, const struct download_options *options,
		 struct error *err)
{
	const struct download *download = transfer->download;
	if (options->may_begin && !options->may_begin(download, options->context)) {
		transfer->done = true;
		if (options->progress)
			options->progress->total -= download->size;
		return 0;
	}
	if (open_file(transfer, err) < 0)
		return -1;
	struct error wrong = ERROR_INIT;
	bool is_whole = download->sha256 && transfer->have == download->size &&
			check_contents(transfer, &wrong) == 0;
	return is_whole ? finish(transfer, options, err) : 0;
}

static int conclude(struct transfer *transfer, CURLcode code,
		    const struct download_options *options, struct error *err)
{
	const struct download *download = transfer->download;
	enum verdict verdict = judge(transfer, code, err);
	if (verdict == WHOLE)
		return finish(transfer, options, err);
	if (verdict == AGAIN && plan_retry(transfer))
		return 0;
	/* The part that we had may be what was wrong, so the whole file gets one more chance. */
	if (verdict == AFRESH && !transfer->started_over && download->sha256) {
		transfer->started_over = true;
		return start_over(transfer, err);
	}
	if (verdict == AFRESH || !transfer->have)
		unlink(download->path);
	transfer->given_up = true;
	auto_free char *url = url_shown(download->url);
	return fail_wrap(err, "cannot download %s", url);
}

static void stop(struct transfer *transfer, CURLM *multi)
{
	if (transfer->handle) {
		libcurl.curl_multi_remove_handle(multi, transfer->handle);
		libcurl.curl_easy_cleanup(take_ptr(&transfer->handle));
	}
}

struct transfers {
	struct transfer *items;
	size_t count;
};

/* Starts what may start, and returns how many files are still to finish. */
static int advance(struct transfers *transfers, CURLM *multi,
		   const struct download_options *options, struct error *err)
{
	int unfinished = 0;
	uint64_t bytes = 0;
	array_each (transfer, transfers) {
		bool is_next = !transfer->done && transfer->fd < 0 && unfinished < AT_ONCE;
		if (is_next && begin(transfer, options, err) < 0)
			return -1;
		bytes += transfer->have;
		if (transfer->done)
			continue;
		unfinished++;
		if (unfinished > AT_ONCE || transfer->handle || clock_now() < transfer->not_before)
			continue;
		if (start(transfer, multi, options->timeout, err) < 0)
			return -1;
	}
	if (options->progress)
		progress_update(options->progress, bytes);
	return unfinished;
}

static int run(struct transfers *transfers, CURLM *multi, const struct download_options *options,
	       struct error *err)
{
	for (;;) {
		int unfinished = advance(transfers, multi, options, err);
		if (!unfinished)
			return 0;
		if (unfinished < 0 || interrupt_check(err) < 0)
			return -1;
		int running = 0, left = 0;
		libcurl.curl_multi_perform(multi, &running);
		bool idle = true;
		CURLMsg *message;
		while ((message = libcurl.curl_multi_info_read(multi, &left))) {
			idle = false;
			struct transfer *transfer = NULL;
			curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE,
					  (char **)&transfer);
			if (conclude(transfer, message->data.result, options, err) < 0)
				return -1;
			stop(transfer, multi);
		}
		if (idle && running)
			libcurl.curl_multi_wait(multi, NULL, 0, INTERRUPT_POLL_MS, NULL);
		else if (idle)
			usleep(INTERRUPT_POLL_MS * 1000);
	}
}

int download_all(const struct downloads *downloads, const struct download_options *options,
		 const struct download **failed, struct error *err)
{
	*failed = NULL;
	CURLM *multi = libcurl_start(err);
	if (!multi)
		return -1;
	struct transfers transfers = {0};
	array_each (download, downloads)
		*array_push(&transfers) = (struct transfer){.download = download, .fd = -1};
	int result = run(&transfers, multi, options, err);
	array_each (transfer, &transfers) {
		if (transfer->given_up)
			*failed = transfer->download;
		stop(transfer, multi);
		cleanup_close(&transfer->fd);
		digest_clear(&transfer->digest);
	}
	cleanup_free(&transfers.items);
	libcurl.curl_multi_cleanup(multi);
	return result;
}

void downloads_clear(struct downloads *downloads)
{
	array_each (download, downloads) {
		cleanup_free(&download->url);
		cleanup_free(&download->path);
	}
	cleanup_free(&downloads->items);
	downloads->count = 0;
}

struct single {
	struct download download;
	struct download_options options;
};

static int single_main(void *argument, struct error *err)
{
	struct single *single = argument;
	const struct downloads downloads = {.items = &single->download, .count = 1};
	const struct download *failed;
	return download_all(&downloads, &single->options, &failed, err);
}

int download_one(const char *url, const char *path, uint64_t limit, int timeout, struct error *err)
{
	auto_free char *own_url = xstrdup(url);
	auto_free char *own_path = xstrdup(path);
	struct single single = {.download = {.url = own_url, .path = own_path, .size = limit},
				.options = {.timeout = timeout}};
	return worker_run(single_main, &single, err);
}
