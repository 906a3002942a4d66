// One program to copy to a machine with an H100: it checks every form of wgmma and the GEMM's
// schedules against a plain loop, then times those schedules beside cuBLAS.

#include <stdio.h>

#include "src/emulator/driver.h"
#include "tests/hardware/timing.h"

static const char usage[] =
    "usage: hopper_bundle [--check-only] [--allow-emulator]\n"
    "  --check-only      leave out the timing, and so the need for cuBLAS\n"
    "  --allow-emulator  accept the emulator's libcuda.so.1 in place of a card\n";

static void print_timing(const product_t* product, timing_t timing) {
  double tera = 2e-12 * product->m * product->n * product->k;
  printf(": %.1f TFLOP/s, cuBLAS %.1f, %.0f%%", tera / timing.ours, tera / timing.cublas,
         100 * timing.cublas / timing.ours);
}

// Counts passes and failures in `tally`.
static void run_all(const tessera_driver_t* cu, const product_t* products, bool times,
                    int tally[2]) {
  for (const product_t* product = products; product->name; product++) {
    tes_diag_t diag = {.arena = tes_arena_create()};
    timing_t timing = {0};
    bool failed =
        trial_run(&diag, cu, product, !times, times ? time_product : check_product, &timing);
    printf("%s %s", failed ? "FAILED" : "ok", product->name);
    if (times && !failed) print_timing(product, timing);
    printf("\n%s", tes_diag_render(&diag));
    fflush(stdout);
    tally[failed]++;
    tes_arena_destroy(diag.arena);
  }
}

// Loading a kernel checks the card; its module then keeps the context alive.
static tessera_module_t* open_device(tessera_driver_t* out_driver, bool allows_emulator) {
  tessera_module_t* module = NULL;
  tessera_error_t error = {"libcuda.so.1 is the emulator"};
  if (tessera_driver_open(NULL, out_driver, &error) ||
      (!allows_emulator && tes_emu_is_emulator(out_driver)) ||
      tessera_load(checked_products[0].kernel(), out_driver, &module, &error)) {
    fprintf(stderr, "error: this needs an H100 or H200: %s\n", error.message);
    return NULL;
  }
  char name[128] = "";
  out_driver->device_name(name, sizeof name, 0);
  printf("device: %s\n", name);
  return module;
}

int main(int argc, char** argv) {
  bool checks_only = false;
  bool allows_emulator = false;
  for (int i = 1; i < argc; i++) {
    if (tes_streq(argv[i], "--check-only")) {
      checks_only = true;
    } else if (tes_streq(argv[i], "--allow-emulator")) {
      allows_emulator = true;
    } else {
      fputs(usage, stderr);
      return TES_INVALID;
    }
  }
  tessera_driver_t cu;
  tessera_module_t* module = open_device(&cu, allows_emulator);
  if (!module) return TES_INVALID;
  void* context = tessera_context(module);
  int tally[2] = {0};
  cu.context_push(context);
  run_all(&cu, checked_products, false, tally);
  if (!checks_only) run_all(&cu, timed_products, true, tally);
  cu.context_pop(&context);
  tessera_unload(module);
  printf("%d passed, %d failed\n", tally[0], tally[1]);
  return tally[1] ? TES_FINDING : TES_OK;
}
