// Of two poisons the greater counts, so origins are numbered downwards: the inputs first, and then
// each in its turn.

#include "src/machine/core/nans.h"

#include <math.h>

#include "src/machine/core/poison.h"

#define ROOM (TES_UNWRITTEN - TES_FIRST_POISON)
#define OF_INPUT (TES_UNWRITTEN - 1)
#define SCAN_BLOCK 1024

static const char uses_constant[] = "this uses a constant NaN";
static const char unwritten_is_nan[] = "a simulation shows unwritten memory as NaN";

// --- Scanning arrays -----------------------------------------------------------------------------

TES_VECTORIZED static bool has_nan_32(const uint8_t* data, int64_t count) {
  int found = 0;
  for (int64_t i = 0; i < count; i++) {
    float value;
    memcpy(&value, data + 4 * i, sizeof value);
    found |= value != value;
  }
  return found;
}

TES_VECTORIZED static bool has_nan_16(const uint8_t* data, int64_t count, int infinity) {
  int found = 0;
  for (int64_t i = 0; i < count; i++) {
    uint16_t bits;
    memcpy(&bits, data + 2 * i, sizeof bits);
    found |= (bits & 0x7fff) > infinity;
  }
  return found;
}

// Every NaN of 8 bits has its exponent all ones, or is the pattern that would be minus zero.
TES_VECTORIZED static bool may_have_nan_8(const uint8_t* data, int64_t count) {
  int found = 0;
  for (int64_t i = 0; i < count; i++) found |= ((data[i] & 0x7f) > 0x7c) | (data[i] == 0x80);
  return found;
}

static bool may_have_nan(tes_dtype_t dtype, const uint8_t* data, int64_t count) {
  switch (tes_dtype_bytes(dtype)) {
    case 1:
      return may_have_nan_8(data, count);
    case 2:
      return has_nan_16(data, count, dtype == TES_F16 ? 0x7c00 : 0x7f80);
    case 4:
      return has_nan_32(data, count);
    default:
      return true;
  }
}

static bool is_nan_at(const tes_array_t* array, int64_t index) {
  tes_dtype_t dtype = array->shape.dtype;
  const uint8_t* element = (const uint8_t*)array->data + index * tes_dtype_bytes(dtype);
  return may_have_nan(dtype, element, 1) && isnan(tes_element_load(dtype, element));
}

int64_t tes_array_find_nan(const tes_array_t* array, int64_t from) {
  tes_dtype_t dtype = array->shape.dtype;
  if (!array->data || !tes_dtype_is_float(dtype)) return -1;
  int64_t count = tes_shape_elements(&array->shape);
  for (int64_t end; from < count; from = end) {
    end = TES_MIN(from + SCAN_BLOCK, count);
    const uint8_t* block = (const uint8_t*)array->data + from * tes_dtype_bytes(dtype);
    if (!may_have_nan(dtype, block, end - from)) continue;
    for (int64_t i = from; i < end; i++) {
      if (is_nan_at(array, i)) return i;
    }
  }
  return -1;
}

// --- Origins -------------------------------------------------------------------------------------

static tes_origin_t* origin_of(const tes_machine_t* machine, tes_poison_t poison) {
  return &machine->origins[1].items[poison - TES_FIRST_POISON];
}

void tes_nans_begin(tes_machine_t* machine) {
  machine->origins[1].items = TES_NEW_ARRAY(machine->arena, tes_origin_t, ROOM);
  machine->origins[1].count = ROOM;
  machine->nan_origins = 1;
  origin_of(machine, OF_INPUT)->reported = true;
}

// While there are numbers to spare, a place gets a new origin whenever another has come between, so
// that their order is that of the run. A new origin has no text yet.
static tes_poison_t find_origin(tes_machine_t* machine, const tes_loc_t* loc, const void* subject,
                                const char* core_name) {
  uintptr_t key[] = {(uintptr_t)loc, (uintptr_t)subject, (uintptr_t)core_name};
  tes_map_value_t* id = tes_map_insert(machine->arena, &machine->origin_ids, key, sizeof key);
  tes_poison_t latest = (tes_poison_t)(TES_UNWRITTEN - machine->nan_origins);
  if (id->integer == latest || (id->integer && machine->nan_origins > ROOM / 2)) {
    return (tes_poison_t)id->integer;
  }
  if (machine->nan_origins == ROOM) return latest;
  id->integer = TES_UNWRITTEN - ++machine->nan_origins;
  // It counts as reported, as it is no fault.
  *origin_of(machine, (tes_poison_t)id->integer) =
      (tes_origin_t){.loc = loc, .core_name = core_name, .reported = true};
  return (tes_poison_t)id->integer;
}

// The host's own cores, by which it reads memory, have no team.
static tes_poison_t find_origin_on(tes_core_t* core, const tes_instr_t* in, const void* subject) {
  if (!core->team) return find_origin(core->machine, in->loc, subject, NULL);
  const tes_loc_t* loc = in->loc->file ? in->loc : &core->team->code->kernel->loc;
  return find_origin(core->machine, loc, subject, core->team->core_count > 1 ? core->name : NULL);
}

tes_poison_t tes_nans_for_poison(tes_core_t* core, const tes_instr_t* in, tes_origin_kind_t kind,
                                 const tes_view_t* view, const char* what) {
  if (kind != TES_ORIGIN_UNWRITTEN) return 0;
  tes_arena_t* arena = core->machine->arena;
  tes_poison_t poison = find_origin_on(core, in, view ? view->memory->name : NULL);
  tes_origin_t* origin = origin_of(core->machine, poison);
  if (origin->text) return poison;
  if (!what && view) {
    what =
        tes_format(arena, "this reads elements of %s that nothing has written", view->memory->name);
  }
  origin->text = tes_format(arena, "%s, and %s", what, unwritten_is_nan);
  return poison;
}

// --- In a kernel ---------------------------------------------------------------------------------

static void set_poison(tes_core_t* core, const tes_instr_t* in, const tes_operand_t* operand,
                       tes_poison_t poison) {
  tes_poison_set(core, &(tes_instr_t){.out = *operand, .tracked = true, .loc = in->loc}, poison);
}

// Constants are shared and hoisted, and so have no line. Theirs are the only NaNs without poison,
// and they have some only while an instruction uses them.
uint64_t tes_nans_before(tes_core_t* core, const tes_instr_t* in) {
  uint64_t constants = 0;
  for (int a = 0; a < TES_MIN(in->arg_count, 64); a++) {
    const tes_operand_t* arg = &in->args[a];
    if (arg->reg == TES_NONE || !tes_dtype_is_float(tes_operand_dtype(arg))) continue;
    if (!arg->count || tes_poison_has(core, arg) || !isnan(tes_words(core, arg)->f)) continue;
    tes_poison_t poison = find_origin_on(core, in, uses_constant);
    origin_of(core->machine, poison)->text = uses_constant;
    set_poison(core, in, arg, poison);
    constants |= UINT64_C(1) << a;
  }
  return constants;
}

// An elementwise op also tells the numbers that gave its `element`.
static const char* describe(const tes_core_t* core, const tes_instr_t* in, int element) {
  tes_text_t text = {.arena = core->machine->arena};
  tes_text_printf(&text, "this makes a NaN, by %s", tes_opcode_name(in->opcode));
  for (int a = 0; a < in->arg_count && in->opcode->spread == tes_spread_elementwise; a++) {
    if (!tes_dtype_is_float(tes_operand_dtype(&in->args[a]))) break;
    tes_text_printf(&text, " %s %g", a ? "and" : "of",
                    (double)tes_words(core, &in->args[a])[element].f);
  }
  return tes_text_string(&text);
}

void tes_nans_after(tes_core_t* core, const tes_instr_t* in, uint64_t constants) {
  for (int a = 0; constants; a++, constants >>= 1) {
    if (constants & 1) set_poison(core, in, &in->args[a], 0);
  }
  if (!in->tracked || in->opcode->kind == TES_OP_ARITH_CONSTANT) return;
  int count = in->out.count;
  tes_dtype_t dtype = tes_operand_dtype(&in->out);
  const tes_word_t* values = tes_words(core, &in->out);
  bool is_float = tes_dtype_is_float(dtype);
  if (!is_float && count > 1 && dtype != TES_BOOL) return;
  if (!is_float || !has_nan_32((const uint8_t*)values, count)) {
    tes_poison_set(core, in, 0);
    return;
  }
  bool had_poison = tes_poison_has(core, &in->out);
  tes_word_t* poison = tes_poison_begin(core, in);
  if (!poison) return;
  tes_poison_t fresh = 0;
  for (int i = 0; i < count; i++) {
    if (!isnan(values[i].f)) {
      poison[i].u = 0;
    } else if (!had_poison || !tes_poison_is_fault((tes_poison_t)poison[i].u)) {
      if (!fresh) {
        fresh = find_origin_on(core, in, NULL);
        tes_origin_t* origin = origin_of(core->machine, fresh);
        if (!origin->text) origin->text = describe(core, in, i);
      }
      poison[i].u = fresh;
    }
  }
  tes_poison_end(core, in);
}

// --- On the host ---------------------------------------------------------------------------------

int64_t tes_machine_nan_mark(tes_machine_t* machine, const tes_loc_t* loc, const char* text) {
  tes_poison_t poison = text ? find_origin(machine, loc, text, NULL) : OF_INPUT;
  tes_origin_t* origin = origin_of(machine, poison);
  if (!origin->text) origin->text = text;
  return poison | TES_MARK_UNWRITTEN | TES_MARK_USED;
}

// A stretch of NaNs that all have one poison.
typedef struct {
  int64_t at;
  int64_t end;
  tes_poison_t poison;
  int64_t poison_end;  // where the memory's next poison starts
} stretch_t;

// Moves on to the memory's next stretch, if there is one. Start with zeros.
static bool next_stretch(const tes_memory_t* memory, stretch_t* stretch) {
  tes_array_t array = {memory->shape, memory->data};
  stretch->at = tes_array_find_nan(&array, stretch->end);
  if (stretch->at < 0) return false;
  if (stretch->at >= stretch->poison_end) {
    stretch->poison_end = tes_shadow_stretch(&memory->shadow, stretch->at, &stretch->poison);
  }
  stretch->end = stretch->at + 1;
  while (stretch->end < stretch->poison_end && is_nan_at(&array, stretch->end)) stretch->end++;
  return true;
}

tes_status_t tes_machine_buffer_claim_nans(tes_machine_t* machine, tes_machine_buffer_t* buffer,
                                           const tes_loc_t* loc, const char* text) {
  for (int device = 0; device < buffer->devices; device++) {
    tes_memory_t* memory = buffer->memories[device];
    for (stretch_t nans = {0}; next_stretch(memory, &nans);) {
      if (nans.poison) continue;
      tes_poison_t poison = (tes_poison_t)tes_machine_nan_mark(machine, loc, text);
      if (!tes_shadow_fill(&memory->shadow, nans.at, nans.end - nans.at, poison)) {
        return tes_machine_out_of_memory(machine, *loc, "following NaNs", 0);
      }
    }
  }
  return TES_OK;
}

// NaNs that no instruction has seen as such rank below all others.
tes_nan_t tes_machine_buffer_oldest_nan(const tes_machine_t* machine,
                                        const tes_machine_buffer_t* buffer, int device) {
  enum { AGE_OF_BITS = 1, AGE_OF_UNWRITTEN = 2 };
  tes_nan_t oldest = {0};
  for (stretch_t nans = {0}; next_stretch(buffer->memories[device], &nans);) {
    int64_t age = nans.poison == TES_UNWRITTEN       ? AGE_OF_UNWRITTEN
                  : tes_poison_is_fault(nans.poison) ? nans.poison
                                                     : AGE_OF_BITS;
    if (age != OF_INPUT && age > oldest.age) oldest = (tes_nan_t){.age = age, .element = nans.at};
  }
  oldest.loc = buffer->options.loc;
  if (oldest.age == AGE_OF_BITS) {
    oldest.text = "this is given bits of another type that make a NaN";
  } else if (oldest.age == AGE_OF_UNWRITTEN) {
    oldest.text =
        tes_format(machine->arena, "this leaves elements unwritten, and %s", unwritten_is_nan);
  } else if (oldest.age) {
    const tes_origin_t* origin = origin_of(machine, (tes_poison_t)oldest.age);
    oldest.loc = *origin->loc;
    oldest.text = origin->core_name
                      ? tes_format(machine->arena, "%s (on %s)", origin->text, origin->core_name)
                      : origin->text;
  }
  return oldest;
}
