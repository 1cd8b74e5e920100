// Builds and runs small graphs of the `vision` plugin's operators, which are the one implementation
// of all pre- and post-processing.
#pragma once

#include "hexrun/graph_builder.hpp"

namespace hexrun::deploy {

/// A runtime that has the `vision` plugin, and the options for its sessions.
struct ProcessingRuntime {
  explicit ProcessingRuntime(RuntimeOptions plugins = {},
                             SessionOptions limits = {.devices = "ref"});

  Runtime runtime;
  SessionOptions options;
};

/// A decoded picture: [height, width, RGB].
inline const GraphBuilder::Input kPixelsInput{"pixels", HXR_U8, Shape{HXR_UNKNOWN, HXR_UNKNOWN, 3}};

/// A frame maps the coordinates of a model's input back to those of the original picture.
inline const GraphBuilder::Input kFrameInput{"frame", HXR_F32, Shape{8}};

/// Adds a node of the `vision` op set, and returns the names of its outputs.
GraphBuilder::Names add_vision_node(GraphBuilder& graph, std::string op, GraphBuilder::Names inputs,
                                    size_t num_outputs, sdk::Attributes attributes = {});

/// A compiled graph. Its errors give only their reason: users never wrote its nodes, so their
/// names would not help.
class ProcessingGraph {
 public:
  ProcessingGraph(const ProcessingRuntime& processing, const GraphBuilder& graph);

  /// A graph of one `vision` operator, which reads all the inputs.
  ProcessingGraph(const ProcessingRuntime& processing, const std::string& op,
                  const std::vector<GraphBuilder::Input>& inputs, size_t num_outputs,
                  sdk::Attributes attributes = {});

  Result run(const std::vector<TensorView>& inputs, const Cancelled& cancelled = {}) const;

 private:
  Session session_;
};

}  // namespace hexrun::deploy
