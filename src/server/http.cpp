#include "server/http.hpp"

#include "base/json_depth.hpp"
#include "base/module.hpp"
#include "http/site.hpp"
#include "server/answers.hpp"
#include "server/page.hpp"

namespace stagescope {
namespace {

const HttpModule& LoadServer() {
  try {
    return *static_cast<const HttpModule*>(
        ModuleSymbol("libstagescope_http.so", "stagescope_http_module_"));
  } catch (const Error& error) {
    throw Error(std::string("the server cannot be loaded: ") + error.what() +
                ". Install libcpp-httplib-dev, and build again");
  }
}

}  // namespace

void Serve(Workspace& workspace, const std::string& host, int port,
           const std::function<void(const std::string&)>& announce) {
  const auto get = [&](const std::string& route, ViewerSite::Parameters parameters) {
    const Query query(std::move(parameters));
    return DumpCompact(AnswerOrFailure([&] {
      return route == "state" ? workspace.State(query)
                              : Answer(*workspace.SceneFor(query), route, query);
    }));
  };
  const auto post = [&](const std::string& route, const std::string& body) {
    return DumpCompact(AnswerOrFailure([&] {
      if (IsJsonTooDeep(body)) throw Error("this is no request of the page");
      const Json sent = Json::parse(body);
      workspace.rules().Set(sent.at("text"), sent.at("seen"), route == "save");
      return Json::object();
    }));
  };
  const auto start = [&](const std::string& address) {
    workspace.State(Query());
    announce(address);
  };
  LoadServer().serve({ViewerPage(), get, post, start}, host, port);
}

}  // namespace stagescope
