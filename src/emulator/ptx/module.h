// A PTX module, decoded once into the form that the emulator runs.
//
// Every value that an instruction names is a slot: registers, but also literals, special registers
// and the addresses of variables. So an instruction never asks what kind of operand it has. The
// reader knows no instruction by name: its caller passes tables of forms.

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

typedef struct tes_ptx_op_t tes_ptx_op_t;
typedef struct tes_emu_step_t tes_emu_step_t;

// BLOCKED means that the instruction runs again later.
typedef enum { TES_EMU_DONE, TES_EMU_BLOCKED, TES_EMU_FAULT } tes_emu_outcome_t;

enum {
  TES_PTX_WHOLE_WARP = 1,      // waits for all of the warp's lanes
  TES_PTX_MEMBERS = 2,         // waits for the lanes that its last operand names
  TES_PTX_OWNS_REGISTERS = 4,  // accounts for its own use of registers
};

// One way to write an instruction, and its meaning.
typedef struct {
  const char* name;       // how the mnemonic starts
  int type_count;         // how many types it holds
  uint32_t types;         // TES_PTX_TYPE_BIT of each type allowed
  const char* modifiers;  // what else it may hold, separated by spaces; "shape" is mMnNkK
  // A letter an operand: d destination, D that or a vector or pair, s source, S that or a vector,
  // i integer literal, a address, t tensor address, l label. Those after ? may be left out.
  const char* operands;
  tes_emu_outcome_t (*run)(tes_emu_step_t* step);
  int variant;  // for functions that serve several forms
  unsigned traits;
  const char* (*check)(const tes_ptx_op_t* op);  // what else is wrong, or NULL; may be NULL
} tes_ptx_form_t;

struct tes_ptx_op_t {
  const tes_ptx_form_t* form;
  const char* mnemonic;
  int line;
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

typedef struct {
  const char* name;
  const char* file;
  const char* text;  // of the whole file
  int line;
  TES_VEC(tes_ptx_op_t) ops;
  TES_VEC(tes_ptx_slot_t) slots;
  TES_VEC(tes_ptx_param_t) params;
  uint32_t param_bytes;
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
// is a NULL-terminated list of tables, each ending in a form with no name.
tes_status_t tes_ptx_parse(tes_diag_t* diag, const char* file, const char* text,
                           const tes_ptx_form_t* const* forms, tes_ptx_module_t* out_module);

#endif  // TESSERA_EMULATOR_PTX_MODULE_H_
