// Chooses which snapshots to print, and heads each with its pass, its kernel and what it is for.

#include "src/cli/print_ir.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/ir/ops.h"

// What each command does with a kernel once it is expanded.
static const struct {
  const char* command;
  const char* outcome;
} commands[] = {
    {"compile", "what is compiled"},
    {"promela", "what is proved"},
    {"run", "what is run"},
    {"verify", "what is proved"},
};

typedef struct {
  const char* outcome;
  bool wants_all;
  tes_map_t wanted;      // the names of passes
  const char* previous;  // the text that was printed last; at first empty
} printer_t;

static const char* outcome_of(const char* command) {
  for (size_t i = 0; i < TES_COUNT(commands); i++) {
    if (tes_streq(commands[i].command, command)) return commands[i].outcome;
  }
  return NULL;
}

bool tes_print_ir_is_offered(const char* command) { return outcome_of(command) != NULL; }

tes_flag_t tes_print_ir_flag(tes_words_t* requests) {
  return (tes_flag_t){"--print-ir-after", "PASS", "show the IR after these passes, or all",
                      .list = requests};
}

static bool has_controls(const tes_job_t* job) {
  return tes_op_collect(job->ir, job->kernel->function, TES_OP_TES_CONTROL).count > 0 ||
         tes_op_collect(job->ir, job->kernel->function, TES_OP_TES_PRETEND).count > 0;
}

static void print_header(const printer_t* printer, const tes_snapshot_t* snapshot, bool is_same) {
  const tes_job_t* job = snapshot->job;
  const tes_kernel_t* kernel = job->kernel;
  fprintf(stderr, "// ===== after %s: kernel %s", snapshot->pass->name, kernel->name);
  if (job->is_twin) fputs(" as it ships", stderr);
  if (has_controls(job)) fputs(" with the verifier's controls", stderr);
  if (kernel->split_choice > 0 || kernel->split_count > 1) {
    fprintf(stderr, ", split %d", kernel->split_choice + 1);
  }
  if (snapshot->has_failed) {
    fputs(" (the pass failed)", stderr);
  } else if (is_same) {
    fputs(" (no change)", stderr);
  } else if (tes_streq(snapshot->pass->name, TES_PASS_EXPANSION) && !job->is_twin) {
    fprintf(stderr, " (%s)", printer->outcome);
  }
  fputs("\n", stderr);
}

// A failure is shown whatever was asked for, since the pass that was asked for may never run.
static void print_snapshot(void* context, const tes_snapshot_t* snapshot) {
  printer_t* printer = context;
  const tes_pass_t* pass = snapshot->pass;
  bool is_in_full = snapshot->has_failed || tes_map_get(&printer->wanted, pass->name);
  if (!is_in_full && !printer->wants_all) return;
  if (!*printer->previous && snapshot->job->ir->watch->validates) {
    fputs("// TESSERA_VERIFY_IR is set: the IR is validated after each pass\n", stderr);
  }
  const char* text = tes_job_print(snapshot->job);
  bool is_same =
      !is_in_full && pass->kind != TES_PASS_LANDMARK && tes_streq(text, printer->previous);
  print_header(printer, snapshot, is_same);
  if (is_same) return;
  fprintf(stderr, "%s\n", text);
  printer->previous = text;
}

static tes_status_t want(tes_diag_t* diag, printer_t* printer, const char* name,
                         const tes_chip_t* chip, tes_passes_t passes) {
  if (tes_streq(name, "all")) {
    printer->wants_all = true;
    return TES_OK;
  }
  tes_text_t names = {.arena = diag->arena};
  for (size_t i = 0; i < passes.count; i++) {
    if (tes_streq(passes.items[i].name, name)) {
      tes_map_put(diag->arena, &printer->wanted, name, printer);
      return TES_OK;
    }
    tes_text_printf(&names, "%s%s", i ? ", " : "", passes.items[i].name);
  }
  return tes_error(diag, TES_NOWHERE,
                   "unknown pass '%s'; for %s, --print-ir-after takes all, or any of %s", name,
                   chip->name, tes_text_string(&names));
}

tes_status_t tes_print_ir_watch(tes_diag_t* diag, const char* command, tes_words_t requests,
                                const tes_chip_t* chip, tes_passes_t passes,
                                tes_watch_t** out_watch) {
  printer_t* printer = TES_NEW(diag->arena, printer_t);
  *printer = (printer_t){outcome_of(command), .previous = ""};
  for (size_t i = 0; i < requests.count; i++) {
    for (char* rest = tes_arena_strdup(diag->arena, requests.items[i]); rest;) {
      TES_TRY(want(diag, printer, strsep(&rest, ","), chip, passes));
    }
  }
  const char* validates = getenv("TESSERA_VERIFY_IR");
  *out_watch = TES_NEW(diag->arena, tes_watch_t);
  **out_watch = (tes_watch_t){.validates = validates && *validates && !tes_streq(validates, "0"),
                              .see = requests.count > 0 ? print_snapshot : NULL,
                              .context = printer};
  return TES_OK;
}
