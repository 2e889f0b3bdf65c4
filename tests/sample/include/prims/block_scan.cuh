#pragma once

#include "prims/config.h"

namespace prims {

// The sum of `value` over the threads before this one. The whole block must call it.
template <int Threads>
__device__ int block_exclusive_sum(int value) {
  static_assert(Threads % warp_size == 0, "a block is made of whole warps");
  __shared__ int warp_totals[Threads / warp_size];
  const int lane = threadIdx.x % warp_size;
  const int warp = threadIdx.x / warp_size;

  int inclusive = value;
  for (int distance = 1; distance < warp_size; distance *= 2) {
    const int earlier = __shfl_up_sync(all_lanes, inclusive, distance);
    if (lane >= distance) inclusive += earlier;
  }
  if (lane == warp_size - 1) warp_totals[warp] = inclusive;
  __syncthreads();

  int before = inclusive - value;
  for (int other = 0; other < warp; ++other) before += warp_totals[other];
  __syncthreads();  // The next call overwrites the totals.
  return before;
}

}  // namespace prims
