// The state of a merged run, which the files of this folder share.
//
//   symbolic.c     a whole proof: its cases, budgets and failing input
//   program.c      the host's steps; host_ops.c those that are formulas
//   kernel.c       a kernel's branches and loops
//   views.h        slices, and where an element lies in one
//   memory.h       a buffer's contents, and the DMAs that are open on it; accesses.c has the ops
//   sync.c         DMAs and semaphores
//   tiles.c        ops that compute, by tile_rules.h; scalars.c has those on one element
//   state.c        forks and joins
//   questions.c    what the solver is asked
//
// Some variables stand for no input, but for a choice that the solver makes to show a fault: which
// element of a buffer is watched, or which way poison takes through an op. A condition that holds
// one is therefore only ever asked whether it *can* hold.

#ifndef TESSERA_SYMBOLIC_RUN_RUN_H_
#define TESSERA_SYMBOLIC_RUN_RUN_H_

#include "src/machine/core/slice.h"
#include "src/symbolic/run/symbolic.h"

typedef struct tes_merged_t tes_merged_t;
typedef struct tes_sym_view_t tes_sym_view_t;
typedef struct tes_sym_memory_t tes_sym_memory_t;

// --- Values --------------------------------------------------------------------------------------

// One element of integers, held as the machine's registers do: with its sign, so that true is -1.
typedef struct {
  tes_sym_t value;
  tes_sym_t doubt;  // it is poison
} tes_element_t;

// The elements of a tile or a buffer, which become terms only at the indices that are asked for.
// Each kind has a struct that starts with this.
typedef struct tes_lazy_t {
  tes_element_t (*find)(tes_merged_t* run, const struct tes_lazy_t* lazy, tes_sym_t index);
} tes_lazy_t;

// One poisoned element, of the solver's choice. Poison reaches an output along one chain of
// elements, and some choice follows that chain, so one token stands for all of a tile's poison.
typedef struct {
  tes_sym_t exists;  // NULL if it never does
  tes_sym_t at;      // in row-major order, and always in range
} tes_poison_token_t;

// What a register or a piece of state holds. A part that does not apply, or is not known, is NULL.
typedef struct {
  tes_sym_t scalar;
  const tes_lazy_t* elements;
  tes_poison_token_t token;
  const tes_sym_view_t* view;
} tes_datum_t;

// Whatever a branch may change is in one of these. Only tes_merged_set writes to it.
typedef struct {
  tes_datum_t datum;
  int last_use;  // of a register: the last instruction that reads it. 0 for other state.
  int arm;       // in which its earlier datum was last put on the trail
  const tes_datum_t* in_first_arm;  // during a join
} tes_state_slot_t;

// --- The run -------------------------------------------------------------------------------------

typedef enum {
  TES_MERGED_MEASURE,  // takes every answer to be the best one, and only counts the questions
  TES_MERGED_PROVE,
  TES_MERGED_AIM,  // looks for no fault, and passes over what it cannot follow
} tes_merged_mode_t;

enum { TES_TRIPS_WHEN_AIMING = 3 };  // of each loop

typedef struct {
  tes_state_slot_t* slot;
  tes_datum_t datum;
  int arm;
} tes_trail_entry_t;

typedef TES_VEC(tes_trail_entry_t) tes_trail_t;

typedef struct {
  tes_sym_t condition;
  tes_sym_t outer_guard;
  int outer_arm;
  size_t mark;             // the trail's length before it
  size_t first_arm_start;  // in `finished_arms`
} tes_fork_t;

// The core that is running.
typedef struct {
  const tes_code_t* code;
  const tes_slice_t* slice;
  tes_state_slot_t* registers;
  tes_sym_memory_t** memories;  // by root
  int index;
  tes_state_slot_t runs_first;  // this step of the grid will run again on the other core
} tes_sym_core_t;

struct tes_merged_t {
  const tes_symbolic_problem_t* problem;
  tes_merged_mode_t mode;
  tes_arena_t* arena;
  tes_arena_t* outcome_arena;
  tes_symbolic_outcome_t* outcome;  // its `end` is PROVED for as long as the run goes on
  tes_domain_t* domain;
  tes_sym_table_t* table;
  tes_sym_t no;
  tes_sym_t yes;

  // Where it is.
  tes_sym_core_t* core;   // NULL on the host
  const tes_instr_t* in;  // likewise
  const tes_loc_t* loc;
  int64_t trip;  // of the innermost loop
  int loop_depth;

  // state.c
  tes_sym_t guard;  // the inputs take this path
  TES_VEC(tes_fork_t) forks;
  tes_trail_t trail;
  tes_trail_t finished_arms;
  int arm;
  int arm_count;
  tes_map_t elements;  // by lazy and index
  int element_depth;

  // questions.c
  tes_solver_t* solver;
  int64_t max_conflicts;
  size_t max_terms;
  int64_t steps;
  int64_t questions;
  tes_map_t refuted;    // by a condition's id: the guard under which it cannot hold
  tes_map_t possible;   // by instruction, trip and topic: some input made it so
  tes_map_t loop_ends;  // likewise: no input made that trip, once
  tes_map_t guesses;    // by a variable's id
  tes_sym_t failure;    // the condition of the fault that ended the run

  tes_map_t kernels;  // by launch: its slice
  tes_map_t flights;  // memory.c
  tes_map_t tallies;  // sync.c
  TES_VEC(struct tes_size_balance_t*) balances;
  tes_state_slot_t seeds[2];       // by core: the poison of its random bits
  TES_VEC(tes_sym_t) loop_bounds;  // of the outermost loops, if they are not constant

  bool (*is_unreached)(void* context, const tes_loc_t* loc, const char* arm);
  void* aim_context;
};

static inline bool tes_merged_is_over(const tes_merged_t* run) {
  return run->outcome->end != TES_SYMBOLIC_PROVED;
}

static inline tes_sym_t tes_merged_int(const tes_merged_t* run, int64_t value) {
  return tes_sym_int(run->table, value);
}

// --- questions.c ---------------------------------------------------------------------------------

// Ends the run with no proof. The text is a clause: "this signals another core".
void tes_merged_refuse(tes_merged_t* run, const char* format, ...) TES_PRINTF(2);

// Counts work, and tells whether the run goes on.
bool tes_merged_spend(tes_merged_t* run, int64_t steps);

// Ends the run if `condition` can hold on this path.
void tes_merged_fault(tes_merged_t* run, tes_verdict_t kind, tes_sym_t condition);

typedef enum { TES_TOPIC_POISON, TES_TOPIC_REMAINDER, TES_TOPIC_TRIP, TES_TOPIC_ARM } tes_topic_t;

// Whether `condition` is shown never to hold on this path, which keeps later terms small. False is
// always safe, so where it has once been the answer, the question is not asked again.
bool tes_merged_is_never(tes_merged_t* run, tes_topic_t topic, tes_sym_t condition);

// Keeps an input for which `condition` holds on this path, if there is one. Tells whether it did.
bool tes_merged_witness(tes_merged_t* run, tes_sym_t condition);

// A variable for a value that the machine may know, and this run does not. `what` is a noun.
tes_sym_t tes_merged_guess(tes_merged_t* run, int64_t low, int64_t high, const char* what);
tes_sym_t tes_merged_guess_word(tes_merged_t* run, tes_dtype_t dtype, const char* what);

// Fills in the outcome's failing input, made simple, and its guess.
void tes_merged_explain_failure(tes_merged_t* run);

// --- state.c -------------------------------------------------------------------------------------

void tes_merged_set(tes_merged_t* run, tes_state_slot_t* slot, tes_datum_t datum);

static inline void tes_merged_set_scalar(tes_merged_t* run, tes_state_slot_t* slot, tes_sym_t x) {
  if (slot->datum.scalar != x) tes_merged_set(run, slot, (tes_datum_t){.scalar = x});
}

// A branch is these three calls, with an arm after each of the first two. Registers that nothing
// reads from the instruction `next` on are not joined.
void tes_merged_fork(tes_merged_t* run, tes_sym_t condition);
void tes_merged_otherwise(tes_merged_t* run);
void tes_merged_join(tes_merged_t* run, int next);

// Ends a loop, each of whose trips has forked: joins until `outer_forks` are left.
static inline void tes_merged_leave_loop(tes_merged_t* run, size_t outer_forks, int next) {
  while (run->forks.count > outer_forks) {
    tes_merged_otherwise(run);
    tes_merged_join(run, next);
  }
}

// `x`, with the choices in it made that the branches around this point have made.
tes_sym_t tes_merged_in_context(tes_merged_t* run, tes_sym_t x);

tes_element_t tes_lazy_element(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index);

// Elements that are guesses, and poison where the token is.
const tes_lazy_t* tes_lazy_unknown(tes_merged_t* run, tes_dtype_t dtype, tes_poison_token_t token,
                                   const char* what);

// One element of a datum of integers.
tes_element_t tes_datum_element(tes_merged_t* run, const tes_datum_t* datum, tes_dtype_t dtype,
                                tes_sym_t index);

static inline tes_sym_t tes_token_exists(const tes_merged_t* run, tes_poison_token_t token) {
  return token.exists ? token.exists : run->no;
}

tes_poison_token_t tes_token_at(tes_sym_t exists, tes_sym_t at);
tes_poison_token_t tes_token_only_if(tes_merged_t* run, tes_poison_token_t token,
                                     tes_sym_t condition);
tes_poison_token_t tes_token_either(tes_merged_t* run, tes_poison_token_t a, tes_poison_token_t b);

// At any of `count` elements.
tes_poison_token_t tes_token_anywhere(tes_merged_t* run, tes_sym_t exists, int64_t count);

// No token, if the solver shows that it never exists on this path.
tes_poison_token_t tes_token_settle(tes_merged_t* run, tes_poison_token_t token);

// A row-major index as one for each dimension, and back. The second confines each.
void tes_index_split(tes_merged_t* run, tes_sym_t index, int rank, const int64_t* dims,
                     tes_sym_t* out_indices);
tes_sym_t tes_index_join(tes_merged_t* run, const tes_sym_t* indices, int rank,
                         const int64_t* dims);

// --- Instructions --------------------------------------------------------------------------------

static inline const tes_datum_t* tes_merged_operand(const tes_merged_t* run,
                                                    const tes_operand_t* operand) {
  return &run->core->registers[operand->reg].datum;
}

// Whether the machine would compute it, and it is of integers.
static inline bool tes_merged_follows(const tes_merged_t* run, const tes_operand_t* operand) {
  return run->core->slice->computed[operand->reg] &&
         !tes_dtype_is_float(tes_operand_dtype(operand));
}

static inline void tes_merged_give(tes_merged_t* run, const tes_instr_t* in, tes_datum_t datum) {
  tes_merged_set(run, &run->core->registers[in->out.reg], datum);
}

// tiles.c. A scalar operand, whether or not it is poison.
tes_element_t tes_merged_scalar(tes_merged_t* run, const tes_operand_t* operand);

// tiles.c. The same for one that decides something, so that poison in it is a fault.
tes_sym_t tes_merged_control(tes_merged_t* run, const tes_operand_t* operand);

// tiles.c. Gives the result these elements, if it is followed, and this token. Without `elements`
// they are guesses.
void tes_merged_give_tile(tes_merged_t* run, const tes_instr_t* in, const tes_lazy_t* elements,
                          tes_poison_token_t token);

// scalars.c. An op of the table on integers of `bits` bits, still to be wrapped; NULL if it has no
// rule here. `b` is `a` for an op of one operand.
tes_sym_t tes_scalar_apply(tes_sym_table_t* t, tes_op_kind_t kind, int bits, tes_sym_t a,
                           tes_sym_t b);

// scalars.c. An elementwise instruction on one element of each operand. The value is NULL if the op
// has no rule.
tes_element_t tes_scalar_run(tes_merged_t* run, const tes_instr_t* in, const tes_element_t* args);

// Each of these runs the instruction if it is of its kind, and tells whether it was.
bool tes_merged_run_view_op(tes_merged_t* run, const tes_instr_t* in);
bool tes_merged_run_access(tes_merged_t* run, const tes_instr_t* in);
bool tes_merged_run_sync(tes_merged_t* run, const tes_instr_t* in);
bool tes_merged_run_tile_op(tes_merged_t* run, const tes_instr_t* in);

// sync.c. Keeps a witness of each inferred size of a DMA that its waits may not pair off with.
void tes_merged_note_inferred_sizes(tes_merged_t* run);

// kernel.c. Runs a launch on each of its cores in turn. `buffers` are its inputs and outputs.
void tes_merged_launch(tes_merged_t* run, const tes_step_t* step, tes_sym_memory_t* const* buffers);

// host_ops.c. Fills the results of a segment.
void tes_merged_run_segment(tes_merged_t* run, const tes_step_t* step,
                            tes_sym_memory_t* const* operands, tes_sym_memory_t* const* results);

// program.c
void tes_merged_run_program(tes_merged_t* run);

#endif  // TESSERA_SYMBOLIC_RUN_RUN_H_
