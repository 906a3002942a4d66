#include "src/verify/parts/screen.h"

#include <pthread.h>

#include "src/base/process.h"
#include "src/verify/engines/engine.h"

typedef struct {
  tes_screening_t* screening;
  tes_verify_options_t options;
  tes_problem_t problem;
} job_t;

static bool hands_on_through_memory(const tes_problem_t* problem) {
  const tes_model_t* model = problem->model;
  for (size_t i = 0; i < problem->conflicts.orderings.count; i++) {
    const tes_ordering_t* ordering = &problem->conflicts.orderings.items[i];
    if (model->trace->buffers.items[ordering->buffer].scope) continue;
    const tes_event_t* earlier = tes_action_event(model, tes_point_action(ordering->earlier));
    if (earlier->lane != tes_action_event(model, ordering->later)->lane) return true;
  }
  return false;
}

static void search(void* context) {
  job_t* job = context;
  tes_problem_t* problem = &job->problem;
  tes_screening_t* screening = job->screening;
  tes_trace_t trace = tes_part_copy_finish(problem->arena, screening->copy);
  tes_outcome_t outcome;
  if (tes_problem_lower(problem, &trace, NULL) || problem->model->negative_event != TES_UNREACHED ||
      tes_problem_analyze(problem) || tes_engine_reduced(problem, &outcome) != TES_OK) {
    return;
  }
  screening->has_fault = outcome.deadlock || outcome.leftover || outcome.broken.count;
  if (outcome.unfinished || hands_on_through_memory(problem)) return;
  for (size_t i = 0; i < problem->conflicts.unwritten_reads.count; i++) {
    uint32_t action = problem->conflicts.unwritten_reads.items[i].action;
    screening->reads_unwritten[tes_action_event(problem->model, action)->site] = true;
  }
  screening->effort = outcome.effort;
  screening->verdict = screening->has_fault ? TES_PART_FAULTY : TES_PART_ORDERLY;
}

// An error is dropped with its diagnostics. The part then stays, and its next search meets it
// again.
static void* run_job(void* context) {
  job_t* job = context;
  tes_meter_t meter = {.limit = job->options.max_memory};
  tes_diag_t diag = {.arena = tes_arena_create()};
  job->problem = (tes_problem_t){&diag, &job->options, .arena = tes_arena_create_metered(&meter)};
  tes_arena_attempt(job->problem.arena, search, job);
  tes_arena_destroy(job->problem.arena);
  tes_arena_destroy(diag.arena);
  job->problem = (tes_problem_t){0};
  return NULL;
}

// Interrupts are held in all threads, so that each can remove its files first.
void tes_parts_screen(const tes_verify_options_t* options, int64_t max_bytes,
                      tes_screening_t* screenings, size_t count) {
  job_t jobs[TES_MAX_SCREENINGS];
  pthread_t threads[TES_MAX_SCREENINGS];
  bool has_thread[TES_MAX_SCREENINGS];
  sigset_t before = tes_process_hold_interrupts();
  for (size_t i = 0; i < count; i++) {
    jobs[i] = (job_t){&screenings[i], .options = *options};
    jobs[i].options.max_memory = max_bytes / (int64_t)count;
    jobs[i].options.on_progress = NULL;
    has_thread[i] = i > 0 && pthread_create(&threads[i], NULL, run_job, &jobs[i]) == 0;
  }
  for (size_t i = 0; i < count; i++) {
    if (has_thread[i]) {
      pthread_join(threads[i], NULL);
    } else {
      run_job(&jobs[i]);
    }
  }
  tes_process_release_interrupts(&before);
}
