// Reads PTX: a module is decoded once, into the form that the emulator runs.
//
// Every value that an instruction names is a slot: registers, but also literals, special registers
// and the addresses of variables. So an instruction never asks what kind of operand it has. The
// reader's caller passes tables of forms. It knows by name only calls and jump tables, which
// calls.c turns into branches, so a kernel is one flat list.
//
// parser.c follows the structure of the file, over the tokens of lexer.h. For each instruction,
// mnemonic.c finds its form, operands.c reads its operands, and names.c gives them slots.
// variables.c reads declarations, expression.c constants, and sources.c the debug lines.
//
// INVARIANTS
//
// Any text gives a module or one located error. In a module, every instruction matches a form and
// has passed that form's check, every slot that it names exists, and every label is resolved. Types
// are not checked against the registers' declarations; ptxas does that.
//
// LIFE CYCLE AND COSTS
//
// A module lives in the arena that it was read into. Nothing changes it afterwards, so launches
// share it. Reading is two passes, and one more over a function for each call of it. Only the first
// use of each mnemonic searches the forms.

#ifndef TESSERA_EMULATOR_PTX_MODULE_H_
#define TESSERA_EMULATOR_PTX_MODULE_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/base/diag.h"
#include "src/emulator/ptx/words.h"

enum {
  TES_PTX_MAX_OPERANDS = 8,
  TES_PTX_MAX_SLOTS = 1 << 16,
  TES_PTX_MAX_PARAM_BYTES = 32764,
  TES_PTX_MAX_LOCAL_BYTES = 1 << 14,
  TES_PTX_RESERVED_SHARED = 1024,  // the driver keeps the start of shared memory
  TES_PTX_MAX_SHARED = 227 * 1024,
  TES_PTX_SINK = 0,  // the slot behind `_`
};

// Where the parameter space lies among generic addresses.
#define TES_PTX_PARAM_WINDOW ((uint64_t)TES_PTX_PARAM << 32)

typedef enum {
  TES_PTX_REGISTER,
  TES_PTX_LITERAL,
  TES_PTX_SPECIAL,         // value: 3 * tes_ptx_special_t + axis
  TES_PTX_STATIC_SHARED,   // value: the offset in the block's shared memory
  TES_PTX_DYNAMIC_SHARED,  // starts at the kernel's dynamic_start
} tes_ptx_slot_kind_t;

typedef struct {
  tes_ptx_slot_kind_t kind;
  uint64_t value;
  const char* name;  // of a register
} tes_ptx_slot_t;

// A value, a {vector}, a `value|predicate` pair, an [address], or a [map, {coordinates}].
typedef struct {
  const uint32_t* slots;
  uint32_t count;  // 0 for an optional operand that is absent
  bool is_vector;
  bool is_written;
  bool is_negated;  // !p
  int64_t number;   // an address's offset, an integer literal, or a label's instruction
} tes_ptx_operand_t;

typedef struct tes_ptx_instruction_t tes_ptx_instruction_t;
typedef struct tes_emu_step_t tes_emu_step_t;

// BLOCKED means that the instruction runs again later.
typedef enum { TES_EMU_DONE, TES_EMU_BLOCKED, TES_EMU_FAULT } tes_emu_outcome_t;

// The traits of a form: what the scheduler does before it calls `run`.
enum {
  TES_PTX_WHOLE_WARP = 1,      // waits for all of the warp's threads
  TES_PTX_MEMBERS = 2,         // waits for the threads that its last operand names
  TES_PTX_OWNS_REGISTERS = 4,  // leaves the checks of core/registers.h to `run`
  // The reader adds the carry flag's slot: as one more operand, and as a second element of the
  // first.
  TES_PTX_READS_CARRY = 1 << 14,
  TES_PTX_WRITES_CARRY = 1 << 15,
};

// What may be written as one operand of a form.
typedef enum {
  TES_PTX_OPERAND_NONE,      // ends a form's list
  TES_PTX_OPERAND_DST,       // a register that is written, or _ to drop the result
  TES_PTX_OPERAND_DST_LIST,  // the same, or several: {%r0, %r1} or %r0|%p0
  TES_PTX_OPERAND_SRC,       // a value that is read: %r0, !%p0, %tid.x, 0f3F800000, a variable
  TES_PTX_OPERAND_SRC_LIST,  // a value, or several: {%r0, 1}
  TES_PTX_OPERAND_LITERAL,   // a number that is known when the PTX is read
  TES_PTX_OPERAND_ADDRESS,   // [%rd0] or [%rd0+16]
  TES_PTX_OPERAND_BOX,       // a tensor map and the corner of a box: [%rd0, {%r0, %r1}]
  TES_PTX_OPERAND_LABEL,     // the target of a branch
} tes_ptx_operand_kind_t;

typedef struct {
  tes_ptx_operand_kind_t kind;
  bool is_optional;  // the instruction may end before this operand
} tes_ptx_operand_rule_t;

// One way to write an instruction, and its meaning. A mnemonic matches a form if it starts with
// `name`, and the dotted words after that, in any order, are `type_count` of `types` and any of
// `modifiers`. The first form that matches is taken. See instructions/forms.h for an example.
typedef struct {
  const char* name;
  int type_count;
  uint32_t types;         // TES_PTX_TYPE_BIT of each type allowed
  const char* modifiers;  // separated by spaces; the word "shape" stands for any like m64n256k16
  tes_ptx_operand_rule_t operands[TES_PTX_MAX_OPERANDS];
  // Does the instruction for the active threads of one warp.
  tes_emu_outcome_t (*run)(tes_emu_step_t* step);
  int variant;      // tells apart the forms that share one `run`
  unsigned traits;  // TES_PTX_WHOLE_WARP and the like
  // For what the fields above cannot say. It is called once, when the instruction is read, and
  // returns what is wrong with it or NULL. A complaint that starts with "the emulator" is about
  // valid PTX, and makes the reading inconclusive. It may be NULL.
  const char* (*check)(const tes_ptx_instruction_t* instruction);
} tes_ptx_form_t;

// How many operands `form` takes at most.
static inline int tes_ptx_max_operands(const tes_ptx_form_t* form) {
  int count = 0;
  while (count < TES_PTX_MAX_OPERANDS && form->operands[count].kind) count++;
  return count;
}

struct tes_ptx_instruction_t {
  const tes_ptx_form_t* form;
  const char* mnemonic;
  int line;
  // The line of the user's own source that it was compiled from, or NULL if the PTX does not say.
  // Instructions of one place share the pointer.
  const tes_loc_t* source;
  tes_ptx_words_t words;
  uint32_t guard;  // a predicate's slot, or TES_PTX_SINK for none
  bool guard_is_negated;
  uint32_t operand_count;
  tes_ptx_operand_t operands[TES_PTX_MAX_OPERANDS];
};

typedef struct {
  uint32_t offset;
  uint32_t size;
} tes_ptx_param_t;

// A variable in static shared memory.
typedef struct {
  const char* name;  // as its author wrote it, without C++'s mangling
  uint32_t offset;   // in the block's shared memory
  uint32_t size;
} tes_ptx_variable_t;

typedef struct {
  const char* name;
  const char* file;
  const char* text;  // of the whole file
  int line;
  TES_VEC(tes_ptx_instruction_t) instructions;
  TES_VEC(tes_ptx_slot_t) slots;
  TES_VEC(tes_ptx_param_t) params;
  TES_VEC(tes_ptx_variable_t) shared_variables;  // those that it uses, by rising offset
  // The parameter space, which is read-only. After the parameters it holds the module's .const and
  // .global variables, whose addresses in every space are generic ones in TES_PTX_PARAM_WINDOW.
  uint32_t param_bytes;
  uint32_t constant_start;
  const uint8_t* param_image;  // with zeros for the parameters
  uint32_t local_bytes;
  uint32_t static_shared_bytes;
  uint32_t dynamic_start;
  // From the entry's directives; zero if not given.
  uint32_t required_block[3];
  uint32_t max_block[3];
  uint32_t required_cluster[3];
  uint32_t max_registers;
  uint32_t min_blocks;
} tes_ptx_kernel_t;

typedef struct {
  TES_VEC(tes_ptx_kernel_t*) kernels;
} tes_ptx_module_t;

// Reads NUL-terminated `text` into the diagnostics' arena, and stops at the first error. `forms`
// is a NULL-terminated list of tables, each ending in a form with no name. Gives TES_INVALID for
// what is not PTX, and TES_INCONCLUSIVE for PTX that the emulator does not know.
tes_status_t tes_ptx_parse(tes_diag_t* diag, const char* file, const char* text,
                           const tes_ptx_form_t* const* forms, tes_ptx_module_t* out_module);

// The same, but the entries other than `name` get only their names, so it does not matter what they
// hold. NULL is for all.
tes_status_t tes_ptx_parse_entry(tes_diag_t* diag, const char* file, const char* text,
                                 const tes_ptx_form_t* const* forms, const char* name,
                                 tes_ptx_module_t* out_module);

#endif  // TESSERA_EMULATOR_PTX_MODULE_H_
