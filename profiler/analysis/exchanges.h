#pragma once
#include "profiler/analysis/meetings.h"

namespace weft {

/// The row that a rank's wait adds to, with no figures yet.
ExchangeRow exchangeOf(std::int64_t step, int rank, const SpanInfo& wait);

/// The engine's messages and collectives of one step whose time on the link is known. That needs a rank that
/// was waiting when they ended; the others may have ended long before anybody looked.
std::vector<ExchangeRow> timedExchangesOf(const StepRow& step, std::span<const RankActivity> ranks,
                                          const Meetings& meetings);

/// Adds `row` to the one of the same kind and ranks, or else to the end.
void addExchange(std::vector<ExchangeRow>& rows, const ExchangeRow& row);

}  // namespace weft
