// Searches one trace: chooses the engine, and settles waivers and unwritten reads.
//
// A waived race must not hide another. The search orders each access only after its nearest
// conflicts, and a race breaks that chain. So the proof goes in rounds. Whenever a waiver is first
// needed it becomes active, and the next round searches without the accesses that it covers. A
// waived leftover likewise starts a round in which that amount is carried over. The findings of the
// last round are those of the trace. Equal writes (equal_writes.h) are settled in the same rounds.

#include <string.h>

#include "src/verify/equal_writes.h"
#include "src/verify/explain/explain.h"
#include "src/verify/verification.h"
#include "src/verify/waived_leftovers.h"
#include "src/verify/waived_poison.h"

enum { MAX_ROUNDS = 1000, MAX_EXPLAINED = 2 * TES_MAX_FINDINGS };

typedef struct {
  tes_verification_t* verification;
  const tes_verify_input_t* input;
  const tes_trace_t* written;  // the trace as its writer left it
  tes_arena_t* arena;
  bool is_cut_short;    // by a fault, so that how the run ends means nothing
  bool* is_active;      // by waiver: what it covers is left out of the search
  bool* may_remain;     // by semaphore: a waiver lets it end above zero
  bool* runs_again;     // by scope: another follows it in the same memory
  bool has_remainders;  // some semaphore may remain
  bool has_traced_poison;
  const tes_trace_t* poison;  // the trace that follows poison, once it has been written
  tes_equal_writes_t* equal;

  // Of the current round.
  const tes_trace_t* trace;  // `written`, with the remainders carried over
  tes_problem_t problem;
  tes_explainer_t explainer;
  tes_findings_t findings;
  const char* refusal;  // why there is no search
  tes_status_t status;  // of the reduced engine
  tes_outcome_t outcome;
  bool must_repeat;
} proof_t;

static void give_up(proof_t* proof, tes_id_t site, const char* reason) {
  tes_describer_t words = {proof->verification->arena, proof->written};
  TES_PUSH(proof->arena, &proof->findings,
           tes_explain_inconclusive(words.arena, tes_describe_site(words, site), reason));
}

// Explaining a finding replays a run, so there is a limit; some may yet turn out to be alike.
static bool is_full(const proof_t* proof) { return proof->findings.count >= MAX_EXPLAINED; }

// Keeps a finding, unless a waiver covers it. Then it returns that waiver.
static const tes_waiver_t* offer(proof_t* proof, tes_finding_t finding) {
  const tes_waiver_t* waiver = tes_waivers_apply(&proof->verification->waivers, &finding);
  if (!waiver) TES_PUSH(proof->arena, &proof->findings, finding);
  return waiver;
}

static void activate(proof_t* proof, const tes_waiver_t* waiver) {
  proof->is_active[waiver - proof->verification->waivers.items] = true;
  proof->must_repeat = true;
}

static bool is_waived(const proof_t* proof, tes_verdict_t kind, uint32_t action, const char* name) {
  const tes_waivers_t* waivers = &proof->verification->waivers;
  const tes_loc_t* loc =
      &proof->trace->sites.items[tes_action_event(proof->problem.model, action)->site];
  for (size_t i = 0; i < waivers->count; i++) {
    if (proof->is_active[i] && tes_waiver_covers(&waivers->items[i], kind, loc, name)) return true;
  }
  return false;
}

static const char* region_name(const tes_trace_t* trace, tes_id_t region) {
  return trace->buffers.items[tes_region_buffer(trace, region)].name;
}

// Whether a transfer may outlive a scope whose memory is then used again. Each run of a scope has
// its own buffers, so no conflict would show what such a transfer meets there.
static bool reaches_next_run(const proof_t* proof, const tes_ordering_t* ordering) {
  return ordering->reason == TES_REASON_IN_FLIGHT &&
         proof->runs_again[proof->trace->buffers.items[ordering->buffer].scope];
}

static bool is_ordering_waived(const proof_t* proof, const tes_ordering_t* ordering) {
  if (ordering->reason >= TES_REASON_RIVAL_WAITS || reaches_next_run(proof, ordering)) return false;
  tes_verdict_t kind =
      ordering->reason == TES_REASON_IN_FLIGHT ? TES_VERDICT_LEFTOVER : TES_VERDICT_RACE;
  const char* name = ordering->buffer ? proof->trace->buffers.items[ordering->buffer].name
                                      : proof->trace->semaphores.items[ordering->semaphore].name;
  return is_waived(proof, kind, ordering->later, name) ||
         is_waived(proof, kind, tes_point_action(ordering->earlier), name);
}

static void leave_out_waived(const proof_t* proof) {
  tes_model_t* model = proof->problem.model;
  for (uint32_t i = 0; i < model->actions.count; i++) {
    tes_action_t* action = &model->actions.items[i];
    const char* source = region_name(proof->trace, action->read);
    const char* target = region_name(proof->trace, action->write);
    action->read_waived = is_waived(proof, TES_VERDICT_RACE, i, source);
    if (action->read_waived) tes_equal_writes_distrust(proof->equal, source);
    if (is_waived(proof, TES_VERDICT_RACE, i, target)) {
      action->write_waived = true;
      tes_equal_writes_distrust(proof->equal, target);
    }
    action->may_read_unwritten = is_waived(proof, TES_VERDICT_UNINIT, i, source);
    action->may_add_to_unwritten = action->adds && is_waived(proof, TES_VERDICT_UNINIT, i, target);
  }
  size_t kept = 0;
  for (size_t i = 0; i < model->orderings.count; i++) {
    if (is_ordering_waived(proof, &model->orderings.items[i])) continue;
    model->orderings.items[kept++] = model->orderings.items[i];
  }
  model->orderings.count = kept;
}

static bool has_reason(const tes_orderings_t* orderings, tes_reason_t reason) {
  for (size_t i = 0; i < orderings->count; i++) {
    if (orderings->items[i].reason == reason) return true;
  }
  return false;
}

static bool has_rival_waits(const tes_outcome_t* outcome) {
  return has_reason(&outcome->broken, TES_REASON_RIVAL_WAITS);
}

static bool is_clean(const tes_outcome_t* outcome) {
  return !outcome->unfinished && !outcome->deadlock && !outcome->leftover &&
         !outcome->broken.count && !outcome->unwritten_reads.count;
}

// Outside the reduction, accesses can swap without racing, as under a lock. The trace holds the
// events of one order only, so if control reads such memory, a second search must show that this
// order is the only one. So it must if writes are taken to be equal, which holds for that order. It
// also checks those writes, which the first search leaves out, and the order of adds where it
// matters.
static tes_status_t search_in_full(proof_t* proof, tes_outcome_t* outcome) {
  tes_model_t* model = proof->problem.model;
  const tes_conflicts_t* conflicts = &proof->problem.conflicts;
  // These reads are settled apart, so they must not end the search.
  for (size_t i = 0; i < conflicts->unwritten_reads.count; i++) {
    tes_unwritten_read_t read = conflicts->unwritten_reads.items[i];
    model->actions.items[read.action].may_read_unwritten |= !read.is_add;
    model->actions.items[read.action].may_add_to_unwritten |= read.is_add;
  }
  for (size_t i = 0; i < conflicts->equal_writes.count; i++) {
    model->actions.items[conflicts->equal_writes.items[i]].write_waived = true;
  }
  proof->verification->ran_full = true;
  TES_TRY(tes_engine_full(&proof->problem, outcome));
  if (!is_clean(outcome)) return TES_OK;
  bool may_swap = model->negative_event != TES_UNREACHED ||
                  has_reason(&conflicts->orderings, TES_REASON_RIVAL_WAITS);
  bool checks_conflicts =
      conflicts->equal_writes.count || (may_swap && proof->trace->control_reads_writable);
  size_t checked = model->orderings.count;
  for (size_t i = 0; i < conflicts->orderings.count; i++) {
    tes_ordering_t ordering = conflicts->orderings.items[i];
    if (ordering.reason == TES_REASON_RIVAL_WAITS) continue;
    if (ordering.reason == TES_REASON_CONFLICT && !checks_conflicts) continue;
    if (may_swap) ordering.reason = TES_REASON_SHIFTING_DATA;
    TES_PUSH(model->arena, &model->orderings, ordering);
  }
  return model->orderings.count > checked ? tes_engine_full(&proof->problem, outcome) : TES_OK;
}

// An action that a deadlock keeps from ever starting is not over when its scope ends, so the search
// finds its ordering broken. The deadlock is the real finding, and takes its place.
static void blame_deadlock(const proof_t* proof, tes_outcome_t* outcome) {
  size_t kept = 0;
  for (size_t i = 0; i < outcome->broken.count; i++) {
    tes_ordering_t ordering = outcome->broken.items[i];
    bool outlives = ordering.reason == TES_REASON_IN_FLIGHT || ordering.reason == TES_REASON_LATE;
    if (outlives && !proof->problem.reference.rank[tes_point_action(ordering.earlier)]) {
      outcome->deadlock = true;
      outcome->trail = NULL;
    } else {
      outcome->broken.items[kept++] = ordering;
    }
  }
  outcome->broken.count = kept;
}

// Lanes may take turns by what they fetch, which the model does not see. So where that shifts, a
// race on another buffer may be none.
static bool is_in_doubt(const tes_outcome_t* outcome, const tes_ordering_t* ordering) {
  bool has_shifted = false;
  for (size_t i = 0; i < outcome->broken.count; i++) {
    if (outcome->broken.items[i].reason != TES_REASON_SHIFTING_DATA) continue;
    if (outcome->broken.items[i].buffer == ordering->buffer) return false;
    has_shifted = true;
  }
  return has_shifted;
}

static void report_orderings(proof_t* proof, const tes_outcome_t* outcome) {
  bool has_rivals = has_rival_waits(outcome);
  for (size_t i = 0; i < outcome->broken.count && !is_full(proof); i++) {
    const tes_ordering_t* ordering = &outcome->broken.items[i];
    if (has_rivals && ordering->reason != TES_REASON_RIVAL_WAITS) continue;
    if (!has_rivals && is_in_doubt(outcome, ordering)) continue;
    tes_finding_t finding;
    if (!tes_explain_ordering(&proof->explainer, ordering, outcome->trail, &finding)) {
      give_up(proof, tes_action_event(proof->problem.model, ordering->later)->site,
              "the search found a schedule that does not replay");
      continue;
    }
    const tes_waiver_t* waiver = tes_waivers_apply(&proof->verification->waivers, &finding);
    if (!waiver && tes_equal_writes_judge(proof->equal, ordering, &finding)) {
      proof->must_repeat = true;
    } else if (!waiver) {
      TES_PUSH(proof->arena, &proof->findings, finding);
    } else if (reaches_next_run(proof, ordering)) {
      give_up(proof,
              tes_action_event(proof->problem.model, tes_point_action(ordering->earlier))->site,
              "this transfer is waived to outlive its scope, but the scope runs again in the same "
              "memory, and races with that run are not checked");
    } else {
      activate(proof, waiver);
    }
  }
}

typedef struct {
  tes_id_t giver;  // the sites of the last action that raised a counter, and that took from it
  tes_id_t taker;
} last_uses_t;

static last_uses_t* find_last_uses(const tes_model_t* model, const tes_run_t* run) {
  last_uses_t* uses = TES_NEW_ARRAY(model->arena, last_uses_t, model->counters.count);
  for (uint32_t i = 0; i < run->count; i++) {
    const tes_action_t* action = &model->actions.items[run->order[i]];
    tes_id_t site = tes_action_event(model, run->order[i])->site;
    if (action->kind == TES_ACTION_WAIT) uses[action->counter].taker = site;
    if (!tes_action_blocks(action)) uses[action->counter].giver = uses[action->send].giver = site;
  }
  return uses;
}

// Semaphores of one name, last used at the same places, stand or fall together.
static void report_leftovers(proof_t* proof, const tes_run_t* run) {
  enum { NEW, WAIVED, REPORTED };
  const tes_model_t* model = proof->problem.model;
  const last_uses_t* uses = find_last_uses(model, run);
  tes_map_t fates = {0};
  for (tes_id_t id = 1; id < proof->trace->semaphores.count && !is_full(proof); id++) {
    if (!model->counters.items[id].must_drain || run->levels[id] == 0) continue;
    const char* key = tes_format(model->arena, "%u %u %s", uses[id].giver, uses[id].taker,
                                 proof->trace->semaphores.items[id].name);
    int64_t* fate = &tes_map_insert(model->arena, &fates, key, strlen(key))->integer;
    if (*fate == NEW) {
      *fate = offer(proof, tes_explain_leftover(&proof->explainer, run, id)) ? WAIVED : REPORTED;
    }
    if (*fate == WAIVED) proof->may_remain[id] = proof->has_remainders = proof->must_repeat = true;
  }
  if (!fates.count && !is_full(proof)) give_up(proof, 0, "the search's leftover does not replay");
}

static bool has_race_on(const proof_t* proof, const char* buffer) {
  for (size_t i = 0; i < proof->findings.count; i++) {
    const tes_finding_t* finding = &proof->findings.items[i];
    if (finding->kind == TES_VERDICT_RACE && finding->buffer &&
        tes_streq(finding->buffer, buffer)) {
      return true;
    }
  }
  return false;
}

// To follow poison, the writer computes more, and so may rely on more of what adds fetch. The proof
// then starts again, to check the order of those too. False if the two traces do not match.
static bool take_over_fetches(proof_t* proof, const tes_trace_t* poison) {
  const tes_trace_t* written = proof->written;
  tes_trace_t* merged = NULL;
  for (size_t i = 0; i < poison->events.count; i++) {
    const tes_event_t* event = &poison->events.items[i];
    if (!tes_event_fetch(event)) continue;
    if (poison->events.count != written->events.count) return false;
    const tes_event_t* known = &written->events.items[i];
    if (known->kind != TES_EVENT_STORE || !known->adds || known->lane != event->lane) return false;
    if (known->fetch >= event->fetch) continue;
    if (!merged) {
      merged = tes_arena_copy(proof->arena, written, sizeof *written);
      merged->events.items = tes_arena_copy(proof->arena, written->events.items,
                                            written->events.count * sizeof *event);
    }
    merged->events.items[i].fetch = event->fetch;
  }
  if (merged) proof->written = merged;
  proof->must_repeat |= merged != NULL;
  return true;
}

// Has the writer follow poison, once for all rounds. False if there is no such trace to rely on.
static bool trace_poison(proof_t* proof) {
  if (!proof->has_traced_poison && proof->input->trace_poison) {
    tes_trace_t* trace = tes_trace_create(proof->arena);
    if (proof->input->trace_poison(proof->input->context, trace) &&
        take_over_fetches(proof, trace)) {
      proof->poison = trace;
    }
  }
  proof->has_traced_poison = true;
  if (!proof->poison) return false;
  // A trace that did not see everything clears nothing. If only a budget stopped it, that is
  // reported.
  for (size_t i = 0; i < proof->poison->faults.count; i++) {
    if (proof->poison->faults.items[i].kind != TES_VERDICT_INCONCLUSIVE) continue;
    return proof->poison->has_passed_budget;
  }
  return true;
}

// A mask that clears a read may come from the inputs even where control does not.
static void report_poison(proof_t* proof) {
  tes_verification_narrow(proof->verification, proof->poison);
  tes_describer_t words = {proof->explainer.words.arena, proof->poison};
  for (size_t i = 0; i < proof->poison->faults.count && !is_full(proof); i++) {
    const tes_fault_t* fault = &proof->poison->faults.items[i];
    // Other poison may arise in this trace alone, which computes more, and hide what is unwritten.
    if (fault->kind == TES_VERDICT_UNINIT || fault->kind == TES_VERDICT_INCONCLUSIVE ||
        fault->use_site) {
      offer(proof, tes_explain_fault(words, fault));
    }
  }
  tes_waived_poison_look_behind(proof->verification, proof->input, proof->poison, proof->arena,
                                &proof->findings);
  if (!proof->findings.count) tes_verification_note_gaps(proof->verification, proof->poison);
}

// Whether memory is written before a racing read is a matter of luck, so the race stands for both.
static void report_unwritten(proof_t* proof) {
  const tes_model_t* model = proof->problem.model;
  const tes_conflicts_t* conflicts = &proof->problem.conflicts;
  tes_map_t seen = {0};
  for (size_t i = 0; i < conflicts->unwritten_reads.count; i++) {
    tes_unwritten_read_t read = conflicts->unwritten_reads.items[i];
    const char* name = region_name(proof->trace, tes_unwritten_region(model, read));
    if (has_race_on(proof, name) || is_full(proof)) continue;
    if (trace_poison(proof)) {
      if (!proof->must_repeat) report_poison(proof);
      return;
    }
    const char* key =
        tes_format(model->arena, "%u %s", tes_action_event(model, read.action)->site, name);
    if (tes_map_get(&seen, key)) continue;
    tes_map_put(model->arena, &seen, key, proof);
    offer(proof, tes_explain_unwritten(&proof->explainer, read));
  }
}

static void report(proof_t* proof, const tes_outcome_t* outcome) {
  const tes_run_t* end = outcome->trail ? outcome->trail : &proof->problem.reference;
  if (outcome->spin_version) {
    proof->verification->spin_version =
        tes_arena_strdup(proof->verification->arena, outcome->spin_version);
  }
  report_orderings(proof, outcome);
  for (size_t i = 0; i < outcome->unwritten_reads.count; i++) {
    const tes_waiver_t* waiver =
        offer(proof, tes_explain_unwritten(&proof->explainer, outcome->unwritten_reads.items[i]));
    if (waiver) activate(proof, waiver);
  }
  if (outcome->deadlock && !proof->is_cut_short) {
    offer(proof, tes_explain_deadlock(&proof->explainer, end));
  } else if (outcome->leftover && !proof->is_cut_short) {
    report_leftovers(proof, end);
  }
  if (!proof->must_repeat) proof->must_repeat = tes_equal_writes_end_trial(proof->equal);
  if (proof->must_repeat) return;
  report_unwritten(proof);
  if (outcome->unfinished && !proof->findings.count) give_up(proof, 0, outcome->unfinished);
}

static bool hold_the_same(void* context, uint32_t action, uint32_t other) {
  const tes_model_t* model = ((const tes_problem_t*)context)->model;
  int64_t contents = tes_event_contents(tes_action_event(model, action));
  return contents && contents == tes_event_contents(tes_action_event(model, other));
}

// For writes that their writer has shown to be equal. That rests on each read finding the same in
// every schedule, which a waived race puts in doubt.
static const tes_equality_t* find_stated_equality(proof_t* proof) {
  const tes_waivers_t* waivers = &proof->verification->waivers;
  for (size_t i = 0; i < waivers->count; i++) {
    if (proof->is_active[i] && waivers->items[i].kind == TES_VERDICT_RACE) return NULL;
  }
  for (size_t i = 0; i < proof->trace->events.count; i++) {
    if (!tes_event_contents(&proof->trace->events.items[i])) continue;
    tes_equality_t equality = {hold_the_same, &proof->problem};
    return tes_arena_copy(proof->problem.arena, &equality, sizeof equality);
  }
  return NULL;
}

// The reduced engine needs amounts that are not negative, which is known beforehand, and waits that
// have no rivals, which only its own search can tell.
static bool starts_reduced(const proof_t* proof) {
  return proof->verification->options.engine != TES_ENGINE_FULL &&
         proof->problem.model->negative_event == TES_UNREACHED;
}

static void prepare_and_sweep(void* context) {
  proof_t* proof = context;
  tes_verification_t* verification = proof->verification;
  tes_problem_t* problem = &proof->problem;
  proof->trace = proof->has_remainders
                     ? tes_waived_leftovers_carry(problem->arena, proof->written, proof->may_remain)
                     : proof->written;
  proof->explainer = tes_explainer_create(verification->arena, problem, proof->trace);
  proof->refusal = tes_problem_lower(problem, proof->trace, proof->may_remain);
  if (!proof->refusal && verification->waivers.count) leave_out_waived(proof);
  problem->equality = tes_equal_writes_begin_round(proof->equal, problem);
  if (!problem->equality) problem->equality = find_stated_equality(proof);
  if (!proof->refusal) proof->refusal = tes_problem_analyze(problem);
  if (!proof->refusal && starts_reduced(proof)) {
    proof->status = tes_engine_reduced(problem, &proof->outcome);
  }
}

static tes_status_t finish_search(proof_t* proof) {
  bool is_only_reduced = proof->verification->options.engine == TES_ENGINE_REDUCED;
  if (starts_reduced(proof) && (is_only_reduced || !has_rival_waits(&proof->outcome))) {
    proof->verification->ran_reduced = true;
    return TES_OK;
  }
  if (!is_only_reduced) return search_in_full(proof, &proof->outcome);
  give_up(proof, proof->trace->events.items[proof->problem.model->negative_event].site,
          "the reduced engine does not apply to a negative amount; --engine auto and --engine "
          "full can check this");
  return TES_OK;
}

static void judge(void* context) {
  proof_t* proof = context;
  blame_deadlock(proof, &proof->outcome);
  proof->must_repeat = tes_equal_writes_review(proof->equal, &proof->outcome.broken);
  if (!proof->must_repeat) report(proof, &proof->outcome);
}

static tes_status_t run_round(proof_t* proof, tes_arena_t* arena) {
  tes_verification_t* verification = proof->verification;
  proof->problem = (tes_problem_t){verification->diag, &verification->options, .arena = arena};
  proof->outcome = (tes_outcome_t){0};
  proof->findings.count = 0;
  proof->must_repeat = false;
  if (!tes_arena_attempt(arena, prepare_and_sweep, proof)) {
    proof->refusal = tes_verification_lacks_memory(verification, proof->written);
  }
  TES_TRY(proof->status);
  if (proof->refusal) {
    give_up(proof, proof->problem.model ? proof->problem.model->refusal_site : 0, proof->refusal);
    proof->must_repeat = tes_equal_writes_end_trial(proof->equal);
    return TES_OK;
  }
  TES_TRY(finish_search(proof));
  if (!tes_arena_attempt(arena, judge, proof)) {
    give_up(proof, 0, tes_verification_lacks_memory(verification, proof->written));
    proof->must_repeat = false;
  }
  return TES_OK;
}

// Nothing is proved about events that are missing.
static void require_whole_trace(proof_t* proof) {
  const tes_trace_t* trace = proof->written;
  if (trace->omission_site && !proof->findings.count) {
    give_up(proof, trace->omission_site,
            "what happens here depends on a fault that is waived, so it is not checked");
  }
  for (tes_id_t lane = 0; lane < trace->lanes.count && !proof->findings.count; lane++) {
    if (trace->lanes.items[lane].end == TES_LANE_FINISHED) continue;
    give_up(proof, 0,
            tes_format(proof->arena, "%s did not run to its end, so the rest is not checked",
                       trace->lanes.items[lane].name));
  }
}

static void add_findings(const proof_t* proof) {
  for (size_t i = 0; i < proof->findings.count; i++) {
    tes_verification_add(proof->verification, proof->input, proof->findings.items[i]);
  }
}

static tes_status_t prove(proof_t* proof) {
  for (int round = 0; round == 0 || proof->must_repeat; round++) {
    if (round == MAX_ROUNDS) {
      give_up(proof, 0, "the waivers did not settle in 1000 searches");
      break;
    }
    tes_arena_t* arena = tes_arena_create_beside(proof->arena);
    tes_status_t status = run_round(proof, arena);
    tes_explainer_release(&proof->explainer);
    tes_arena_destroy(arena);
    TES_TRY(status);
  }
  tes_effort_add(&proof->verification->effort, proof->outcome.effort);
  if (proof->verification->options.allows_equal_writes) tes_equal_writes_list(proof->equal);
  if (!proof->verification->findings.count && !proof->verification->omissions.count) {
    require_whole_trace(proof);
  }
  add_findings(proof);
  return TES_OK;
}

tes_status_t tes_verification_prove(tes_verification_t* verification,
                                    const tes_verify_input_t* input) {
  tes_arena_t* arena = tes_arena_create_metered(&verification->meter);
  proof_t proof = {.verification = verification,
                   .input = input,
                   .arena = arena,
                   .is_active = TES_NEW_ARRAY(arena, bool, verification->waivers.count + 1)};
  const tes_trace_t* trace =
      tes_waived_poison_look_behind(verification, input, input->trace, arena, &proof.findings);
  add_findings(&proof);
  proof.written = trace;
  proof.may_remain = TES_NEW_ARRAY(arena, bool, trace->semaphores.count);
  proof.runs_again = TES_NEW_ARRAY(arena, bool, trace->scopes.count);
  for (size_t i = 1; i < trace->scopes.count; i++) {
    tes_id_t follows = trace->scopes.items[i].follows;
    proof.runs_again[follows] = follows != 0;
  }
  for (size_t i = 0; i < trace->lanes.count; i++) {
    proof.is_cut_short |= trace->lanes.items[i].end == TES_LANE_STOPPED;
  }
  proof.equal = tes_equal_writes_create(arena, verification, input, trace);
  for (size_t i = 0; i < trace->faults.count; i++) {
    const tes_fault_t* fault = &trace->faults.items[i];
    if (!fault->loop_race) continue;
    tes_equal_writes_distrust(proof.equal, trace->buffers.items[fault->buffer].name);
  }
  tes_status_t status = prove(&proof);
  tes_equal_writes_destroy(proof.equal);
  tes_arena_destroy(arena);
  return status;
}
