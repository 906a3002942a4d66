// Runs SPIN on the full model, and reads its one finding back from the trail.

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/file.h"
#include "src/base/process.h"
#include "src/verify/engines/promela.h"

enum {
  MAX_PROCESSES = 255,
  MAX_STATE_BYTES = 30000,
  LARGEST_DISK_BLOCK = 65536,
  LEAST_ACTIONS = 2500,         // that it takes, however small the budget
  STEPS_OF_A_TRANSITION = 100,  // it costs about as much as this many steps of the reduced engine
};

typedef struct {
  const tes_problem_t* problem;
  tes_arena_t* arena;
  tes_promela_t promela;
  const char* directory;
  tes_outcome_t* outcome;
} search_t;

static void show_progress(void* context, const char* line) {
  const tes_verify_options_t* options = ((const search_t*)context)->problem->options;
  const char* states = strstr(line, "States=");
  if (!options->on_progress || !states) return;
  options->on_progress(options->progress_context,
                       tes_format(((const search_t*)context)->arena, "full engine: %.0f states",
                                  strtod(states + strlen("States="), NULL)));
}

// Leaves `*out_output` NULL if the tool fails, or if one has failed before.
static tes_status_t run_tool(search_t* search, const char* what, const char* const* argv,
                             const char** out_output) {
  *out_output = NULL;
  if (search->outcome->unfinished) return TES_OK;
  // The compiler's own temporary files go where ours are, and its complaints are in our language.
  const char* environment[] = {tes_format(search->arena, "TMPDIR=%s", search->directory),
                               "LC_ALL=C", NULL};
  int64_t spins_copy = (int64_t)strlen(search->promela.text) + LARGEST_DISK_BLOCK;
  tes_command_t command = {.argv = argv,
                           .environment = environment,
                           .directory = search->directory,
                           .scratch_bytes = spins_copy,
                           .on_line = show_progress,
                           .context = search};
  tes_process_result_t result;
  TES_TRY(tes_process_run(search->problem->diag, &command, &result));
  if (result.exit_status == 0) {
    *out_output = result.output;
  } else {
    search->outcome->unfinished =
        tes_pan_describe_failure(search->arena, what, result.exit_status, result.output);
  }
  return TES_OK;
}

static const char* locate(tes_arena_t* arena, const char* program) {
  return strchr(program, '/') ? tes_path_absolute(arena, program) : program;
}

// A search of few threads or few actions is over before an optimising compiler would be.
static bool is_worth_optimizing(const tes_model_t* model) {
  return model->threads.count > 2 && model->actions.count > 100;
}

static tes_status_t build_pan(search_t* search) {
  tes_arena_t* arena = search->arena;
  const tes_verify_options_t* options = search->problem->options;
  TES_TRY(tes_file_write(search->problem->diag, tes_path_join(arena, search->directory, "full.pml"),
                         search->promela.text, strlen(search->promela.text)));
  const char* output = NULL;
  // The model has no directives, so its preprocessor need only copy it. SPIN hands that command to
  // the shell, where `command -p` finds a standard utility whatever PATH holds.
  const char* spin[] = {locate(arena, options->spin),
                        "-Pcommand -p cat",
                        "-o1",
                        "-o2",
                        "-o3",
                        "-a",
                        "full.pml",
                        NULL};
  TES_TRY(run_tool(search, "SPIN", spin, &output));
  const tes_meter_t* meter = tes_arena_meter(arena);
  const char* cc[] = {
      locate(arena, options->cc),
      is_worth_optimizing(search->problem->model) ? "-O1" : "-O0",
      "-DNOBOUNDCHECK",
      "-w",
      "-DSAFETY",
      "-DNOREDUCE",
      "-DNOFAIR",
      "-DNOCOMP",
      tes_format(arena, "-DVECTORSZ=%" PRId64, TES_MAX(search->promela.state_bytes, 1024)),
      tes_format(arena, "-DMEMLIM=%" PRId64, TES_MAX((meter->limit - meter->used) >> 20, 1)),
      "-o",
      "pan",
      "pan.c",
      NULL};
  return run_tool(search, "the C compiler", cc, &output);
}

typedef struct {
  TES_VEC(uint32_t) order;
  bool* has_ended;  // by point
} trail_t;

static trail_t read_trail(const search_t* search, const char* output) {
  const tes_model_t* model = search->problem->model;
  trail_t trail = {.has_ended = TES_NEW_ARRAY(search->arena, bool, 2 * model->actions.count + 1)};
  int64_t count = (int64_t)model->actions.count;
  int64_t action;
  for (const char* at = output; tes_pan_next_number(&at, "begin ", &action);) {
    if (action >= 0 && action < count) TES_PUSH(search->arena, &trail.order, (uint32_t)action);
  }
  for (const char* at = output; tes_pan_next_number(&at, "read ", &action);) {
    if (action >= 0 && action < count) trail.has_ended[2 * action] = true;
  }
  for (const char* at = output; tes_pan_next_number(&at, "end ", &action);) {
    if (action >= 0 && action < count) trail.has_ended[2 * action + 1] = true;
  }
  return trail;
}

// The last action of the trail ran into one that is still open.
static void find_conflict(const search_t* search, const trail_t* trail, uint32_t later) {
  const tes_model_t* model = search->problem->model;
  const tes_cells_t* cells = &search->problem->cells;
  const tes_action_t* last = &model->actions.items[later];
  tes_id_t last_read = last->read_waived ? 0 : last->read;
  tes_id_t last_write = last->write_waived ? 0 : last->write;
  for (size_t i = 0; i < trail->order.count; i++) {
    uint32_t index = trail->order.items[i];
    const tes_action_t* action = &model->actions.items[index];
    tes_ordering_t ordering = {tes_read_point(model, index), later, TES_REASON_CONFLICT, 0, 0};
    bool is_reading =
        !action->read_waived && (index == later || !trail->has_ended[ordering.earlier]);
    bool is_writing = !action->write_waived && !action->discards && index != later &&
                      !trail->has_ended[tes_end_point(index)];
    bool both_add = action->adds && last->adds;
    if (is_reading && tes_cells_overlap(cells, action->read, last_write)) {
      ordering.buffer = tes_region_buffer(model->trace, action->read);
    } else if (is_writing && (tes_cells_overlap(cells, action->write, last_read) ||
                              (!both_add && tes_cells_overlap(cells, action->write, last_write)))) {
      ordering.earlier = tes_end_point(index);
      ordering.buffer = tes_region_buffer(model->trace, action->write);
    } else {
      continue;
    }
    TES_PUSH(search->arena, &search->outcome->broken, ordering);
    return;
  }
}

static void find_ordering(const search_t* search, const char* flag, uint32_t later) {
  const tes_model_t* model = search->problem->model;
  tes_point_t earlier = search->promela.flags[strtol(flag, NULL, 10)];
  for (size_t i = 0; i < model->orderings.count && !search->outcome->broken.count; i++) {
    const tes_ordering_t* ordering = &model->orderings.items[i];
    if (ordering->earlier != earlier || ordering->later != later) continue;
    TES_PUSH(search->arena, &search->outcome->broken, *ordering);
  }
}

// `assertion` starts with the expression that failed.
static void read_finding(const search_t* search, const char* assertion, const char* replay) {
  tes_outcome_t* outcome = search->outcome;
  trail_t trail = read_trail(search, replay);
  tes_run_t* run = TES_NEW(search->arena, tes_run_t);
  *run = tes_run_given(search->arena, search->problem->model, trail.order.items, trail.order.count);
  outcome->trail = run;
  outcome->deadlock = tes_starts_with(assertion, "running");
  outcome->leftover = tes_starts_with(assertion, "s");
  if (outcome->deadlock || outcome->leftover) return;
  if (trail.order.count) {
    uint32_t last = trail.order.items[trail.order.count - 1];
    if (tes_starts_with(assertion, "users")) find_conflict(search, &trail, last);
    if (tes_starts_with(assertion, "ended[")) {
      find_ordering(search, assertion + strlen("ended["), last);
    }
    bool is_add = tes_starts_with(assertion, "0!=written");
    if (is_add || tes_starts_with(assertion, "written")) {
      TES_PUSH(search->arena, &outcome->unwritten_reads, (tes_unwritten_read_t){last, is_add});
    }
  }
  if (!outcome->broken.count && !outcome->unwritten_reads.count) {
    outcome->unfinished = "the full engine's trail does not replay";
  }
}

static const char* describe_early_end(const search_t* search, const char* assertion,
                                      const char* output) {
  const tes_verify_options_t* options = search->problem->options;
  if (assertion) {
    return tes_format(search->arena,
                      "the full search used up its %" PRId64 " steps; raise --max-steps",
                      options->max_steps);
  }
  if (strstr(output, "MEMLIM") || strstr(output, "out of memory")) {
    return tes_format(search->arena, "the full search used up its %s of memory; raise --max-memory",
                      tes_format_bytes(search->arena, options->max_memory));
  }
  return tes_pan_describe_failure(search->arena, "the full engine", 0, output);
}

static tes_status_t run_pan(search_t* search) {
  static const char violation[] = "assertion violated ";
  const char* pan = tes_path_join(search->arena, search->directory, "pan");
  const char* depth = tes_format(search->arena, "-m%" PRId64, search->promela.depth);
  const char* table = "-w18";  // the default hash table takes 128 MiB, even for a replay
  const char* output = NULL;
  TES_TRY(
      run_tool(search, "the full engine", (const char*[]){pan, depth, table, "-n", NULL}, &output));
  if (!output) return TES_OK;
  tes_pan_summary_t summary = tes_pan_summarize(search->arena, output);
  search->outcome->spin_version = summary.version;
  if (summary.errors == 0 && !summary.is_cut_short) return TES_OK;
  const char* assertion = strstr(output, violation);
  if (assertion) assertion += strlen(violation) + strspn(assertion + strlen(violation), " (");
  if (!assertion || tes_starts_with(assertion, "steps")) {
    search->outcome->unfinished = describe_early_end(search, assertion, output);
    return TES_OK;
  }
  const char* replay = NULL;
  TES_TRY(run_tool(search, "the replay", (const char*[]){pan, depth, table, "-r", "-S", NULL},
                   &replay));
  if (replay) read_finding(search, assertion, replay);
  return TES_OK;
}

// SPIN's translation takes time quadratic in the actions.
static int64_t most_actions(int64_t max_steps) {
  double share = (double)max_steps / (double)TES_DEFAULT_MAX_STEPS;
  return (int64_t)(LEAST_ACTIONS * sqrt(TES_MAX(share, 1)));
}

static const char* prepare(search_t* search) {
  const tes_problem_t* problem = search->problem;
  if (!problem->options->spin || !problem->options->cc) {
    return "this needs the full engine, which needs spin and a C compiler; put them on PATH";
  }
  int64_t most = most_actions(problem->options->max_steps);
  if ((int64_t)problem->model->actions.count > most) {
    return tes_format(search->arena,
                      "the full engine takes %" PRId64
                      " operations, and this has %zu; raise --max-steps",
                      most, problem->model->actions.count);
  }
  int64_t transitions = problem->options->max_steps / STEPS_OF_A_TRANSITION;
  search->promela = tes_promela_write(problem, TES_MAX(TES_MIN(transitions, INT32_MAX - 1), 1));
  if (search->promela.processes > MAX_PROCESSES) {
    return tes_format(search->arena, "SPIN runs %d processes, and the full model has %" PRId64,
                      MAX_PROCESSES, search->promela.processes);
  }
  if (search->promela.state_bytes > MAX_STATE_BYTES) {
    return tes_format(search->arena, "a state of the full model takes %" PRId64 " bytes, over %d",
                      search->promela.state_bytes, MAX_STATE_BYTES);
  }
  return NULL;
}

tes_status_t tes_engine_full(const tes_problem_t* problem, tes_outcome_t* out_outcome) {
  search_t search = {.problem = problem, .arena = problem->arena, .outcome = out_outcome};
  *out_outcome = (tes_outcome_t){.unfinished = prepare(&search)};
  if (out_outcome->unfinished) return TES_OK;
  tes_temporary_t directory;
  TES_TRY(tes_temporary_create(problem->diag, &directory));
  search.directory = directory.path;
  tes_status_t status = build_pan(&search);
  if (status == TES_OK) status = run_pan(&search);
  tes_temporary_remove(&directory);
  return status;
}
