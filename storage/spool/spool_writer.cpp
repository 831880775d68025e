#include "storage/spool/spool_writer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <stdexcept>
#include <system_error>
#include <utility>

#include "storage/spool/signals_blocked.h"

namespace weft {
namespace {

constexpr std::size_t kChunksAhead = 4;

}  // namespace

SpoolWriter::SpoolWriter(const std::filesystem::path& folder, int rank, std::uint64_t maxBytes)
    : maxBytes_(maxBytes) {
  std::error_code ignored;  // Creating the file gives the cause.
  std::filesystem::create_directories(folder, ignored);
  constexpr std::string_view kSuffix = ".spool";
  std::string name = (folder / fmt::format("rank{}-XXXXXX{}", rank, kSuffix)).string();
  file_ = mkostemps(name.data(), kSuffix.size(), O_CLOEXEC);
  if (file_ >= 0) header_ = reinterpret_cast<spool::FileHeader*>(allocate(0, spool::kHeaderBytes));
  if (header_ == nullptr) {
    const std::string cause = std::generic_category().message(errno);
    if (file_ >= 0) {
      close(file_);
      unlink(name.c_str());
    }
    throw std::runtime_error(fmt::format(
        "Cannot create a spool in '{}': {}. Use a writable folder on a local disk with free space.",
        folder.string(), cause));
  }
  path_ = name;
  header_->version = spool::kVersion;
  header_->rank = rank;
  header_->pid = getpid();
  gethostname(header_->host.data(), header_->host.size() - 1);
  std::atomic_thread_fence(std::memory_order_release);
  header_->magic = spool::kMagic;

  const SignalsBlocked blocked;
  allocator_ = std::thread([this] { allocateAhead(); });
}

SpoolWriter::~SpoolWriter() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  allocator_.join();
  for (char* chunk : ready_) munmap(chunk, spool::kChunkBytes);
  for (char* chunk : retired_) munmap(chunk, spool::kChunkBytes);
  const auto usedBytes = static_cast<off_t>(spool::kHeaderBytes + header_->chunks * spool::kChunkBytes);
  [[maybe_unused]] const int onlySavesSpace = ftruncate(file_, usedBytes);
  munmap(header_, spool::kHeaderBytes);
  close(file_);
}

char* SpoolWriter::allocate(std::uint64_t offset, std::size_t bytes) const {
  int error = offset + bytes > maxBytes_ ? EFBIG : EINTR;
  while (error == EINTR)
    error = posix_fallocate(file_, static_cast<off_t>(offset), static_cast<off_t>(bytes));
  errno = error;
  if (error != 0) return nullptr;
  // One write brings the pages into the cache at a quarter of the cost of faulting each in from the file.
  [[maybe_unused]] const ssize_t onlySavesTime =
      pwrite(file_, zeros_.data(), std::min(bytes, zeros_.size()), static_cast<off_t>(offset));
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_, static_cast<off_t>(offset));
  if (memory == MAP_FAILED) return nullptr;
  // Takes the page faults here rather than in a recording thread. Older kernels refuse, which only costs
  // time.
  madvise(memory, bytes, MADV_POPULATE_WRITE);
  return static_cast<char*>(memory);
}

void SpoolWriter::allocateAhead() {
  std::uint64_t offset = spool::kHeaderBytes;
  std::unique_lock lock(mutex_);
  while (!exhausted_) {
    changed_.wait(lock, [this] { return closing_ || ready_.size() < kChunksAhead; });
    if (closing_) return;
    const std::vector<char*> retired = std::exchange(retired_, {});
    lock.unlock();
    for (char* chunk : retired) munmap(chunk, spool::kChunkBytes);
    char* chunk = allocate(offset, spool::kChunkBytes);
    offset += spool::kChunkBytes;
    lock.lock();
    exhausted_ = chunk == nullptr;
    if (!exhausted_) ready_.push_back(chunk);
    changed_.notify_all();
  }
}

bool SpoolWriter::renewChunk(SpoolStream& stream) {
  const std::ptrdiff_t unusedBytes = stream.end_ - stream.next_;
  std::unique_lock lock(mutex_);
  if (stream.chunk_ != nullptr) retired_.push_back(stream.chunk_);
  stream.chunk_ = stream.next_ = stream.end_ = nullptr;
  changed_.wait(lock, [this] { return exhausted_ || !ready_.empty(); });
  stream.full_ = ready_.empty();
  if (stream.full_) return false;

  stream.chunk_ = stream.next_ = ready_.front();
  stream.end_ = stream.chunk_ + spool::kChunkBytes;
  ready_.pop_front();
  stream.put(spool::kChunkRecord, stream.id_, unusedBytes);
  std::atomic_ref(header_->chunks).fetch_add(1, std::memory_order_release);
  changed_.notify_all();
  return true;
}

SpoolStream::~SpoolStream() {
  if (chunk_ != nullptr) munmap(chunk_, spool::kChunkBytes);
}

}  // namespace weft
