// Findings for broken orderings: one function for each reason, listed in `reasons`.

#include "src/verify/explain/explain.h"

typedef struct {
  uint32_t action;
  const tes_event_t* event;
  const char* actor;
  const char* lane;
  bool writes;  // in a conflict
  tes_id_t region;
} side_t;

typedef struct {
  tes_explainer_t* explainer;
  tes_describer_t words;
  const tes_model_t* model;
  const tes_ordering_t* ordering;
  const tes_run_t* run;
  tes_finding_t* finding;
  side_t earlier;
  side_t later;
  const char* object;  // at stake, with its owner
} race_t;

#define SAY(race, ...) tes_format((race)->words.arena, __VA_ARGS__)

static void add_place(const race_t* race, uint32_t action, const char* text, const char* label) {
  tes_explain_place(race->explainer, race->finding, action, text, label);
}

static void add_note(const race_t* race, const char* note) {
  TES_PUSH(race->words.arena, &race->finding->notes, note);
}

static void choose_access(const race_t* race, side_t* side, bool writes) {
  side->writes = writes;
  side->region = writes ? race->model->actions.items[side->action].write
                        : race->model->actions.items[side->action].read;
}

static bool adds(const side_t* side) { return side->writes && tes_event_adds(side->event); }

static const char* verb(const race_t* race, const side_t* side) {
  if (adds(side) && race->words.trace->lanes.items[side->event->lane].is_warp) {
    return "atomically accesses";
  }
  return adds(side) ? "adds to" : side->writes ? "writes" : "reads";
}

// A transfer has two regions. Finds the pair that collides.
static void choose_accesses(race_t* race) {
  static const bool write_pairs[][2] = {{true, true}, {true, false}, {false, true}};
  bool is_read_end = race->ordering->earlier != tes_end_point(race->earlier.action);
  for (size_t i = is_read_end || race->earlier.action == race->later.action ? 2 : 0; i < 3; i++) {
    choose_access(race, &race->earlier, write_pairs[i][0]);
    choose_access(race, &race->later, write_pairs[i][1]);
    if (adds(&race->earlier) && adds(&race->later)) continue;
    if (tes_region_buffer(race->words.trace, race->later.region) == race->ordering->buffer &&
        tes_cells_overlap(&race->explainer->problem->cells, race->earlier.region,
                          race->later.region)) {
      return;
    }
  }
}

static bool can_begin_during(tes_arena_t* arena, const tes_model_t* model, const side_t* open,
                             const side_t* other) {
  const tes_event_t* events = model->trace->events.items;
  tes_point_t frozen = open->writes
                           ? tes_end_point(model->write_action[open->event - events])
                           : tes_read_point(model, model->read_action[open->event - events]);
  uint32_t action =
      (other->writes ? model->write_action : model->read_action)[other->event - events];
  return tes_run_longest(arena, model, frozen).rank[action] != 0;
}

// Whether the two accesses can still overlap if DMAs keep `order`.
static bool survives_order(const race_t* race, tes_in_order_t order) {
  tes_model_t** model = &race->explainer->in_order[order];
  tes_arena_t* arena = race->explainer->in_order_arena;
  if (!*model) *model = tes_model_lower(arena, race->words.trace, order, NULL);
  tes_arena_t* scratch = tes_arena_create_beside(arena);
  bool survives = can_begin_during(scratch, *model, &race->earlier, &race->later) &&
                  can_begin_during(scratch, *model, &race->later, &race->earlier);
  tes_arena_destroy(scratch);
  return survives;
}

static void try_orders(void* context) {
  const race_t* race = context;
  if (survives_order(race, TES_ORDER_ALL)) return;
  race->finding->needs_reordering = true;
  bool is_route_enough = race->explainer->problem->options->dma_order == TES_DMA_ORDER_ANY &&
                         !survives_order(race, TES_ORDER_REMOTE);
  add_note(race, SAY(race, "this race needs DMAs to finish out of order%s",
                     is_route_enough ? "; --dma-order route rules it out" : ", as they may"));
}

// The note is left out where there is no memory for the other models.
static void note_reordering(race_t* race) {
  tes_explainer_t* explainer = race->explainer;
  bool has_dma =
      race->earlier.event->kind == TES_EVENT_DMA || race->later.event->kind == TES_EVENT_DMA;
  // The replay of a full search's finding would need its trail.
  if (!has_dma || race->model->negative_event != TES_UNREACHED) return;
  if (race->earlier.event == race->later.event || explainer->lacks_memory) return;
  if (!explainer->in_order_arena) {
    explainer->in_order_arena = tes_arena_create_metered(tes_arena_meter(race->model->arena));
  }
  explainer->lacks_memory = !tes_arena_attempt(explainer->in_order_arena, try_orders, race);
  if (explainer->lacks_memory) tes_explainer_release(explainer);
}

// The wait that would take a DMA's last byte from `semaphore` if DMAs ended in order.
static uint32_t find_intended_wait(const race_t* race, uint32_t dma_event, tes_id_t semaphore) {
  const tes_action_t* actions = race->model->actions.items;
  const tes_run_t* reference = &race->explainer->problem->reference;
  int64_t given = 0;
  int64_t due = 0;
  for (uint32_t i = 0; i < reference->count; i++) {
    const tes_action_t* action = &actions[reference->order[i]];
    given += tes_action_gives(action, semaphore);
    if (action->event == dma_event && tes_action_gives(action, semaphore)) due = given;
  }
  for (uint32_t i = 0; i < race->model->actions.count && due > 0; i++) {
    due -= tes_action_takes(&actions[i], semaphore);
    if (due <= 0) return i;
  }
  return TES_UNREACHED;
}

// The event itself, or the last of the gather or scatter that it is a part of.
static const tes_event_t* last_part(const tes_event_t* event) {
  while (tes_event_indirect(event) & TES_INDIRECT_ROWS) event++;
  return event;
}

// Whether the later side cannot begin before `wait`, of another lane, has passed.
static bool holds_back_later(const race_t* race, uint32_t wait) {
  tes_arena_t* scratch = tes_arena_create_beside(race->model->arena);
  tes_run_t run = tes_run_longest(scratch, race->model, tes_end_point(wait));
  bool holds_back = run.rank[race->later.action] == 0;
  tes_arena_destroy(scratch);
  return holds_back;
}

// Points to the wait that was meant for the earlier side, a DMA, if the later side's lane makes it
// or hears of it. True if that wait comes in time and can still pass too soon, which explains the
// race by itself.
static bool note_missing_wait(const race_t* race) {
  const tes_model_t* model = race->model;
  const tes_event_t* dma = race->earlier.event;
  tes_id_t semaphore =
      !race->earlier.writes && dma->send_semaphore ? dma->send_semaphore : dma->semaphore;
  uint32_t wait =
      find_intended_wait(race, (uint32_t)(last_part(dma) - model->trace->events.items), semaphore);
  if (wait == TES_UNREACHED) return false;
  const char* name = race->words.trace->semaphores.items[semaphore].name;
  tes_id_t waiter = tes_action_event(model, wait)->lane;
  if (waiter != race->later.event->lane) {
    if (!race->run->rank[wait] || !holds_back_later(race, wait)) return false;
    add_place(race, wait,
              SAY(race, "this wait of %s on %s can pass on the bytes of other DMAs",
                  tes_describe_lane(race->words, waiter), name),
              "");
    return true;
  }
  if (wait < model->main_action[model->actions.items[race->later.action].event]) {
    add_place(race, wait, SAY(race, "this wait on %s can pass on the bytes of other DMAs", name),
              "");
    return true;
  }
  add_place(race, wait, SAY(race, "the wait for that DMA, on %s, comes only here", name), "");
  return false;
}

// Points to the first wait for the earlier side's named group.
static void note_group_wait(const race_t* race) {
  const tes_event_t* work = race->earlier.event;
  if (work->kind != TES_EVENT_ASYNC_READ && work->kind != TES_EVENT_ASYNC_COPY) return;
  if (!work->semaphore) return;
  const tes_thread_t* lane = &race->model->threads.items[work->lane];
  for (uint32_t i = race->earlier.action; i < lane->end_action; i++) {
    const tes_event_t* event = tes_action_event(race->model, i);
    if (event->kind != TES_EVENT_GROUP_WAIT || event->semaphore != work->semaphore) continue;
    if (event->reads_only && race->earlier.writes) continue;
    add_place(race, i, SAY(race, "%s waits for that only here", race->earlier.lane), "");
    return;
  }
  add_note(race, SAY(race, "%s never waits for that to end", race->earlier.lane));
}

static bool is_repeated(const tes_event_t* event) {
  return event->kind == TES_EVENT_DMA && event->repeat == TES_RUNS_AGAIN;
}

// Lanes that can meet at a barrier are told of it.
static void note_missing_order(const race_t* race) {
  const tes_lane_t* lanes = race->words.trace->lanes.items;
  const char* group = lanes[race->earlier.event->lane].group;
  const char* other = lanes[race->later.event->lane].group;
  add_note(race,
           SAY(race, "no wait puts %s and %s in order here", race->later.lane, race->earlier.lane));
  if (!group || !other) return;
  bool has_dma =
      race->earlier.event->kind == TES_EVENT_DMA || race->later.event->kind == TES_EVENT_DMA;
  if (!tes_streq(group, other)) {
    add_note(race,
             "a subcore barrier cannot order them, as it holds only one SparseCore's subcores");
  } else {
    add_note(race, SAY(race, "a subcore barrier between the two would order them%s",
                       has_dma ? ", if a DMA that comes before it is also awaited before it" : ""));
  }
}

static const char* describe_rows_sent(const race_t* race, const tes_event_t* event) {
  return tes_describe_region(race->words, event[event->kind == TES_EVENT_LOAD].source);
}

// True if both sides are of one gather or scatter, which explains the race by itself.
static bool note_indirect(const race_t* race) {
  unsigned earlier = tes_event_indirect(race->earlier.event);
  unsigned later = tes_event_indirect(race->later.event);
  bool is_one = earlier && last_part(race->earlier.event) == last_part(race->later.event);
  if (is_one && (earlier & later & TES_INDIRECT_ROWS)) {
    add_note(race, SAY(race,
                       "this one scatter sends both %s and %s there: an index occurs twice, and "
                       "the rows of a scatter land in no order",
                       describe_rows_sent(race, race->earlier.event),
                       describe_rows_sent(race, race->later.event)));
  } else if ((earlier && !(earlier & TES_INDIRECT_ROWS)) ||
             (later && !(later & TES_INDIRECT_ROWS))) {
    add_note(race, "a gather or a scatter reads its indices from its start until it is awaited");
  }
  if ((earlier & later & TES_INDIRECT_SUMS) && (earlier & later & TES_INDIRECT_ROWS) &&
      race->earlier.writes && (race->later.writes || race->later.event->kind == TES_EVENT_LOAD)) {
    add_note(race,
             "both add, but only a scatter of 32-bit elements into VMEM_SHARED is known to add "
             "atomically");
  }
  return is_one;
}

static void explain_conflict(race_t* race) {
  choose_accesses(race);
  const side_t* earlier = &race->earlier;
  const side_t* later = &race->later;
  const tes_trace_t* trace = race->words.trace;
  bool is_earlier_smaller =
      tes_region_bits(trace, earlier->region) < tes_region_bits(trace, later->region);
  const char* title =
      SAY(race, "race on %s (%s)",
          tes_describe_region(race->words, is_earlier_smaller ? earlier->region : later->region),
          tes_describe_home(race->words, race->ordering->buffer));
  add_place(race, later->action, title,
            SAY(race, "%s %s it here", later->actor, verb(race, later)));
  if (earlier->action == later->action) {
    add_note(race, "the source and the target of this one copy overlap");
    return;
  }
  add_place(race, earlier->action, SAY(race, "while %s %s it", earlier->actor, verb(race, earlier)),
            "");
  if (note_indirect(race)) return;
  bool is_explained = earlier->event->kind == TES_EVENT_DMA && note_missing_wait(race);
  note_group_wait(race);
  if (earlier->event->lane != later->event->lane && !is_explained) note_missing_order(race);
  if (is_repeated(earlier->event) || is_repeated(later->event)) {
    add_note(race,
             "the grid has an odd number of parallel steps, so the second core ends by running the "
             "first one again; make a parallel dimension even, or declare none");
  }
  note_reordering(race);
}

static const char* describe_later(const race_t* race) {
  return SAY(race, "%s %s", race->later.lane, tes_describe_event(race->words, race->later.event));
}

static const char* describe_earlier(const race_t* race) {
  return SAY(race, "%s %s", race->earlier.lane,
             tes_describe_event(race->words, race->earlier.event));
}

static bool has_barrier(const race_t* race, const tes_event_t* entry) {
  const tes_trace_t* trace = race->words.trace;
  for (size_t i = 0; i < trace->events.count; i++) {
    const tes_event_t* event = &trace->events.items[i];
    if (event->kind == TES_EVENT_ENTER && event->amount == entry->amount && event->device_barrier) {
      return true;
    }
  }
  return false;
}

static void explain_absent(race_t* race) {
  int device = race->words.trace->lanes.items[race->earlier.event->lane].device;
  add_place(
      race, race->later.action,
      SAY(race, "race on %s: device %d may not have entered the kernel", race->object, device),
      describe_later(race));
  add_place(race, race->earlier.action, SAY(race, "%s enters it here", race->earlier.lane), "");
  const char* cause = has_barrier(race, race->earlier.event)
                          ? "only a chip's first core waits at the barrier over all devices"
                          : "this kernel starts with no barrier over all devices";
  add_note(race, SAY(race, "%s, and no wait tells %s that device %d has entered this launch", cause,
                     race->later.lane, device));
}

static void explain_reused(race_t* race) {
  add_place(race, race->later.action,
            SAY(race, "race on %s: its owner may still be in the previous run of its scope",
                race->object),
            describe_later(race));
  add_place(race, race->earlier.action, SAY(race, "%s ends that run here", race->earlier.lane), "");
}

static void explain_overlaid(race_t* race) {
  add_place(race, race->later.action,
            SAY(race, "race on %s: its owner may still be in an earlier scope at the same address",
                race->object),
            describe_later(race));
  add_place(race, race->earlier.action, SAY(race, "%s ends that scope here", race->earlier.lane),
            "");
  add_note(race,
           "scopes that follow one another share memory and semaphores; put a barrier between the "
           "two, or allocate this for the whole kernel");
}

static void explain_freed(race_t* race) {
  race->finding->kind = TES_VERDICT_LEFTOVER;
  add_place(
      race, race->earlier.action,
      SAY(race, "%s may still be using %s when XLA frees it", race->earlier.actor, race->object),
      describe_earlier(race));
  add_place(race, race->later.action, "this is its last use", "");
  add_note(race, "give it to the kernel that waits for that DMA, as one more operand");
}

static void explain_outliving_launch(race_t* race) {
  race->finding->kind = TES_VERDICT_LEFTOVER;
  add_place(
      race, race->earlier.action,
      SAY(race, "%s may still be using %s when the kernel ends", race->earlier.actor, race->object),
      describe_earlier(race));
  add_note(race, "wait for that DMA before the kernel ends");
}

static void explain_outliving(race_t* race) {
  if (tes_event_frees(race->later.event)) {
    bool is_shared = race->words.trace->buffers.items[race->ordering->buffer].ends_with_launch;
    (is_shared ? explain_outliving_launch : explain_freed)(race);
    return;
  }
  bool is_transfer = race->ordering->reason == TES_REASON_IN_FLIGHT;
  if (is_transfer) race->finding->kind = TES_VERDICT_LEFTOVER;
  const char* title = is_transfer ? SAY(race, "%s may still be using %s when its scope ends",
                                        race->earlier.actor, race->object)
                                  : SAY(race, "race on %s: its scope may have ended", race->object);
  add_place(race, race->earlier.action, title, describe_earlier(race));
  add_place(race, race->later.action,
            SAY(race, "%s without waiting for that", describe_later(race)), "");
}

static void explain_rivals(race_t* race) {
  race->finding->kind = TES_VERDICT_INCONCLUSIVE;
  add_place(race, race->later.action,
            SAY(race, "the reduced engine does not apply: two waits compete for %s", race->object),
            describe_later(race));
  add_place(race, race->earlier.action, describe_earlier(race), "");
  add_note(race, "--engine auto and --engine full can check this");
}

static void explain_shifting(race_t* race) {
  race->finding->kind = TES_VERDICT_INCONCLUSIVE;
  add_place(
      race, race->later.action,
      SAY(race, "what %s holds depends on the schedule, and control or a write may depend on that",
          race->object),
      describe_later(race));
  add_place(race, race->earlier.action, "this may come before or after it", describe_earlier(race));
  if (!tes_event_adds(race->earlier.event) || !tes_event_adds(race->later.event)) return;
  bool fetches = tes_event_fetch(race->earlier.event) || tes_event_fetch(race->later.event);
  add_note(race,
           SAY(race,
               "adds do not race, but %s depends on their order, and one order proves nothing "
               "about the others",
               fetches ? "the value that one of them fetches" : "how a sum of floats is rounded"));
}

static void explain_early(race_t* race) {
  const char* risk = race->ordering->reason == TES_REASON_EARLY_WAIT
                         ? "this wait may pass on an older phase of the same parity"
                         : "this may count towards the wrong phase";
  add_place(race, race->later.action, SAY(race, "race on %s: %s", race->object, risk),
            describe_later(race));
  add_place(race, race->earlier.action, "the phase before may still be waiting for this",
            describe_earlier(race));
}

static void explain_late_expect(race_t* race) {
  add_place(race, race->earlier.action,
            SAY(race, "race on %s: its phase may be complete before it expects these bytes",
                race->object),
            describe_earlier(race));
  add_place(race, race->later.action, "this may come first", describe_later(race));
}

static void explain_overrun(race_t* race) {
  add_place(
      race, race->earlier.action,
      SAY(race, "race on %s: its parity may flip again before this wait has seen it", race->object),
      describe_earlier(race));
  add_place(race, race->later.action, "this completes the next phase", describe_later(race));
}

static void explain_surplus(race_t* race) {
  add_place(race, race->later.action,
            SAY(race, "race on %s: its phase already has all its arrivals", race->object),
            describe_later(race));
  add_note(race, "the phase is still open because its bytes are not those that it expects");
}

static const struct {
  void (*explain)(race_t* race);
  bool is_waivable;  // the model is wrong about a barrier whose phases are in doubt
} reasons[] = {
    [TES_REASON_CONFLICT] = {explain_conflict, true},
    [TES_REASON_ABSENT] = {explain_absent, true},
    [TES_REASON_REUSED] = {explain_reused, true},
    [TES_REASON_OVERLAID] = {explain_overlaid, true},
    [TES_REASON_IN_FLIGHT] = {explain_outliving, true},
    [TES_REASON_LATE] = {explain_outliving, true},
    [TES_REASON_RIVAL_WAITS] = {explain_rivals, false},
    [TES_REASON_SHIFTING_DATA] = {explain_shifting, false},
    [TES_REASON_EARLY_ARRIVAL] = {explain_early, false},
    [TES_REASON_EARLY_WAIT] = {explain_early, false},
    [TES_REASON_LATE_EXPECT] = {explain_late_expect, false},
    [TES_REASON_OVERRUN] = {explain_overrun, false},
    [TES_REASON_SURPLUS] = {explain_surplus, false},
};

static side_t make_side(const race_t* race, uint32_t action) {
  const tes_event_t* event = tes_action_event(race->model, action);
  return (side_t){.action = action,
                  .event = event,
                  .actor = tes_describe_actor(race->words, event),
                  .lane = tes_describe_lane(race->words, event->lane)};
}

static void name_object(race_t* race) {
  const tes_trace_t* trace = race->words.trace;
  if (race->ordering->buffer) {
    race->finding->buffer = SAY(race, "%s", trace->buffers.items[race->ordering->buffer].name);
    race->object = SAY(race, "%s (%s)", race->finding->buffer,
                       tes_describe_home(race->words, race->ordering->buffer));
  } else {
    race->finding->semaphore =
        SAY(race, "%s", trace->semaphores.items[race->ordering->semaphore].name);
    race->object = tes_describe_semaphore(race->words, race->ordering->semaphore, UINT32_MAX);
  }
}

bool tes_explain_ordering(tes_explainer_t* explainer, const tes_ordering_t* ordering,
                          const tes_run_t* trail, tes_finding_t* out_finding) {
  const tes_model_t* model = explainer->problem->model;
  tes_arena_t* scratch = tes_arena_create_beside(model->arena);
  tes_run_t run = trail ? *trail : tes_run_longest(scratch, model, ordering->earlier);
  bool is_broken = run.rank[ordering->later] != 0;
  if (is_broken) {
    *out_finding = (tes_finding_t){.kind = TES_VERDICT_RACE,
                                   .is_waivable = reasons[ordering->reason].is_waivable};
    race_t race = {explainer, explainer->words, model, ordering, &run, .finding = out_finding};
    race.earlier = make_side(&race, tes_point_action(ordering->earlier));
    race.later = make_side(&race, ordering->later);
    name_object(&race);
    reasons[ordering->reason].explain(&race);
    // What is not a transfer or an access stops short of its effect, so it is shown as yet to come.
    const tes_action_t* earlier = &model->actions.items[race.earlier.action];
    bool is_open = earlier->kind == TES_ACTION_ASYNC || earlier->read || earlier->write;
    if (!is_open && !trail && race.earlier.action != race.later.action) {
      run.rank[race.earlier.action] = 0;
    }
    uint32_t culprits[] = {race.earlier.action, race.later.action};
    tes_explain_schedule(explainer, &run, culprits, 2, out_finding);
  }
  tes_arena_destroy(scratch);
  return is_broken;
}
