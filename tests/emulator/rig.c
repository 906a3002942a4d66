#include "tests/emulator/rig.h"

#include "src/base/dtype.h"
#include "src/emulator/driver.h"
#include "tests/emulator/pipeline.h"

enum { STEP_LIMIT = 100000 };

static const tessera_buffer_t buffers[] = {{"out", 16}, {"input", 16}};
static const tessera_tensor_map_t maps[] = {
    {TESSERA_F16, 2, 0, {RIG_COLUMNS, RIG_ROWS}, {2, 2 * RIG_COLUMNS}, {16, RIG_ROWS}, 32},
    {TESSERA_F32, 2, 0, {8, RIG_ROWS}, {4, 32}, {8, RIG_ROWS}, 0},
};
static const tessera_param_t params[] = {{0, NULL}, {1, &maps[0]}, {0, &maps[1]}};

static void launch(const tessera_module_t* module, rig_result_t* result) {
  const tessera_driver_t* cu = tes_emu_driver();
  uint16_t input[RIG_ROWS * RIG_COLUMNS];
  for (int i = 0; i < RIG_ROWS * RIG_COLUMNS; i++) {
    input[i] = (uint16_t)tes_float_encode(TES_F16, rig_input(i / RIG_COLUMNS, i % RIG_COLUMNS));
  }
  uint64_t addresses[2];
  cu->context_push(tessera_context(module));
  cu->allocate(&addresses[0], sizeof result->out);
  cu->allocate(&addresses[1], sizeof input);
  cu->copy_to_device(addresses[1], input, sizeof input);
  const void* pointers[] = {(void*)addresses[0], (void*)addresses[1]};
  result->status = tessera_launch(module, pointers, NULL, &result->error);
  cu->copy_to_host(result->out, addresses[0], sizeof result->out);
  cu->release(addresses[0]);
  cu->release(addresses[1]);
  cu->context_pop(NULL);
}

rig_result_t rig_run(const char* ptx, rig_options_t options) {
  uint32_t blocks = TES_MAX(options.blocks, 1);
  tessera_kernel_t kernel = {.entry = "test",
                             .ptx = ptx,
                             .grid = {blocks, 1, 1},
                             .block = {options.threads ? options.threads : 32, 1, 1},
                             .cluster = {blocks, 1, 1},
                             .shared_bytes = 8192,
                             .buffer_count = TES_COUNT(buffers),
                             .buffers = buffers,
                             .param_count = TES_COUNT(params),
                             .params = params};
  rig_result_t result = {0};
  tessera_module_t* module = NULL;
  tes_emu_configure(options.is_lenient, STEP_LIMIT);
  result.status = tessera_load(&kernel, tes_emu_driver(), &module, &result.error);
  if (module) launch(module, &result);
  tessera_unload(module);
  return result;
}

rig_result_t rig_run_body(const char* body, rig_options_t options) {
  tes_arena_t* arena = tes_arena_create();
  const char* ptx = tes_format(
      arena,
      ".version 8.0 .target sm_90a .address_size 64 .extern .shared .align 1024 .b8 smem[]; "
      ".entry test(.param .u64 out, .param .align 64 .b8 input[128]) .maxntid 384 { "
      ".reg .pred %%p<8>; .reg .b16 %%h<8>; .reg .b32 %%r<8>, %%t, %%s; .reg .b64 %%d<8>, %%o; "
      "mov.u32 %%t, %%tid.x; mov.u32 %%s, smem; ld.param.u64 %%o, [out]; "
      "mad.wide.u32 %%o, %%t, 4, %%o;\n%s\nst.global.b32 [%%o], %%r0; }",
      body);
  rig_result_t result = rig_run(ptx, options);
  tes_arena_destroy(arena);
  return result;
}

const char* rig_pipeline(void) { return (const char*)tes_pipeline[0].data; }
