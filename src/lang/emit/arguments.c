#include "src/lang/emit/arguments.h"

#include <string.h>

#include "src/lang/emit/values.h"

static void add_option(tes_arguments_t* a, const tes_option_t* option) {
  tes_emitter_t* e = a->e;
  size_t i = 0;
  while (a->names[i] && !tes_streq(a->names[i], option->name)) i++;
  e->loc = option->loc;
  if (!a->names[i]) {
    tes_emit_error(e, "'%s' is not an option here%s", option->name,
                   tes_suggest_or_list(e->arena, option->name, a->names, i));
    a->failed = true;
  } else if (tes_argument_given(a, (int)i)) {
    tes_emit_error(e, "'%s' is given twice", option->name);
  } else {
    bool is_evaluated = option->value && !tes_streq(option->name, "split");
    a->values[i] = is_evaluated ? tes_emit_expression(e, option->value) : tes_term_bool(true);
    a->locs[i] = e->loc;
  }
}

tes_arguments_t* tes_emit_options(tes_emitter_t* e, tes_options_t options,
                                  const char* const* names) {
  tes_loc_t loc = e->loc;
  tes_arguments_t* a = TES_NEW(e->arena, tes_arguments_t);
  a->e = e;
  a->names = names;
  tes_emit_spend(e, TES_MAX_ARGUMENTS + (int64_t)options.count);
  for (size_t i = 0; i < options.count; i++) add_option(a, &options.items[i]);
  e->loc = loc;
  return a;
}

const char* tes_parameter_name(tes_arena_t* arena, const char* parameter) {
  return tes_arena_copy(arena, parameter, strcspn(parameter, "?*!"));
}

bool tes_argument_given(const tes_arguments_t* a, int i) {
  return a->values[i].kind != TES_TERM_NONE;
}

tes_term_t tes_argument_refuse(tes_arguments_t* a, int i, const char* wanted) {
  tes_emitter_t* e = a->e;
  const char* name = tes_parameter_name(e->arena, a->names[i]);
  const char* what = a->builtin ? tes_format(e->arena, "'%s' of %s", name, a->builtin->name)
                                : tes_format(e->arena, "what follows '%s'", name);
  tes_loc_t loc = e->loc;
  if (a->locs[i].file) e->loc = a->locs[i];
  tes_emit_mismatch(e, what, wanted, a->values[i]);
  e->loc = loc;
  a->failed = true;
  return TES_ERROR_TERM;
}

tes_term_t tes_argument_of_kind(tes_arguments_t* a, int i, tes_term_kind_t kind,
                                const char* wanted) {
  if (a->values[i].kind == kind) return a->values[i];
  if (tes_argument_given(a, i)) tes_argument_refuse(a, i, wanted);
  return TES_NO_TERM;
}

int64_t tes_argument_int(tes_arguments_t* a, int i, int64_t low, int64_t high, int64_t fallback) {
  tes_term_t term = a->values[i];
  if (term.kind == TES_TERM_INT && term.integer >= low && term.integer <= high) return term.integer;
  if (!tes_argument_given(a, i)) return fallback;
  tes_argument_refuse(
      a, i,
      tes_format(a->e->arena, "a constant from %lld to %lld", (long long)low, (long long)high));
  return fallback;
}

bool tes_argument_bool(tes_arguments_t* a, int i, bool fallback) {
  tes_term_t term = tes_argument_of_kind(a, i, TES_TERM_BOOL, "a constant boolean");
  return term.kind == TES_TERM_BOOL ? term.integer != 0 : fallback;
}

int tes_argument_axis(tes_arguments_t* a, int i, int rank) {
  int axis = (int)tes_argument_int(a, i, -rank, rank - 1, 0);
  return axis < 0 ? axis + rank : axis;
}

tes_dtype_t tes_argument_dtype(tes_arguments_t* a, int i, tes_dtype_t fallback) {
  tes_term_t term = a->values[i];
  if (term.kind == TES_TERM_TYPE && term.shape.rank == 0 && !tes_is_sync_type(term.shape.dtype)) {
    return term.shape.dtype;
  }
  if (tes_argument_given(a, i)) tes_argument_refuse(a, i, "an element type");
  return fallback;
}

MlirValue tes_argument_i32(tes_arguments_t* a, int i) {
  tes_term_t term = a->values[i];
  if (!tes_argument_given(a, i)) return (MlirValue){0};
  if (term.kind != TES_TERM_INT &&
      (term.kind != TES_TERM_VALUE || term.shape.rank > 0 || term.shape.dtype != TES_I32)) {
    term = tes_argument_refuse(a, i, "an integer or an i32");
  }
  return tes_emit_i32(a->e, term, "it");
}

tes_term_t tes_argument_tile(tes_arguments_t* a, int i) {
  tes_term_t term = a->values[i];
  if ((term.kind != TES_TERM_VALUE && term.kind != TES_TERM_REF) || term.shape.rank == 0) {
    return tes_argument_refuse(a, i, "a tile");
  }
  term = tes_emit_read(a->e, term, "it");
  a->failed |= tes_term_failed(term);
  return term;
}

tes_term_t tes_argument_array(tes_arguments_t* a, int i) {
  tes_term_t term = a->values[i];
  if (term.kind == TES_TERM_REF && !tes_is_sync_type(term.shape.dtype)) return term;
  bool is_element = term.kind == TES_TERM_VALUE && term.shape.rank == 0;
  return tes_argument_refuse(
      a, i, is_element ? "a reference (to one element: a[i +: 1])" : "a reference to an array");
}

tes_term_t tes_argument_semaphore(tes_arguments_t* a, int i, tes_dtype_t dtype) {
  tes_term_t term = a->values[i];
  if (term.kind == TES_TERM_REF && term.shape.dtype == dtype && term.shape.rank == 0) return term;
  return tes_argument_refuse(a, i, tes_format(a->e->arena, "one %s", tes_dtype_name(dtype)));
}
