// Reads an instruction's operands as its form spells them.

#include <stdlib.h>
#include <string.h>

#include "src/base/dtype.h"
#include "src/emulator/ptx/parser.h"

enum { MAX_VECTOR = 128 };

// One operand while it is being read.
typedef struct {
  tes_ptx_parser_t* parser;
  tes_ptx_lexer_t* lexer;
  const tes_ptx_instruction_t* instruction;
  tes_ptx_operand_t* operand;
  uint32_t slots[MAX_VECTOR];
} reader_t;

// 0f3F800000, 0d3FF0000000000000 or 1.0: its bits at the width of the instruction's sources.
static bool read_float(const reader_t* reader, const char* token, bool is_negative,
                       uint64_t* out_bits) {
  const tes_ptx_words_t* words = &reader->instruction->words;
  bool wants_double = words->type_count && tes_ptx_bits(words->types[words->type_count - 1]) == 64;
  tes_dtype_t wanted = wants_double ? TES_F64 : TES_F32;
  tes_dtype_t written = (token[1] | 32) == 'f' ? TES_F32 : TES_F64;
  size_t digits = 2 * (size_t)tes_dtype_bytes(written);
  char* end = NULL;
  if (token[0] == '0' && ((token[1] | 32) == 'f' || (token[1] | 32) == 'd')) {
    *out_bits = strtoull(token + 2, &end, 16);
    if (end != token + 2 + digits) return false;
    if (written != wanted) {
      *out_bits = tes_float_encode(wanted, tes_float_decode(written, *out_bits));
    }
  } else {
    if (!strchr(token, '.')) return false;
    *out_bits = tes_float_encode(wanted, strtod(token, &end));
  }
  *out_bits ^= (uint64_t)is_negative << (tes_dtype_bits(wanted) - 1);
  return !*end;
}

// literal: ["-"] (integer | float)
static tes_status_t parse_literal(reader_t* reader, uint32_t* out_slot) {
  tes_ptx_lexer_t* lexer = reader->lexer;
  bool is_negative = tes_ptx_accept(lexer, "-");
  if (lexer->kind != TES_PTX_TOKEN_NUMBER) return tes_ptx_unexpected(lexer, "an operand");
  uint64_t value = 0;
  if (read_float(reader, lexer->token, is_negative, &value)) {
    tes_ptx_advance(lexer);
  } else {
    TES_TRY(tes_ptx_expect_integer(lexer, &value));
    if (is_negative) value = -value;
  }
  return tes_ptx_literal_slot(reader->parser, value, out_slot);
}

// value: name | "_" | literal
static tes_status_t parse_value(reader_t* reader) {
  tes_ptx_lexer_t* lexer = reader->lexer;
  if (reader->operand->count == MAX_VECTOR) {
    return tes_error(lexer->diag, lexer->loc, "a vector holds at most %d values", MAX_VECTOR);
  }
  uint32_t* slot = &reader->slots[reader->operand->count++];
  bool is_written = reader->operand->is_written;
  if (is_written && tes_ptx_accept(lexer, "_")) return TES_OK;
  if (lexer->kind != TES_PTX_TOKEN_NAME) {
    return is_written ? tes_ptx_unexpected(lexer, "a register") : parse_literal(reader, slot);
  }
  TES_TRY(tes_ptx_name_slot(reader->parser, lexer->token, slot));
  if (is_written && reader->parser->kernel->slots.items[*slot].kind != TES_PTX_REGISTER) {
    return tes_ptx_unexpected(lexer, "a register");
  }
  tes_ptx_advance(lexer);
  return TES_OK;
}

// vector: "{" value {"," value} "}" | value
static tes_status_t parse_vector(reader_t* reader) {
  if (!tes_ptx_accept(reader->lexer, "{")) return parse_value(reader);
  reader->operand->is_vector = true;
  do {
    TES_TRY(parse_value(reader));
  } while (tes_ptx_accept(reader->lexer, ","));
  return tes_ptx_expect(reader->lexer, "}");
}

// scalar: ["!"] value | "{" value "}"
static tes_status_t parse_scalar(reader_t* reader) {
  reader->operand->is_negated = !reader->operand->is_written && tes_ptx_accept(reader->lexer, "!");
  bool has_braces = tes_ptx_accept(reader->lexer, "{");
  TES_TRY(parse_value(reader));
  return has_braces ? tes_ptx_expect(reader->lexer, "}") : TES_OK;
}

// address: "[" value ["+" integer | "-" integer] ["," vector] "]"
static tes_status_t parse_address(reader_t* reader, bool has_coordinates) {
  tes_ptx_lexer_t* lexer = reader->lexer;
  TES_TRY(tes_ptx_expect(lexer, "["));
  TES_TRY(parse_value(reader));
  if (tes_ptx_accept(lexer, "+") || tes_streq(lexer->token, "-")) {
    uint64_t offset = 0;
    TES_TRY(tes_ptx_expect_integer(lexer, &offset));
    reader->operand->number = (int64_t)offset;
  }
  if (has_coordinates) {
    TES_TRY(tes_ptx_expect(lexer, ","));
    TES_TRY(parse_vector(reader));
  }
  return tes_ptx_expect(lexer, "]");
}

static tes_status_t parse_label(reader_t* reader) {
  tes_ptx_parser_t* parser = reader->parser;
  tes_ptx_jump_t jump = {parser->kernel->instructions.count, NULL, parser->scope,
                         reader->lexer->loc};
  TES_TRY(tes_ptx_expect_name(reader->lexer, &jump.label));
  TES_PUSH(parser->arena, &parser->jumps, jump);
  return TES_OK;
}

static tes_status_t parse_by_kind(reader_t* reader, tes_ptx_operand_kind_t kind) {
  reader->operand->is_written = kind == TES_PTX_OPERAND_DST || kind == TES_PTX_OPERAND_DST_LIST;
  switch (kind) {
    case TES_PTX_OPERAND_DST_LIST:
      TES_TRY(parse_vector(reader));
      return tes_ptx_accept(reader->lexer, "|") ? parse_value(reader) : TES_OK;
    case TES_PTX_OPERAND_SRC_LIST:
      return parse_vector(reader);
    case TES_PTX_OPERAND_ADDRESS:
    case TES_PTX_OPERAND_BOX:
      return parse_address(reader, kind == TES_PTX_OPERAND_BOX);
    case TES_PTX_OPERAND_LABEL:
      return parse_label(reader);
    case TES_PTX_OPERAND_LITERAL:
      if (reader->lexer->kind != TES_PTX_TOKEN_NAME) return parse_value(reader);
      return tes_ptx_unexpected(reader->lexer, "an integer literal");
    default:
      return parse_scalar(reader);
  }
}

static tes_status_t parse_operand(tes_ptx_parser_t* parser, tes_ptx_instruction_t* instruction,
                                  tes_ptx_operand_kind_t kind) {
  tes_ptx_operand_t* operand = &instruction->operands[instruction->operand_count++];
  reader_t reader = {
      .parser = parser, .lexer = &parser->lexer, .instruction = instruction, .operand = operand};
  TES_TRY(parse_by_kind(&reader, kind));
  operand->slots = tes_arena_copy(parser->arena, reader.slots, operand->count * sizeof(uint32_t));
  const tes_ptx_slot_t* first = &parser->kernel->slots.items[reader.slots[0]];
  bool has_offset = kind == TES_PTX_OPERAND_ADDRESS || kind == TES_PTX_OPERAND_BOX;
  if (!has_offset && first->kind == TES_PTX_LITERAL) operand->number = (int64_t)first->value;
  return TES_OK;
}

// operands: [operand {"," operand}] ";"
tes_status_t tes_ptx_parse_operands(tes_ptx_parser_t* parser, tes_ptx_instruction_t* instruction) {
  for (int i = 0; i < tes_ptx_max_operands(instruction->form); i++) {
    tes_ptx_operand_rule_t rule = instruction->form->operands[i];
    if (rule.is_optional && tes_streq(parser->lexer.token, ";")) break;
    if (i > 0) TES_TRY(tes_ptx_expect(&parser->lexer, ","));
    TES_TRY(parse_operand(parser, instruction, rule.kind));
  }
  return tes_ptx_expect(&parser->lexer, ";");
}
