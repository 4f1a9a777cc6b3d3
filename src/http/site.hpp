#pragma once

#include <functional>
#include <map>
#include <string>

namespace stagescope {

// What the viewer serves. The answers are JSON.
struct ViewerSite {
  using Parameters = std::map<std::string, std::string, std::less<>>;

  std::string page;
  std::function<std::string(const std::string& route, Parameters parameters)> get;
  std::function<std::string(const std::string& route, const std::string& body)> post;
  std::function<void(const std::string& address)> announce;
};

// A library of its own, since cpp-httplib and its OpenSSL would double the start-up of each
// command.
struct HttpModule {
  void (*serve)(const ViewerSite& site, const std::string& host, int port);  // Throws Error.
};

}  // namespace stagescope
