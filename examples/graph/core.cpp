// One round of message passing on a graph, as an extension of Python. One line is wrong on purpose.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <stagescope/stagescope.hpp>
#include <vector>

namespace nb = nanobind;

namespace {

template <class T>
using List = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Features = nb::ndarray<double, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

struct Graph {
  size_t nodes, edges, width;
  const uint32_t* source;
  const uint32_t* target;
  const double* weight;
};

// Each edge takes the features of its source.
void Gather(const Graph& graph, const double* features, double* gathered) {
  const stagescope::Stage stage("gather");
  stage.input("features", features, {graph.nodes, graph.width});
  stage.output("gathered", gathered, {graph.edges, graph.width});
  for (size_t edge = 0; edge < graph.edges; ++edge) {
    std::copy_n(features + (graph.source[edge] * graph.width), graph.width,
                gathered + (edge * graph.width));
  }
}

void Message(const Graph& graph, const double* gathered, double* messages) {
  const stagescope::Stage stage("message");
  stage.input("gathered", gathered, {graph.edges, graph.width});
  stage.output("messages", messages, {graph.edges, graph.width});
  for (size_t i = 0; i < graph.edges * graph.width; ++i) {
    messages[i] = graph.weight[i / graph.width] * gathered[i];
  }
}

// Each node takes the mean of the messages that arrive at it.
void Reduce(const Graph& graph, const double* messages, double* result) {
  const stagescope::Stage stage("reduce");
  stage.input("messages", messages, {graph.edges, graph.width});
  stage.output("result", result, {graph.nodes, graph.width});
  std::vector<double> leaving(graph.nodes);
  std::vector<double> arriving(graph.nodes);
  std::fill_n(result, graph.nodes * graph.width, 0.0);
  for (size_t edge = 0; edge < graph.edges; ++edge) {
    ++leaving[graph.source[edge]];
    ++arriving[graph.target[edge]];
    double* sum = result + (graph.target[edge] * graph.width);
    for (size_t k = 0; k < graph.width; ++k) sum[k] += messages[(edge * graph.width) + k];
  }
  for (size_t node = 0; node < graph.nodes; ++node) {
    for (size_t k = 0; k < graph.width && arriving[node] > 0; ++k) {
      result[(node * graph.width) + k] /= leaving[node];
    }
  }
}

void Propagate(const List<uint32_t>& source, const List<uint32_t>& target,
               const List<double>& weight, const Features& features, const Features& result) {
  const Graph graph{features.shape(0), source.size(), features.shape(1),
                    source.data(),     target.data(), weight.data()};
  const auto is_node = [&](uint32_t node) { return node < graph.nodes; };
  if (target.size() != graph.edges || weight.size() != graph.edges ||
      result.size() != features.size() ||
      !std::all_of(graph.source, graph.source + graph.edges, is_node) ||
      !std::all_of(graph.target, graph.target + graph.edges, is_node)) {
    throw nb::value_error("the arrays do not describe one graph");
  }
  std::vector<double> gathered(graph.edges * graph.width);
  std::vector<double> messages(gathered.size());
  Gather(graph, features.data(), gathered.data());
  Message(graph, gathered.data(), messages.data());
  Reduce(graph, messages.data(), result.data());
}

}  // namespace

NB_MODULE(graph_core, module) { module.def("propagate", Propagate); }
