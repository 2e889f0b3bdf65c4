#include "launch.cuh"
#include "prims/thread_reduce.h"
#include "reference.h"

constexpr int size = 32;

// Thread t sums the first t items.
__global__ void sum_prefixes(int* items) {
  int own[size];
  for (int i = 0; i < size; ++i) own[i] = items[i];
  __syncthreads();
  items[threadIdx.x] = prims::thread_reduce(own, threadIdx.x, 0, prims::Sum{});
}

int main() {
  int items[size], sums[size];
  for (int i = 0; i < size; ++i) sums[i] = items[i] = i * i + 1;
  launch(sum_prefixes, sums);
  for (int valid = 0; valid < size; ++valid) CHECK_EQ(sums[valid], reference::sum(items, valid));
}
