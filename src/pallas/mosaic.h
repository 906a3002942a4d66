// The steps from a Mosaic module to a tes_kernel_t, in their order.

#ifndef TESSERA_PALLAS_MOSAIC_H_
#define TESSERA_PALLAS_MOSAIC_H_

#include <jansson.h>

#include "src/ir/builder.h"
#include "src/ir/kernel.h"
#include "src/target/chip.h"

#define TES_BYTECODE_MAGIC "ML\xefR"

// How the parameters of a module's kernel function are laid out: an index for each dimension of
// the grid, scalar prefetch, the windowed operands, scratch.
// A module for several kinds of core has such a function for each.
typedef struct tes_mosaic_t {
  MlirModule module;
  MlirOperation function;
  struct tes_mosaic_t* next_part;
  tes_core_kind_t core_kind;
  const tes_core_kind_t* owners;  // by operand, then scratch: the kind of core whose memory it is
  int grid_rank;
  int64_t extents[TES_MAX_RANK];  // may be TES_DYNAMIC
  int dynamic_extents;            // each is one more operand of the launch, before all others
  int prefetch_count;
  int operand_count;  // with the prefetched ones
  int scratch_count;
  const char* grid_variables[TES_MAX_RANK];  // the user's name for each index, or NULL
} tes_mosaic_t;

// Parses a module's text, drops the `stable_mosaic.` prefixes, and verifies it. `loc` is its
// launch.
tes_status_t tes_mosaic_parse(tes_ir_t* ir, tes_loc_t loc, tes_bytes_t source,
                              tes_mosaic_t* out_mosaic);

// Parts of parsing: whether a serialised module has a version that is known, and the rewriting of
// ops that some versions spell differently.
tes_status_t tes_mosaic_check_version(tes_ir_t* ir, tes_loc_t loc, MlirOperation module);
tes_status_t tes_mosaic_respell(tes_ir_t* ir, const tes_mosaic_t* mosaic);

// Part of parsing: finds the kernel functions, and which kind of core runs each and owns each of
// its operands. The types that said so become plain.
tes_status_t tes_mosaic_find_parts(tes_ir_t* ir, tes_loc_t loc, tes_mosaic_t* mosaic);

// Part of parsing: whether an op has the operands and results that its name calls for.
tes_status_t tes_mosaic_check_form(tes_ir_t* ir, MlirOperation op);

MlirValue tes_mosaic_operand(const tes_mosaic_t* mosaic, int operand);  // then scratch

// The function from grid indices to an operand's block indices; null if it has no window.
MlirOperation tes_mosaic_index_map(const tes_mosaic_t* mosaic, int operand);
MlirAttribute tes_mosaic_window(const tes_mosaic_t* mosaic, int operand);

// For each operand, how the kernel writes it.
enum { TES_WRITTEN_BY_STORE = 1, TES_WRITTEN_BY_DMA = 2 };
const uint8_t* tes_mosaic_writes(tes_ir_t* ir, const tes_mosaic_t* mosaic);

// Replaces the markers that the Python controls leave with tes.control and tes.pretend.
tes_status_t tes_mosaic_resolve_controls(tes_ir_t* ir, const tes_mosaic_t* mosaic);

// Has what the index maps print printed at the start of the body, and so once for each step.
void tes_mosaic_move_prints(tes_ir_t* ir, const tes_mosaic_t* mosaic);

// Names the kernel's arguments and scoped allocations after the signatures that fit them, and
// says where each was declared. A kernel whose `loc` has no line gets that of its definition.
void tes_mosaic_name(tes_ir_t* ir, tes_mosaic_t* mosaic, const json_t* signatures,
                     tes_kernel_t* kernel);

// Sets what a custom call's backend_config decides. An unknown key is inconclusive.
tes_status_t tes_mosaic_configure(tes_diag_t* diag, json_t* config, tes_kernel_t* kernel);

// Moves the body into a function of the kernel's own, inside a tes.pipeline if there is a grid.
// The kernel comes with its arguments named, and with the shapes of the launch's arrays.
tes_status_t tes_mosaic_build_kernel(tes_ir_t* ir, const tes_chip_t* chip,
                                     const tes_mosaic_t* mosaic, tes_kernel_t* kernel);

// The same for every part of the module. The others are made like `kernel`, and follow it.
tes_status_t tes_mosaic_build_launch(tes_ir_t* ir, const tes_chip_t* chip,
                                     const tes_mosaic_t* mosaic, tes_kernel_t* kernel);

#endif  // TESSERA_PALLAS_MOSAIC_H_
