// Runs cores by turns. Each runs until it blocks, so a launch needs no threads and always takes the
// same course.

#include <inttypes.h>

#include "src/machine/ops/ops.h"
#include "src/machine/poison.h"
#include "src/machine/record.h"

#define MAX_BLOCKED_CORES_SHOWN 8

static tes_progress_t run_out_of_steps(tes_core_t* core, const tes_instr_t* in) {
  tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
            "the program is still running after the limit of %" PRId64
            " steps; does a loop never end?",
            core->machine->options.max_steps);
  core->machine->is_spent = true;
  return TES_PROGRESS_STOP;
}

static tes_progress_t run_core(tes_core_t* core) {
  tes_machine_t* machine = core->machine;
  const int64_t max_steps = machine->options.max_steps;
  for (;;) {
    const tes_instr_t* in = core->next++;
    if ((machine->steps += in->cost) > max_steps) return run_out_of_steps(core, in);
    if (core->flights) TES_GO(tes_hopper_watch(core, in));
    if (core->tainted && in->tracked && in->opcode->spread) tes_poison_spread(core, in);
    if (!in->executes) continue;
    tes_progress_t flow = in->run(core, in);
    if (flow == TES_PROGRESS_GO) continue;
    if (flow == TES_PROGRESS_BLOCK) core->next = in;
    return flow;
  }
}

static bool is_over(const tes_machine_t* machine) {
  return machine->failure != TES_OK || machine->is_spent;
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

static void report_deadlock(tes_machine_t* machine, tes_core_t* cores, int count) {
  int shown = 0;
  for (tes_core_t* core = cores; core < cores + count; core++) {
    if (core->state != TES_PROGRESS_BLOCK || shown == MAX_BLOCKED_CORES_SHOWN) continue;
    const char* wait =
        core->flights ? tes_hopper_describe_wait(core) : tes_sync_describe_wait(core);
    if (shown++ == 0) {
      machine->failure = tes_fail(machine->diag, TES_FINDING, *core->next->loc, "deadlock: %s %s",
                                  core->name, wait);
    } else {
      tes_note(machine->diag, *core->next->loc, "%s %s", core->name, wait);
    }
  }
}

// Tells whether all the cores have ended.
static bool run_together(tes_machine_t* machine, tes_core_t* cores, int count) {
  for (bool moved = true; moved;) {
    moved = false;
    for (int i = 0; i < count && !is_over(machine); i++) moved |= take_turn(&cores[i]);
  }
  bool have_ended = true;
  for (tes_core_t* core = cores; core < cores + count; core++) {
    if (core->state == TES_PROGRESS_END) continue;
    have_ended = false;
    if (!machine->trace) continue;
    machine->trace->lanes.items[core->lane].end =
        core->state == TES_PROGRESS_BLOCK && !machine->is_spent ? TES_LANE_BLOCKED
                                                                : TES_LANE_STOPPED;
  }
  if (!have_ended && !machine->trace && !is_over(machine)) report_deadlock(machine, cores, count);
  return have_ended;
}

// Of a chip's two TensorCores, only the first waits at the device barrier.
static bool waits_for_all_devices(const tes_core_t* core) {
  const tes_kernel_t* kernel = core->team->code->kernel;
  return tes_kernel_has_device_barrier(kernel) &&
         (core->index == 0 || kernel->core_kind != TES_CORE_TENSOR);
}

static void enter(tes_machine_t* machine, tes_core_t* cores, int count) {
  const tes_kernel_t* kernel = cores->team->code->kernel;
  for (int i = 0; i < count; i++) {
    tes_core_rewind(&cores[i]);
    if (!tes_machine_is_present(machine, cores[i].device)) cores[i].state = TES_PROGRESS_END;
  }
  for (tes_core_t* core = cores; machine->trace && core < cores + count; core++) {
    if (core->state == TES_PROGRESS_END) continue;
    tes_event_t event = {.kind = TES_EVENT_ENTER,
                         .device_barrier = waits_for_all_devices(core),
                         .lane = core->lane,
                         .site = tes_record_site(machine, &kernel->loc),
                         .scope = tes_record_scope(core, core->home, TES_SCOPE_KERNEL),
                         .amount = machine->launches};
    tes_trace_add(machine->trace, event);
  }
}

// Clusters never wait for each other, so they run one after another in the same shared memory.
static bool run_clusters(tes_machine_t* machine, tes_team_t* team) {
  const tes_code_t* code = team->code;
  int64_t blocks = code->grid[0] * code->grid[1] * code->grid[2];
  int count = team->cores_per_device;
  bool have_ended = true;
  for (tes_core_t* cores = team->cores; cores < team->cores + team->core_count; cores += count) {
    for (int64_t block = 0; block < blocks && !is_over(machine); block += code->cluster) {
      for (int i = 0; i < count; i++) {
        tes_hopper_start_block(&cores[i], block + i / code->warpgroups);
      }
      enter(machine, cores, count);
      have_ended &= run_together(machine, cores, count);
      for (int i = 0; i < count; i += code->warpgroups) {
        tes_core_end_scope(&cores[i], TES_SCOPE_KERNEL);
      }
    }
  }
  return have_ended;
}

tes_status_t tes_machine_launch(tes_machine_t* machine, tes_code_t* code,
                                tes_machine_buffer_t* const* buffers) {
  tes_team_t* team = NULL;
  tes_status_t status = tes_team_prepare(machine, code, buffers, &team);
  if (status == TES_OK) {
    if (!code->warpgroups) enter(machine, team->cores, team->core_count);
    bool have_ended = code->warpgroups ? run_clusters(machine, team)
                                       : run_together(machine, team->cores, team->core_count);
    if (machine->trace && !code->warpgroups) tes_record_unopened_scopes(team);
    machine->launches++;
    status = have_ended && !machine->is_spent ? TES_OK : TES_FINDING;
  }
  tes_team_release_frames(team);
  return machine->failure != TES_OK ? machine->failure : status;
}
