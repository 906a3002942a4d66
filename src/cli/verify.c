// `verify`: proves a program, and prints or writes the verdict.

#include <stdio.h>

#include "src/cli/commands.h"
#include "src/cli/counterexample.h"
#include "src/cli/model_flags.h"
#include "src/cli/sweep.h"

static tes_status_t prove_and_report(tes_diag_t* diag, const tes_proof_request_t* request) {
  tes_verification_t* verification = NULL;
  tes_arrays_t failing = {0};
  TES_TRY(tes_cli_prove(diag, request, &verification, &failing));
  tes_status_t status = tes_verify_finish(verification);
  // A waiver that is no longer needed must not leave an `ok` behind.
  if (status == TES_INVALID && tes_verify_verdict(verification) == TES_VERDICT_OK) return status;
  const char* html_path = request->options.verifier.html_path;
  if (html_path) TES_TRY(tes_cli_write_report(diag, html_path, tes_verify_html(verification)));
  const char* json = request->options.hashes_code ? tes_verify_json(verification) : "";
  TES_TRY(tes_cli_write_report(diag, request->proof_path, json));
  if (request->prints_json) fputs(json, stdout);
  if (!request->prints_json || status != TES_OK) {
    fputs(tes_verify_text(verification), status == TES_OK ? stdout : stderr);
  }
  if (status != TES_FINDING || !request->counterexample_path) return status;
  if (failing.count > 0) {
    TES_TRY(tes_counterexample_save(diag, request->counterexample_path, failing, ""));
  } else {
    tes_note(diag, TES_NOWHERE,
             "no inputs are saved: --counterexample is for a program with a precondition");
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
  tes_words_t sweeps = {0};
  int64_t samples = -1;
  int64_t seed = 0;
  int64_t max_conflicts = -1;
  const tes_flag_t own[] = {
      TES_MODEL_FLAGS(&model),
      {"--sweep", "NAME=A,B,...", "prove it for each of these values; repeat it to combine them",
       .list = &sweeps},
      {"--engine", "E", "auto, reduced or full", .string = &engine},
      {"--no-shortcut", NULL, "have SPIN search even the orderings that are plainly forced",
       .present = &verifier->sweeps_all},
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
      {"--max-orders", "N", "the most orders of launches that XLA may choose among", .min = 1,
       .max = INT32_MAX, .integer = &options.max_orders},
      {"--max-courses", "N", "the most ways through the host's unknown conditions", .min = 1,
       .max = INT32_MAX, .integer = &options.max_courses},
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
  tes_proof_request_t request = {flags.source, options,    sets,
                                 json,         proof_path, counterexample_path};
  return sweeps.count ? tes_cli_sweep(diag, &request, sweeps) : prove_and_report(diag, &request);
}
