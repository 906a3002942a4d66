// Reads the branches and loops of an exported program.

#include "src/pallas/reader.h"

bool tes_read_is_alike(tes_shape_t a, tes_shape_t b) {
  if (tes_dtype_info(a.dtype)->kind == TES_KIND_SYNC) a.dtype = b.dtype;
  if (tes_dtype_info(b.dtype)->kind == TES_KIND_SYNC) b.dtype = a.dtype;
  return tes_shape_equal(&a, &b);
}

void tes_read_bind(tes_reader_t* reader, const int* sources, size_t count,
                   tes_value_ids_t targets) {
  const tes_value_t* values = reader->program->values.items;
  if (!tes_container_expect(reader->file, count == targets.count, "blocks")) return;
  for (size_t i = 0; i < count; i++) {
    tes_value_pair_t pair = {sources[i], targets.items[i]};
    tes_container_expect(reader->file,
                         tes_read_is_alike(values[pair.source].shape, values[pair.target].shape),
                         "shape");
    reader->states[pair.target].is_allocated |= reader->states[pair.source].is_allocated;
    TES_PUSH(reader->ir->arena, &reader->bound, pair);
  }
}

static void expect_condition(tes_reader_t* reader, tes_value_ids_t values) {
  if (!tes_container_expect(reader->file, values.count > 0, "blocks")) return;
  const tes_shape_t* shape = &reader->program->values.items[values.items[0]].shape;
  tes_container_expect(reader->file,
                       shape->rank == 0 && (shape->dtype == TES_BOOL || shape->dtype == TES_I32),
                       "shape");
}

// Lets the current block use what `step` hands to its blocks.
static void show_operands(const tes_reader_t* reader, const tes_step_t* step) {
  for (size_t i = tes_step_own_operands(step); i < step->operands.count; i++) {
    reader->states[step->operands.items[i]].block = reader->block;
  }
}

static void move_to(const tes_reader_t* reader, tes_value_ids_t values, int block) {
  for (size_t i = 0; i < values.count; i++) reader->states[values.items[i]].block = block;
}

// A block gets a number of its own. Only values that carry this number can be used in it, which
// keeps a damaged file from reaching a value that the block does not see.
static tes_status_t read_block(tes_reader_t* reader, const json_t* json, tes_step_t* step) {
  int outer = reader->block;
  reader->block = ++reader->block_count;
  show_operands(reader, step);
  move_to(reader, step->carried, reader->block);
  tes_step_block_t block = {0};
  tes_status_t status = tes_read_steps(reader, json, &block.steps);
  if (status == TES_INVALID) return status;
  block.yields = tes_read_ids(reader->ir->arena, tes_read_ports(reader, json, "outputs", false));
  reader->block = outer;
  show_operands(reader, step);
  if (step->kind == TES_STEP_LOOP && step->blocks.count == TES_LOOP_TEST) {
    expect_condition(reader, block.yields);
    tes_container_expect(reader->file, block.yields.count == 1, "outputs");
  } else {
    tes_read_bind(reader, block.yields.items, block.yields.count,
                  step->kind == TES_STEP_LOOP ? step->carried : step->results);
  }
  TES_PUSH(reader->ir->arena, &step->blocks, block);
  TES_TRY(tes_container_status(reader->file));
  return status;
}

tes_status_t tes_read_control(tes_reader_t* reader, const json_t* json, tes_step_t* step) {
  tes_container_t* file = reader->file;
  const json_t* blocks = tes_container_list(file, json, "blocks");
  size_t count = json_array_size(blocks);
  step->number =
      (int)tes_container_int(file, json_object_get(json, "number"), "number", 0, INT32_MAX);
  step->on_data = !json_is_false(json_object_get(json, "on_data"));
  step->may_diverge = !json_is_false(json_object_get(json, "may_diverge"));
  if (step->kind == TES_STEP_LOOP) {
    step->carried = tes_read_ids(reader->ir->arena, tes_read_ports(reader, json, "carried", true));
    tes_container_expect(file, count == 2, "blocks");
    tes_read_bind(reader, step->operands.items, TES_MIN(step->operands.count, step->carried.count),
                  step->carried);
    tes_read_bind(reader, step->carried.items, step->carried.count, step->results);
  } else {
    tes_container_expect(file, count > 0, "blocks");
    expect_condition(reader, step->operands);
  }
  TES_TRY(tes_container_status(file));
  tes_status_t status = TES_OK;
  for (size_t i = 0; i < count && status != TES_INVALID; i++) {
    tes_status_t block_status = read_block(reader, json_array_get(blocks, i), step);
    if (block_status != TES_OK) status = block_status;
  }
  return status;
}

// Tells whether `value` has learnt anything.
static bool describe_like(tes_value_t* value, const tes_value_t* other) {
  bool takes_name = !*value->name && *other->name;
  bool takes_space = value->space == TES_SPACE_ANY && other->space != TES_SPACE_ANY;
  if (takes_name) value->name = other->name;
  if (takes_space) value->space = other->space;
  if (takes_space && other->space == TES_SPACE_SEMAPHORE) value->shape.dtype = other->shape.dtype;
  return takes_name || takes_space;
}

void tes_read_describe_bound_values(const tes_reader_t* reader) {
  tes_value_t* values = reader->program->values.items;
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = 0; i < reader->bound.count; i++) {
      tes_value_pair_t pair = reader->bound.items[i];
      changed |= describe_like(&values[pair.target], &values[pair.source]);
      changed |= describe_like(&values[pair.source], &values[pair.target]);
    }
  }
  for (size_t i = 0; i < reader->bound.count; i++) {
    tes_value_pair_t pair = reader->bound.items[i];
    bool is_same = tes_shape_equal(&values[pair.source].shape, &values[pair.target].shape);
    tes_container_expect(reader->file, is_same, "shape");
  }
}
