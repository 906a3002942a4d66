// Hands out names, and names a kernel's references; see names.h.

#include "src/pallas/names.h"

#include <ctype.h>
#include <string.h>

#include "src/ir/ops.h"

// --- Handing out names ---------------------------------------------------------------------------

// A name that is raw and the user's at once must not be taken by something that is read earlier.
static void reserve_names(tes_namer_t* namer, const json_t* signature) {
  const json_t* names = json_object_get(signature, "names");
  const json_t* spellings = json_object_get(signature, "spellings");
  if (!json_is_true(json_object_get(signature, "as_is"))) return;
  for (size_t i = 0; i < json_array_size(names); i++) {
    const char* name = json_string_value(json_array_get(names, i));
    if (!name || !json_equal(json_array_get(names, i), json_array_get(spellings, i))) continue;
    tes_namer_give(namer, NULL, tes_arena_strdup(namer->ir->arena, name));
  }
}

tes_namer_t tes_namer_create(tes_ir_t* ir, const json_t* signatures, tes_pallas_extras_t* extras) {
  tes_namer_t namer = {.ir = ir, .signatures = signatures, .extras = extras};
  for (size_t i = 0; i < json_array_size(signatures); i++) {
    reserve_names(&namer, json_array_get(signatures, i));
  }
  return namer;
}

const char* tes_namer_give(tes_namer_t* namer, const char* wanted, const char* raw) {
  tes_arena_t* arena = namer->ir->arena;
  if (!wanted) wanted = raw;
  const char* key = tes_format(arena, "%s\n%s", wanted, raw);
  char* name = tes_map_get(&namer->given, key);
  if (name) return name;
  name = tes_arena_strdup(arena, wanted);
  while (tes_map_get(&namer->raw_names, name)) {
    int64_t* count = &tes_map_insert(arena, &namer->counts, wanted, strlen(wanted))->integer;
    name = tes_format(arena, "%s#%d", wanted, (int)++*count + 1);
  }
  tes_map_put(arena, &namer->given, key, name);
  tes_map_put(arena, &namer->raw_names, name, tes_arena_strdup(arena, raw));
  if (namer->extras && !tes_streq(name, raw)) {
    TES_PUSH(arena, &namer->extras->names, (tes_pallas_name_t){name, raw});
  }
  return name;
}

const char* tes_namer_variable(const tes_namer_t* namer, const tes_loc_t* loc) {
  const char* line = tes_diag_source_line(namer->ir->diag, loc->file, loc->line);
  if (!line) return NULL;
  const char* start = line + strspn(line, " \t");
  const char* end = start;
  while (isalnum((unsigned char)*end) || *end == '_') end++;
  // Without the spaces it would be a keyword argument, and with a comma one of several.
  bool is_assigned = end > start && tes_starts_with(end, " = ") && !tes_ends_with(line, ",");
  if (!is_assigned ||
      end + strlen(" = ") != line + TES_MIN((size_t)loc->column - 1, strlen(line))) {
    return NULL;
  }
  return tes_arena_copy(namer->ir->arena, start, (size_t)(end - start));
}

// --- Allocations ---------------------------------------------------------------------------------

// A reference of the kernel that is being named.
typedef struct {
  MlirValue value;
  const char* wanted;  // or NULL
  const char* raw;
  bool is_jaxs;  // JAX allocated it for copies of its own, so it has no name of the user's
} reference_t;

typedef struct {
  tes_namer_t* namer;
  tes_map_t by_value;
  TES_VEC(reference_t*) allocations;
} references_t;

static reference_t* add_reference(references_t* references, reference_t reference) {
  tes_arena_t* arena = references->namer->ir->arena;
  reference_t* kept = tes_arena_copy(arena, &reference, sizeof reference);
  tes_map_put_by_address(arena, &references->by_value, reference.value.ptr, kept);
  return kept;
}

// Without a raw name from a signature, it has the one that the machine would give it.
static void add_allocation(references_t* references, reference_t allocation) {
  tes_ir_t* ir = references->namer->ir;
  const tes_loc_t* loc = tes_op_loc(ir, tes_value_definition(allocation.value));
  bool is_sync = tes_dtype_info(tes_type_of(allocation.value).shape.dtype)->kind == TES_KIND_SYNC;
  if (!allocation.raw) {
    allocation.raw = tes_format(ir->arena, "%s@%d", is_sync ? "semaphore" : "buffer", loc->line);
  }
  TES_PUSH(ir->arena, &references->allocations, add_reference(references, allocation));
}

static bool is_allocation(MlirOperation op) {
  return tes_op_allocates(op) && mlirOperationGetNumResults(op) == 1;
}

static void add_scope(references_t* references, MlirOperation region) {
  tes_ir_t* ir = references->namer->ir;
  if (mlirBlockIsNull(tes_op_block(region, 0))) return;
  TES_VEC(MlirValue) values = {0};
  size_t leading = 0;  // the scope's own, before any that its body makes
  bool is_in_body = false;
  TES_FOR_EACH_OP(op, tes_op_block(region, 0)) {
    is_in_body |= !is_allocation(op);
    if (is_allocation(op)) TES_PUSH(ir->arena, &values, mlirOperationGetResult(op, 0));
    if (!is_in_body) leading++;
  }
  tes_match_query_t query = {
      "sizes", {values.items, values.count}, region, "", tes_op_loc(ir, region)->line};
  tes_match_t raw = tes_match_signatures(references->namer, query);
  query.key = "spelt_sizes";
  query.references.count = leading;
  tes_match_t spelt = tes_match_signatures(references->namer, query);
  for (size_t i = 0; i < values.count; i++) {
    reference_t allocation = {.value = values.items[i],
                              .wanted = tes_match_text(ir, spelt, "spellings", (int)i),
                              .raw = tes_match_text(ir, raw, "names", (int)i)};
    // An export without spellings has only raw names, which are mostly the user's.
    allocation.is_jaxs = !allocation.wanted && (spelt.count || !allocation.raw ||
                                                tes_starts_with(allocation.raw, "allocations["));
    add_allocation(references, allocation);
  }
}

static reference_t* reference_of(const references_t* references, MlirValue view) {
  return tes_map_get_by_address(&references->by_value, tes_reference_root(view).ptr);
}

static reference_t* reference_at(const references_t* references, MlirOperation op, int segment) {
  tes_values_t values = tes_op_segment(references->namer->ir, op, segment);
  return values.count == 1 ? reference_of(references, values.items[0]) : NULL;
}

static void name_after(tes_arena_t* arena, reference_t* reference, const reference_t* other,
                       const char* suffix) {
  if (!reference || !reference->is_jaxs || !other || other->is_jaxs) return;
  reference->wanted = tes_format(arena, "%s%s", other->wanted ? other->wanted : other->raw, suffix);
  reference->is_jaxs = false;
}

// `emit_pipeline` copies between a reference and its window, and `sync_copy` has a semaphore.
static void name_after_copy(const references_t* references, MlirOperation dma) {
  enum { SOURCE, SOURCE_SEMAPHORE, TARGET, TARGET_SEMAPHORE };
  tes_arena_t* arena = references->namer->ir->arena;
  reference_t* source = reference_at(references, dma, SOURCE);
  reference_t* target = reference_at(references, dma, TARGET);
  name_after(arena, target, source, "_window");
  name_after(arena, source, target, "_window");
  bool leaves_core = target && tes_type_of(target->value).space != TES_SPACE_VMEM &&
                     tes_type_of(target->value).space != TES_SPACE_SMEM;
  name_after(arena, reference_at(references, dma, TARGET_SEMAPHORE), leaves_core ? source : target,
             leaves_core ? "_out_sem" : "_in_sem");
}

static void name_after_indirect_copy(const references_t* references, MlirOperation dma) {
  enum { SOURCE, TARGET, INDICES, SEMAPHORE };
  tes_values_t operands = tes_op_operands(references->namer->ir, dma);
  if (operands.count <= SEMAPHORE) return;
  bool is_gather = tes_type_of(operands.items[TARGET]).space == TES_SPACE_VMEM;
  name_after(references->namer->ir->arena, reference_of(references, operands.items[SEMAPHORE]),
             reference_of(references, operands.items[is_gather ? TARGET : SOURCE]),
             is_gather ? "_gather_sem" : "_scatter_sem");
}

static void name_allocations(references_t* references, MlirOperation function) {
  tes_ir_t* ir = references->namer->ir;
  tes_ops_t ops = tes_op_collect_all(ir, function);
  for (size_t i = 0; i < ops.count; i++) {
    if (tes_op_is(ops.items[i], TES_OP_TPU_REGION)) add_scope(references, ops.items[i]);
  }
  for (size_t i = 0; i < ops.count; i++) {
    if (!is_allocation(ops.items[i])) continue;
    MlirValue value = mlirOperationGetResult(ops.items[i], 0);
    if (!tes_map_get_by_address(&references->by_value, value.ptr)) {
      add_allocation(references, (reference_t){.value = value});
    }
    // One that `jax.empty_ref` makes has a place of its own, and a scope's have the scope's.
    reference_t* allocation = tes_map_get_by_address(&references->by_value, value.ptr);
    const tes_loc_t* loc = tes_op_loc(ir, ops.items[i]);
    MlirOperation parent = mlirOperationGetParentOperation(ops.items[i]);
    if (allocation->wanted || loc->line == tes_op_loc(ir, parent)->line) continue;
    allocation->wanted = tes_namer_variable(references->namer, loc);
    allocation->is_jaxs &= !allocation->wanted;
  }
  for (size_t i = 0; i < ops.count; i++) {
    if (tes_op_is(ops.items[i], TES_OP_TPU_ENQUEUE_DMA)) name_after_copy(references, ops.items[i]);
  }
  tes_ops_t indirect = tes_op_collect(ir, function, TES_OP_TPU_ENQUEUE_INDIRECT_DMA);
  for (size_t i = 0; i < indirect.count; i++) {
    name_after_indirect_copy(references, indirect.items[i]);
  }
  for (size_t i = 0; i < references->allocations.count; i++) {
    const reference_t* allocation = references->allocations.items[i];
    const char* name = tes_namer_give(references->namer, allocation->wanted, allocation->raw);
    mlirOperationSetAttributeByName(tes_value_definition(allocation->value), tes_ref("tes.name"),
                                    tes_string_attribute(ir, name));
  }
}

// --- Arguments -----------------------------------------------------------------------------------

static tes_loc_t read_place(tes_ir_t* ir, const json_t* place) {
  const char* file = json_string_value(json_object_get(place, "file"));
  json_int_t line = json_integer_value(json_object_get(place, "line"));
  if (!file || line < 1 || line > INT32_MAX) return TES_NOWHERE;
  return (tes_loc_t){.file = tes_arena_strdup(ir->arena, file), .line = (int)line};
}

// For a kernel that no line of the user's launches: its definition, or else its first op.
static tes_loc_t locate_kernel(tes_ir_t* ir, const tes_mosaic_t* mosaic, tes_match_t match) {
  tes_loc_t loc = read_place(ir, tes_match_agreed(match, "place", TES_WHOLE_FIELD));
  tes_ops_t ops = tes_op_collect_all(ir, mosaic->function);
  for (size_t i = 0; i < ops.count && loc.line == 0; i++) {
    const tes_loc_t* own = tes_ir_loc(ir, mlirOperationGetLocation(ops.items[i]));
    loc = (tes_loc_t){.file = own->file, .line = own->line};
  }
  return loc;
}

// The kernel's Python function and its file. A waiver may name those, so a signature that merely
// has the same sizes gives none.
static tes_loc_t find_function(tes_ir_t* ir, tes_match_t match, tes_match_query_t query) {
  const json_t* line = tes_match_agreed(match, "line", TES_WHOLE_FIELD);
  const json_t* code = tes_match_agreed(match, "code", TES_WHOLE_FIELD);
  const char* file = json_string_value(json_object_get(code, "file"));
  const char* function = json_string_value(json_object_get(code, "function"));
  const char* name = tes_match_text(ir, match, "function", TES_WHOLE_FIELD);
  bool is_its_own =
      (line && json_integer_value(line) == query.line) || (name && tes_streq(name, query.function));
  if (!is_its_own || !file || !function) return TES_NOWHERE;
  return (tes_loc_t){.file = tes_arena_strdup(ir->arena, file),
                     .function = tes_arena_strdup(ir->arena, function)};
}

static const char* positional_name(tes_ir_t* ir, const tes_kernel_t* kernel, int index) {
  int outputs = kernel->input_count;
  int scratch = outputs + kernel->output_count;
  return index < outputs   ? tes_format(ir->arena, "input%d", index)
         : index < scratch ? tes_format(ir->arena, "output%d", index - outputs)
                           : tes_format(ir->arena, "scratch%d", index - scratch);
}

// For each reference that a kernel closes over and writes, JAX adds a last output that aliases it.
// The signature has none of those, so this leaves out one after another until a signature fits.
static tes_match_t match_spellings(const tes_namer_t* namer, const tes_mosaic_t* mosaic,
                                   const tes_kernel_t* kernel, tes_match_query_t query,
                                   int* out_added) {
  MlirValue* kept = tes_arena_copy(namer->ir->arena, query.references.items,
                                   query.references.count * sizeof *kept);
  query.key = "spelt_sizes";
  query.references.items = kept;
  tes_match_t other = {0};  // of the same sizes, but perhaps another kernel's
  int other_added = 0;
  for (int added = 0;; added++) {
    tes_match_t match = tes_match_signatures(namer, query);
    const json_t* line = tes_match_agreed(match, "line", TES_WHOLE_FIELD);
    *out_added = added;
    if (line && json_integer_value(line) == query.line) return match;
    if (!other.count) other = match, other_added = added;
    int last = kernel->input_count + kernel->output_count - 1 - added;
    if (added == kernel->output_count || kernel->arguments[last].alias < 0) break;
    last -= mosaic->dynamic_extents;
    if (last < 0) break;
    memmove(kept + last, kept + last + 1, (--query.references.count - (size_t)last) * sizeof *kept);
  }
  *out_added = other_added;
  return other;
}

// Where the kernel's arguments were declared, which is where the copies of their windows are. Those
// are the kernel's work, so they count as in its function.
static void place_arguments(tes_ir_t* ir, const tes_mosaic_t* mosaic, tes_match_t match,
                            const char* function, tes_kernel_t* kernel) {
  const tes_loc_t* launch = kernel->loc.line > 0 ? &kernel->loc : NULL;
  if (!launch) {
    tes_loc_t definition = locate_kernel(ir, mosaic, match);
    if (definition.line > 0) kernel->loc = definition;
  }
  for (int i = 0; i < tes_kernel_argument_count(kernel); i++) {
    int operand = i - mosaic->dynamic_extents;
    tes_loc_t declared =
        read_place(ir, operand < 0 ? NULL : tes_match_agreed(match, "index_maps", operand));
    declared.caller = launch;
    kernel->arguments[i].loc = declared.file ? declared : kernel->loc;
    kernel->arguments[i].loc.function = function;
  }
}

// Whether the kernel has memory of its own under the argument's name: scratch, a window or a copy.
static bool has_own_memory(const tes_mosaic_t* mosaic, int operand, const uint8_t* writes) {
  return operand >= mosaic->operand_count ||
         !mlirOperationIsNull(tes_mosaic_index_map(mosaic, operand)) ||
         (writes[operand] & TES_WRITTEN_BY_STORE);
}

// One kernel function of a module, and the signatures that fit it.
typedef struct {
  tes_mosaic_t* mosaic;
  tes_match_query_t query;
  tes_match_t spelt;
  int added;  // outputs that the signatures lack
  tes_loc_t function;
} part_t;

typedef TES_VEC(part_t) parts_t;

// A launch of several parts is named after them all, so each goes by its function's name.
static parts_t match_parts(const tes_namer_t* namer, tes_mosaic_t* first,
                           const tes_kernel_t* kernel) {
  tes_ir_t* ir = namer->ir;
  parts_t parts = {0};
  for (tes_mosaic_t* mosaic = first; mosaic; mosaic = mosaic->next_part) {
    tes_values_t values = tes_block_arguments(ir, tes_op_block(mosaic->function, 0));
    values.items += mosaic->grid_rank;
    values.count -= (size_t)mosaic->grid_rank;
    const char* name = kernel->name;
    if (first->next_part) {
      name = tes_attribute_string(ir, tes_op_attribute(mosaic->function, "sym_name"), name);
    }
    part_t part = {.mosaic = mosaic,
                   .query = {"sizes", values, mosaic->function, name, kernel->loc.line}};
    part.spelt = match_spellings(namer, mosaic, kernel, part.query, &part.added);
    part.function = find_function(ir, part.spelt, part.query);
    TES_PUSH(ir->arena, &parts, part);
  }
  return parts;
}

// A part may leave unnamed what only another uses, as `_` or among `*refs`.
static const char* find_spelling(tes_ir_t* ir, parts_t parts, int index) {
  for (size_t i = 0; i < parts.count; i++) {
    const char* text = tes_match_text(ir, parts.items[i].spelt, "spellings", index);
    if (text && text[0] != '_' && !strchr(text, '[')) return text;
  }
  return tes_match_text(ir, parts.items[0].spelt, "spellings", index);
}

static void name_body(tes_namer_t* namer, const part_t* part, const tes_operand_name_t* names) {
  references_t references = {.namer = namer};
  for (size_t i = 0; i < part->query.references.count; i++) {
    const tes_operand_name_t* name = &names[(size_t)part->mosaic->dynamic_extents + i];
    add_reference(&references,
                  (reference_t){part->query.references.items[i], name->wanted, name->raw, false});
  }
  name_allocations(&references, part->mosaic->function);
  tes_namer_name_indices(namer, part->spelt, part->mosaic);
  if (part->function.file) tes_mosaic_continue_stacks(namer->ir, part->mosaic, part->function);
}

const tes_operand_name_t* tes_namer_name_kernel(tes_namer_t* namer, tes_mosaic_t* mosaic,
                                                tes_kernel_t* kernel) {
  tes_ir_t* ir = namer->ir;
  parts_t parts = match_parts(namer, mosaic, kernel);
  const part_t* first = &parts.items[0];
  tes_match_t raw = tes_match_signatures(namer, first->query);
  int added = first->added;
  place_arguments(ir, mosaic, raw.count ? raw : first->spelt, first->function.function, kernel);

  int count = tes_kernel_argument_count(kernel);
  int first_scratch = kernel->input_count + kernel->output_count;
  const uint8_t* writes = tes_mosaic_writes(ir, mosaic);
  tes_operand_name_t* names = TES_NEW_ARRAY(ir->arena, tes_operand_name_t, count);
  for (int i = 0; i < count; i++) {
    int operand = i - mosaic->dynamic_extents;
    tes_operand_name_t* name = &names[i];
    if (operand < 0) {
      kernel->arguments[i].name = name->raw = "grid";
      continue;
    }
    bool is_added = i >= first_scratch - added && i < first_scratch;
    int spelling = operand - (i < first_scratch ? 0 : added);
    name->wanted =
        is_added ? names[kernel->arguments[i].alias].wanted : find_spelling(ir, parts, spelling);
    name->raw = tes_match_text(ir, raw, "names", operand);
    name->is_positional = !name->wanted && !name->raw;
    if (!name->raw) name->raw = positional_name(ir, kernel, i);
    kernel->arguments[i].name = has_own_memory(mosaic, operand, writes)
                                    ? tes_namer_give(namer, name->wanted, name->raw)
                                : name->wanted ? name->wanted
                                               : name->raw;
  }
  for (size_t i = 0; i < parts.count; i++) name_body(namer, &parts.items[i], names);
  return names;
}

void tes_mosaic_name(tes_ir_t* ir, tes_mosaic_t* mosaic, const json_t* signatures,
                     tes_kernel_t* kernel) {
  tes_namer_t namer = tes_namer_create(ir, signatures, NULL);
  tes_namer_name_kernel(&namer, mosaic, kernel);
}
