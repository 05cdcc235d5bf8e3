#pragma once

#include "graph/chains.h"
#include "graph/memory_plan.h"
#include "runtime/plan.h"
#include "runtime/step_compiler.h"

namespace gloam::runtime {

/// One step for a whole chain. Its inputs are all the tensors in the arena that it reads or writes.
Step compile_chain(const graph::Chain& chain, const StepCompiler& compiler,
                   const graph::MemoryPlan& memory, int threads);

}  // namespace gloam::runtime
