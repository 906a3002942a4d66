// What the files of this folder share. The tracer is an observer of the emulator's core.
//
//   tracing.c      runs the clusters, starts afresh after a wish, and hands over the traces
//   slice.h        which instructions are computed, over roles.h and graph.h
//   execute.c      a step: what is run, and what is only followed
//   registers.c    the flaws and the stamps of registers
//   memory.c       addresses, the marks of bytes (shadow.h, flaws.h), and the values that control
//   needs access.c, copies.c, products.c    loads, stores and atomics; TMA and cp.async; wgmma
//   batches.c      gathers a warp's accesses between two synchronisations into few events
//   barriers.c     events for mbarriers and plain barriers
//   probes.c       what a kernel does when a try_wait fails
//   pool.c         the orders in which setmaxnreg may be served
//   fences.c       the check of proxy fences
//   writer.c       a cluster's trace: its objects and faults
//   repeats.c      knows a trace that differs from an earlier one only by its place in the grid
//   rivals.c       races between clusters
//
// Addresses here are *keys*: a global address, or a shared one with its block's rank.

#ifndef TESSERA_EMULATOR_TRACING_TRACER_H_
#define TESSERA_EMULATOR_TRACING_TRACER_H_

#include "src/base/file.h"
#include "src/emulator/core/observer.h"
#include "src/emulator/tracing/flaws.h"
#include "src/emulator/tracing/runs.h"
#include "src/emulator/tracing/slice.h"
#include "src/target/register_pool.h"

// The threads in which a register is flawed, and those of them in which nothing has written it.
typedef struct {
  uint32_t flawed;
  uint32_t unwritten;
} tes_emu_health_t;

// Which bits of a value are flawed in each thread, and by what.
typedef struct {
  tes_emu_values_t bits;
  tes_emu_mark_t marks[TES_EMU_WARP_SIZE];
} tes_emu_damage_t;

typedef enum {
  TES_EMU_BATCH_LOAD,
  TES_EMU_BATCH_STORE,
  TES_EMU_BATCH_ATOMIC,
  TES_EMU_BATCH_ATOMIC_LOAD,  // to the verifier, an atomic like any other
  TES_EMU_BATCH_COPY_READ,    // by cp.async, as is the next
  TES_EMU_BATCH_COPY_WRITE,
  TES_EMU_BATCH_KINDS,
} tes_emu_batch_kind_t;

// The accesses of one kind that one line has made since its warp last synchronised.
typedef struct {
  tes_emu_batch_kind_t kind;
  uint32_t instruction;  // the first
  tes_emu_runs_t runs;
  size_t tidy_count;  // of the runs, when they were last tidied
  uint64_t contents;  // a hash of what it stores, and where
  bool is_unstamped;  // some of that is not in the hash
  bool is_narrow;     // some are atomic only within their block or cluster
} tes_emu_batch_t;

// Copies that a warp's threads have started between two commits.
typedef struct {
  tes_id_t semaphore;
  uint32_t number;   // of commits before it
  uint32_t reading;  // the threads that have yet to wait for its reads
  uint32_t writing;
  uint32_t writer;  // for cp.async: its entry among the cluster's `writers`
  size_t first_event;
} tes_emu_group_t;

typedef struct {
  TES_VEC(tes_emu_group_t) groups;
  size_t first_reading;  // those before it have been read, and before the next written
  size_t first_writing;
} tes_emu_groups_t;

// A try_wait that some threads have been refused, to see what they do next.
typedef struct {
  uint32_t instruction;
  uint64_t operands[2];
  int refusals;
  bool counts;  // the loop around it changes what control reads
} tes_emu_probe_t;

// What a register held before a refused try_wait made its threads change it.
typedef struct {
  uint32_t slot;
  uint32_t threads;
  tes_emu_values_t before;
} tes_emu_change_t;

typedef struct tes_emu_footprint_t tes_emu_footprint_t;

typedef struct {
  tes_emu_health_t* health;  // by slot
  tes_emu_damage_t* damage;  // by slot, for the threads that are flawed and written
  tes_emu_shadow_t local;

  TES_VEC(tes_emu_batch_t) batches;  // those beyond `batch_count` only keep their room
  size_t batch_count;
  uint32_t* batch_of;          // by site and kind: one more than its index, or 0
  unsigned batch_kinds;        // a bit for each that is among them
  tes_emu_group_t copy_group;  // of the batches of cp.async
  // The wgmmas since the warp last synchronised, which are of one line.
  TES_VEC(const tes_emu_footprint_t*) footprints;
  uint32_t product;

  tes_emu_groups_t plain_groups;
  tes_emu_groups_t bulk_groups;
  TES_VEC(tes_id_t) product_groups;                // by number, in a warpgroup's first warp
  uint32_t awaited_products;                       // how many groups
  tes_id_t meetings[TES_EMU_CLUSTER_BARRIER + 1];  // that it last arrived at

  uint32_t probing;  // threads
  tes_emu_probe_t probes[TES_EMU_WARP_SIZE];
  TES_VEC(tes_emu_change_t) changes;
  tes_id_t last_site;      // of the instruction by which its threads last exited
  uint32_t idle_refusals;  // since it last did anything else
} tes_emu_lane_t;

// A named part of shared memory, or what lies between two.
typedef struct {
  const char* name;
  uint32_t start;
  uint32_t end;
  uint32_t base;  // where its buffer starts
  bool is_named;
  tes_shape_t shape;
} tes_emu_part_t;

// A store that a proxy fence has to follow.
typedef struct {
  uint32_t warp;
  uint32_t time;  // UINT32_MAX for a cp.async that has not been awaited
  uint32_t instruction;
  bool is_copy;
  bool is_reported;
} tes_emu_writer_t;

typedef struct {
  tes_id_t semaphore;  // or none before its first arrival
  tes_id_t previous;
  int arrivals;
} tes_emu_meeting_t;

typedef struct {
  tes_emu_shadow_t shadow;
  // By word: one more than the index of its last writer, or 0 if that was TMA.
  uint32_t* writers;
  bool* has_writers;   // by page
  uint32_t* versions;  // by word, if anything is stamped: how often it has been written
  tes_id_t scope;
  tes_id_t first_buffer;  // part i is that many further on
  tes_map_t footprint_sets;
  const char* name;
  tes_id_t mbarriers[TES_EMU_MAX_MBARRIERS];
  tes_emu_meeting_t meetings[TES_EMU_NAMED_BARRIERS];
} tes_emu_room_t;

typedef struct {
  tes_emu_run_t run;
  uint32_t writer;
} tes_emu_global_store_t;

typedef struct {
  tes_emu_array_t* array;
  uint64_t size;
  const uint8_t* given;  // or NULL

  // From attempt to attempt.
  bool is_written;  // so its accesses are recorded

  // Of this attempt.
  tes_emu_shadow_t shadow;
  uint8_t* own;  // the values, once some have been computed
  bool has_flaws;
  bool was_read;
  uint64_t version;

  // Of this cluster.
  tes_id_t buffer;  // once it is used
  TES_VEC(tes_emu_global_store_t) stores;
} tes_emu_allocation_t;

// Some bytes of global memory that a warp has accessed.
typedef struct {
  tes_emu_run_t run;
  uint64_t cluster;
  uint32_t instruction;
  uint16_t warp;
  uint8_t kind;  // LOAD, STORE or ATOMIC
} tes_emu_claim_t;

// One setmaxnreg of one warpgroup.
typedef struct {
  tes_register_change_t change;
  const tes_ptx_instruction_t* instruction;
  uint32_t first_warp;
  uint32_t times[4];  // of each warp just after it; 0 until then
} tes_emu_setting_t;

// What is known of an instruction beside its plan.
typedef struct {
  tes_id_t site;
  tes_emu_run_t skipped[3];  // what it has written uncomputed lies in these: shared, global, local
  bool is_peek;              // a try_wait that is not simply tried again
} tes_emu_record_t;

typedef struct {
  // For the launch.
  tes_diag_t* diag;
  tes_arena_t* arena;
  tes_emu_tracing_t* tracing;
  tes_emu_cluster_t* cluster;
  const tes_ptx_kernel_t* kernel;
  tes_emu_slice_t slice;
  tes_emu_record_t* records;  // by instruction
  TES_VEC(tes_loc_t) sites;
  TES_VEC(tes_emu_part_t) parts;
  tes_emu_flaw_table_t flaws;
  tes_emu_allocation_t*
      allocations;  // by their number in the heap; `array` is NULL if there is none
  size_t allocation_count;
  tes_emu_lane_t* lanes;  // by warp
  tes_emu_room_t* rooms;  // by block
  tes_map_t footprints;
  TES_VEC(tes_bytes_t) signatures;
  size_t signature_bytes;
  tes_emu_runs_t scratch_runs;
  tes_emu_runs_t scratch_rows;
  tes_emu_ids_t scratch_regions;
  uint64_t emitted;  // events
  bool has_stamps;
  bool has_peeks;
  bool peeks_succeed;
  const tes_emu_allocation_t* missing;  // control needs its values, and it has none

  // For one attempt at all its clusters.
  tes_arena_t* attempt;
  bool has_new_wish;
  TES_VEC(tes_emu_claim_t) claims;

  // For one cluster.
  uint64_t index;
  uint64_t generation;  // counts the traces
  tes_trace_t* trace;
  tes_emu_mark_t unwritten;  // the mark of bytes that nothing has written
  bool is_stopped;
  bool is_accounted;  // the instruction that is being run has had its accesses followed
  tes_emu_meeting_t meeting;
  TES_VEC(tes_emu_writer_t) writers;
  TES_VEC(tes_emu_setting_t) settings;
  bool has_unfenced_copies;
  tes_map_t stores;    // by site and region: who stored there last
  tes_map_t contents;  // from a hash to the number that events give it
  uint64_t unique;     // the last stamp that equals no other
} tes_emu_tracer_t;

static inline tes_emu_tracer_t* tes_emu_tracer(const tes_emu_step_t* step) {
  return step->cluster->observer_state;
}

static inline uint32_t tes_emu_index(const tes_emu_step_t* step) {
  return (uint32_t)(step->instruction - step->cluster->launch.kernel->instructions.items);
}

static inline tes_emu_plan_t* tes_emu_plan(const tes_emu_step_t* step) {
  return &tes_emu_tracer(step)->slice.plans[tes_emu_index(step)];
}

static inline tes_emu_lane_t* tes_emu_lane(const tes_emu_step_t* step) {
  return &tes_emu_tracer(step)->lanes[step->warp->id];
}

static inline tes_id_t tes_emu_site(const tes_emu_step_t* step) {
  return tes_emu_tracer(step)->records[tes_emu_index(step)].site;
}

static inline bool tes_emu_is_global_key(uint64_t key) { return key >> TES_EMU_HEAP_SHIFT; }

static inline uint64_t tes_emu_shared_key(const tes_emu_block_t* block, uint32_t offset) {
  return (uint64_t)block->rank << TES_EMU_RANK_SHIFT | offset;
}

static inline tes_emu_allocation_t* tes_emu_allocation_at(const tes_emu_tracer_t* tracer,
                                                          uint64_t key) {
  return &tracer->allocations[(key >> TES_EMU_HEAP_SHIFT) - 1];
}

static inline uint64_t tes_emu_mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
  hash = (hash ^ hash >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
  return hash ^ hash >> 32;
}

// The cluster's trace is void once there is a new wish.
static inline void tes_emu_wish(tes_emu_tracer_t* tracer, uint32_t instruction, unsigned wish) {
  tracer->has_new_wish |= !(tracer->slice.plans[instruction].wishes & wish);
  tracer->slice.plans[instruction].wishes |= wish;
}

// --- execute.c -----------------------------------------------------------------------------------

extern const tes_emu_observer_t tes_emu_tracing_observer;

// --- registers.c ---------------------------------------------------------------------------------

void tes_emu_reset_registers(tes_emu_tracer_t* tracer, tes_emu_lane_t* lane);

// The flaws of a slot in the step's threads, and in no other. False if it has none, and
// `out_damage` is then left as it is.
bool tes_emu_read_damage(const tes_emu_step_t* step, uint32_t slot, tes_emu_damage_t* out_damage);

// Gives a slot these flaws in the step's threads; NULL is for none.
void tes_emu_write_damage(const tes_emu_step_t* step, uint32_t slot,
                          const tes_emu_damage_t* damage);
// Makes a slot unknown in the step's threads. `text` follows "this depends on".
void tes_emu_forget(const tes_emu_step_t* step, uint32_t slot, const char* text);
void tes_emu_clear_result(const tes_emu_step_t* step);

// Faults if a slot that decides `what` is flawed.
tes_emu_outcome_t tes_emu_require_sound(const tes_emu_step_t* step, uint32_t slot,
                                        const char* what);

// Each follows flaws and stamps, and comes before the instruction is run, if it is. Where the guard
// or the way is not known, the step's threads are all that might write.
void tes_emu_follow_arithmetic(const tes_emu_step_t* step);
void tes_emu_follow_detour(const tes_emu_step_t* step, const tes_emu_detour_t* detour);

// Gives the result a stamp that equals no other, if it is stamped.
void tes_emu_stamp_apart(const tes_emu_step_t* step);

// --- memory.c ------------------------------------------------------------------------------------

// Some bytes that exist.
typedef struct {
  tes_emu_shadow_t* shadow;  // NULL for parameters, which are always given
  uint64_t offset;
  uint64_t size;
  uint64_t key;                      // 0 if they are a thread's own
  tes_emu_allocation_t* allocation;  // if they are global
  tes_emu_block_t* block;            // if they are shared
} tes_emu_extent_t;

// Each faults unless all the bytes exist and the address is aligned.
tes_emu_outcome_t tes_emu_locate(const tes_emu_step_t* step, uint32_t thread, tes_ptx_space_t space,
                                 uint64_t address, uint32_t size, tes_emu_extent_t* out_extent);
tes_emu_outcome_t tes_emu_locate_global(const tes_emu_step_t* step, uint64_t address, uint64_t size,
                                        uint32_t alignment, tes_emu_extent_t* out_extent);

tes_emu_extent_t tes_emu_shared_extent(const tes_emu_tracer_t* tracer, tes_emu_block_t* block,
                                       uint32_t offset, uint64_t size);

static inline tes_emu_mark_t tes_emu_worst(const tes_emu_extent_t* extent) {
  return extent->shadow ? tes_emu_shadow_worst(extent->shadow, extent->offset, extent->size)
                        : TES_EMU_GIVEN;
}

// The mark of a value that the step makes unknown. `text` follows "this depends on".
tes_emu_mark_t tes_emu_unknown(const tes_emu_step_t* step, const char* text);

// The flaw of a value that is read from byte `at` of the extent, or GIVEN if it has none.
tes_emu_mark_t tes_emu_read_mark(const tes_emu_step_t* step, const tes_emu_extent_t* extent,
                                 uint64_t at);

// The step writes `size` bytes from `at` on, with this flaw or, if it is GIVEN, with none.
void tes_emu_write_mark(const tes_emu_step_t* step, const tes_emu_extent_t* extent, uint64_t at,
                        uint64_t size, tes_emu_mark_t flaw);

// Control is about to use these bytes. If they have not been computed, this wishes for that and
// gives TES_EMU_FAULT with no report.
tes_emu_outcome_t tes_emu_require_values(const tes_emu_step_t* step,
                                         const tes_emu_extent_t* extent);

// Where the values of shared or global bytes are.
uint8_t* tes_emu_values_at(tes_emu_tracer_t* tracer, const tes_emu_extent_t* extent, bool writes);

// A stamp for what the bytes hold now.
uint64_t tes_emu_stamp_at(const tes_emu_step_t* step, const tes_emu_extent_t* extent);

// Whether an access to global memory has to be recorded, as the launch writes that array.
bool tes_emu_is_watched(tes_emu_tracer_t* tracer, tes_emu_allocation_t* allocation, bool writes);

// --- access.c, copies.c and products.c -----------------------------------------------------------

// For a load, a store or an atomic, before it is run.
tes_emu_outcome_t tes_emu_follow_access(const tes_emu_step_t* step);

uint8_t* tes_emu_trace_touch(const tes_emu_step_t* step, uint32_t thread, tes_ptx_space_t space,
                             uint64_t address, uint32_t size, tes_emu_intent_t intent);
tes_emu_outcome_t tes_emu_trace_copy(const tes_emu_step_t* step, const tes_emu_copy_t* copy);
void tes_emu_trace_await_copies(const tes_emu_step_t* step, const tes_emu_copy_queue_t* queue,
                                uint32_t left);
tes_emu_outcome_t tes_emu_trace_bind_copies(const tes_emu_step_t* step,
                                            const tes_emu_mbarrier_t* mbarrier);
tes_emu_outcome_t tes_emu_trace_multiply(const tes_emu_step_t* step);
void tes_emu_trace_await_products(const tes_emu_step_t* step, uint32_t groups);
// The flaws of the result of an mma.sync that has some in its operands.
void tes_emu_follow_mma(const tes_emu_step_t* step);
void tes_emu_flush_products(tes_emu_tracer_t* tracer, tes_emu_warp_t* warp);

// --- batches.c -----------------------------------------------------------------------------------

// The batch for the step's accesses of this kind. It lasts until the next call.
tes_emu_batch_t* tes_emu_batch(const tes_emu_step_t* step, tes_emu_batch_kind_t kind);

// Adds the extent, unless no other warp could notice it.
tes_emu_outcome_t tes_emu_batch_add(const tes_emu_step_t* step, tes_emu_batch_t* batch,
                                    const tes_emu_extent_t* extent);

// Turns what a warp has gathered into events. That must come before it synchronises.
void tes_emu_flush(tes_emu_tracer_t* tracer, tes_emu_warp_t* warp);

// --- barriers.c ----------------------------------------------------------------------------------

const char* tes_emu_trace_name_mbarrier(const tes_emu_step_t* step, uint32_t rank,
                                        uint32_t address);
void tes_emu_trace_initialise(const tes_emu_step_t* step, const tes_emu_mbarrier_t* mbarrier,
                              uint32_t count);
void tes_emu_trace_signal(const tes_emu_step_t* step, const tes_emu_mbarrier_t* mbarrier,
                          int64_t bytes, uint32_t arrivals);
void tes_emu_trace_pass(const tes_emu_step_t* step, const tes_emu_mbarrier_t* mbarrier,
                        uint32_t parity);
void tes_emu_trace_arrive(const tes_emu_step_t* step, uint32_t barrier, uint32_t warps);
void tes_emu_trace_await(const tes_emu_step_t* step, uint32_t barrier);
void tes_emu_trace_end_meeting(const tes_emu_step_t* step, uint32_t barrier);
tes_id_t tes_emu_mbarrier_id(const tes_emu_tracer_t* tracer, const tes_emu_mbarrier_t* mbarrier);

// Reports an access to these keys if they hold a live mbarrier.
void tes_emu_spare_mbarriers(const tes_emu_step_t* step, tes_emu_run_t keys, bool writes);

// --- probes.c ------------------------------------------------------------------------------------

bool tes_emu_trace_refuses_wait(const tes_emu_step_t* step);

// The step's threads do something other than try their wait again.
void tes_emu_end_probes(const tes_emu_step_t* step);

// The step's threads have passed their wait.
void tes_emu_pass_probes(const tes_emu_step_t* step);

// Runs arithmetic in threads that are being probed.
tes_emu_outcome_t tes_emu_run_probed(tes_emu_step_t* step);

// --- pool.c --------------------------------------------------------------------------------------

// The step's setmaxnreg has just changed each thread's registers by that many.
tes_emu_outcome_t tes_emu_note_setting(const tes_emu_step_t* step, int change);

// For a cluster that has run to its end.
void tes_emu_check_pool(tes_emu_tracer_t* tracer);

// --- fences.c ------------------------------------------------------------------------------------

// A new entry among the `writers`, as one more than its index.
uint32_t tes_emu_add_writer(const tes_emu_step_t* step, bool is_copy);

// These keys have been written last by `writer`, or by TMA if that is 0.
void tes_emu_note_writer(tes_emu_tracer_t* tracer, tes_emu_run_t keys, uint32_t writer);

// TMA or wgmma, as `reader` says, starts to read these keys.
void tes_emu_require_fence(const tes_emu_step_t* step, tes_emu_run_t keys, const char* reader);

// --- writer.c ------------------------------------------------------------------------------------

void tes_emu_find_parts(tes_emu_tracer_t* tracer);
void tes_emu_find_sites(tes_emu_tracer_t* tracer);
const tes_emu_part_t* tes_emu_part_at(const tes_emu_tracer_t* tracer, uint32_t offset);

// A trace with only the launch's sites.
tes_trace_t* tes_emu_new_trace(const tes_emu_tracer_t* tracer, tes_arena_t* arena);
tes_id_t tes_emu_add_array(tes_trace_t* trace, const tes_emu_allocation_t* allocation);

void tes_emu_begin_trace(tes_emu_tracer_t* tracer);
void tes_emu_end_trace(tes_emu_tracer_t* tracer);

// Fills in the event's lane and site.
void tes_emu_emit(const tes_emu_step_t* step, tes_event_t event);
tes_id_t tes_emu_array_buffer(const tes_emu_tracer_t* tracer, tes_emu_allocation_t* allocation);

// Regions that are just these tidy runs of keys. They last until the next call.
const tes_emu_ids_t* tes_emu_regions(tes_emu_tracer_t* tracer, const tes_emu_run_t* runs,
                                     size_t count);

// `buffer` may be none.
void tes_emu_add_fault(const tes_emu_step_t* step, tes_emu_fault_t fault, tes_id_t buffer);
void tes_emu_trace_fault(const tes_emu_step_t* step, tes_emu_fault_t fault);
void tes_emu_trace_assume(const tes_emu_step_t* step, const char* text);
void tes_emu_trace_exit(tes_emu_cluster_t* cluster, tes_emu_warp_t* warp);

// A flaw has reached what decides `what`. That ends the launch.
tes_emu_outcome_t tes_emu_fail_on_flaw(const tes_emu_step_t* step, tes_emu_mark_t mark,
                                       const char* what);

// --- repeats.c and rivals.c ----------------------------------------------------------------------

// Whether the cluster's trace is like one that this was asked about before.
bool tes_emu_is_repeat(tes_emu_tracer_t* tracer);

void tes_emu_claim(const tes_emu_step_t* step, tes_emu_batch_kind_t kind, tes_emu_run_t keys);

// Checks a trace of two accesses for each pair of lines that race in different clusters.
tes_status_t tes_emu_check_rivals(tes_emu_tracer_t* tracer);

#endif  // TESSERA_EMULATOR_TRACING_TRACER_H_
