#include <httplib.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>

#include "base/error.h"
#include "media/errand.h"
#include "media/http.h"

namespace gloam::media {
namespace {

using namespace std::chrono_literals;

/// Each takes a thread. One more waits until another leaves.
constexpr int most_clients = 16;
constexpr std::size_t most_waiting_posts = 100;

/// The latest pieces, which each reader goes through at its own pace.
class Backlog {
 public:
  using Piece = std::shared_ptr<const std::string>;

  explicit Backlog(std::size_t capacity) : capacity_(capacity) {}

  void add(std::string text) {
    const std::scoped_lock lock(mutex_);
    pieces_.push_back(std::make_shared<const std::string>(std::move(text)));
    if (pieces_.size() > capacity_) {
      pieces_.pop_front();
      ++first_;
    }
    changed_.notify_all();
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

  std::size_t newest() {
    const std::scoped_lock lock(mutex_);
    return pieces_.empty() ? 0 : first_ + pieces_.size() - 1;
  }

  /// Waits for the piece at the position, or takes the oldest that is left, and moves on. Null
  /// after the last.
  Piece read(std::size_t& position) {
    std::unique_lock lock(mutex_);
    const auto has_come = [&] { return position < first_ + pieces_.size(); };
    changed_.wait(lock, [&] { return has_come() || is_closed_; });
    if (!has_come()) return nullptr;
    position = std::max(position, first_);
    return pieces_[position++ - first_];
  }

 private:
  std::size_t capacity_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Piece> pieces_;
  std::size_t first_ = 0;
  bool is_closed_ = false;
};

/// What a broadcast shares with its threads.
struct Station {
  Station(const std::string& host, int port, HttpModule::StreamFormat stream_format)
      : format(std::move(stream_format)), backlog(format.backlog) {
    server.new_task_queue = [] { return new httplib::ThreadPool(most_clients); };
    // The default would let two programs share a port, and its clients.
    server.set_socket_options([](socket_t socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    });
    server.set_tcp_nodelay(true);
    // The stream has no length, so only closing the connection ends it.
    server.set_keep_alive_max_count(1);
    server.Get(".*", [this](const httplib::Request&, httplib::Response& response) {
      response.status = 200;  // Also for a range, as players ask.
      response.set_header("Cache-Control", "no-cache, private");
      response.set_header("Pragma", "no-cache");
      response.set_header("Expires", "0");
      response.set_content_provider(format.content_type, [this](auto, httplib::DataSink& sink) {
        ++clients;
        const bool is_whole = stream_to(sink);
        --clients;
        sink.done();
        return is_whole;
      });
    });
    errno = 0;
    if (server.bind_to_port(host, port)) return;
    const bool is_port_at_fault = errno == EADDRINUSE || errno == EACCES;
    fail("cannot listen on port {} of {}: {}", port, host,
         is_port_at_fault ? std::generic_category().message(errno) + "; choose another port"
                          : "that is not an address of this machine; 0.0.0.0 stands for all");
  }

  bool stream_to(httplib::DataSink& sink) {
    const auto write = [&](const std::string& text) {
      return text.empty() || sink.write(text.data(), text.size());
    };
    std::size_t position = backlog.newest();
    if (!write(format.opening)) return false;
    for (std::string separator; const auto piece = backlog.read(position);
         separator = format.separator) {
      if (!write(separator) || !write(*piece)) return false;
    }
    return write(format.closing);
  }

  HttpModule::StreamFormat format;
  Backlog backlog;
  httplib::Server server;
  std::atomic<int> clients = 0;
  std::atomic<bool> has_ended = false;
};

class Server final : public Broadcast {
 public:
  explicit Server(std::shared_ptr<Station> station)
      : station_(std::move(station)), errand_(500ms, [shared = station_] {
          shared->server.listen_after_bind();
          shared->has_ended = true;
        }) {
    // Until then, `stop` would do nothing.
    while (!station_->server.is_running() && !station_->has_ended) std::this_thread::yield();
  }

  ~Server() override {
    station_->backlog.close();
    station_->server.stop();
  }

  void send(std::string piece) override { station_->backlog.add(std::move(piece)); }
  bool has_clients() const override { return station_->clients > 0; }

 private:
  std::shared_ptr<Station> station_;
  Errand errand_;
};

void post_all(Backlog& backlog, const std::string& origin, const std::string& path,
              const WarningHandler& on_failure) {
  httplib::Client client(origin);
  client.set_connection_timeout(3s);
  client.set_read_timeout(3s);
  client.set_write_timeout(3s);
  bool has_failed = false;
  for (std::size_t position = 0; const auto piece = backlog.read(position);) {
    const httplib::Result result = client.Post(path, *piece, "text/plain");
    if ((result && result->status < 300) || std::exchange(has_failed, true)) continue;
    on_failure(result ? fmt::format("status {}", result->status) : to_string(result.error()));
  }
}

class Poster final : public Outlet {
 public:
  Poster(const std::string& origin, const std::string& path, const WarningHandler& on_failure)
      : errand_(2s, [=, backlog = backlog_] { post_all(*backlog, origin, path, on_failure); }) {}
  ~Poster() override { backlog_->close(); }

  void send(std::string piece) override { backlog_->add(std::move(piece)); }

 private:
  std::shared_ptr<Backlog> backlog_ = std::make_shared<Backlog>(most_waiting_posts);
  Errand errand_;
};

class Httplib final : public HttpModule {
 public:
  std::unique_ptr<Broadcast> serve(const std::string& host, int port,
                                   const StreamFormat& format) const override {
    return std::make_unique<Server>(std::make_shared<Station>(host, port, format));
  }

  std::unique_ptr<Outlet> post(const std::string& origin, const std::string& path,
                               const WarningHandler& on_failure) const override {
    return std::make_unique<Poster>(origin, path, on_failure);
  }
};

}  // namespace
}  // namespace gloam::media

const gloam::media::HttpModule* gloam_http_module() {
  static const gloam::media::Httplib instance;
  return &instance;
}
