/*
 * What belongs to the machine, not the recipe. Each comes from its CUDABOX_ variable, else from
 * ~/.config/cudabox/config.ini, else from /etc/cudabox/config.ini.
 */
#pragma once

#include "util/error.h"
#include "util/strvec.h"

struct settings {
	char *store; /* Absolute. */
	char *work;
	struct strvec cuda_from;
	char *nvidia_url;      /* A URL with no last slash; a folder has become file://. */
	char *conda_forge_url; /* Likewise, or NULL if there is no mirror. */
	int timeout;	       /* Seconds that a download may stall. */
	bool offline;	       /* Set by --offline alone. */
};

#define SETTINGS_INIT \
	{             \
		0     \
	}

int settings_load(struct settings *settings, struct error *err);
void settings_clear(struct settings *settings);

/* A path with all that a URL would misread escaped. */
char *url_escaped(const char *path);
/* A URL fit for a message: without user, password, token or query. */
char *url_shown(const char *url);
