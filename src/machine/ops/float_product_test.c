// Against a plain loop. The numbers are small integers, so every order of adding gives the same.

#include "src/machine/ops/float_product.h"

#include "tests/harness/test.h"

enum { ROOM = 32 * 64 };

static int count_wrong(const tes_product_t* p) {
  float a[ROOM], b[ROOM], sum[ROOM];
  for (int i = 0; i < ROOM; i++) {
    a[i] = (float)(i * 7 % 11 - 5);
    b[i] = (float)(i * 5 % 13 - 6);
    sum[i] = (float)i;
  }
  tes_float_product_add(p, a, b, sum);
  int wrong = 0;
  for (int64_t i = 0; i < ROOM; i++) {
    int64_t row = i / p->n, column = i % p->n;
    float expected = (float)i;
    for (int64_t inner = 0; inner < p->k && row < p->m; inner++) {
      expected += a[p->transpose_a ? inner * p->m + row : row * p->k + inner] *
                  b[p->transpose_b ? column * p->k + inner : inner * p->n + column];
    }
    wrong += sum[i] != expected;
  }
  return wrong;
}

TEST(float_product, of_every_small_shape_changes_only_its_own_sums) {
  static const int inners[] = {1, 10, 20};
  for (int m = 1; m <= 32; m++) {
    for (int n = 8; n <= 48; n += 8) {
      for (int variant = 0; variant < 4 * 3; variant++) {
        tes_product_t p = {1, m, n, inners[variant / 4], variant & 1, variant & 2, TES_F32};
        if (count_wrong(&p)) FAIL("%d x %d, variant %d", m, n, variant);
      }
    }
  }
}
