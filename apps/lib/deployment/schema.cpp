#include "lib/deployment/schema.hpp"

#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "internal/suggestion.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::deploy {

extern const char* const kSchemaText;

namespace {

namespace fs = std::filesystem;
using valijson::adapters::NlohmannJsonAdapter;

const Json& whole_schema() {
  static const Json schema = Json::parse(kSchemaText);
  return schema;
}

/// The rule, merged with what its `$ref` points to. The rule's own keywords win.
Json dereferenced(const Json& rule) {
  if (!rule.contains("$ref")) {
    return rule;
  }
  Json target = whole_schema().at(Json::json_pointer(rule["$ref"].get<std::string>().substr(1)));
  target.update(rule);
  target.erase("$ref");
  return target;
}

/// Returns null for a key that the object does not allow.
Json rule_of_member(const Json& rule, const std::string& key) {
  if (rule.contains("properties")) {
    return dereferenced(rule["properties"].value(key, Json()));
  }
  return dereferenced(
      rule.value(rule.contains("items") ? "items" : "additionalProperties", Json()));
}

std::vector<std::string> keys_of(const Json& object) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : object.items()) {
    keys.push_back(key);
  }
  return keys;
}

std::string path_to(const std::string& parent, const Json& container, const std::string& key) {
  return container.is_array() ? text(parent, "[", key, "]")
                              : text(parent, parent.empty() ? "" : ".", key);
}

std::string describe_value(const Json& value) {
  return value.is_structured() ? text("an ", value.type_name()) : dump_line(value);
}

bool has_json_type(const Json& value, const std::string& type) {
  return type == "integer" ? value.is_number_integer() : type == value.type_name();
}

/// valijson says where a fault is, but its `description` names neither a near key nor the choices.
std::string describe_violation(const Json& value, const Json& rule, const std::string& path,
                               const std::string& description) {
  const std::string where = path.empty() ? "the top level" : path;
  if (rule.contains("enum")) {
    std::vector<std::string> choices;
    for (const Json& choice : rule["enum"]) {
      choices.push_back(choice.is_string() ? choice.get<std::string>() : choice.dump());
    }
    return text(where, " is ", describe_value(value), ", but must be ",
                choices.size() > 1 ? "one of " : "", join(choices),
                value.is_string() ? suggestion(value.get<std::string>(), choices) : ".");
  }
  if (value.is_object() && rule.contains("properties")) {
    const std::vector<std::string> known = keys_of(rule["properties"]);
    for (const std::string& key : keys_of(value)) {
      if (!rule["properties"].contains(key)) {
        return text("unknown key ", path_to(path, value, key), suggestion(key, known),
                    " The keys there: ", join(known), ".");
      }
    }
  }
  if (rule.contains("type")) {
    const std::vector<std::string> types = list_of<std::string>(rule["type"]);
    const auto matches = [&](const std::string& type) { return has_json_type(value, type); };
    if (std::ranges::none_of(types, matches)) {
      return text(where, " is ", describe_value(value), ", but must be of the type ",
                  join(types, " or "), ".");
    }
  }
  return text(where, ": ", description);
}

void complete(Json& value, const Json& rule, const fs::path& folder) {
  if (value.is_string() && rule.value("isPath", false) && !value.get<std::string>().empty()) {
    const std::string path = value;
    usage_if(path.find('\0') != std::string::npos, "the path ", value.dump(), " holds a NUL");
    value = (folder / path).string();
  }
  if (value.is_object() && rule.contains("properties")) {
    for (const std::string& key : keys_of(rule["properties"])) {
      if (const Json member = rule_of_member(rule, key); member.contains("default")) {
        value.emplace(key, Json(member["default"]));
      }
    }
  }
  if (value.is_structured()) {
    for (const auto& [key, member] : value.items()) {
      complete(member, rule_of_member(rule, key), folder);
    }
  }
}

void collect_paths(const Json& value, const Json& rule, std::vector<std::string>& paths) {
  if (value.is_string() && rule.value("isPath", false)) {
    paths.push_back(value);
  }
  if (value.is_structured()) {
    for (const auto& [key, member] : value.items()) {
      collect_paths(member, rule_of_member(rule, key), paths);
    }
  }
}

}  // namespace

void validate(const Json& deployment) {
  valijson::Schema schema;
  const nlohmann::json rules = whole_schema();
  valijson::SchemaParser().populateSchema(NlohmannJsonAdapter(rules), schema);
  const nlohmann::json document = deployment;
  valijson::ValidationResults results;
  if (valijson::Validator().validate(schema, NlohmannJsonAdapter(document), &results)) {
    return;
  }
  // The first error is the deepest. Its context is "<root>", and then each key in brackets.
  const valijson::ValidationResults::Error& first = *results.begin();
  const Json* value = &deployment;
  Json rule = whole_schema();
  std::string path;
  for (const std::string& step : std::span(first.context).subspan(1)) {
    const std::string key = step.substr(1, step.size() - 2);
    path = path_to(path, *value, key);
    value = value->is_array() ? &value->at(std::stoul(key)) : &value->at(key);
    rule = rule_of_member(rule, key);
  }
  fail(HXR_ERROR_USAGE, describe_violation(*value, rule, path, first.description));
}

Json completed(Json settings, const fs::path& folder, const std::string& part) {
  complete(settings, whole_schema().at(Json::json_pointer(part)), folder);
  return settings;
}

bool schema_has_key(const std::string& part, const std::string& key) {
  return whole_schema().at(Json::json_pointer(part + "/properties")).contains(key);
}

std::string schema_part_of_task(const std::string& task) {
  return "/definitions/after/properties/" + task;
}

std::vector<std::string> paths_in(const Json& deployment) {
  std::vector<std::string> paths;
  collect_paths(deployment, whole_schema(), paths);
  return paths;
}

}  // namespace hexrun::deploy
