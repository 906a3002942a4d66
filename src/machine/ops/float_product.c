// OpenBLAS does these, but for one case. With AVX2 it first copies both factors into an order of
// its own, which for tiles that are in the cache already costs a fifth of the time. Those are
// multiplied where they lie.

#include "src/machine/ops/float_product.h"

// From the CBLAS standard; the OpenBLAS package has no header.
enum { ROW_MAJOR = 101, AS_IT_IS = 111, TRANSPOSED = 112 };
void cblas_sgemm(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                 const float* a, int lda, const float* b, int ldb, float beta, float* c, int ldc);

#if defined(__x86_64__)
#include <immintrin.h>

// The sums of one patch fill 12 of the 16 registers.
enum { LANES = 8, PATCH_COLUMNS = 2 * LANES, PATCH_ROWS = 6, MOST_ELEMENTS_OF_B = 1 << 15 };

// `rows` must be a constant, so that the loops over it unroll.
__attribute__((target("avx2,fma"), always_inline)) static inline void add_patch(
    int rows, int64_t n, int64_t k, const float* a, const float* b, float* sum) {
  __m256 left[PATCH_ROWS];
  __m256 right[PATCH_ROWS];
#pragma GCC unroll 6
  for (int row = 0; row < rows; row++) {
    left[row] = _mm256_loadu_ps(sum + row * n);
    right[row] = _mm256_loadu_ps(sum + row * n + LANES);
  }
#pragma GCC unroll 4
  for (int64_t inner = 0; inner < k; inner++, b += n) {
    __m256 b_left = _mm256_loadu_ps(b);
    __m256 b_right = _mm256_loadu_ps(b + LANES);
#pragma GCC unroll 6
    for (int row = 0; row < rows; row++) {
      __m256 factor = _mm256_set1_ps(a[row * k + inner]);
      left[row] = _mm256_fmadd_ps(factor, b_left, left[row]);
      right[row] = _mm256_fmadd_ps(factor, b_right, right[row]);
    }
  }
#pragma GCC unroll 6
  for (int row = 0; row < rows; row++) {
    _mm256_storeu_ps(sum + row * n, left[row]);
    _mm256_storeu_ps(sum + row * n + LANES, right[row]);
  }
}

// Bands of six rows, and then of four, cover any even number of rows from four on.
__attribute__((target("avx2,fma"))) static void add_in_place(const tes_product_t* p, const float* a,
                                                             const float* b, float* sum) {
  const int64_t n = p->n;
  const int64_t k = p->k;
  for (int64_t left = p->m, rows; left > 0; left -= rows, a += rows * k, sum += rows * n) {
    rows = left == 4 || left == 8 ? 4 : PATCH_ROWS;
    for (int64_t column = 0; column < n; column += PATCH_COLUMNS) {
      if (rows == PATCH_ROWS) {
        add_patch(PATCH_ROWS, n, k, a, b + column, sum + column);
      } else {
        add_patch(4, n, k, a, b + column, sum + column);
      }
    }
  }
}

// With AVX-512, OpenBLAS itself spares small products the copies.
static bool try_in_place(const tes_product_t* p, const float* a, const float* b, float* sum) {
  bool fits = !p->transpose_a && !p->transpose_b && p->m >= 4 && p->m % 2 == 0 &&
              p->n % PATCH_COLUMNS == 0 && p->k * p->n <= MOST_ELEMENTS_OF_B;
  if (!fits || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      __builtin_cpu_supports("avx512f")) {
    return false;
  }
  add_in_place(p, a, b, sum);
  return true;
}
#endif

void tes_float_product_add(const tes_product_t* p, const float* a, const float* b, float* sum) {
#if defined(__x86_64__)
  if (try_in_place(p, a, b, sum)) return;
#endif
  int m = (int)p->m;
  int n = (int)p->n;
  int k = (int)p->k;
  cblas_sgemm(ROW_MAJOR, p->transpose_a ? TRANSPOSED : AS_IT_IS,
              p->transpose_b ? TRANSPOSED : AS_IT_IS, m, n, k, 1, a, p->transpose_a ? m : k, b,
              p->transpose_b ? k : n, 1, sum, n);
}
