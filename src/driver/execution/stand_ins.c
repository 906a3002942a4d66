// The launches that a trace leaves out, and what becomes uncertain through them.
//
// A trace with a stand-in proves nothing, so it may miss faults. It must show none that the kernel
// which is left out could have prevented.

#include "src/driver/analysis/needs.h"
#include "src/driver/execution/runner.h"

static tes_stand_in_use_t use_of(const tes_kernel_t* kernel, int index) {
  const tes_argument_t* argument = &kernel->arguments[index];
  if (index < kernel->input_count) {
    return argument->is_written_in_flight ? TES_STAND_IN_OVERWRITES : TES_STAND_IN_TAKES;
  }
  return argument->alias < 0 ? TES_STAND_IN_CREATES : TES_STAND_IN_OVERWRITES;
}

tes_status_t tes_runner_stand_in(tes_runner_t* run, const tes_step_t* step,
                                 tes_machine_buffer_t* const* buffers) {
  const tes_kernel_t* kernel = step->kernel;
  int count = tes_kernel_buffer_count(kernel);
  tes_stand_in_use_t* uses = TES_NEW_ARRAY(run->arena, tes_stand_in_use_t, count);
  for (int i = 0; i < count; i++) uses[i] = use_of(kernel, i);
  tes_stand_in_t stand_in = {
      .loc = &step->loc,
      .unknown = tes_format(run->arena, "a result of %s, which is not checked", kernel->name),
      .buffers = buffers,
      .uses = uses,
      .count = (size_t)count,
      .collective_id = kernel->collective_id,
      .communicates = (tes_analysis_doings(run->analysis, step, 1) & TES_DOES_COMMUNICATE) != 0,
  };
  if (run->stood_in.count == 0) run->certain_faults = run->trace->faults.count;
  TES_PUSH(run->arena, &run->stood_in, (tes_stood_in_t){step, stand_in});
  return tes_machine_stand_in(run->machine, &stand_in);
}

static bool shares_semaphores(const tes_stand_in_t* stand_in, const tes_kernel_t* kernel,
                              tes_machine_buffer_t* const* buffers) {
  if (kernel->collective_id >= 0 && kernel->collective_id == stand_in->collective_id) return true;
  for (int i = 0; i < tes_kernel_buffer_count(kernel); i++) {
    for (size_t k = 0; k < stand_in->count && tes_machine_buffer_has_semaphores(buffers[i]); k++) {
      if (stand_in->buffers[k] == buffers[i]) return true;
    }
  }
  return false;
}

// The wait, on a semaphore that outlives kernels, at which some lane is blocked; or NULL.
static const tes_event_t* find_lasting_wait(const tes_runner_t* run, size_t first_event) {
  const tes_trace_t* trace = run->trace;
  bool* is_seen = TES_NEW_ARRAY(run->arena, bool, trace->lanes.count);
  for (size_t i = trace->events.count; i-- > first_event;) {
    const tes_event_t* event = &trace->events.items[i];
    if (!is_seen[event->lane] && trace->lanes.items[event->lane].end == TES_LANE_BLOCKED &&
        event->kind == TES_EVENT_WAIT && !trace->semaphores.items[event->semaphore].scope) {
      return event;
    }
    is_seen[event->lane] = true;
  }
  return NULL;
}

void tes_runner_doubt_deadlock(const tes_runner_t* run, const tes_step_t* step,
                               tes_machine_buffer_t* const* buffers, size_t first_event) {
  const tes_event_t* wait = find_lasting_wait(run, first_event);
  for (size_t i = 0; wait && i < run->stood_in.count; i++) {
    const tes_stood_in_t* earlier = &run->stood_in.items[i];
    if (!shares_semaphores(&earlier->stand_in, step->kernel, buffers)) continue;
    const char* text = tes_format(run->trace->arena,
                                  "whether this wait passes depends on %s, which is not checked",
                                  earlier->step->kernel->name);
    tes_trace_fault(run->trace, (tes_fault_t){.kind = TES_VERDICT_INCONCLUSIVE,
                                              .text = text,
                                              .lane = wait->lane,
                                              .site = wait->site,
                                              .step = wait->step});
    return;
  }
}

void tes_runner_drain_stand_ins(const tes_runner_t* run) {
  for (size_t i = 0; i < run->stood_in.count; i++) {
    tes_machine_drain(run->machine, &run->stood_in.items[i].stand_in);
  }
}

// Following poison needs a value for another reason than tracing does only if it may be a mask.
static bool may_have_made_a_mask(const tes_runner_t* run) {
  const tes_execution_t* execution = run->execution;
  if (execution->options.mode != TES_MACHINE_FOLLOW_POISON || !run->stood_in.count) return false;
  const tes_loc_t** no_wishes =
      TES_NEW_ARRAY(run->arena, const tes_loc_t*, run->program->values.count);
  const tes_loc_t* const* for_control =
      tes_needs_find(run->analysis, TES_MACHINE_TRACE, execution->inputs, no_wishes);
  for (size_t i = 0; i < run->stood_in.count; i++) {
    tes_value_ids_t results = run->stood_in.items[i].step->results;
    for (size_t k = 0; k < results.count; k++) {
      int memory = run->analysis->memory[results.items[k]];
      if (run->needs[memory] != for_control[memory]) return true;
    }
  }
  return false;
}

void tes_runner_drop_maskable_poison(const tes_runner_t* run) {
  if (!may_have_made_a_mask(run)) return;
  size_t kept = run->certain_faults;
  for (size_t i = kept; i < run->trace->faults.count; i++) {
    tes_fault_t fault = run->trace->faults.items[i];
    if (!fault.use_site) run->trace->faults.items[kept++] = fault;
  }
  run->trace->faults.count = kept;
}
