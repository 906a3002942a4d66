// The launcher. This file ships as source in every package with a GPU kernel, so it includes
// nothing else of Tessera and nothing of the CUDA toolkit, and reaches the driver only through a
// table.

#include "tessera_runtime.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tessera_cuda.h"

#define TRY(call)                              \
  do {                                         \
    tessera_status_t status_ = (call);         \
    if (status_ != TESSERA_OK) return status_; \
  } while (0)

enum { L2_PROMOTION_128_BYTES = 2 };

// Never changes after tessera_load, which is what makes launches thread-safe.
struct tessera_module {
  tessera_driver_t driver;
  const tessera_kernel_t* kernel;
  int driver_version;
  int device;
  uint32_t grid[3];
  bool retains_primary;
  void* context;
  void* image;
  void* function;
};

__attribute__((format(printf, 3, 4))) static tessera_status_t fail(tessera_error_t* error,
                                                                   tessera_status_t status,
                                                                   const char* format, ...) {
  if (!error) return status;
  va_list args;
  va_start(args, format);
  vsnprintf(error->message, sizeof error->message, format, args);
  va_end(args);
  return status;
}

tessera_status_t tessera_driver_open(const char* path, tessera_driver_t* out_driver,
                                     tessera_error_t* error) {
  static const struct {
    const char* name;
    size_t offset;
  } symbols[] = {
#define SYMBOL(member, symbol, parameters) {#symbol, offsetof(tessera_driver_t, member)},
      TESSERA_CU_FUNCTIONS(SYMBOL)
#undef SYMBOL
  };
  if (!path) path = "libcuda.so.1";
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library) return fail(error, TESSERA_NO_DRIVER, "no NVIDIA driver: %s", dlerror());
  for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
    void* function = dlsym(library, symbols[i].name);
    if (!function) {
      dlclose(library);
      return fail(error, TESSERA_NO_DRIVER, "%s has no %s; a driver for CUDA 12 or later is needed",
                  path, symbols[i].name);
    }
    memcpy((char*)out_driver + symbols[i].offset, (const void*)&function, sizeof function);
  }
  dlclose(library);
  return TESSERA_OK;
}

static tessera_status_t classify(int result) {
  if (result == TESSERA_CU_OUT_OF_MEMORY) return TESSERA_OUT_OF_MEMORY;
  if (result == TESSERA_CU_LAUNCH_TIMEOUT) return TESSERA_TIMEOUT;
  bool is_fault = result == TESSERA_CU_ILLEGAL_ADDRESS ||
                  (result >= TESSERA_CU_STACK_ERROR && result <= TESSERA_CU_LAUNCH_FAILED);
  return is_fault ? TESSERA_KERNEL_FAULT : TESSERA_DRIVER_ERROR;
}

tessera_status_t tessera_driver_check(const tessera_driver_t* driver, int result, const char* doing,
                                      tessera_error_t* error) {
  if (result == TESSERA_CU_SUCCESS) return TESSERA_OK;
  const char* reason = NULL;
  driver->error_string(result, &reason);
  return fail(error, classify(result), "%s: CUDA error %d: %s", doing, result,
              reason ? reason : "unknown error");
}

// The driver's number for a swizzle width, or -1.
static int swizzle_code(uint32_t bytes) {
  static const uint32_t widths[] = {0, 32, 64, 128};
  for (int code = 0; code < 4; code++) {
    if (widths[code] == bytes) return code;
  }
  return -1;
}

static const tessera_param_block_t* block_of(const tessera_kernel_t* kernel) {
  bool is_block = kernel->param_count == 1 && kernel->params->buffer == TESSERA_PARAM_BLOCK;
  return is_block ? (const tessera_param_block_t*)kernel->params : NULL;
}

static tessera_status_t check_param(const tessera_kernel_t* kernel, uint32_t index,
                                    tessera_param_t param, tessera_error_t* error) {
  if (param.buffer >= kernel->buffer_count) {
    return fail(error, TESSERA_BAD_ARGUMENT, "parameter %u of %s names buffer %u of %u", index,
                kernel->entry, param.buffer, kernel->buffer_count);
  }
  const tessera_tensor_map_t* map = param.map;
  if (map &&
      (map->rank < 1 || map->rank > TESSERA_MAX_RANK || swizzle_code(map->swizzle_bytes) < 0)) {
    return fail(error, TESSERA_BAD_ARGUMENT,
                "parameter %u of %s has rank %u and swizzle %u; a tensor map has rank 1 to 5 and "
                "swizzle 0, 32, 64 or 128",
                index, kernel->entry, map->rank, map->swizzle_bytes);
  }
  return TESSERA_OK;
}

static size_t patch_size(const tessera_patch_t* patch) {
  return patch->map ? sizeof(tessera_cu_tensor_map_t) : sizeof(void*);
}

static tessera_status_t check_block(const tessera_kernel_t* kernel,
                                    const tessera_param_block_t* block, tessera_error_t* error) {
  bool fits = block->size <= TESSERA_MAX_BLOCK_BYTES && block->count <= TESSERA_MAX_BLOCK_PARAMS;
  for (uint32_t i = 0; i < block->count && fits; i++) fits = block->offsets[i] <= block->size;
  for (uint32_t i = 0; i < block->patch_count && fits; i++) {
    const tessera_patch_t* patch = &block->patches[i];
    TRY(check_param(kernel, i, (tessera_param_t){patch->buffer, patch->map}, error));
    fits = patch->at + patch_size(patch) <= block->size;
  }
  if (fits) return TESSERA_OK;
  return fail(error, TESSERA_BAD_ARGUMENT,
              "the parameters of %s must lie in their block, and be at most %d, of %d bytes in all",
              kernel->entry, TESSERA_MAX_BLOCK_PARAMS, TESSERA_MAX_BLOCK_BYTES);
}

static tessera_status_t check_description(const tessera_kernel_t* kernel, tessera_error_t* error) {
  if (!kernel || !kernel->entry || (!kernel->cubin && !kernel->ptx)) {
    return fail(error, TESSERA_BAD_ARGUMENT, "a kernel needs an entry, and a cubin or PTX");
  }
  if (kernel->param_count > TESSERA_MAX_PARAMS) {
    return fail(error, TESSERA_BAD_ARGUMENT, "%s has %u parameters; the limit is %d", kernel->entry,
                kernel->param_count, TESSERA_MAX_PARAMS);
  }
  if (block_of(kernel)) return check_block(kernel, block_of(kernel), error);
  for (uint32_t i = 0; i < kernel->param_count; i++) {
    TRY(check_param(kernel, i, kernel->params[i], error));
  }
  return TESSERA_OK;
}

static tessera_status_t find_context(tessera_module_t* module, tessera_error_t* error) {
  const tessera_driver_t* cu = &module->driver;
  if (tessera_driver_check(cu, cu->init(0), "no usable NVIDIA device", error) != TESSERA_OK) {
    return TESSERA_NO_DRIVER;
  }
  int result = cu->driver_version(&module->driver_version);
  if (!result) result = cu->context_current(&module->context);
  if (!result && module->context) {
    result = cu->context_device(&module->device);
  } else if (!result) {
    result = cu->device_get(&module->device, 0);
    if (!result) result = cu->primary_retain(&module->context, module->device);
    module->retains_primary = !result;
  }
  return tessera_driver_check(cu, result, "cannot get a CUDA context", error);
}

static tessera_status_t check_device(const tessera_module_t* module, tessera_error_t* error) {
  const tessera_driver_t* cu = &module->driver;
  int major = 0;
  int minor = 0;
  char name[128] = "";
  int result = cu->device_attribute(&major, TESSERA_CU_DEVICE_MAJOR, module->device);
  if (!result) result = cu->device_attribute(&minor, TESSERA_CU_DEVICE_MINOR, module->device);
  if (!result) result = cu->device_name(name, sizeof name, module->device);
  TRY(tessera_driver_check(cu, result, "cannot query the device", error));
  if (major == 9 && minor == 0) return TESSERA_OK;
  return fail(error, TESSERA_WRONG_DEVICE,
              "%s needs compute capability 9.0 (H100 or H200), but device %d is %s, with %d.%d",
              module->kernel->entry, module->device, name, major, minor);
}

static tessera_status_t choose_grid(tessera_module_t* module, tessera_error_t* error) {
  const tessera_driver_t* cu = &module->driver;
  memcpy(module->grid, module->kernel->grid, sizeof module->grid);
  if (module->grid[0] != TESSERA_FILLS_CARD) return TESSERA_OK;
  int count = 0;
  int result = cu->device_attribute(&count, TESSERA_CU_DEVICE_MULTIPROCESSORS, module->device);
  uint32_t cluster = module->kernel->cluster[0] ? module->kernel->cluster[0] : 1;
  module->grid[0] = (uint32_t)count > cluster ? (uint32_t)count / cluster * cluster : cluster;
  return tessera_driver_check(cu, result, "cannot count the device's multiprocessors", error);
}

// Needs the module's context to be current.
static tessera_status_t load_function(tessera_module_t* module, tessera_error_t* error) {
  const tessera_driver_t* cu = &module->driver;
  const tessera_kernel_t* kernel = module->kernel;
  void* image = NULL;
  int result = TESSERA_CU_NO_BINARY_FOR_GPU;
  if (kernel->cubin) result = cu->module_load(&image, kernel->cubin);
  if (result && kernel->ptx) result = cu->module_load(&image, kernel->ptx);
  TRY(tessera_driver_check(cu, result, kernel->entry, error));
  module->image = image;
  result = cu->module_function(&module->function, image, kernel->entry);
  if (!result) {
    result = cu->function_set(module->function, TESSERA_CU_FUNCTION_MAX_DYNAMIC_SHARED,
                              (int)kernel->shared_bytes);
  }
  return tessera_driver_check(cu, result, kernel->entry, error);
}

static tessera_status_t enter_context(const tessera_module_t* module, tessera_error_t* error) {
  return tessera_driver_check(&module->driver, module->driver.context_push(module->context),
                              "cannot enter the kernel's CUDA context", error);
}

static void leave_context(const tessera_module_t* module) {
  void* context = NULL;
  module->driver.context_pop(&context);
}

static tessera_status_t open_module(tessera_module_t* module, const tessera_driver_t* driver,
                                    tessera_error_t* error) {
  if (driver) {
    module->driver = *driver;
  } else {
    TRY(tessera_driver_open(NULL, &module->driver, error));
  }
  TRY(find_context(module, error));
  TRY(check_device(module, error));
  TRY(choose_grid(module, error));
  TRY(enter_context(module, error));
  tessera_status_t status = load_function(module, error);
  leave_context(module);
  return status;
}

tessera_status_t tessera_load(const tessera_kernel_t* kernel, const tessera_driver_t* driver,
                              tessera_module_t** out_module, tessera_error_t* error) {
  *out_module = NULL;
  TRY(check_description(kernel, error));
  tessera_module_t* module = calloc(1, sizeof *module);
  if (!module) return fail(error, TESSERA_OUT_OF_MEMORY, "out of host memory");
  module->kernel = kernel;
  tessera_status_t status = open_module(module, driver, error);
  if (status == TESSERA_OK) {
    *out_module = module;
  } else {
    tessera_unload(module);
  }
  return status;
}

void* tessera_context(const tessera_module_t* module) { return module->context; }

void tessera_unload(tessera_module_t* module) {
  if (!module) return;
  if (module->image && enter_context(module, NULL) == TESSERA_OK) {
    module->driver.module_unload(module->image);
    leave_context(module);
  }
  if (module->retains_primary) module->driver.primary_release(module->device);
  free(module);
}

static tessera_status_t check_buffers(const tessera_kernel_t* kernel, const void* const* buffers,
                                      tessera_error_t* error) {
  for (uint32_t i = 0; i < kernel->buffer_count; i++) {
    const tessera_buffer_t* buffer = &kernel->buffers[i];
    if (!buffers || !buffers[i]) {
      return fail(error, TESSERA_BAD_ARGUMENT, "%s: '%s' is a null pointer", kernel->entry,
                  buffer->name);
    }
    if (buffer->alignment && (uintptr_t)buffers[i] % buffer->alignment) {
      return fail(error, TESSERA_BAD_ARGUMENT,
                  "%s: '%s' is misaligned: its address %p must be a multiple of %u", kernel->entry,
                  buffer->name, buffers[i], buffer->alignment);
    }
  }
  return TESSERA_OK;
}

// Drivers up to CUDA 13.1 set a bit that makes TMA misbehave on tensors under 128 KiB.
static void mend_small_map(const tessera_module_t* module, const tessera_tensor_map_t* map,
                           tessera_cu_tensor_map_t* encoded) {
  static const uint8_t element_bytes[] = {
      [TESSERA_U8] = 1,  [TESSERA_U16] = 2, [TESSERA_U32] = 4,  [TESSERA_I32] = 4,
      [TESSERA_F16] = 2, [TESSERA_F32] = 4, [TESSERA_BF16] = 2, [TESSERA_U64] = 8,
      [TESSERA_I64] = 8, [TESSERA_F64] = 8};
  if (module->driver_version > 13010 || (size_t)map->element >= sizeof element_bytes) return;
  uint64_t extent = map->sizes[0] * element_bytes[map->element];
  for (uint32_t d = 1; d < map->rank; d++) extent += (map->sizes[d] - 1) * map->strides[d];
  if (extent < (uint64_t)128 * 1024) encoded->opaque[1] &= ~((uint64_t)1 << 21);
}

static int encode_map(const tessera_module_t* module, const tessera_tensor_map_t* map,
                      const void* buffer, int fill, tessera_cu_tensor_map_t* out_map) {
  static const uint32_t steps[TESSERA_MAX_RANK] = {1, 1, 1, 1, 1};
  int result = module->driver.encode_tiled(
      out_map, (int)map->element, map->rank, (char*)buffer + map->offset, map->sizes,
      map->strides + 1, map->box, steps, /*interleave=*/0, swizzle_code(map->swizzle_bytes),
      L2_PROMOTION_128_BYTES, fill);
  if (!result) mend_small_map(module, map, out_map);
  return result;
}

// Needs the module's context to be current. The driver copies the parameters before it returns.
static int queue(const tessera_module_t* module, void** params, void* stream) {
  const tessera_kernel_t* kernel = module->kernel;
  tessera_cu_launch_attribute_t cluster = {.id = TESSERA_CU_LAUNCH_CLUSTER_DIMENSION};
  memcpy(cluster.value.cluster, kernel->cluster, sizeof kernel->cluster);
  tessera_cu_launch_t config = {
      .shared_bytes = kernel->shared_bytes,
      .stream = stream,
      .attributes = &cluster,
      .attribute_count = kernel->cluster[0] * kernel->cluster[1] * kernel->cluster[2] > 1,
  };
  memcpy(config.grid, module->grid, sizeof config.grid);
  memcpy(config.block, kernel->block, sizeof config.block);
  return module->driver.launch(&config, module->function, params, NULL);
}

static int queue_with_list(const tessera_module_t* module, const void* const* buffers,
                           void* stream) {
  const tessera_kernel_t* kernel = module->kernel;
  union {
    tessera_cu_tensor_map_t map;
    const void* pointer;
  } values[TESSERA_MAX_PARAMS];
  void* params[TESSERA_MAX_PARAMS + 1] = {NULL};
  for (uint32_t i = 0; i < kernel->param_count; i++) {
    const tessera_param_t* param = &kernel->params[i];
    const void* buffer = buffers[param->buffer];
    params[i] = &values[i];
    values[i].pointer = buffer;
    int result =
        param->map ? encode_map(module, param->map, buffer, /*fill=*/0, &values[i].map) : 0;
    if (result) return result;
  }
  return queue(module, params, stream);
}

// Not inlined, so that only a kernel with a block pays for the room on the stack.
__attribute__((noinline)) static int queue_with_block(const tessera_module_t* module,
                                                      const void* const* buffers, void* stream) {
  const tessera_param_block_t* block = block_of(module->kernel);
  _Alignas(tessera_cu_tensor_map_t) uint8_t bytes[TESSERA_MAX_BLOCK_BYTES];
  void* params[TESSERA_MAX_BLOCK_PARAMS + 1];
  if (block->size) memcpy(bytes, block->bytes, block->size);
  for (uint32_t i = 0; i < block->count; i++) params[i] = bytes + block->offsets[i];
  params[block->count] = NULL;
  for (uint32_t i = 0; i < block->patch_count; i++) {
    const tessera_patch_t* patch = &block->patches[i];
    const char* address = (const char*)buffers[patch->buffer] + patch->offset;
    tessera_cu_tensor_map_t map;
    int result =
        patch->map ? encode_map(module, patch->map, address, (int)patch->fills_with_nan, &map) : 0;
    if (result) return result;
    memcpy(bytes + patch->at, patch->map ? (const void*)&map : (const void*)&address,
           patch_size(patch));
  }
  return queue(module, params, stream);
}

tessera_status_t tessera_launch(const tessera_module_t* module, const void* const* buffers,
                                void* stream, tessera_error_t* error) {
  if (!module) return fail(error, TESSERA_BAD_ARGUMENT, "the kernel has not been loaded");
  TRY(check_buffers(module->kernel, buffers, error));
  TRY(enter_context(module, error));
  int result =
      (block_of(module->kernel) ? queue_with_block : queue_with_list)(module, buffers, stream);
  tessera_status_t status =
      tessera_driver_check(&module->driver, result, module->kernel->entry, error);
  leave_context(module);
  return status;
}
