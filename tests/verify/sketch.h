// Writes traces by hand, and verifies them. Each event's place is the C line that made it.

#ifndef TESSERA_TESTS_VERIFY_SKETCH_H_
#define TESSERA_TESTS_VERIFY_SKETCH_H_

#include "src/verify/verify.h"

typedef struct {
  tes_arena_t* arena;
  tes_diag_t diag;
  tes_trace_t* trace;
  tes_verify_options_t options;  // with the tools that the test's environment names
  tes_id_t* scopes;              // by lane: of the launch that is being written
  int64_t launch;
  tes_map_t sites;

  // Set by sketch_verify.
  tes_status_t status;
  tes_verification_t* verification;
  const char* report;
} sketch_t;

sketch_t* sketch_create(int devices, int cores);
void sketch_destroy(sketch_t* sketch);

// Every lane enters, or leaves, a launch. What is allocated in between lives for that launch.
void sketch_enter(sketch_t* sketch, bool device_barrier);
void sketch_exit(sketch_t* sketch);

// A buffer of `rows` x `columns` bytes.
tes_id_t sketch_buffer(sketch_t* sketch, int lane, const char* name, int64_t rows, int64_t columns,
                       bool starts_written);
tes_id_t sketch_semaphore(sketch_t* sketch, int lane, const char* name, tes_semaphore_kind_t kind);
tes_id_t sketch_mbarrier(sketch_t* sketch, const char* name, int arrivals);

typedef struct {
  int64_t first;
  int64_t count;
  int64_t stride;  // 0 is 1
} sketch_slice_t;

tes_id_t sketch_block(sketch_t* sketch, tes_id_t buffer, sketch_slice_t rows,
                      sketch_slice_t columns);
tes_id_t sketch_rows(sketch_t* sketch, tes_id_t buffer, int64_t first, int64_t count);

void sketch_add(sketch_t* sketch, int line, int lane, tes_event_t event);

#define EVENT(sketch, lane, what, ...) \
  sketch_add((sketch), __LINE__, (lane), (tes_event_t){.kind = TES_EVENT_##what, __VA_ARGS__})
#define LOAD(sketch, lane, region) EVENT(sketch, lane, LOAD, .source = (region))
#define STORE(sketch, lane, region) EVENT(sketch, lane, STORE, .target = (region))
#define SIGNAL(sketch, lane, on, n) EVENT(sketch, lane, SIGNAL, .semaphore = (on), .amount = (n))
#define WAIT(sketch, lane, on, n) EVENT(sketch, lane, WAIT, .semaphore = (on), .amount = (n))
#define DMA(sketch, lane, from, to, send, receive, bytes)                              \
  EVENT(sketch, lane, DMA, .source = (from), .target = (to), .send_semaphore = (send), \
        .semaphore = (receive), .amount = (bytes))

// Sets the options' waivers to a file with this text.
void sketch_waive(sketch_t* sketch, const char* text);

// Returns the verdict's name, or "invalid".
const char* sketch_verify(sketch_t* sketch);

#endif  // TESSERA_TESTS_VERIFY_SKETCH_H_
