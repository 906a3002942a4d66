// A program: what both front ends produce, and all that the rest of Tessera is given. It is a list
// of steps over values, which every device of a mesh runs. A launch step holds a kernel (kernel.h),
// whose function is MLIR. docs/ir.md describes that.
//
// The rest of src/ir is a thin layer over MLIR's C API: context.h owns a compilation, builder.h
// makes ops, ops.h reads and edits them, and op_table.h says what each kind of op is.
//
// Invariants
// - A step's operands and results state all of its dataflow, also if it holds blocks of further
// steps.
//   The orders in which XLA may run launches are worked out from these alone.
// - A value is an index into `values`, and is defined once.
// - Everything lives in the arena of the tes_ir_t that holds the kernels, and is not freed before
// it.
//
// Costs: a program's size follows its text, and not its arrays, except for constants and example
// arguments, whose elements it points to.

#ifndef TESSERA_IR_PROGRAM_H_
#define TESSERA_IR_PROGRAM_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/base/array.h"
#include "src/base/file.h"
#include "src/base/vec.h"
#include "src/ir/formula.h"
#include "src/ir/kernel.h"

#define TES_MAX_MESH_RANK 6
#define TES_MAX_DEVICES 16384

// A device's id is its row-major position. Rank 0 is one device.
typedef struct {
  int rank;
  int dims[TES_MAX_MESH_RANK];
} tes_mesh_t;

// An array that each device has one of. It is an input, the result of one step, or carried by a
// loop.
typedef struct {
  const char* name;
  tes_shape_t shape;
  tes_space_t space;
} tes_value_t;

// Dimension `dim` of a global array is cut evenly over mesh axis `axis`.
typedef struct {
  int dim;
  int axis;
} tes_split_t;

// Ties a value to the global array that callers see. It is replicated over the axes that no split
// names; several splits of one dimension go from major to minor.
typedef struct {
  int value;
  tes_shape_t global;
  int split_count;
  tes_split_t splits[TES_MAX_MESH_RANK];
  const char* parameter;     // what a Pallas function calls this input, or NULL
  tes_array_t example;       // a Pallas input's example argument; `data` is NULL if there is none
  const tes_bounds_t* used;  // all that a host segment reads of the array that it sees, or NULL
} tes_port_t;

typedef TES_VEC(int) tes_value_ids_t;
typedef TES_VEC(tes_port_t) tes_ports_t;

typedef enum {
  TES_STEP_LAUNCH,    // operands and results are the kernel's inputs and outputs
  TES_STEP_ALLOCATE,  // one result, unwritten or, for semaphores, zero
  TES_STEP_VIEW,      // the one result is the first operand's memory, reshaped; others precede it
  TES_STEP_CONSTANT,  // one result, the same on every device
  TES_STEP_HOST,      // the results are computed from the operands, outside any kernel
  // The first operand, a scalar, picks the block that runs; one out of range picks the last. The
  // results are what that block yields.
  TES_STEP_BRANCH,
  // `carried` starts as the first operands. While the test yields true, it becomes what the body
  // yields. The results are its last values.
  TES_STEP_LOOP,
  // A launch of PTX from another compiler. Its kernel has a name and arguments, but no function,
  // and is not among the program's `kernels`.
  TES_STEP_PTX,
} tes_step_kind_t;

enum { TES_LOOP_TEST, TES_LOOP_BODY };  // a loop's blocks

typedef enum {
  TES_HOST_SEGMENT,         // JAX evaluates the segment once, on the global arrays
  TES_HOST_DEVICE_SEGMENT,  // JAX evaluates it on each device's own arrays
  TES_HOST_RESHARD,         // the one global operand, reshaped and cut anew
  TES_HOST_COPY,            // each device's one operand, in new memory
  TES_HOST_UNKNOWN,         // format 1: made by host control flow that was not exported
} tes_host_kind_t;

typedef struct tes_step_t tes_step_t;
typedef TES_VEC(tes_step_t) tes_steps_t;

// A block sees its own values, what its loop carries, and its step's remaining operands: those
// after the index or the first values of what is carried. Yielding and carrying copy nothing, so a
// result may be the memory of an operand.
typedef struct {
  tes_steps_t steps;
  tes_value_ids_t yields;
} tes_step_block_t;

struct tes_step_t {
  tes_step_kind_t kind;
  tes_loc_t loc;
  tes_value_ids_t operands;
  tes_value_ids_t results;
  tes_kernel_t* kernel;                // launch, and PTX
  const struct tes_ptx_launch_t* ptx;  // PTX; see src/ptx/launch.h
  bool alone;                          // launch of format 1: it stood under host control flow
  tes_array_t constant;                // constant
  // Host: its StableHLO if it is a segment, and a port for each operand and result.
  tes_host_kind_t host;
  tes_bytes_t segment;
  tes_ports_t segment_inputs;
  tes_ports_t segment_outputs;
  TES_VEC(tes_loc_t) segment_places;  // of the segment's ops that may make a NaN, if they are known
  // The segment as a formula of its operands, if the program has a precondition; or NULL.
  const tes_formula_t* formula;
  // Branch and loop.
  TES_VEC(tes_step_block_t) blocks;
  tes_value_ids_t carried;
  int number;        // tells it from others at the same place, but not from its unrolled copies
  bool may_diverge;  // the condition is not known to be the same on all devices
  bool on_data;      // the condition depends on an input or on a kernel's result
};

// A parameter and its final value, as the manifest records them.
typedef struct {
  const char* name;
  const char* value;
} tes_define_t;

typedef TES_VEC(tes_define_t) tes_defines_t;

typedef struct {
  const char* name;
  tes_mesh_t mesh;
  tes_defines_t params;
  TES_VEC(tes_value_t) values;
  tes_ports_t inputs;
  tes_ports_t outputs;
  tes_steps_t steps;
  TES_VEC(tes_kernel_t*) kernels;          // each once, however often it is launched
  const tes_precondition_t* precondition;  // or NULL
} tes_program_t;

int tes_mesh_devices(const tes_mesh_t* mesh);

// Whether one of the steps, or of those in their blocks, is a launch of PTX.
bool tes_steps_have_ptx(const tes_steps_t* steps);

// The value that is a launch's argument: its operands come first, then its results.
static inline int tes_step_value(const tes_step_t* step, size_t index) {
  return index < step->operands.count ? step->operands.items[index]
                                      : step->results.items[index - step->operands.count];
}

// How many operands a branch or loop takes for itself. Its blocks see the rest.
static inline size_t tes_step_own_operands(const tes_step_t* step) {
  return step->kind == TES_STEP_BRANCH ? 1 : step->carried.count;
}

int tes_program_add_value(tes_arena_t* arena, tes_program_t* program, tes_value_t value);

// A port whose global array is the devices' arrays joined along dimension 0, in device order; or,
// if `replicated` or of rank 0, the value itself.
tes_port_t tes_program_port(const tes_program_t* program, int value, bool replicated);

// Where a device's part starts in the global array.
void tes_port_offsets(const tes_port_t* port, const tes_mesh_t* mesh, int device,
                      int64_t out_offsets[TES_MAX_RANK]);

#endif  // TESSERA_IR_PROGRAM_H_
