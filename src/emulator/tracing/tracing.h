// The emulator as a writer of traces: what proves a launch of any PTX.
//
// A warp is a lane. Each cluster becomes a trace of its own, since nothing orders two clusters;
// that they leave each other's global memory alone is checked here. So are bounds, fences,
// registers in flight and the use of unwritten values, which become faults. docs/gpu.md is the
// manual.
//
// INVARIANTS
//
// - Only what branches, addresses and synchronisation depend on is computed. Unless an array
//   `steers`, the traces are the same whatever it holds.
// - The arrays' values are never changed.
// - What a schedule or a clock could change never reaches control without an inconclusive fault.

#ifndef TESSERA_EMULATOR_TRACING_TRACING_H_
#define TESSERA_EMULATOR_TRACING_TRACING_H_

#include "src/emulator/core/launch.h"
#include "src/trace/trace.h"

// Why some bytes hold no sound value.
typedef enum {
  TES_EMU_UNKNOWN,    // they are sound, but their value is not known
  TES_EMU_UNWRITTEN,  // nothing has written them
  TES_EMU_POISONED,   // they were made from a read of unwritten memory
} tes_emu_flaw_kind_t;

typedef struct {
  tes_emu_flaw_kind_t kind;
  tes_loc_t loc;     // of that read, or of what made them unknown
  const char* text;  // the buffer that was read; for an unknown, what follows "this depends on"
  int64_t tag;       // the caller's, by which it knows its own flaws again; 0 in a new one
} tes_emu_flaw_t;

typedef struct {
  uint64_t start;  // bytes
  uint64_t end;
  const tes_emu_flaw_t* flaw;
} tes_emu_flawed_run_t;

// In rising order, and not overlapping. Bytes that are in none are sound.
typedef TES_VEC(tes_emu_flawed_run_t) tes_emu_flaws_t;

// One allocation of the launch's heap.
typedef struct {
  const char* name;
  tes_shape_t shape;      // by which reports name its elements
  uint64_t address;       // from tes_emu_heap_lend
  tes_emu_flaws_t flaws;  // before the launch; replaced by those after it

  // Set by tracing.
  bool is_written;
  const tes_loc_t* steers;  // a load by which control depends on its values; or NULL
} tes_emu_array_t;

// A name for part of a block's dynamic shared memory, for reports and waivers.
typedef struct {
  const char* name;
  uint32_t offset;
  uint32_t bytes;
  tes_shape_t shape;  // of rank 0 if its elements are not in row-major order, or not known
} tes_emu_shared_name_t;

typedef struct {
  tes_emu_array_t* arrays;  // one for each allocation of the heap
  size_t array_count;
  const tes_emu_shared_name_t* shared_names;  // they do not overlap
  size_t shared_name_count;
  int64_t max_memory;  // bytes, for one trace and its search

  // Is given each trace, which lasts for the call. A cluster whose trace differs from an earlier
  // one's only by where it is in the grid is left out. It may set `*out_is_enough` to end the
  // tracing early, as after a finding.
  tes_status_t (*check)(void* context, const tes_trace_t* trace, bool* out_is_enough);
  void* context;

  // As in tes_trace_t; or NULL.
  bool (*is_set_aside)(void* context, tes_verdict_t kind, const tes_loc_t* read,
                       const char* buffer);
  void* set_aside_context;

  // Set by tracing.
  bool is_whole;  // every cluster ran to its end, so the arrays' flaws are those after the launch
} tes_emu_tracing_t;

// Findings, and what is not modelled, are in the traces. This gives TES_INVALID if an H100 would
// refuse the launch, and TES_INCONCLUSIVE, with an error, if an array that has no values `steers`.
// The caller may then lend it values and try again. Results are in the diagnostics' arena.
tes_status_t tes_emu_trace(tes_diag_t* diag, const tes_emu_launch_t* launch,
                           tes_emu_tracing_t* tracing);

#endif  // TESSERA_EMULATOR_TRACING_TRACING_H_
