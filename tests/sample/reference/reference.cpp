#include "reference.h"

namespace reference {

int sum(const int* items, int count) {
  int total = 0;
  for (int i = 0; i < count; ++i) total += items[i];
  return total;
}

void exclusive_sum(const int* items, int* sums, int count) {
  for (int i = 0; i < count; ++i) sums[i] = sum(items, i);
}

void sort(int* keys, int count) {
  for (int next = 1; next < count; ++next) {
    const int key = keys[next];
    int place = next;
    for (; place > 0 && keys[place - 1] > key; --place) keys[place] = keys[place - 1];
    keys[place] = key;
  }
}

unsigned positions_of(int value, const int* items, int count) {
  unsigned positions = 0;
  for (int i = 0; i < count; ++i) {
    if (items[i] == value) positions |= 1u << i;
  }
  return positions;
}

}  // namespace reference
