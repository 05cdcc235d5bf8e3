// From protobuf's messages to the reader's plain structures.

#include "onnx/module/parse.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/base/error.h"
#include "core/base/text.h"

namespace gloam::onnx {
namespace {

using ::onnx::TensorProto;
using reader::Array;

struct BrainFloat {
  std::uint16_t bits;

  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};

std::string external_bytes(const TensorProto& tensor, std::int64_t length,
                           const reader::ExternalData& external) {
  std::string location;
  double offset = 0;
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_number(entry.value()).value_or(-1);
  }
  if (offset < 0 || offset > 1e15) fail("its offset in {} is not a count", excerpt(location));
  return external(location, static_cast<std::int64_t>(offset), length);
}

/// `listed` is the field that holds values of the type `T`, if they are not raw bytes.
template <class T, class Field>
std::vector<float> values_of(const TensorProto& tensor, const Field& listed, std::int64_t count,
                             const reader::ExternalData& external) {
  const std::int64_t length = count * std::int64_t{sizeof(T)};
  const bool is_external = tensor.data_location() == TensorProto::EXTERNAL;
  const std::string outside = is_external ? external_bytes(tensor, length, external) : "";
  const std::string& raw = is_external ? outside : tensor.raw_data();
  if (raw.empty() ? listed.size() != count : std::ssize(raw) != length) {
    fail("its shape needs {} values, but it has {}", count,
         raw.empty() ? listed.size() : raw.size() / sizeof(T));
  }
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i) {
    T value{};
    // A narrow type is listed in the low bytes of a wider one.
    std::memcpy(&value, raw.empty() ? static_cast<const void*>(&listed[i]) : &raw[i * sizeof(T)],
                sizeof(T));
    values[i] = static_cast<float>(value);
  }
  return values;
}

Array array_of(const TensorProto& tensor, const reader::ExternalData& external) {
  static_assert(std::endian::native == std::endian::little);
  Array array{.dims = {tensor.dims().begin(), tensor.dims().end()}, .is_constant = true};
  const auto read = [&]<class T>(T /*type*/, const auto& listed) {
    array.values = values_of<T>(tensor, listed, reader::checked_size(array.dims), external);
    if constexpr (std::is_integral_v<T>) {
      array.is_integer = true;
      array.lowest = static_cast<float>(std::numeric_limits<T>::lowest());
      array.highest = static_cast<float>(std::numeric_limits<T>::max());
    }
  };
  try {
    switch (tensor.data_type()) {
      case TensorProto::FLOAT: read(float{}, tensor.float_data()); break;
      case TensorProto::DOUBLE: read(double{}, tensor.double_data()); break;
      case TensorProto::FLOAT16: read(_Float16{}, tensor.int32_data()); break;
      case TensorProto::BFLOAT16: read(BrainFloat{}, tensor.int32_data()); break;
      case TensorProto::BOOL:
      case TensorProto::UINT8: read(std::uint8_t{}, tensor.int32_data()); break;
      case TensorProto::INT8: read(std::int8_t{}, tensor.int32_data()); break;
      case TensorProto::UINT16: read(std::uint16_t{}, tensor.int32_data()); break;
      case TensorProto::INT16: read(std::int16_t{}, tensor.int32_data()); break;
      case TensorProto::INT32: read(std::int32_t{}, tensor.int32_data()); break;
      case TensorProto::INT64: read(std::int64_t{}, tensor.int64_data()); break;
      default:
        fail("its type is number {}, and not a float or an integer of 8 bits or more",
             tensor.data_type());
    }
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    fail("the tensor '{}' cannot be read: {}", excerpt(tensor.name()), error.what());
  }
  return array;
}

reader::Node node_of(const ::onnx::NodeProto& proto, const reader::ExternalData& external) {
  reader::Node node{proto.op_type(),
                    proto.name(),
                    {proto.input().begin(), proto.input().end()},
                    {proto.output().begin(), proto.output().end()}};
  // ONNX Runtime's quantised ops are in its own domain.
  if (const std::string& domain = proto.domain();
      !domain.empty() && domain != "ai.onnx" && domain != "com.microsoft") {
    node.op = domain + "." + node.op;
  }
  for (const ::onnx::AttributeProto& given : proto.attribute()) {
    reader::Attribute& attribute = node.attributes[given.name()];
    attribute.numbers.assign(given.floats().begin(), given.floats().end());
    for (const std::int64_t number : given.ints()) {
      attribute.numbers.push_back(static_cast<double>(number));
    }
    if (given.has_f()) attribute.numbers.push_back(given.f());
    if (given.has_i()) attribute.numbers.push_back(static_cast<double>(given.i()));
    attribute.text = given.s();
    if (given.has_t()) attribute.tensor = array_of(given.t(), external);
  }
  return node;
}

}  // namespace

reader::File parse_file(std::istream& bytes, const reader::ExternalData& external) {
  ::onnx::ModelProto model;
  // The opsets come after the graph, so a file that was cut just there has none.
  if (!model.ParseFromIstream(&bytes) || !model.has_graph() || model.opset_import().empty()) {
    fail("this is not a whole ONNX model; if it was cut short, copy or download it again");
  }
  reader::File file;
  for (const auto& opset : model.opset_import()) {
    if (opset.domain().empty() || opset.domain() == "ai.onnx") file.opset = opset.version();
  }
  for (const auto& entry : model.metadata_props()) file.metadata[entry.key()] = entry.value();

  ::onnx::GraphProto& graph = *model.mutable_graph();
  for (TensorProto& tensor : *graph.mutable_initializer()) {
    file.initializers[tensor.name()] = array_of(tensor, external);
    TensorProto().Swap(&tensor);
  }
  for (const ::onnx::ValueInfoProto& input : graph.input()) {
    // Old files list their weights among the inputs.
    if (file.initializers.contains(input.name())) continue;
    reader::Dims& dims = file.inputs.emplace_back(input.name(), reader::Dims{}).second;
    for (const auto& axis : input.type().tensor_type().shape().dim()) {
      dims.push_back(std::max<std::int64_t>(axis.dim_value(), 0));
    }
  }
  for (const ::onnx::ValueInfoProto& output : graph.output()) file.outputs.push_back(output.name());
  for (const ::onnx::NodeProto& node : graph.node()) file.nodes.push_back(node_of(node, external));
  return file;
}

}  // namespace gloam::onnx
