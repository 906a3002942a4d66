// The loop over a list of passes, and the text that shows a job between two of them.

#include "src/ir/passes.h"

#include "src/ir/ops.h"
#include "src/ir/validate.h"

// A kernel that was read from Mosaic may have ops in forms that the table lacks. That is no fault
// of a pass, and the machine will name them. Such a kernel is held to MLIR's verifier alone.
static bool has_foreign_forms(const tes_job_t* job) {
  if (!job->ir->has_parsed) return false;
  size_t messages = job->ir->diag->messages.count;
  bool fits = tes_ir_validate(job->ir, job->module) == TES_OK;
  tes_diag_rewind(job->ir->diag, messages);
  return !fits;
}

static tes_status_t validate_after(const tes_pass_t* pass, tes_job_t* job, bool is_foreign) {
  tes_status_t status = is_foreign ? tes_ir_verify(job->ir, mlirModuleGetOperation(job->module))
                                   : tes_ir_validate(job->ir, job->module);
  if (status == TES_OK) return TES_OK;
  job->is_broken = true;
  return tes_error(job->ir->diag, job->kernel->loc,
                   "the IR of %s is invalid after the pass %s; this is a fault in Tessera",
                   job->kernel->name, pass->name);
}

tes_status_t tes_passes_run(tes_passes_t passes, tes_job_t* job) {
  const tes_watch_t* watch = job->ir->watch;
  job->module = job->kernel->module;
  bool validates = watch && watch->validates;
  bool is_foreign = validates && has_foreign_forms(job);
  for (size_t i = 0; i < passes.count; i++) {
    const tes_pass_t* pass = &passes.items[i];
    tes_status_t status = pass->run ? pass->run(job) : TES_OK;
    if (status == TES_OK && validates) status = validate_after(pass, job, is_foreign);
    if (watch && watch->see && !watch->is_muted) {
      watch->see(watch->context, &(tes_snapshot_t){job, pass, status != TES_OK});
    }
    TES_TRY(status);
  }
  return TES_OK;
}

tes_passes_t tes_passes_join(tes_arena_t* arena, tes_passes_t first, tes_passes_t second) {
  tes_pass_t* items = TES_NEW_ARRAY(arena, tes_pass_t, first.count + second.count);
  for (size_t i = 0; i < first.count; i++) items[i] = first.items[i];
  for (size_t i = 0; i < second.count; i++) items[first.count + i] = second.items[i];
  return (tes_passes_t){items, first.count + second.count};
}

tes_status_t tes_pass_simplify(tes_job_t* job) { return tes_ir_simplify(job->ir, job->module); }

// One line, such as "// inputs: x (read in flight), n".
static void print_arguments(tes_text_t* text, const tes_kernel_t* kernel, const char* title,
                            int first, int count) {
  if (count == 0) return;
  tes_text_printf(text, "// %s:", title);
  for (int i = first; i < first + count; i++) {
    const tes_argument_t* argument = &kernel->arguments[i];
    tes_text_printf(text, "%s %s", i > first ? "," : "", argument->name);
    if (argument->alias >= 0) {
      tes_text_printf(text, " (aliases %s)", kernel->arguments[argument->alias].name);
    }
    if (argument->is_read_in_flight) tes_text_puts(text, " (read in flight)");
    if (argument->is_written_in_flight) tes_text_puts(text, " (written in flight)");
  }
  tes_text_puts(text, "\n");
}

const char* tes_job_print(const tes_job_t* job) {
  const tes_kernel_t* kernel = job->kernel;
  tes_text_t text = {.arena = job->ir->arena};
  print_arguments(&text, kernel, "inputs", 0, kernel->input_count);
  print_arguments(&text, kernel, "outputs", kernel->input_count, kernel->output_count);
  print_arguments(&text, kernel, "scratch", tes_kernel_buffer_count(kernel), kernel->scratch_count);
  if (kernel->cores > 1) tes_text_printf(&text, "// cores: %d\n", kernel->cores);
  if (kernel->split_text) tes_text_printf(&text, "// the cores split %s\n", kernel->split_text);
  if (tes_kernel_has_device_barrier(kernel)) {
    tes_text_puts(&text, "// starts with a barrier over all devices\n");
  }
  tes_text_puts(&text, tes_ir_print(job->ir, mlirModuleGetOperation(job->module), 0));
  return tes_text_string(&text);
}
