// The promise of a parallel loop: no iteration depends on the effects of another, so the compiler
// may interleave and reorder them.
//
// The machine runs the iterations in order. Meanwhile a core keeps a log of its events, and checks
// the log as each run of the loop ends. Only a machine that has a trace does so.
//
// RULES
//
// - Two iterations race if they touch the same bit and one of them writes it. A DMA's source and
//   target count for the iteration that starts it.
// - Two accesses that both add do not race.
// - A load does not race with a later iteration's write that needs its result; see carries.h.
// - The verifier takes a lane's events in order, so no iteration may lean on another's
//   synchronisation. One that waits only for DMAs of its own does not. Any other wait, signal or
//   barrier is inconclusive, unless the loop does nothing but wait or nothing but signal.
//
// COSTS
//
// A check sorts the contiguous spans that the run's accesses touch, whatever their lengths. An
// access is checked once for each parallel loop around it.

#ifndef TESSERA_MACHINE_CORE_PARALLEL_H_
#define TESSERA_MACHINE_CORE_PARALLEL_H_

#include "src/machine/core/record.h"

// A bound on the bytes that an entry of the log takes, with what its growth leaves behind.
#define TES_PARALLEL_ENTRY_COST 320

// `test` is the loop's. Each run of a loop begins any number of iterations, and then ends.
void tes_parallel_begin_iteration(tes_core_t* core, const tes_instr_t* test);
void tes_parallel_end(tes_core_t* core, const tes_instr_t* test);

// Logs an event, with its site and step, if `in` is inside a parallel loop. A load or a store may
// have a `span` in place of its region; else that has no buffer.
void tes_parallel_note(tes_core_t* core, const tes_instr_t* in, const tes_event_t* event,
                       tes_bit_span_t span);

#endif  // TESSERA_MACHINE_CORE_PARALLEL_H_
