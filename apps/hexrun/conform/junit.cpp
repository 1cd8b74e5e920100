#include "conform/junit.hpp"

#include <boost/property_tree/ptree.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <sstream>

#include "text/console.hpp"
#include "text/json_text.hpp"

namespace hexrun::cli::conform {

std::string to_junit(const Json& report) {
  namespace tree = boost::property_tree;
  tree::ptree document;
  tree::ptree& suite = document.add("testsuites.testsuite", "");
  const auto words = [](const Json& value) { return printable(plain(value)); };
  suite.put("<xmlattr>.name", words(report["device"]));
  suite.put("<xmlattr>.tests", report["cases"].size());
  suite.put("<xmlattr>.failures", words(report["failed"]));
  suite.put("<xmlattr>.skipped", report["declined"].get<size_t>() + report["waived"].get<size_t>());
  for (const Json& row : report["cases"]) {
    tree::ptree& one = suite.add("testcase", "");
    one.put("<xmlattr>.classname", words(row["op"]));
    one.put("<xmlattr>.name", words(row["name"]));
    one.put("<xmlattr>.time", row["ms"].get<double>() / 1000);
    if (row["result"] == "failed") {
      one.add("failure", words(row["repeat"])).put("<xmlattr>.message", words(row["detail"]));
    } else if (row["result"] == "waived") {
      const Json& waiver = report["waivers"][row["waiver"].get<size_t>()];
      one.put("skipped.<xmlattr>.message", "waived: " + words(waiver["reason"]));
    } else if (row["result"] == "declined") {
      one.put("skipped.<xmlattr>.message", words(row["detail"]));
    }
  }
  std::ostringstream xml;
  tree::write_xml(xml, document, tree::xml_writer_make_settings<std::string>(' ', 2));
  return xml.str();
}

}  // namespace hexrun::cli::conform
