// Tracing starts with the values that the run happens to have, which is mostly none. An array that
// turns out to steer is wished for, and the program starts again.

#include <string.h>

#include "src/base/sha256.h"
#include "src/driver/execution/ptx_launch.h"

// What came of tracing a launch. It holds for any run that gives it the same flaws and values.
typedef struct {
  tes_emu_array_t* arrays;
  bool is_whole;
  bool lacks_values;    // of an array that `steers`
  const char* refusal;  // why else the tracer gave up, if its traces do not say; or NULL
  tes_loc_t refusal_loc;
} outcome_t;

typedef struct {
  tes_ptx_task_t* task;
  bool is_explained;  // a trace has shown why the launch does not end
} listener_t;

static void leave_out(const tes_ptx_task_t* task, tes_loc_t loc, const char* reason) {
  const tes_launch_checker_t* checker = &task->run->execution->checker;
  checker->leave_out(checker->context, task->step, loc, reason);
}

// A host op may be about to drop the poison behind a fault, once it has the mask that it wished
// for.
static tes_status_t check(void* context, const tes_trace_t* trace, bool* out_is_enough) {
  listener_t* listener = context;
  tes_runner_t* run = listener->task->run;
  if (run->has_new_wish && trace->faults.count) {
    *out_is_enough = run->must_start_again = true;
    return TES_OK;
  }
  for (size_t i = 0; i < trace->faults.count; i++) {
    listener->is_explained |= trace->faults.items[i].kind == TES_VERDICT_INCONCLUSIVE;
  }
  // A run that looks behind waived reads has the same events as the first, which were searched.
  if (run->trace->is_set_aside && !trace->faults.count) return TES_OK;
  // Only the program knows whether an array that steers comes from its inputs.
  tes_trace_t own = *trace;
  own.depends_on_inputs = false;
  const tes_launch_checker_t* checker = &run->execution->checker;
  bool had_findings = checker->has_findings(checker->context);
  TES_TRY(checker->check(checker->context, listener->task->step, &own));
  listener->is_explained |= checker->has_findings(checker->context);
  *out_is_enough = !had_findings && checker->has_findings(checker->context);
  return TES_OK;
}

static bool has_values(const tes_ptx_task_t* task, const tes_ptx_array_t* array) {
  return array->operand >= 0 && tes_machine_buffer_has_values(tes_ptx_operand(task, array));
}

static const char* identify(const tes_ptx_task_t* task, const tes_emu_array_t* arrays) {
  const tes_ptx_launch_t* launch = task->step->ptx;
  tes_text_t key = {.arena = task->diag.arena};
  tes_text_puts(&key, launch->hash);
  for (size_t i = 0; i < launch->arrays.count; i++) {
    const tes_ptx_array_t* array = &launch->arrays.items[i];
    tes_text_printf(&key, " %d %zu ", has_values(task, array), arrays[i].flaws.count);
    for (size_t k = 0; k < arrays[i].flaws.count; k++) {
      tes_emu_flawed_run_t run = arrays[i].flaws.items[k];
      uint64_t words[] = {run.start, run.end, run.flaw->kind, (uint64_t)run.flaw->tag,
                          run.flaw->kind == TES_EMU_UNWRITTEN ? 0 : (uint64_t)run.flaw->loc.line};
      tes_text_append(&key, words, sizeof words);
    }
    size_t size = (size_t)tes_shape_bytes(&array->shape);
    if (!has_values(task, array) || size == 0) continue;
    const char* values = tes_machine_buffer_data(tes_ptx_operand(task, array), 0);
    tes_text_puts(&key, tes_sha256(key.arena, (tes_bytes_t){values, size}));
  }
  return tes_sha256(key.arena, (tes_bytes_t){key.data, key.size});
}

static void keep_arrays(const tes_ptx_task_t* task, const tes_emu_array_t* arrays,
                        outcome_t* outcome) {
  const tes_ptx_launch_t* launch = task->step->ptx;
  tes_arena_t* arena = task->run->diag->arena;
  outcome->arrays = TES_NEW_ARRAY(arena, tes_emu_array_t, launch->arrays.count);
  for (size_t i = 0; i < launch->arrays.count; i++) {
    const tes_ptx_array_t* array = &launch->arrays.items[i];
    tes_emu_array_t* kept = &outcome->arrays[i];
    kept->is_written = arrays[i].is_written;
    if (outcome->is_whole && array->result >= 0) {
      kept->flaws = tes_ptx_flaws_copy(arena, arrays[i].flaws);
    }
    if (array->operand < 0 || has_values(task, array)) continue;
    kept->steers = tes_ptx_loc_copy(arena, arrays[i].steers);
    outcome->lacks_values |= kept->steers != NULL;
  }
}

static tes_status_t trace(tes_ptx_task_t* task, tes_emu_array_t* arrays, outcome_t* outcome) {
  const tes_ptx_launch_t* launch = task->step->ptx;
  tes_runner_t* run = task->run;
  listener_t listener = {.task = task};
  tes_emu_tracing_t tracing = {.arrays = arrays,
                               .array_count = launch->arrays.count,
                               .shared_names = launch->shared_names.items,
                               .shared_name_count = launch->shared_names.count,
                               .max_memory = run->execution->options.max_memory_bytes,
                               .is_set_aside = run->trace->is_set_aside,
                               .set_aside_context = run->trace->set_aside_context,
                               .check = check,
                               .context = &listener};
  uint64_t* addresses = NULL;
  tes_emu_launch_t emulated;
  tes_status_t status = tes_ptx_task_prepare(task, false, &addresses, &emulated);
  for (size_t i = 0; i < launch->arrays.count && status == TES_OK; i++) {
    arrays[i].address = addresses[i];
  }
  if (status == TES_OK) status = tes_emu_trace(&task->diag, &emulated, &tracing);
  if (status == TES_INVALID) {
    tes_ptx_task_pass_on_messages(task);
    return status;
  }
  outcome->is_whole = status == TES_OK && tracing.is_whole;
  keep_arrays(task, arrays, outcome);
  if (outcome->is_whole || outcome->lacks_values ||
      (status == TES_OK && (listener.is_explained || run->trace->is_set_aside))) {
    return TES_OK;
  }
  tes_refusal_t refusal = tes_refusal_since(&task->diag, 0, task->step->kernel);
  outcome->refusal = status == TES_OK ? "the launch could not be followed to its end"
                                      : tes_arena_strdup(run->diag->arena, refusal.text);
  outcome->refusal_loc = *tes_ptx_loc_copy(run->diag->arena, &refusal.loc);
  return TES_OK;
}

static tes_status_t trace_once(tes_ptx_task_t* task, const outcome_t** out_outcome) {
  const tes_ptx_launch_t* launch = task->step->ptx;
  tes_runner_t* run = task->run;
  tes_emu_array_t* arrays = TES_NEW_ARRAY(task->diag.arena, tes_emu_array_t, launch->arrays.count);
  for (size_t i = 0; i < launch->arrays.count; i++) {
    const tes_ptx_array_t* array = &launch->arrays.items[i];
    arrays[i] = (tes_emu_array_t){
        .name = array->name, .shape = array->shape, .flaws = tes_ptx_flaws_before(task, array)};
  }
  const char* key = identify(task, arrays);
  tes_map_t* traced = run->execution->checker.traced;
  *out_outcome = tes_map_get(traced, key);
  // What is set aside changes from one run to the next.
  bool is_reusable = !run->trace->is_set_aside;
  if (*out_outcome && is_reusable) return TES_OK;
  outcome_t* outcome = TES_NEW(run->diag->arena, outcome_t);
  *out_outcome = outcome;
  TES_TRY(trace(task, arrays, outcome));
  if (is_reusable && !run->must_start_again) tes_map_put(run->diag->arena, traced, key, outcome);
  return TES_OK;
}

// A wish that was made before has not been granted, so the values cannot be had.
static void wish_for_values(const tes_ptx_task_t* task, const outcome_t* outcome) {
  const tes_ptx_launch_t* launch = task->step->ptx;
  tes_runner_t* run = task->run;
  size_t lacking = 0;
  for (size_t i = launch->arrays.count; i-- > 0;) {
    if (!outcome->arrays[i].steers) continue;
    lacking = i;
    const tes_loc_t** wish =
        &run->wishes[task->step->operands.items[launch->arrays.items[i].operand]];
    run->must_start_again |= !*wish;
    if (!*wish) *wish = outcome->arrays[i].steers;
  }
  if (run->must_start_again) return;
  leave_out(task, *outcome->arrays[lacking].steers,
            tes_format(run->diag->arena,
                       "control depends on the values of %s, and the inputs that they come from "
                       "were not given; give them with --in",
                       launch->arrays.items[lacking].name));
}

// Whether one run's results may differ from another's, though the launch has no race.
static bool may_vary(const tes_ptx_kernel_t* entry) {
  static const char* const starts[] = {"atom", "red.", "cp.reduce", "ld.volatile"};
  static const char* const registers[] = {"%clock", "%globaltimer", "%smid", "%warpid"};
  for (size_t i = 0; i < entry->instructions.count; i++) {
    const char* mnemonic = entry->instructions.items[i].mnemonic;
    for (size_t k = 0; k < TES_COUNT(starts); k++) {
      if (tes_starts_with(mnemonic, starts[k])) return true;
    }
    if ((tes_starts_with(mnemonic, "ld.") || tes_starts_with(mnemonic, "st.")) &&
        (strstr(mnemonic, ".relaxed") || strstr(mnemonic, ".acquire") ||
         strstr(mnemonic, ".release") || strstr(mnemonic, ".volatile"))) {
      return true;
    }
  }
  for (size_t k = 0; k < TES_COUNT(registers); k++) {
    if (strstr(entry->text, registers[k])) return true;
  }
  return false;
}

// A launch that is only computed is not sliced, so nothing says which instructions control needs.
static void assume_same_results(const tes_ptx_task_t* task) {
  tes_trace_t* trace = task->run->trace;
  tes_assumption_t assumption = {
      tes_trace_site(trace, task->step->loc),
      tes_format(
          trace->arena,
          "control reads results of %s, which a card gives as the emulator does; an approximate "
          "instruction, a matrix product or a division by zero may not",
          task->step->kernel->name)};
  TES_PUSH(trace->arena, &trace->assumptions, assumption);
}

// Computes the results if later control needs them. Gives their mark: 0, or why they are unknown.
static int64_t compute_if_needed(tes_ptx_task_t* task) {
  const tes_step_t* step = task->step;
  bool is_needed = false;
  bool is_computable = true;
  for (size_t i = 0; i < step->operands.count + step->results.count; i++) {
    bool has_values = tes_machine_buffer_has_values(task->buffers[i]);
    if (i < step->operands.count) {
      is_computable &= has_values;
    } else if (tes_shape_elements(&step->kernel->arguments[i].shape)) {
      is_needed |= has_values;
    }
  }
  if (!is_needed) return 0;
  for (size_t i = 0; i < task->marks.count; i++) {
    if (task->marks.items[i] < TES_MARK_UNWRITTEN) return task->marks.items[i];
  }
  const char* why = "which could not be computed";
  if (may_vary(step->ptx->entry)) {
    why = "whose atomics or clocks may give other values in another schedule";
  } else if (is_computable && tes_ptx_task_compute(task) == TES_OK) {
    assume_same_results(task);
    return 0;
  }
  return tes_machine_unknown_mark(
      task->run->machine, &step->loc,
      tes_format(task->run->arena, "a result of %s, %s", step->kernel->name, why));
}

static tes_status_t give_results(tes_ptx_task_t* task, const outcome_t* outcome) {
  const tes_step_t* step = task->step;
  const tes_ptx_launch_t* launch = step->ptx;
  int64_t sound = compute_if_needed(task);
  for (size_t i = 0; i < launch->arrays.count; i++) {
    const tes_ptx_array_t* array = &launch->arrays.items[i];
    tes_machine_buffer_t* result = tes_ptx_result(task, array);
    bool is_written = outcome->arrays[i].is_written;
    if (!result && is_written) {
      leave_out(task, step->loc,
                tes_ptx_describe_written_input(task->run->diag->arena, step, array));
    } else if (result && is_written) {
      tes_machine_buffer_write(task->run->machine, result, step->loc);
      TES_TRY(tes_ptx_flaws_apply(task, array, outcome->arrays[i].flaws,
                                  tes_machine_buffer_has_values(result) ? sound : 0));
    } else if (result && array->operand >= 0) {
      TES_TRY(tes_machine_buffer_copy(task->run->machine, result, tes_ptx_operand(task, array),
                                      &step->loc));
    }
  }
  return TES_OK;
}

tes_status_t tes_ptx_task_prove(tes_ptx_task_t* task) {
  const outcome_t* outcome = NULL;
  TES_TRY(trace_once(task, &outcome));
  if (outcome->lacks_values) wish_for_values(task, outcome);
  if (task->run->must_start_again) return TES_FINDING;
  if (outcome->refusal) leave_out(task, outcome->refusal_loc, outcome->refusal);
  if (outcome->is_whole) return give_results(task, outcome);
  return tes_runner_stand_in(task->run, task->step, task->buffers);
}
