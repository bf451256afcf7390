#include "core/text/pipeline/post_processor.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace tenon::core::text::pipeline {
namespace {

using Kind = TemplateItem::Kind;

TemplateItem text_item(std::string_view name, std::int64_t type_id) {
  if (name != "A" && name != "B") malformed("a template has no sequence '", name, "'");
  return {name == "A" ? Kind::first_text : Kind::second_text, type_id};
}

TemplateItem special_item(const Json& id, std::int64_t type_id) {
  return {Kind::special_token, type_id, checked_id(id.as<std::int64_t>())};
}

// Version 1.0 wraps each item in its kind, and lists the ids of special tokens apart.
void add_template_item(const Json& processor, const Json& item, Template& items) {
  constexpr std::size_t kMaxItems = 4096;
  const Json* sequence = item.find("Sequence");
  const Json* special = item.find("SpecialToken");
  const Json& fields = sequence ? *sequence : special ? *special : item;
  const auto type_id = fields.get<std::int64_t>("type_id", 0);
  if (sequence || item.find("seq")) {
    items.push_back(text_item(fields.get<std::string_view>(sequence ? "id" : "seq"), type_id));
    return;
  }
  const Json& token =
      special ? processor.at("special_tokens").at(special->get<std::string_view>("id")) : item;
  for (const Json& id : token.get<Json::List>("ids")) {
    items.push_back(special_item(id, type_id));
  }
  if (items.size() > kMaxItems) malformed("a template has more than ", kMaxItems, " tokens");
}

Template read_template(const Json& processor, std::string_view key) {
  Template items;
  for (const Json& item : processor.get<Json::List>(key, {})) {
    about(key, [&] { add_template_item(processor, item, items); });
  }
  return items;
}

// Such as ["[CLS]", 101].
TemplateItem read_named_token(const Json& processor, std::string_view key, std::int64_t type_id) {
  const auto pair = processor.get<Json::List>(key);
  if (pair.size() != 2) malformed(key, " is not a token and an id");
  return special_item(pair[1], type_id);
}

std::size_t count_items(const Template& items, Kind kind) {
  return std::ranges::count(items, kind, &TemplateItem::kind);
}

// The longer text gives way first, and then both do. The second keeps the odd id of a tie.
void truncate(PostProcessor::Ids& first, PostProcessor::Ids& second, std::size_t room) {
  if (first.size() + second.size() <= room) return;
  auto [shorter, longer] =
      first.size() > second.size() ? std::tie(second, first) : std::tie(first, second);
  shorter = shorter.first(std::min(shorter.size(), room / 2));
  longer = longer.first(room - shorter.size());
}

}  // namespace

PostProcessor::PostProcessor(const Json& file)
    : single_{{Kind::first_text}}, pair_{{Kind::first_text, 0}, {Kind::second_text, 1}} {
  bool has_template = false;
  read_steps(file, "post_processor", "processors", [&](std::string_view type, const Json& json) {
    if (type == "ByteLevel") return;  // It only adjusts offsets.
    if (std::exchange(has_template, true)) unsupported("second template", type);
    read(type, json);
  });
}

void PostProcessor::read(std::string_view type, const Json& json) {
  if (type == "TemplateProcessing") {
    single_ = read_template(json, "single");
    pair_ = read_template(json, "pair");
    if (count_items(single_, Kind::first_text) == 0) malformed("'single' leaves the text out");
    return;
  }
  if (type != "BertProcessing" && type != "RobertaProcessing") unsupported("type", type);
  const TemplateItem separator = read_named_token(json, "sep", 0);
  single_ = {read_named_token(json, "cls", 0), {Kind::first_text}, separator};
  pair_ = single_;
  if (type == "BertProcessing") {
    pair_.insert(pair_.end(), {{Kind::second_text, 1}, read_named_token(json, "sep", 1)});
  } else {
    pair_.insert(pair_.end(), {separator, {Kind::second_text}, separator});
  }
}

std::vector<TokenId> PostProcessor::join(Ids first, std::optional<Ids> second,
                                         const EncodeOptions& options,
                                         std::vector<std::int64_t>* type_ids) const {
  const Template& items = second ? pair_ : single_;
  if (second && count_items(items, Kind::second_text) == 0) {
    reject("encode", "the tokenizer has no template for a pair of texts");
  }
  Ids other = second.value_or(Ids());
  const std::size_t added =
      options.add_special_tokens ? count_items(items, Kind::special_token) : 0;
  if (options.max_length > 0) {
    if (options.max_length < added) {
      reject("encode", "max_length is ", options.max_length, ", but the special tokens are ",
             added);
    }
    truncate(first, other, options.max_length - added);
  }

  std::vector<TokenId> ids;
  ids.reserve(added + first.size() + other.size());
  for (const TemplateItem& item : items) {
    if (item.kind != Kind::special_token) {
      const Ids text = item.kind == Kind::first_text ? first : other;
      ids.insert(ids.end(), text.begin(), text.end());
    } else if (options.add_special_tokens) {
      ids.push_back(item.id);
    }
    if (type_ids) type_ids->resize(ids.size(), item.type_id);
  }
  return ids;
}

}  // namespace tenon::core::text::pipeline
