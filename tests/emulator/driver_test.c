// The stand-in driver refuses what cuda.h says that the real one refuses.

#include "src/emulator/driver.h"

#include "src/base/status.h"
#include "tests/harness/test.h"

static const char* last_error(int result) {
  const char* text = NULL;
  tes_emu_driver()->error_string(result, &text);
  return text;
}

typedef struct {
  const char* message;
  int element;
  uint32_t rank;
  uintptr_t base;
  uint64_t sizes[2];
  uint64_t stride;
  uint32_t box[2];
  int swizzle;
  int fill;
} map_row_t;

TEST(driver, checks_tensor_maps) {
  static const map_row_t rows[] = {
      {"no error", TESSERA_F16, 2, 16, {100, 1ULL << 32}, 208, {64, 256}, 3, 1},
      {"no element type 13", 13, 2, 16, {64, 64}, 128, {64, 64}, 0, 0},
      {"the rank is 6", TESSERA_F16, 6, 16, {64, 64}, 128, {64, 64}, 0, 0},
      {"the base is 0x18", TESSERA_F16, 2, 24, {64, 64}, 128, {64, 64}, 0, 0},
      {"has size 0", TESSERA_F16, 2, 16, {64, 0}, 128, {64, 64}, 0, 0},
      {"a stride of 200 bytes", TESSERA_F16, 2, 16, {100, 64}, 200, {64, 64}, 0, 0},
      {"below 2^40", TESSERA_F16, 2, 16, {64, 64}, 1ULL << 40, {64, 64}, 0, 0},
      {"a box of 257", TESSERA_F16, 2, 16, {64, 64}, 128, {64, 257}, 0, 0},
      {"rows have 8 bytes", TESSERA_F16, 2, 16, {64, 64}, 128, {4, 64}, 0, 0},
      {"more than the swizzle's 64", TESSERA_F16, 2, 16, {64, 64}, 128, {64, 64}, 2, 0},
      {"more than shared memory", TESSERA_F32, 2, 16, {64, 64}, 256, {256, 256}, 0, 0},
      {"only floats", TESSERA_U16, 2, 16, {64, 64}, 128, {64, 64}, 0, 1},
      {"the emulator has no", TESSERA_F16, 2, 16, {64, 64}, 128, {16, 64}, 3, 0},
  };
  static const uint32_t steps[] = {1, 1};
  for (const map_row_t* row = rows; row < rows + TES_COUNT(rows); row++) {
    tessera_cu_tensor_map_t map;
    int result = tes_emu_driver()->encode_tiled(&map, row->element, row->rank, (void*)row->base,
                                                row->sizes, &row->stride, row->box, steps, 0,
                                                row->swizzle, 0, row->fill);
    EXPECT_CONTAINS(last_error(result), row->message);
  }
}

#define EMPTY_KERNEL ".version 8.0 .target sm_90a .address_size 64 .entry test() { ret; }"

TEST(driver, checks_launch_limits) {
  static const struct {
    const char* message;
    uint32_t grid_y, block_x, block_z, cluster_y, shared_bytes;
  } rows[] = {
      {"", 8, 16, 64, 8, 227 * 1024},
      {"the grid is 1x65536x1", 65536, 32, 1, 1, 0},
      {"the grid is 1x0x1", 0, 32, 1, 1, 0},
      {"the block is 1x1x65", 1, 1, 65, 1, 0},
      {"the block is 1024x1x2", 1, 1024, 2, 1, 0},
      {"1 to 8 blocks", 16, 32, 1, 16, 0},
      {"does not divide the grid", 3, 32, 1, 2, 0},
      {"the limit is 232448", 1, 32, 1, 1, 227 * 1024 + 1},
  };
  for (size_t i = 0; i < TES_COUNT(rows); i++) {
    tessera_kernel_t kernel = {.entry = "test",
                               .ptx = EMPTY_KERNEL,
                               .grid = {1, rows[i].grid_y, 1},
                               .block = {rows[i].block_x, 1, rows[i].block_z},
                               .cluster = {1, rows[i].cluster_y, 1},
                               .shared_bytes = rows[i].shared_bytes};
    tessera_module_t* module = NULL;
    tessera_error_t error = {""};
    tessera_status_t status = tessera_load(&kernel, tes_emu_driver(), &module, &error);
    if (!status) status = tessera_launch(module, NULL, NULL, &error);
    EXPECT_EQ(status, *rows[i].message ? TESSERA_DRIVER_ERROR : TESSERA_OK);
    EXPECT_CONTAINS(error.message, rows[i].message);
    tessera_unload(module);
  }
}

TEST(driver, needs_a_context_and_leave_to_use_much_shared_memory) {
  const tessera_driver_t* cu = tes_emu_driver();
  void* context = NULL;
  void* module = NULL;
  void* function = NULL;
  EXPECT_EQ(cu->module_load(&module, EMPTY_KERNEL), TESSERA_CU_INVALID_CONTEXT);
  ASSERT_EQ(cu->primary_retain(&context, 0) || cu->context_push(context), 0);
  EXPECT_EQ(cu->module_load(&module, "\177ELF"), TESSERA_CU_NO_BINARY_FOR_GPU);
  ASSERT_EQ(cu->module_load(&module, EMPTY_KERNEL), 0);
  EXPECT_EQ(cu->module_function(&function, module, "other"), TESSERA_CU_NOT_FOUND);
  ASSERT_EQ(cu->module_function(&function, module, "test"), 0);
  tessera_cu_launch_t config = {.grid = {1, 1, 1}, .block = {1, 1, 1}, .shared_bytes = 49153};
  EXPECT_CONTAINS(last_error(cu->launch(&config, function, NULL, NULL)), "has allowed 49152");
  EXPECT_EQ(cu->module_unload(module) || cu->context_pop(&context), 0);
}

TEST(driver, is_known_as_the_emulator_through_its_shared_library) {
  tessera_driver_t loaded;
  ASSERT_EQ(tessera_driver_open("src/emulator/libcuda.so.1", &loaded, NULL), TESSERA_OK);
  EXPECT_TRUE(tes_emu_is_emulator(&loaded));
}
