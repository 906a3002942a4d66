// The state that the files of the lowering share; lower.h describes the module. Each file has the
// rules for one family of explicit ops. A rule appends to the current block what one thread does
// for its op, and binds the op's results to registers.
//
// The IR promises that a warpgroup is one thread of control, but its four warps drift apart. So the
// lowering makes them meet (tes_codegen_converge) before one of them does something on behalf of
// all, and around every store that another thread may observe. A role that touches no vector needs
// none of that: its first thread runs it alone.

#ifndef TESSERA_HOPPER_LOWER_LOWERING_H_
#define TESSERA_HOPPER_LOWER_LOWERING_H_

#include "src/hopper/launch.h"
#include "src/hopper/layout/block.h"
#include "src/hopper/layout/registers.h"
#include "src/hopper/layout/shared.h"
#include "src/hopper/lower/llvm.h"

// How the kernel uses one of its arguments.
typedef struct {
  bool loaded;          // by threads
  bool asynchronous;    // TMA or wgmma touches it
  bool arrives_as_one;  // a barrier at which one thread arrives for its warpgroup, not one a warp
  bool is_multicast;    // a barrier that other blocks signal
} tes_codegen_usage_t;

typedef struct {
  tes_ir_t* ir;
  tes_llvm_t ll;                // builds the entry function
  tes_hopper_launch_t* launch;  // gains tensor maps and shared memory as rules need them
  tes_hopper_block_t block;
  tes_hopper_registers_t registers;
  tes_hopper_shared_t shared;
  tes_codegen_usage_t* usages;  // for each argument
  tes_map_t values;             // from a value of the kernel to its registers; see values.c

  // Values of the entry function.
  MlirValue thread;                  // this thread's number in its warpgroup
  MlirValue warpgroup;               // that one's number in the block
  MlirValue shared_base;             // the address at which shared memory starts
  TES_VEC(MlirValue) map_addresses;  // for each of the launch's tensor maps

  // The largest area so far through which threads exchange elements; see exchange.c.
  int64_t exchange_offset;
  int64_t exchange_bytes;  // of each warpgroup

  bool alone;      // one thread runs this code
  bool converged;  // nothing has been read, written or awaited since the warps last met
} tes_codegen_t;

// Lowers one op. control.c has the table that picks the rule.
typedef tes_status_t tes_codegen_rule_t(tes_codegen_t* gen, MlirOperation op);

// control.c
// Lowers all of a block's ops but its terminator.
tes_status_t tes_codegen_block(tes_codegen_t* gen, MlirBlock block);
// Whether one thread can run a hopper.role for its whole warpgroup.
bool tes_codegen_runs_alone(tes_ir_t* ir, MlirOperation role);

// values.c. A value is a list of registers: one for each of a thread's elements, but one for each
// pair in a 16-bit fragment, which is how wgmma wants them.
tes_types_t tes_codegen_register_types(tes_codegen_t* gen, MlirValue value);
tes_values_t tes_codegen_registers(tes_codegen_t* gen, MlirValue value);
// `in_flight` says that a wgmma may have written them.
void tes_codegen_bind_registers(tes_codegen_t* gen, MlirValue value, const MlirValue* registers,
                                bool in_flight);
// The same by elements, in the order of the value's layout. These pack and unpack the pairs.
const MlirValue* tes_codegen_elements(tes_codegen_t* gen, MlirValue value);
MlirValue tes_codegen_scalar(tes_codegen_t* gen, MlirValue value);
void tes_codegen_bind(tes_codegen_t* gen, MlirValue value, const MlirValue* elements);
MlirValue* tes_codegen_new_values(tes_codegen_t* gen, int count);  // all null, in the arena

// address.c. An index or address is `variable`, which may be null, plus `constant`.
typedef struct {
  MlirValue variable;
  int64_t constant;
  int64_t multiple;  // divides the variable
} tes_codegen_index_t;

MlirValue tes_codegen_index_value(tes_codegen_t* gen, tes_codegen_index_t index);
void tes_codegen_add_scaled(tes_codegen_t* gen, tes_codegen_index_t* sum, tes_codegen_index_t index,
                            int64_t scale);
// Where a view starts, with one index for each dimension of its buffer.
void tes_codegen_view_origin(tes_codegen_t* gen, const tes_hopper_view_t* view,
                             tes_codegen_index_t* out_index);
// The index of a thread's first element along a dimension; null if it is always zero.
MlirValue tes_codegen_thread_offset(tes_codegen_t* gen, const tes_hopper_spread_t* spread);
// Whether an element is not padding along a dimension; null if it never is.
MlirValue tes_codegen_is_real(tes_codegen_t* gen, const tes_hopper_layout_t* layout, int element,
                              int dim);
// Whether this thread is the first of those that hold the same elements; null if all differ.
MlirValue tes_codegen_is_first_copy(tes_codegen_t* gen, const tes_hopper_layout_t* layout);
// An address in shared memory before the swizzle, which is how TMA and descriptors take it.
tes_codegen_index_t tes_codegen_shared_address(tes_codegen_t* gen, const tes_hopper_view_t* view,
                                               const tes_codegen_index_t* index);
// The address that a thread loads or stores: in global memory, or after the swizzle.
tes_codegen_index_t tes_codegen_element_address(tes_codegen_t* gen, const tes_hopper_view_t* view,
                                                const tes_codegen_index_t* index);

// floats.c. An element as LLVM holds it. Widening gives f32 for any float, and narrowing takes that
// back; both leave an integer as it is.
MlirType tes_codegen_element_type(const tes_codegen_t* gen, tes_dtype_t dtype);
MlirValue tes_codegen_element_constant(tes_codegen_t* gen, tes_dtype_t dtype, MlirAttribute value);
MlirValue tes_codegen_widen(tes_codegen_t* gen, tes_dtype_t dtype, MlirValue element);
MlirValue tes_codegen_narrow(tes_codegen_t* gen, tes_dtype_t dtype, MlirValue wide);

// scalar.c, math.c
tes_codegen_rule_t tes_codegen_constant, tes_codegen_elementwise;
// One element of an arith or math op whose result has the type of its widened operands; null if
// the op is unknown.
MlirValue tes_codegen_arithmetic(tes_codegen_t* gen, tes_op_kind_t kind, tes_values_t operands);
MlirValue tes_codegen_math(tes_llvm_t* ll, tes_op_kind_t kind, tes_values_t operands);  // on f32

// vector.c, reduce.c, memory.c, wgmma.c
tes_codegen_rule_t tes_codegen_rearrange, tes_codegen_concatenate, tes_codegen_iota;
tes_codegen_rule_t tes_codegen_reduction;
tes_codegen_rule_t tes_codegen_load, tes_codegen_store;
tes_codegen_rule_t tes_codegen_wgmma, tes_codegen_wgmma_wait;

// exchange.c. The warpgroup's area, of at least `bytes`, which it may write at once.
MlirValue tes_codegen_exchange_area(tes_codegen_t* gen, int64_t bytes);
// Lowers any op that rearranges vectors. `offsets` says where a part starts in its source.
void tes_codegen_exchange(tes_codegen_t* gen, MlirOperation op, const int64_t* offsets);

// sync.c, tma.c
// Makes the warpgroup's warps meet, unless they have just met or one thread runs alone.
void tes_codegen_converge(tes_codegen_t* gen);
// A guard for what one thread does for its warpgroup; null if it already runs alone.
MlirValue tes_codegen_leader(tes_codegen_t* gen);
// The `word` of another thread of the warp. With `mode` "idx" that is number `thread`, and with
// "bfly" the one whose number differs in those bits.
MlirValue tes_codegen_shuffle(tes_codegen_t* gen, const char* mode, MlirValue word,
                              MlirValue thread);
tes_status_t tes_codegen_barrier_address(tes_codegen_t* gen, MlirOperation op, int operand,
                                         MlirValue* out_address);
// What a thread does first, and last.
void tes_codegen_initialize_barriers(tes_codegen_t* gen);
void tes_codegen_exit(tes_codegen_t* gen);
// What comes even before that. It is built last, when all the tensor maps are known.
void tes_codegen_prefetch_maps(tes_codegen_t* gen);
tes_codegen_rule_t tes_codegen_sync, tes_codegen_arrive, tes_codegen_wait;
tes_codegen_rule_t tes_codegen_tma, tes_codegen_tma_store_wait;

#endif  // TESSERA_HOPPER_LOWER_LOWERING_H_
