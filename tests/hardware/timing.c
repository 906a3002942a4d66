#include "tests/hardware/timing.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "src/base/process.h"
#include "tests/hardware/cublas.h"
#include "tests/hardware/cudnn_script.h"

enum { ROUNDS = 5, MAX_BATCH = 2000, JUDGED_ROWS = 8 };

typedef struct {
  const trial_t* trial;
  void* handle;  // of cuBLAS; NULL if it is not the rival
  __typeof__(cublasGemmEx)* gemm;
} contest_t;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (1e-9 * (double)time.tv_nsec);
}

static tes_status_t launch_ours(const contest_t* contest) { return trial_launch(contest->trial); }

// A row-major a x b is a column-major b x a.
static tes_status_t launch_cublas(const contest_t* contest) {
  const tes_shape_t* shapes = contest->trial->c->shapes;
  const uint64_t* at = contest->trial->addresses;
  int m = (int)shapes[0].dims[0];
  int k = (int)shapes[0].dims[1];
  int n = (int)shapes[1].dims[1];
  const float one = 1;
  const float zero = 0;
  int result = contest->gemm(contest->handle, CUBLAS_AS_STORED, CUBLAS_AS_STORED, n, m, k, &one,
                             at[1], CUBLAS_BF16, n, at[0], CUBLAS_BF16, k, &zero, at[2],
                             CUBLAS_BF16, n, CUBLAS_COMPUTE_F32, CUBLAS_ANY_ALGORITHM);
  return result ? tes_error(contest->trial->diag, TES_NOWHERE, "cuBLAS error %d", result) : TES_OK;
}

static tes_status_t time_batch(const contest_t* contest, tes_status_t (*launch)(const contest_t*),
                               int count, double* out_seconds) {
  TES_TRY(trial_check(contest->trial, contest->trial->cu->stream_wait(NULL)));
  double start = now();
  for (int i = 0; i < count; i++) TES_TRY(launch(contest));
  TES_TRY(trial_check(contest->trial, contest->trial->cu->stream_wait(NULL)));
  *out_seconds = (now() - start) / count;
  return TES_OK;
}

static int by_value(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static double median(double seconds[ROUNDS]) {
  qsort(seconds, ROUNDS, sizeof *seconds, by_value);
  return seconds[ROUNDS / 2];
}

// Batches of about 50 ms take turns, so that both sides see the same temperature and clock.
static tes_status_t race(const contest_t* contest, timing_t* timing) {
  double ours[ROUNDS];
  double theirs[ROUNDS];
  TES_TRY(launch_ours(contest));
  TES_TRY(trial_judge(contest->trial, "a sample of the result", JUDGED_ROWS));
  if (contest->handle) {
    TES_TRY(launch_cublas(contest));
    TES_TRY(trial_judge(contest->trial, "a sample of cuBLAS's result", JUDGED_ROWS));
  }
  TES_TRY(time_batch(contest, launch_ours, 1, &ours[0]));
  int count = (int)fmin(MAX_BATCH, ceil(0.05 / ours[0]));
  for (int round = 0; round < ROUNDS; round++) {
    TES_TRY(time_batch(contest, launch_ours, count, &ours[round]));
    if (contest->handle) TES_TRY(time_batch(contest, launch_cublas, count, &theirs[round]));
  }
  timing->ours = median(ours);
  if (contest->handle) timing->rival = median(theirs);
  return TES_OK;
}

#define FIND(library, name) ((__typeof__(name)*)dlsym((library), #name))

static tes_status_t race_cublas(const trial_t* trial, timing_t* timing) {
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
  tes_status_t status = race(&contest, timing);
  destroy(contest.handle);
  return status;
}

static tes_status_t time_cudnn(const trial_t* trial, timing_t* timing) {
  static const char label[] = "seconds: ";
  tes_arena_t* arena = trial->diag->arena;
  const int64_t* sizes = trial->c->shapes[0].dims;
  const char* argv[] = {timing->python,
                        "-c",
                        cudnn_script[0].data,
                        tes_format(arena, "%" PRId64, sizes[0]),
                        tes_format(arena, "%" PRId64, sizes[1]),
                        tes_format(arena, "%" PRId64, sizes[2]),
                        trial->c->is_causal ? "1" : "0",
                        NULL};
  tes_process_result_t result;
  TES_TRY(tes_process_run(trial->diag, &(tes_command_t){.argv = argv}, &result));
  const char* figure = strstr(result.output, label);
  if (result.exit_status == 0 && figure) timing->rival = strtod(figure + strlen(label), NULL);
  if (timing->rival > 0) return TES_OK;
  return tes_error(trial->diag, TES_NOWHERE, "%s could not time cuDNN through PyTorch:\n%s",
                   timing->python, result.output);
}

tes_status_t time_case(const trial_t* trial, void* context) {
  timing_t* timing = context;
  if (trial->c->rival == RIVAL_CUBLAS) return race_cublas(trial, timing);
  TES_TRY(race(&(contest_t){.trial = trial}, timing));
  return trial->c->rival == RIVAL_CUDNN && !timing->rival ? time_cudnn(trial, timing) : TES_OK;
}
