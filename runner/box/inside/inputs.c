#include "inputs.h"

#include <string.h>

#define CXX_ENDINGS ".cpp .cc .cxx .c++ .C .CPP .cp .hpp .hh .hxx .cu"
#define LINKED_ENDINGS ".o .obj .lo .a .so"

/* `language` is the value of the last -x before the file. */
static void note_input(struct inputs *inputs, const char *file, const char *language,
		       bool is_cxx_driver)
{
	bool goes_by_ending = listed(language, "none");
	bool has_c_ending = has_ending(file, ".c .h");
	if (goes_by_ending && (has_ending(file, LINKED_ENDINGS) || strstr(file, ".so.")))
		inputs->has_objects = true;
	else if (listed(language, "c++ c++-header cuda") ||
		 (goes_by_ending &&
		  (has_ending(file, CXX_ENDINGS) || (has_c_ending && is_cxx_driver))))
		inputs->has_cxx = true;
	else if (listed(language, "c c-header") || (goes_by_ending && has_c_ending))
		inputs->has_c = true;
	else if (!goes_by_ending || has_ending(file, ".s .S .sx .i .ii .f* .F*"))
		inputs->has_other_source = true;
	if (!inputs->first_source && (inputs->has_c || inputs->has_cxx || inputs->has_other_source))
		inputs->first_source = file;
	if (strstr(file, ".cudafe1."))
		inputs->is_from_nvcc = true;
}

struct inputs inputs_of(const struct command *command, bool is_cxx_driver)
{
	struct inputs inputs = {0};
	const char *language = "none";
	for (char **word = command->flat.items; word && *word; word++) {
		if (listed(*word, command->takes_value) && word[1]) {
			if (listed(*word, "-x"))
				language = word[1];
			word++;
		} else if (listed(*word, "-x*")) {
			language = *word + strlen("-x");
		} else if (**word != '-' || listed(*word, "-")) {
			note_input(&inputs, *word, language, is_cxx_driver);
		}
	}
	return inputs;
}
