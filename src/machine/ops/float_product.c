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
enum { LANES = 8, PATCH_COLUMNS = 2 * LANES, PATCH_ROWS = 6 };
enum { MOST_ELEMENTS_OF_B = 1 << 15, MOST_PANEL_ROWS = 256 };

// `rows` must be a constant, so that the loops over it unroll.
__attribute__((target("avx2,fma"), always_inline)) static inline void add_patch(
    int rows, int64_t n, int64_t k, const float* a, const float* b, int64_t pitch_of_b,
    float* sum) {
  __m256 left[PATCH_ROWS];
  __m256 right[PATCH_ROWS];
#pragma GCC unroll 6
  for (int row = 0; row < rows; row++) {
    left[row] = _mm256_loadu_ps(sum + row * n);
    right[row] = _mm256_loadu_ps(sum + row * n + LANES);
  }
#pragma GCC unroll 4
  for (int64_t inner = 0; inner < k; inner++, b += pitch_of_b) {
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

// For `columns` columns, which are all that `b` has. Bands of six rows, and then of four, cover any
// even number of rows from four on.
__attribute__((target("avx2,fma"))) static void add_columns(const tes_product_t* p, int64_t columns,
                                                            const float* a, const float* b,
                                                            float* sum) {
  const int64_t n = p->n;
  const int64_t k = p->k;
  for (int64_t left = p->m, rows; left > 0; left -= rows, a += rows * k, sum += rows * n) {
    rows = left == 4 || left == 8 ? 4 : PATCH_ROWS;
    for (int64_t column = 0; column < columns; column += PATCH_COLUMNS) {
      if (rows == PATCH_ROWS) {
        add_patch(PATCH_ROWS, n, k, a, b + column, columns, sum + column);
      } else {
        add_patch(4, n, k, a, b + column, columns, sum + column);
      }
    }
  }
}

// Turns PATCH_COLUMNS rows of `k` elements, a multiple of four, into as many columns.
static void transpose_panel(const float* from, int64_t k, float* to) {
  for (int64_t row = 0; row < PATCH_COLUMNS; row += 4) {
    for (int64_t inner = 0; inner < k; inner += 4) {
      __m128 square[4];
      for (int i = 0; i < 4; i++) square[i] = _mm_loadu_ps(from + (row + i) * k + inner);
      _MM_TRANSPOSE4_PS(square[0], square[1], square[2], square[3]);
      for (int i = 0; i < 4; i++) _mm_storeu_ps(to + (inner + i) * PATCH_COLUMNS + row, square[i]);
    }
  }
}

// With AVX-512, OpenBLAS itself spares small products the copies.
static bool suits_patches(const tes_product_t* p) {
  return !p->transpose_a && p->m >= 4 && p->m % 2 == 0 && p->n % PATCH_COLUMNS == 0 &&
         p->k * p->n <= MOST_ELEMENTS_OF_B &&
         (!p->transpose_b || (p->k % 4 == 0 && p->k <= MOST_PANEL_ROWS)) &&
         __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         !__builtin_cpu_supports("avx512f");
}

static void add_by_patches(const tes_product_t* p, const float* a, const float* b, float* sum) {
  if (!p->transpose_b) {
    add_columns(p, p->n, a, b, sum);
    return;
  }
  _Alignas(64) float panel[MOST_PANEL_ROWS * PATCH_COLUMNS];
  for (int64_t column = 0; column < p->n; column += PATCH_COLUMNS) {
    transpose_panel(b + column * p->k, p->k, panel);
    add_columns(p, PATCH_COLUMNS, a, panel, sum + column);
  }
}
#endif

void tes_float_product_add(const tes_product_t* p, const float* a, const float* b, float* sum) {
#if defined(__x86_64__)
  if (suits_patches(p)) {
    add_by_patches(p, a, b, sum);
    return;
  }
#endif
  int m = (int)p->m;
  int n = (int)p->n;
  int k = (int)p->k;
  cblas_sgemm(ROW_MAJOR, p->transpose_a ? TRANSPOSED : AS_IT_IS,
              p->transpose_b ? TRANSPOSED : AS_IT_IS, m, n, k, 1, a, p->transpose_a ? m : k, b,
              p->transpose_b ? k : n, 1, sum, n);
}
