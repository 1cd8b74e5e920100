// Every option of the `hexrun` command, declared once. The parser, the help, the merge into a
// deployment and the guard on files all read these rows, and data flows one way:
//
//   argv --arguments.cpp--> Arguments --settings.cpp--> deployment document --> typed settings
//                               |                                ^
//                               v                          --config FILE
//                     the command's own settings
//
// A flag that means something else to another command has a row for each meaning.
#pragma once

#include "options/option.hpp"
#include "options/value_types.hpp"

namespace hexrun::cli {

inline constexpr ValueType kSwitch{"", values::always<true>};
inline constexpr ValueType kSwitchOff{"", values::always<false>};
inline constexpr ValueType kFileName{"FILE", values::nonempty_text};
inline constexpr ValueType kFolderName{"DIR", values::nonempty_text};

inline constexpr Option kModelOptions[]{
    {.flag = "model",
     .type = {"PATH", values::nonempty_text},
     .commands = kLoading,
     .help = "The model's file, or a folder that holds one model. With --config, the name of one "
             "of the deployment's models"},
    {.flag = "model",
     .type = {"PATH", values::nonempty_text},
     .commands = kInit,
     .help = "The model's file, or a folder that holds one model"},
    {.flag = "params",
     .type = kFileName,
     .commands = kLoading | kInit,
     .key = "models[].params",
     .reads = "the model's weights",
     .help = "A Paddle model's weights, if their file has an unusual name"},
    {.flag = "config",
     .type = kFileName,
     .commands = kLoading,
     .reads = "the deployment",
     .help = "A deployment file, whose keys the other options override"},
    {.flag = "print-config",
     .type = kSwitch,
     .commands = kLoading,
     .help = "Print the deployment that the options make, and run nothing"},
};

inline constexpr Option kInitOptions[]{
    {.flag = "then",
     .type = {"PATH", values::nonempty_text},
     .commands = kInit,
     .help = "A second model, which runs on each box or text region that the first detects"},
    {.flag = "task",
     .type = {"LIST", values::nonempty_text},
     .commands = kInit,
     .help = "Each model's post-processing: classes, boxes, mask, regions or text (default: from "
             "Paddle's settings, or from the model's shapes)"},
    {.flag = "labels",
     .type = kFileName,
     .commands = kInit,
     .help = "The last model's labels, or its dictionary"},
    {.flag = "config",
     .type = kFileName,
     .commands = kInit,
     .default_value = "deployment.json",
     .help = "The deployment file to write"},
};

inline constexpr Option kInputOptions[]{
    {.flag = "input",
     .type = {"[NAME=]X", values::any_text},
     .commands = kFeeding,
     .is_repeatable = true,
     .reads = "an input",
     .help =
         "An input: a .npy file, an ONNX .pb tensor, a picture, or a literal such as "
         "2x2xf32:1,2,3,4. Inputs with no name bind in order. A deployment also takes a folder"},
    {.flag = "shape",
     .type = {"NAME=1x3x48x320", values::any_text},
     .commands = kFeeding,
     .is_repeatable = true,
     .help = "Fill an input of this shape with random values. Only 'hexrun bench' and --state take "
             "several shapes for an input, or a range such as 64..2000"},
    {.flag = "shape",
     .type = {"NAME=1x3x48x320", values::any_text},
     .commands = kCompile,
     .is_repeatable = true,
     .help = "An input's shape, for a device that needs fixed shapes. Repeat it for further shapes "
             "(default: those of 'warm_up', or the model's own for one sample)"},
    {.flag = "state",
     .type = {"INPUT=OUTPUT", values::state},
     .commands = kRun | kBench,
     .is_repeatable = true,
     .help = "Run in steps, and feed this input the last step's output. A * stands for the same "
             "text in both. Another input may then have a value or a shape for each step"},
    {.flag = "lod",
     .type = {"NAME=0,2,5", values::any_text},
     .commands = kFeeding,
     .is_repeatable = true,
     .help =
         "A ragged input's offsets (Paddle's LoD). Repeat it for each level, the outermost first"},
    {.flag = "seed",
     .type = {"N", values::seed},
     .commands = kFeeding,
     .default_value = "0",
     .help = "The seed of the values that --shape fills in"},
};

inline constexpr Option kCalibrationOptions[]{
    {.flag = "samples",
     .type = {"PATH", values::any_text},
     .commands = kCalibrate,
     .is_repeatable = true,
     .reads = "a sample",
     .help = "A file for the input, or a folder of such files. For a model of several inputs, a "
             "sample is a folder of files that are named after them"},
    {.flag = "calibration",
     .type = kFileName,
     .commands = kCalibrate,
     .writes = true,
     .help = "The calibration file to write"},
};

inline constexpr Option kPreprocessingOptions[]{
    {.flag = "resize",
     .type = {"N|HxW", values::resize},
     .commands = kFeeding,
     .key = "models[].before.resize",
     .help = "Scale the shorter side to N, or stretch to HxW (default: the model's size, if it has "
             "one)"},
    {.flag = "crop",
     .type = {"N|HxW", values::picture_size},
     .commands = kFeeding,
     .key = "models[].before.crop",
     .help = "Then crop the centre to this size"},
    {.flag = "white",
     .type = {"X", values::nonnegative_number},
     .commands = kFeeding,
     .key = "models[].before.white",
     .help = "The value of a white pixel (default: 1, or 255 for an integer input)"},
    {.flag = "mean",
     .type = {"R,G,B", values::channel_values},
     .commands = kFeeding,
     .key = "models[].before.mean",
     .help = "Subtract this mean from each pixel (default: 0)"},
    {.flag = "std",
     .type = {"R,G,B", values::channel_divisors},
     .commands = kFeeding,
     .key = "models[].before.std",
     .help = "Then divide by this standard deviation (default: 1)"},
    {.flag = "bgr",
     .type = {"", values::blue_first},
     .commands = kFeeding,
     .key = "models[].before.channels",
     .help = "Order the channels as blue, green, red"},
};

inline constexpr Option kServerOptions[]{
    {.flag = "host",
     .type = {"ADDRESS", values::nonempty_text},
     .commands = kServe,
     .default_value = "127.0.0.1",
     .help = "The address to listen on"},
    {.flag = "port",
     .type = {"N", values::integer<0, UINT16_MAX>},
     .commands = kServe,
     .default_value = "8000",
     .help = "The port to listen on. 0 takes a free one"},
    {.flag = "requests",
     .type = {"N", values::integer<1, 1024>},
     .commands = kServe,
     .default_value = "2",
     .help = "How many requests run at once"},
    {.flag = "queue",
     .type = {"N", values::integer<0, 1024>},
     .commands = kServe,
     .default_value = "128",
     .help = "How many more requests may wait. Any beyond those get the status 429"},
    {.flag = "max-body-mb",
     .type = {"N", values::integer<1, 4096>},
     .commands = kServe,
     .default_value = "64",
     .help = "The largest request body, in megabytes. A larger one gets the status 413"},
    {.flag = "upload-timeout",
     .type = {"SECONDS", values::seconds},
     .commands = kServe,
     .default_value = "30",
     .help = "The time within which a whole request must arrive"},
};

inline constexpr Option kSessionOptions[]{
    {.flag = "device",
     .type = {"LIST", values::name_list},
     .commands = kCompiling | kInit,
     .key = "models[].devices",
     .help = "The devices in order of preference, with commas, or 'auto'. 'A+B' share the work, "
             "and 'gpu' is the best real GPU (default: cpu, or a package's own)"},
    {.flag = "device",
     .type = {"NAME", values::name_list},
     .commands = kConform,
     .key = "models[].devices",
     .help = "The device to test (default: cpu)"},
    {.flag = "device-option",
     .type = {"BACKEND.KEY=VALUE", values::device_option},
     .commands = kCompiling | kConform,
     .key = "models[].device_options",
     .is_repeatable = true,
     .help = "An option of a backend or of one device, such as x86.isa=avx2"},
    {.flag = "buckets",
     .type = {"1,4,8", values::buckets},
     .commands = kCompiling,
     .key = "models[].buckets",
     .help = "Split and pad each batch to these sizes, for a device that needs fixed shapes"},
    {.flag = "precision",
     .type = {"P", values::nonempty_text},
     .commands = kCompiling | kConform,
     .key = "models[].precision",
     .help =
         "fp32 keeps convolutions and matmuls off integer devices; fp16 uses half precision on a "
         "GPU or on ARM; int8 quantises convolutions and matmuls (default: each device's own)"},
    {.flag = "calibration",
     .type = kFileName,
     .commands = kCompiling & ~kCalibrate,
     .key = "models[].calibration",
     .reads = "the calibration",
     .help = "Quantise to int8 with these ranges from 'hexrun calibrate' (default: dynamic "
             "quantisation, if --precision is int8)"},
    {.flag = "threads",
     .type = {"N", values::integer<1>},
     .commands = kCompiling | kConform,
     .key = "threads",
     .help = "The number of threads (default: the CPUs that the process may use)"},
    {.flag = "cache-dir",
     .type = {"DIR", values::any_text},
     .commands = kCompiling | kConform,
     .key = "cache",
     .help = "The cache of compiled kernels; '' keeps none (default: ~/.cache/hexrun/compiled)"},
    {.flag = "isolate",
     .type = kSwitch,
     .commands = (kCompiling & ~(kTune | kCompile)) | kConform,
     .key = "models[].isolate",
     .help = "Run the listed devices in worker processes, and survive their crashes"},
    {.flag = "isolate-timeout",
     .type = {"SECONDS", values::seconds},
     .commands = (kCompiling & ~(kTune | kCompile)) | kConform,
     .key = "models[].isolate_timeout",
     .help = "The time after which an isolated or a shared device has hung (default: 30)"},
    {.flag = "no-fallback",
     .type = kSwitchOff,
     .commands = kCompiling,
     .key = "models[].fallback",
     .help = "Fail if a node would fall back from the listed devices"},
    {.flag = "no-optimize",
     .type = kSwitchOff,
     .commands = kCompiling,
     .key = "models[].optimize",
     .help = "Turn off graph rewrites and operator fusion"},
    {.flag = "timeout",
     .type = {"SECONDS", values::seconds},
     .commands = kCompiling & ~(kExplain | kTune | kCompile),
     .key = "timeout",
     .help = "Cancel a run that takes longer than this"},
    {.flag = "memory-limit-mb",
     .type = {"N", values::integer<1, 1'000'000'000>},
     .commands = kCompiling,
     .key = "memory_limit_mb",
     .help = "The limit on packed weights, scratch memory and tensors, in megabytes"},
    {.flag = "fetch",
     .type = {"TENSOR", values::any_text},
     .commands = kRun | kExplain | kVerify | kBench,
     .is_repeatable = true,
     .help = "Add an intermediate tensor to the outputs"},
};

inline constexpr Option kConformOptions[]{
    {.flag = "case",
     .type = {"PATTERN", values::any_text},
     .commands = kConform,
     .is_repeatable = true,
     .help = "Run only the cases whose names match, such as 'conv-*'"},
    {.flag = "cases-from",
     .type = kFolderName,
     .commands = kConform,
     .is_repeatable = true,
     .help =
         "Add a case for each folder in this one that holds a model and its test data, as ONNX's "
         "own tests do"},
    {.flag = "waivers",
     .type = kFileName,
     .commands = kConform,
     .reads = "the waivers",
     .help = "A JSON list of known deviations, which are reported and do not fail"},
    {.flag = "count",
     .type = {"N", values::integer<1, 10'000>},
     .commands = kConform,
     .default_value = "30",
     .help = "The number of cases for a simple operator. Others get a multiple of it"},
    {.flag = "seed",
     .type = {"N", values::seed},
     .commands = kConform,
     .default_value = "0",
     .help = "The seed from which the cases are generated"},
    {.flag = "timeout",
     .type = {"SECONDS", values::integer<1, 1'000'000>},
     .commands = kConform,
     .default_value = "300",
     .help = "The time after which a case counts as hung"},
};

inline constexpr Option kOutputOptions[]{
    {.flag = "output",
     .type = kFileName,
     .commands = kCompile,
     .writes = true,
     .help = "The package to write, such as model.hexrun"},
    {.flag = "output-dir",
     .type = kFolderName,
     .commands = kRun,
     .help = "Write the outputs as 0.npy, 1.npy and so on, with outputs.json, which names them"},
    {.flag = "expect",
     .type = {"[NAME=]X", values::any_text},
     .commands = kRun,
     .is_repeatable = true,
     .reads = "an expected file",
     .help = "Compare an output with this tensor. Tensors with no name bind in order"},
    {.flag = "rtol",
     .type = {"X", values::nonnegative_number},
     .commands = kRun,
     .default_value = "1e-4",
     .help = "The relative tolerance of --expect"},
    {.flag = "atol",
     .type = {"X", values::nonnegative_number},
     .commands = kRun,
     .default_value = "1e-4",
     .help = "The absolute tolerance of --expect"},
    {.flag = "top",
     .type = {"K", values::integer<1>},
     .commands = kRun,
     .key = "models[].after.*.top",
     .help = "Print the top K classes of the first output"},
    {.flag = "labels",
     .type = kFileName,
     .commands = kRun,
     .key = "models[].after.*.labels",
     .reads = "the labels",
     .help = "The classes' names, one on each line, in UTF-8"},
    {.flag = "activation",
     .type = {"A", values::activation},
     .commands = kRun,
     .key = "models[].after.*.activation",
     .help = "What turns scores into probabilities: softmax, sigmoid or none (default: none if the "
             "graph ends in a softmax or a sigmoid, and otherwise softmax)"},
    {.flag = "draw",
     .type = kFolderName,
     .commands = kRun,
     .implicit_value = "drawn",
     .help = "Save each picture with the deployment's answer drawn on it. For one picture, this "
             "may be a .png file"},
};

inline constexpr Option kTimingOptions[]{
    {.flag = "warmup",
     .type = {"N", values::integer<0>},
     .commands = kBench,
     .default_value = "3",
     .help = "The number of warm-up runs, which are not timed"},
    {.flag = "runs",
     .type = {"N", values::integer<1, 100'000'000>},
     .commands = kBench,
     .help = "The number of timed runs (default: 50, or one for each shape if there are more)"},
    {.flag = "requests",
     .type = {"N", values::integer<1, 1024>},
     .commands = kBench,
     .default_value = "1",
     .help = "How many requests are in flight at once"},
};

inline constexpr Option kReportOptions[]{
    {.flag = "profile",
     .type = kSwitch,
     .commands = kRun | kBench,
     .help = "Print each kernel's time, MACs and GFLOP/s"},
    {.flag = "trace",
     .type = kFileName,
     .commands = kRun | kBench,
     .writes = true,
     .help = "Write a run's timeline, for Perfetto"},
    {.flag = "tolerance",
     .type = {"X", values::nonnegative_number},
     .commands = kVerify | kConform,
     .help = "The error that is allowed (default: 1e-4 of each value; for int16, fp16 and int8, "
             "0.01, 0.03 and 0.12 of the norm)"},
    {.flag = "nodes",
     .type = kSwitch,
     .commands = kExplain,
     .help = "List every node too, with its device and the reason"},
    {.flag = "dot",
     .type = kFileName,
     .commands = kExplain,
     .writes = true,
     .help = "Write the graph of partitions, for Graphviz"},
    {.flag = "dump",
     .type = kFileName,
     .commands = kExplain,
     .writes = true,
     .help = "Write each partition's graph as its backend is given it, with types and attributes"},
    {.flag = "junit",
     .type = kFileName,
     .commands = kConform,
     .writes = true,
     .help = "Write the results as JUnit XML"},
    {.flag = "report",
     .type = kFileName,
     .commands = kConform,
     .writes = true,
     .help = "Also time typical layers, and write a report in Markdown"},
};

inline constexpr Option kGeneralOptions[]{
    {.flag = "json",
     .type = kSwitch,
     .commands = kEveryCommand,
     .help = "Print the result as one JSON document"},
    {.flag = "plugin",
     .type = {"FILE", values::any_text},
     .commands = kEveryCommand,
     .key = "plugins.files",
     .is_repeatable = true,
     .reads = "a plugin",
     .help = "Load this plugin too"},
    {.flag = "plugin-dir",
     .type = {"DIR", values::any_text},
     .commands = kEveryCommand,
     .key = "plugins.folders",
     .is_repeatable = true,
     .help = "Search this folder for plugins first"},
};

/// The sections are in the order of the help.
inline constexpr OptionSection kOptionTable[]{
    {"Model", kModelOptions},
    {"Deployment", kInitOptions},
    {"Inputs", kInputOptions},
    {"Calibration", kCalibrationOptions},
    {"Pre-processing of pictures", kPreprocessingOptions},
    {"Server", kServerOptions},
    {"Devices and compilation", kSessionOptions},
    {"Test cases", kConformOptions},
    {"Outputs", kOutputOptions},
    {"Timing", kTimingOptions},
    {"Reports", kReportOptions},
    {"General", kGeneralOptions},
};

/// The row by which one of these commands takes the flag, or null if none does.
constexpr const Option* find_option(std::string_view flag, CommandSet commands) {
  for (const OptionSection& section : kOptionTable) {
    for (const Option& option : section.options) {
      if (option.flag == flag && (option.commands & commands) != 0) {
        return &option;
      }
    }
  }
  return nullptr;
}

}  // namespace hexrun::cli
