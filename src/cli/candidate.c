// Each candidate has diagnostics and an arena of its own, so memory grows only by its report.

#include "src/cli/candidate.h"

#include <string.h>

#include "src/cli/combinations.h"
#include "src/cli/costing.h"
#include "src/cli/load.h"
#include "src/cli/tools.h"
#include "src/cli/worker.h"
#include "src/driver/simulate.h"
#include "src/testing/arrays.h"

typedef struct {
  tes_diag_t* outer;
  tes_diag_t* own;
  tes_proof_request_t request;
  tes_candidate_t* candidate;
} attempt_t;

static tes_status_t settle(const attempt_t* attempt, tes_candidate_outcome_t outcome,
                           const char* reason) {
  attempt->candidate->outcome = outcome;
  attempt->candidate->reason = tes_arena_copy(attempt->outer->arena, reason, strcspn(reason, "\n"));
  return TES_OK;
}

// The last warning, or the first error if there is one, with its place.
static const char* complaint(const tes_diag_t* own) {
  tes_text_t text = {.arena = own->arena};
  const tes_message_t* chosen = NULL;
  for (size_t i = 0; i < own->messages.count; i++) {
    if (own->messages.items[i].severity != TES_SEVERITY_NOTE) chosen = &own->messages.items[i];
    if (chosen && chosen->severity == TES_SEVERITY_ERROR) break;
  }
  if (chosen) tes_diag_render_message(own, chosen, &text);
  return tes_text_string(&text);
}

static tes_words_t first_inputs(const attempt_t* attempt) {
  const tes_proof_request_t* request = &attempt->request;
  return request->options.adds_examples ? (tes_words_t){0} : request->input_paths.items[0];
}

static tes_status_t estimate(const attempt_t* attempt) {
  tes_candidate_t* candidate = attempt->candidate;
  bool is_toolless = false;
  tes_status_t status = tes_cli_find_cost(attempt->own, attempt->request.source,
                                          first_inputs(attempt), &candidate->cost, &is_toolless);
  if (is_toolless) {
    return tes_error(attempt->outer, TES_NOWHERE, "%s",
                     attempt->own->messages.items[attempt->own->messages.count - 1].text);
  }
  const json_t* seconds = json_object_get(candidate->cost, "estimated_seconds");
  candidate->seconds = json_number_value(seconds);
  if (json_is_number(seconds)) return TES_OK;
  return settle(attempt, status == TES_OK ? TES_CANDIDATE_UNRANKED : TES_CANDIDATE_REFUSED,
                complaint(attempt->own));
}

// The proof did without these values, so any will do, unless it rests on a precondition.
static tes_status_t draw_missing(const tes_unit_t* unit, tes_arrays_t inputs) {
  for (size_t i = 0; i < inputs.count; i++) {
    tes_array_t* input = &inputs.items[i];
    if (input->data || (unit->program.precondition && !tes_dtype_is_float(input->shape.dtype))) {
      continue;
    }
    tes_shape_t shape = input->shape;
    TES_TRY(tes_array_allocate(unit->diag, &shape, input));
    tes_test_randomize(input, i);
  }
  return tes_inputs_require_values(unit, inputs, "give valid ones with --in, to time it on");
}

static tes_status_t time_unit(const attempt_t* attempt, const tes_unit_t* unit, tes_words_t paths,
                              const char* ptxas) {
  tes_arrays_t inputs;
  TES_TRY(tes_cli_read_inputs(unit, paths, &inputs));
  TES_TRY(tes_inputs_complete(unit, inputs, &inputs));
  TES_TRY(draw_missing(unit, inputs));
  tes_worker_t worker = {0};
  tes_simulation_options_t options = {TES_SIMULATE_ON_CARD, ptxas,
                                      .card_seconds = &attempt->candidate->seconds,
                                      .host = tes_worker_callback(&worker)};
  tes_simulation_t simulation;
  tes_status_t status = tes_unit_simulate(unit, &options, inputs, &simulation);
  tes_simulation_destroy(&simulation);
  tes_worker_stop(&worker);
  return status;
}

static tes_status_t build_for_gpu(const attempt_t* attempt, bool has_card) {
  const char* ptxas = NULL;
  TES_TRY(tes_tool_require(attempt->outer, TES_TOOL_PTXAS, &ptxas));
  tes_source_t source = attempt->request.source;
  tes_words_t paths = first_inputs(attempt);
  tes_unit_t unit;
  tes_status_t status =
      tes_cli_load_with_inputs(attempt->own, &source, has_card ? TES_LOAD_TO_RUN : TES_LOAD_TO_SHIP,
                               &paths, (tes_words_t){0}, &unit);
  if (status == TES_OK) {
    status = has_card ? time_unit(attempt, &unit, paths, ptxas)
                      : tes_unit_compile_or_describe(&unit, ptxas, &(tes_files_t){0});
  }
  tes_unit_destroy(&unit);
  if (status != TES_OK) return settle(attempt, TES_CANDIDATE_REFUSED, complaint(attempt->own));
  if (attempt->candidate->seconds > 0) return TES_OK;
  return settle(attempt, TES_CANDIDATE_UNRANKED,
                has_card ? "its launches are recorded as Python runs, and cannot be timed"
                         : "--card would time it");
}

static tes_status_t make_attempt(const attempt_t* attempt, bool has_card) {
  tes_verification_t* verification = NULL;
  if (tes_cli_prove(attempt->own, &attempt->request, &verification, &(tes_arrays_t){0}) != TES_OK) {
    TES_TRY(
        tes_combinations_check_names(attempt->outer, attempt->own, attempt->candidate->settings));
    return settle(attempt, TES_CANDIDATE_REFUSED, complaint(attempt->own));
  }
  attempt->candidate->is_loaded = true;
  if (tes_verify_finish(verification) != TES_OK) {
    return settle(attempt, TES_CANDIDATE_NOT_PROVED, tes_verify_text(verification));
  }
  bool is_tpu = attempt->request.source.chip->family == TES_FAMILY_TPU;
  return is_tpu ? estimate(attempt) : build_for_gpu(attempt, has_card);
}

tes_status_t tes_candidate_try(tes_diag_t* diag, const tes_proof_request_t* request, bool has_card,
                               tes_defines_t settings, tes_candidate_t* out_candidate) {
  *out_candidate = (tes_candidate_t){.settings = settings};
  tes_diag_t own = {.arena = tes_arena_create()};
  attempt_t attempt = {diag, &own, *request, out_candidate};
  attempt.request.source.defines =
      tes_defines_override(own.arena, request->source.defines, settings);
  attempt.request.options.verifier.allows_unused_waivers = true;  // another may need them
  tes_status_t status = make_attempt(&attempt, has_card);
  tes_arena_destroy(own.arena);
  return status;
}
