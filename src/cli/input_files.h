// From .npy files to a program's inputs. A file does not always say its type, so the program must
// be loaded first. The arrays live in the diagnostics' arena, and a large one is mapped, not read.

#ifndef TESSERA_CLI_INPUT_FILES_H_
#define TESSERA_CLI_INPUT_FILES_H_

#include "src/driver/prove.h"

// The paths of a folder's files that are called in0.npy, in1.npy and so on, in no order.
tes_status_t tes_cli_list_input_files(tes_diag_t* diag, const char* directory,
                                      tes_words_t* out_paths);

// Puts those files, in the order of their numbers, in the place of each folder among `paths`.
tes_status_t tes_cli_expand_input_folders(tes_diag_t* diag, tes_words_t* paths);

// `paths` has a file for each input, or none at all. An empty path leaves its input out.
tes_status_t tes_cli_read_inputs(const tes_unit_t* unit, tes_words_t paths,
                                 tes_arrays_t* out_inputs);

typedef TES_VEC(tes_words_t) tes_cli_path_sets_t;

// The same for several sets, each of which is named after its files.
tes_status_t tes_cli_read_input_sets(const tes_unit_t* unit, tes_cli_path_sets_t paths,
                                     tes_input_sets_t* out_sets);

#endif  // TESSERA_CLI_INPUT_FILES_H_
