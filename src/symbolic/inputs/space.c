#include "src/symbolic/inputs/space.h"

#include "src/symbolic/inputs/formula_values.h"
#include "src/symbolic/inputs/random.h"

enum {
  MAX_DRAWN = 1 << 22,  // elements of one input; a larger one is data
  MAX_STEERING_TERMS = 100000,
  COSTLY = 1 << 20,
  MAX_MISSES = 8,  // on each side of a wish, before the steps grow
};

// --- Setting up ----------------------------------------------------------------------------------

static void list_fields(tes_point_space_t* space, const bool* is_wanted) {
  bool* reads = TES_NEW_ARRAY(space->arena, bool, space->base.count);
  tes_formula_find_reads(&space->precondition->formula, reads);
  for (int input = 0; input < (int)space->base.count; input++) {
    const tes_shape_t* shape = &space->shapes[input];
    tes_kind_t kind = tes_dtype_info(shape->dtype)->kind;
    tes_point_field_t field = {input, shape, .count = tes_shape_elements(shape),
                               .is_read = reads[input]};
    if (!(reads[input] || (is_wanted && is_wanted[input])) || field.count == 0 ||
        field.count > MAX_DRAWN || (kind != TES_KIND_SIGNED && kind != TES_KIND_UNSIGNED)) {
      continue;
    }
    TES_PUSH(space->arena, &space->fields, field);
    tes_point_field_t* at = &space->fields.items[space->fields.count - 1];
    for (; at > space->fields.items && at[-1].count > field.count; at--) at[0] = at[-1];
    *at = field;
  }
  for (size_t f = 0; f < space->fields.count; f++) {
    space->fields.items[f].first = space->size;
    space->size += space->fields.items[f].count;
  }
}

// An input of 64 bits has no variables, and is drawn from the values of 32.
static void find_intervals(tes_point_space_t* space, tes_point_field_t* field) {
  tes_dtype_t dtype = field->shape->dtype;
  tes_limits_t* intervals = space->intervals + field->first;
  for (int64_t i = 0; i < field->count; i++) {
    intervals[i] = tes_dtype_is_word(dtype) ? tes_domain_interval(space->domain, field->input, i)
                                            : tes_word_limits(dtype == TES_U64 ? TES_U32 : TES_I32);
    if (i == 0) field->range = intervals[0];
    field->range.low = TES_MIN(field->range.low, intervals[i].low);
    field->range.high = TES_MAX(field->range.high, intervals[i].high);
  }
  for (size_t i = 0; space->narrowing && i < tes_domain_entry_count(space->domain); i++) {
    tes_domain_entry_t entry = tes_domain_entry(space->domain, i);
    if (entry.input == field->input && tes_narrowing_involves(space->narrowing, entry.term)) {
      space->terms[field->first + entry.element] = entry.term;
    }
  }
}

static int64_t cost_of(const tes_formula_t* formula, int result) {
  tes_arena_t* scratch = tes_arena_create();
  bool* is_needed = TES_NEW_ARRAY(scratch, bool, result + 1);
  is_needed[result] = true;
  int64_t cost = 0;
  for (int n = result; n >= 0; n--) {
    const tes_formula_node_t* node = &formula->nodes.items[n];
    if (!is_needed[n]) continue;
    // Moves and logic are several times as fast as the rest.
    bool is_logic = node->dtype == TES_BOOL && !tes_formula_is_comparison(node->op);
    cost += is_logic || node->op == TES_FORMULA_STRIDED ? node->count / 8 : node->count;
    for (size_t i = 0; i < node->arguments.count; i++) is_needed[node->arguments.items[i]] = true;
  }
  tes_arena_destroy(scratch);
  return cost;
}

// One that reads only inputs that are not drawn is no business of the sampler's.
static void add_check(tes_point_space_t* space, size_t c) {
  const tes_formula_t* whole = &space->precondition->formula;
  tes_conjunct_t conjunct = tes_domain_conjunction(space->domain)->conjuncts.items[c];
  tes_space_check_t check = {conjunct, TES_NEW_ARRAY(space->arena, bool, space->base.count),
                             cost_of(whole, conjunct.node)};
  tes_formula_t formula = tes_formula_of_node(whole, &conjunct.node);
  tes_formula_find_reads(&formula, check.reads);
  bool reads_a_field = false;
  for (size_t f = 0; f < space->fields.count; f++) {
    tes_point_field_t* field = &space->fields.items[f];
    if (!check.reads[field->input]) continue;
    reads_a_field = true;
    field->is_blind |= tes_domain_leaves_out(space->domain, c);
    field->is_costly |= check.cost > COSTLY;
  }
  if (reads_a_field) TES_PUSH(space->arena, &space->checks, check);
}

tes_point_space_t* tes_space_create(const tes_precondition_t* precondition, tes_arrays_t base,
                                    const bool* is_wanted) {
  tes_arena_t* arena = tes_arena_create();
  tes_point_space_t* space = TES_NEW(arena, tes_point_space_t);
  *space = (tes_point_space_t){arena, precondition,
                               .shapes = TES_NEW_ARRAY(arena, tes_shape_t, base.count)};
  for (size_t i = 0; i < base.count; i++) {
    TES_PUSH(arena, &space->base, base.items[i]);
    space->shapes[i] = base.items[i].shape;
  }
  space->domain = tes_domain_create(&(tes_domain_options_t){precondition, space->shapes, base.count,
                                                            .max_terms = MAX_STEERING_TERMS,
                                                            .may_leave_out = true});
  space->narrowing = tes_narrowing_create(arena, tes_domain_is_valid(space->domain));
  list_fields(space, is_wanted);
  space->intervals = TES_NEW_ARRAY(arena, tes_limits_t, space->size);
  space->terms = TES_NEW_ARRAY(arena, tes_sym_t, space->size);
  for (size_t f = 0; f < space->fields.count; f++) find_intervals(space, &space->fields.items[f]);
  for (size_t c = 0; c < tes_domain_conjunction(space->domain)->conjuncts.count; c++) {
    add_check(space, c);
  }
  return space;
}

void tes_space_destroy(tes_point_space_t* space) {
  if (!space) return;
  tes_domain_destroy(space->domain);
  tes_arena_destroy(space->arena);
}

// --- Points and arrays ---------------------------------------------------------------------------

void tes_space_read(const tes_point_space_t* space, tes_arrays_t inputs, int64_t* out_point) {
  for (size_t f = 0; f < space->fields.count; f++) {
    const tes_point_field_t* field = &space->fields.items[f];
    const void* data = inputs.items[field->input].data;
    if (data) {
      tes_numbers_load(field->shape->dtype, data, 0, field->count, out_point + field->first);
    }
    for (int64_t at = field->first; !data && at < field->first + field->count; at++) {
      out_point[at] = tes_limits_clamp(space->intervals[at], 0);
    }
  }
}

tes_arrays_t tes_space_write(const tes_point_space_t* space, const int64_t* point,
                             tes_arena_t* arena) {
  tes_arrays_t inputs = {0};
  for (size_t i = 0; i < space->base.count; i++) TES_PUSH(arena, &inputs, space->base.items[i]);
  for (size_t f = 0; f < space->fields.count; f++) {
    const tes_point_field_t* field = &space->fields.items[f];
    void* data = tes_arena_alloc(arena, (size_t)tes_shape_bytes(field->shape));
    tes_numbers_store(field->shape->dtype, data, 0, field->count, point + field->first);
    inputs.items[field->input].data = data;
  }
  return inputs;
}

// --- Placing -------------------------------------------------------------------------------------

void tes_space_clear(tes_point_space_t* space) { tes_narrowing_undo(space->narrowing, 0); }

tes_limits_t tes_space_room(const tes_point_space_t* space, int64_t place) {
  return space->terms[place] ? tes_narrowing_interval(space->narrowing, space->terms[place])
                             : space->intervals[place];
}

// Tries `from` and the values beyond it. Cutting off those that failed lets the narrowing skip to
// the next that may fit, such as the next multiple or the next free page.
static bool search(tes_narrowing_t* narrowing, tes_sym_t x, int64_t from, int direction) {
  size_t mark = tes_narrowing_mark(narrowing);
  for (int misses = 0; misses < MAX_MISSES + 32; misses++) {
    tes_limits_t side = {direction > 0 ? from : INT64_MIN, direction > 0 ? INT64_MAX : from};
    if (!tes_narrowing_restrict(narrowing, x, side)) break;
    tes_limits_t room = tes_narrowing_interval(narrowing, x);
    int64_t value = direction > 0 ? room.low : room.high;
    if (tes_narrowing_restrict(narrowing, x, (tes_limits_t){value, value})) return true;
    from = value + direction * ((int64_t)1 << TES_MAX(misses - MAX_MISSES, 0));
  }
  tes_narrowing_undo(narrowing, mark);
  return false;
}

bool tes_space_place(tes_point_space_t* space, int64_t place, int64_t wish, int64_t* point) {
  tes_limits_t room = tes_space_room(space, place);
  point[place] = wish = tes_limits_clamp(room, wish);
  tes_sym_t x = space->terms[place];
  if (!x || tes_narrowing_restrict(space->narrowing, x, (tes_limits_t){wish, wish})) return true;
  int direction = wish - room.low <= room.high - wish ? 1 : -1;
  bool is_placed = search(space->narrowing, x, wish + direction, direction) ||
                   search(space->narrowing, x, wish - direction, -direction);
  point[place] = tes_space_room(space, place).low;
  return is_placed;
}

// --- Checking ------------------------------------------------------------------------------------

uint64_t tes_space_hash(const tes_point_space_t* space, const int64_t* point) {
  uint64_t hash = 1;
  for (int64_t at = 0; at < space->size; at++) {
    hash = tes_random_mix(hash) + (uint64_t)point[at] + 1;
  }
  return hash;
}

static bool differs(const tes_point_field_t* field, const int64_t* a, const int64_t* b) {
  return memcmp(a + field->first, b + field->first, (size_t)field->count * sizeof *a) != 0;
}

static bool reads_a_change(const tes_point_space_t* space, const tes_space_check_t* check,
                           const int64_t* point, const int64_t* valid) {
  for (size_t f = 0; f < space->fields.count; f++) {
    const tes_point_field_t* field = &space->fields.items[f];
    if (check->reads[field->input] && differs(field, point, valid)) return true;
  }
  return false;
}

static bool holds(tes_point_space_t* space, const tes_space_check_t* check,
                  const void* const* operands) {
  tes_formula_t formula = tes_formula_of_node(&space->precondition->formula, &check->conjunct.node);
  if (check->cost > COSTLY) space->costly_work += check->cost;
  return tes_formula_is_always(&formula, operands, check->conjunct.value);
}

static bool is_in_ranges(const tes_point_space_t* space, const int64_t* point) {
  for (size_t f = 0; f < space->fields.count; f++) {
    const tes_point_field_t* field = &space->fields.items[f];
    if (!tes_dtype_is_word(field->shape->dtype)) continue;
    tes_limits_t range = tes_domain_conjunction(space->domain)->ranges[field->input];
    for (int64_t at = field->first; at < field->first + field->count; at++) {
      if (point[at] < range.low || point[at] > range.high) return false;
    }
  }
  return true;
}

bool tes_space_is_valid(tes_point_space_t* space, const int64_t* point, const int64_t* valid) {
  tes_arena_t* scratch = tes_arena_create();
  tes_arrays_t inputs = tes_space_write(space, point, scratch);
  const void** operands = TES_NEW_ARRAY(scratch, const void*, inputs.count);
  for (size_t i = 0; i < inputs.count; i++) operands[i] = inputs.items[i].data;
  bool is_valid = is_in_ranges(space, point);
  for (size_t c = 0; c < space->checks.count && is_valid; c++) {
    const tes_space_check_t* check = &space->checks.items[c];
    if (!valid || reads_a_change(space, check, point, valid)) {
      is_valid = holds(space, check, operands);
    }
  }
  tes_arena_destroy(scratch);
  return is_valid;
}
