// Names the arrays that no kernel takes or gives. Each has the first of these: its place among the
// function's parameters; its variable; the name of what it is reshaped into; its place among the
// function's results; and what it was made from, as in "transpose(y_ref)".

#include <string.h>

#include "src/pallas/names.h"

typedef struct {
  tes_namer_t* namer;
  const json_t* values;
  tes_program_t* program;
  const char** wanted;   // by value
  const char** sources;  // by value: the name without what was done to it
} arrays_t;

static const char* text_at(const json_t* object, const char* key) {
  const char* text = json_string_value(json_object_get(object, key));
  return text && *text ? text : NULL;
}

// The value of a step's first operand or of a result, or -1.
static int value_at(const arrays_t* arrays, const json_t* step, const char* key, size_t index) {
  const json_t* value = json_object_get(json_array_get(json_object_get(step, key), index), "value");
  json_int_t id = json_is_integer(value) ? json_integer_value(value) : -1;
  return id >= 0 && (size_t)id < arrays->program->values.count ? (int)id : -1;
}

static void want(const arrays_t* arrays, int value, const char* name) {
  if (value < 0 || arrays->wanted[value] || !name) return;
  arrays->wanted[value] = arrays->sources[value] = tes_arena_strdup(arrays->namer->ir->arena, name);
}

typedef void (*visit_t)(const arrays_t* arrays, const json_t* step);

static void visit_steps(const arrays_t* arrays, const json_t* block, bool backwards,
                        visit_t visit) {
  const json_t* steps = json_object_get(block, "steps");
  for (size_t i = 0, count = json_array_size(steps); i < count; i++) {
    const json_t* step = json_array_get(steps, backwards ? count - 1 - i : i);
    const json_t* blocks = json_object_get(step, "blocks");
    for (size_t b = 0; b < json_array_size(blocks); b++) {
      visit_steps(arrays, json_array_get(blocks, b), backwards, visit);
    }
    visit(arrays, step);
  }
}

static void name_by_variable(const arrays_t* arrays, const json_t* step) {
  const json_t* place = json_object_get(step, "place");
  tes_loc_t loc = {.file = text_at(place, "file"),
                   .line = (int)json_integer_value(json_object_get(place, "line")),
                   .column = (int)json_integer_value(json_object_get(place, "column"))};
  if (!loc.file || json_array_size(json_object_get(step, "results")) != 1) return;
  want(arrays, value_at(arrays, step, "results", 0), tes_namer_variable(arrays->namer, &loc));
}

static bool keeps_elements(const json_t* step) {
  const char* kind = text_at(step, "kind");
  return kind && (tes_streq(kind, "view") || tes_streq(kind, "reshard") || tes_streq(kind, "copy"));
}

static void name_by_result(const arrays_t* arrays, const json_t* step) {
  int result = value_at(arrays, step, "results", 0);
  if (result < 0 || !keeps_elements(step)) return;
  want(arrays, value_at(arrays, step, "operands", 0), arrays->wanted[result]);
}

static void name_by_operand(const arrays_t* arrays, const json_t* step) {
  int operand = value_at(arrays, step, "operands", 0);
  const char* source = operand < 0 ? NULL : arrays->sources[operand];
  const char* op = text_at(step, "op") ? text_at(step, "op") : text_at(step, "kind");
  const char* name = !source ? op
                     : keeps_elements(step)
                         ? arrays->wanted[operand]
                         : tes_format(arrays->namer->ir->arena, "%s(%s)", op, source);
  static const char* const keys[] = {"results", "carried"};
  for (size_t k = 0; k < TES_COUNT(keys); k++) {
    for (size_t i = 0; i < json_array_size(json_object_get(step, keys[k])); i++) {
      int value = value_at(arrays, step, keys[k], i);
      if (value < 0 || arrays->wanted[value]) continue;
      want(arrays, value, name);
      if (source) arrays->sources[value] = source;
    }
  }
}

static const char* spelling(const arrays_t* arrays, size_t value) {
  return text_at(json_array_get(arrays->values, value), "spelling");
}

void tes_namer_name_arrays(tes_namer_t* namer, const json_t* json, tes_program_t* program) {
  tes_arena_t* arena = namer->ir->arena;
  size_t count = program->values.count;
  tes_value_t* values = program->values.items;
  arrays_t arrays = {namer, json_object_get(json, "values"), program,
                     TES_NEW_ARRAY(arena, const char*, count),
                     TES_NEW_ARRAY(arena, const char*, count)};
  for (size_t i = 0; i < count; i++) want(&arrays, (int)i, *values[i].name ? values[i].name : NULL);
  for (size_t i = 0; i < program->inputs.count; i++) {
    int value = program->inputs.items[i].value;
    const char* parameter = spelling(&arrays, (size_t)value);
    want(&arrays, value, parameter);
    if (parameter && !tes_starts_with(parameter, "args[")) {
      program->inputs.items[i].parameter = tes_arena_strdup(arena, parameter);
    }
  }
  visit_steps(&arrays, json, false, name_by_variable);
  visit_steps(&arrays, json, true, name_by_result);
  for (size_t i = 0; i < count; i++) want(&arrays, (int)i, spelling(&arrays, i));
  visit_steps(&arrays, json, true, name_by_result);
  for (size_t i = 0; i < program->inputs.count; i++) {
    want(&arrays, program->inputs.items[i].value, tes_format(arena, "input%zu", i));
  }
  visit_steps(&arrays, json, false, name_by_operand);
  for (size_t i = 0; i < count; i++) {
    if (*values[i].name) continue;
    values[i].name = tes_namer_give(namer, arrays.wanted[i], tes_format(arena, "array%zu", i));
  }
}
