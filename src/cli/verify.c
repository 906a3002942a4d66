// `verify`: proves a program, and prints or writes the verdict.

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "src/cli/commands.h"
#include "src/cli/counterexample.h"
#include "src/cli/load.h"
#include "src/cli/model_flags.h"
#include "src/cli/tools.h"
#include "src/cli/worker.h"

#define CLEAR_LINE "\r\033[K"

static void show_progress(void* shown, const char* text) {
  fprintf(stderr, CLEAR_LINE "%s", text);
  *(bool*)shown = true;
}

static tes_status_t prove(tes_diag_t* diag, tes_source_t* source, tes_proof_options_t options,
                          tes_cli_path_sets_t paths, tes_verification_t** out_verification,
 tes_arrays_t* out_counterexample) {
  TES_TRY(tes_tool_require(diag, TES_TOOL_PAN, &options.verifier.pan));
  options.verifier.spin = tes_tool_find(diag->arena, TES_TOOL_SPIN);
  options.verifier.cc = tes_tool_find(diag->arena, TES_TOOL_CC);
  tes_worker_t worker = {0};
  options.host = tes_worker_callback(&worker);
  tes_proof_t proof;
  TES_TRY(tes_proof_begin(diag, source, &options, &proof));
  tes_unit_t unit;
  tes_input_sets_t sets;
  tes_words_t none = {0};
  bool has_in = !options.adds_examples;  // then the first set is that of --in
  tes_status_t status = tes_cli_load_with_inputs(diag, source, TES_LOAD_TO_VERIFY,
                                                 has_in ? &paths.items[0] : &none, none, &unit);
  if (status == TES_OK) status = tes_cli_read_input_sets(&unit, paths, &sets);
  if (status == TES_OK) status = tes_proof_check(&proof, &unit, sets);
  tes_worker_stop(&worker);
  tes_unit_destroy(&unit);
  TES_TRY(tes_proof_end(&proof, status, out_verification));
  *out_counterexample = tes_proof_counterexample(&proof);
  return TES_OK;
}

static tes_status_t write_report(tes_diag_t* diag, const char* path, const char* text) {
  return tes_file_write(diag, path, text, strlen(text));
}

static tes_status_t report(tes_diag_t* diag, tes_verification_t* verification, bool json,
                           const char* proof_path, const char* html_path) {
  tes_status_t status = tes_verify_finish(verification);
  // A waiver that is no longer needed must not leave an `ok` behind.
  if (status == TES_INVALID && tes_verify_verdict(verification) == TES_VERDICT_OK) return status;
  if (html_path) TES_TRY(write_report(diag, html_path, tes_verify_html(verification)));
  if (proof_path) TES_TRY(write_report(diag, proof_path, tes_verify_json(verification)));
  if (json) fputs(tes_verify_json(verification), stdout);
  if (!json || status != TES_OK) {
    fputs(tes_verify_text(verification), status == TES_OK ? stdout : stderr);
  }
  return status;
}

static tes_status_t clear_output(tes_diag_t* diag, const tes_source_t* source,
                                 const char* waivers_path, const char* path) {
  TES_TRY(tes_check_output_path(diag, source, path));
  if (tes_file_is_same(waivers_path, path)) {
    return tes_error(diag, TES_IN_FILE(path), "this output would replace the waivers");
  }
  return tes_discard_evidence(diag, path);
}

// From a flag, which is -1 if left out, to an option, in which 0 is the default and -1 is none.
static int64_t as_option(int64_t flag) { return flag > 0 ? flag : -1 - flag; }

tes_status_t tes_cli_verify(tes_diag_t* diag, int argc, char** argv) {
  tes_model_flags_t model = {0};
  tes_proof_options_t options = {0};
  tes_verify_options_t* verifier = &options.verifier;
  bool json = false;
  const char* proof_path = NULL;
  const char* engine = "auto";
  const char* max_memory = NULL;
  const char* counterexample_path = NULL;
  int64_t samples = -1;
  int64_t seed = 0;
  int64_t max_conflicts = -1;
  const tes_flag_t own[] = {
      TES_MODEL_FLAGS(&model),
      {"--engine", "E", "auto, reduced or full", .string = &engine},
      {"--waivers", "FILE", "findings that are accepted", .string = &verifier->waivers_path},
      {"--allow-unused-waivers", NULL, "a waiver that covers nothing is no error",
       .present = &verifier->allows_unused_waivers},
      {"--strict", NULL, "a warning makes the verdict inconclusive", .present = &verifier->strict},
      {"--allow-equal-writes", NULL, "accept racing writes that are shown to be equal",
       .present = &verifier->allows_equal_writes},
      {"--show-unreached", NULL, "list each branch that no input set reached",
       .present = &verifier->shows_unreached},
      {"--json", NULL, "print the verdict as one JSON object", .present = &json},
      {"--proof", "FILE", "write that object to a file", .string = &proof_path},
      {"--html", "FILE", "write a timeline", .string = &verifier->html_path},
      {"--max-steps", "N", "the step budget", .min = 1, .max = INT64_MAX,
       .integer = &verifier->max_steps},
      {"--max-memory", "SIZE", "the memory budget, such as 2G", .string = &max_memory},
      {"--max-conflicts", "N", "the budget of a proof for all valid inputs; 0 tries none",
       .max = INT64_MAX, .integer = &max_conflicts},
      {"--samples", "N", "how many valid inputs to draw if there is no such proof",
       .max = INT32_MAX, .integer = &samples},
      {"--seed", "N", "of those draws", .max = INT64_MAX, .integer = &seed},
      {"--counterexample", "DIR", "save the valid inputs that fail, for --in",
       .string = &counterexample_path},
  };
  const tes_syntax_t syntax = {
      .usage = "verify FILE --target T",
      .about =
          "Proves the program free of races, deadlocks, leftover semaphores and DMAs, accesses\n"
          "out of bounds and reads of unwritten memory, over all schedules.",
      .flags = own,
      .flag_count = TES_COUNT(own),
  };
  tes_source_flags_t flags;
  bool helped = false;
  tes_status_t status = tes_source_flags_parse(diag, syntax, argc, argv, &flags, &helped);
  if (helped) return TES_OK;
  const char* outputs[] = {proof_path, verifier->html_path};
  for (size_t i = 0; i < TES_COUNT(outputs); i++) {
    if (clear_output(diag, &flags.source, verifier->waivers_path, outputs[i]) != TES_OK) {
      status = TES_INVALID;
    }
  }
  tes_cli_path_sets_t sets = {0};
  if (status == TES_OK) status = tes_model_flags_apply(diag, &model, flags.inputs, &options, &sets);
  if (status == TES_OK || flags.inputs.count + model.input_sets.count == 0) {
    TES_TRY(tes_counterexample_discard(diag, counterexample_path, sets));
  }
  TES_TRY(status);
  options.hashes_code = json || proof_path;
  options.samples = as_option(samples);
  options.seed = (uint64_t)seed;
  options.max_conflicts = as_option(max_conflicts);
  TES_TRY(tes_parse_size(diag, "--max-memory", max_memory, &verifier->max_memory));
  if (!tes_engine_from_name(engine, &verifier->engine)) {
    return tes_error(diag, TES_NOWHERE, "--engine is auto, reduced or full, not '%s'", engine);
  }
  bool progress_shown = false;
  verifier->on_progress = isatty(STDERR_FILENO) ? show_progress : NULL;
  verifier->progress_context = &progress_shown;
  tes_verification_t* verification = NULL;
  tes_arrays_t failing = {0};
  status = prove(diag, &flags.source, options, sets, &verification, &failing);
  if (progress_shown) fputs(CLEAR_LINE, stderr);
  TES_TRY(status);
  status = report(diag, verification, json, proof_path, verifier->html_path);
  if (status == TES_FINDING && counterexample_path && failing.count > 0) {
    TES_TRY(tes_counterexample_save(diag, counterexample_path, failing, ""));
  }
  return status;
}
