// --counterexample DIR: the inputs with which a finding was found, as a folder that --in takes.

#ifndef TESSERA_CLI_COUNTEREXAMPLE_H_
#define TESSERA_CLI_COUNTEREXAMPLE_H_

#include "src/cli/input_files.h"

// Removes the files that an earlier run saved in `directory`, which may be NULL. Refuses, and
// removes none, if one of them is among this run's `inputs`.
tes_status_t tes_counterexample_discard(tes_diag_t* diag, const char* directory,
                                        tes_cli_path_sets_t inputs);

// Writes in0.npy, in1.npy and so on, all or none, and adds a note of the flags that replay them.
// Those begin with `other_flags`, which is empty or ends in a space.
tes_status_t tes_counterexample_save(tes_diag_t* diag, const char* directory, tes_arrays_t inputs,
                                     const char* other_flags);

// `word`, in quotes if a shell needs them.
const char* tes_shell_word(tes_arena_t* arena, const char* word);

#endif  // TESSERA_CLI_COUNTEREXAMPLE_H_
