// Runs of bytes, and the few strided regions that stand for many of them.

#ifndef TESSERA_EMULATOR_TRACING_RUNS_H_
#define TESSERA_EMULATOR_TRACING_RUNS_H_

#include "src/trace/trace.h"

typedef struct {
  uint64_t start;
  uint64_t end;
} tes_emu_run_t;

typedef TES_VEC(tes_emu_run_t) tes_emu_runs_t;
typedef TES_VEC(tes_id_t) tes_emu_ids_t;

static inline void tes_emu_runs_add(tes_arena_t* arena, tes_emu_runs_t* runs, uint64_t start,
                                    uint64_t size) {
  tes_emu_run_t* last = runs->count ? &runs->items[runs->count - 1] : NULL;
  if (last && last->start <= start && start <= last->end) {
    last->end = TES_MAX(last->end, start + size);
  } else {
    TES_PUSH(arena, runs, (tes_emu_run_t){start, start + size});
  }
}

// Sorts them, and joins those that touch. `scratch` is room to do it in.
void tes_emu_runs_tidy(tes_arena_t* arena, tes_emu_runs_t* runs, tes_emu_runs_t* scratch);

// Appends regions that together are just these tidy runs, of a buffer that starts at `base`.
void tes_emu_runs_fit(tes_trace_t* trace, tes_id_t buffer, uint64_t base, const tes_emu_run_t* runs,
                      size_t count, tes_arena_t* arena, tes_emu_ids_t* out_regions);

#endif  // TESSERA_EMULATOR_TRACING_RUNS_H_
