// Mosaic keeps no names, so the exporter lists the signatures of the traced functions. One fits a
// list of references if it has as many, of the same sizes. Waivers go by names and places,
// so where several fit, only what they agree on is taken.

#include <string.h>

#include "src/ir/ops.h"
#include "src/pallas/mosaic.h"

static bool fits(const json_t* signature, tes_values_t references, bool scoped) {
  const json_t* sizes = json_object_get(signature, "sizes");
  if (json_is_true(json_object_get(signature, "scoped")) != scoped ||
      json_array_size(sizes) != references.count) {
    return false;
  }
  for (size_t i = 0; i < references.count; i++) {
    tes_shape_t shape = tes_type_of(references.items[i]).shape;
    if (!tes_shape_is_valid(&shape) ||
        json_integer_value(json_array_get(sizes, i)) != tes_shape_elements(&shape)) {
      return false;
    }
  }
  return true;
}

// The signatures that fit best.
typedef TES_VEC(const json_t*) match_t;

static bool holds_place(tes_ir_t* ir, tes_ops_t ops, const json_t* place) {
  const char* file = json_string_value(json_object_get(place, "file"));
  json_int_t line = json_integer_value(json_object_get(place, "line"));
  for (size_t i = 0; file && i < ops.count; i++) {
    const tes_loc_t* loc = tes_ir_loc(ir, mlirOperationGetLocation(ops.items[i]));
    for (; loc; loc = loc->caller) {
      if (loc->line == line && loc->file && tes_streq(loc->file, file)) return true;
    }
  }
  return false;
}

// Keeps those whose last line is in `body`, if there are any.
static match_t break_tie(tes_ir_t* ir, match_t match, MlirOperation body) {
  if (match.count < 2) return match;
  tes_ops_t ops = tes_op_collect_all(ir, body);
  match_t kept = {0};
  for (size_t i = 0; i < match.count; i++) {
    if (holds_place(ir, ops, json_object_get(match.items[i], "last_line"))) {
      TES_PUSH(ir->arena, &kept, match.items[i]);
    }
  }
  return kept.count ? kept : match;
}

// For preference, those of this function or called on this line.
static match_t find_match(tes_ir_t* ir, const json_t* signatures, tes_values_t references,
                          bool scoped, const char* function, int line) {
  match_t match = {0};
  int best = -1;
  for (size_t i = 0; i < json_array_size(signatures); i++) {
    const json_t* signature = json_array_get(signatures, i);
    const char* own = json_string_value(json_object_get(signature, "function"));
    int score = (own && tes_streq(own, function)) +
                (json_integer_value(json_object_get(signature, "line")) == line);
    if (score < best || !fits(signature, references, scoped)) continue;
    if (score > best) match.count = 0;
    TES_PUSH(ir->arena, &match, signature);
    best = score;
  }
  return match;
}

enum { WHOLE_FIELD = -1 };

// A field, or an item of it, if it is the same in all of the signatures; else NULL.
static const json_t* agreed(match_t match, const char* key, int index) {
  const json_t* first = NULL;
  for (size_t i = 0; i < match.count; i++) {
    const json_t* value = json_object_get(match.items[i], key);
    if (index != WHOLE_FIELD) value = json_array_get(value, (size_t)index);
    if (i == 0) first = value;
    if (!json_equal(first, value)) return NULL;
  }
  return first;
}

static const char* name_at(tes_ir_t* ir, match_t match, int index) {
  const char* name = json_string_value(agreed(match, "names", index));
  return name && *name ? tes_arena_strdup(ir->arena, name) : NULL;
}

static tes_loc_t read_place(tes_ir_t* ir, const json_t* place) {
  const char* file = json_string_value(json_object_get(place, "file"));
  json_int_t line = json_integer_value(json_object_get(place, "line"));
  if (!file || line < 1 || line > INT32_MAX) return TES_NOWHERE;
  return (tes_loc_t){.file = tes_arena_strdup(ir->arena, file), .line = (int)line};
}

// For a kernel that no line of the user's launches: its definition, or else its first op.
static tes_loc_t locate_kernel(tes_ir_t* ir, const tes_mosaic_t* mosaic, match_t match) {
  tes_loc_t loc = read_place(ir, agreed(match, "place", WHOLE_FIELD));
  tes_ops_t ops = tes_op_collect_all(ir, mosaic->function);
  for (size_t i = 0; i < ops.count && loc.line == 0; i++) {
    const tes_loc_t* own = tes_ir_loc(ir, mlirOperationGetLocation(ops.items[i]));
    loc = (tes_loc_t){.file = own->file, .line = own->line};
  }
  return loc;
}

static void name_allocations(tes_ir_t* ir, MlirOperation region, const json_t* signatures) {
  TES_VEC(MlirValue) allocations = {0};
  if (mlirBlockIsNull(tes_op_block(region, 0))) return;
  TES_FOR_EACH_OP(op, tes_op_block(region, 0)) {
    bool allocates = tes_op_allocates(op);
    if (allocates && mlirOperationGetNumResults(op) == 1) {
      TES_PUSH(ir->arena, &allocations, mlirOperationGetResult(op, 0));
    }
  }
  match_t match = find_match(ir, signatures, (tes_values_t){allocations.items, allocations.count},
                             true, "", tes_op_loc(ir, region)->line);
  match = break_tie(ir, match, region);
  for (size_t i = 0; i < allocations.count; i++) {
    const char* name = name_at(ir, match, (int)i);
    if (!name) continue;
    mlirOperationSetAttributeByName(tes_value_definition(allocations.items[i]), tes_ref("tes.name"),
                                    tes_string_attribute(ir, name));
  }
}

static const char* positional_name(tes_ir_t* ir, const tes_kernel_t* kernel, int index) {
  int outputs = kernel->input_count;
  int scratch = outputs + kernel->output_count;
  return index < outputs   ? tes_format(ir->arena, "input%d", index)
         : index < scratch ? tes_format(ir->arena, "output%d", index - outputs)
                           : tes_format(ir->arena, "scratch%d", index - scratch);
}

void tes_mosaic_name(tes_ir_t* ir, const tes_mosaic_t* mosaic, const json_t* signatures,
                     tes_kernel_t* kernel) {
  tes_values_t references = tes_block_arguments(ir, tes_op_block(mosaic->function, 0));
  references.items += mosaic->grid_rank;
  references.count -= (size_t)mosaic->grid_rank;
  match_t match = find_match(ir, signatures, references, false, kernel->name, kernel->loc.line);
  match = break_tie(ir, match, mosaic->function);
  const tes_loc_t* launch = kernel->loc.line > 0 ? &kernel->loc : NULL;
  if (!launch) {
    tes_loc_t definition = locate_kernel(ir, mosaic, match);
    if (definition.line > 0) kernel->loc = definition;
  }
  for (int i = 0; i < tes_kernel_argument_count(kernel); i++) {
    int operand = i - mosaic->dynamic_extents;
    const char* name = operand < 0 ? "grid" : name_at(ir, match, operand);
    kernel->arguments[i].name = name ? name : positional_name(ir, kernel, i);
    tes_loc_t declared = read_place(ir, operand < 0 ? NULL : agreed(match, "index_maps", operand));
    declared.caller = launch;
    kernel->arguments[i].loc = declared.file ? declared : kernel->loc;
  }
  tes_ops_t regions = tes_op_collect(ir, mosaic->function, TES_OP_TPU_REGION);
  for (size_t i = 0; i < regions.count; i++) name_allocations(ir, regions.items[i], signatures);
}
