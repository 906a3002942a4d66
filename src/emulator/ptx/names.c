// Scopes, and the slots that names and literals stand for.

#include <stdlib.h>
#include <string.h>

#include "src/emulator/ptx/parser.h"

// The first half of a slot's key is its kind, the address of a register's declaration, or this.
enum { VARIABLE = TES_PTX_DYNAMIC_SHARED + 1 };

tes_status_t tes_ptx_declare(tes_ptx_parser_t* parser, tes_ptx_name_t meaning) {
  const char* name = meaning.name;
  if (tes_map_get(&parser->scope->names, name)) {
    return tes_error(parser->diag, parser->lexer.loc, "'%s' is declared twice", name);
  }
  tes_map_put(parser->arena, &parser->scope->names, name,
              tes_arena_copy(parser->arena, &meaning, sizeof meaning));
  return TES_OK;
}

// The range that holds a name such as %r12, or NULL.
static const tes_ptx_name_t* find_range(const tes_ptx_scope_t* scope, const char* name) {
  size_t stem = strlen(name);
  while (stem && name[stem - 1] >= '0' && name[stem - 1] <= '9') stem--;
  const tes_map_value_t* found = name[stem] ? tes_map_find(&scope->names, name, stem) : NULL;
  const tes_ptx_name_t* range = found ? found->pointer : NULL;
  if (!range || range->kind != TES_PTX_NAME_RANGE) return NULL;
  return strtoull(name + stem, NULL, 10) < range->size ? range : NULL;
}

const tes_ptx_name_t* tes_ptx_look_up(const tes_ptx_scope_t* scope, const char* name) {
  for (; scope; scope = scope->parent) {
    const tes_ptx_name_t* found = tes_map_get(&scope->names, name);
    if (!found || found->kind == TES_PTX_NAME_RANGE) found = find_range(scope, name);
    if (found) return found;
  }
  return NULL;
}

// The entry for a slot's number, which is 0 until the slot is made.
static int64_t* slot_entry(tes_ptx_parser_t* parser, uint64_t what, uint64_t which) {
  const uint64_t key[] = {what, which};
  return &tes_map_insert(parser->arena, &parser->slots, key, sizeof key)->integer;
}

static tes_status_t intern(tes_ptx_parser_t* parser, int64_t* entry, tes_ptx_slot_t slot,
                           uint32_t* out_slot) {
  if (!*entry) {
    if (parser->kernel->slots.count == TES_PTX_MAX_SLOTS) {
      return tes_ptx_refuse(parser, "an entry may use at most %d registers and literals",
                            TES_PTX_MAX_SLOTS);
    }
    *entry = (int64_t)parser->kernel->slots.count;
    TES_PUSH(parser->arena, &parser->kernel->slots, slot);
  }
  *out_slot = (uint32_t)*entry;
  return TES_OK;
}

tes_status_t tes_ptx_value_slot(tes_ptx_parser_t* parser, tes_ptx_slot_kind_t kind, uint64_t value,
                                uint32_t* out_slot) {
  return intern(parser, slot_entry(parser, kind, value), (tes_ptx_slot_t){kind, value, NULL},
                out_slot);
}

tes_status_t tes_ptx_carry_slot(tes_ptx_parser_t* parser, uint32_t* out_slot) {
  return intern(parser, slot_entry(parser, TES_PTX_REGISTER, 0),
                (tes_ptx_slot_t){TES_PTX_REGISTER, 0, "the carry flag"}, out_slot);
}

static tes_status_t shared_slot(tes_ptx_parser_t* parser, const tes_ptx_name_t* variable,
                                uint32_t* out_slot) {
  if (!variable->size) {
    parser->dynamic_alignment = TES_MAX(parser->dynamic_alignment, variable->alignment);
    return tes_ptx_value_slot(parser, TES_PTX_DYNAMIC_SHARED, 0, out_slot);
  }
  int64_t* entry = slot_entry(parser, VARIABLE, variable->declared_at);
  uint32_t* used = &parser->kernel->static_shared_bytes;
  uint32_t offset = tes_ptx_align(TES_PTX_RESERVED_SHARED + *used, variable->alignment);
  if (!*entry) {
    *used = offset + variable->size - TES_PTX_RESERVED_SHARED;
    TES_PUSH(parser->arena, &parser->kernel->shared_variables,
             (tes_ptx_variable_t){tes_ptx_demangle(parser->arena, variable->name), offset,
                                  variable->size});
  }
  if (*used > parser->max_static_shared) {
    return tes_error(parser->diag, parser->lexer.loc,
                     "static shared variables take %u bytes; the limit is %u", *used,
                     parser->max_static_shared);
  }
  return intern(parser, entry, (tes_ptx_slot_t){TES_PTX_STATIC_SHARED, offset, NULL}, out_slot);
}

static tes_status_t register_slot(tes_ptx_parser_t* parser, const tes_ptx_name_t* declaration,
                                  const char* name, uint32_t* out_slot) {
  const char* digits = name + strlen(name);
  while (digits > name && digits[-1] >= '0' && digits[-1] <= '9') digits--;
  int64_t* entry = slot_entry(parser, (uintptr_t)declaration, strtoull(digits, NULL, 10));
  return intern(parser, entry, (tes_ptx_slot_t){TES_PTX_REGISTER, 0, name}, out_slot);
}

static tes_status_t global_slot(tes_ptx_parser_t* parser, const tes_ptx_name_t* variable,
                                uint32_t* out_slot) {
  uint32_t offset = 0;
  int64_t* entry = slot_entry(parser, VARIABLE, variable->declared_at);
  if (!*entry) TES_TRY(tes_ptx_place_global(parser, variable, &offset));
  return intern(parser, entry,
                (tes_ptx_slot_t){TES_PTX_LITERAL, TES_PTX_PARAM_WINDOW + offset, NULL}, out_slot);
}

static tes_status_t undeclared_slot(tes_ptx_parser_t* parser, const char* name,
                                    uint32_t* out_slot) {
  // How the names of PTX's other special registers start.
  static const char* const lacking[] = {"%aggr_smem_size", "%clock_hi", "%current_graph_exec",
                                        "%envreg",         "%gridid",   "%is_explicit_cluster",
                                        "%nwarpid",        "%pm",       "%reserved_smem_offset",
                                        "%total_smem_size"};
  uint64_t special = 0;
  if (tes_ptx_find_special(name, &special)) {
    return tes_ptx_value_slot(parser, TES_PTX_SPECIAL, special, out_slot);
  }
  for (size_t i = 0; i < TES_COUNT(lacking); i++) {
    if (!tes_starts_with(name, lacking[i])) continue;
    return tes_ptx_refuse(parser, "the emulator does not know the special register '%s'", name);
  }
  return tes_error(parser->diag, parser->lexer.loc,
                   "'%s' is not a declared register or variable, nor a special register", name);
}

tes_status_t tes_ptx_name_slot(tes_ptx_parser_t* parser, const char* name, uint32_t* out_slot) {
  const tes_ptx_name_t* found = tes_ptx_look_up(parser->scope, name);
  switch (found ? found->kind : TES_PTX_NAME_LABEL) {
    case TES_PTX_NAME_REGISTER:
    case TES_PTX_NAME_RANGE:
      return register_slot(parser, found, name, out_slot);
    case TES_PTX_NAME_SHARED:
      return shared_slot(parser, found, out_slot);
    case TES_PTX_NAME_GLOBAL:
      return global_slot(parser, found, out_slot);
    case TES_PTX_NAME_OFFSET:
    case TES_PTX_NAME_ARGUMENT:
      return tes_ptx_value_slot(parser, TES_PTX_LITERAL, found->position, out_slot);
    case TES_PTX_NAME_FUNCTION:
      return tes_ptx_refuse(
          parser, "the emulator does not know indirect calls, so '%s' has no address", name);
    default:
      return undeclared_slot(parser, name, out_slot);
  }
}
