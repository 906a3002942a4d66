// The machine's side of the table of ops. Each TES_OP row has one TES_OPCODE, in the file of its
// kind and beside its function. A row without one, or one without a row, does not build.

#ifndef TESSERA_MACHINE_OPS_OPS_H_
#define TESSERA_MACHINE_OPS_OPS_H_

#include "src/machine/core/view.h"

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

// Parts of shared ops, with which a chip makes ops of its own.

// Reports a store through a view that is annotated no_store.
tes_progress_t tes_access_check_store(tes_core_t* core, const tes_instr_t* in,
                                      const tes_view_t* view);

// Runs an op's one region on the cores whose index has its bit in `cores`.
tes_status_t tes_decode_on_cores(tes_decoder_t* d, int64_t cores);

// Runs an op's one region as a scope, which ends the allocations in it.
tes_status_t tes_decode_scope(tes_decoder_t* d);

// An op that gives a view of a whole new root: of the current scope, or under this name and scope.
tes_progress_t tes_run_root(tes_core_t* core, const tes_instr_t* in);
tes_status_t tes_decode_allocation(tes_decoder_t* d, tes_instr_t* in);
tes_status_t tes_decode_result_as_root(tes_decoder_t* d, tes_instr_t* in, const char* name,
                                       int scope);

tes_progress_t tes_run_core_index(tes_core_t* core, const tes_instr_t* in);

#endif  // TESSERA_MACHINE_OPS_OPS_H_
