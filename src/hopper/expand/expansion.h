// Expansion for Hopper: the passes that take a kernel from the portable to the explicit level, and
// what they share. They decide which block takes which step, which warpgroup holds which rows, and
// what a producer fetches ahead.
//
// Between make-products and make-roles, two ops stand for a ring of buffers that the producer
// fills:
//
//   %tile = hopper.fetch(array, index...) {box, ring, buffer}   the ring's next tile, once it is in
//   hopper.release() {ring, when}                               gives a stage back
//
// From overlap-products on, hopper.take_turn and hopper.pass_turn enclose what the consumers do one
// after another, round and round.
//
// Invariants
// - The fetches of one ring are adjacent, and share its barriers.
// - Each array has one name: the front end never uses an input that an output aliases. So the uses
//   of an argument are all the accesses to its memory.
// - Inputs and outputs stay as they are. A pass that needs a buffer appends a scratch argument.
// - A kernel that came explicit keeps its own warpgroups and barriers: it is not cut, and gets no
//   producer.
//
// Life cycle: src/hopper/passes.c makes one tes_hopper_expansion_t for each kernel, as its job's
// state. Each pass reads what earlier ones have set there. Its lists live in the context's arena.
//
// Costs: most passes walk the kernel a few times. Planning a pipeline's windows compares each pair
// of the accesses in its body, and each fetch searches the scalars that steer it.

#ifndef TESSERA_HOPPER_EXPAND_EXPANSION_H_
#define TESSERA_HOPPER_EXPAND_EXPANSION_H_

#include "src/hopper/layout/view.h"
#include "src/ir/passes.h"

// The `when` of a hopper.release: which stage it gives back.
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
  tes_ir_t* ir;  // these three are the job's
  const tes_chip_t* chip;
  tes_kernel_t* kernel;
  bool is_explicit;  // the kernel manages its warpgroups and barriers itself
  bool* written;     // for each input and output: whether any op writes it
  int consumers;     // the warpgroups that compute
  int cluster;       // the blocks that share their fetches: 1 or 2
  int64_t grid[3];   // blocks: along x for the steps, along y and z for the parts of a tile
  TES_VEC(tes_hopper_ring_t) rings;
  bool overlaps;          // a loop leaves its last product in flight during the next step
  bool alternates;        // the consumers take turns
  bool steps_keep_apart;  // see steps.c
  bool spreads;           // the steps of its outermost tes.parallel go to different blocks
  bool fills_card;        // the launcher chooses the blocks along x, one for each multiprocessor
  // If verifier controls have changed the kernel: how the one that ships was expanded.
  const struct tes_hopper_expansion_t* shipped;
} tes_hopper_expansion_t;

// --- The passes, in the order in which they run. -------------------------------------------------

// features.c. Takes a front end's kernel, and refuses the types, spaces and ops that a GPU lacks.
// Every reference is then a view of an argument or of a window. Sets `is_explicit`.
tes_pass_function_t tes_hopper_check_features;

// pipelines.c. Leaves loops in place of each tes.pipeline. A window becomes a slice of its array
// that remembers its name and stages or, where the body could tell, a copy in shared memory.
tes_pass_function_t tes_hopper_open_pipelines;

// boxes.c. Takes accesses to views of global arrays. Leaves them as boxes of whole arrays, behind
// checks of their indices, and simplifies. Only shared memory has views then. Sets `written`
// and `steps_keep_apart`.
tes_pass_function_t tes_hopper_make_boxes;

// scope.c. Takes boxes. Leaves hopper.cluster_scope on a kernel whose blocks may hand each other
// global data.
tes_pass_function_t tes_hopper_choose_scope;

// products.c. Leaves a hopper.wgmma and its wait in place of each tes.dot and, in a portable
// kernel, fetches and releases in place of the loads that only feed dots. A wgmma's B may still be
// a tile in registers. Fills `rings`.
tes_pass_function_t tes_hopper_make_products;

// split.c. Takes whole tiles. Leaves a portable kernel with one warpgroup's rows of each: that of a
// consumer if there is a wgmma, and else that of a block. Sets `consumers`, and `grid`
// along y and z.
tes_pass_function_t tes_hopper_split_rows;

// staging.c. Takes each B that is still in registers, and leaves it in a shared buffer of the
// consumer's own.
tes_pass_function_t tes_hopper_stage_operands;

// staging.c. Takes a portable kernel's stores of products. Where TMA can make them and shared
// memory has room, leaves stores to a shared buffer and TMA stores from it.
tes_pass_function_t tes_hopper_stage_results;

// multicast.c. Takes a portable kernel with `cluster 2`. Leaves one index of its tes.parallel
// counting pairs of steps, and `multicast` on the fetches that a pair shares. Sets `cluster`.
tes_pass_function_t tes_hopper_pair_blocks;

// overlap.c. Takes a portable kernel's loops that multiply, compute, and multiply again. Where the
// registers suffice, leaves each step's last product in flight during the next. Sets `overlaps`
// and `alternates`.
tes_pass_function_t tes_hopper_overlap_products;

// tiles.c. Leaves one block's steps in place of each tes.parallel, and hopper.grid on the function.
// Sets `spreads` and `fills_card`.
tes_pass_function_t tes_hopper_assign_tiles;

// roles.c. Takes a portable kernel's fetches and releases. Leaves a producer's role and the
// consumers', which meet at each ring's barriers. The kernel is then explicit.
tes_pass_function_t tes_hopper_make_roles;

// register_changes.c. Leaves a hopper.set_registers first in each role that has `registers`.
tes_pass_function_t tes_hopper_mark_register_changes;

// --- What the passes share. ----------------------------------------------------------------------

// fetch.c: replaces the loads that only feed dots by fetches, and adds their rings and releases.
void tes_hopper_make_fetches(tes_hopper_expansion_t* expansion);

// steering.c: adds to `needed` the ops that decide whether and with which scalars `op` runs. False
// if a producer could not run them ahead of the consumers.
bool tes_hopper_find_steering(tes_hopper_expansion_t* expansion, MlirOperation op,
                              tes_map_t* needed);

// tiles.c: whether the steps of the outermost tes.parallel can go to different blocks.
bool tes_hopper_blocks_are_independent(const tes_hopper_expansion_t* expansion);

// steps.c: whether no step of a tes.parallel can touch what another writes. It takes boxes.
bool tes_hopper_steps_keep_apart(const tes_hopper_expansion_t* expansion);

// roles.c: how many registers each thread of a consumer has.
int tes_hopper_consumer_registers(int consumers, bool overlaps);

// multicast.c: a block's place in its cluster.
MlirValue tes_hopper_build_cluster_rank(tes_builder_t* b, int cluster);

// rings.c: replaces the fetches, releases and turns in a role. `barriers` has two arrays for each
// ring: the one that says a stage is full, and then the one that says it is empty. The array for
// the turns comes last.
void tes_hopper_run_rings(tes_hopper_expansion_t* expansion, MlirOperation role, bool is_producer,
                          const MlirValue* barriers);

// --- Small edits, from edit.c. -------------------------------------------------------------------

// A new shared argument, which reports place at `reason`. `attribute` may be all zero.
MlirValue tes_hopper_add_scratch(tes_hopper_expansion_t* expansion, MlirOperation reason,
                                 const char* name, tes_shape_t shape, tes_attribute_t attribute);
// The kernel's argument that a reference, or operand 0 of an op with a box, is part of.
int tes_hopper_argument_of(MlirValue reference);

// Builders for right after `op`, and for the start of the kernel.
tes_builder_t tes_hopper_after(tes_ir_t* ir, MlirOperation op);
tes_builder_t tes_hopper_at_start(tes_hopper_expansion_t* expansion);

// An integer becomes an i32. A flag is a unit attribute, which is removed if `value` is false.
void tes_hopper_set_int(tes_ir_t* ir, MlirOperation op, const char* name, int64_t value);
void tes_hopper_set_flag(tes_ir_t* ir, MlirOperation op, const char* name, bool value);

// The op of `block` that is `op`, or has it in a region. There must be one.
MlirOperation tes_hopper_ancestor_in(MlirBlock block, MlirOperation op);

bool tes_hopper_has_one_use(MlirValue value);
MlirOperation tes_hopper_first_user(MlirValue value);  // it must have one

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
