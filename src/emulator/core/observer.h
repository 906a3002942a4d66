// What follows a launch in place of the emulator's own checks of races. The tracer is one.
//
// An observer decides which instructions are computed, and moves the data of copies itself, at
// their start. The core still takes the turns, and keeps the barriers and their vector clocks.

#ifndef TESSERA_EMULATOR_CORE_OBSERVER_H_
#define TESSERA_EMULATOR_CORE_OBSERVER_H_

#include "src/emulator/core/memory.h"

// The barrier over a cluster, beside the named barriers of a block.
enum { TES_EMU_CLUSTER_BARRIER = TES_EMU_NAMED_BARRIERS };

typedef struct {
  tes_verdict_t kind;
  const char* text;
  const tes_ptx_instruction_t* other;  // that is to blame as well; or NULL
  const char* remedy;                  // a note at that one
  bool ends_launch;
} tes_emu_fault_t;

// Each function but the first is called by an instruction that the first has let run.
struct tes_emu_observer_t {
  // Takes the place of tes_emu_execute. It may raise the step's `next`, to pass more instructions.
  tes_emu_outcome_t (*execute)(tes_emu_step_t* step, uint32_t present);
  // Takes the place of tes_emu_touch, in shared and global memory.
  uint8_t* (*touch)(const tes_emu_step_t* step, uint32_t thread, tes_ptx_space_t space,
                    uint64_t address, uint32_t size, tes_emu_intent_t intent);
  void (*fault)(const tes_emu_step_t* step, tes_emu_fault_t fault);
  // `text` completes "the verdict relies on this: ".
  void (*assume)(const tes_emu_step_t* step, const char* text);

  // For messages. The name lasts as long as the cluster.
  const char* (*name_mbarrier)(const tes_emu_step_t* step, uint32_t rank, uint32_t address);
  // An mbarrier is about to be initialised, or invalidated with a count of 0.
  void (*initialise)(const tes_emu_step_t* step, const tes_emu_mbarrier_t* mbarrier,
                     uint32_t count);
  // As for tes_emu_signal.
  void (*signal)(const tes_emu_step_t* step, const tes_emu_mbarrier_t* mbarrier, int64_t bytes,
                 uint32_t arrivals);
  // Whether a try_wait or a test_wait is to give false, whatever the phase.
  bool (*refuses_wait)(const tes_emu_step_t* step);
  void (*pass)(const tes_emu_step_t* step, const tes_emu_mbarrier_t* mbarrier, uint32_t parity);

  // A warp arrives at a plain barrier, which now needs `warps` in all; waits for the meeting that
  // it last arrived at there; or finds that all have come.
  void (*arrive)(const tes_emu_step_t* step, uint32_t barrier, uint32_t warps);
  void (*await)(const tes_emu_step_t* step, uint32_t barrier);
  void (*end_meeting)(const tes_emu_step_t* step, uint32_t barrier);

  tes_emu_outcome_t (*copy)(const tes_emu_step_t* step, const tes_emu_copy_t* copy);
  // The step's threads wait for all but their newest `left` groups.
  void (*await_copies)(const tes_emu_step_t* step, const tes_emu_copy_queue_t* queue,
                       uint32_t left);
  // The mbarrier's open phase is to wait for the cp.asyncs that the step's threads have started.
  tes_emu_outcome_t (*bind_copies)(const tes_emu_step_t* step, const tes_emu_mbarrier_t* mbarrier);
  // Takes the place of a wgmma's arithmetic.
  tes_emu_outcome_t (*multiply)(const tes_emu_step_t* step);
  void (*await_products)(const tes_emu_step_t* step, uint32_t groups);

  void (*exit)(tes_emu_cluster_t* cluster, tes_emu_warp_t* warp);
};

// Tells the observer, if there is one.
#define TES_EMU_OBSERVE(step, event, ...)                                               \
  do {                                                                                  \
    if ((step)->cluster->observer) (step)->cluster->observer->event(step, __VA_ARGS__); \
  } while (0)

#endif  // TESSERA_EMULATOR_CORE_OBSERVER_H_
