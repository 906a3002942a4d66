// A kernel: one MLIR function, and what a launch of it needs to know. Expansion rewrites it in
// place, for one chip, so a kernel that is to be expanded in two ways is made twice.

#ifndef TESSERA_IR_KERNEL_H_
#define TESSERA_IR_KERNEL_H_

#include <stdbool.h>
#include <stdint.h>

#include "mlir-c/IR.h"
#include "src/base/array.h"
#include "src/base/diag.h"
#include "src/ir/types.h"

typedef enum {
  TES_CORE_TENSOR,  // also Hopper
  TES_CORE_SPARSE_SCALAR,
  TES_CORE_SPARSE_VECTOR,
  TES_CORE_KIND_COUNT,
} tes_core_kind_t;

// On a tpu.sem_barrier: the tes_core_kind_t whose semaphore it gives, if not the kernel's own.
#define TES_OWNER_ATTRIBUTE "tes.owner"

const char* tes_core_kind_noun(tes_core_kind_t kind);  // "vector subcore", as messages spell it

typedef struct {
  const char* name;
  tes_loc_t loc;
  tes_shape_t shape;  // on one device; unlike the IR, it tells u32 from i32
  tes_space_t space;
  int alias;                 // for an output, the input whose memory it is; else -1
  bool no_store;             // annotated: the kernel promises that only DMAs write here
  bool is_pinned;            // imported: a color ties it to one memory space
  tes_space_t pinned_space;  // that space, or TES_SPACE_ANY
  // It is in the memory of another kind of core, `owner`. Only DMAs and signals can reach it.
  bool is_foreign;
  tes_core_kind_t owner;
  // Expansion sets these if a DMA that the kernel starts may go on using it after the kernel's end.
  bool is_read_in_flight;
  bool is_written_in_flight;
} tes_argument_t;

static inline bool tes_argument_is_in_flight(const tes_argument_t* argument) {
  return argument->is_read_in_flight || argument->is_written_in_flight;
}

typedef struct tes_kernel_t {
  const char* name;
  tes_loc_t loc;

  // The function is the module's only op. It returns nothing, and takes a memref for each
  // argument: the inputs, the outputs, then scratch, which each core has for itself. Only
  // scratch in VMEM_SHARED is common to the subcores of one SparseCore.
  MlirModule module;
  MlirOperation function;
  tes_argument_t* arguments;
  int input_count;
  int output_count;
  int scratch_count;

  tes_core_kind_t core_kind;
  int cores;     // of one device: TensorCores, or SparseCores. Each runs the whole function.
  int subcores;  // on vector subcores: how many of each SparseCore run it. Else 0.

  // A launch on several kinds of core has a kernel for each, and its step holds the first. All have
  // the same arguments, but for which are foreign.
  struct tes_kernel_t* next_part;

  // If `split_is_open`, it is the TPU compiler that shares the grid among the cores, in one of
  // `split_count` ways. Expansion counts them, takes the `split_choice`th, and says what it has
  // split. The first is the one that the compiler takes today. On Hopper it is the card that
  // decides which steps share a block, and a second way gives each step its own.
  bool split_is_open;
  int split_count;
  int split_choice;
  const char* split_text;

  bool communicates;  // the TPU compiler is told that it sends to other devices
  int collective_id;  // names its barrier semaphore; -1 for none
  bool skip_device_barrier;

  // On a SparseCore: its arrays may lack a TensorCore's tiles, and so the padding of those.
  bool may_be_untiled;

  int64_t vmem_limit_bytes;  // what the kernel asked for, or 0
  bool imported;             // from Pallas or Mosaic: the IR is for checking, and does not ship

  // If verifier controls have changed this kernel: the one that ships, whose schedule it must have.
  // It is NULL, or expansion ignores it, if that one does not compile.
  struct tes_kernel_t* shipped;
} tes_kernel_t;

// Whether a function of Mosaic's ops has a DMA or a signal that names a device.
bool tes_function_communicates(tes_ir_t* ir, MlirOperation function);

// Whether the TPU compiler starts it with a barrier over all devices.
static inline bool tes_kernel_has_device_barrier(const tes_kernel_t* kernel) {
  return kernel->communicates && kernel->collective_id < 0 && !kernel->skip_device_barrier;
}

// How many cores or subcores of a device run it.
static inline int tes_kernel_core_count(const tes_kernel_t* kernel) {
  return TES_MAX(kernel->cores, 1) * TES_MAX(kernel->subcores, 1);
}

// The inputs and outputs, which are the program's buffers.
static inline int tes_kernel_buffer_count(const tes_kernel_t* kernel) {
  return kernel->input_count + kernel->output_count;
}

static inline int tes_kernel_argument_count(const tes_kernel_t* kernel) {
  return kernel->input_count + kernel->output_count + kernel->scratch_count;
}

#endif  // TESSERA_IR_KERNEL_H_
