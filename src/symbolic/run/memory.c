#include "src/symbolic/run/memory.h"

// --- Whole buffers -------------------------------------------------------------------------------

static tes_element_t find_unwritten(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index) {
  (void)lazy, (void)index;
  return (tes_element_t){run->no, run->yes};
}

static const tes_lazy_t unwritten = {find_unwritten};

static const tes_lazy_t* unwritten_elements(const tes_sym_memory_t* memory) {
  return tes_dtype_is_followed(memory->shape.dtype) ? &unwritten : NULL;
}

tes_sym_t tes_sym_memory_any_element(tes_merged_t* run, const tes_shape_t* shape) {
  tes_sym_t indices[TES_MAX_RANK];
  for (int d = 0; d < shape->rank; d++) {
    indices[d] = tes_sym_variable(run->table, 0, shape->dims[d] - 1);
  }
  return tes_index_join(run, indices, shape->rank, shape->dims);
}

tes_sym_memory_t* tes_sym_memory_create(tes_merged_t* run, const char* name,
                                        const tes_shape_t* shape, tes_space_t space) {
  tes_sym_memory_t* memory = TES_NEW(run->arena, tes_sym_memory_t);
  *memory = (tes_sym_memory_t){.name = name, .shape = *shape, .space = space};
  memory->watched = tes_sym_memory_any_element(run, shape);
  memory->contents.datum.elements = unwritten_elements(memory);
  memory->is_unwritten.datum.scalar = tes_merged_int(run, tes_shape_elements(shape) > 0);
  memory->first_core_reads.datum.scalar = memory->first_core_writes.datum.scalar = run->no;
  return memory;
}

void tes_sym_memory_fill(tes_merged_t* run, tes_sym_memory_t* memory, const tes_lazy_t* elements,
                         tes_poison_token_t token, tes_sym_t is_unwritten) {
  if (!tes_dtype_is_followed(memory->shape.dtype)) {
    elements = NULL;
  } else if (!elements) {
    tes_poison_token_t doubt =
        tes_token_either(run, token, tes_token_at(is_unwritten, memory->watched));
    elements = tes_lazy_unknown(run, memory->shape.dtype, doubt,
                                tes_format(run->arena, "the values of %s", memory->name));
  }
  tes_merged_set(run, &memory->contents, (tes_datum_t){.elements = elements, .token = token});
  tes_merged_set_scalar(run, &memory->is_unwritten, is_unwritten);
}

void tes_sym_memory_clear(tes_merged_t* run, tes_sym_memory_t* memory) {
  tes_sym_memory_fill(run, memory, &unwritten, (tes_poison_token_t){0},
                      tes_merged_int(run, tes_shape_elements(&memory->shape) > 0));
}

void tes_sym_memory_copy(tes_merged_t* run, tes_sym_memory_t* target,
                         const tes_sym_memory_t* source) {
  tes_sym_t is_unwritten = source->is_unwritten.datum.scalar;
  if (!tes_sym_is_constant(is_unwritten)) {
    is_unwritten = tes_sym_and(run->table, is_unwritten,
                               tes_sym_equal(run->table, source->watched, target->watched));
  }
  const tes_datum_t* contents = &source->contents.datum;
  tes_sym_memory_fill(run, target, contents->elements, contents->token, is_unwritten);
  if (source->second_cores || target->second_cores) {
    tes_merged_refuse(run, "each of two cores has its own %s, and the host copies it",
                      source->name);
  }
}

// --- DMAs in flight ------------------------------------------------------------------------------

static tes_sym_t has_open_flight(tes_merged_t* run, const tes_sym_memory_t* memory,
                                 bool counts_reads, bool counts_waived) {
  tes_sym_t has = run->no;
  for (size_t i = 0; i < memory->flights.count; i++) {
    const tes_sym_flight_t* flight = memory->flights.items[i];
    if ((!flight->writes && !counts_reads) || (flight->is_waived && !counts_waived)) continue;
    has = tes_sym_or(run->table, has, tes_merged_in_context(run, flight->is_open.datum.scalar));
  }
  return has;
}

tes_sym_t tes_sym_memory_is_busy(tes_merged_t* run, const tes_sym_memory_t* memory, bool writes) {
  return has_open_flight(run, memory, writes, false);
}

bool tes_sym_view_is_waived(const tes_merged_t* run, const tes_sym_view_t* view,
                            tes_verdict_t kind) {
  return !tes_slice_need(run->core->slice, run->core->code, view->root) &&
         run->problem->is_waived(run->problem->context, kind, run->loc, view->memory->name);
}

void tes_sym_memory_check_end(tes_merged_t* run, const tes_sym_memory_t* memory) {
  for (size_t i = 0; i < memory->semaphores.count; i++) {
    tes_sym_semaphore_t* semaphore = memory->semaphores.items[i];
    tes_merged_fault(
        run, TES_VERDICT_LEFTOVER,
        tes_sym_not(run->table, tes_sym_is_zero(run->table, semaphore->count.datum.scalar)));
    tes_merged_set_scalar(run, &semaphore->count, run->no);
    for (size_t k = 0; k < semaphore->flights.count; k++) {
      tes_merged_set_scalar(run, &semaphore->flights.items[k]->is_open, run->no);
    }
  }
  tes_merged_fault(run, TES_VERDICT_LEFTOVER, has_open_flight(run, memory, true, true));
}

tes_sym_semaphore_t* tes_sym_memory_semaphore(tes_merged_t* run, tes_sym_memory_t* memory,
                                              int64_t index) {
  tes_map_value_t* known =
      tes_map_insert(run->arena, &memory->semaphores_by_index, &index, sizeof index);
  if (!known->pointer) {
    tes_sym_semaphore_t* semaphore = known->pointer = TES_NEW(run->arena, tes_sym_semaphore_t);
    semaphore->count.datum.scalar = run->no;
    TES_PUSH(run->arena, &memory->semaphores, semaphore);
  }
  return known->pointer;
}

static void raise_flag(tes_merged_t* run, tes_state_slot_t* flag, tes_sym_t condition) {
  tes_merged_set_scalar(run, flag, tes_sym_or(run->table, flag->datum.scalar, condition));
}

void tes_sym_memory_open(tes_merged_t* run, const tes_sym_view_t* view,
                         tes_sym_semaphore_t* semaphore, tes_sym_t covers, bool writes) {
  tes_sym_memory_t* memory = view->memory;
  bool is_waived = tes_sym_view_is_waived(run, view, TES_VERDICT_RACE);
  uintptr_t key[] = {(uintptr_t)memory, (uintptr_t)semaphore, writes, is_waived};
  tes_map_value_t* known = tes_map_insert(run->arena, &run->flights, key, sizeof key);
  if (!known->pointer) {
    tes_sym_flight_t* flight = known->pointer = TES_NEW(run->arena, tes_sym_flight_t);
    *flight = (tes_sym_flight_t){
        .is_open.datum.scalar = run->no, .writes = writes, .is_waived = is_waived};
    TES_PUSH(run->arena, &memory->flights, flight);
    TES_PUSH(run->arena, &semaphore->flights, flight);
  }
  raise_flag(run, &((tes_sym_flight_t*)known->pointer)->is_open, covers);
}

// Nothing orders two cores within a launch, so whatever the first does is open while the second
// runs. A step that will run again writes what its second run does, which stands for both.
void tes_sym_memory_touch(tes_merged_t* run, const tes_sym_view_t* view, tes_sym_t covers,
                          bool writes) {
  if (tes_sym_view_is_waived(run, view, TES_VERDICT_RACE)) return;
  tes_sym_memory_t* memory = view->memory;
  tes_sym_table_t* t = run->table;
  tes_sym_t is_busy = tes_sym_memory_is_busy(run, memory, writes);
  if (memory->is_shared && run->core->index == 0) {
    tes_sym_t stands = writes ? tes_sym_not(t, run->core->runs_first.datum.scalar) : run->yes;
    raise_flag(run, writes ? &memory->first_core_writes : &memory->first_core_reads,
               tes_sym_and(t, covers, stands));
  } else if (memory->is_shared) {
    is_busy = tes_sym_or(t, is_busy, memory->first_core_writes.datum.scalar);
    if (writes) is_busy = tes_sym_or(t, is_busy, memory->first_core_reads.datum.scalar);
  }
  tes_merged_fault(run, TES_VERDICT_RACE, tes_sym_and(t, covers, is_busy));
}

// --- Accesses ------------------------------------------------------------------------------------

// A size that varies is rounded up to a power of two, to which an index is confined for nothing.
tes_sym_access_t tes_sym_access_of(const tes_sym_view_t* view) {
  tes_sym_access_t access = {.view = view};
  for (int d = 0; d < view->rank; d++) {
    const tes_sym_dim_t* dim = &view->dims[d];
    int64_t most = TES_MIN(dim->size->high, dim->extent->high + dim->padding->high);
    access.dims[d] = tes_sym_is_constant(dim->size) ? TES_MAX(most, 1) : 1;
    while (access.dims[d] < most) access.dims[d] *= 2;
  }
  return access;
}

static tes_sym_t is_selected(tes_merged_t* run, const tes_sym_access_t* access, tes_sym_t index) {
  if (!access->mask) return run->yes;
  tes_sym_t bit = tes_datum_element(run, access->mask, TES_BOOL, index).value;
  return tes_sym_not(run->table, tes_sym_is_zero(run->table, bit));
}

tes_sym_t tes_sym_access_covers(tes_merged_t* run, const tes_sym_access_t* access, tes_sym_t at,
                                tes_sym_t* out_index) {
  tes_sym_t indices[TES_MAX_RANK];
  tes_sym_t covers = tes_sym_view_locate(run, access->view, at, indices);
  if (out_index) *out_index = run->no;
  if (tes_sym_is_false(covers) || (!out_index && !access->mask)) return covers;
  tes_sym_t index = tes_index_join(run, indices, access->view->rank, access->dims);
  if (out_index) *out_index = index;
  return tes_sym_and(run->table, covers, is_selected(run, access, index));
}

// Whether a view's elements are the memory's own integers.
static bool has_plain_elements(const tes_sym_view_t* view) {
  return view->parts == 1 && tes_dtype_is_followed(view->dtype) &&
         tes_dtype_is_followed(view->memory->shape.dtype);
}

typedef struct {
  tes_lazy_t lazy;
  tes_sym_access_t access;
  const tes_lazy_t* contents;
} load_t;

typedef struct {
  tes_merged_t* run;
  const tes_lazy_t* contents;
  bool wants_doubt;
} table_t;

static tes_sym_t table_entry(void* context, int64_t index) {
  const table_t* table = context;
  tes_element_t element =
      tes_lazy_element(table->run, table->contents, tes_merged_int(table->run, index));
  return table->wants_doubt ? element.doubt : element.value;
}

// A few elements are each followed through the stores by themselves, which is then done only once.
static tes_element_t find_loaded(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index) {
  enum { MAX_LOOKED_UP = 64 };
  tes_sym_table_t* t = run->table;
  const load_t* load = (const load_t*)lazy;
  const tes_sym_view_t* view = load->access.view;
  tes_sym_t indices[TES_MAX_RANK];
  tes_index_split(run, index, view->rank, load->access.dims, indices);
  tes_sym_t overruns = tes_sym_not(t, tes_sym_view_is_in_range(run, view, indices));
  if (tes_sym_is_true(overruns)) return (tes_element_t){run->no, overruns};
  tes_sym_t at = tes_sym_view_place(run, view, indices);
  tes_element_t element;
  if (at->high - at->low < MAX_LOOKED_UP) {
    int64_t count = tes_shape_elements(&view->memory->shape);
    element.value = tes_sym_look_up(t, at, count, table_entry, &(table_t){run, load->contents, 0});
    element.doubt = tes_sym_look_up(t, at, count, table_entry, &(table_t){run, load->contents, 1});
  } else {
    element = tes_lazy_element(run, load->contents, at);
  }
  element.doubt = tes_sym_or(t, element.doubt, overruns);
  return element;
}

static tes_poison_token_t token_in_tile(tes_merged_t* run, const tes_sym_access_t* access,
                                        tes_poison_token_t token) {
  if (!token.exists) return token;
  tes_sym_t index;
  tes_sym_t covers = tes_sym_access_covers(run, access, token.at, &index);
  return tes_token_only_if(run, (tes_poison_token_t){token.exists, index}, covers);
}

tes_datum_t tes_sym_access_read(tes_merged_t* run, const tes_sym_access_t* access) {
  const tes_sym_memory_t* memory = access->view->memory;
  tes_sym_t is_unwritten = tes_merged_in_context(run, memory->is_unwritten.datum.scalar);
  if (!tes_sym_is_false(is_unwritten) &&
      tes_sym_view_is_waived(run, access->view, TES_VERDICT_UNINIT)) {
    is_unwritten = run->no;
  }
  tes_datum_t tile = {.token = tes_token_either(
                          run,
                          token_in_tile(run, access, tes_token_at(is_unwritten, memory->watched)),
                          token_in_tile(run, access, memory->contents.datum.token))};
  if (has_plain_elements(access->view)) {
    load_t load = {{find_loaded}, *access, memory->contents.datum.elements};
    tile.elements = tes_arena_copy(run->arena, &load, sizeof load);
  }
  return tile;
}

tes_poison_token_t tes_sym_access_overrun(tes_merged_t* run, const tes_sym_access_t* access) {
  const tes_sym_view_t* view = access->view;
  if (tes_sym_is_true(tes_sym_view_fits(run, view, false))) return (tes_poison_token_t){0};
  tes_sym_t indices[TES_MAX_RANK];
  for (int d = 0; d < view->rank; d++) {
    indices[d] = tes_sym_variable(run->table, 0, access->dims[d] - 1);
  }
  tes_sym_t index = tes_index_join(run, indices, view->rank, access->dims);
  tes_sym_t overruns = tes_sym_not(run->table, tes_sym_view_is_in_range(run, view, indices));
  tes_sym_t is_taken = tes_sym_and(run->table, tes_sym_view_has(run, view, indices),
                                   is_selected(run, access, index));
  return tes_token_at(tes_sym_and(run->table, is_taken, overruns), index);
}

typedef struct {
  tes_lazy_t lazy;
  tes_sym_access_t access;
  tes_datum_t mask;
  tes_datum_t tile;
  const tes_lazy_t* before;
} store_t;

// Stores that plainly miss are passed in a loop, since there may be many.
static tes_element_t find_stored(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t at) {
  for (const store_t* store = (const store_t*)lazy;; store = (const store_t*)store->before) {
    tes_sym_t index;
    tes_sym_t covers = tes_sym_access_covers(run, &store->access, at, &index);
    if (!tes_sym_is_false(covers)) {
      tes_element_t own =
          tes_datum_element(run, &store->tile, store->access.view->memory->shape.dtype, index);
      if (tes_sym_is_true(covers)) return own;
      tes_element_t before = tes_lazy_element(run, store->before, at);
      return (tes_element_t){tes_sym_choose(run->table, covers, own.value, before.value),
                             tes_sym_choose(run->table, covers, own.doubt, before.doubt)};
    }
    if (store->before->find != find_stored || !tes_merged_spend(run, 1)) {
      return tes_lazy_element(run, store->before, at);
    }
  }
}

static const tes_lazy_t* elements_after(tes_merged_t* run, const tes_sym_access_t* access,
                                        tes_datum_t tile) {
  const tes_lazy_t* before = access->view->memory->contents.datum.elements;
  if (!before) return NULL;
  store_t* store = TES_NEW(run->arena, store_t);
  *store = (store_t){{find_stored}, *access, .tile = tile, .before = before};
  if (access->mask) {
    store->mask = *access->mask;
    store->access.mask = &store->mask;
  }
  return &store->lazy;
}

static tes_poison_token_t token_outside(tes_merged_t* run, const tes_sym_access_t* access,
                                        tes_poison_token_t token) {
  if (!token.exists) return token;
  tes_sym_t covers = tes_sym_access_covers(run, access, token.at, NULL);
  return tes_token_only_if(run, token, tes_sym_not(run->table, covers));
}

static tes_poison_token_t token_in_memory(tes_merged_t* run, const tes_sym_access_t* access,
                                          tes_poison_token_t token) {
  if (!token.exists) return token;
  const tes_sym_view_t* view = access->view;
  tes_sym_t indices[TES_MAX_RANK];
  tes_index_split(run, token.at, view->rank, access->dims, indices);
  tes_sym_t is_stored = tes_sym_and(run->table, is_selected(run, access, token.at),
                                    tes_sym_view_is_in_range(run, view, indices));
  token.at = tes_sym_view_place(run, view, indices);
  return tes_token_only_if(run, token, is_stored);
}

void tes_sym_access_write(tes_merged_t* run, const tes_sym_access_t* access,
                          const tes_datum_t* tile) {
  tes_sym_memory_t* memory = access->view->memory;
  tes_datum_t kept = has_plain_elements(access->view) ? *tile : (tes_datum_t){.token = tile->token};
  tes_poison_token_t token =
      tes_token_either(run, token_outside(run, access, memory->contents.datum.token),
                       token_in_memory(run, access, tile->token));
  tes_merged_set(run, &memory->contents,
                 (tes_datum_t){.elements = elements_after(run, access, kept), .token = token});
  tes_poison_token_t unwritten_element =
      tes_token_at(memory->is_unwritten.datum.scalar, memory->watched);
  tes_merged_set_scalar(run, &memory->is_unwritten,
                        tes_token_exists(run, token_outside(run, access, unwritten_element)));
}

void tes_sym_access_discard(tes_merged_t* run, const tes_sym_access_t* access, bool keeps_poison) {
  tes_sym_memory_t* memory = access->view->memory;
  tes_poison_token_t token = memory->contents.datum.token;
  tes_datum_t contents = {
      .elements = elements_after(run, access, (tes_datum_t){.elements = &unwritten}),
      .token = keeps_poison ? token : token_outside(run, access, token)};
  tes_merged_set(run, &memory->contents, contents);
  raise_flag(run, &memory->is_unwritten, tes_sym_access_covers(run, access, memory->watched, NULL));
}
