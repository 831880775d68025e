#include "engine/model/weights.h"

#include <c10/util/accumulate.h>

#include <stdexcept>

#include "engine/model/gradient.h"

namespace weft {

Tensor Parameter::viewOf(const Tensor& flat) const {
  return flat.narrow(0, offset_, c10::multiply_integers(shape_)).view(shape_);
}

Tensor Parameter::tracked() const {
  if (!bucket_->spec().trains) return value();
  return withBackward(value(), {}, [weight = *this](const Tensor& gradient) {
    weight.addGradient([gradient](const Tensor& sum) { sum.add_(gradient); });
    return std::vector<Tensor>{};
  });
}

void Parameter::addGradient(std::function<void(Tensor)> add) const {
  if (!bucket_->spec().trains) return;
  work_->submit([weight = *this, add = std::move(add)] { add(weight.viewOf(weight.bucket_->gradients())); });
}

Parameter WeightScope::declare(const std::string& name, const TensorShape& shape, Init init) const {
  return {*bucket_, *work_, bucket_->add({prefix_ + name, shape, wholeBox(shape), init}), shape};
}

Parameter WeightStore::find(const std::string& name, int count) {
  for (Bucket& bucket : buckets) {
    const std::vector<ParameterSpec>& parameters = bucket.spec().parameters;
    std::int64_t offset = 0;
    for (std::size_t index = 0; index < parameters.size(); offset += parameters[index++].box.elements()) {
      if (parameters[index].name != name) continue;
      TensorShape shape{0};
      for (int i = 0; i < count; ++i) shape[0] += parameters.at(index + i).box.rows.size();
      if (parameters[index].shape.size() > 1) shape.push_back(parameters[index].box.columns.size());
      return {bucket, work, offset, shape};
    }
  }
  throw std::logic_error("This rank does not hold the parameter " + name);
}

}  // namespace weft
