// One hopper.wgmma becomes one statement of inline PTX: the register fence, an instruction for each
// 64 rows, 256 columns and 32 bytes of K, and the commit. All its registers are operands of that
// statement, so LLVM cannot put a write to any of them behind the fence.

#include "src/hopper/layout/wgmma.h"

#include <inttypes.h>

#include "src/hopper/lower/lowering.h"

typedef struct {
  bool in_registers;
  bool k_major;
  tes_hopper_view_t view;
  tes_codegen_index_t origin[TES_MAX_RANK];
  tes_values_t registers;
} operand_t;

typedef struct {
  tes_codegen_t* p;
  tes_hopper_product_t product;
  operand_t a;
  operand_t b;
  int result_count;
  bool from_zero;
  TES_VEC(MlirValue) inputs;
  tes_text_t text;
} statement_t;

static void write_input(statement_t* s, const char* prefix, MlirValue value) {
  tes_text_printf(&s->text, "%s$%zu", prefix, (size_t)s->result_count + s->inputs.count);
  TES_PUSH(s->p->ir->arena, &s->inputs, value);
}

// An address within a block has 18 bits, so it cannot carry out of its field. In a cluster, the
// bits above those say which block it is in.
static MlirValue descriptor(tes_codegen_t* p, const operand_t* operand, int64_t mn, int64_t k) {
  tes_llvm_t* ll = &p->ll;
  tes_codegen_index_t index[TES_MAX_RANK];
  memcpy(index, operand->origin, sizeof index);
  int last = operand->view.buffer.shape.rank - 1;
  index[last].constant += operand->k_major ? k : mn;
  index[last - 1].constant += operand->k_major ? mn : k;
  tes_codegen_index_t address = tes_codegen_shared_address(p, &operand->view, index);
  if (p->block.cluster > 1) {
    address.variable = tes_llvm_binary_by(ll, TES_OP_LLVM_AND, address.variable, (1 << 18) - 1);
  }
  uint64_t fixed =
      tes_hopper_descriptor(&p->shared.buffers[operand->view.argument], operand->k_major);
  tes_codegen_index_t low = {tes_llvm_binary_by(ll, TES_OP_LLVM_LSHR, address.variable, 4),
                             (address.constant / TES_HOPPER_CHUNK_BYTES) + (uint32_t)fixed, 1};
  MlirValue words[] = {tes_codegen_value(p, low), tes_llvm_i32(ll, (int64_t)(fixed >> 32))};
  return tes_llvm_compute(ll, "mov.b64 $0, {$1, $2};", ll->i64, (tes_values_t){words, 2});
}

// A tf32 A wants column q + 4 * half in lane q of each four, where a fragment has 2q and 2q + 1.
static MlirValue tf32_register(tes_codegen_t* p, const MlirValue* pair, int half) {
  tes_llvm_t* ll = &p->ll;
  MlirValue within = tes_llvm_binary_by(ll, TES_OP_LLVM_AND, p->thread, 2);
  within = tes_llvm_binary_by(ll, TES_OP_LLVM_LSHR, within, 1);
  MlirValue lane = tes_llvm_binary_by(ll, TES_OP_LLVM_AND, p->thread, TES_HOPPER_WARP - 4);
  lane = tes_llvm_binary_by(ll, TES_OP_LLVM_ADD, tes_llvm_sum(ll, lane, within), INT64_C(2) * half);
  MlirValue even = tes_codegen_shuffle(p, "idx", pair[0], lane);
  MlirValue odd = tes_codegen_shuffle(p, "idx", pair[1], lane);
  MlirValue is_odd = tes_llvm_cast(ll, TES_OP_LLVM_TRUNC, ll->i1, p->thread);
  return tes_llvm_cast(ll, TES_OP_LLVM_BITCAST, ll->i32, tes_llvm_select(ll, is_odd, odd, even));
}

// In a fragment of any type, a thread has two registers for each 32 bytes of each of its rows.
static void write_a_registers(statement_t* s, int64_t m, int64_t k) {
  int64_t step = TES_HOPPER_WGMMA_K_BYTES / tes_dtype_bytes(s->product.input);
  int64_t row_registers = 2 * s->product.k / step;
  for (int i = 0; i < 4; i++) {
    int64_t row = (2 * m / TES_HOPPER_WGMMA_M) + (i % 2);
    const MlirValue* pair = &s->a.registers.items[(row * row_registers) + (2 * k / step)];
    write_input(s, i ? ", " : ", {",
                s->product.input == TES_F32 ? tf32_register(s->p, pair, i / 2) : pair[i / 2]);
  }
  tes_text_puts(&s->text, "}");
}

// An instruction takes each eight columns' upper row, then their lower row.
static void write_accumulator(statement_t* s, int64_t m, int64_t n, int64_t width) {
  int64_t each = s->product.accumulator == TES_F32 ? 2 : 1;
  int64_t row_registers = s->product.n / TES_HOPPER_WGMMA_N_STEP * each;
  for (int64_t i = 0; i < width / TES_HOPPER_WGMMA_N_STEP * 2 * each; i++) {
    int64_t row = (2 * m / TES_HOPPER_WGMMA_M) + (i / each % 2);
    int64_t column = (((n / TES_HOPPER_WGMMA_N_STEP) + (i / (2 * each))) * each) + (i % each);
    tes_text_printf(&s->text, "%s$%" PRId64, i ? ", " : " {", (row * row_registers) + column);
  }
  tes_text_puts(&s->text, "}");
}

static void write_instruction(statement_t* s, int64_t m, int64_t n, int64_t k) {
  const tes_hopper_product_t* product = &s->product;
  int64_t width = TES_MIN(product->n - n, TES_HOPPER_WGMMA_MAX_N);
  bool is_tf32 = product->input == TES_F32;
  const char* input = is_tf32 ? "tf32" : tes_dtype_name(product->input);
  tes_text_printf(&s->text, "\twgmma.mma_async.sync.aligned.m64n%" PRId64 "k%d.%s.%s.%s", width,
                  TES_HOPPER_WGMMA_K_BYTES / tes_dtype_bytes(product->input),
                  tes_dtype_name(product->accumulator), input, input);
  write_accumulator(s, m, n, width);
  if (s->a.in_registers) {
    write_a_registers(s, m, k);
  } else {
    write_input(s, ", ", descriptor(s->p, &s->a, m, k));
  }
  write_input(s, ", ", descriptor(s->p, &s->b, n, k));
  tes_text_printf(&s->text, ", %d, 1, 1", !(s->from_zero && k == 0));
  if (!is_tf32 && !s->a.in_registers) tes_text_printf(&s->text, ", %d", !s->a.k_major);
  if (!is_tf32) tes_text_printf(&s->text, ", %d", !s->b.k_major);
  tes_text_puts(&s->text, ";\n");
}

static tes_status_t read_operand(tes_codegen_t* p, MlirOperation op, int index,
                                 operand_t* operand) {
  MlirValue value = tes_hopper_operand(op, index);
  operand->k_major = tes_hopper_is_k_major(op, index);
  operand->in_registers = tes_hopper_is_vector(value);
  if (operand->in_registers) {
    operand->registers = tes_codegen_registers(p, value);
    return TES_OK;
  }
  TES_TRY(tes_hopper_operand_check(p->ir, &p->shared, op, index, &operand->view));
  tes_codegen_view_origin(p, &operand->view, operand->origin);
  return TES_OK;
}

tes_status_t tes_codegen_lower_wgmma(tes_codegen_t* p, MlirOperation op) {
  MlirValue accumulator = tes_hopper_operand(op, 2);
  tes_types_t results = tes_codegen_register_types(p, accumulator);
  statement_t s = {.p = p,
                   .result_count = (int)results.count,
                   .from_zero = tes_hopper_is_zero(accumulator),
                   .text = {.arena = p->ir->arena}};
  TES_TRY(tes_hopper_product_check(p->ir, op, &s.product));
  TES_TRY(read_operand(p, op, 0, &s.a));
  TES_TRY(read_operand(p, op, 1, &s.b));
  tes_values_t initial = s.from_zero ? TES_NO_VALUES : tes_codegen_registers(p, accumulator);
  for (size_t i = 0; i < initial.count; i++) TES_PUSH(p->ir->arena, &s.inputs, initial.items[i]);

  tes_text_puts(&s.text, "wgmma.fence.sync.aligned;\n");
  int k_step = TES_HOPPER_WGMMA_K_BYTES / tes_dtype_bytes(s.product.input);
  for (int64_t k = 0; k < s.product.k; k += k_step) {
    for (int64_t m = 0; m < s.product.m; m += TES_HOPPER_WGMMA_M) {
      for (int64_t n = 0; n < s.product.n; n += TES_HOPPER_WGMMA_MAX_N) {
        write_instruction(&s, m, n, k);
      }
    }
  }
  tes_text_puts(&s.text, "\twgmma.commit_group.sync.aligned;");
  tes_llvm_asm_t code = {.text = s.text.data,
                         .results = results,
                         .operands = {s.inputs.items, s.inputs.count},
                         .tied = !s.from_zero};
  tes_codegen_bind_registers(p, tes_hopper_result(op), tes_llvm_asm(&p->ll, code), true);
  p->converged = false;
  return TES_OK;
}

tes_status_t tes_codegen_lower_wgmma_wait(tes_codegen_t* p, MlirOperation op) {
  const char* text = tes_format(p->ir->arena, "wgmma.wait_group.sync.aligned %" PRId64 ";",
                                tes_hopper_int(op, "pending", 0));
  tes_llvm_effect(&p->ll, TES_LLVM_NONE, text, TES_NO_VALUES);
  p->converged = false;
  return TES_OK;
}
