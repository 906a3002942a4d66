// What a TPU program costs, known without a chip. docs/cost.md is the manual.
//
// The TPU compiler says what each kernel takes of VMEM, and schedules it (schedule.h). The machine
// says how often each loop and branch runs, and what the DMAs move (src/machine/profile.h). match.h
// ties the two together, estimate.c makes a time of them, and report.c writes that out.
//
// Invariants. The time is an estimate, and is called one wherever it appears. Where the machine has
// no counts there is none; what the compiler said is reported all the same. Nothing here starts the
// compiler or the machine, and everything lives in the diagnostics' arena.

#ifndef TESSERA_COST_COST_H_
#define TESSERA_COST_COST_H_

#include <jansson.h>

#include "src/cost/schedule.h"
#include "src/machine/profile.h"

typedef struct {
  tes_loc_t loc;
  bool is_counted;  // else it is the compiler's own, and taken to run once whenever it is reached
  double passes;    // on the busiest core, in all launches
} tes_span_cost_t;

typedef struct {
  const char* name;
  tes_loc_t loc;
  const tes_schedule_t* schedule;  // NULL for a kernel that runs on no TensorCore
  tes_span_cost_t* spans;

  bool has_estimate;  // and so the rest. Each is for all launches, on the slowest device.
  int64_t launches;
  double executed_bundles;  // of its busiest core
  int64_t hbm_bytes;
  int64_t exposed_bytes;
  int64_t remote_bytes;
  double compute_seconds;
  double memory_seconds;
  double seconds;
} tes_kernel_cost_t;

typedef struct {
  TES_VEC(tes_kernel_cost_t) kernels;
  bool has_estimate;  // every kernel has one
  double seconds;     // their sum
} tes_cost_t;

// If the machine could not run the program to its end, the profiles have no counts, and there may
// be none at all. A kernel for a TensorCore that has no schedule is TES_INCONCLUSIVE.
tes_status_t tes_cost_estimate(tes_diag_t* diag, const tes_chip_t* chip, tes_schedules_t schedules,
                               tes_profiles_t profiles, bool has_counts, tes_cost_t* out_cost);

// Sets `kernels` and `estimated_seconds` in a report.
void tes_cost_describe(const tes_cost_t* cost, json_t* report);

// A whole report, for a person.
const char* tes_cost_format(tes_arena_t* arena, const json_t* report);

// Reports the compiler's refusal at the first line in it that is in one of the diagnostics'
// sources, or else at `fallback`. Gives TES_FINDING.
tes_status_t tes_cost_report_refusal(tes_diag_t* diag, const char* message, tes_loc_t fallback);

// A place that the compiler named, in Tessera's spelling if it is in one of those sources.
bool tes_cost_find_source(const tes_diag_t* diag, tes_loc_t* loc);

#endif  // TESSERA_COST_COST_H_
