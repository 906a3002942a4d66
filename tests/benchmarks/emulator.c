// Times the 512^3 GEMM on the strict emulator, from reading its PTX to the end of its launch, and
// then checks its result.

#include <stdio.h>
#include <time.h>

#include "emulated_gemm.h"
#include "src/emulator/driver.h"
#include "tests/hardware/product.h"

enum { SIZE = 512 };

static tes_status_t measure(trial_t* trial, void* unused) {
  TES_TRY(trial_launch(trial));
  double seconds = (double)clock() / CLOCKS_PER_SEC;
  TES_TRY(check_product(trial, unused));
  printf("emulator, %d^3 GEMM: %.2f CPU seconds\n", SIZE, seconds);
  return TES_OK;
}

int main(void) {
  const product_t gemm = {"gemm", emulated_gemm_kernel, TES_BF16,        TES_BF16, SIZE, SIZE,
                          SIZE,   .width_count = 1,     .widths = {SIZE}};
  const tessera_driver_t* cu = tes_emu_driver();
  void* context = NULL;
  if (cu->primary_retain(&context, 0) || cu->context_push(context)) return TES_INVALID;
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_status_t status = trial_run(&diag, cu, &gemm, true, measure, NULL);
  fputs(tes_diag_render(&diag), stderr);
  tes_arena_destroy(diag.arena);
  return (int)status;
}
