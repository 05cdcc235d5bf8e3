#include "backends/cpu/simd/target.h"

#include <algorithm>

#include "backends/cpu/simd/enabled_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/target.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gloam::backends::cpu::simd::HWY_NAMESPACE {

Target describe() {
  const char* const name = HWY_TARGET == HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET);
  return {HWY_TARGET, name, lanes_of<Full>, vector_registers};
}

}  // namespace gloam::backends::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gloam::backends::cpu::simd {

HWY_EXPORT(describe);

int Target::lanes_for(int channels) const {
  return std::min(lanes, channels <= 4 ? 4 : channels <= 8 ? 8 : lanes);
}

Target current_target() {
  return HWY_DYNAMIC_DISPATCH(describe)();
}

std::vector<Target> available_targets() {
  std::vector<Target> targets;
  for (const std::int64_t id : hwy::SupportedAndGeneratedTargets()) {
    const ForcedTarget forced(Target{.id = id});
    targets.push_back(current_target());
  }
  return targets;
}

ForcedTarget::ForcedTarget(const Target& target) {
  hwy::SetSupportedTargetsForTest(target.id);
}

ForcedTarget::~ForcedTarget() {
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace gloam::backends::cpu::simd
#endif
