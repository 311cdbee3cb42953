#include "channel/channel.h"

const struct channel *const all_channels[] = {
	&channel_nvidia,   &channel_conda, &channel_pypi,
	&channel_url,	   &channel_git,   &channel_installed,
	&channel_prefetch, &channel_file,  &channel_folder,
	&channel_host,	   NULL,
};

const struct channel *channel_find(const char *name)
{
	for (size_t i = 0; all_channels[i]; i++)
		if (same(all_channels[i]->name, name))
			return all_channels[i];
	return NULL;
}

const struct channel *channel_of(const struct pin *pin)
{
	const struct channel *channel = channel_find(pin->channel);
	if (!channel)
		bug("%s is pinned from the unknown channel '%s'", pin->name, pin->channel);
	return channel;
}

const struct channel *channel_of_origin(const struct origin *origin)
{
	const struct channel *channel = channel_find(origin->channel);
	if (!channel)
		bug("an origin has the unknown channel '%s'", origin->channel);
	return channel;
}

static int refuse_channel(const struct pin_fields *fields, struct error *err)
{
	if (!*fields->channel)
		return fail(err, "the entry for '%.80s' has no valid source", fields->name);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	for (size_t i = 0; all_channels[i]; i++)
		strvec_push(&names, all_channels[i]->name);
	auto_free char *known = strvec_join(&names, ", ");
	return fail(err, "the entry for '%.80s' is from the unknown channel '%.80s' (known: %s)",
		    fields->name, fields->channel, known);
}

int channel_read_pins(struct pins *pins, const json_t *array, struct error *err)
{
	for (size_t i = 0; i < json_array_size(array); i++) {
		struct pin_fields fields = pin_fields_from_json(json_array_get(array, i));
		const struct channel *channel = channel_find(fields.channel);
		if (!channel)
			return refuse_channel(&fields, err);
		fields.form = channel->form;
		if (pins_add(pins, fields, err) < 0)
			return -1;
	}
	return 0;
}

void by_channel_add(struct by_channel *groups, const struct pin *pin)
{
	const struct channel *channel = channel_of(pin);
	struct channel_pins *found = NULL;
	array_each (group, groups)
		if (group->channel == channel)
			found = group;
	if (!found) {
		found = array_push(groups);
		found->channel = channel;
	}
	pins_add_copy(&found->pins, pin);
}

void by_channel_clear(struct by_channel *groups)
{
	array_each (group, groups)
		pins_clear(&group->pins);
	cleanup_free(&groups->items);
	groups->count = 0;
}

int channel_cure(const struct channel *channel, struct error *err)
{
	const char *variable = channel->url_variable;
	if (!variable)
		return -1;
	switch (err->kind) {
	case ERROR_UNREACHABLE:
		return fail_advise(err,
				   "Check the network and https_proxy, or name a mirror in %s.",
				   variable);
	case ERROR_NOT_FOUND:
		return fail_advise(
			err,
			"Name a mirror that has it in %s, or pin anew with 'cudabox lock "
			"--upgrade'.",
			variable);
	case ERROR_WRONG_CONTENTS:
		return fail_advise(
			err,
			"Nothing of it was used. Check your proxy and %s; if the source really "
			"changed the file, run 'cudabox lock --upgrade'.",
			variable);
	default:
		return -1;
	}
}
