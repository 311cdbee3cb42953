#include "util/libcurl.h"

struct libcurl libcurl;

#define ROW(name) {#name, &libcurl.name},

CURLM *libcurl_start(struct error *err)
{
	static const struct lazy_function functions[] = {LIBCURL_FUNCTIONS(ROW)};
	static struct lazy_library library = {
		.file = "libcurl.so.4", .functions = functions, .count = COUNT(functions)};
	if (lazy_load(&library, err) < 0)
		return NULL;
	CURLM *multi =
		libcurl.curl_global_init(CURL_GLOBAL_DEFAULT) ? NULL : libcurl.curl_multi_init();
	if (!multi)
		fail(err, "libcurl does not start");
	return multi;
}

/*
 * libcurl's macros end in a call of the function of the same name. These two definitions take that
 * call and pass it on. The brackets around their names keep the macros from expanding here.
 */

CURLcode(curl_easy_setopt)(CURL *handle, CURLoption option, ...)
{
	va_list args;
	va_start(args, option);
	/* An option's number tells the type of its value. Each type has a range of 10000. */
	int type = (int)option / CURLOPTTYPE_OBJECTPOINT * CURLOPTTYPE_OBJECTPOINT;
	CURLcode code;
	if (type == CURLOPTTYPE_LONG) {
		long number = va_arg(args, long);
		code = (libcurl.curl_easy_setopt)(handle, option, number);
	} else if (type == CURLOPTTYPE_OFF_T) {
		curl_off_t size = va_arg(args, curl_off_t);
		code = (libcurl.curl_easy_setopt)(handle, option, size);
	} else {
		void *pointer = va_arg(args, void *);
		code = (libcurl.curl_easy_setopt)(handle, option, pointer);
	}
	va_end(args);
	return code;
}

CURLcode(curl_easy_getinfo)(CURL *handle, CURLINFO info, ...)
{
	va_list args;
	va_start(args, info);
	void *result = va_arg(args, void *);
	va_end(args);
	return (libcurl.curl_easy_getinfo)(handle, info, result);
}
