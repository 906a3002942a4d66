// The passes that take a kernel from the portable to the explicit level, and what they share.
//
// Between the passes, two ops stand for a ring of buffers that the producer fills:
//
//   %tile = hopper.fetch(array, index...) {box, ring, buffer}   the ring's next tile, once it is in
//   hopper.release() {ring, when}                               gives a stage back
//
// The fetches of one ring are adjacent and share its barriers.

#ifndef TESSERA_HOPPER_EXPAND_EXPANSION_H_
#define TESSERA_HOPPER_EXPAND_EXPANSION_H_

#include "src/hopper/layout/view.h"
#include "src/ir/kernel.h"
#include "src/target/chip.h"

typedef enum {
  TES_HOPPER_RELEASE_NOW,    // the stage just used
  TES_HOPPER_RELEASE_LATE,   // the stage before it: a wgmma is still reading this one
  TES_HOPPER_RELEASE_DRAIN,  // the stage that the last late release held back
} tes_hopper_release_t;

typedef struct {
  const char* name;
  int stages;
  bool is_multicast;  // so both blocks must release a stage before either refills it
} tes_hopper_ring_t;

typedef struct tes_hopper_expansion_t {
  tes_ir_t* ir;
  const tes_chip_t* chip;
  tes_kernel_t* kernel;
  bool is_explicit;  // the kernel manages its warpgroups and barriers itself
  bool* written;     // for each input and output
  int consumers;     // the warpgroups that compute
  int cluster;
  int64_t grid[3];
  TES_VEC(tes_hopper_ring_t) rings;
  bool spreads;  // the steps of its outermost tes.parallel go to different blocks
  // If verifier controls have changed the kernel: how the one that ships was expanded.
  const struct tes_hopper_expansion_t* shipped;
} tes_hopper_expansion_t;

typedef tes_status_t tes_hopper_pass_t(tes_hopper_expansion_t* expansion);

// In the order in which they run.
tes_hopper_pass_t tes_hopper_normalize;       // allocations become arguments; TPU features go
tes_hopper_pass_t tes_hopper_open_pipelines;  // into loops over views or copies
tes_hopper_pass_t tes_hopper_make_boxes;      // of every access to a global array
tes_hopper_pass_t tes_hopper_choose_scope;    // of the barriers between blocks
tes_hopper_pass_t tes_hopper_make_products;   // dots become wgmmas on fetched tiles
tes_hopper_pass_t tes_hopper_split_rows;      // among consumers, or among blocks
tes_hopper_pass_t tes_hopper_stage_operands;  // that were not fetched, through shared memory
tes_hopper_pass_t tes_hopper_stage_results;   // through shared memory and TMA
tes_hopper_pass_t tes_hopper_pair_blocks;     // so that they share fetches
tes_hopper_pass_t tes_hopper_assign_tiles;    // tes.parallel goes to the blocks
tes_hopper_pass_t tes_hopper_make_roles;      // a producer and the consumers
tes_hopper_pass_t tes_hopper_mark_register_changes;

// fetch.c: replaces the loads that only feed dots.
void tes_hopper_make_fetches(tes_hopper_expansion_t* expansion);

// steering.c: adds to `needed` the ops that decide whether and with which scalars `op` runs. False
// if a producer could not run them ahead of the consumers.
bool tes_hopper_find_steering(tes_hopper_expansion_t* expansion, MlirOperation op,
                              tes_map_t* needed);

// tiles.c: whether the steps of the outermost tes.parallel can go to different blocks.
bool tes_hopper_blocks_are_independent(const tes_hopper_expansion_t* expansion);

// multicast.c: a block's place in its cluster.
MlirValue tes_hopper_build_cluster_rank(tes_builder_t* b, int cluster);

// rings.c: replaces the fetches and releases in a role. `barriers` has each ring's full and empty.
void tes_hopper_run_rings(tes_hopper_expansion_t* expansion, MlirOperation role, bool is_producer,
                          const MlirValue* barriers);

// edit.c
// A new shared argument. `attribute` may be all zero.
MlirValue tes_hopper_add_scratch(tes_hopper_expansion_t* expansion, MlirOperation reason,
                                 const char* name, tes_shape_t shape, tes_attribute_t attribute);
// The kernel's argument that a reference, or operand 0 of an op with a box, is part of.
int tes_hopper_argument_of(MlirValue reference);
tes_builder_t tes_hopper_after(tes_ir_t* ir, MlirOperation op);
tes_builder_t tes_hopper_at_start(tes_hopper_expansion_t* expansion);
void tes_hopper_set_int(tes_ir_t* ir, MlirOperation op, const char* name, int64_t value);
void tes_hopper_set_flag(tes_ir_t* ir, MlirOperation op, const char* name, bool value);
bool tes_hopper_has_one_use(MlirValue value);
MlirOperation tes_hopper_first_user(MlirValue value);

// An op without a result that has one integer attribute.
MlirOperation tes_hopper_build_with(tes_builder_t* b, tes_op_kind_t kind, tes_values_t operands,
                                    const char* attribute, int64_t value);
MlirValue tes_hopper_build_block_id(tes_builder_t* b, int axis);
MlirValue tes_hopper_build_warpgroup_id(tes_builder_t* b);
// `size` elements of one dimension, and all of the others.
MlirValue tes_hopper_build_slice(tes_builder_t* b, MlirValue reference, int dim, MlirValue offset,
                                 int64_t size);
// Element `index` of the first dimension, which is dropped.
MlirValue tes_hopper_build_index(tes_builder_t* b, MlirValue reference, MlirValue index);
MlirValue tes_hopper_build_offset(tes_builder_t* b, const tes_hopper_offset_t* offset);
// An op on the box of a global array; `middle` goes between the array and the indices.
MlirOperation tes_hopper_build_box(tes_builder_t* b, tes_op_kind_t kind,
                                   const tes_hopper_view_t* box, tes_values_t middle,
                                   tes_types_t results);

#endif  // TESSERA_HOPPER_EXPAND_EXPANSION_H_
