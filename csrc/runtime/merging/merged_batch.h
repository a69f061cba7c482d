// Solves the members of a batch in step, with one launch for all of them at each step.
//
// The host's threads take each member as far as it can go without the device. Then the calling
// thread merges what they have recorded, and waits for the device on behalf of all. The members
// form groups that take turns, so that the host works for one while the device does for another.
#pragma once

#include "runtime/merging/member.h"

namespace hybrid {

// Calls solve(a session, i) for each i below `count`, for up to `places` of them at a time. The
// device is shared out among that many, whatever the count, and a member's bits depend on no more.
void solve_merged(Session& session, Index count, Index places, const SolveMember& solve);
// What that takes, if `one` is what a member does.
Workspace merged_workspace(const Budget& budget, Index places, Workspace one);

}  // namespace hybrid
