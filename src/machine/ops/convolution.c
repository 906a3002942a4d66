// Convolutions, as XLA defines them, in plain loops. Padding, and the holes that dilation makes in
// the input, are zeros that take part in the sum.

#include <ctype.h>
#include <stdlib.h>

#include "src/machine/core/decode.h"
#include "src/machine/core/poison.h"
#include "src/machine/ops/gather.h"
#include "src/machine/ops/ops.h"

enum { MAX_SPATIAL = TES_MAX_RANK / 2 };  // an attribute has two paddings for each

// The dimensions of each array, in the order in which #tpu.conv_dimension_numbers names them.
enum { BATCH = 0, FEATURE = 1, KERNEL_INPUT = 0, KERNEL_OUTPUT = 1, FIRST_SPATIAL = 2 };

typedef struct {
  int64_t sizes[TES_MAX_RANK];
  int64_t strides[TES_MAX_RANK];
} axes_t;

typedef struct {
  int64_t stride;
  int64_t padding;  // before the input
  int64_t input_dilation;
  int64_t kernel_dilation;
  bool is_reversed;
} window_t;

typedef struct {
  axes_t input, kernel, result;
  int spatial_rank;
  window_t windows[MAX_SPATIAL];
  int64_t taps;  // places in the window
  int64_t feature_groups;
  int64_t batch_groups;
} convolution_t;

// A row of input features, or of the weights that they are multiplied by.
typedef struct {
  const tes_word_t* words;
  int64_t stride;
} line_t;

typedef void (*combine_t)(tes_word_t* sum, line_t a, line_t b, int64_t count);

#define COMBINER(name, field, expression)                                \
  static void name(tes_word_t* sum, line_t a, line_t b, int64_t count) { \
    tes_word_t total = *sum;                                             \
    for (int64_t i = 0; i < count; i++) {                                \
      const tes_word_t x = a.words[i * a.stride];                        \
      const tes_word_t y = b.words[i * b.stride];                        \
      total.field = (expression);                                        \
    }                                                                    \
    *sum = total;                                                        \
  }

COMBINER(add_floats, f, total.f + (x.f * y.f))
COMBINER(add_integers, u, total.u + (x.u * y.u))
COMBINER(keep_worst, u, TES_MAX(total.u, TES_MAX(x.u, y.u)))

// Adds to the offsets where one tap of the window lies, for the result's element `index`. Gives
// false if the input has no element there.
static bool locate_tap(const convolution_t* c, const int64_t* index, int64_t tap, int64_t* input,
                       int64_t* kernel) {
  bool is_inside = true;
  for (int i = 0; i < c->spatial_rank; i++) {
    const window_t* w = &c->windows[i];
    int axis = FIRST_SPATIAL + i;
    int64_t size = c->kernel.sizes[axis];
    int64_t own = tap % size;
    tap /= size;
    int64_t at = index[axis] * w->stride + own * w->kernel_dilation - w->padding;
    is_inside &=
        at >= 0 && at % w->input_dilation == 0 && at / w->input_dilation < c->input.sizes[axis];
    if (is_inside) *input += at / w->input_dilation * c->input.strides[axis];
    *kernel += (w->is_reversed ? size - 1 - own : own) * c->kernel.strides[axis];
  }
  return is_inside;
}

static void convolve(const tes_core_t* core, const tes_instr_t* in, combine_t combine) {
  static const tes_word_t zero = {0};
  const convolution_t* c = in->detail;
  const tes_word_t* input = tes_words(core, &in->args[0]);
  const tes_word_t* kernel = tes_words(core, &in->args[1]);
  tes_word_t* out = tes_words(core, &in->out);
  int64_t inputs = c->kernel.sizes[KERNEL_INPUT];
  int64_t outputs = c->kernel.sizes[KERNEL_OUTPUT];
  memcpy(out, tes_words(core, &in->args[2]), sizeof *out * in->out.count);
  for (int64_t element = 0; element < in->out.count; element++) {
    int64_t index[TES_MAX_RANK] = {0};
    for (int i = 0; i < FIRST_SPATIAL + c->spatial_rank; i++) {
      index[i] = element / c->result.strides[i] % c->result.sizes[i];
    }
    int64_t feature = index[FEATURE] / (outputs / c->feature_groups) * inputs;
    int64_t batch =
        index[FEATURE] / (outputs / c->batch_groups) * c->result.sizes[BATCH] + index[BATCH];
    for (int64_t tap = 0; tap < c->taps; tap++) {
      int64_t from = batch * c->input.strides[BATCH] + feature * c->input.strides[FEATURE];
      int64_t weight = index[FEATURE] * c->kernel.strides[KERNEL_OUTPUT];
      line_t features = locate_tap(c, index, tap, &from, &weight)
                            ? (line_t){input + from, c->input.strides[FEATURE]}
                            : (line_t){&zero, 0};
      combine(&out[element], features, (line_t){kernel + weight, c->kernel.strides[KERNEL_INPUT]},
              inputs);
    }
  }
}

static tes_progress_t run_convolution(tes_core_t* core, const tes_instr_t* in) {
  tes_dtype_t dtype = tes_operand_dtype(&in->out);
  convolve(core, in, tes_dtype_is_float(dtype) ? add_floats : add_integers);
  tes_numbers_narrow(dtype, tes_words(core, &in->out), in->out.count);
  return TES_PROGRESS_GO;
}

static void spread_convolution(tes_core_t* core, const tes_instr_t* in) {
  core->frame = core->poison;
  convolve(core, in, keep_worst);
  core->frame = core->values;
}

// Takes the next numbers of `text`, which must name each of the array's dimensions once.
static bool read_axes(const char** text, const tes_shape_t* shape, axes_t* out_axes) {
  unsigned seen = 0;
  for (int i = 0; i < shape->rank; i++) {
    *text += strcspn(*text, "-0123456789");
    if (!isdigit((unsigned char)**text)) return false;
    char* end = NULL;
    long dim = strtol(*text, &end, 10);
    *text = end;
    if (dim >= shape->rank || seen >> dim & 1) return false;
    seen |= 1U << dim;
    out_axes->sizes[i] = shape->dims[dim];
    out_axes->strides[i] = tes_gather_stride(shape, dim);
  }
  return true;
}

// An attribute of `count` integers, all of which are `fallback` if it is absent.
static bool read_list(tes_decoder_t* d, const char* name, int count, int64_t fallback,
                      int64_t out_values[TES_MAX_RANK]) {
  int length = tes_decode_ints(d, name, out_values);
  for (int i = 0; length == 0 && i < count; i++) out_values[i] = fallback;
  return length == 0 || length == count;
}

static bool read_windows(tes_decoder_t* d, convolution_t* c) {
  int rank = c->spatial_rank;
  int64_t strides[TES_MAX_RANK], padding[TES_MAX_RANK], reversal[TES_MAX_RANK];
  int64_t input_dilation[TES_MAX_RANK], kernel_dilation[TES_MAX_RANK];
  if (!read_list(d, "window_strides", rank, 1, strides) ||
      !read_list(d, "padding", 2 * rank, 0, padding) ||
      !read_list(d, "lhs_dilation", rank, 1, input_dilation) ||
      !read_list(d, "rhs_dilation", rank, 1, kernel_dilation) ||
      !read_list(d, "window_reversal", rank, 0, reversal)) {
    return false;
  }
  c->taps = 1;
  for (int64_t i = 0; i < rank; i++) {
    if (strides[i] < 1 || input_dilation[i] < 1 || kernel_dilation[i] < 1) return false;
    c->windows[i] = (window_t){strides[i], padding[2 * i], input_dilation[i], kernel_dilation[i],
                               reversal[i] != 0};
    c->taps *= c->kernel.sizes[FIRST_SPATIAL + i];
  }
  return true;
}

static bool groups_fit(const convolution_t* c) {
  int64_t outputs = c->kernel.sizes[KERNEL_OUTPUT];
  return c->feature_groups > 0 && c->batch_groups > 0 && outputs == c->result.sizes[FEATURE] &&
         outputs % c->feature_groups == 0 && outputs % c->batch_groups == 0 &&
         c->input.sizes[FEATURE] == c->kernel.sizes[KERNEL_INPUT] * c->feature_groups &&
         c->input.sizes[BATCH] == c->result.sizes[BATCH] * c->batch_groups;
}

static tes_status_t decode_convolution(tes_decoder_t* d, tes_instr_t* in) {
  const tes_shape_t* input = &in->args[0].type->shape;
  const tes_shape_t* kernel = &in->args[1].type->shape;
  const tes_shape_t* result = &in->out.type->shape;
  bool of_floats = tes_dtype_is_float(result->dtype);
  if (tes_dtype_is_float(input->dtype) != of_floats ||
      tes_dtype_is_float(kernel->dtype) != of_floats) {
    return tes_decode_refuse(d, "a product of floats with integers is not modelled");
  }
  convolution_t* c = TES_NEW(d->arena, convolution_t);
  c->spatial_rank = result->rank - FIRST_SPATIAL;
  c->feature_groups = tes_decode_int(d, "feature_group_count", 1);
  c->batch_groups = tes_decode_int(d, "batch_group_count", 1);
  const char* numbers = tes_decode_text(d, "dimension_numbers");
  if (c->spatial_rank < 0 || c->spatial_rank > MAX_SPATIAL || input->rank != result->rank ||
      kernel->rank != result->rank || !read_axes(&numbers, input, &c->input) ||
      !read_axes(&numbers, kernel, &c->kernel) || !read_axes(&numbers, result, &c->result) ||
      !read_windows(d, c) || !groups_fit(c)) {
    return tes_decode_refuse(d, "its attributes do not fit the shapes of its operands and result");
  }
  in->detail = c;
  in->cost = in->out.count * c->taps * c->kernel.sizes[KERNEL_INPUT] / TES_ELEMENTS_PER_STEP;
  return TES_OK;
}

TES_OPCODE(TPU_CONV, .run = run_convolution, .spread = spread_convolution,
           .decode = decode_convolution);
