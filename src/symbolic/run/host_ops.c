// The host's segments, as their formulas have them. One without a formula may give anything, and
// takes poison anywhere.

#include "src/symbolic/inputs/formula_terms.h"
#include "src/symbolic/run/memory.h"

// An operand, as it was when the segment ran.
typedef struct {
  tes_dtype_t dtype;
  tes_datum_t contents;
  tes_poison_token_t unwritten;
} operand_t;

typedef struct {
  tes_merged_t* run;
  operand_t* operands;
  tes_formula_terms_t* terms;
  bool has_doubt;
} segment_t;

typedef struct {
  tes_lazy_t lazy;
  const segment_t* segment;
  int result;
  tes_dtype_t dtype;
} result_t;

static tes_sym_t operand_element(void* context, int index, tes_sym_t at) {
  const segment_t* segment = context;
  const operand_t* operand = &segment->operands[index];
  if (!operand->contents.elements) return NULL;
  tes_sym_t word = tes_lazy_element(segment->run, operand->contents.elements, at).value;
  return tes_sym_wrap(segment->run->table, word, tes_number_bits(operand->dtype),
                      tes_dtype_info(operand->dtype)->kind == TES_KIND_SIGNED);
}

static bool may_be_in_doubt(void* context, int index) {
  const operand_t* operand = &((const segment_t*)context)->operands[index];
  return operand->contents.token.exists || operand->unwritten.exists;
}

static tes_sym_t is_at(tes_merged_t* run, tes_poison_token_t token, tes_sym_t at) {
  if (!token.exists) return run->no;
  return tes_sym_and(run->table, token.exists, tes_sym_equal(run->table, token.at, at));
}

static tes_doubt_t operand_doubt(void* context, int index, tes_sym_t at) {
  const segment_t* segment = context;
  const operand_t* operand = &segment->operands[index];
  return (tes_doubt_t){is_at(segment->run, operand->unwritten, at),
                       is_at(segment->run, operand->contents.token, at)};
}

static tes_sym_t guess(void* context, int64_t count, const char* name) {
  tes_merged_t* run = ((const segment_t*)context)->run;
  return tes_merged_guess(run, 0, TES_MAX(count - 1, 1),
                          tes_format(run->arena, "where the host's %s takes poison", name));
}

static tes_sym_t guess_index(void* context, int64_t count, const char* name) {
  return tes_sym_confine(((const segment_t*)context)->run->table, guess(context, count, name),
                         count);
}

static tes_element_t find_result(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t at) {
  const result_t* result = (const result_t*)lazy;
  tes_formula_terms_t* terms = result->segment->terms;
  tes_element_t element = {tes_formula_terms_element(terms, result->result, at), run->no};
  if (element.value) {
    element.value = tes_sym_wrap(run->table, element.value, tes_number_bits(result->dtype), true);
  } else {
    const char* what =
        tes_format(run->arena, "what the host computes from %s", tes_formula_terms_obstacle(terms));
    element.value = tes_merged_guess_word(run, result->dtype, what);
  }
  if (result->segment->has_doubt) {
    tes_doubt_t doubt = tes_formula_terms_doubt(terms, result->result, at);
    element.doubt = tes_sym_or(run->table, doubt.is_unwritten, doubt.is_poison);
  }
  return element;
}

static void fill_by_formula(tes_merged_t* run, const segment_t* segment, int index,
                            tes_sym_memory_t* memory) {
  result_t result = {{find_result}, segment, index, memory->shape.dtype};
  tes_doubt_t doubt = {run->no, run->no};
  if (segment->has_doubt && tes_shape_elements(&memory->shape) > 0) {
    doubt = tes_formula_terms_doubt(segment->terms, index, memory->watched);
  }
  // A kernel may ask about the watched element and about the token at once, on two chains.
  tes_poison_token_t token = {0};
  if (!tes_sym_is_false(doubt.is_poison)) {
    tes_sym_t at = tes_sym_memory_any_element(run, &memory->shape);
    token = tes_token_at(tes_formula_terms_doubt(segment->terms, index, at).is_poison, at);
  }
  tes_sym_memory_fill(run, memory, tes_arena_copy(run->arena, &result, sizeof result),
                      tes_token_settle(run, token), doubt.is_unwritten);
}

static void fill_with_guesses(tes_merged_t* run, segment_t* segment, size_t operand_count,
                              tes_sym_memory_t* memory) {
  tes_sym_t doubt = run->no;
  for (size_t i = 0; i < operand_count; i++) {
    const operand_t* operand = &segment->operands[i];
    doubt = tes_sym_or(run->table, doubt, tes_token_exists(run, operand->contents.token));
    doubt = tes_sym_or(run->table, doubt, tes_token_exists(run, operand->unwritten));
  }
  doubt = tes_sym_and(run->table, doubt, guess(segment, 2, "work"));
  tes_sym_memory_fill(run, memory, NULL,
                      tes_token_anywhere(run, doubt, tes_shape_elements(&memory->shape)), run->no);
}

void tes_merged_run_segment(tes_merged_t* run, const tes_step_t* step,
                            tes_sym_memory_t* const* operands, tes_sym_memory_t* const* results) {
  segment_t* segment = TES_NEW(run->arena, segment_t);
  *segment = (segment_t){run, TES_NEW_ARRAY(run->arena, operand_t, step->operands.count), NULL, 0};
  for (size_t i = 0; i < step->operands.count; i++) {
    const tes_sym_memory_t* memory = operands[i];
    segment->operands[i] = (operand_t){
        run->problem->program->values.items[step->operands.items[i]].shape.dtype,
        memory->contents.datum, tes_token_at(memory->is_unwritten.datum.scalar, memory->watched)};
    segment->has_doubt |= may_be_in_doubt(segment, (int)i);
  }
  if (step->formula) {
    tes_formula_operands_t source = {operand_element, may_be_in_doubt, operand_doubt, guess_index,
                                     segment};
    segment->terms = tes_formula_terms_create(run->table, step->formula, source);
  }
  for (size_t i = 0; i < step->results.count; i++) {
    if (step->formula) {
      fill_by_formula(run, segment, (int)i, results[i]);
    } else {
      fill_with_guesses(run, segment, step->operands.count, results[i]);
    }
  }
}
