// Runs test PTX through the real launcher on the emulator.
//
// The entry `test` takes three parameters: the address of `out`; a tensor map of 64x16 boxes, with
// a 32-byte swizzle, over the f16 matrix rig_input; and one over `out` as f32[64, 8].

#ifndef TESSERA_TESTS_EMULATOR_RIG_H_
#define TESSERA_TESTS_EMULATOR_RIG_H_

#include <stdbool.h>

#include "src/base/arena.h"
#include "tessera_runtime.h"

enum { RIG_ROWS = 64, RIG_COLUMNS = 32, RIG_WORDS = 512, RIG_PIPELINE_THREADS = 160 };

typedef struct {
  uint32_t threads;  // 0 for 32
  uint32_t blocks;   // in one cluster; 0 for 1
  bool is_lenient;
} rig_options_t;

typedef struct {
  tessera_status_t status;
  tessera_error_t error;
  uint32_t out[RIG_WORDS];
} rig_result_t;

static inline int rig_input(int row, int column) { return (row * 7 + column * column) % 5 - 2; }

rig_result_t rig_run(const char* ptx, rig_options_t options);

// Wraps instructions, which start on line 2, in an entry. They can use %p0-7, %h0-7, %r0-7 and
// %d0-7; %t is the thread, %s the address of shared memory, and %o that of out[%t]. At the end,
// each thread stores %r0 there.
rig_result_t rig_run_body(const char* body, rig_options_t options);

// The text of pipeline.ptx.
const char* rig_pipeline(void);

#endif  // TESSERA_TESTS_EMULATOR_RIG_H_
