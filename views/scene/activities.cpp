#include "views/scene/activities.h"

#include <array>

namespace weft {
namespace {

constexpr std::string_view kEncode = "encode ", kEncodeBackward = "encode backward ";

}  // namespace

bool isWork(std::string_view category) {
  return category != "wait" && category != "post" && category != "data" && category != "checkpoint" &&
         category != "host";
}

Work workNamed(std::string_view name) {
  if (name == "forward" || name == "forward-compute") return Work::Forward;
  if (name == "backward" || name == "backward-compute") return Work::Backward;
  if (name == "weight") return Work::WeightGradient;
  if (name == "update" || name == "optimizer") return Work::Update;
  if (name == "compute") return Work::Compute;
  if (name == "copy") return Work::Copy;
  if (name.starts_with(kEncodeBackward)) return Work::EncodeBackward;
  return name.starts_with(kEncode) ? Work::Encode : Work::Other;
}

Work tracedWork(const std::string& name, std::string_view category, TrackKind track,
                const TraceRules& rules) {
  if (category == "compute") return workNamed(name);
  if (category == "communication") return Work::Communication;
  if (category == "kernel") return communicates(name, rules) ? Work::Communication : Work::Compute;
  if (category == "memcpy" || category == "memset") return Work::Copy;
  const bool marks = category.ends_with("annotation") || category.ends_with("sync") ||
                     category.ends_with("step") || category == "nvtx" || category == "range" ||
                     category == "nccl";
  return marks || track == TrackKind::Device ? Work::Annotation : Work::HostCall;
}

std::string_view encoderOf(std::string_view name) {
  for (const std::string_view prefix : {kEncodeBackward, kEncode})
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  return {};
}

Ink inkOf(Work work) {
  constexpr std::array<Ink, kWorkCount> kInks{Ink::Blue,      Ink::Green,  Ink::Mint, Ink::Orange,
                                              Ink::Vermilion, Ink::Indigo, Ink::Blue, Ink::Pink,
                                              Ink::Mint,      Ink::Sand,   Ink::Grey, Ink::Sky};
  return kInks.at(static_cast<std::size_t>(work));
}

Ink inkOf(IdleCause cause) {
  switch (cause) {
    case IdleCause::PipelineFill: return Ink::Grey;
    case IdleCause::PipelineDrain: return Ink::Indigo;
    case IdleCause::Encoder: return Ink::Orange;
    case IdleCause::SlowerRank: return Ink::Pink;
    case IdleCause::Transfer: return Ink::Sky;
    case IdleCause::DataLoading: return Ink::Vermilion;
    case IdleCause::Checkpoint: return Ink::Green;
    case IdleCause::Host: return Ink::Sand;
    default: return Ink::Text;
  }
}

LegendEntry legendOf(Work work) {
  constexpr std::array<const char*, kWorkCount> kNames{
      "forward",       "backward", "weight gradient", "encode",        "encode backward", "update", "compute",
      "communication", "copy",     "host call",       "range or wait", "other work"};
  return {kNames.at(static_cast<std::size_t>(work)), inkOf(work)};
}

LegendEntry legendOf(IdleCause cause) { return {std::string(describe(cause)), inkOf(cause), Fill::Hatched}; }

}  // namespace weft
