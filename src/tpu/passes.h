// The TPU's passes, in the order in which passes.c lists them: what each takes and what it leaves.

#ifndef TESSERA_TPU_PASSES_H_
#define TESSERA_TPU_PASSES_H_

#include "src/ir/ops.h"
#include "src/ir/passes.h"

// --- Expansion. The job's state is a tes_tpu_overlaps_t. -----------------------------------------

// lower.c. Takes a front end's kernel. Leaves tpu.memref_slice and tpu.memref_squeeze in place of
// tes.slice and tes.squeeze, so that every later pass meets views in one form.
tes_pass_function_t tes_tpu_lower_views;

// schedule.c. Gives all the chip's cores to a kernel that is nothing but one tes.parallel, and to a
// kernel with verifier controls those of the one that ships. It leaves the IR as it is.
tes_pass_function_t tes_tpu_choose_cores;

// check_features.c. Takes the final number of cores. Refuses cores that the chip lacks, and
// arguments that its memories cannot hold.
tes_pass_function_t tes_tpu_check_arguments;

// stage.c. Takes loads and stores of tiles in far memory inside a tes.parallel. Leaves each inside
// a tes.pipeline of one step, where it accesses a window in VMEM.
tes_pass_function_t tes_tpu_stage_accesses;

// check_features.c. Refuses the accesses to far memory that are left, and the types and products
// that the chip lacks.
tes_pass_function_t tes_tpu_check_ops;

// check_subcore.c. Refuses the arguments, ops and gathers that a `.tes` kernel cannot have on
// vector subcores.
tes_pass_function_t tes_tpu_check_subcore;

// check_alignment.c. They take slices and windows as the source wrote them, so that an error names
// what the user can change. One refuses misaligned DMAs, and the other loads and stores.
tes_pass_function_t tes_tpu_check_copies;
tes_pass_function_t tes_tpu_check_accesses;

// schedule.c. Leaves TES_TPU_OVERLAPPED on each pipeline that is to run across the iterations of
// its tes.parallel. It is inconclusive if a control keeps a pipeline from running as it ships.
tes_pass_function_t tes_tpu_choose_overlaps;

// parallel.c. Takes those marks. Leaves an scf.for over one core's share in place of each
// tes.parallel, with the marked pipelines expanded into it, and TES_TPU_UNSHARED on the pipelines
// that lie in a core's share.
tes_pass_function_t tes_tpu_expand_parallels;

// stream.c. Takes the other pipelines. Leaves a tpu.region in place of each, with its slots, its
// semaphores and one scf.for that starts and awaits the DMAs. No grid is left.
tes_pass_function_t tes_tpu_expand_pipelines;

// barrier.c. Records whether the kernel communicates. If it then starts with a barrier over all
// devices and has several cores, leaves its body behind a signal from the first core to the rest.
tes_pass_function_t tes_tpu_settle_barrier;

// flight.c. Takes a kernel whose DMAs are all explicit. Records on each argument whether one may
// still read or write it after the kernel's end. It leaves the IR as it is.
tes_pass_function_t tes_tpu_find_flights;

// lower.c. Takes tes.load, tes.store, tes.iota and tes.dot, and leaves Mosaic's ops for them. An
// access then names a whole buffer and indices, not a view.
tes_pass_function_t tes_tpu_lower_tiles;

// widen.c. Takes simplified IR, since simplifying would undo it. Leaves arithmetic only on 32 bits,
// on masks and on tiles of bf16. An imported kernel stays as it is.
tes_pass_function_t tes_tpu_widen_arithmetic;

// capacity.c. Takes the kernel with all its slots. Refuses more VMEM or SMEM than there is.
tes_pass_function_t tes_tpu_check_capacity;

// --- Shipping, on the copy of a kernel that sequence.h makes. The job has no state. --------------

// homes.c. Takes large tiles that are results of a branch, or that a loop carries through one.
// Leaves each in a buffer of VMEM, which only the arms that change it write.
tes_pass_function_t tes_tpu_house_tiles;

// align.c. Leaves a tpu.assume_multiple on each run-time offset and size that is known to be a
// multiple of a power of two, and the copies at an array's edge rounded up to whole tiles.
tes_pass_function_t tes_tpu_align;

// serialise.c. Leaves the kernel as it is, and as the job's module a new one in Mosaic's stable
// form: without the tes.* ops and attributes, and with the numbers of the core and of any vector
// subcore as the first arguments.
tes_pass_function_t tes_tpu_serialise;

// Runs those three.
tes_status_t tes_tpu_ship(tes_job_t* job);

// --- What the passes share. ----------------------------------------------------------------------

// Marks a tes.pipeline that runs across the iterations of the tes.parallel around it.
#define TES_TPU_OVERLAPPED "overlapped"

// Marks a tes.parallel or tes.pipeline that each core runs in full, as it lies in one's share.
#define TES_TPU_UNSHARED "unshared"

// Which pipelines are overlapped, by their location.
typedef struct {
  const tes_map_t* shipped;  // the choices to follow, if the kernel has a twin; else NULL
  tes_map_t chosen;
} tes_tpu_overlaps_t;

// Before v5, VMEM holds nothing between kernels: the compiler copies an argument in and out.
static inline bool tes_tpu_keeps_vmem(const tes_chip_t* chip) { return chip->generation >= 5; }

// Whether it is ours to lower for vector subcores. An imported kernel is Pallas's to get right.
static inline bool tes_tpu_targets_subcores(const tes_job_t* job) {
  return job->kernel->core_kind == TES_CORE_SPARSE_VECTOR && !job->kernel->imported;
}

static inline MlirValue tes_tpu_argument(const tes_kernel_t* kernel, int index) {
  return mlirBlockGetArgument(tes_op_block(kernel->function, 0), index);
}

// capacity.c. With its tiles' padding, which is known only for a TensorCore. Saturates far above
// any memory.
int64_t tes_tpu_padded_bytes(const tes_kernel_t* kernel, const tes_type_t* type);

// capacity.c. The most that the buffers of an expanded kernel take of `space` at one time.
int64_t tes_tpu_bytes_used(const tes_job_t* job, tes_space_t space);

#endif  // TESSERA_TPU_PASSES_H_
