// What the parts of the PTX reader share.

#ifndef TESSERA_EMULATOR_PTX_PARSER_H_
#define TESSERA_EMULATOR_PTX_PARSER_H_

#include "src/emulator/ptx/lexer.h"
#include "src/emulator/ptx/module.h"

typedef enum {
  TES_PTX_NAME_REGISTER,
  TES_PTX_NAME_RANGE,  // %r<size>
  TES_PTX_NAME_LABEL,
  TES_PTX_NAME_OFFSET,  // a parameter or a local variable
  TES_PTX_NAME_SHARED,  // dynamic if its size is 0
} tes_ptx_name_kind_t;

typedef struct {
  tes_ptx_name_kind_t kind;
  uint32_t size;
  uint32_t alignment;
  uint32_t position;  // a label's instruction, or an offset
} tes_ptx_name_t;

typedef struct tes_ptx_scope_t {
  struct tes_ptx_scope_t* parent;
  int depth;
  tes_map_t names;
} tes_ptx_scope_t;

// A branch whose label may come later.
typedef struct {
  size_t instruction;
  const char* label;
  const tes_ptx_scope_t* scope;
  tes_loc_t loc;
} tes_ptx_jump_t;

typedef struct {
  tes_ptx_lexer_t lexer;
  tes_diag_t* diag;
  tes_arena_t* arena;
  const tes_ptx_form_t* const* forms;
  tes_map_t mnemonics;  // to an instruction with no operands yet
  tes_ptx_scope_t* scope;
  // Of the entry being read.
  tes_ptx_kernel_t* kernel;
  tes_map_t slots;
  uint32_t dynamic_alignment;
  TES_VEC(tes_ptx_jump_t) jumps;
} tes_ptx_parser_t;

// names.c. A name gets its slot when an instruction first uses it.
tes_status_t tes_ptx_declare(tes_ptx_parser_t* parser, const char* name, tes_ptx_name_t meaning);
const tes_ptx_name_t* tes_ptx_look_up(const tes_ptx_scope_t* scope, const char* name);
tes_status_t tes_ptx_name_slot(tes_ptx_parser_t* parser, const char* name, uint32_t* out_slot);
tes_status_t tes_ptx_literal_slot(tes_ptx_parser_t* parser, uint64_t value, uint32_t* out_slot);

// mnemonic.c. Sets the form, mnemonic and words of `out_instruction`.
tes_status_t tes_ptx_decode(tes_ptx_parser_t* parser, const char* mnemonic, tes_loc_t loc,
                            tes_ptx_instruction_t* out_instruction);

// operands.c. Reads up to and including the semicolon.
tes_status_t tes_ptx_parse_operands(tes_ptx_parser_t* parser, tes_ptx_instruction_t* instruction);

static inline uint32_t tes_ptx_align(uint32_t offset, uint32_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

#endif  // TESSERA_EMULATOR_PTX_PARSER_H_
