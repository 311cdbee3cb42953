#include "dev/dev.h"

int dev_give_up_tree(struct dev *dev, struct error *err, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	replace_text(&dev->objection, xvasprintf(format, args));
	va_end(args);
	return fail_check(err, "%s", dev->objection);
}

int dev_save(struct dev *dev, struct error *err)
{
	if (index_write(&dev->index, dev->folder.tree, err) < 0)
		return -1;
	return dev_state_write(&dev->state, dev->folder.tree, err);
}

void dev_list_files(struct dev *dev)
{
	if (!dev->source.files)
		dev->source.files = index_list_files(&dev->index);
}
