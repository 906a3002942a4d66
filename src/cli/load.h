// From a source file to a unit. The file's name says what it is. Python, StableHLO and the forms of
// Mosaic that only jaxlib parses go through JAX first, in a child process.

#ifndef TESSERA_CLI_LOAD_H_
#define TESSERA_CLI_LOAD_H_

#include "src/driver/unit.h"

// Reads the file at `source->path`, fills in the source's kind and contents, and loads it. Destroy
// the unit whatever this returns.
tes_status_t tes_cli_load(tes_diag_t* diag, tes_source_t* source, tes_purpose_t purpose,
                          tes_unit_t* out_unit);

// The same for `run` and `verify`. If the file's launches are recorded as its Python runs, that is
// done on `inputs`, which are then emptied. `run_flags` go to the `run` of each launch.
tes_status_t tes_cli_load_with_inputs(tes_diag_t* diag, tes_source_t* source, tes_purpose_t purpose,
                                      tes_words_t* inputs, tes_words_t run_flags,
                                      tes_unit_t* out_unit);

// What a .tsx file of a Python source holds.
tes_status_t tes_cli_export_to_keep(tes_diag_t* diag, const tes_source_t* source,
                                    tes_bytes_t* out_exported);

#endif  // TESSERA_CLI_LOAD_H_
