// Findings about how a run ends: in a deadlock, or with a semaphore raised.

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "src/verify/explain/explain.h"

enum { MAX_WAITS = 4, MAX_UNCLAIMED = 2 };

typedef struct {
  int64_t given;  // in the semaphore's own terms
  int64_t taken;
  uint32_t last_giver;  // actions, or TES_UNREACHED
  uint32_t last_taker;
} account_t;

static account_t audit(const tes_model_t* model, const tes_run_t* run, tes_id_t counter) {
  account_t account = {.last_giver = TES_UNREACHED, .last_taker = TES_UNREACHED};
  int64_t unit = model->counters.items[counter].unit;
  for (uint32_t i = 0; i < run->count; i++) {
    const tes_action_t* action = &model->actions.items[run->order[i]];
    account.given += unit * tes_action_gives(action, counter);
    account.taken += unit * tes_action_takes(action, counter);
    if (tes_action_gives(action, counter)) account.last_giver = run->order[i];
    if (tes_action_takes(action, counter)) account.last_taker = run->order[i];
  }
  return account;
}

static const char* describe_action(const tes_explainer_t* explainer, uint32_t action) {
  const tes_event_t* event = tes_action_event(explainer->problem->model, action);
  return tes_format(explainer->words.arena, "%s %s",
                    tes_describe_lane(explainer->words, event->lane),
                    tes_describe_event(explainer->words, event));
}

tes_finding_t tes_explain_leftover(const tes_explainer_t* explainer, const tes_run_t* run,
                                   tes_id_t semaphore) {
  tes_describer_t words = explainer->words;
  const tes_semaphore_t* found = &words.trace->semaphores.items[semaphore];
  account_t account = audit(explainer->problem->model, run, semaphore);
  tes_finding_t finding = {.kind = TES_VERDICT_LEFTOVER,
                           .semaphore = tes_arena_strdup(words.arena, found->name),
                           .is_waivable = true};
  const char* title =
      tes_format(words.arena, "leftover: %s ends at %s, not 0: it gets %s, and waits take %" PRId64,
                 tes_describe_semaphore(words, semaphore, UINT32_MAX),
                 tes_describe_amount(words, semaphore, account.given - account.taken),
                 tes_describe_amount(words, semaphore, account.given), account.taken);
  uint32_t culprit = account.last_giver != TES_UNREACHED ? account.last_giver : account.last_taker;
  tes_explain_place(explainer, &finding, culprit, title, describe_action(explainer, culprit));
  if (account.last_taker != TES_UNREACHED && account.last_taker != culprit) {
    tes_explain_place(explainer, &finding, account.last_taker, "the last wait on it is here",
                      describe_action(explainer, account.last_taker));
  }
  if (found->kind == TES_SEMAPHORE_DMA) {
    TES_PUSH(words.arena, &finding.notes,
             "a DMA that is not awaited in full may still be in flight");
  }
  uint32_t culprits[] = {account.last_taker != TES_UNREACHED ? account.last_taker : culprit,
                         culprit};
  if (run->rank[culprits[0]] > run->rank[culprit]) {
    culprits[1] = culprits[0];
    culprits[0] = culprit;
  }
  tes_explain_schedule(explainer, run, culprits, 2, &finding);
  return finding;
}

// Lanes that are stuck at one place, on semaphores of one name.
typedef struct {
  uint32_t action;  // of the first of them
  int lanes;
  int priority;
} jam_t;

typedef TES_VEC(jam_t) jams_t;

static uint32_t blocked_action(const tes_model_t* model, const tes_run_t* run, tes_id_t lane) {
  for (uint32_t action = run->next_action[lane]; action < model->threads.items[lane].end_action;
       action++) {
    if (tes_action_blocks(&model->actions.items[action])) return action;
  }
  return TES_UNREACHED;
}

static const tes_semaphore_t* awaited_semaphore(const tes_model_t* model, uint32_t action) {
  tes_id_t semaphore = model->counters.items[model->actions.items[action].counter].semaphore;
  return &model->trace->semaphores.items[semaphore];
}

static int compare_jams(const void* a, const void* b) {
  const jam_t* left = a;
  const jam_t* right = b;
  if (left->priority != right->priority) return right->priority - left->priority;
  return (left->action > right->action) - (left->action < right->action);
}

static bool is_plain_barrier(const tes_semaphore_t* semaphore) {
  return semaphore->members || semaphore->is_meeting;
}

// A wait for a DMA is more likely the cause than a wait for a lane, and that than a wait at a
// plain barrier, or for a launch to end.
static jams_t find_jams(const tes_model_t* model, const tes_run_t* run) {
  jams_t jams = {0};
  tes_map_t ids = {0};
  for (tes_id_t lane = 0; lane < model->trace->lanes.count; lane++) {
    uint32_t action = blocked_action(model, run, lane);
    if (action == TES_UNREACHED) continue;
    const tes_semaphore_t* semaphore = awaited_semaphore(model, action);
    const char* key =
        tes_format(model->arena, "%u %s", tes_action_event(model, action)->site, semaphore->name);
    tes_map_value_t* id = tes_map_insert(model->arena, &ids, key, strlen(key));
    if (ids.count > jams.count) {
      id->integer = (int64_t)jams.count;
      int priority = (*semaphore->name != '\0') * (2 - is_plain_barrier(semaphore)) +
                     (semaphore->kind == TES_SEMAPHORE_DMA);
      TES_PUSH(model->arena, &jams, (jam_t){action, 0, priority});
    }
    jams.items[id->integer].lanes++;
  }
  if (jams.count) qsort(jams.items, jams.count, sizeof(jam_t), compare_jams);
  return jams;
}

static bool has_arrived(const tes_model_t* model, const tes_run_t* run, tes_id_t lane,
                        tes_id_t phase_counter) {
  for (uint32_t i = model->threads.items[lane].first_action; i < run->next_action[lane]; i++) {
    if (tes_action_gives(&model->actions.items[i], phase_counter)) return true;
  }
  return false;
}

// "subcores 1 and 4 to 7 never arrive", for a barrier of subcores.
static const char* describe_absentees(const tes_explainer_t* explainer, const tes_run_t* run,
                                      uint32_t wait) {
  const tes_model_t* model = explainer->problem->model;
  tes_arena_t* arena = explainer->words.arena;
  const tes_semaphore_t* barrier = awaited_semaphore(model, wait);
  tes_id_t counter = model->actions.items[wait].counter;
  TES_VEC(tes_span_t) spans = {0};
  int absent = 0;
  for (uint32_t i = 0; i < (uint32_t)barrier->arrivals; i++) {
    if (has_arrived(model, run, barrier->members[i], counter)) continue;
    absent++;
    if (spans.count && spans.items[spans.count - 1].end == i) {
      spans.items[spans.count - 1].end++;
    } else {
      TES_PUSH(arena, &spans, (tes_span_t){i, i + 1});
    }
  }
  tes_text_t text = {.arena = arena};
  tes_text_puts(&text, absent == 1 ? "subcore" : "subcores");
  for (size_t i = 0; i < spans.count; i++) {
    tes_span_t span = spans.items[i];
    tes_text_printf(&text, "%s %" PRIu32,
                    i == 0                ? ""
                    : i + 1 < spans.count ? ","
                                          : " and",
                    span.first);
    if (span.end > span.first + 1) tes_text_printf(&text, " to %" PRIu32, span.end - 1);
  }
  tes_text_puts(&text, absent == 1 ? " never arrives" : " never arrive");
  // All barriers are one, so whoever skips one meets the others at the wrong line from then on.
  int met = model->phases.items[counter - model->first_phase_counter].number;
  if (met) {
    tes_text_printf(&text, ", having passed %d barrier%s here or elsewhere", met,
                    met == 1 ? "" : "s");
  }
  return tes_text_string(&text);
}

static const char* describe_shortfall(const tes_explainer_t* explainer, const tes_run_t* run,
                                      uint32_t action) {
  const tes_model_t* model = explainer->problem->model;
  tes_arena_t* arena = explainer->words.arena;
  tes_id_t counter = model->actions.items[action].counter;
  const tes_semaphore_t* semaphore = awaited_semaphore(model, action);
  if (!model->counters.items[counter].semaphore || semaphore->kind == TES_SEMAPHORE_GROUP) {
    return "it is waiting for other lanes";
  }
  if (semaphore->members) return describe_absentees(explainer, run, action);
  if (semaphore->kind != TES_SEMAPHORE_MBARRIER) {
    int64_t level = run->levels[counter] * model->counters.items[counter].unit;
    if (level == 0) return "nothing came";
    return tes_format(arena, "only %s came", tes_describe_amount(explainer->words, counter, level));
  }
  const tes_phase_t* phase = &model->phases.items[counter - model->first_phase_counter];
  if (semaphore->is_meeting) {
    return tes_format(arena, "only %d of %d warps come", phase->arrivals, semaphore->arrivals);
  }
  const char* arrivals = tes_format(arena, "phase %d gets %d of %d arrivals", phase->number,
                                    phase->arrivals, semaphore->arrivals);
  if (!phase->delivered_bytes && !phase->expected_bytes) return arrivals;
  return tes_format(arena, "%s, and %" PRId64 " of %" PRId64 " expected bytes", arrivals,
                    phase->delivered_bytes, phase->expected_bytes);
}

static void place_jam(const tes_explainer_t* explainer, const tes_run_t* run, const jam_t* jam,
                      tes_finding_t* finding) {
  tes_text_t text = {.arena = explainer->words.arena};
  tes_text_printf(&text, "%s%s for ever", finding->places.count ? "" : "deadlock: ",
                  describe_action(explainer, jam->action));
  if (jam->lanes > 1) tes_text_printf(&text, ", like %d more", jam->lanes - 1);
  tes_explain_place(explainer, finding, jam->action, tes_text_string(&text),
                    describe_shortfall(explainer, run, jam->action));
}

// What did arrive, perhaps on the wrong semaphore, shows where the mistake is.
static void place_unclaimed(const tes_explainer_t* explainer, const tes_run_t* run, uint32_t wait,
                            tes_finding_t* finding) {
  const tes_model_t* model = explainer->problem->model;
  const tes_semaphore_t* awaited = awaited_semaphore(model, wait);
  tes_id_t own = model->actions.items[wait].counter;
  uint32_t giver = audit(model, run, own).last_giver;
  if (run->levels[own] > 0 && giver != TES_UNREACHED) {
    tes_explain_place(explainer, finding, giver, "the last of what came is from here",
                      describe_action(explainer, giver));
  }
  int shown = 0;
  for (tes_id_t id = 1; id < model->trace->semaphores.count && shown < MAX_UNCLAIMED; id++) {
    const tes_semaphore_t* other = &model->trace->semaphores.items[id];
    bool is_alike = other->kind == awaited->kind &&
                    (other->lane == awaited->lane || tes_streq(other->name, awaited->name));
    if (id == own || !is_alike || run->levels[id] <= 0) continue;
    account_t account = audit(model, run, id);
    if (account.last_giver == TES_UNREACHED) continue;
    const char* text =
        tes_format(explainer->words.arena, "meanwhile %s holds %s that no wait has taken",
                   tes_describe_semaphore(explainer->words, id, UINT32_MAX),
                   tes_describe_amount(explainer->words, id, account.given - account.taken));
    tes_explain_place(explainer, finding, account.last_giver, text,
                      describe_action(explainer, account.last_giver));
    shown++;
  }
}

// A wait with the wrong slot or parity lets its lane run ahead, and then it is another that sticks.
static void place_stale_wait(const tes_explainer_t* explainer, const tes_run_t* run,
                             tes_finding_t* finding) {
  const tes_model_t* model = explainer->problem->model;
  uint32_t* seen_by = TES_NEW_ARRAY(model->arena, uint32_t, model->counters.count);
  for (uint32_t i = 0; i < model->actions.count; i++) {
    const tes_action_t* action = &model->actions.items[i];
    if (!run->rank[i] || action->kind != TES_ACTION_AWAIT ||
        tes_action_event(model, i)->kind != TES_EVENT_PHASE_WAIT) {
      continue;
    }
    if (seen_by[action->counter] == action->thread + 1) {
      tes_explain_place(
          explainer, finding, i,
          "this wait passes on a phase that it has already seen; check its slot and parity",
          describe_action(explainer, i));
      return;
    }
    seen_by[action->counter] = action->thread + 1;
  }
}

tes_finding_t tes_explain_deadlock(const tes_explainer_t* explainer, const tes_run_t* run) {
  const tes_model_t* model = explainer->problem->model;
  tes_arena_t* arena = explainer->words.arena;
  jams_t jams = find_jams(model, run);
  if (!jams.count) {
    return tes_explain_inconclusive(arena, TES_NOWHERE, "the search's deadlock does not replay");
  }
  tes_finding_t finding = {
      .kind = TES_VERDICT_DEADLOCK,
      .semaphore = tes_arena_strdup(arena, awaited_semaphore(model, jams.items[0].action)->name)};
  uint32_t culprits[MAX_WAITS];
  size_t count = 0;
  for (; count < TES_MIN(jams.count, MAX_WAITS); count++) {
    if (count > 0 && jams.items[count].priority == 0) break;
    culprits[count] = jams.items[count].action;
    place_jam(explainer, run, &jams.items[count], &finding);
  }
  const tes_semaphore_t* awaited = awaited_semaphore(model, jams.items[0].action);
  if (!is_plain_barrier(awaited) && awaited->kind != TES_SEMAPHORE_GROUP) {
    place_unclaimed(explainer, run, jams.items[0].action, &finding);
  }
  place_stale_wait(explainer, run, &finding);
  tes_explain_schedule(explainer, run, culprits, count, &finding);
  return finding;
}
