// A window's slots are one allocation, with one DMA semaphore for each. At an array's edge a copy
// has run-time sizes, and fills only the start of its slot.

#include "src/tpu/slots.h"

#include "src/expand/grid.h"
#include "src/expand/scalar.h"
#include "src/ir/factor.h"
#include "src/tpu/view.h"

// Slots are stacked along a new first dimension, unless that would be tiled, or one too many.
static bool are_joined(const tes_window_t* window) {
  return window->type.shape.rank == 1 || window->type.shape.rank == TES_MAX_RANK;
}

static tes_shape_t storage_shape(const tes_window_t* window, int count) {
  tes_shape_t shape = window->type.shape;
  if (are_joined(window)) {
    shape.dims[0] *= count;
    return shape;
  }
  memmove(shape.dims + 1, shape.dims, (size_t)shape.rank++ * sizeof shape.dims[0]);
  shape.dims[0] = count;
  return shape;
}

static int64_t tile_of(const tes_job_t* job, const tes_tpu_view_t* view, int dimension) {
  return tes_tpu_copy_tile(job, &view->type, view->root_dimensions[dimension]);
}

bool tes_tpu_window_has_edge(const tes_job_t* job, const tes_pipeline_t* pipeline,
                             const tes_window_t* window, int dimension) {
  int64_t extent = tes_type_of(window->reference).shape.dims[dimension];
  int64_t size = window->type.shape.dims[dimension];
  if (!window->clip || extent == TES_DYNAMIC || size < 1) return false;
  MlirValue offset = tes_pipeline_offset(pipeline, window, dimension);
  int64_t factor = tes_value_factor(offset);
  int64_t constant;
  if (extent % size == 0 && factor % size == 0) return false;
  if (tes_value_as_int(offset, &constant) && constant + size <= extent) return false;
  if (job->kernel->imported) return true;
  // What ships moves whole tiles, so the array must end in padding or at the end of a tile.
  tes_tpu_view_t view = tes_tpu_view_of(job->ir, window->reference);
  int64_t tile = tile_of(job, &view, dimension);
  bool is_whole = extent == view.type.shape.dims[view.root_dimensions[dimension]];
  return size % tile == 0 && factor % tile == 0 && (is_whole || extent % tile == 0);
}

static void explain_unwritten(tes_ir_t* ir, const tes_tpu_slots_t* slots) {
  if (slots->window->is_input && slots->edge_count == 0) return;
  const char* why =
      slots->window->is_input
          ? "the part of a block beyond its array's end is padding"
          : "an output's block is never read in, and starts unwritten whenever it moves";
  mlirOperationSetAttributeByName(tes_value_definition(slots->storage),
                                  tes_ref("tes.why_unwritten"), tes_string_attribute(ir, why));
}

tes_status_t tes_tpu_slots_create(const tes_job_t* job, tes_builder_t* b,
                                  const tes_pipeline_t* pipeline, const tes_window_t* window,
                                  int count, tes_tpu_slots_t* out_slots) {
  *out_slots = (tes_tpu_slots_t){.window = window, .count = count};
  tes_tpu_view_t view = tes_tpu_view_of(job->ir, window->reference);
  for (int i = 0; i < window->type.shape.rank; i++) {
    if (!tes_tpu_window_has_edge(job, pipeline, window, i)) continue;
    out_slots->edge_tiles[i] = tile_of(job, &view, i);
    out_slots->edge_count++;
  }
  if (window->slots_argument >= 0) {
    out_slots->storage = tes_tpu_argument(job->kernel, window->slots_argument);
    out_slots->semaphores = tes_tpu_argument(job->kernel, window->semaphores_argument);
    return TES_OK;
  }
  tes_shape_t shape = storage_shape(window, count);
  if (!tes_shape_is_valid(&shape)) {
    return tes_op_error(job->ir, pipeline->op, "window %s, %s, is too large for any memory",
                        window->name, tes_shape_format(job->ir->arena, &window->type.shape));
  }
  tes_shape_t semaphores = {.dtype = TES_DMA_SEMAPHORE, .rank = 1, .dims = {count}};
  out_slots->storage = tes_tpu_allocate(b, &shape, window->type.space, window->name);
  explain_unwritten(b->ir, out_slots);
  out_slots->semaphores = tes_tpu_allocate(b, &semaphores, TES_SPACE_SEMAPHORE,
                                           tes_format(job->ir->arena, "%s_sem", window->name));
  return TES_OK;
}

// A block that starts outside its array keeps its size, so that it is reported.
static MlirValue size_inside(tes_builder_t* b, MlirValue offset, MlirValue size, int64_t extent) {
  MlirValue rest = tes_scalar_sub(b, tes_build_i32(b, extent), offset);
  MlirValue starts_inside = tes_scalar_compare(b, TES_CMP_SGT, rest, 0);
  return tes_build_select(b, starts_inside, tes_scalar_min(b, rest, size), size);
}

tes_tpu_block_t tes_tpu_slots_block(tes_builder_t* b, const tes_tpu_slots_t* slots,
                                    MlirValue reference, const MlirValue* offsets) {
  tes_tpu_block_t block = {.reference = reference};
  tes_shape_t array = tes_type_of(reference).shape;
  for (int i = 0; i < array.rank; i++) {
    MlirValue size = tes_build_i32(b, slots->window->type.shape.dims[i]);
    block.offsets[i] = offsets[i];
    block.sizes[i] = slots->edge_tiles[i] ? size_inside(b, offsets[i], size, array.dims[i]) : size;
  }
  return block;
}

MlirValue tes_tpu_slots_view(tes_builder_t* b, const tes_tpu_slots_t* slots, MlirValue number) {
  MlirValue slot = tes_grid_slot(b, number, slots->count);
  if (!are_joined(slots->window)) return tes_tpu_index(b, slots->storage, slot);
  const tes_shape_t* shape = &slots->window->type.shape;
  if (tes_type_of(slots->storage).shape.dims[0] == shape->dims[0]) return slots->storage;
  MlirValue offsets[TES_MAX_RANK];
  MlirValue sizes[TES_MAX_RANK];
  for (int i = 0; i < shape->rank; i++) {
    sizes[i] = tes_build_i32(b, shape->dims[i]);
    offsets[i] = i == 0 ? tes_scalar_mul(b, slot, sizes[0]) : tes_build_i32(b, 0);
  }
  return tes_tpu_slice(b, slots->storage, offsets, sizes, NULL);
}

tes_tpu_copy_t tes_tpu_slots_fill(tes_builder_t* b, const tes_tpu_slots_t* slots, MlirValue number,
                                  const tes_tpu_block_t* block) {
  tes_tpu_copy_t copy;
  copy.source = tes_tpu_slice(b, block->reference, block->offsets, block->sizes, slots->edge_tiles);
  copy.target = tes_tpu_slots_view(b, slots, number);
  if (slots->edge_count > 0) {
    MlirValue origin[TES_MAX_RANK];
    for (int i = 0; i < slots->window->type.shape.rank; i++) origin[i] = tes_build_i32(b, 0);
    copy.target = tes_tpu_slice(b, copy.target, origin, block->sizes, slots->edge_tiles);
  }
  copy.semaphore = tes_tpu_index(b, slots->semaphores, tes_grid_slot(b, number, slots->count));
  copy.purpose = tes_format(b->ir->arena, "the compiler's copy that fetches a block of %s",
                            slots->window->name);
  return copy;
}

tes_tpu_copy_t tes_tpu_slots_write_back(tes_builder_t* b, const tes_tpu_slots_t* slots,
                                        MlirValue number, const tes_tpu_block_t* block) {
  tes_tpu_copy_t fill = tes_tpu_slots_fill(b, slots, number, block);
  const char* purpose = tes_format(
      b->ir->arena, "the compiler's copy that writes a block of %s back", slots->window->name);
  return (tes_tpu_copy_t){fill.target, fill.source, fill.semaphore, purpose};
}

void tes_tpu_slots_discard(tes_builder_t* b, const tes_tpu_slots_t* slots, MlirValue number) {
  MlirValue view = tes_tpu_slots_view(b, slots, number);
  tes_build_effect(b, TES_OP_TES_DISCARD, TES_VALUES(view));
}
