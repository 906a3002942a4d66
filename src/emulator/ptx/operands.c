// Reads an instruction's operands as its form spells them.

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

// A float gets the width of the instruction's sources.
static tes_status_t parse_literal(reader_t* reader, uint32_t* out_slot) {
  const tes_ptx_words_t* words = &reader->instruction->words;
  bool wants_double = words->type_count && tes_ptx_bits(words->types[words->type_count - 1]) == 64;
  uint64_t value = 0;
  TES_TRY(tes_ptx_parse_constant(reader->lexer, wants_double, &value));
  return tes_ptx_value_slot(reader->parser, TES_PTX_LITERAL, value, out_slot);
}

static bool is_at_name(const tes_ptx_lexer_t* lexer) {
  return lexer->kind == TES_PTX_TOKEN_NAME && !tes_streq(lexer->token, "WARP_SZ");
}

static bool is_at_offset(const tes_ptx_lexer_t* lexer) {
  return tes_streq(lexer->token, "+") || tes_streq(lexer->token, "-");
}

// What may follow the name of a variable: it moves the address in `slot`.
static tes_status_t parse_displacement(reader_t* reader, uint32_t* slot) {
  if (!is_at_offset(reader->lexer)) return TES_OK;
  tes_ptx_slot_t base = reader->parser->kernel->slots.items[*slot];
  if (base.kind == TES_PTX_REGISTER || base.kind == TES_PTX_SPECIAL) {
    return tes_ptx_refuse(reader->parser, "the emulator adds to a register only inside [ ]");
  }
  uint64_t offset = 0;
  TES_TRY(tes_ptx_parse_expression(reader->lexer, &offset));
  return tes_ptx_value_slot(reader->parser, base.kind, base.value + offset, slot);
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
  if (!is_at_name(lexer)) {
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

// scalar: "!" name | value [offset] | "{" value "}"
static tes_status_t parse_scalar(reader_t* reader) {
  tes_ptx_lexer_t ahead = *reader->lexer;
  if (!reader->operand->is_written && tes_ptx_accept(&ahead, "!") && is_at_name(&ahead)) {
    reader->operand->is_negated = true;
    *reader->lexer = ahead;
  }
  bool has_braces = tes_ptx_accept(reader->lexer, "{");
  bool may_move = !reader->operand->is_written && is_at_name(reader->lexer);
  TES_TRY(parse_value(reader));
  if (may_move) TES_TRY(parse_displacement(reader, &reader->slots[0]));
  return has_braces ? tes_ptx_expect(reader->lexer, "}") : TES_OK;
}

// address: "[" value [offset] ["," vector] "]"
static tes_status_t parse_address(reader_t* reader, bool has_coordinates) {
  tes_ptx_lexer_t* lexer = reader->lexer;
  TES_TRY(tes_ptx_expect(lexer, "["));
  TES_TRY(parse_value(reader));
  if (is_at_offset(lexer)) {
    uint64_t offset = 0;
    TES_TRY(tes_ptx_parse_expression(lexer, &offset));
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
      return tes_streq(reader->lexer->token, "{") ? parse_vector(reader) : parse_scalar(reader);
    case TES_PTX_OPERAND_ADDRESS:
    case TES_PTX_OPERAND_BOX:
      return parse_address(reader, kind == TES_PTX_OPERAND_BOX);
    case TES_PTX_OPERAND_LABEL:
      return parse_label(reader);
    case TES_PTX_OPERAND_LITERAL:
      if (!is_at_name(reader->lexer)) return parse_value(reader);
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

// The carry flag is a register like any other: a second result, and a last operand.
static tes_status_t add_carry(tes_ptx_parser_t* parser, tes_ptx_instruction_t* instruction) {
  unsigned traits = instruction->form->traits;
  if (!(traits & (TES_PTX_READS_CARRY | TES_PTX_WRITES_CARRY))) return TES_OK;
  uint32_t* slots = TES_NEW_ARRAY(parser->arena, uint32_t, 2);
  slots[0] = instruction->operands[0].slots[0];
  TES_TRY(tes_ptx_carry_slot(parser, &slots[1]));
  if (traits & TES_PTX_WRITES_CARRY) {
    instruction->operands[0] = (tes_ptx_operand_t){slots, 2, .is_written = true};
  }
  if (traits & TES_PTX_READS_CARRY) {
    instruction->operands[instruction->operand_count++] =
        (tes_ptx_operand_t){.slots = &slots[1], .count = 1};
  }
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
  TES_TRY(add_carry(parser, instruction));
  return tes_ptx_expect(&parser->lexer, ";");
}
