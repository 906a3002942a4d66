// What the parts of the PTX reader share.

#ifndef TESSERA_EMULATOR_PTX_PARSER_H_
#define TESSERA_EMULATOR_PTX_PARSER_H_

#include "src/emulator/ptx/lexer.h"
#include "src/emulator/ptx/module.h"

typedef enum {
  TES_PTX_NAME_REGISTER,
  TES_PTX_NAME_RANGE,  // %r<size>
  TES_PTX_NAME_LABEL,
  TES_PTX_NAME_OFFSET,    // a parameter or a local variable
  TES_PTX_NAME_SHARED,    // dynamic if its size is 0
  TES_PTX_NAME_ARGUMENT,  // of a call, or its result
  TES_PTX_NAME_GLOBAL,    // a .global or .const variable
  TES_PTX_NAME_FUNCTION,
  TES_PTX_NAME_TARGETS,  // a jump table
} tes_ptx_name_kind_t;

typedef struct {
  tes_ptx_name_kind_t kind;
  const char* name;
  tes_ptx_type_t type;
  uint32_t size;
  uint32_t alignment;
  uint32_t position;   // a label's instruction, or an offset
  size_t declared_at;  // in the text; the same in every inlined copy of a function
  // A function, a variable's values or a table's labels, which are read where they are used. NULL
  // if the file does not give them.
  const tes_ptx_lexer_t* definition;
} tes_ptx_name_t;

typedef struct tes_ptx_scope_t {
  struct tes_ptx_scope_t* parent;
  int depth;
  uint32_t local_end;  // of the local memory that is in use here
  tes_map_t names;
} tes_ptx_scope_t;

// A branch whose label may come later.
typedef struct {
  size_t instruction;
  const char* label;
  const tes_ptx_scope_t* scope;
  tes_loc_t loc;
} tes_ptx_jump_t;

typedef struct tes_ptx_frame_t tes_ptx_frame_t;  // a stack of places in the sources
typedef struct tes_ptx_call_t tes_ptx_call_t;

typedef struct {
  tes_map_t files;       // by number
  tes_map_t base_names;  // the same, by the last part of the path
  tes_map_t frames;      // by place and caller
  tes_map_t latest;      // the frame that a .loc last gave each place
  const tes_ptx_frame_t* current;
  const tes_ptx_frame_t* call;  // of the function being inlined
} tes_ptx_sources_t;

typedef struct {
  tes_ptx_lexer_t lexer;
  tes_diag_t* diag;
  tes_arena_t* arena;
  const tes_ptx_form_t* const* forms;
  tes_map_t mnemonics;  // to an instruction with no operands yet
  tes_ptx_scope_t* module_scope;
  tes_ptx_scope_t* scope;
  tes_ptx_sources_t sources;
  const tes_ptx_call_t* call;  // NULL in the entry's own body
  size_t expanded_bytes;
  uint32_t max_static_shared;
  // Of the entry being read.
  tes_ptx_kernel_t* kernel;
  tes_map_t slots;
  uint32_t dynamic_alignment;
  tes_text_t constants;  // the bytes from the kernel's constant_start on
  TES_VEC(tes_ptx_jump_t) jumps;
} tes_ptx_parser_t;

// Reports, at the current token, PTX that may be valid but is beyond the emulator.
#define tes_ptx_refuse(parser, ...) \
  tes_fail((parser)->diag, TES_INCONCLUSIVE, (parser)->lexer.loc, __VA_ARGS__)

// parser.c. A body is the statements after a "{", in the current scope, and the "}" after them.
tes_status_t tes_ptx_parse_statement(tes_ptx_parser_t* parser);
tes_status_t tes_ptx_parse_body(tes_ptx_parser_t* parser);

// variables.c. Each starts after the directive that names the state space.
tes_status_t tes_ptx_parse_variable(tes_ptx_lexer_t* lexer, tes_ptx_name_kind_t kind,
                                    tes_ptx_name_t* out_variable);
tes_status_t tes_ptx_parse_registers(tes_ptx_parser_t* parser);
tes_status_t tes_ptx_parse_shared(tes_ptx_parser_t* parser);
tes_status_t tes_ptx_parse_param(tes_ptx_parser_t* parser);
tes_status_t tes_ptx_parse_local(tes_ptx_parser_t* parser, tes_ptx_name_kind_t kind);
tes_status_t tes_ptx_parse_global(tes_ptx_parser_t* parser);
// Appends a variable's values to the kernel's parameter space.
tes_status_t tes_ptx_place_global(tes_ptx_parser_t* parser, const tes_ptx_name_t* variable,
                                  uint32_t* out_offset);

// names.c. A name gets its slot when an instruction first uses it.
tes_status_t tes_ptx_declare(tes_ptx_parser_t* parser, tes_ptx_name_t meaning);
const tes_ptx_name_t* tes_ptx_look_up(const tes_ptx_scope_t* scope, const char* name);
tes_status_t tes_ptx_name_slot(tes_ptx_parser_t* parser, const char* name, uint32_t* out_slot);
tes_status_t tes_ptx_value_slot(tes_ptx_parser_t* parser, tes_ptx_slot_kind_t kind, uint64_t value,
                                uint32_t* out_slot);
tes_status_t tes_ptx_carry_slot(tes_ptx_parser_t* parser, uint32_t* out_slot);

// expression.c. A constant is an expression, or a float, which is given as an f32 or an f64.
tes_status_t tes_ptx_parse_expression(tes_ptx_lexer_t* lexer, uint64_t* out_value);
tes_status_t tes_ptx_parse_constant(tes_ptx_lexer_t* lexer, bool wants_double, uint64_t* out_bits);

// calls.c. An expander reads the operands of an instruction that has no form, and adds others in
// its place. `guard` is the name of a predicate, or NULL.
typedef tes_status_t (*tes_ptx_expander_t)(tes_ptx_parser_t* parser, tes_loc_t loc);
tes_ptx_expander_t tes_ptx_find_expander(const tes_ptx_parser_t* parser, const char* mnemonic);
tes_status_t tes_ptx_expand(tes_ptx_parser_t* parser, tes_ptx_expander_t expander, tes_loc_t loc,
                            const char* guard, bool guard_is_negated);
tes_status_t tes_ptx_declare_function(tes_ptx_parser_t* parser);
// Turns ld.param or st.param of a call's variable into an access to local memory.
const char* tes_ptx_redirect_arguments(const tes_ptx_parser_t* parser, const char* mnemonic);

// sources.c. The first two start at their directive.
void tes_ptx_read_file(tes_ptx_parser_t* parser);
void tes_ptx_read_loc(tes_ptx_parser_t* parser);
const tes_loc_t* tes_ptx_current_source(const tes_ptx_parser_t* parser);
const char* tes_ptx_demangle(tes_arena_t* arena, const char* name);

// mnemonic.c. Sets the form, mnemonic and words of `out_instruction`.
tes_status_t tes_ptx_decode(tes_ptx_parser_t* parser, const char* mnemonic, tes_loc_t loc,
                            tes_ptx_instruction_t* out_instruction);

// operands.c. Reads up to and including the semicolon.
tes_status_t tes_ptx_parse_operands(tes_ptx_parser_t* parser, tes_ptx_instruction_t* instruction);

static inline uint32_t tes_ptx_align(uint32_t offset, uint32_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

#endif  // TESSERA_EMULATOR_PTX_PARSER_H_
