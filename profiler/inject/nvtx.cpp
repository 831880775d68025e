// Takes NVTX's calls itself rather than through CUPTI, so that ranges are recorded without a driver, before
// CUDA starts, and beside another profiler. NVTX's binary interface never changes, so no header is needed.
#include <cstddef>
#include <string>

#include "profiler/inject/process.h"

namespace weft::capture {
namespace {

struct Attributes {
  std::uint16_t version, size;
  std::array<std::uint32_t, 5> categoryAndColour;
  std::uint64_t payload;
  std::int32_t messageType;
  const void* message;
};
static_assert(sizeof(Attributes) == 48 && offsetof(Attributes, message) == 40);
constexpr std::int32_t kAscii = 1, kWide = 2, kRegistered = 3;

using Function = void (*)();
struct CallbackTables {
  std::size_t size;
  int (*functionsOf)(int module, Function*** table, unsigned* count);
};
constexpr std::uint32_t kCallbackTables = 1;
constexpr int kCoreModule = 1, kDomainModule = 5, kNotTracked = -2;

std::string toUtf8(const wchar_t* wide) {
  std::string text;
  for (; wide != nullptr && *wide != 0; ++wide) {
    const auto code =
        static_cast<std::uint32_t>(*wide) > 0x10FFFF ? 0xFFFDU : static_cast<std::uint32_t>(*wide);
    const int following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    text += static_cast<char>((following == 0 ? 0 : 0xFF80U >> following) | (code >> (6 * following)));
    for (int shift = 6 * (following - 1); shift >= 0; shift -= 6)
      text += static_cast<char>(0x80 | ((code >> shift) & 0x3F));
  }
  return text;
}

/// The text of any of NVTX's three ways to pass one.
class Message {
public:
  explicit Message(const char* text) : text_(text) {}
  explicit Message(const wchar_t* text) : converted_(toUtf8(text)) {}
  explicit Message(const Attributes* event) {
    if (event == nullptr || event->size < sizeof(Attributes)) return;
    if (event->messageType == kAscii || event->messageType == kRegistered)
      text_ = static_cast<const char*>(event->message);
    else if (event->messageType == kWide)
      converted_ = toUtf8(static_cast<const wchar_t*>(event->message));
  }
  const char* text() const { return text_ != nullptr ? text_ : converted_.c_str(); }

private:
  const char* text_ = nullptr;
  std::string converted_;
};

/// A list that only grows and has no lock, so a fork can come at any time.
struct Domain {
  std::string name;
  int id;
  Domain* older;
};
constinit std::atomic<Domain*> newestDomain = nullptr;
constinit std::atomic<std::uint64_t> rangesStarted = 0;
/// The NVTX range that is this thread's step.
constinit thread_local int stepDomain = -1, stepLevel = -1;

int idOf(const Domain* domain) { return domain != nullptr ? domain->id : kNvtxDomain; }

template <class Given>
Domain* createDomain(Given given) noexcept {
  auto made = std::make_unique<Domain>(Domain{Message(given).text(), 0, newestDomain});
  do {
    for (Domain* known = made->older; known != nullptr; known = known->older)
      if (known->name == made->name) return known;
    made->id = std::min(idOf(made->older) + 1, kDomains - 1);
  } while (!newestDomain.compare_exchange_weak(made->older, made.get()));
  return made.release();
}

/// The handle is the text itself, which NVTX never takes back.
template <class Given>
const char* registerString(const Domain* /*domain*/, Given given) noexcept {
  return strdup(Message(given).text());
}

/// "iteration 12" is step 12; a name without a number is the step after the last.
std::optional<std::int64_t> stepNumberIn(std::string_view name) {
  return wholeNumber(name.substr(name.find_last_not_of("0123456789") + 1));
}

template <class Given>
int pushIn(const Domain* domain, Given given) noexcept {
  ThreadLog* log = threadLog();
  if (log == nullptr) return kNotTracked;
  const Message message(given);
  const std::string& prefix = recorder()->stepRange();
  const bool isStep = !prefix.empty() && stepLevel < 0 && Text(message.text()).starts_with(prefix);
  if (isStep) recorder()->beginStep(stepNumberIn(message.text() + prefix.size()));
  const int level = log->push(idOf(domain), message.text());
  if (isStep) std::tie(stepDomain, stepLevel) = std::pair(idOf(domain), level);
  return level;
}

int popIn(const Domain* domain) noexcept {
  ThreadLog* log = threadLog();
  if (log == nullptr) return kNotTracked;
  const int level = log->pop(idOf(domain));
  if (stepLevel >= 0 && level <= stepLevel && idOf(domain) == stepDomain) {
    stepLevel = -1;
    recorder()->endStep();
  }
  return level;
}

template <class Given>
void markIn(const Domain* /*domain*/, Given given) noexcept {
  if (ThreadLog* log = threadLog()) log->mark(Message(given).text());
}

template <class Given>
std::uint64_t startIn(const Domain* /*domain*/, Given given) noexcept {
  Recorder* process = recorder();
  if (process == nullptr || !process->capturing()) return 0;
  const std::uint64_t id = ++rangesStarted;
  process->write(RangeStart{{realTimeNs()}, static_cast<std::int64_t>(id), Message(given).text()});
  return id;
}

void endIn(const Domain* /*domain*/, std::uint64_t id) noexcept {
  if (Recorder* process = recorder(); process != nullptr && id != 0)
    process->write(RangeEnd{{realTimeNs()}, static_cast<std::int64_t>(id)});
}

template <class Given>
void nameThread(std::uint32_t thread, Given given) noexcept {
  if (Recorder* process = recorder()) process->write(ThreadName{thread, Message(given).text()});
}

template <auto InDomain, class... Arguments>
auto inDefault(Arguments... arguments) noexcept {
  return InDomain(nullptr, arguments...);
}

/// A function, and its callback id in nvtxTypes.h. NVTX makes those that are left out do nothing.
struct Entry {
  template <class Signature>
  Entry(unsigned callback, Signature* implementation)
      : id(callback), function(reinterpret_cast<Function>(implementation)) {}
  unsigned id;
  Function function;
};

bool install(const CallbackTables& tables, int module, std::initializer_list<Entry> entries) {
  Function** table = nullptr;
  unsigned count = 0;
  if (tables.functionsOf(module, &table, &count) == 0 || table == nullptr) return false;
  for (const Entry& entry : entries)
    if (entry.id < count && table[entry.id] != nullptr) *table[entry.id] = entry.function;
  return true;
}

bool installAll(const CallbackTables& tables) {
  using Ex = const Attributes*;
  using A = const char*;
  using W = const wchar_t*;
  install(tables, kDomainModule,
          {{1, &markIn<Ex>},
           {2, &startIn<Ex>},
           {3, &endIn},
           {4, &pushIn<Ex>},
           {5, &popIn},
           {10, &registerString<A>},
           {11, &registerString<W>},
           {12, &createDomain<A>},
           {13, &createDomain<W>}});
  return install(tables, kCoreModule,
                 {{1, &inDefault<markIn<Ex>, Ex>},
                  {2, &inDefault<markIn<A>, A>},
                  {3, &inDefault<markIn<W>, W>},
                  {4, &inDefault<startIn<Ex>, Ex>},
                  {5, &inDefault<startIn<A>, A>},
                  {6, &inDefault<startIn<W>, W>},
                  {7, &inDefault<endIn, std::uint64_t>},
                  {8, &inDefault<pushIn<Ex>, Ex>},
                  {9, &inDefault<pushIn<A>, A>},
                  {10, &inDefault<pushIn<W>, W>},
                  {11, &inDefault<popIn>},
                  {14, &nameThread<A>},
                  {15, &nameThread<W>}});
}

}  // namespace
}  // namespace weft::capture

/// Every library that has NVTX compiled in calls this once, if NVTX_INJECTION64_PATH names this one.
// NOLINTNEXTLINE(readability-identifier-naming): NVTX's name for it.
extern "C" int InitializeInjectionNvtx2(const void* (*exportTable)(std::uint32_t id)) {
  using namespace weft::capture;
  const auto* tables = static_cast<const CallbackTables*>(exportTable(kCallbackTables));
  return tables != nullptr && tables->size >= sizeof(CallbackTables) && installAll(*tables) ? 1 : 0;
}
