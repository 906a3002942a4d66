// The ops that give a TPU's kernel scoped memory and semaphores.

#include "src/machine/core/decode.h"
#include "src/machine/tpu/tpu.h"

static tes_status_t decode_barrier(tes_decoder_t* d, tes_instr_t* in) {
  if (d->code->kernel->collective_id < 0) {
    return tes_op_error(d->ir, d->op, "%s uses the barrier semaphore, but has no collective id",
                        d->code->kernel->name);
  }
  if (in->out.type->shape.rank != 0) return tes_decode_refuse(d, "it must give one semaphore");
  TES_TRY(tes_decode_result_as_root(d, in, "the barrier semaphore", TES_SCOPE_BARRIER));
  tes_root_t* root = &d->code->roots.items[in->immediate];
  tes_core_kind_t own = d->code->kernel->core_kind;
  root->owner = (tes_core_kind_t)tes_decode_int(d, TES_OWNER_ATTRIBUTE, own);
  root->is_foreign = root->owner != own;
  return TES_OK;
}

TES_TPU_OPCODE(TPU_REGION, .translate = tes_decode_scope);
TES_TPU_OPCODE(TPU_SEM_ALLOC, .run = tes_run_root, .decode = tes_decode_allocation);
TES_TPU_OPCODE(TPU_SEM_BARRIER, .run = tes_run_root, .decode = decode_barrier);
