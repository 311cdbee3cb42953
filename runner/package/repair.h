/*
 * What runner/python/repair.py is told, as a JSON object:
 *   platform, local_version   the tag to meet; what to add to the version, or null
 *   linux_tag                 the tag of a wheel that has not been repaired
 *   elf_machine               e_machine of the platform's binaries
 *   left_out                  a glob on libraries not to bundle -> their folders in site-packages
 *   groups                    of profiles/python.ini: "libraries", "opens", "nvidia", and whether
 *                             `bundle` has it "named"
 *   toolkit                   the folders of its libraries
 *   glibc                     the folder of the pinned glibc's libraries
 *   layers, owners_file       name -> folder; the file with each library's package in a layer
 *   build_folders             all that the steps can write
 *   sources                   the folders of the project's source, and of those that it fetches
 *   python, python_version    of the recipe
 *   stable_abi                "also", "never" and "since", of profiles/python.ini
 *   removes_box_paths         false for a manifest from before that; see outputs/relocate.h
 *   name, requires            the recipe's name for the wheel, or null; its requirements to add
 *   sdist_dir, recipe         where the backend's sdist is, or null; the recipe's path in it
 *   providers                 the wheels to require if their "libraries" are loaded, or none. Each
 *                             has its "name", whether it "has_toolkits_version" and
 *                             "comes_with_torch", and the symbols that are "new_in" each release
 *   cuda                      the toolkit's minor version
 *   oldest_cuda, in_no_wheel, fixed_bounds   of profiles/wheel-versions.ini
 *   out, answer_file          where to put the wheel; where to write, as JSON, the members of the
 *                             manifest that wheel_record_name() sets
 */
#pragma once

#include "step/step_runner.h"

/* In the box's /tmp. */
#define REPAIR_ANSWER_FILE ".cudabox-wheel"
#define REPAIR_SDIST_DIR ".cudabox-sdist"

/* `recipe` is its path in the source, or "". */
char *repair_settings(const struct step_call *call, const char *recipe);
/* The manylinux tag of the cell's glibc. */
char *repair_manylinux_tag(const struct cell *cell);
