// The GEMM micro-kernel's loops, for any method and tile shape, and `gemm_row`, which makes a row
// of the table from those.
//
//   for each tile of up to MR rows          the rows of A stay in the first-level cache
//     for each panel of NR columns          the panels stream from the second-level cache
//       for each tap
//         for k in steps of KR              MR x NR accumulators stay in registers
//           C += A[:, k] x B[k, :]
//       epilogue, and store

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_GEMM_MICROKERNEL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_GEMM_MICROKERNEL_INL
#undef HEXRUN_CPU_GEMM_MICROKERNEL_INL
#else
#define HEXRUN_CPU_GEMM_MICROKERNEL_INL
#endif

#include "cpu/gemm/pack-inl.hpp"
#include "cpu/gemm/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// The main loop takes in 16 bytes of each row of A. It is unrolled, because a core that is shared
/// with another thread has few issue slots for anything but the multiplies.
template <class Method>
inline constexpr int kKUnroll = 16 / sizeof(typename Method::Input);

template <class Input>
HWY_INLINE const Input* row_of_a(const GemmArgs& args, int64_t tap, int64_t row) {
  return args.indirection != nullptr
             ? static_cast<const Input*>(args.indirection[tap * args.m + row])
             : static_cast<const Input*>(args.a.data) + row * args.a.stride;
}

/// Whether one tap of a tile, whose rows end there, lies wholly on padding.
template <class Input, int Rows>
HWY_INLINE bool is_padding(const GemmArgs& args, const Input* const (&ends)[Rows]) {
  bool all = args.zeros != nullptr;
  HEXRUN_UNROLL
  for (const Input* end : ends) {
    all = all && end == static_cast<const Input*>(args.zeros) + args.k;
  }
  return all;
}

/// Cuts M into tiles of nearly equal height, for `Kernel::run_tiles`: a tile of 5 rows is as
/// efficient as one of 6, but a tile of 1 is not.
template <class Kernel, int Mr>
void run_even_tiles(const GemmArgs& args, Prefetch& prefetch) {
  static constexpr auto kByHeight = []<int... Index>(std::integer_sequence<int, Index...>) {
    return std::array{Kernel::template run_tiles<Index + 1>...};
  }(std::make_integer_sequence<int, Mr>());
  const auto rows = static_cast<uint32_t>(args.m);
  const uint32_t tiles = (rows + Mr - 1) / Mr;
  const int64_t height = rows / tiles;
  const int64_t taller_tiles = rows % tiles;
  if (taller_tiles > 0) {
    kByHeight[height](args, 0, taller_tiles, prefetch);
  }
  kByHeight[height - 1](args, taller_tiles * (height + 1), tiles - taller_tiles, prefetch);
}

template <class Method, int Mr, int Nr>
class MicroKernel {
  using Input = typename Method::Input;
  using Weight = typename Method::Weight;
  static constexpr int kPanelVectors = Nr / kLanes;
  /// Whether a last panel that needs all its vectors shares the whole panels' code. That saves a
  /// board 80 KB, but costs up to 1% of the time on x86.
  static constexpr bool kSharesWidePanel = HWY_ARCH_ARM;
  static_assert(Nr <= kMaxNr && Nr % kLanes == 0 && kPanelVectors > 1);
  static_assert(kKUnroll<Method> % Method::kKr == 0);

 public:
  /// Does `count` tiles from `row`. A tile with few rows spans several panels, so that it still has
  /// enough independent sums to hide a multiply's latency.
  template <int Rows>
  static HWY_NOINLINE void run_tiles(const GemmArgs& args, int64_t row, int64_t count,
                                     Prefetch& prefetch) {
    constexpr int kHeldRows = Method::template Tile<Rows, 1, 1>::kRows;
    constexpr int kPanels = kHeldRows == 1 ? 4 : HWY_MAX(Mr / kHeldRows, 1);
    const int64_t panels = args.n / Nr;
    const int64_t wide_panels = kSharesWidePanel ? (args.n + kLanes - 1) / Nr : panels;
    for (; count > 0; --count, row += Rows) {
      int64_t panel = 0;
      for (; kPanels > 1 && panel + kPanels <= panels; panel += kPanels) {
        run_tile<Rows, kPanelVectors, kPanels>(args, row, panel, kLanes, prefetch);
      }
      for (; panel < wide_panels; ++panel) {
        run_tile<Rows, kPanelVectors>(args, row, panel, panel < panels ? kLanes : args.n % kLanes,
                                      prefetch);
      }
      if (const int64_t columns = args.n - wide_panels * Nr; columns > 0) {
        run_last_panel<Rows, kPanelVectors - int{kSharesWidePanel}>(args, row, columns, prefetch);
      }
    }
  }

 private:
  /// Does the narrow panel that ends N, with as few vectors as hold its columns.
  template <int Rows, int Vectors>
  static HWY_NOINLINE void run_last_panel(const GemmArgs& args, int64_t row, int64_t columns,
                                          Prefetch& prefetch) {
    if constexpr (Vectors > 1) {
      if (columns <= (Vectors - 1) * kLanes) {
        return run_last_panel<Rows, Vectors - 1>(args, row, columns, prefetch);
      }
    }
    run_tile<Rows, Vectors>(args, row, args.n / Nr, columns - (Vectors - 1) * kLanes, prefetch);
  }

  template <int Rows, int Vectors, int Panels = 1>
  static HWY_INLINE void run_tile(const GemmArgs& args, int64_t first_row, int64_t panel,
                                  int64_t last_vector_columns, Prefetch& prefetch) {
    using Tile = typename Method::template Tile<Rows, Vectors, Panels>;
    constexpr int64_t kWidth = Vectors * kLanes;
    constexpr int kKr = Method::kKr;
    constexpr int kUnroll = kKUnroll<Method>;
    constexpr bool kFlushes = Tile::kFlushInterval > 0;
    const int64_t panel_stride = args.panel_stride;
    const char* prefetched = prefetch.next;

    const Weight* b = static_cast<const Weight*>(args.b) + panel * panel_stride;
    Tile tile(args.output_stage, panel * Nr);
    for (int64_t tap = 0; tap < args.taps; ++tap) {
      // The index runs up to 0, from the rows' ends, which spares a register and a comparison.
      const Input* a_ends[Rows];
      HEXRUN_UNROLL
      for (int row = 0; row < Rows; ++row) {
        a_ends[row] = row_of_a<Input>(args, tap, first_row + row) + args.k;
      }
      if (HWY_UNLIKELY(is_padding(args, a_ends))) {
        b += args.k * kWidth;
        continue;
      }
      int64_t k = -args.k;
      for (; k % kUnroll != 0; k += kKr, b += kKr * kWidth) {
        if constexpr (kFlushes) {
          HEXRUN_KEEP_IN_REGISTER(k);  // Such a tile has no registers for a pointer to each row.
        }
        tile.template accumulate<kKr>({a_ends, k, b, panel_stride});
      }
      do {
        const int64_t end = kFlushes ? HWY_MIN(k + Tile::kFlushInterval, 0) : 0;
        int64_t step = prefetch.step;
        for (; k != end; k += kUnroll, b += kUnroll * kWidth) {
          HEXRUN_KEEP_IN_REGISTER(k);
          if constexpr (kFlushes) {
            HEXRUN_KEEP_IN_REGISTER(step);
          }
          __builtin_prefetch(std::exchange(prefetched, prefetched + step), 0, 2);
          tile.template accumulate<kUnroll>({a_ends, k, b, panel_stride});
        }
        if constexpr (kFlushes) {
          tile.flush(HWY_MIN(args.k, Tile::kFlushInterval));
        }
      } while (kFlushes && k != 0);
    }
    prefetch.next = prefetched;

    tile.template store_tile<Rows>(args, {first_row, panel * Nr, last_vector_columns});
  }
};

/// The row of the table for a method with tiles of `Mr` x `Nr`.
template <class Method, int Mr, int Nr, class Kernel = MicroKernel<Method, Mr, Nr>>
constexpr GemmKernel gemm_row(std::string_view name, double speedup = 1) {
  return {.name = name,
          .input_type = element_dtype<typename Method::Input>(),
          .weight_type = element_dtype<typename Method::Weight>(),
          .accumulator_type = element_dtype<typename Method::Accumulator>(),
          .mr = Mr,
          .nr = Nr,
          .kr = Method::kKr,
          .n_multiple = kLanes,
          .k_unroll = kKUnroll<Method>,
          .speedup = speedup,
          .pack = pack_panel<typename Method::Weight, Method::kKr>,
          .run = run_even_tiles<Kernel, Mr>};
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
