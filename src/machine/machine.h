// The one interpreter of explicit IR. It gives the simulator its outputs and the verifier its
// trace, so the two cannot disagree about an op. docs/machine.md is its manual.
//
// Life cycle: decode each kernel once; create a machine and its buffers; launch; finish; destroy.
// A launch runs every core of every device by turns, on the calling thread, until all have ended or
// none can go on. DMAs complete the moment they start: other orders are the verifier's business.
//
// Invariants
// - One run stands for all schedules, provided that the verifier finds no race. So nothing that a
//   schedule could change, such as a semaphore's value, may reach a branch, an address or a size.
// - Nothing is guessed. An op that is not modelled, a value that control needs and the machine
//   lacks, and a budget that runs out are each inconclusive, at a place in the source.
// - A run is deterministic, and budgets count steps and bytes, so it ends alike on every host.
//
// Costs: a simulation takes time for each element that it computes, and memory for each array. A
// trace computes only the slice that control depends on, so it takes time for each op that is
// executed, whatever the size of its tiles, and memory for its events. Following poison is a second
// run.
//
// Folders: core/ is the interpreter and ops/ holds the ops that every chip has. tpu/ and hopper/
// each add a kind of chip, through core/chip_rules.h.

#ifndef TESSERA_MACHINE_MACHINE_H_
#define TESSERA_MACHINE_MACHINE_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/base/array.h"
#include "src/base/diag.h"
#include "src/ir/context.h"
#include "src/ir/kernel.h"
#include "src/target/chip.h"
#include "src/trace/contents.h"
#include "src/trace/trace.h"

typedef struct tes_machine_t tes_machine_t;
typedef struct tes_code_t tes_code_t;                      // a decoded kernel
typedef struct tes_machine_buffer_t tes_machine_buffer_t;  // an array on every device

typedef enum {
  // Computes every value. Unwritten floats are NaN.
  TES_MACHINE_SIMULATE,
  // Records events, and computes only what branches, addresses and sizes depend on.
  TES_MACHINE_TRACE,
  // Traces, and also follows poison (what is read from unwritten memory or out of range) element
  // by element. The read is a fault if it reaches an output, an address or a branch.
  TES_MACHINE_FOLLOW_POISON,
  // Traces, and also tells what each write holds, in stamps that stand for any inputs.
  TES_MACHINE_FOLLOW_STAMPS,
  // The same, but it computes all that is written, so that the stamps can stand for given values.
  TES_MACHINE_FOLLOW_VALUES,
} tes_machine_mode_t;

// --- Decoding ------------------------------------------------------------------------------------

// The code lives in the IR's arena and serves any number of machines; `kernel` must be expanded and
// outlive it. Its further parts are decoded with it. An op or attribute that the machine does not
// model gives TES_INCONCLUSIVE.
tes_status_t tes_code_decode(tes_ir_t* ir, const tes_kernel_t* kernel, tes_code_t** out_code);

// The number of cores on each device that the kernel was expanded for.
int tes_code_cores(const tes_code_t* code);

// The verifier control number `index` that it holds, or NULL past the last.
const char* tes_code_control(const tes_code_t* code, size_t index, tes_loc_t* out_loc);

typedef TES_VEC(int64_t) tes_constants_t;

// Appends the integers that its scalars are compared with, divided by or held to.
void tes_code_list_constants(const tes_code_t* code, tes_arena_t* arena,
                             tes_constants_t* constants);

// `needs` has an entry for each input and output: NULL, or the place that makes its values needed.
// Given the entries that the rest of the program needs, this adds those that the kernel's control
// and the given ones depend on, and tells whether it added any. With one entry for each buffer of
// a program, repeat over its launches until nothing changes.
//
// TES_MACHINE_FOLLOW_POISON also asks for the integers that masks are made of. It can do without
// them, and then takes it that the mask hides nothing.
bool tes_code_needs(tes_code_t* code, tes_machine_mode_t mode, const tes_loc_t** needs);

// --- Machines ------------------------------------------------------------------------------------

#define TES_MACHINE_DEFAULT_STEPS INT64_C(1000000000)
#define TES_MACHINE_DEFAULT_MEMORY (INT64_C(8) << 30)

// Is called with the text of each `debug_print` that a simulation runs, which has no final newline
// and lasts for the call. Without `print`, no text is made.
typedef struct {
  void (*print)(void* context, const char* text);
  void* context;
} tes_print_callback_t;

typedef struct {
  const tes_chip_t* chip;
  int devices;
  tes_machine_mode_t mode;
  tes_trace_t* trace;  // a new table; NULL to simulate
  // For the two modes that fill it in.
  tes_contents_t* contents;
  // Passing either gives TES_INCONCLUSIVE; 0 means the default. A step is one op on one lane, and
  // one more for every 64 elements that it computes.
  int64_t max_steps;
  int64_t max_memory_bytes;
  int64_t taken_bytes;  // of that memory, which others hold
  // Hears of a long run about once a second; may be NULL.
  void (*on_progress)(void* context, const char* text);
  void* progress_context;
  const bool* is_present;  // see tes_machine_select
  tes_print_callback_t printer;
  bool follows_nans;  // in a simulation; see "The origins of NaNs" below
} tes_machine_options_t;

tes_machine_t* tes_machine_create(tes_diag_t* diag, const tes_machine_options_t* options);
void tes_machine_destroy(tes_machine_t* machine);  // frees its buffers; accepts NULL

// From now on only the devices that `is_present` names run launches, and the host works on their
// buffers alone. NULL names all. The flags must last until the next call.
void tes_machine_select(tes_machine_t* machine, const bool* is_present);
bool tes_machine_is_present(const tes_machine_t* machine, int device);

// Counts the host's own work against the budget, and tells whether that still holds.
bool tes_machine_spend(tes_machine_t* machine, int64_t steps);

// How much of that budget has been used.
int64_t tes_machine_steps(const tes_machine_t* machine);

// Whether so much of a budget is gone that a long loop had better not be followed further.
bool tes_machine_is_strained(const tes_machine_t* machine);

// --- Buffers -------------------------------------------------------------------------------------

typedef struct {
  const char* name;
  tes_loc_t loc;
  tes_shape_t shape;  // on one device; semaphores start at zero
  tes_space_t space;
  bool written;       // holds something from the start: an input, a constant, a host's result
  bool has_values;    // else it is only a shape and takes no memory; see tes_code_needs
  bool is_result;     // its contents leave the kernels, so poison must not reach it
  bool is_unsettled;  // the machine sets this on semaphores that a stand-in has taken
} tes_buffer_options_t;

// A buffer outlives launches. A launch reads it in the shape that the kernel's argument has, so an
// alias or a reshaped view is the same buffer, passed again.
tes_status_t tes_machine_buffer_create(tes_machine_t* machine, const tes_buffer_options_t* options,
                                       tes_machine_buffer_t** out_buffer);

// One device's elements, row-major, to fill before a launch or to read after one. NULL if the
// buffer has no values.
void* tes_machine_buffer_data(tes_machine_buffer_t* buffer, int device);

// Spares a copy: the buffer, which must have values, reads these elements in place on `device`
// until a kernel may write to it. They must outlive the machine, and are never changed.
void tes_machine_buffer_lend(tes_machine_buffer_t* buffer, int device, const void* elements);

bool tes_machine_buffer_has_values(const tes_machine_buffer_t* buffer);
bool tes_machine_buffer_has_semaphores(const tes_machine_buffer_t* buffer);

// The host reads the whole buffer, or writes it, between two launches. Both are events, since a
// DMA may still be in flight. Writing makes every element sound.
void tes_machine_buffer_read(tes_machine_t* machine, tes_machine_buffer_t* buffer, tes_loc_t loc);
void tes_machine_buffer_write(tes_machine_t* machine, tes_machine_buffer_t* buffer, tes_loc_t loc);

// Makes every element sound without an event, as for a constant.
void tes_machine_buffer_reset(tes_machine_buffer_t* buffer);

// Sets `is_result` until the buffer is ended or released, which checks it as finishing does.
void tes_machine_buffer_make_result(tes_machine_buffer_t* buffer);

// Ends a buffer's life. It becomes unwritten again, so the next run of the program can use it anew.
tes_status_t tes_machine_buffer_end(tes_machine_t* machine, tes_machine_buffer_t* buffer);

// XLA frees the buffer after its use at `loc`. No DMA may still be using it.
void tes_machine_buffer_free(tes_machine_t* machine, tes_machine_buffer_t* buffer, tes_loc_t loc);

// Gives back the room of a buffer that nothing will use again.
void tes_machine_buffer_release(tes_machine_t* machine, tes_machine_buffer_t* buffer);

// --- The host's view of poison -------------------------------------------------------------------
//
// Each `loc` here must outlive the machine.

// A mark is an element's poison, in a form that needs no knowledge of origins: of two marks the
// greater counts. 0 is sound, and any other below TES_MARK_UNWRITTEN is sound but not known. Marks
// from there on are of unwritten elements, which may be moved and even passed out. Computing with
// one adds TES_MARK_USED, and it is then poison like any other.
enum { TES_MARK_UNWRITTEN = 1 << 16, TES_MARK_USED = 1 << 17 };

typedef struct {
  int64_t end;  // in row-major order; it starts where the one before ends
  int64_t mark;
} tes_mark_run_t;

typedef TES_VEC(tes_mark_run_t) tes_marks_t;  // empty if all the elements are sound

// Whether the machine follows the buffer's poison at all.
bool tes_machine_buffer_is_marked(const tes_machine_buffer_t* buffer);

// Whether a device's elements are sound: those in `box`, of the buffer taken as `shape`, or all.
bool tes_machine_buffer_is_sound(const tes_machine_buffer_t* buffer, int device,
                                 const tes_shape_t* shape, const tes_bounds_t* box);

// A device's marks. An unwritten element that gets used is reported as read at `loc`.
tes_marks_t tes_machine_buffer_marks(tes_machine_t* machine, const tes_machine_buffer_t* buffer,
                                     int device, const tes_loc_t* loc, tes_arena_t* arena);

// For a buffer that has just been written. The marks must be made of this machine's.
tes_status_t tes_machine_buffer_set_marks(tes_machine_t* machine, tes_machine_buffer_t* buffer,
                                          int device, tes_marks_t marks, const tes_loc_t* loc);

// The mark of a sound value that the machine does not have. `what` follows "this depends on".
int64_t tes_machine_unknown_mark(tes_machine_t* machine, const tes_loc_t* loc, const char* what);

// The mark of what a launch that the machine does not run has made of a read, at `loc`, of
// unwritten elements of `buffer`. That name must outlive the machine.
int64_t tes_machine_unwritten_read_mark(tes_machine_t* machine, const tes_loc_t* loc,
                                        const char* buffer);

// The buffer that was read or, for a sound mark, what follows "this depends on". Sets `out_loc`
// unless the mark has no origin.
const char* tes_machine_mark_origin(tes_machine_t* machine, int64_t mark, tes_loc_t* out_loc);

// The host copies a buffer to one as large, with its marks. Values that `source` lacks are unknown.
tes_status_t tes_machine_buffer_copy(tes_machine_t* machine, tes_machine_buffer_t* target,
                                     tes_machine_buffer_t* source, const tes_loc_t* loc);

// The same for a `target` without values that stands for either of two buffers: each element gets
// the worse of their marks. `out_grew` tells whether any is worse than in `first`.
tes_status_t tes_machine_buffer_join(tes_machine_t* machine, tes_machine_buffer_t* target,
                                     tes_machine_buffer_t* first, tes_machine_buffer_t* second,
                                     const tes_loc_t* loc, bool* out_grew);

// The host's control reads a scalar. Poison in it is reported; then, as for any value that the
// machine does not have, `out_is_known` is false.
tes_status_t tes_machine_buffer_decide(tes_machine_t* machine, tes_machine_buffer_t* buffer,
                                       int device, const tes_loc_t* loc, bool* out_is_known,
                                       int32_t* out_value);

// Ends the run with a fault of the host's, in the way that tes_machine_launch does.
tes_status_t tes_machine_stop(tes_machine_t* machine, tes_verdict_t kind, const tes_loc_t* loc,
                              const char* text);

// Notes in the trace that the program goes on, and is not followed further.
void tes_machine_end_trace(tes_machine_t* machine);

// --- The origins of NaNs -------------------------------------------------------------------------
//
// A simulation that `follows_nans` uses poison and marks for another purpose: each NaN has one that
// names its origin. An earlier origin has a greater mark, so where two NaNs meet, it counts. Such a
// simulation finds no fault of poison, so it is for a program that has already run without one.
//
// Each `loc` and `text` here must outlive the machine.

// The index of the array's first NaN from `from` on, or -1.
int64_t tes_array_find_nan(const tes_array_t* array, int64_t from);

// The mark of NaNs that arise at `loc`, outside the kernels. `text` says how: "this makes a NaN".
int64_t tes_machine_nan_mark(tes_machine_t* machine, const tes_loc_t* loc, const char* text);

// Gives that origin to the buffer's NaNs that have none. Without a `text` they are an input's.
tes_status_t tes_machine_buffer_claim_nans(tes_machine_t* machine, tes_machine_buffer_t* buffer,
                                           const tes_loc_t* loc, const char* text);

typedef struct {
  int64_t age;  // greater for an earlier origin; 0 if there is no NaN
  int64_t element;
  tes_loc_t loc;
  const char* text;  // in the machine's arena
} tes_nan_t;

// Of one device's NaNs that no input held, the one that arose first.
tes_nan_t tes_machine_buffer_oldest_nan(const tes_machine_t* machine,
                                        const tes_machine_buffer_t* buffer, int device);

// --- Running -------------------------------------------------------------------------------------

// One code, and the cores that run it.
typedef struct {
  tes_code_t* code;
  int cores;                             // on each device, of the kind that its kernel is for
  tes_machine_buffer_t* const* buffers;  // its kernel's inputs and outputs
} tes_launch_part_t;

enum { TES_MAX_LAUNCH_PARTS = 8 };

// The launch of a code and its further parts, each on the cores that it was expanded for. Gives the
// number of parts.
size_t tes_code_parts(tes_code_t* code, tes_machine_buffer_t* const* buffers,
                      tes_launch_part_t out_parts[TES_MAX_LAUNCH_PARTS]);

// Runs the parts together, as one launch: a core of one may wait for a core of another, on a
// semaphore among the buffers. On a TPU each part is for another kind of core. Hopper takes one.
//
// Scratch belongs to the code, and is at the same addresses in each launch; barrier semaphores last
// as long as the machine, by collective id.
//
// A simulation that deadlocks or overruns gives TES_FINDING and a located error. The other modes
// put their findings in the trace. When they cannot complete a launch they also give
// TES_FINDING, with no message: stop launching, and hand the table to the verifier.
tes_status_t tes_machine_launch(tes_machine_t* machine, const tes_launch_part_t* parts,
                                size_t count);

typedef enum {
  TES_STAND_IN_TAKES,       // what is unwritten in it becomes unknown
  TES_STAND_IN_OVERWRITES,  // all of it does
  TES_STAND_IN_CREATES,     // the same, for a new buffer
} tes_stand_in_use_t;

// What takes the place of a launch that cannot be run, in a trace. `loc` and `unknown` must outlive
// the machine.
typedef struct {
  const tes_loc_t* loc;
  const char* unknown;  // what it writes; follows "this depends on"
  tes_machine_buffer_t* const* buffers;
  const tes_stand_in_use_t* uses;  // by buffer
  size_t count;
  int collective_id;  // or -1
  bool communicates;
} tes_stand_in_t;

// Records all that the launch could have done to prevent a fault, and nothing that could cause one.
// It drains its semaphores, and so awaits every DMA on them. If it has any, or communicates, no
// device leaves it before all have got that far. It signals nothing, so a later launch that blocks
// on one of its semaphores has not shown a deadlock.
tes_status_t tes_machine_stand_in(tes_machine_t* machine, const tes_stand_in_t* stand_in);

// Waits for all that has been added to a stand-in's semaphores, its barrier semaphore among them.
void tes_machine_drain(tes_machine_t* machine, const tes_stand_in_t* stand_in);

// After the last launch: checks the results for poison and, in a simulation, that all semaphores
// are zero.
tes_status_t tes_machine_finish(tes_machine_t* machine);

// Whether a trace met a scalar load out of range and could not tell if its value matters. If so, or
// if the events show a read of unwritten memory, run the program again to follow the poison.
bool tes_machine_saw_poison(const tes_machine_t* machine);

#endif  // TESSERA_MACHINE_MACHINE_H_
