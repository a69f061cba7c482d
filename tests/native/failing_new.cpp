#include "tests/native/failing_new.h"

#include <cstdlib>
#include <new>

void* operator new(std::size_t bytes, std::align_val_t alignment) {
  using namespace hybrid::stress;
  void* memory;
  if ((SafeAllocations::depth == 0 && take_last(new_countdown)) ||
      posix_memalign(&memory, std::size_t(alignment), bytes) != 0) {
    throw std::bad_alloc();
  }
  return memory;
}
void* operator new(std::size_t bytes) { return operator new(bytes, std::align_val_t(16)); }
void* operator new[](std::size_t bytes) { return operator new(bytes); }
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept { return std::malloc(bytes); }

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t) noexcept { std::free(memory); }
