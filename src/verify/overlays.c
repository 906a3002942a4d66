// A compiler may give scopes that are never open together the same addresses. Whether it does is
// not known here, so a remote access that can arrive while its target is still in an earlier scope
// is no finding. The verdict names it as something that it relies on.

#include "src/verify/model/describe.h"
#include "src/verify/verification.h"

static void note_overlay(tes_verification_t* verification, const tes_model_t* model,
                         const tes_ordering_t* overlay, tes_map_t* noted) {
  const tes_events_t* events = model->events;
  tes_id_t sites[] = {tes_op_event(model, overlay->later)->site,
                      tes_op_event(model, tes_point_op(overlay->earlier))->site};
  if (tes_map_insert(model->arena, noted, sites, sizeof sites)->integer++) return;
  tes_describer_t words = {verification->arena, events};
  tes_loc_t earlier = tes_describe_site(words, sites[1]);
  const char* text = tes_format(
      model->arena,
      "%s shares no memory with the scope at %s:%d, which its owner may not have left when this "
      "arrives. The compiler does not promise that: put a barrier between the two, or allocate it "
      "for the whole kernel",
      overlay->buffer ? events->buffers.items[overlay->buffer].name
                      : events->semaphores.items[overlay->semaphore].name,
      earlier.file ? earlier.file : "?", earlier.line);
  tes_verification_assume(verification, tes_describe_site(words, sites[0]), text);
}

static tes_status_t search(const tes_problem_t* proved, tes_outcome_t* out_outcome) {
  tes_model_t model = *proved->model;
  model.orderings = model.overlays;
  tes_problem_t problem = *proved;
  problem.model = &model;
  problem.conflicts = (tes_conflicts_t){0};
  return tes_engine_reduced(&problem, out_outcome);
}

tes_status_t tes_verification_note_overlays(tes_verification_t* verification,
                                            const tes_problem_t* problem, bool is_reducible) {
  tes_orderings_t doubtful = problem->model->overlays;
  if (doubtful.count && is_reducible) {
    tes_outcome_t outcome;
    TES_TRY(search(problem, &outcome));
    if (!outcome.unfinished) doubtful = outcome.broken;
  }
  tes_map_t noted = {0};
  for (size_t i = 0; i < doubtful.count; i++) {
    note_overlay(verification, problem->model, &doubtful.items[i], &noted);
  }
  return TES_OK;
}
