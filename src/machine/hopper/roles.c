// The ops by which a warpgroup learns where it is, and picks its part of the kernel.

#include "src/machine/core/decode.h"
#include "src/machine/hopper/hopper.h"

static tes_progress_t run_block_id(tes_core_t* core, const tes_instr_t* in) {
  tes_words(core, &in->out)->i = (int32_t)tes_warpgroup(core)->block[in->immediate];
  return TES_PROGRESS_GO;
}

static tes_status_t decode_block_id(tes_decoder_t* d, tes_instr_t* in) {
  in->immediate = tes_decode_int(d, "axis", 0);
  return in->immediate >= 0 && in->immediate < 3 ? TES_OK
                                                 : tes_decode_refuse(d, "its axis must be 0 to 2");
}

static tes_progress_t run_block_count(tes_core_t* core, const tes_instr_t* in) {
  tes_words(core, &in->out)->i = (int32_t)tes_cluster(core->team->code)->grid[0];
  return TES_PROGRESS_GO;
}

static tes_status_t decode_role(tes_decoder_t* d) {
  int warpgroups = tes_cluster(d->code)->warpgroups;
  int64_t first = tes_decode_int(d, "first", -1);
  int64_t count = tes_decode_int(d, "count", 1);
  if (first < 0 || count < 0 || count > warpgroups - first ||
      mlirOperationGetNumRegions(d->op) != 1) {
    return tes_decode_refuse(d, "it must give one region to some of the block's %d warpgroups",
                             warpgroups);
  }
  return tes_decode_on_cores(d, ((1 << count) - 1) << first);
}

TES_HOPPER_OPCODE(HOPPER_ROLE, .translate = decode_role);
TES_HOPPER_OPCODE(HOPPER_BLOCK_ID, .run = run_block_id, .decode = decode_block_id);
TES_HOPPER_OPCODE(HOPPER_BLOCK_COUNT, .run = run_block_count);
TES_HOPPER_OPCODE(HOPPER_WARPGROUP_ID, .run = tes_run_core_index);
