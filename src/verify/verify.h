// The verifier: traces in, a verdict out. It proves that no schedule of a trace has a race, a
// deadlock, a leftover or a read of unwritten memory, or it reports one that has. It knows nothing
// of the IR or of who wrote the trace. docs/verification.md has the rules and the argument.
//
// Each trace goes through the folders in this order:
//
//   model/     lowers it to threads of actions, and lists the orderings that must hold among them
//   engines/   has SPIN search the model's schedules for one that breaks an ordering or ends badly
//   explain/   replays what was found, and puts it into the user's names and lines
//   report/    writes the findings, and what the verdict covers, as text, JSON or HTML
//
// parts/ does the first two for the parts of a long trace, as they are written. proof.c takes one
// trace through the first three, and settles its waivers. verify.c gathers the results of all
// traces.
//
// LIFE CYCLE
//
//   tes_verify_begin;  tes_verify_check for each trace;  tes_verify_finish;  then any report.
//
// The calls that record something go anywhere between the first and the third. A verification lives
// in the diagnostics' arena, and quotes the sources registered there. It keeps no pointer into a
// trace. One thread uses it at a time.
//
// INVARIANTS
//
// - The verdict is `inconclusive` until tes_verify_finish. It becomes `ok` only if some trace was
//   checked, every lane of every trace ran to its end, every search said that it was complete, and
//   nothing was found that no waiver covers.
// - A race or a deadlock that a search finds is reported only once a replay has shown it. One that
//   does not replay is `inconclusive`.
// - A waiver hides no finding that it does not name.
// - Budgets count steps and bytes, so the same traces give the same report on every computer.
// - Findings go into the reports only. The diagnostics get just what makes a call fail.
//
// COSTS
//
// A check takes 100 to 300 bytes an event, and frees them before it returns. It counts what it
// allocates, and is inconclusive where that would pass `max_memory` together with the trace. Each
// search starts a program in a temporary folder; engines/engine.h has their times. A trace usually
// takes one search, and more when a waiver turns out to be needed. An unwritten read makes the
// writer run the program again.

#ifndef TESSERA_VERIFY_VERIFY_H_
#define TESSERA_VERIFY_VERIFY_H_

#include "src/base/array.h"
#include "src/base/diag.h"
#include "src/trace/contents.h"
#include "src/trace/trace.h"

typedef enum { TES_ENGINE_AUTO, TES_ENGINE_REDUCED, TES_ENGINE_FULL } tes_engine_t;
typedef enum { TES_DMA_ORDER_ANY, TES_DMA_ORDER_ROUTE } tes_dma_order_t;

#define TES_DEFAULT_MAX_STEPS INT64_C(20000000000)
#define TES_DEFAULT_MAX_MEMORY (INT64_C(4) << 30)

typedef struct {
  const char* name;    // of the program, for reports
  const char* target;  // "tpu_v5e"
  int launches;        // how many runs of the program each trace holds; 0 stands for 1
  tes_engine_t engine;
  tes_dma_order_t dma_order;
  bool sweeps_all;             // no ordering is spared the sweeps, however plainly it holds
  bool strict;                 // a warning makes an `ok` inconclusive
  bool allows_equal_writes;    // writes may race where they are shown to hold the same bits
  const char* waivers_path;    // or NULL
  bool allows_unused_waivers;  // as when several programs share the file
  bool shows_unreached;        // lists each unreached branch, where one line would stand for all
  const char* html_path;       // where the caller will put the timeline, for a note; or NULL
  int64_t max_steps;           // of one search; 0 for the default
  int64_t max_memory;          // bytes, of a trace and its search together; 0 for the default

  const char* pan;   // //src/verify:pan, the reduced engine
  const char* spin;  // only the full engine needs these two; either may be NULL
  const char* cc;

  // Hears of a long search about once a second; may be NULL.
  void (*on_progress)(void* context, const char* text);
  void* progress_context;
} tes_verify_options_t;

// A part of the program that is not checked, while the rest is.
typedef struct {
  const char* kernel;      // its name; NULL for the host's work from some point on
  bool is_one_of_several;  // so the report says which
} tes_verify_omission_t;

// The inputs that a trace was made from, for its findings to show. It must outlive the
// verification.
typedef struct tes_verify_arrays_t {
  tes_arrays_t arrays;
  const char** names;  // of those that are integers and worth showing; NULL for the others
} tes_verify_arrays_t;

// "lengths = [0, 3], table = [[0, 0], [0, 0]]". A large array has only its shape.
const char* tes_verify_describe_arrays(tes_arena_t* arena, const tes_verify_arrays_t* arrays);

// Who chose an input set. Those that a solver did are not counted.
typedef enum { TES_INPUT_GIVEN, TES_INPUT_DRAWN, TES_INPUT_SOLVED } tes_input_origin_t;

typedef struct {
  const char* name;  // of the input set: "seed 3"; NULL if it is the only one
  const tes_trace_t* trace;

  // Kernels read padding and mask it, so an unwritten read is a fault only if its value matters. To
  // learn that, the verifier calls this when the events show such a read, or when poison is waived.
  // It runs the program again into `out_trace`, following poison element by element, and leaves an
  // UNINIT fault, at the read, for each one that reaches an output, an address or a branch. If it
  // is NULL or returns false, every unwritten read is a finding.
  bool (*trace_poison)(void* context, tes_trace_t* out_trace);
  void* context;

  // If not NULL, the input set was checked before, and this is the trace of another way to run the
  // program, such as another order of its launches. The text becomes a note of each finding.
  const char* variant;

  // The verifier calls this, with the same context, when two writes race. It runs the program again
  // into `out_trace`, and answers `contents`. If it is NULL or returns false, no writes are equal.
  bool (*trace_contents)(void* context, tes_trace_t* out_trace, tes_contents_t* contents);

  bool is_counted;  // an earlier trace of this input set was checked, if only for its faults
  // If not NULL, the trace's inconclusive faults are reasons for tes_verify_leave_out.
  const tes_verify_omission_t* omission;

  const tes_verify_arrays_t* arrays;  // or NULL
  tes_input_origin_t origin;
} tes_verify_input_t;

typedef struct tes_verification_t tes_verification_t;

// Copies the options, but not their strings, and reads the waivers.
tes_status_t tes_verify_begin(tes_diag_t* diag, const tes_verify_options_t* options,
                              tes_verification_t** out_verification);

// Ties the waivers to the sources that the diagnostics hold. Call it once the program is loaded.
void tes_verify_note_sources(tes_verification_t* verification);

// Lets waivers call `other_name` the buffers and semaphores that traces call `name`. The caller
// sees to it that all which have that name have the other too. Call it before any check.
void tes_verify_other_name(tes_verification_t* verification, const char* name,
                           const char* other_name);

// Searches one trace, which may be freed afterwards. Returns TES_OK whatever it finds, and fails
// only if a tool cannot be run or a file cannot be written.
tes_status_t tes_verify_check(tes_verification_t* verification, const tes_verify_input_t* input);

// How much of `max_memory` is taken: by the program itself, and by a check in progress with its
// trace.
int64_t tes_verify_memory_used(const tes_verification_t* verification);

// Checks and drops the parts of traces, while they are written; see src/trace/part.h. A trace that
// is short keeps them all.
typedef struct tes_part_checker_t tes_part_checker_t;

tes_part_checker_t* tes_part_checker_create(const tes_verification_t* verification);
void tes_part_checker_destroy(tes_part_checker_t* checker);  // accepts NULL

// Sets the `end_part` of a new trace. A part that is like one of an earlier trace needs no search.
void tes_part_checker_attach(tes_part_checker_t* checker, tes_trace_t* trace);

// Records the value that a parameter of the program had, which ties a proof to one build.
void tes_verify_param(tes_verification_t* verification, const char* name, const char* value);

// Records the hash of the code that ships, which ties a proof to it; NULL if it does not compile.
void tes_verify_code(tes_verification_t* verification, const char* sha256);

// Records the hash of one source file.
void tes_verify_source(tes_verification_t* verification, const char* name, const char* sha256);

// What an `ok` may lean on.
typedef enum {
  TES_WARNING_UNREACHED_BRANCH,
  TES_WARNING_UNWRITTEN_OUTPUT,
  TES_WARNING_VMEM_LIMIT,
  TES_WARNING_NO_PROOF,
} tes_warning_kind_t;

void tes_verify_warn(tes_verification_t* verification, tes_warning_kind_t kind, tes_loc_t loc,
                     const char* text);

// Adds a sentence to what the verdict covers: "the launch under the host's loop is verified alone".
void tes_verify_remark(tes_verification_t* verification, tes_loc_t loc, const char* text);

// `text` completes "the verdict relies on this: ".
void tes_verify_assume(tes_verification_t* verification, tes_loc_t loc, const char* text);

// Makes the verdict inconclusive, unless there is a finding, for a reason from outside the traces.
void tes_verify_give_up(tes_verification_t* verification, tes_loc_t loc, const char* reason);

// The same for a part that the traces leave out. It is listed after the findings, however many
// there are, and is none for tes_verify_has_findings.
void tes_verify_leave_out(tes_verification_t* verification, tes_verify_omission_t omission,
                          tes_loc_t loc, const char* reason);

bool tes_verify_has_findings(const tes_verification_t* verification);

// Settles the verdict, and returns the exit status that goes with it. If the verdict is `ok`, a
// waiver that nothing needed is an error in the diagnostics, and gives TES_INVALID, unless the
// options allow that.
tes_status_t tes_verify_finish(tes_verification_t* verification);

tes_verdict_t tes_verify_verdict(const tes_verification_t* verification);
const char* tes_verdict_name(tes_verdict_t verdict);

// The reports, in the verification's arena. Each ends with a newline. docs/verification.md lists
// the fields of the JSON.
const char* tes_verify_text(const tes_verification_t* verification);
const char* tes_verify_json(const tes_verification_t* verification);
const char* tes_verify_html(const tes_verification_t* verification);

// The full model of one trace, for use with SPIN by hand. It needs no tool. A trace that its writer
// could not finish gives TES_INCONCLUSIVE, with the reason in the diagnostics.
tes_status_t tes_verify_promela(tes_diag_t* diag, const tes_verify_options_t* options,
                                const tes_trace_t* trace, const char** out_model);

// From "auto", "reduced" or "full", and from "any" or "route".
bool tes_engine_from_name(const char* name, tes_engine_t* out_engine);
bool tes_dma_order_from_name(const char* name, tes_dma_order_t* out_order);

#endif  // TESSERA_VERIFY_VERIFY_H_
