// y = the transpose of x. A tile goes through shared memory, so that a warp both reads and writes
// neighbouring elements. transpose.launch.json says how it is launched.

constexpr int TILE = 32;

extern "C" __global__ void transpose(const float* x, float* y, int rows, int columns) {
  __shared__ float tile[TILE][TILE + 1];  // the spare column spreads a column over all banks
  const int top = blockIdx.y * TILE;
  const int left = blockIdx.x * TILE;
  const int lane = threadIdx.x;

  for (int i = threadIdx.y; i < TILE; i += blockDim.y) {
    if (top + i < rows && left + lane < columns) {
      tile[i][lane] = x[(top + i) * columns + left + lane];
    }
  }
  __syncthreads();
  for (int i = threadIdx.y; i < TILE; i += blockDim.y) {
    if (left + i < columns && top + lane < rows) {
      y[(left + i) * rows + top + lane] = tile[lane][i];
    }
  }
}
