// Words for the things in a trace. Results are in `arena`, and do not point into the trace.

#ifndef TESSERA_VERIFY_MODEL_DESCRIBE_H_
#define TESSERA_VERIFY_MODEL_DESCRIBE_H_

#include "src/trace/trace.h"

typedef struct {
  tes_arena_t* arena;
  const tes_trace_t* trace;
} tes_describer_t;

typedef struct {
  const char* name;  // or NULL
  int64_t value;
} tes_loop_index_t;

// Which run of its line an event is. Both texts are NULL outside all loops.
typedef struct {
  const char* text;    // by the source's variables: "i = 1, k = 6"
  const char* counts;  // by counters and grid axes, for programs: "program_id(0) = 1, step 3"
  TES_VEC(tes_loop_index_t) indices;  // those of `text`, the outermost first
} tes_iteration_words_t;

tes_iteration_words_t tes_describe_step(tes_describer_t describer, tes_id_t step);

// The place and its callers, without the frames inside JAX unless there are no others.
tes_loc_t tes_describe_site(tes_describer_t describer, tes_id_t site);

const char* tes_describe_lane(tes_describer_t describer, tes_id_t lane);
const char* tes_describe_region(tes_describer_t describer, tes_id_t region);  // "slots[1, 0:8]"
const char* tes_describe_home(tes_describer_t describer, tes_id_t buffer);    // "VMEM of device 2"

// "recv[1]", and "of device 3" unless it belongs to `lane`.
const char* tes_describe_semaphore(tes_describer_t describer, tes_id_t semaphore, tes_id_t lane);

// "4096 bytes" on a DMA semaphore, else "1".
const char* tes_describe_amount(tes_describer_t describer, tes_id_t semaphore, int64_t amount);

// Who makes an event's accesses: "device 2", "a DMA from device 1".
const char* tes_describe_actor(tes_describer_t describer, const tes_event_t* event);

// What its lane does: "waits for 4096 bytes on recv[1]".
const char* tes_describe_event(tes_describer_t describer, const tes_event_t* event);

int64_t tes_region_bits(const tes_trace_t* trace, tes_id_t region);

#endif  // TESSERA_VERIFY_MODEL_DESCRIBE_H_
