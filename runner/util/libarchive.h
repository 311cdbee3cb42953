/* libarchive, loaded on first use as lazy.h explains. Each function that we call has a line here.
 */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "util/lazy.h"

#define LIBARCHIVE "libarchive.so.13"

#define archive_entry_filetype LAZY(LIBARCHIVE, archive_entry_filetype)
#define archive_entry_free LAZY(LIBARCHIVE, archive_entry_free)
#define archive_entry_hardlink LAZY(LIBARCHIVE, archive_entry_hardlink)
#define archive_entry_is_encrypted LAZY(LIBARCHIVE, archive_entry_is_encrypted)
#define archive_entry_mode LAZY(LIBARCHIVE, archive_entry_mode)
#define archive_entry_mtime LAZY(LIBARCHIVE, archive_entry_mtime)
#define archive_entry_new LAZY(LIBARCHIVE, archive_entry_new)
#define archive_entry_pathname LAZY(LIBARCHIVE, archive_entry_pathname)
#define archive_entry_perm LAZY(LIBARCHIVE, archive_entry_perm)
#define archive_entry_set_mode LAZY(LIBARCHIVE, archive_entry_set_mode)
#define archive_entry_set_pathname LAZY(LIBARCHIVE, archive_entry_set_pathname)
#define archive_entry_set_size LAZY(LIBARCHIVE, archive_entry_set_size)
#define archive_entry_set_symlink LAZY(LIBARCHIVE, archive_entry_set_symlink)
#define archive_entry_size LAZY(LIBARCHIVE, archive_entry_size)
#define archive_entry_symlink LAZY(LIBARCHIVE, archive_entry_symlink)
#define archive_error_string LAZY(LIBARCHIVE, archive_error_string)
#define archive_format LAZY(LIBARCHIVE, archive_format)
#define archive_read_data LAZY(LIBARCHIVE, archive_read_data)
#define archive_read_data_block LAZY(LIBARCHIVE, archive_read_data_block)
#define archive_read_free LAZY(LIBARCHIVE, archive_read_free)
#define archive_read_new LAZY(LIBARCHIVE, archive_read_new)
#define archive_read_next_header LAZY(LIBARCHIVE, archive_read_next_header)
#define archive_read_open LAZY(LIBARCHIVE, archive_read_open)
#define archive_read_open_filename LAZY(LIBARCHIVE, archive_read_open_filename)
#define archive_read_set_seek_callback LAZY(LIBARCHIVE, archive_read_set_seek_callback)
#define archive_read_support_filter_bzip2 LAZY(LIBARCHIVE, archive_read_support_filter_bzip2)
#define archive_read_support_filter_gzip LAZY(LIBARCHIVE, archive_read_support_filter_gzip)
#define archive_read_support_filter_xz LAZY(LIBARCHIVE, archive_read_support_filter_xz)
#define archive_read_support_filter_zstd LAZY(LIBARCHIVE, archive_read_support_filter_zstd)
#define archive_read_support_format_ar LAZY(LIBARCHIVE, archive_read_support_format_ar)
#define archive_read_support_format_raw LAZY(LIBARCHIVE, archive_read_support_format_raw)
#define archive_read_support_format_tar LAZY(LIBARCHIVE, archive_read_support_format_tar)
#define archive_read_support_format_zip_seekable \
	LAZY(LIBARCHIVE, archive_read_support_format_zip_seekable)
#define archive_write_close LAZY(LIBARCHIVE, archive_write_close)
#define archive_write_data LAZY(LIBARCHIVE, archive_write_data)
#define archive_write_free LAZY(LIBARCHIVE, archive_write_free)
#define archive_write_header LAZY(LIBARCHIVE, archive_write_header)
#define archive_write_new LAZY(LIBARCHIVE, archive_write_new)
#define archive_write_open_fd LAZY(LIBARCHIVE, archive_write_open_fd)
#define archive_write_set_format_gnutar LAZY(LIBARCHIVE, archive_write_set_format_gnutar)
