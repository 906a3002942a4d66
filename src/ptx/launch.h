// The front end for PTX that another compiler made: its text and a launch description become one
// step of a program. docs/ptx.md is the manual, and defines the description.
//
//   launch.c         reads the PTX, and holds the description against its entry
//   description.c    the sizes, the arrays and the names of shared memory
//   parameters.c     the entry's parameters: from the description, and for the emulator
//   compiled.c       the older form of description, which `compile` writes for a .tes kernel
//   program.c        a step, and a program of that one step
//   packing.h        an array as it lies on the device
//   fields.h         checked access to JSON
//
// Invariants
// - Nothing is trusted. A description that is wrong is TES_INVALID, with the path of the field.
// - A launch is in the launcher's own terms, so the emulator and a card get the same parameters.
// - A launch lives in the diagnostics' arena, and never changes.
//
// Costs: one pass over the PTX for each different text, however many launches share it.

#ifndef TESSERA_PTX_LAUNCH_H_
#define TESSERA_PTX_LAUNCH_H_

#include <jansson.h>

#include "src/emulator/tracing/tracing.h"
#include "src/ir/program.h"
#include "tessera_runtime.h"

// As cudaMalloc gives. A proof covers no other addresses, so the launcher refuses them.
enum { TES_PTX_ARRAY_ALIGNMENT = 256 };

typedef struct {
  const char* name;
  tes_shape_t shape;
  int operand;  // of the step; -1 if its use is `out`
  int result;   // of the step; -1 if its use is `in`
} tes_ptx_array_t;

typedef struct tes_ptx_launch_t {
  const char* text;         // the PTX as it was given, which is what ships
  const char* description;  // its JSON, laid out in one way
  const char* hash;         // of both

  TES_VEC(tes_ptx_array_t) arrays;
  int operand_count;
  int result_count;
  TES_VEC(tes_emu_shared_name_t) shared_names;
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t cluster[3];
  uint32_t shared_bytes;

  // NULL if the launch is not modelled. It then has no `params` either.
  const tes_ptx_kernel_t* entry;
  tessera_param_block_t params;
} tes_ptx_launch_t;

// The PTX that has been read so far. A zeroed one is empty.
typedef struct {
  tes_map_t by_hash;
} tes_ptx_modules_t;

typedef struct {
  const char* name;  // of the PTX, in messages
  tes_bytes_t text;
  const char* description_path;  // in messages
  const json_t* description;
  // If there are any, the sources that the PTX names are read, for reports to quote. A relative
  // name is looked for in each of these folders.
  tes_words_t source_roots;
} tes_ptx_source_t;

// After TES_INCONCLUSIVE the errors say what is not modelled, and the launch still has its arrays.
tes_status_t tes_ptx_launch_read(tes_diag_t* diag, const tes_ptx_source_t* source,
                                 tes_ptx_modules_t* modules, tes_ptx_launch_t** out_launch);

// Makes `step`, whose place is set, that launch. Its operands and results are the caller's to fill.
void tes_ptx_launch_make_step(tes_arena_t* arena, const tes_ptx_launch_t* launch, const char* name,
                              tes_step_t* step);

// A program of one launch, whose inputs are the `in` and `inout` arrays, and whose outputs are the
// `out` and `inout` ones. It is whole after TES_INCONCLUSIVE too.
tes_status_t tes_ptx_read_program(tes_diag_t* diag, const tes_ptx_source_t* source,
                                  tes_program_t* out_program);

// What the emulator takes, but for the heap and the options. `addresses` has one for each array.
tes_status_t tes_ptx_launch_bind(tes_diag_t* diag, const tes_ptx_launch_t* launch,
                                 const uint64_t* addresses, tes_emu_launch_t* out_launch);

// What tessera_load takes, but for the cubin. Its buffers are the arrays.
tessera_kernel_t tes_ptx_launch_describe(tes_arena_t* arena, const tes_ptx_launch_t* launch);

#endif  // TESSERA_PTX_LAUNCH_H_
