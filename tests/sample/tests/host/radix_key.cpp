#include "prims/radix_key.h"

#include "random.h"

int main() {
  int keys[100];
  fill_with_random_keys(keys, 100);
  for (const int key : keys) {
    unsigned digits = 0;
    for (int pass = 0; pass < prims::radix_passes; ++pass) {
      digits |= prims::radix_digit(key, pass) << (pass * prims::radix_bits);
    }
    CHECK_EQ(digits, prims::ordered_bits(key));
    CHECK_EQ(prims::ordered_bits(key) < prims::ordered_bits(keys[0]), key < keys[0]);
  }
}
