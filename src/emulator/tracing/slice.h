// Which instructions the tracer computes: the backward slice from control.
//
// The slice follows registers, and is sensitive to the flow of control. It stops at loads. What
// reaches control through memory shows only as the launch runs: the tracer then *wishes* for the
// stores, slices again and starts afresh. Wishes only grow, so that ends.

#ifndef TESSERA_EMULATOR_TRACING_SLICE_H_
#define TESSERA_EMULATOR_TRACING_SLICE_H_

#include "src/emulator/tracing/graph.h"

enum {
  TES_EMU_WISH_VALUE = 1,     // for what it writes to memory
  TES_EMU_WISH_STEERING = 2,  // for its steering operands, as it has met a flaw
  TES_EMU_WISH_STAMP = 4,     // for a stamp of what it stores, as two warps store to one place
};

// What a register may depend on. The later include the earlier.
typedef enum {
  TES_EMU_FROM_LAUNCH,
  TES_EMU_FROM_INTEGER_DATA,
  TES_EMU_FROM_FLOAT_DATA,
} tes_emu_origin_t;

typedef struct {
  tes_emu_nature_t nature;
  unsigned wishes;

  bool is_dead;  // a load whose registers no instruction reads, as a swap's old value often is
  bool is_computed;
  bool is_guard_computed;
  bool is_steered;  // its steering operands are computed
  // In place of its result, a register gets a hash of how that was made. Equal stamps stand for
  // equal values, and a value that is computed is its own stamp.
  bool is_stamped;
  // The instructions from this one up to that are arithmetic that is neither computed nor stamped,
  // in one block.
  uint32_t idle_end;
} tes_emu_plan_t;

typedef struct {
  const tes_ptx_kernel_t* kernel;
  tes_emu_graph_t graph;
  tes_emu_plan_t* plans;  // by instruction
  uint8_t* origins;       // by slot
} tes_emu_slice_t;

// False if that would take more than `max_bytes`.
bool tes_emu_slice_create(tes_arena_t* arena, const tes_ptx_kernel_t* kernel, int64_t max_bytes,
                          tes_emu_slice_t* out_slice);

// Brings the plans up to their wishes.
void tes_emu_slice_update(tes_emu_slice_t* slice);

// The most that those of an instruction's operands depend on.
tes_emu_origin_t tes_emu_slice_origin(const tes_emu_slice_t* slice, uint32_t index,
                                      unsigned operands);

// Whether a load gives what the schedule decides, or may: an atomic's result, or a flag's value.
bool tes_emu_reads_in_turn(const tes_ptx_instruction_t* instruction, tes_emu_duty_t role);

#endif  // TESSERA_EMULATOR_TRACING_SLICE_H_
