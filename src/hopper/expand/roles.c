// Specialises the warpgroups. The consumers keep the kernel's body. The producer, the last
// warpgroup, gets a copy of it with only the fetches and what steers them, and gives its registers
// to the others.

#include "src/hopper/expand/expansion.h"
#include "src/hopper/layout/block.h"

// A producer that fetches for two steps at once has more to remember.
enum { OVERLAPPING_PRODUCER_REGISTERS = 40 };

static void replace_by_zero(tes_builder_t* b, MlirValue value) {
  if (!tes_value_is_used(value)) return;
  MlirType type = mlirValueGetType(value);
  bool is_float = tes_dtype_is_float(tes_type_of(value).shape.dtype);
  mlirValueReplaceAllUsesOfWith(value,
                                is_float ? tes_build_float(b, type, 0) : tes_build_int(b, type, 0));
}

static void replace_vectors(tes_builder_t* b, tes_values_t values) {
  for (size_t i = 0; i < values.count; i++) {
    if (tes_hopper_is_vector(values.items[i])) replace_by_zero(b, values.items[i]);
  }
}

// Loops go on carrying zeros in place of tiles, until the simplifier drops them.
static void keep_only_steering(tes_hopper_expansion_t* expansion, MlirOperation role) {
  tes_map_t needed = {0};
  tes_ops_t fetches = tes_op_collect(expansion->ir, role, TES_OP_HOPPER_FETCH);
  for (size_t i = 0; i < fetches.count; i++) {
    tes_hopper_find_steering(expansion, fetches.items[i], &needed);
  }
  tes_ops_t ops = tes_op_collect_all(expansion->ir, role);
  tes_builder_t b = tes_builder_before(expansion->ir, role);
  for (size_t i = ops.count; i-- > 0;) {
    MlirOperation op = ops.items[i];
    tes_values_t results = tes_op_results(expansion->ir, op);
    if (tes_map_get_by_address(&needed, op.ptr)) {
      replace_vectors(&b, results);
      for (int r = 0; r < mlirOperationGetNumRegions(op); r++) {
        MlirBlock block = tes_op_block(op, r);
        if (!mlirBlockIsNull(block)) replace_vectors(&b, tes_block_arguments(expansion->ir, block));
      }
    } else if (!mlirOperationIsNull(tes_op_next(op))) {
      for (size_t r = 0; r < results.count; r++) replace_by_zero(&b, results.items[r]);
      mlirOperationDestroy(op);
    }
  }
}

static MlirOperation build_role(tes_builder_t* b, int first, int count, tes_builder_t* out_body) {
  MlirOperation role = tes_build(b, (tes_op_t){.kind = TES_OP_HOPPER_ROLE, .regions = 1});
  tes_hopper_set_int(b->ir, role, "first", first);
  tes_hopper_set_int(b->ir, role, "count", count);
  *out_body = tes_builder_enter(b, role, 0, TES_NO_TYPES);
  out_body->before = tes_build(out_body, (tes_op_t){.kind = TES_OP_TES_YIELD});
  return role;
}

static int block_registers(int consumers) {
  return (consumers + 1) * tes_hopper_starting_registers(consumers + 1);
}

int tes_hopper_consumer_registers(int consumers, bool overlaps) {
  if (consumers == 1) return tes_hopper_starting_registers(2);
  int producer = overlaps ? OVERLAPPING_PRODUCER_REGISTERS : TES_HOPPER_FEWEST_REGISTERS;
  return (block_registers(consumers) - producer) / consumers / 8 * 8;
}

// A single consumer already has all the registers that a thread can address.
static void share_registers(tes_hopper_expansion_t* expansion, MlirOperation producer,
                            MlirOperation consumers) {
  if (expansion->consumers == 1) return;
  int all = block_registers(expansion->consumers);
  int each = tes_hopper_consumer_registers(expansion->consumers, expansion->overlaps);
  tes_hopper_set_int(expansion->ir, consumers, "registers", each);
  tes_hopper_set_int(expansion->ir, producer, "registers", all - (each * expansion->consumers));
}

static const MlirValue* add_barriers(tes_hopper_expansion_t* expansion) {
  tes_ir_t* ir = expansion->ir;
  MlirValue* barriers = TES_NEW_ARRAY(ir->arena, MlirValue, (2 * expansion->rings.count) + 1);
  tes_ops_t fetches = tes_op_collect(ir, expansion->kernel->function, TES_OP_HOPPER_FETCH);
  for (size_t i = 0; i < fetches.count; i++) {
    int64_t number = tes_hopper_int(fetches.items[i], "ring", 0);
    if (!mlirValueIsNull(barriers[2 * number])) continue;
    const tes_hopper_ring_t* ring = &expansion->rings.items[number];
    int releases = expansion->consumers * (ring->is_multicast ? expansion->cluster : 1);
    tes_shape_t shape = {TES_BARRIER, 1, {ring->stages}};
    barriers[2 * number] = tes_hopper_add_scratch(expansion, fetches.items[i],
                                                  tes_format(ir->arena, "%s.full", ring->name),
                                                  shape, (tes_attribute_t){0});
    barriers[(2 * number) + 1] = tes_hopper_add_scratch(
        expansion, fetches.items[i], tes_format(ir->arena, "%s.empty", ring->name), shape,
        (tes_attribute_t){"hopper.arrivals", tes_i32_attribute(ir, releases)});
  }
  if (expansion->alternates) {
    tes_ops_t turns = tes_op_collect(ir, expansion->kernel->function, TES_OP_HOPPER_TAKE_TURN);
    barriers[2 * expansion->rings.count] = tes_hopper_add_scratch(
        expansion, turns.items[0], "consumers.turn",
        (tes_shape_t){TES_BARRIER, 1, {expansion->consumers}}, (tes_attribute_t){0});
  }
  return barriers;
}

tes_status_t tes_hopper_make_roles(tes_job_t* job) {
  tes_hopper_expansion_t* expansion = job->state;
  tes_ir_t* ir = expansion->ir;
  MlirOperation function = expansion->kernel->function;
  if (expansion->is_explicit) return TES_OK;
  tes_hopper_set_int(ir, function, "hopper.warpgroups",
                     expansion->consumers + (expansion->rings.count > 0));
  if (expansion->rings.count == 0) return TES_OK;
  const MlirValue* barriers = add_barriers(expansion);

  tes_builder_t b = tes_hopper_at_start(expansion);
  MlirOperation first = b.before;
  tes_builder_t producing;
  tes_builder_t consuming;
  MlirOperation producer = build_role(&b, expansion->consumers, 1, &producing);
  MlirOperation consumers = build_role(&b, 0, expansion->consumers, &consuming);
  share_registers(expansion, producer, consumers);
  tes_map_t copies = {0};
  for (MlirOperation op = first; !tes_op_is(op, TES_OP_FUNC_RETURN); op = tes_op_next(consumers)) {
    tes_op_copy(&producing, op, &copies);
    mlirOperationMoveBefore(op, consuming.before);
  }
  keep_only_steering(expansion, producer);
  tes_hopper_run_rings(expansion, producer, true, barriers);
  tes_hopper_run_rings(expansion, consumers, false, barriers);
  return TES_OK;
}
