// Whether a kernel has anything to do with other devices.

#include "src/machine/code.h"

// The ops that may name a device, and the operand that does.
static const struct {
  const char* name;
  int device;
} remote_ops[] = {{"tpu.enqueue_dma", 4}, {"tpu.sem_signal", 2}};

bool tes_code_communicates(const tes_code_t* code) {
  for (size_t i = 0; i < code->roots.count; i++) {
    if (code->roots.items[i].scope == TES_SCOPE_BARRIER) return true;
  }
  for (size_t i = 0; i < code->instrs.count; i++) {
    const tes_instr_t* in = &code->instrs.items[i];
    for (size_t k = 0; k < TES_COUNT(remote_ops); k++) {
      bool is_op = tes_streq(in->opcode->name, remote_ops[k].name);
      if (is_op && in->args[remote_ops[k].device].reg != TES_NONE) return true;
    }
  }
  return false;
}
