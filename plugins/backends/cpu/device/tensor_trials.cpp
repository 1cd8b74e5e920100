// The trials of the kernels that take any type, and of those for interpolation, the FFT and
// doubles.
#include <numbers>

#include "cpu/device/trial_data.hpp"
#include "cpu/doubles/kernels.hpp"
#include "cpu/elementwise/kernels.hpp"
#include "cpu/fourier/kernels.hpp"
#include "cpu/reduction/kernels.hpp"
#include "cpu/sampling/kernels.hpp"

namespace hexrun::cpu {
namespace {

/// From 1 to 3, which no function fails on.
SmallIntegers small_operand(hxr_dtype dtype, int64_t count, int64_t phase = 0) {
  return {dtype, count,
          [=](int64_t i) { return (i * 7 + phase) % 11 % 3 + (dtype == HXR_BOOL ? 0 : 1); }};
}

SmallIntegers zeroed(hxr_dtype dtype, int64_t count) {
  return {dtype, count, [](int64_t) { return 0; }};
}

void report(SmallIntegers& results, int64_t count, const TrialCase& trial) {
  for (int64_t i = 0; i < count; ++i) {
    trial.output.data[i] += results.at(i);
  }
}

void try_typed(const TypedRow& row, const TrialCase& trial) {
  const int64_t count = trial.extent.columns;
  SmallIntegers first = small_operand(row.op == base::OpKind::kWhere ? HXR_BOOL : row.input, count);
  SmallIntegers others = small_operand(row.input, count + 1, 3);
  SmallIntegers results = zeroed(row.output, count);
  const std::array<RowsOf<const void>, 3> inputs{{{first.pointer().address()},
                                                  {others.pointer().address()},
                                                  {(others.pointer() + 1).address()}}};
  row.run({1, count}, inputs.data(), {results.pointer().address()});
  report(results, count, trial);
}

void try_reduction(const ReductionRow& row, const TrialCase& trial) {
  const auto [rows, columns] = trial.extent;
  SmallIntegers input = small_operand(row.dtype, rows * columns);
  for (const ReductionRow::Kernel kernel : {row.reduce_rows, row.reduce_columns}) {
    SmallIntegers results = zeroed(row.dtype, columns);
    kernel(trial.extent, {input.pointer().address(), columns}, 0.5, results.pointer().address());
    report(results, columns, trial);
  }
}

void try_search(const SearchRow& row, const TrialCase& trial) {
  const auto [rows, columns] = trial.extent;
  SmallIntegers input = small_operand(row.dtype, rows * columns);
  for (const SearchRow::Kernel kernel : {row.search_rows, row.search_columns}) {
    SmallIntegers results = zeroed(HXR_I64, columns);
    kernel(trial.extent, {input.pointer().address(), columns}, false,
           results.pointer().as<int64_t>());
    report(results, columns, trial);
  }
  trial.output.data[columns] =
      static_cast<float>(row.find_beyond(input.pointer().address(), 1, 2, columns));
}

void try_scan(const ScanRow& row, const TrialCase& trial) {
  const auto [rows, columns] = trial.extent;
  SmallIntegers input = small_operand(row.dtype, rows * columns);
  SmallIntegers results = zeroed(row.dtype, rows * columns);
  row.scan_columns(trial.extent, {input.pointer().address(), columns}, false,
                   {results.pointer().address(), columns});
  report(results, rows * columns, trial);
}

void try_blend(const Kernels& kernels, const TrialCase& trial) {
  constexpr std::array<int64_t, 4> kStarts{0, 2, 2, 3};
  constexpr std::array<WeightedTap, 3> kTaps{{{3, 0.25F}, {40, 0.75F}, {9, 2}}};
  kernels.sampling->blend({3, trial.extent.columns}, {kStarts.data(), kTaps.data()}, samples(),
                          trial.output);
}

/// Every line is the same, and the output is the last one's transform.
void try_fft(const Kernels& kernels, const TrialCase& trial) {
  constexpr int64_t kLength = 24;
  std::array<std::complex<float>, kLength> roots;
  for (int64_t k = 0; k < kLength; ++k) {
    roots[k] = std::polar(1.0F, -2 * std::numbers::pi_v<float> * static_cast<float>(k) / kLength);
  }
  for (const int64_t width : {kernels.lanes, int64_t{1}}) {
    SmallIntegers current(HXR_F32, 2 * kLength * width,
                          [=](int64_t i) { return *samples(i / width) / 64; });
    SmallIntegers other = current;
    int64_t done = 1;
    for (const int64_t radix : {4, 2, 3}) {
      const auto pass = width > 1 ? kernels.fourier->pass_of_lanes : kernels.fourier->pass_of_one;
      pass({radix, std::exchange(done, done * radix), roots, current.pointer().as<float>(),
            other.pointer().as<float>()});
      std::swap(current, other);
    }
    for (int64_t i = 0; i < 2 * kLength; ++i) {
      trial.output.data[i] += current.at((i + 1) * width - 1);
    }
  }
}

/// Two columns, which every panel has.
void try_doubles(const Kernels& kernels, const TrialCase& trial) {
  constexpr int64_t kRows = 11;
  constexpr int64_t kDepth = 5;
  const int64_t nr = kernels.doubles->nr;
  SmallIntegers a = small_operand(HXR_F64, kRows * kDepth);
  SmallIntegers b(HXR_F64, kDepth * nr, [=](int64_t i) { return i / nr - i % nr; });
  SmallIntegers c = small_operand(HXR_F64, 2 * kRows);
  kernels.doubles->multiply_add({kRows, 2}, kDepth, {a.pointer().as<double>(), kDepth},
                                b.pointer().as<double>(), {c.pointer().as<double>(), 2});
  report(c, 2 * kRows, trial);
}

}  // namespace

std::vector<Trial> tensor_trials(const Kernels& kernels) {
  const std::vector<Extent> extents{{3, 8 * kernels.lanes + 3}};
  std::vector<Trial> trials{
      {"blend", extents, try_blend}, {"fft", extents, try_fft}, {"f64 gemm", extents, try_doubles}};
  const auto add_rows = [&](const char* table, auto rows_of, auto run) {
    for (size_t i = 0; i < rows_of(kernels).size(); ++i) {
      trials.push_back(
          {text(table, " ", i), extents,
           [=](const Kernels& own, const TrialCase& trial) { run(rows_of(own)[i], trial); }});
    }
  };
  add_rows(
      "typed function", [](const Kernels& own) { return own.elementwise->typed; }, try_typed);
  add_rows(
      "reduction", [](const Kernels& own) { return own.reduction->rows; }, try_reduction);
  add_rows(
      "search", [](const Kernels& own) { return own.reduction->searches; }, try_search);
  add_rows(
      "scan", [](const Kernels& own) { return own.reduction->scans; }, try_scan);
  return trials;
}

}  // namespace hexrun::cpu
