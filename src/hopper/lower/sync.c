// Barriers: the block's, each warpgroup's own, and the kernel's mbarriers.

#include <inttypes.h>

#include "src/hopper/lower/lowering.h"

enum { WARPS = TES_HOPPER_WARPGROUP / TES_HOPPER_WARP };

// Hardware barrier 0 is the block's, and 1 + w is warpgroup w's.
void tes_codegen_converge(tes_codegen_t* p) {
  if (p->alone || p->converged) return;
  p->converged = true;
  if (p->block.warpgroups == 1) {
    tes_llvm_effect(&p->ll, TES_LLVM_NONE, "bar.sync 0;", TES_NO_VALUES);
    return;
  }
  MlirValue barrier = tes_llvm_binary_by(&p->ll, TES_OP_LLVM_ADD, p->warpgroup, 1);
  tes_llvm_effect(&p->ll, TES_LLVM_NONE, "bar.sync $0, 128;", TES_VALUES(barrier));
}

tes_status_t tes_codegen_lower_sync(tes_codegen_t* p, MlirOperation op) {
  (void)op;
  tes_llvm_effect(&p->ll, TES_LLVM_NONE, "bar.sync 0;", TES_NO_VALUES);
  p->converged = true;
  return TES_OK;
}

MlirValue tes_codegen_leader(tes_codegen_t* p) {
  return p->alone ? TES_LLVM_NONE : tes_llvm_compare_to(&p->ll, TES_CMP_EQ, p->thread, 0);
}

MlirValue tes_codegen_shuffle(tes_codegen_t* p, const char* mode, MlirValue word, MlirValue lane) {
  tes_llvm_asm_t shuffle = {
      .text = tes_format(p->ir->arena, "shfl.sync.%s.b32 $0, $1, $2, 31, -1;", mode),
      .results = TES_TYPES(mlirValueGetType(word)),
      .operands = TES_VALUES(word, lane)};
  return tes_llvm_asm(&p->ll, shuffle)[0];
}

tes_status_t tes_codegen_barrier(tes_codegen_t* p, MlirOperation op, int operand,
                                 MlirValue* out_address) {
  tes_hopper_view_t view;
  TES_TRY(tes_hopper_view_resolve(p->ir, op, tes_hopper_operand(op, operand), &view));
  tes_codegen_index_t index[TES_MAX_RANK];
  tes_codegen_view_origin(p, &view, index);
  *out_address = tes_codegen_value(p, tes_codegen_shared_address(p, &view, index));
  return TES_OK;
}

static const tes_codegen_usage_t* barrier_usage(const tes_codegen_t* p, MlirOperation op) {
  return &p->usages[mlirBlockArgumentGetArgNumber(tes_reference_root(tes_hopper_operand(op, 0)))];
}

// Where it can, each warp arrives for itself, which saves the warps a meeting.
tes_status_t tes_codegen_lower_arrive(tes_codegen_t* p, MlirOperation op) {
  tes_llvm_t* ll = &p->ll;
  MlirValue address;
  TES_TRY(tes_codegen_barrier(p, op, 0, &address));
  MlirValue guard;
  if (barrier_usage(p, op)->arrives_as_one) {
    tes_codegen_converge(p);
    guard = tes_codegen_leader(p);
  } else {
    tes_llvm_effect(ll, TES_LLVM_NONE, "bar.warp.sync -1;", TES_NO_VALUES);
    MlirValue lane = tes_llvm_binary_by(ll, TES_OP_LLVM_AND, p->thread, TES_HOPPER_WARP - 1);
    guard = tes_llvm_compare_to(ll, TES_CMP_EQ, lane, 0);
  }
  int64_t bytes = tes_hopper_int(op, "bytes", 0);
  bool is_remote = p->block.cluster > 1 && tes_hopper_flag(op, "multicast");
  const char* scope = is_remote && p->block.has_cluster_scope ? ".release.cluster" : "";
  const char* text = tes_format(p->ir->arena, "mbarrier.arrive%s%s.shared::%s.b64 _, [$0]%s;",
                                bytes ? ".expect_tx" : "", scope, is_remote ? "cluster" : "cta",
                                bytes ? tes_format(p->ir->arena, ", %" PRId64, bytes) : "");
  if (!is_remote) tes_llvm_effect(ll, guard, text, TES_VALUES(address));
  for (int block = 0; is_remote && block < p->block.cluster; block++) {
    MlirValue rank = tes_llvm_i32(ll, block);
    MlirValue remote = tes_llvm_compute(ll, "mapa.shared::cluster.u32 $0, $1, $2;", ll->i32,
                                        TES_VALUES(address, rank));
    tes_llvm_effect(ll, guard, text, TES_VALUES(remote));
  }
  return TES_OK;
}

tes_status_t tes_codegen_lower_wait(tes_codegen_t* p, MlirOperation op) {
  MlirValue address;
  TES_TRY(tes_codegen_barrier(p, op, 0, &address));
  MlirValue parity = tes_codegen_scalar(p, tes_hopper_operand(op, 1));
  parity = tes_llvm_binary_by(&p->ll, TES_OP_LLVM_AND, parity, 1);
  bool is_wide = p->block.has_cluster_scope && barrier_usage(p, op)->is_multicast;
  const char* text = tes_format(p->ir->arena,
                                "{\n\t.reg .pred done;\nretry:\n"
                                "\tmbarrier.try_wait.parity%s.shared::cta.b64 done, [$0], $1;\n"
                                "\t@!done bra retry;\n\t}",
                                is_wide ? ".acquire.cluster" : "");
  tes_llvm_effect(&p->ll, TES_LLVM_NONE, text, TES_VALUES(address, parity));
  p->converged = false;
  return TES_OK;
}

static void sync_cluster(tes_codegen_t* p) {
  tes_llvm_effect(&p->ll, TES_LLVM_NONE, "barrier.cluster.arrive;\n\tbarrier.cluster.wait;",
                  TES_NO_VALUES);
}

// A block's shared memory must outlast what the others in its cluster send to it.
void tes_codegen_exit(tes_codegen_t* p) {
  if (p->block.cluster > 1) sync_cluster(p);
  tes_build_effect(&p->ll.b, TES_OP_LLVM_RETURN, TES_NO_VALUES);
}

void tes_codegen_initialize_barriers(tes_codegen_t* p) {
  tes_llvm_t* ll = &p->ll;
  const tes_kernel_t* kernel = p->launch->kernel;
  MlirValue first = tes_llvm_binary(ll, TES_OP_LLVM_OR, p->thread, p->warpgroup);
  first = tes_llvm_compare_to(ll, TES_CMP_EQ, first, 0);
  bool any = false;
  for (int i = 0; i < tes_kernel_argument_count(kernel); i++) {
    if (kernel->arguments[i].shape.dtype != TES_BARRIER) continue;
    any = true;
    int64_t arrivals = tes_hopper_argument_int(kernel->function, i, "hopper.arrivals", 1);
    if (!p->usages[i].arrives_as_one) arrivals *= WARPS;
    const tes_hopper_buffer_t* buffer = &p->shared.buffers[i];
    for (int64_t at = 0; at < buffer->bytes; at += TES_HOPPER_BARRIER_BYTES) {
      const char* text =
          tes_format(p->ir->arena, "mbarrier.init.shared::cta.b64 [$0+%" PRId64 "], %" PRId64 ";",
                     buffer->offset + at, arrivals);
      tes_llvm_effect(ll, first, text, TES_VALUES(p->shared_base));
    }
  }
  if (!any) return;
  tes_llvm_effect(ll, TES_LLVM_NONE, "fence.proxy.async.shared::cta;", TES_NO_VALUES);
  if (p->block.cluster == 1) {
    tes_llvm_effect(ll, TES_LLVM_NONE, "bar.sync 0;", TES_NO_VALUES);
  } else {
    tes_llvm_effect(ll, TES_LLVM_NONE, "fence.mbarrier_init.release.cluster;", TES_NO_VALUES);
    sync_cluster(p);
  }
}
