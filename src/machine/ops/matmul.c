#include "src/machine/ops/matmul.h"
#include "src/machine/ops/details.h"

#include <stdlib.h>

#include "mlir-c/BuiltinAttributes.h"
#include "src/machine/core/decode.h"
#include "src/machine/core/poison.h"
#include "src/machine/ops/float_product.h"
#include "src/machine/ops/gather.h"
#include "src/machine/ops/ops.h"

#define SPREAD_BLOCK 1024

static int64_t a_index(const tes_product_t* p, int64_t row, int64_t inner) {
  return p->transpose_a ? inner * p->m + row : row * p->k + inner;
}

TES_VECTORIZED static void add_integer_product(const tes_product_t* p, const tes_word_t* a,
                                               const tes_word_t* b, tes_word_t* restrict sum) {
  const int64_t n = p->n;
  const int64_t k = p->k;
  for (int64_t row = 0; row < p->m; row++, sum += n) {
    for (int64_t inner = 0; inner < k; inner++) {
      uint32_t factor = a[a_index(p, row, inner)].u;
      if (p->transpose_b) {
        for (int64_t i = 0; i < n; i++) sum[i].u += factor * b[i * k + inner].u;
      } else {
        for (int64_t i = 0; i < n; i++) sum[i].u += factor * b[inner * n + i].u;
      }
    }
  }
}

void tes_product_add(const tes_product_t* p, const tes_word_t* a, const tes_word_t* b,
                     tes_word_t* sum) {
  int m = (int)p->m;
  int n = (int)p->n;
  int k = (int)p->k;
  for (int64_t batch = 0; batch < p->batches; batch++, a += m * k, b += k * n, sum += m * n) {
    if (tes_dtype_is_float(p->dtype)) {
      tes_float_product_add(p, &a->f, &b->f, &sum->f);
    } else {
      add_integer_product(p, a, b, sum);
    }
    tes_numbers_narrow(p->dtype, sum, m * n);
  }
}

// The worst poison of `count` lines of k elements, which lie along the matrix's rows or else down
// its columns, `pitch` apart.
TES_VECTORIZED static void find_worst(const tes_word_t* poison, int64_t k, int64_t pitch,
                                      bool along_rows, int64_t count, uint32_t* restrict worst) {
  memset(worst, 0, sizeof *worst * (size_t)count);
  for (int64_t line = 0; along_rows && line < count; line++) {
    uint32_t own = 0;
    for (int64_t i = 0; i < k; i++) own = TES_MAX(own, poison[line * k + i].u);
    worst[line] = own;
  }
  for (int64_t i = 0; !along_rows && i < k; i++) {
    for (int64_t line = 0; line < count; line++) {
      worst[line] = TES_MAX(worst[line], poison[i * pitch + line].u);
    }
  }
}

// Poison in a spoils its whole row of the result, and poison in b its whole column.
TES_VECTORIZED static void spread_batch(const tes_product_t* p, const tes_word_t* a,
                                        const tes_word_t* b, tes_word_t* sum) {
  uint32_t rows[SPREAD_BLOCK];
  uint32_t columns[SPREAD_BLOCK];
  for (int64_t top = 0; top < p->m; top += SPREAD_BLOCK) {
    int64_t height = TES_MIN(SPREAD_BLOCK, p->m - top);
    find_worst(a + a_index(p, top, 0), p->k, p->m, !p->transpose_a, height, rows);
    for (int64_t left = 0; left < p->n; left += SPREAD_BLOCK) {
      int64_t width = TES_MIN(SPREAD_BLOCK, p->n - left);
      find_worst(b + left * (p->transpose_b ? p->k : 1), p->k, p->n, p->transpose_b, width,
                 columns);
      for (int64_t row = 0; row < height; row++) {
        tes_word_t* out = sum + (top + row) * p->n + left;
        for (int64_t i = 0; i < width; i++) {
          out[i].u = TES_MAX(out[i].u, TES_MAX(rows[row], columns[i]));
        }
      }
    }
  }
}

void tes_product_spread(const tes_product_t* p, const tes_word_t* a, const tes_word_t* b,
                        tes_word_t* sum) {
  for (int64_t i = 0; i < p->batches; i++) {
    spread_batch(p, a + i * p->m * p->k, b + i * p->k * p->n, sum + i * p->m * p->n);
  }
}

static tes_status_t check_product(tes_decoder_t* d, tes_instr_t* in, const tes_product_t* p) {
  bool of_floats = tes_dtype_is_float(p->dtype);
  for (int i = 0; i < 2; i++) {
    if (tes_dtype_is_float(tes_operand_dtype(&in->args[i])) != of_floats) {
      return tes_decode_refuse(d, "a product of floats with integers is not modelled");
    }
  }
  if (p->batches * p->m * p->n != in->out.count) {
    return tes_decode_refuse(d, "the shape of its result does not fit those of its operands");
  }
  in->cost = in->out.count * p->k / TES_MULTIPLIES_PER_STEP;
  return TES_OK;
}

tes_status_t tes_product_decode(tes_decoder_t* d, tes_instr_t* in, tes_product_t* out_product) {
  const tes_shape_t* a = &in->args[0].type->shape;
  const tes_shape_t* b = &in->args[1].type->shape;
  bool transpose_a = tes_decode_flag(d, "transpose_a") || tes_decode_flag(d, "transpose_lhs");
  bool transpose_b = tes_decode_flag(d, "transpose_b") || tes_decode_flag(d, "transpose_rhs");
  if (a->rank != 2 || b->rank != 2 || !tes_shape_is_valid(a) || !tes_shape_is_valid(b) ||
      a->dims[!transpose_a] != b->dims[transpose_b] || a->dims[!transpose_a] > (1 << 26) ||
      a->dims[transpose_a] > in->out.count || b->dims[!transpose_b] > in->out.count) {
    return tes_decode_refuse(d, "%s cannot be multiplied by %s", tes_shape_format(d->arena, a),
                             tes_shape_format(d->arena, b));
  }
  *out_product = (tes_product_t){.batches = 1,
                                 .m = a->dims[transpose_a],
                                 .n = b->dims[!transpose_b],
                                 .k = a->dims[!transpose_a],
                                 .transpose_a = transpose_a,
                                 .transpose_b = transpose_b,
                                 .dtype = tes_operand_dtype(&in->out)};
  return check_product(d, in, out_product);
}

// --- Products of tiles ---------------------------------------------------------------------------

typedef void (*product_function_t)(const tes_product_t*, const tes_word_t*, const tes_word_t*,
                                   tes_word_t*);

static bool overlap(const tes_word_t* a, int a_count, const tes_word_t* b, int b_count) {
  return (uintptr_t)a < (uintptr_t)(b + b_count) && (uintptr_t)b < (uintptr_t)(a + a_count);
}

static tes_progress_t apply(tes_core_t* core, const tes_instr_t* in, product_function_t function) {
  const tes_matmul_detail_t* matmul = in->detail;
  const tes_word_t* operands[2];
  for (int i = 0; i < 2; i++) {
    operands[i] = tes_words(core, &in->args[i]);
    if (tes_gather_is_identity(&matmul->arrangements[i])) continue;
    tes_word_t* room =
        tes_machine_workspace(core->machine, in, in->args[0].count + in->args[1].count);
    if (!room) return TES_PROGRESS_STOP;
    room += i ? in->args[0].count : 0;
    tes_gather_run(&matmul->arrangements[i], operands[i], room);
    operands[i] = room;
  }
  tes_word_t* sum = tes_words(core, &in->out);
  const tes_word_t* start = tes_words(core, &in->args[2]);
  if (sum != start) memcpy(sum, start, sizeof *sum * in->out.count);
  function(&matmul->product, operands[0], operands[1], sum);
  return TES_PROGRESS_GO;
}

static tes_progress_t run_matmul(tes_core_t* core, const tes_instr_t* in) {
  if (in->out.loan) {
    tes_word_t* start = tes_words(core, &in->args[2]);
    bool is_factor = false;
    for (const tes_operand_t* factor = in->args; factor < in->args + 2; factor++) {
      is_factor |= overlap(start, in->out.count, tes_words(core, factor), factor->count);
    }
    *in->out.loan = is_factor ? core->values + in->out.at : start;
  }
  return apply(core, in, tes_product_add);
}

static void spread_matmul(tes_core_t* core, const tes_instr_t* in) {
  core->frame = core->poison;
  apply(core, in, tes_product_spread);
  core->frame = core->values;
}

// The lists of #tpu.dot_dimension_numbers, in order. A list for b follows the one for a.
enum { CONTRACTING = 0, FREE = 2, RESULT_ORDER = 4, BATCH = 5, LIST_COUNT = 7 };

typedef struct {
  int count;
  long items[2 * TES_MAX_RANK];
} list_t;

static bool parse_lists(const char* text, list_t lists[LIST_COUNT]) {
  for (list_t* list = lists; list < lists + LIST_COUNT; list++) {
    text = strchr(text, '[');
    if (!text) return false;
    for (char* end = NULL; *text != ']' && text[1] != ']'; text = end) {
      if (list->count == (int)TES_COUNT(list->items)) return false;
      list->items[list->count++] = strtol(text + 1, &end, 10);
      if (end == text + 1 || (*end != ',' && *end != ']')) return false;
    }
    text++;
  }
  return true;
}

// Orders an operand's dimensions by three of the lists, and gives the size that each list spans.
static bool arrange(const tes_shape_t* shape, const list_t* const order[3],
                    tes_gather_t* out_gather, int64_t out_sizes[3]) {
  *out_gather = (tes_gather_t){0};
  unsigned seen = 0;
  for (int group = 0; group < 3; group++) {
    out_sizes[group] = 1;
    for (int i = 0; i < order[group]->count; i++) {
      long dim = order[group]->items[i];
      if (dim < 0 || dim >= shape->rank || seen >> dim & 1) return false;
      seen |= 1U << dim;
      out_sizes[group] *= shape->dims[dim];
      tes_gather_add(out_gather, shape->dims[dim], tes_gather_stride(shape, dim));
    }
  }
  return seen == (1U << shape->rank) - 1;
}

// The result must have the batch dimensions, then the free ones of a, then those of b.
static bool has_usual_order(const list_t lists[LIST_COUNT]) {
  const list_t* order = &lists[RESULT_ORDER];
  const list_t* expected[] = {&lists[BATCH], &lists[FREE], &lists[FREE + 1]};
  int at = 0;
  for (int group = 0; group < 3; group++) {
    for (int i = 0; i < expected[group]->count; i++, at += 2) {
      if (at + 2 > order->count || order->items[at] != (group == 2) ||
          order->items[at + 1] != expected[group]->items[i]) {
        return false;
      }
    }
  }
  return at == order->count;
}

// Sees each operand as batches of matrices. One whose dimensions already lie by rows or by columns
// is used as it is, and any other is gathered into order.
static bool read_dimension_numbers(const char* text, const tes_instr_t* in,
                                   tes_matmul_detail_t* matmul) {
  list_t lists[LIST_COUNT] = {0};
  if (!parse_lists(text, lists) || !has_usual_order(lists)) return false;
  int64_t sizes[2][3];
  bool free_first[2];
  for (int i = 0; i < 2; i++) {
    const tes_shape_t* shape = &in->args[i].type->shape;
    const list_t* by_rows[] = {&lists[BATCH + i], &lists[FREE + i], &lists[CONTRACTING + i]};
    const list_t* by_columns[] = {by_rows[0], by_rows[2], by_rows[1]};
    int64_t unused[3];
    if (!arrange(shape, by_rows, &matmul->arrangements[i], sizes[i])) return false;
    free_first[i] = tes_gather_is_identity(&matmul->arrangements[i]);
    if (!free_first[i]) arrange(shape, by_columns, &matmul->arrangements[i], unused);
  }
  matmul->product = (tes_product_t){.batches = sizes[0][0],
                                    .m = sizes[0][1],
                                    .n = sizes[1][1],
                                    .k = sizes[0][2],
                                    .transpose_a = !free_first[0],
                                    .transpose_b = free_first[1],
                                    .dtype = tes_operand_dtype(&in->out)};
  return sizes[0][0] == sizes[1][0] && sizes[0][2] == sizes[1][2];
}

// The TPU compiler converts a factor of integers if the product is one of floats.
static void convert_factor(tes_decoder_t* d, tes_operand_t* factor) {
  tes_dtype_t dtype = tes_operand_dtype(factor);
  if (tes_dtype_is_float(dtype) || dtype == TES_BOOL) return;
  tes_type_t* type = tes_arena_copy(d->arena, factor->type, sizeof *type);
  type->shape.dtype = TES_F32;
  tes_operand_t converted = tes_decode_temporary(d, type);
  tes_decode_emit(d, &tes_opcode_ARITH_SITOFP, &converted, factor, 1);
  *factor = converted;
}

static tes_status_t decode_matmul(tes_decoder_t* d, tes_instr_t* in) {
  bool of_floats = tes_dtype_is_float(tes_operand_dtype(&in->out));
  for (int i = 0; i < 2 && of_floats && tes_op_is(d->op, TES_OP_TPU_MATMUL); i++) {
    convert_factor(d, &in->args[i]);
  }
  tes_matmul_detail_t* matmul = TES_NEW(d->arena, tes_matmul_detail_t);
  in->detail = matmul;
  const char* numbers = tes_decode_text(d, "dimension_numbers");
  if (!*numbers) return tes_product_decode(d, in, &matmul->product);
  if (!read_dimension_numbers(numbers, in, matmul)) {
    return tes_decode_refuse(d, "%s is not modelled for these shapes", numbers);
  }
  return check_product(d, in, &matmul->product);
}

static bool is_zero_tile(MlirValue value) {
  MlirOperation op = tes_value_definition(value);
  if (mlirOperationIsNull(op) || !tes_op_is(op, TES_OP_ARITH_CONSTANT)) return false;
  MlirAttribute tile = tes_op_attribute(op, "value");
  if (!mlirAttributeIsADenseElements(tile) || !mlirDenseElementsAttrIsSplat(tile)) return false;
  MlirAttribute element = mlirDenseElementsAttrGetSplatValue(tile);
  return mlirAttributeIsAFloat(element) && mlirFloatAttrGetValueDouble(element) == 0;
}

// Whether `value` is an f32 product onto zeros, made just before `user`, and for it alone.
static bool is_bare_product(MlirValue value, MlirOperation user) {
  MlirOperation op = tes_value_definition(value);
  return !mlirOperationIsNull(op) && tes_op_is(op, TES_OP_TPU_MATMUL) &&
         mlirOperationEqual(tes_op_next(op), user) && tes_type_of(value).shape.dtype == TES_F32 &&
         mlirOpOperandIsNull(mlirOpOperandGetNextUse(mlirValueGetFirstUse(value))) &&
         is_zero_tile(mlirOperationGetOperand(op, 2));
}

void tes_product_absorb_sum(tes_decoder_t* d, tes_instr_t* sum) {
  for (int i = 0; i < 2; i++) {
    if (!is_bare_product(mlirOperationGetOperand(d->op, i), d->op)) continue;
    tes_instr_t product = d->code->instrs.items[--d->code->instrs.count];
    product.args[2] = sum->args[1 - i];
    product.out = sum->out;
    *sum = product;
    return;
  }
}

TES_OPCODE(TPU_MATMUL, .run = run_matmul, .spread = spread_matmul, .decode = decode_matmul,
           .can_sum_in_place = true);
TES_OPCODE(TES_DOT, .run = run_matmul, .spread = spread_matmul, .decode = decode_matmul,
           .can_sum_in_place = true);
