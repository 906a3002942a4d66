// `run`: simulates a program, and writes its outputs.

#include "src/cli/run.h"

#include <inttypes.h>
#include <stdio.h>

#include "src/base/json.h"
#include "src/base/npy.h"
#include "src/cli/commands.h"
#include "src/cli/input_files.h"
#include "src/cli/load.h"
#include "src/cli/tools.h"
#include "src/cli/worker.h"
#include "src/driver/identity.h"

static const char* const place_names[] = {[TES_SIMULATE_ON_MACHINE] = "machine",
                                          [TES_SIMULATE_ON_EMULATOR] = "emulator",
                                          [TES_SIMULATE_ON_CARD] = "card"};

static tes_status_t parse_place(tes_diag_t* diag, void* place, const char* name) {
  for (size_t i = 0; i < TES_COUNT(place_names); i++) {
    if (!tes_streq(name, place_names[i])) continue;
    *(tes_simulation_place_t*)place = (tes_simulation_place_t)i;
    return TES_OK;
  }
  return tes_error(diag, TES_NOWHERE, "--on is machine, emulator or card, not '%s'", name);
}

tes_status_t tes_cli_run_parse(tes_diag_t* diag, int argc, char** argv, bool writes_outputs,
                               tes_cli_run_t* out_run, bool* out_helped) {
  *out_run = (tes_cli_run_t){0};
  tes_simulation_options_t* options = &out_run->options;
  const char* max_memory = NULL;
  const tes_flag_t own[] = {
      {"-o", "DIR", "where the outputs go", .required = writes_outputs,
       .string = &out_run->directory},
      {"--on", "PLACE", "machine; or, for a GPU, emulator or card", .call = parse_place},
      {"--max-steps", "N", "give up after this many steps", .min = 1, .max = INT64_MAX,
       .integer = &options->max_steps},
      {"--max-memory", "SIZE", "the most simulated memory, such as 16G", .string = &max_memory},
      {"--record", "FILE", "write what is run, as `test` records it", .string = &out_run->record},
  };
  const tes_syntax_t syntax = {
      .usage = "run FILE --target T -o DIR [--in X.npy]...",
      .about = "Simulates the program, and writes out0.npy, out1.npy and so on.",
      .flags = own,
      .flag_count = TES_COUNT(own),
      .context = &options->place,
  };
  TES_TRY(tes_source_flags_parse(diag, syntax, argc, argv, &out_run->flags, out_helped));
  if (*out_helped) return TES_OK;
  return tes_parse_size(diag, "--max-memory", max_memory, &options->max_memory);
}

tes_status_t tes_cli_run_simulate(const tes_cli_run_t* run, const tes_unit_t* unit,
                                  tes_arrays_t arrays, tes_simulation_t* out_simulation) {
  *out_simulation = (tes_simulation_t){0};
  tes_words_t paths = run->flags.inputs;
  TES_TRY(tes_inputs_check_count(unit, paths.count + arrays.count));
  if (paths.count > 0) TES_TRY(tes_cli_read_inputs(unit, paths, &arrays));
  TES_TRY(tes_inputs_complete(unit, arrays, &arrays));
  TES_TRY(tes_inputs_require_values(unit, arrays, "give each input with --in"));
  tes_simulation_options_t options = run->options;
  if (options.place == TES_SIMULATE_ON_CARD && unit->source->chip->family == TES_FAMILY_HOPPER) {
    TES_TRY(tes_tool_require(unit->diag, TES_TOOL_PTXAS, &options.ptxas));
  }
  tes_worker_t worker = {0};
  options.host = tes_worker_callback(&worker);
  tes_status_t status = tes_unit_simulate(unit, &options, arrays, out_simulation);
  tes_worker_stop(&worker);
  return status;
}

static tes_status_t write_record(const tes_unit_t* unit, const char* path) {
  json_auto_t* identity = tes_unit_identity_with_sources(unit);
  tes_bytes_t text = tes_json_format(unit->diag->arena, identity);
  return tes_file_write(unit->diag, path, text.data, text.size);
}

static tes_status_t run_unit(const tes_cli_run_t* run, const tes_unit_t* unit) {
  if (run->record) TES_TRY(write_record(unit, run->record));
  tes_simulation_t simulation;
  tes_status_t status = tes_cli_run_simulate(run, unit, (tes_arrays_t){0}, &simulation);
  if (status == TES_OK) {
    status = tes_npy_write_all(unit->diag, run->directory, "out", simulation.outputs.items,
                               simulation.outputs.count);
  }
  tes_simulation_destroy(&simulation);
  return status;
}

// Each text is flushed, so that it is there even if the run is then killed.
static void print_line(void* stream, const char* text) {
  fprintf(stream, "%s\n", text);
  fflush(stream);
}

// The same options, for the `run` of one launch.
static tes_words_t spell_options(tes_arena_t* arena, const tes_simulation_options_t* options) {
  tes_words_t words = {0};
  TES_PUSH(arena, &words, "--on");
  TES_PUSH(arena, &words, place_names[options->place]);
  const char* flags[] = {"--max-steps", "--max-memory"};
  int64_t limits[] = {options->max_steps, options->max_memory};
  for (size_t i = 0; i < TES_COUNT(flags); i++) {
    if (!limits[i]) continue;
    TES_PUSH(arena, &words, flags[i]);
    TES_PUSH(arena, &words, tes_format(arena, "%" PRId64, limits[i]));
  }
  return words;
}

tes_status_t tes_cli_run(tes_diag_t* diag, int argc, char** argv) {
  tes_cli_run_t run;
  bool helped = false;
  TES_TRY(tes_cli_run_parse(diag, argc, argv, true, &run, &helped));
  if (helped) return TES_OK;
  run.options.printer = (tes_print_callback_t){print_line, stdout};
  run.options.explains_nans = true;
  TES_TRY(tes_check_output_path(diag, &run.flags.source, run.record));
  tes_unit_t unit;
  tes_status_t status =
      tes_cli_load_with_inputs(diag, &run.flags.source, TES_LOAD_TO_RUN, &run.flags.inputs,
                               spell_options(diag->arena, &run.options), &unit);
  if (status == TES_OK) status = run_unit(&run, &unit);
  tes_unit_destroy(&unit);
  return status;
}
