#include "src/verify/input_scope.h"

#include "src/verify/verification.h"

void tes_verify_require(tes_verification_t* verification, tes_loc_t loc, const char* text) {
  verification->precondition =
      (tes_remark_t){.loc = loc, .text = tes_arena_strdup(verification->arena, text)};
}

void tes_verify_cover_valid_inputs(tes_verification_t* verification, tes_solver_work_t work) {
  verification->solver_work = work;
}

void tes_verify_lack_proof(tes_verification_t* verification, tes_loc_t loc, const char* reason) {
  verification->no_proof =
      (tes_remark_t){.loc = loc, .text = tes_arena_strdup(verification->arena, reason)};
  tes_verify_warn(
      verification, TES_WARNING_NO_PROOF, loc,
      tes_format(verification->arena, "there is no proof for all valid inputs: %s", reason));
}

tes_verify_progress_t tes_verify_progress(const tes_verification_t* verification) {
  tes_verify_progress_t progress = {.depends_on_inputs = verification->depends_on_inputs,
                                    .is_incomplete = verification->omissions.count > 0,
                                    .has_equal_writes = verification->equal_writes.count > 0,
                                    .events = verification->events};
  for (size_t i = 0; i < verification->waivers.count; i++) {
    progress.waivers_used += verification->waivers.items[i].is_used;
  }
  for (size_t i = 0; i < verification->arms.count; i++) {
    const tes_arm_t* arm = &verification->arms.items[i];
    progress.arms_reached += (int64_t)arm->copies.count - arm->unreached;
    progress.arms_unreached += arm->unreached;
  }
  if (verification->findings.count) {
    progress.gravest = verification->findings.items[0].kind;
    progress.inputs = verification->findings.items[0].arrays;
  }
  return progress;
}

bool tes_verify_is_unreached(const tes_verification_t* verification, tes_loc_t loc,
                             const char* arm) {
  tes_text_t key = tes_verification_key(verification->arena, loc, arm);
  const tes_map_value_t* id = tes_map_find(&verification->arm_ids, key.data, key.size);
  return id && verification->arms.items[id->integer - 1].unreached > 0;
}

bool tes_verify_is_waived(const tes_verification_t* verification, tes_verdict_t kind,
                          const tes_loc_t* loc, const char* buffer) {
  for (size_t i = 0; i < verification->waivers.count; i++) {
    const tes_waiver_t* waiver = &verification->waivers.items[i];
    if (waiver->is_used && tes_waiver_covers(waiver, kind, loc, buffer)) return true;
  }
  return false;
}

void tes_verify_set_findings_aside(tes_verification_t* verification) {
  if (verification->findings.count) verification->set_aside = verification->findings;
  verification->findings = (tes_findings_t){0};
  verification->has_more_findings = false;
}
