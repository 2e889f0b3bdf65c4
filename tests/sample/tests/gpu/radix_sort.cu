#include "launch.cuh"
#include "prims/radix_sort.cuh"
#include "random.h"
#include "reference.h"

constexpr int threads = 256;

__global__ void sort(int* keys) {
  keys[threadIdx.x] = prims::block_radix_sort<threads>(keys[threadIdx.x]);
}

int main() {
  int keys[threads], sorted[threads];
  fill_with_random_keys(keys, threads);
  fill_with_random_keys(sorted, threads);
  reference::sort(sorted, threads);
  launch(sort, keys);
  for (int i = 0; i < threads; ++i) CHECK_EQ(keys[i], sorted[i]);
}
