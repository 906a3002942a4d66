// Runs the pan that was built from sweep.pml, and believes it only if it says that it finished.

#include <inttypes.h>
#include <stdio.h>

#include "src/base/file.h"
#include "src/base/process.h"
#include "src/verify/engines/tables.h"

typedef struct {
  const tes_problem_t* problem;
  tes_tables_t tables;
} search_t;

static void show_progress(void* context, const char* line) {
  const search_t* search = context;
  const tes_verify_options_t* options = search->problem->options;
  int64_t covered;
  if (!options->on_progress || !tes_pan_next_number(&line, "sweep progress ", &covered)) return;
  char text[96];
  snprintf(text, sizeof text, "reduced engine: %" PRId64 " of %" PRIu32 " accesses covered",
           covered, search->tables.point_count);
  options->on_progress(options->progress_context, text);
}

static void read_outcome(const search_t* search, const tes_process_result_t* result,
                         tes_outcome_t* outcome) {
  tes_arena_t* arena = search->problem->arena;
  int64_t check;
  for (const char* at = result->output; tes_pan_next_number(&at, "sweep broken ", &check);) {
    if (check < 0 || check >= search->tables.check_count) continue;
    TES_PUSH(arena, &outcome->broken, *search->tables.orderings[check]);
  }
  const char* at = result->output;
  int64_t deadlocks = 0;
  int64_t leftovers = 0;
  int64_t covered = 0;
  bool has_reported = tes_pan_next_number(&at, "sweep deadlocks ", &deadlocks) &&
                      tes_pan_next_number(&at, "sweep leftovers ", &leftovers) &&
                      tes_pan_next_number(&at, "sweep covered ", &covered);
  outcome->deadlock = deadlocks > 0;
  outcome->leftover = leftovers > 0;
  tes_pan_summary_t summary = tes_pan_summarize(arena, result->output);
  outcome->spin_version = summary.version;
  bool has_finding = outcome->deadlock || outcome->leftover || outcome->broken.count;
  if (!has_reported || result->exit_status || summary.errors != (has_finding ? 1 : 0) ||
      (summary.is_cut_short && !has_finding)) {
    outcome->unfinished =
        tes_pan_describe_failure(arena, "the reduced engine", result->exit_status, result->output);
  } else if (covered != search->tables.point_count) {
    outcome->unfinished =
        tes_format(arena,
                   "the search used up its %" PRId64 " steps with %" PRId64 " of %" PRIu32
                   " accesses covered; raise --max-steps",
                   search->problem->options->max_steps, covered, search->tables.point_count);
  }
}

// `scratch` is destroyed before pan starts, which then takes no more memory than that held.
static tes_status_t run_pan(search_t* search, tes_arena_t* scratch, const char* directory,
                            tes_process_result_t* out_result) {
  tes_diag_t* diag = search->problem->diag;
  tes_status_t status = tes_file_write(diag, tes_path_join(diag->arena, directory, "tables"),
                                       search->tables.file, search->tables.size);
  tes_arena_destroy(scratch);
  TES_TRY(status);
  // The search has a handful of states, so pan needs next to no stack or hash table.
  const char* argv[] = {tes_path_absolute(diag->arena, search->problem->options->pan), "-m100",
                        "-w10", "-n", NULL};
  tes_command_t command = {
      .argv = argv, .directory = directory, .on_line = show_progress, .context = search};
  return tes_process_run(diag, &command, out_result);
}

tes_status_t tes_engine_reduced(const tes_problem_t* problem, tes_outcome_t* out_outcome) {
  *out_outcome = (tes_outcome_t){0};
  if (!problem->options->pan) {
    return tes_error(problem->diag, TES_NOWHERE,
                     "the reduced engine's program, pan, is missing from this installation");
  }
  tes_ordering_list_t orderings = tes_problem_spare(problem, &out_outcome->effort);
  tes_arena_t* scratch = tes_arena_create_beside(problem->arena);
  search_t search = {problem, tes_tables_build(scratch, problem, orderings)};
  tes_temporary_t directory;
  tes_status_t status = tes_temporary_create(problem->diag, &directory);
  if (status != TES_OK) {
    tes_arena_destroy(scratch);
    return status;
  }
  tes_process_result_t result;
  status = run_pan(&search, scratch, directory.path, &result);
  tes_temporary_remove(&directory);
  if (status == TES_OK) read_outcome(&search, &result, out_outcome);
  return status;
}
