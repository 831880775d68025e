#pragma once
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "engine/job/job.h"

namespace weft {

class Encoder;
class WeightScope;

using EncoderFactory = std::function<std::shared_ptr<Encoder>(const EncoderConfig&, const WeightScope&)>;
/// By the `kind` that a job names.
using EncoderRegistry = std::map<std::string, EncoderFactory, std::less<>>;

std::shared_ptr<Encoder> makeVit(const EncoderConfig& config, const WeightScope& scope);
std::shared_ptr<Encoder> makeWhisper(const EncoderConfig& config, const WeightScope& scope);

inline EncoderRegistry builtinEncoders() { return {{"vit", makeVit}, {"whisper", makeWhisper}}; }

}  // namespace weft
