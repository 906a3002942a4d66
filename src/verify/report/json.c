// The report for programs. It holds no times or sizes, so it is the same on every computer.

#include <jansson.h>

#include "src/verify/report/report.h"

// JSON must be UTF-8. If a name or a source line is not, its high bytes become question marks.
static json_t* string(const tes_verification_t* verification, const char* text) {
  json_t* value = json_string(text);
  if (value) return value;
  char* plain = tes_arena_strdup(verification->arena, text);
  for (char* at = plain; *at; at++) {
    if (*at & 0x80) *at = '?';
  }
  return json_string(plain);
}

// Leaves the field out if there is no text.
static void set_text(const tes_verification_t* verification, json_t* object, const char* key,
                     const char* text) {
  if (text && *text) json_object_set_new(object, key, string(verification, text));
}

static json_t* add_array(json_t* object, const char* key) {
  json_t* array = json_array();
  json_object_set_new(object, key, array);
  return array;
}

static json_t* frame(const tes_verification_t* verification, const tes_loc_t* loc) {
  json_t* object = json_pack("{s:o, s:i}", "file", string(verification, loc->file ? loc->file : ""),
                             "line", loc->line);
  if (loc->column) json_object_set_new(object, "column", json_integer(loc->column));
  set_text(verification, object, "function", tes_loc_function(loc));
  set_text(verification, object, "purpose", loc->purpose);
  set_text(verification, object, "source",
           tes_diag_source_line(verification->diag, loc->file, loc->line));
  return object;
}

static json_t* location(const tes_verification_t* verification, const tes_loc_t* loc) {
  json_t* object = frame(verification, loc);
  json_t* callers = loc->caller ? add_array(object, "callers") : NULL;
  for (loc = loc->caller; loc; loc = loc->caller) {
    json_array_append_new(callers, frame(verification, loc));
  }
  return object;
}

static void set_step(const tes_verification_t* verification, json_t* object,
                     const tes_iteration_words_t* step) {
  set_text(verification, object, "step", step->counts);
  json_t* indices = step->indices.count ? add_array(object, "indices") : NULL;
  for (size_t i = 0; i < step->indices.count; i++) {
    json_t* index = json_object();
    set_text(verification, index, "name", step->indices.items[i].name);
    json_object_set_new(index, "value", json_integer(step->indices.items[i].value));
    json_array_append_new(indices, index);
  }
}

static json_t* place(const tes_verification_t* verification, const tes_place_t* place) {
  json_t* object = location(verification, &place->loc);
  set_text(verification, object, "message", place->text);
  set_text(verification, object, "label", place->label);
  set_text(verification, object, "lane", place->lane);
  if (place->lane) json_object_set_new(object, "device", json_integer(place->device));
  set_step(verification, object, &place->step);
  return object;
}

static json_t* moment(const tes_verification_t* verification, const tes_moment_t* moment) {
  json_t* object = frame(verification, &moment->loc);
  set_text(verification, object, "lane", moment->lane);
  set_step(verification, object, &moment->step);
  set_text(verification, object, "action", moment->action);
  json_object_set_new(object, "culprit", json_boolean(moment->is_culprit));
  set_text(verification, object, "target_lane", moment->target_lane);
  if (moment->awaited_by >= 0) {
    json_object_set_new(object, "awaited_by", json_integer(moment->awaited_by));
  }
  return object;
}

static json_t* counterexample(const tes_verification_t* verification,
                              const tes_verify_arrays_t* inputs) {
  json_t* object = json_object();
  for (size_t i = 0; i < inputs->arrays.count; i++) {
    if (!inputs->names[i]) continue;
    const char* text = tes_verification_array_text(verification->arena, &inputs->arrays.items[i]);
    if (text) {
      json_object_set_new(object, inputs->names[i], json_loads(text, JSON_DECODE_ANY, NULL));
    }
  }
  return object;
}

static json_t* finding(const tes_verification_t* verification, const tes_finding_t* finding) {
  json_t* object = json_pack("{s:s}", "kind", tes_verdict_name(finding->kind));
  set_text(verification, object, "message", finding->places.items[0].text);
  set_text(verification, object, "buffer", finding->buffer);
  set_text(verification, object, "semaphore", finding->semaphore);
  set_text(verification, object, "input", finding->input);
  set_text(verification, object, "kernel", finding->kernel);
  if (finding->arrays) {
    json_object_set_new(object, "counterexample", counterexample(verification, finding->arrays));
  }
  if (finding->kind == TES_VERDICT_RACE) {
    json_object_set_new(object, "needs_out_of_order_dmas", json_boolean(finding->needs_reordering));
  }
  if (finding->is_of_two_writes) {
    json_object_set_new(object, "equal_writes", json_boolean(finding->has_equal_writes));
  }
  json_t* locations = add_array(object, "locations");
  for (size_t i = 0; i < finding->places.count; i++) {
    if (!finding->places.items[i].loc.file) continue;
    json_array_append_new(locations, place(verification, &finding->places.items[i]));
  }
  json_t* notes = add_array(object, "notes");
  for (size_t i = 0; i < finding->notes.count; i++) {
    json_array_append_new(notes, string(verification, finding->notes.items[i]));
  }
  json_t* schedule = add_array(object, "schedule");
  for (size_t i = 0; i < finding->schedule.count; i++) {
    json_array_append_new(schedule, moment(verification, &finding->schedule.items[i]));
  }
  return object;
}

static json_t* remark(const tes_verification_t* verification, const tes_remark_t* remark) {
  json_t* object = remark->loc.file ? location(verification, &remark->loc) : json_object();
  set_text(verification, object, "text", remark->text);
  return object;
}

static void add_remarks(const tes_verification_t* verification, json_t* scope, const char* key,
                        const tes_remarks_t* remarks) {
  json_t* array = add_array(scope, key);
  for (size_t i = 0; i < remarks->count; i++) {
    json_array_append_new(array, remark(verification, &remarks->items[i]));
  }
}

static void add_warnings(const tes_verification_t* verification, json_t* report) {
  static const char* const kinds[] = {[TES_WARNING_UNREACHED_BRANCH] = "unreached_branch",
                                      [TES_WARNING_UNWRITTEN_OUTPUT] = "unwritten_output",
                                      [TES_WARNING_VMEM_LIMIT] = "vmem_limit",
                                      [TES_WARNING_NO_PROOF] = "no_proof"};
  json_t* array = add_array(report, "warnings");
  tes_remarks_t warnings = tes_verification_warnings(verification);
  for (size_t i = 0; i < warnings.count; i++) {
    json_t* object = remark(verification, &warnings.items[i]);
    set_text(verification, object, "kind", kinds[warnings.items[i].warning]);
    json_array_append_new(array, object);
  }
}

static void add_waivers(const tes_verification_t* verification, json_t* scope) {
  json_t* array = add_array(scope, "waivers");
  for (size_t i = 0; i < verification->waivers.count; i++) {
    const tes_waiver_t* waiver = &verification->waivers.items[i];
    json_t* object = json_pack("{s:s}", "kind", tes_verdict_name(waiver->kind));
    set_text(verification, object, "file", waiver->file);
    if (waiver->line) json_object_set_new(object, "line", json_integer(waiver->line));
    set_text(verification, object, "function", waiver->function);
    set_text(verification, object, "name", waiver->name);
    set_text(verification, object, "reason", waiver->reason);
    json_object_set_new(object, "used", json_boolean(waiver->is_used));
    json_array_append_new(array, object);
  }
}

static void add_precondition(const tes_verification_t* verification, json_t* scope) {
  if (!verification->precondition.text) return;
  set_text(verification, scope, "requires", verification->precondition.text);
  json_object_set_new(scope, "samples", json_integer(verification->samples));
  if (verification->no_proof.text) {
    json_object_set_new(scope, "no_proof", remark(verification, &verification->no_proof));
  }
  const tes_solver_work_t* work = &verification->solver_work;
  if (!work->solver) return;
  json_object_set_new(
      scope, "solver",
      json_pack("{s:I, s:I, s:I}", "cases", (json_int_t)work->cases, "questions",
                (json_int_t)work->questions, "conflicts", (json_int_t)work->conflicts));
}

static const char* inputs_covered(const tes_verification_t* verification) {
  if (!verification->depends_on_inputs) return "all";
  return verification->solver_work.solver ? "valid" : "given";
}

static json_t* scope(const tes_verification_t* verification) {
  const tes_verify_options_t* options = &verification->options;
  json_t* object =
      json_pack("{s:s, s:i, s:i, s:i, s:s}", "inputs", inputs_covered(verification), "devices",
                verification->devices, "lanes", verification->lanes, "launches", options->launches,
                "dma_order", options->dma_order == TES_DMA_ORDER_ROUTE ? "route" : "any");
  if (options->strict) json_object_set_new(object, "strict", json_true());
  if (verification->verdict == TES_VERDICT_INCONCLUSIVE) json_object_del(object, "inputs");
  if (verification->dependence.file) {
    json_object_set_new(object, "depends_on", location(verification, &verification->dependence));
  }
  if (verification->verdict != TES_VERDICT_INCONCLUSIVE) {
    json_t* taken = add_array(object, "inputs_taken");
    for (size_t i = 0; i < verification->inputs_taken.count; i++) {
      json_array_append_new(taken, string(verification, verification->inputs_taken.items[i]));
    }
  }
  add_precondition(verification, object);
  json_t* inputs = add_array(object, "input_sets");
  for (size_t i = 0; i < verification->input_names.count; i++) {
    json_array_append_new(inputs, string(verification, verification->input_names.items[i]));
  }
  add_remarks(verification, object, "unreached_branches", &verification->branches);
  add_remarks(verification, object, "assumptions", &verification->assumptions);
  add_remarks(verification, object, "remarks", &verification->remarks);
  if (options->allows_equal_writes) {
    add_remarks(verification, object, "equal_writes", &verification->equal_writes);
  }
  add_waivers(verification, object);
  return object;
}

static json_t* pairs(const tes_verification_t* verification, const tes_params_t* list) {
  json_t* object = json_object();
  for (size_t i = 0; i < list->count; i++) {
    json_object_set_new(object, list->items[i].name, string(verification, list->items[i].value));
  }
  return object;
}

static json_t* report(const tes_verification_t* verification) {
  json_t* object = json_pack("{s:s}", "verdict", tes_verdict_name(verification->verdict));
  json_t* findings = add_array(object, "findings");
  for (size_t i = 0; i < verification->findings.count; i++) {
    json_array_append_new(findings, finding(verification, &verification->findings.items[i]));
  }
  json_object_set_new(object, "more_findings", json_boolean(verification->has_more_findings));
  add_warnings(verification, object);
  set_text(verification, object, "name", verification->options.name);
  set_text(verification, object, "target", verification->options.target);
  json_object_set_new(object, "params", pairs(verification, &verification->params));
  if (verification->is_hashed) {
    json_object_set_new(object, "code_sha256", json_pack("s?", verification->code_hash));
    json_object_set_new(object, "source_sha256", pairs(verification, &verification->source_hashes));
  }
  set_text(verification, object, "summary", tes_verification_summary(verification));
  json_object_set_new(object, "scope", scope(verification));
  if (verification->ran_full || verification->ran_reduced) {
    set_text(verification, object, "engine", verification->ran_full ? "full" : "reduced");
  }
  json_object_set_new(object, "events", json_integer(verification->events));
  if (verification->ran_reduced && !verification->ran_full) {
    const tes_effort_t* effort = &verification->effort;
    json_object_set_new(
        object, "orderings",
        json_pack("{sIsIsI}", "swept", (json_int_t)effort->swept, "forced",
                  (json_int_t)effort->forced, "repeated", (json_int_t)effort->repeated));
  }
  json_t* tools = json_object();
  set_text(verification, tools, "spin", verification->spin_version);
  set_text(verification, tools, "solver", verification->solver_work.solver);
  json_object_set_new(object, "tools", tools);
  return object;
}

static int append(const char* bytes, size_t size, void* text) {
  tes_text_append(text, bytes, size);
  return 0;
}

const char* tes_verify_json(const tes_verification_t* verification) {
  tes_text_t text = {.arena = verification->arena};
  json_t* value = report(verification);
  json_dump_callback(value, append, &text, JSON_INDENT(2));
  json_decref(value);
  tes_text_puts(&text, "\n");
  return text.data;
}
