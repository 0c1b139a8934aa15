package demand

import (
	"context"
	"errors"
	"time"

	"rouse.example/rouse/internal/route"
)

const (
	// maxFollowers bounds the streams of one interceptor. Each operator replica holds one.
	maxFollowers = 32
	// linger is how long a quiet meter is still looked at on every tick. Its
	// first request after that is urgent.
	linger = time.Second
	// urgentGap gathers a crowd of urgent routes into few reports. The first is not delayed.
	urgentGap = 2 * time.Millisecond
)

// ErrTooManyFollowers is Follow's refusal.
var ErrTooManyFollowers = errors.New("too many demand streams")

// follower is one receiver's view of the meters. Its work grows with the routes
// in use, not with the routes that exist.
type follower struct {
	meters *Meters
	alarm  chan struct{}
	// inbox is guarded by meters.mu. A nil meter stands for a deleted route.
	inbox map[route.Key]*Meter
	live  map[route.Key]*reported
}

// reported is a meter and the last sample of it that was sent.
type reported struct {
	meter *Meter
	last  Sample
}

// Follow passes reports to send until ctx ends, send fails or the meters are
// closed. A slow send delays only this follower.
func (ms *Meters) Follow(ctx context.Context, send func(*Report) error) error {
	f, err := ms.addFollower()
	if err != nil {
		return err
	}
	defer ms.removeFollower(f)

	ticker := time.NewTicker(Tick)
	defer ticker.Stop()
	var lastBeat time.Duration
	for scope, number := All, 0; ; {
		report := f.report(scope)
		beat := scope != Urgent && (scope != Changed || report.Uptime-lastBeat > Heartbeat-Tick/2)
		if beat || len(report.Routes) > 0 {
			report.Number = number
			number++
			if err := send(report); err != nil || scope == Final {
				return err
			}
		}
		if beat {
			lastBeat = report.Uptime
		}
		if scope == Urgent {
			select {
			case <-ctx.Done():
			case <-time.After(urgentGap):
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ms.closed:
			scope = Final
		case <-f.alarm:
			scope = Urgent
		case <-ticker.C:
			scope = Changed
		}
	}
}

func (ms *Meters) addFollower() (*follower, error) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if len(ms.followers) >= maxFollowers {
		return nil, ErrTooManyFollowers
	}
	f := &follower{meters: ms, alarm: make(chan struct{}, 1), inbox: map[route.Key]*Meter{}, live: map[route.Key]*reported{}}
	for key, m := range ms.byKey {
		if m.count.Load() > 0 {
			f.inbox[key] = m
		}
	}
	ms.followers[f] = struct{}{}
	return f, nil
}

func (ms *Meters) removeFollower(f *follower) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	delete(ms.followers, f)
}

func (f *follower) report(scope Scope) *Report {
	inbox := f.takeInbox()
	report := &Report{
		Instance: f.meters.instance,
		Uptime:   f.meters.uptime(time.Now()).Truncate(resolution),
		Scope:    scope,
	}
	for key, m := range inbox {
		if m == nil {
			delete(f.live, key)
			report.Routes = append(report.Routes, Sample{Namespace: key.Namespace, Name: key.Name, Gone: true})
			continue
		}
		r := &reported{meter: m, last: m.sample(report.Uptime)}
		f.live[key] = r
		report.Routes = append(report.Routes, r.last)
	}
	if scope == Urgent {
		return report
	}
	for key, r := range f.live {
		r.meter.alerted.Store(false)
		if inbox[key] != nil {
			continue
		}
		if sample := r.meter.sample(report.Uptime); sample != r.last {
			r.last = sample
			report.Routes = append(report.Routes, sample)
		} else if sample.Open == 0 && report.Uptime-sample.IdleAt >= linger {
			f.letGo(r)
		}
	}
	return report
}

func (f *follower) takeInbox() map[route.Key]*Meter {
	f.meters.mu.Lock()
	defer f.meters.mu.Unlock()
	f.meters.spreadNews()
	if len(f.inbox) == 0 {
		return nil
	}
	inbox := f.inbox
	f.inbox = map[route.Key]*Meter{}
	return inbox
}

// letGo stops looking at a quiet meter. A request that begins meanwhile either
// shows in the count or finds the flag cleared and announces itself.
func (f *follower) letGo(r *reported) {
	r.meter.followed.Store(false)
	if r.meter.Open() > 0 || r.meter.count.Load() != r.last.Count {
		return
	}
	delete(f.live, r.meter.key)
	f.meters.mu.Lock()
	defer f.meters.mu.Unlock()
	f.meters.dropIfDone(r.meter)
}
