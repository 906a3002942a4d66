#include "src/driver/prove.h"

#include <string.h>

#include "src/driver/execution/execution.h"
#include "src/driver/identity.h"
#include "src/driver/proof/input_sets.h"
#include "src/driver/proof/orders.h"
#include "src/driver/tools.h"

typedef struct {
  tes_verify_options_t options;
  tes_unit_t unit;
  tes_analysis_t analysis;
  tes_worker_t worker;
  tes_array_t* inputs;      // of the set at hand
  const char* variant;      // the order or the split at hand, unless it is the first
  tes_status_t second_run;  // how following the poison ended
} prover_t;

static void configure(prover_t* prover, tes_diag_t* diag, const tes_source_t* source,
                      const tes_proof_options_t* options) {
  *prover = (prover_t){.options = options->verifier, .worker = {.diag = diag}};
  prover->options.name = source->name;
  prover->options.target = source->chip->name;
  prover->options.launches = TES_MAX(prover->options.launches, 1);
  if (!prover->options.max_memory) prover->options.max_memory = TES_DEFAULT_MAX_MEMORY;
  prover->options.spin = tes_tool_find(diag->arena, TES_TOOL_SPIN);
  prover->options.cc = tes_tool_find(diag->arena, TES_TOOL_CC);
}

static tes_status_t load(prover_t* prover, tes_diag_t* diag, const tes_source_t* source) {
  TES_TRY(tes_unit_load(diag, source, TES_LOAD_TO_VERIFY, &prover->unit));
  prover->worker.devices = tes_mesh_devices(&prover->unit.program.mesh);
  return tes_analysis_create(&prover->unit, &prover->analysis);
}

static void release(prover_t* prover) {
  tes_worker_stop(&prover->worker);
  tes_unit_destroy(&prover->unit);
}

static tes_status_t record_trace(prover_t* prover, tes_machine_mode_t mode, tes_trace_t* trace,
                                 bool* out_saw_poison) {
  tes_execution_t execution = {
      .analysis = &prover->analysis,
      .worker = &prover->worker,
      .options = {.mode = mode,
                  .trace = trace,
                  .max_steps = prover->options.max_steps,
                  .max_memory_bytes = prover->options.max_memory},
      .inputs = prover->inputs,
  };
  // A GPU's launch starts when the one before is over, and keeps nothing of it: one stands for all.
  int launches =
      prover->unit.source->chip->family == TES_FAMILY_HOPPER ? 1 : prover->options.launches;
  tes_status_t status = tes_execution_run(&execution, launches);
  if (out_saw_poison) *out_saw_poison = tes_machine_saw_poison(execution.machine);
  tes_execution_destroy(&execution);
  return status == TES_FINDING ? TES_OK : status;  // the table shows it
}

static bool trace_poison(void* context, tes_trace_t* out_trace) {
  prover_t* prover = context;
  prover->second_run = record_trace(prover, TES_MACHINE_FOLLOW_POISON, out_trace, NULL);
  return prover->second_run == TES_OK;
}

static tes_status_t fill_table(prover_t* prover, tes_words_t input_paths, tes_arena_t* arena,
                               tes_trace_t** out_trace) {
  TES_TRY(tes_unit_read_inputs(&prover->unit, input_paths, &prover->inputs));
  bool saw_poison = false;
  *out_trace = tes_trace_create(arena);
  TES_TRY(record_trace(prover, TES_MACHINE_TRACE, *out_trace, &saw_poison));
  if (!saw_poison) return TES_OK;
  *out_trace = tes_trace_create(arena);
  return record_trace(prover, TES_MACHINE_FOLLOW_POISON, *out_trace, NULL);
}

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

static tes_status_t check_input_set(prover_t* prover, tes_words_t paths, const char* name,
                                    tes_verification_t* verification) {
  tes_arena_t* arena = tes_arena_create();
  tes_trace_t* trace = NULL;
  tes_status_t status = fill_table(prover, paths, arena, &trace);
  if (status == TES_OK) {
    prover->second_run = TES_OK;
    tes_verify_input_t input = {name, trace, trace_poison, prover, prover->variant};
    status = tes_verify_check(verification, &input);
  }
  tes_arena_destroy(arena);
  return status == TES_OK ? prover->second_run : status;
}

// Each way to go through the host conditions that had to be guessed has a table of its own.
static tes_status_t check_courses(prover_t* prover, tes_words_t paths, const char* name,
                                  tes_verification_t* verification) {
  const char* variant = prover->variant;
  tes_course_restart(prover->analysis.course);
  tes_status_t status = check_input_set(prover, paths, name, verification);
  while (status == TES_OK && !tes_verify_has_findings(verification) &&
         tes_course_advance(prover->analysis.course)) {
    prover->variant = variant ? variant : "found on one of the courses that the host could take";
    status = check_input_set(prover, paths, name, verification);
  }
  prover->variant = variant;
  return status;
}

static tes_status_t check_input_sets(prover_t* prover, const tes_proof_options_t* options,
                                     tes_verification_t* verification) {
  tes_diag_t* diag = prover->unit.diag;
  for (size_t i = 0; i < options->input_sets.count; i++) {
    tes_words_t paths = options->input_sets.items[i];
    const char* name = tes_input_set_name(diag->arena, options, i);
    size_t first = diag->messages.count;
    tes_status_t status = check_courses(prover, paths, name, verification);
    if (status == TES_INVALID) return status;
    if (status != TES_OK) give_up(diag, first, verification);
  }
  return TES_OK;
}

static void note_unpinned(const prover_t* prover, const tes_ties_t* ties,
                          tes_verification_t* verification) {
  for (size_t i = 0; i < prover->analysis.steps.count; i++) {
    const tes_step_t* step = prover->analysis.steps.items[i];
    for (int k = 0; step->kernel && k < tes_kernel_buffer_count(step->kernel); k++) {
      const tes_argument_t* argument = &step->kernel->arguments[k];
      if (!tes_ties_may_move(ties, step, k)) continue;
      tes_verify_assume(verification, step->loc,
                        tes_format(prover->unit.diag->arena,
                                   "while a DMA uses %s between kernels, XLA leaves it where it "
                                   "is. Only a memory space constraint promises that",
                                   argument->name));
    }
  }
}

static tes_status_t check_order(prover_t* prover, const tes_order_t* order,
                                const tes_proof_options_t* options,
                                tes_verification_t* verification) {
  tes_steps_t as_written = *order->place;
  tes_analysis_t analysis = prover->analysis;
  *order->place = order->steps;
  prover->variant = order->text;
  tes_status_t status = tes_analysis_create(&prover->unit, &prover->analysis);
  if (status == TES_OK) status = check_input_sets(prover, options, verification);
  *order->place = as_written;
  prover->analysis = analysis;
  return status;
}

// Only a Pallas program leaves its order, and the places of its buffers, to XLA.
static tes_status_t check_other_orders(prover_t* prover, const tes_proof_options_t* options,
                                       tes_verification_t* verification) {
  tes_unit_t* unit = &prover->unit;
  if (!unit->pallas.jax_version) return TES_OK;
  bool repeats = prover->options.launches > 1;
  const tes_ties_t* ties = tes_ties_find(unit->ir->arena, &prover->analysis, repeats);
  note_unpinned(prover, ties, verification);
  tes_orders_t orders = tes_orders_find(unit->ir, ties, &unit->program, repeats);
  if (!orders.has_freedom || tes_verify_has_findings(verification)) return TES_OK;
  if (unit->pallas.lacks_barriers) {
    tes_verify_give_up(verification, orders.loc,
                       "the order of this step matters, and the exported program does not say what "
                       "its optimization barriers order; export it again");
    return TES_OK;
  }
  for (size_t i = 0; i < orders.list.count && !tes_verify_has_findings(verification); i++) {
    if (i < TES_MAX_ORDERS) {
      TES_TRY(check_order(prover, &orders.list.items[i], options, verification));
      continue;
    }
    tes_verify_give_up(verification, orders.loc,
                       tes_format(unit->diag->arena,
                                  "XLA may run this and other steps that interact in more than %d "
                                  "orders; order them by dataflow",
                                  TES_MAX_ORDERS));
  }
  tes_verify_remark(verification, orders.loc,
                    tes_format(unit->diag->arena,
                               "dataflow does not fix when this runs, so the proof covers %zu "
                               "orders: that of the text, and the extremes",
                               orders.list.count + 1));
  return TES_OK;
}

static const char* describe_splits(tes_arena_t* arena, const tes_program_t* program) {
  tes_text_t text = {.arena = arena};
  for (size_t i = 0; i < program->kernels.count; i++) {
    const tes_kernel_t* kernel = program->kernels.items[i];
    if (kernel->split_count < 2) continue;
    const char* split = tes_format(arena, " %s of %s,", kernel->split_text, kernel->name);
    if (!strstr(tes_text_string(&text), split)) tes_text_puts(&text, split);
  }
  return tes_format(arena, "found when the cores split%s which is declared parallel", text.data);
}

// How the cores share an imported grid is the TPU compiler's choice, and may change.
static tes_status_t check_other_splits(prover_t* prover, const tes_proof_options_t* options,
                                       tes_verification_t* verification) {
  int count = 0;
  for (size_t i = 0; i < prover->unit.program.kernels.count; i++) {
    count = TES_MAX(count, prover->unit.program.kernels.items[i]->split_count);
  }
  for (int choice = 1; choice < count && !tes_verify_has_findings(verification); choice++) {
    tes_unit_t previous = prover->unit;
    tes_status_t status = tes_unit_reload(&previous, choice, &prover->unit);
    tes_unit_destroy(&previous);
    TES_TRY(status);
    TES_TRY(tes_analysis_create(&prover->unit, &prover->analysis));
    prover->variant = describe_splits(prover->unit.diag->arena, &prover->unit.program);
    TES_TRY(check_input_sets(prover, options, verification));
  }
  return TES_OK;
}

static tes_status_t check_all(prover_t* prover, const tes_proof_options_t* options,
                              tes_verification_t* verification) {
  const tes_program_t* program = &prover->unit.program;
  for (size_t i = 0; i < program->params.count; i++) {
    tes_verify_param(verification, program->params.items[i].name, program->params.items[i].value);
  }
  for (size_t i = 0; i < program->steps.count; i++) {
    if (!program->steps.items[i].alone) continue;
    tes_verify_remark(verification, program->steps.items[i].loc,
                      "this launch is under host control flow, and is verified alone");
  }
  for (size_t i = 0; i < program->kernels.count; i++) {
    tes_kernel_t* kernel = program->kernels.items[i];
    const char* excess = tes_unit_vmem_warning(&prover->unit, kernel);
    if (excess) tes_verify_warn(verification, TES_WARNING_VMEM_LIMIT, kernel->loc, excess);
  }
  if (options->hashes_code) tes_unit_bind_proof(&prover->unit, verification);
  tes_proof_options_t completed =
      tes_input_sets_complete(&prover->analysis, *options, verification);
  TES_TRY(check_input_sets(prover, &completed, verification));
  TES_TRY(check_other_orders(prover, &completed, verification));
  return check_other_splits(prover, &completed, verification);
}

tes_status_t tes_source_verify(tes_diag_t* diag, const tes_source_t* source,
                               const tes_proof_options_t* options,
                               tes_verification_t** out_verification) {
  prover_t prover;
  configure(&prover, diag, source, options);
  TES_TRY(tes_tool_require(diag, TES_TOOL_PAN, &prover.options.pan));
  TES_TRY(tes_verify_begin(diag, &prover.options, out_verification));
  size_t first = diag->messages.count;
  tes_status_t status = load(&prover, diag, source);
  if (status == TES_OK) {
    tes_verify_note_sources(*out_verification);
    status = check_all(&prover, options, *out_verification);
  }
  if (status == TES_INCONCLUSIVE) give_up(diag, first, *out_verification);
  release(&prover);
  return status == TES_INCONCLUSIVE ? TES_OK : status;
}

tes_status_t tes_source_trace(tes_diag_t* diag, const tes_source_t* source,
                              const tes_proof_options_t* options, tes_table_visitor_t visit,
                              void* context) {
  prover_t prover;
  configure(&prover, diag, source, options);
  tes_trace_t* trace = NULL;
  tes_status_t status = load(&prover, diag, source);
  if (status == TES_OK) {
    status = fill_table(&prover, options->input_sets.items[0], diag->arena, &trace);
  }
  if (status == TES_OK) status = visit(diag, &prover.options, trace, context);
  release(&prover);
  return status;
}

static tes_status_t export_model(tes_diag_t* diag, const tes_verify_options_t* options,
                                 const tes_trace_t* trace, void* out_model) {
  return tes_verify_promela(diag, options, trace, (const char**)out_model);
}

tes_status_t tes_source_promela(tes_diag_t* diag, const tes_source_t* source,
                                const tes_proof_options_t* options, const char** out_model) {
  return tes_source_trace(diag, source, options, export_model, (void*)out_model);
}
