// A decoded kernel: a flat list of instructions over registers, with jumps for its control flow.
//
// A register holds a scalar, a tile or a view. Scalars and tiles are rows of 32-bit words whatever
// their type (see numbers.h), so a scalar is a tile of one element and an op is one loop. Values
// that have the same words, such as a tile and its reshape, share a register.

#ifndef TESSERA_MACHINE_CORE_CODE_H_
#define TESSERA_MACHINE_CORE_CODE_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/ir/op_table.h"
#include "src/machine/core/numbers.h"
#include "src/machine/profile.h"

#define TES_NONE (-1)  // in place of the index of a register, a root, a loop or an instruction

#define TES_ELEMENTS_PER_STEP 64

typedef struct tes_chip_rules_t tes_chip_rules_t;
typedef struct tes_core_t tes_core_t;
typedef struct tes_decoder_t tes_decoder_t;
typedef struct tes_instr_t tes_instr_t;

typedef enum {
  TES_PROGRESS_GO,
  TES_PROGRESS_YIELD,  // done, but let the other cores run
  TES_PROGRESS_BLOCK,  // not done: try again once another core has run
  TES_PROGRESS_END,    // the kernel has returned
  TES_PROGRESS_STOP,   // a fault has ended this core
} tes_progress_t;

#define TES_GO(expression)                                    \
  do {                                                        \
    tes_progress_t tes_progress = (expression);               \
    if (tes_progress != TES_PROGRESS_GO) return tes_progress; \
  } while (0)

// What an instruction does with an operand. The slice is computed from these alone.
typedef enum {
  TES_ROLE_DATA,     // flows into the result, or into the memory that is written
  TES_ROLE_STEERS,   // data that also decides which other data gets through: a select's condition
  TES_ROLE_CONTROL,  // an index, a size, a condition: needed whenever the instruction runs
  TES_ROLE_VIEW,     // a view whose contents are not touched
  TES_ROLE_READ,
  TES_ROLE_WRITE,
} tes_role_t;

typedef struct {
  const tes_type_t* type;
  int64_t at;  // in a plan: the register's first word in the frame
  // In a plan, for a tile that may be used where it lies in memory: where its words are just now.
  tes_word_t** loan;
  int count;  // elements
  int reg;    // TES_NONE for an optional operand that is absent
  tes_role_t role;
  bool computed;  // in a plan: the words hold the value
} tes_operand_t;

typedef tes_progress_t (*tes_run_t)(tes_core_t* core, const tes_instr_t* in);

// Those of the machine's own instructions that give a code its structure, for src/symbolic, which
// reads that back. A loop's test is followed by its body, and then by a jump back.
typedef enum {
  TES_OWN_OTHER,
  TES_OWN_JUMP,  // from the end of an arm, over the others
  TES_OWN_MOVE,
  TES_OWN_BRANCH,
  TES_OWN_CASE,
  TES_OWN_FOR,    // its test, unless its iterations promise to be independent
  TES_OWN_WHILE,  // just before the loop whose index is its `immediate`
  TES_OWN_SCOPE_END,
  TES_OWN_RETURN,
  TES_OWN_SCREEN,
} tes_own_t;

// How the machine carries out one kind of op, or an instruction of its own such as a jump. What
// the op takes, gives and does is in the table of ops (src/ir/op_rows.inc), and not repeated here.
typedef struct {
  tes_op_kind_t kind;               // TES_OP_UNKNOWN for an instruction of the machine's own
  const char* own_name;             // of such an instruction, for messages
  const tes_chip_rules_t* only_on;  // the kind of chip that has the op; NULL if all do
  tes_own_t own;
  tes_run_t run;
  // Fills the result's poison from the operands'; see poison.h. NULL if `run` sees to it.
  void (*spread)(tes_core_t* core, const tes_instr_t* in);
  // Reads the op's attributes into an instruction whose operands have been filled in; or NULL.
  tes_status_t (*decode)(tes_decoder_t* decoder, tes_instr_t* in);
  // In place of all the above, for an op that becomes several instructions or none.
  tes_status_t (*translate)(tes_decoder_t* decoder);
  int variant;            // tells apart the ops that share a function
  unsigned index_lists;   // a bit for each operand that it reads addresses from, if that is a view
  bool can_lend;          // a load whose `run` may point its result at the memory
  bool can_sum_in_place;  // a product whose `run` may point its result at its last operand
  bool can_overwrite;     // an elementwise op whose result may take the words of an operand
  bool always_runs;       // an instruction of the machine's own that is there for its effect
  bool only_simulated;    // a trace leaves it out, with whatever only it uses
  bool is_private;        // its effect touches no memory and no other core
} tes_opcode_t;

static inline const char* tes_opcode_name(const tes_opcode_t* opcode) {
  return opcode->own_name ? opcode->own_name : tes_op_info(opcode->kind)->name;
}

struct tes_instr_t {
  tes_run_t run;
  tes_operand_t* args;
  tes_operand_t out;
  int arg_count;
  bool executes;    // in a plan: else it is there only for the poison that it passes on
  bool tracked;     // in a plan: the result's poison is kept
  bool has_effect;  // it runs even if nothing uses its result
  int64_t cost;     // in steps
  int64_t immediate;
  const void* detail;  // whatever else `decode` worked out
  const tes_opcode_t* opcode;
  MlirOperation op;  // that it was decoded from
  const tes_loc_t* loc;
  int index;   // in the code, also once it is in a plan
  int target;  // of a jump
  int guard;   // the branch or loop test that decides whether this runs
  int loop;    // the innermost one around it
};

typedef struct {
  int words;
  int root;      // of a view
  int multiple;  // what it is promised to be a multiple of, or 0
  bool is_constant;
  tes_word_t constant;
  bool from_memory;  // depends on something that was loaded
  bool from_floats;  // depends on something that was loaded from an array of floats
} tes_register_t;

// Scopes from 1 on are the regions that allocate. What is in TES_SCOPE_LAUNCH is shared by several
// cores, and lasts until all the cores of the device have left the launch.
enum {
  TES_SCOPE_LAUNCH = -3,
  TES_SCOPE_BARRIER = -2,
  TES_SCOPE_PROGRAM = -1,
  TES_SCOPE_KERNEL = 0
};

// What views are views of. The kernel's arguments come first.
typedef struct {
  const char* name;
  const char* why_unwritten;  // or NULL
  tes_shape_t shape;
  tes_space_t space;
  int scope;
  int next_in_scope;
  int group;  // the same for roots that one register may refer to
  int reg;    // of an argument
  int arrivals;
  bool is_foreign;  // as in tes_argument_t
  tes_core_kind_t owner;
  bool no_store;
  bool is_written;
} tes_root_t;

// Scopes are numbered as they open, so those inside one come straight after it.
typedef struct {
  int first_root;
  int last_inner;   // itself, if it holds no other
  unsigned spaces;  // a bit for each tes_space_t that it allocates in
} tes_code_scope_t;

typedef struct {
  const char* name;
  int first;  // instructions
  int last;
  int outer;
  bool is_inside_parallel;  // it, or a loop around it, promises independent iterations
  bool may_never_end;       // it is a while loop, or is inside one
} tes_loop_t;

typedef struct {
  const tes_loc_t* loc;
  const char* name;
} tes_control_t;

struct tes_code_t {
  tes_arena_t* arena;
  const tes_kernel_t* kernel;
  TES_VEC(tes_instr_t) instrs;
  TES_VEC(tes_register_t) registers;
  TES_VEC(tes_root_t) roots;
  TES_VEC(tes_loop_t) loops;
  TES_VEC(tes_code_scope_t) scopes;
  TES_VEC(tes_control_t) controls;  // the verifier controls that it holds
  // The codes of a launch on several kinds of core make a ring. One that runs alone is its own
  // next.
  tes_code_t* next_part;
  const tes_chip_rules_t* rules;
  void* chip_state;
  tes_profile_t* profile;  // or NULL
  int cores;               // of one device, that run it together
  bool loads_may_overrun;  // the elements out of range are then poison, and no fault yet
  bool nan_is_unequal;     // the comparison "ordered and not equal" holds for a NaN too
};

static inline bool tes_operand_is_view(const tes_operand_t* operand) {
  return operand->type->kind == TES_TYPE_MEMREF;
}

static inline tes_dtype_t tes_operand_dtype(const tes_operand_t* operand) {
  return operand->type->shape.dtype;
}

static inline bool tes_instr_has_role(const tes_instr_t* in, tes_role_t role) {
  for (int i = 0; i < in->arg_count; i++) {
    if (in->args[i].reg != TES_NONE && in->args[i].role == role) return true;
  }
  return false;
}

// The inputs and outputs: the roots that are the program's buffers.
static inline int tes_code_buffer_count(const tes_code_t* code) {
  return tes_kernel_buffer_count(code->kernel);
}

#endif  // TESSERA_MACHINE_CORE_CODE_H_
