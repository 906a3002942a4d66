// Runs ptxas in a temporary directory, and reads its log as well as its exit status.

#include "src/hopper/ptxas.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/process.h"

static const size_t max_cubin_bytes = (size_t)256 << 20;

// ptxas exits with 0 after it has spilled registers, serialised wgmmas or patched a missing fence,
// so only its text tells.
static tes_status_t judge(tes_diag_t* diag, tes_loc_t loc, const char* log) {
  const char* spills = strstr(log, " bytes spill stores");
  if (!spills) return tes_error(diag, loc, "ptxas did not say whether it spilled:\n%s", log);
  while (spills > log && isdigit((unsigned char)spills[-1])) spills--;
  long spilled = strtol(spills, NULL, 10);
  if (spilled != 0) {
    return tes_error(diag, loc,
                     "the kernel does not fit in registers: ptxas spills %ld bytes a thread; use "
                     "smaller tiles, or keep fewer alive at once",
                     spilled);
  }
  const char* remark = strstr(log, "(C75");
  if (!remark) return TES_OK;
  return tes_error(diag, loc, "ptxas had to slow down or repair the kernel: %.*s",
                   (int)strcspn(remark, "\n"), remark);
}

// ptxas runs inside `directory`, so that no temporary path gets into the cubin.
static tes_status_t assemble_in(tes_diag_t* diag, tes_loc_t loc, const char* directory,
                                const char* ptxas, const char* ptx, const char** out_log,
                                tes_bytes_t* out_cubin) {
  tes_arena_t* arena = diag->arena;
  TES_TRY(tes_file_write(diag, tes_path_join(arena, directory, "kernel.ptx"), ptx, strlen(ptx)));
  const char* program = strchr(ptxas, '/') ? tes_path_absolute(arena, ptxas) : ptxas;
  const char* argv[] = {program, "-arch=sm_90a", "-v", "kernel.ptx", "-o", "kernel.cubin", NULL};
  tes_process_result_t result;
  TES_TRY(tes_process_run(diag, &(tes_command_t){.argv = argv, .directory = directory}, &result));
  if (result.exit_status != 0) {
    return tes_error(diag, loc, "ptxas failed with status %d:\n%s", result.exit_status,
                     result.output);
  }
  *out_log = result.output;
  return tes_file_read(diag, tes_path_join(arena, directory, "kernel.cubin"), max_cubin_bytes,
                       out_cubin);
}

static tes_status_t assemble(tes_diag_t* diag, tes_loc_t loc, const char* ptxas, const char* ptx,
                             const char** out_log, tes_bytes_t* out_cubin) {
  tes_temporary_t directory;
  TES_TRY(tes_temporary_create(diag, &directory));
  tes_status_t status = assemble_in(diag, loc, directory.path, ptxas, ptx, out_log, out_cubin);
  tes_temporary_remove(&directory);
  return status;
}

tes_status_t tes_hopper_assemble(tes_diag_t* diag, tes_loc_t loc, const char* ptxas,
                                 const char* ptx, tes_bytes_t* out_cubin) {
  const char* log = NULL;
  TES_TRY(assemble(diag, loc, ptxas, ptx, &log, out_cubin));
  return judge(diag, loc, log);
}

tes_status_t tes_hopper_assemble_foreign(tes_diag_t* diag, tes_loc_t loc, const char* ptxas,
                                         const char* ptx, tes_bytes_t* out_cubin) {
  const char* log = NULL;
  return assemble(diag, loc, ptxas, ptx, &log, out_cubin);
}
