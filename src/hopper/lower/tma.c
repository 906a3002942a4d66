// TMA copies. One thread issues a copy, as one instruction for each piece of the tile.

#include "src/hopper/layout/tma.h"

#include <inttypes.h>

#include "mlir-c/Dialect/LLVM.h"
#include "src/hopper/lower/lowering.h"

// The address of a tensor map, which becomes a parameter of the entry when it is first needed.
static MlirValue tensor_map(tes_codegen_t* gen, const tes_hopper_copy_t* copy) {
  tes_hopper_map_t map = {.argument = copy->global.argument,
                          .swizzle = gen->shared.buffers[copy->shared.argument].swizzle};
  for (int d = 0; d < copy->global.buffer.shape.rank; d++) map.box[d] = 1;
  for (int d = 0; d < copy->shared.buffer.shape.rank; d++) {
    if (copy->global_dims[d] >= 0) map.box[copy->global_dims[d]] = copy->piece[d];
  }
  for (size_t i = 0; i < gen->launch->maps.count; i++) {
    if (memcmp(&gen->launch->maps.items[i], &map, sizeof map) == 0) {
      return gen->map_addresses.items[i];
    }
  }
  tes_builder_t* entry = &gen->ll.entry;
  MlirValue pointer =
      mlirBlockAddArgument(entry->block, mlirLLVMPointerTypeGet(gen->ir->context, 0), entry->loc);
  MlirValue address =
      tes_build_value(entry, TES_OP_LLVM_PTRTOINT, gen->ll.i64, TES_VALUES(pointer));
  TES_PUSH(gen->ir->arena, &gen->launch->maps, map);
  TES_PUSH(gen->ir->arena, &gen->map_addresses, address);
  return address;
}

// TMA would otherwise miss its cache of descriptors in the first copy through each.
void tes_codegen_prefetch_maps(tes_codegen_t* gen) {
  tes_llvm_t* ll = &gen->ll;
  if (gen->map_addresses.count == 0) return;
  MlirValue thread = tes_llvm_compute(ll, "mov.u32 $0, %tid.x;", ll->i32, TES_NO_VALUES);
  MlirValue is_first = tes_llvm_compare_to(ll, TES_CMP_EQ, thread, 0);
  for (size_t i = 0; i < gen->map_addresses.count; i++) {
    tes_llvm_effect(ll, is_first, "prefetch.tensormap [$0];",
                    TES_VALUES(gen->map_addresses.items[i]));
  }
}

// Operands: the shared address, the map, the coordinates, the barrier and the blocks' mask.
static const char* instruction(tes_codegen_t* gen, int rank, bool is_load, bool is_multicast) {
  tes_text_t text = {.arena = gen->ir->arena};
  const char* coordinates = tes_llvm_operand_list(&gen->ll, 2, rank);
  tes_text_printf(&text, "cp.async.bulk.tensor.%dd.", rank);
  if (!is_load) {
    tes_text_printf(&text, "global.shared::cta.bulk_group [$1, %s], [$0];", coordinates);
    return text.data;
  }
  tes_text_printf(&text,
                  "shared::cluster.global.mbarrier::complete_tx::bytes%s [$0], [$1, %s], [$%d]",
                  is_multicast ? ".multicast::cluster" : "", coordinates, 2 + rank);
  if (is_multicast) tes_text_printf(&text, ", $%d", 3 + rank);
  tes_text_puts(&text, ";");
  return text.data;
}

// `barrier` is null for a store. Coordinates go innermost first.
static void issue(tes_codegen_t* gen, const tes_hopper_copy_t* copy,
                  const tes_codegen_index_t* global, const tes_codegen_index_t* shared,
                  MlirValue barrier) {
  int rank = copy->global.buffer.shape.rank;
  bool is_load = !mlirValueIsNull(barrier);
  bool is_multicast = is_load && copy->is_multicast && gen->block.cluster > 1;
  MlirValue operands[4 + TES_MAX_RANK];
  operands[0] =
      tes_codegen_index_value(gen, tes_codegen_shared_address(gen, &copy->shared, shared));
  operands[1] = tensor_map(gen, copy);
  for (int d = 0; d < rank; d++) {
    operands[2 + d] = tes_codegen_index_value(gen, global[rank - 1 - d]);
  }
  operands[2 + rank] = barrier;
  operands[3 + rank] = tes_llvm_int(&gen->ll, gen->ll.i16, (1 << gen->block.cluster) - 1);
  tes_llvm_effect(&gen->ll, tes_codegen_leader(gen), instruction(gen, rank, is_load, is_multicast),
                  (tes_values_t){operands, (size_t)rank + 2 + is_load + is_multicast});
}

// Steps both corners to the next piece, last dimension fastest. False after the last piece.
static bool next_piece(const tes_hopper_copy_t* copy, tes_codegen_index_t* global,
                       tes_codegen_index_t* shared) {
  for (int d = copy->shared.buffer.shape.rank - 1; d >= 0; d--) {
    if (copy->global_dims[d] < 0) continue;
    int64_t done = shared[d].constant - copy->shared.offsets[d].constant;
    bool more = done + copy->piece[d] < copy->shared.box[d];
    int64_t step = more ? copy->piece[d] : -done;
    shared[d].constant += step;
    global[copy->global_dims[d]].constant += step;
    if (more) return true;
  }
  return false;
}

tes_status_t tes_codegen_tma(tes_codegen_t* gen, MlirOperation op) {
  tes_hopper_copy_t copy;
  TES_TRY(tes_hopper_tma_plan(gen->ir, &gen->shared, op, &copy));
  MlirValue barrier = TES_LLVM_NONE;
  bool is_load = tes_op_is(op, TES_OP_HOPPER_TMA_LOAD);
  if (is_load) TES_TRY(tes_codegen_barrier_address(gen, op, 2, &barrier));
  tes_codegen_index_t global[TES_MAX_RANK];
  tes_codegen_index_t shared[TES_MAX_RANK];
  tes_codegen_view_origin(gen, &copy.global, global);
  tes_codegen_view_origin(gen, &copy.shared, shared);
  tes_codegen_converge(gen);
  // The copy signals other blocks, but releases only its own data.
  if (copy.is_multicast && gen->block.has_cluster_scope) {
    tes_llvm_effect(&gen->ll, tes_codegen_leader(gen), "fence.acq_rel.cluster;", TES_NO_VALUES);
  }
  do {
    issue(gen, &copy, global, shared, barrier);
  } while (next_piece(&copy, global, shared));
  if (!is_load) {
    tes_llvm_effect(&gen->ll, tes_codegen_leader(gen), "cp.async.bulk.commit_group;",
                    TES_NO_VALUES);
  }
  return TES_OK;
}

// Only the thread that issued the stores can wait for them, so the others then wait for it.
tes_status_t tes_codegen_tma_store_wait(tes_codegen_t* gen, MlirOperation op) {
  const char* text =
      tes_format(gen->ir->arena, "cp.async.bulk.wait_group%s %" PRId64 ";",
                 tes_hopper_flag(op, "read_only") ? ".read" : "", tes_hopper_int(op, "pending", 0));
  tes_llvm_effect(&gen->ll, tes_codegen_leader(gen), text, TES_NO_VALUES);
  gen->converged = false;
  tes_codegen_converge(gen);
  return TES_OK;
}
