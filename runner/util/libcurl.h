/* libcurl, loaded when it is first needed; see lazy.h. */
#pragma once

#include <curl/curl.h>

#include "util/lazy.h"

/* clang-format off */
#define LIBCURL_FUNCTIONS(X) \
	X(curl_easy_cleanup) \
	X(curl_easy_getinfo) \
	X(curl_easy_init) \
	X(curl_easy_setopt) \
	X(curl_easy_strerror) \
	X(curl_global_init) \
	X(curl_multi_add_handle) \
	X(curl_multi_cleanup) \
	X(curl_multi_info_read) \
	X(curl_multi_init) \
	X(curl_multi_perform) \
	X(curl_multi_remove_handle) \
	X(curl_multi_wait)
/* clang-format on */

struct libcurl {
	LIBCURL_FUNCTIONS(LAZY_POINTER)
};

/* Its functions may be called once libcurl_start() has succeeded.
 * Call curl_easy_setopt() and curl_easy_getinfo() by their plain names, though. Those names are
 * libcurl's macros, which check the type of each option's value.
 */
extern struct libcurl libcurl;
/* Returns a handle for transfers, to be released with curl_multi_cleanup(). */
CURLM *libcurl_start(struct error *err);
