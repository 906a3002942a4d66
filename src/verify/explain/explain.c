// Places and steps, which all findings share; and the findings that need no replay.

#include "src/verify/explain/explain.h"

static const char* join(tes_arena_t* arena, const char* head, const char* separator,
                        const char* tail) {
  return tes_format(arena, "%s%s%s", head, *head && *tail ? separator : "", tail);
}

static void find_launches(tes_explainer_t* explainer) {
  const tes_trace_t* trace = explainer->words.trace;
  tes_arena_t* arena = explainer->problem->arena;
  tes_map_t seen = {0};
  for (size_t i = 0; i < trace->events.count; i++) {
    const tes_event_t* event = &trace->events.items[i];
    if (event->kind != TES_EVENT_ENTER || event->by_host) continue;
    tes_map_insert(arena, &seen, &event->amount, sizeof event->amount);
    if (seen.count > explainer->launches.count) {
      TES_PUSH(arena, &explainer->launches, event->amount);
    }
  }
}

tes_explainer_t tes_explainer_create(tes_arena_t* arena, const tes_problem_t* problem,
                                     const tes_trace_t* trace) {
  tes_explainer_t explainer = {.words = {arena, trace}, .problem = problem};
  find_launches(&explainer);
  return explainer;
}

void tes_explainer_release(tes_explainer_t* explainer) {
  tes_arena_destroy(explainer->in_order_arena);
  explainer->in_order_arena = NULL;
}

// Which of the program's launches `action` is in, from 1; or 0 if there is no other.
static int launch_of(const tes_explainer_t* explainer, uint32_t action) {
  const tes_model_t* model = explainer->problem->model;
  if (explainer->launches.count < 2) return 0;
  uint32_t first = model->threads.items[tes_action_event(model, action)->lane].first_action;
  uint32_t at = model->main_action[model->actions.items[action].event];
  while (at > first && tes_action_event(model, at)->kind != TES_EVENT_ENTER) at--;
  int number = 0;
  for (size_t i = 0; i < explainer->launches.count; i++) {
    number += explainer->launches.items[i] <= tes_action_event(model, at)->amount;
  }
  return number;
}

static const char* in_launch(tes_arena_t* arena, int launch, const char* steps) {
  return join(arena, tes_format(arena, "launch %d", launch), ", ", steps ? steps : "");
}

tes_iteration_words_t tes_explain_step(const tes_explainer_t* explainer, uint32_t action) {
  const tes_event_t* event = tes_action_event(explainer->problem->model, action);
  tes_iteration_words_t step = tes_describe_step(explainer->words, event->step);
  int launch = launch_of(explainer, action);
  if (launch) {
    step.text = in_launch(explainer->words.arena, launch, step.text);
    step.counts = in_launch(explainer->words.arena, launch, step.counts);
  }
  return step;
}

static void add_place(tes_describer_t words, tes_finding_t* finding, tes_id_t site, tes_id_t lane,
                      tes_place_t place) {
  place.loc = tes_describe_site(words, site);
  if (lane < words.trace->lanes.count) {
    place.lane = tes_describe_lane(words, lane);
    place.device = words.trace->lanes.items[lane].device;
  }
  if (place.step.text) {
    place.label =
        join(words.arena, place.label, ", ", tes_format(words.arena, "in %s", place.step.text));
  }
  if (!*place.label) place.label = NULL;
  TES_PUSH(words.arena, &finding->places, place);
}

void tes_explain_place(const tes_explainer_t* explainer, tes_finding_t* finding, uint32_t action,
                       const char* text, const char* label) {
  const tes_event_t* event = tes_action_event(explainer->problem->model, action);
  add_place(
      explainer->words, finding, event->site, event->lane,
      (tes_place_t){.text = text, .label = label, .step = tes_explain_step(explainer, action)});
}

tes_finding_t tes_explain_unwritten(const tes_explainer_t* explainer, tes_unwritten_read_t read) {
  tes_describer_t words = explainer->words;
  const tes_model_t* model = explainer->problem->model;
  uint32_t action = read.action;
  tes_id_t region = tes_unwritten_region(model, read);
  tes_id_t buffer = tes_region_buffer(words.trace, region);
  tes_finding_t finding = {
      .kind = TES_VERDICT_UNINIT,
      .buffer = tes_arena_strdup(words.arena, words.trace->buffers.items[buffer].name),
      .is_waivable = true};
  tes_explain_place(
      explainer, &finding, action,
      tes_format(words.arena, "read of unwritten memory in %s (%s)",
                 tes_describe_region(words, region), tes_describe_home(words, buffer)),
      tes_format(words.arena, "%s %s it here",
                 tes_describe_actor(words, tes_action_event(model, action)),
                 read.is_add ? "adds to" : "reads"));
  tes_explain_schedule(explainer, &explainer->problem->reference, &action, 1, &finding);
  return finding;
}

// The write to the fault's buffer that is nearest to its read: the last before, or else the first.
static const tes_event_t* find_nearest_write(const tes_trace_t* trace, const tes_fault_t* fault,
                                             bool* out_is_late) {
  const tes_event_t* write = NULL;
  *out_is_late = false;
  for (size_t i = 0; i < trace->events.count; i++) {
    const tes_event_t* event = &trace->events.items[i];
    bool has_it_as_target = tes_region_buffer(trace, event->target) == fault->buffer;
    bool reads_it = tes_region_buffer(trace, event->source) == fault->buffer ||
                    (tes_event_adds(event) && has_it_as_target);
    if (event->site == fault->site && event->step == fault->step && event->lane == fault->lane &&
        reads_it) {
      if (write) return write;
      *out_is_late = true;
    } else if (event->kind != TES_EVENT_DISCARD && !tes_event_adds(event) && has_it_as_target) {
      if (*out_is_late) return event;
      write = event;
    }
  }
  return NULL;
}

// What should have been written is most often a matter for the line that does write the buffer.
static void note_nearest_write(tes_describer_t words, const tes_fault_t* fault,
                               tes_finding_t* finding) {
  bool is_late;
  const tes_event_t* write = find_nearest_write(words.trace, fault, &is_late);
  if (!write || tes_describe_site(words, write->site).line == finding->places.items[0].loc.line) {
    return;
  }
  const char* text =
      is_late
          ? tes_format(words.arena, "the first write to %s comes only here", finding->buffer)
          : tes_format(words.arena, "the last write to %s before that is here", finding->buffer);
  add_place(words, finding, write->site, write->lane,
            (tes_place_t){.text = text,
                          .label = "",
                          .step = tes_describe_step(words, write->step),
                          .is_hint = true});
}

static const char* describe_access(tes_describer_t words, const tes_loop_access_t* access) {
  return tes_format(words.arena, "%s %s it", tes_describe_actor(words, &access->event),
                    access->writes ? "writes" : "reads");
}

// Its schedule has the later iteration overtake the earlier.
static tes_finding_t explain_loop_race(tes_describer_t words, const tes_fault_t* fault) {
  const tes_loop_race_t* race = fault->loop_race;
  tes_arena_t* arena = words.arena;
  tes_finding_t finding = {
      .kind = TES_VERDICT_RACE,
      .buffer = tes_arena_strdup(arena, words.trace->buffers.items[fault->buffer].name),
      .is_waivable = true};
  const tes_event_t* events[] = {&race->later.event, &race->earlier.event};
  tes_place_t places[] = {
      {.text = tes_format(arena, "race on %s (%s)", tes_describe_region(words, race->region),
                          tes_describe_home(words, fault->buffer)),
       .label = tes_format(arena, "%s here", describe_access(words, &race->later))},
      {.text = tes_format(arena, "while %s in another iteration",
                          describe_access(words, &race->earlier)),
       .label = ""}};
  for (size_t i = 0; i < TES_COUNT(places); i++) {
    places[i].step = tes_describe_step(words, events[i]->step);
    add_place(words, &finding, events[i]->site, fault->lane, places[i]);
    TES_PUSH(arena, &finding.schedule,
             (tes_moment_t){.loc = finding.places.items[i].loc,
                            .lane = finding.places.items[i].lane,
                            .lane_number = (int)fault->lane,
                            .step = places[i].step,
                            .action = tes_describe_event(words, events[i]),
                            .is_culprit = true,
                            .awaited_by = -1});
  }
  add_place(words, &finding, race->loop_site, UINT32_MAX,
            (tes_place_t){.text = "the iterations of this parallel loop may overlap, in any order",
                          .label = "",
                          .is_hint = true});
  return finding;
}

tes_finding_t tes_explain_fault(tes_describer_t words, const tes_fault_t* fault) {
  if (fault->loop_race) return explain_loop_race(words, fault);
  tes_finding_t finding = {.kind = fault->kind,
                           .is_waivable = fault->kind != TES_VERDICT_INCONCLUSIVE};
  if (fault->buffer) {
    finding.buffer = tes_arena_strdup(words.arena, words.trace->buffers.items[fault->buffer].name);
  }
  const char* lane = tes_describe_lane(words, fault->lane);
  add_place(words, &finding, fault->site, fault->lane,
            (tes_place_t){.text = tes_arena_strdup(words.arena, fault->text),
                          .label = tes_format(words.arena, "on %s", lane),
                          .step = tes_describe_step(words, fault->step)});
  if (fault->use_site) {
    const char* text = fault->use_text ? fault->use_text : "it is used here";
    add_place(words, &finding, fault->use_site, UINT32_MAX,
              (tes_place_t){.text = tes_arena_strdup(words.arena, text), .label = ""});
  }
  if (fault->kind == TES_VERDICT_UNINIT && fault->buffer) {
    note_nearest_write(words, fault, &finding);
  }
  const tes_place_t* place = &finding.places.items[0];
  if (place->lane && finding.is_waivable) {
    TES_PUSH(words.arena, &finding.schedule,
             (tes_moment_t){.loc = place->loc,
                            .lane = place->lane,
                            .lane_number = (int)fault->lane,
                            .step = place->step,
                            .action = place->text,
                            .is_culprit = true,
                            .awaited_by = -1});
  }
  return finding;
}

tes_finding_t tes_explain_inconclusive(tes_arena_t* arena, tes_loc_t loc, const char* reason) {
  tes_finding_t finding = {.kind = TES_VERDICT_INCONCLUSIVE};
  TES_PUSH(arena, &finding.places,
           (tes_place_t){.loc = loc, .text = tes_arena_strdup(arena, reason)});
  return finding;
}
