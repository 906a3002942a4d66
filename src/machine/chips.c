// The one file that knows every kind of chip: it picks a kernel's, and gathers all their opcodes.

#include "src/machine/core/decode.h"
#include "src/machine/hopper/hopper.h"
#include "src/machine/ops/ops.h"
#include "src/machine/tpu/tpu.h"

static const tes_opcode_t* const opcodes[TES_OP_KIND_COUNT] = {
#define TES_OP(op, ...) [TES_OP_##op] = &tes_opcode_##op,
#define TES_COMPILER_OP(...)
#include "src/ir/op_rows.inc"
};

tes_status_t tes_code_decode(tes_ir_t* ir, const tes_kernel_t* kernel, tes_code_t** out_code) {
  const tes_chip_rules_t* rules =
      tes_cluster_has_grid(kernel) ? &tes_machine_hopper_rules : &tes_machine_tpu_rules;
  return tes_decode_kernel(ir, kernel, rules, opcodes, out_code);
}
