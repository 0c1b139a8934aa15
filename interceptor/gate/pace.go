package gate

import "time"

// A pod that has just started cannot accept thousands of connections at once:
// its listen backlog overflows, and the kernel drops the SYNs. So waiters are
// let out against credit. A request that finishes earns credit, as its
// connection is free for the next; and so that slow requests hold nobody up, a
// timer makes up what finished requests have not earned, in growing steps.
const (
	paceInterval = 5 * time.Millisecond
	firstStep    = 4
	// lastStep is half of the smallest backlog in common use, 128.
	lastStep = 64
	// A pod that has lately finished this many requests is a quick one. If it
	// stops finishing, it has paused (for a CPU quota, say) and accepts nothing.
	quickPod = 128
	// fading is the part of those requests that each interval forgets.
	fading = 16
)

// pace is one pod's credit.
type pace struct {
	credit int
	step   int // what the pod is to be given in each interval
	spent  int // since the timer was started
	lately int // requests finished
}

func firstPace() pace { return pace{credit: firstStep, step: firstStep} }

func (p *pace) spend() {
	p.credit--
	p.spent++
}

// finished earns credit for one request, and for a second while the pod has few.
func (p *pace) finished(load int64) {
	p.lately = min(p.lately+1, 8*quickPod)
	p.credit++
	if load+int64(p.credit) < lastStep {
		p.credit++
	}
	p.credit = min(p.credit, lastStep)
}

func (p *pace) tick(weight int) {
	if p.lately -= p.lately / fading; p.lately >= quickPod {
		p.step = firstStep * weight
		p.credit = min(p.credit+p.step, lastStep*weight)
		return
	}
	p.step = min(2*p.step, lastStep*weight)
	p.credit = max(p.credit, p.step-p.spent)
}

// keepPace starts the timer if a pod lacks nothing but credit.
func (g *Gate) keepPace(v *view) {
	if g.pacer != nil {
		return
	}
	for _, p := range v.pods {
		if p.pace.credit == 0 && !p.full(p.load.Load(), v.share) {
			for _, p := range v.pods {
				p.pace.spent = 0
			}
			g.pacer = time.AfterFunc(paceInterval, g.tick)
			return
		}
	}
}

func (g *Gate) tick() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pacer = nil
	for _, p := range g.view.Load().pods {
		p.pace.tick(int(p.weight.Load()))
	}
	g.dispatch()
}
