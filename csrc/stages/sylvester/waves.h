// What the kernels that solve a triangular equation in waves of tiles need of their drivers.
#pragma once

#include "runtime/fitting.h"
#include "runtime/operations.h"

namespace hybrid {

// The most rows of a tile, for an equation of this order. A 2×2 block needs two.
template <class Kernel>
int tile_room(const Budget& budget, Index order) {
  const Index wanted = min(budget.settings().sylvester_tile, order);
  return largest_fitting(budget, max(wanted, 2), 2, Kernel::shared_bytes);
}

// From the kernel's own wave to the last.
template <class Kernel>
void launch_waves(Queue& queue, Kernel kernel) {
  for (; kernel.number < kernel.wave().count(); ++kernel.number) launch(queue, kernel);
}

}  // namespace hybrid
