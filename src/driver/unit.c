#include "src/driver/unit.h"

#include "src/base/json.h"
#include "src/hopper/hopper.h"
#include "src/lang/lang.h"
#include "src/ptx/launch.h"
#include "src/tpu/tpu.h"

tes_status_t tes_unit_require_tpu(tes_diag_t* diag, const tes_source_t* source) {
  if (source->chip->family == TES_FAMILY_TPU) return TES_OK;
  return tes_error(diag, TES_IN_FILE(source->path), "Mosaic modules are for TPUs, and %s is none",
                   source->chip->name);
}

static tes_status_t read_tes(tes_unit_t* unit) {
  const tes_source_t* source = unit->source;
  tes_lang_options_t options = {
      .path = source->path,
      .text = source->contents,
      .chip = source->chip,
      .defines = source->defines,
      .devices = source->devices,
      .import_roots = source->import_roots.items,
      .import_root_count = source->import_roots.count,
      .for_verifier = unit->purpose == TES_LOAD_TO_VERIFY,
  };
  return tes_lang_compile(unit->ir, &options, &unit->program);
}

// Takes back the errors after `first` messages, which have become refusals. Warnings stay.
static void drop_errors(tes_diag_t* diag, size_t first) {
  size_t end = diag->messages.count;
  tes_diag_rewind(diag, first);
  for (size_t i = first; i < end; i++) {
    tes_message_t message = diag->messages.items[i];
    if (message.severity == TES_SEVERITY_WARNING) tes_diag_add(diag, message);
  }
}

static tes_status_t read_exported(tes_unit_t* unit) {
  const tes_source_t* source = unit->source;
  bool for_verifier = unit->purpose == TES_LOAD_TO_VERIFY;
  size_t first = unit->diag->messages.count;
  tes_status_t status = tes_pallas_read(unit->ir, source->path, source->contents, source->chip,
                                        unit->purpose, &unit->program, &unit->pallas);
  if (status != TES_INCONCLUSIVE || !for_verifier) return status;
  unit->refusals = unit->pallas.refusals;
  drop_errors(unit->diag, first);
  return TES_OK;
}

static tes_status_t read_mosaic(tes_unit_t* unit) {
  const tes_source_t* source = unit->source;
  TES_TRY(tes_unit_require_tpu(unit->diag, source));
  if (source->as_written) tes_diag_add_source(unit->diag, source->path, source->as_written);
  return tes_pallas_read_mosaic(unit->ir, source->path, source->contents, source->chip,
                                TES_MAX(source->devices, 1), unit->purpose == TES_LOAD_TO_VERIFY,
                                &unit->program);
}

static tes_status_t read_ptx(tes_unit_t* unit) {
  const tes_source_t* source = unit->source;
  tes_diag_t* diag = unit->diag;
  if (source->chip->family != TES_FAMILY_HOPPER || source->devices > 1) {
    return tes_error(diag, TES_IN_FILE(source->path), "PTX is for one GPU, such as gpu_h100");
  }
  json_auto_t* description = NULL;
  TES_TRY(tes_json_parse(diag, source->launch_path, source->launch, &description));
  tes_ptx_source_t ptx = {source->path, source->contents, source->launch_path,
                          .description = description};
  TES_PUSH(diag->arena, &ptx.source_roots, tes_path_directory(diag->arena, source->path));
  for (size_t i = 0; i < source->import_roots.count; i++) {
    TES_PUSH(diag->arena, &ptx.source_roots, source->import_roots.items[i]);
  }
  TES_PUSH(diag->arena, &ptx.source_roots, ".");
  size_t first = diag->messages.count;
  tes_status_t status = tes_ptx_read_program(diag, &ptx, &unit->program);
  if (status != TES_INCONCLUSIVE || unit->purpose != TES_LOAD_TO_VERIFY) return status;
  TES_PUSH(diag->arena, &unit->refusals,
           tes_refusal_since(diag, first, unit->program.steps.items[0].kernel));
  drop_errors(diag, first);
  return TES_OK;
}

static tes_status_t (*const front_ends[])(tes_unit_t* unit) = {
    [TES_SOURCE_TES] = read_tes,
    [TES_SOURCE_EXPORTED] = read_exported,
    [TES_SOURCE_MOSAIC] = read_mosaic,
    [TES_SOURCE_PTX] = read_ptx,
};

tes_passes_t tes_chip_passes(tes_arena_t* arena, const tes_chip_t* chip) {
  return chip->family == TES_FAMILY_TPU ? tes_tpu_passes(arena) : tes_hopper_passes(arena);
}

// A step holds the first part of its launch, which therefore answers for the others' DMAs too.
static void gather_flights(const tes_kernel_t* kernel) {
  for (const tes_kernel_t* part = kernel->next_part; part; part = part->next_part) {
    for (int i = 0; i < tes_kernel_buffer_count(kernel); i++) {
      kernel->arguments[i].is_read_in_flight |= part->arguments[i].is_read_in_flight;
      kernel->arguments[i].is_written_in_flight |= part->arguments[i].is_written_in_flight;
    }
  }
}

static tes_status_t expand(tes_unit_t* unit, int split_choice) {
  const tes_chip_t* chip = unit->source->chip;
  size_t kept = 0;
  for (size_t i = 0; i < unit->program.kernels.count; i++) {
    tes_kernel_t* kernel = unit->program.kernels.items[i];
    kernel->split_choice = split_choice;
    size_t first = unit->diag->messages.count;
    tes_status_t status = chip->family == TES_FAMILY_TPU
                              ? tes_tpu_expand(unit->ir, chip, kernel)
                              : tes_hopper_expand(unit->ir, chip, kernel);
    if (status == TES_INCONCLUSIVE && unit->purpose == TES_LOAD_TO_VERIFY) {
      TES_PUSH(unit->ir->arena, &unit->refusals, tes_refusal_since(unit->diag, first, kernel));
      drop_errors(unit->diag, first);
      continue;
    }
    TES_TRY(status);
    unit->program.kernels.items[kept++] = kernel;
  }
  unit->program.kernels.count = kept;
  for (size_t i = 0; i < unit->program.kernels.count; i++) {
    gather_flights(unit->program.kernels.items[i]);
  }
  return TES_OK;
}

static tes_status_t load(tes_diag_t* diag, const tes_source_t* source, tes_purpose_t purpose,
                         int split_choice, tes_unit_t* out_unit) {
  *out_unit = (tes_unit_t){.diag = diag,
                           .source = source,
                           .ir = tes_ir_create(diag),
                           .purpose = purpose,
                           .first_source = diag->source_names.count};
  out_unit->ir->watch = source->watch;
  TES_TRY(front_ends[source->kind](out_unit));
  return expand(out_unit, split_choice);
}

tes_status_t tes_unit_load(tes_diag_t* diag, const tes_source_t* source, tes_purpose_t purpose,
                           tes_unit_t* out_unit) {
  size_t first = diag->messages.count;
  tes_status_t status = load(diag, source, purpose, 0, out_unit);
  if (status != TES_INCONCLUSIVE || purpose != TES_LOAD_TO_SHIP || !out_unit->pallas.jax_version ||
      source->chip->family != TES_FAMILY_TPU) {
    return status;
  }
  // Pallas's own StableHLO is what ships, so what Tessera cannot model in it is only a warning.
  out_unit->only_ships = true;
  for (size_t i = first; i < diag->messages.count; i++) {
    tes_severity_t* severity = &diag->messages.items[i].severity;
    if (*severity == TES_SEVERITY_ERROR) *severity = TES_SEVERITY_WARNING;
  }
  return TES_OK;
}

tes_status_t tes_unit_reload(const tes_unit_t* unit, int split_choice, tes_unit_t* out_unit) {
  size_t first = unit->diag->messages.count;
  TES_TRY(load(unit->diag, unit->source, unit->purpose, split_choice, out_unit));
  tes_diag_rewind(unit->diag, first);  // any warning was given the first time
  return TES_OK;
}

void tes_unit_destroy(tes_unit_t* unit) { tes_ir_destroy(unit->ir); }

// What Tessera ships asks for the VMEM that it needs; Pallas's own StableHLO ships as it is.
const char* tes_unit_vmem_warning(const tes_unit_t* unit, tes_kernel_t* kernel) {
  if (!unit->pallas.jax_version) return NULL;
  return tes_tpu_describe_excess(unit->ir, unit->source->chip, kernel);
}
