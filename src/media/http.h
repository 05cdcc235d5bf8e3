#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "gloam/error.h"
#include "gloam/pixels.h"

/// Darknet's streams and its POST requests, in its formats. No peer can hold up their caller.
namespace gloam::media {

/// Takes pieces of text, and sends them from other threads. A peer that is too slow misses whole
/// pieces. The destructor gives the last ones a moment to leave.
class Outlet {
 public:
  virtual ~Outlet() = default;

  virtual void send(std::string piece) = 0;
};

/// An outlet to whoever connects. A client starts with the newest piece.
class Broadcast : public Outlet {
 public:
  virtual bool has_clients() const = 0;
};

/// A JSON array, of which each piece is an element. Throws Error if the port cannot be had.
std::unique_ptr<Broadcast> serve_json(const std::string& host, int port);

/// Motion JPEG, of which each piece is an `mjpeg_part`. Throws likewise.
std::unique_ptr<Broadcast> serve_mjpeg(const std::string& host, int port);
std::string mjpeg_part(ImageView image);

/// Where a client finds such a stream.
std::string url_of(const std::string& host, int port);

/// Posts each piece as plain text to HOST[:PORT][/PATH], which may start with http:// or https://.
/// The first failure is a warning, given from another thread.
std::unique_ptr<Outlet> post_to(const std::string& address, const WarningHandler& on_warning);

/// What libgloam-http.so does.
class HttpModule {
 public:
  struct StreamFormat {
    std::string content_type;
    std::string opening;
    std::string separator;
    std::string closing;
    /// How many pieces a client may fall behind before it misses some.
    std::size_t backlog = 1;
  };

  virtual ~HttpModule() = default;

  virtual std::unique_ptr<Broadcast> serve(const std::string& host, int port,
                                           const StreamFormat& format) const = 0;
  /// `on_failure` gets the cause of the first failure.
  virtual std::unique_ptr<Outlet> post(const std::string& origin, const std::string& path,
                                       const WarningHandler& on_failure) const = 0;
};

}  // namespace gloam::media

/// The module's only symbol. The object lives as long as the process.
extern "C" __attribute__((visibility("default"))) const gloam::media::HttpModule*
gloam_http_module();
