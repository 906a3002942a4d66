#include "src/symbolic/run/tile_rules.h"

#include "src/machine/core/poison.h"
#include "src/machine/ops/details.h"

typedef tes_poison_token_t token_t;

static const tes_shape_t* shape_of(const tes_operand_t* operand) { return &operand->type->shape; }

const char* tes_tile_noun(tes_merged_t* run, const tes_instr_t* in) {
  return tes_format(run->arena, "the result of %s", tes_opcode_name(in->opcode));
}

static tes_element_t argument(tes_merged_t* run, const tes_tile_result_t* result, int arg,
                              tes_sym_t index) {
  const tes_operand_t* operand = &result->in->args[arg];
  return tes_datum_element(run, &result->args[arg], tes_operand_dtype(operand),
                           operand->count == 1 ? run->no : index);
}

static tes_sym_t quotient(tes_merged_t* run, tes_sym_t x, int64_t divisor) {
  return tes_sym_quotient(run->table, x, tes_merged_int(run, divisor));
}

static tes_sym_t modulo(tes_merged_t* run, tes_sym_t x, int64_t divisor) {
  return tes_sym_modulo(run->table, x, tes_merged_int(run, divisor));
}

// --- Element by element --------------------------------------------------------------------------

static token_t stay_in_place(tes_merged_t* run, const tes_tile_result_t* result, int arg) {
  token_t token = result->args[arg].token;
  const tes_instr_t* in = result->in;
  return in->args[arg].count == in->out.count
             ? token
             : tes_token_anywhere(run, token.exists, in->out.count);
}

static token_t go_anywhere(tes_merged_t* run, const tes_tile_result_t* result, int arg) {
  const char* what =
      tes_format(run->arena, "where %s takes poison", tes_opcode_name(result->in->opcode));
  return (token_t){result->args[arg].token.exists,
                   tes_merged_guess(run, 0, result->in->out.count - 1, what)};
}

// A mask that the machine would not compute hides nothing.
static token_t pass_select(tes_merged_t* run, const tes_tile_result_t* result, int arg) {
  token_t token = stay_in_place(run, result, arg);
  if (arg == 0 || !tes_merged_follows(run, &result->in->args[0])) return token;
  tes_sym_t is_false = tes_sym_is_zero(run->table, argument(run, result, 0, token.at).value);
  return tes_token_only_if(run, token, arg == 2 ? is_false : tes_sym_not(run->table, is_false));
}

static token_t pass_bitwise(tes_merged_t* run, const tes_tile_result_t* result, int arg) {
  tes_sym_table_t* t = run->table;
  token_t token = result->args[arg].token;
  if (!tes_merged_follows(run, &result->in->args[1 - arg])) return token;
  tes_element_t other = argument(run, result, 1 - arg, token.at);
  tes_sym_t settles = tes_sym_equal(t, other.value, tes_sym_int(t, result->in->opcode->variant));
  return tes_token_only_if(run, token, tes_sym_or(t, other.doubt, tes_sym_not(t, settles)));
}

tes_element_t tes_tile_find_each(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index) {
  const tes_tile_result_t* result = (const tes_tile_result_t*)lazy;
  const tes_instr_t* in = result->in;
  tes_element_t args[3];
  for (int i = 0; i < in->arg_count; i++) args[i] = argument(run, result, i, index);
  tes_element_t element = tes_scalar_run(run, in, args);
  if (!element.value) {
    element.value = tes_merged_guess_word(run, tes_operand_dtype(&in->out), tes_tile_noun(run, in));
  }
  return element;
}

// --- Constants -----------------------------------------------------------------------------------

typedef struct {
  tes_sym_table_t* table;
  const tes_word_t* words;
} words_t;

static tes_sym_t word_at(void* context, int64_t index) {
  const words_t* words = context;
  return tes_sym_int(words->table, words->words[index].i);
}

static tes_element_t find_constant(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index) {
  const tes_instr_t* in = ((const tes_tile_result_t*)lazy)->in;
  if (!in->detail) return (tes_element_t){tes_merged_int(run, (int32_t)in->immediate), run->no};
  tes_merged_spend(run, index->high - index->low);
  return (tes_element_t){tes_sym_look_up(run->table, index, in->out.count, word_at,
                                         &(words_t){run->table, in->detail}),
                         run->no};
}

static tes_element_t find_iota(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index) {
  const tes_instr_t* in = ((const tes_tile_result_t*)lazy)->in;
  const tes_shape_t* shape = shape_of(&in->out);
  const uint32_t* weights = in->detail;
  tes_sym_t indices[TES_MAX_RANK];
  tes_index_split(run, index, shape->rank, shape->dims, indices);
  tes_sym_t value = run->no;
  for (int d = 0; d < shape->rank; d++) {
    value = tes_sym_add_scaled(run->table, value, indices[d], weights[d]);
  }
  return (tes_element_t){tes_sym_wrap(run->table, value, tes_number_bits(shape->dtype), true),
                         run->no};
}

// --- Ops that move elements ----------------------------------------------------------------------

// The element that a gather reads for its result's `index`.
static tes_sym_t gathered_from(tes_merged_t* run, const tes_gather_t* gather, tes_sym_t index) {
  tes_sym_t indices[TES_MAX_RANK + 1];
  tes_index_split(run, index, gather->rank, gather->sizes, indices);
  tes_sym_t at = tes_merged_int(run, gather->offset);
  for (int d = 0; d < gather->rank; d++) {
    at = tes_sym_add_scaled(run->table, at, indices[d], gather->strides[d]);
  }
  return at;
}

// The reverse. The dimensions of a slice or a transpose nest, so the index is read off digit by
// digit, from the longest stride down.
static token_t gather_token(tes_merged_t* run, const tes_gather_t* gather, token_t token) {
  tes_sym_table_t* t = run->table;
  tes_sym_t indices[TES_MAX_RANK + 1] = {0};
  tes_sym_t rest = tes_sym_plus(t, token.at, -gather->offset);
  tes_sym_t is_read = run->yes;
  for (int done = 0; done < gather->rank; done++) {
    int d = 0;
    while (indices[d]) d++;
    for (int other = d; other < gather->rank; other++) {
      if (!indices[other] && gather->strides[other] > gather->strides[d]) d = other;
    }
    if (gather->strides[d] == 0) {
      indices[d] = tes_sym_variable(t, 0, gather->sizes[d] - 1);
      continue;
    }
    indices[d] = quotient(run, rest, gather->strides[d]);
    rest = modulo(run, rest, gather->strides[d]);
    is_read = tes_sym_and(t, is_read,
                          tes_sym_is_index(t, indices[d], tes_merged_int(run, gather->sizes[d])));
  }
  token.at = tes_index_join(run, indices, gather->rank, gather->sizes);
  return tes_token_only_if(run, token, tes_sym_and(t, is_read, tes_sym_is_zero(t, rest)));
}

static bool has_nested_dimensions(const tes_gather_t* gather) {
  for (int d = 0; d < gather->rank; d++) {
    int64_t span = 0;
    for (int other = 0; other < gather->rank; other++) {
      if (other == d || gather->strides[other] > gather->strides[d]) continue;
      span += (gather->sizes[other] - 1) * gather->strides[other];
    }
    if (gather->strides[d] && span >= gather->strides[d]) return false;
  }
  return true;
}

static token_t pass_gather(tes_merged_t* run, const tes_tile_result_t* result, int arg) {
  const tes_gather_t* gather = result->in->detail;
  return has_nested_dimensions(gather) ? gather_token(run, gather, result->args[arg].token)
                                       : go_anywhere(run, result, arg);
}

static tes_element_t find_gathered(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index) {
  const tes_tile_result_t* result = (const tes_tile_result_t*)lazy;
  return argument(run, result, 0, gathered_from(run, result->in->detail, index));
}

// `immediate` is the number of rows, in each of which the operands lie side by side.
static token_t pass_concatenate(tes_merged_t* run, const tes_tile_result_t* result, int arg) {
  const tes_instr_t* in = result->in;
  token_t token = result->args[arg].token;
  int64_t start = 0;
  for (int i = 0; i < arg; i++) start += in->args[i].count / in->immediate;
  int64_t length = in->args[arg].count / in->immediate;
  token.at =
      tes_sym_add_scaled(run->table, tes_sym_plus(run->table, modulo(run, token.at, length), start),
                         quotient(run, token.at, length), in->out.count / in->immediate);
  return token;
}

static tes_element_t find_concatenated(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index) {
  tes_sym_table_t* t = run->table;
  const tes_tile_result_t* result = (const tes_tile_result_t*)lazy;
  const tes_instr_t* in = result->in;
  tes_sym_t row = quotient(run, index, in->out.count / in->immediate);
  tes_sym_t column = modulo(run, index, in->out.count / in->immediate);
  tes_element_t element = {0};
  for (int i = 0; i < in->arg_count; i++) {
    int64_t dims[] = {in->immediate, in->args[i].count / in->immediate};
    if (column->high >= 0 && column->low < dims[1]) {
      tes_element_t own =
          argument(run, result, i, tes_index_join(run, (tes_sym_t[]){row, column}, 2, dims));
      tes_sym_t is_reached = element.value ? tes_sym_at_most(t, run->no, column) : run->yes;
      if (!element.value) element = own;
      element = (tes_element_t){tes_sym_choose(t, is_reached, own.value, element.value),
                                tes_sym_choose(t, is_reached, own.doubt, element.doubt)};
    }
    column = tes_sym_plus(t, column, -dims[1]);
  }
  return element;
}

// `index`, with its place along the dimension `immediate` of the result replaced by one in a line
// of `size` elements, which wraps.
static tes_sym_t along_line(tes_merged_t* run, const tes_instr_t* in, tes_sym_t index,
                            tes_sym_t place, int64_t size) {
  int64_t stride = tes_gather_stride(shape_of(&in->out), in->immediate);
  int64_t block = tes_gather_stride(shape_of(&in->out), in->immediate - 1);
  tes_sym_t line =
      tes_sym_add_scaled(run->table, modulo(run, place, size), quotient(run, index, block), size);
  return tes_sym_add_scaled(run->table, modulo(run, index, stride), line, stride);
}

// Where a rotation takes the element `index` to, or with `sign` -1 from.
static tes_sym_t rotate(tes_merged_t* run, const tes_tile_result_t* result, tes_sym_t index,
                        int sign) {
  const tes_instr_t* in = result->in;
  const tes_skew_detail_t* skew = in->detail;
  int64_t size = shape_of(&in->out)->dims[in->immediate];
  tes_sym_t line = along_line(run, in, index, run->no, size);
  tes_sym_t amount =
      tes_sym_add_scaled(run->table, argument(run, result, 1, run->no).value,
                         modulo(run, quotient(run, line, skew->stride), skew->size), skew->step);
  tes_sym_t place = quotient(run, index, tes_gather_stride(shape_of(&in->out), in->immediate));
  return along_line(run, in, index, tes_sym_add_scaled(run->table, place, amount, sign), size);
}

static token_t pass_rotate(tes_merged_t* run, const tes_tile_result_t* result, int arg) {
  token_t token = result->args[arg].token;
  if (arg == 1 || !tes_merged_follows(run, &result->in->args[1])) {
    return tes_token_anywhere(run, token.exists, result->in->out.count);
  }
  return (token_t){token.exists, rotate(run, result, token.at, 1)};
}

static tes_element_t find_rotated(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index) {
  const tes_tile_result_t* result = (const tes_tile_result_t*)lazy;
  tes_element_t element = argument(run, result, 0, rotate(run, result, index, -1));
  element.doubt =
      tes_sym_or(run->table, element.doubt, tes_token_exists(run, result->args[1].token));
  return element;
}

static tes_sym_t taken_from(tes_merged_t* run, const tes_tile_result_t* result, tes_sym_t index) {
  const tes_instr_t* in = result->in;
  return along_line(run, in, index, argument(run, result, 1, index).value,
                    shape_of(&in->args[0])->dims[in->immediate]);
}

static token_t pass_take(tes_merged_t* run, const tes_tile_result_t* result, int arg) {
  token_t token = result->args[arg].token;
  bool has_indices = tes_merged_follows(run, &result->in->args[1]);
  if (arg == 1 && has_indices) return token;
  token_t anywhere = tes_token_anywhere(run, token.exists, result->in->out.count);
  if (!has_indices) return anywhere;
  return tes_token_only_if(
      run, anywhere, tes_sym_equal(run->table, taken_from(run, result, anywhere.at), token.at));
}

static tes_element_t find_taken(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index) {
  const tes_tile_result_t* result = (const tes_tile_result_t*)lazy;
  tes_element_t element = argument(run, result, 0, taken_from(run, result, index));
  element.doubt = tes_sym_or(run->table, element.doubt, argument(run, result, 1, index).doubt);
  return element;
}

// --- Ops that combine elements -------------------------------------------------------------------

static token_t pass_bitcast(tes_merged_t* run, const tes_tile_result_t* result, int arg) {
  const tes_packing_detail_t* packing = result->in->detail;
  token_t token = result->args[arg].token;
  tes_sym_t row = quotient(run, token.at, packing->columns);
  if (packing->to_bits > packing->from_bits) {
    row = quotient(run, row, packing->to_bits / packing->from_bits);
  } else {
    int ratio = packing->from_bits / packing->to_bits;
    row = tes_sym_add_scaled(run->table, tes_sym_variable(run->table, 0, ratio - 1), row, ratio);
  }
  if (packing->to_bits == packing->from_bits) return token;
  token.at = tes_sym_add_scaled(run->table, modulo(run, token.at, packing->columns), row,
                                packing->columns);
  return token;
}

static tes_element_t find_same(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index) {
  return argument(run, (const tes_tile_result_t*)lazy, 0, index);
}

static token_t pass_reduction(tes_merged_t* run, const tes_tile_result_t* result, int arg) {
  const tes_reduction_detail_t* reduction = result->in->detail;
  token_t token = result->args[arg].token;
  if (arg == 0) token.at = gathered_from(run, &reduction->targets, token.at);
  return token;
}

static tes_element_t find_reduced(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index) {
  tes_sym_table_t* t = run->table;
  const tes_tile_result_t* result = (const tes_tile_result_t*)lazy;
  const tes_reduction_detail_t* reduction = result->in->detail;
  const tes_gather_t* targets = &reduction->targets;
  int bits = tes_number_bits(tes_operand_dtype(&result->in->out));
  tes_element_t total = argument(run, result, 1, index);
  int64_t count = result->in->args[0].count / result->in->out.count;
  for (int64_t i = 0; i < count && !tes_merged_is_over(run); i++) {
    tes_sym_t indices[TES_MAX_RANK + 1];
    int64_t rest = i;
    for (int d = targets->rank - 1; d >= 0; d--) {
      bool is_kept = targets->strides[d] != 0;
      indices[d] = is_kept
                       ? modulo(run, quotient(run, index, targets->strides[d]), targets->sizes[d])
                       : tes_merged_int(run, rest % targets->sizes[d]);
      if (!is_kept) rest /= targets->sizes[d];
    }
    tes_element_t own =
        argument(run, result, 0, tes_index_join(run, indices, targets->rank, targets->sizes));
    tes_sym_t value = tes_scalar_apply(t, reduction->integer_op, bits, total.value, own.value);
    total =
        (tes_element_t){tes_sym_wrap(t, value, bits, true), tes_sym_or(t, total.doubt, own.doubt)};
  }
  return total;
}

// A factor's element takes part in one row, or one column, of the result.
static token_t pass_product(tes_merged_t* run, const tes_tile_result_t* result, int arg) {
  const tes_matmul_detail_t* matmul = result->in->detail;
  const tes_product_t* p = &matmul->product;
  token_t token = result->args[arg].token;
  if (arg == 2) return token;
  if (!tes_gather_is_identity(&matmul->arrangements[arg])) {
    token = gather_token(run, &matmul->arrangements[arg], token);
  }
  if (!token.exists) return token;
  bool is_summed_first = arg == 0 ? p->transpose_a : !p->transpose_b;
  int64_t kept = arg == 0 ? p->m : p->n;
  int64_t dims[] = {p->batches, is_summed_first ? p->k : kept, is_summed_first ? kept : p->k};
  tes_sym_t indices[3];
  tes_index_split(run, token.at, 3, dims, indices);
  indices[1 + arg] = indices[is_summed_first ? 2 : 1];
  indices[2 - arg] = tes_sym_variable(run->table, 0, (arg == 0 ? p->n : p->m) - 1);
  token.at = tes_index_join(run, indices, 3, (int64_t[]){p->batches, p->m, p->n});
  return token;
}

// --- The table -----------------------------------------------------------------------------------

static const tes_tile_rule_t rules[TES_OP_KIND_COUNT] = {
    [TES_OP_ARITH_CONSTANT] = {.find = find_constant},
    [TES_OP_TES_IOTA] = {.find = find_iota},
    [TES_OP_TPU_IOTA] = {.find = find_iota},
    [TES_OP_ARITH_SELECT] = {pass_select, tes_tile_find_each, .may_drop_poison = true},
    [TES_OP_ARITH_ANDI] = {pass_bitwise, tes_tile_find_each, .may_drop_poison = true},
    [TES_OP_ARITH_ORI] = {pass_bitwise, tes_tile_find_each, .may_drop_poison = true},
    [TES_OP_VECTOR_BROADCAST] = {pass_gather, .find = find_gathered},
    [TES_OP_VECTOR_SPLAT] = {pass_gather, .find = find_gathered},
    [TES_OP_VECTOR_TRANSPOSE] = {pass_gather, .find = find_gathered},
    [TES_OP_TPU_TRANSPOSE] = {pass_gather, .find = find_gathered},
    [TES_OP_VECTOR_EXTRACT] = {pass_gather, .find = find_gathered},
    [TES_OP_VECTOR_EXTRACT_STRIDED_SLICE] = {pass_gather, .find = find_gathered},
    [TES_OP_TPU_REPEAT] = {pass_gather, .find = find_gathered},
    [TES_OP_TPU_CONCATENATE] = {pass_concatenate, .find = find_concatenated},
    [TES_OP_TPU_DYNAMIC_ROTATE] = {pass_rotate, .find = find_rotated},
    [TES_OP_TPU_DYNAMIC_GATHER] = {pass_take, .find = find_taken},
    [TES_OP_ARITH_BITCAST] = {pass_bitcast, .find = find_same},
    [TES_OP_TPU_BITCAST] = {pass_bitcast, .find = find_same},
    [TES_OP_VECTOR_BITCAST] = {pass_bitcast, .find = find_same},
    [TES_OP_VECTOR_MULTI_REDUCTION] = {pass_reduction, .find = find_reduced},
    [TES_OP_TPU_REDUCE_INDEX] = {.move_token = pass_reduction},
    [TES_OP_TPU_MATMUL] = {.move_token = pass_product},
    [TES_OP_TES_DOT] = {.move_token = pass_product},
};

tes_tile_rule_t tes_tile_rule_for(const tes_instr_t* in) {
  tes_tile_rule_t rule = rules[in->opcode->kind];
  if (!rule.move_token && !rule.find) {
    bool is_elementwise = in->opcode->spread == tes_spread_elementwise;
    rule = is_elementwise ? (tes_tile_rule_t){stay_in_place, .find = tes_tile_find_each}
                          : (tes_tile_rule_t){.move_token = go_anywhere};
  }
  for (int i = 0; i < in->arg_count; i++) {
    const tes_operand_t* arg = &in->args[i];
    bool is_repacked = rule.find == find_same && arg->count != in->out.count;
    if (tes_dtype_is_float(tes_operand_dtype(arg)) || is_repacked) rule.find = NULL;
  }
  if (rule.find == tes_tile_find_each && in->arg_count > 3) rule.find = NULL;
  return rule;
}
