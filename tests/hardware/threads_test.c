// A program that depends on a kernel as a C library, and launches it from several threads.

#include <pthread.h>

#include "gemm.h"
#include "src/base/dtype.h"
#include "tessera_cuda.h"
#include "tests/harness/test.h"

enum { M = 136, N = 264, K = 192, THREADS = 4, LAUNCHES = 2 };

typedef struct {
  const tessera_driver_t* cu;
  const tessera_module_t* module;
  void* stream;
  uint64_t on_device[3];
  uint16_t a[M * K], b[K * N], c[M * N];
  tessera_error_t error;
} job_t;

// These threads have no CUDA context of their own.
static void* launch(void* argument) {
  job_t* job = argument;
  const uint64_t* at = job->on_device;
  for (int i = 0; i < LAUNCHES; i++) {
    gemm_launch(job->module, (void*)at[0], (void*)at[1], (void*)at[2], job->stream, &job->error);
  }
  return NULL;
}

static void prepare(job_t* job, int seed) {
  const tessera_driver_t* cu = job->cu;
  for (int i = 0; i < M * K; i++) {
    job->a[i] = tes_bf16_from_float((float)((i * i / 7 + seed) % 3 - 1));
  }
  for (int i = 0; i < K * N; i++) job->b[i] = tes_bf16_from_float((float)(i / (seed + 2) % 3 - 1));
  ASSERT_EQ(cu->stream_create(&job->stream, 0), 0);
  ASSERT_EQ(cu->allocate(&job->on_device[0], sizeof job->a), 0);
  ASSERT_EQ(cu->allocate(&job->on_device[1], sizeof job->b), 0);
  ASSERT_EQ(cu->allocate(&job->on_device[2], sizeof job->c), 0);
  ASSERT_EQ(cu->copy_to_device(job->on_device[0], job->a, sizeof job->a), 0);
  ASSERT_EQ(cu->copy_to_device(job->on_device[1], job->b, sizeof job->b), 0);
}

static void finish(job_t* job) {
  const tessera_driver_t* cu = job->cu;
  ASSERT_STREQ(job->error.message, "");
  ASSERT_EQ(cu->stream_wait(job->stream) || cu->stream_destroy(job->stream), 0);
  ASSERT_EQ(cu->copy_to_host(job->c, job->on_device[2], sizeof job->c), 0);
  for (int i = 0; i < 3; i++) ASSERT_EQ(cu->release(job->on_device[i]), 0);
  for (int i = 0; i < M * N; i++) {
    float sum = 0;
    for (int k = 0; k < K; k++) {
      sum += tes_bf16_to_float(job->a[i / N * K + k]) * tes_bf16_to_float(job->b[k * N + i % N]);
    }
    ASSERT_NEAR(tes_bf16_to_float(job->c[i]), sum, 0);
  }
}

TEST(typed_header, launches_from_several_threads) {
  static job_t jobs[THREADS];
  pthread_t threads[THREADS];
  tessera_module_t* module = NULL;
  tessera_driver_t cu;
  ASSERT_EQ(gemm_load(&module, NULL) || tessera_driver_open(NULL, &cu, NULL), TESSERA_OK);
  ASSERT_EQ(cu.context_push(tessera_context(module)), 0);
  for (int i = 0; i < THREADS; i++) {
    jobs[i].cu = &cu;
    jobs[i].module = module;
    prepare(&jobs[i], i);
  }
  for (int i = 0; i < THREADS; i++) {
    ASSERT_EQ(pthread_create(&threads[i], NULL, launch, &jobs[i]), 0);
  }
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < THREADS; i++) finish(&jobs[i]);
  cu.context_pop(NULL);
  tessera_unload(module);
}

TEST(typed_header, names_a_misaligned_argument) {
  tessera_module_t* module = NULL;
  tessera_error_t error;
  ASSERT_EQ(gemm_load(&module, NULL), TESSERA_OK);
  EXPECT_EQ(gemm_launch(module, (void*)0x100, (void*)0x202, (void*)0x300, NULL, &error),
            TESSERA_BAD_ARGUMENT);
  EXPECT_CONTAINS(error.message, "'b' is misaligned");
  tessera_unload(module);
}
