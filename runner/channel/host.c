/*
 * The channel of the folders that [use] shows where they lie on the host. The store never has them.
 * Pinning one takes reading its binaries, so project/host_folder.h does that.
 */
#include "channel/channel.h"
#include "channel/purl.h"

const struct channel channel_host = {
	.name = CHANNEL_HOST,
	.form = PIN_SNAPSHOT,
	.is_installed = true,
	.purl = purl_generic,
};
