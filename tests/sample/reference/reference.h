#pragma once

namespace reference {

int sum(const int* items, int count);
void exclusive_sum(const int* items, int* sums, int count);
void sort(int* keys, int count);
// The positions, as bits, at which `items` holds `value`.
unsigned positions_of(int value, const int* items, int count);

}  // namespace reference
