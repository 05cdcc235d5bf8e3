#include "loop/checkpoint.h"

#include <string>
#include <system_error>

#include "base/file.h"
#include "base/system.h"
#include "base/whole_file.h"

namespace gloam::loop {
namespace {

namespace fs = std::filesystem;

/// Two files cannot be replaced at once. So the new state waits here while the weights are
/// replaced, and only then takes the place of the old.
fs::path waiting_path(const fs::path& weights) {
  return state_path(weights) += ".new";
}

std::uint32_t checksum_of_file(const fs::path& path) {
  InputFile file(path);
  std::string chunk(std::size_t{1} << 20, '\0');
  std::uint32_t sum = 0;
  while (const std::size_t count = file.read(chunk)) sum = checksum({chunk.data(), count}, sum);
  return sum;
}

std::optional<RunState> read_if_for(const fs::path& weights, const fs::path& path) {
  if (!is_present(path) || !is_present(weights)) return std::nullopt;
  InputFile file(path);
  require_memory(2 * file.size(), "loading " + path.string());
  std::string bytes(file.size(), '\0');
  bytes.resize(file.read(bytes));
  RunState state = decode_state(bytes, path.string());
  if (state.weights_checksum != checksum_of_file(weights)) return std::nullopt;
  return state;
}

void promote_waiting_state(const fs::path& weights) {
  std::error_code error;
  fs::rename(waiting_path(weights), state_path(weights), error);
  if (error) fail("cannot write {}: {}", state_path(weights).string(), error.message());
}

bool has_waiting_state(const fs::path& weights) {
  try {
    return read_if_for(weights, waiting_path(weights)).has_value();
  } catch (const Error&) {
    return false;  // a damaged one is of no use, and must not keep a run from saving
  }
}

}  // namespace

fs::path state_path(const fs::path& weights) {
  return fs::path(weights) += ".state";
}

void write_checkpoint(const fs::path& path, std::string_view weights, RunState& state) {
  // Clears up after a run that was killed in here.
  if (has_waiting_state(path)) promote_waiting_state(path);
  remove_drafts_of(path);
  remove_drafts_of(waiting_path(path));

  state.weights_checksum = checksum(weights);
  write_whole_file(waiting_path(path), encode_state(state));
  try {
    write_whole_file(path, weights);
  } catch (const Error&) {
    std::error_code ignored;
    fs::remove(waiting_path(path), ignored);
    throw;
  }
  promote_waiting_state(path);
}

std::optional<RunState> find_state(const fs::path& weights) {
  std::optional<RunState> waiting = read_if_for(weights, waiting_path(weights));
  return waiting ? std::move(waiting) : read_if_for(weights, state_path(weights));
}

}  // namespace gloam::loop
