// Drawn inputs. The first half are the sampler's own. Then a merged run aims at the branches that
// are still unreached, and the sampler goes on from whatever reached something new.

#include "src/driver/proof/valid_sets.h"
#include "src/verify/input_scope.h"

enum {
  DEFAULT_SAMPLES = 64,
  MAX_SHRINKING_TRIALS = 100,
  DRAWS_PER_FREE_ONE = 16,  // which is not kept small, whatever the others have cost
  // Work counts the machine's steps, and this many for each event that is searched.
  WORK_PER_EVENT = 16,
  WORK_PER_SAMPLE = 2000000,             // while the mean is above this, draws are small
  WORK_FOR_DEFAULT_SAMPLES = 200000000,  // unless a number was asked for, they end here
  WORK_FOR_SHRINKING = 50000000,
};

typedef struct {
  const tes_valid_sets_t* valid;
  tes_verification_t* verification;
  tes_arena_t* arena;
  tes_sampler_t* sampler;
  tes_input_sets_t drawn;
  int64_t work_before;  // the first draw
  tes_status_t status;  // of the last trial
  tes_verdict_t kind;   // of the finding that is being made simple
} sampling_t;

static int64_t work_done(const sampling_t* s) {
  int64_t events = tes_verify_progress(s->verification).events;
  return *s->valid->prover->steps + WORK_PER_EVENT * events - s->work_before;
}

// A launch of PTX that has been traced would not be traced again.
static tes_status_t check_again(const sampling_t* s, tes_input_set_t set) {
  tes_verify_set_findings_aside(s->verification);
  *s->valid->prover->traced_launches = (tes_map_t){0};
  return tes_valid_sets_check_first(s->valid, set);
}

// A trial's arrays do not last, so no finding may show them.
static bool still_fails(void* context, tes_arrays_t inputs) {
  sampling_t* s = context;
  if (s->status != TES_OK) return false;
  s->status = check_again(s, (tes_input_set_t){.arrays = inputs, .origin = TES_INPUT_SOLVED});
  return s->status == TES_OK && tes_verify_progress(s->verification).gravest == s->kind;
}

static tes_status_t shrink(sampling_t* s, tes_arrays_t inputs, int64_t work) {
  int trials = (int)TES_MIN(WORK_FOR_SHRINKING / TES_MAX(work, 1), MAX_SHRINKING_TRIALS);
  s->kind = tes_verify_progress(s->verification).gravest;
  if (trials == 0 || s->kind == TES_VERDICT_INCONCLUSIVE) return TES_OK;
  inputs = tes_sampler_shrink(s->sampler, s->arena, inputs, still_fails, s, trials);
  TES_TRY(s->status);
  return check_again(s, tes_valid_sets_make(s->valid, NULL, inputs, TES_INPUT_SOLVED));
}

static tes_status_t try_input(sampling_t* s, tes_arrays_t inputs) {
  tes_input_set_t set = tes_valid_sets_make(s->valid, NULL, inputs, TES_INPUT_DRAWN);
  TES_PUSH(s->arena, &s->drawn, set);
  tes_verify_progress_t before = tes_verify_progress(s->verification);
  int64_t work = work_done(s);
  TES_TRY(tes_valid_sets_check_first(s->valid, set));
  tes_verify_progress_t after = tes_verify_progress(s->verification);
  if (after.gravest != TES_VERDICT_OK) return shrink(s, inputs, work_done(s) - work);
  if (after.arms_reached > before.arms_reached) tes_sampler_favour(s->sampler, inputs);
  return TES_OK;
}

static bool goes_on(const sampling_t* s, int64_t most) {
  tes_verify_progress_t progress = tes_verify_progress(s->verification);
  bool is_costly =
      s->valid->prover->options->samples == 0 && work_done(s) > WORK_FOR_DEFAULT_SAMPLES;
  return (int64_t)s->drawn.count < most && progress.gravest == TES_VERDICT_OK && !is_costly;
}

static tes_status_t draw_up_to(sampling_t* s, int64_t most) {
  tes_arrays_t inputs;
  while (goes_on(s, most)) {
    bool is_costly = work_done(s) > WORK_PER_SAMPLE * (int64_t)s->drawn.count;
    tes_sampler_keep_small(s->sampler, is_costly && s->drawn.count % DRAWS_PER_FREE_ONE != 0);
    if (!tes_sampler_draw(s->sampler, s->arena, &inputs)) break;
    TES_TRY(try_input(s, inputs));
  }
  return TES_OK;
}

static bool is_unreached(void* verification, const tes_loc_t* loc, const char* arm) {
  return tes_verify_is_unreached(verification, *loc, arm);
}

static tes_status_t aim(sampling_t* s, int64_t most) {
  if (!goes_on(s, most) || !tes_verify_progress(s->verification).arms_unreached) return TES_OK;
  tes_symbolic_problem_t problem = tes_valid_sets_problem(s->valid->prover);
  tes_witnesses_t aimed = tes_symbolic_aim(s->arena, &problem, is_unreached, s->verification);
  for (size_t i = 0; i < aimed.count && goes_on(s, most); i++) {
    tes_arrays_t inputs;
    if (tes_valid_sets_apply(s->valid, aimed.items[i], &inputs)) TES_TRY(try_input(s, inputs));
  }
  return TES_OK;
}

static tes_status_t sample(sampling_t* s, int64_t count) {
  TES_TRY(tes_valid_sets_sampler(s->valid, s->valid->base, &s->sampler));
  TES_TRY(draw_up_to(s, count / 2));
  TES_TRY(aim(s, count - count / 8));
  TES_TRY(draw_up_to(s, count));
  tes_prover_t prover = *s->valid->prover;
  prover.sets = s->drawn;
  return tes_prover_check_variants(&prover, s->valid->unit);
}

tes_status_t tes_valid_sets_sample(const tes_valid_sets_t* valid) {
  int64_t asked = valid->prover->options->samples;
  if (asked < 0) return TES_OK;
  sampling_t s = {valid, valid->prover->verification, .arena = valid->unit->diag->arena};
  s.work_before = work_done(&s);
  tes_status_t status = sample(&s, asked ? asked : DEFAULT_SAMPLES);
  tes_sampler_destroy(s.sampler);
  return status;
}
