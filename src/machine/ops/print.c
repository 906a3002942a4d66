// `debug_print`, in the forms of a TPU's log:
//
//   x is 3, y is 0.5            scalars for placeholders
//   DONE s32[] 3, f32[] 0.5     scalars without
//   x: s32[2,2] {               an array, with a line for each row
//     { 0, 1 },
//     { 2, 3 }
//   }
//   x, data: s32[1] { 3 }       anything on a SparseCore

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/machine/core/decode.h"
#include "src/machine/core/record.h"
#include "src/machine/core/transfer.h"
#include "src/machine/ops/ops.h"

static bool is_on_sparse_core(const tes_core_t* core) {
  return core->team->code->kernel->core_kind != TES_CORE_TENSOR;
}

// Six digits, or nine if the type needs more to tell the number from its neighbours.
static void put_float(tes_text_t* text, tes_dtype_t dtype, double value) {
  char digits[32];
  snprintf(digits, sizeof digits, "%.6g", value);
  if (tes_float_encode(dtype, strtod(digits, NULL)) != tes_float_encode(dtype, value)) {
    snprintf(digits, sizeof digits, "%.9g", value);
  }
  tes_text_puts(text, isnan(value) ? "nan" : digits);
}

static void put_element(tes_text_t* text, tes_dtype_t dtype, tes_word_t word) {
  if (tes_dtype_is_float(dtype)) {
    put_float(text, dtype, word.f);
  } else {
    tes_text_printf(text, "%" PRId32, dtype == TES_BOOL ? word.i != 0 : word.i);
  }
}

// Mosaic's integers have no sign, and the log takes them all as signed.
static void put_type(tes_text_t* text, const tes_shape_t* shape) {
  if (tes_dtype_is_float(shape->dtype) || shape->dtype == TES_BOOL) {
    tes_text_printf(text, "%s[", shape->dtype == TES_BOOL ? "pred" : tes_dtype_name(shape->dtype));
  } else {
    tes_text_printf(text, "s%d[", tes_number_bits(shape->dtype));
  }
  for (int d = 0; d < shape->rank; d++) {
    tes_text_printf(text, "%s%" PRId64, d ? "," : "", shape->dims[d]);
  }
  tes_text_puts(text, "] ");
}

// Writes the dimensions from `dim` on, and gives the first word that it did not take.
static const tes_word_t* put_elements(tes_text_t* text, const tes_shape_t* shape, int dim,
                                      const tes_word_t* words) {
  if (dim == shape->rank) {
    put_element(text, shape->dtype, *words);
    return words + 1;
  }
  bool is_row = dim == shape->rank - 1;
  tes_text_puts(text, "{");
  for (int64_t i = 0; i < shape->dims[dim]; i++) {
    tes_text_printf(text, "%s%s%*s", i ? "," : "", is_row ? " " : "\n", is_row ? 0 : 2 * dim + 2,
                    "");
    words = put_elements(text, shape, dim + 1, words);
  }
  tes_text_printf(text, "%s%*s}", is_row ? " " : "\n", is_row ? 0 : 2 * dim, "");
  return words;
}

static void put_value(tes_text_t* text, const tes_core_t* core, tes_shape_t shape,
                      const tes_word_t* words) {
  if (shape.rank == 0 && is_on_sparse_core(core)) shape = (tes_shape_t){shape.dtype, 1, {1}};
  put_type(text, &shape);
  put_elements(text, &shape, 0, words);
}

// A tag that values follow.
static void put_label(tes_text_t* text, const tes_core_t* core, const char* tag) {
  tes_text_puts(text, tag);
  if (is_on_sparse_core(core)) {
    tes_text_puts(text, ", data: ");
  } else if (*tag && !isspace((unsigned char)tag[strlen(tag) - 1])) {
    tes_text_puts(text, " ");
  }
}

// `form` is the placeholder's letter: u for unsigned, s for signed, f for a float, or none.
static void put_placed(tes_text_t* text, const tes_core_t* core, const tes_operand_t* arg,
                       char form) {
  const tes_word_t* words = tes_words(core, arg);
  size_t start = text->size;
  if (form == 'u' && arg->count == 1) {
    tes_text_printf(text, "%" PRIu32, words->u);
    return;
  }
  put_elements(text, &arg->type->shape, 0, words);
  bool looks_whole = strspn(text->data + start, "-0123456789") == text->size - start;
  if (looks_whole && tes_dtype_is_float(tes_operand_dtype(arg))) tes_text_puts(text, ".0");
}

// Pallas writes its placeholders as $0, $1 or $s0, $f1, in order, and escapes nothing. So only the
// next number is one, whatever digits or other dollars the text has.
static void put_formatted(tes_text_t* text, const tes_core_t* core, const tes_instr_t* in) {
  int next = 0;
  for (const char* at = in->detail; *at;) {
    char number[16];
    int length = snprintf(number, sizeof number, "%d", next);
    bool has_form = *at == '$' && isalpha((unsigned char)at[1]);
    if (*at == '$' && next < in->arg_count && tes_starts_with(at + 1 + has_form, number)) {
      put_placed(text, core, &in->args[next++], at[1]);
      at += 1 + has_form + length;
    } else {
      tes_text_append(text, at++, 1);
    }
  }
}

static tes_text_t begin_text(const tes_core_t* core) {
  tes_text_t text = {.arena = tes_arena_create()};
  if (core->team->core_count > 1) tes_text_printf(&text, "%s: ", core->name);
  return text;
}

static tes_progress_t send_text(tes_core_t* core, const tes_text_t* text) {
  const tes_print_callback_t* printer = &core->machine->options.printer;
  printer->print(printer->context, tes_text_string(text));
  tes_arena_destroy(text->arena);
  return TES_PROGRESS_GO;
}

static tes_progress_t run_log(tes_core_t* core, const tes_instr_t* in) {
  if (!core->machine->options.printer.print) return TES_PROGRESS_GO;
  tes_text_t text = begin_text(core);
  if (in->immediate || in->arg_count == 0) {
    put_formatted(&text, core, in);
    return send_text(core, &text);
  }
  put_label(&text, core, in->detail);
  for (int a = 0; a < in->arg_count; a++) {
    if (a) tes_text_puts(&text, ", ");
    put_value(&text, core, in->args[a].type->shape, tes_words(core, &in->args[a]));
  }
  return send_text(core, &text);
}

static tes_progress_t run_log_buffer(tes_core_t* core, const tes_instr_t* in) {
  const tes_view_t* view = tes_view(core, &in->args[0]);
  if (!core->machine->options.printer.print || !view->memory->data) return TES_PROGRESS_GO;
  if (!tes_check_view(core, in, view, "what this prints")) return tes_go_on(core);
  tes_word_t* words = tes_machine_workspace(core->machine, in, tes_view_elements(view));
  if (!words) return TES_PROGRESS_STOP;
  tes_transfer_read(core, in, view, words, NULL);
  core->machine->steps += tes_view_elements(view) / TES_ELEMENTS_PER_STEP;
  tes_text_t text = begin_text(core);
  put_label(&text, core, in->detail);
  put_value(&text, core, tes_view_shape(view), words);
  return send_text(core, &text);
}

static tes_status_t decode_log(tes_decoder_t* d, tes_instr_t* in) {
  in->detail = tes_attribute_string(d->ir, tes_op_attribute(d->op, "tag"), "");
  in->immediate = tes_decode_flag(d, "formatted");
  return TES_OK;
}

TES_OPCODE(TPU_LOG, .run = run_log, .decode = decode_log, .only_simulated = true);
TES_OPCODE(TPU_LOG_BUFFER, .run = run_log_buffer, .decode = decode_log, .only_simulated = true);
