/*
 * What belongs to the machine, not the recipe. Each comes from its CUDABOX_ variable, else from
 * ~/.config/cudabox/config.ini, else from /etc/cudabox/config.ini.
 */
#pragma once

#include "util/error.h"
#include "util/strvec.h"

/* See box/isolation.h. */
enum isolation_mode { ISOLATION_NAMESPACES, ISOLATION_PATHS };

struct settings {
	char *store; /* Absolute. */
	/* A store that was named but cannot be written, or NULL. `store` is then the user's own. */
	char *shared;
	char *work;
	struct strvec cuda_from; /* The channels for toolkits, in order of preference. */

	/* These URLs end in no slash, and a folder has become file://. */
	char *nvidia_url;
	char *conda_forge_url; /* NULL for conda-forge's own server. */
	char *mirror; /* What `cudabox mirror` wrote, or NULL. If set, no other server is asked. */
	char *cache;  /* The shared cache, or NULL; see share/remote.h. */
	bool cache_write;
	char *cache_project; /* What stands for the project's git remote there, or NULL. */

	char *slurm_build, *slurm_test; /* Options for sbatch, or NULL. */
	int timeout;			/* Seconds that a download may stall. */
	enum isolation_mode isolation;
	bool offline;	       /* Set by --offline alone. */
	struct strvec allowed; /* The folders that --allow names. */
};

#define SETTINGS_INIT \
	{             \
		0     \
	}

/* In the environment, it also escapes the logins of proxies, and makes SSL_CERT_FILE absolute. */
int settings_load(struct settings *settings, struct error *err);
int settings_set_isolation(struct settings *settings, const char *value, struct error *err);
void settings_clear(struct settings *settings);

/* The URL of a file below one of the URLs above. A query, such as a token, stays at its end. */
char *settings_url_below(const char *base, const char *path);
/* Pushes the channels "nvidia" and "conda-forge" in the order that the value lists them. */
int settings_parse_cuda_from(struct strvec *items, const char *value, struct error *err);
