// The TPU back end as two lists of passes. passes.h says what each one takes and leaves.

#include "src/tpu/passes.h"

#include "src/tpu/tpu.h"

static const tes_pass_t expansion[] = {
    {TES_PASS_FRONT_END, TES_PASS_LANDMARK, NULL},
    {"lower-views", TES_PASS_REWRITES, tes_tpu_lower_views},
    {"choose-cores", TES_PASS_REWRITES, tes_tpu_choose_cores},
    {"check-arguments", TES_PASS_CHECKS, tes_tpu_check_arguments},
    {"stage-accesses", TES_PASS_REWRITES, tes_tpu_stage_accesses},
    {"check-ops", TES_PASS_CHECKS, tes_tpu_check_ops},
    {"check-subcore", TES_PASS_CHECKS, tes_tpu_check_subcore},
    {"check-copies", TES_PASS_CHECKS, tes_tpu_check_copies},
    {"check-accesses", TES_PASS_CHECKS, tes_tpu_check_accesses},
    {"choose-overlaps", TES_PASS_REWRITES, tes_tpu_choose_overlaps},
    {"expand-parallels", TES_PASS_REWRITES, tes_tpu_expand_parallels},
    {"expand-pipelines", TES_PASS_REWRITES, tes_tpu_expand_pipelines},
    {"settle-barrier", TES_PASS_REWRITES, tes_tpu_settle_barrier},
    {"find-flights", TES_PASS_REWRITES, tes_tpu_find_flights},
    {"lower-tiles", TES_PASS_REWRITES, tes_tpu_lower_tiles},
    {"simplify", TES_PASS_REWRITES, tes_pass_simplify},
    {"widen-arithmetic", TES_PASS_REWRITES, tes_tpu_widen_arithmetic},
    {"check-capacity", TES_PASS_CHECKS, tes_tpu_check_capacity},
    {TES_PASS_EXPANSION, TES_PASS_LANDMARK, NULL},
};

static const tes_pass_t shipping[] = {
    {"sequence", TES_PASS_LANDMARK, NULL},  // sequence.h, which works on the whole program at once
    {"house-tiles", TES_PASS_REWRITES, tes_tpu_house_tiles},
    {"align", TES_PASS_REWRITES, tes_tpu_align},
    {"serialise", TES_PASS_REWRITES, tes_tpu_serialise},
};

tes_passes_t tes_tpu_passes(tes_arena_t* arena) {
  return tes_passes_join(arena, TES_PASSES(expansion), TES_PASSES(shipping));
}

// The twin goes first, for its schedule. What it has to say is left for `compile` to report.
tes_status_t tes_tpu_expand(tes_ir_t* ir, const tes_chip_t* chip, tes_kernel_t* kernel) {
  tes_tpu_overlaps_t shipped = {0};
  if (kernel->shipped) {
    size_t messages = ir->diag->messages.count;
    tes_job_t twin = {ir, chip, kernel->shipped, .state = &shipped, .is_twin = true};
    if (tes_passes_run(TES_PASSES(expansion), &twin) != TES_OK) kernel->shipped = NULL;
    if (twin.is_broken) return TES_INVALID;
    tes_diag_rewind(ir->diag, messages);
  }
  tes_tpu_overlaps_t own = {.shipped = kernel->shipped ? &shipped.chosen : NULL};
  return tes_passes_run(TES_PASSES(expansion), &(tes_job_t){ir, chip, kernel, .state = &own});
}

tes_status_t tes_tpu_ship(tes_job_t* job) { return tes_passes_run(TES_PASSES(shipping), job); }
