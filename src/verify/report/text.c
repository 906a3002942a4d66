// The report for a terminal, and the sentences that the other reports share with it.

#include <inttypes.h>

#include "src/base/file.h"
#include "src/verify/report/report.h"

enum { MAX_NAMED_INPUTS = 8, MAX_ELEMENTS_SHOWN = 128 };

static const char* counted(tes_arena_t* arena, int64_t count, const char* one, const char* many) {
  return tes_format(arena, "%" PRId64 " %s", count, count == 1 ? one : many);
}

// The first few names, with commas between them.
static const char* list_names(tes_arena_t* arena, const char* const* names, size_t count) {
  tes_text_t text = {.arena = arena};
  for (size_t i = 0; i < TES_MIN(count, MAX_NAMED_INPUTS); i++) {
    tes_text_printf(&text, "%s%s", i ? ", " : "", names[i]);
  }
  if (count > MAX_NAMED_INPUTS) tes_text_printf(&text, " and %zu more", count - MAX_NAMED_INPUTS);
  return tes_text_string(&text);
}

static const char* describe_inputs(const tes_verification_t* verification) {
  if (!verification->depends_on_inputs) return "all inputs";
  if (verification->solver_work.solver) return "all valid inputs";
  if (verification->precondition.text && verification->findings.count) return "a valid input";
  if (verification->samples) {
    return tes_format(verification->arena,
                      "the given inputs and %" PRId64 " drawn from the precondition only",
                      verification->samples);
  }
  if (verification->input_count == 1) return "the given inputs only";
  return tes_format(verification->arena, "the %d given input sets only", verification->input_count);
}

// Gives the end of what it wrote.
static const char* write_elements(tes_text_t* out, const tes_shape_t* shape, int dim,
                                  const char* elements) {
  if (dim == shape->rank) {
    tes_text_printf(out, "%.0f", tes_element_load(shape->dtype, elements));
    return elements + tes_dtype_bytes(shape->dtype);
  }
  tes_text_puts(out, "[");
  for (int64_t i = 0; i < shape->dims[dim]; i++) {
    if (i) tes_text_puts(out, ", ");
    elements = write_elements(out, shape, dim + 1, elements);
  }
  tes_text_puts(out, "]");
  return elements;
}

const char* tes_verification_array_text(tes_arena_t* arena, const tes_array_t* array) {
  int64_t count = tes_shape_elements(&array->shape);
  if (count == 0 || count > MAX_ELEMENTS_SHOWN) return NULL;
  tes_text_t text = {.arena = arena};
  write_elements(&text, &array->shape, 0, array->data);
  return text.data;
}

const char* tes_verify_describe_arrays(tes_arena_t* arena, const tes_verify_arrays_t* arrays) {
  tes_text_t text = {.arena = arena};
  for (size_t i = 0; i < arrays->arrays.count; i++) {
    if (!arrays->names[i]) continue;
    const tes_array_t* array = &arrays->arrays.items[i];
    const char* elements = tes_verification_array_text(arena, array);
    tes_text_printf(&text, "%s%s%s%s", text.size ? ", " : "", arrays->names[i],
                    elements ? " = " : ": ",
                    elements ? elements : tes_shape_format(arena, &array->shape));
  }
  return tes_text_string(&text);
}

const char* tes_verification_summary(const tes_verification_t* verification) {
  tes_arena_t* arena = verification->arena;
  const tes_verify_options_t* options = &verification->options;
  tes_text_t text = {.arena = arena};
  tes_text_printf(&text, "%s: %s", options->name, tes_verdict_name(verification->verdict));
  if (options->target) tes_text_printf(&text, " on %s", options->target);
  if (!verification->input_count) return text.data;
  if (verification->verdict != TES_VERDICT_INCONCLUSIVE) {
    tes_text_printf(&text, ", for %s", describe_inputs(verification));
    size_t taken = verification->inputs_taken.count;
    if (taken) {
      tes_text_printf(&text, " (%s)", list_names(arena, verification->inputs_taken.items, taken));
    }
  }
  tes_text_printf(&text, "; %s, %s, %s", counted(arena, verification->devices, "device", "devices"),
                  counted(arena, options->launches, "launch", "launches"),
                  options->dma_order == TES_DMA_ORDER_ROUTE ? "DMAs in order on each route"
                                                            : "DMAs in any order");
  if (!verification->ran_reduced && !verification->ran_full) return text.data;
  tes_text_printf(&text, " (%s, %s engine)",
                  counted(arena, verification->events, "event", "events"),
                  verification->ran_full ? "full" : "reduced");
  return text.data;
}

static const char* list_inputs(const tes_verification_t* verification) {
  tes_arena_t* arena = verification->arena;
  return tes_format(
      arena, "input sets: %s",
      list_names(arena, verification->input_names.items, verification->input_names.count));
}

static tes_remark_t describe_branch(tes_arena_t* arena, tes_remark_t branch) {
  branch.text = tes_format(arena, "no input set reached this branch ('%s')%s", branch.text,
                           branch.is_partly_reached ? " in some of its unrolled copies" : "");
  return branch;
}

// A run that a finding cut short has missed branches for that reason alone.
static bool has_run_to_the_end(const tes_verification_t* verification) {
  return verification->findings.count == 0 || verification->has_failed_strictly;
}

tes_remarks_t tes_verification_warnings(const tes_verification_t* verification) {
  tes_arena_t* arena = verification->arena;
  tes_remarks_t warnings = {0};
  for (size_t i = 0; i < verification->branches.count && has_run_to_the_end(verification); i++) {
    tes_remark_t branch = verification->branches.items[i];
    if (branch.is_warning) TES_PUSH(arena, &warnings, describe_branch(arena, branch));
  }
  for (size_t i = 0; i < verification->remarks.count; i++) {
    tes_remark_t remark = verification->remarks.items[i];
    if (remark.is_warning) TES_PUSH(arena, &warnings, remark);
  }
  return warnings;
}

// Leaves out a warning that has become a finding.
static void add_note(const tes_verification_t* verification, tes_remarks_t* notes,
                     tes_remark_t note) {
  if (note.is_warning && verification->has_failed_strictly) return;
  TES_PUSH(verification->arena, notes, note);
}

// One line for all of `branches`. It points to the first that is a warning, or else to the first.
static tes_remark_t sum_up_branches(const tes_verification_t* verification,
                                    tes_remarks_t branches) {
  const tes_remark_t* first = &branches.items[0];
  for (size_t i = 1; i < branches.count && !first->is_warning; i++) {
    if (branches.items[i].is_warning) first = &branches.items[i];
  }
  tes_text_t text = {.arena = verification->arena};
  tes_text_printf(&text, "no input set reached %s",
                  counted(text.arena, (int64_t)branches.count, "branch", "branches"));
  if (first->loc.file) {
    tes_text_printf(&text, ", %s %s:%d", branches.count > 1 ? "such as that at" : "at",
                    tes_path_tail(first->loc.file, verification->diag->source_names),
                    first->loc.line);
  }
  tes_text_printf(&text, "; --show-unreached lists %s", branches.count > 1 ? "them" : "it");
  return (tes_remark_t){
      .text = text.data, .is_warning = first->is_warning, .warning = first->warning};
}

static void add_branches(const tes_verification_t* verification, tes_remarks_t* notes) {
  tes_remarks_t unlisted = {0};
  tes_remarks_t* list = verification->options.shows_unreached ? notes : &unlisted;
  for (size_t i = 0; i < verification->branches.count; i++) {
    add_note(verification, list,
             describe_branch(verification->arena, verification->branches.items[i]));
  }
  if (unlisted.count) TES_PUSH(verification->arena, notes, sum_up_branches(verification, unlisted));
}

static const char* describe_effort(tes_arena_t* arena, tes_effort_t effort) {
  tes_text_t text = {.arena = arena};
  tes_text_printf(
      &text, "SPIN ran the model, and searched %" PRId64 " of its %s", effort.swept,
      counted(arena, effort.swept + effort.forced + effort.repeated, "ordering", "orderings"));
  if (effort.forced) tes_text_printf(&text, "; forced matches show %" PRId64, effort.forced);
  if (effort.repeated) {
    tes_text_printf(&text, "; %" PRId64 " are in blocks that repeat others", effort.repeated);
  }
  return text.data;
}

tes_remarks_t tes_verification_coverage(const tes_verification_t* verification) {
  tes_arena_t* arena = verification->arena;
  tes_remarks_t notes = {0};
  const tes_solver_work_t* work = &verification->solver_work;
  if (work->solver) {
    const char* text = tes_format(
        arena,
        "proved for every input that meets this, by %s to %s; SPIN searched the given inputs",
        counted(arena, work->questions, "question", "questions"), work->solver);
    TES_PUSH(arena, &notes, (tes_remark_t){.loc = verification->precondition.loc, .text = text});
  } else if (verification->depends_on_inputs && !verification->precondition.text) {
    const char* text =
        tes_format(arena, "%s here, so the verdict covers only the inputs that were given",
                   verification->dependence_text);
    TES_PUSH(arena, &notes, (tes_remark_t){.loc = verification->dependence, .text = text});
    if (verification->input_names.count) {
      TES_PUSH(arena, &notes, (tes_remark_t){.text = list_inputs(verification)});
    }
  }
  if (has_run_to_the_end(verification)) add_branches(verification, &notes);
  for (size_t i = 0; i < verification->assumptions.count; i++) {
    tes_remark_t assumption = verification->assumptions.items[i];
    assumption.text = tes_format(arena, "the verdict relies on this: %s", assumption.text);
    TES_PUSH(arena, &notes, assumption);
  }
  for (size_t i = 0; i < verification->waivers.count; i++) {
    const tes_waiver_t* waiver = &verification->waivers.items[i];
    const char* text =
        tes_format(arena, "waived %s: %s", tes_verdict_name(waiver->kind), waiver->reason);
    if (waiver->is_used) TES_PUSH(arena, &notes, (tes_remark_t){.loc = waiver->loc, .text = text});
  }
  for (size_t i = 0; i < verification->equal_writes.count; i++) {
    TES_PUSH(arena, &notes, verification->equal_writes.items[i]);
  }
  for (size_t i = 0; i < verification->remarks.count; i++) {
    add_note(verification, &notes, verification->remarks.items[i]);
  }
  tes_effort_t effort = verification->effort;
  if ((effort.swept || effort.forced) && !verification->ran_full && !verification->findings.count) {
    TES_PUSH(arena, &notes, (tes_remark_t){.text = describe_effort(arena, effort)});
  }
  return notes;
}

static void write_schedule(const tes_verification_t* verification, const tes_finding_t* finding,
                           tes_text_t* out) {
  if (finding->schedule.count < 3) return;
  tes_text_printf(out, "note: the schedule, in %zu events", finding->schedule.count);
  if (verification->options.html_path) {
    tes_text_printf(out, ", is drawn in %s", verification->options.html_path);
  }
  tes_text_puts(out, ":\n");
  for (size_t i = 0; i < finding->schedule.count; i++) {
    const tes_moment_t* moment = &finding->schedule.items[i];
    tes_text_printf(out, "    %c %s %s", moment->is_culprit ? '>' : ' ', moment->lane,
                    moment->action);
    if (moment->loc.file) {
      const char* step = moment->step.text;
      tes_text_printf(out, "  (%s:%d%s%s)",
                      tes_path_tail(moment->loc.file, verification->diag->source_names),
                      moment->loc.line, step ? ", " : "", step ? step : "");
    }
    tes_text_puts(out, "\n");
  }
}

static void write_finding(const tes_verification_t* verification, const tes_finding_t* finding,
                          tes_text_t* out) {
  for (size_t i = 0; i < finding->places.count; i++) {
    const tes_place_t* place = &finding->places.items[i];
    tes_message_t message = {i ? TES_SEVERITY_NOTE : TES_SEVERITY_ERROR, place->loc, place->text,
                             place->label};
    if (i == 0 && finding->kind == TES_VERDICT_INCONCLUSIVE) {
      message.text = tes_format(out->arena, "inconclusive: %s", place->text);
    }
    tes_diag_render_message(verification->diag, &message, out);
  }
  for (size_t i = 0; i < finding->notes.count; i++) {
    tes_text_printf(out, "note: %s\n", finding->notes.items[i]);
  }
  if (finding->input) tes_text_printf(out, "note: found with the input set %s\n", finding->input);
  const char* values =
      finding->arrays ? tes_verify_describe_arrays(out->arena, finding->arrays) : "";
  if (*values) tes_text_printf(out, "note: for the valid input %s\n", values);
  write_schedule(verification, finding, out);
  tes_text_puts(out, "\n");
}

const char* tes_verify_text(const tes_verification_t* verification) {
  tes_text_t out = {.arena = verification->arena};
  for (size_t i = 0; i < verification->findings.count; i++) {
    write_finding(verification, &verification->findings.items[i], &out);
  }
  if (verification->has_more_findings) {
    tes_text_printf(&out, "note: there are more findings than these %d\n", TES_MAX_FINDINGS);
  }
  tes_remarks_t notes = tes_verification_coverage(verification);
  for (size_t i = 0; i < notes.count; i++) {
    tes_message_t message = tes_remark_message(&notes.items[i]);
    tes_diag_render_message(verification->diag, &message, &out);
  }
  tes_text_printf(&out, "%s\n", tes_verification_summary(verification));
  return out.data;
}
