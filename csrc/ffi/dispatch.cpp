// The one file that knows XLA's FFI: it turns a call frame into a Call.
#include "ffi/dispatch.h"

#include "ffi/call.h"
#include "runtime/errors.h"
#include "xla/ffi/api/ffi.h"

namespace hybrid::ffi {
namespace {

namespace xf = xla::ffi;

struct Target {
  const char* operation;
  void (*handler)(Call&);
};
#define HYBRID_TARGET(operation) {#operation, operation},
constexpr Target kTargets[] = {HYBRID_FOR_EACH_TARGET(HYBRID_TARGET)};
#undef HYBRID_TARGET

using BoundHandlers = std::vector<std::unique_ptr<xf::Ffi>>;

Element element_of(xf::DataType type) {
  switch (type) {
    case xf::F32:
      return Element::float32;
    case xf::F64:
      return Element::float64;
    case xf::C64:
      return Element::complex64;
    case xf::C128:
      return Element::complex128;
    case xf::S32:
      return Element::int32;
    default:
      return Element::unsupported;
  }
}

Array array_of(const xf::AnyBuffer& buffer) {
  const auto dims = buffer.dimensions();
  return {buffer.untyped_data(),
          Index(buffer.size_bytes()),
          element_of(buffer.element_type()),
          {dims.begin(), dims.end()}};
}

Attribute attribute_of(const xf::Dictionary& all, std::string_view name) {
  if (all.contains<bool>(name)) return *all.get<bool>(name);
  if (all.contains<Index>(name)) return *all.get<Index>(name);
  if (all.contains<std::int32_t>(name)) return Index(*all.get<std::int32_t>(name));
  if (all.contains<double>(name)) return *all.get<double>(name);
  if (all.contains<float>(name)) return double(*all.get<float>(name));
  if (all.contains<std::string_view>(name)) return std::string(*all.get<std::string_view>(name));
  throw std::invalid_argument("hybrid: the attribute " + std::string(name) +
                              " has an unsupported type");
}

Arena::Source scratch_source(xf::ScratchAllocator& scratch) {
  return [&scratch](Index bytes) {
    // XLA refuses to promise more than 16 bytes of alignment.
    const std::optional<void*> memory = scratch.Allocate(bytes + Arena::kAlignment);
    if (!memory) throw OutOfMemory("out of device memory: XLA cannot allocate " + size_text(bytes));
    const auto aligned = round_up(reinterpret_cast<std::uintptr_t>(*memory), Arena::kAlignment);
    // The allocator frees it when the handler returns.
    return std::shared_ptr<char>(reinterpret_cast<char*>(aligned), [](char*) {});
  };
}

xf::Error serve(const Plugin& plugin, const Target& target, void* stream,
                xf::ScratchAllocator* scratch, xf::RemainingArgs operands,
                xf::RemainingRets results, xf::Dictionary attributes) {
  try {
    Call call;
    call.plugin = &plugin;
    call.operation = target.operation;
    call.stream = stream;
    if (scratch != nullptr) call.scratch = scratch_source(*scratch);
    for (std::size_t i = 0; i < operands.size(); ++i)
      call.operands.push_back(array_of(operands.get<xf::AnyBuffer>(i).value()));
    for (std::size_t i = 0; i < results.size(); ++i)
      call.results.push_back(array_of(*results.get<xf::AnyBuffer>(i).value()));
    for (std::string_view name : attributes)
      call.attributes.emplace(name, attribute_of(attributes, name));
    call.run(target.handler);
    return xf::Error::Success();
  } catch (const OutOfMemory& error) {
    return xf::Error(xf::ErrorCode::kResourceExhausted, error.what());
  } catch (const std::exception& error) {
    return xf::Error::Internal(error.what());
  }
}

std::unique_ptr<xf::Ffi> bind(const Plugin& plugin, const Target& target) {
  // XLA has neither a stream nor scratch memory on the CPU.
  if (&plugin == hybrid_plugin()) {
    return xf::Ffi::Bind().RemainingArgs().RemainingRets().Attrs().To(
        [&](xf::RemainingArgs operands, xf::RemainingRets results, xf::Dictionary attributes) {
          return serve(plugin, target, nullptr, nullptr, operands, results, attributes);
        });
  }
  return xf::Ffi::Bind()
      .Ctx<xf::PlatformStream<void*>>()
      .Ctx<xf::ScratchAllocator>()
      .RemainingArgs()
      .RemainingRets()
      .Attrs()
      .To([&](void* stream, xf::ScratchAllocator scratch, xf::RemainingArgs operands,
              xf::RemainingRets results, xf::Dictionary attributes) {
        return serve(plugin, target, stream, &scratch, operands, results, attributes);
      });
}

void* dispatch(void* context, std::size_t target, void* call_frame) {
  return (*static_cast<BoundHandlers*>(context))[target]->Call(
      static_cast<XLA_FFI_CallFrame*>(call_frame));
}

}  // namespace

void connect_handlers(const Plugin& plugin) {
  // XLA may call a handler for as long as the process lives.
  auto* const handlers = new BoundHandlers;
  for (const Target& target : kTargets) handlers->push_back(bind(plugin, target));
  plugin.attach(dispatch, handlers);
}

std::pair<int, int> api_version() { return {XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR}; }

}  // namespace hybrid::ffi
