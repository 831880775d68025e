#include "profiler/import/json/pickle.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "profiler/import/bytes/utf8.h"
#include "profiler/import/json/json_stream.h"

namespace weft {
namespace {

/// Stack frames are shared between entries, so real dumps grow about thirtyfold.
constexpr std::size_t kMaxGrowth = 1000;
constexpr std::size_t kMaxValues = std::size_t{1} << 24;
constexpr Pickle::NodeId kUnset = std::numeric_limits<Pickle::NodeId>::max();

std::uint64_t littleEndian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t at = bytes.size(); at-- > 0;) value = value << 8 | static_cast<unsigned char>(bytes[at]);
  return value;
}

/// Of two's complement. What does not fit in 64 bits, signed or not, is null.
std::string integerJson(std::string_view bytes) {
  if (bytes.empty()) return "0";
  if (bytes.size() == 9 && bytes.back() == 0) return std::to_string(littleEndian(bytes.substr(0, 8)));
  if (bytes.size() > 8) return "null";
  const std::size_t spare = 64 - 8 * bytes.size();
  return std::to_string(static_cast<std::int64_t>(littleEndian(bytes) << spare) >> spare);
}

std::string realJson(std::string_view bigEndian) {
  const auto value = std::bit_cast<double>(littleEndian(std::string(bigEndian.rbegin(), bigEndian.rend())));
  return std::isfinite(value) ? fmt::format("{}", value) : fmt::format("\"{}\"", value);
}

}  // namespace

Pickle::Pickle(std::string_view bytes) : rest_(bytes), jsonBudget_(kMaxGrowth * bytes.size()) {
  try {
    while (runInstruction())
      if (nodes_.size() + stack_.size() + marks_.size() > kMaxValues)
        throw PickleFault(fmt::format("it has more than {} values", kMaxValues));
  } catch (const Cut&) {
    closeAtCut();
  }
  if (stack_.size() != 1) throw PickleFault("it does not hold exactly one value");
}

std::string_view Pickle::take(std::uint64_t count) {
  if (count > rest_.size()) throw Cut();
  const std::string_view bytes = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return bytes;
}

std::uint64_t Pickle::takeUnsigned(std::size_t width) { return littleEndian(take(width)); }

void Pickle::push(Kind kind, std::string_view bytes) {
  stack_.push_back(static_cast<NodeId>(nodes_.size()));
  nodes_.push_back({.kind = kind, .bytes = bytes});
}

std::size_t Pickle::popMark() {
  if (marks_.empty()) throw PickleFault("it ends a group that it never began");
  const std::size_t first = marks_.back();
  marks_.pop_back();
  return first;
}

std::size_t Pickle::lastItems(std::size_t count) const {
  if (stack_.size() < count + (marks_.empty() ? 0 : marks_.back())) throw PickleFault("a value is missing");
  return stack_.size() - count;
}

/// Replaces the stack from `first` on with a container of those values.
void Pickle::collect(Kind kind, std::size_t first) {
  push(kind);
  std::rotate(stack_.begin() + static_cast<std::ptrdiff_t>(first), stack_.end() - 1, stack_.end());
  extend(kind, first + 1);
}

/// Moves the stack from `first` on into the container below it.
void Pickle::extend(Kind kind, std::size_t first) {
  if (first <= (marks_.empty() ? 0 : marks_.back()) || nodes_[stack_[first - 1]].kind != kind ||
      (kind == Kind::Dictionary && (stack_.size() - first) % 2 != 0))
    throw PickleFault("it adds items to something that cannot hold them");
  if (first == stack_.size()) return;
  Node& container = nodes_[stack_[first - 1]];
  if (container.items == 0) {
    container.items = static_cast<std::uint32_t>(items_.size());
    items_.emplace_back();
  }
  std::vector<NodeId>& items = items_[container.items];
  items.insert(items.end(), stack_.begin() + static_cast<std::ptrdiff_t>(first), stack_.end());
  stack_.resize(first);
}

void Pickle::remember(std::uint64_t slot) {
  // Writers number the slots in order.
  if (slot > nodes_.size()) throw PickleFault("it numbers its values out of order");
  if (slot >= memo_.size()) memo_.resize(slot + 1, kUnset);
  memo_[slot] = stack_[lastItems(1)];
}

void Pickle::recall(std::uint64_t slot) {
  if (slot >= memo_.size() || memo_[slot] == kUnset) throw PickleFault("it refers to a value that it lacks");
  stack_.push_back(memo_[slot]);
}

/// The instructions are those of Python's pickletools.
bool Pickle::runInstruction() {
  switch (const auto code = static_cast<unsigned char>(take(1)[0])) {
    case '.': return false;
    case 0x80: take(1); break;  // PROTO
    case 0x95: take(8); break;  // FRAME
    case 'N': push(Kind::Word, "null"); break;
    case 0x88: push(Kind::Word, "true"); break;
    case 0x89: push(Kind::Word, "false"); break;
    case 'K': push(Kind::Unsigned, take(1)); break;
    case 'M': push(Kind::Unsigned, take(2)); break;
    case 'J': push(Kind::Integer, take(4)); break;
    case 0x8A: push(Kind::Integer, take(takeUnsigned(1))); break;
    case 0x8B: push(Kind::Integer, take(takeUnsigned(4))); break;
    case 'G': push(Kind::Real, take(8)); break;
    case 0x8C:
    case 'U':
    case 'C': push(Kind::Text, take(takeUnsigned(1))); break;
    case 'X':
    case 'T':
    case 'B': push(Kind::Text, take(takeUnsigned(4))); break;
    case 0x8D:
    case 0x8E: push(Kind::Text, take(takeUnsigned(8))); break;
    case '(': marks_.push_back(stack_.size()); break;
    case ']':
    case ')':
    case 0x8F: push(Kind::List); break;
    case '}': push(Kind::Dictionary); break;
    case 0x85:
    case 0x86:
    case 0x87: collect(Kind::List, lastItems(code - 0x84U)); break;
    case 't':
    case 'l':
    case 0x91: collect(Kind::List, popMark()); break;
    case 'd': collect(Kind::Dictionary, popMark()); break;
    case 'a': extend(Kind::List, lastItems(1)); break;
    case 'e':
    case 0x90: extend(Kind::List, popMark()); break;
    case 's': extend(Kind::Dictionary, lastItems(2)); break;
    case 'u': extend(Kind::Dictionary, popMark()); break;
    case 'q': remember(takeUnsigned(1)); break;
    case 'r': remember(takeUnsigned(4)); break;
    case 0x94: remember(memo_.size()); break;
    case 'h': recall(takeUnsigned(1)); break;
    case 'j': recall(takeUnsigned(4)); break;
    default:
      throw PickleFault(fmt::format(
          "it holds more than plain data (instruction 0x{:02x}), and Weft never runs a pickle's code", code));
  }
  return true;
}

/// Gives each open container the items that had been read for it.
void Pickle::closeAtCut() {
  cut_ = true;
  while (!marks_.empty()) {
    const std::size_t first = popMark();
    const bool open =
        first > (marks_.empty() ? 0 : marks_.back()) && nodes_[stack_[first - 1]].kind >= Kind::List;
    if (!open) {  // The start of a tuple.
      stack_.resize(first);
      continue;
    }
    Node& container = nodes_[stack_[first - 1]];
    container.partial = true;
    if (container.kind == Kind::Dictionary && (stack_.size() - first) % 2 != 0) stack_.pop_back();
    extend(container.kind, first);
  }
  if (stack_.size() > 1) stack_.resize(1);
}

std::string Pickle::json(NodeId node) {
  std::string out;
  appendJson(out, node, 0);
  jsonBudget_ -= std::min(jsonBudget_, out.size());
  return out;
}

void Pickle::appendJson(std::string& out, NodeId id, int depth) {
  if (depth > kMaxJsonDepth) throw PickleFault("it nests more than 128 deep, or contains itself");
  if (out.size() > std::min(jsonBudget_, kMaxJsonPieceBytes))
    throw PickleFault("it repeats its values far more than any real dump does");
  const Node& node = nodes_[id];
  std::string text;
  switch (node.kind) {
    case Kind::Word: out += node.bytes; return;
    case Kind::Unsigned: out += std::to_string(littleEndian(node.bytes)); return;
    case Kind::Integer: out += integerJson(node.bytes); return;
    case Kind::Real: out += realJson(node.bytes); return;
    case Kind::Text:
      appendAsUtf8(text, node.bytes);
      appendJsonString(out, text);
      return;
    case Kind::List:
    case Kind::Dictionary: break;
  }
  const bool isList = node.kind == Kind::List;
  out += isList ? '[' : '{';
  for (std::size_t index = 0; const NodeId item : items(id)) {
    const bool isKey = !isList && index % 2 == 0;
    if (index++ > 0) out += isList || isKey ? ',' : ':';
    if (isKey && nodes_[item].kind >= Kind::List) throw PickleFault("a key is neither text nor a number");
    const bool needsQuotes = isKey && nodes_[item].kind != Kind::Text;
    appendJson(needsQuotes ? text : out, item, depth + 1);
    if (needsQuotes) appendJsonString(out, std::exchange(text, {}));
  }
  out += isList ? ']' : '}';
}

}  // namespace weft
