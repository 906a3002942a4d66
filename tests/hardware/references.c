// What the examples compute, as plain loops in double precision.

#include <math.h>

#include "tests/hardware/case.h"

static int64_t last_size(const tes_shape_t* shape) { return shape->dims[shape->rank - 1]; }

static double dot(const float* x, const float* y, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; i++) sum += (double)x[i] * y[i];
  return sum;
}

static void add_scaled(double* row, double scale, const float* x, int64_t count) {
  for (int64_t i = 0; i < count; i++) row[i] += scale * x[i];
}

void product_row(const case_t* c, const float* const* inputs, int64_t index, double* row) {
  int64_t m = c->shapes[0].dims[c->transpose_a];
  int64_t k = c->shapes[0].dims[!c->transpose_a];
  int64_t n = c->shapes[1].dims[!c->transpose_b];
  int64_t width = c->widths[0] ? c->widths[index / m] : n;
  for (int64_t i = 0; i < k; i++) {
    double a = inputs[0][c->transpose_a ? (i * m) + (index % m) : (index % m * k) + i];
    if (!c->transpose_b) add_scaled(row, a, &inputs[1][i * n], width);
    for (int64_t j = 0; j < width && c->transpose_b; j++) row[j] += a * inputs[1][(j * k) + i];
  }
}

void scaled_product_row(const case_t* c, const float* const* inputs, int64_t index, double* row) {
  int64_t k = last_size(&c->shapes[0]);
  for (int64_t j = 0; j < c->shapes[1].dims[0]; j++) {
    row[j] = dot(&inputs[0][index * k], &inputs[1][j * k], k) * inputs[2][index] * inputs[3][j];
  }
}

// The inputs are small, so no exponential overflows.
void attention_row(const case_t* c, const float* const* inputs, int64_t index, double* row) {
  int64_t length = c->shapes[0].dims[1];
  int64_t size = c->shapes[0].dims[2];
  int64_t first = index / length * length;
  double total = 0;
  for (int64_t key = first; key <= (c->is_causal ? index : first + length - 1); key++) {
    double weight =
        exp(dot(&inputs[0][index * size], &inputs[1][key * size], size) / sqrt((double)size));
    total += weight;
    add_scaled(row, weight, &inputs[2][key * size], size);
  }
  for (int64_t i = 0; i < size; i++) row[i] /= total;
}

void softmax_row(const case_t* c, const float* const* inputs, int64_t index, double* row) {
  int64_t count = last_size(&c->shapes[0]);
  double total = 0;
  for (int64_t i = 0; i < count; i++) total += row[i] = exp((double)inputs[0][(index * count) + i]);
  for (int64_t i = 0; i < count; i++) row[i] /= total;
}

static void normalise(const float* x, double mean, double epsilon, const float* gain, int64_t count,
                      double* row) {
  double squares = 0;
  for (int64_t i = 0; i < count; i++) squares += (x[i] - mean) * (x[i] - mean);
  double scale = 1 / sqrt((squares / (double)count) + epsilon);
  for (int64_t i = 0; i < count; i++) row[i] = (x[i] - mean) * scale * gain[i];
}

void rms_norm_row(const case_t* c, const float* const* inputs, int64_t index, double* row) {
  int64_t count = last_size(&c->shapes[0]);
  normalise(&inputs[0][index * count], 0, 1e-6, inputs[1], count, row);
}

void layer_norm_row(const case_t* c, const float* const* inputs, int64_t index, double* row) {
  int64_t count = last_size(&c->shapes[0]);
  const float* x = &inputs[0][index * count];
  double sum = 0;
  for (int64_t i = 0; i < count; i++) sum += x[i];
  normalise(x, sum / (double)count, 1e-5, inputs[1], count, row);
  add_scaled(row, 1, inputs[2], count);
}

void swiglu_row(const case_t* c, const float* const* inputs, int64_t index, double* row) {
  (void)index;
  for (int64_t i = 0; i < last_size(&c->shapes[0]); i++) {
    row[i] = inputs[0][i] / (1 + exp(-(double)inputs[0][i])) * inputs[1][i];
  }
}

void transpose_row(const case_t* c, const float* const* inputs, int64_t index, double* row) {
  for (int64_t i = 0; i < c->shapes[0].dims[0]; i++) {
    row[i] = inputs[0][(i * last_size(&c->shapes[0])) + index];
  }
}
