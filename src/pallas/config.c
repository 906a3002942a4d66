// A custom call's backend_config: the part of a kernel's description that is not in its module.
// Each key is understood, or known to be harmless, or makes the kernel inconclusive.

#include "src/pallas/mosaic.h"

// These tune the TPU compiler or switch its run-time checks off, and change nothing that is proved.
static const char* const harmless_keys[] = {
    "allow_input_fusion",    "cost_estimate",
    "debug_locations",       "device_type",
    "disable_bounds_checks", "disable_semaphore_checks",
    "flag_configs",          "internal_scratch_in_bytes",
    "kernel_metadata",       "megachip_parallelism_config",
    "needs_hlo_passes",      "needs_layout_passes",
    "serialization_format",  "shape_invariant_numerics",
};

static bool is_harmless(const char* key) {
  for (size_t i = 0; i < TES_COUNT(harmless_keys); i++) {
    if (tes_streq(key, harmless_keys[i])) return true;
  }
  return false;
}

// The colors of semaphores, and of SparseCore's memories, give TES_SPACE_ANY.
static tes_space_t space_of_color(const json_t* color) {
  static const tes_space_t spaces[] = {
      [0] = TES_SPACE_HBM, [1] = TES_SPACE_VMEM, [4] = TES_SPACE_SMEM, [5] = TES_SPACE_HOST};
  json_int_t number = json_is_integer(color) ? json_integer_value(color) : -1;
  return number >= 0 && number < (json_int_t)TES_COUNT(spaces) ? spaces[number] : TES_SPACE_ANY;
}

static void pin(tes_argument_t* arguments, int count, const json_t* colors) {
  for (size_t i = 0; i < json_array_size(colors); i++) {
    const json_t* entry = json_array_get(colors, i);
    const json_t* index = json_object_get(entry, "operand_index");
    if (!index) index = json_array_get(json_object_get(entry, "shape_index"), 0);
    json_int_t position = json_integer_value(index);  // a single output has no index, and gives 0
    if (position < 0 || position >= count) continue;
    arguments[position].is_pinned = true;
    arguments[position].pinned_space = space_of_color(json_object_get(entry, "color"));
  }
}

tes_status_t tes_mosaic_configure(tes_diag_t* diag, json_t* config, tes_kernel_t* kernel) {
  tes_status_t status = TES_OK;
  const char* key = NULL;
  json_t* value = NULL;
  json_object_foreach(config, key, value) {
    if (tes_streq(key, "custom_call_config")) {
      if (tes_mosaic_configure(diag, value, kernel) != TES_OK) status = TES_INCONCLUSIVE;
    } else if (tes_streq(key, "collective_id") && json_is_integer(value) &&
               json_integer_value(value) >= 0 && json_integer_value(value) <= INT32_MAX) {
      kernel->collective_id = (int)json_integer_value(value);
    } else if (tes_streq(key, "has_communication") && json_is_boolean(value)) {
      kernel->communicates = json_is_true(value);
    } else if (tes_streq(key, "skip_device_barrier") && json_is_boolean(value)) {
      kernel->skip_device_barrier = json_is_true(value);
    } else if (tes_streq(key, "input_memory_space_colors")) {
      pin(kernel->arguments, kernel->input_count, value);
    } else if (tes_streq(key, "output_memory_space_colors")) {
      pin(kernel->arguments + kernel->input_count, kernel->output_count, value);
    } else if (tes_streq(key, "sparse_core_config")) {
      const char* tiling = json_string_value(json_object_get(value, "tiling"));
      kernel->may_be_untiled = !tiling || !tes_streq(tiling, "TILING_COMPACT");
    } else if (tes_streq(key, "scoped_memory_configs")) {
      kernel->vmem_limit_bytes =
          json_integer_value(json_object_get(json_array_get(value, 0), "size"));
    } else if (!is_harmless(key)) {
      status = tes_fail(diag, TES_INCONCLUSIVE, kernel->loc,
                        "the config key '%s' of %s is not modelled", key, kernel->name);
    }
  }
  kernel->communicates |= status != TES_OK;  // such a key may order the devices
  return status;
}
