// Host code only meets these names in the parameters of device functions.
#pragma once
namespace cooperative_groups {
class thread_group {};
class thread_block {};
class coalesced_group {};
class grid_group {};
template <unsigned SIZE, class Parent = void> class thread_block_tile {};
}  // namespace cooperative_groups
