#include "record/kernel_list.h"

#include <stdio.h>

#include "inspect/copies.h"
#include "inspect/facts.h"
#include "inspect/kernel_name.h"
#include "record/folder.h"
#include "record/manifest.h"
#include "util/tree.h"

#define HEADER "output\tarch\tregisters\tstack\tspills\tshared\treserved\tthreads\tsymbol\tname\n"

enum { FIELD_MAX = 10000 };

struct listing {
	const struct result *result;
	const struct kernel_listener *listener;
	const json_t *audit;
	const json_t *library_code; /* NULL if the folder has none. */
	FILE *file;
	const struct binary *binary; /* The one at hand. */
};

static bool has_own_kernels(const char *path, const json_t *facts)
{
	return (facts_count(facts, FACT_SETS) || facts_embedded(facts)) &&
	       !copies_is_nvidias(path, facts);
}

static void note_gap(const char *output, const char *why, void *context)
{
	const struct listing *listing = context;
	strvec_pushf(listing->listener->gaps, "%s of %s is not read in full: %s.", output,
		     listing->result->cell->name, why);
}

static void add_kernel(const struct kernel *kernel, void *context)
{
	const struct listing *listing = context;
	const struct binary *binary = listing->binary;
	const struct kernel_usage *usage = &kernel->usage;
	auto_free char *name = kernel_name(kernel->symbol, listing->listener->demangle);

	auto_free char *output_field = record_field(binary->name, FIELD_MAX);
	auto_free char *symbol_field = record_field(kernel->symbol, FIELD_MAX);
	auto_free char *name_field = record_field(name, FIELD_MAX);
	auto_free char *spills = usage->knows_spills ? xasprintf("%u", usage->spills) : xstrdup("");
	fprintf(listing->file, "%s\t%s\t%u\t%u\t%s\t%u\t%u\t%u\t%s\t%s\n", output_field,
		kernel->arch, usage->registers, usage->stack, spills, usage->shared,
		usage->reserved, usage->threads, symbol_field, name_field);

	const struct listed_kernel listed = {
		.kernel = kernel,
		.name = name,
		.member = binary->bundle ? binary->name + strlen(binary->bundle) + 1 : binary->name,
	};
	listing->listener->listen(&listed, listing->listener->context);
}

static int add_binary(const struct binary *binary, void *context, struct error *err)
{
	struct listing *listing = context;
	auto_free char *key = json_name(binary->name);
	const json_t *facts = json_object_get(listing->audit, key);
	if (!has_own_kernels(binary->name, facts))
		return 0;
	if (facts_count(facts, FACT_LIBRARY_SETS) && !listing->library_code)
		return fail_check(err, "without " LIBRARY_CODE_FILE
				       ", its kernels cannot be told from NVIDIA's");
	listing->binary = binary;
	const struct kernel_visitor visitor = {
		.visit = add_kernel,
		.context = listing,
		.library_fingerprints = listing->library_code,
	};
	return kernels_read(binary, &visitor, err);
}

/* The audit has found the device code already, so no other output needs to be opened. */
static void find_outputs(const json_t *manifest, struct strvec *outputs)
{
	const char *path;
	json_t *facts;
	json_each (manifest_audit(manifest), path, facts) {
		if (!has_own_kernels(path, facts))
			continue;
		/* A member of a wheel or tarball is named as if that were a folder. */
		auto_free char *output = xstrdup(path);
		while (!json_object_get(manifest_outputs(manifest), output) && strchr(output, '/'))
			*strrchr(output, '/') = '\0';
		auto_free char *bytes = json_name_to_bytes(output);
		strvec_push_new(outputs, bytes);
	}
	strvec_sort(outputs);
}

static int add_output(struct listing *listing, struct tree *folder, const char *output,
		      struct error *err)
{
	struct error problem = ERROR_INIT;
	struct tree_entry entry;
	struct span span;
	auto_free char *path = path_join(OUTPUTS_DIR, output);
	auto_close int fd = tree_find(folder, path, &entry, &problem) < 0
				    ? -1
				    : span_open_at(&span, entry.dir_fd, entry.name, &problem);
	if (fd < 0) {
		note_gap(output, "it cannot be opened", listing);
		return 0;
	}
	const struct binary_visitor visitor = {
		.platform = listing->result->cell->platform,
		.visit = add_binary,
		.note_damage = note_gap,
		.note_unread = note_gap,
		.context = listing,
		.spool_dir = listing->result->folder,
	};
	return binaries_walk_span(output, span, &visitor, err);
}

static int add_outputs(struct listing *listing, struct tree *folder, const json_t *manifest,
		       struct error *err)
{
	auto_clear(strvec) struct strvec outputs = STRVEC_INIT;
	find_outputs(manifest, &outputs);
	fputs(HEADER, listing->file);
	strvec_each (output, &outputs)
		if (add_output(listing, folder, output, err) < 0)
			return -1;
	return 0;
}

int kernel_list_write(const struct result *result, const struct kernel_listener *listener,
		      struct error *err)
{
	auto_clear(tree) struct tree folder = TREE_INIT;
	auto_json json_t *manifest = manifest_read_in(result->folder, err);
	if (!manifest || tree_open(&folder, result->folder, err) < 0)
		return -1;
	/* It is written as it comes, since the names of templates can fill many megabytes. */
	int fd = tree_put_file(&folder, KERNELS_FILE, 0644, err);
	if (fd < 0)
		return -1;
	auto_json json_t *library_code = record_read(result->folder, LIBRARY_CODE_FILE);
	struct listing listing = {
		.result = result,
		.listener = listener,
		.audit = manifest_audit(manifest),
		.library_code = library_code,
		.file = fdopen(fd, "w"),
	};
	if (!listing.file)
		bug("out of memory");
	int outcome = add_outputs(&listing, &folder, manifest, err);
	bool has_failed = ferror(listing.file);
	if (fclose(listing.file) != 0 || has_failed)
		return fail_errno(err, "cannot write %s/" KERNELS_FILE, result->folder);
	return outcome;
}

int kernel_list_keep_library_code(const char *folder, const json_t *audit,
				  const json_t *fingerprints, struct error *err)
{
	const char *path;
	json_t *facts;
	json_each (audit, path, facts)
		if (has_own_kernels(path, facts) && facts_count(facts, FACT_LIBRARY_SETS))
			return record_write(folder, LIBRARY_CODE_FILE, fingerprints, err);
	return 0;
}
