// The front end's stages: load, check names, compute constants, emit.

#include "src/lang/lang.h"

#include "src/ir/ops.h"
#include "src/lang/builtins/builtins.h"
#include "src/lang/builtins/library.h"
#include "src/lang/constants.h"
#include "src/lang/emit/kernel.h"
#include "src/lang/syntax/parser.h"

// Returns the globals, with the built-in ones filled in.
static tes_term_t* check_names(tes_checker_t* checker, tes_sources_t sources) {
  tes_builtin_names_t builtins = tes_builtin_names(checker->arena);
  for (size_t i = 0; i < builtins.count; i++) {
    tes_check_add_builtin(checker, builtins.items[i].name);
  }
  tes_source_file_t* library = TES_NEW(checker->arena, tes_source_file_t);
  library->path = tes_library[0].name;
  library->statements =
      tes_parse_file(checker->reporter, library->path,
                     (tes_bytes_t){(const char*)tes_library[0].data, tes_library[0].size});
  tes_check_library(checker, library);
  for (size_t i = 0; i < sources.count; i++) tes_check_source(checker, sources.items[i]);
  tes_term_t* globals = TES_NEW_ARRAY(checker->arena, tes_term_t, checker->global_count);
  for (size_t i = 0; i < builtins.count; i++) globals[i] = builtins.items[i].term;
  return globals;
}

// What the file builds: its one program or, if it has none, its one kernel.
static const tes_routine_t* find_entry(tes_reporter_t* reporter, const tes_source_file_t* source) {
  const tes_routine_t* entry = NULL;
  const tes_routine_t* rival = NULL;
  for (size_t i = 0; i < source->exports.count; i++) {
    const tes_routine_t* routine = source->exports.items[i]->routine;
    if (!routine || routine->kind == TES_ROUTINE_FUNCTION) continue;
    if (!entry || routine->kind > entry->kind) {
      entry = routine;
      rival = NULL;
    } else if (routine->kind == entry->kind && !rival) {
      rival = routine;
    }
  }
  if (!entry) {
    tes_report(reporter, TES_IN_FILE(source->path), "this file has no kernel and no program");
  } else if (rival) {
    tes_report(
        reporter, rival->symbol.loc,
        "both '%s' and '%s' could be what this file builds; it needs one program, or one kernel",
        entry->symbol.name, rival->symbol.name);
  }
  return rival ? NULL : entry;
}

// With `devices D`, --devices sets the param D, unless a -D does.
static tes_defines_t all_defines(tes_arena_t* arena, const tes_lang_options_t* options,
                                 const tes_routine_t* entry) {
  tes_defines_t defines = {0};
  for (size_t i = 0; entry && options->devices > 0 && i < entry->options.count; i++) {
    const tes_option_t* option = &entry->options.items[i];
    const tes_symbol_t* symbol = option->value ? option->value->symbol : NULL;
    if (tes_streq(option->name, "devices") && symbol && symbol->is_param) {
      TES_PUSH(arena, &defines, {symbol->name, tes_format(arena, "%d", options->devices)});
    }
  }
  for (size_t i = 0; i < options->defines.count; i++) {
    TES_PUSH(arena, &defines, options->defines.items[i]);
  }
  return defines;
}

static tes_status_t compile(tes_ir_t* ir, const tes_lang_options_t* options,
                            tes_program_t* out_program) {
  *out_program = (tes_program_t){0};
  tes_reporter_t reporter = {.diag = ir->diag};
  tes_import_roots_t roots = {options->import_roots, options->import_root_count};
  tes_sources_t sources = tes_load_sources(&reporter, options->path, options->text, roots);
  if (reporter.errors > 0) return TES_INVALID;

  tes_checker_t checker = {&reporter, .arena = ir->arena};
  tes_emitter_t e = {
      .ir = ir,
      .arena = ir->arena,
      .reporter = &reporter,
      .chip = options->chip,
      .requested_devices = options->devices,
      .for_verifier = options->for_verifier,
      .globals = check_names(&checker, sources),
      .frame = TES_NEW(ir->arena, tes_frame_t),
      .builder = {.ir = ir},
  };
  const tes_routine_t* entry = find_entry(&reporter, sources.items[sources.count - 1]);
  tes_defines_t defines = all_defines(ir->arena, options, entry);
  if (tes_compute_constants(&e, &checker, sources, defines, &out_program->params) && entry) {
    e.program = out_program;
    tes_emit_entry(&e, entry);
  }
  if (reporter.errors > 0) return TES_INVALID;
  for (size_t i = 0; i < out_program->kernels.count; i++) {
    TES_TRY(tes_ir_verify(ir, mlirModuleGetOperation(out_program->kernels.items[i]->module)));
  }
  return TES_OK;
}

static bool has_controls(tes_ir_t* ir, const tes_kernel_t* kernel) {
  return tes_op_collect(ir, kernel->function, TES_OP_TES_CONTROL).count > 0 ||
         tes_op_collect(ir, kernel->function, TES_OP_TES_PRETEND).count > 0;
}

static tes_kernel_t* find_kernel(const tes_program_t* program, const char* name) {
  for (size_t i = 0; i < program->kernels.count; i++) {
    if (tes_streq(program->kernels.items[i]->name, name)) return program->kernels.items[i];
  }
  return NULL;
}

// A source that does not compile without its controls has no schedule to follow, and is proved as
// the verifier sees it. `compile` is the command to say what is wrong.
static void link_to_shipped(tes_ir_t* ir, tes_lang_options_t options,
                            const tes_program_t* program) {
  size_t messages = ir->diag->messages.count;
  options.for_verifier = false;
  tes_program_t shipped;
  tes_status_t status = compile(ir, &options, &shipped);
  tes_diag_rewind(ir->diag, messages);
  for (size_t i = 0; status == TES_OK && i < program->kernels.count; i++) {
    tes_kernel_t* kernel = program->kernels.items[i];
    if (has_controls(ir, kernel)) kernel->shipped = find_kernel(&shipped, kernel->name);
  }
}

tes_status_t tes_lang_compile(tes_ir_t* ir, const tes_lang_options_t* options,
                              tes_program_t* out_program) {
  TES_TRY(compile(ir, options, out_program));
  bool has_any = false;
  for (size_t i = 0; i < out_program->kernels.count; i++) {
    has_any |= has_controls(ir, out_program->kernels.items[i]);
  }
  if (has_any) link_to_shipped(ir, *options, out_program);
  return TES_OK;
}
