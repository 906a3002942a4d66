// The precondition is said in terms, the variables are narrowed by it, and it is said again with
// the narrower ones, in which fewer sums can wrap. No valid input lies outside the intervals, so
// the last saying is as exact as the first.

#include "src/symbolic/inputs/domain.h"

#include "src/symbolic/inputs/formula_terms.h"
#include "src/symbolic/inputs/narrowing.h"

enum { MAX_ROUNDS = 6 };

// A conjunct that is not known may be once the others have narrowed what it reads, as when it turns
// an integer into a float. So it is tried again in each round.
typedef enum { SAID, NOT_KNOWN, TOO_LARGE } saying_t;

struct tes_domain_t {
  tes_arena_t* arena;
  tes_domain_options_t options;
  tes_conjunction_t conjunction;
  tes_formula_t conjuncts;  // has a result for each
  saying_t* saying;         // by conjunct
  // Elements with an interval of their own, or with a variable in some round, and their places.
  TES_VEC(struct known_t) known;
  tes_map_t places;

  // Of the current round.
  tes_sym_table_t* table;
  TES_VEC(tes_domain_entry_t) entries;
  tes_sym_t is_valid;
  const char* obstacle;
};

typedef struct known_t {
  int input;
  int64_t element;
  tes_limits_t interval;
  tes_sym_t term;  // NULL until it is asked for in this round
} known_t;

static bool has_variables(const tes_domain_t* domain, int input) {
  return tes_dtype_is_word(domain->options.inputs[input].dtype);
}

static known_t* find(const tes_domain_t* domain, int input, int64_t element) {
  int64_t key[] = {input, element};
  const tes_map_value_t* place = tes_map_find(&domain->places, key, sizeof key);
  return place ? &domain->known.items[place->integer] : NULL;
}

static known_t* find_or_add(tes_domain_t* domain, int input, int64_t element) {
  known_t* known = find(domain, input, element);
  if (known) return known;
  int64_t key[] = {input, element};
  tes_map_insert(domain->arena, &domain->places, key, sizeof key)->integer =
      (int64_t)domain->known.count;
  TES_PUSH(domain->arena, &domain->known,
           (known_t){input, element, domain->conjunction.ranges[input], NULL});
  return &domain->known.items[domain->known.count - 1];
}

tes_limits_t tes_domain_interval(const tes_domain_t* domain, int input, int64_t element) {
  const known_t* known = find(domain, input, element);
  return known ? known->interval : domain->conjunction.ranges[input];
}

tes_sym_t tes_domain_element(tes_domain_t* domain, int input, int64_t element) {
  if (!has_variables(domain, input)) return NULL;
  known_t* known = find_or_add(domain, input, element);
  if (!known->term) {
    known->term = tes_sym_variable(domain->table, known->interval.low, known->interval.high);
    TES_PUSH(domain->arena, &domain->entries, (tes_domain_entry_t){input, element, known->term});
  }
  return known->term;
}

// --- Saying the precondition ---------------------------------------------------------------------

typedef struct {
  tes_domain_t* domain;
  int input;
} input_t;

static tes_sym_t element_of_input(void* context, int64_t element) {
  const input_t* input = context;
  if (tes_sym_table_is_spent(input->domain->table)) return NULL;
  return tes_domain_element(input->domain, input->input, element);
}

static tes_sym_t element_of_operand(void* context, int operand, tes_sym_t index) {
  input_t input = {context, operand};
  if (tes_sym_is_constant(index)) return element_of_input(&input, index->low);
  int64_t count = tes_shape_elements(&input.domain->options.inputs[operand]);
  return tes_sym_look_up(input.domain->table, index, count, element_of_input, &input);
}

static void begin_round(tes_domain_t* domain) {
  tes_sym_table_destroy(domain->table);
  domain->table = tes_sym_table_create(domain->options.max_terms);
  domain->entries.count = 0;
  for (size_t i = 0; i < domain->known.count; i++) domain->known.items[i].term = NULL;
}

static int64_t size_of_conjunct(const tes_domain_t* domain, size_t c) {
  return domain->conjuncts.nodes.items[domain->conjuncts.results.items[c]].count;
}

static tes_sym_t say_conjunct(tes_domain_t* domain, tes_formula_terms_t* terms, size_t c) {
  tes_sym_table_t* t = domain->table;
  int64_t count = size_of_conjunct(domain, c);
  tes_sym_t* each = TES_NEW_ARRAY(tes_sym_table_arena(t), tes_sym_t, count);
  for (int64_t i = 0; i < count; i++) {
    tes_sym_t x = tes_formula_terms_element(terms, (int)c, tes_sym_int(t, i));
    if (!x || tes_sym_table_is_spent(t)) return NULL;
    each[i] = domain->conjunction.conjuncts.items[c].value ? x : tes_sym_not(t, x);
  }
  return tes_sym_all(t, each, (size_t)count);
}

// Begins a round, and makes `is_valid` of the conjuncts that can be said. False if one has spent
// the table.
static bool say(tes_domain_t* domain) {
  begin_round(domain);
  tes_sym_table_t* t = domain->table;
  tes_formula_terms_t* terms = tes_formula_terms_create(
      t, &domain->conjuncts,
      (tes_formula_operands_t){.element = element_of_operand, .context = domain});
  domain->is_valid = tes_sym_int(t, 1);
  for (size_t c = 0; c < domain->conjuncts.results.count; c++) {
    if (domain->saying[c] == TOO_LARGE) continue;
    tes_sym_t holds = say_conjunct(domain, terms, c);
    if (holds) domain->is_valid = tes_sym_and(t, domain->is_valid, holds);
    domain->saying[c] = tes_sym_table_is_spent(t) ? TOO_LARGE : holds ? SAID : NOT_KNOWN;
    if (domain->saying[c] == TOO_LARGE) return false;
    if (!holds) domain->obstacle = tes_formula_terms_obstacle(terms);
  }
  return true;
}

static bool has_conjunct(const tes_domain_t* domain, saying_t saying) {
  for (size_t c = 0; c < domain->conjuncts.results.count; c++) {
    if (domain->saying[c] == saying) return true;
  }
  return false;
}

// Whether an interval has moved. Sets `is_valid` to false if no input is.
static bool narrow(tes_domain_t* domain) {
  tes_arena_t* scratch = tes_arena_create();
  const tes_narrowing_t* narrowing = tes_narrowing_create(scratch, domain->is_valid);
  if (!narrowing) domain->is_valid = tes_sym_int(domain->table, 0);
  bool has_moved = false;
  for (size_t i = 0; narrowing && i < domain->known.count; i++) {
    known_t* known = &domain->known.items[i];
    if (!known->term) continue;
    known->interval = tes_narrowing_interval(narrowing, known->term);
    has_moved |= known->interval.low > known->term->low || known->interval.high < known->term->high;
  }
  tes_arena_destroy(scratch);
  return has_moved;
}

// False if they leave some element no value.
static bool set_first_intervals(tes_domain_t* domain) {
  bool is_possible = true;
  for (size_t i = 0; i < domain->options.input_count; i++) {
    tes_limits_t* range = &domain->conjunction.ranges[i];
    is_possible &= range->low <= range->high;
    range->high = TES_MAX(range->low, range->high);
  }
  for (size_t i = 0; i < domain->options.fixed.count; i++) {
    tes_setting_t setting = domain->options.fixed.items[i];
    if (!has_variables(domain, setting.input)) continue;
    known_t* known = find_or_add(domain, setting.input, setting.element);
    is_possible &= tes_limits_clamp(known->interval, setting.value) == setting.value;
    known->interval = (tes_limits_t){setting.value, setting.value};
  }
  return is_possible;
}

// The small conjuncts come first, so that a large one is what is left out.
static void list_conjuncts(tes_domain_t* domain) {
  tes_conjunct_t* conjuncts = domain->conjunction.conjuncts.items;
  size_t count = domain->conjunction.conjuncts.count;
  const tes_formula_node_t* nodes = domain->conjuncts.nodes.items;
  for (size_t end = 1; end < count; end++) {
    tes_conjunct_t moved = conjuncts[end];
    size_t at = end;
    for (; at > 0 && nodes[conjuncts[at - 1].node].count > nodes[moved.node].count; at--) {
      conjuncts[at] = conjuncts[at - 1];
    }
    conjuncts[at] = moved;
  }
  domain->saying = TES_NEW_ARRAY(domain->arena, saying_t, count);
  for (size_t c = 0; c < count; c++) {
    TES_PUSH(domain->arena, &domain->conjuncts.results, conjuncts[c].node);
    if ((uint64_t)size_of_conjunct(domain, c) > domain->options.max_terms) {
      domain->saying[c] = TOO_LARGE;
    }
  }
}

static void say_and_narrow(tes_domain_t* domain) {
  bool may_leave_out = domain->options.may_leave_out;
  for (int round = 1; may_leave_out || !has_conjunct(domain, TOO_LARGE);) {
    if (say(domain) && (round++ == MAX_ROUNDS || !narrow(domain))) break;
  }
  if (may_leave_out) return;
  if (has_conjunct(domain, TOO_LARGE)) {
    domain->obstacle = "a precondition on too many elements";
    begin_round(domain);
    domain->is_valid = NULL;
  } else if (has_conjunct(domain, NOT_KNOWN) && !tes_sym_is_false(domain->is_valid)) {
    domain->is_valid = NULL;
  }
}

tes_domain_t* tes_domain_create(const tes_domain_options_t* options) {
  tes_arena_t* arena = tes_arena_create();
  tes_domain_t* domain = TES_NEW(arena, tes_domain_t);
  const tes_formula_t* formula = &options->precondition->formula;
  domain->arena = arena;
  domain->options = *options;
  domain->conjunction = tes_formula_split(arena, formula, options->inputs, options->input_count);
  domain->conjuncts.nodes = formula->nodes;
  list_conjuncts(domain);
  if (set_first_intervals(domain)) {
    say_and_narrow(domain);
  } else {
    begin_round(domain);
    domain->is_valid = tes_sym_int(domain->table, 0);
  }
  return domain;
}

void tes_domain_destroy(tes_domain_t* domain) {
  if (!domain) return;
  tes_sym_table_destroy(domain->table);
  tes_arena_destroy(domain->arena);
}

tes_sym_table_t* tes_domain_table(const tes_domain_t* domain) { return domain->table; }
tes_sym_t tes_domain_is_valid(const tes_domain_t* domain) { return domain->is_valid; }
const char* tes_domain_obstacle(const tes_domain_t* domain) { return domain->obstacle; }
size_t tes_domain_entry_count(const tes_domain_t* domain) { return domain->entries.count; }

const tes_conjunction_t* tes_domain_conjunction(const tes_domain_t* domain) {
  return &domain->conjunction;
}

bool tes_domain_leaves_out(const tes_domain_t* domain, size_t conjunct) {
  return domain->saying[conjunct] != SAID;
}

tes_domain_entry_t tes_domain_entry(const tes_domain_t* domain, size_t index) {
  return domain->entries.items[index];
}

// --- Answers -------------------------------------------------------------------------------------

tes_settings_t tes_domain_read_answer(const tes_domain_t* domain, const tes_solver_t* solver,
                                      tes_arena_t* arena) {
  tes_settings_t settings = {0};
  for (size_t i = 0; i < domain->entries.count; i++) {
    tes_domain_entry_t entry = domain->entries.items[i];
    int64_t value = tes_limits_clamp((tes_limits_t){entry.term->low, entry.term->high}, 0);
    if (!tes_sym_is_constant(entry.term)) value = tes_solver_value(solver, entry.term, value);
    TES_PUSH(arena, &settings, (tes_setting_t){entry.input, entry.element, value});
  }
  // An element whose interval says all that is asked of it may have no variable.
  for (size_t i = 0; i < domain->known.count; i++) {
    const known_t* known = &domain->known.items[i];
    tes_setting_t setting = {known->input, known->element, tes_limits_clamp(known->interval, 0)};
    if (!known->term) TES_PUSH(arena, &settings, setting);
  }
  for (int input = 0; input < (int)domain->options.input_count; input++) {
    int64_t value = tes_limits_clamp(domain->conjunction.ranges[input], 0);
    for (int64_t i = 0; value != 0 && i < tes_shape_elements(&domain->options.inputs[input]); i++) {
      if (!find(domain, input, i)) TES_PUSH(arena, &settings, (tes_setting_t){input, i, value});
    }
  }
  return settings;
}

tes_arrays_t tes_settings_apply(tes_arena_t* arena, tes_settings_t settings, tes_arrays_t base) {
  tes_arrays_t result = {0};
  for (size_t i = 0; i < base.count; i++) TES_PUSH(arena, &result, base.items[i]);
  for (size_t i = 0; i < settings.count; i++) {
    tes_setting_t setting = settings.items[i];
    tes_array_t* array = &result.items[setting.input];
    if (array->data == base.items[setting.input].data) {
      size_t bytes = (size_t)tes_shape_bytes(&array->shape);
      array->data =
          array->data ? tes_arena_copy(arena, array->data, bytes) : tes_arena_alloc(arena, bytes);
    }
    tes_numbers_store(array->shape.dtype, array->data, setting.element, 1, &setting.value);
  }
  return result;
}
