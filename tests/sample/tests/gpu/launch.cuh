#pragma once

#include "check.h"

#define CHECK_CUDA(call) CHECK_EQ(call, cudaSuccess)

// Runs `kernel` as one block with a thread for each item, and copies the items back.
template <int Threads>
void launch(void (*kernel)(int*), int (&items)[Threads]) {
  int* on_device = nullptr;
  CHECK_CUDA(cudaMalloc(&on_device, sizeof items));
  CHECK_CUDA(cudaMemcpy(on_device, items, sizeof items, cudaMemcpyHostToDevice));
  kernel<<<1, Threads>>>(on_device);
  CHECK_CUDA(cudaGetLastError());
  CHECK_CUDA(cudaMemcpy(items, on_device, sizeof items, cudaMemcpyDeviceToHost));
  CHECK_CUDA(cudaFree(on_device));
}
