// Runs a back end's passes over a kernel, and lets the caller watch the IR between them.
//
// A back end is a few lists of named passes: src/tpu/passes.c and src/hopper/passes.c. A job is one
// kernel on its way through one list. docs/ir.md says how to print and test what a pass did.
//
// Invariants
// - A pass that succeeds leaves IR that tes_ir_validate accepts. One that fails has said why in the
//   diagnostics, may leave the IR half rewritten, and ends the job.
// - Watching changes nothing: the passes give the same result whether or not there is a watch.
//
// Costs: without a watch, nothing but the calls. Validating walks the kernel after every pass.

#ifndef TESSERA_IR_PASSES_H_
#define TESSERA_IR_PASSES_H_

#include <stdbool.h>
#include <stddef.h>

#include "src/ir/context.h"
#include "src/ir/kernel.h"
#include "src/target/chip.h"

typedef struct {
  tes_ir_t* ir;
  const tes_chip_t* chip;
  tes_kernel_t* kernel;
  void* state;  // what the passes of one list hand on to each other; the list says its type
  // The kernel is the `shipped` twin of one that has verifier controls. It is expanded only so that
  // the other can follow its schedule.
  bool is_twin;

  // The runner starts this as the kernel's module. A pass that translates the kernel into a module
  // of another form puts that one here.
  MlirModule module;
  bool is_broken;  // the job failed because a pass left invalid IR: a fault of ours, not the user's
} tes_job_t;

typedef tes_status_t tes_pass_function_t(tes_job_t* job);

typedef enum {
  TES_PASS_REWRITES,  // may change the IR or the kernel's facts, and may refuse the kernel too
  TES_PASS_CHECKS,    // changes nothing; it only refuses
  TES_PASS_LANDMARK,  // has no function; it names IR that comes from elsewhere or goes elsewhere
} tes_pass_kind_t;

typedef struct {
  const char* name;  // as --print-ir-after takes it
  tes_pass_kind_t kind;
  tes_pass_function_t* run;
} tes_pass_t;

// The landmarks at the two ends of every back end's first list. What the machine decodes, and so
// what is simulated or proved, is exactly the kernel as it stands at the second.
#define TES_PASS_FRONT_END "front-end"
#define TES_PASS_EXPANSION "expansion"

typedef struct {
  const tes_pass_t* items;
  size_t count;
} tes_passes_t;

#define TES_PASSES(array) ((tes_passes_t){(array), TES_COUNT(array)})

// Runs the passes in order, up to the first that fails, and gives that one's status.
tes_status_t tes_passes_run(tes_passes_t passes, tes_job_t* job);

// A new list of the passes of both, in the arena.
tes_passes_t tes_passes_join(tes_arena_t* arena, tes_passes_t first, tes_passes_t second);

// tes_ir_simplify as a pass.
tes_pass_function_t tes_pass_simplify;

// --- Watching ------------------------------------------------------------------------------------

// What a watcher is shown after a pass. It is valid during the call, and must not be changed.
typedef struct {
  const tes_job_t* job;
  const tes_pass_t* pass;
  bool has_failed;  // the pass refused the kernel, or left invalid IR
} tes_snapshot_t;

// The caller owns it, and points the `watch` of each tes_ir_t at it before any pass runs.
typedef struct tes_watch_t {
  bool validates;  // every pass must leave valid IR, or the job fails with the pass's name
  void (*see)(void* context, const tes_snapshot_t* snapshot);  // may be NULL
  void* context;
  bool is_muted;  // `see` is not called: set this around passes that are run again for a hash
} tes_watch_t;

// The IR as text, under comments with the kernel's facts that the IR does not hold, such as its
// cores. The text lives in the context's arena.
const char* tes_job_print(const tes_job_t* job);

#endif  // TESSERA_IR_PASSES_H_
