// Times the 512^3 GEMM on the strict emulator, from reading its PTX to the end of its launch, and
// then checks its result.

#include <stdio.h>
#include <time.h>

#include "emulated_gemm.h"
#include "src/emulator/driver.h"
#include "tests/hardware/trial.h"

enum { SIZE = 512 };

static tes_status_t measure(const trial_t* trial, void* unused) {
  TES_TRY(trial_launch(trial));
  double seconds = (double)clock() / CLOCKS_PER_SEC;
  TES_TRY(check_case(trial, unused));
  printf("emulator, %d^3 GEMM: %.2f CPU seconds\n", SIZE, seconds);
  return TES_OK;
}

int main(void) {
  const tes_shape_t square = {TES_BF16, 2, {SIZE, SIZE}};
  const case_t gemm = {"gemm",
                       emulated_gemm_kernel,
                       {square, square, square},
                       .reference = product_row,
                       .has_whole_inputs = true};
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_status_t status = trial_run(&diag, tes_emu_driver(), &gemm, measure, NULL);
  fputs(tes_diag_render(&diag), stderr);
  tes_arena_destroy(diag.arena);
  return (int)status;
}
