// Writes and reads a program's blob, a section at a time. `abi/blob.h` has the contract.
#pragma once

#include "hexrun/sdk/graph.hpp"

namespace hexrun::sdk {

/// `hxr_excerpt` describes the fields.
struct Excerpt {
  Value constant;
  Shape extents;
  int64_t constant_offset = 0;
  Shape constant_strides;
  int64_t section_offset = 0;
  Shape section_strides;
};

class BlobWriter {
 public:
  explicit BlobWriter(const hxr_blob_writer* writer) : writer_(writer) {}

  /// Adds a section from a vector or a span. Its elements must hold no pointers and no padding.
  template <std::ranges::contiguous_range List>
  void add(const List& list, std::span<const Excerpt> excerpts = {}) const {
    static_assert(std::is_trivially_copyable_v<std::ranges::range_value_t<List>>);
    std::vector<hxr_excerpt> plain;
    std::vector<const hxr_excerpt*> pointers;
    plain.reserve(excerpts.size());
    for (const Excerpt& one : excerpts) {
      plain.push_back({sizeof(hxr_excerpt), static_cast<int32_t>(one.extents.size()),
                       one.constant.get(), one.extents.data(), one.constant_offset,
                       one.constant_strides.data(), one.section_offset,
                       one.section_strides.data()});
      pointers.push_back(&plain.back());
    }
    const std::span<const std::byte> bytes = std::as_bytes(std::span(list));
    check(writer_->add_section(writer_, bytes.data(), bytes.size(), pointers.data(),
                               pointers.size()));
  }

  const hxr_blob_writer* get() const { return writer_; }

 private:
  const hxr_blob_writer* writer_;
};

/// Gives the sections in the order in which they were added. It throws HXR_ERROR_UNSUPPORTED if
/// they are not what is asked for.
class BlobReader {
 public:
  explicit BlobReader(const hxr_blob* blob) : blob_(blob) {}

  bool has_ended() const { return next_ == blob_->num_sections; }

  /// The elements stay valid as long as the program does.
  template <class T>
  std::span<const T> next() {
    supported_if(!has_ended() && blob_->sizes[next_] % sizeof(T) == 0, "the blob lacks section ",
                 next_);
    const size_t count = blob_->sizes[next_] / sizeof(T);
    return {static_cast<const T*>(blob_->sections[next_++]), count};
  }

  template <class T>
  std::span<const T> next(size_t count) {
    const std::span<const T> section = next<T>();
    supported_if(section.size() == count, "section ", next_ - 1, " of the blob has ",
                 section.size(), " elements, not ", count);
    return section;
  }

 private:
  const hxr_blob* blob_;
  size_t next_ = 0;
};

}  // namespace hexrun::sdk
