#include "util/rank.h"

#include <stdlib.h>

#include "util/text.h"

bool rank_is_first(void)
{
	static const char *const ranks[] = {"PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};
	for (size_t i = 0; i < COUNT(ranks); i++)
		if (getenv(ranks[i]))
			return same(getenv(ranks[i]), "0");
	return true;
}
