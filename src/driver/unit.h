// A source file, taken through its front end and expansion for one chip.

#ifndef TESSERA_DRIVER_UNIT_H_
#define TESSERA_DRIVER_UNIT_H_

#include <stdbool.h>

#include "src/base/words.h"
#include "src/ir/context.h"
#include "src/ir/program.h"
#include "src/pallas/pallas.h"
#include "src/target/chip.h"

typedef struct {
  const char* path;  // .tes, .py, .mlir or .tsx
  const char* name;  // of the outputs
  const tes_chip_t* chip;
  int devices;  // 0 if not given
  tes_defines_t defines;
  tes_words_t import_roots;
} tes_source_t;

typedef enum {
  TES_LOAD_TO_SHIP,  // a Pallas kernel ships even if Tessera does not model it
  TES_LOAD_TO_RUN,
  TES_LOAD_TO_VERIFY,  // with the controls in effect
} tes_purpose_t;

typedef struct {
  tes_diag_t* diag;
  const tes_source_t* source;
  tes_ir_t* ir;
  tes_purpose_t purpose;
  size_t first_source;  // of those that are registered in `diag`, its own start here
  tes_program_t program;
  tes_pallas_extras_t pallas;  // zero unless the program was exported
  tes_bytes_t imported;        // what a Pallas or Mosaic program was read from
} tes_unit_t;

// Destroy the unit whatever this returns.
tes_status_t tes_unit_load(tes_diag_t* diag, const tes_source_t* source, tes_purpose_t purpose,
                           tes_unit_t* out_unit);
// Reads an imported program again, to verify it with another `split_choice` of its kernels.
tes_status_t tes_unit_reload(const tes_unit_t* unit, int split_choice, tes_unit_t* out_unit);
void tes_unit_destroy(tes_unit_t* unit);

// What to warn of if a kernel's buffers are over the default VMEM limit, or NULL.
const char* tes_unit_vmem_warning(const tes_unit_t* unit, tes_kernel_t* kernel);

// The exported program of a Python or StableHLO source.
tes_status_t tes_source_export(tes_diag_t* diag, const tes_source_t* source,
                               tes_bytes_t* out_exported);

// The files that ship, and NAME.json, which describes them.
tes_status_t tes_unit_compile(const tes_unit_t* unit, tes_files_t* out_files);

// An array for each input, read from `paths`. Where there are none, or one is empty, it is the
// input's example argument, or else a bare shape.
tes_status_t tes_unit_read_inputs(const tes_unit_t* unit, tes_words_t paths,
                                  tes_array_t** out_inputs);

#endif  // TESSERA_DRIVER_UNIT_H_
