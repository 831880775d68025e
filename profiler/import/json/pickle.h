#pragma once
#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// The bytes are not a pickle of plain data, or are past a limit.
struct PickleFault : std::exception {
  explicit PickleFault(std::string why) : cause(std::move(why)) {}
  const char* what() const noexcept override { return cause.c_str(); }
  std::string cause;
};

/// A Python pickle of protocol 2 to 5, read as data: numbers, strings, lists, tuples and dictionaries.
/// Nothing is ever imported or called, and a pickle that asks for it is refused.
class Pickle {
public:
  using NodeId = std::uint32_t;

  /// The bytes must outlive it. Of a pickle that is cut short, it keeps what had been read.
  explicit Pickle(std::string_view bytes);

  bool isCut() const { return cut_; }
  NodeId root() const { return stack_.front(); }
  bool isDictionary(NodeId node) const { return nodes_[node].kind == Kind::Dictionary; }
  /// Whether the cut fell inside this value, so that it may lack items.
  bool isPartial(NodeId node) const { return nodes_[node].partial; }
  /// A list's elements, or a dictionary's keys and values in turn.
  const std::vector<NodeId>& items(NodeId node) const { return items_[nodes_[node].items]; }
  /// Values can be shared, so the JSON that one pickle may give is limited to a multiple of its size.
  std::string json(NodeId node);

private:
  enum class Kind : std::uint8_t { Word, Unsigned, Integer, Real, Text, List, Dictionary };
  struct Node {
    Kind kind = Kind::Word;
    bool partial = false;
    std::uint32_t items = 0;  ///< 0 is an empty list that all scalars share.
    std::string_view bytes;   ///< Of the text, of the number, or of the word in JSON.
  };
  struct Cut : std::exception {};

  bool runInstruction();
  std::string_view take(std::uint64_t count);
  std::uint64_t takeUnsigned(std::size_t width);
  void push(Kind kind, std::string_view bytes = {});
  std::size_t popMark();
  std::size_t lastItems(std::size_t count) const;
  void collect(Kind kind, std::size_t first);
  void extend(Kind kind, std::size_t first);
  void remember(std::uint64_t slot);
  void recall(std::uint64_t slot);
  void closeAtCut();
  void appendJson(std::string& out, NodeId id, int depth);

  std::string_view rest_;
  std::vector<Node> nodes_;
  std::vector<std::vector<NodeId>> items_{1};
  std::vector<NodeId> stack_, memo_;
  std::vector<std::size_t> marks_;
  std::size_t jsonBudget_;
  bool cut_ = false;
};

}  // namespace weft
