#include "src/driver/ptx_files.h"

#include <string.h>

#include "src/hopper/launch.h"
#include "src/hopper/ptxas.h"
#include "src/ptx/launch.h"

// A reshape, a copy or an allocation is left to whoever passes the arrays.
static bool only_provides_memory(const tes_step_t* step) {
  return step->kind == TES_STEP_VIEW || step->kind == TES_STEP_ALLOCATE ||
         (step->kind == TES_STEP_HOST &&
          (step->host == TES_HOST_COPY || step->host == TES_HOST_RESHARD));
}

const char* tes_ptx_files_obstacle(const tes_unit_t* unit, tes_loc_t* out_loc) {
  const tes_steps_t* steps = &unit->program.steps;
  const tes_step_t* launch = NULL;
  const char* excess = NULL;
  *out_loc = TES_IN_FILE(unit->source->path);
  for (size_t i = 0; i < steps->count && !excess; i++) {
    const tes_step_t* step = &steps->items[i];
    if (only_provides_memory(step)) continue;
    *out_loc = step->loc;
    if (step->ptx && launch) excess = "a second launch";
    if (!step->ptx) {
      excess = step->blocks.count ? "a branch or a loop of the host's" : "work outside the kernel";
    }
    launch = step;
  }
  if (!excess && (!launch || launch->ptx->arrays.count == 0)) excess = "no launch with an array";
  if (!excess) return NULL;
  return tes_format(
      unit->diag->arena,
      "a GPU program is compiled only if it is one launch and nothing else, but '%s' has %s",
      unit->source->name, excess);
}

static tes_bytes_t bytes_of(const char* text) { return (tes_bytes_t){text, strlen(text)}; }

static void add_files(const tes_unit_t* unit, const char* ptx, tes_bytes_t cubin,
                      const char* header, const char* description, tes_files_t* out_files) {
  tes_arena_t* arena = unit->diag->arena;
  const tes_file_t by_suffix[] = {{".ptx", bytes_of(ptx)},
                                  {".cubin", cubin},
                                  {".h", bytes_of(header)},
                                  {".launch.json", bytes_of(description)}};
  for (size_t i = 0; i < TES_COUNT(by_suffix); i++) {
    const char* name = tes_format(arena, "%s%s", unit->source->name, by_suffix[i].name);
    TES_PUSH(arena, out_files, (tes_file_t){name, by_suffix[i].contents});
  }
}

static const char* write_header(const tes_unit_t* unit, const tes_ptx_launch_t* launch,
                                tes_bytes_t cubin) {
  tes_arena_t* arena = unit->diag->arena;
  tessera_kernel_t kernel = tes_ptx_launch_describe(arena, launch);
  tes_hopper_argument_t* arguments =
      TES_NEW_ARRAY(arena, tes_hopper_argument_t, launch->arrays.count);
  for (size_t i = 0; i < launch->arrays.count; i++) {
    const tes_ptx_array_t* array = &launch->arrays.items[i];
    bool is_written = array->result >= 0;
    arguments[i] =
        (tes_hopper_argument_t){array->shape, is_written, is_written && array->operand >= 0, -1};
  }
  return tes_hopper_header(arena, &kernel, kernel.grid[0], arguments, unit->source->name, cubin);
}

tes_status_t tes_ptx_files_add(const tes_unit_t* unit, const char* ptxas, tes_files_t* out_files) {
  tes_loc_t loc;
  const char* obstacle = tes_ptx_files_obstacle(unit, &loc);
  if (obstacle) {
    return tes_error(unit->diag, loc, "%s; it can still be verified and run", obstacle);
  }
  const tes_step_t* step = unit->program.steps.items;
  while (!step->ptx) step++;
  tes_bytes_t cubin;
  TES_TRY(tes_hopper_assemble_foreign(unit->diag, step->loc, ptxas, step->ptx->text, &cubin));
  add_files(unit, step->ptx->text, cubin, write_header(unit, step->ptx, cubin),
            step->ptx->description, out_files);
  return TES_OK;
}

void tes_ptx_files_add_placeholders(const tes_unit_t* unit, tes_files_t* out_files) {
  add_files(unit, "", bytes_of(""),
            "#error \"only a GPU program that is one launch and nothing else has a launcher\"\n",
            "", out_files);
}
