package scaling

import (
	"math"
	"time"
)

// windowSlots is how finely a window is divided, whatever its span.
const windowSlots = 60

// window sums amounts over a sliding span of time, in constant memory.
type window struct {
	// began is when the window started to look; a young one averages over less than its span.
	began time.Time
	span  time.Duration
	// slots is a ring whose latest slot has the number newest. It is nil until something is added.
	slots  *[windowSlots + 1]float64
	newest int64
}

// position is a time in slots since the window began.
func (w *window) position(t time.Time) float64 {
	return max(0, float64(t.Sub(w.began))*windowSlots/float64(w.span))
}

func (w *window) slot(number int64) *float64 { return &w.slots[number%int64(len(w.slots))] }

// add spreads an amount evenly over an interval.
func (w *window) add(from, to time.Time, amount float64) {
	if amount <= 0 {
		return
	}
	if w.slots == nil {
		w.slots = new([windowSlots + 1]float64)
	}
	start, end := w.position(from), w.position(to)
	for n := max(w.newest+1, int64(end)-windowSlots); n <= int64(end); n++ {
		*w.slot(n) = 0
	}
	w.newest = max(w.newest, int64(end))
	if start >= end {
		*w.slot(w.newest) += amount
		return
	}
	if from.Before(w.began) {
		amount *= float64(to.Sub(w.began)) / float64(to.Sub(from))
	}
	for n := max(int64(start), w.newest-windowSlots); n <= int64(end); n++ {
		overlap := min(end, float64(n+1)) - max(start, float64(n))
		*w.slot(n) += amount * overlap / (end - start)
	}
}

// sum is the amount within the span that ends now.
func (w *window) sum(now time.Time) float64 {
	if w.slots == nil {
		return 0
	}
	start := max(0, w.position(now)-windowSlots)
	var sum float64
	for n := max(int64(start), w.newest-windowSlots); n <= w.newest; n++ {
		sum += *w.slot(n) * min(1, float64(n+1)-start)
	}
	return sum
}

// length is the time that sum covers.
func (w *window) length(now time.Time) time.Duration { return min(w.span, now.Sub(w.began)) }

// highest is the greatest value that a step function has had within a sliding
// span. The function is 0 until it is first set.
type highest struct {
	// steps fall in value and rise in time; the last is the present one.
	steps []step
}

type step struct {
	value float64
	until time.Time
}

func (h *highest) set(now time.Time, span time.Duration, value float64) {
	if len(h.steps) == 0 {
		h.steps = append(h.steps, step{})
	}
	h.steps[len(h.steps)-1].until = now
	for len(h.steps) > 0 && h.steps[len(h.steps)-1].value <= value {
		h.steps = h.steps[:len(h.steps)-1]
	}
	for len(h.steps) > 0 && now.Sub(h.steps[0].until) > span {
		h.steps = h.steps[1:]
	}
	h.steps = append(h.steps, step{value: value})
}

func (h *highest) within(now time.Time, span time.Duration) float64 {
	for i, step := range h.steps {
		if i == len(h.steps)-1 || now.Sub(step.until) <= span {
			return step.value
		}
	}
	return 0
}

// round keeps KEDA's three decimals, so that the dust of floating point never adds a replica.
func round(value float64) float64 { return math.Round(value*1000) / 1000 }
