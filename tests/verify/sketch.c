#include "tests/verify/sketch.h"

#include <stdlib.h>
#include <string.h>

#include "src/base/file.h"

sketch_t* sketch_create(int devices, int cores) {
  tes_arena_t* arena = tes_arena_create();
  sketch_t* sketch = TES_NEW(arena, sketch_t);
  sketch->arena = sketch->diag.arena = arena;
  sketch->trace = tes_trace_create(arena);
  sketch->options = (tes_verify_options_t){.name = "sketch",
                                           .pan = getenv("TESSERA_PAN"),
                                           .spin = getenv("TESSERA_SPIN"),
                                           .cc = getenv("TESSERA_CC")};
  sketch->scopes = TES_NEW_ARRAY(arena, tes_id_t, devices * cores);
  for (int lane = 0; lane < devices * cores; lane++) {
    const char* name = cores == 1
                           ? tes_format(arena, "device %d", lane)
                           : tes_format(arena, "core %d of device %d", lane % cores, lane / cores);
    tes_trace_lane(sketch->trace, name, lane / cores);
  }
  return sketch;
}

void sketch_destroy(sketch_t* sketch) { tes_arena_destroy(sketch->arena); }

void sketch_enter(sketch_t* sketch, bool device_barrier) {
  for (int lane = 0; lane < (int)sketch->trace->lanes.count; lane++) {
    sketch->scopes[lane] = tes_trace_scope(sketch->trace, (tes_scope_t){.lane = (tes_id_t)lane});
    const tes_lane_t* lanes = sketch->trace->lanes.items;
    bool is_first_core = lane == 0 || lanes[lane].device != lanes[lane - 1].device;
    EVENT(sketch, lane, ENTER, .scope = sketch->scopes[lane], .amount = sketch->launch,
          .device_barrier = device_barrier && is_first_core);
  }
}

void sketch_exit(sketch_t* sketch) {
  for (int lane = 0; lane < (int)sketch->trace->lanes.count; lane++) {
    EVENT(sketch, lane, EXIT, .scope = sketch->scopes[lane]);
    sketch->scopes[lane] = 0;
  }
  sketch->launch++;
}

tes_id_t sketch_buffer(sketch_t* sketch, int lane, const char* name, int64_t rows, int64_t columns,
                       bool starts_written) {
  return tes_trace_buffer(sketch->trace,
                          (tes_trace_buffer_t){.name = name,
                                               .space = "VMEM",
                                               .owner = sketch->trace->lanes.items[lane].name,
                                               .shape = {TES_U8, 2, {rows, columns}},
                                               .scope = sketch->scopes[lane],
                                               .starts_written = starts_written});
}

tes_id_t sketch_semaphore(sketch_t* sketch, int lane, const char* name, tes_semaphore_kind_t kind) {
  return tes_trace_semaphore(
      sketch->trace, (tes_semaphore_t){name, kind, (tes_id_t)lane, .scope = sketch->scopes[lane]});
}

tes_id_t sketch_mbarrier(sketch_t* sketch, const char* name, int arrivals) {
  return tes_trace_semaphore(sketch->trace,
                             (tes_semaphore_t){name, TES_SEMAPHORE_MBARRIER, .arrivals = arrivals});
}

tes_id_t sketch_block(sketch_t* sketch, tes_id_t buffer, sketch_slice_t rows,
                      sketch_slice_t columns) {
  int64_t row_bits = 8 * sketch->trace->buffers.items[buffer].shape.dims[1];
  tes_region_t region = {
      .buffer = buffer,
      .rank = 2,
      .offset = rows.first * row_bits + 8 * columns.first,
      .run = 8,
      .counts = {rows.count, columns.count},
      .strides = {row_bits * TES_MAX(rows.stride, 1), 8 * TES_MAX(columns.stride, 1)}};
  return tes_trace_region(sketch->trace, &region);
}

tes_id_t sketch_rows(sketch_t* sketch, tes_id_t buffer, int64_t first, int64_t count) {
  int64_t columns = sketch->trace->buffers.items[buffer].shape.dims[1];
  return sketch_block(sketch, buffer, (sketch_slice_t){first, count, 1},
                      (sketch_slice_t){0, columns, 1});
}

void sketch_add(sketch_t* sketch, int line, int lane, tes_event_t event) {
  tes_map_value_t* site = tes_map_insert(sketch->arena, &sketch->sites, &line, sizeof line);
  if (!site->integer) {
    site->integer = tes_trace_site(sketch->trace, (tes_loc_t){.file = "sketch.c", .line = line});
  }
  event.lane = (tes_id_t)lane;
  if (!event.site) event.site = (tes_id_t)site->integer;
  tes_trace_add(sketch->trace, event);
}

void sketch_waive(sketch_t* sketch, const char* text) {
  const char* path = tes_path_join(sketch->arena, getenv("TEST_TMPDIR"), "waivers");
  if (tes_file_write(&sketch->diag, path, text, strlen(text)) != TES_OK) abort();
  sketch->options.waivers_path = path;
}

static tes_status_t verify(sketch_t* sketch) {
  TES_TRY(tes_verify_begin(&sketch->diag, &sketch->options, &sketch->verification));
  TES_TRY(tes_verify_check(sketch->verification, &(tes_verify_input_t){.trace = sketch->trace}));
  return tes_verify_finish(sketch->verification);
}

const char* sketch_verify(sketch_t* sketch) {
  sketch->diag.messages.count = 0;
  sketch->status = verify(sketch);
  if (sketch->status == TES_INVALID) {
    sketch->report = tes_diag_render(&sketch->diag);
    return "invalid";
  }
  sketch->report = tes_verify_text(sketch->verification);
  return tes_verdict_name(tes_verify_verdict(sketch->verification));
}
