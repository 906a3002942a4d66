// The structure of a PTX file: directives, entries and their statements.

#include "src/emulator/ptx/parser.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_FILE_BYTES = 32 << 20, MAX_DEPTH = 64, NEWEST_TARGET = 90 };

typedef TES_VEC(const tes_ptx_lexer_t*) entries_t;

// After its name and ":", label: [".branchtargets" name {"," name} ";"]
static tes_status_t parse_label(tes_ptx_parser_t* parser, const char* name) {
  tes_ptx_name_t label = {TES_PTX_NAME_LABEL, name,
                          .position = (uint32_t)parser->kernel->instructions.count};
  if (tes_ptx_accept(&parser->lexer, ".branchtargets")) {
    label.kind = TES_PTX_NAME_TARGETS;
    label.definition = tes_ptx_bookmark(&parser->lexer);
    tes_ptx_skip_past(&parser->lexer, ";");
  }
  return tes_ptx_declare(parser, label);
}

// instruction: name ":" label | ["@" ["!"] name] mnemonic operands
static tes_status_t parse_instruction(tes_ptx_parser_t* parser) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  tes_ptx_instruction_t instruction = {.source = tes_ptx_current_source(parser)};
  const char* guard = NULL;
  if (tes_ptx_accept(lexer, "@")) {
    instruction.guard_is_negated = tes_ptx_accept(lexer, "!");
    TES_TRY(tes_ptx_expect_name(lexer, &guard));
    TES_TRY(tes_ptx_name_slot(parser, guard, &instruction.guard));
  }
  tes_loc_t loc = lexer->loc;
  const char* name = NULL;
  if (lexer->kind != TES_PTX_TOKEN_NAME) return tes_ptx_unknown_directive(lexer, "an instruction");
  TES_TRY(tes_ptx_expect_name(lexer, &name));
  if (!guard && tes_ptx_accept(lexer, ":")) return parse_label(parser, name);
  tes_ptx_expander_t expander = tes_ptx_find_expander(parser, name);
  if (expander) return tes_ptx_expand(parser, expander, loc, guard, instruction.guard_is_negated);
  instruction.line = loc.line;
  TES_TRY(tes_ptx_decode(parser, tes_ptx_redirect_arguments(parser, name), loc, &instruction));
  TES_TRY(tes_ptx_parse_operands(parser, &instruction));
  const char* complaint = instruction.form->check ? instruction.form->check(&instruction) : NULL;
  if (complaint) {
    tes_status_t status =
        tes_starts_with(complaint, "the emulator") ? TES_INCONCLUSIVE : TES_INVALID;
    return tes_fail(parser->diag, status, loc, "%s: %s", name, complaint);
  }
  TES_PUSH(parser->arena, &parser->kernel->instructions, instruction);
  return TES_OK;
}

static tes_status_t open_scope(tes_ptx_parser_t* parser) {
  tes_ptx_scope_t* scope = TES_NEW(parser->arena, tes_ptx_scope_t);
  scope->parent = parser->scope;
  scope->depth = parser->scope->depth + 1;
  scope->local_end = parser->scope->local_end;
  parser->scope = scope;
  if (scope->depth <= MAX_DEPTH) return TES_OK;
  return tes_error(parser->diag, parser->lexer.loc, "blocks nest more than %d deep", MAX_DEPTH);
}

// Passes debug information or a hint, if one is next.
static bool pass_remark(tes_ptx_parser_t* parser) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  if (tes_streq(lexer->token, ".loc")) {
    tes_ptx_read_loc(parser);
  } else if (tes_streq(lexer->token, ".file")) {
    tes_ptx_read_file(parser);
  } else if (tes_streq(lexer->token, ".pragma")) {
    tes_ptx_skip_past(lexer, ";");
  } else if (tes_streq(lexer->token, ".section")) {
    tes_ptx_skip_past(lexer, "}");
  } else {
    return false;
  }
  return true;
}

tes_status_t tes_ptx_parse_statement(tes_ptx_parser_t* parser) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  if (lexer->kind == TES_PTX_TOKEN_NAME) return parse_instruction(parser);
  if (pass_remark(parser) || tes_ptx_accept(lexer, ";")) return TES_OK;
  if (tes_ptx_accept(lexer, "{")) return open_scope(parser);
  if (tes_ptx_accept(lexer, ".reg")) return tes_ptx_parse_registers(parser);
  if (tes_ptx_accept(lexer, ".shared")) return tes_ptx_parse_shared(parser);
  if (tes_ptx_accept(lexer, ".local")) return tes_ptx_parse_local(parser, TES_PTX_NAME_OFFSET);
  if (tes_ptx_accept(lexer, ".param")) return tes_ptx_parse_local(parser, TES_PTX_NAME_ARGUMENT);
  if (!tes_ptx_accept(lexer, "}")) return parse_instruction(parser);
  parser->scope = parser->scope->parent;
  return TES_OK;
}

tes_status_t tes_ptx_parse_body(tes_ptx_parser_t* parser) {
  const tes_ptx_scope_t* own = parser->scope;
  while (parser->scope != own || !tes_ptx_accept(&parser->lexer, "}")) {
    TES_TRY(tes_ptx_parse_statement(parser));
  }
  return TES_OK;
}

// params: ["(" [".param" variable {"," ".param" variable}] ")"]
static tes_status_t parse_params(tes_ptx_parser_t* parser) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  if (!tes_ptx_accept(lexer, "(") || tes_ptx_accept(lexer, ")")) return TES_OK;
  do {
    TES_TRY(tes_ptx_expect(lexer, ".param"));
    TES_TRY(tes_ptx_parse_param(parser));
  } while (tes_ptx_accept(lexer, ","));
  return tes_ptx_expect(lexer, ")");
}

// bound: name n ["," n ["," n]]
static tes_status_t parse_bound(tes_ptx_parser_t* parser) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  tes_ptx_kernel_t* kernel = parser->kernel;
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
  return pass_remark(parser) ? TES_OK : tes_ptx_unknown_directive(lexer, "'{' or a launch bound");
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

// Settles what depends on all that the entry uses.
static void lay_out(tes_ptx_parser_t* parser) {
  tes_ptx_kernel_t* kernel = parser->kernel;
  kernel->dynamic_start = tes_ptx_align(TES_PTX_RESERVED_SHARED + kernel->static_shared_bytes,
                                        parser->dynamic_alignment);
  for (size_t i = 0; i < kernel->slots.count; i++) {
    tes_ptx_slot_t* slot = &kernel->slots.items[i];
    if (slot->kind != TES_PTX_DYNAMIC_SHARED || !slot->value) continue;
    *slot = (tes_ptx_slot_t){TES_PTX_STATIC_SHARED, kernel->dynamic_start + slot->value, NULL};
  }
  kernel->param_bytes += (uint32_t)parser->constants.size;
  uint8_t* image = tes_arena_alloc(parser->arena, kernel->param_bytes);
  memcpy(image + kernel->constant_start, tes_text_string(&parser->constants),
         parser->constants.size);
  kernel->param_image = image;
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
  parser->constants = (tes_text_t){.arena = parser->arena};
  parser->sources.current = NULL;
  parser->scope = parser->module_scope;
  TES_TRY(tes_ptx_expect_name(lexer, &kernel->name));
  TES_TRY(open_scope(parser));
  TES_TRY(parse_params(parser));
  kernel->constant_start = kernel->param_bytes;
  while (!tes_ptx_accept(lexer, "{")) TES_TRY(parse_bound(parser));
  TES_TRY(tes_ptx_parse_body(parser));
  lay_out(parser);
  TES_PUSH(parser->arena, &module->kernels, kernel);
  return resolve_jumps(parser);
}

// target: "sm_" n [letter] {"," option}. A card also runs the PTX of those before it.
static tes_status_t parse_target(tes_ptx_parser_t* parser) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  long number = tes_starts_with(lexer->token, "sm_") ? strtol(lexer->token + 3, NULL, 10) : 0;
  if (number < 10) return tes_ptx_unexpected(lexer, "a target such as 'sm_90a'");
  if (number > NEWEST_TARGET) {
    return tes_ptx_refuse(
        parser, "the emulator knows the targets up to sm_90a (Hopper), and this PTX is for %s",
        lexer->token);
  }
  parser->max_static_shared = tes_streq(lexer->token, "sm_90a") ? TES_PTX_MAX_SHARED : 48 * 1024;
  tes_ptx_advance(lexer);
  while (tes_ptx_accept(lexer, ",")) {
    if (lexer->kind != TES_PTX_TOKEN_NAME) return tes_ptx_unexpected(lexer, "an option");
    if (!tes_streq(lexer->token, "debug") && !tes_starts_with(lexer->token, "texmode_")) {
      return tes_ptx_refuse(parser, "the emulator does not know the option '%s'", lexer->token);
    }
    tes_ptx_advance(lexer);
  }
  return TES_OK;
}

// header: ".version" number ".target" target ".address_size" "64"
static tes_status_t parse_header(tes_ptx_parser_t* parser) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  TES_TRY(tes_ptx_expect(lexer, ".version"));
  if (lexer->kind != TES_PTX_TOKEN_NUMBER) return tes_ptx_unexpected(lexer, "a version");
  tes_ptx_advance(lexer);
  TES_TRY(tes_ptx_expect(lexer, ".target"));
  TES_TRY(parse_target(parser));
  TES_TRY(tes_ptx_expect(lexer, ".address_size"));
  return tes_ptx_expect(lexer, "64");
}

// item: [linkage] (".entry" entry | ".func" function | ".shared" shared | space global)
// An entry is only marked, since it may use functions and files that come after it.
static tes_status_t parse_item(tes_ptx_parser_t* parser, entries_t* entries) {
  static const char* const linkages[] = {".visible", ".extern", ".weak", ".common"};
  tes_ptx_lexer_t* lexer = &parser->lexer;
  if (pass_remark(parser)) return TES_OK;
  for (size_t i = 0; i < TES_COUNT(linkages); i++) tes_ptx_accept(lexer, linkages[i]);
  if (tes_ptx_accept(lexer, ".func")) return tes_ptx_declare_function(parser);
  if (tes_ptx_accept(lexer, ".shared")) return tes_ptx_parse_shared(parser);
  if (tes_ptx_accept(lexer, ".global") || tes_ptx_accept(lexer, ".const")) {
    return tes_ptx_parse_global(parser);
  }
  if (!tes_ptx_accept(lexer, ".entry")) {
    return tes_ptx_unknown_directive(lexer, "an entry, a function or a variable");
  }
  TES_PUSH(parser->arena, entries, tes_ptx_bookmark(lexer));
  while (lexer->kind != TES_PTX_TOKEN_END && !tes_streq(lexer->token, "{")) tes_ptx_advance(lexer);
  return tes_ptx_skip_block(lexer);
}

tes_status_t tes_ptx_parse(tes_diag_t* diag, const char* file, const char* text,
                           const tes_ptx_form_t* const* forms, tes_ptx_module_t* out_module) {
  return tes_ptx_parse_entry(diag, file, text, forms, NULL, out_module);
}

tes_status_t tes_ptx_parse_entry(tes_diag_t* diag, const char* file, const char* text,
                                 const tes_ptx_form_t* const* forms, const char* name,
                                 tes_ptx_module_t* out_module) {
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
      .module_scope = TES_NEW(diag->arena, tes_ptx_scope_t),
  };
  tes_ptx_advance(&parser.lexer);
  parser.scope = parser.module_scope;
  TES_TRY(parse_header(&parser));
  entries_t entries = {0};
  while (parser.lexer.kind != TES_PTX_TOKEN_END) TES_TRY(parse_item(&parser, &entries));
  for (size_t i = 0; i < entries.count; i++) {
    parser.lexer = *entries.items[i];
    if (!name || tes_streq(parser.lexer.token, name)) {
      TES_TRY(parse_entry(&parser, out_module));
      continue;
    }
    tes_ptx_kernel_t* other = TES_NEW(parser.arena, tes_ptx_kernel_t);
    TES_TRY(tes_ptx_expect_name(&parser.lexer, &other->name));
    TES_PUSH(parser.arena, &out_module->kernels, other);
  }
  return TES_OK;
}
