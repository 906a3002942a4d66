// The protocol of a ring. Stage s has two barriers: `full` ends a phase when TMA has filled it, and
// `empty` when every consumer has released it. Each side counts its way round the ring with a stage
// and a phase. They are carried through all the loops and branches around the fetches, so the ring
// never drains between tiles.
//
// Turns go round the consumers in the same way. Each has a barrier, which the one before it arrives
// at, and one more counter holds its phase.

#include "src/expand/scalar.h"
#include "src/hopper/expand/expansion.h"

// The counters of a ring. `HELD` is the stage that a late release has kept back, or -1.
enum { STAGE, PHASE, HELD, COUNTERS };

typedef struct {
  tes_hopper_expansion_t* expansion;
  bool is_producer;
  const MlirValue* barriers;
  size_t counter_count;
} role_t;

static void run_block(const role_t* role, MlirBlock block, MlirValue* counters);

static void advance(tes_builder_t* b, MlirValue* ring, int stages) {
  MlirValue next = tes_scalar_offset(b, ring[STAGE], 1);
  MlirValue wraps = tes_scalar_compare(b, TES_CMP_EQ, next, stages);
  MlirValue flipped = tes_build_binary(b, TES_OP_ARITH_XORI, ring[PHASE], tes_build_i32(b, 1));
  ring[STAGE] = tes_build_select(b, wraps, tes_build_i32(b, 0), next);
  ring[PHASE] = tes_build_select(b, wraps, flipped, ring[PHASE]);
}

static MlirValue barrier(const role_t* role, tes_builder_t* b, int64_t ring, bool is_empty,
                         MlirValue stage) {
  return tes_hopper_build_index(b, role->barriers[(2 * ring) + is_empty], stage);
}

static bool fetches_for(MlirOperation op, int64_t ring) {
  return tes_op_is(op, TES_OP_HOPPER_FETCH) && tes_hopper_int(op, "ring", 0) == ring;
}

static int64_t stage_bytes(MlirOperation fetch, int64_t ring) {
  int64_t bytes = 0;
  for (; fetches_for(fetch, ring); fetch = tes_op_next(fetch)) {
    tes_shape_t tile = tes_type_of(tes_hopper_result(fetch)).shape;
    bytes += tes_shape_bytes(&tile);
  }
  return bytes;
}

// Of a multicast tile, each block loads its share of the rows for all.
static void start_load(const role_t* role, tes_builder_t* b, MlirOperation fetch, MlirValue tile,
                       MlirValue full) {
  tes_hopper_view_t box = tes_hopper_view_of_box(b->ir, fetch);
  bool is_multicast = tes_hopper_flag(fetch, "multicast");
  if (is_multicast) {
    tes_shape_t shape = tes_type_of(tile).shape;
    int dims[TES_MAX_RANK];
    tes_hopper_match_dims(&shape, box.box, box.rank, dims);
    int64_t rows = shape.dims[0] / role->expansion->cluster;
    MlirValue rank = tes_hopper_build_cluster_rank(b, role->expansion->cluster);
    MlirValue first = tes_scalar_mul(b, rank, tes_build_i32(b, rows));
    box.box[dims[0]] = rows;
    TES_PUSH(b->ir->arena, &box.offsets[dims[0]].terms, first);
    tile = tes_hopper_build_slice(b, tile, 0, first, rows);
  }
  MlirOperation load =
      tes_hopper_build_box(b, TES_OP_HOPPER_TMA_LOAD, &box, TES_VALUES(tile, full), TES_NO_TYPES);
  tes_hopper_set_flag(b->ir, load, "multicast", is_multicast);
}

// Replaces all the fetches of one ring, and returns the op after them.
static MlirOperation run_fetches(const role_t* role, MlirOperation fetch, MlirValue* counters) {
  tes_ir_t* ir = role->expansion->ir;
  int64_t number = tes_hopper_int(fetch, "ring", 0);
  MlirValue* ring = &counters[COUNTERS * number];
  tes_builder_t b = tes_builder_before(ir, fetch);
  MlirValue full = barrier(role, &b, number, false, ring[STAGE]);
  MlirValue awaited = role->is_producer ? barrier(role, &b, number, true, ring[STAGE]) : full;
  tes_build_effect(&b, TES_OP_HOPPER_WAIT, TES_VALUES(awaited, ring[PHASE]));
  if (role->is_producer) {
    tes_hopper_build_with(&b, TES_OP_HOPPER_ARRIVE, TES_VALUES(full), "bytes",
                          stage_bytes(fetch, number));
  }
  while (fetches_for(fetch, number)) {
    b = tes_hopper_after(ir, fetch);
    MlirValue buffer = mlirBlockGetArgument(tes_op_block(role->expansion->kernel->function, 0),
                                            tes_hopper_int(fetch, "buffer", 0));
    MlirValue tile = tes_hopper_build_index(&b, buffer, ring[STAGE]);
    if (role->is_producer) start_load(role, &b, fetch, tile, full);
    tes_op_replace(fetch, TES_VALUES(tile));
    fetch = b.before;
  }
  if (role->is_producer) advance(&b, ring, role->expansion->rings.items[number].stages);
  return fetch;
}

static void run_release(const role_t* role, MlirOperation release, MlirValue* counters) {
  int64_t number = tes_hopper_int(release, "ring", 0);
  int64_t when = tes_hopper_int(release, "when", TES_HOPPER_RELEASE_NOW);
  MlirValue* ring = &counters[COUNTERS * number];
  tes_builder_t b = tes_builder_before(role->expansion->ir, release);
  tes_builder_t arriving = b;
  MlirValue stage = ring[STAGE];
  if (when != TES_HOPPER_RELEASE_NOW) {
    stage = ring[HELD];
    arriving = tes_build_when(&b, tes_scalar_compare(&b, TES_CMP_SGE, stage, 0));
    ring[HELD] = when == TES_HOPPER_RELEASE_LATE ? ring[STAGE] : tes_build_i32(&b, -1);
  }
  MlirValue empty = barrier(role, &arriving, number, true, stage);
  MlirOperation arrive =
      tes_build(&arriving, (tes_op_t){.kind = TES_OP_HOPPER_ARRIVE, .operands = TES_VALUES(empty)});
  tes_hopper_set_flag(b.ir, arrive, "multicast", role->expansion->rings.items[number].is_multicast);
  if (when != TES_HOPPER_RELEASE_DRAIN) {
    advance(&b, ring, role->expansion->rings.items[number].stages);
  }
  mlirOperationDestroy(release);
}

static void run_turn(const role_t* role, MlirOperation turn, MlirValue* counters) {
  tes_builder_t b = tes_builder_before(role->expansion->ir, turn);
  MlirValue barriers = role->barriers[2 * role->expansion->rings.count];
  MlirValue* phase = &counters[role->counter_count - 1];
  MlirValue me = tes_hopper_build_warpgroup_id(&b);
  if (tes_op_is(turn, TES_OP_HOPPER_TAKE_TURN)) {
    MlirValue own = tes_hopper_build_index(&b, barriers, me);
    tes_build_effect(&b, TES_OP_HOPPER_WAIT, TES_VALUES(own, *phase));
    *phase = tes_build_binary(&b, TES_OP_ARITH_XORI, *phase, tes_build_i32(&b, 1));
  } else {
    MlirValue after = tes_scalar_offset(&b, me, 1);
    MlirValue next = tes_scalar_rem(&b, after, tes_build_i32(&b, role->expansion->consumers));
    tes_build_effect(&b, TES_OP_HOPPER_ARRIVE,
                     TES_VALUES(tes_hopper_build_index(&b, barriers, next)));
  }
  mlirOperationDestroy(turn);
}

static tes_values_t with_counters(const role_t* role, tes_values_t values,
                                  const MlirValue* counters) {
  MlirValue* all =
      TES_NEW_ARRAY(role->expansion->ir->arena, MlirValue, values.count + role->counter_count);
  for (size_t i = 0; i < values.count; i++) all[i] = values.items[i];
  for (size_t i = 0; i < role->counter_count; i++) all[values.count + i] = counters[i];
  return (tes_values_t){all, values.count + role->counter_count};
}

static void run_region(const role_t* role, MlirOperation op, int region, const MlirValue* outer) {
  tes_ir_t* ir = role->expansion->ir;
  if (mlirBlockIsNull(tes_op_block(op, region))) {
    tes_builder_t b = tes_builder_before(ir, op);
    b = tes_builder_enter(&b, op, region, TES_NO_TYPES);
    tes_build_effect(&b, TES_OP_SCF_YIELD, TES_NO_VALUES);
  }
  MlirBlock block = tes_op_block(op, region);
  MlirValue* counters = TES_NEW_ARRAY(ir->arena, MlirValue, role->counter_count);
  for (size_t i = 0; i < role->counter_count; i++) {
    counters[i] =
        tes_op_is(op, TES_OP_SCF_IF)
            ? outer[i]
            : mlirBlockAddArgument(block, mlirValueGetType(outer[i]), mlirOperationGetLocation(op));
  }
  run_block(role, block, counters);
  MlirOperation end = tes_block_last_op(block);
  tes_values_t yielded = with_counters(role, tes_op_operands(ir, end), counters);
  mlirOperationSetOperands(end, (intptr_t)yielded.count, yielded.items);
}

// Rebuilds a for, a while or an if with the counters as further carried values and results.
static void run_control_flow(const role_t* role, MlirOperation old, MlirValue* counters) {
  tes_ir_t* ir = role->expansion->ir;
  tes_values_t operands = tes_op_operands(ir, old);
  tes_values_t results = tes_op_results(ir, old);
  tes_builder_t b = tes_builder_before(ir, old);
  MlirOperation op = tes_build(
      &b, (tes_op_t){.kind = tes_op_kind(old),
                     .operands = tes_op_is(old, TES_OP_SCF_IF)
                                     ? operands
                                     : with_counters(role, operands, counters),
                     .results = tes_values_types(ir, with_counters(role, results, counters)),
                     .regions = (int)mlirOperationGetNumRegions(old)});
  for (int r = 0; r < mlirOperationGetNumRegions(old); r++) {
    mlirRegionTakeBody(mlirOperationGetRegion(op, r), mlirOperationGetRegion(old, r));
    run_region(role, op, r, counters);
  }
  const MlirValue* all = tes_op_results(ir, op).items;
  for (size_t i = 0; i < role->counter_count; i++) counters[i] = all[results.count + i];
  tes_op_replace(old, (tes_values_t){all, results.count});
}

static void run_block(const role_t* role, MlirBlock block, MlirValue* counters) {
  MlirOperation op = mlirBlockGetFirstOperation(block);
  while (!mlirOperationIsNull(op)) {
    MlirOperation next = tes_op_next(op);
    if (tes_op_is(op, TES_OP_HOPPER_FETCH)) {
      next = run_fetches(role, op, counters);
    } else if (tes_op_is(op, TES_OP_HOPPER_RELEASE)) {
      run_release(role, op, counters);
    } else if (tes_op_is(op, TES_OP_HOPPER_TAKE_TURN) || tes_op_is(op, TES_OP_HOPPER_PASS_TURN)) {
      run_turn(role, op, counters);
    } else if (tes_op_collect(role->expansion->ir, op, TES_OP_HOPPER_FETCH).count > 0) {
      run_control_flow(role, op, counters);
    }
    op = next;
  }
}

// The producer starts in phase 1, in which a new barrier lets it pass: all stages begin empty. So
// does the first consumer, whose turn it is.
void tes_hopper_run_rings(tes_hopper_expansion_t* expansion, MlirOperation role, bool is_producer,
                          const MlirValue* barriers) {
  bool takes_turns = expansion->alternates && !is_producer;
  role_t running = {expansion, is_producer, barriers,
                    (COUNTERS * expansion->rings.count) + takes_turns};
  const int initial[] = {[STAGE] = 0, [PHASE] = is_producer, [HELD] = -1};
  tes_builder_t b = tes_builder_before(expansion->ir, role);
  MlirValue* counters = TES_NEW_ARRAY(expansion->ir->arena, MlirValue, running.counter_count);
  for (size_t i = 0; i < running.counter_count; i++) {
    counters[i] = tes_build_i32(&b, initial[i % COUNTERS]);
  }
  if (takes_turns) {
    MlirValue is_first = tes_scalar_compare(&b, TES_CMP_EQ, tes_hopper_build_warpgroup_id(&b), 0);
    counters[running.counter_count - 1] =
        tes_build_select(&b, is_first, tes_build_i32(&b, 1), tes_build_i32(&b, 0));
  }
  run_block(&running, tes_op_block(role, 0), counters);
}
