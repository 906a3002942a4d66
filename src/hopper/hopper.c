// From an expanded kernel to the files that ship. passes.c has the passes that lead up to it.

#include "src/hopper/hopper.h"

#include "src/hopper/check.h"
#include "src/hopper/launch.h"
#include "src/hopper/passes.h"
#include "src/hopper/ptxas.h"
#include "src/ir/ops.h"

tes_status_t tes_hopper_lower(tes_ir_t* ir, const tes_chip_t* chip, const tes_kernel_t* kernel,
                              tes_hopper_binary_t* out_binary) {
  tes_hopper_launch_t* launch = TES_NEW(ir->arena, tes_hopper_launch_t);
  TES_TRY(tes_hopper_generate(ir, chip, kernel, &out_binary->ptx, launch));
  out_binary->launch = launch;
  out_binary->launch_json = tes_hopper_launch_json(ir->arena, launch);
  return tes_hopper_check_capacity(ir, chip, kernel, launch->shared_bytes);
}

static tes_status_t check_program(tes_ir_t* ir, const tes_program_t* program) {
  int launches = 0;
  for (size_t i = 0; i < program->steps.count; i++) {
    launches += program->steps.items[i].kind == TES_STEP_LAUNCH;
  }
  int devices = tes_mesh_devices(&program->mesh);
  if (launches == 1 && devices == 1) return TES_OK;
  tes_loc_t loc = program->kernels.count ? program->kernels.items[0]->loc : TES_NOWHERE;
  return tes_error(ir->diag, loc,
                   "a Hopper program is one launch on one device, but '%s' has %d on %d",
                   program->name, launches, devices);
}

static tes_bytes_t bytes_of(const char* text) { return (tes_bytes_t){text, strlen(text)}; }

tes_status_t tes_hopper_emit(tes_ir_t* ir, const tes_chip_t* chip, const tes_program_t* program,
                             const char* name, const char* ptxas, tes_files_t* out_files) {
  TES_TRY(check_program(ir, program));
  const tes_kernel_t* kernel = program->kernels.items[0];
  tes_hopper_binary_t binary;
  TES_TRY(tes_hopper_lower(ir, chip, kernel, &binary));
  tes_bytes_t cubin;
  tes_status_t status = tes_hopper_assemble(ir->diag, kernel->loc, ptxas, binary.ptx, &cubin);
  if (status != TES_OK &&
      tes_attribute_int(tes_op_attribute(kernel->function, "hopper.overlap"), 0)) {
    tes_note(ir->diag, kernel->loc,
             "its products overlap, which takes more registers; `overlap(false)` after the "
             "signature turns that off");
  }
  TES_TRY(status);
  const tes_file_t by_suffix[] = {
      {".ptx", bytes_of(binary.ptx)},
      {".cubin", cubin},
      {".h", bytes_of(tes_hopper_launch_header(ir->arena, binary.launch, name, binary.ptx, cubin))},
      {".launch.json", bytes_of(binary.launch_json)},
  };
  for (size_t i = 0; i < TES_COUNT(by_suffix); i++) {
    TES_PUSH(ir->arena, out_files,
             (tes_file_t){tes_format(ir->arena, "%s%s", name, by_suffix[i].name),
                          by_suffix[i].contents});
  }
  return TES_OK;
}
