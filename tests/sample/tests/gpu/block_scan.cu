#include "launch.cuh"
#include "prims/block_scan.cuh"
#include "reference.h"

constexpr int threads = 128;

// Twice, so that the second scan reuses the first one's shared memory.
__global__ void scan_twice(int* items) {
  const int once = prims::block_exclusive_sum<threads>(items[threadIdx.x]);
  items[threadIdx.x] = prims::block_exclusive_sum<threads>(once);
}

int main(int, char** arguments) {
  FILE* file = fopen(arguments[1], "r");
  int pattern[32], worked[32], items[threads], once[threads], twice[threads];
  const int count = read_list(file, pattern);
  CHECK_EQ(read_list(file, worked), count);
  for (int i = 0; i < threads; ++i) items[i] = pattern[i % count];
  reference::exclusive_sum(items, once, threads);
  for (int i = 0; i < count; ++i) CHECK_EQ(once[i], worked[i]);
  reference::exclusive_sum(once, twice, threads);

  launch(scan_twice, items);
  for (int i = 0; i < threads; ++i) CHECK_EQ(items[i], twice[i]);
}
