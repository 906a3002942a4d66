// Barriers: the block's, each warpgroup's own, and the kernel's mbarriers.

#include <inttypes.h>

#include "src/hopper/lower/lowering.h"

enum { WARPS = TES_HOPPER_WARPGROUP / TES_HOPPER_WARP };

// Hardware barrier 0 is the block's, and 1 + w is warpgroup w's.
void tes_codegen_converge(tes_codegen_t* gen) {
  if (gen->alone || gen->converged) return;
  gen->converged = true;
  if (gen->block.warpgroups == 1) {
    tes_llvm_effect(&gen->ll, TES_LLVM_NONE, "bar.sync 0;", TES_NO_VALUES);
    return;
  }
  MlirValue barrier = tes_llvm_binary_by(&gen->ll, TES_OP_LLVM_ADD, gen->warpgroup, 1);
  tes_llvm_effect(&gen->ll, TES_LLVM_NONE, "bar.sync $0, 128;", TES_VALUES(barrier));
}

tes_status_t tes_codegen_sync(tes_codegen_t* gen, MlirOperation op) {
  (void)op;
  tes_llvm_effect(&gen->ll, TES_LLVM_NONE, "bar.sync 0;", TES_NO_VALUES);
  gen->converged = true;
  return TES_OK;
}

MlirValue tes_codegen_leader(tes_codegen_t* gen) {
  return gen->alone ? TES_LLVM_NONE : tes_llvm_compare_to(&gen->ll, TES_CMP_EQ, gen->thread, 0);
}

MlirValue tes_codegen_shuffle(tes_codegen_t* gen, const char* mode, MlirValue word,
                              MlirValue thread) {
  tes_llvm_asm_t shuffle = {
      .text = tes_format(gen->ir->arena, "shfl.sync.%s.b32 $0, $1, $2, 31, -1;", mode),
      .results = TES_TYPES(mlirValueGetType(word)),
      .operands = TES_VALUES(word, thread)};
  return tes_llvm_asm(&gen->ll, shuffle)[0];
}

tes_status_t tes_codegen_barrier_address(tes_codegen_t* gen, MlirOperation op, int operand,
                                         MlirValue* out_address) {
  tes_hopper_view_t view;
  TES_TRY(tes_hopper_view_resolve(gen->ir, op, tes_hopper_operand(op, operand), &view));
  tes_codegen_index_t index[TES_MAX_RANK];
  tes_codegen_view_origin(gen, &view, index);
  *out_address = tes_codegen_index_value(gen, tes_codegen_shared_address(gen, &view, index));
  return TES_OK;
}

static const tes_codegen_usage_t* barrier_usage(const tes_codegen_t* gen, MlirOperation op) {
  return &gen->usages[mlirBlockArgumentGetArgNumber(tes_reference_root(tes_hopper_operand(op, 0)))];
}

// Where it can, each warp arrives for itself, which saves the warps a meeting.
tes_status_t tes_codegen_arrive(tes_codegen_t* gen, MlirOperation op) {
  tes_llvm_t* ll = &gen->ll;
  MlirValue address;
  TES_TRY(tes_codegen_barrier_address(gen, op, 0, &address));
  MlirValue guard;
  if (barrier_usage(gen, op)->arrives_as_one) {
    tes_codegen_converge(gen);
    guard = tes_codegen_leader(gen);
  } else {
    tes_llvm_effect(ll, TES_LLVM_NONE, "bar.warp.sync -1;", TES_NO_VALUES);
    MlirValue thread = tes_llvm_binary_by(ll, TES_OP_LLVM_AND, gen->thread, TES_HOPPER_WARP - 1);
    guard = tes_llvm_compare_to(ll, TES_CMP_EQ, thread, 0);
  }
  int64_t bytes = tes_hopper_int(op, "bytes", 0);
  bool is_remote = gen->block.cluster > 1 && tes_hopper_flag(op, "multicast");
  const char* scope = is_remote && gen->block.has_cluster_scope ? ".release.cluster" : "";
  const char* text = tes_format(gen->ir->arena, "mbarrier.arrive%s%s.shared::%s.b64 _, [$0]%s;",
                                bytes ? ".expect_tx" : "", scope, is_remote ? "cluster" : "cta",
                                bytes ? tes_format(gen->ir->arena, ", %" PRId64, bytes) : "");
  if (!is_remote) tes_llvm_effect(ll, guard, text, TES_VALUES(address));
  for (int block = 0; is_remote && block < gen->block.cluster; block++) {
    MlirValue rank = tes_llvm_i32(ll, block);
    MlirValue remote = tes_llvm_compute(ll, "mapa.shared::cluster.u32 $0, $1, $2;", ll->i32,
                                        TES_VALUES(address, rank));
    tes_llvm_effect(ll, guard, text, TES_VALUES(remote));
  }
  return TES_OK;
}

tes_status_t tes_codegen_wait(tes_codegen_t* gen, MlirOperation op) {
  MlirValue address;
  TES_TRY(tes_codegen_barrier_address(gen, op, 0, &address));
  MlirValue parity = tes_codegen_scalar(gen, tes_hopper_operand(op, 1));
  parity = tes_llvm_binary_by(&gen->ll, TES_OP_LLVM_AND, parity, 1);
  bool is_wide = gen->block.has_cluster_scope && barrier_usage(gen, op)->is_multicast;
  const char* text = tes_format(gen->ir->arena,
                                "{\n\t.reg .pred done;\nretry:\n"
                                "\tmbarrier.try_wait.parity%s.shared::cta.b64 done, [$0], $1;\n"
                                "\t@!done bra retry;\n\t}",
                                is_wide ? ".acquire.cluster" : "");
  tes_llvm_effect(&gen->ll, TES_LLVM_NONE, text, TES_VALUES(address, parity));
  gen->converged = false;
  return TES_OK;
}

static void sync_cluster(tes_codegen_t* gen) {
  tes_llvm_effect(&gen->ll, TES_LLVM_NONE, "barrier.cluster.arrive;\n\tbarrier.cluster.wait;",
                  TES_NO_VALUES);
}

// A block's shared memory must outlast what the others in its cluster send to it.
void tes_codegen_exit(tes_codegen_t* gen) {
  if (gen->block.cluster > 1) sync_cluster(gen);
  tes_build_effect(&gen->ll.b, TES_OP_LLVM_RETURN, TES_NO_VALUES);
}

void tes_codegen_initialize_barriers(tes_codegen_t* gen) {
  tes_llvm_t* ll = &gen->ll;
  const tes_kernel_t* kernel = gen->launch->kernel;
  MlirValue first = tes_llvm_binary(ll, TES_OP_LLVM_OR, gen->thread, gen->warpgroup);
  first = tes_llvm_compare_to(ll, TES_CMP_EQ, first, 0);
  bool any = false;
  for (int i = 0; i < tes_kernel_argument_count(kernel); i++) {
    if (kernel->arguments[i].shape.dtype != TES_BARRIER) continue;
    any = true;
    int64_t arrivals = tes_hopper_argument_int(kernel->function, i, "hopper.arrivals", 1);
    if (!gen->usages[i].arrives_as_one) arrivals *= WARPS;
    const tes_hopper_buffer_t* buffer = &gen->shared.buffers[i];
    for (int64_t at = 0; at < buffer->bytes; at += TES_HOPPER_BARRIER_BYTES) {
      const char* text =
          tes_format(gen->ir->arena, "mbarrier.init.shared::cta.b64 [$0+%" PRId64 "], %" PRId64 ";",
                     buffer->offset + at, arrivals);
      tes_llvm_effect(ll, first, text, TES_VALUES(gen->shared_base));
    }
  }
  if (!any) return;
  tes_llvm_effect(ll, TES_LLVM_NONE, "fence.proxy.async.shared::cta;", TES_NO_VALUES);
  if (gen->block.cluster == 1) {
    tes_llvm_effect(ll, TES_LLVM_NONE, "bar.sync 0;", TES_NO_VALUES);
  } else {
    tes_llvm_effect(ll, TES_LLVM_NONE, "fence.mbarrier_init.release.cluster;", TES_NO_VALUES);
    sync_cluster(gen);
  }
}
