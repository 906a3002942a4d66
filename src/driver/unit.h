// A unit: a source, taken through its front end and expansion for one chip.

#ifndef TESSERA_DRIVER_UNIT_H_
#define TESSERA_DRIVER_UNIT_H_

#include <stdbool.h>

#include "src/base/words.h"
#include "src/ir/passes.h"
#include "src/ir/program.h"
#include "src/pallas/pallas.h"
#include "src/target/chip.h"

typedef enum {
  TES_SOURCE_TES,
  TES_SOURCE_EXPORTED,  // a Pallas program, as a .tsx file holds it
  TES_SOURCE_MOSAIC,    // one Mosaic module, as text in generic form
  TES_SOURCE_PTX,       // with a launch description
} tes_source_kind_t;

// It and all that it points to must outlive its units.
typedef struct {
  const char* path;  // as messages spell it
  const char* name;  // of the program, in reports and in the names of compiled files
  const tes_chip_t* chip;
  int devices;  // 0 if not given; an exported program has its own

  tes_source_kind_t kind;
  // The front end for .tes reads imports itself, and `path` too if this is left empty.
  tes_bytes_t contents;
  // For Mosaic: the text that its author wrote, perhaps in another form. Reports quote and hash it.
  const char* as_written;

  // For PTX. The sources that it names are read too, from its own folder or from `import_roots`.
  const char* launch_path;
  tes_bytes_t launch;

  // For .tes. An exported program has had these applied.
  tes_defines_t defines;
  tes_words_t import_roots;

  tes_watch_t* watch;  // sees the IR between passes; or NULL
} tes_source_t;

// The passes of the chip's back end, in order.
tes_passes_t tes_chip_passes(tes_arena_t* arena, const tes_chip_t* chip);

// A unit serves only the purpose that it was loaded for.
typedef struct {
  tes_diag_t* diag;
  const tes_source_t* source;
  tes_ir_t* ir;
  tes_purpose_t purpose;
  bool only_ships;      // Tessera does not model all of it, so its kernels cannot be run
  size_t first_source;  // of the texts that are registered in `diag`, its own start here
  tes_program_t program;
  tes_refusals_t refusals;
  tes_pallas_extras_t pallas;  // zero unless the program was exported
} tes_unit_t;

// Destroy the unit whatever this returns, and use it only after TES_OK.
tes_status_t tes_unit_load(tes_diag_t* diag, const tes_source_t* source, tes_purpose_t purpose,
                           tes_unit_t* out_unit);

// Loads a unit's source again, to verify it with another `split_choice` of its kernels.
tes_status_t tes_unit_reload(const tes_unit_t* unit, int split_choice, tes_unit_t* out_unit);

void tes_unit_destroy(tes_unit_t* unit);  // accepts a zeroed one

// Refuses a chip that Mosaic modules are not for. A caller may ask before it exports anything.
tes_status_t tes_unit_require_tpu(tes_diag_t* diag, const tes_source_t* source);

// What to warn of if a kernel's buffers are over the default VMEM limit, or NULL.
const char* tes_unit_vmem_warning(const tes_unit_t* unit, tes_kernel_t* kernel);

// Appends the files that ship, and NAME.json, which describes them. Only a GPU needs `ptxas`, which
// is that program's path.
tes_status_t tes_unit_compile(const tes_unit_t* unit, const char* ptxas, tes_files_t* out_files);

// The same, for a build that must name its outputs beforehand. A GPU program that is more than one
// launch gets a NAME.json that lists no files and says why, and placeholders for the others.
tes_status_t tes_unit_compile_or_describe(const tes_unit_t* unit, const char* ptxas,
                                          tes_files_t* out_files);

#endif  // TESSERA_DRIVER_UNIT_H_
