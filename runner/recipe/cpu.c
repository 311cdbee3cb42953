#include "recipe/cpu.h"

#include "config/profile.h"
#include "config/scalar.h"
#include "util/file.h"
#include "util/text.h"

enum { CPUINFO_MAX = 64 << 20, EXTRAS_SHOWN = 4 };

struct cpu_levels {
	struct cpu_level *items;
	size_t count;
};

/* Of all platforms, each one's in rising order. */
static const struct cpu_levels *all_levels(void)
{
	static struct cpu_levels levels;
	if (levels.count)
		return &levels;
	array_each (section, profile_file("platforms")) {
		const char *name = text_after(section->name, PLATFORM_LEVEL_PREFIX);
		if (!name)
			continue;
		struct cpu_level level = {
			.name = name,
			.known_for = profile_value(section, "known_for"),
			.platform = platform_find(profile_value(section, "platform")),
			.section = section,
		};
		array_each (lower, &levels)
			if (lower->platform == level.platform)
				level.rank++;
		*array_push(&levels) = level;
	}
	return &levels;
}

static bool is_within(const struct cpu_level *lower, const struct cpu_level *level)
{
	return lower->platform == level->platform && lower->rank <= level->rank;
}

/* Pushes the items that a key has for the level, and for each below it. */
static void list_up_to(struct strvec *items, const struct cpu_level *level, const char *key)
{
	array_each (lower, all_levels())
		if (is_within(lower, level))
			profile_list(items, lower->section, key);
}

const struct cpu_level *cpu_level(const struct platform *platform, const char *name)
{
	array_each (level, all_levels())
		if (level->platform == platform && same(level->name, name ? name : platform->cpu))
			return level;
	return NULL;
}

static const struct cpu_level *level_listing(const struct platform *platform, const char *key,
					     const char *word)
{
	array_each (level, all_levels())
		if (level->platform == platform && profile_matches(level->section, key, word))
			return level;
	return NULL;
}

/* `word` is the value in its plain spelling. */
static void refuse(const struct platform *platform, const char *value, const char *word,
		   struct error *err)
{
	auto_clear(strvec) struct strvec known = STRVEC_INIT;
	array_each (level, all_levels())
		if (level->platform == platform)
			strvec_pushf(&known, "%s (%s)", level->name, level->known_for);
	auto_free char *list = strvec_join(&known, ", ");
	const struct cpu_level *host = platform == platform_host() ? cpu_host_level() : NULL;
	const struct cpu_level *nearest = level_listing(platform, "nearest_to", word);
	const struct cpu_level *foreign = NULL;
	array_each (level, all_levels())
		if (same(level->name, word) || profile_matches(level->section, "names", word))
			foreign = level;
	if (foreign)
		fail_usage(
			err,
			"'%s' is a level of %s, and the cell is for %s; change it or take it out.\n"
			"With both platforms, give x86's level in [host] and Arm's in [host "
			"*-aarch64]",
			value, foreign->platform->name, platform->name);
	else if (same(word, "native") || same(word, "host") || same(word, "auto"))
		fail_usage(err,
			   "'%s' would give other outputs on each machine; for this one, write "
			   "'cpu = %s'",
			   value, host ? host->name : platform->cpu);
	else if (nearest)
		fail_usage(err, "'%s' is not a processor level; for that, write 'cpu = %s'", value,
			   nearest->name);
	else if (strchr(word, ','))
		fail_usage(err, "'cpu' takes one level; to build for several, list them in "
				"[matrix] as 'level', and write 'cpu = ${level}'");
	else
		fail_usage(err, "'%s' is not a processor level", value);
	fail_advise(err, "The levels are %s.", list);
}

char *cpu_parse(const struct platform *platform, const char *value, struct error *err)
{
	auto_free char *text = scalar_text(value);
	const char *of_option = text_after(text, "-march=");
	auto_free char *word = text_lowered(of_option ? of_option : text);
	for (char *c = word; *c; c++)
		if (*c == '_')
			*c = '-';
	const struct cpu_level *level = cpu_level(platform, word);
	if (!level)
		level = level_listing(platform, "names", word);
	if (level)
		return xstrdup(level->name);
	refuse(platform, text, word, err);
	return NULL;
}

static bool is_known_to(const struct cpu_level *level, const char *family, const char *version)
{
	const char *first = profile_value(level->section, family);
	return !first || version_compare(version, first) >= 0;
}

char *cpu_options(const struct cpu_level *level, const char *family, const char *version)
{
	/* Where no options spell a level out, a compiler gets the highest one that it knows. */
	const struct cpu_level *known = NULL;
	array_each (lower, all_levels())
		if (is_within(lower, level) && is_known_to(lower, family, version))
			known = lower;
	if (known && (known == level || !profile_value(level->section, "options")))
		return xasprintf("-march=%s", known->name);
	auto_clear(strvec) struct strvec options = STRVEC_INIT;
	strvec_pushf(&options, "-march=%s", level->platform->cpu);
	list_up_to(&options, level, "options");
	return strvec_join(&options, " ");
}

void cpu_need_clear(struct cpu_need *need)
{
	strvec_clear(&need->extras);
}

/* Drops the extras that go without saying at the need's level, and sorts the rest. */
static void settle(struct cpu_need *need)
{
	auto_clear(strvec) struct strvec usual = STRVEC_INIT;
	list_up_to(&usual, need->level, "usual_extras");
	for (size_t i = need->extras.count; i-- > 0;)
		if (strvec_has(&usual, need->extras.items[i]))
			strvec_remove(&need->extras, i);
	strvec_sort(&need->extras);
}

static char *name_of_extra(const char *macro)
{
	const char *of_arm = text_after(macro, "__ARM_FEATURE_");
	if (of_arm)
		return text_lowered(of_arm);
	auto_free char *bare = xstrndup(macro + strlen("__"), strlen(macro) - strlen("____"));
	return text_lowered(bare);
}

void cpu_need_add_macro(struct cpu_need *need, const char *macro)
{
	const struct platform *platform = need->level->platform;
	const struct cpu_level *level = level_listing(platform, "macros", macro);
	if (level) {
		if (level->rank > need->level->rank)
			need->level = level;
	} else if (profile_matches(profile("platforms", platform->name), "cpu_extras", macro)) {
		auto_free char *name = name_of_extra(macro);
		strvec_push_new(&need->extras, name);
	} else {
		return;
	}
	settle(need);
}

void cpu_need_add(struct cpu_need *need, const struct cpu_need *other)
{
	if (other->level->rank > need->level->rank)
		need->level = other->level;
	strvec_each (extra, &other->extras)
		strvec_push_new(&need->extras, extra);
	settle(need);
}

bool cpu_need_exceeds(const struct cpu_need *need, const struct cpu_level *level)
{
	struct cpu_need both = {.level = level};
	cpu_need_add(&both, need);
	bool exceeds = both.level != level || both.extras.count;
	cpu_need_clear(&both);
	return exceeds;
}

static char *extras_text(const struct strvec *extras)
{
	struct strbuf text = STRBUF_INIT;
	for (size_t i = 0; i < extras->count && i < EXTRAS_SHOWN; i++) {
		if (i)
			strbuf_adds(&text, i + 1 == extras->count ? " and " : ", ");
		strbuf_adds(&text, extras->items[i]);
	}
	if (extras->count > EXTRAS_SHOWN)
		strbuf_addf(&text, " and %zu more", extras->count - EXTRAS_SHOWN);
	return strbuf_take(&text);
}

char *cpu_need_text(const struct cpu_need *need)
{
	auto_free char *extras = extras_text(&need->extras);
	return xasprintf("%s (%s)%s%s", need->level->name, need->level->known_for,
			 *extras ? " with " : "", extras);
}

/* The kernel and the compilers put underscores in different places: avx512_vnni, avx512vnni. */
static char *without_underscores(const char *text)
{
	struct strbuf plain = STRBUF_INIT;
	strbuf_adds(&plain, text);
	strbuf_replace(&plain, "_", "");
	return strbuf_take(&plain);
}

/* The features of the first processor, without underscores. Empty if they cannot be read. */
static const struct strvec *host_features(void)
{
	static struct strvec features;
	if (features.count)
		return &features;
	struct error ignored = ERROR_INIT;
	auto_clear(strbuf) struct strbuf cpuinfo = STRBUF_INIT;
	file_read("/proc/cpuinfo", CPUINFO_MAX, &cpuinfo, &ignored);
	const char *start = strstr(cpuinfo.data, "\nflags");
	if (!start)
		start = strstr(cpuinfo.data, "\nFeatures"); /* Arm's name for them. */
	if (start) {
		auto_free char *line = xstrndup(start + 1, strcspn(start + 1, "\n"));
		auto_free char *plain = without_underscores(line);
		strvec_split(&features, strchr(plain, ':'), ": ");
	}
	return &features;
}

static bool host_has(const char *feature)
{
	auto_free char *plain = without_underscores(feature);
	return strvec_has(host_features(), plain);
}

const char *cpu_emulated_as(const struct platform *platform, const char *name)
{
	return profile_value(cpu_level(platform, name)->section, "emulated_as");
}

void cpu_list_features(const struct cpu_level *level, struct strvec *features)
{
	array_each (lower, all_levels())
		if (lower->platform == level->platform && lower->rank <= level->rank)
			profile_list(features, lower->section, "cpuinfo");
}

const struct cpu_level *cpu_host_level(void)
{
	const struct cpu_level *highest = NULL;
	array_each (level, all_levels()) {
		if (level->platform != platform_host() || !host_features()->count)
			continue;
		auto_clear(strvec) struct strvec features = STRVEC_INIT;
		profile_list(&features, level->section, "cpuinfo");
		strvec_each (feature, &features)
			if (!host_has(feature))
				return highest;
		highest = level;
	}
	return highest;
}

char *cpu_host_shortfall(const struct cpu_need *need)
{
	if (!need->level->rank && !need->extras.count)
		return NULL;
	const struct cpu_level *host = cpu_host_level();
	if (!host || host->platform != need->level->platform)
		return NULL;
	if (host->rank < need->level->rank)
		return xasprintf("has only %s", host->name);

	auto_clear(strvec) struct strvec renamed = STRVEC_INIT;
	auto_clear(strvec) struct strvec lacked = STRVEC_INIT;
	profile_list(&renamed, profile("platforms", host->platform->name), "cpu_extras_in_cpuinfo");
	strvec_each (extra, &need->extras) {
		const char *in_cpuinfo = strvec_get(&renamed, extra);
		if (!host_has(in_cpuinfo ? in_cpuinfo : extra))
			strvec_push(&lacked, extra);
	}
	auto_free char *list = extras_text(&lacked);
	return lacked.count ? xasprintf("lacks %s", list) : NULL;
}
