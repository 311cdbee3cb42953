#include "timeline.h"

#include <stdlib.h>
#include <time.h>

#include "compiles.h"

double timeline_now(void)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool only_preprocesses(const struct command *command)
{
	for (size_t i = 0; i < command->flat.count; i++)
		if (listed(command->flat.items[i], "-E -M -MM"))
			return true;
	return false;
}

static const char *source_of(const struct command *command)
{
	const char *real = command->source ? realpath(command->source, NULL) : NULL;
	/* CMake also asks its questions by preprocessing, and with a source that is not there. */
	if (compiles_is_probe(command->source ? command->source : "", command->output) ||
	    only_preprocesses(command) || (!real && !command->output))
		return "probe";
	return real ? real : "";
}

static void add(const struct command *command, double start, const char *outcome)
{
	/* Such a command only asks the compiler something. */
	if (!command->source && !command->output)
		return;
	struct words record = {0};
	words_add(&record, format("%.6f", start));
	words_add(&record, format("%.6f", timeline_now()));
	words_add(&record, outcome);
	words_add(&record, format("%d", command->threads ? command->threads : 1));
	words_add(&record, source_of(command));
	words_add(&record, command->output ? command->output : command->source);
	compiles_append("timeline", &record);
}

void timeline_add_run(const struct command *command, double start, int status)
{
	if (status)
		add(command, start, "failed");
	else
		add(command, start, command->source ? "compiled" : "linked");
}

void timeline_add_cached(const struct command *command, double start)
{
	add(command, start, "cached");
}
