#include "src/driver/inputs.h"

const char* tes_inputs_name(const tes_unit_t* unit, size_t index) {
  return unit->program.values.items[unit->program.inputs.items[index].value].name;
}

const char* tes_inputs_distinct_name(const tes_unit_t* unit, size_t index, tes_arena_t* arena) {
  const tes_ports_t* inputs = &unit->program.inputs;
  if (inputs->items[index].parameter) {
    return tes_arena_strdup(arena, inputs->items[index].parameter);
  }
  const char* name = tes_inputs_name(unit, index);
  for (size_t i = 0; i < inputs->count; i++) {
    if (i == index || !tes_streq(tes_inputs_name(unit, i), name)) continue;
    return tes_format(arena, "%s as input %zu", name, index);
  }
  return tes_arena_strdup(arena, name);
}

tes_status_t tes_inputs_check_count(const tes_unit_t* unit, size_t count) {
  tes_arena_t* arena = unit->diag->arena;
  const tes_ports_t* ports = &unit->program.inputs;
  if (count == 0 || count == ports->count) return TES_OK;
  tes_text_t list = {.arena = arena};
  for (size_t i = 0; i < ports->count; i++) {
    tes_text_printf(&list, "%s%s: %s", i ? ", " : "", tes_inputs_name(unit, i),
                    tes_shape_format(arena, &ports->items[i].global));
  }
  return tes_error(unit->diag, TES_IN_FILE(unit->source->path),
                   "the program takes %zu input%s (%s), but is given %zu", ports->count,
                   ports->count == 1 ? "" : "s", tes_text_string(&list), count);
}

tes_status_t tes_inputs_complete(const tes_unit_t* unit, tes_arrays_t given,
                                 tes_arrays_t* out_inputs) {
  tes_arena_t* arena = unit->diag->arena;
  TES_TRY(tes_inputs_check_count(unit, given.count));
  *out_inputs = (tes_arrays_t){0};
  for (size_t i = 0; i < unit->program.inputs.count; i++) {
    const tes_port_t* port = &unit->program.inputs.items[i];
    bool is_given = given.count > 0 && given.items[i].data;
    tes_array_t input = is_given ? given.items[i] : (tes_array_t){port->global, port->example.data};
    if (!tes_shape_equal(&input.shape, &port->global)) {
      return tes_error(unit->diag, TES_IN_FILE(unit->source->path),
                       "input %zu (%s) is %s, but is given %s", i, tes_inputs_name(unit, i),
                       tes_shape_format(arena, &port->global),
                       tes_shape_format(arena, &input.shape));
    }
    TES_PUSH(arena, out_inputs, input);
  }
  return TES_OK;
}

tes_status_t tes_inputs_require_values(const tes_unit_t* unit, tes_arrays_t inputs,
                                       const char* advice) {
  for (size_t i = 0; i < inputs.count; i++) {
    if (inputs.items[i].data) continue;
    return tes_error(unit->diag, TES_IN_FILE(unit->source->path),
                     "input %zu (%s: %s) has no values; %s", i, tes_inputs_name(unit, i),
                     tes_shape_format(unit->diag->arena, &inputs.items[i].shape), advice);
  }
  return TES_OK;
}
