#include "ir/constant.hpp"

#include <atomic>

#include "base/deferred_exception.hpp"
#include "base/threads.hpp"

namespace hexrun::core {

void scan_in_pieces(std::span<const std::byte> bytes, const PieceVisitor& visit) {
  static constexpr size_t kPiece = size_t{4} << 20;
  struct Scan {
    std::span<const std::byte> bytes;
    const PieceVisitor& visit;
    std::vector<DeferredException> failures;  ///< For each piece.
    std::atomic<bool> has_ended = false;
  } scan{bytes, visit, std::vector<DeferredException>((bytes.size() + kPiece - 1) / kPiece)};
  const hxr_task show_piece = [](void* context, size_t index, size_t /*worker*/) {
    Scan& own = *static_cast<Scan*>(context);
    const size_t first = index * kPiece;
    const auto piece = own.bytes.subspan(first, std::min(kPiece, own.bytes.size() - first));
    own.failures[index].attempt([&] {
      if (!own.has_ended && !own.visit(first, piece)) {
        own.has_ended = true;
      }
    });
  };
  parallel_for(scan.failures.size(), show_piece, &scan);
  std::ranges::for_each(scan.failures, &DeferredException::rethrow);
}

Constant::Constant(const Tensor& tensor) : Constant(tensor, [tensor] { return tensor; }) {}

Constant::Constant(const Tensor& type, std::function<Tensor()> make, Sources sources)
    : type_(type.type()),
      make_(std::move(make)),
      sources_(std::move(sources)),
      depth_(depth_after(sources_)) {}

std::shared_ptr<const Constant> Constant::in_file(const Tensor& type, Scanner scanner) {
  const auto constant = std::make_shared<Constant>(type, [type, scanner] {
    Tensor copy = type.allocated();
    scanner([&](size_t offset, std::span<const std::byte> piece) {
      std::copy_n(piece.data(), piece.size(), static_cast<std::byte*>(copy.data) + offset);
      return true;
    });
    return copy;
  });
  constant->scanner_ = std::move(scanner);
  return constant;
}

int Constant::depth_after(const Sources& sources) {
  int depth = 0;
  for (const auto& source : sources) {
    depth = std::max(depth, source->depth_ + 1);
  }
  return depth;
}

void Constant::hold(HeldElements& held) const {
  if (sources_.empty()) {
    held.push_back(load().owner());
  }
  for (const auto& source : sources_) {
    source->hold(held);
  }
}

Tensor Constant::load() const {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<void> elements = loaded_.lock();
  if (!elements) {
    elements = make_().owner();
    loaded_ = elements;
  }
  return type_.with(std::move(elements));
}

// Elements that are held no longer depend on their file.
void Constant::scan(const PieceVisitor& visit) const {
  std::unique_lock lock(mutex_);
  const bool is_only_in_file = scanner_ && loaded_.expired();
  lock.unlock();
  if (is_only_in_file) {
    return scanner_(visit);
  }
  const Tensor whole = load();
  scan_in_pieces({static_cast<const std::byte*>(whole.data), whole.bytes()}, visit);
}

}  // namespace hexrun::core
