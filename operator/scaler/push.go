package scaler

import (
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"

	"rouse.example/rouse/internal/scaling"
	"rouse.example/rouse/operator/scaler/externalscaler"
)

const (
	// A push costs KEDA one of its 20 writes a second. The first of a wake is
	// never held back; the repeats of all streams together take a quarter.
	repeatsPerSecond, repeatBurst = 5, 10

	// The pause between repeats starts at about the time in which KEDA's cache
	// catches up, or at slowRepeat if the workload has replicas.
	quickRepeat, slowRepeat, slowestRepeat = 20 * time.Millisecond, time.Second, 10 * time.Second
	// The pause doubles once settling has passed. Just after a sleep, the
	// workload's own status writes make KEDA's wake fail with a conflict or two.
	settling = 50 * time.Millisecond
)

// need is how much a workload needs KEDA to act.
type need int

const (
	// inactive: nothing is pushed. KEDA 2.17 takes false to mean that all triggers are idle.
	inactive need = iota
	// served: a push now and then keeps the cooldown from running out.
	served
	// starting: requests find no pod, though the workload is thought to have replicas.
	starting
	// asleep: requests have come for a workload with no replicas. KEDA drops a
	// push while its cache is behind and does not retry a failed wake.
	asleep
)

func (r *reading) need() need {
	switch {
	case r.verdict() != scaling.Active:
		return inactive
	case r.exact && r.replicas == 0, !r.exact && r.demand.Starved:
		return asleep
	case r.demand.Starved:
		return starting
	default:
		return served
	}
}

// StreamIsActive stays open for a route that does not exist: KEDA's back-off never recovers from errors.
func (s *service) StreamIsActive(ref *externalscaler.ScaledObjectRef, stream grpc.ServerStreamingServer[externalscaler.IsActiveResponse]) error {
	t, err := parseTrigger(ref)
	if err != nil {
		return err
	}
	nudges, unsubscribe, err := s.streams.subscribe(topic{key: t.route.Key}, scaledObjectTopic(t.namespace, t.scaledObject))
	if err != nil {
		return err
	}
	defer unsubscribe()
	pace := pacer{repeats: s.repeats}
	for {
		push, again := pace.next(s.read(t))
		if push {
			if err := stream.Send(&externalscaler.IsActiveResponse{Result: true}); err != nil {
				return err
			}
		}
		var due <-chan time.Time
		if !again.IsZero() {
			due = time.After(time.Until(again))
		}
		select {
		case <-nudges:
		case <-due:
		case <-stream.Context().Done():
			return nil
		case <-s.stopping:
			return nil
		}
	}
}

// pacer decides when one stream pushes.
type pacer struct {
	repeats               *rate.Limiter
	need                  need
	since, pushed, repeat time.Time
	pause                 time.Duration
}

// next says whether to push now, and when to ask again if no news comes first (zero: never).
func (p *pacer) next(r *reading) (push bool, again time.Time) {
	was := p.need
	if p.need = r.need(); p.need == inactive {
		return false, time.Time{}
	}
	if p.need != was {
		p.since, p.pause = r.now, slowRepeat
		if p.need == asleep {
			p.pause = quickRepeat
		}
		p.repeat = r.now.Add(p.pause)
	}
	keepAlive := max(r.object.Cooldown/3, time.Second)
	switch {
	case was == inactive, p.need == asleep && was != asleep, r.now.Sub(p.pushed) >= keepAlive:
		push = true
	case p.need == starting && was == served:
		push = r.now.Sub(p.pushed) >= slowRepeat && p.repeats.AllowN(r.now, 1)
	case p.need > served && !r.now.Before(p.repeat):
		push = p.repeats.AllowN(r.now, 1)
		if r.now.Sub(p.since) > settling {
			p.pause = min(2*p.pause, slowestRepeat)
		}
		p.repeat = r.now.Add(p.pause)
	}
	if push {
		p.pushed = r.now
	}

	// Look again before the verdict can lapse, so that the next request is seen as a change.
	again = r.demand.LastActive.Add(r.object.PollingInterval)
	if !again.After(r.now) {
		again = r.now.Add(max(r.object.PollingInterval/2, time.Second))
	}
	again = earlier(again.Add(time.Millisecond), p.pushed.Add(keepAlive))
	if p.need > served {
		again = earlier(again, p.repeat)
	}
	return push, again
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
