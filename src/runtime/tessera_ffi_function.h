// One Hopper kernel as a tvm-ffi function, `launch`, which takes its inputs and then its outputs.
// It checks each tensor, and queues the kernel on the stream that the caller has given tvm-ffi.
//
// It is no header for other programs. tessera_ffi.py includes it after the kernel's, and defines
//
//   TESSERA_KERNEL   the header's function that gives the tessera_kernel_t
//   TESSERA_PORTS    an initialiser of port_t for each argument
//
// The kernel is loaded on a device when a tensor first comes from there, and stays loaded. Tensors
// on the CPU are taken only by the emulator, which gets copies of them.

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <tvm/ffi/c_api.h>
#include <tvm/ffi/extra/c_env_api.h>

#include "tessera_cuda.h"

typedef struct {
  const char* name;
  const char* text;  // its type and shape, for messages
  uint32_t buffer;   // of the kernel
  bool is_output;
  int same_as;  // the input that this output updates in place, or -1
  DLDataType dtype;
  int rank;
  int64_t shape[8];
} port_t;

static const port_t ports[] = {TESSERA_PORTS};

enum { PORT_COUNT = sizeof ports / sizeof *ports, MAX_DEVICES = 64 };

static struct {
  pthread_mutex_t lock;
  tessera_driver_t driver;
  tessera_module_t* modules[MAX_DEVICES];
} loaded = {.lock = PTHREAD_MUTEX_INITIALIZER};

// `kind` is the exception that Python raises. Gives tvm-ffi's result for a failure.
__attribute__((format(printf, 2, 3))) static int fail(const char* kind, const char* format, ...) {
  tessera_error_t error;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error.message, sizeof error.message, format, arguments);
  va_end(arguments);
  TVMFFIErrorSetRaisedFromCStr(kind, error.message);
  return -1;
}

// --- Checking the tensors ------------------------------------------------------------------------

static const DLTensor* tensor_of(const TVMFFIAny* argument) {
  if (argument->type_index == kTVMFFIDLTensorPtr) return argument->v_ptr;
  return argument->type_index == kTVMFFITensor ? (const DLTensor*)(argument->v_obj + 1) : NULL;
}

static char* start_of(const DLTensor* tensor) { return (char*)tensor->data + tensor->byte_offset; }

static size_t bytes_of(const port_t* port) {
  size_t bytes = port->dtype.bits / 8;
  for (int d = 0; d < port->rank; d++) bytes *= (size_t)port->shape[d];
  return bytes;
}

static int check_tensor(const port_t* port, const DLTensor* tensor) {
  if (!tensor) return fail("TypeError", "'%s' must be a tensor, %s", port->name, port->text);
  if (memcmp(&tensor->dtype, &port->dtype, sizeof port->dtype) != 0) {
    return fail("TypeError", "'%s' must be %s, but has other elements, of %d bits", port->name,
                port->text, tensor->dtype.bits);
  }
  if (tensor->ndim != port->rank) {
    return fail("TypeError", "'%s' must be %s, but has %d dimensions", port->name, port->text,
                tensor->ndim);
  }
  for (int d = 0; d < port->rank; d++) {
    if (tensor->shape[d] == port->shape[d]) continue;
    return fail("TypeError", "'%s' must be %s, but its dimension %d has size %" PRId64, port->name,
                port->text, d, tensor->shape[d]);
  }
  int64_t stride = 1;
  for (int d = port->rank; tensor->strides && d-- > 0; stride *= port->shape[d]) {
    if (port->shape[d] == 1 || tensor->strides[d] == stride) continue;
    return fail("ValueError",
                "'%s' must be dense and row-major, but its dimension %d has stride %" PRId64
                ", not %" PRId64,
                port->name, d, tensor->strides[d], stride);
  }
  return 0;
}

// A proof takes it that nothing is written through one array and seen through another.
static int check_apart(const DLTensor* const* tensors, int output, int other) {
  uintptr_t a = (uintptr_t)start_of(tensors[output]);
  uintptr_t b = (uintptr_t)start_of(tensors[other]);
  if (ports[output].same_as == other) {
    return a == b ? 0
                  : fail("ValueError", "the output '%s' must be the input '%s', which it updates",
                         ports[output].name, ports[other].name);
  }
  if (a >= b + bytes_of(&ports[other]) || b >= a + bytes_of(&ports[output])) return 0;
  return fail("ValueError", "'%s' is written, so it may not overlap '%s'", ports[output].name,
              ports[other].name);
}

static int check_arguments(const TVMFFIAny* arguments, int count, const DLTensor** out_tensors) {
  if (count != PORT_COUNT) {
    return fail("TypeError", "the kernel takes %d tensors, its inputs and then its outputs, not %d",
                PORT_COUNT, count);
  }
  for (int i = 0; i < PORT_COUNT; i++) {
    out_tensors[i] = tensor_of(&arguments[i]);
    if (check_tensor(&ports[i], out_tensors[i])) return -1;
    if (memcmp(&out_tensors[i]->device, &out_tensors[0]->device, sizeof(DLDevice)) != 0) {
      return fail("ValueError", "'%s' and '%s' are on different devices", ports[0].name,
                  ports[i].name);
    }
    for (int other = 0; other < i && ports[i].is_output; other++) {
      if (check_apart(out_tensors, i, other)) return -1;
    }
  }
  return 0;
}

// --- Launching -----------------------------------------------------------------------------------

// The frameworks use each device's primary context.
static tessera_status_t load(int ordinal, tessera_error_t* error) {
  tessera_driver_t* cu = &loaded.driver;
  if (!cu->stream_wait && tessera_driver_open(NULL, cu, error)) return TESSERA_NO_DRIVER;
  int device = 0;
  void* context = NULL;
  int result = cu->init(0);
  if (!result) result = cu->device_get(&device, ordinal);
  if (!result) result = cu->primary_retain(&context, device);
  if (!result) result = cu->context_push(context);
  if (result) return tessera_driver_check(cu, result, "cannot enter the tensors' device", error);
  tessera_status_t status = tessera_load(TESSERA_KERNEL(), cu, &loaded.modules[ordinal], error);
  cu->context_pop(&context);
  return status;
}

static tessera_status_t find_module(int ordinal, const tessera_module_t** out_module,
                                    tessera_error_t* error) {
  pthread_mutex_lock(&loaded.lock);
  tessera_status_t status = loaded.modules[ordinal] ? TESSERA_OK : load(ordinal, error);
  *out_module = loaded.modules[ordinal];
  pthread_mutex_unlock(&loaded.lock);
  return status;
}

static bool is_emulator(void) {
  char name[sizeof TESSERA_EMULATOR_NAME] = "";
  return !loaded.driver.device_name(name, sizeof name, 0) &&
         strcmp(name, TESSERA_EMULATOR_NAME) == 0;
}

// `copies` has an address for each port, and gains those that are allocated.
static tessera_status_t launch_on_copies(const tessera_module_t* module,
                                         const DLTensor* const* tensors, uint64_t* copies,
                                         tessera_error_t* error) {
  const tessera_driver_t* cu = &loaded.driver;
  const void* buffers[PORT_COUNT];
  int result = 0;
  for (int i = 0; i < PORT_COUNT && !result; i++) {
    size_t bytes = bytes_of(&ports[i]);
    if (ports[i].same_as < 0) result = cu->allocate(&copies[i], bytes ? bytes : 1);
    uint64_t copy = copies[ports[i].same_as < 0 ? i : ports[i].same_as];
    buffers[ports[i].buffer] = (const void*)(uintptr_t)copy;
    if (!result && !ports[i].is_output) {
      result = cu->copy_to_device(copy, start_of(tensors[i]), bytes);
    }
  }
  if (result) return tessera_driver_check(cu, result, "cannot copy to the emulator", error);
  tessera_status_t status = tessera_launch(module, buffers, NULL, error);
  for (int i = 0; i < PORT_COUNT && !status && !result; i++) {
    if (!ports[i].is_output) continue;
    result = cu->copy_to_host(start_of(tensors[i]), (uintptr_t)buffers[ports[i].buffer],
                              bytes_of(&ports[i]));
  }
  return status ? status : tessera_driver_check(cu, result, "cannot copy from the emulator", error);
}

static tessera_status_t emulate(const tessera_module_t* module, const DLTensor* const* tensors,
                                tessera_error_t* error) {
  void* context = tessera_context(module);
  uint64_t copies[PORT_COUNT] = {0};
  loaded.driver.context_push(context);
  tessera_status_t status = launch_on_copies(module, tensors, copies, error);
  for (int i = 0; i < PORT_COUNT; i++) {
    if (copies[i]) loaded.driver.release(copies[i]);
  }
  loaded.driver.context_pop(&context);
  return status;
}

static tessera_status_t queue(const tessera_module_t* module, const DLTensor* const* tensors,
                              tessera_error_t* error) {
  const void* buffers[PORT_COUNT];
  for (int i = 0; i < PORT_COUNT; i++) buffers[ports[i].buffer] = start_of(tensors[i]);
  void* stream = TVMFFIEnvGetStream(kDLCUDA, tensors[0]->device.device_id);
  return tessera_launch(module, buffers, stream, error);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): tvm-ffi looks for this name.
TVM_FFI_DLL_EXPORT int __tvm_ffi_launch(void* self, const TVMFFIAny* arguments, int32_t count,
                                        TVMFFIAny* out_result) {
  (void)self;
  (void)out_result;
  const DLTensor* tensors[PORT_COUNT];
  if (check_arguments(arguments, count, tensors)) return -1;
  DLDevice device = tensors[0]->device;
  bool is_cuda = device.device_type == kDLCUDA;
  if ((!is_cuda && device.device_type != kDLCPU) || (unsigned)device.device_id >= MAX_DEVICES) {
    return fail("ValueError", "the tensors must be on one of the first %d CUDA devices",
                MAX_DEVICES);
  }
  const tessera_module_t* module = NULL;
  tessera_error_t error = {"the driver is not the emulator"};
  tessera_status_t status = find_module(is_cuda ? device.device_id : 0, &module, &error);
  if (!is_cuda && (status || !is_emulator())) {
    return fail("ValueError", "the tensors are on the CPU, and must be on a CUDA device (%s)",
                error.message);
  }
  if (!status) status = (is_cuda ? queue : emulate)(module, tensors, &error);
  if (!status) return 0;
  return fail(status == TESSERA_BAD_ARGUMENT ? "ValueError" : "RuntimeError", "%s", error.message);
}
