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
  tes_codegen_t* gen;
  tes_hopper_product_t product;
  operand_t a;
  operand_t b;
  int result_count;
  bool from_zero;
  TES_VEC(MlirValue) inputs;
  tes_text_t text;
} statement_t;

static void write_input(statement_t* statement, const char* prefix, MlirValue value) {
  tes_text_printf(&statement->text, "%s$%zu", prefix,
                  (size_t)statement->result_count + statement->inputs.count);
  TES_PUSH(statement->gen->ir->arena, &statement->inputs, value);
}

// An address within a block has 18 bits, so it cannot carry out of its field. In a cluster, the
// bits above those say which block it is in.
static MlirValue descriptor(tes_codegen_t* gen, const operand_t* operand, int64_t mn, int64_t k) {
  tes_llvm_t* ll = &gen->ll;
  tes_codegen_index_t index[TES_MAX_RANK];
  memcpy(index, operand->origin, sizeof index);
  int last = operand->view.buffer.shape.rank - 1;
  index[last].constant += operand->k_major ? k : mn;
  index[last - 1].constant += operand->k_major ? mn : k;
  tes_codegen_index_t address = tes_codegen_shared_address(gen, &operand->view, index);
  if (gen->block.cluster > 1) {
    address.variable = tes_llvm_binary_by(ll, TES_OP_LLVM_AND, address.variable, (1 << 18) - 1);
  }
  uint64_t fixed =
      tes_hopper_descriptor(&gen->shared.buffers[operand->view.argument], operand->k_major);
  tes_codegen_index_t low = {tes_llvm_binary_by(ll, TES_OP_LLVM_LSHR, address.variable, 4),
                             (address.constant / TES_HOPPER_CHUNK_BYTES) + (uint32_t)fixed, 1};
  MlirValue words[] = {tes_codegen_index_value(gen, low), tes_llvm_i32(ll, (int64_t)(fixed >> 32))};
  return tes_llvm_compute(ll, "mov.b64 $0, {$1, $2};", ll->i64, (tes_values_t){words, 2});
}

// The thread of the warp that is at `place + offset` among this thread's four.
static MlirValue neighbour(tes_codegen_t* gen, MlirValue place, int64_t offset) {
  tes_llvm_t* ll = &gen->ll;
  MlirValue first = tes_llvm_binary_by(ll, TES_OP_LLVM_AND, gen->thread, TES_HOPPER_WARP - 4);
  return tes_llvm_binary_by(ll, TES_OP_LLVM_ADD, tes_llvm_sum(ll, first, place), offset);
}

// A tf32 A wants column q + 4 * half in thread q of each four, where a fragment has 2q and 2q + 1.
static MlirValue tf32_register(tes_codegen_t* gen, const MlirValue* pair, int half) {
  tes_llvm_t* ll = &gen->ll;
  MlirValue within = tes_llvm_binary_by(ll, TES_OP_LLVM_AND, gen->thread, 2);
  within = tes_llvm_binary_by(ll, TES_OP_LLVM_LSHR, within, 1);
  MlirValue thread = neighbour(gen, within, INT64_C(2) * half);
  MlirValue even = tes_codegen_shuffle(gen, "idx", pair[0], thread);
  MlirValue odd = tes_codegen_shuffle(gen, "idx", pair[1], thread);
  MlirValue is_odd = tes_llvm_cast(ll, TES_OP_LLVM_TRUNC, ll->i1, gen->thread);
  return tes_llvm_cast(ll, TES_OP_LLVM_BITCAST, ll->i32, tes_llvm_select(ll, is_odd, odd, even));
}

// Of 16 columns, an fp8 A wants 4q to 4q + 3 in thread q of each four, where a fragment has 2q,
// 2q + 1, 2q + 8 and 2q + 9. So each thread takes the lower or the upper halves of two others.
static MlirValue fp8_register(tes_codegen_t* gen, const MlirValue* bytes) {
  tes_llvm_t* ll = &gen->ll;
  MlirValue word = tes_llvm_pack(ll, bytes, 4, ll->i32);
  MlirValue doubled = tes_llvm_binary_by(ll, TES_OP_LLVM_SHL, gen->thread, 1);
  MlirValue within = tes_llvm_binary_by(ll, TES_OP_LLVM_AND, doubled, 2);
  MlirValue left = tes_codegen_shuffle(gen, "idx", word, neighbour(gen, within, 0));
  MlirValue right = tes_codegen_shuffle(gen, "idx", word, neighbour(gen, within, 1));
  MlirValue is_lower = tes_llvm_compare_to(
      ll, TES_CMP_EQ, tes_llvm_binary_by(ll, TES_OP_LLVM_AND, gen->thread, 2), 0);
  MlirValue picks =
      tes_llvm_select(ll, is_lower, tes_llvm_i32(ll, 0x5410), tes_llvm_i32(ll, 0x7632));
  return tes_llvm_compute(ll, "prmt.b32 $0, $1, $2, $3;", ll->i32, TES_VALUES(left, right, picks));
}

// For each 32 bytes of each of its rows, a thread has two registers, or eight single bytes.
static void write_a_registers(statement_t* statement, int64_t m, int64_t k) {
  int bytes = tes_dtype_bytes(statement->product.input);
  int64_t step = TES_HOPPER_WGMMA_K_BYTES / bytes;
  int64_t each = bytes == 1 ? 8 : 2;
  for (int i = 0; i < 4; i++) {
    int64_t row = (2 * m / TES_HOPPER_WGMMA_M) + (i % 2);
    const MlirValue* own =
        &statement->a.registers.items[((row * statement->product.k) + k) / step * each];
    MlirValue value = own[i / 2];
    if (bytes == 4) value = tf32_register(statement->gen, own, i / 2);
    if (bytes == 1) value = fp8_register(statement->gen, own + (i / 2 * each / 2));
    write_input(statement, i ? ", " : ", {", value);
  }
  tes_text_puts(&statement->text, "}");
}

// An instruction takes each eight columns' upper row, then their lower row.
static void write_accumulator(statement_t* statement, int64_t m, int64_t n, int64_t width) {
  int64_t each = statement->product.accumulator == TES_F32 ? 2 : 1;
  int64_t row_registers = statement->product.n / TES_HOPPER_WGMMA_N_STEP * each;
  for (int64_t i = 0; i < width / TES_HOPPER_WGMMA_N_STEP * 2 * each; i++) {
    int64_t row = (2 * m / TES_HOPPER_WGMMA_M) + (i / each % 2);
    int64_t column = (((n / TES_HOPPER_WGMMA_N_STEP) + (i / (2 * each))) * each) + (i % each);
    tes_text_printf(&statement->text, "%s$%" PRId64, i ? ", " : " {",
                    (row * row_registers) + column);
  }
  tes_text_puts(&statement->text, "}");
}

static void write_instruction(statement_t* statement, int64_t m, int64_t n, int64_t k) {
  const tes_hopper_product_t* product = &statement->product;
  int64_t width = TES_MIN(product->n - n, TES_HOPPER_WGMMA_MAX_N);
  static const char* const names[] = {[TES_F32] = "tf32",
                                      [TES_BF16] = "bf16",
                                      [TES_F16] = "f16",
                                      [TES_F8E4M3FN] = "e4m3",
                                      [TES_F8E5M2] = "e5m2"};
  const char* input = names[product->input];
  bool can_transpose = tes_dtype_bytes(product->input) == 2;
  tes_text_printf(&statement->text, "\twgmma.mma_async.sync.aligned.m64n%" PRId64 "k%d.%s.%s.%s",
                  width, TES_HOPPER_WGMMA_K_BYTES / tes_dtype_bytes(product->input),
                  tes_dtype_name(product->accumulator), input, input);
  write_accumulator(statement, m, n, width);
  if (statement->a.in_registers) {
    write_a_registers(statement, m, k);
  } else {
    write_input(statement, ", ", descriptor(statement->gen, &statement->a, m, k));
  }
  write_input(statement, ", ", descriptor(statement->gen, &statement->b, n, k));
  tes_text_printf(&statement->text, ", %d, 1, 1", !(statement->from_zero && k == 0));
  if (can_transpose && !statement->a.in_registers) {
    tes_text_printf(&statement->text, ", %d", !statement->a.k_major);
  }
  if (can_transpose) tes_text_printf(&statement->text, ", %d", !statement->b.k_major);
  tes_text_puts(&statement->text, ";\n");
}

static tes_status_t read_operand(tes_codegen_t* gen, MlirOperation op, int index,
                                 operand_t* operand) {
  MlirValue value = tes_hopper_operand(op, index);
  operand->k_major = tes_hopper_is_k_major(op, index);
  operand->in_registers = tes_hopper_is_vector(value);
  if (operand->in_registers) {
    operand->registers = tes_codegen_registers(gen, value);
    return TES_OK;
  }
  TES_TRY(tes_hopper_operand_check(gen->ir, &gen->shared, op, index, &operand->view));
  tes_codegen_view_origin(gen, &operand->view, operand->origin);
  return TES_OK;
}

tes_status_t tes_codegen_wgmma(tes_codegen_t* gen, MlirOperation op) {
  MlirValue accumulator = tes_hopper_operand(op, 2);
  tes_types_t results = tes_codegen_register_types(gen, accumulator);
  statement_t statement = {.gen = gen,
                           .result_count = (int)results.count,
                           .from_zero = tes_hopper_is_zero(accumulator),
                           .text = {.arena = gen->ir->arena}};
  TES_TRY(tes_hopper_product_check(gen->ir, op, &statement.product));
  TES_TRY(read_operand(gen, op, 0, &statement.a));
  TES_TRY(read_operand(gen, op, 1, &statement.b));
  tes_values_t initial =
      statement.from_zero ? TES_NO_VALUES : tes_codegen_registers(gen, accumulator);
  for (size_t i = 0; i < initial.count; i++) {
    TES_PUSH(gen->ir->arena, &statement.inputs, initial.items[i]);
  }

  tes_text_puts(&statement.text, "wgmma.fence.sync.aligned;\n");
  int k_step = TES_HOPPER_WGMMA_K_BYTES / tes_dtype_bytes(statement.product.input);
  for (int64_t k = 0; k < statement.product.k; k += k_step) {
    for (int64_t m = 0; m < statement.product.m; m += TES_HOPPER_WGMMA_M) {
      for (int64_t n = 0; n < statement.product.n; n += TES_HOPPER_WGMMA_MAX_N) {
        write_instruction(&statement, m, n, k);
      }
    }
  }
  tes_text_puts(&statement.text, "\twgmma.commit_group.sync.aligned;");
  tes_llvm_asm_t code = {.text = statement.text.data,
                         .results = results,
                         .operands = {statement.inputs.items, statement.inputs.count},
                         .tied = !statement.from_zero};
  tes_codegen_bind_registers(gen, tes_hopper_result(op), tes_llvm_asm(&gen->ll, code), true);
  gen->converged = false;
  return TES_OK;
}

// Whether arithmetic on tiles, or another wait, stands between the last wgmma and this wait.
static bool is_held_back(MlirOperation wait) {
  bool is_held = false;
  for (MlirOperation op = mlirBlockGetFirstOperation(mlirOperationGetBlock(wait));
       !mlirOperationEqual(op, wait); op = tes_op_next(op)) {
    is_held &= !tes_op_is(op, TES_OP_HOPPER_WGMMA);
    is_held |=
        tes_op_is(op, TES_OP_HOPPER_WGMMA_WAIT) ||
        (tes_op_has_trait(op, TES_TRAIT_ARITHMETIC) && tes_hopper_is_vector(tes_hopper_result(op)));
  }
  return is_held;
}

// ptxas would move such a wait above the arithmetic that is meant to run beside the product, and it
// misreads two waits that meet (C7514). It moves nothing across a pmevent, which only counts for a
// profiler.
tes_status_t tes_codegen_wgmma_wait(tes_codegen_t* gen, MlirOperation op) {
  if (is_held_back(op)) tes_llvm_effect(&gen->ll, TES_LLVM_NONE, "pmevent 0;", TES_NO_VALUES);
  const char* text = tes_format(gen->ir->arena, "wgmma.wait_group.sync.aligned %" PRId64 ";",
                                tes_hopper_int(op, "pending", 0));
  tes_llvm_effect(&gen->ll, TES_LLVM_NONE, text, TES_NO_VALUES);
  gen->converged = false;
  return TES_OK;
}
