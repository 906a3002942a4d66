// Ops that only move a tile's elements about. They read data through `tes_words` and what steers it
// through `values`, so the same function also moves the poison.

#include "src/machine/core/decode.h"
#include "src/machine/core/poison.h"
#include "src/machine/ops/details.h"
#include "src/machine/ops/gather.h"
#include "src/machine/ops/ops.h"

static const tes_shape_t* shape_of(const tes_operand_t* operand) { return &operand->type->shape; }

static tes_progress_t run_gather(tes_core_t* core, const tes_instr_t* in) {
  tes_gather_run(in->detail, tes_words(core, &in->args[0]), tes_words(core, &in->out));
  return TES_PROGRESS_GO;
}

// Whatever the attributes said, the gather stays inside the operand and fills the result.
static tes_status_t finish_gather(tes_decoder_t* d, tes_instr_t* in, const tes_gather_t* gather) {
  int64_t count = 1;
  int64_t last = gather->offset;
  bool fits = gather->offset >= 0;
  for (int i = 0; fits && i < gather->rank; i++) {
    fits = gather->sizes[i] > 0 && gather->sizes[i] <= in->out.count / count &&
           gather->strides[i] >= 0 && gather->strides[i] <= in->args[0].count;
    if (!fits) break;
    count *= gather->sizes[i];
    last += (gather->sizes[i] - 1) * gather->strides[i];
  }
  if (!fits || count != in->out.count || last >= in->args[0].count) {
    return tes_decode_refuse(d, "its attributes do not fit the shapes of its operand and result");
  }
  in->detail = tes_arena_copy(d->arena, gather, sizeof *gather);
  return TES_OK;
}

static tes_status_t decode_broadcast(tes_decoder_t* d, tes_instr_t* in) {
  const tes_shape_t* from = shape_of(&in->args[0]);
  const tes_shape_t* to = shape_of(&in->out);
  tes_gather_t gather = {0};
  for (int i = 0; i < to->rank; i++) {
    int own = i - (to->rank - from->rank);
    bool stretches = own < 0 || from->dims[own] == 1;
    tes_gather_add(&gather, to->dims[i], stretches ? 0 : tes_gather_stride(from, own));
  }
  return finish_gather(d, in, &gather);
}

static tes_status_t decode_transpose(tes_decoder_t* d, tes_instr_t* in) {
  const tes_shape_t* from = shape_of(&in->args[0]);
  int64_t order[TES_MAX_RANK];
  int rank = tes_decode_ints(d, "permutation", order);
  tes_gather_t gather = {0};
  for (int i = 0; i < rank && order[i] >= 0 && order[i] < from->rank; i++) {
    if (from->dims[order[i]] != shape_of(&in->out)->dims[i]) break;
    tes_gather_add(&gather, from->dims[order[i]], tes_gather_stride(from, order[i]));
  }
  return finish_gather(d, in, &gather);
}

static tes_status_t decode_slice(tes_decoder_t* d, tes_instr_t* in) {
  const tes_shape_t* from = shape_of(&in->args[0]);
  const tes_shape_t* to = shape_of(&in->out);
  int64_t offsets[TES_MAX_RANK] = {0};
  int64_t steps[TES_MAX_RANK];
  int step_count = tes_decode_ints(d, "strides", steps);
  tes_gather_t gather = {.offset = tes_decode_ints(d, "offsets", offsets) < 0 ? -1 : 0};
  for (int i = 0; i < to->rank; i++) {
    int64_t stride = tes_gather_stride(from, i);
    gather.offset += offsets[i] * stride;
    tes_gather_add(&gather, to->dims[i], i < step_count ? steps[i] * stride : stride);
  }
  return finish_gather(d, in, &gather);
}

static tes_status_t decode_extract(tes_decoder_t* d, tes_instr_t* in) {
  int64_t position[TES_MAX_RANK];
  int rank = tes_decode_ints(d, "static_position", position);
  tes_gather_t gather = {.offset = rank < 0 ? -1 : 0};
  for (int i = 0; i < rank; i++) {
    gather.offset += position[i] * tes_gather_stride(shape_of(&in->args[0]), i);
  }
  tes_gather_add(&gather, in->out.count, 1);
  return finish_gather(d, in, &gather);
}

// Sets `immediate` to the dimension that the attribute names.
static tes_status_t decode_dimension(tes_decoder_t* d, tes_instr_t* in, int64_t dimension) {
  in->immediate = dimension;
  if (dimension >= 0 && dimension < shape_of(&in->out)->rank) return TES_OK;
  return tes_decode_refuse(d, "it must name one dimension of its result");
}

static tes_status_t decode_repeat(tes_decoder_t* d, tes_instr_t* in) {
  TES_TRY(decode_dimension(d, in, tes_decode_int(d, "dimension", -1)));
  int64_t block = tes_gather_stride(shape_of(&in->args[0]), in->immediate - 1);
  tes_gather_t gather = {0};
  tes_gather_add(&gather, in->args[0].count / block, block);
  tes_gather_add(&gather, in->out.count / in->args[0].count, 0);
  tes_gather_add(&gather, block, 1);
  return finish_gather(d, in, &gather);
}

// `immediate` is the number of rows: the product of the dimensions before the joined one.
static tes_progress_t run_concatenate(tes_core_t* core, const tes_instr_t* in) {
  tes_word_t* out = tes_words(core, &in->out);
  int64_t width = in->out.count / in->immediate;
  for (const tes_operand_t* part = in->args; part < in->args + in->arg_count; part++) {
    int64_t length = part->count / in->immediate;
    for (int64_t row = 0; row < in->immediate; row++) {
      memcpy(out + row * width, tes_words(core, part) + row * length, sizeof *out * length);
    }
    out += length;
  }
  return TES_PROGRESS_GO;
}

static tes_status_t decode_concatenate(tes_decoder_t* d, tes_instr_t* in) {
  TES_TRY(decode_dimension(d, in, tes_decode_int(d, "dimension", -1)));
  in->immediate = in->out.count / tes_gather_stride(shape_of(&in->out), in->immediate - 1);
  int64_t total = 0;
  for (int i = 0; i < in->arg_count; i++) total += in->args[i].count / in->immediate;
  if (total * in->immediate == in->out.count) return TES_OK;
  return tes_decode_refuse(d, "its operands do not add up to its result");
}

static int64_t wrap(int64_t index, int64_t size) { return (index % size + size) % size; }

static tes_progress_t run_rotate(tes_core_t* core, const tes_instr_t* in) {
  const tes_skew_detail_t* skew = in->detail;
  int64_t size = shape_of(&in->out)->dims[in->immediate];
  int64_t stride = tes_gather_stride(shape_of(&in->out), in->immediate);
  int64_t amount = tes_scalar(core, &in->args[1]);
  const tes_word_t* from = tes_words(core, &in->args[0]);
  tes_word_t* out = tes_words(core, &in->out);
  for (int64_t block = 0; block < in->out.count; block += size * stride) {
    for (int64_t line = block; line < block + stride; line++) {
      int64_t to = wrap(amount + line / skew->stride % skew->size * skew->step, size);
      for (int64_t i = 0; i < size; i++, to = to + 1 == size ? 0 : to + 1) {
        out[line + to * stride] = from[line + i * stride];
      }
    }
  }
  return TES_PROGRESS_GO;
}

static tes_status_t decode_rotate(tes_decoder_t* d, tes_instr_t* in) {
  tes_skew_detail_t* skew = TES_NEW(d->arena, tes_skew_detail_t);
  TES_TRY(decode_dimension(d, in, tes_decode_int(d, "stride_dimension", 0)));
  *skew = (tes_skew_detail_t){.step = (int32_t)tes_decode_int(d, "stride", 0),
                              .stride = tes_gather_stride(shape_of(&in->out), in->immediate),
                              .size = shape_of(&in->out)->dims[in->immediate]};
  in->detail = skew;
  return decode_dimension(d, in, tes_decode_int(d, "dimension", -1));
}

// Like NumPy's take_along_axis. An index out of range wraps.
static tes_progress_t run_take(tes_core_t* core, const tes_instr_t* in) {
  int64_t size = shape_of(&in->args[0])->dims[in->immediate];
  int64_t stride = tes_gather_stride(shape_of(&in->out), in->immediate);
  int64_t block = tes_gather_stride(shape_of(&in->out), in->immediate - 1);
  const tes_word_t* indices = core->values + in->args[1].at;
  const tes_word_t* from = tes_words(core, &in->args[0]);
  tes_word_t* out = tes_words(core, &in->out);
  for (int64_t i = 0; i < in->out.count; i++) {
    out[i] = from[(i / block * size + wrap(indices[i].i, size)) * stride + i % stride];
  }
  return TES_PROGRESS_GO;
}

// An index that has poison may take any element, but only for its own place in the result.
static void spread_take(tes_core_t* core, const tes_instr_t* in) {
  const tes_operand_t* indices = &in->args[1];
  if (!indices->computed || !core->tainted[indices->reg]) {
    tes_spread_with_data(core, in);
    return;
  }
  core->frame = core->poison;
  run_take(core, in);
  core->frame = core->values;
  uint32_t any = tes_poison_of_role(core, in, TES_ROLE_DATA);
  for (int i = 0; i < in->out.count; i++) {
    uint32_t doubt = core->poison[indices->at + i].u;
    if (doubt) core->poison[in->out.at + i].u = TES_MAX(doubt, any);
  }
}

static tes_status_t decode_take(tes_decoder_t* d, tes_instr_t* in) {
  int64_t dims[TES_MAX_RANK];
  TES_TRY(decode_dimension(d, in, tes_decode_ints(d, "dimensions", dims) == 1 ? dims[0] : -1));
  tes_shape_t expected = *shape_of(&in->out);
  expected.dims[in->immediate] = shape_of(&in->args[0])->dims[in->immediate];
  if (tes_shape_equal(&expected, shape_of(&in->args[0]))) return TES_OK;
  return tes_decode_refuse(d, "its source and result may differ only in the gathered dimension");
}

#define MOVING_OPCODE(op, function, decoder) \
  TES_OPCODE(op, .run = (function), .spread = tes_spread_with_data, .decode = (decoder))

TES_OPCODE(VECTOR_SHAPE_CAST, .translate = tes_decode_as_alias);
TES_OPCODE(TPU_RESHAPE, .translate = tes_decode_as_alias);
MOVING_OPCODE(VECTOR_BROADCAST, run_gather, decode_broadcast);
MOVING_OPCODE(VECTOR_SPLAT, run_gather, decode_broadcast);
MOVING_OPCODE(VECTOR_TRANSPOSE, run_gather, decode_transpose);
MOVING_OPCODE(TPU_TRANSPOSE, run_gather, decode_transpose);
MOVING_OPCODE(VECTOR_EXTRACT, run_gather, decode_extract);
MOVING_OPCODE(VECTOR_EXTRACT_STRIDED_SLICE, run_gather, decode_slice);
MOVING_OPCODE(TPU_REPEAT, run_gather, decode_repeat);
MOVING_OPCODE(TPU_CONCATENATE, run_concatenate, decode_concatenate);
MOVING_OPCODE(TPU_DYNAMIC_ROTATE, run_rotate, decode_rotate);
TES_OPCODE(TPU_DYNAMIC_GATHER, .run = run_take, .spread = spread_take, .decode = decode_take);
