#pragma once

#ifdef __CUDACC__
#define PRIMS_HOST_DEVICE __host__ __device__
#else
#define PRIMS_HOST_DEVICE
#endif

namespace prims {

constexpr int warp_size = 32;
constexpr unsigned all_lanes = 0xffffffffu;

// How much of a key one pass of the radix sort orders.
constexpr int radix_bits = 6;

}  // namespace prims
