#include "tests/hardware/timing.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "src/testing/arrays.h"
#include "tests/hardware/cublas.h"

enum { ROUNDS = 5, MAX_BATCH = 100 };

typedef struct {
  const trial_t* trial;
  void* handle;
  __typeof__(cublasGemmEx)* gemm;
} contest_t;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static tes_status_t launch_ours(const contest_t* contest) { return trial_launch(contest->trial); }

// A row-major a x b is a column-major b x a.
static tes_status_t launch_cublas(const contest_t* contest) {
  const product_t* p = contest->trial->product;
  const uint64_t* at = contest->trial->addresses;
  const float one = 1;
  const float zero = 0;
  int result = contest->gemm(contest->handle, CUBLAS_AS_STORED, CUBLAS_AS_STORED, p->n, p->m, p->k,
                             &one, at[B], CUBLAS_BF16, p->n, at[A], CUBLAS_BF16, p->k, &zero, at[C],
                             CUBLAS_BF16, p->n, CUBLAS_COMPUTE_F32, CUBLAS_ANY_ALGORITHM);
  return result ? tes_error(contest->trial->diag, TES_NOWHERE, "cuBLAS error %d", result) : TES_OK;
}

static tes_status_t time_batch(const contest_t* contest, tes_status_t (*launch)(const contest_t*),
                               int count, double* out_seconds) {
  double start = now();
  for (int i = 0; i < count; i++) TES_TRY(launch(contest));
  TES_TRY(trial_check(contest->trial, contest->trial->cu->stream_wait(NULL)));
  *out_seconds = (now() - start) / count;
  return TES_OK;
}

static int by_value(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

// Both sum in f32, in their own orders, and round once to bf16.
static tes_status_t compare_results(const contest_t* contest) {
  const trial_t* trial = contest->trial;
  tes_array_t ours;
  tes_array_t theirs;
  TES_TRY(launch_ours(contest));
  TES_TRY(trial_fetch(trial, &ours));
  TES_TRY(trial_check(
      trial, trial->cu->fill(trial->addresses[C], 0, (size_t)tes_shape_bytes(&ours.shape))));
  TES_TRY(launch_cublas(contest));
  TES_TRY(trial_fetch(trial, &theirs));
  tes_tolerance_t tolerance = {.relative = 1.0 / 64, .absolute = sqrt(trial->product->k) / 512};
  return tes_test_compare(trial->diag, trial->product->name, &ours, &theirs, tolerance);
}

// Batches of about 50 ms take turns, so that both sides see the same temperature and clock.
static tes_status_t race(const contest_t* contest, timing_t* out_timing) {
  double ours[ROUNDS];
  double theirs[ROUNDS];
  TES_TRY(compare_results(contest));
  TES_TRY(time_batch(contest, launch_ours, 1, &ours[0]));
  int count = (int)fmin(MAX_BATCH, ceil(0.05 / ours[0]));
  for (int round = 0; round < ROUNDS; round++) {
    TES_TRY(time_batch(contest, launch_ours, count, &ours[round]));
    TES_TRY(time_batch(contest, launch_cublas, count, &theirs[round]));
  }
  qsort(ours, ROUNDS, sizeof *ours, by_value);
  qsort(theirs, ROUNDS, sizeof *theirs, by_value);
  *out_timing = (timing_t){ours[ROUNDS / 2], theirs[ROUNDS / 2]};
  return TES_OK;
}

#define FIND(library, name) ((__typeof__(name)*)dlsym((library), #name))

tes_status_t time_product(trial_t* trial, void* out_timing) {
  void* library = dlopen("libcublas.so.13", RTLD_NOW | RTLD_NODELETE);
  if (!library) library = dlopen("libcublas.so.12", RTLD_NOW | RTLD_NODELETE);
  if (!library) return tes_error(trial->diag, TES_NOWHERE, "timing needs cuBLAS: %s", dlerror());
  contest_t contest = {trial, NULL, FIND(library, cublasGemmEx)};
  __typeof__(cublasCreate_v2)* create = FIND(library, cublasCreate_v2);
  __typeof__(cublasDestroy_v2)* destroy = FIND(library, cublasDestroy_v2);
  dlclose(library);
  if (!contest.gemm || !create || !destroy || create(&contest.handle)) {
    return tes_error(trial->diag, TES_NOWHERE, "cuBLAS does not start");
  }
  tes_status_t status = race(&contest, out_timing);
  destroy(contest.handle);
  return status;
}
