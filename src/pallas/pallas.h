// The Pallas front end. JAX turns a Python file into an exported program (export.c, with the
// package in src/python), and C reads that into a tes_program_t. docs/pallas.md is its manual.
//
//   container.h  the file: a JSON header and blobs
//   reader.h     its steps, values and ports
//   mosaic.h     one kernel's Mosaic module, and its grid as a tes.pipeline
//
// Invariants
// - What ships is Pallas's own StableHLO, untouched. The kernels that are read here are for
// checking
//   and simulating alone.
// - A file is not trusted: damage is an error. A key, attribute, type or version that is well
// formed
//   and not known is inconclusive, since it could change what the chip does.
// - Every format that a release has written opens.
//
// Costs: exporting starts Python and imports JAX, which takes seconds. Reading needs no Python, and
// takes time in proportion to the file.

#ifndef TESSERA_PALLAS_PALLAS_H_
#define TESSERA_PALLAS_PALLAS_H_

#include "src/base/file.h"
#include "src/ir/context.h"
#include "src/ir/program.h"
#include "src/target/chip.h"

// What a program is read for.
typedef enum {
  TES_LOAD_TO_SHIP,  // a Pallas kernel ships even if Tessera does not model it
  TES_LOAD_TO_RUN,
  // With the verifier's controls, such as `assume`, in effect. A kernel that is not modelled is no
  // failure: it is among the unit's `refusals`, and not among its program's `kernels`.
  TES_LOAD_TO_VERIFY,
} tes_purpose_t;

typedef struct {
  const char* path;  // a Python file that defines build(), or an .mlir file
  const tes_chip_t* chip;
  int devices;
  tes_defines_t defines;
  const char* const* import_roots;
  size_t import_root_count;
  const char* python;
  bool is_kept;  // as a file, whose names of sources then do not depend on the working folder

  // For a function whose launches are recorded as it runs, as Triton's are.
  tes_purpose_t purpose;
  tes_words_t inputs;     // .npy files in place of its example arguments; an empty name keeps one
  const char* command;    // this program, by which it simulates each launch
  tes_words_t run_flags;  // for that
} tes_pallas_options_t;

// Runs Python. Its traceback, if it fails, is in the error.
tes_status_t tes_pallas_export(tes_diag_t* diag, const tes_pallas_options_t* options,
                               tes_bytes_t* out_exported);

// A buffer or semaphore that has the user's name in reports. A waiver may also use the raw name
// that JAX or the exporter gave it, such as "array18". All things of one name have the same raw
// name.
typedef struct {
  const char* name;
  const char* raw_name;
} tes_pallas_name_t;

// A kernel that cannot be checked, and the first thing in it that is not modelled.
typedef struct {
  const tes_kernel_t* kernel;
  tes_loc_t loc;
  const char* text;
} tes_refusal_t;

typedef TES_VEC(tes_refusal_t) tes_refusals_t;

// From the first error after `first` messages. One without a line is put at the kernel.
tes_refusal_t tes_refusal_since(const tes_diag_t* diag, size_t first, const tes_kernel_t* kernel);

// What an exported program holds besides its steps.
typedef struct {
  const char* jax_version;
  tes_bytes_t stablehlo;  // Pallas's own text, which is what ships
  tes_text_t mosaic;      // its kernels, readable
  bool lacks_barriers;  // that text has optimization barriers, which format 1 left out of the steps
  // Its launches were noted while Python ran. Its inputs are what they were given, and not the
  // function's arguments.
  bool is_recorded;
  TES_VEC(tes_pallas_name_t) names;
  tes_refusals_t refusals;
} tes_pallas_extras_t;

// The program points into `exported`. With TES_INCONCLUSIVE the kernels in `refusals` could not be
// imported, and the rest is good. Such a kernel has its steps, and what the launch says of it, but
// no function and no scratch, and is not among the program's `kernels`.
tes_status_t tes_pallas_read(tes_ir_t* ir, const char* path, tes_bytes_t exported,
                             const tes_chip_t* chip, tes_purpose_t purpose,
                             tes_program_t* out_program, tes_pallas_extras_t* out_extras);

// The name and the SHA-256 of each source of a program that has been read. The first release's
// exports list none.
tes_defines_t tes_pallas_source_hashes(tes_diag_t* diag, tes_bytes_t exported);

// Whether a Mosaic module is bytecode or in the TPU dialect's syntax, which only jaxlib parses.
// Exporting such a file gives the module in generic form.
bool tes_pallas_needs_jaxlib(tes_bytes_t text);

// A program of one launch of a Mosaic module, in generic form. Tessera may compile it, with one
// split of its grid, but so may the TPU compiler, so the verifier gets every split.
tes_status_t tes_pallas_read_mosaic(tes_ir_t* ir, const char* path, tes_bytes_t source,
                                    const tes_chip_t* chip, int devices, bool for_verifier,
                                    tes_program_t* out_program);

// The source of a script that evaluates host segments; it describes its own protocol.
const char* tes_pallas_worker_script(void);

// What Python needs in its environment to see `devices` CPU devices and nothing else.
const char* const* tes_pallas_environment(tes_arena_t* arena, int devices);

#endif  // TESSERA_PALLAS_PALLAS_H_
