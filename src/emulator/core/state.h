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
//   observer.h    lets the tracer follow a launch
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
// - The first fault ends the launch. Under an observer, a hazard does not.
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
#include "src/trace/verdict.h"

enum {
  TES_EMU_WARP_SIZE = 32,
  TES_EMU_NAMED_BARRIERS = 16,
  TES_EMU_MAX_MBARRIERS = 128,
  TES_EMU_MAX_WGMMA_GROUPS = 64,
  TES_EMU_SHARED_SLACK = 128,  // past the end, as a swizzle may move a piece that far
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
  uint32_t rank;  // of its block
  uint32_t address;
  uint32_t count;          // of the arrivals that end a phase; 0 when it is not initialised
  int64_t bytes_expected;  // less those that have come, so it may be negative
  uint32_t agent;          // stands for the TMA loads that signal it
  uint32_t copies_started;
  uint32_t init_agent;  // who initialised it, and when; whoever uses it must know of that
  uint32_t init_time;
  uint32_t* last_uses;  // by warp, its time; whoever ends this mbarrier must know of them all
} tes_emu_mbarrier_t;

typedef struct {
  tes_emu_barrier_t barrier;
  uint32_t threads;  // that this phase's arrivals name, or 0 for all that have not exited
  // For bar.red, by the parity of the phase: how many threads took part, and how many said true.
  uint32_t voters[2];
  uint32_t ayes[2];
} tes_emu_named_barrier_t;

typedef struct tes_emu_observer_t tes_emu_observer_t;
typedef struct tes_emu_block_t tes_emu_block_t;
typedef struct tes_emu_warp_t tes_emu_warp_t;

typedef enum {
  TES_EMU_COPY_IN,      // a box of global memory to shared memory; signals an mbarrier
  TES_EMU_COPY_OUT,     // the other way, in a group
  TES_EMU_COPY_ACROSS,  // from the block's own shared memory; signals an mbarrier
  TES_EMU_COPY_STORE,   // st.async or red.async, which has written already; signals an mbarrier
  TES_EMU_COPY_PLAIN,   // cp.async, in a group
} tes_emu_copy_kind_t;

// An asynchronous copy that has started and not yet moved its data.
typedef struct {
  tes_emu_copy_kind_t kind;
  const tes_ptx_instruction_t* instruction;
  tes_emu_warp_t* warp;
  tes_emu_block_t* block;  // whose shared memory it writes or, for OUT, reads
  uint32_t shared;
  uint32_t bytes;
  uint64_t source;           // PLAIN: a global address. ACROSS: an offset in shared memory.
  uint32_t source_bytes;     // PLAIN: those before the zeros
  tes_emu_tensor_map_t map;  // a bulk copy with no map is given one of a single row
  int32_t corner[TES_EMU_MAX_RANK];
  // For a copy that reduces, whose `map` then gives the type.
  uint64_t (*combine)(tes_ptx_operation_t operation, tes_ptx_type_t type, uint64_t old,
                      uint64_t operand);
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
  uint32_t last_group;  // `commits` at that instruction
} tes_emu_wgmma_queue_t;

// Where a warp has got to. It starts afresh in each cluster.
typedef struct {
  uint32_t live;  // threads that have not exited
  uint32_t strand_count;
  tes_emu_strand_t strands[TES_EMU_WARP_SIZE];  // by ascending pc
  bool is_at_barrier;  // it has arrived at a named barrier in `barrier_phase`, and waits there
  uint32_t barrier_phase;
  uint32_t cluster_arrivals;
  bool is_at_cluster_barrier;
  uint32_t cluster_waits;
  uint32_t time_outs;                 // the cluster's, as of this warp's last mbarrier wait
  const tes_emu_mbarrier_t* awaited;  // this and the next two say why it is blocked, for a report
  uint32_t awaited_parity;
  int32_t awaited_registers;
  // The threads that have written shared memory, and global memory, since the warp's last barrier
  // and their own last proxy fence.
  uint32_t unfenced_threads[2];
  uint32_t met_at;    // the warp's time as it came to that barrier
  int32_t registers;  // that each thread has, for setmaxnreg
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
  tes_emu_named_barrier_t named[TES_EMU_NAMED_BARRIERS];
  uint32_t mbarrier_count;
  tes_emu_mbarrier_t mbarriers[TES_EMU_MAX_MBARRIERS];
};

struct tes_emu_cluster_t {
  tes_diag_t* diag;
  tes_emu_launch_t launch;
  const tes_emu_observer_t* observer;  // or NULL
  void* observer_state;
  bool is_strict;
  bool is_inconclusive;  // the fault that ended it is a limit of the emulator's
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
  tes_arena_t* records;    // holds `global_accesses` and the words of faults, for one cluster
  tes_map_t global_accesses;
  int forgetting_line;  // of the first access of the launch that displaced another, or 0
  uint64_t polled;      // the global address that was last polled, and how often in a row
  uint32_t polls;
  uint64_t steps;
  uint32_t time_outs;  // how often every mbarrier wait has been let go unsatisfied
  uint32_t stalls;     // of those, how many since any barrier changed
};

// One instruction, for the threads in `mask`, which is not empty.
struct tes_emu_step_t {
  tes_emu_cluster_t* cluster;
  tes_emu_warp_t* warp;
  const tes_ptx_instruction_t* instruction;
  uint32_t mask;
  uint32_t jumping;  // the instruction sets these two to the threads that branch, or that exit
  uint32_t exiting;
  uint32_t next;  // the instruction that the other threads of the strand go on to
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

// The user's own line if the PTX tells it, and else the PTX's.
tes_loc_t tes_emu_place(const tes_emu_cluster_t* cluster, const tes_ptx_instruction_t* instruction);

// "block (1, 0, 0)", and "warp 3 of block (1, 0, 0)". The second lasts for the cluster's run.
const char* tes_emu_block_name(tes_arena_t* arena, const uint32_t id[3]);
const char* tes_emu_warp_name(const tes_emu_cluster_t* cluster, const tes_emu_warp_t* warp);

// Reports a fault at the step's line, which ends the launch. The FAIL macros are expressions whose
// value is TES_EMU_FAULT. Unless a kind is given, it is one on which a card stops the kernel.
void tes_emu_report_as(const tes_emu_step_t* step, tes_verdict_t kind, const char* format, ...)
    TES_PRINTF(3);
#define tes_emu_report(step, ...) tes_emu_report_as((step), TES_VERDICT_BOUNDS, __VA_ARGS__)
#define TES_EMU_FAIL(step, ...) (tes_emu_report((step), __VA_ARGS__), TES_EMU_FAULT)
#define TES_EMU_FAIL_AS(step, kind, ...) \
  (tes_emu_report_as((step), TES_VERDICT_##kind, __VA_ARGS__), TES_EMU_FAULT)

// Reports a race that leaves the run able to go on, as it does under an observer. `remedy` is a
// note at `other`; both may be NULL.
tes_emu_outcome_t tes_emu_hazard(const tes_emu_step_t* step, const tes_ptx_instruction_t* other,
                                 const char* remedy, const char* format, ...) TES_PRINTF(4);

#endif  // TESSERA_EMULATOR_CORE_STATE_H_
