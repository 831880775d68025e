// The input is read both as a checkpoint's data position and as the header of a tensor file.
#include "engine/checkpoint/tensor_files.h"
#include "engine/data/cursors.h"
#include "tests/fuzz/input_file.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace weft;
  Job job;
  job.train.globalBatch = 1;
  job.data.sources = {{.name = "text"}};
  refusalOf([&] { readCursors(job, {reinterpret_cast<const char*>(data), size}); });

  constexpr std::size_t kLengthBytes = 8, kValueBytes = 24;
  std::vector<std::uint8_t> file(kLengthBytes + size + kValueBytes);
  for (std::size_t index = 0; index < kLengthBytes; ++index) file[index] = size >> 8 * index & 0xFF;
  std::copy_n(data, size, file.begin() + kLengthBytes);
  refusalOf([&] {
    const TensorFolder folder(inputFile(shardFileName(0), file.data(), file.size()).parent_path());
    for (const std::string& name : folder.names())
      if (wholeBox(folder.shapeOf(name)).elements() < 1000) folder.readWhole(name);
  });
  return 0;
}
