// Mosaic keeps no names, so the exporter lists the signatures of the traced functions. One fits a
// list of references if it has as many, of the same sizes. Waivers go by names and places,
// so where several fit, only what they agree on is taken.

#include "src/ir/ops.h"
#include "src/pallas/names.h"

static bool fits(const json_t* signature, const tes_match_query_t* query) {
  const json_t* sizes = json_object_get(signature, query->key);
  bool is_scoped = !tes_op_is(query->body, TES_OP_FUNC_FUNC);
  if (!sizes || json_is_true(json_object_get(signature, "scoped")) != is_scoped ||
      json_array_size(sizes) != query->references.count) {
    return false;
  }
  for (size_t i = 0; i < query->references.count; i++) {
    tes_shape_t shape = tes_type_of(query->references.items[i]).shape;
    if (!tes_shape_is_valid(&shape) ||
        json_integer_value(json_array_get(sizes, i)) != tes_shape_elements(&shape)) {
      return false;
    }
  }
  return true;
}

bool tes_match_is_at(const json_t* place, const tes_loc_t* loc) {
  if (loc->line != json_integer_value(json_object_get(place, "line"))) return false;
  const char* file = json_string_value(json_object_get(place, "file"));
  return file && loc->file && tes_streq(loc->file, file);
}

static bool holds_place(tes_ir_t* ir, tes_ops_t ops, const json_t* place) {
  for (size_t i = 0; i < ops.count; i++) {
    const tes_loc_t* loc = tes_ir_loc(ir, mlirOperationGetLocation(ops.items[i]));
    for (; loc; loc = loc->caller) {
      if (tes_match_is_at(place, loc)) return true;
    }
  }
  return false;
}

tes_match_t tes_match_narrow(tes_ir_t* ir, tes_match_t match, MlirOperation body) {
  if (match.count < 2) return match;
  tes_ops_t ops = tes_op_collect_all(ir, body);
  tes_match_t kept = {0};
  for (size_t i = 0; i < match.count; i++) {
    if (holds_place(ir, ops, json_object_get(match.items[i], "last_line"))) {
      TES_PUSH(ir->arena, &kept, match.items[i]);
    }
  }
  return kept.count ? kept : match;
}

tes_match_t tes_match_signatures(const tes_namer_t* namer, tes_match_query_t query) {
  tes_match_t match = {0};
  int best = -1;
  for (size_t i = 0; i < json_array_size(namer->signatures); i++) {
    const json_t* signature = json_array_get(namer->signatures, i);
    const char* own = json_string_value(json_object_get(signature, "function"));
    int score = (own && tes_streq(own, query.function)) +
                (json_integer_value(json_object_get(signature, "line")) == query.line);
    if (score < best || !fits(signature, &query)) continue;
    if (score > best) match.count = 0;
    TES_PUSH(namer->ir->arena, &match, signature);
    best = score;
  }
  return tes_match_narrow(namer->ir, match, query.body);
}

const json_t* tes_match_agreed(tes_match_t match, const char* key, int index) {
  const json_t* first = NULL;
  for (size_t i = 0; i < match.count; i++) {
    const json_t* value = json_object_get(match.items[i], key);
    if (index != TES_WHOLE_FIELD) value = json_array_get(value, (size_t)index);
    if (i == 0) first = value;
    if (!json_equal(first, value)) return NULL;
  }
  return first;
}

const char* tes_match_text(tes_ir_t* ir, tes_match_t match, const char* key, int index) {
  const char* text = json_string_value(tes_match_agreed(match, key, index));
  return text && *text ? tes_arena_strdup(ir->arena, text) : NULL;
}
