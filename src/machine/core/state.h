// The state of a machine and of its cores: the header that the interpreter's files share.
//
//   machine  one run of a program: its budgets, its buffers, its trace, the origins of its poison
//   team     the cores of all devices that run one code, with the plan that they follow
//   core     one sequential thread. It has a frame of registers, and a memory for each root of its
//   code
//
// Everything lives in the machine's arena until the machine is destroyed, except what is large: the
// values of memories, shadows and frames. Those count against the budget of memory, and frames are
// freed after each launch.

#ifndef TESSERA_MACHINE_CORE_STATE_H_
#define TESSERA_MACHINE_CORE_STATE_H_

#include "src/machine/core/chip_rules.h"
#include "src/machine/core/plan.h"
#include "src/machine/core/view.h"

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

struct tes_machine_t {
  tes_arena_t* arena;
  tes_diag_t* diag;
  tes_machine_options_t options;
  tes_trace_t* trace;    // NULL in a simulation
  tes_status_t failure;  // of a simulation, or of the host
  bool is_spent;         // a budget has run out, so no core may go on
  bool saw_poison;
  int64_t steps;
  int64_t next_pause;  // in steps: when the budget is looked at, and progress is shown
  int events_to_go;    // until the same for memory
  int64_t allocated;
  int64_t launches;
  TES_VEC(tes_machine_buffer_t*) buffers;
  TES_VEC(tes_memory_t*) memories;
  TES_VEC(tes_origin_t) origins[2];  // of sound values, and of poison
  int nan_origins;                   // how many of the latter nans.c has filled in
  tes_map_t teams;                   // by code and number of cores
  tes_map_t lanes;
  tes_map_t sites;
  tes_map_t event_ids;
  tes_map_t origin_ids;
  tes_map_t faulted;
  const tes_chip_rules_t* rules;  // of its launches; NULL before the first
  void* chip_state;
  tes_word_t* workspace;
  int64_t workspace_words;
  struct tes_follower_t* follower;  // NULL unless its mode follows stamps
};

// The cores of all devices that run one code, device after device. A team is kept for the next
// launch of its code, with its scratch and its plan.
struct tes_team_t {
  const tes_code_t* code;
  const tes_code_plan_t* plan;
  const tes_loc_t** wanted;  // what the plan was made for
  tes_core_t* cores;
  int core_count;
  int cores_per_device;
  int lanes_per_scope;  // that share the kernel's scope, as in tes_scope_t
  tes_id_t* sites;      // by instruction
  int* branches;        // by instruction: one more than its first arm's index in the trace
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

struct tes_core_t {
  tes_word_t* frame;
  const tes_instr_t* next;
  bool* tainted;       // by register: it has poison. NULL until some register has.
  tes_word_t* poison;  // laid out like the frame; valid where a register is tainted
  tes_word_t* values;  // the frame, also while `frame` points at the poison
  tes_machine_t* machine;
  tes_team_t* team;
  tes_core_t* home;    // owns its scratch: itself, or the first of the cores that share it
  tes_core_t* leader;  // owns the kernel's scope: itself, or the first of those that share it
  const char* name;
  const char* home_name;   // for reports, as the owner of its scratch
  const char* group_name;  // likewise, of what it holds in TES_SCOPE_LAUNCH
  int device;
  int index;  // among the cores of its team on its device, or among those of its home
  int seat;   // which of a buffer's on-chip memories it takes: the same in every kernel
  tes_id_t lane;
  bool waits_for_all_devices;  // as it enters the kernel
  tes_progress_t state;
  bool is_waiting;                                    // the next instruction has blocked before
  tes_memory_t** memories;                            // by root
  tes_iteration_t* iterations;                        // by loop
  tes_executions_t* executions;                       // by scope
  TES_VEC(struct tes_parallel_entry_t) parallel_log;  // empty outside parallel loops
  TES_VEC(struct tes_held_access_t) held;             // see join.h
  tes_core_profile_t* profile;                        // or NULL
  void* chip_state;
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

static inline int64_t tes_machine_bytes(const tes_machine_t* machine) {
  return machine->allocated + tes_arena_bytes(machine->arena);
}

// Zeroed, padded to whole words, and counted against the budget. NULL if there is not that much.
void* tes_machine_allocate(tes_machine_t* machine, int64_t bytes);
void tes_machine_free(tes_machine_t* machine, void* memory, int64_t bytes);  // accepts NULL
tes_status_t tes_machine_out_of_memory(tes_machine_t* machine, tes_loc_t loc, const char* what,
                                       int64_t bytes);

// Ends the run at a budget: "`what`; raise `flag`". It asks whether a loop never ends only if the
// core is in one that may not.
tes_progress_t tes_core_pass_limit(tes_core_t* core, const tes_instr_t* in, const char* what,
                                   const char* flag);

// Room for one instruction's own use, or NULL after an error.
tes_word_t* tes_machine_workspace(tes_machine_t* machine, const tes_instr_t* in, int64_t words);

// The memory that `core` sees as `buffer` when `code` takes it as the argument `root`.
tes_status_t tes_machine_buffer_bind(tes_machine_buffer_t* buffer, tes_core_t* core, int root);

// If it is a result of the program: reports its poison, and tells the verifier.
void tes_machine_buffer_deliver(tes_machine_t* machine, const tes_machine_buffer_t* buffer);

// Ends the life of what a launch's cores have shared. No DMA may still be using it.
void tes_teams_free_shared(tes_machine_t* machine, tes_teams_t teams);

// Finds or makes the team of a part.
tes_team_t* tes_team_find(tes_machine_t* machine, const tes_launch_part_t* part);

// Gives the cores of all parts their memories and frames for a launch. The frames are to be
// released even if this fails.
tes_status_t tes_teams_prepare(tes_teams_t teams, const tes_launch_part_t* parts);
void tes_team_release_frames(tes_team_t* team);

// New memory for one of a core's roots.
tes_memory_t* tes_core_create_memory(tes_core_t* core, const tes_root_t* root);

// Sets a core at the start of the kernel; ends one execution of a scope.
void tes_core_rewind(tes_core_t* core);
void tes_core_end_scope(tes_core_t* core, int scope);

// Cores that are next to each other in a team.
typedef struct {
  tes_core_t* first;
  int count;
} tes_cores_t;

// Sets the cores at the start of their kernel, and records that they enter it.
void tes_cores_enter(tes_machine_t* machine, tes_cores_t cores);

// Runs groups of cores by turns until none can go on, and tells whether all have ended.
bool tes_cores_run(tes_machine_t* machine, const tes_cores_t* groups, size_t group_count);

// Whether a fault or a budget has ended the whole run.
static inline bool tes_machine_is_over(const tes_machine_t* machine) {
  return machine->failure != TES_OK || machine->is_spent;
}

#endif  // TESSERA_MACHINE_CORE_STATE_H_
