// The ops with which a kernel adapts to where the TPU compiler has put an array that may be in any
// memory space.

#include "src/machine/core/decode.h"
#include "src/machine/core/poison.h"
#include "src/machine/tpu/tpu.h"

static tes_space_t space_of(const tes_code_t* code, int root) {
  tes_space_t space = code->roots.items[root].space;
  bool may_be_pinned = space == TES_SPACE_ANY && root < tes_code_buffer_count(code);
  return may_be_pinned ? code->kernel->arguments[root].pinned_space : space;
}

// `immediate` is the space that is asked about. A simulation keeps in HBM what nothing pins.
static tes_progress_t run_space_is(tes_core_t* core, const tes_instr_t* in) {
  const tes_view_t* view = tes_view(core, &in->args[0]);
  tes_space_t space = space_of(core->team->code, view->root);
  tes_poison_t poison = view->offset_poison;  // it may have chosen among references
  if (space == TES_SPACE_ANY && core->machine->trace && !poison) {
    poison = tes_poison_create(core, in, TES_ORIGIN_UNKNOWN, NULL,
                               "the memory space that the compiler chooses for an array; pin it "
                               "with with_memory_space_constraint");
  }
  tes_words(core, &in->out)->i =
      -((space == TES_SPACE_ANY ? TES_SPACE_HBM : space) == in->immediate);
  tes_poison_set(core, in, poison);
  return TES_PROGRESS_GO;
}

static tes_status_t decode_space_is(tes_decoder_t* d, tes_instr_t* in) {
  tes_space_t space = TES_SPACE_ANY;
  if (!tes_space_decode(tes_op_attribute(d->op, "memory_space"), &space) ||
      space == TES_SPACE_ANY) {
    return tes_decode_refuse(d, "the memory space %s is not modelled",
                             tes_decode_text(d, "memory_space"));
  }
  in->immediate = space;
  return TES_OK;
}

TES_TPU_OPCODE(TPU_MEMREF_MEMORY_SPACE_IS, .run = run_space_is, .decode = decode_space_is);
TES_TPU_OPCODE(MEMREF_MEMORY_SPACE_CAST, .translate = tes_decode_as_alias);
