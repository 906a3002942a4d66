// A kernel's options and body.

#include "src/lang/emit/kernel.h"

#include "src/lang/emit/values.h"

enum {
  COLLECTIVE = TES_OPTION_DEVICES + 1,
  SKIP_DEVICE_BARRIER,
  CORES,
  SUBCORES,
  ON,
  VMEM_LIMIT,
  GRID,
  WARPGROUPS,
  CONSUMERS,
  BLOCKS,
  TILE_GROUP,
  CLUSTER,
  OVERLAP,
  ALTERNATE,
};

static const char* const option_names[] = {
    [TES_OPTION_DEVICES] = "devices",
    [COLLECTIVE] = "collective",
    [SKIP_DEVICE_BARRIER] = "skip_device_barrier",
    [CORES] = "cores",
    [SUBCORES] = "subcores",
    [ON] = "on",
    [VMEM_LIMIT] = "vmem_limit",
    [GRID] = "grid",
    [WARPGROUPS] = "warpgroups",
    [CONSUMERS] = "consumers",
    [BLOCKS] = "blocks",
    [TILE_GROUP] = "tile_group",
    [CLUSTER] = "cluster",
    [OVERLAP] = "overlap",
    [ALTERNATE] = "alternate",
    NULL,
};

tes_arguments_t* tes_emit_kernel_options(tes_emitter_t* e, const tes_routine_t* kernel) {
  e->loc = kernel->symbol.loc;
  return tes_emit_options(e, kernel->options, option_names);
}

bool tes_emit_on_vector_subcore(const tes_emitter_t* e) {
  return e->kernel && e->kernel->kernel->core_kind == TES_CORE_SPARSE_VECTOR;
}

static void read_subcores(tes_emitter_t* e, tes_arguments_t* options, tes_kernel_t* kernel) {
  bool is_vector = kernel->core_kind == TES_CORE_SPARSE_VECTOR;
  kernel->subcores = is_vector;
  // A chip that has no SparseCore is refused for that.
  if (!tes_argument_given(options, SUBCORES) || (is_vector && e->chip->sparse_cores == 0)) return;
  if (is_vector) {
    kernel->subcores = (int)tes_argument_int(options, SUBCORES, 1, e->chip->sparse_subcores, 1);
    return;
  }
  e->loc = options->locs[SUBCORES];
  tes_emit_error(e, "'subcores' is for a kernel 'on vector_subcore'");
}

static void read_cores(tes_emitter_t* e, tes_arguments_t* options, tes_kernel_t* kernel) {
  kernel->core_kind =
      (tes_core_kind_t)tes_argument_of_kind(options, ON, TES_TERM_CORE_KIND,
                                            "tensor_core, scalar_subcore or vector_subcore")
          .integer;
  bool is_sparse = kernel->core_kind != TES_CORE_TENSOR;
  int available = is_sparse ? e->chip->sparse_cores : e->chip->cores;
  // Where there is none, `cores target.sparse_cores` is 0, and it is the chip that is at fault.
  int asked = (int)tes_argument_int(options, CORES, available > 0, INT32_MAX, 1);
  kernel->cores = TES_MAX(asked, 1);
  if (kernel->cores <= available) return;
  e->loc = options->locs[available == 0 ? ON : CORES];
  tes_emit_error(e, "this kernel needs %d %s%s, but a device of %s has %d", kernel->cores,
                 is_sparse ? "SparseCore" : "core", kernel->cores == 1 ? "" : "s", e->chip->name,
                 available);
  kernel->cores = 1;
}

static void add_attribute(tes_emitter_t* e, tes_kernel_state_t* state, int option,
                          MlirAttribute value) {
  TES_PUSH(e->arena, &state->attributes,
           (tes_attribute_t){tes_format(e->arena, "hopper.%s", option_names[option]), value});
}

// The schedule's options are ignored on a TPU, so that a portable kernel can have them.
static void read_hopper_options(tes_emitter_t* e, tes_arguments_t* options,
                                tes_kernel_state_t* state) {
  for (int i = WARPGROUPS; i <= CLUSTER; i++) {
    int value = (int)tes_argument_int(options, i, 1, INT32_MAX, 0);
    if (value && !tes_emit_is_tpu(e)) add_attribute(e, state, i, tes_i32_attribute(e->ir, value));
  }
  for (int i = OVERLAP; i <= ALTERNATE; i++) {
    if (tes_argument_bool(options, i, true) || tes_emit_is_tpu(e)) continue;
    add_attribute(e, state, i, tes_i32_attribute(e->ir, 0));
  }
  int explicit_option = tes_argument_given(options, GRID) ? GRID : WARPGROUPS;
  if (!tes_argument_given(options, explicit_option)) return;
  e->loc = options->locs[explicit_option];
  if (tes_emit_is_tpu(e)) {
    tes_emit_error(e, "'%s' is for Hopper, and the target is %s", option_names[explicit_option],
                   e->chip->name);
  }
  state->is_explicit_hopper = true;
}

static void add_grid(tes_emitter_t* e, tes_arguments_t* options, tes_kernel_state_t* state) {
  tes_shape_t grid = {0};
  bool is_given = tes_argument_given(options, GRID);
  if (is_given) e->loc = options->locs[GRID];
  if (!tes_emit_append_dims(e, &grid, is_given ? options->values[GRID] : tes_term_int(1))) return;
  if (grid.rank < 1 || grid.rank > 3) tes_argument_refuse(options, GRID, "one to three numbers");
  add_attribute(e, state, GRID, tes_i64_array_attribute(e->ir, grid.dims, (size_t)grid.rank));
}

static const char* unique_name(tes_emitter_t* e, const char* stem) {
  const char* name = stem;
  for (size_t i = 0, number = 2; i < e->program->kernels.count; i++) {
    if (tes_streq(e->program->kernels.items[i]->name, name)) {
      name = tes_format(e->arena, "%s_%zu", stem, number++);
    }
  }
  return name;
}

static tes_kernel_t* create_kernel(tes_emitter_t* e, const char* name, tes_arguments_t* options) {
  tes_kernel_t* kernel = TES_NEW(e->arena, tes_kernel_t);
  kernel->name = unique_name(e, name);
  kernel->loc = tes_emit_loc(e);
  kernel->collective_id = (int)tes_argument_int(options, COLLECTIVE, 0, INT32_MAX, -1);
  kernel->skip_device_barrier = tes_argument_bool(options, SKIP_DEVICE_BARRIER, false);
  kernel->vmem_limit_bytes = tes_argument_int(options, VMEM_LIMIT, 1, INT32_MAX, 0);
  read_cores(e, options, kernel);
  read_subcores(e, options, kernel);
  return kernel;
}

static void take_all_arguments(tes_emitter_t* e, const tes_routine_t* routine) {
  for (size_t i = 0; i < routine->parameters.count; i++) {
    tes_term_t argument = e->frame->slots[routine->parameters.items[i].symbol.slot];
    if (tes_term_failed(argument)) continue;
    tes_emit_ref(e, argument);
    if (i >= routine->input_count) tes_emit_will_write(e, argument);
  }
}

static void release_buffers(const tes_kernel_state_t* state) {
  for (size_t i = 0; i < state->used.count; i++) {
    tes_buffer_t* buffer = state->used.items[i];
    buffer->argument = (MlirValue){0};
    buffer->written = false;
    buffer->as_input.no_store = false;
  }
}

void tes_emit_launch(tes_emitter_t* e, const tes_routine_t* routine, tes_arguments_t* options,
                     tes_prefetch_t* prefetch, bool takes_all) {
  bool only_starts = prefetch && prefetch->phase == TES_PREFETCH_STARTING;
  const char* name =
      tes_format(e->arena, "%s%s", routine->symbol.name, only_starts ? "_prefetch" : "");
  e->loc = routine->symbol.loc;
  tes_kernel_state_t state = {
      .kernel = create_kernel(e, name, options),
      .body = mlirBlockCreate(0, NULL, NULL),
      .body_nesting = e->nesting + 1,
      .prefetch = prefetch,
  };
  read_hopper_options(e, options, &state);
  e->kernel = &state;
  e->builder.block = state.body;
  if (takes_all) take_all_arguments(e, routine);
  tes_emit_block(e, routine->body);
  e->frame->has_returned = false;  // a failed static_assert ends this kernel, not its program
  e->loc = routine->symbol.loc;
  if (state.is_explicit_hopper) add_grid(e, options, &state);
  if (e->reporter->errors == 0 && only_starts) tes_emit_keep_only_prefetch(e, &state);
  if (e->reporter->errors == 0 && !only_starts) tes_emit_check_run_ahead(e, &state);
  if (e->reporter->errors == 0) tes_emit_finish_kernel(e, &state);
  for (size_t i = 0; i < state.written.count; i++) {
    tes_buffer_t* buffer = state.written.items[i];
    if (buffer->value < 0) tes_buffer_renew(e, buffer, buffer->as_output.name);  // after an error
  }
  release_buffers(&state);
  mlirBlockDestroy(state.body);
  e->kernel = NULL;
  e->builder.block = (MlirBlock){0};
}
