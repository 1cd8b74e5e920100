// A constant's elements, which may be in memory only while somebody holds them.
//
// Weights stay in their file, and folded weights stay a recipe, until a backend asks for them. So a
// model is loaded a layer at a time, and only its packed form is ever whole in memory.
#pragma once

#include <functional>

#include "ir/tensor.hpp"
#include "os/fork.hpp"

namespace hexrun::core {

/// While this lives, some constants can be loaded without their files.
using HeldElements = std::vector<std::shared_ptr<void>>;

/// Takes a piece of a constant and its offset in bytes, and returns whether to go on. Several
/// threads may call it at once.
using PieceVisitor = std::function<bool(size_t, std::span<const std::byte>)>;

/// Shows a visitor the pieces of some elements, where they lie.
using Scanner = std::function<void(const PieceVisitor&)>;

/// Calls `visit` with pieces of `bytes`, in parallel.
void scan_in_pieces(std::span<const std::byte> bytes, const PieceVisitor& visit);

class Constant {
 public:
  using Sources = std::vector<std::shared_ptr<const Constant>>;

  /// Keeps elements that are at hand.
  explicit Constant(const Tensor& tensor);

  /// `make` reads the elements, or computes them from `sources`.
  Constant(const Tensor& type, std::function<Tensor()> make, Sources sources = {});

  /// For elements that lie in a file. A load copies them, since a backend may keep them for longer
  /// than the file stays as it is.
  static std::shared_ptr<const Constant> in_file(const Tensor& type, Scanner scanner);

  /// How many computations a load nests.
  static int depth_after(const Sources& sources);

  const Tensor& type() const { return type_; }

  /// Holders at the same time share one copy.
  Tensor load() const;

  /// Loads the elements only if they must be computed.
  void scan(const PieceVisitor& visit) const;

  /// Reads what a later load would read. A recipe is not computed.
  void hold(HeldElements& held) const;

 private:
  Tensor type_;
  std::function<Tensor()> make_;
  Scanner scanner_;  ///< Null unless the elements lie in a file.
  Sources sources_;
  int depth_;
  mutable ForkSafeMutex mutex_;
  mutable std::weak_ptr<void> loaded_;
};

}  // namespace hexrun::core
