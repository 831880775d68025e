#include "engine/job/layout_faults.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "engine/job/keys.h"
#include "engine/job/rules.h"

namespace weft {
namespace {

class FaultFinder {
public:
  FaultFinder(const Job& job, const Layout& layout) : job_(job), llm_(job.llm), layout_(layout) {}

  std::vector<LayoutFault> find() && {
    // The other rules divide by these numbers and multiply them.
    checkLowerBounds();
    if (faults_.empty()) checkRankCount();
    if (!faults_.empty()) return std::move(faults_);
    if (checkData()) checkMicroBatch();
    checkTensor();
    checkContext();
    checkExperts();
    if (checkChunks()) checkStageLayers();
    checkPerStage("layout.zero", &Layout::zero, 0);
    checkPerStage("layout.recompute", &Layout::recompute, Recompute::None);
    checkLayerChoices();
    checkGroupSize();
    if (checkDisaggregated()) checkEncoderGroups();
    return std::move(faults_);
  }

private:
  void fault(std::vector<std::string> keys, std::string message) {
    faults_.push_back({std::move(keys), std::move(message)});
  }
  /// A copy of the layout to change, offered as a repair of the last fault.
  Layout& repair() { return faults_.back().repairs.emplace_back(layout_); }

  void checkLowerBounds() {
    const auto atLeastOne = [&](const char* key, auto member) {
      if (member(layout_) >= 1) return;
      fault({key}, fmt::format("{} = {} must be at least 1.", key, member(layout_)));
      member(repair()) = 1;
    };
    atLeastOne("layout.dp", [](auto& l) -> auto& { return l.dp; });
    atLeastOne("layout.tp", [](auto& l) -> auto& { return l.tp; });
    atLeastOne("layout.pp", [](auto& l) -> auto& { return l.pp; });
    atLeastOne("layout.cp", [](auto& l) -> auto& { return l.cp; });
    atLeastOne("layout.ep", [](auto& l) -> auto& { return l.ep; });
    atLeastOne("layout.micro_batch", [](auto& l) -> auto& { return l.microBatch; });
    atLeastOne("layout.balance_group", [](auto& l) -> auto& { return l.balanceGroup; });
    atLeastOne("layout.ranks_per_node", [](auto& l) -> auto& { return l.ranksPerNode; });
    atLeastOne("layout.encoder.sp", [](auto& l) -> auto& { return l.encoder.sp; });
    atLeastOne("layout.encoder.live_units", [](auto& l) -> auto& { return l.encoder.liveUnits; });
  }

  void checkRankCount() {
    const double own = layout_.encoder.placement == Placement::Disaggregated ? layout_.encoder.ranks : 0;
    const double ranks = 1.0 * layout_.dp * layout_.tp * layout_.pp * layout_.cp + own;
    if (ranks <= kMaxRanks) return;
    fault(
        {"layout.dp", "layout.tp", "layout.pp", "layout.cp", "layout.encoder.ranks"},
        fmt::format("layout.dp, tp, pp and cp ask for {:.0f} ranks, and the limit is {}.", ranks, kMaxRanks));
    for (int Layout::* degree : {&Layout::dp, &Layout::tp, &Layout::pp, &Layout::cp})
      if (layout_.*degree > 1)
        repair().*degree = std::max(1, static_cast<int>(layout_.*degree * (kMaxRanks / ranks)));
    if (own > 1) repair().encoder.ranks = 1;
  }

  bool checkData() {
    if (job_.train.globalBatch % layout_.dp == 0) return true;
    fault(
        {"layout.dp", "train.global_batch"},
        fmt::format("layout.dp = {} must divide train.global_batch = {}, so that replicas get equal shares.",
                    layout_.dp, job_.train.globalBatch));
    for (const int dp : divisorsAround(job_.train.globalBatch, layout_.dp)) repair().dp = dp;
    return false;
  }

  void checkMicroBatch() {
    const int share = job_.train.globalBatch / layout_.dp, size = layout_.microBatch;
    if (share % size != 0) {
      fault({"layout.micro_batch", "layout.dp", "train.global_batch"},
            fmt::format("layout.micro_batch = {} must divide the {} sequence(s) of a replica "
                        "(train.global_batch / layout.dp).",
                        size, share));
      for (const int fit : divisorsAround(share, size)) repair().microBatch = fit;
    } else if (size > 1 && std::int64_t{size} * job_.train.seqLen > kMaxPackedTokens) {
      fault({"layout.micro_batch", "train.seq_len"},
            fmt::format("layout.micro_batch = {} sequences of train.seq_len = {} pass the limit of {} tokens "
                        "in a microbatch.",
                        size, job_.train.seqLen, kMaxPackedTokens));
      repair().microBatch = 1;
    }
  }

  void checkTensor() {
    const std::initializer_list<std::pair<const char*, int>> sizes = {
        {"model.llm.heads", llm_.heads}, {"model.llm.kv_heads", llm_.kvHeads}, {"model.llm.ffn", llm_.ffn}};
    std::vector<std::string> keys{"layout.tp"}, uneven;
    for (const auto& [key, size] : sizes) {
      if (size % layout_.tp == 0) continue;
      keys.emplace_back(key);
      uneven.push_back(fmt::format("{} = {}", key, size));
    }
    if (uneven.empty()) return;
    fault(keys, fmt::format("layout.tp = {} must divide {}.", layout_.tp, fmt::join(uneven, " and ")));
    for (const int tp : divisorsAround(std::gcd(std::gcd(llm_.heads, llm_.kvHeads), llm_.ffn), layout_.tp))
      repair().tp = tp;
  }

  void checkContext() {
    const int heads = llm_.heads / layout_.tp;
    if (layout_.cpMode == ContextMode::Ring || llm_.heads % layout_.tp != 0 || heads % layout_.cp == 0)
      return;
    fault(
        {"layout.cp", "layout.cp_mode", "layout.tp", "model.llm.heads"},
        fmt::format("layout.cp = {} must divide the {} heads of a tensor rank (model.llm.heads / layout.tp), "
                    "since Ulysses shares out whole heads.",
                    layout_.cp, heads));
    repair().cpMode = ContextMode::Ring;
    for (const int cp : divisorsAround(heads, layout_.cp)) repair().cp = cp;
  }

  void checkExperts() {
    if (layout_.ep == 1) return;
    const int peers = layout_.dp * layout_.cp;
    if (llm_.experts == 0) {
      fault({"layout.ep", "model.llm.experts"},
            fmt::format("layout.ep = {} shares out experts, and model.llm.experts = 0 is a dense model.",
                        layout_.ep));
      repair().ep = 1;
      return;
    }
    if (llm_.experts % layout_.ep != 0) {
      fault({"layout.ep", "model.llm.experts"},
            fmt::format("layout.ep = {} must divide model.llm.experts = {}.", layout_.ep, llm_.experts));
      for (const int ep : divisorsAround(llm_.experts, layout_.ep)) repair().ep = ep;
    }
    if (peers % layout_.ep != 0) {
      fault({"layout.ep", "layout.dp", "layout.cp"},
            fmt::format(
                "layout.ep = {} must divide layout.dp * layout.cp = {}, the ranks that share the experts.",
                layout_.ep, peers));
      const int unit = layout_.ep / std::gcd(layout_.ep, layout_.cp);
      repair().dp = (layout_.dp / unit + 1) * unit;
      for (const int ep : divisorsAround(std::gcd(peers, llm_.experts), layout_.ep)) repair().ep = ep;
    }
  }

  bool checkChunks() {
    const int chunks = layout_.chunkCount();
    const bool interleaved = layout_.interleaves();
    const int needed = Layout{.schedule = layout_.schedule}.chunkCount();
    if (chunks == needed || (interleaved && chunks > needed)) return true;
    fault({"layout.chunks", "layout.schedule"},
          fmt::format("layout.chunks = {} does not fit layout.schedule = {}, which needs {} {}.", chunks,
                      wordOf(layout_.schedule), interleaved ? "at least" : "exactly", needed));
    repair().chunks = needed;
    repair().schedule = chunks == 1 ? Schedule::OneFOneB : Schedule::Interleaved;
    return false;
  }

  void checkStageLayers() {
    const std::vector<int>& split = layout_.stageLayers;
    const int chunks = layout_.chunkCount();
    const std::int64_t parts = std::int64_t{layout_.pp} * chunks;
    const std::int64_t sum = std::accumulate(split.begin(), split.end(), std::int64_t{0});
    if (split.empty()) {
      if (llm_.layers >= parts) return;
      fault({"layout.pp", "layout.chunks", "layout.schedule", "model.llm.layers"},
            fmt::format(
                "layout.pp = {} with {} chunk(s) a stage makes {} parts, more than model.llm.layers = {}. "
                "A part may be empty only if layout.stage_layers says so.",
                layout_.pp, chunks, parts, llm_.layers));
      if (llm_.layers >= chunks) repair().pp = llm_.layers / chunks;
      if (chunks > 2 && llm_.layers / layout_.pp >= 2) repair().chunks = llm_.layers / layout_.pp;
      if (chunks > 1) repair().schedule = Schedule::OneFOneB;
    } else if (std::ssize(split) != parts) {
      fault({"layout.stage_layers", "layout.pp", "layout.chunks", "layout.schedule"},
            fmt::format(
                "layout.stage_layers has {} entries and needs {}: layout.pp = {} times {} chunk(s) a stage.",
                split.size(), parts, layout_.pp, chunks));
      repair().stageLayers.clear();
      if (std::ssize(split) % chunks == 0) repair().pp = static_cast<int>(split.size()) / chunks;
    } else if (std::ranges::min(split) < 0) {
      fault({"layout.stage_layers"}, "layout.stage_layers must have no entry below 0.");
      repair().stageLayers.clear();
    } else if (sum != llm_.layers) {
      fault({"layout.stage_layers", "model.llm.layers"},
            fmt::format("layout.stage_layers adds up to {} and must add up to model.llm.layers = {}.", sum,
                        llm_.layers));
      const std::int64_t last = split.back() + llm_.layers - sum;
      if (last >= 0) repair().stageLayers.back() = static_cast<int>(last);
      repair().stageLayers.clear();
    }
  }

  template <class T>
  void checkPerStage(const char* key, std::vector<T> Layout::* member, T fallback) {
    const std::vector<T>& values = layout_.*member;
    if (values.size() == 1 || std::ssize(values) == layout_.pp) return;
    fault({key, "layout.pp"},
          fmt::format("{} has {} entries and needs one, or one for each of layout.pp = {} stages.", key,
                      values.size(), layout_.pp));
    repair().*member = {values.empty() ? fallback : values.front()};
  }

  void checkLayerChoices() {
    const std::vector<Recompute>& choices = layout_.layerRecompute;
    if (choices.empty() || std::ssize(choices) == llm_.layers) return;
    fault({"layout.layer_recompute", "model.llm.layers"},
          fmt::format("layout.layer_recompute has {} entries and needs none, or one for each of "
                      "model.llm.layers = {}.",
                      choices.size(), llm_.layers));
    repair().layerRecompute.clear();
  }

  void checkGroupSize() {
    const int least = std::min(layout_.pp, job_.train.globalBatch / layout_.dp / layout_.microBatch);
    if (layout_.schedule != Schedule::Elastic || layout_.groupSize == 0 || layout_.groupSize >= least) return;
    fault({"layout.group_size", "layout.pp"},
          fmt::format("layout.group_size = {} cannot fill layout.pp = {} stages.", layout_.groupSize,
                      layout_.pp));
    repair().groupSize = 0;
    repair().groupSize = layout_.pp;
  }

  bool checkDisaggregated() {
    if (layout_.encoder.placement != Placement::Disaggregated) return true;
    if (job_.encoders.empty()) {
      fault({"layout.encoder.placement"},
            "layout.encoder.placement = disaggregated gives ranks to encoders, and the model has none.");
      repair().encoder.placement = Placement::Multiplexed;
    } else if (layout_.encoder.ranks < 1) {
      fault({"layout.encoder.ranks", "layout.encoder.placement"},
            fmt::format("layout.encoder.ranks = {} must be at least 1 when encoders are disaggregated.",
                        layout_.encoder.ranks));
      repair().encoder.ranks = layout_.encoder.sp;
    }
    return !job_.encoders.empty() && layout_.encoder.ranks >= 1;
  }

  void checkEncoderGroups() {
    const int sp = layout_.encoder.sp, ranks = layout_.encoderRanks();
    int common = ranks;
    for (const EncoderConfig& encoder : job_.encoders) common = std::gcd(common, encoder.heads);
    const auto repairSp = [&] {
      for (const int size : divisorsAround(common, sp)) repair().encoder.sp = size;
    };
    if (ranks % sp != 0) {
      fault(
          {"layout.encoder.sp", "layout.encoder.placement", "layout.encoder.ranks", "layout.dp", "layout.tp",
           "layout.pp", "layout.cp"},
          fmt::format("layout.encoder.sp = {} must divide the {} rank(s) that run encoders when they are {}.",
                      sp, ranks, wordOf(layout_.encoder.placement)));
      repairSp();
      if (layout_.encoder.placement == Placement::Disaggregated)
        repair().encoder.ranks = (ranks / sp + 1) * sp;
      else
        repair().dp *= std::min(sp / std::gcd(sp, ranks), kMaxRanks / layout_.dp + 1);
    }
    for (const EncoderConfig& encoder : job_.encoders) {
      if (encoder.heads % sp == 0) continue;
      fault({"layout.encoder.sp", keyOf(encoder, "heads")},
            fmt::format("layout.encoder.sp = {} must divide {} = {}.", sp, keyOf(encoder, "heads"),
                        encoder.heads));
      repairSp();
    }
    const int group = layout_.balanceGroup;
    if (group >= layout_.ranks() || group % sp == 0) return;
    fault(
        {"layout.balance_group", "layout.encoder.sp"},
        fmt::format(
            "layout.balance_group = {} must be a multiple of layout.encoder.sp = {}, or cover all {} ranks.",
            group, sp, layout_.ranks()));
    if (group > sp) repair().balanceGroup = group / sp * sp;
    repair().balanceGroup = std::min((group / sp + 1) * sp, kMaxRanks);
  }

  const Job& job_;
  const LlmConfig& llm_;
  const Layout& layout_;
  std::vector<LayoutFault> faults_;
};

}  // namespace

std::vector<LayoutFault> layoutFaults(const Job& job, const Layout& layout) {
  return FaultFinder(job, layout).find();
}

void fitMicroBatch(const Job& job, Layout& layout) {
  layout.microBatch = std::gcd(layout.microBatch, job.train.globalBatch / layout.dp);
}

}  // namespace weft
