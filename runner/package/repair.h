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
 *   out, name_file            where to put the wheel, and where to write its name
 */
#pragma once

#include "step/step_runner.h"

/* In the box's /tmp. */
#define REPAIR_NAME_FILE ".cudabox-wheel"

char *repair_settings(const struct step_call *call);
/* The manylinux tag of the cell's glibc. */
char *repair_manylinux_tag(const struct cell *cell);
