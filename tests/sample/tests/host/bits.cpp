#include "prims/bits.h"

#include "check.h"

int main() {
  CHECK_EQ(prims::ceil_div(0, 4), 0);
  CHECK_EQ(prims::ceil_div(8, 4), 2);
  CHECK_EQ(prims::ceil_div(9, 4), 3);
  CHECK_EQ(prims::ceil_div(0xffffffffu, 2), 0x80000000u);

  CHECK_EQ(prims::low_bits(0), 0);
  CHECK_EQ(prims::low_bits(5), 31);
  CHECK_EQ(prims::low_bits(32), 0xffffffffu);
}
