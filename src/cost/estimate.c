// A core issues one bundle a cycle, and a device's HBM moves bytes at its full rate. The two go on
// side by side, but for the DMAs that a core waits for as soon as it has started them.

#include <stdlib.h>
#include <string.h>

#include "src/cost/cost.h"
#include "src/cost/match.h"

// The spans of one body share its passes: they are the copies that unrolling made.
static void count_passes(const tes_schedule_t* schedule, const int* bodies, const int* copies,
                         const tes_core_profile_t* core, double* out_passes) {
  for (size_t i = 0; i < schedule->spans.count; i++) {
    out_passes[i] = bodies[i] == TES_NO_BODY ? out_passes[schedule->spans.items[i].parent]
                                             : (double)core->passes[bodies[i]] / copies[bodies[i]];
  }
}

static double count_bundles(const tes_schedule_t* schedule, const double* passes) {
  double bundles = 0;
  for (size_t i = 0; i < schedule->spans.count; i++) {
    const tes_bundle_span_t* span = &schedule->spans.items[i];
    bundles += (double)(span->end - span->first) * (passes[i] - (i ? passes[span->parent] : 0));
  }
  return bundles;
}

// XLA copies these from HBM before the launch, or back after it.
static int64_t bytes_of_staged_arguments(const tes_kernel_t* kernel) {
  int64_t bytes = 0;
  for (int i = 0; i < tes_kernel_buffer_count(kernel); i++) {
    const tes_argument_t* argument = &kernel->arguments[i];
    if (argument->space == TES_SPACE_VMEM) bytes += tes_shape_bytes(&argument->shape);
  }
  return bytes;
}

// The cores of one device, which start at `cores`.
static tes_kernel_cost_t time_device(const tes_chip_t* chip, const tes_profile_t* profile,
                                     const tes_core_profile_t* cores, const double* bundles,
                                     size_t count) {
  int64_t staged = cores->passes[0] * bytes_of_staged_arguments(profile->kernel);
  tes_kernel_cost_t cost = {.has_estimate = true,
                            .launches = cores->passes[0],
                            .hbm_bytes = staged,
                            .exposed_bytes = staged};
  for (size_t i = 0; i < count; i++) {
    cost.executed_bundles = TES_MAX(cost.executed_bundles, bundles[i]);
    cost.hbm_bytes += cores[i].hbm_bytes;
    cost.exposed_bytes += cores[i].exposed_bytes;
    cost.remote_bytes += cores[i].remote_bytes;
  }
  double rate = 1e9 * chip->hbm_gb_per_second;
  cost.compute_seconds = cost.executed_bundles / (1e6 * chip->clock_mhz);
  cost.memory_seconds = (double)cost.hbm_bytes / rate;
  cost.seconds =
      TES_MAX(cost.compute_seconds + ((double)cost.exposed_bytes / rate), cost.memory_seconds);
  return cost;
}

static tes_kernel_cost_t estimate(tes_arena_t* arena, const tes_chip_t* chip,
                                  const tes_schedule_t* schedule, const tes_profile_t* profile,
                                  bool has_counts) {
  size_t count = schedule->spans.count;
  const int* bodies = tes_match_spans(arena, schedule, profile);
  int* copies = TES_NEW_ARRAY(arena, int, profile->bodies.count);
  tes_span_cost_t* spans = TES_NEW_ARRAY(arena, tes_span_cost_t, count);
  for (size_t i = 0; i < count; i++) {
    if (schedule->spans.items[i].kind == TES_SPAN_LOOP) spans[i].loc = profile->kernel->loc;
    if (bodies[i] == TES_NO_BODY) continue;
    copies[bodies[i]]++;
    spans[i] = (tes_span_cost_t){*profile->bodies.items[bodies[i]].loc, .is_counted = has_counts};
  }
  if (!has_counts) return (tes_kernel_cost_t){.spans = spans};
  const tes_core_profile_t* cores = profile->cores.items;
  double* bundles = TES_NEW_ARRAY(arena, double, profile->cores.count);
  double* passes = TES_NEW_ARRAY(arena, double, count);
  size_t busiest = 0;
  tes_kernel_cost_t slowest = {.has_estimate = true};
  for (size_t i = 0, first = 0; i < profile->cores.count; i++) {
    count_passes(schedule, bodies, copies, &cores[i], passes);
    bundles[i] = count_bundles(schedule, passes);
    if (bundles[i] > bundles[busiest]) busiest = i;
    for (size_t k = 0; k < count && busiest == i; k++) spans[k].passes = passes[k];
    if (i + 1 < profile->cores.count && cores[i + 1].device == cores[i].device) continue;
    tes_kernel_cost_t device =
        time_device(chip, profile, cores + first, bundles + first, i + 1 - first);
    if (device.seconds > slowest.seconds) slowest = device;
    first = i + 1;
  }
  slowest.spans = spans;
  return slowest;
}

// A span that has no place yet is put at its jump's line, or else at the first of its
// instructions'.
static void place_spans(const tes_diag_t* diag, tes_kernel_cost_t* cost) {
  for (size_t i = 0; i < cost->schedule->spans.count; i++) {
    const tes_bundle_span_t* span = &cost->schedule->spans.items[i];
    tes_loc_t* loc = &cost->spans[i].loc;
    if (loc->file) continue;
    *loc = span->loc;
    if (!loc->file && span->lines.count > 0) {
      const char* key = span->lines.items[0];
      const char* colon = strrchr(key, ':');
      *loc = (tes_loc_t){tes_arena_copy(diag->arena, key, (size_t)(colon - key)),
                         .line = (int)strtol(colon + 1, NULL, 10)};
    }
    if (loc->file) (void)tes_cost_find_source(diag, loc);
  }
}

static bool is_on_tensor_core(const tes_profile_t* profile) {
  return profile->kernel->core_kind == TES_CORE_TENSOR && !profile->kernel->next_part;
}

// By profile: its schedule, or NULL. The compiler makes one for each place that launches a kernel,
// and they are alike. Kernels that score the same take schedules in their order.
static const tes_schedule_t** assign(tes_arena_t* arena, tes_schedules_t schedules,
                                     tes_profiles_t profiles) {
  const tes_schedule_t** chosen = TES_NEW_ARRAY(arena, const tes_schedule_t*, profiles.count);
  int* uses = TES_NEW_ARRAY(arena, int, schedules.count);
  for (size_t i = 0; i < profiles.count; i++) {
    size_t best = 0;
    int best_score = 0;
    for (size_t k = 0; k < schedules.count && is_on_tensor_core(profiles.items[i]); k++) {
      int score = tes_match_score(arena, &schedules.items[k], profiles.items[i]);
      if (score < best_score || (score == best_score && uses[k] >= uses[best])) continue;
      best = k;
      best_score = score;
    }
    if (best_score == 0) continue;
    chosen[i] = &schedules.items[best];
    uses[best]++;
  }
  return chosen;
}

static tes_status_t report_missing(tes_diag_t* diag, tes_loc_t loc, const char* name) {
  return tes_fail(diag, TES_INCONCLUSIVE, loc,
                  "the TPU compiler takes %s, but dumped no schedule of it that Tessera can read",
                  name);
}

tes_status_t tes_cost_estimate(tes_diag_t* diag, const tes_chip_t* chip, tes_schedules_t schedules,
                               tes_profiles_t profiles, bool has_counts, tes_cost_t* out_cost) {
  tes_arena_t* arena = diag->arena;
  *out_cost = (tes_cost_t){.has_estimate = has_counts};
  if (!has_counts && profiles.count + schedules.count == 0) {
    return report_missing(diag, TES_NOWHERE, "the program");
  }
  for (size_t i = 0; i < schedules.count && profiles.count == 0; i++) {
    const tes_schedule_t* schedule = &schedules.items[i];
    tes_kernel_cost_t cost = {
        schedule->name, .schedule = schedule,
        .spans = TES_NEW_ARRAY(arena, tes_span_cost_t, schedule->spans.count)};
    place_spans(diag, &cost);
    TES_PUSH(arena, &out_cost->kernels, cost);
  }
  const tes_schedule_t** chosen = assign(arena, schedules, profiles);
  for (size_t i = 0; i < profiles.count; i++) {
    const tes_kernel_t* kernel = profiles.items[i]->kernel;
    if (!chosen[i] && is_on_tensor_core(profiles.items[i])) {
      return report_missing(diag, kernel->loc, kernel->name);
    }
    tes_kernel_cost_t cost = chosen[i]
                                 ? estimate(arena, chip, chosen[i], profiles.items[i], has_counts)
                                 : (tes_kernel_cost_t){0};
    cost.name = kernel->name;
    cost.loc = kernel->loc;
    cost.schedule = chosen[i];
    if (chosen[i]) {
      place_spans(diag, &cost);
    } else {
      tes_diag_printf(
          diag, TES_SEVERITY_WARNING, kernel->loc,
          "there is no estimate: only a TensorCore's schedule is read, and %s runs on a SparseCore",
          kernel->name);
    }
    TES_PUSH(arena, &out_cost->kernels, cost);
    out_cost->has_estimate &= cost.has_estimate;
    out_cost->seconds += cost.seconds;
  }
  return TES_OK;
}
