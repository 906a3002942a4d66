#include "src/cli/proving.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "src/cli/load.h"
#include "src/cli/tools.h"
#include "src/cli/worker.h"

#define CLEAR_LINE "\r\033[K"

static void show_progress(void* shown, const char* text) {
  fprintf(stderr, CLEAR_LINE "%s", text);
  *(bool*)shown = true;
}

// A long proof takes and frees some megabytes for each block. By default malloc hands them back to
// the system each time, and faulting them in again is a tenth of the proof. No budget
// counts what is kept, so this is not for a user who has set one.
static void keep_freed_memory(void) {
  (void)mallopt(M_MMAP_THRESHOLD, 16 << 20);
  (void)mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

static tes_status_t load_and_check(tes_diag_t* diag, const tes_proof_request_t* request,
                                   tes_source_t* source, const tes_proof_t* proof) {
  tes_cli_path_sets_t paths = {0};  // a copy, since loading may empty the first
  for (size_t i = 0; i < request->input_paths.count; i++) {
    TES_PUSH(diag->arena, &paths, request->input_paths.items[i]);
  }
  tes_unit_t unit;
  tes_input_sets_t sets;
  tes_words_t none = {0};
  bool has_in = !request->options.adds_examples;  // then the first set is that of --in
  tes_status_t status = tes_cli_load_with_inputs(diag, source, TES_LOAD_TO_VERIFY,
                                                 has_in ? paths.items : &none, none, &unit);
  if (status == TES_OK) status = tes_cli_read_input_sets(&unit, paths, &sets);
  if (status == TES_OK) status = tes_proof_check(proof, &unit, sets);
  tes_unit_destroy(&unit);
  return status;
}

tes_status_t tes_cli_prove(tes_diag_t* diag, const tes_proof_request_t* request,
                           tes_verification_t** out_verification,
                           tes_arrays_t* out_counterexample) {
  tes_source_t source = request->source;
  tes_proof_options_t options = request->options;
  if (!options.verifier.max_memory) keep_freed_memory();
  TES_TRY(tes_tool_require(diag, TES_TOOL_PAN, &options.verifier.pan));
  options.verifier.spin = tes_tool_find(diag->arena, TES_TOOL_SPIN);
  options.verifier.cc = tes_tool_find(diag->arena, TES_TOOL_CC);
  bool progress_shown = false;
  options.verifier.on_progress = isatty(STDERR_FILENO) ? show_progress : NULL;
  options.verifier.progress_context = &progress_shown;
  tes_worker_t worker = {0};
  options.host = tes_worker_callback(&worker);
  tes_proof_t proof;
  TES_TRY(tes_proof_begin(diag, &source, &options, &proof));
  tes_status_t status = load_and_check(diag, request, &source, &proof);
  tes_worker_stop(&worker);
  if (progress_shown) fputs(CLEAR_LINE, stderr);
  TES_TRY(tes_proof_end(&proof, status, out_verification));
  *out_counterexample =
      request->counterexample_path ? tes_proof_counterexample(&proof) : (tes_arrays_t){0};
  return TES_OK;
}

tes_status_t tes_cli_write_report(tes_diag_t* diag, const char* path, const char* text) {
  return path ? tes_file_write(diag, path, text, strlen(text)) : TES_OK;
}
