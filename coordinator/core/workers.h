// Workers and holders: their streams, their slots and their leases.
#pragma once

#include <string>

#include "coordinator/core/state.h"

namespace weir::core {

// Brings the scheduler's view of the worker up to date. Call it after any change to its room.
void Relist(State& s, Worker& worker);

// The response that a connected worker will get after the next commit. It lasts until the next
// message.
Outgoing& OutgoingTo(State& s, Worker& worker);

// A worker that holds a stored grant. It gets the longest lease that any worker was promised.
Worker& RestoreWorker(State& s, const store::GrantRecord& record);

void OnLeaseEnd(State& s, Worker& worker);

// Lets every stream promise leases of this length from now on.
void PromiseAll(State& s, Duration length);
// Keeps the stored promise equal to the longest lease that any worker may rely on.
void UpdatePromise(State& s);

void Handle(State& s, CallId from, const Connect& request);
void Handle(State& s, CallId from, Report& request);
void Handle(State& s, CallId from, const Renew& request);
void Handle(State& s, CallId from, const Hangup& request);
void Handle(State& s, CallId from, const PrepareStop& request);
v1::LeaveResponse Handle(State& s, const v1::LeaveRequest& request);

}  // namespace weir::core
