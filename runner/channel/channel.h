/*
 * Channels: where pinned archives come from. Each is one struct channel, defined in a file of its
 * own and listed in channel.c. Other code asks that struct what to do with a pin, and never
 * compares the channel's name. An operation that a channel does not have is NULL.
 */
#pragma once

#include "channel/resolver.h"
#include "store/progress.h"

/*
 * The names, as locks and manifests have them in a pin's "source". recipe/origin.h has those of the
 * channels of origins.
 */
#define CHANNEL_NVIDIA "nvidia"
#define CHANNEL_CONDA "conda-forge"
#define CHANNEL_PYPI "pypi"
#define CHANNEL_INSTALLED "installed"
#define CHANNEL_PREFETCH "prefetch"
#define CHANNEL_HOST "host"

/* The cell whose pins are to be got into the store again. */
struct restoring {
	const struct store *store;
	const struct cell *cell;
	const struct cell_pins *locked;
};

struct channel {
	const char *name;
	enum pin_form form;
	bool serves_cuda;	   /* `from` in [cuda] may name it. */
	bool has_static_libraries; /* The archive of a CUDA library holds its static form too. */
	bool is_installed;     /* Its files are on this machine, and do not count as downloads. */
	bool has_placeholders; /* Its files may hold conda's prefix; see store/prefix.h. */

	/* Pinning. */

	/* Fills a set, which has only its key so far. */
	int (*resolve)(const struct request *request, struct pinset *set, struct error *err);
	/* The key in profiles/libraries.ini that has this pin's kind of package names. */
	const char *(*library_key)(const struct pin *pin);

	/* Getting pinned files into the store, where no mirror is set. */

	/*
	 * The URL that pins' paths are relative to. It gives NULL where `download` is to be used.
	 */
	const char *(*base_url)(const struct store *store);
	/* Downloads the archives into `folder`, under their file names. The caller checks them. */
	int (*download)(const struct store *store, const struct pins *pins, const char *folder,
			struct progress *progress, struct error *err);
	/* For a layer's pins that only the recipe knows where to find. Some may be in the store. */
	int (*restore)(const struct restoring *restoring, const struct pins *pins,
		       struct error *err);
	const char *url_variable; /* The variable that names another server, for channel_cure(). */

	/* Laying out. */

	/* Where a path of the pin's tree goes in the CUDA layer, or NULL to leave it out. */
	char *(*place_in_toolkit)(const char *path, const struct pin *pin, const struct cell *cell);
	/* The section of profiles/files.ini that gives its toolkits NVIDIA's own nvcc.profile. */
	const char *toolkit_files;

	/* For the channels of origins. Each has `resolve` and `restore_origin`. */

	/* A pin is one revision of a repository, with more or less of its history. */
	bool has_revisions;
	/* git reads the origin, and follows its .git and its submodules to other folders. */
	bool is_read_by_git;
	/* What to add to a local address that names nothing as written; then NULL. */
	const char *const *path_endings;
	const char *name_ending; /* The ending of an address that a pin's name leaves out. */
	/* For an origin's set that the store lacks. */
	int (*restore_origin)(const struct store *store, const struct cell *cell,
			      const struct origin *origin, const struct pinset *set,
			      struct error *err);
	/* How the set differs from the origin's `rev`, or NULL. */
	char *(*rev_contradiction)(const struct origin *origin, const struct pinset *set);
	/*
	 * For an origin that lies on this machine, at `path`: appends what has changed since it was
	 * pinned, if anything. A channel of PIN_ARCHIVE may do without: the file's hash tells.
	 */
	int (*find_drift)(const struct cell *cell, const struct origin *origin, const char *path,
			  const struct pinset *set, struct strbuf *change, struct error *err);
	/* The folder with an origin's files, in the pin's tree. */
	char *(*origin_dir)(const char *tree);

	/* The package URL for an SBOM. Every channel has this. */
	char *(*purl)(const struct pin *pin);
};

extern const struct channel channel_nvidia, channel_conda, channel_pypi, channel_url, channel_git,
	channel_installed, channel_prefetch, channel_file, channel_folder, channel_host;

/* Every channel, and then NULL. */
extern const struct channel *const all_channels[];

/* NULL if there is none of that name. */
const struct channel *channel_find(const char *name);
/* Never NULL: channel_read_pins() lets no pin of an unknown channel in. */
const struct channel *channel_of(const struct pin *pin);
/* Never NULL either. */
const struct channel *channel_of_origin(const struct origin *origin);
/* Adds the pins of a lock's or manifest's "archives", and checks them. */
int channel_read_pins(struct pins *pins, const json_t *array, struct error *err);

struct channel_pins {
	const struct channel *channel;
	struct pins pins;
};

/* Pins, parted by channel. The channels are in the order of their first pins. */
struct by_channel {
	struct channel_pins *items;
	size_t count;
};

void by_channel_add(struct by_channel *groups, const struct pin *pin);
void by_channel_clear(struct by_channel *groups);

/*
 * Adds advice to the error if the channel's server is unreachable, lacks a file, or sent another
 * than the pinned one. Returns -1.
 */
int channel_cure(const struct channel *channel, struct error *err);
