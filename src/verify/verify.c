// The life of a verification: it gathers the findings and the coverage of every input set.

#include <string.h>

#include "src/base/file.h"
#include "src/verify/engines/promela.h"
#include "src/verify/explain/explain.h"
#include "src/verify/report/report.h"

enum { MAX_WAIVER_FILE_SIZE = 1 << 20, UNMETERED_BYTES = 64 << 20 };

static const struct {
  const char* name;
  int gravity;  // a fault that can cause others comes before them
} verdicts[TES_VERDICT_COUNT] = {
    [TES_VERDICT_OK] = {"ok", 0},         [TES_VERDICT_INCONCLUSIVE] = {"inconclusive", 1},
    [TES_VERDICT_UNINIT] = {"uninit", 2}, [TES_VERDICT_LEFTOVER] = {"leftover", 3},
    [TES_VERDICT_RACE] = {"race", 4},     [TES_VERDICT_DEADLOCK] = {"deadlock", 5},
    [TES_VERDICT_BOUNDS] = {"bounds", 6},
};

const char* tes_verdict_name(tes_verdict_t verdict) { return verdicts[verdict].name; }

bool tes_engine_from_name(const char* name, tes_engine_t* out_engine) {
  static const char* const names[] = {"auto", "reduced", "full"};
  for (size_t i = 0; i < TES_COUNT(names); i++) {
    if (!tes_streq(name, names[i])) continue;
    *out_engine = (tes_engine_t)i;
    return true;
  }
  return false;
}

bool tes_dma_order_from_name(const char* name, tes_dma_order_t* out_order) {
  bool is_route = tes_streq(name, "route");
  if (!is_route && !tes_streq(name, "any")) return false;
  *out_order = is_route ? TES_DMA_ORDER_ROUTE : TES_DMA_ORDER_ANY;
  return true;
}

static tes_verify_options_t with_defaults(tes_verify_options_t options) {
  if (!options.name) options.name = "the program";
  if (options.launches <= 0) options.launches = 1;
  if (options.max_steps <= 0) options.max_steps = TES_DEFAULT_MAX_STEPS;
  if (options.max_memory <= 0) options.max_memory = TES_DEFAULT_MAX_MEMORY;
  return options;
}

// The program's own code and IR are not metered, so room is left for them.
static tes_meter_t create_meter(int64_t budget) {
  return (tes_meter_t){.limit = budget, .used = TES_MIN(UNMETERED_BYTES, budget / 2)};
}

tes_status_t tes_verify_begin(tes_diag_t* diag, const tes_verify_options_t* options,
                              tes_verification_t** out_verification) {
  tes_verification_t* verification = TES_NEW(diag->arena, tes_verification_t);
  verification->diag = diag;
  verification->arena = diag->arena;
  verification->options = with_defaults(*options);
  verification->meter = create_meter(verification->options.max_memory);
  verification->verdict = TES_VERDICT_INCONCLUSIVE;
  *out_verification = verification;
  if (!options->waivers_path) return TES_OK;
  tes_bytes_t file;
  TES_TRY(tes_file_read(diag, options->waivers_path, MAX_WAIVER_FILE_SIZE, &file));
  if (strlen(file.data) != file.size) {
    return tes_error(diag, TES_IN_FILE(options->waivers_path), "a waiver file must be UTF-8 text");
  }
  return tes_waivers_parse(diag, options->waivers_path, file.data, &verification->waivers);
}

void tes_verify_note_sources(tes_verification_t* verification) {
  tes_waivers_find_sources(verification->diag, &verification->waivers);
}

void tes_verify_other_name(tes_verification_t* verification, const char* name,
                           const char* other_name) {
  tes_waivers_add_other_name(verification->arena, &verification->waivers, name, other_name);
}

static bool is_same_line(const tes_loc_t* a, const tes_loc_t* b) {
  for (; a && b; a = a->caller, b = b->caller) {
    if (a->line != b->line || !tes_streq(a->file ? a->file : "", b->file ? b->file : "")) {
      return false;
    }
  }
  return a == b;
}

// The two sides of a race may come in either order.
static bool is_same_finding(const tes_finding_t* a, const tes_finding_t* b) {
  if (a->kind != b->kind) return false;
  if (!tes_streq(a->buffer ? a->buffer : "", b->buffer ? b->buffer : "")) return false;
  const tes_place_t* left = a->places.items;
  const tes_place_t* right = b->places.items;
  if (a->kind == TES_VERDICT_INCONCLUSIVE && !tes_streq(left->text, right->text)) return false;
  if (a->kind != TES_VERDICT_RACE || a->places.count < 2 || b->places.count < 2) {
    return is_same_line(&left[0].loc, &right[0].loc);
  }
  return (is_same_line(&left[0].loc, &right[0].loc) && is_same_line(&left[1].loc, &right[1].loc)) ||
         (is_same_line(&left[0].loc, &right[1].loc) && is_same_line(&left[1].loc, &right[0].loc));
}

static void note_input(tes_arena_t* arena, const tes_verify_input_t* input,
                       tes_finding_t* finding) {
  if (input && input->name) finding->input = tes_arena_strdup(arena, input->name);
  if (input) finding->arrays = input->arrays;
  if (input && input->variant) {
    TES_PUSH(arena, &finding->notes, tes_arena_strdup(arena, input->variant));
  }
}

static void add_omission(tes_verification_t* verification, const tes_verify_input_t* input,
                         tes_verify_omission_t omission, tes_finding_t finding) {
  tes_arena_t* arena = verification->arena;
  for (size_t i = 0; i < verification->omissions.count; i++) {
    const tes_finding_t* known = &verification->omissions.items[i];
    if (is_same_finding(known, &finding) &&
        tes_streq(known->kernel ? known->kernel : "", omission.kernel ? omission.kernel : "")) {
      return;
    }
  }
  if (omission.kernel) finding.kernel = tes_arena_strdup(arena, omission.kernel);
  if (omission.kernel && omission.is_one_of_several) {
    TES_PUSH(arena, &finding.notes,
             tes_format(arena, "so the kernel %s is not checked", omission.kernel));
  }
  note_input(arena, input, &finding);
  TES_PUSH(arena, &verification->omissions, finding);
}

void tes_verification_add(tes_verification_t* verification, const tes_verify_input_t* input,
                          tes_finding_t finding) {
  tes_findings_t* findings = &verification->findings;
  for (size_t i = 0; i < findings->count; i++) {
    if (!is_same_finding(&findings->items[i], &finding)) continue;
    // Writes that were equal in another trace make way for the same ones that are not.
    if (!findings->items[i].has_equal_writes || finding.has_equal_writes) return;
    findings->count--;
    memmove(&findings->items[i], &findings->items[i + 1], (findings->count - i) * sizeof finding);
    break;
  }
  note_input(verification->arena, input, &finding);
  TES_PUSH(verification->arena, findings, finding);
  size_t at = findings->count - 1;
  int gravity = verdicts[finding.kind].gravity;
  for (; at > 0 && verdicts[findings->items[at - 1].kind].gravity < gravity; at--) {
    findings->items[at] = findings->items[at - 1];
  }
  findings->items[at] = finding;
  if (findings->count <= TES_MAX_FINDINGS) return;
  findings->count = TES_MAX_FINDINGS;
  verification->has_more_findings = true;
}

tes_text_t tes_verification_key(tes_arena_t* arena, tes_loc_t loc, const char* text) {
  tes_text_t key = {.arena = arena};
  tes_text_puts(&key, text);
  for (const tes_loc_t* frame = &loc; frame; frame = frame->caller) {
    tes_text_printf(&key, " %s:%d:%d", frame->file ? frame->file : "", frame->line, frame->column);
  }
  return key;
}

// Finds or adds the remark with this text and call stack.
static tes_remark_t* intern_remark(tes_verification_t* verification, tes_remarks_t* remarks,
                                   tes_loc_t loc, const char* text) {
  tes_text_t key = tes_verification_key(verification->arena, loc, text);
  tes_text_printf(&key, " %p", (void*)remarks);
  tes_map_value_t* id =
      tes_map_insert(verification->arena, &verification->remark_ids, key.data, key.size);
  if (!id->integer) {
    TES_PUSH(verification->arena, remarks,
             (tes_remark_t){.loc = loc, .text = tes_arena_strdup(verification->arena, text)});
    id->integer = (int64_t)remarks->count;
  }
  return &remarks->items[id->integer - 1];
}

void tes_verify_assume(tes_verification_t* verification, tes_loc_t loc, const char* text) {
  intern_remark(verification, &verification->assumptions, loc, text);
}

static void narrow(tes_verification_t* verification, tes_loc_t loc, const char* text) {
  if (verification->depends_on_inputs) return;
  verification->depends_on_inputs = true;
  verification->dependence = loc;
  verification->dependence_text = text;
}

static void take_input(tes_verification_t* verification, const char* name) {
  for (size_t i = 0; i < verification->inputs_taken.count; i++) {
    if (tes_streq(verification->inputs_taken.items[i], name)) return;
  }
  TES_PUSH(verification->arena, &verification->inputs_taken,
           tes_arena_strdup(verification->arena, name));
}

void tes_verification_narrow(tes_verification_t* verification, const tes_trace_t* trace) {
  if (!trace->depends_on_inputs) return;
  for (size_t i = 0; i < trace->inputs_taken.count; i++) {
    take_input(verification, trace->inputs_taken.items[i]);
  }
  narrow(verification,
         tes_describe_site((tes_describer_t){verification->arena, trace}, trace->dependence_site),
         "control depends on input data");
}

void tes_verification_accept(tes_verification_t* verification, tes_loc_t loc, const char* text,
                             bool took_values) {
  intern_remark(verification, &verification->equal_writes, loc, text);
  if (took_values) {
    narrow(verification, loc, "it takes the inputs' values to show the writes equal");
  }
}

static void record_coverage(tes_verification_t* verification, const tes_verify_input_t* input) {
  const tes_trace_t* trace = input->trace;
  tes_describer_t words = {verification->arena, trace};
  bool is_new_set = !input->variant && !input->is_counted;
  verification->input_count += is_new_set && input->origin == TES_INPUT_GIVEN;
  verification->samples += is_new_set && input->origin == TES_INPUT_DRAWN;
  if (input->name && is_new_set) {
    TES_PUSH(words.arena, &verification->input_names, tes_arena_strdup(words.arena, input->name));
  }
  tes_verification_narrow(verification, trace);
  verification->events += (int64_t)trace->events.count + trace->dropped_events;
  tes_effort_add(&verification->effort, trace->dropped_effort);
  verification->lanes = TES_MAX(verification->lanes, (int)trace->lanes.count);
  for (size_t i = 0; i < trace->lanes.count; i++) {
    verification->devices = TES_MAX(verification->devices, trace->lanes.items[i].device + 1);
  }
  for (size_t i = 0; i < trace->assumptions.count; i++) {
    const tes_assumption_t* assumption = &trace->assumptions.items[i];
    tes_verify_assume(verification, tes_describe_site(words, assumption->site), assumption->name);
  }
  tes_verification_note_branches(verification, trace);
}

tes_status_t tes_verify_check(tes_verification_t* verification, const tes_verify_input_t* input) {
  const tes_trace_t* trace = input->trace;
  record_coverage(verification, input);
  bool is_abandoned = false;
  for (size_t i = 0; i < trace->faults.count; i++) {
    tes_finding_t finding =
        tes_explain_fault((tes_describer_t){verification->arena, trace}, &trace->faults.items[i]);
    is_abandoned |= finding.kind == TES_VERDICT_INCONCLUSIVE;
    if (finding.kind == TES_VERDICT_INCONCLUSIVE && input->omission) {
      add_omission(verification, input, *input->omission, finding);
    } else if (!tes_waivers_apply(&verification->waivers, &finding)) {
      tes_verification_add(verification, input, finding);
    }
  }
  // What the writer did not model may be just what makes the rest right.
  if (is_abandoned) return TES_OK;
  int64_t bytes = tes_arena_bytes(trace->arena);
  verification->meter.used += bytes;
  verification->is_checking = true;
  tes_status_t status = tes_verification_prove(verification, input);
  if (status == TES_OK && !verification->findings.count) {
    tes_verification_note_gaps(verification, trace);
  }
  verification->is_checking = false;
  verification->meter.used -= bytes;
  return status;
}

int64_t tes_verify_memory_used(const tes_verification_t* verification) {
  return verification->meter.used;
}

const char* tes_verification_lacks_memory(const tes_verification_t* verification,
                                          const tes_trace_t* trace) {
  return tes_format(verification->arena,
                    "the search of %zu events needs more than its budget of %s; raise --max-memory",
                    trace->events.count,
                    tes_format_bytes(verification->arena, verification->options.max_memory));
}

void tes_verify_param(tes_verification_t* verification, const char* name, const char* value) {
  tes_arena_t* arena = verification->arena;
  TES_PUSH(arena, &verification->params,
           (tes_param_t){tes_arena_strdup(arena, name), tes_arena_strdup(arena, value)});
}

void tes_verify_code(tes_verification_t* verification, const char* sha256) {
  verification->is_hashed = true;
  verification->code_hash = sha256;
}

void tes_verify_source(tes_verification_t* verification, const char* name, const char* sha256) {
  tes_arena_t* arena = verification->arena;
  TES_PUSH(arena, &verification->source_hashes,
           (tes_param_t){tes_arena_strdup(arena, name), tes_arena_strdup(arena, sha256)});
}

void tes_verify_warn(tes_verification_t* verification, tes_warning_kind_t kind, tes_loc_t loc,
                     const char* text) {
  tes_remark_t* remark = intern_remark(verification, &verification->remarks, loc, text);
  remark->is_warning = true;
  remark->warning = kind;
}

void tes_verify_remark(tes_verification_t* verification, tes_loc_t loc, const char* text) {
  intern_remark(verification, &verification->remarks, loc, text);
}

void tes_verify_give_up(tes_verification_t* verification, tes_loc_t loc, const char* reason) {
  tes_verification_add(verification, NULL,
                       tes_explain_inconclusive(verification->arena, loc, reason));
}

void tes_verify_leave_out(tes_verification_t* verification, tes_verify_omission_t omission,
                          tes_loc_t loc, const char* reason) {
  add_omission(verification, NULL, omission,
               tes_explain_inconclusive(verification->arena, loc, reason));
}

bool tes_verify_has_findings(const tes_verification_t* verification) {
  return verification->findings.count > 0;
}

static void give_up_on_warnings(tes_verification_t* verification) {
  tes_remarks_t warnings = tes_verification_warnings(verification);
  for (size_t i = 0; i < warnings.count; i++) {
    tes_finding_t finding = tes_explain_inconclusive(verification->arena, warnings.items[i].loc,
                                                     warnings.items[i].text);
    TES_PUSH(verification->arena, &finding.notes, "without --strict, this is a warning");
    tes_verification_add(verification, NULL, finding);
  }
  verification->has_failed_strictly = warnings.count > 0;
}

tes_status_t tes_verify_finish(tes_verification_t* verification) {
  if (!verification->findings.count) verification->findings = verification->set_aside;
  // An arm that no trace reached is proved like any other, if a valid input can reach it.
  if (!verification->solver_work.solver) tes_verification_list_unreached(verification);
  for (size_t i = 0; i < verification->omissions.count; i++) {
    TES_PUSH(verification->arena, &verification->findings, verification->omissions.items[i]);
  }
  if (!verification->input_count && !verification->findings.count) {
    tes_verify_give_up(verification, TES_NOWHERE, "no input set was checked");
  }
  if (verification->options.strict && !verification->findings.count) {
    give_up_on_warnings(verification);
  }
  if (verification->findings.count) {
    verification->verdict = verification->findings.items[0].kind;
    return verification->verdict == TES_VERDICT_INCONCLUSIVE ? TES_INCONCLUSIVE : TES_FINDING;
  }
  verification->verdict = TES_VERDICT_OK;
  tes_status_t status = TES_OK;
  for (size_t i = 0; i < verification->waivers.count; i++) {
    const tes_waiver_t* waiver = &verification->waivers.items[i];
    if (waiver->is_used || verification->options.allows_unused_waivers) continue;
    status = tes_error(verification->diag, waiver->loc,
                       "this waiver is no longer needed: it covers no %s finding; delete it",
                       tes_verdict_name(waiver->kind));
  }
  return status;
}

tes_verdict_t tes_verify_verdict(const tes_verification_t* verification) {
  return verification->verdict;
}

typedef struct {
  tes_problem_t problem;
  const tes_trace_t* trace;
  const char* refusal;
  const char* model;
} export_t;

static void write_model(void* context) {
  export_t* export = context;
  export->refusal = tes_problem_lower(&export->problem, export->trace, NULL);
  if (!export->refusal) export->refusal = tes_problem_analyze(&export->problem);
  if (!export->refusal) export->model = tes_promela_write(&export->problem, 0).text;
}

static tes_status_t export_model(export_t* export, const char** out_model) {
  tes_diag_t* diag = export->problem.diag;
  const tes_trace_t* trace = export->trace;
  tes_describer_t words = {diag->arena, trace};
  for (size_t i = 0; i < trace->faults.count; i++) {
    const tes_fault_t* fault = &trace->faults.items[i];
    bool is_fatal =
        fault->lane < trace->lanes.count && trace->lanes.items[fault->lane].end == TES_LANE_STOPPED;
    if (fault->kind != TES_VERDICT_INCONCLUSIVE && !is_fatal) continue;
    return tes_fail(diag, TES_INCONCLUSIVE, tes_describe_site(words, fault->site),
                    "there is no whole model: %s", fault->text);
  }
  if (!tes_arena_attempt(export->problem.arena, write_model, export)) {
    export->refusal =
        tes_format(diag->arena, "the model needs more than %s",
                   tes_format_bytes(diag->arena, export->problem.options->max_memory));
  }
  if (export->refusal) return tes_fail(diag, TES_INCONCLUSIVE, TES_NOWHERE, "%s", export->refusal);
  *out_model = tes_arena_strdup(diag->arena, export->model);
  return TES_OK;
}

tes_status_t tes_verify_promela(tes_diag_t* diag, const tes_verify_options_t* options,
                                const tes_trace_t* trace, const char** out_model) {
  tes_verify_options_t completed = with_defaults(*options);
  tes_meter_t meter = create_meter(completed.max_memory);
  export_t export = {{diag, &completed, .arena = tes_arena_create_metered(&meter)}, .trace = trace};
  tes_status_t status = export_model(&export, out_model);
  tes_arena_destroy(export.problem.arena);
  return status;
}
