#include "store/progress.h"

#include "util/console.h"
#include "util/interrupt.h"
#include "util/text.h"

#define BAR_FULL "########################"
#define BAR_EMPTY "........................"
#define BAR_SECONDS 0.1
#define LINE_SECONDS 5.0

struct progress progress_start(uint64_t total)
{
	double now = clock_now();
	return (struct progress){.total = total, .started = now, .shown = now};
}

void progress_update(struct progress *progress, uint64_t done)
{
	if (progress->turns && done != progress->done)
		turns_keep(progress->turns);
	progress->done = done;
	bool terminal = console_is_terminal();
	double now = clock_now();
	if (!progress->total || now - progress->shown < (terminal ? BAR_SECONDS : LINE_SECONDS))
		return;
	progress->shown = now;
	if (done > progress->total)
		done = progress->total;
	auto_free char *amount =
		xasprintf("%s of %s, %s/s", text_size(done).text, text_size(progress->total).text,
			  text_size((uint64_t)((double)done / (now - progress->started))).text);
	int width = sizeof(BAR_FULL) - 1, filled = (int)(done * width / progress->total);
	if (terminal)
		console_status("  download   [%.*s%.*s] %s", filled, BAR_FULL, width - filled,
			       BAR_EMPTY, amount);
	else
		console_line("  download   %s", amount);
}
