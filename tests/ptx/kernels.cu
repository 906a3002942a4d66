// Small kernels of one block, from which the tests put programs together.

#define KERNEL extern "C" __global__ void

KERNEL add_one(const int* x, int* y, int count) {
  if (threadIdx.x < count) y[threadIdx.x] = x[threadIdx.x] + 1;  // add_one's read
}

KERNEL reversed(int* y) { y[threadIdx.x] = blockDim.x - 1 - threadIdx.x; }

KERNEL gather(const int* rows, const int* x, int* y) {
  y[threadIdx.x] = x[rows[threadIdx.x]];  // gather's read
}

KERNEL tickets(int* counter, int* y) { y[threadIdx.x] = atomicAdd(counter, 1); }

KERNEL swap_halves(const int* x, int* y) {
  __shared__ int staged[64];
  staged[threadIdx.x] = x[threadIdx.x];       // the racing write
  y[threadIdx.x] = staged[threadIdx.x ^ 32];  // the racing read
}

KERNEL swap_nibbles(const unsigned char* x, unsigned char* y) {
  y[threadIdx.x] = x[threadIdx.x] << 4 | x[threadIdx.x] >> 4;
}

struct Terms {
  short factor;
  const float* x;
  double addend;
  long long never_given;
};

KERNEL affine(Terms terms, float* y, float scale, signed char shift) {
  const int i = threadIdx.x;
  y[i] = (terms.x[i] * terms.factor + terms.addend + terms.never_given) * scale + shift + y[i];
}
