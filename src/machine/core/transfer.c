#include "src/machine/core/transfer.h"

#include <math.h>

#include "src/machine/core/follower.h"
#include "src/machine/core/poison.h"

#define CHUNK 1024  // elements that go through the stack at a time
#define CACHE_LINE 64
#define PREFETCH_ROWS 8
#define PREFETCH_BYTES 2048

// Evenly spaced elements of a view.
typedef struct {
  const tes_view_t* view;
  int64_t at;
  int64_t stride;
  int64_t count;
} span_t;

// The part of a run from its element `first` on that fits in `most`.
static span_t span_of(const tes_view_t* view, const tes_runs_t* run, int64_t first, int64_t most) {
  return (span_t){view, run->at + first * run->stride, run->stride,
                  TES_MIN(most, run->length - first)};
}

// Whether each part of its elements is one stretch of the memory.
static bool is_contiguous(span_t span) {
  return span.view->split == 1 && (span.stride == 1 || span.count == 1);
}

static bool is_dense(span_t span) { return is_contiguous(span) && span.view->parts == 1; }

// Where one part of a view's element lies in the memory, and at which bit of that element.
static int64_t locate(span_t span, int64_t i, int part, int* out_shift) {
  const tes_view_t* view = span.view;
  int64_t at = span.at + i * span.stride;
  *out_shift = 0;
  if (view->split == 1) return at + part * view->pitch;
  int64_t row = at / view->pitch;
  *out_shift = (int)(row % view->split) * (view->memory->bits / view->split);
  return row / view->split * view->pitch + at % view->pitch;
}

static uint32_t get_element(const tes_memory_t* memory, int64_t at) {
  if (memory->bytes == 4) return ((const tes_word_t*)memory->data)[at].u;
  if (memory->bytes == 2) return ((const uint16_t*)memory->data)[at];
  return memory->data[at] & tes_low_bits(memory->bits);
}

static void set_element(const tes_memory_t* memory, int64_t at, uint32_t raw) {
  if (memory->bytes == 4) ((tes_word_t*)memory->data)[at].u = raw;
  if (memory->bytes == 2) ((uint16_t*)memory->data)[at] = (uint16_t)raw;
  if (memory->bytes == 1) memory->data[at] = (uint8_t)raw;
}

// Adds a stretch of narrow elements to words, at one of their bits.
TES_VECTORIZED static void insert_part(tes_word_t* restrict words, const tes_memory_t* memory,
                                       int64_t at, int64_t count, int shift) {
  if (memory->bytes == 2) {
    const uint16_t* from = (const uint16_t*)memory->data + at;
    for (int64_t i = 0; i < count; i++) words[i].u |= (uint32_t)from[i] << shift;
  } else {
    const uint8_t* from = memory->data + at;
    uint32_t mask = tes_low_bits(memory->bits);
    for (int64_t i = 0; i < count; i++) words[i].u |= (from[i] & mask) << shift;
  }
}

// The elements' own bits, one to a word. The first two cases are faster ways to do the last.
static void read_raw(span_t span, tes_word_t* out) {
  const tes_memory_t* memory = span.view->memory;
  if (is_dense(span) && memory->bytes == 4) {
    memcpy(out, memory->data + 4 * span.at, 4 * (size_t)span.count);
    return;
  }
  if (is_contiguous(span)) {
    memset(out, 0, sizeof *out * (size_t)span.count);
    for (int part = 0; part < span.view->parts; part++) {
      insert_part(out, memory, span.at + part * span.view->pitch, span.count, part * memory->bits);
    }
    return;
  }
  uint32_t mask = tes_low_bits(memory->bits / span.view->split);
  for (int64_t i = 0; i < span.count; i++) {
    out[i].u = 0;
    for (int part = 0, shift; part < span.view->parts; part++) {
      int64_t at = locate(span, i, part, &shift);
      out[i].u |= (get_element(memory, at) >> shift & mask) << (part * memory->bits);
    }
  }
}

static void write_raw(span_t span, const tes_word_t* raw) {
  const tes_memory_t* memory = span.view->memory;
  if (is_dense(span) && memory->bytes == 4) {
    uint8_t* place = memory->data + 4 * span.at;
    if (place != (const uint8_t*)raw) memcpy(place, raw, 4 * (size_t)span.count);
    return;
  }
  uint32_t mask = tes_low_bits(memory->bits / span.view->split);
  for (int64_t i = 0; i < span.count; i++) {
    for (int part = 0, shift; part < span.view->parts; part++) {
      int64_t at = locate(span, i, part, &shift);
      uint32_t others = span.view->split > 1 ? get_element(memory, at) & ~(mask << shift) : 0;
      set_element(memory, at, others | (raw[i].u >> (part * memory->bits) & mask) << shift);
    }
  }
}

TES_VECTORIZED static void widen_bf16(tes_word_t* restrict to, const uint16_t* from,
                                      int64_t count) {
  for (int64_t i = 0; i < count; i++) to[i].u = (uint32_t)from[i] << 16;
}

TES_VECTORIZED static void pack_bf16(uint16_t* restrict to, const tes_word_t* from, int64_t count) {
  for (int64_t i = 0; i < count; i++) to[i] = (uint16_t)(from[i].u >> 16);
}

static void read_values(span_t span, tes_word_t* out) {
  if (is_dense(span) && span.view->dtype == TES_BF16) {
    widen_bf16(out, (const uint16_t*)span.view->memory->data + span.at, span.count);
    return;
  }
  read_raw(span, out);
  tes_numbers_from_raw(span.view->dtype, out, span.count);
}

static void write_values(const tes_view_t* view, const tes_runs_t* run, const tes_word_t* values) {
  span_t span = span_of(view, run, 0, INT64_MAX);
  if (is_dense(span) && view->dtype == TES_BF16) {
    pack_bf16((uint16_t*)view->memory->data + span.at, values, span.count);
  } else if (tes_number_bits(view->dtype) == 32) {
    write_raw(span, values);
  } else {
    tes_word_t raw[CHUNK];
    for (int64_t i = 0; i < run->length; i += CHUNK) {
      span = span_of(view, run, i, CHUNK);
      memcpy(raw, values + i, sizeof *raw * (size_t)span.count);
      tes_numbers_to_raw(view->dtype, raw, span.count);
      write_raw(span, raw);
    }
  }
}

static tes_poison_t read_shadow(span_t span, tes_word_t* out) {
  const tes_shadow_t* shadow = &span.view->memory->shadow;
  int64_t length = is_contiguous(span) ? span.count : 1;
  tes_poison_t worst = 0;
  memset(out, 0, sizeof *out * (size_t)span.count);
  for (int part = 0, shift; part < span.view->parts; part++) {
    for (int64_t i = 0; i < span.count; i += length) {
      tes_poison_t own = tes_shadow_merge(shadow, locate(span, i, part, &shift), length, out + i);
      worst = TES_MAX(worst, own);
    }
  }
  return worst;
}

TES_VECTORIZED static void name_origins(tes_word_t* poison, int64_t count, uint32_t unwritten,
                                        uint32_t least) {
  for (int64_t i = 0; i < count; i++) {
    poison[i].u = poison[i].u == TES_UNWRITTEN ? unwritten : TES_MAX(poison[i].u, least);
  }
}

// Reading an unwritten element is what gives poison its origin.
static void read_poison(tes_core_t* core, const tes_instr_t* in, span_t span, bool wants_values,
                        tes_word_t* out) {
  tes_poison_t worst = read_shadow(span, out);
  bool is_missing = wants_values && !span.view->memory->data;
  if (worst != TES_UNWRITTEN && !is_missing) return;
  uint32_t unwritten = 0;
  uint32_t least = 0;
  if (worst == TES_UNWRITTEN) {
    unwritten = tes_poison_create(core, in, TES_ORIGIN_UNWRITTEN, span.view, NULL);
  }
  if (is_missing) least = tes_poison_create(core, in, TES_ORIGIN_UNKNOWN, span.view, NULL);
  name_origins(out, span.count, unwritten, least);
}

// The elements of a split view share one poison for each of the memory's, so a store only raises
// it; `write_poison` clears it first where whole elements are stored.
static bool write_shadow(span_t span, const tes_word_t* poison, tes_poison_t fill) {
  tes_shadow_t* shadow = &span.view->memory->shadow;
  int64_t length = is_contiguous(span) ? span.count : 1;
  bool fits = true;
  for (int part = 0, shift; part < span.view->parts; part++) {
    for (int64_t i = 0; i < span.count; i += length) {
      int64_t at = locate(span, i, part, &shift);
      if (span.view->split > 1) {
        tes_word_t shared = {poison ? poison[i].u : fill};
        tes_shadow_merge(shadow, at, 1, &shared);
        fits &= tes_shadow_write(shadow, at, 1, &shared);
      } else {
        fits &= poison ? tes_shadow_write(shadow, at, length, poison + i)
                       : tes_shadow_fill(shadow, at, length, fill);
      }
    }
  }
  return fits;
}

static void check_shadow(tes_core_t* core, const tes_instr_t* in, bool fits) {
  tes_machine_t* machine = core->machine;
  if (!fits || machine->allocated > machine->options.max_memory_bytes) {
    tes_machine_out_of_memory(machine, *in->loc, "following poison", 0);
  }
}

static void write_poison(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                         const tes_word_t* poison, tes_poison_t fill) {
  const tes_memory_t* memory = view->memory;
  if (!memory->is_tracked || (!poison && !fill && tes_shadow_is_clean(&memory->shadow))) return;
  if (view->split > 1) {
    tes_view_t joined = *view;
    if (tes_view_join(&joined)) write_poison(core, in, &joined, NULL, 0);
  }
  bool fits = true;
  for (tes_runs_t r = tes_runs_begin(view, INT64_MAX); r.left; tes_runs_next(&r)) {
    fits &= write_shadow(span_of(view, &r, 0, INT64_MAX), poison ? poison + r.done : NULL, fill);
  }
  check_shadow(core, in, fits);
}

bool tes_transfer_is_sound(const tes_view_t* view, bool wants_values) {
  return tes_shadow_is_clean(&view->memory->shadow) && (view->memory->data || !wants_values);
}

void tes_transfer_read(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                       tes_word_t* out_values, tes_word_t* out_poison) {
  for (tes_runs_t r = tes_runs_begin(view, INT64_MAX); r.left; tes_runs_next(&r)) {
    span_t span = span_of(view, &r, 0, INT64_MAX);
    if (out_values && view->memory->data) read_values(span, out_values + r.done);
    if (out_poison) read_poison(core, in, span, out_values != NULL, out_poison + r.done);
  }
}

void tes_transfer_load(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view) {
  tes_follower_load(core, in, view);
  if (!in->tracked) return;
  tes_word_t* values = in->out.computed ? tes_words(core, &in->out) : NULL;
  tes_word_t* poison = NULL;
  if (tes_transfer_is_sound(view, in->out.computed)) {
    tes_poison_set(core, in, 0);
  } else {
    poison = tes_poison_begin(core, in);
  }
  if (values && in->out.loan && view->memory->data) {
    tes_runs_t all = tes_runs_begin(view, INT64_MAX);
    if (!poison && all.left == 1 && is_dense(span_of(view, &all, 0, INT64_MAX))) {
      *in->out.loan = (tes_word_t*)view->memory->data + all.at;
      return;
    }
  }
  if (values || poison) tes_transfer_read(core, in, view, values, poison);
  if (poison) tes_poison_end(core, in);
}

void tes_transfer_write(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                        const tes_word_t* values, const tes_word_t* poison) {
  tes_follower_store(core, in, view, values);
  write_poison(core, in, view, poison, 0);
  if (!view->memory->data) return;
  for (tes_runs_t r = tes_runs_begin(view, INT64_MAX); r.left; tes_runs_next(&r)) {
    write_values(view, &r, values + r.done);
  }
}

// From dense words to the elements of a register that `part` stands for, and back.
static void scatter(const tes_view_t* part, const tes_word_t* dense, tes_word_t* words) {
  for (tes_runs_t r = tes_runs_begin(part, INT64_MAX); r.left; tes_runs_next(&r)) {
    for (int64_t i = 0; i < r.length; i++) words[r.at + i * r.stride] = dense[r.done + i];
  }
}

static void collect(const tes_view_t* part, const tes_word_t* words, tes_word_t* dense) {
  for (tes_runs_t r = tes_runs_begin(part, INT64_MAX); r.left; tes_runs_next(&r)) {
    for (int64_t i = 0; i < r.length; i++) dense[r.done + i] = words[r.at + i * r.stride];
  }
}

void tes_transfer_load_part(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                            const tes_view_t* part, tes_poison_t rest) {
  if (!in->tracked) return;
  int count = in->out.count;
  tes_word_t* room = tes_machine_workspace(core->machine, in, 2 * (int64_t)count);
  tes_word_t* poison = room ? tes_poison_begin(core, in) : NULL;
  if (!poison) return;
  tes_numbers_fill(room, count, 0);
  tes_transfer_read(core, in, view, in->out.computed ? room : NULL, room + count);
  if (in->out.computed) {
    tes_numbers_fill(tes_words(core, &in->out), count, 0);
    scatter(part, room, tes_words(core, &in->out));
  }
  tes_numbers_fill(poison, count, rest);
  scatter(part, room + count, poison);
  tes_poison_end(core, in);
}

void tes_transfer_store_part(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                             const tes_view_t* part, const tes_word_t* values,
                             const tes_word_t* poison) {
  int64_t count = tes_view_elements(part);
  if (!count || !view->memory->is_tracked) return;
  tes_word_t* room = tes_machine_workspace(core->machine, in, 2 * count);
  if (!room) return;
  if (view->memory->data) collect(part, values, room);
  if (poison) collect(part, poison, room + count);
  tes_transfer_write(core, in, view, room, poison ? room + count : NULL);
}

// The rows of a block lie pages apart, where the processor does not guess what comes next.
static void prefetch_ahead(const tes_memory_t* memory, const tes_runs_t* run) {
  int64_t bytes = run->length * memory->bytes;
  if (!run->rank || bytes > PREFETCH_BYTES ||
      run->outer[0].index + PREFETCH_ROWS >= run->outer[0].size) {
    return;
  }
  const uint8_t* row =
      memory->data + (run->at + PREFETCH_ROWS * run->outer[0].stride) * memory->bytes;
  for (int64_t i = 0; i < bytes; i += CACHE_LINE) __builtin_prefetch(row + i);
}

static void copy_values(const tes_view_t* source, const tes_runs_t* from, const tes_view_t* target,
                        const tes_runs_t* to) {
  if (is_dense(span_of(source, from, 0, INT64_MAX)) &&
      is_dense(span_of(target, to, 0, INT64_MAX))) {
    int bytes = target->memory->bytes;
    prefetch_ahead(source->memory, from);
    memmove(target->memory->data + to->at * bytes, source->memory->data + from->at * bytes,
            (size_t)(to->length * bytes));
    return;
  }
  tes_word_t raw[CHUNK];
  for (int64_t i = 0; i < to->length; i += CHUNK) {
    read_raw(span_of(source, from, i, CHUNK), raw);
    write_raw(span_of(target, to, i, CHUNK), raw);
  }
}

void tes_transfer_copy(tes_core_t* core, const tes_instr_t* in, const tes_view_t* source,
                       const tes_view_t* target) {
  tes_follower_copy(core, source, target);
  if (!target->memory->is_tracked) return;
  bool has_values = target->memory->data != NULL;
  bool is_sound = tes_transfer_is_sound(source, has_values);
  if (is_sound || target->split > 1) write_poison(core, in, target, NULL, 0);
  if (is_sound && !has_values) return;
  core->machine->steps += tes_view_elements(target) / TES_ELEMENTS_PER_STEP;
  tes_runs_t from = tes_runs_begin(source, tes_runs_begin(target, INT64_MAX).length);
  tes_runs_t to = tes_runs_begin(target, from.length);
  bool fits = true;
  for (; to.left; tes_runs_next(&from), tes_runs_next(&to)) {
    if (has_values && source->memory->data) copy_values(source, &from, target, &to);
    for (int64_t i = 0; !is_sound && i < to.length; i += CHUNK) {
      tes_word_t poison[CHUNK];
      read_poison(core, in, span_of(source, &from, i, CHUNK), has_values, poison);
      fits &= write_shadow(span_of(target, &to, i, CHUNK), poison, 0);
    }
  }
  check_shadow(core, in, fits);
}

TES_VECTORIZED static void add_words(bool are_floats, tes_word_t* restrict sums,
                                     const tes_word_t* terms, int64_t count) {
  if (are_floats) {
    for (int64_t i = 0; i < count; i++) sums[i].f += terms[i].f;
  } else {
    for (int64_t i = 0; i < count; i++) sums[i].u += terms[i].u;
  }
}

// Leaves the sums in `out_sums` too.
static void add_values(span_t from, span_t to, tes_word_t* out_sums) {
  tes_dtype_t dtype = to.view->dtype;
  tes_word_t terms[CHUNK];
  read_values(from, terms);
  read_values(to, out_sums);
  add_words(tes_dtype_is_float(dtype), out_sums, terms, to.count);
  tes_numbers_narrow(dtype, out_sums, to.count);
  memcpy(terms, out_sums, sizeof *terms * (size_t)to.count);
  tes_numbers_to_raw(dtype, terms, to.count);
  write_raw(to, terms);
}

// `sums` is NULL unless their NaNs are followed. One that has no poison has arisen here.
static bool add_poison(tes_core_t* core, const tes_instr_t* in, span_t from, span_t to,
                       const tes_word_t* sums) {
  tes_word_t theirs[CHUNK], poison[CHUNK];
  read_poison(core, in, from, to.view->memory->data != NULL, theirs);
  read_poison(core, in, to, false, poison);
  for (int64_t i = 0; i < to.count; i++) {
    poison[i].u = TES_MAX(poison[i].u, theirs[i].u);
    if (!sums || poison[i].u || !isnan(sums[i].f)) continue;
    poison[i].u = (tes_poison_t)tes_machine_nan_mark(core->machine, in->loc,
                                                     "this makes a NaN, by a DMA that adds");
  }
  return write_shadow(to, poison, 0);
}

void tes_transfer_add(tes_core_t* core, const tes_instr_t* in, const tes_view_t* source,
                      const tes_view_t* target) {
  if (!target->memory->is_tracked) return;
  bool has_values = target->memory->data != NULL;
  bool computes = has_values && source->memory->data;
  bool follows_nans =
      computes && core->machine->options.follows_nans && tes_dtype_is_float(target->dtype);
  bool is_sound = tes_transfer_is_sound(source, has_values) && tes_transfer_is_sound(target, false);
  if (is_sound && !has_values) return;
  core->machine->steps += tes_view_elements(target) / TES_ELEMENTS_PER_STEP;
  tes_runs_t from = tes_runs_begin(source, tes_runs_begin(target, INT64_MAX).length);
  tes_runs_t to = tes_runs_begin(target, from.length);
  bool fits = true;
  for (; to.left; tes_runs_next(&from), tes_runs_next(&to)) {
    for (int64_t i = 0; i < to.length; i += CHUNK) {
      span_t terms = span_of(source, &from, i, CHUNK), place = span_of(target, &to, i, CHUNK);
      tes_word_t sums[CHUNK];
      if (computes) add_values(terms, place, sums);
      if (is_sound && !follows_nans) continue;
      fits &= add_poison(core, in, terms, place, follows_nans ? sums : NULL);
    }
  }
  check_shadow(core, in, fits);
}

void tes_transfer_fill(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                       tes_poison_t poison) {
  bool is_discard = poison == TES_UNWRITTEN;
  write_poison(core, in, view, NULL,
               is_discard ? tes_memory_unwritten_poison(core->machine, view->memory) : poison);
  if (!view->memory->data) return;
  core->machine->steps += tes_view_elements(view) / TES_ELEMENTS_PER_STEP;
  tes_word_t raw[CHUNK];
  tes_numbers_fill(raw, CHUNK, poison ? tes_number_unwritten(view->dtype) : 0);
  for (tes_runs_t r = tes_runs_begin(view, INT64_MAX); r.left; tes_runs_next(&r)) {
    for (int64_t i = 0; i < r.length; i += CHUNK) write_raw(span_of(view, &r, i, CHUNK), raw);
  }
}

static bool forget_stretch(tes_shadow_t* shadow, int64_t at, int64_t end) {
  bool fits = true;
  for (int64_t from = at; from < end; at++) {
    tes_poison_t poison = 0;
    at = tes_shadow_find(shadow, at, end, 0, &poison);
    if (at < 0) return tes_shadow_fill(shadow, from, end - from, TES_UNWRITTEN) && fits;
    if (!tes_poison_is_fault(poison)) continue;
    fits &= tes_shadow_fill(shadow, from, at - from, TES_UNWRITTEN);
    from = at + 1;
  }
  return fits;
}

void tes_transfer_forget(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view) {
  if (!view->memory->is_tracked) return;
  core->machine->steps += tes_view_elements(view) / TES_ELEMENTS_PER_STEP;
  bool fits = true;
  for (tes_runs_t r = tes_runs_begin(view, INT64_MAX); r.left; tes_runs_next(&r)) {
    span_t span = span_of(view, &r, 0, INT64_MAX);
    int64_t length = is_contiguous(span) ? span.count : 1;
    for (int part = 0, shift; part < view->parts; part++) {
      for (int64_t i = 0; i < span.count; i += length) {
        int64_t at = locate(span, i, part, &shift);
        fits &= forget_stretch(&view->memory->shadow, at, at + length);
      }
    }
  }
  check_shadow(core, in, fits);
}
