#include <fmt/format.h>
#include <httplib.h>

#include <random>

#include "base/error.hpp"
#include "base/text.hpp"
#include "http/site.hpp"

namespace stagescope {
namespace {

constexpr size_t kMostRequestBytes = size_t{4} << 20U;

std::string NewToken() {
  std::random_device source;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", source(), source(), source(), source());
}

// In a time that does not tell how much of it is right.
bool StartsWithSecret(const std::string& text, const std::string& secret) {
  unsigned difference = text.size() < secret.size() ? 1 : 0;
  for (size_t i = 0; i < std::min(text.size(), secret.size()); ++i)
    difference |= static_cast<unsigned>(text[i] ^ secret[i]);
  return difference == 0;
}

// Another site must not reach us by a name of its own. Any port will do, since a tunnel changes it.
bool IsFromOurPage(const httplib::Request& request, const std::string& own_name) {
  const std::string host = request.get_header_value("Host");
  const std::string name = host.ends_with(']') ? host : host.substr(0, host.rfind(':'));
  if (name != "localhost" && name != "127.0.0.1" && name != "[::1]" && name != own_name)
    return false;
  return !request.has_header("Origin") || request.get_header_value("Origin") == "http://" + host;
}

void Reply(httplib::Response& response, const std::string& json) {
  // With a charset, the library does not spend seconds on compressing it.
  response.set_content(json, "application/json; charset=utf-8");
}

void Serve(const ViewerSite& site, const std::string& host, int port) {
  const std::string& page = site.page;
  const std::string root = "/" + NewToken() + "/";
  std::array<char, 256> machine{};
  gethostname(machine.data(), machine.size() - 1);
  std::string name = host.find(':') == std::string::npos ? host : "[" + host + "]";
  if (host == "0.0.0.0" || host == "::") name = Lowercase(machine.data());

  httplib::Server server;
  server.set_payload_max_length(kMostRequestBytes);
  server.set_tcp_nodelay(true);
  // The library's default would let two viewers share a port.
  server.set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.set_default_headers({{"Cache-Control", "no-store"},
                              {"X-Content-Type-Options", "nosniff"},
                              {"X-Frame-Options", "DENY"}});
  server.set_pre_routing_handler([&](const httplib::Request& request, httplib::Response& response) {
    using Handled = httplib::Server::HandlerResponse;
    if (IsFromOurPage(request, name) && StartsWithSecret(request.path, root))
      return Handled::Unhandled;
    response.status = 403;
    response.set_content("Open the whole address that `stagescope view` printed.\n", "text/plain");
    return Handled::Handled;
  });
  server.Get(root, [&](const httplib::Request& /*request*/, httplib::Response& response) {
    response.set_content_provider(page.size(), "text/html",
                                  [&](size_t offset, size_t size, httplib::DataSink& sink) {
                                    return sink.write(page.data() + offset, size);
                                  });
  });
  server.Get(root + "api/([a-z]{1,16})", [&](const httplib::Request& request,
                                             httplib::Response& response) {
    Reply(response, site.get(request.matches[1], {request.params.begin(), request.params.end()}));
  });
  server.Post(root + "api/(apply|save)",
              [&](const httplib::Request& request, httplib::Response& response) {
                Reply(response, site.post(request.matches[1], request.body));
              });
  const int bound = port == 0 ? server.bind_to_any_port(host) : port;
  if (bound < 0 || (port != 0 && !server.bind_to_port(host, port))) {
    throw Error(fmt::format("cannot listen on {}, port {}. Give another --port or --host",
                            Quoted(host), port));
  }
  site.announce(fmt::format("http://{}:{}{}", name, bound, root));
  server.listen_after_bind();
}

}  // namespace

extern "C" __attribute__((visibility("default")))
const HttpModule stagescope_http_module_ = {Serve};

}  // namespace stagescope
