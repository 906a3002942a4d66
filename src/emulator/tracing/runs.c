#include "src/emulator/tracing/runs.h"

// The most runs after which a pattern is expected to repeat: a swizzle's eight rows of eight
// pieces.
enum { MAX_PERIOD = 64 };

// Appends the union of two rising lists to `out`, which has room.
static void merge(const tes_emu_run_t* a, const tes_emu_run_t* middle, const tes_emu_run_t* end,
                  tes_emu_runs_t* out) {
  tes_emu_run_t* first = out->items + out->count;
  tes_emu_run_t* next = first;
  for (const tes_emu_run_t* b = middle; a < middle || b < end;) {
    tes_emu_run_t run = b == end || (a < middle && a->start <= b->start) ? *a++ : *b++;
    if (next > first && run.start <= next[-1].end) {
      next[-1].end = TES_MAX(next[-1].end, run.end);
    } else {
      *next++ = run;
    }
  }
  out->count += (size_t)(next - first);
}

static const tes_emu_run_t* end_of_rise(const tes_emu_run_t* run, const tes_emu_run_t* end) {
  if (run == end) return end;
  for (run++; run < end && run[-1].start <= run->start;) run++;
  return run;
}

// A warp's addresses mostly rise, and those of its next instruction fill the gaps. So rising
// stretches are merged in pairs, and the list shrinks as it goes.
void tes_emu_runs_tidy(tes_arena_t* arena, tes_emu_runs_t* runs, tes_emu_runs_t* scratch) {
  if (runs->count < 2) return;
  if (scratch->capacity < runs->count) {
    scratch->capacity = 2 * runs->count;
    scratch->items = TES_NEW_ARRAY(arena, tes_emu_run_t, scratch->capacity);
  }
  for (size_t merges = 2; merges > 1;) {
    const tes_emu_run_t* end = runs->items + runs->count;
    merges = scratch->count = 0;
    for (const tes_emu_run_t* first = runs->items; first < end; merges++) {
      const tes_emu_run_t* middle = end_of_rise(first, end);
      const tes_emu_run_t* last = end_of_rise(middle, end);
      merge(first, middle, last, scratch);
      first = last;
    }
    runs->count = scratch->count;
    for (size_t i = 0; i < runs->count; i++) runs->items[i] = scratch->items[i];
  }
}

typedef struct {
  tes_trace_t* trace;
  uint64_t base;
  tes_arena_t* arena;
  tes_emu_ids_t* regions;
} fitter_t;

// How many times the first `period` runs follow one another at one distance.
static size_t count_repeats(const tes_emu_run_t* runs, size_t count, size_t period) {
  uint64_t stride = runs[period].start - runs[0].start;
  size_t i = period;
  while (i < count && runs[i].start - runs[i - period].start == stride &&
         runs[i].end - runs[i - period].end == stride) {
    i++;
  }
  return i / period;
}

// `outer` has the dimensions along which all of `runs` are repeated.
static void fit(const fitter_t* fitter, const tes_emu_run_t* runs, size_t count,
                const tes_region_t* outer) {
  while (count) {
    size_t period = 1;
    size_t repeats = 1;
    size_t longest = outer->rank < TES_REGION_MAX_RANK ? TES_MIN(MAX_PERIOD, count / 2) : 0;
    for (size_t trial = 1; trial <= longest && period * repeats < count; trial++) {
      size_t found = count_repeats(runs, count, trial);
      if (found < 2 || trial * found <= period * repeats) continue;
      period = trial;
      repeats = found;
    }
    tes_region_t region = *outer;
    if (repeats > 1) {
      region.counts[region.rank] = (int64_t)repeats;
      region.strides[region.rank++] = 8 * (int64_t)(runs[period].start - runs[0].start);
      fit(fitter, runs, period, &region);
    } else {
      region.offset = 8 * (int64_t)(runs[0].start - fitter->base);
      region.run = 8 * (int64_t)(runs[0].end - runs[0].start);
      TES_PUSH(fitter->arena, fitter->regions, tes_trace_region(fitter->trace, &region));
    }
    runs += period * repeats;
    count -= period * repeats;
  }
}

void tes_emu_runs_fit(tes_trace_t* trace, tes_id_t buffer, uint64_t base, const tes_emu_run_t* runs,
                      size_t count, tes_arena_t* arena, tes_emu_ids_t* out_regions) {
  fit(&(fitter_t){trace, base, arena, out_regions}, runs, count, &(tes_region_t){.buffer = buffer});
}
