/* libcurl, loaded on first use as lazy.h explains. Each function that we call has a line here. */
#pragma once

#include <curl/curl.h>

#include "util/lazy.h"

#define LIBCURL "libcurl.so.4"
#undef curl_easy_getinfo
#undef curl_easy_setopt

#define curl_easy_cleanup LAZY(LIBCURL, curl_easy_cleanup)
#define curl_easy_getinfo LAZY(LIBCURL, curl_easy_getinfo)
#define curl_easy_init LAZY(LIBCURL, curl_easy_init)
#define curl_easy_setopt LAZY(LIBCURL, curl_easy_setopt)
#define curl_easy_strerror LAZY(LIBCURL, curl_easy_strerror)
#define curl_global_init LAZY(LIBCURL, curl_global_init)
#define curl_multi_add_handle LAZY(LIBCURL, curl_multi_add_handle)
#define curl_multi_cleanup LAZY(LIBCURL, curl_multi_cleanup)
#define curl_multi_info_read LAZY(LIBCURL, curl_multi_info_read)
#define curl_multi_init LAZY(LIBCURL, curl_multi_init)
#define curl_multi_perform LAZY(LIBCURL, curl_multi_perform)
#define curl_multi_remove_handle LAZY(LIBCURL, curl_multi_remove_handle)
#define curl_multi_wait LAZY(LIBCURL, curl_multi_wait)
#define curl_free LAZY(LIBCURL, curl_free)
#define curl_unescape LAZY(LIBCURL, curl_unescape)
