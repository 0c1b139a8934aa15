package admit

// hold finds the request a seat, or reports that there is none (any more).
func (r *request) hold() bool {
	if r.seat.taken {
		return !r.seat.evicted.Load()
	}
	r.seat.request, r.seat.bytes = r.ex, footprint(r.head)
	if !r.admitter.room.enter(&r.seat, &r.plan.account.tenant, r.plan.maxHeld, r.paced) {
		return false
	}
	if r.counted != nil {
		r.counted.meter.Hold()
	}
	return true
}

func (r *request) unhold() {
	if !r.seat.taken {
		return
	}
	r.admitter.room.leave(&r.seat)
	if r.counted != nil {
		r.counted.meter.Release()
	}
}

// overflow answers a request that there is no room to hold.
func (r *request) overflow() {
	r.record.Overflowed = true
	r.miss()
	switch rt := r.plan.route; {
	case rt.Placeholder != nil && rt.PlaceholderOnOverflow:
		r.respond(rt.Placeholder, Placeholder)
	case r.seat.routeFull:
		r.fail(TooManyHeld, nil)
	default:
		r.fail(Overloaded, errRoomFull)
	}
}
