// The loops of a proof, from the innermost out: one trace, its courses, the input sets, and the
// other orders and splits. src/driver/prove.h says why there are these.

#include "src/driver/prove.h"

#include <string.h>

#include "src/driver/identity.h"
#include "src/driver/proof/input_sets.h"
#include "src/driver/proof/orders.h"
#include "src/driver/proof/precondition.h"
#include "src/ir/ops.h"
#include "src/verify/input_scope.h"

enum { DEFAULT_MAX_COURSES = 64, DEFAULT_MAX_ORDERS = 256 };

// Each launch that is left out as it runs costs another trace. The launch that passes either limit
// ends the trace instead: such a budget is the whole program's, and would fail the next one too.
enum { MAX_LEFT_OUT = 256, MAX_COSTLY_LEFT_OUT = 1 };

static tes_proof_options_t complete_options(const tes_source_t* source,
                                            tes_proof_options_t options) {
  tes_verify_options_t* verifier = &options.verifier;
  verifier->name = source->name;
  verifier->target = source->chip->name;
  verifier->launches = TES_MAX(verifier->launches, 1);
  if (!verifier->max_memory) verifier->max_memory = TES_DEFAULT_MAX_MEMORY;
  if (!options.max_courses) options.max_courses = DEFAULT_MAX_COURSES;
  if (!options.max_orders) options.max_orders = DEFAULT_MAX_ORDERS;
  return options;
}

// A unit that was loaded to ship may lack the kernels that could not be modelled.
static tes_status_t start(const tes_unit_t* unit, const tes_proof_options_t* options,
                          tes_verification_t* verification, tes_prover_t* out_prover) {
  if (unit->purpose != TES_LOAD_TO_VERIFY) {
    return tes_error(unit->diag, TES_IN_FILE(unit->source->path),
                     "it was not loaded to be verified");
  }
  *out_prover = (tes_prover_t){options,
                               verification,
                               .traced_launches = TES_NEW(unit->diag->arena, tes_map_t),
                               .steps = TES_NEW(unit->diag->arena, int64_t),
                               .check = tes_prover_check_sets,
                               .course = {unit->diag->arena, .most = (int)options->max_courses}};
  return tes_analysis_create(unit, &out_prover->analysis);
}

// A program of one launch needs no telling which kernel is not checked.
static tes_verify_omission_t omission_of(const tes_prover_t* prover, const tes_kernel_t* kernel) {
  size_t launches = 0;
  for (size_t i = 0; i < prover->analysis.steps.count; i++) {
    launches += prover->analysis.steps.items[i]->kernel != NULL;
  }
  return (tes_verify_omission_t){kernel ? kernel->name : NULL, .is_one_of_several = launches > 1};
}

// --- The traces of a launch of PTX ---------------------------------------------------------------

// It is the program's own trace that counts the input set.
static tes_status_t check_launch(void* context, const tes_step_t* launch,
                                 const tes_trace_t* trace) {
  const tes_prover_t* prover = context;
  tes_verify_omission_t omission = omission_of(prover, launch->kernel);
  tes_verify_input_t input = {prover->set->name,          trace,
                              .variant = prover->variant, .is_counted = true,
                              .omission = &omission,      .arrays = prover->set->shown};
  return tes_verify_check(prover->verification, &input);
}

static bool has_findings(void* context) {
  return tes_verify_has_findings(((const tes_prover_t*)context)->verification);
}

static void leave_out_launch(void* context, const tes_step_t* launch, tes_loc_t loc,
                             const char* reason) {
  const tes_prover_t* prover = context;
  tes_verify_leave_out(prover->verification, omission_of(prover, launch->kernel), loc, reason);
}

// --- One trace -----------------------------------------------------------------------------------

static tes_status_t run_program(tes_prover_t* prover, tes_machine_mode_t mode, tes_trace_t* trace,
                                tes_contents_t* contents, bool* out_saw_poison) {
  const tes_verify_options_t* verifier = &prover->options->verifier;
  tes_execution_t execution = {
      .analysis = &prover->analysis,
      .inputs = prover->set->arrays.items,
      .host = prover->options->host,
      .checker = {check_launch, has_findings, leave_out_launch, prover, prover->traced_launches},
      .course = &prover->course,
      .ends_quietly = prover->ends_quietly,
      .options = {.mode = mode,
                  .trace = trace,
                  .contents = contents,
                  .max_steps = contents ? contents->max_elements : verifier->max_steps,
                  .max_memory_bytes = contents ? contents->max_bytes : verifier->max_memory,
                  .on_progress = verifier->on_progress,
                  .progress_context = verifier->progress_context},
  };
  if (prover->parts && !contents) {
    tes_part_checker_attach(prover->parts, trace);
    execution.options.taken_bytes = tes_verify_memory_used(prover->verification);
  }
  // A GPU's launch starts when the one before is over, and keeps nothing of it: one stands for all.
  bool is_gpu = prover->analysis.unit->source->chip->family == TES_FAMILY_HOPPER;
  tes_status_t status = tes_execution_run(&execution, is_gpu ? 1 : verifier->launches);
  prover->stop = tes_execution_stop(&execution, status);
  *prover->steps += tes_machine_steps(execution.machine);
  if (out_saw_poison) *out_saw_poison = tes_machine_saw_poison(execution.machine);
  tes_execution_destroy(&execution);
  return status == TES_FINDING ? TES_OK : status;  // the trace shows it
}

// The verifier calls this when it has found an unwritten read, to learn whether that does harm.
static bool trace_poison(void* context, tes_trace_t* out_trace) {
  tes_prover_t* prover = context;
  prover->second_run = run_program(prover, TES_MACHINE_FOLLOW_POISON, out_trace, NULL, NULL);
  return prover->second_run == TES_OK;
}

// The verifier calls this when two writes race. If the run fails they just stay a race, so its
// messages are dropped.
static bool trace_contents(void* context, tes_trace_t* out_trace, tes_contents_t* contents) {
  tes_prover_t* prover = context;
  if (prover->has_dropped_parts) {
    contents->refusal =
        "its blocks were checked and dropped; give --allow-equal-writes, and raise --max-memory";
    return false;
  }
  bool has_values = false;
  for (size_t i = 0; i < prover->set->arrays.count; i++) {
    has_values |= prover->set->arrays.items[i].data != NULL;
  }
  if (contents->uses_inputs && !has_values && prover->set->arrays.count) {
    contents->refusal = "the inputs are only shapes";
    return false;
  }
  tes_diag_t* diag = prover->analysis.unit->diag;
  size_t messages = diag->messages.count;
  tes_machine_mode_t mode =
      contents->uses_inputs ? TES_MACHINE_FOLLOW_VALUES : TES_MACHINE_FOLLOW_STAMPS;
  tes_status_t status = run_program(prover, mode, out_trace, contents, NULL);
  tes_diag_rewind(diag, messages);
  return status == TES_OK;
}

// Following poison is dearer than plain tracing, so it is done only once some has been seen. The
// tracer of PTX always follows it. The trace is in `arena`, which is replaced if that `is_own`.
static tes_status_t record_trace(tes_prover_t* prover, tes_arena_t** arena, bool is_own,
                                 tes_trace_t** out_trace) {
  bool saw_poison = tes_steps_have_ptx(&prover->analysis.unit->program.steps);
  *out_trace = tes_trace_create(*arena);
  if (!saw_poison) TES_TRY(run_program(prover, TES_MACHINE_TRACE, *out_trace, NULL, &saw_poison));
  if (!saw_poison) return TES_OK;
  if (is_own) {
    tes_arena_destroy(*arena);
    *arena = tes_arena_create();
  }
  *out_trace = tes_trace_create(*arena);
  return run_program(prover, TES_MACHINE_FOLLOW_POISON, *out_trace, NULL, NULL);
}

static void list_refusals(const tes_prover_t* prover) {
  for (size_t i = 0; i < prover->analysis.refusals.count; i++) {
    const tes_refusal_t* refusal = &prover->analysis.refusals.items[i];
    tes_verify_leave_out(prover->verification, omission_of(prover, refusal->kernel), refusal->loc,
                         refusal->text);
  }
}

// Each trace has an arena of its own, so that only one is in memory at a time.
static tes_status_t check_trace(tes_prover_t* prover, tes_stop_t* out_stop) {
  tes_diag_t* diag = prover->analysis.unit->diag;
  size_t first = diag->messages.count;
  tes_arena_t* arena = tes_arena_create();
  tes_trace_t* trace = NULL;
  prover->parts = tes_part_checker_create(prover->verification);
  tes_status_t status = record_trace(prover, &arena, true, &trace);
  *out_stop = prover->stop;
  tes_verify_omission_t omission =
      omission_of(prover, out_stop->launch ? out_stop->launch->kernel : NULL);
  prover->second_run = TES_OK;
  prover->has_dropped_parts = trace->dropped_events != 0;
  if (status == TES_OK) {
    tes_verify_input_t input = {prover->set->name,
                                trace,
                                trace_poison,
                                prover,
                                prover->variant,
                                trace_contents,
                                .is_counted = prover->is_counted,
                                .omission = out_stop->is_stopped ? &omission : NULL,
                                .arrays = prover->set->shown,
                                .origin = prover->set->origin};
    prover->is_counted = true;
    status = tes_verify_check(prover->verification, &input);
  } else if (status == TES_INCONCLUSIVE) {
    tes_kernel_t host = {0};
    tes_refusal_t refusal =
        tes_refusal_since(diag, first, out_stop->launch ? out_stop->launch->kernel : &host);
    tes_verify_leave_out(prover->verification, omission, refusal.loc, refusal.text);
    tes_diag_rewind(diag, first);
    status = TES_OK;
  }
  tes_part_checker_destroy(prover->parts);
  prover->parts = NULL;
  tes_arena_destroy(arena);
  return status == TES_OK ? prover->second_run : status;
}

// --- Courses and input sets ----------------------------------------------------------------------

// Moves the errors from `first` on out of the diagnostics, into the verdict.
static void give_up(tes_diag_t* diag, size_t first, tes_verification_t* verification) {
  bool explained = false;
  for (size_t i = first; i < diag->messages.count; i++) {
    const tes_message_t* message = &diag->messages.items[i];
    if (message->severity != TES_SEVERITY_ERROR) continue;
    tes_verify_give_up(verification, message->loc, message->text);
    explained = true;
  }
  tes_diag_rewind(diag, first);
  if (!explained) {
    tes_verify_give_up(verification, TES_NOWHERE, "the program did not run to its end");
  }
}

static void leave_out(tes_prover_t* prover, tes_stop_t stop) {
  prover->costly_left_out += stop.was_costly;
  bool is_last = ++prover->left_out > MAX_LEFT_OUT || prover->costly_left_out > MAX_COSTLY_LEFT_OUT;
  tes_analysis_leave_out(&prover->analysis, stop.launch,
                         is_last ? TES_FATE_ENDS_TRACE : TES_FATE_STOOD_IN_FOR);
  if (!is_last) return;
  tes_verify_remark(prover->verification, stop.launch->loc,
                    "nothing is checked from this launch on");
}

// Whether every launch is left out.
static bool has_nothing_left(const tes_analysis_t* analysis) {
  bool has_launch = false;
  for (size_t i = 0; i < analysis->steps.count; i++) {
    const tes_step_t* step = analysis->steps.items[i];
    if (step->kernel && tes_analysis_fate(analysis, step) == TES_FATE_RUNS) return false;
    has_launch |= step->kernel != NULL;
  }
  return has_launch;
}

// Leaving a launch out changes which conditions can be computed, so the courses then start again.
// `prover` is a copy for this set alone.
static tes_status_t check_courses(tes_prover_t prover, const tes_input_set_t* set) {
  const char* variant = prover.variant;
  prover.set = set;
  tes_course_restart(&prover.course);
  while (!has_nothing_left(&prover.analysis)) {
    prover.variant = variant || !prover.course.finished
                         ? variant
                         : "found on one of the courses that the host could take";
    tes_stop_t stop;
    TES_TRY(check_trace(&prover, &stop));
    if (stop.is_stopped && stop.launch) {
      leave_out(&prover, stop);
      tes_course_restart(&prover.course);
      continue;
    }
    if (stop.is_stopped && stop.has_launched) {
      prover.ends_quietly = true;
      TES_TRY(check_trace(&prover, &stop));
      prover.ends_quietly = false;
    }
    if (tes_verify_has_findings(prover.verification) ||
        prover.course.finished >= prover.course.most || !tes_course_advance(&prover.course)) {
      break;
    }
  }
  return TES_OK;
}

// A set that is inconclusive does not stop the others, one of which may still show a finding.
tes_status_t tes_prover_check_sets(const tes_prover_t* prover) {
  tes_diag_t* diag = prover->analysis.unit->diag;
  list_refusals(prover);
  for (size_t i = 0; i < prover->sets.count; i++) {
    size_t first = diag->messages.count;
    tes_status_t status = check_courses(*prover, &prover->sets.items[i]);
    if (status == TES_INVALID) return status;
    if (status != TES_OK) give_up(diag, first, prover->verification);
  }
  return TES_OK;
}

// Checks every set again, on a unit whose order or split is not the first.
static tes_status_t check_variant(const tes_prover_t* prover, const tes_unit_t* unit,
                                  const char* note) {
  tes_prover_t other = *prover;
  other.variant = note;
  other.course = (tes_course_t){unit->diag->arena, .most = prover->course.most};
  TES_TRY(tes_analysis_create(unit, &other.analysis));
  return prover->check(&other);
}

// --- Orders and splits ---------------------------------------------------------------------------

static void note_unpinned(const tes_prover_t* prover, const tes_ties_t* ties) {
  for (size_t i = 0; i < prover->analysis.steps.count; i++) {
    const tes_step_t* step = prover->analysis.steps.items[i];
    for (int k = 0; step->kernel && k < tes_kernel_buffer_count(step->kernel); k++) {
      if (!tes_ties_may_move(ties, step, k)) continue;
      tes_verify_assume(prover->verification, step->loc,
                        tes_format(prover->analysis.unit->diag->arena,
                                   "while a DMA uses %s between kernels, XLA leaves it where it "
                                   "is. Only a memory space constraint promises that",
                                   step->kernel->arguments[k].name));
    }
  }
}

static tes_status_t check_order(const tes_prover_t* prover, const tes_order_t* order) {
  tes_steps_t as_written = *order->place;
  *order->place = order->steps;
  tes_status_t status = check_variant(prover, prover->analysis.unit, order->text);
  *order->place = as_written;
  return status;
}

// Only a Pallas program leaves its order, and the places of its buffers, to XLA. Launches of PTX
// leave nothing behind but their results, so their order does not matter.
static tes_status_t check_other_orders(const tes_prover_t* prover, tes_unit_t* unit) {
  tes_verification_t* verification = prover->verification;
  if (!unit->pallas.jax_version || tes_steps_have_ptx(&unit->program.steps)) return TES_OK;
  bool repeats = prover->options->verifier.launches > 1;
  const tes_ties_t* ties = tes_ties_find(unit->ir->arena, &prover->analysis, repeats);
  note_unpinned(prover, ties);
  tes_orders_t orders =
      tes_orders_find(unit->ir, ties, &unit->program, repeats, (size_t)prover->options->max_orders);
  if (!orders.has_freedom || tes_verify_has_findings(verification)) return TES_OK;
  if (unit->pallas.lacks_barriers) {
    tes_verify_give_up(verification, orders.loc,
                       "the order of this step matters, and the exported program does not say what "
                       "its optimization barriers order; export it again");
    return TES_OK;
  }
  for (size_t i = 0; i < orders.list.count && !tes_verify_has_findings(verification); i++) {
    if (i < orders.most) {
      TES_TRY(check_order(prover, &orders.list.items[i]));
      continue;
    }
    tes_verify_give_up(verification, orders.loc,
                       tes_format(unit->diag->arena,
                                  "XLA may run this and other steps that interact in more than %zu "
                                  "orders; order them by dataflow, or raise --max-orders",
                                  orders.most));
  }
  tes_verify_remark(verification, orders.loc,
                    tes_format(unit->diag->arena,
                               "dataflow does not fix when this runs, so the proof covers %zu "
                               "orders: that of the text, and the extremes",
                               orders.list.count + 1));
  return TES_OK;
}

static const char* describe_splits(const tes_unit_t* unit) {
  if (unit->source->chip->family == TES_FAMILY_HOPPER) {
    return "found with a block for each step of `parallel`; which steps share a block depends on "
           "the card's number of multiprocessors";
  }
  tes_arena_t* arena = unit->diag->arena;
  const tes_program_t* program = &unit->program;
  tes_text_t text = {.arena = arena};
  for (size_t i = 0; i < program->kernels.count; i++) {
    const tes_kernel_t* kernel = program->kernels.items[i];
    if (kernel->split_count < 2) continue;
    const char* split = tes_format(arena, " %s of %s,", kernel->split_text, kernel->name);
    if (!strstr(tes_text_string(&text), split)) tes_text_puts(&text, split);
  }
  return tes_format(arena, "found when the cores split%s which is declared parallel", text.data);
}

// How the cores share an imported grid is the TPU compiler's choice, and may change. How blocks
// share a persistent kernel's steps is the card's.
static tes_status_t check_other_splits(const tes_prover_t* prover, const tes_unit_t* unit) {
  int count = 0;
  for (size_t i = 0; i < unit->program.kernels.count; i++) {
    count = TES_MAX(count, unit->program.kernels.items[i]->split_count);
  }
  for (int choice = 1; choice < count && !tes_verify_has_findings(prover->verification); choice++) {
    tes_unit_t other;
    tes_status_t status = tes_unit_reload(unit, choice, &other);
    if (status == TES_OK) {
      status = check_variant(prover, &other, describe_splits(&other));
    }
    tes_unit_destroy(&other);
    TES_TRY(status);
  }
  return TES_OK;
}

tes_status_t tes_prover_check_variants(const tes_prover_t* prover, tes_unit_t* unit) {
  TES_TRY(check_other_orders(prover, unit));
  return check_other_splits(prover, unit);
}

// --- A whole proof -------------------------------------------------------------------------------

// Tells the verdict what holds of the program whatever its traces are.
static void describe_program(const tes_unit_t* unit, tes_verification_t* verification) {
  const tes_program_t* program = &unit->program;
  for (size_t i = 0; i < program->params.count; i++) {
    tes_verify_param(verification, program->params.items[i].name, program->params.items[i].value);
  }
  if (unit->pallas.is_recorded) {
    tes_verify_assume(verification, TES_IN_FILE(unit->source->path),
                      "for other inputs, the host's Python makes the same launches as it did when "
                      "they were recorded");
  }
  for (size_t i = 0; i < unit->pallas.names.count; i++) {
    const tes_pallas_name_t* name = &unit->pallas.names.items[i];
    tes_verify_other_name(verification, name->name, name->raw_name);
  }
  for (size_t i = 0; i < program->steps.count; i++) {
    if (!program->steps.items[i].alone) continue;
    tes_verify_remark(verification, program->steps.items[i].loc,
                      "this launch is under host control flow, and is verified alone");
  }
  for (size_t i = 0; i < program->kernels.count; i++) {
    tes_kernel_t* kernel = program->kernels.items[i];
    const char* excess = tes_unit_vmem_warning(unit, kernel);
    if (excess) tes_verify_warn(verification, TES_WARNING_VMEM_LIMIT, kernel->loc, excess);
    if (mlirAttributeIsNull(tes_op_attribute(kernel->function, "hopper.fills_card"))) continue;
    tes_verify_remark(
        verification, kernel->loc,
        tes_format(unit->diag->arena,
                   "a launch has a block for each of the card's multiprocessors; the schedule is "
                   "searched for %d, and the steps of `parallel` are checked to be independent",
                   unit->source->chip->multiprocessors));
  }
}

tes_status_t tes_proof_begin(tes_diag_t* diag, const tes_source_t* source,
                             const tes_proof_options_t* options, tes_proof_t* out_proof) {
  *out_proof = (tes_proof_t){.diag = diag, .options = complete_options(source, *options)};
  TES_TRY(tes_verify_begin(diag, &out_proof->options.verifier, &out_proof->verification));
  out_proof->first_message = diag->messages.count;
  return TES_OK;
}

tes_status_t tes_proof_check(const tes_proof_t* proof, tes_unit_t* unit, tes_input_sets_t sets) {
  tes_verification_t* verification = proof->verification;
  tes_prover_t prover;
  TES_TRY(start(unit, &proof->options, verification, &prover));
  tes_verify_note_sources(verification);
  describe_program(unit, verification);
  if (proof->options.hashes_code) tes_unit_bind_proof(unit, verification);
  TES_TRY(
      tes_input_sets_choose(&prover.analysis, sets, &proof->options, verification, &prover.sets));
  if (unit->program.precondition) return tes_precondition_prove(&prover, unit);
  TES_TRY(tes_prover_check_sets(&prover));
  return tes_prover_check_variants(&prover, unit);
}

tes_status_t tes_proof_end(const tes_proof_t* proof, tes_status_t status,
                           tes_verification_t** out_verification) {
  if (status != TES_OK && status != TES_INCONCLUSIVE) return status;
  if (status == TES_INCONCLUSIVE) give_up(proof->diag, proof->first_message, proof->verification);
  *out_verification = proof->verification;
  return TES_OK;
}

tes_arrays_t tes_proof_counterexample(const tes_proof_t* proof) {
  const tes_verify_arrays_t* inputs = tes_verify_progress(proof->verification).inputs;
  return inputs ? inputs->arrays : (tes_arrays_t){0};
}

tes_status_t tes_unit_trace(const tes_unit_t* unit, const tes_proof_options_t* options,
                            tes_arrays_t inputs, tes_trace_t** out_trace) {
  tes_proof_options_t completed = complete_options(unit->source, *options);
  tes_prover_t prover;
  TES_TRY(start(unit, &completed, NULL, &prover));
  for (size_t i = 0; i < prover.analysis.refusals.count; i++) {
    const tes_refusal_t* refusal = &prover.analysis.refusals.items[i];
    tes_diag_printf(unit->diag, TES_SEVERITY_ERROR, refusal->loc, "%s", refusal->text);
  }
  if (prover.analysis.refusals.count) return TES_INCONCLUSIVE;
  if (tes_steps_have_ptx(&unit->program.steps)) {
    return tes_error(
        unit->diag, TES_IN_FILE(unit->source->path),
        "a launch of PTX has a trace for each cluster, so there is no one model of it");
  }
  tes_input_set_t set = {0};
  TES_TRY(tes_inputs_complete(unit, inputs, &set.arrays));
  prover.set = &set;
  return record_trace(&prover, &unit->diag->arena, false, out_trace);
}

tes_status_t tes_unit_promela(const tes_unit_t* unit, const tes_proof_options_t* options,
                              tes_arrays_t inputs, const char** out_model) {
  tes_trace_t* trace = NULL;
  TES_TRY(tes_unit_trace(unit, options, inputs, &trace));
  tes_proof_options_t completed = complete_options(unit->source, *options);
  return tes_verify_promela(unit->diag, &completed.verifier, trace, out_model);
}
