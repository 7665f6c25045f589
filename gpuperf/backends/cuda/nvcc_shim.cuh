// Included ahead of whatever nvcc builds: what host_shim.cuh gives NVRTC, and the call of a launcher.
#pragma once

#include <algorithm>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace gpuperf_glue {

// Converts each argument to the launcher's own type. A last parameter beyond them gets the stream.
template <typename Result, typename... Own, typename... Given>
int call(Result (*launcher)(Own...), cudaStream_t stream, Given... given) {
  if constexpr (sizeof...(Own) == sizeof...(Given) + 1) {
    using Last = typename decltype((std::common_type<Own>{}, ...))::type;
    static_assert(std::is_same_v<Last, cudaStream_t>,
                  "the launcher takes one argument more than 'arguments' lists, and not a stream");
    return call(launcher, stream, given..., stream);
  } else if constexpr (sizeof...(Own) != sizeof...(Given)) {
    static_assert(sizeof...(Own) == sizeof...(Given),
                  "'arguments' must list the launcher's arguments, less a last stream");
    return 0;
  } else {
    static_assert(((std::is_pointer_v<Own> == std::is_pointer_v<Given>) && ...),
                  "'arguments' has a pointer where the launcher takes a number, or the reverse");
    int status = 0;
    if constexpr (std::is_void_v<Result> || std::is_floating_point_v<Result>) {
      launcher((Own)given...);
    } else if constexpr (std::is_same_v<Result, bool>) {
      status = !launcher((Own)given...);
    } else {
      status = int(launcher((Own)given...));
    }
    return status ? status : cudaGetLastError();
  }
}

}  // namespace gpuperf_glue
