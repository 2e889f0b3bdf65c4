#pragma once

#include "prims/block_scan.cuh"
#include "prims/radix_key.h"
#include "prims/thread_reduce.h"
#include "prims/warp_match.cuh"

namespace prims {

// Sorts one key a thread across the block, and returns the key that this thread ends with.
template <int Threads>
__device__ int block_radix_sort(int key) {
  constexpr int warps = Threads / warp_size;
  constexpr int share = ceil_div(warps << radix_bits, Threads);
  // One counter for each digit and warp, in that order; each thread scans a row.
  __shared__ int counters[Threads][share];
  __shared__ int keys[Threads];
  int(&own)[share] = counters[threadIdx.x];

  for (int pass = 0; pass < radix_passes; ++pass) {
    for (int& counter : own) counter = 0;
    __syncthreads();

    const unsigned digit = radix_digit(key, pass);
    const unsigned peers = warp_match<radix_bits>(digit);
    const int rank = __popc(peers & low_bits(threadIdx.x % warp_size));
    const int slot = digit * warps + threadIdx.x / warp_size;
    int& start = counters[slot / share][slot % share];
    if (rank == 0) start = __popc(peers);
    __syncthreads();

    int before = block_exclusive_sum<Threads>(thread_reduce(own, share, 0, Sum{}));
    for (int& counter : own) {
      const int count = counter;
      counter = before;
      before += count;
    }
    __syncthreads();

    keys[start + rank] = key;
    __syncthreads();
    key = keys[threadIdx.x];
  }
  return key;
}

}  // namespace prims
