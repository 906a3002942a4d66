// `verify`: proves a program, and prints or writes the verdict.

#include <stdio.h>

#include "src/cli/commands.h"
#include "src/cli/counterexample.h"
#include "src/cli/proof_flags.h"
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

tes_status_t tes_cli_verify(tes_diag_t* diag, int argc, char** argv) {
  bool json = false;
  const char* proof_path = NULL;
  const char* html_path = NULL;
  const char* counterexample_path = NULL;
  tes_words_t sweeps = {0};
  const tes_flag_t own[] = {
      {"--sweep", "NAME=A,B,...", "prove it for each of these values; repeat it to combine them",
       .list = &sweeps},
      {"--json", NULL, "print the verdict as one JSON object", .present = &json},
      {"--proof", "FILE", "write that object to a file", .string = &proof_path},
      {"--html", "FILE", "write a timeline", .string = &html_path},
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
  tes_proof_flags_t proof;
  tes_source_flags_t flags;
  bool helped = false;
  tes_status_t status = tes_source_flags_parse(
      diag, tes_proof_flags_add(diag->arena, &proof, syntax), argc, argv, &flags, &helped);
  if (helped) return TES_OK;
  const char* outputs[] = {proof_path, html_path};
  for (size_t i = 0; i < TES_COUNT(outputs); i++) {
    if (clear_output(diag, &flags.source, proof.options.verifier.waivers_path, outputs[i]) !=
        TES_OK) {
      status = TES_INVALID;
    }
  }
  tes_cli_path_sets_t sets = {0};
  if (status == TES_OK) {
    status = tes_model_flags_apply(diag, &proof.model, flags.inputs, &proof.options, &sets);
  }
  if (status == TES_OK || flags.inputs.count + proof.model.input_sets.count == 0) {
    TES_TRY(tes_counterexample_discard(diag, counterexample_path, sets));
  }
  TES_TRY(status);
  TES_TRY(tes_proof_flags_apply(diag, &proof));
  proof.options.hashes_code = json || proof_path;
  proof.options.verifier.html_path = html_path;
  tes_proof_request_t request = {flags.source, proof.options, sets,
                                 json,         proof_path,    counterexample_path};
  return sweeps.count ? tes_cli_sweep(diag, &request, sweeps) : prove_and_report(diag, &request);
}
