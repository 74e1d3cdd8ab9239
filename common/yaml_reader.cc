#include "common/yaml_reader.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <cmath>
#include <optional>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/clock.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {
namespace {

// At a comma outside any brackets, yaml-cpp reads empty documents for ever.
void ThrowIfEndless(const std::string& yaml) {
  using Mark = const YAML::Mark&;
  using Text = const std::string&;
  using Style = YAML::EmitterStyle::value;
  struct Progress : YAML::EventHandler {
    void OnDocumentEnd() override {}
    void OnNull(Mark, YAML::anchor_t) override {}
    void OnAlias(Mark, YAML::anchor_t) override {}
    void OnScalar(Mark, Text, YAML::anchor_t, Text) override {}
    void OnSequenceStart(Mark, Text, YAML::anchor_t, Style) override {}
    void OnSequenceEnd() override {}
    void OnMapStart(Mark, Text, YAML::anchor_t, Style) override {}
    void OnMapEnd() override {}
    void OnDocumentStart(const YAML::Mark& mark) override {
      if (std::exchange(last, mark.pos) == mark.pos)
        throw YAML::ParserException(mark, "a stray comma or indicator");
    }
    int last = -1;
  };
  std::istringstream in(yaml);
  YAML::Parser parser(in);
  for (Progress progress; parser.HandleNextDocument(progress);) {
  }
}

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

std::optional<bool> AsBool(const YAML::Node& node) {
  bool value = false;
  const YAML::Node lower(absl::AsciiStrToLower(node.Scalar()));
  return YAML::convert<bool>::decode(lower, value) ? std::optional(value) : std::nullopt;
}

absl::Status SetEnum(const std::string& text, const FieldDescriptor& field, Message& message) {
  std::vector<std::string> names;
  for (int i = 1; i < field.enum_type()->value_count(); ++i) {
    const auto* value = field.enum_type()->value(i);
    names.push_back(absl::AsciiStrToLower(value->name()));
    if (names.back() != absl::AsciiStrToLower(text)) continue;
    message.GetReflection()->SetEnum(&message, &field, value);
    return absl::OkStatus();
  }
  return Invalid("{} is not one of {}", Quote(text), fmt::join(names, ", "));
}

absl::Status SetDuration(const YAML::Node& node, const FieldDescriptor& field, Message& message) {
  std::string text = node.Scalar();
  if (const auto on = AsBool(node); on && field.name() == "cooldown") text = *on ? "60s" : "0s";
  WEIR_ASSIGN_OR_RETURN(const Duration duration, ParseDuration(text));
  message.GetReflection()->MutableMessage(&message, &field)->CopyFrom(ToProto(duration));
  return absl::OkStatus();
}

absl::Status SetSize(const std::string& text, const FieldDescriptor& field, Message& message) {
  static const RE2 kSize(R"((?i)\+?(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?)");
  long double bytes = 0;  // Which holds any 64-bit number exactly.
  std::string number;
  std::string prefix;
  std::string binary;
  const bool matches = RE2::FullMatch(text, kSize, &number, &prefix, &binary);
  if (matches) std::istringstream(number) >> bytes;
  if (!prefix.empty()) {
    const size_t power = 1 + std::string_view("kmgt").find(absl::ascii_tolower(prefix[0]));
    bytes *= std::pow(binary.empty() ? 1000.0L : 1024.0L, power);
  }
  if (!matches || bytes > UINT64_MAX) {
    return Invalid("{} is not a size, like 2GiB, 512MB or a number of bytes", Quote(text));
  }
  message.GetReflection()->SetUInt64(&message, &field, static_cast<uint64_t>(std::round(bytes)));
  return absl::OkStatus();
}

absl::Status SetScalar(const YAML::Node& node, const FieldDescriptor& field, Message& message) {
  if (!node.IsScalar()) {
    return Invalid("expected a single value{}", field.name() == "json" ? "; put it in quotes" : "");
  }
  const std::string& text = node.Scalar();
  if (!IsUtf8(text)) return Invalid("{} is not UTF-8", Quote(text));
  if (field.name() == "memory" || field.name() == "min_free_bytes" || field.name() == "max_value") {
    return SetSize(text, field, message);
  }
  const auto& reflection = *message.GetReflection();
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return SetDuration(node, field, message);
    case FieldDescriptor::CPPTYPE_ENUM:
      return SetEnum(text, field, message);
    case FieldDescriptor::CPPTYPE_BOOL:
      if (!AsBool(node)) return Invalid("{} is not true or false", Quote(text));
      reflection.SetBool(&message, &field, AsBool(node) == true);
      break;
    case FieldDescriptor::CPPTYPE_STRING:
      field.is_repeated() ? reflection.AddString(&message, &field, text)
                          : reflection.SetString(&message, &field, text);
      break;
    case FieldDescriptor::CPPTYPE_INT32: {
      int32_t value = 0;
      if (!absl::SimpleAtoi(text, &value)) {
        return Invalid("{} is not a whole number from {} to {}", Quote(text), INT32_MIN, INT32_MAX);
      }
      reflection.SetInt32(&message, &field, value);
      break;
    }
    default: {
      if (field.is_repeated()) return Invalid("can't be set in the config");
      const bool wide = field.cpp_type() == FieldDescriptor::CPPTYPE_UINT64;
      uint64_t value = 0;
      if (!absl::SimpleAtoi(text, &value)) {
        return Invalid("{} is not a positive whole number", Quote(text));
      }
      if (!wide && value > UINT32_MAX) return Invalid("{} is over {}", text, UINT32_MAX);
      wide ? reflection.SetUInt64(&message, &field, value)
           : reflection.SetUInt32(&message, &field, value);
    }
  }
  return absl::OkStatus();
}

std::string UnknownField(const std::string& name, const google::protobuf::Descriptor& type) {
  std::vector<std::string> names;
  names.reserve(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) names.emplace_back(type.field(i)->name());
  const std::string hint = DidYouMean(name, names);
  return hint.empty() ? fmt::format("unknown field; the fields are {}", fmt::join(names, ", "))
                      : "unknown field" + hint;
}

}  // namespace

absl::Status YamlReader::Merge(const std::string& text, Message& message) {
  // yaml-cpp takes no lone CR for a line end. It does read UTF-16, where that byte may be any part.
  const std::string yaml = text.find('\0') == std::string::npos ? WithPlainLineEnds(text) : text;
  std::vector<YAML::Node> documents;
  try {
    ThrowIfEndless(yaml);
    documents = YAML::LoadAll(yaml);
  } catch (const YAML::Exception& error) {
    // Quoting the line shows a tab, which an editor hides.
    const std::vector<std::string> lines = absl::StrSplit(yaml, '\n');
    return Invalid("{}:{}: invalid YAML: {}, in {}", file_, error.mark.line + 1, Escape(error.msg),
                   Quote(lines[std::min<size_t>(error.mark.line, lines.size() - 1)]));
  }
  std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
  if (documents.size() > 1) {
    return Invalid("{}:{}: a second YAML document starts here; the config is one", file_,
                   documents[1].Mark().line + 1);
  }
  if (documents.empty()) return absl::OkStatus();
  lines_[""] = documents[0].Mark().line + 1;
  return ReadMessage(documents[0], "", message);
}

absl::Status YamlReader::ErrorAt(const std::string& field, const std::string& cause) const {
  std::string known = field;
  while (!known.empty() && !lines_.contains(known)) {
    const size_t dot = known.rfind('.');
    known.resize(dot == std::string::npos ? 0 : dot);
  }
  const int line = lines_.contains(known) ? lines_.at(known) : 1;
  return Invalid("{}:{}: {}{}{}", file_, line, Escape(Shorten(field, 300)),
                 field.empty() ? "" : ": ", cause);
}

absl::Status YamlReader::Visit(const YAML::Node& key, const std::string& path) {
  const int earlier = std::exchange(lines_[path], key.Mark().line + 1);
  if (earlier != 0) return ErrorAt(path, fmt::format("already set on line {}", earlier));
  if (!IsUtf8(path)) return ErrorAt(path, "the name is not UTF-8");
  if (lines_.size() > kMaxConfigFields || path.size() > kMaxConfigPathBytes) {
    return ErrorAt(path, "the file expands to too many fields");
  }
  return absl::OkStatus();
}

absl::StatusOr<YamlReader::Entries> YamlReader::EntriesOf(const YAML::Node& map,
                                                          const std::string& path, bool any_case,
                                                          size_t depth) {
  const auto name_of = [&](const YAML::Node& key) {
    return any_case ? absl::AsciiStrToLower(key.Scalar()) : key.Scalar();
  };
  Entries entries;
  std::set<std::string> names;
  std::vector<YAML::Node> sources;
  for (const auto& entry : map) {
    if (entry.first.Scalar() != "<<") {
      entries.emplace_back(entry.first, entry.second);
      names.insert(name_of(entry.first));
    } else if (entry.second.IsSequence()) {
      for (const YAML::Node& source : entry.second) sources.push_back(source);
    } else {
      sources.push_back(entry.second);
    }
  }
  for (const YAML::Node& source : sources) {
    if (!source.IsMap()) return ErrorAt(path, "<< takes an alias of fields, like <<: *common");
    if (depth == kMaxMergeDepth)
      return ErrorAt(path, fmt::format("<< leads to itself, or over {} deep", kMaxMergeDepth));
    WEIR_ASSIGN_OR_RETURN(const Entries more, EntriesOf(source, path, any_case, depth + 1));
    merged_ += 1 + more.size();
    if (merged_ > kMaxConfigFields) return ErrorAt(path, "the file expands to too many fields");
    for (const auto& entry : more) {
      if (names.insert(name_of(entry.first)).second) entries.push_back(entry);
    }
  }
  return entries;
}

absl::Status YamlReader::ReadMessage(const YAML::Node& node, const std::string& path,
                                     Message& message) {
  const auto& type = *message.GetDescriptor();
  if (node.IsNull()) return absl::OkStatus();
  // A bare value is short for the first field of these.
  if (node.IsScalar() && (type.name() == "PoolConfig" || type.name() == "OnFailure")) {
    return ReadField(node, path, *type.field(0), message);
  }
  if (!node.IsMap()) {
    return ErrorAt(path, fmt::format("expected fields, like \"{}: ...\"", type.field(0)->name()));
  }
  WEIR_ASSIGN_OR_RETURN(const Entries entries, EntriesOf(node, path, /*any_case=*/true));
  for (const auto& entry : entries) {
    const std::string name = absl::AsciiStrToLower(entry.first.Scalar());
    if (path.empty() && name.starts_with("x-")) continue;
    const std::string field_path = path.empty() ? name : fmt::format("{}.{}", path, name);
    WEIR_RETURN_IF_ERROR(Visit(entry.first, field_path));
    const Field* field = type.FindFieldByName(name);
    if (field == nullptr) return ErrorAt(field_path, UnknownField(name, type));
    WEIR_RETURN_IF_ERROR(ReadField(entry.second, field_path, *field, message));
  }
  return absl::OkStatus();
}

absl::Status YamlReader::ReadField(const YAML::Node& node, const std::string& path,
                                   const Field& field, Message& message) {
  const auto& reflection = *message.GetReflection();
  const auto set = [&](const YAML::Node& value) {
    const absl::Status status = SetScalar(value, field, message);
    return status.ok() ? status : ErrorAt(path, MessageOf(status));
  };
  if (field.is_map()) return ReadMap(node, path, field, message);
  if (field.is_repeated()) {
    if (!node.IsSequence()) return ErrorAt(path, "expected a list, like [a, b]");
    reflection.ClearField(&message, &field);
    for (const YAML::Node& item : node) WEIR_RETURN_IF_ERROR(set(item));
    return absl::OkStatus();
  }
  if (field.message_type() == nullptr ||
      field.message_type() == google::protobuf::Duration::descriptor()) {
    return set(node);
  }
  Message& child = *reflection.MutableMessage(&message, &field);
  if (AsBool(node) == false) reflection.ClearField(&message, &field);
  return AsBool(node) ? absl::OkStatus() : ReadMessage(node, path, child);
}

absl::Status YamlReader::ReadMap(const YAML::Node& node, const std::string& path,
                                 const Field& field, Message& message) {
  if (!node.IsMap() && !node.IsNull()) return ErrorAt(path, "expected entries, like \"name: ...\"");
  const auto& reflection = *message.GetReflection();
  const Field* key = field.message_type()->map_key();
  std::map<std::string, Message*> entries;
  for (int i = 0; i < reflection.FieldSize(message, &field); ++i) {
    Message* entry = reflection.MutableRepeatedMessage(&message, &field, i);
    entries[entry->GetReflection()->GetString(*entry, key)] = entry;
  }
  WEIR_ASSIGN_OR_RETURN(const Entries items, EntriesOf(node, path, /*any_case=*/false));
  for (const auto& item : items) {
    const std::string name = item.first.Scalar();
    const std::string entry_path = fmt::format("{}.{}", path, name);
    WEIR_RETURN_IF_ERROR(Visit(item.first, entry_path));
    Message* entry =
        entries.contains(name) ? entries[name] : reflection.AddMessage(&message, &field);
    entry->GetReflection()->SetString(entry, key, name);
    const Field& value = *field.message_type()->map_value();
    WEIR_RETURN_IF_ERROR(value.message_type() == nullptr
                             ? ReadField(item.second, entry_path, value, *entry)
                             : ReadMessage(item.second, entry_path,
                                           *entry->GetReflection()->MutableMessage(entry, &value)));
  }
  return absl::OkStatus();
}

}  // namespace weir
