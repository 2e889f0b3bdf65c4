#include "launch.cuh"
#include "prims/barrier.cuh"

constexpr int threads = 128;
constexpr int rounds = 3;
constexpr int step = 33;

// In each round every thread takes the item of a thread in another warp.
__global__ void rotate(int* items) {
  __shared__ prims::Barrier barrier;
  __shared__ int exchange[rounds][threads];
  if (threadIdx.x == 0) barrier.init(threads);
  __syncthreads();

  int item = items[threadIdx.x];
  for (int round = 0; round < rounds; ++round) {
    exchange[round][threadIdx.x] = item;
    barrier.arrive();
    barrier.wait(round);
    item = exchange[round][(threadIdx.x + step) % threads];
  }
  items[threadIdx.x] = item;
}

int main() {
  int major = 0;
  CHECK_CUDA(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  if (major < 9) {
    puts("Skipped: this barrier needs sm_90.");
    return 77;
  }

  int items[threads];
  for (int i = 0; i < threads; ++i) items[i] = i;
  launch(rotate, items);
  for (int i = 0; i < threads; ++i) CHECK_EQ(items[i], (i + rounds * step) % threads);
}
