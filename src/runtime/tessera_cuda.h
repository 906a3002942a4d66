// The part of the CUDA driver's binary interface that Tessera uses, declared here so that nothing
// needs the CUDA toolkit to build. A test compares it with cuda.h.
#ifndef TESSERA_RUNTIME_TESSERA_CUDA_H_
#define TESSERA_RUNTIME_TESSERA_CUDA_H_

#include <stddef.h>
#include <stdint.h>

#include "tessera_runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

// The name of the device when libcuda.so.1 is Tessera's emulator.
#define TESSERA_EMULATOR_NAME "Tessera's emulated H100"

// CUresult.
enum {
  TESSERA_CU_SUCCESS = 0,
  TESSERA_CU_INVALID_VALUE = 1,
  TESSERA_CU_OUT_OF_MEMORY = 2,
  TESSERA_CU_INVALID_DEVICE = 101,
  TESSERA_CU_INVALID_CONTEXT = 201,
  TESSERA_CU_NO_BINARY_FOR_GPU = 209,
  TESSERA_CU_INVALID_PTX = 218,
  TESSERA_CU_NOT_FOUND = 500,
  TESSERA_CU_ILLEGAL_ADDRESS = 700,
  TESSERA_CU_LAUNCH_TIMEOUT = 702,
  TESSERA_CU_STACK_ERROR = 714,  // the first of a run of faults that ends with the next
  TESSERA_CU_LAUNCH_FAILED = 719,
  TESSERA_CU_NOT_SUPPORTED = 801,
};

// CUdevice_attribute, CUfunction_attribute and CUlaunchAttributeID.
enum {
  TESSERA_CU_DEVICE_MULTIPROCESSORS = 16,
  TESSERA_CU_DEVICE_MAJOR = 75,
  TESSERA_CU_DEVICE_MINOR = 76,
  TESSERA_CU_FUNCTION_MAX_DYNAMIC_SHARED = 8,
  TESSERA_CU_LAUNCH_CLUSTER_DIMENSION = 4,
};

// CUtensorMap.
typedef struct {
  uint64_t opaque[16];
} __attribute__((aligned(128))) tessera_cu_tensor_map_t;

// CUlaunchAttribute.
typedef struct {
  int id;
  union {
    uint64_t padding[8];
    uint32_t cluster[3];
  } value;
} tessera_cu_launch_attribute_t;

// CUlaunchConfig.
typedef struct {
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t shared_bytes;
  void* stream;
  tessera_cu_launch_attribute_t* attributes;
  uint32_t attribute_count;
} tessera_cu_launch_t;

// X(member, symbol, parameters). Each function returns a CUresult.
// clang-format off
#define TESSERA_CU_FUNCTIONS(X)                                                                   \
  X(init, cuInit, (unsigned flags))                                                               \
  X(error_string, cuGetErrorString, (int result, const char** out_text))                          \
  X(device_get, cuDeviceGet, (int* out_device, int ordinal))                                      \
  X(device_name, cuDeviceGetName, (char* out_name, int size, int device))                         \
  X(device_attribute, cuDeviceGetAttribute, (int* out_value, int attribute, int device))          \
  X(primary_retain, cuDevicePrimaryCtxRetain, (void** out_context, int device))                   \
  X(primary_release, cuDevicePrimaryCtxRelease_v2, (int device))                                  \
  X(context_current, cuCtxGetCurrent, (void** out_context))                                       \
  X(context_device, cuCtxGetDevice, (int* out_device))                                            \
  X(context_push, cuCtxPushCurrent_v2, (void* context))                                           \
  X(context_pop, cuCtxPopCurrent_v2, (void** out_context))                                        \
  X(module_load, cuModuleLoadData, (void** out_module, const void* image))                        \
  X(module_unload, cuModuleUnload, (void* module))                                                \
  X(module_function, cuModuleGetFunction, (void** out_function, void* module, const char* name))  \
  X(function_set, cuFuncSetAttribute, (void* function, int attribute, int value))                 \
  X(encode_tiled, cuTensorMapEncodeTiled,                                                         \
    (tessera_cu_tensor_map_t* out_map, int element, uint32_t rank, void* base,                    \
     const uint64_t* sizes, const uint64_t* strides, const uint32_t* box, const uint32_t* steps,  \
     int interleave, int swizzle, int l2_promotion, int fill))                                    \
  X(launch, cuLaunchKernelEx,                                                                     \
    (const tessera_cu_launch_t* config, void* function, void** params, void** extra))             \
  X(driver_version, cuDriverGetVersion, (int* out_version))                                       \
  X(allocate, cuMemAlloc_v2, (uint64_t* out_address, size_t size))                                \
  X(release, cuMemFree_v2, (uint64_t address))                                                    \
  X(copy_to_device, cuMemcpyHtoD_v2, (uint64_t to, const void* from, size_t size))                \
  X(copy_to_host, cuMemcpyDtoH_v2, (void* to, uint64_t from, size_t size))                        \
  X(fill, cuMemsetD8_v2, (uint64_t to, unsigned char value, size_t size))                         \
  X(stream_create, cuStreamCreate, (void** out_stream, unsigned flags))                           \
  X(stream_destroy, cuStreamDestroy_v2, (void* stream))                                           \
  X(stream_wait, cuStreamSynchronize, (void* stream))
// clang-format on

struct tessera_driver {
#define TESSERA_CU_MEMBER(member, symbol, parameters) \
  int(*member) parameters;  // NOLINT(bugprone-macro-parentheses)
  TESSERA_CU_FUNCTIONS(TESSERA_CU_MEMBER)
#undef TESSERA_CU_MEMBER
};

// Fills the table from the shared library `path`, or from libcuda.so.1 if that is NULL. The
// library stays loaded, because the driver does not survive being unloaded.
tessera_status_t tessera_driver_open(const char* path, tessera_driver_t* out_driver,
                                     tessera_error_t* error);

// Turns the `result` of a driver call into a status, and a message that starts with `doing`.
tessera_status_t tessera_driver_check(const tessera_driver_t* driver, int result, const char* doing,
                                      tessera_error_t* error);

#ifdef __cplusplus
}
#endif

#endif  // TESSERA_RUNTIME_TESSERA_CUDA_H_
