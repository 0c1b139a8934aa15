package gate

import (
	"math"
	"math/rand/v2"
)

// Wish is what a request asks of the choice of pod.
type Wish struct {
	// Session asks for that pod, as long as it is listed and reachable.
	Session Session
	// Avoid is a pod that has just failed the request. It is chosen only if no other has room.
	Avoid *Pod
}

// sampleSize is how many pods with room are compared. Among more, the least
// loaded of a random sample spreads requests as well, at a constant cost.
const sampleSize = 32

// view is an immutable picture of a gate, which requests read without a lock.
type view struct {
	condition Condition
	failure   *Failure
	share     int64
	pods      []*Pod // the reachable ones
	sessions  map[Session]*Pod
	// strides are coprime to len(pods), so each visits every pod once. With a
	// fixed stride, the pod after a busy one would win twice as many ties.
	strides []int
}

func newView(listed []*Pod, share int64, failure *Failure) *view {
	v := &view{failure: failure, share: share}
	for _, p := range listed {
		if !p.backoff.active() {
			v.pods = append(v.pods, p)
		}
	}
	switch {
	case failure != nil:
		v.condition = Failing
	case len(v.pods) > 0:
		v.condition = Open
	case len(listed) > 0:
		v.condition = Unreachable
	}
	if n := len(v.pods); n > 1 {
		v.sessions = make(map[Session]*Pod, n)
		for i, p := range v.pods {
			v.sessions[p.session] = p
			if gcd(i, n) == 1 {
				v.strides = append(v.strides, i)
			}
		}
	}
	return v
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// bySession returns the pod that a session is bound to. With a single pod
// there is no choice to make, so it returns nil.
func (v *view) bySession(session Session) *Pod {
	if session == 0 {
		return nil
	}
	return v.sessions[session]
}

// takeLeastLoaded takes the pod with the fewest requests, or returns nil if
// none has room. A paced choice needs the gate's lock.
func (v *view) takeLeastLoaded(avoid *Pod, paced bool) *Pod {
	for {
		p := v.leastLoaded(avoid, paced)
		if p == nil || p.take(v.share) {
			return p
		}
	}
}

func (v *view) leastLoaded(avoid *Pod, paced bool) *Pod {
	n := len(v.pods)
	at, stride := 0, 0
	if n > 1 {
		random := rand.Uint64()
		at = int((random >> 32) * uint64(n) >> 32)
		stride = v.strides[(random&math.MaxUint32)*uint64(len(v.strides))>>32]
	}
	var best *Pod
	least, compared := int64(math.MaxInt64), 0
	for range n {
		p := v.pods[at]
		if at += stride; at >= n {
			at -= n
		}
		load := p.load.Load()
		if p.full(load, v.share) || p.queued.Load() > 0 || paced && p.pace.credit == 0 {
			continue
		}
		if p == avoid {
			load = math.MaxInt64 - 1
		}
		if load < least {
			best, least = p, load
		}
		if compared++; least == 0 || compared == sampleSize {
			break
		}
	}
	return best
}
