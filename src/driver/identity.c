#include "src/driver/identity.h"

#include <string.h>

#include "src/base/sha256.h"
#include "src/hopper/hopper.h"
#include "src/package/binding.h"
#include "src/ptx/launch.h"
#include "src/tpu/tpu.h"

static const char* hash_text(tes_arena_t* arena, const char* text) {
  return tes_sha256(arena, (tes_bytes_t){text, strlen(text)});
}

// The name of the program is fixed here, so that the hash does not depend on it.
static tes_status_t emit_for_tpu(const tes_unit_t* unit, tes_bytes_t* out_code) {
  tes_program_t unnamed = unit->program;
  unnamed.name = "program";
  tes_files_t files = {0};
  TES_TRY(tes_tpu_emit(unit->ir, unit->source->chip, &unnamed, &files));
  *out_code = files.items[0].contents;
  return TES_OK;
}

// Only a program of one launch compiles. All launches are hashed even so, lest a program of several
// get the hash of its first launch alone.
static tes_status_t emit_for_hopper(const tes_unit_t* unit, tes_bytes_t* out_code) {
  tes_text_t code = {.arena = unit->diag->arena};
  for (size_t i = 0; i < unit->program.steps.count; i++) {
    const tes_kernel_t* kernel = unit->program.steps.items[i].kernel;
    if (!kernel) continue;
    tes_hopper_binary_t binary;
    TES_TRY(tes_hopper_lower(unit->ir, unit->source->chip, kernel, &binary));
    tes_text_printf(&code, "%s%s", binary.launch_json, binary.ptx);
  }
  *out_code = (tes_bytes_t){tes_text_string(&code), code.size};
  return TES_OK;
}

static void list_ptx_launches(const tes_steps_t* steps, tes_text_t* out) {
  for (size_t i = 0; i < steps->count; i++) {
    const tes_step_t* step = &steps->items[i];
    if (step->ptx) tes_text_printf(out, " %s", step->ptx->hash);
    for (size_t k = 0; k < step->blocks.count; k++) {
      list_ptx_launches(&step->blocks.items[k].steps, out);
    }
  }
}

static const char* hash_code(const tes_unit_t* unit) {
  tes_arena_t* arena = unit->diag->arena;
  const tes_chip_t* chip = unit->source->chip;
  tes_bytes_t code = unit->pallas.jax_version ? unit->pallas.stablehlo : unit->source->contents;
  if (unit->source->kind == TES_SOURCE_TES &&
      (chip->family == TES_FAMILY_TPU ? emit_for_tpu : emit_for_hopper)(unit, &code) != TES_OK) {
    return NULL;
  }
  tes_text_t all = {.arena = arena};
  tes_text_printf(&all, "%s %d %s", chip->name, tes_mesh_devices(&unit->program.mesh),
                  tes_sha256(arena, code));
  list_ptx_launches(&unit->program.steps, &all);
  return hash_text(arena, all.data);
}

// The verifier's controls are part of what a .tes source became, so it is loaded again without. So
// is a recording that has been run, which has only its results.
static const char* hash_as_shipped(const tes_unit_t* unit) {
  tes_unit_t shipped;
  bool is_loaded = tes_unit_load(unit->diag, unit->source, TES_LOAD_TO_SHIP, &shipped) == TES_OK;
  const char* hash = is_loaded ? hash_code(&shipped) : NULL;
  tes_unit_destroy(&shipped);
  return hash;
}

// NULL if the program does not compile; the reason is left for `compile` to give.
static const char* hash_shipped_code(const tes_unit_t* unit) {
  tes_diag_t* diag = unit->diag;
  size_t messages = diag->messages.count;
  bool differs = unit->purpose == TES_LOAD_TO_VERIFY && unit->source->kind == TES_SOURCE_TES;
  differs |= unit->purpose == TES_LOAD_TO_RUN && unit->pallas.is_recorded;
  tes_watch_t* watch = unit->source->watch;
  if (watch) watch->is_muted = true;
  const char* hash = differs ? hash_as_shipped(unit) : hash_code(unit);
  if (watch) watch->is_muted = false;
  tes_diag_rewind(diag, messages);
  return hash;
}

// The front end has registered each file that it read, in the order of the imports. Folders differ
// from run to run, so files of one name share an entry.
static tes_defines_t hash_registered_sources(const tes_unit_t* unit) {
  const tes_diag_t* diag = unit->diag;
  tes_defines_t hashes = {0};
  for (size_t i = unit->first_source; i < diag->source_names.count; i++) {
    const char* path = diag->source_names.items[i];
    const char* name = tes_streq(path, unit->source->path) ? TES_MAIN_SOURCE : tes_path_base(path);
    size_t at = 0;
    while (at < hashes.count && !tes_streq(hashes.items[at].name, name)) at++;
    if (at == hashes.count) TES_PUSH(diag->arena, &hashes, {name, ""});
    const char* text = tes_map_get(&diag->sources, path);
    hashes.items[at].value =
        hash_text(diag->arena, tes_format(diag->arena, "%s%s", hashes.items[at].value, text));
  }
  return hashes;
}

static tes_defines_t hash_sources(const tes_unit_t* unit) {
  // What PTX was compiled from is only quoted, and may be absent.
  if (unit->source->kind == TES_SOURCE_PTX) {
    tes_defines_t hashes = {0};
    TES_PUSH(unit->diag->arena, &hashes, {TES_MAIN_SOURCE, unit->program.steps.items[0].ptx->hash});
    return hashes;
  }
  return unit->pallas.jax_version ? tes_pallas_source_hashes(unit->diag, unit->source->contents)
                                  : hash_registered_sources(unit);
}

static json_t* describe_pairs(tes_defines_t pairs) {
  json_t* object = json_object();
  for (size_t i = 0; i < pairs.count; i++) {
    json_object_set_new(object, pairs.items[i].name, json_string(pairs.items[i].value));
  }
  return object;
}

json_t* tes_unit_identity(const tes_unit_t* unit) {
  return json_pack("{ss si so ss?}", "target", unit->source->chip->name, "devices",
                   tes_mesh_devices(&unit->program.mesh), "params",
                   describe_pairs(unit->program.params), TES_CODE_KEY, hash_shipped_code(unit));
}

json_t* tes_unit_identity_with_sources(const tes_unit_t* unit) {
  json_t* identity = tes_unit_identity(unit);
  json_object_set_new(identity, TES_SOURCES_KEY, describe_pairs(hash_sources(unit)));
  return identity;
}

void tes_unit_bind_proof(const tes_unit_t* unit, tes_verification_t* verification) {
  tes_defines_t sources = hash_sources(unit);
  for (size_t i = 0; i < sources.count; i++) {
    tes_verify_source(verification, sources.items[i].name, sources.items[i].value);
  }
  tes_verify_code(verification, hash_shipped_code(unit));
}
