// The core of the emulator: the state of a running cluster, and what an instruction sees of it.
//
// A cluster has blocks, a block has warps, and a warp has 32 threads. The warp is what runs: a step
// is one instruction for those of its threads that are at it, named by a mask with a bit for each.
//
//   launch.h      checks a launch, and runs its clusters one after another
//   scheduler.h   whose turn it is; deadlocks
//   memory.h      addresses to checked pointers, over heap.h for global memory
//   transfer.h    mbarriers and TMA, with tensor_map.h
//   layout.h      where the hardware puts the elements of a tile
//   order.h, scope.h, registers.h    the checks of races, of scopes, and of registers in flight
//
// LIFE CYCLE
//
// A launch makes this state once, in its diagnostics' arena, and resets it for each cluster. Only
// the heap lasts from one cluster to the next.
//
// INVARIANTS
//
// - Each live thread of a warp is in exactly one strand.
// - Registers and memory that nothing has written hold 0xff bytes.
// - The checks go by what a warp has waited for, and never by what happens to have finished. So the
//   one schedule that runs shows the races of others too.
// - The first fault ends the launch.
//
// COSTS
//
// A warp takes 256 bytes for each slot of the kernel. Each warp has a vector clock and each barrier
// two, of 4 bytes an agent. A strict launch also remembers up to TES_EMU_HISTORY accesses for each
// 16 bytes of shared memory. To pass a barrier takes time linear in the agents, and to access
// shared memory takes time linear in the accesses remembered there.

#ifndef TESSERA_EMULATOR_CORE_STATE_H_
#define TESSERA_EMULATOR_CORE_STATE_H_

#include "src/base/map.h"
#include "src/emulator/core/launch.h"
#include "src/emulator/core/tensor_map.h"

enum {
  TES_EMU_WARP_SIZE = 32,
  TES_EMU_NAMED_BARRIERS = 16,
  TES_EMU_MAX_MBARRIERS = 128,
  TES_EMU_MAX_WGMMA_GROUPS = 64,
  TES_EMU_RANK_SHIFT = 24,  // a shared address holds its block's rank in the cluster from here up
};

// The value of one slot in each thread of a warp. Bits above a value's width are arbitrary: readers
// discard them.
typedef struct {
  uint64_t thread[TES_EMU_WARP_SIZE];
} tes_emu_values_t;

// Threads of a warp that are at the same instruction. A branch that only some take splits a strand,
// and two that come to the same instruction merge.
typedef struct {
  uint32_t pc;
  uint32_t mask;
} tes_emu_strand_t;

// A vector clock, indexed by agent: see order.h.
typedef uint32_t* tes_emu_clock_t;

// What every kind of barrier shares: phases, and what their arrivals had seen.
typedef struct {
  uint32_t phase;
  uint32_t arrived;           // in this phase
  tes_emu_clock_t gathering;  // what the arrivals so far knew
  tes_emu_clock_t released;   // the same, as of the end of the last phase: what a wait learns
} tes_emu_barrier_t;

typedef struct {
  tes_emu_barrier_t barrier;
  uint32_t address;
  uint32_t count;          // of the arrivals that end a phase; 0 when it is not initialised
  int64_t bytes_expected;  // less those that have come, so it may be negative
  uint32_t agent;          // stands for the TMA loads that signal it
  uint32_t copies_started;
  uint32_t init_agent;  // who initialised it, and when; whoever uses it must know of that
  uint32_t init_time;
} tes_emu_mbarrier_t;

typedef struct tes_emu_block_t tes_emu_block_t;
typedef struct tes_emu_warp_t tes_emu_warp_t;

// An asynchronous copy that has started and not yet moved its data.
typedef struct {
  const tes_ptx_instruction_t* instruction;
  tes_emu_warp_t* warp;
  tes_emu_block_t* block;  // whose shared memory it uses
  uint32_t shared;
  uint32_t bytes;
  const uint8_t* source;  // of a plain cp.async, with `source_bytes` before the zeros
  uint32_t source_bytes;
  tes_emu_tensor_map_t map;
  int32_t corner[TES_EMU_MAX_RANK];
  tes_emu_mbarrier_t* mbarrier;
  uint32_t ticket;  // its number among its agent's copies, which is that agent's time
  uint32_t thread;  // that started it
  uint32_t group;   // how many groups that thread had committed by then
} tes_emu_copy_t;

typedef TES_VEC(tes_emu_copy_t) tes_emu_copies_t;

// Copies that each thread commits in groups and then waits for.
typedef struct {
  tes_emu_copies_t pending;
  uint32_t committed[TES_EMU_WARP_SIZE];
  uint32_t started;
} tes_emu_copy_queue_t;

// How wgmma and ordinary instructions last used a register.
typedef struct {
  uint32_t ticket;  // of the last wgmma to name it
  const tes_ptx_instruction_t* wgmma;
  bool is_accumulator;
  // How many wgmma.fences the warp had run when an ordinary instruction last read it, and wrote it.
  uint32_t fences_at_read;
  uint32_t fences_at_write;
} tes_emu_register_use_t;

// Counts of a warp's wgmmas, fences and groups. A wgmma's ticket is `issued` just after it starts.
typedef struct {
  uint32_t issued;
  uint32_t retired;
  uint32_t fences;
  uint32_t commits;
  uint32_t issued_at_commit[TES_EMU_MAX_WGMMA_GROUPS];  // a ring
  const tes_ptx_instruction_t* last_instruction;
  uint64_t last_descriptors[2];
} tes_emu_wgmma_queue_t;

// Where a warp has got to. It starts afresh in each cluster.
typedef struct {
  uint32_t live;  // threads that have not exited
  uint32_t strand_count;
  tes_emu_strand_t strands[TES_EMU_WARP_SIZE];  // by ascending pc
  bool is_at_barrier;  // it has arrived at a named barrier in `barrier_phase`, and waits there
  uint32_t barrier_phase;
  uint32_t cluster_arrivals;
  uint32_t cluster_waits;
  uint32_t time_outs;                 // the cluster's, as of this warp's last mbarrier wait
  const tes_emu_mbarrier_t* awaited;  // this and the next say why it is blocked, for a report
  int32_t awaited_registers;
  uint32_t unfenced_threads;  // that have written shared memory since their proxy fence
  int32_t registers;          // that each thread has, for setmaxnreg
  tes_emu_wgmma_queue_t wgmma;
} tes_emu_progress_t;

struct tes_emu_warp_t {
  tes_emu_block_t* block;
  uint32_t index;  // in the block
  uint32_t id;     // in the cluster
  tes_emu_values_t* slots;
  tes_emu_register_use_t* uses;  // NULL when lenient
  uint8_t* local;
  tes_emu_clock_t clock;
  tes_emu_copy_queue_t plain_copies;
  tes_emu_copy_queue_t bulk_stores;
  tes_emu_progress_t now;
};

struct tes_emu_block_t {
  uint32_t rank;
  uint32_t id[3];
  tes_emu_warp_t* warps;
  uint32_t live_warps;
  uint8_t* shared;
  struct tes_emu_history_t* histories;  // one for every 16 shared bytes; NULL when lenient
  int32_t spare_registers;
  tes_emu_barrier_t named[TES_EMU_NAMED_BARRIERS];
  uint32_t mbarrier_count;
  tes_emu_mbarrier_t mbarriers[TES_EMU_MAX_MBARRIERS];
};

typedef struct {
  tes_diag_t* diag;
  tes_emu_launch_t launch;
  bool is_strict;
  uint8_t* params;
  uint32_t shared_end;  // the address just past a block's shared memory
  uint32_t block_count;
  uint32_t warps_per_block;
  uint32_t warp_count;
  uint32_t scoped_warps;  // all of them, if scope.h has anything to check; else 0
  uint32_t agent_count;   // the length of a vector clock
  tes_emu_block_t* blocks;
  tes_emu_warp_t* warps;
  tes_emu_barrier_t barrier;
  tes_emu_copies_t loads;  // the TMA loads in flight, oldest first
  tes_arena_t* records;    // holds `global_accesses`, for one cluster
  tes_map_t global_accesses;
  int forgetting_line;  // of the first access of the launch that displaced another, or 0
  uint64_t steps;
  uint32_t time_outs;  // how often every mbarrier wait has been let go unsatisfied
  uint32_t stalls;     // of those, how many since any barrier changed
} tes_emu_cluster_t;

// One instruction, for the threads in `mask`, which is not empty.
struct tes_emu_step_t {
  tes_emu_cluster_t* cluster;
  tes_emu_warp_t* warp;
  const tes_ptx_instruction_t* instruction;
  uint32_t mask;
  uint32_t jumping;  // the instruction sets these two to the threads that branch, or that exit
  uint32_t exiting;
};

// Loops over all 32 threads, which vectorises and is right wherever there is no side effect; and
// over those in a step's mask.
#define TES_EMU_EACH_THREAD(thread) \
  for (uint32_t thread = 0; (thread) < TES_EMU_WARP_SIZE; (thread)++)
#define TES_EMU_EACH_ACTIVE(step, thread)                                                     \
  for (uint32_t rest = (step)->mask, thread = 0; rest && ((thread) = __builtin_ctz(rest), 1); \
       rest &= rest - 1)

#define TES_EMU_TRY(expression)                          \
  do {                                                   \
    tes_emu_outcome_t tes_outcome = (expression);        \
    if (tes_outcome != TES_EMU_DONE) return tes_outcome; \
  } while (0)

// The slot of one element of an operand. An operand that is no list has only element 0.
static inline tes_emu_values_t* tes_emu_element(const tes_emu_step_t* step, int operand,
                                                uint32_t element) {
  return &step->warp->slots[step->instruction->operands[operand].slots[element]];
}

// An operand's value, by thread.
static inline const uint64_t* tes_emu_in(const tes_emu_step_t* step, int operand) {
  return tes_emu_element(step, operand, 0)->thread;
}

// An operand that has to be the same in every thread.
static inline uint64_t tes_emu_uniform(const tes_emu_step_t* step, int operand) {
  return tes_emu_in(step, operand)[__builtin_ctz(step->mask)];
}

static inline bool tes_emu_predicate(const tes_emu_step_t* step, int operand, uint32_t thread) {
  return (tes_emu_in(step, operand)[thread] & 1) != step->instruction->operands[operand].is_negated;
}

static inline uint64_t tes_emu_address(const tes_emu_step_t* step, int operand, uint32_t thread) {
  return tes_emu_in(step, operand)[thread] + (uint64_t)step->instruction->operands[operand].number;
}

// Writes the active threads of an element of the first operand.
static inline tes_emu_outcome_t tes_emu_out(const tes_emu_step_t* step, uint32_t element,
                                            const tes_emu_values_t* values) {
  tes_emu_values_t* target = tes_emu_element(step, 0, element);
  if (step->mask == UINT32_MAX) {
    *target = *values;
  } else {
    TES_EMU_EACH_ACTIVE(step, thread) target->thread[thread] = values->thread[thread];
  }
  return TES_EMU_DONE;
}

static inline tes_loc_t tes_emu_line(const tes_emu_cluster_t* cluster, int line) {
  return (tes_loc_t){.file = cluster->launch.kernel->file, .line = line};
}

// "warp 3 of block (1, 0, 0)"
const char* tes_emu_warp_name(const tes_emu_cluster_t* cluster, const tes_emu_warp_t* warp);

// Reports a fault at the step's line. The macro is an expression whose value is TES_EMU_FAULT.
void tes_emu_report(const tes_emu_step_t* step, const char* format, ...) TES_PRINTF(2);
#define TES_EMU_FAIL(step, ...) (tes_emu_report((step), __VA_ARGS__), TES_EMU_FAULT)

#endif  // TESSERA_EMULATOR_CORE_STATE_H_
