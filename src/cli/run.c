#include "src/base/json.h"
#include "src/cli/commands.h"
#include "src/cli/source_flags.h"
#include "src/driver/identity.h"
#include "src/driver/simulate.h"

static tes_status_t parse_place(tes_diag_t* diag, void* place, const char* name) {
  static const char* const names[] = {[TES_RUN_ON_MACHINE] = "machine",
                                      [TES_RUN_ON_EMULATOR] = "emulator",
                                      [TES_RUN_ON_CARD] = "card"};
  for (size_t i = 0; i < TES_COUNT(names); i++) {
    if (!tes_streq(name, names[i])) continue;
    *(tes_run_place_t*)place = (tes_run_place_t)i;
    return TES_OK;
  }
  return tes_error(diag, TES_NOWHERE, "--on is machine, emulator or card, not '%s'", name);
}

static tes_status_t write_record(const tes_unit_t* unit, const char* path) {
  json_auto_t* identity = tes_unit_identity_with_sources(unit);
  tes_bytes_t text = tes_json_format(unit->diag->arena, identity);
  return tes_file_write(unit->diag, path, text.data, text.size);
}

tes_status_t tes_cli_run(tes_diag_t* diag, int argc, char** argv) {
  const char* max_memory = NULL;
  const char* record = NULL;
  tes_run_options_t options = {0};
  const tes_flag_t own[] = {
      {"-o", "DIR", "where the outputs go", .required = true, .string = &options.directory},
      {"--on", "PLACE", "machine; or, for a GPU, emulator or card", .call = parse_place},
      {"--max-steps", "N", "give up after this many steps", .min = 1, .max = INT64_MAX,
       .integer = &options.max_steps},
      {"--max-memory", "SIZE", "the most simulated memory, such as 16G", .string = &max_memory},
      {"--record", "FILE", "write what is run, as `test` records it", .string = &record},
  };
  const tes_syntax_t syntax = {
      .usage = "run FILE --target T -o DIR [--in X.npy]...",
      .about = "Simulates the program, and writes out0.npy, out1.npy and so on.",
      .flags = own,
      .flag_count = TES_COUNT(own),
      .context = &options.place,
  };
  tes_source_flags_t flags;
  TES_PARSE_SOURCE_FLAGS(diag, syntax, argc, argv, &flags);
  TES_TRY(tes_parse_size(diag, "--max-memory", max_memory, &options.max_memory));
  TES_TRY(tes_check_output_path(diag, &flags.source, record));
  options.input_paths = flags.inputs;
  tes_unit_t unit;
  tes_status_t status = tes_unit_load(diag, &flags.source, TES_LOAD_TO_RUN, &unit);
  if (status == TES_OK && record) status = write_record(&unit, record);
  if (status == TES_OK) status = tes_unit_run(&unit, &options);
  tes_unit_destroy(&unit);
  return status;
}
