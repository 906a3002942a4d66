// Packs several registers into one of a narrower type, and takes one of them out again.
//
// Of `parts` registers with `count` lanes each, lane i of part p is element i * parts + p of an
// interleaved pack, and element p * count + i of a compressed one.

#include "src/machine/sparse_core/lanes.h"
#include "src/machine/tpu/tpu.h"

typedef struct {
  int lane_stride;
  int part_stride;
  uint32_t kept_bits;  // of an element that is unpacked
} packing_t;

static void pack(const tes_instr_t* in, const tes_word_t* from, int part, tes_word_t* to) {
  const packing_t* p = in->detail;
  for (int i = 0; i < in->args[part].count; i++) {
    to[i * p->lane_stride + part * p->part_stride] = from[i];
  }
}

static tes_progress_t run_pack(tes_core_t* core, const tes_instr_t* in) {
  tes_word_t* out = tes_words(core, &in->out);
  for (int a = 0; a < in->arg_count; a++) pack(in, tes_words(core, &in->args[a]), a, out);
  tes_numbers_narrow(tes_operand_dtype(&in->out), out, in->out.count);
  return TES_PROGRESS_GO;
}

static void spread_pack(tes_core_t* core, const tes_instr_t* in) {
  for (int a = 0; a < in->arg_count; a++) {
    pack(in, core->poison + in->args[a].at, a, core->poison + in->out.at);
  }
}

// `immediate` is the part.
static void unpack(const tes_instr_t* in, const tes_word_t* from, uint32_t kept_bits,
                   tes_word_t* to) {
  const packing_t* p = in->detail;
  for (int64_t i = 0; i < in->out.count; i++) {
    to[i].u = from[i * p->lane_stride + in->immediate * p->part_stride].u & kept_bits;
  }
}

static tes_progress_t run_unpack(tes_core_t* core, const tes_instr_t* in) {
  const packing_t* p = in->detail;
  unpack(in, tes_words(core, &in->args[0]), p->kept_bits, tes_words(core, &in->out));
  return TES_PROGRESS_GO;
}

static void spread_unpack(tes_core_t* core, const tes_instr_t* in) {
  unpack(in, core->poison + in->args[0].at, UINT32_MAX, core->poison + in->out.at);
}

static tes_status_t decode_packing(tes_decoder_t* d, tes_instr_t* in, const tes_operand_t* wide,
                                   const tes_operand_t* narrow) {
  TES_TRY(tes_pod_require_vector_subcore(d));
  bool is_float = tes_dtype_is_float(tes_operand_dtype(narrow));
  if (is_float != tes_dtype_is_float(tes_operand_dtype(wide))) {
    return tes_decode_refuse(d, "a conversion between floats and integers is not modelled in it");
  }
  int bits = tes_number_bits(tes_operand_dtype(narrow));
  int parts = tes_number_bits(tes_operand_dtype(wide)) / bits;
  bool is_interleaved = tes_decode_is_case(d, "pack_format", "interleaved");
  if (wide->type->shape.rank != 1 || parts < 2 || (int64_t)wide->count * parts != narrow->count ||
      (!is_interleaved && !tes_decode_is_case(d, "pack_format", "compressed"))) {
    return tes_decode_refuse(d, "its format and types are not modelled");
  }
  bool is_unsigned = !is_float && tes_decode_flag(d, "unsigned_integers");
  packing_t packing = {.lane_stride = is_interleaved ? parts : 1,
                       .part_stride = is_interleaved ? 1 : wide->count,
                       .kept_bits = is_unsigned ? tes_low_bits(bits) : UINT32_MAX};
  in->detail = tes_arena_copy(d->arena, &packing, sizeof packing);
  return TES_OK;
}

static tes_status_t decode_pack(tes_decoder_t* d, tes_instr_t* in) {
  TES_TRY(decode_packing(d, in, &in->args[0], &in->out));
  int64_t positions[TES_MAX_RANK];
  bool is_full = tes_decode_ints(d, "positions", positions) == in->arg_count &&
                 in->arg_count == in->out.count / in->args[0].count;
  for (int a = 0; is_full && a < in->arg_count; a++) {
    is_full =
        positions[a] == a && tes_shape_equal(&in->args[a].type->shape, &in->args[0].type->shape);
  }
  if (is_full) return TES_OK;
  return tes_decode_refuse(d, "it must fill its result with operands of one type, in their order");
}

static tes_status_t decode_unpack(tes_decoder_t* d, tes_instr_t* in) {
  TES_TRY(decode_packing(d, in, &in->out, &in->args[0]));
  int parts = in->args[0].count / in->out.count;
  in->immediate = tes_decode_int(d, "index", -1);
  if (in->immediate < 0 || in->immediate >= parts) {
    return tes_decode_refuse(d, "its index must be 0 to %d", parts - 1);
  }
  if (tes_decode_int(d, "integer_extended", 1)) return TES_OK;
  return tes_decode_refuse(d, "integers that are not extended are not modelled");
}

TES_TPU_OPCODE(TPU_PACK_SUBELEMENTS, .run = run_pack, .spread = spread_pack, .decode = decode_pack);
TES_TPU_OPCODE(TPU_UNPACK_SUBELEMENTS, .run = run_unpack, .spread = spread_unpack,
               .decode = decode_unpack);
