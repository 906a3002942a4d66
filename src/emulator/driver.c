// The driver's functions, with the names and signatures of TESSERA_CU_FUNCTIONS. Each returns
// a CUresult.

#include "src/emulator/driver.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/emulator/core/launch.h"
#include "src/emulator/core/tensor_map.h"
#include "src/emulator/instructions/forms.h"

enum { DEFAULT_SHARED_LIMIT = 48 * 1024, DRIVER_VERSION = 13000, MULTIPROCESSORS = 132 };

static const char emulated_name[] = TESSERA_EMULATOR_NAME;

typedef struct {
  const tes_ptx_kernel_t* kernel;
  uint32_t shared_limit;
} function_t;

typedef struct {
  tes_arena_t* arena;
  size_t function_count;
  function_t* functions;
} module_t;

// The driver's functions take no context, so this state has to be global. The device's address
// serves as the handle of its one context, and of every stream.
// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables)
static struct {
  pthread_mutex_t lock;
  tes_emu_heap_t heap;
} device = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local struct {
  int context_depth;
  tes_emu_options_t options;
  char message[4096];
} caller;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

void tes_emu_configure(bool is_lenient, uint64_t step_limit) {
  caller.options = (tes_emu_options_t){is_lenient, step_limit};
}

static int fail(int result, const char* format, ...) TES_PRINTF(2);
static int fail(int result, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(caller.message, sizeof caller.message, format, arguments);
  va_end(arguments);
  return result;
}

// Gives `result`, keeps the diagnostics as the message if it is a failure, and frees them.
static int conclude(tes_diag_t* diag, int result) {
  if (result) {
    const char* text = tes_diag_render(diag);
    fail(result, "%.*s", (int)strlen(text) - tes_ends_with(text, "\n"), text);
  }
  tes_arena_destroy(diag->arena);
  return result;
}

#define NEEDS_CONTEXT()                                                                          \
  do {                                                                                           \
    if (!caller.context_depth) return fail(TESSERA_CU_INVALID_CONTEXT, "no context is current"); \
  } while (0)

static int check_device(int ordinal) {
  return ordinal ? fail(TESSERA_CU_INVALID_DEVICE, "there is no device %d", ordinal) : 0;
}

static int init(unsigned flags) {
  return flags ? fail(TESSERA_CU_INVALID_VALUE, "the flags must be 0") : 0;
}

static int error_string(int result, const char** out_text) {
  *out_text = result ? caller.message : "no error";
  return 0;
}

static int driver_version(int* out_version) {
  *out_version = DRIVER_VERSION;
  return 0;
}

static int device_get(int* out_device, int ordinal) {
  *out_device = 0;
  return check_device(ordinal);
}

static int device_name(char* out_name, int size, int ordinal) {
  snprintf(out_name, (size_t)size, "%s", emulated_name);
  return check_device(ordinal);
}

static int count_multiprocessors(int* out_count) {
  static const char variable[] = "TESSERA_EMULATOR_MULTIPROCESSORS";
  const char* text = getenv(variable);
  char* end = "";
  long count = text ? strtol(text, &end, 10) : MULTIPROCESSORS;
  *out_count = (int)count;
  if (!*end && count >= 1 && count <= UINT16_MAX) return 0;
  return fail(TESSERA_CU_INVALID_VALUE, "%s is '%s', but must be 1 to %d", variable, text,
              UINT16_MAX);
}

static int device_attribute(int* out_value, int attribute, int ordinal) {
  static const int values[][2] = {{TESSERA_CU_DEVICE_MAJOR, 9}, {TESSERA_CU_DEVICE_MINOR, 0}};
  if (attribute == TESSERA_CU_DEVICE_MULTIPROCESSORS) {
    return ordinal ? check_device(ordinal) : count_multiprocessors(out_value);
  }
  for (size_t i = 0; i < TES_COUNT(values); i++) {
    *out_value = values[i][1];
    if (values[i][0] == attribute) return check_device(ordinal);
  }
  return fail(TESSERA_CU_NOT_SUPPORTED, "the emulator has no device attribute %d", attribute);
}

static int primary_retain(void** out_context, int ordinal) {
  *out_context = &device;
  return check_device(ordinal);
}

static int primary_release(int ordinal) { return check_device(ordinal); }

static int context_current(void** out_context) {
  *out_context = caller.context_depth ? &device : NULL;
  return 0;
}

static int context_device(int* out_device) {
  NEEDS_CONTEXT();
  return device_get(out_device, 0);
}

static int context_push(void* context) {
  if (context != &device) return fail(TESSERA_CU_INVALID_CONTEXT, "that is not a context");
  caller.context_depth++;
  return 0;
}

static int context_pop(void** out_context) {
  NEEDS_CONTEXT();
  caller.context_depth--;
  if (out_context) *out_context = &device;
  return 0;
}

static int module_load(void** out_module, const void* image) {
  NEEDS_CONTEXT();
  if (tes_starts_with(image, "\177ELF")) {
    return fail(TESSERA_CU_NO_BINARY_FOR_GPU, "the emulator runs PTX, and this is a cubin");
  }
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_ptx_module_t ptx;
  const char* text = tes_arena_strdup(diag.arena, image);
  if (tes_ptx_parse(&diag, "ptx", text, tes_emu_forms, &ptx) != TES_OK) {
    return conclude(&diag, TESSERA_CU_INVALID_PTX);
  }
  module_t* module = TES_NEW(diag.arena, module_t);
  *module = (module_t){diag.arena, ptx.kernels.count,
                       TES_NEW_ARRAY(diag.arena, function_t, ptx.kernels.count)};
  for (size_t i = 0; i < ptx.kernels.count; i++) {
    const tes_ptx_kernel_t* kernel = ptx.kernels.items[i];
    uint32_t taken = TES_MIN(kernel->static_shared_bytes, DEFAULT_SHARED_LIMIT);
    module->functions[i] = (function_t){kernel, DEFAULT_SHARED_LIMIT - taken};
  }
  *out_module = module;
  return 0;
}

static int module_unload(void* handle) {
  NEEDS_CONTEXT();
  tes_arena_destroy(((module_t*)handle)->arena);
  return 0;
}

static int module_function(void** out_function, void* handle, const char* name) {
  module_t* module = handle;
  for (size_t i = 0; i < module->function_count; i++) {
    *out_function = &module->functions[i];
    if (tes_streq(module->functions[i].kernel->name, name)) return 0;
  }
  return fail(TESSERA_CU_NOT_FOUND, "the PTX has no entry '%s'", name);
}

static int function_set(void* handle, int attribute, int value) {
  function_t* function = handle;
  uint32_t limit = TES_PTX_MAX_SHARED - function->kernel->static_shared_bytes;
  if (attribute != TESSERA_CU_FUNCTION_MAX_DYNAMIC_SHARED) {
    return fail(TESSERA_CU_NOT_SUPPORTED, "the emulator has no function attribute %d", attribute);
  }
  if ((uint32_t)value > limit) {
    return fail(TESSERA_CU_INVALID_VALUE, "%d bytes of dynamic shared memory; the limit is %u",
                value, limit);
  }
  function->shared_limit = (uint32_t)value;
  return 0;
}

static int encode_tiled(tessera_cu_tensor_map_t* out_map, int element, uint32_t rank, void* base,
                        const uint64_t* sizes, const uint64_t* strides, const uint32_t* box,
                        const uint32_t* steps, int interleave, int swizzle, int l2_promotion,
                        int fill) {
  void* volatile target = out_map;  // hides the alignment that the type promises
  if (!target || (uintptr_t)target % 64) {
    return fail(TESSERA_CU_INVALID_VALUE, "a tensor map must be aligned to 64 bytes");
  }
  tes_emu_tiling_t tiling = {element, rank,       (uintptr_t)base, sizes,        strides, box,
                             steps,   interleave, swizzle,         l2_promotion, fill};
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_status_t status = tes_emu_encode_map(&diag, &tiling, memset(target, 0, TES_EMU_MAP_BYTES));
  static const int results[] = {
      [TES_INVALID] = TESSERA_CU_INVALID_VALUE, [TES_INCONCLUSIVE] = TESSERA_CU_NOT_SUPPORTED};
  return conclude(&diag, results[status]);
}

// 1 and 2 are the driver's handles for the legacy and the thread's default stream.
static int stream_wait(void* stream) {
  NEEDS_CONTEXT();
  if ((uintptr_t)stream <= 2 || stream == &device) return 0;
  return fail(TESSERA_CU_INVALID_VALUE, "that is not a stream");
}

static int launch(const tessera_cu_launch_t* config, void* handle, void** params, void** extra) {
  int refusal = stream_wait(config->stream);
  if (refusal) return refusal;
  const function_t* function = handle;
  if (extra) return fail(TESSERA_CU_NOT_SUPPORTED, "the emulator takes no `extra` parameters");
  if (config->shared_bytes > function->shared_limit) {
    return fail(TESSERA_CU_INVALID_VALUE,
                "%u bytes of dynamic shared memory, but cuFuncSetAttribute has allowed %u",
                config->shared_bytes, function->shared_limit);
  }
  tes_emu_launch_t run = {function->kernel, .shared_bytes = config->shared_bytes, .params = params,
                          .heap = &device.heap, .options = caller.options};
  memcpy(run.grid, config->grid, sizeof run.grid);
  memcpy(run.block, config->block, sizeof run.block);
  for (uint32_t i = 0; i < config->attribute_count; i++) {
    const tessera_cu_launch_attribute_t* attribute = &config->attributes[i];
    if (attribute->id != TESSERA_CU_LAUNCH_CLUSTER_DIMENSION) {
      return fail(TESSERA_CU_NOT_SUPPORTED, "the emulator has no launch attribute %d",
                  attribute->id);
    }
    memcpy(run.cluster, attribute->value.cluster, sizeof run.cluster);
  }
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_diag_add_source(&diag, function->kernel->file, function->kernel->text);
  pthread_mutex_lock(&device.lock);
  tes_status_t status = tes_emu_launch(&diag, &run);
  pthread_mutex_unlock(&device.lock);
  static const int results[] = {[TES_FINDING] = TESSERA_CU_LAUNCH_FAILED,
                                [TES_INVALID] = TESSERA_CU_INVALID_VALUE,
                                [TES_INCONCLUSIVE] = TESSERA_CU_LAUNCH_TIMEOUT};
  return conclude(&diag, results[status]);
}

static int allocate(uint64_t* out_address, size_t size) {
  NEEDS_CONTEXT();
  if (!size) return fail(TESSERA_CU_INVALID_VALUE, "cannot allocate 0 bytes");
  pthread_mutex_lock(&device.lock);
  *out_address = tes_emu_heap_allocate(&device.heap, size);
  pthread_mutex_unlock(&device.lock);
  if (*out_address) return 0;
  return fail(TESSERA_CU_OUT_OF_MEMORY,
              "no room for %zu bytes: the emulator has 8 GiB, in at most %d allocations", size,
              TES_EMU_MAX_ALLOCATIONS);
}

static int release(uint64_t address) {
  NEEDS_CONTEXT();
  pthread_mutex_lock(&device.lock);
  bool was_allocated = tes_emu_heap_release(&device.heap, address);
  pthread_mutex_unlock(&device.lock);
  return was_allocated ? 0 : fail(TESSERA_CU_INVALID_VALUE, "that address starts no allocation");
}

// Copies device bytes out to `to`, or in from `from`, or else sets them to `value`.
static int transfer(uint64_t address, size_t size, void* to, const void* from, int value) {
  NEEDS_CONTEXT();
  pthread_mutex_lock(&device.lock);
  uint8_t* bytes = tes_emu_heap_find(&device.heap, address, size);
  if (bytes && (to || from)) {
    memcpy(to ? to : bytes, to ? bytes : from, size);
  } else if (bytes) {
    memset(bytes, value, size);
  }
  pthread_mutex_unlock(&device.lock);
  return bytes ? 0 : fail(TESSERA_CU_INVALID_VALUE, "those %zu bytes are in no allocation", size);
}

static int copy_to_device(uint64_t to, const void* from, size_t size) {
  return transfer(to, size, NULL, from, 0);
}

static int copy_to_host(void* to, uint64_t from, size_t size) {
  return transfer(from, size, to, NULL, 0);
}

static int fill(uint64_t to, unsigned char value, size_t size) {
  return transfer(to, size, NULL, NULL, value);
}

static int stream_create(void** out_stream, unsigned flags) {
  (void)flags;
  *out_stream = &device;
  return stream_wait(*out_stream);
}

static int stream_destroy(void* stream) { return stream_wait(stream); }

const tessera_driver_t* tes_emu_driver(void) {
#define MEMBER(member, symbol, parameters) member,
  static const tessera_driver_t driver = {TESSERA_CU_FUNCTIONS(MEMBER)};
  return &driver;
}

bool tes_emu_is_emulator(const tessera_driver_t* driver) {
  char name[sizeof emulated_name] = "";
  return !driver->device_name(name, sizeof name, 0) && tes_streq(name, emulated_name);
}

// The shared library exports the same functions under the driver's names. A program that links the
// emulator does not, so that it can also use a real driver.
#ifdef TES_EMU_EXPORT_DRIVER
#define EXPORT(member, symbol, parameters) int symbol parameters __attribute__((alias(#member)));
TESSERA_CU_FUNCTIONS(EXPORT)
#endif
