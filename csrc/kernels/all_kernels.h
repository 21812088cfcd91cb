// Builds a kernel set on the primitives that the including file has defined.
// All of it has internal linkage, or the linker could take one set's copy of a function for another's.
#pragma once

#include "attention.h"
#include "matmul.h"
#include "recurrent.h"

namespace kernels {
namespace {

template <class F>
constexpr MatmulKernel matmul_for() {
    return {pack_panel<F>, quantize<RUN_GROUPS<F>>, multiply_panel<F>};
}

// A constant, so that none of this set's instructions runs when the library is loaded.
constexpr KernelSet all_kernels() {
    return {
        PANEL_ROWS,
        {matmul_for<FormatQ4_0>(), matmul_for<FormatQ8_0>(), matmul_for<FormatQ4_K>(), matmul_for<FormatQ5_K>(),
         matmul_for<FormatQ6_K>()},
        attention_scratch_floats,
        attend,
        convolve,
        apply_delta_rule,
    };
}

}  // namespace
}  // namespace kernels
