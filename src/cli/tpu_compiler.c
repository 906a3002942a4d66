// tessera/_libtpu.py is the other end.

#include "src/cli/tpu_compiler.h"

#include <stdlib.h>

#include "src/base/process.h"
#include "src/cli/tools.h"
#include "src/pallas/sources.h"
#include "src/target/json_row.h"

enum { MAX_MESSAGE_BYTES = 64 << 20, FIRST_STATUS_OF_A_SIGNAL = 128 };

// The user's own flags stay, since they may raise the compiler's limit on VMEM.
static const char* const* environment(tes_arena_t* arena, const char* dumps) {
  const char* own = getenv("LIBTPU_INIT_ARGS");
  const char* variables[] = {
      // libtpu would ask a cloud's metadata server for the two after this.
      "TPU_SKIP_MDS_QUERY=1",
      "TPU_ACCELERATOR_TYPE=v5litepod-4",
      "TPU_WORKER_HOSTNAMES=localhost",
      "TPU_LOG_DIR=disabled",
      "ALLOW_MULTIPLE_LIBTPU_LOAD=1",
      "JAX_PLATFORMS=cpu",
      "PYTHONUTF8=1",
      tes_format(arena,
                 "LIBTPU_INIT_ARGS=%s --xla_jf_dump_to=%s --xla_jf_dump_llo_text=true "
                 "--xla_mosaic_enable_llo_source_annotations=true",
                 own ? own : "", dumps),
      NULL,
  };
  return tes_arena_copy(arena, (const void*)variables, sizeof variables);
}

// NULL if the child did not write it.
static tes_status_t read_answer(tes_diag_t* diag, const char* folder, const char* name,
                                const char** out_text) {
  const char* path = tes_path_join(diag->arena, folder, name);
  tes_bytes_t text = {0};
  if (tes_file_exists(path)) TES_TRY(tes_file_read(diag, path, MAX_MESSAGE_BYTES, &text));
  *out_text = text.data;
  return TES_OK;
}

static tes_status_t explain_failure(tes_diag_t* diag, const char* python, const char* version,
                                    const tes_process_result_t* result) {
  if (!version) {
    return tes_error(diag, TES_NOWHERE,
                     "%s has no libtpu; install jax[tpu] there, or set $TESSERA_LIBTPU_PYTHON to a "
                     "Python that has it",
                     python);
  }
  if (result->exit_status > FIRST_STATUS_OF_A_SIGNAL) {
    return tes_fail(diag, TES_INCONCLUSIVE, TES_NOWHERE, "libtpu %s died of signal %d\n%s", version,
                    result->exit_status - FIRST_STATUS_OF_A_SIGNAL, result->output);
  }
  return tes_error(diag, TES_NOWHERE, "%s could not run libtpu %s\n%s", python, version,
                   result->output);
}

static tes_status_t run_in(tes_diag_t* diag, const char* folder, const tes_chip_t* chip,
                           int devices, tes_bytes_t stablehlo, tes_tpu_build_t* out_build) {
  tes_arena_t* arena = diag->arena;
  const char* python = tes_tool_find(arena, TES_TOOL_LIBTPU_PYTHON);
  if (!python) TES_TRY(tes_tool_require(diag, TES_TOOL_PYTHON, &python));
  const char* dumps = tes_path_join(arena, folder, "dumps");
  tes_files_t files = tes_pallas_sources(arena);
  TES_PUSH(arena, &files, (tes_file_t){"program.mlir", stablehlo});
  TES_TRY(tes_file_write_all(diag, folder, &files));
  TES_TRY(tes_directory_create(diag, dumps));
  tes_command_t command = {
      .argv = (const char*[]){python, "-c", tes_python_start, folder, "tessera._libtpu", folder,
                              tes_chip_json_row(chip), tes_format(arena, "%d", devices), NULL},
      .environment = environment(arena, dumps),
  };
  tes_process_result_t result;
  TES_TRY(tes_process_run(diag, &command, &result));
  TES_TRY(read_answer(diag, folder, "version", &out_build->version));
  if (result.exit_status != 0 || !out_build->version) {
    return explain_failure(diag, python, out_build->version, &result);
  }
  TES_TRY(read_answer(diag, folder, "refusal", &out_build->refusal));
  return out_build->refusal ? TES_OK : tes_schedules_read(diag, dumps, &out_build->schedules);
}

tes_status_t tes_tpu_compiler_run(tes_diag_t* diag, const tes_chip_t* chip, int devices,
                                  tes_bytes_t stablehlo, tes_tpu_build_t* out_build) {
  *out_build = (tes_tpu_build_t){0};
  tes_temporary_t folder;
  TES_TRY(tes_temporary_create(diag, &folder));
  tes_status_t status = run_in(diag, folder.path, chip, devices, stablehlo, out_build);
  tes_temporary_remove(&folder);
  return status;
}
