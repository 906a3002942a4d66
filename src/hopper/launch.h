// What a launch of a lowered kernel needs to know, and its three forms: the launcher's struct,
// NAME.launch.json and NAME.h. Each is made in the arena that is given.

#ifndef TESSERA_HOPPER_LAUNCH_H_
#define TESSERA_HOPPER_LAUNCH_H_

#include "src/base/file.h"
#include "src/ir/kernel.h"
#include "tessera_runtime.h"

// A tensor map over a whole argument. `box` follows the argument's dimensions.
typedef struct {
  int argument;
  int swizzle;
  int64_t box[TES_MAX_RANK];
} tes_hopper_map_t;

// The entry takes the address of each input and output, then the maps.
typedef struct tes_hopper_launch_t {
  const tes_kernel_t* kernel;
  const char* entry;
  int64_t grid[3];
  bool fills_card;  // grid[0] is only for a launcher that does not ask the card
  int cluster;
  int threads;
  int64_t shared_bytes;
  TES_VEC(tes_hopper_map_t) maps;
} tes_hopper_launch_t;

// `name` with everything that C or PTX would not take in an identifier replaced.
const char* tes_hopper_identifier(tes_arena_t* arena, const char* name);

// What tessera_load takes, but for the code: `cubin` and `ptx` are NULL. Its buffers are the
// kernel's inputs and then its outputs.
tessera_kernel_t tes_hopper_launch_describe(tes_arena_t* arena, const tes_hopper_launch_t* launch);

// The same for other launchers, with each buffer's role, type and shape. Tessera never reads it
// back, but the text is part of the hash of a kernel's code.
const char* tes_hopper_launch_json(tes_arena_t* arena, const tes_hopper_launch_t* launch);

// What a kernel's header says of one of its buffers.
typedef struct {
  tes_shape_t shape;
  bool is_written;
  bool is_updated;  // it is read too
  int same_as;      // the buffer whose argument stands for this one too; or -1
} tes_hopper_argument_t;

// A header for any kernel that has its PTX, with an item of `arguments` for each of its buffers.
// `blocks` is its grid along x for a launcher that does not ask the card.
const char* tes_hopper_header(tes_arena_t* arena, const tessera_kernel_t* kernel, uint32_t blocks,
                              const tes_hopper_argument_t* arguments, const char* name,
                              tes_bytes_t cubin);

// A C and C++ header that embeds the code and wraps tessera_runtime.h with the kernel's types.
const char* tes_hopper_launch_header(tes_arena_t* arena, const tes_hopper_launch_t* launch,
                                     const char* name, const char* ptx, tes_bytes_t cubin);

#endif  // TESSERA_HOPPER_LAUNCH_H_
