// How a core reaches the memory of another: of its own kind or not, on its device or another.
//
// The semaphore of a DMA or a signal tells which kind of core it goes to, and the op's ids tell
// which one. A remote reference is then the same view of that peer's root.

#ifndef TESSERA_MACHINE_TPU_PEERS_H_
#define TESSERA_MACHINE_TPU_PEERS_H_

#include "src/machine/tpu/tpu.h"

// `ids` are three operands: a device, a core and a subcore. One that is absent means this core's
// own. Gives NULL after a fault.
tes_core_t* tes_peer_find(tes_core_t* core, const tes_instr_t* in, const tes_operand_t* semaphore,
                          const tes_operand_t* ids);

// Vector subcore `subcore` of the same SparseCore as `core`, which is one too. NULL after a fault.
tes_core_t* tes_peer_find_subcore(tes_core_t* core, const tes_instr_t* in, int subcore);

// The view in `operand`, as `peer` has it. False after a fault: the peer has no such memory.
bool tes_peer_view(tes_core_t* core, const tes_instr_t* in, const tes_operand_t* operand,
                   tes_core_t* peer, tes_view_t* out_view);

// Whether a view that names no peer means one memory. Another kind of core's may not. False after a
// fault.
bool tes_peer_check_implied(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view);

// These three are entries of tes_chip_rules_t.
tes_core_t* tes_peer_find_holder(tes_teams_t teams, tes_core_t* core, const tes_root_t* root);
tes_memory_t* tes_peer_find_barrier(tes_core_t* core, const tes_root_t* root);
tes_status_t tes_peer_check_code(tes_decoder_t* d);

#endif  // TESSERA_MACHINE_TPU_PEERS_H_
