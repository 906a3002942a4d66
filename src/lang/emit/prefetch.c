// Asynchronous prefetch: a kernel that only starts the first copies of a later kernel's pipelines.
// Both come from the same text, so they cannot disagree about the windows.

#include "src/ir/ops.h"
#include "src/lang/emit/kernel.h"
#include "src/lang/emit/values.h"

tes_term_t tes_emit_start_prefetch(tes_emitter_t* e, const tes_routine_t* kernel,
                                   tes_term_t arguments) {
  const char* name = kernel->symbol.name;
  size_t count = arguments.list.count;
  if (!tes_emit_is_tpu(e)) {
    return tes_emit_error(e, "prefetch is for TPUs, and the target is %s", e->chip->name);
  }
  if (count != kernel->parameters.count) {
    return tes_emit_error(e, "%s takes %zu arguments, and has %zu", name, kernel->parameters.count,
                          count);
  }
  tes_prefetch_t* prefetch = TES_NEW(e->arena, tes_prefetch_t);
  *prefetch = (tes_prefetch_t){kernel, arguments, .values = TES_NEW_ARRAY(e->arena, int, count)};
  tes_emit_kernel_call(e, kernel, arguments, prefetch);
  if (e->reporter->errors > 0) return TES_ERROR_TERM;
  for (size_t i = 0; i < count; i++) {
    prefetch->values[i] = arguments.list.items[i].ref.buffer->value;
  }
  prefetch->phase = TES_PREFETCH_IN_FLIGHT;
  return (tes_term_t){.kind = TES_TERM_PREFETCH, .prefetch = prefetch};
}

tes_term_t tes_emit_finish_prefetch(tes_emitter_t* e, tes_prefetch_t* prefetch) {
  const char* name = prefetch->kernel->symbol.name;
  if (prefetch->phase == TES_PREFETCH_FINISHED) {
    return tes_emit_error(e, "this prefetch has been used up; to launch %s again, prefetch again",
                          name);
  }
  // A write to an array that is being copied is the verifier's to find. New scalars would move
  // the windows without any race.
  for (size_t i = 0; i < prefetch->arguments.list.count; i++) {
    tes_term_t argument = prefetch->arguments.list.items[i];
    if (argument.space == TES_SPACE_SMEM && argument.ref.buffer->value != prefetch->values[i]) {
      return tes_emit_error(e, "the scalars in '%s' were written after %s was prefetched",
                            argument.ref.name, name);
    }
  }
  prefetch->phase = TES_PREFETCH_FINISHED;
  return tes_emit_kernel_call(e, prefetch->kernel, prefetch->arguments, prefetch);
}

bool tes_emit_is_starting_prefetch(const tes_emitter_t* e) {
  return e->kernel->prefetch && e->kernel->prefetch->phase == TES_PREFETCH_STARTING;
}

static tes_buffer_t* take_storage(tes_emitter_t* e, const char* name, tes_shape_t shape,
                                  tes_space_t space) {
  tes_buffers_t* storage = &e->kernel->prefetch->storage;
  if (e->kernel->storage_taken == storage->count) {
    tes_argument_t argument = {name, tes_emit_loc(e), shape, space, .alias = -1};
    TES_PUSH(e->arena, storage, tes_buffer_allocate(e, argument));
  }
  tes_buffer_t* buffer = storage->items[e->kernel->storage_taken++];
  tes_emit_will_write(e, tes_buffer_term(buffer, name));
  return buffer;
}

void tes_emit_window_storage(tes_emitter_t* e, tes_window_decl_t* window, tes_shape_t shape,
                             tes_space_t space) {
  const char* name = window->binding->symbol.name;
  if (e->region_depth > 0) {
    tes_emit_error(e, "a prefetched pipeline must stand in the kernel's own block");
    return;
  }
  tes_shape_t slots = {.dtype = shape.dtype};
  int64_t leading = shape.rank == 1 ? window->buffers * shape.dims[0] : window->buffers;
  bool ok = tes_emit_append_dims(e, &slots, tes_term_int(leading));
  for (int i = 0; ok && shape.rank > 1 && i < shape.rank; i++) {
    ok = tes_emit_append_dims(e, &slots, tes_term_int(shape.dims[i]));
  }
  if (!ok) return;
  window->slots = take_storage(e, name, slots, space);
  window->semaphores =
      take_storage(e, tes_format(e->arena, "%s_sem", name),
                   (tes_shape_t){TES_DMA_SEMAPHORE, 1, {window->buffers}}, TES_SPACE_SEMAPHORE);
}

static bool is_needed(MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
    if (tes_value_is_used(mlirOperationGetResult(op, i))) return true;
  }
  return tes_op_is(op, TES_OP_TES_PIPELINE);
}

static bool is_storage(const tes_prefetch_t* prefetch, const tes_buffer_t* buffer) {
  for (size_t i = 0; i < prefetch->storage.count; i++) {
    if (prefetch->storage.items[i] == buffer) return true;
  }
  return false;
}

void tes_emit_keep_only_prefetch(tes_emitter_t* e, tes_kernel_state_t* state) {
  if (state->pipelines.count == 0) {
    tes_emit_error(e, "there is nothing to prefetch: no window here is marked 'prefetched N'");
    return;
  }
  tes_ops_t ops = {0};
  TES_FOR_EACH_OP(op, state->body) TES_PUSH(e->arena, &ops, op);
  for (size_t i = ops.count; i-- > 0;) {
    if (!is_needed(ops.items[i])) mlirOperationDestroy(ops.items[i]);
  }
  state->written.count = 0;
  for (size_t i = 0; i < state->used.count; i++) {
    tes_buffer_t* buffer = state->used.items[i];
    bool is_filled = is_storage(state->prefetch, buffer);
    if (!is_filled && !tes_value_is_used(buffer->argument)) {
      buffer->argument = (MlirValue){0};
    } else if (is_filled || buffer->value < 0) {
      TES_PUSH(e->arena, &state->written, buffer);
    }
  }
  size_t kept = 0;
  for (size_t i = 0; i < state->scratch.count; i++) {
    tes_buffer_t* buffer = state->scratch.items[i];
    if (tes_value_is_used(buffer->argument)) state->scratch.items[kept++] = buffer;
  }
  state->scratch.count = kept;
  state->kernel->collective_id = -1;
}
