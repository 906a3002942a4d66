#include "src/cli/sweep.h"

#include <stdio.h>
#include <string.h>

#include "src/base/json.h"
#include "src/cli/combinations.h"
#include "src/cli/counterexample.h"

typedef struct {
  tes_defines_t settings;
  const char* verdict;
  const char* scope;  // or, after an error, its text
} row_t;

typedef struct {
  tes_diag_t* diag;
  const tes_proof_request_t* request;
  TES_VEC(row_t) rows;
  json_t* reports;
  tes_status_t status;  // the gravest so far,
  const char* verdict;  // and the verdict of the first that had it
  const char* html;
  tes_status_t html_status;
  bool has_saved_inputs;
  tes_words_t unused_waivers;  // the error for each that no combination has used so far
} sweep_t;

static int gravity(tes_status_t status) {
  static const int order[] = {
      [TES_OK] = 0, [TES_INCONCLUSIVE] = 1, [TES_FINDING] = 2, [TES_INVALID] = 3};
  return order[status];
}

// Takes `report`.
static void add_row(sweep_t* sweep, row_t row, tes_status_t status, json_t* report) {
  row.scope = tes_arena_strdup(sweep->diag->arena, row.scope);
  TES_PUSH(sweep->diag->arena, &sweep->rows, row);
  json_object_set_new(report, "sweep", tes_defines_to_json(row.settings));
  json_array_append_new(sweep->reports, report);
  if (sweep->verdict && gravity(status) <= gravity(sweep->status)) return;
  sweep->status = status;
  sweep->verdict = row.verdict;
}

static const char* first_error(const tes_diag_t* own) {
  for (size_t i = 0; i < own->messages.count; i++) {
    const tes_message_t* message = &own->messages.items[i];
    if (message->severity != TES_SEVERITY_ERROR) continue;
    return tes_arena_copy(own->arena, message->text, strcspn(message->text, "\n"));
  }
  return "";
}

// The messages of `own` from `first` on are about the waivers that this combination did not use.
static void keep_unused_waivers(sweep_t* sweep, tes_diag_t* own, size_t first) {
  tes_words_t unused = {0};
  for (size_t i = first; i < own->messages.count; i++) {
    tes_text_t error = {.arena = sweep->diag->arena};
    tes_diag_render_message(own, &own->messages.items[i], &error);
    bool is_unused = sweep->rows.count == 0;
    for (size_t j = 0; j < sweep->unused_waivers.count; j++) {
      is_unused |= tes_streq(sweep->unused_waivers.items[j], error.data);
    }
    if (is_unused) TES_PUSH(sweep->diag->arena, &unused, error.data);
  }
  sweep->unused_waivers = unused;
  tes_diag_rewind(own, first);
}

// What the summary says after "NAME: VERDICT on TARGET".
static const char* scope_of(tes_arena_t* arena, const json_t* report) {
  const char* summary = tes_json_string(report, "summary");
  const char* lead =
      tes_format(arena, "%s: %s on %s", tes_json_string(report, "name"),
                 tes_json_string(report, "verdict"), tes_json_string(report, "target"));
  if (!tes_starts_with(summary, lead)) return summary;
  summary += strlen(lead);
  return summary + strspn(summary, ",; ");
}

static tes_status_t take_verdict(sweep_t* sweep, tes_diag_t* own, tes_defines_t settings,
                                 tes_verification_t* verification, tes_arrays_t failing) {
  tes_arena_t* arena = sweep->diag->arena;
  size_t first = own->messages.count;
  tes_status_t status = tes_verify_finish(verification);
  tes_verdict_t verdict = tes_verify_verdict(verification);
  if (verdict == TES_VERDICT_OK) status = TES_OK;
  keep_unused_waivers(sweep, own, first);
  if (sweep->request->options.verifier.html_path &&
      (!sweep->html || gravity(status) > gravity(sweep->html_status))) {
    sweep->html = tes_arena_strdup(arena, tes_verify_html(verification));
    sweep->html_status = status;
  }
  const char* text = tes_verify_json(verification);
  json_t* report = NULL;
  TES_TRY(tes_json_parse(sweep->diag, "the verdict", (tes_bytes_t){text, strlen(text)}, &report));
  bool has_warnings = json_array_size(json_object_get(report, "warnings")) > 0;
  if (status != TES_OK || (has_warnings && !sweep->request->prints_json) || own->messages.count) {
    fprintf(stderr, "== %s\n%s%s\n", tes_defines_spell(own->arena, settings),
            tes_verify_text(verification), tes_diag_render(own));
  }
  add_row(sweep, (row_t){settings, tes_verdict_name(verdict), scope_of(own->arena, report)}, status,
          report);
  if (status != TES_FINDING || failing.count == 0 || sweep->has_saved_inputs) return TES_OK;
  sweep->has_saved_inputs = true;
  return tes_counterexample_save(sweep->diag, sweep->request->counterexample_path, failing,
                                 tes_defines_spell(arena, settings));
}

// Fails only if the whole sweep must end.
static tes_status_t prove_combination(sweep_t* sweep, tes_diag_t* own, tes_defines_t settings) {
  tes_proof_request_t request = *sweep->request;
  request.source.defines = tes_defines_override(own->arena, request.source.defines, settings);
  if (sweep->html_status == TES_FINDING) request.options.verifier.html_path = NULL;
  tes_verification_t* verification = NULL;
  tes_arrays_t failing = {0};
  if (tes_cli_prove(own, &request, &verification, &failing) == TES_OK) {
    return take_verdict(sweep, own, settings, verification, failing);
  }
  TES_TRY(tes_combinations_check_names(sweep->diag, own, settings));
  fprintf(stderr, "== %s\n%s\n", tes_defines_spell(own->arena, settings), tes_diag_render(own));
  json_t* report = json_pack("{ss}", "verdict", "error");
  json_object_set_new(report, "message", json_string(first_error(own)));
  add_row(sweep, (row_t){settings, "error", first_error(own)}, TES_INVALID, report);
  return TES_OK;
}

static const char* format_table(const sweep_t* sweep) {
  tes_arena_t* arena = sweep->diag->arena;
  tes_defines_t names = sweep->rows.items[0].settings;
  size_t columns = names.count + 2;
  const char** cells = TES_NEW_ARRAY(arena, const char*, (sweep->rows.count + 1) * columns);
  const char** cell = cells;
  for (size_t i = 0; i < names.count; i++) *cell++ = names.items[i].name;
  *cell++ = "VERDICT";
  *cell++ = "SCOPE";
  for (const row_t* row = sweep->rows.items; row < sweep->rows.items + sweep->rows.count; row++) {
    for (size_t i = 0; i < names.count; i++) *cell++ = row->settings.items[i].value;
    *cell++ = row->verdict;
    *cell++ = row->scope;
  }
  return tes_format_table(arena, cells, sweep->rows.count + 1, columns);
}

static tes_status_t conclude(const sweep_t* sweep) {
  tes_diag_t* diag = sweep->diag;
  const tes_proof_request_t* request = sweep->request;
  // A waiver that is no longer needed must not leave an `ok` behind.
  if (sweep->status == TES_OK && sweep->unused_waivers.count > 0) {
    for (size_t i = 0; i < sweep->unused_waivers.count; i++) {
      fputs(sweep->unused_waivers.items[i], stderr);
    }
    return TES_INVALID;
  }
  json_auto_t* all = json_pack("{ss}", "verdict", sweep->verdict);
  json_object_set_new(all, "name", json_string(request->source.name));
  json_object_set_new(all, "target", json_string(request->source.chip->name));
  json_object_set(all, "combinations", sweep->reports);
  const char* json = tes_json_format(diag->arena, all).data;
  if (sweep->html) {
    TES_TRY(tes_cli_write_report(diag, request->options.verifier.html_path, sweep->html));
  }
  TES_TRY(tes_cli_write_report(diag, request->proof_path, json));
  if (request->prints_json) fputs(json, stdout);
  if (!request->prints_json || sweep->status != TES_OK) {
    fputs(format_table(sweep), request->prints_json ? stderr : stdout);
  }
  return sweep->status;
}

tes_status_t tes_cli_sweep(tes_diag_t* diag, const tes_proof_request_t* request, tes_words_t axes) {
  tes_combinations_t combinations;
  TES_TRY(tes_combinations_parse(diag, request->source.path, axes, &combinations));
  json_auto_t* reports = json_array();
  sweep_t sweep = {diag, request, .reports = reports};
  for (size_t i = 0; i < combinations.count; i++) {
    tes_diag_t own = {.arena = tes_arena_create()};
    tes_status_t status = prove_combination(&sweep, &own, combinations.items[i]);
    tes_arena_destroy(own.arena);
    TES_TRY(status);
  }
  return conclude(&sweep);
}
