// The machine's side of the table of ops. Each TES_OP row has one TES_OPCODE, in the file of its
// kind and beside its function. A row without one, or one without a row, does not build.

#ifndef TESSERA_MACHINE_OPS_OPS_H_
#define TESSERA_MACHINE_OPS_OPS_H_

#include "src/machine/view.h"

#define TES_OP(op, ...) extern const tes_opcode_t tes_opcode_##op;
#define TES_COMPILER_OP(...)
#include "src/ir/op_rows.inc"

// The rest of the arguments are fields of tes_opcode_t.
#define TES_OPCODE(op, ...) const tes_opcode_t tes_opcode_##op = {.kind = TES_OP_##op, __VA_ARGS__}

// Instructions that no op of the IR stands for.
extern const tes_opcode_t tes_opcode_jump;  // kept if its guard is
extern const tes_opcode_t tes_opcode_move;  // hands a value to a loop or out of a branch
extern const tes_opcode_t tes_opcode_copy;  // the same, as a use of the value
extern const tes_opcode_t tes_opcode_return;

// Whether `store` is a store, with no mask, to just the elements that `load` reads.
bool tes_access_stores_back(const tes_instr_t* load, const tes_instr_t* store);

// What a blocked core waits for: "waits for 4096 bytes on recv[1], which has 0".
const char* tes_sync_describe_wait(tes_core_t* core);
const char* tes_hopper_describe_wait(tes_core_t* core);

// Makes a core a warpgroup of the block with this number.
void tes_hopper_start_block(tes_core_t* core, int64_t block);

// The blocks that an instruction acts on, by their first warpgroups: its own, or all of the
// cluster.
typedef struct {
  const tes_core_t* next;
  const tes_core_t* end;
  int step;
} tes_blocks_t;

tes_blocks_t tes_hopper_targets(const tes_core_t* core, const tes_instr_t* in);

// Counts arrivals and delivered bytes, or expected ones if negative, and ends the phase if it is
// due.
void tes_hopper_update_barrier(tes_core_t* core, const tes_view_t* barrier, int arrivals,
                               int64_t bytes);

// Called before each instruction, to catch those that touch the registers of a wgmma in flight.
tes_progress_t tes_hopper_watch(tes_core_t* core, const tes_instr_t* in);

#endif  // TESSERA_MACHINE_OPS_OPS_H_
