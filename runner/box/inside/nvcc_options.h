/* Reading nvcc's command line. A list of options has spaces between them, as for listed(). */
#pragma once

#include "shim.h"

#define ARCH "-arch --gpu-architecture"
#define ANY_ARCH ARCH " -code --gpu-code -gencode --generate-code"
#define LTO "-dlto --dlink-time-opt"
#define OPTIONS_FILE "-optf --options-file"
#define OUTPUT "-o --output-file"
#define THREADS "-t --threads"

/* The options whose value is the next word. */
extern const char nvcc_takes_value[];

/* If words[0] is one of the options, its value, whether after '=' or in the next word. */
const char *value_of(char *const *words, const char *options);
/* How many words the option at words[0] takes up. */
size_t width(char *const *words);
bool sets_threads(char *const *words);
bool is_source(const char *word);

bool has_option(const struct words *flat, const char *options);
bool links_device_code(const struct words *flat);
/* Whether nvcc is to write one file for one arch, and so refuses a list. */
bool takes_one_arch(const struct words *flat);
