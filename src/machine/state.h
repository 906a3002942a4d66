// The state of a machine and of its cores.

#ifndef TESSERA_MACHINE_STATE_H_
#define TESSERA_MACHINE_STATE_H_

#include "src/machine/plan.h"
#include "src/machine/view.h"

typedef struct tes_team_t tes_team_t;

// Where a poisoned value came from.
typedef enum {
  TES_ORIGIN_UNKNOWN,  // sound, but the machine does not have it
  TES_ORIGIN_UNWRITTEN,
  TES_ORIGIN_OUT_OF_RANGE,
} tes_origin_kind_t;

typedef struct {
  tes_origin_kind_t kind;
  const char* text;
  const tes_loc_t* loc;
  const char* core_name;
  tes_fault_t place;  // its lane, step and buffer
  bool reported;
} tes_origin_t;

struct tes_machine_buffer_t {
  tes_buffer_options_t options;
  int devices;
  int cores;                // of a device that have a memory of their own; 0 until it is launched
  tes_memory_t** memories;  // by core, then by device
};

// DMAs less waits, of one size on one semaphore; see dma_size.h.
typedef struct {
  const tes_loc_t* loc;
  tes_shape_t shape;
  int64_t bytes;
  int64_t balance;
} tes_size_tally_t;

struct tes_machine_t {
  tes_arena_t* arena;
  tes_diag_t* diag;
  tes_machine_options_t options;
  tes_trace_t* trace;    // NULL in a simulation
  tes_status_t failure;  // of a simulation, or of the host
  bool is_spent;         // a budget has run out, so no core may go on
  bool saw_poison;
  int64_t steps;
  int64_t allocated;
  int64_t launches;
  TES_VEC(tes_machine_buffer_t*) buffers;
  TES_VEC(tes_memory_t*) memories;
  TES_VEC(tes_origin_t) origins[2];  // of sound values, and of poison
  tes_map_t teams;                   // by code
  tes_map_t barriers;                // by collective id and core
  tes_map_t lanes;
  tes_map_t sites;
  tes_map_t event_ids;
  tes_map_t origin_ids;
  tes_map_t faulted;
  tes_map_t seed_poisons;  // by core of the chip, since a generator's state outlives kernels
  tes_map_t tally_ids;
  TES_VEC(tes_size_tally_t) tallies;
  tes_word_t* workspace;
  int64_t workspace_words;
};

// The cores of all devices that run one code; on Hopper, the warpgroups of one cluster at a time.
struct tes_team_t {
  const tes_code_t* code;
  const tes_code_plan_t* plan;
  const tes_loc_t** wanted;  // what the plan was made for
  tes_core_t* cores;
  int core_count;
  int cores_per_device;
  tes_id_t* sites;  // by instruction
  int* branches;    // by instruction: one more than its first arm's index in the event table
};

typedef struct {
  int64_t index;
  tes_id_t step;  // 0 until an event needs it
} tes_iteration_t;

typedef struct {
  int current;  // the execution that the core is in, or will enter next
  tes_id_t last;
  TES_VEC(tes_id_t) ids;    // of this launch's executions; other cores may have got further
  size_t ended_at;          // the table's length after the core last ended one in this launch, or 0
  unsigned visited_spaces;  // where other cores have used it
} tes_executions_t;

// The wgmma that owns a register while it is in flight.
typedef struct {
  int64_t number;  // from 1; 0 if there has been none
  const tes_instr_t* wgmma;
  bool is_result;
} tes_flight_t;

struct tes_core_t {
  tes_word_t* frame;
  const tes_instr_t* next;
  bool* tainted;       // by register: it has poison. NULL until some register has.
  tes_word_t* poison;  // laid out like the frame; valid where a register is tainted
  tes_word_t* values;  // the frame, also while `frame` points at the poison
  tes_machine_t* machine;
  tes_team_t* team;
  tes_core_t* home;    // owns its scratch: itself, or its block's first warpgroup
  tes_core_t* leader;  // owns the kernel's scope: itself, or its cluster's first warpgroup
  const char* name;
  int device;
  int index;  // in its device or block
  tes_id_t lane;
  tes_progress_t state;
  int events;                    // that it has recorded in this launch
  bool is_waiting;               // the next instruction has blocked before
  tes_memory_t** memories;       // by root
  tes_iteration_t* iterations;   // by loop
  tes_executions_t* executions;  // by scope
  tes_repeat_t repeat;           // of the grid step that it is in
  uint64_t random_state;
  // Hopper only.
  int64_t block[3];
  tes_flight_t* flights;  // by register
  int64_t wgmmas_started;
  int64_t wgmmas_retired;
  const tes_instr_t* last_wgmma;
  int syncs;
  struct tes_register_pool_t* register_pool;  // of a leader, once its cluster uses setmaxnreg
};

static inline tes_word_t* tes_words(const tes_core_t* core, const tes_operand_t* operand) {
  return operand->loan && core->frame == core->values ? *operand->loan : core->frame + operand->at;
}

static inline int32_t tes_scalar(const tes_core_t* core, const tes_operand_t* operand) {
  return core->values[operand->at].i;
}

static inline tes_view_t* tes_view(const tes_core_t* core, const tes_operand_t* operand) {
  return (tes_view_t*)(core->values + operand->at);
}

// A remote reference is the same view of the peer's memory.
static inline void tes_view_at_peer(const tes_core_t* core, const tes_operand_t* operand,
                                    const tes_core_t* peer, tes_view_t* out_view) {
  tes_view_assign(out_view, tes_view(core, operand));
  out_view->memory = peer->memories[out_view->root];
}

// Zeroed, padded to whole words, and counted against the budget. NULL if there is not that much.
void* tes_machine_allocate(tes_machine_t* machine, int64_t bytes);
void tes_machine_free(tes_machine_t* machine, void* memory, int64_t bytes);  // accepts NULL
tes_status_t tes_machine_out_of_memory(tes_machine_t* machine, tes_loc_t loc, const char* what,
                                       int64_t bytes);

// Room for one instruction's own use, or NULL after an error.
tes_word_t* tes_machine_workspace(tes_machine_t* machine, const tes_instr_t* in, int64_t words);

// The memory that `core` sees as `buffer` when `code` takes it as the argument `root`.
tes_status_t tes_machine_buffer_bind(tes_machine_buffer_t* buffer, tes_core_t* core, int root);

// If it is a result of the program: reports its poison, and tells the verifier.
void tes_machine_buffer_deliver(tes_machine_t* machine, const tes_machine_buffer_t* buffer);

// Finds or makes the team of `code`, and gives its cores their memories and frames for a launch.
tes_status_t tes_team_prepare(tes_machine_t* machine, const tes_code_t* code,
                              tes_machine_buffer_t* const* buffers, tes_team_t** out_team);
void tes_team_release_frames(tes_team_t* team);

// Sets a core at the start of the kernel; ends one execution of a scope.
void tes_core_rewind(tes_core_t* core);
void tes_core_end_scope(tes_core_t* core, int scope);

#endif  // TESSERA_MACHINE_STATE_H_
