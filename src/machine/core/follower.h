// The follower gives each element of every register and buffer a stamp (terms.h), and so tells the
// verifier what each write holds (src/trace/contents.h).
//
// It goes by the trace's events. Whatever an event writes gets fresh stamps, unless the
// instruction has said through the calls below where its elements came from. So an op that the
// follower does not know makes writes unequal, and never equal.
//
// It takes time for each element that is loaded, stored or copied, and 8 bytes for each element of
// a buffer that a kernel writes. Past the budgets of its contents it refuses, and ends the run.

#ifndef TESSERA_MACHINE_CORE_FOLLOWER_H_
#define TESSERA_MACHINE_CORE_FOLLOWER_H_

#include "src/machine/core/view.h"

typedef struct tes_follower_t tes_follower_t;

static inline bool tes_mode_follows_stamps(tes_machine_mode_t mode) {
  return mode == TES_MACHINE_FOLLOW_STAMPS || mode == TES_MACHINE_FOLLOW_VALUES;
}

// NULL in the other modes. It lives in the machine's arena, but for the stamps of buffers.
tes_follower_t* tes_follower_create(tes_machine_t* machine);
void tes_follower_destroy(tes_follower_t* follower);  // accepts NULL

// The `run` of every instruction in a plan for these modes. It calls the instruction's own.
tes_progress_t tes_follower_run(tes_core_t* core, const tes_instr_t* in);

// The running instruction loads its result from a view; stores `values`, which may be a part of one
// of its operands; or copies a view. Each does nothing if there is no follower.
void tes_follower_load(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view);
void tes_follower_store(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                        const tes_word_t* values);
void tes_follower_copy(tes_core_t* core, const tes_view_t* source, const tes_view_t* target);

// Some lanes of a tile, in rising order, each with an element of its own in one view.
typedef struct {
  const tes_view_t* view;
  const int* lanes;
  const int64_t* places;  // as the view's offset
  int count;
} tes_lane_elements_t;

// The running instruction loads these lanes of its result. It may call this again for higher ones.
// A lane that it never loads is equal to nothing.
void tes_follower_load_lanes(tes_core_t* core, const tes_instr_t* in, tes_lane_elements_t elements);

// It adds these lanes of `tile` to their elements, from the lowest up, and writes nothing else.
void tes_follower_add_lanes(tes_core_t* core, const tes_operand_t* tile,
                            tes_lane_elements_t elements);

// For an instruction whose writes may overlap: follows the events so far, with the moves since the
// last call, so that each write is known by what it holds itself.
void tes_follower_end_write(tes_core_t* core);

// The host has just read all of `source` and written it to `target`, and so rounded nothing.
void tes_follower_host_copy(tes_machine_t* machine, const tes_memory_t* target,
                            const tes_memory_t* source);

// For accesses whose events come late (join.h). The first follows a store as it runs. The second
// passes over the event that was just added for it, whose write is then equal to no other.
void tes_follower_hold_store(tes_follower_t* follower, const tes_event_t* store);
void tes_follower_pass_held(tes_follower_t* follower);

#endif  // TESSERA_MACHINE_CORE_FOLLOWER_H_
