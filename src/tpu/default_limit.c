// The share of VMEM that the TPU compiler gives a kernel that asks for none.

#include "src/tpu/passes.h"
#include "src/tpu/tpu.h"

// XLA's flag --xla_tpu_scoped_vmem_limit_kib replaces it.
static int64_t default_limit(const tes_chip_t* chip) {
  return (int64_t)(chip->generation >= 6 ? 32 : 16) << 20;
}

const char* tes_tpu_describe_excess(tes_ir_t* ir, const tes_chip_t* chip, tes_kernel_t* kernel) {
  if (kernel->vmem_limit_bytes > 0 || kernel->core_kind != TES_CORE_TENSOR) return NULL;
  int64_t used = tes_tpu_bytes_used(&(tes_job_t){ir, chip, .kernel = kernel}, TES_SPACE_VMEM);
  if (used <= default_limit(chip)) return NULL;
  return tes_format(
      ir->arena,
      "the buffers of %s take %s of VMEM (%lld bytes), over the default VMEM limit of "
      "%s on %s; the compiler refuses it unless vmem_limit_bytes or an XLA flag "
      "raises that",
      kernel->name, tes_format_bytes(ir->arena, used), (long long)used,
      tes_format_bytes(ir->arena, default_limit(chip)), chip->name);
}
