// The host's branches and loops.
//
// A condition that is known is followed, on each device. Where one is not, or a loop is too long,
// a proof must stand for every course. Launches that keep to themselves are all run, and each
// result is joined: it has no values, and the worst poison of any course. But it matters which
// launches follow each other if they communicate or leave semaphores, so there the course is
// guessed, and each guess gets a proof of its own.
//
// A kernel that is not checked may never choose some of those courses. Where it decides, joined
// results therefore have no poison, and courses that leave semaphores are not guessed.

#include "src/driver/execution/runner.h"

enum {
  ALWAYS_FOLLOWED = 8,  // iterations of a loop
  // Iterations of a loop and of those in it, in a proof: at least, and for a larger budget.
  LEAST_FOLLOWED = 4096,
  STEPS_PER_FOLLOWED = 250000,
  GUESSED_ITERATIONS = 3,         // of a loop whose condition is unknown, before it is summarised
  MAX_ROUNDS = 64,                // for a loop's poison to settle
  STEPS_OF_AN_ITERATION = 10000,  // charged to the budget, so that an endless loop ends
  // With these, it matters which launches follow each other.
  ENTANGLING = TES_DOES_COMMUNICATE | TES_DOES_KEEP_SEMAPHORES,
};

// What a step's results are on the devices that have finished it together.
typedef struct {
  const bool* is_present;
  tes_held_buffer_t** results;
} share_t;

// One execution of a branch or a loop.
typedef struct {
  tes_runner_t* run;
  const tes_step_t* step;
  tes_position_t outside;
  unsigned doings;
  TES_VEC(share_t) shares;
  bool is_doubtful;  // a stand-in's result may be why the condition is not known
} control_t;

static tes_status_t give_up(const control_t* control, const char* reason) {
  return tes_machine_stop(control->run->machine, TES_VERDICT_INCONCLUSIVE, &control->step->loc,
                          reason);
}

static void move_to(tes_runner_t* run, tes_position_t position) {
  run->position = position;
  tes_machine_select(run->machine, position.is_present);
}

static unsigned doings_of(const control_t* control, size_t block) {
  const tes_steps_t* steps = &control->step->blocks.items[block].steps;
  return tes_analysis_doings(control->run->analysis, steps->items, steps->count);
}

static control_t begin(tes_runner_t* run, const tes_step_t* step) {
  for (size_t i = 0; i < step->operands.count; i++) {
    run->lifetimes.held[step->operands.items[i]]->met_control = true;
  }
  control_t control = {run, step, run->position,
                       .doings = tes_analysis_doings(run->analysis, step, 1)};
  run->position.control = step;
  return control;
}

// --- Coverage ------------------------------------------------------------------------------------

static const char* name_arm(tes_arena_t* arena, const tes_step_t* step, size_t block) {
  if (step->kind == TES_STEP_LOOP) return "body";
  if (step->blocks.count == 2) return block ? "then" : "else";
  return tes_format(arena, "case %zu", block);
}

// As in a kernel, only arms that some other input could reach are listed.
static void cover(const control_t* control, size_t block, bool is_reached) {
  tes_runner_t* run = control->run;
  const tes_step_t* step = control->step;
  if (!run->trace || !step->on_data) return;
  const void* key = &step->blocks.items[block];
  tes_map_value_t* index = tes_map_insert(run->arena, &run->arms, (const void*)&key, sizeof key);
  if (!index->integer) {
    if (!(doings_of(control, block) & TES_DOES_LAUNCH)) return;
    tes_branch_t arm = {.site = tes_trace_site(run->trace, step->loc),
                        .arm = name_arm(run->trace->arena, step, block),
                        .copy = step->number};
    TES_PUSH(run->trace->arena, &run->trace->branches, arm);
    index->integer = (int64_t)run->trace->branches.count;
  }
  run->trace->branches.items[index->integer - 1].reached |= is_reached;
}

// --- Blocks and their results --------------------------------------------------------------------

// Turns one use of each value into a hold on its buffer, which is the caller's.
static tes_held_buffer_t** take(const tes_runner_t* run, const int* values, size_t count) {
  tes_held_buffer_t** buffers = TES_NEW_ARRAY(run->arena, tes_held_buffer_t*, count);
  for (size_t i = 0; i < count; i++) {
    buffers[i] = tes_held_buffer_retain(run->lifetimes.held[values[i]]);
    buffers[i]->met_control = true;
  }
  tes_lifetimes_use(&run->lifetimes, values, count);
  return buffers;
}

static tes_held_buffer_t** retain_all(const control_t* control, tes_held_buffer_t* const* buffers) {
  size_t count = control->step->results.count;
  tes_held_buffer_t** copies = TES_NEW_ARRAY(control->run->arena, tes_held_buffer_t*, count);
  for (size_t i = 0; i < count; i++) copies[i] = tes_held_buffer_retain(buffers[i]);
  return copies;
}

static const tes_step_block_t* open_block(const control_t* control, size_t index) {
  const tes_step_block_t* block = &control->step->blocks.items[index];
  tes_runner_expect(control->run, &block->steps);
  tes_lifetimes_expect(&control->run->lifetimes, block->yields);
  return block;
}

static tes_status_t run_block(const control_t* control, const tes_step_block_t* block,
                              tes_held_buffer_t*** out_yields) {
  TES_TRY(tes_runner_run_steps(control->run, &block->steps));
  *out_yields = take(control->run, block->yields.items, block->yields.count);
  return TES_OK;
}

// Goes on with `is_present`, which is some of the devices that began the step. `elsewhere` is what
// those that are left out do meanwhile, as a set of tes_doings_t.
static void narrow(const control_t* control, const bool* is_present, unsigned elsewhere) {
  tes_runner_t* run = control->run;
  tes_position_t position = run->position;
  position.is_present = control->outside.is_present;
  position.others_may_talk = control->outside.others_may_talk;
  for (int device = 0; device < run->devices; device++) {
    if (is_present[device] ||
        (control->outside.is_present && !control->outside.is_present[device])) {
      continue;
    }
    position.is_present = is_present;
    position.others_may_talk |= control->outside.talk_follows || (elsewhere & TES_DOES_COMMUNICATE);
  }
  move_to(run, position);
}

// Makes one buffer of a result that groups of devices have left in different ones.
static tes_status_t merge_shares(const control_t* control, size_t index,
                                 tes_held_buffer_t** out_result) {
  tes_runner_t* run = control->run;
  const tes_step_t* step = control->step;
  tes_held_buffer_t* first = control->shares.items[0].results[index];
  bool is_same = true;
  bool has_values = false;
  for (size_t i = 0; i < control->shares.count; i++) {
    const tes_held_buffer_t* own = control->shares.items[i].results[index];
    is_same &= own == first;
    has_values |= tes_machine_buffer_has_values(own->buffer);
  }
  *out_result = is_same ? tes_held_buffer_retain(first) : NULL;
  if (is_same) return TES_OK;
  if (tes_machine_buffer_has_semaphores(first->buffer)) {
    return give_up(control, "devices leave this with different semaphores, which is not modelled");
  }
  TES_TRY(tes_runner_allocate(run, step->results.items[index], step->loc, has_values, out_result));
  for (size_t i = 0; i < control->shares.count; i++) {
    const share_t* share = &control->shares.items[i];
    tes_machine_select(run->machine, share->is_present);
    TES_TRY(tes_machine_buffer_copy(run->machine, (*out_result)->buffer,
                                    share->results[index]->buffer, &step->loc));
  }
  return TES_OK;
}

// The devices that are here have finished the step, and the shares take over these holds.
static void finish_with(control_t* control, tes_held_buffer_t** results) {
  TES_PUSH(control->run->arena, &control->shares,
           (share_t){control->run->position.is_present, results});
}

static tes_status_t end(const control_t* control, tes_held_buffer_t** out_results) {
  for (size_t i = 0; i < control->step->results.count; i++) {
    TES_TRY(merge_shares(control, i, &out_results[i]));
    for (size_t k = 0; k < control->shares.count; k++) {
      tes_held_buffer_release(&control->run->lifetimes, control->shares.items[k].results[i]);
    }
  }
  move_to(control->run, control->outside);
  return TES_OK;
}

// Replaces each of `joined` by a buffer that stands for both it and its partner in `others`, whose
// holds end. `like` are their values. `out_grew` tells whether any now stands for more than before.
static tes_status_t join(const control_t* control, tes_value_ids_t like, tes_held_buffer_t** joined,
                         tes_held_buffer_t* const* others, bool* out_grew) {
  tes_runner_t* run = control->run;
  *out_grew = false;
  for (size_t i = 0; i < like.count; i++) {
    tes_held_buffer_t* first = joined[i];
    if (first != others[i]) {
      TES_TRY(tes_runner_allocate(run, like.items[i], control->step->loc, false, &joined[i]));
      if (tes_machine_buffer_has_semaphores(joined[i]->buffer)) {
        return give_up(control, "it cannot be computed which semaphores come out of this");
      }
      bool grew = false;
      TES_TRY(tes_machine_buffer_join(run->machine, joined[i]->buffer, first->buffer,
                                      others[i]->buffer, &control->step->loc, &grew));
      if (control->is_doubtful) {
        tes_machine_buffer_reset(joined[i]->buffer);
        grew = false;
      }
      *out_grew |= grew || tes_machine_buffer_has_values(first->buffer) !=
                               tes_machine_buffer_has_values(joined[i]->buffer);
      joined[i]->met_control = true;
      tes_held_buffer_release(&run->lifetimes, first);
    }
    tes_held_buffer_release(&run->lifetimes, others[i]);
  }
  return TES_OK;
}

// --- Conditions ----------------------------------------------------------------------------------

// By device, the condition's value; or NULL if a device that is here does not know it.
static tes_status_t decide(control_t* control, const tes_held_buffer_t* condition,
                           int32_t** out_values) {
  tes_runner_t* run = control->run;
  int32_t* values = TES_NEW_ARRAY(run->arena, int32_t, run->devices);
  *out_values = values;
  tes_machine_buffer_read(run->machine, condition->buffer, control->step->loc);
  for (int device = 0; device < run->devices; device++) {
    if (!tes_runner_is_present(run, device)) continue;
    bool is_known = false;
    TES_TRY(tes_machine_buffer_decide(run->machine, condition->buffer, device, &control->step->loc,
                                      &is_known, &values[device]));
    if (!is_known) *out_values = NULL;
  }
  control->is_doubtful |=
      !*out_values && run->stood_in.count && tes_machine_buffer_has_values(condition->buffer);
  run->has_guessed |= !*out_values;
  if (*out_values || run->trace) return TES_OK;
  return give_up(control, "the simulation does not have this condition's value");
}

// One guess or summary stands for all devices, so this gives up if they might disagree and that
// could matter. Semaphores that outlive a launch matter as soon as any kernel communicates.
static tes_status_t require_agreement(const control_t* control, const char* why) {
  const tes_runner_t* run = control->run;
  if (!control->step->may_diverge || run->devices == 1) return TES_OK;
  const tes_steps_t* all = &run->program->steps;
  bool is_shared =
      (control->doings & ENTANGLING) &&
      (tes_analysis_doings(run->analysis, all->items, all->count) & TES_DOES_COMMUNICATE);
  if (!is_shared && !(control->doings & TES_DOES_EXCHANGE)) return TES_OK;
  return give_up(control,
                 tes_format(control->run->arena,
                            "%s, so the devices might not all reach what communicates here", why));
}

static tes_status_t guess(const control_t* control, int options, int* out_choice) {
  tes_runner_t* run = control->run;
  if (control->is_doubtful && (control->doings & TES_DOES_KEEP_SEMAPHORES)) {
    return give_up(control,
                   "this condition cannot be computed after a kernel that is not checked, and its "
                   "launches share semaphores");
  }
  if (run->execution->course->finished >= run->execution->course->most) {
    return give_up(control, tes_format(run->arena,
                                       "conditions like this one cannot be computed, and give the "
                                       "host over %d courses; give the inputs that they depend on, "
                                       "or raise --max-courses",
                                       run->execution->course->most));
  }
  *out_choice = tes_course_guess(run->execution->course, run->guesses++, options);
  return TES_OK;
}

// --- Branches ------------------------------------------------------------------------------------

// The last arm to run may overwrite what nothing needs after the branch.
static tes_status_t run_arm(const control_t* control, size_t arm, bool is_last,
                            tes_held_buffer_t*** out_yields) {
  const tes_value_ids_t* operands = &control->step->operands;
  cover(control, arm, true);
  const tes_step_block_t* block = open_block(control, arm);
  if (is_last) tes_lifetimes_use(&control->run->lifetimes, operands->items, operands->count);
  return run_block(control, block, out_yields);
}

// Runs each arm, in turn, on the devices that take it.
static tes_status_t follow_branch(control_t* control, const int32_t* indices) {
  tes_runner_t* run = control->run;
  size_t arms = control->step->blocks.count;
  bool** takers = TES_NEW_ARRAY(run->arena, bool*, arms);
  size_t last = 0;
  for (int device = 0; device < run->devices; device++) {
    if (!tes_runner_is_present(run, device)) continue;
    size_t arm = TES_MIN((size_t)(uint32_t)indices[device], arms - 1);
    if (!takers[arm]) takers[arm] = TES_NEW_ARRAY(run->arena, bool, run->devices);
    takers[arm][device] = true;
    last = TES_MAX(last, arm);
  }
  for (size_t arm = 0; arm <= last; arm++) {
    if (!takers[arm]) continue;
    unsigned elsewhere = 0;
    for (size_t other = 0; other <= last; other++) {
      if (other != arm && takers[other]) elsewhere |= doings_of(control, other);
    }
    narrow(control, takers[arm], elsewhere);
    tes_held_buffer_t** yields = NULL;
    TES_TRY(run_arm(control, arm, arm == last, &yields));
    finish_with(control, yields);
  }
  return TES_OK;
}

// Branches on one condition go the same way.
static tes_status_t guess_branch(control_t* control, tes_held_buffer_t* condition) {
  int arms = (int)control->step->blocks.count;
  if (condition->guessed_of != arms) TES_TRY(guess(control, arms, &condition->guess));
  condition->guessed_of = arms;
  tes_held_buffer_t** yields = NULL;
  TES_TRY(run_arm(control, (size_t)condition->guess, true, &yields));
  finish_with(control, yields);
  return TES_OK;
}

static tes_status_t join_arms(control_t* control) {
  size_t arms = control->step->blocks.count;
  tes_held_buffer_t** joined = NULL;
  TES_TRY(run_arm(control, 0, arms == 1, &joined));
  for (size_t arm = 1; arm < arms; arm++) {
    tes_held_buffer_t** yields = NULL;
    bool grew = false;
    TES_TRY(run_arm(control, arm, arm + 1 == arms, &yields));
    TES_TRY(join(control, control->step->results, joined, yields, &grew));
  }
  finish_with(control, joined);
  return TES_OK;
}

tes_status_t tes_runner_run_branch(tes_runner_t* run, const tes_step_t* step,
                                   tes_held_buffer_t** out_results) {
  control_t control = begin(run, step);
  for (size_t arm = 0; arm < step->blocks.count; arm++) cover(&control, arm, false);
  tes_held_buffer_t* condition = run->lifetimes.held[tes_step_condition(step)];
  int32_t* indices = NULL;
  TES_TRY(decide(&control, condition, &indices));
  if (indices) {
    TES_TRY(follow_branch(&control, indices));
  } else {
    TES_TRY(require_agreement(&control, "this condition cannot be computed"));
    TES_TRY(control.doings & ENTANGLING ? guess_branch(&control, condition) : join_arms(&control));
  }
  return end(&control, out_results);
}

// --- Loops ---------------------------------------------------------------------------------------

// Runs the loop's test or its body on the carried values `state`, and takes over their holds.
static tes_status_t run_on(const control_t* control, size_t index, tes_held_buffer_t* const* state,
                           tes_held_buffer_t*** out_yields) {
  const tes_value_ids_t* carried = &control->step->carried;
  if (index == TES_LOOP_BODY) cover(control, index, true);
  const tes_step_block_t* block = open_block(control, index);
  for (size_t i = 0; i < carried->count; i++) {
    tes_lifetimes_bind(&control->run->lifetimes, carried->items[i], state[i]);
  }
  return run_block(control, block, out_yields);
}

static tes_status_t test(control_t* control, tes_held_buffer_t* const* state,
                         int32_t** out_values) {
  tes_held_buffer_t** condition = NULL;
  TES_TRY(run_on(control, TES_LOOP_TEST, retain_all(control, state), &condition));
  TES_TRY(decide(control, *condition, out_values));
  tes_held_buffer_release(&control->run->lifetimes, *condition);
  return TES_OK;
}

// Runs the body, and joins what it yields into `state`, until that changes nothing. `state` then
// stands for any number of further iterations. `why` starts the message if this gives up.
static tes_status_t summarise(control_t* control, tes_held_buffer_t** state, const char* why) {
  control->run->has_guessed = true;
  tes_runner_t* run = control->run;
  TES_TRY(require_agreement(control, why));
  // Writes that are equal in the iterations that are run need not be in those that they stand for.
  tes_contents_t* contents = run->execution->options.contents;
  if (contents) contents->refusal = "a loop of the host's cannot be followed to its end";
  if (control->doings & TES_DOES_KEEP_SEMAPHORES) {
    return give_up(control, tes_format(run->arena, "%s, and its launches share semaphores", why));
  }
  if (control->doings & TES_DOES_COMMUNICATE) {
    tes_assumption_t assumption = {
        tes_trace_site(run->trace, control->step->loc),
        "later iterations of this loop meet each other as its first ones do"};
    TES_PUSH(run->trace->arena, &run->trace->assumptions, assumption);
  }
  for (int round = 0; round < MAX_ROUNDS; round++) {
    tes_held_buffer_t** yields = NULL;
    int32_t* ignored = NULL;
    bool grew = false;
    TES_TRY(run_on(control, TES_LOOP_BODY, retain_all(control, state), &yields));
    TES_TRY(join(control, control->step->carried, state, yields, &grew));
    TES_TRY(test(control, state, &ignored));
    if (grew) continue;
    finish_with(control, state);
    return TES_OK;
  }
  return give_up(control,
                 tes_format(run->arena, "%s, and its unwritten elements keep spreading", why));
}

// Lets the devices whose test has failed leave the loop. Tells whether any stay.
static bool part_ways(control_t* control, const int32_t* values, tes_held_buffer_t** state) {
  tes_runner_t* run = control->run;
  bool* stays = TES_NEW_ARRAY(run->arena, bool, run->devices);
  bool* leaves = TES_NEW_ARRAY(run->arena, bool, run->devices);
  bool some_stay = false;
  bool some_leave = false;
  for (int device = 0; device < run->devices; device++) {
    if (!tes_runner_is_present(run, device)) continue;
    some_stay |= stays[device] = values[device] != 0;
    some_leave |= leaves[device] = values[device] == 0;
  }
  if (!some_leave) return true;
  share_t share = {leaves, some_stay ? retain_all(control, state) : state};
  TES_PUSH(run->arena, &control->shares, share);
  if (some_stay) narrow(control, stays, 0);
  return some_stay;
}

static bool is_too_long(const tes_runner_t* run, int64_t iteration) {
  int64_t most = TES_MAX(LEAST_FOLLOWED, run->execution->options.max_steps / STEPS_PER_FOLLOWED);
  return run->trace && iteration >= ALWAYS_FOLLOWED &&
         (run->iterations >= most || tes_machine_is_strained(run->machine));
}

static tes_status_t iterate(control_t* control, tes_held_buffer_t** state) {
  static const char unknown[] = "this loop's condition cannot be computed";
  tes_runner_t* run = control->run;
  int guesses = 0;
  for (int64_t iteration = 0;; iteration++, run->iterations++) {
    int32_t* values = NULL;
    TES_TRY(test(control, state, &values));
    if (values && !part_ways(control, values, state)) return TES_OK;
    if (values && is_too_long(run, iteration)) {
      return summarise(control, state,
                       "this loop is too long to follow within --max-steps and --max-memory");
    }
    if (!values) {
      bool is_guessed = (control->doings & ENTANGLING) && guesses++ < GUESSED_ITERATIONS;
      if (!is_guessed) return summarise(control, state, unknown);
      int stops = 0;
      TES_TRY(require_agreement(control, unknown));
      TES_TRY(guess(control, 2, &stops));
      if (stops) break;
    }
    if (!tes_machine_spend(run->machine, STEPS_OF_AN_ITERATION)) {
      return give_up(control,
                     "this loop is still running at the limit of steps; raise --max-steps");
    }
    TES_TRY(run_on(control, TES_LOOP_BODY, state, &state));
  }
  finish_with(control, state);
  return TES_OK;
}

tes_status_t tes_runner_run_loop(tes_runner_t* run, const tes_step_t* step,
                                 tes_held_buffer_t** out_results) {
  control_t control = begin(run, step);
  run->position.talk_follows |= (control.doings & TES_DOES_COMMUNICATE) != 0;
  cover(&control, TES_LOOP_BODY, false);
  if (run->loop_depth++ == 0) run->iterations = 0;
  size_t own = step->carried.count;
  TES_TRY(iterate(&control, take(run, step->operands.items, own)));
  run->loop_depth--;
  if (step->operands.count > own) {
    tes_lifetimes_use(&run->lifetimes, step->operands.items + own, step->operands.count - own);
  }
  return end(&control, out_results);
}
