// Reads the formulas of an exported program: its precondition, and those of its host segments.

#include "src/pallas/reader.h"

static const char* const op_names[TES_FORMULA_OP_COUNT] = {
    [TES_FORMULA_OPERAND] = "operand",
    [TES_FORMULA_CONSTANT] = "constant",
    [TES_FORMULA_IOTA] = "iota",
    [TES_FORMULA_STRIDED] = "strided",
    [TES_FORMULA_JOIN] = "join",
    [TES_FORMULA_TAKE] = "take",
    [TES_FORMULA_PUT] = "put",
    [TES_FORMULA_FOLD] = "fold",
    [TES_FORMULA_SCAN] = "scan",
    [TES_FORMULA_ORDER] = "order",
    [TES_FORMULA_ADD] = "add",
    [TES_FORMULA_SUBTRACT] = "subtract",
    [TES_FORMULA_MULTIPLY] = "multiply",
    [TES_FORMULA_DIVIDE] = "divide",
    [TES_FORMULA_REMAINDER] = "remainder",
    [TES_FORMULA_MINIMUM] = "minimum",
    [TES_FORMULA_MAXIMUM] = "maximum",
    [TES_FORMULA_AND] = "and",
    [TES_FORMULA_OR] = "or",
    [TES_FORMULA_XOR] = "xor",
    [TES_FORMULA_SHIFT_LEFT] = "shift_left",
    [TES_FORMULA_SHIFT_RIGHT] = "shift_right",
    [TES_FORMULA_FLOOR] = "floor",
    [TES_FORMULA_CEILING] = "ceiling",
    [TES_FORMULA_EQUAL] = "equal",
    [TES_FORMULA_LESS] = "less",
    [TES_FORMULA_AT_MOST] = "at_most",
    [TES_FORMULA_SELECT] = "select",
    [TES_FORMULA_CONVERT] = "convert",
    [TES_FORMULA_EACH] = "each",
    [TES_FORMULA_ROWS] = "rows",
    [TES_FORMULA_MIXED] = "mixed",
};

// TES_FORMULA_OP_COUNT if there is none, which tes_formula_check refuses wherever one is needed.
static tes_formula_op_t find_op(const json_t* json, const char* key) {
  const char* name = json_string_value(json_object_get(json, key));
  for (int op = 0; name && op < TES_FORMULA_OP_COUNT; op++) {
    if (tes_streq(name, op_names[op])) return (tes_formula_op_t)op;
  }
  return TES_FORMULA_OP_COUNT;
}

static int64_t read_int(tes_container_t* file, const json_t* value, const char* field) {
  return tes_container_int(file, value, field, INT64_MIN, INT64_MAX);
}

static int read_index(tes_container_t* file, const json_t* value, const char* field) {
  return (int)tes_container_int(file, value, field, 0, INT32_MAX);
}

static const tes_formula_view_t* read_view(tes_container_t* file, const json_t* json) {
  const json_t* sizes = tes_container_list(file, json, "sizes");
  const json_t* strides = tes_container_list(file, json, "strides");
  if (!tes_container_expect(file, json_array_size(sizes) <= TES_MAX_RANK, "sizes")) return NULL;
  tes_formula_view_t* view = TES_NEW(file->diag->arena, tes_formula_view_t);
  view->offset = read_int(file, json_object_get(json, "offset"), "offset");
  view->rank = (int)json_array_size(sizes);
  for (int i = 0; i < view->rank; i++) {
    view->sizes[i] = read_int(file, json_array_get(sizes, i), "sizes");
    view->strides[i] = read_int(file, json_array_get(strides, i), "strides");
  }
  return view;
}

// A copy, since a blob of a damaged file need not be aligned.
static const void* read_elements(tes_container_t* file, const json_t* json,
                                 const tes_formula_node_t* node) {
  tes_bytes_t blob = tes_container_blob(file, json_object_get(json, "data"), "data");
  size_t width = (size_t)tes_dtype_bytes(node->dtype);
  bool fits = width && blob.size % width == 0 && blob.size / width == (size_t)node->count;
  if (!tes_container_expect(file, fits, "data")) return NULL;
  return memcpy(TES_NEW_ARRAY(file->diag->arena, uint64_t, blob.size / 8 + 1), blob.data,
                blob.size);
}

static tes_formula_node_t read_node(tes_container_t* file, const json_t* json) {
  tes_formula_node_t node = {
      .op = find_op(json, "op"),
      .count = read_int(file, json_object_get(json, "count"), "count"),
      .rows = json_integer_value(json_object_get(json, "rows")),
      .combiner = find_op(json, "combiner"),
  };
  const char* dtype = json_string_value(json_object_get(json, "dtype"));
  tes_container_expect(file, dtype && tes_dtype_from_name(dtype, &node.dtype), "dtype");
  const json_t* arguments = tes_container_list(file, json, "arguments");
  for (size_t i = 0; i < json_array_size(arguments); i++) {
    int argument = read_index(file, json_array_get(arguments, i), "arguments");
    TES_PUSH(file->diag->arena, &node.arguments, argument);
  }
  if (node.op == TES_FORMULA_OPERAND) {
    node.operand = read_index(file, json_object_get(json, "operand"), "operand");
  }
  if (node.op == TES_FORMULA_CONSTANT) node.elements = read_elements(file, json, &node);
  if (node.op == TES_FORMULA_STRIDED) node.view = read_view(file, json);
  if (json_object_get(json, "name")) node.name = tes_container_string(file, json, "name");
  return node;
}

static tes_formula_t read_formula(tes_container_t* file, const json_t* json, tes_ports_t operands,
                                  tes_ports_t results) {
  tes_arena_t* arena = file->diag->arena;
  tes_formula_t formula = {0};
  const json_t* nodes = tes_container_list(file, json, "nodes");
  for (size_t i = 0; i < json_array_size(nodes) && !file->damage; i++) {
    tes_formula_node_t node = read_node(file, json_array_get(nodes, i));
    TES_PUSH(arena, &formula.nodes, node);
  }
  const json_t* numbers = tes_container_list(file, json, "results");
  for (size_t i = 0; i < json_array_size(numbers); i++) {
    int result = read_index(file, json_array_get(numbers, i), "results");
    TES_PUSH(arena, &formula.results, result);
  }
  tes_shape_t* shapes = TES_NEW_ARRAY(arena, tes_shape_t, operands.count);
  for (size_t i = 0; i < operands.count; i++) shapes[i] = operands.items[i].global;
  bool fits = !file->damage && formula.results.count == results.count &&
              !tes_formula_check(&formula, shapes, operands.count);
  for (size_t i = 0; i < results.count && fits; i++) {
    const tes_formula_node_t* node = &formula.nodes.items[formula.results.items[i]];
    const tes_shape_t* shape = &results.items[i].global;
    fits = node->dtype == shape->dtype && node->count == tes_shape_elements(shape);
  }
  tes_container_expect(file, fits, "formula");
  return formula;
}

void tes_read_precondition(tes_reader_t* reader) {
  tes_container_t* file = reader->file;
  const json_t* json = json_object_get(file->header, "precondition");
  if (!json || file->damage) return;
  tes_port_t truth = {.global = {.dtype = TES_BOOL}};
  tes_precondition_t* precondition = TES_NEW(file->diag->arena, tes_precondition_t);
  precondition->formula = read_formula(file, json_object_get(json, "formula"),
                                       reader->program->inputs, (tes_ports_t){&truth, 1, 1});
  precondition->text = tes_container_string(file, json, "text");
  precondition->loc = tes_read_place(file, json_object_get(json, "place"));
  reader->program->precondition = precondition;
}

void tes_read_segment_formula(tes_reader_t* reader, const json_t* json, tes_step_t* step) {
  const json_t* given = json_object_get(json, "formula");
  if (!given || !reader->program->precondition || tes_mesh_devices(&reader->program->mesh) > 1) {
    return;
  }
  // The exporter takes an array for numbers even if a kernel has made semaphores of it.
  for (size_t i = 0; i < step->segment_inputs.count; i++) {
    if (tes_dtype_info(step->segment_inputs.items[i].global.dtype)->kind == TES_KIND_SYNC) return;
  }
  tes_formula_t* formula = TES_NEW(reader->file->diag->arena, tes_formula_t);
  *formula = read_formula(reader->file, given, step->segment_inputs, step->segment_outputs);
  step->formula = formula;
}
