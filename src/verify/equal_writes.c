// Keeps the writer's answers, the racy buffers and the accepted ones; see equal_writes.h.

#include "src/verify/equal_writes.h"

#include <string.h>

#include "src/verify/explain/explain.h"

// A note on a race must not be dear. With the option, the proof's own budgets hold.
#define NOTE_MAX_ELEMENTS (INT64_C(1) << 28)
#define NOTE_MAX_BYTES (INT64_C(512) << 20)

// What it takes to show two writes equal. The later ones rest on more.
typedef enum { NOT_SHOWN, BY_STAMPS, BY_VALUES, GROUNDS_COUNT } grounds_t;

typedef struct {
  tes_arena_t* arena;  // NULL until the writer has been asked
  tes_contents_t contents;
  const tes_trace_t* trace;
  bool is_for_given_inputs;
} answer_t;

typedef struct {
  tes_id_t sites[2];
  const char* buffer;
  grounds_t grounds;
} accepted_t;

struct tes_equal_writes_t {
  tes_arena_t* arena;
  tes_verification_t* verification;
  const tes_verify_input_t* input;
  const tes_trace_t* written;
  bool is_accepting;
  answer_t answers[GROUNDS_COUNT];
  tes_map_t racy;            // by name
  bool has_new_racy_buffer;  // since the writer was asked
  tes_map_t* rewritten;      // the names of buffers that are both read and written; or NULL
  TES_VEC(accepted_t) accepted;
  tes_map_t grounds;  // by name: what the writes to a buffer are accepted on

  tes_map_t doubts;  // by a buffer and two lines: the most that any of their races has taken

  // Of the current round.
  const tes_problem_t* problem;
  uint32_t* write_numbers;  // by event; NULL until needed
  grounds_t* allowed;       // by buffer: `grounds` as the round began; NULL if there were none
  tes_equality_t equality;
  tes_map_t compared;  // by two actions: one more than whether they may race
};

tes_equal_writes_t* tes_equal_writes_create(tes_arena_t* arena, tes_verification_t* verification,
                                            const tes_verify_input_t* input,
                                            const tes_trace_t* written) {
  tes_equal_writes_t* equal = TES_NEW(arena, tes_equal_writes_t);
  *equal = (tes_equal_writes_t){arena, verification, input, written, .is_accepting = true};
  return equal;
}

static void drop_answers(tes_equal_writes_t* equal) {
  for (grounds_t grounds = BY_STAMPS; grounds < GROUNDS_COUNT; grounds++) {
    if (equal->answers[grounds].arena) tes_arena_destroy(equal->answers[grounds].arena);
    equal->answers[grounds] = (answer_t){0};
  }
}

void tes_equal_writes_destroy(tes_equal_writes_t* equal) { drop_answers(equal); }

static const char* name_of(const tes_trace_t* trace, tes_id_t region) {
  return trace->buffers.items[tes_region_buffer(trace, region)].name;
}

// --- The writer's answers ------------------------------------------------------------------------

static bool is_same_region(const tes_trace_t* a, tes_id_t in_a, const tes_trace_t* b,
                           tes_id_t in_b) {
  return a->regions.items[in_a].offset == b->regions.items[in_b].offset &&
         tes_trace_region_end(a, in_a) == tes_trace_region_end(b, in_b) &&
         tes_streq(name_of(a, in_a), name_of(b, in_b));
}

static bool have_same_events(const tes_trace_t* a, const tes_trace_t* b) {
  if (a->events.count != b->events.count) return false;
  for (size_t i = 0; i < a->events.count; i++) {
    const tes_event_t* left = &a->events.items[i];
    const tes_event_t* right = &b->events.items[i];
    if (left->kind != right->kind || left->lane != right->lane ||
        !is_same_region(a, left->source, b, right->source) ||
        !is_same_region(a, left->target, b, right->target)) {
      return false;
    }
  }
  return true;
}

static const tes_contents_t* ask(tes_equal_writes_t* equal, grounds_t grounds) {
  answer_t* answer = &equal->answers[grounds];
  tes_contents_t* contents = &answer->contents;
  if (answer->arena) return contents;
  const tes_verify_options_t* options = &equal->verification->options;
  answer->arena = tes_arena_create_metered(&equal->verification->meter);
  *contents = (tes_contents_t){
      .uses_inputs = grounds == BY_VALUES,
      .racy = &equal->racy,
      .max_elements = options->max_steps,
      .max_bytes = TES_MAX(options->max_memory - equal->verification->meter.used, 1)};
  if (!options->allows_equal_writes) {
    contents->max_elements = TES_MIN(contents->max_elements, NOTE_MAX_ELEMENTS);
    contents->max_bytes = TES_MIN(contents->max_bytes, NOTE_MAX_BYTES);
  }
  tes_trace_t* trace = tes_trace_create(answer->arena);
  const tes_verify_input_t* input = equal->input;
  bool has_run = input->trace_contents && input->trace_contents(input->context, trace, contents);
  if (!contents->refusal && !(has_run && have_same_events(trace, equal->written))) {
    contents->refusal = "they could not be followed";
  }
  answer->trace = trace;
  answer->is_for_given_inputs = grounds == BY_VALUES && trace->depends_on_inputs;
  return contents;
}

// A round's trace may have more events than the writer's, but has the same writes.
static uint32_t number_write(tes_equal_writes_t* equal, uint32_t event) {
  const tes_trace_t* trace = equal->problem->model->trace;
  if (!equal->write_numbers) {
    equal->write_numbers = TES_NEW_ARRAY(equal->problem->arena, uint32_t, trace->events.count);
    for (uint32_t i = 0, next = 0; i < trace->events.count; i++) {
      equal->write_numbers[i] = next;
      next += tes_event_writes(&trace->events.items[i]);
    }
  }
  return equal->write_numbers[event];
}

// The least grounds, up to `most`, on which the writes of two actions are equal.
static grounds_t compare(tes_equal_writes_t* equal, uint32_t action, uint32_t other,
                         grounds_t most) {
  const tes_action_t* actions = equal->problem->model->actions.items;
  uint32_t first = number_write(equal, actions[action].event);
  uint32_t second = number_write(equal, actions[other].event);
  for (grounds_t grounds = BY_STAMPS; grounds <= most; grounds++) {
    const tes_contents_t* contents = ask(equal, grounds);
    if (contents->refusal) break;
    if (tes_contents_agree(contents, first, second)) return grounds;
  }
  return NOT_SHOWN;
}

// --- Rounds --------------------------------------------------------------------------------------

static bool may_race(void* context, uint32_t action, uint32_t other) {
  tes_equal_writes_t* equal = context;
  const tes_model_t* model = equal->problem->model;
  grounds_t most =
      equal->allowed[tes_region_buffer(model->trace, model->actions.items[action].write)];
  if (most == NOT_SHOWN) return false;
  uint32_t key[] = {action, other};
  tes_map_value_t* known = tes_map_insert(model->arena, &equal->compared, key, sizeof key);
  if (!known->integer) known->integer = 1 + (compare(equal, action, other, most) != NOT_SHOWN);
  return known->integer == 2;
}

const tes_equality_t* tes_equal_writes_begin_round(tes_equal_writes_t* equal,
                                                   const tes_problem_t* problem) {
  equal->problem = problem;
  equal->write_numbers = NULL;
  equal->allowed = NULL;
  equal->compared = (tes_map_t){0};
  if (!equal->accepted.count) return NULL;
  const tes_trace_t* trace = equal->written;
  equal->allowed = TES_NEW_ARRAY(problem->arena, grounds_t, trace->buffers.count);
  for (size_t b = 1; b < trace->buffers.count; b++) {
    const char* name = trace->buffers.items[b].name;
    const tes_map_value_t* grounds = tes_map_find(&equal->grounds, name, strlen(name));
    if (grounds) equal->allowed[b] = (grounds_t)grounds->integer;
  }
  equal->equality = (tes_equality_t){may_race, equal};
  return &equal->equality;
}

// Only a buffer that is both read and written can give a read something else in another schedule.
static bool is_rewritten(tes_equal_writes_t* equal, const char* name) {
  enum { READ = 1, WRITTEN = 2 };
  const tes_trace_t* trace = equal->written;
  if (!equal->rewritten) {
    equal->rewritten = TES_NEW(equal->arena, tes_map_t);
    uint8_t* uses = TES_NEW_ARRAY(equal->arena, uint8_t, trace->buffers.count);
    for (const tes_event_t* event = trace->events.items;
         event < trace->events.items + trace->events.count; event++) {
      uses[tes_region_buffer(trace, event->source)] |= READ;
      if (tes_event_writes(event)) uses[tes_region_buffer(trace, event->target)] |= WRITTEN;
      if (tes_event_adds(event)) uses[tes_region_buffer(trace, event->target)] |= READ;
    }
    for (size_t b = 1; b < trace->buffers.count; b++) {
      if (uses[b] != (READ | WRITTEN)) continue;
      tes_map_put(equal->arena, equal->rewritten, trace->buffers.items[b].name, equal);
    }
  }
  return tes_map_get(equal->rewritten, name) != NULL;
}

void tes_equal_writes_distrust(tes_equal_writes_t* equal, const char* buffer) {
  if (tes_map_get(&equal->racy, buffer) || !is_rewritten(equal, buffer)) return;
  tes_map_put(equal->arena, &equal->racy, buffer, equal);
  equal->has_new_racy_buffer = true;
}

static void accept_nothing(tes_equal_writes_t* equal) {
  equal->accepted.count = 0;
  equal->grounds = (tes_map_t){0};
}

// A transfer that also reads what the other side writes is in a race of another kind, and so is an
// add, which leaves something else than it was given.
static bool is_of_two_writes(const tes_problem_t* problem, const tes_ordering_t* ordering) {
  uint32_t index = tes_point_action(ordering->earlier);
  const tes_action_t* earlier = &problem->model->actions.items[index];
  const tes_action_t* later = &problem->model->actions.items[ordering->later];
  return ordering->reason == TES_REASON_CONFLICT && index != ordering->later && !earlier->adds &&
         !later->adds && tes_cells_overlap(&problem->cells, earlier->write, later->write) &&
         !tes_cells_overlap(&problem->cells, earlier->read, later->write) &&
         !tes_cells_overlap(&problem->cells, earlier->write, later->read);
}

static grounds_t compare_sides(tes_equal_writes_t* equal, const tes_ordering_t* ordering) {
  return compare(equal, tes_point_action(ordering->earlier), ordering->later, BY_VALUES);
}

// True if something had been accepted on the strength of the answers that are now void.
static bool forget_if_outdated(tes_equal_writes_t* equal) {
  if (!equal->has_new_racy_buffer) return false;
  bool has_leant = equal->accepted.count > 0;
  accept_nothing(equal);
  drop_answers(equal);
  equal->has_new_racy_buffer = false;
  return has_leant;
}

// The races that need no comparing come first, so that the writer is seldom asked twice.
bool tes_equal_writes_review(tes_equal_writes_t* equal, const tes_orderings_t* broken) {
  const tes_trace_buffer_t* buffers = equal->written->buffers.items;
  const tes_ordering_t* items = broken->items;
  for (size_t i = 0; i < broken->count; i++) {
    if (!items[i].buffer || is_of_two_writes(equal->problem, &items[i])) continue;
    tes_equal_writes_distrust(equal, buffers[items[i].buffer].name);
  }
  bool has_leant = false;
  do {
    has_leant |= forget_if_outdated(equal);
    for (size_t i = 0; i < broken->count; i++) {
      if (is_of_two_writes(equal->problem, &items[i]) && !compare_sides(equal, &items[i])) {
        tes_equal_writes_distrust(equal, buffers[items[i].buffer].name);
      }
    }
  } while (equal->has_new_racy_buffer);
  return has_leant;
}

static bool is_for_given_inputs(const tes_equal_writes_t* equal, grounds_t grounds) {
  return equal->answers[grounds].is_for_given_inputs || equal->written->depends_on_inputs;
}

static const char* describe_equal(const tes_equal_writes_t* equal, grounds_t grounds) {
  const char* inputs = is_for_given_inputs(equal, grounds) ? " for the given inputs" : "";
  const char* advice = equal->verification->options.allows_equal_writes
                           ? "but another write that overlaps them is not equal to both"
                           : "so --allow-equal-writes accepts this race";
  return tes_format(equal->verification->arena, "the values that the two write are equal%s, %s",
                    inputs, advice);
}

// Only one who gave the option is waiting for an answer.
static const char* describe_unequal(const tes_equal_writes_t* equal) {
  if (!equal->verification->options.allows_equal_writes) return NULL;
  const char* refusal = equal->answers[BY_STAMPS].contents.refusal;
  if (!refusal) refusal = equal->answers[BY_VALUES].contents.refusal;
  return tes_format(equal->verification->arena,
                    "--allow-equal-writes does not accept this, as the values are not shown to be "
                    "the same%s%s",
                    refusal ? ": " : "", refusal ? refusal : "");
}

static void accept(tes_equal_writes_t* equal, const tes_ordering_t* ordering, grounds_t grounds) {
  const tes_model_t* model = equal->problem->model;
  const char* name = equal->written->buffers.items[ordering->buffer].name;
  accepted_t accepted = {{tes_action_event(model, ordering->later)->site,
                          tes_action_event(model, tes_point_action(ordering->earlier))->site},
                         name,
                         grounds};
  TES_PUSH(equal->arena, &equal->accepted, accepted);
  tes_map_value_t* most = tes_map_insert(equal->arena, &equal->grounds, name, strlen(name));
  most->integer = TES_MAX(most->integer, (int64_t)grounds);
}

// A finding stands for all the races of its two lines, in any step, so the worst of them counts.
static grounds_t with_other_steps(tes_equal_writes_t* equal, const tes_finding_t* finding,
                                  grounds_t grounds) {
  int a = finding->places.items[0].loc.line;
  int b = finding->places.items[1].loc.line;
  const char* key =
      tes_format(equal->problem->arena, "%d %d %s", TES_MIN(a, b), TES_MAX(a, b), finding->buffer);
  int64_t* doubt = &tes_map_insert(equal->arena, &equal->doubts, key, strlen(key))->integer;
  *doubt = TES_MAX(*doubt, (int64_t)(grounds == NOT_SHOWN ? GROUNDS_COUNT : grounds));
  return *doubt == GROUNDS_COUNT ? NOT_SHOWN : (grounds_t)*doubt;
}

bool tes_equal_writes_judge(tes_equal_writes_t* equal, const tes_ordering_t* ordering,
                            tes_finding_t* finding) {
  if (!is_of_two_writes(equal->problem, ordering)) return false;
  grounds_t grounds = compare_sides(equal, ordering);
  grounds_t overall = with_other_steps(equal, finding, grounds);
  if (equal->is_accepting &&
      grounds > (equal->allowed ? equal->allowed[ordering->buffer] : NOT_SHOWN)) {
    accept(equal, ordering, grounds);
    return true;
  }
  finding->is_of_two_writes = true;
  finding->has_equal_writes = overall != NOT_SHOWN;
  const char* note = overall ? describe_equal(equal, overall) : describe_unequal(equal);
  if (note) TES_PUSH(equal->verification->arena, &finding->notes, note);
  return false;
}

bool tes_equal_writes_end_trial(tes_equal_writes_t* equal) {
  if (equal->verification->options.allows_equal_writes || !equal->accepted.count) return false;
  accept_nothing(equal);
  equal->is_accepting = false;
  return true;
}

void tes_equal_writes_list(const tes_equal_writes_t* equal) {
  tes_describer_t words = {equal->verification->arena, equal->written};
  for (size_t i = 0; i < equal->accepted.count; i++) {
    const accepted_t* accepted = &equal->accepted.items[i];
    tes_loc_t other = tes_describe_site(words, accepted->sites[1]);
    tes_loc_t loc = tes_describe_site(words, accepted->sites[0]);
    bool took_values = equal->answers[accepted->grounds].is_for_given_inputs;
    const char* where = other.line && other.line != loc.line
                            ? tes_format(words.arena, " and at line %d", other.line)
                            : "";
    const char* text =
        tes_format(words.arena, "accepted: the writes to %s that race here%s are equal%s",
                   accepted->buffer, where, took_values ? " for the given inputs" : "");
    tes_verification_accept(equal->verification, loc, text, took_values);
    if (took_values) {
      tes_verification_narrow(equal->verification, equal->answers[accepted->grounds].trace);
    }
  }
}
