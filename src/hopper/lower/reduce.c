// Reductions: within a thread, then across a warp by shuffles, then across the warps through shared
// memory. Every thread that holds a copy of a result combines in the same order, so copies agree.

#include <math.h>

#include "mlir-c/BuiltinTypes.h"
#include "src/hopper/lower/lowering.h"

// The warps exchange this many words of each thread at a time.
enum { BATCH = 4, BYTES_PER_WORD = 4 * TES_HOPPER_WARPGROUP };

typedef struct {
  const char* kind;
  tes_op_kind_t on_integers;
  tes_op_kind_t on_floats;
  double identity;
  bool is_unsigned;
} combiner_t;

static const combiner_t combiners[] = {
    {"add", TES_OP_ARITH_ADDI, TES_OP_ARITH_ADDF, 0, false},
    {"mul", TES_OP_ARITH_MULI, TES_OP_ARITH_MULF, 1, false},
    {"maximumf", TES_OP_UNKNOWN, TES_OP_ARITH_MAXIMUMF, -INFINITY, false},
    {"minimumf", TES_OP_UNKNOWN, TES_OP_ARITH_MINIMUMF, INFINITY, false},
    {"maxnumf", TES_OP_UNKNOWN, TES_OP_ARITH_MAXNUMF, NAN, false},
    {"minnumf", TES_OP_UNKNOWN, TES_OP_ARITH_MINNUMF, NAN, false},
    {"maxsi", TES_OP_ARITH_MAXSI, TES_OP_UNKNOWN, INT32_MIN, false},
    {"minsi", TES_OP_ARITH_MINSI, TES_OP_UNKNOWN, INT32_MAX, false},
    {"maxui", TES_OP_ARITH_MAXUI, TES_OP_UNKNOWN, 0, true},
    {"minui", TES_OP_ARITH_MINUI, TES_OP_UNKNOWN, -1, true},
    {"and", TES_OP_ARITH_ANDI, TES_OP_UNKNOWN, -1, true},
    {"or", TES_OP_ARITH_ORI, TES_OP_UNKNOWN, 0, true},
    {"xor", TES_OP_ARITH_XORI, TES_OP_UNKNOWN, 0, true},
};

// Partial results are f32 or i32, whatever the element type.
typedef struct {
  tes_codegen_t* gen;
  const combiner_t* combiner;
  tes_dtype_t dtype;
  bool is_float;
  MlirType type;
} reduction_t;

static MlirValue combine(const reduction_t* reduction, MlirValue left, MlirValue right) {
  if (mlirValueIsNull(left)) return right;
  tes_op_kind_t kind =
      reduction->is_float ? reduction->combiner->on_floats : reduction->combiner->on_integers;
  return tes_codegen_arithmetic(reduction->gen, kind, TES_VALUES(left, right));
}

static MlirValue widen(const reduction_t* reduction, MlirValue element) {
  if (reduction->is_float) return tes_codegen_widen(reduction->gen, reduction->dtype, element);
  tes_op_kind_t extend = reduction->combiner->is_unsigned ? TES_OP_LLVM_ZEXT : TES_OP_LLVM_SEXT;
  return tes_llvm_cast(&reduction->gen->ll, extend, reduction->type, element);
}

// Returns the thread bits along which the partial results still differ.
static int within_thread(const reduction_t* reduction, MlirOperation op, MlirValue* partials) {
  tes_codegen_t* gen = reduction->gen;
  tes_hopper_layout_t from = tes_hopper_layout(&gen->registers, tes_hopper_operand(op, 0));
  tes_hopper_layout_t to = tes_hopper_layout(&gen->registers, tes_hopper_result(op));
  int source_dims[TES_MAX_RANK];
  tes_hopper_source_dims(op, source_dims);
  int strides[TES_MAX_RANK] = {0};  // in the result; 0 for a reduced dimension
  for (int d = 0; d < to.shape.rank; d++) strides[source_dims[d]] = to.dims[d].stride;
  MlirValue identity = reduction->is_float
                           ? tes_llvm_f32(&gen->ll, reduction->combiner->identity)
                           : tes_llvm_i32(&gen->ll, (int64_t)reduction->combiner->identity);
  const MlirValue* source = tes_codegen_elements(gen, tes_hopper_operand(op, 0));
  int thread_bits = 0;
  for (int e = 0; e < from.count; e++) {
    int position = 0;
    MlirValue is_real = TES_LLVM_NONE;
    for (int d = 0; d < from.shape.rank; d++) {
      position += tes_hopper_slot(&from, e, d) * strides[d];
      if (strides[d] != 0) continue;
      thread_bits |= from.dims[d].thread_bits;
      is_real = tes_llvm_both(&gen->ll, is_real, tes_codegen_is_real(gen, &from, e, d));
    }
    MlirValue element = widen(reduction, source[e]);
    if (!mlirValueIsNull(is_real)) element = tes_llvm_select(&gen->ll, is_real, element, identity);
    partials[position] = combine(reduction, partials[position], element);
  }
  return thread_bits;
}

static MlirValue across_threads(const reduction_t* reduction, MlirValue partial, int thread_bits) {
  for (int bit = 1; bit < TES_HOPPER_WARP; bit *= 2) {
    if (!(thread_bits & bit)) continue;
    MlirValue other = tes_codegen_shuffle(reduction->gen, "bfly", partial,
                                          tes_llvm_i32(&reduction->gen->ll, bit));
    partial = combine(reduction, partial, other);
  }
  return partial;
}

// The exchange area has one word of each thread side by side, then the next.
static void across_warps(const reduction_t* reduction, MlirValue* partials, int count,
                         int warp_bits) {
  tes_codegen_t* gen = reduction->gen;
  tes_llvm_t* ll = &gen->ll;
  MlirValue area = tes_codegen_exchange_area(gen, (int64_t)BATCH * BYTES_PER_WORD);
  MlirValue place = tes_llvm_binary_by(ll, TES_OP_LLVM_MUL, gen->thread, 4);
  MlirValue own = tes_llvm_sum(ll, area, place);
  MlirValue first =
      tes_llvm_sum(ll, area, tes_llvm_binary_by(ll, TES_OP_LLVM_AND, place, ~(4 * warp_bits)));
  for (int i = 0; i < count; i++) {
    const char* store =
        tes_format(gen->ir->arena, "st.shared.b32 [$0+%d], $1;", i * BYTES_PER_WORD);
    tes_llvm_effect(ll, TES_LLVM_NONE, store, TES_VALUES(own, partials[i]));
  }
  tes_codegen_converge(gen);
  for (int i = 0; i < count; i++) {
    partials[i] = TES_LLVM_NONE;
    for (int thread = 0; thread < TES_HOPPER_WARPGROUP; thread += TES_HOPPER_WARP) {
      if (thread & ~warp_bits) continue;
      tes_llvm_asm_t load = {.text = tes_format(gen->ir->arena, "ld.shared.b32 $0, [$1+%d];",
                                                (i * BYTES_PER_WORD) + (4 * thread)),
                             .results = TES_TYPES(reduction->type),
                             .operands = TES_VALUES(first)};
      partials[i] = combine(reduction, partials[i], tes_llvm_asm(ll, load)[0]);
    }
  }
  gen->converged = false;
}

static const combiner_t* find_combiner(tes_ir_t* ir, MlirOperation op) {
  const char* kind = tes_ir_print_attribute(ir, tes_op_attribute(op, "kind"));
  for (size_t i = 0; i < TES_COUNT(combiners); i++) {
    if (tes_ends_with(kind, tes_format(ir->arena, "<%s>", combiners[i].kind))) {
      return &combiners[i];
    }
  }
  return NULL;
}

tes_status_t tes_codegen_reduction(tes_codegen_t* gen, MlirOperation op) {
  tes_hopper_layout_t layout = tes_hopper_layout(&gen->registers, tes_hopper_result(op));
  bool is_float = tes_dtype_is_float(layout.shape.dtype);
  reduction_t reduction = {gen, find_combiner(gen->ir, op), layout.shape.dtype, is_float,
                           is_float ? gen->ll.f32 : gen->ll.i32};
  if (!reduction.combiner) {
    return tes_op_error(gen->ir, op, "Hopper has no lowering for this reduction");
  }

  MlirValue* partials = tes_codegen_new_values(gen, layout.count);
  int thread_bits = within_thread(&reduction, op, partials);
  for (int e = 0; e < layout.count; e++) {
    partials[e] = across_threads(&reduction, partials[e], thread_bits);
  }
  for (int e = 0; e < layout.count && thread_bits >= TES_HOPPER_WARP; e += BATCH) {
    across_warps(&reduction, &partials[e], TES_MIN(BATCH, layout.count - e),
                 thread_bits & -TES_HOPPER_WARP);
  }
  const MlirValue* initial = tes_codegen_elements(gen, tes_hopper_operand(op, 1));
  for (int e = 0; e < layout.count; e++) {
    MlirValue total = combine(&reduction, widen(&reduction, initial[e]), partials[e]);
    partials[e] =
        is_float ? tes_codegen_narrow(gen, layout.shape.dtype, total)
                 : tes_llvm_cast(&gen->ll, TES_OP_LLVM_TRUNC, mlirValueGetType(initial[e]), total);
  }
  tes_codegen_bind(gen, tes_hopper_result(op), partials);
  return TES_OK;
}
