#include "common/declared.h"

#include <google/protobuf/util/message_differencer.h>

#include <utility>

namespace weir {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::util::MessageDifferencer;

// Clears each field of `under` that `over` sets, so that the two can be merged.
void GiveWay(Message& under, const Message& over, const std::string& path,
             std::vector<std::string>& overruled) {
  const auto& reflection = *under.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(over, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->is_repeated() ? reflection.FieldSize(under, field) == 0
                             : !reflection.HasField(under, field)) {
      continue;
    }
    const auto* type = field->message_type();
    if (type != nullptr && !field->is_repeated() && type->file() == field->file()) {
      GiveWay(*reflection.MutableMessage(&under, field), reflection.GetMessage(over, field),
              path + "." + field->name(), overruled);
      continue;
    }
    if (!MessageDifferencer().CompareWithFields(under, over, {field}, {field})) {
      overruled.push_back(path + "." + field->name());
    }
    reflection.ClearField(&under, field);
  }
}

template <typename Map>
void PutUnder(Map& file, const Map& declared, const std::string& path,
              std::vector<std::string>& overruled) {
  for (const auto& entry : declared) {
    typename Map::mapped_type merged = entry.second;
    auto& own = file[entry.first];
    GiveWay(merged, own, path + entry.first, overruled);
    merged.MergeFrom(own);
    own = std::move(merged);
  }
}

}  // namespace

v1::Config WithDeclared(v1::Config file, const v1::Config& declared,
                        std::vector<std::string>* overruled) {
  std::vector<std::string> fields;
  PutUnder(*file.mutable_pools(), declared.pools(), "pools.", fields);
  PutUnder(*file.mutable_types(), declared.types(), "types.", fields);
  for (const auto& entry : declared.schedules()) {
    if (!file.mutable_schedules()->insert(entry).second)
      fields.push_back("schedules." + entry.first);
  }
  if (overruled != nullptr) *overruled = std::move(fields);
  return file;
}

}  // namespace weir
