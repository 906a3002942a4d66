// Evaluates each formula of an exported program whose segments take only constants.
//
// It prints a line of JSON for each result of each segment:
// - `computed` has its bytes in hexadecimal, from tes_formula_compute, or is null;
// - `terms` has each element or null, from terms over a variable for each element of the operands;
// - `doubts` has 1 for unwritten and 2 for poison, if the operands' 77s are unwritten.

#include <stdio.h>

#include "src/pallas/pallas.h"
#include "src/symbolic/inputs/formula_terms.h"
#include "src/symbolic/inputs/formula_values.h"
#include "src/symbolic/terms/solver.h"

enum { UNWRITTEN = 77, MAX_TERMS = 1 << 22, MAX_CONFLICTS = 100000 };

typedef struct {
  tes_sym_table_t* table;
  const tes_array_t* arrays;
  tes_sym_t** elements;     // by operand; NULL for one that has no terms
  TES_VEC(int64_t) values;  // of the variables
  int operand;              // that is being looked up
} operands_t;

static double element_of(const tes_array_t* array, int64_t index) {
  tes_dtype_t dtype = array->shape.dtype;
  return tes_element_load(dtype, (const char*)array->data + index * tes_dtype_bytes(dtype));
}

static tes_sym_t listed_element(void* context, int64_t index) {
  const operands_t* operands = context;
  return operands->elements[operands->operand][index];
}

static tes_sym_t listed_doubt(void* context, int64_t index) {
  const operands_t* operands = context;
  bool is_unwritten = element_of(&operands->arrays[operands->operand], index) == UNWRITTEN;
  return tes_sym_int(operands->table, is_unwritten);
}

static tes_sym_t look_up(operands_t* operands, int operand, tes_sym_t index,
                         tes_sym_t (*listed)(void* context, int64_t index)) {
  operands->operand = operand;
  int64_t count = tes_shape_elements(&operands->arrays[operand].shape);
  return tes_sym_look_up(operands->table, index, count, listed, operands);
}

static tes_sym_t element(void* context, int operand, tes_sym_t index) {
  operands_t* operands = context;
  return operands->elements[operand] ? look_up(operands, operand, index, listed_element) : NULL;
}

static bool may_be_in_doubt(void* context, int operand) {
  const tes_array_t* array = &((const operands_t*)context)->arrays[operand];
  for (int64_t i = 0; i < tes_shape_elements(&array->shape); i++) {
    if (element_of(array, i) == UNWRITTEN) return true;
  }
  return false;
}

static tes_doubt_t doubt(void* context, int operand, tes_sym_t index) {
  operands_t* operands = context;
  return (tes_doubt_t){look_up(operands, operand, index, listed_doubt),
                       tes_sym_int(operands->table, 0)};
}

static tes_sym_t guess(void* context, int64_t count, const char* name) {
  (void)name;
  return tes_sym_variable(((operands_t*)context)->table, 0, count - 1);
}

// A variable ranges over what its whole operand does.
static tes_sym_t* make_elements(operands_t* operands, const tes_array_t* array, bool as_variables) {
  if (tes_dtype_is_float(array->shape.dtype) || tes_dtype_bits(array->shape.dtype) > 32) {
    return NULL;
  }
  tes_arena_t* arena = tes_sym_table_arena(operands->table);
  int64_t count = tes_shape_elements(&array->shape);
  int64_t low = INT64_MAX;
  int64_t high = INT64_MIN;
  for (int64_t i = 0; i < count; i++) {
    low = TES_MIN(low, (int64_t)element_of(array, i));
    high = TES_MAX(high, (int64_t)element_of(array, i));
  }
  tes_sym_t* elements = TES_NEW_ARRAY(arena, tes_sym_t, count);
  for (int64_t i = 0; i < count; i++) {
    int64_t value = (int64_t)element_of(array, i);
    elements[i] = as_variables ? tes_sym_variable(operands->table, low, high)
                               : tes_sym_int(operands->table, value);
    if (!tes_sym_is_constant(elements[i])) TES_PUSH(arena, &operands->values, value);
  }
  return elements;
}

static tes_formula_terms_t* create_terms(const tes_step_t* step, const tes_array_t* arrays,
                                         bool as_variables, operands_t* out_operands) {
  tes_sym_table_t* table = tes_sym_table_create(MAX_TERMS);
  *out_operands = (operands_t){.table = table, .arrays = arrays};
  out_operands->elements =
      TES_NEW_ARRAY(tes_sym_table_arena(table), tes_sym_t*, step->operands.count);
  for (size_t i = 0; i < step->operands.count; i++) {
    out_operands->elements[i] = make_elements(out_operands, &arrays[i], as_variables);
  }
  return tes_formula_terms_create(
      table, step->formula,
      (tes_formula_operands_t){element, may_be_in_doubt, doubt, guess, out_operands});
}

static void print_computed(tes_diag_t* diag, const tes_step_t* step, const tes_array_t* arrays,
                           size_t result) {
  tes_formula_t alone = {step->formula->nodes, {&step->formula->results.items[result], 1, 1}};
  const void** operands = TES_NEW_ARRAY(diag->arena, const void*, step->operands.count);
  for (size_t i = 0; i < step->operands.count; i++) operands[i] = arrays[i].data;
  tes_array_t room;
  if (tes_array_allocate(diag, &step->segment_outputs.items[result].global, &room) != TES_OK ||
      !tes_formula_compute(&alone, operands, &room.data)) {
    printf("null");
    return;
  }
  printf("\"");
  for (int64_t i = 0; i < tes_shape_bytes(&room.shape); i++) {
    printf("%02x", ((uint8_t*)room.data)[i]);
  }
  printf("\"");
}

static void print_terms(const tes_step_t* step, const tes_array_t* arrays, size_t result) {
  const tes_shape_t* shape = &step->segment_outputs.items[result].global;
  operands_t operands;
  tes_formula_terms_t* terms = create_terms(step, arrays, true, &operands);
  printf("[");
  for (int64_t i = 0; i < tes_shape_elements(shape); i++) {
    tes_sym_t index = tes_sym_int(operands.table, i);
    tes_sym_t term = tes_dtype_is_float(shape->dtype)
                         ? NULL
                         : tes_formula_terms_element(terms, (int)result, index);
    printf(i ? ", " : "");
    if (term && !tes_sym_table_is_spent(operands.table)) {
      printf("%lld", (long long)tes_sym_evaluate(term, operands.values.items));
    } else {
      printf("null");
    }
  }
  printf("]");
  tes_sym_table_destroy(operands.table);
}

static bool can_hold(tes_solver_t* solver, tes_sym_t condition) {
  return tes_solver_check(solver, &condition, 1, MAX_CONFLICTS) != TES_SOLVER_NEVER;
}

static void print_doubts(const tes_step_t* step, const tes_array_t* arrays, size_t result) {
  operands_t operands;
  tes_formula_terms_t* terms = create_terms(step, arrays, false, &operands);
  tes_solver_t* solver = tes_solver_create();
  printf("[");
  for (int64_t i = 0; i < tes_shape_elements(&step->segment_outputs.items[result].global); i++) {
    tes_doubt_t own = tes_formula_terms_doubt(terms, (int)result, tes_sym_int(operands.table, i));
    int level = can_hold(solver, own.is_poison) ? 2 : can_hold(solver, own.is_unwritten);
    printf("%s%d", i ? ", " : "", level);
  }
  printf("]");
  tes_solver_destroy(solver);
  tes_sym_table_destroy(operands.table);
}

static void print_results(tes_diag_t* diag, const tes_program_t* program) {
  tes_array_t* constants = TES_NEW_ARRAY(diag->arena, tes_array_t, program->values.count);
  for (size_t s = 0; s < program->steps.count; s++) {
    const tes_step_t* step = &program->steps.items[s];
    if (step->kind == TES_STEP_CONSTANT) constants[step->results.items[0]] = step->constant;
    tes_array_t* arrays = TES_NEW_ARRAY(diag->arena, tes_array_t, step->operands.count);
    for (size_t i = 0; i < step->operands.count; i++) {
      arrays[i] = constants[step->operands.items[i]];
    }
    for (size_t result = 0; step->formula && result < step->results.count; result++) {
      printf("{\"computed\": ");
      print_computed(diag, step, arrays, result);
      printf(", \"terms\": ");
      print_terms(step, arrays, result);
      printf(", \"doubts\": ");
      print_doubts(step, arrays, result);
      printf("}\n");
    }
  }
}

int main(int argc, char** argv) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_ir_t* ir = tes_ir_create(&diag);
  tes_bytes_t file;
  tes_program_t program;
  tes_pallas_extras_t extras;
  tes_status_t status = tes_file_read(&diag, argv[argc - 1], SIZE_MAX / 2, &file);
  if (status == TES_OK) {
    status = tes_pallas_read(ir, argv[argc - 1], file, tes_chip_find("tpu_v5e"), TES_LOAD_TO_RUN,
                             &program, &extras);
  }
  if (status == TES_OK) print_results(&diag, &program);
  fputs(tes_diag_render(&diag), stderr);
  tes_ir_destroy(ir);
  tes_arena_destroy(diag.arena);
  return (int)status;
}
