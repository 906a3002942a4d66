// The launcher, against a driver that only records what it is asked.

#include "tessera_runtime.h"

#include <cuda.h>
#include <string.h>

#include "tessera_cuda.h"
#include "tests/harness/test.h"

#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #ours)
SAME(TESSERA_CU_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE);
SAME(TESSERA_CU_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME(TESSERA_CU_INVALID_DEVICE, CUDA_ERROR_INVALID_DEVICE);
SAME(TESSERA_CU_INVALID_CONTEXT, CUDA_ERROR_INVALID_CONTEXT);
SAME(TESSERA_CU_NO_BINARY_FOR_GPU, CUDA_ERROR_NO_BINARY_FOR_GPU);
SAME(TESSERA_CU_INVALID_PTX, CUDA_ERROR_INVALID_PTX);
SAME(TESSERA_CU_NOT_FOUND, CUDA_ERROR_NOT_FOUND);
SAME(TESSERA_CU_ILLEGAL_ADDRESS, CUDA_ERROR_ILLEGAL_ADDRESS);
SAME(TESSERA_CU_LAUNCH_TIMEOUT, CUDA_ERROR_LAUNCH_TIMEOUT);
SAME(TESSERA_CU_STACK_ERROR, CUDA_ERROR_HARDWARE_STACK_ERROR);
SAME(TESSERA_CU_LAUNCH_FAILED, CUDA_ERROR_LAUNCH_FAILED);
SAME(TESSERA_CU_NOT_SUPPORTED, CUDA_ERROR_NOT_SUPPORTED);
SAME(TESSERA_CU_DEVICE_MULTIPROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME(TESSERA_CU_DEVICE_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME(TESSERA_CU_DEVICE_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME(TESSERA_CU_FUNCTION_MAX_DYNAMIC_SHARED, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
SAME(TESSERA_CU_LAUNCH_CLUSTER_DIMENSION, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
SAME(TESSERA_U8, CU_TENSOR_MAP_DATA_TYPE_UINT8);
SAME(TESSERA_U16, CU_TENSOR_MAP_DATA_TYPE_UINT16);
SAME(TESSERA_U32, CU_TENSOR_MAP_DATA_TYPE_UINT32);
SAME(TESSERA_I32, CU_TENSOR_MAP_DATA_TYPE_INT32);
SAME(TESSERA_U64, CU_TENSOR_MAP_DATA_TYPE_UINT64);
SAME(TESSERA_I64, CU_TENSOR_MAP_DATA_TYPE_INT64);
SAME(TESSERA_F64, CU_TENSOR_MAP_DATA_TYPE_FLOAT64);
SAME(TESSERA_F16, CU_TENSOR_MAP_DATA_TYPE_FLOAT16);
SAME(TESSERA_F32, CU_TENSOR_MAP_DATA_TYPE_FLOAT32);
SAME(TESSERA_BF16, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16);
SAME(sizeof(tessera_cu_tensor_map_t), sizeof(CUtensorMap));
SAME(sizeof(tessera_cu_launch_attribute_t), sizeof(CUlaunchAttribute));
SAME(sizeof(tessera_cu_launch_t), sizeof(CUlaunchConfig));
#define DECLARED(member, symbol, parameters) _Static_assert(sizeof(&symbol), #symbol);
TESSERA_CU_FUNCTIONS(DECLARED)

static struct {
  int init_result, major, driver_version;
  void* current;
  int depth, retains, modules, launches, swizzle;
  uint64_t first_stride, map_word;
  CUlaunchConfig config;
  CUlaunchAttribute attribute;
  const void* pointer;
} mock;

static int init(unsigned flags) { return mock.init_result + (int)flags; }
static int error_string(int result, const char** out) { return *out = result ? "mocked" : "", 0; }
static int driver_version(int* out) { return *out = mock.driver_version, 0; }
static int device_get(int* out, int ordinal) { return *out = ordinal, 0; }
static int device_name(char* out, int size, int device) {
  return strncpy(out, "A100", size), device;
}
static int device_attribute(int* out, int attribute, int device) {
  return *out = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? mock.major : 0, device;
}
static int primary_retain(void** out, int device) { return *out = &mock, mock.retains++, device; }
static int primary_release(int device) { return mock.retains--, device; }
static int context_current(void** out) { return *out = mock.current, 0; }
static int context_device(int* out) { return *out = 0; }
static int context_push(void* context) { return mock.depth++, !context; }
static int context_pop(void** out) { return *out = NULL, mock.depth--, 0; }
static int module_load(void** out, const void* image) {
  return *out = (void*)image, mock.modules++, 0;
}
static int module_unload(void* module) { return mock.modules--, !module; }
static int module_function(void** out, void* module, const char* name) {
  return *out = module, !name;
}
static int function_set(void* function, int attribute, int value) {
  return !function || !attribute || value != 1000;
}

static int encode_tiled(tessera_cu_tensor_map_t* out, int element, uint32_t rank, void* base,
                        const uint64_t* sizes, const uint64_t* strides, const uint32_t* box,
                        const uint32_t* steps, int interleave, int swizzle, int l2, int fill) {
  memset(out, 0xff, sizeof *out);
  mock.first_stride = strides[0];
  mock.swizzle = swizzle;
  return element != CU_TENSOR_MAP_DATA_TYPE_FLOAT16 || rank != 2 || base != (void*)0x1010 ||
         sizes[1] != 8 || box[0] != 64 || steps[1] != 1 || interleave || l2 > 3 || fill;
}

static int launch(const tessera_cu_launch_t* config, void* function, void** params, void** extra) {
  memcpy(&mock.config, config, sizeof mock.config);
  memcpy(&mock.attribute, mock.config.attrs, sizeof mock.attribute);
  mock.pointer = *(void**)params[0];
  mock.map_word = ((uint64_t*)params[1])[1];
  mock.launches++;
  return mock.depth != 1 || strcmp(function, "cubin") != 0 || extra;
}

static const tessera_driver_t driver = {init,
                                        error_string,
                                        device_get,
                                        device_name,
                                        device_attribute,
                                        primary_retain,
                                        primary_release,
                                        context_current,
                                        context_device,
                                        context_push,
                                        context_pop,
                                        module_load,
                                        module_unload,
                                        module_function,
                                        function_set,
                                        encode_tiled,
                                        launch,
                                        .driver_version = driver_version};

static const tessera_buffer_t buffers[] = {{"a", 16}, {"b", 4}};
static const tessera_tensor_map_t map = {TESSERA_F16, 2, 16, {64, 8}, {2, 256}, {64, 8}, 128};
static const tessera_param_t params[] = {{1, NULL}, {0, &map}};
static const tessera_kernel_t kernel = {"k",  "cubin", "ptx",   {4, 5, 6}, {128, 1, 1}, {2, 1, 1},
                                        1000, 2,       buffers, 2,         params};
static const void* const pointers[] = {(void*)0x1000, (void*)0x2004};

static void reset(void) {
  memset(&mock, 0, sizeof mock);
  mock.major = 9;
  mock.driver_version = 13000;
}

static tessera_status_t launch_once(const void* const* arguments, tessera_error_t* error) {
  tessera_module_t* module = NULL;
  tessera_status_t status = tessera_load(&kernel, &driver, &module, error);
  if (!status) status = tessera_launch(module, arguments, (void*)0x77, error);
  tessera_unload(module);
  EXPECT_EQ(mock.depth | mock.retains | mock.modules, 0);
  return status;
}

TEST(runtime, launches_the_cubin_on_the_callers_stream) {
  reset();
  ASSERT_EQ(launch_once(pointers, NULL), TESSERA_OK);
  EXPECT_TRUE(mock.config.hStream == (void*)0x77 && mock.pointer == pointers[1]);
  EXPECT_TRUE(mock.config.gridDimZ == 6 && mock.config.blockDimX == 128);
  EXPECT_TRUE(mock.config.sharedMemBytes == 1000 && mock.config.numAttrs == 1);
  EXPECT_EQ(mock.attribute.value.clusterDim.x, 2);
  EXPECT_EQ(mock.swizzle, CU_TENSOR_MAP_SWIZZLE_128B);
  EXPECT_EQ(mock.first_stride, 256);
}

TEST(runtime, fills_in_a_block_of_parameters) {
  reset();
  tessera_patch_t patches[] = {{0, 1, 8, NULL, 0}, {64, 0, 0, &map, 0}};
  tessera_param_block_t block = {
      {TESSERA_PARAM_BLOCK, NULL}, 192, (uint8_t[192]){0}, 2, (uint32_t[]){0, 64}, 2, patches};
  tessera_kernel_t own = kernel;
  own.param_count = 1;
  own.params = &block.head;
  tessera_module_t* module = NULL;
  ASSERT_EQ(tessera_load(&own, &driver, &module, NULL), TESSERA_OK);
  EXPECT_EQ(tessera_launch(module, pointers, NULL, NULL), TESSERA_OK);
  tessera_unload(module);
  EXPECT_TRUE(mock.pointer == (void*)0x200c);
  EXPECT_EQ(~mock.map_word, 1 << 21);
  patches[1].at = 65;
  EXPECT_EQ(tessera_load(&own, &driver, &module, NULL), TESSERA_BAD_ARGUMENT);
  patches[1] = (tessera_patch_t){.buffer = 2};
  EXPECT_EQ(tessera_load(&own, &driver, &module, NULL), TESSERA_BAD_ARGUMENT);
}

TEST(runtime, mends_small_maps_only_for_older_drivers) {
  reset();
  ASSERT_EQ(launch_once(pointers, NULL), TESSERA_OK);
  EXPECT_EQ(~mock.map_word, 1 << 21);
  mock.driver_version = 13020;
  ASSERT_EQ(launch_once(pointers, NULL), TESSERA_OK);
  EXPECT_EQ(~mock.map_word, 0);
}

TEST(runtime, uses_the_callers_context) {
  reset();
  mock.current = (void*)0x99;
  tessera_module_t* module = NULL;
  ASSERT_EQ(tessera_load(&kernel, &driver, &module, NULL), TESSERA_OK);
  EXPECT_TRUE(tessera_context(module) == mock.current && !mock.retains);
  tessera_unload(module);
}

TEST(runtime, reports_a_missing_driver_or_device) {
  tessera_driver_t loaded;
  tessera_error_t error;
  EXPECT_EQ(tessera_driver_open("./absent.so", &loaded, &error), TESSERA_NO_DRIVER);
  EXPECT_CONTAINS(error.message, "no NVIDIA driver");
  EXPECT_EQ(tessera_driver_open("libm.so.6", &loaded, &error), TESSERA_NO_DRIVER);
  EXPECT_CONTAINS(error.message, "has no cuInit");
  reset();
  mock.init_result = CUDA_ERROR_NO_DEVICE;
  EXPECT_EQ(launch_once(pointers, &error), TESSERA_NO_DRIVER);
  EXPECT_STREQ(error.message, "no usable NVIDIA device: CUDA error 100: mocked");
}

TEST(runtime, reports_the_wrong_card) {
  reset();
  mock.major = 8;
  tessera_error_t error;
  EXPECT_EQ(launch_once(pointers, &error), TESSERA_WRONG_DEVICE);
  EXPECT_CONTAINS(error.message, "device 0 is A100, with 8.0");
}

TEST(runtime, refuses_bad_pointers_before_launching) {
  reset();
  tessera_error_t error;
  EXPECT_EQ(launch_once((const void*[]){(void*)0x1008, pointers[1]}, &error), TESSERA_BAD_ARGUMENT);
  EXPECT_STREQ(error.message, "k: 'a' is misaligned: its address 0x1008 must be a multiple of 16");
  EXPECT_EQ(launch_once((const void*[]){pointers[0], NULL}, &error), TESSERA_BAD_ARGUMENT);
  EXPECT_CONTAINS(error.message, "'b' is a null pointer");
  EXPECT_EQ(mock.launches, 0);
}

// The linker sends the launcher's allocations here.
static int allocations;
void* __real_malloc(size_t size);
void* __real_calloc(size_t count, size_t size);
void* __wrap_malloc(size_t size) { return allocations++, __real_malloc(size); }
void* __wrap_calloc(size_t count, size_t size) { return allocations++, __real_calloc(count, size); }

TEST(runtime, allocates_nothing_in_a_launch) {
  reset();
  tessera_module_t* module = NULL;
  allocations = 0;
  ASSERT_EQ(tessera_load(&kernel, &driver, &module, NULL), TESSERA_OK);
  int after_load = allocations;
  tessera_status_t status = tessera_launch(module, pointers, NULL, NULL);
  int after_launch = allocations;
  EXPECT_EQ(status, TESSERA_OK);
  EXPECT_EQ(after_load, 1);
  EXPECT_EQ(after_launch, 1);
  tessera_unload(module);
}
