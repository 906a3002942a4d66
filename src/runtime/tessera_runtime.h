// Launches a compiled Hopper kernel. This is all that a deployed program links: it needs libc
// (and -ldl before glibc 2.34), finds the NVIDIA driver at run time, and has no global state.
//
//   tessera_module_t* module;
//   tessera_error_t error;
//   if (tessera_load(&kernel, NULL, &module, &error)) puts(error.message);
//   tessera_launch(module, buffers, stream, &error);  // any number of times, from any thread
//   tessera_unload(module);
//
// A kernel's generated header holds its tessera_kernel_t and wraps these calls with types.
//
// A module never changes between tessera_load and tessera_unload, which is why threads can share
// one. Every call leaves the thread's current CUDA context as it found it. None prints or exits,
// and a load that fails leaves nothing to unload.
//
// Loading is the costly step: it opens the driver, and has it load the cubin or compile the PTX. So
// load once. A launch checks its pointers, encodes each tensor map on the stack, and makes one call
// to queue the kernel. It cannot check that a buffer is large enough.
#ifndef TESSERA_RUNTIME_TESSERA_RUNTIME_H_
#define TESSERA_RUNTIME_TESSERA_RUNTIME_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { TESSERA_MAX_RANK = 5, TESSERA_MAX_PARAMS = 64 };

typedef enum {
  TESSERA_OK = 0,
  TESSERA_NO_DRIVER,     // No libcuda.so.1, one older than CUDA 12, or no device.
  TESSERA_WRONG_DEVICE,  // The card is not compute capability 9.0.
  TESSERA_BAD_ARGUMENT,  // A null or misaligned pointer, or an inconsistent description.
  TESSERA_DRIVER_ERROR,  // The driver refused a call; the message has its reason.
  TESSERA_KERNEL_FAULT,  // A kernel failed while it ran: on a card, an earlier one.
  TESSERA_TIMEOUT,       // A kernel was stopped for running too long.
  TESSERA_OUT_OF_MEMORY,
} tessera_status_t;

// Filled when a call fails. Every function also takes NULL for it.
typedef struct {
  char message[2048];
} tessera_error_t;

// The element types that TMA can move, numbered as the driver numbers them.
typedef enum {
  TESSERA_U8 = 0,
  TESSERA_U16 = 1,
  TESSERA_U32 = 2,
  TESSERA_I32 = 3,
  TESSERA_U64 = 4,
  TESSERA_I64 = 5,
  TESSERA_F16 = 6,
  TESSERA_F32 = 7,
  TESSERA_F64 = 8,
  TESSERA_BF16 = 9,
} tessera_element_t;

// An array in device memory that the caller passes to a launch.
typedef struct {
  const char* name;
  uint32_t alignment;  // In bytes; a power of two.
} tessera_buffer_t;

// A tiled view of a buffer for TMA. Dimensions are innermost first. Reads past an edge give zero.
typedef struct {
  tessera_element_t element;
  uint32_t rank;
  uint64_t offset;                     // Bytes from the start of the buffer.
  uint64_t sizes[TESSERA_MAX_RANK];    // Elements.
  uint64_t strides[TESSERA_MAX_RANK];  // Bytes; strides[0] is ignored.
  uint32_t box[TESSERA_MAX_RANK];      // Elements.
  uint32_t swizzle_bytes;              // 0, 32, 64 or 128.
} tessera_tensor_map_t;

// One parameter of the entry: the address of a buffer or, with `map`, a tensor map over it.
typedef struct {
  uint32_t buffer;  // Index into tessera_kernel_t.buffers.
  const tessera_tensor_map_t* map;
} tessera_param_t;

// Something in a block of parameters that only a launch can fill in: the address of a buffer or,
// with `map`, a tensor map over it.
typedef struct {
  uint32_t at;      // Bytes from the start of the block.
  uint32_t buffer;  // Index into tessera_kernel_t.buffers.
  uint64_t offset;  // Bytes that are added to the buffer's address.
  const tessera_tensor_map_t* map;
  uint32_t fills_with_nan;  // 1 if the map's reads past an edge give NaN.
} tessera_patch_t;

enum {
  TESSERA_PARAM_BLOCK = 0x7fffffff,
  TESSERA_MAX_BLOCK_BYTES = 32768,
  TESSERA_MAX_BLOCK_PARAMS = 1024,
};

// All the parameters of an entry that also takes scalars or structs. Its kernel has one parameter,
// which is `head`.
typedef struct {
  tessera_param_t head;  // {TESSERA_PARAM_BLOCK, NULL}
  uint32_t size;
  const uint8_t* bytes;
  uint32_t count;
  const uint32_t* offsets;  // Of each of the entry's parameters in `bytes`.
  uint32_t patch_count;
  const tessera_patch_t* patches;
} tessera_param_block_t;

// For `grid[0]`: a block for each multiprocessor of the card, in whole clusters.
enum { TESSERA_FILLS_CARD = 0 };

// Everything about a launch that is known at compile time. It must outlive its modules.
typedef struct {
  const char* entry;
  const void* cubin;      // Tried first; may be NULL.
  const char* ptx;        // NUL-terminated; used when the driver cannot run the cubin; may be NULL.
  uint32_t grid[3];       // Blocks. The first may be TESSERA_FILLS_CARD.
  uint32_t block[3];      // Threads.
  uint32_t cluster[3];    // Blocks; {1, 1, 1} for none.
  uint32_t shared_bytes;  // Dynamic shared memory.
  uint32_t buffer_count;
  const tessera_buffer_t* buffers;
  uint32_t param_count;
  const tessera_param_t* params;
} tessera_kernel_t;

typedef struct tessera_driver tessera_driver_t;  // See tessera_cuda.h.
typedef struct tessera_module tessera_module_t;

// Loads `kernel` into the calling thread's CUDA context or, if it has none, into the primary
// context of device 0. `driver` is NULL for the system's libcuda.so.1; a given table is copied.
tessera_status_t tessera_load(const tessera_kernel_t* kernel, const tessera_driver_t* driver,
                              tessera_module_t** out_module, tessera_error_t* error);

// Queues the kernel on `stream` (a CUstream or cudaStream_t; NULL is the default stream) and
// returns without waiting. `buffers` holds one device address for each of kernel->buffers.
// Allocates nothing, and may be called on one module from several threads at once.
tessera_status_t tessera_launch(const tessera_module_t* module, const void* const* buffers,
                                void* stream, tessera_error_t* error);

// The CUcontext that the module was loaded into, for allocating its buffers.
void* tessera_context(const tessera_module_t* module);

// The module's launches must have finished. Accepts NULL.
void tessera_unload(tessera_module_t* module);

#ifdef __cplusplus
}
#endif

#endif  // TESSERA_RUNTIME_TESSERA_RUNTIME_H_
