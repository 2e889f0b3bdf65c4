#pragma once

#include "prims/bits.h"

namespace prims {

// The lanes whose lowest `Width` bits equal this lane's. The whole warp must call it.
template <int Width = 32>
__device__ unsigned warp_match(unsigned value) {
  unsigned peers = all_lanes;
  for (int bit = 0; bit < Width; ++bit) {
    const bool set = (value >> bit) & 1;
    const unsigned lanes_set = __ballot_sync(all_lanes, set);
    peers &= set ? lanes_set : ~lanes_set;
  }
  return peers;
}

// Whether every lane holds the same value.
__device__ inline bool warp_match_all(unsigned value) {
  return __all_sync(all_lanes, value == __shfl_sync(all_lanes, value, 0));
}

}  // namespace prims
