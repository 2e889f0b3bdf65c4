#include "launch.cuh"
#include "prims/warp_match.cuh"
#include "reference.h"

__global__ void match(int* items) { items[threadIdx.x] = prims::warp_match(items[threadIdx.x]); }

__global__ void match_all(int* items) {
  items[threadIdx.x] = prims::warp_match_all(items[threadIdx.x]);
}

int main() {
  int values[32], peers[32];
  for (int lane = 0; lane < 32; ++lane) peers[lane] = values[lane] = (lane % 3 << 29) + lane % 2;
  launch(match, peers);
  for (int lane = 0; lane < 32; ++lane) {
    CHECK_EQ(unsigned(peers[lane]), reference::positions_of(values[lane], values, 32));
  }

  // The first warp agrees; the last lane of the second does not.
  int agreed[64] = {};
  agreed[63] = 1;
  launch(match_all, agreed);
  for (int thread = 0; thread < 64; ++thread) CHECK_EQ(agreed[thread], thread < 32);
}
