// Runs cores by turns. Each runs until it blocks, so a launch needs no threads and always takes the
// same course.

#include <inttypes.h>
#include <stdio.h>

#include "src/machine/core/nans.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"

#define MAX_BLOCKED_CORES_SHOWN 8

enum { STEPS_PER_PAUSE = 1 << 24 };

tes_progress_t tes_core_pass_limit(tes_core_t* core, const tes_instr_t* in, const char* what,
                                   const char* flag) {
  bool may_never_end =
      in->loop != TES_NONE && core->team->code->loops.items[in->loop].may_never_end;
  tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
            may_never_end ? "%s; does a loop never end? If it does end, raise %s" : "%s; raise %s",
            what, flag);
  core->machine->is_spent = true;
  if (core->machine->trace) core->machine->trace->has_passed_budget = true;
  return TES_PROGRESS_STOP;
}

static tes_progress_t take_stock(tes_core_t* core, const tes_instr_t* in) {
  tes_machine_t* machine = core->machine;
  const tes_machine_options_t* options = &machine->options;
  if (machine->steps > options->max_steps) {
    const char* what = tes_format(
        machine->arena, "the program is still running after the limit of %" PRId64 " steps",
        options->max_steps);
    return tes_core_pass_limit(core, in, what, "--max-steps");
  }
  if (options->on_progress && machine->trace && machine->next_pause > 0) {
    int64_t events = (int64_t)machine->trace->events.count + machine->trace->dropped_events;
    char text[96];  // not in an arena, whose size would then depend on who is watching
    snprintf(text, sizeof text, "unrolling %.40s: %" PRId64 " events",
             core->team->code->kernel->name, events);
    options->on_progress(options->progress_context, text);
  }
  machine->next_pause =
      machine->steps + TES_MIN(STEPS_PER_PAUSE, options->max_steps - machine->steps);
  return TES_PROGRESS_GO;
}

static tes_progress_t run_core(tes_core_t* core) {
  tes_machine_t* machine = core->machine;
  const tes_run_t watch = machine->rules->watch;
  const bool follows_nans = machine->options.follows_nans;
  for (;;) {
    const tes_instr_t* in = core->next++;
    if ((machine->steps += in->cost) > machine->next_pause) TES_GO(take_stock(core, in));
    if (watch) TES_GO(watch(core, in));
    uint64_t constant_nans = follows_nans ? tes_nans_before(core, in) : 0;
    if (core->tainted && in->tracked && in->opcode->spread) tes_poison_spread(core, in);
    if (!in->executes) continue;
    tes_progress_t progress = in->run(core, in);
    if (follows_nans) tes_nans_after(core, in, constant_nans);
    if (progress == TES_PROGRESS_GO) continue;
    if (progress == TES_PROGRESS_BLOCK) core->next = in;
    return progress;
  }
}

// A core that cannot go on spends one step on finding that out, and the step is given back.
static bool take_turn(tes_core_t* core) {
  if (core->state == TES_PROGRESS_END || core->state == TES_PROGRESS_STOP) return false;
  int64_t before = core->machine->steps;
  bool was_waiting = core->is_waiting;
  core->state = run_core(core);
  core->is_waiting = core->state == TES_PROGRESS_BLOCK;
  bool is_stuck = was_waiting && core->is_waiting && core->machine->steps == before + 1;
  if (is_stuck) core->machine->steps = before;
  return !is_stuck;
}

#define FOR_EACH_CORE(core, groups, group_count)                                       \
  for (const tes_cores_t* group = (groups); group < (groups) + (group_count); group++) \
    for (tes_core_t* core = group->first; (core) < group->first + group->count; (core)++)

static void report_deadlock(tes_machine_t* machine, const tes_cores_t* groups, size_t group_count) {
  int shown = 0;
  FOR_EACH_CORE(core, groups, group_count) {
    if (core->state != TES_PROGRESS_BLOCK || shown == MAX_BLOCKED_CORES_SHOWN) continue;
    const char* wait = machine->rules->describe_wait(core);
    if (shown++ == 0) {
      machine->failure = tes_fail(machine->diag, TES_FINDING, *core->next->loc, "deadlock: %s %s",
                                  core->name, wait);
    } else {
      tes_note(machine->diag, *core->next->loc, "%s %s", core->name, wait);
    }
  }
}

bool tes_cores_run(tes_machine_t* machine, const tes_cores_t* groups, size_t group_count) {
  for (bool moved = true; moved;) {
    moved = false;
    FOR_EACH_CORE(core, groups, group_count) {
      if (!tes_machine_is_over(machine)) moved |= take_turn(core);
    }
  }
  bool have_ended = true;
  FOR_EACH_CORE(core, groups, group_count) {
    if (core->state == TES_PROGRESS_END) continue;
    have_ended = false;
    if (!machine->trace) continue;
    bool is_blocked = core->state == TES_PROGRESS_BLOCK && !machine->is_spent;
    machine->trace->lanes.items[core->lane].end = is_blocked ? TES_LANE_BLOCKED : TES_LANE_STOPPED;
  }
  if (!have_ended && !machine->trace && !tes_machine_is_over(machine)) {
    report_deadlock(machine, groups, group_count);
  }
  return have_ended;
}

void tes_cores_enter(tes_machine_t* machine, tes_cores_t cores) {
  const tes_kernel_t* kernel = cores.first->team->code->kernel;
  tes_core_t* end = cores.first + cores.count;
  for (tes_core_t* core = cores.first; core < end; core++) {
    tes_core_rewind(core);
    if (!tes_machine_is_present(machine, core->device)) core->state = TES_PROGRESS_END;
  }
  for (tes_core_t* core = cores.first; machine->trace && core < end; core++) {
    if (core->state == TES_PROGRESS_END) continue;
    tes_event_t event = {.kind = TES_EVENT_ENTER,
                         .device_barrier = core->waits_for_all_devices,
                         .lane = core->lane,
                         .site = tes_record_site(machine, &kernel->loc),
                         .scope = tes_record_scope(core, core->home, TES_SCOPE_KERNEL),
                         .amount = machine->launches};
    tes_trace_add(machine->trace, event);
  }
}

static tes_status_t check_parts(tes_machine_t* machine, const tes_launch_part_t* parts,
                                size_t count) {
  if (count < 1 || count > TES_MAX_LAUNCH_PARTS) {
    return tes_error(machine->diag, TES_NOWHERE, "a launch has 1 to %d parts, not %zu",
                     TES_MAX_LAUNCH_PARTS, count);
  }
  if (!machine->rules) machine->rules = parts[0].code->rules;
  for (const tes_launch_part_t* part = parts; part < parts + count; part++) {
    const tes_kernel_t* kernel = part->code->kernel;
    if (part->code->rules != machine->rules) {
      return tes_error(machine->diag, kernel->loc,
                       "%s is for another kind of chip than the program's other kernels",
                       kernel->name);
    }
    if (part->cores < 1) {
      return tes_error(machine->diag, kernel->loc, "%s is given no core to run on", kernel->name);
    }
  }
  return machine->rules->check_launch(machine, parts, count);
}

static bool writes(const tes_launch_part_t* part, const tes_machine_buffer_t* buffer) {
  for (int i = 0; i < tes_code_buffer_count(part->code); i++) {
    if (part->buffers[i] == buffer && part->code->roots.items[i].is_written) return true;
  }
  return false;
}

// A team's plan tells whether its control reads what its own code writes. This asks the same of
// the other parts' codes.
static bool control_reads_another_part(const tes_launch_part_t* parts, tes_teams_t teams) {
  for (size_t reader = 0; reader < teams.count; reader++) {
    const tes_team_t* team = teams.items[reader];
    for (int i = 0; i < tes_code_buffer_count(team->code); i++) {
      if (!tes_slice_need(&team->plan->slice, team->code, i)) continue;
      for (size_t writer = 0; writer < teams.count; writer++) {
        if (writer != reader && writes(&parts[writer], parts[reader].buffers[i])) return true;
      }
    }
  }
  return false;
}

tes_status_t tes_machine_launch(tes_machine_t* machine, const tes_launch_part_t* parts,
                                size_t count) {
  TES_TRY(check_parts(machine, parts, count));
  tes_team_t* teams[TES_MAX_LAUNCH_PARTS];
  for (size_t i = 0; i < count; i++) teams[i] = tes_team_find(machine, &parts[i]);
  tes_teams_t all = {teams, count};
  tes_status_t status = tes_teams_prepare(all, parts);
  if (status == TES_OK) {
    if (machine->trace && control_reads_another_part(parts, all)) {
      machine->trace->control_reads_writable = true;
    }
    bool have_ended = machine->rules->run_launch(machine, all);
    machine->launches++;
    status = have_ended && !machine->is_spent ? TES_OK : TES_FINDING;
  }
  if (status == TES_OK) tes_teams_free_shared(machine, all);
  for (size_t i = 0; i < count; i++) tes_team_release_frames(teams[i]);
  return machine->failure != TES_OK ? machine->failure : status;
}
