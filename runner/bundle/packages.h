/* Which package a file of the box is from, and where that package's licence lies. */
#pragma once

#include "bundle/staging.h"

struct package {
	char *name;		   /* As the SBOM has it. */
	char *folder;		   /* For its licences, among those of the others. */
	const struct box_use *use; /* If it is one; else NULL. */
	char *description;	   /* Such as "fmt 11.0.2 (MIT)". */
	/* Its licences' paths on this host, and for each the path that its copy is to have. */
	struct strvec licences, licence_names;
};

/* Fills a zeroed package. A file of no known package gets one that is named after it. */
int package_of(struct package *package, const struct staging *staging, const struct box_copy *copy,
	       struct error *err);
/* Fills a zeroed package with the licences at the top of a project's folder. */
void package_of_source(struct package *package, const char *folder, const char *dir);
void package_clear(struct package *package);
