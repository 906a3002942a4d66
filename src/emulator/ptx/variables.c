// Declarations of registers and variables, and the initial values of a module's variables.

#include <string.h>

#include "src/emulator/ptx/parser.h"

enum { MAX_ALIGNMENT = 1 << 14, MAX_CONSTANT_BYTES = 1 << 20 };

// A larger variable is given this size, which is over the limit of every space.
enum { HUGE_BYTES = 1 << 30 };

static tes_status_t parse_alignment(tes_ptx_lexer_t* lexer, uint32_t* out_alignment) {
  return tes_ptx_accept(lexer, ".align") ? tes_ptx_expect_size(lexer, MAX_ALIGNMENT, out_alignment)
                                         : TES_OK;
}

static tes_status_t parse_type(tes_ptx_lexer_t* lexer, tes_ptx_type_t* out_type) {
  if (lexer->kind != TES_PTX_TOKEN_DIRECTIVE || !tes_ptx_find_type(lexer->token + 1, out_type)) {
    return tes_ptx_unknown_directive(lexer, "a type");
  }
  tes_ptx_advance(lexer);
  return TES_OK;
}

// pointer: ".ptr" [space] [".align" n]
static tes_status_t skip_pointer(tes_ptx_lexer_t* lexer) {
  static const char* const spaces[] = {".global", ".shared", ".const", ".local"};
  if (!tes_ptx_accept(lexer, ".ptr")) return TES_OK;
  for (size_t i = 0; i < TES_COUNT(spaces); i++) tes_ptx_accept(lexer, spaces[i]);
  uint32_t alignment = 0;
  return parse_alignment(lexer, &alignment);
}

// variable: [".align" n] [".v2" | ".v4"] type [pointer] name {"[" [n] "]"}
tes_status_t tes_ptx_parse_variable(tes_ptx_lexer_t* lexer, tes_ptx_name_kind_t kind,
                                    tes_ptx_name_t* out_variable) {
  *out_variable = (tes_ptx_name_t){.kind = kind, .declared_at = lexer->offset};
  TES_TRY(parse_alignment(lexer, &out_variable->alignment));
  uint32_t width = tes_ptx_accept(lexer, ".v2") ? 2 : 1;
  if (tes_ptx_accept(lexer, ".v4")) width = 4;
  TES_TRY(parse_type(lexer, &out_variable->type));
  TES_TRY(skip_pointer(lexer));
  TES_TRY(tes_ptx_expect_name(lexer, &out_variable->name));
  out_variable->size = width * (((uint32_t)tes_ptx_bits(out_variable->type) + 7) / 8);
  out_variable->alignment = TES_MAX(out_variable->alignment, out_variable->size);
  while (tes_ptx_accept(lexer, "[")) {
    uint32_t count = 0;
    if (!tes_ptx_accept(lexer, "0") && !tes_streq(lexer->token, "]")) {
      TES_TRY(tes_ptx_expect_size(lexer, UINT32_MAX, &count));
    }
    TES_TRY(tes_ptx_expect(lexer, "]"));
    out_variable->size = (uint32_t)TES_MIN((uint64_t)out_variable->size * count, HUGE_BYTES);
  }
  return TES_OK;
}

// registers: type name ["<" n ">"] {"," name ["<" n ">"]} ";"
tes_status_t tes_ptx_parse_registers(tes_ptx_parser_t* parser) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  tes_ptx_type_t type = TES_PTX_B8;
  TES_TRY(parse_type(lexer, &type));
  do {
    tes_ptx_name_t variable = {.kind = TES_PTX_NAME_REGISTER};
    TES_TRY(tes_ptx_expect_name(lexer, &variable.name));
    if (tes_ptx_accept(lexer, "<")) {
      variable.kind = TES_PTX_NAME_RANGE;
      TES_TRY(tes_ptx_expect_size(lexer, INT32_MAX, &variable.size));
      TES_TRY(tes_ptx_expect(lexer, ">"));
    }
    TES_TRY(tes_ptx_declare(parser, variable));
  } while (tes_ptx_accept(lexer, ","));
  return tes_ptx_expect(lexer, ";");
}

// MLIR declares dynamic shared memory as one static byte, which a card puts in the same place.
tes_status_t tes_ptx_parse_shared(tes_ptx_parser_t* parser) {
  tes_ptx_name_t variable;
  TES_TRY(tes_ptx_parse_variable(&parser->lexer, TES_PTX_NAME_SHARED, &variable));
  if (variable.size == 1 && tes_starts_with(variable.name, "__dynamic_shmem__")) variable.size = 0;
  TES_TRY(tes_ptx_declare(parser, variable));
  return tes_ptx_expect(&parser->lexer, ";");
}

tes_status_t tes_ptx_parse_param(tes_ptx_parser_t* parser) {
  tes_ptx_kernel_t* kernel = parser->kernel;
  tes_ptx_name_t variable;
  TES_TRY(tes_ptx_parse_variable(&parser->lexer, TES_PTX_NAME_OFFSET, &variable));
  variable.position = tes_ptx_align(kernel->param_bytes, variable.alignment);
  kernel->param_bytes = variable.position + variable.size;
  if (kernel->param_bytes > TES_PTX_MAX_PARAM_BYTES) {
    return tes_error(parser->diag, parser->lexer.loc, "'%s' ends at byte %u; the limit is %d",
                     variable.name, kernel->param_bytes, TES_PTX_MAX_PARAM_BYTES);
  }
  TES_PUSH(parser->arena, &kernel->params, (tes_ptx_param_t){variable.position, variable.size});
  return tes_ptx_declare(parser, variable);
}

// An argument lasts for one call, so it may lie where those of finished calls did.
tes_status_t tes_ptx_parse_local(tes_ptx_parser_t* parser, tes_ptx_name_kind_t kind) {
  uint32_t* used = &parser->kernel->local_bytes;
  tes_ptx_name_t variable;
  TES_TRY(tes_ptx_parse_variable(&parser->lexer, kind, &variable));
  variable.position = tes_ptx_align(
      kind == TES_PTX_NAME_ARGUMENT ? parser->scope->local_end : *used, variable.alignment);
  parser->scope->local_end = variable.position + variable.size;
  *used = TES_MAX(*used, parser->scope->local_end);
  if (*used > TES_PTX_MAX_LOCAL_BYTES) {
    return tes_ptx_refuse(parser, "'%s' ends at byte %u; the limit is %d", variable.name, *used,
                          TES_PTX_MAX_LOCAL_BYTES);
  }
  TES_TRY(tes_ptx_declare(parser, variable));
  return tes_ptx_expect(&parser->lexer, ";");
}

// global: [".attribute" "(" ... ")"] variable ["=" values] ";"
// Compilers leave many behind that nothing uses, so the values are read at the first use.
tes_status_t tes_ptx_parse_global(tes_ptx_parser_t* parser) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  if (tes_ptx_accept(lexer, ".attribute")) tes_ptx_skip_past(lexer, ")");
  tes_ptx_name_t variable;
  TES_TRY(tes_ptx_parse_variable(lexer, TES_PTX_NAME_GLOBAL, &variable));
  if (tes_ptx_accept(lexer, "=")) variable.definition = tes_ptx_bookmark(lexer);
  tes_ptx_skip_past(lexer, ";");
  return tes_ptx_declare(parser, variable);
}

// values: constant | "{" constant {"," constant} "}"
static tes_status_t parse_values(tes_ptx_lexer_t lexer, const tes_ptx_name_t* variable,
                                 tes_text_t* image) {
  size_t size = ((size_t)tes_ptx_bits(variable->type) + 7) / 8;
  bool is_list = tes_ptx_accept(&lexer, "{");
  do {
    tes_ptx_lexer_t ahead = lexer;
    tes_ptx_advance(&ahead);
    if (lexer.kind == TES_PTX_TOKEN_NAME || tes_streq(lexer.token, "{") ||
        (lexer.kind == TES_PTX_TOKEN_NUMBER && tes_streq(ahead.token, "("))) {
      return tes_fail(lexer.diag, TES_INCONCLUSIVE, lexer.loc,
                      "the emulator knows only a flat list of numbers as the values of '%s'",
                      variable->name);
    }
    uint64_t bits = 0;
    TES_TRY(tes_ptx_parse_constant(&lexer, size == 8, &bits));
    tes_text_append(image, &bits, size);
  } while (is_list && tes_ptx_accept(&lexer, ","));
  return tes_ptx_expect(&lexer, is_list ? "}" : ";");
}

static void pad(tes_text_t* image, size_t size) {
  while (image->size < size) tes_text_append(image, "", 1);
}

tes_status_t tes_ptx_place_global(tes_ptx_parser_t* parser, const tes_ptx_name_t* variable,
                                  uint32_t* out_offset) {
  tes_text_t* image = &parser->constants;
  if (!variable->definition) {
    return tes_ptx_refuse(parser,
                          "the emulator knows only those variables of a module that have initial "
                          "values and are never written, and '%s' has none",
                          variable->name);
  }
  uint32_t start = parser->kernel->constant_start;
  *out_offset = tes_ptx_align(start + (uint32_t)image->size, variable->alignment);
  size_t end = *out_offset - start + variable->size;
  if (end > MAX_CONSTANT_BYTES) {
    return tes_ptx_refuse(parser,
                          "the emulator holds 1 MiB of a module's variables, and '%s' is more",
                          variable->name);
  }
  pad(image, *out_offset - start);
  TES_TRY(parse_values(*variable->definition, variable, image));
  if (variable->size && image->size > end) {
    return tes_error(parser->diag, variable->definition->loc, "'%s' has more values than elements",
                     variable->name);
  }
  pad(image, end);
  return TES_OK;
}
