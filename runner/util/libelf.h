/* libelf, loaded on first use as lazy.h explains. Each function that we call has a line here. */
#pragma once

#include <gelf.h>

#include "util/lazy.h"

#define LIBELF "libelf.so.1"

#define elf_end LAZY(LIBELF, elf_end)
#define elf_getdata LAZY(LIBELF, elf_getdata)
#define elf_getscn LAZY(LIBELF, elf_getscn)
#define elf_getshdrnum LAZY(LIBELF, elf_getshdrnum)
#define elf_getshdrstrndx LAZY(LIBELF, elf_getshdrstrndx)
#define elf_kind LAZY(LIBELF, elf_kind)
#define elf_memory LAZY(LIBELF, elf_memory)
#define elf_nextscn LAZY(LIBELF, elf_nextscn)
#define elf_strptr LAZY(LIBELF, elf_strptr)
#define elf_version LAZY(LIBELF, elf_version)
#define gelf_getdyn LAZY(LIBELF, gelf_getdyn)
#define gelf_getehdr LAZY(LIBELF, gelf_getehdr)
#define gelf_getphdr LAZY(LIBELF, gelf_getphdr)
#define gelf_getshdr LAZY(LIBELF, gelf_getshdr)
