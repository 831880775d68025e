#pragma once
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

// A spool is a header followed by chunks. One thread fills a chunk with the records of one stream, and a
// stream's chunks lie in the order they were filled. Zeros follow a chunk's last record.
namespace weft::spool {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::array<char, 8> kMagic{'W', 'E', 'F', 'T', 'S', 'P', 'O', 'L'};
inline constexpr std::uint32_t kVersion = 1;
inline constexpr std::size_t kHeaderBytes = std::size_t{64} << 10;  // The largest page size in use.
inline constexpr std::size_t kChunkBytes = std::size_t{256} << 10;

struct FileHeader {
  std::array<char, 8> magic{};  ///< Written last.
  std::uint32_t version = 0;
  std::int32_t rank = 0;
  std::int64_t pid = 0;
  std::uint64_t chunks = 0;   ///< Those in use.
  std::uint64_t dropped = 0;  ///< Records that found no room.
  std::array<char, 256> host{};
};

/// Stored in one write after the payload, so that a record is there whole or not at all.
struct RecordHeader {
  std::uint16_t words = 0;  ///< Of 8 bytes, this header included.
  std::uint16_t type = 0;
  std::uint32_t checksum = 0;
};
static_assert(sizeof(RecordHeader) == 8);

/// The first record of a chunk; its fields are the stream and the bytes left unused in its last chunk.
inline constexpr std::uint16_t kChunkRecord = 0;

inline std::uint32_t checksumOf(const char* payload, std::uint16_t words, std::uint16_t type) {
  constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;
  std::uint64_t sum = ((std::uint64_t{type} << 16) | words) * kOdd;
  for (std::size_t index = 0; index + 1 < words; ++index) {
    std::uint64_t word = 0;
    std::memcpy(&word, payload + index * 8, 8);
    sum = (std::rotl(sum, 29) ^ word) * kOdd;
  }
  return static_cast<std::uint32_t>(sum >> 32);
}

}  // namespace weft::spool
