// The Hopper back end as two lists of passes. expand/expansion.h, check.h and lower/lower.h say
// what each one takes and leaves.

#include "src/hopper/passes.h"

#include "src/hopper/check.h"
#include "src/hopper/expand/expansion.h"
#include "src/hopper/hopper.h"
#include "src/hopper/lower/lower.h"
#include "src/hopper/lower/nvptx.h"

static const tes_pass_t expansion[] = {
    {TES_PASS_FRONT_END, TES_PASS_LANDMARK, NULL},
    {"check-features", TES_PASS_CHECKS, tes_hopper_check_features},
    {"open-pipelines", TES_PASS_REWRITES, tes_hopper_open_pipelines},
    {"make-boxes", TES_PASS_REWRITES, tes_hopper_make_boxes},
    {"choose-scope", TES_PASS_REWRITES, tes_hopper_choose_scope},
    {"make-products", TES_PASS_REWRITES, tes_hopper_make_products},
    {"split-rows", TES_PASS_REWRITES, tes_hopper_split_rows},
    {"stage-operands", TES_PASS_REWRITES, tes_hopper_stage_operands},
    {"stage-results", TES_PASS_REWRITES, tes_hopper_stage_results},
    {"pair-blocks", TES_PASS_REWRITES, tes_hopper_pair_blocks},
    {"overlap-products", TES_PASS_REWRITES, tes_hopper_overlap_products},
    {"assign-tiles", TES_PASS_REWRITES, tes_hopper_assign_tiles},
    {"make-roles", TES_PASS_REWRITES, tes_hopper_make_roles},
    {"mark-register-changes", TES_PASS_REWRITES, tes_hopper_mark_register_changes},
    {"simplify", TES_PASS_REWRITES, tes_pass_simplify},
    {"check-hardware", TES_PASS_CHECKS, tes_hopper_check_hardware},
    {"fit-registers", TES_PASS_REWRITES, tes_hopper_fit_registers},
    {TES_PASS_EXPANSION, TES_PASS_LANDMARK, NULL},
};

static const tes_pass_t lowering[] = {
    {"lower-to-llvm", TES_PASS_REWRITES, tes_codegen_kernel},
};

tes_passes_t tes_hopper_passes(tes_arena_t* arena) {
  return tes_passes_join(arena, TES_PASSES(expansion), TES_PASSES(lowering));
}

static tes_job_t start_expansion(tes_ir_t* ir, const tes_chip_t* chip, tes_kernel_t* kernel,
                                 tes_hopper_expansion_t* out_state) {
  *out_state = (tes_hopper_expansion_t){
      .ir = ir, .chip = chip, .kernel = kernel, .consumers = 1, .cluster = 1, .grid = {1, 1, 1}};
  return (tes_job_t){ir, chip, kernel, .state = out_state};
}

// The twin goes first, for its schedule. Why it fails is left for `compile` to report, but its
// warnings are kept: they are about that schedule.
tes_status_t tes_hopper_expand(tes_ir_t* ir, const tes_chip_t* chip, tes_kernel_t* kernel) {
  tes_hopper_expansion_t own;
  tes_hopper_expansion_t shipped;
  tes_job_t job = start_expansion(ir, chip, kernel, &own);
  if (kernel->shipped) {
    size_t messages = ir->diag->messages.count;
    tes_job_t twin = start_expansion(ir, chip, kernel->shipped, &shipped);
    twin.is_twin = true;
    if (tes_passes_run(TES_PASSES(expansion), &twin) == TES_OK) own.shipped = &shipped;
    if (twin.is_broken) return TES_INVALID;
    if (!own.shipped) tes_diag_rewind(ir->diag, messages);
  }
  return tes_passes_run(TES_PASSES(expansion), &job);
}

tes_status_t tes_hopper_generate(tes_ir_t* ir, const tes_chip_t* chip, const tes_kernel_t* kernel,
                                 const char** out_ptx, tes_hopper_launch_t* out_launch) {
  tes_kernel_t* copy = TES_NEW(ir->arena, tes_kernel_t);
  *copy = *kernel;
  copy->module = tes_ir_module_clone(ir, kernel->module);
  copy->function = mlirBlockGetFirstOperation(mlirModuleGetBody(copy->module));
  tes_codegen_entry_t entry = {.launch = out_launch};
  tes_job_t job = {ir, chip, copy, .state = &entry};
  TES_TRY(tes_passes_run(TES_PASSES(lowering), &job));
  return tes_nvptx_generate(ir, job.module, out_launch, entry.registers, out_ptx);
}
