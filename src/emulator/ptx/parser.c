// The structure of a PTX file: directives, variables, entries and their statements.

#include "src/emulator/ptx/parser.h"

#include <string.h>

enum { MAX_FILE_BYTES = 32 << 20, MAX_DEPTH = 64, MAX_ALIGNMENT = 1 << 14 };

typedef struct {
  const char* name;
  tes_ptx_name_t meaning;
} variable_t;

static tes_status_t parse_alignment(tes_ptx_lexer_t* lexer, uint32_t* out_alignment) {
  return tes_ptx_accept(lexer, ".align") ? tes_ptx_expect_size(lexer, MAX_ALIGNMENT, out_alignment)
                                         : TES_OK;
}

static tes_status_t parse_type(tes_ptx_lexer_t* lexer, tes_ptx_type_t* out_type) {
  if (lexer->kind != TES_PTX_TOKEN_DIRECTIVE || !tes_ptx_find_type(lexer->token + 1, out_type)) {
    return tes_ptx_unexpected(lexer, "a type");
  }
  tes_ptx_advance(lexer);
  return TES_OK;
}

// variable: [".align" n] type [".ptr" [space] [".align" n]] name ["[" [n] "]"]
static tes_status_t parse_variable(tes_ptx_lexer_t* lexer, variable_t* out_variable) {
  uint32_t alignment = 0;
  tes_ptx_type_t type = TES_PTX_B8;
  TES_TRY(parse_alignment(lexer, &alignment));
  TES_TRY(parse_type(lexer, &type));
  if (tes_ptx_accept(lexer, ".ptr")) {
    uint32_t pointee_alignment = 0;
    tes_ptx_accept(lexer, ".global");
    TES_TRY(parse_alignment(lexer, &pointee_alignment));
  }
  TES_TRY(tes_ptx_expect_name(lexer, &out_variable->name));
  uint32_t count = 1;
  if (tes_ptx_accept(lexer, "[")) {
    count = 0;
    if (!tes_streq(lexer->token, "]")) TES_TRY(tes_ptx_expect_size(lexer, 1 << 24, &count));
    TES_TRY(tes_ptx_expect(lexer, "]"));
  }
  uint32_t bytes = ((uint32_t)tes_ptx_bits(type) + 7) / 8;
  out_variable->meaning.size = count * bytes;
  out_variable->meaning.alignment = TES_MAX(alignment, bytes);
  return TES_OK;
}

static tes_status_t parse_shared(tes_ptx_parser_t* parser) {
  variable_t variable = {.meaning.kind = TES_PTX_NAME_SHARED};
  TES_TRY(parse_variable(&parser->lexer, &variable));
  TES_TRY(tes_ptx_declare(parser, variable.name, variable.meaning));
  return tes_ptx_expect(&parser->lexer, ";");
}

// Reads a parameter or a local variable, and places it after the `used` bytes of its space.
static tes_status_t parse_placed(tes_ptx_parser_t* parser, uint32_t* used, uint32_t limit,
                                 tes_ptx_param_t* out_place) {
  variable_t variable = {.meaning.kind = TES_PTX_NAME_OFFSET};
  TES_TRY(parse_variable(&parser->lexer, &variable));
  variable.meaning.position = tes_ptx_align(*used, variable.meaning.alignment);
  *out_place = (tes_ptx_param_t){variable.meaning.position, variable.meaning.size};
  *used = out_place->offset + out_place->size;
  if (*used > limit) {
    return tes_error(parser->diag, parser->lexer.loc, "'%s' ends at byte %u; the limit is %u",
                     variable.name, *used, limit);
  }
  return tes_ptx_declare(parser, variable.name, variable.meaning);
}

// registers: type name ["<" n ">"] {"," name ["<" n ">"]} ";"
static tes_status_t parse_registers(tes_ptx_parser_t* parser) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  tes_ptx_type_t type = TES_PTX_B8;
  TES_TRY(parse_type(lexer, &type));
  do {
    variable_t variable = {.meaning.kind = TES_PTX_NAME_REGISTER};
    TES_TRY(tes_ptx_expect_name(lexer, &variable.name));
    if (tes_ptx_accept(lexer, "<")) {
      variable.meaning.kind = TES_PTX_NAME_RANGE;
      TES_TRY(tes_ptx_expect_size(lexer, INT32_MAX, &variable.meaning.size));
      TES_TRY(tes_ptx_expect(lexer, ">"));
    }
    TES_TRY(tes_ptx_declare(parser, variable.name, variable.meaning));
  } while (tes_ptx_accept(lexer, ","));
  return tes_ptx_expect(lexer, ";");
}

// instruction: name ":" | ["@" ["!"] name] mnemonic operands
static tes_status_t parse_instruction(tes_ptx_parser_t* parser) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  tes_ptx_instruction_t instruction = {0};
  const char* name = NULL;
  if (tes_ptx_accept(lexer, "@")) {
    instruction.guard_is_negated = tes_ptx_accept(lexer, "!");
    TES_TRY(tes_ptx_expect_name(lexer, &name));
    TES_TRY(tes_ptx_name_slot(parser, name, &instruction.guard));
  }
  tes_loc_t loc = lexer->loc;
  if (lexer->kind != TES_PTX_TOKEN_NAME) return tes_ptx_unexpected(lexer, "an instruction");
  TES_TRY(tes_ptx_expect_name(lexer, &name));
  if (!instruction.guard && tes_ptx_accept(lexer, ":")) {
    tes_ptx_name_t label = {TES_PTX_NAME_LABEL,
                            .position = (uint32_t)parser->kernel->instructions.count};
    return tes_ptx_declare(parser, name, label);
  }
  instruction.line = loc.line;
  TES_TRY(tes_ptx_decode(parser, name, loc, &instruction));
  TES_TRY(tes_ptx_parse_operands(parser, &instruction));
  const char* complaint = instruction.form->check ? instruction.form->check(&instruction) : NULL;
  if (complaint) return tes_error(parser->diag, loc, "%s: %s", name, complaint);
  TES_PUSH(parser->arena, &parser->kernel->instructions, instruction);
  return TES_OK;
}

static tes_status_t open_scope(tes_ptx_parser_t* parser) {
  tes_ptx_scope_t* scope = TES_NEW(parser->arena, tes_ptx_scope_t);
  scope->parent = parser->scope;
  scope->depth = parser->scope->depth + 1;
  parser->scope = scope;
  if (scope->depth <= MAX_DEPTH) return TES_OK;
  return tes_error(parser->diag, parser->lexer.loc, "blocks nest more than %d deep", MAX_DEPTH);
}

static void skip_past(tes_ptx_lexer_t* lexer, const char* last) {
  while (lexer->kind != TES_PTX_TOKEN_END && !tes_ptx_accept(lexer, last)) tes_ptx_advance(lexer);
}

// Passes debug information or a hint, if one is next.
static bool skip_remark(tes_ptx_lexer_t* lexer) {
  if (tes_streq(lexer->token, ".loc") || tes_streq(lexer->token, ".file")) {
    tes_ptx_skip_line(lexer);
    return true;
  }
  const char* last = NULL;
  if (tes_streq(lexer->token, ".pragma")) last = ";";
  if (tes_streq(lexer->token, ".section")) last = "}";
  if (last) skip_past(lexer, last);
  return last != NULL;
}

static tes_status_t parse_statement(tes_ptx_parser_t* parser) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  if (skip_remark(lexer) || tes_ptx_accept(lexer, ";")) return TES_OK;
  if (tes_ptx_accept(lexer, "{")) return open_scope(parser);
  if (tes_ptx_accept(lexer, ".reg")) return parse_registers(parser);
  if (tes_ptx_accept(lexer, ".shared")) return parse_shared(parser);
  if (tes_ptx_accept(lexer, "}")) {
    parser->scope = parser->scope->parent;
    return TES_OK;
  }
  if (!tes_ptx_accept(lexer, ".local")) return parse_instruction(parser);
  tes_ptx_param_t place;
  TES_TRY(parse_placed(parser, &parser->kernel->local_bytes, TES_PTX_MAX_LOCAL_BYTES, &place));
  return tes_ptx_expect(lexer, ";");
}

// params: ["(" [".param" variable {"," ".param" variable}] ")"]
static tes_status_t parse_params(tes_ptx_parser_t* parser) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  if (!tes_ptx_accept(lexer, "(") || tes_ptx_accept(lexer, ")")) return TES_OK;
  do {
    tes_ptx_param_t param;
    TES_TRY(tes_ptx_expect(lexer, ".param"));
    TES_TRY(parse_placed(parser, &parser->kernel->param_bytes, TES_PTX_MAX_PARAM_BYTES, &param));
    TES_PUSH(parser->arena, &parser->kernel->params, param);
  } while (tes_ptx_accept(lexer, ","));
  return tes_ptx_expect(lexer, ")");
}

// bound: name n ["," n ["," n]]
static tes_status_t parse_bound(tes_ptx_lexer_t* lexer, tes_ptx_kernel_t* kernel) {
  uint32_t unused = 0;
  const struct {
    const char* name;
    uint32_t* values;
    int count;
  } bounds[] = {
      {".reqntid", kernel->required_block, 3},
      {".maxntid", kernel->max_block, 3},
      {".reqnctapercluster", kernel->required_cluster, 3},
      {".maxnreg", &kernel->max_registers, 1},
      {".minnctapersm", &kernel->min_blocks, 1},
      {".maxclusterrank", &unused, 1},
      {".explicitcluster", &unused, 0},
  };
  for (size_t i = 0; i < TES_COUNT(bounds); i++) {
    if (!tes_ptx_accept(lexer, bounds[i].name)) continue;
    for (int axis = 0; axis < bounds[i].count; axis++) {
      bounds[i].values[axis] = 1;
      if (axis && !tes_ptx_accept(lexer, ",")) continue;
      TES_TRY(tes_ptx_expect_size(lexer, 1024, &bounds[i].values[axis]));
    }
    return TES_OK;
  }
  return skip_remark(lexer) ? TES_OK : tes_ptx_unexpected(lexer, "'{' or a launch bound");
}

static tes_status_t resolve_jumps(tes_ptx_parser_t* parser) {
  for (size_t i = 0; i < parser->jumps.count; i++) {
    const tes_ptx_jump_t* jump = &parser->jumps.items[i];
    const tes_ptx_name_t* label = tes_ptx_look_up(jump->scope, jump->label);
    if (!label || label->kind != TES_PTX_NAME_LABEL) {
      return tes_error(parser->diag, jump->loc, "there is no label '%s'", jump->label);
    }
    parser->kernel->instructions.items[jump->instruction].operands[0].number = label->position;
  }
  return TES_OK;
}

// entry: name params {bound} "{" {statement} "}"
static tes_status_t parse_entry(tes_ptx_parser_t* parser, tes_ptx_module_t* module) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  tes_ptx_kernel_t* kernel = TES_NEW(parser->arena, tes_ptx_kernel_t);
  kernel->file = lexer->loc.file;
  kernel->text = lexer->text;
  kernel->line = lexer->loc.line;
  TES_PUSH(parser->arena, &kernel->slots, (tes_ptx_slot_t){TES_PTX_REGISTER, 0, "_"});
  parser->kernel = kernel;
  parser->slots = (tes_map_t){0};
  parser->jumps.count = 0;
  parser->dynamic_alignment = 16;
  TES_TRY(tes_ptx_expect_name(lexer, &kernel->name));
  TES_TRY(open_scope(parser));
  TES_TRY(parse_params(parser));
  while (!tes_ptx_accept(lexer, "{")) TES_TRY(parse_bound(lexer, kernel));
  while (parser->scope->depth) TES_TRY(parse_statement(parser));
  kernel->dynamic_start = tes_ptx_align(TES_PTX_RESERVED_SHARED + kernel->static_shared_bytes,
                                        parser->dynamic_alignment);
  TES_PUSH(parser->arena, &module->kernels, kernel);
  return resolve_jumps(parser);
}

// header: ".version" number ".target" "sm_90a" ["," "debug"] ".address_size" "64"
static tes_status_t parse_header(tes_ptx_lexer_t* lexer) {
  TES_TRY(tes_ptx_expect(lexer, ".version"));
  if (lexer->kind != TES_PTX_TOKEN_NUMBER) return tes_ptx_unexpected(lexer, "a version");
  tes_ptx_advance(lexer);
  TES_TRY(tes_ptx_expect(lexer, ".target"));
  TES_TRY(tes_ptx_expect(lexer, "sm_90a"));
  if (tes_ptx_accept(lexer, ",")) TES_TRY(tes_ptx_expect(lexer, "debug"));
  TES_TRY(tes_ptx_expect(lexer, ".address_size"));
  return tes_ptx_expect(lexer, "64");
}

// item: [linkage] (".entry" entry | ".shared" variable ";" | ".global" ... ";")
// Compilers leave unused global variables behind. They are not declared, so a use is refused.
static tes_status_t parse_item(tes_ptx_parser_t* parser, tes_ptx_module_t* module) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  if (skip_remark(lexer)) return TES_OK;
  if (!tes_ptx_accept(lexer, ".visible") && !tes_ptx_accept(lexer, ".extern")) {
    tes_ptx_accept(lexer, ".weak");
  }
  if (tes_ptx_accept(lexer, ".entry")) return parse_entry(parser, module);
  if (tes_ptx_accept(lexer, ".shared")) return parse_shared(parser);
  if (!tes_ptx_accept(lexer, ".global")) {
    return tes_ptx_unexpected(lexer, "an entry or a variable (the emulator has no functions)");
  }
  skip_past(lexer, ";");
  return TES_OK;
}

tes_status_t tes_ptx_parse(tes_diag_t* diag, const char* file, const char* text,
                           const tes_ptx_form_t* const* forms, tes_ptx_module_t* out_module) {
  *out_module = (tes_ptx_module_t){0};
  if (strlen(text) > MAX_FILE_BYTES) {
    return tes_error(diag, TES_IN_FILE(file), "the PTX has %zu bytes; the limit is %d",
                     strlen(text), MAX_FILE_BYTES);
  }
  tes_diag_add_source(diag, file, text);
  tes_ptx_parser_t parser = {
      .lexer = {.diag = diag, .text = text, .loc.file = file},
      .diag = diag,
      .arena = diag->arena,
      .forms = forms,
      .scope = TES_NEW(diag->arena, tes_ptx_scope_t),
  };
  tes_ptx_advance(&parser.lexer);
  TES_TRY(parse_header(&parser.lexer));
  while (parser.lexer.kind != TES_PTX_TOKEN_END) TES_TRY(parse_item(&parser, out_module));
  return TES_OK;
}
